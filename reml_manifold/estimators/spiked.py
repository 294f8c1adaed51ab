"""Principal components of vectors whose covariance is a few spikes above white noise."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from reml_manifold.arrays import Array
from reml_manifold.data.columns import Column
from reml_manifold.errors import InputError, Option
from reml_manifold.estimators.spectrum import leading_eigenpairs
from reml_manifold.estimators.summary import Summary, lay_out
from reml_manifold.inference import intervals
from reml_manifold.losses import ppca
from reml_manifold.losses.conditional import condition
from reml_manifold.losses.objective import NOISE_FLOOR
from reml_manifold.riemannian.builders import check_basis, check_noise_variance

# A mean that holds more than this share of the sum of squares is subtracted first, for accuracy.
_LARGE_MEAN = 0.99


class SpikedPCA(TransformerMixin, BaseEstimator):
    """The paper's matrix case: vectors with the covariance ΨΛΨᵀ + σ²I, in the user's units.

    The estimate minimises loss (9). By Remark 3 it is PCA, so it is found by an eigendecomposition
    and not by iteration. Variances are divided by n, as in (9).

    Parameters
    ----------
    n_components : int
        The rank r.
    noise_variance : float, optional
        σ², which is estimated by default.
    basis : (M, p) array, optional
        Orthonormal rows whose span holds the components. Errors then grow with M, not with p.
    fit_mean : bool
        Centre each variable, or take the mean as zero.

    Attributes
    ----------
    components_ : (r, p) ndarray
        Ψᵀ: orthonormal rows, by falling eigenvalue, each positive where it is largest in size.
    eigenvalues_ : (r,) ndarray
        Λ: the variance along each component beyond the noise. Spare components get zero.
    explained_variance_, explained_variance_ratio_ : (r,) ndarray
        The sample variance along each component, noise included, and its share of the total.
    noise_variance_ : float
        σ².
    mean_ : (p,) ndarray
        The mean.
    log_likelihood_ : float
        Summed over observations, with the 2π constant.
    n_components_, n_samples_, n_features_in_ : int
        r, n and p.
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        noise_variance: float | None = None,
        basis: ArrayLike | None = None,
        fit_mean: bool = True,
    ) -> None:
        self.n_components = n_components
        self.noise_variance = noise_variance
        self.basis = basis
        self.fit_mean = fit_mean

    def fit(self, X: Any, y: Any = None) -> "SpikedPCA":
        """Fit a matrix or a data frame with a row for each observation. ``y`` is for pipelines."""
        rows, squares = self._read(X, reset=True)
        n, p = rows.shape
        basis = None if self.basis is None else check_basis(self.basis, p)
        self._check_settings(n, p, p if basis is None else len(basis))
        mean = offset = np.ones(n) @ rows / n if self.fit_mean else np.zeros(p)
        if n * (mean @ mean) > _LARGE_MEAN * squares:
            rows = rows - rows[0]
            offset = np.ones(n) @ rows / n
            rows -= offset
            offset, squares = np.zeros(p), _sum_of_squares(rows)
        total = squares / n - offset @ offset
        if not total > 0:
            raise InputError("every row of X is the same, so there is no variation to fit")
        if basis is not None:
            rows, offset = rows @ basis.T, basis @ offset
        variances, components = leading_eigenpairs(rows, offset, self.n_components)
        components = components if basis is None else components @ basis
        peaks = np.take_along_axis(components, np.abs(components).argmax(axis=1)[:, None], axis=1)
        noise = float(self.noise_variance or _noise(variances, total, p))

        self.mean_, self.components_ = mean, np.copysign(1, peaks) * components
        self.eigenvalues_, self.noise_variance_ = ppca.spikes(variances, noise), noise
        self.explained_variance_, self.explained_variance_ratio_ = variances, variances / total
        self.n_components_, self.n_samples_ = len(variances), n
        self.log_likelihood_ = n * float(self._log_density(variances, total - variances.sum()))
        self._basis, self._noise_is_given = basis, self.noise_variance is not None
        self._mean_is_fitted = bool(self.fit_mean)
        return self

    def transform(self, X: Any) -> Any:
        """Each row's expected scores: its projections, shrunk by λ/(λ + σ²).

        A pandas frame gives a frame with the same index.
        """
        projections, spikes = self._centred(X) @ self.components_.T, np.diag(self.eigenvalues_)
        scores = projections @ condition(spikes, self.noise_variance_, spikes)
        return _like(X, scores, self.get_feature_names_out())

    def inverse_transform(self, X: Any) -> Any:
        """The vectors that have these scores. After :meth:`transform`, that removes the noise."""
        check_is_fitted(self)
        scores = check_array(X)
        if scores.shape[1] != self.n_components_:
            raise InputError(
                f"X must have a column for each of the {self.n_components_} components, got "
                f"{scores.shape[1]}; pass the result of transform"
            )
        names = getattr(self, "feature_names_in_", None)
        return _like(X, self.mean_ + scores @ self.components_, names)

    def score_samples(self, X: Any) -> Array:
        """The log-likelihood of each row."""
        rows = self._centred(X)
        along = rows @ self.components_.T
        rows -= along @ self.components_
        return self._log_density(along**2, np.vecdot(rows, rows))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood of a row, as scikit-learn's ``PCA`` scores."""
        return float(np.average(self.score_samples(X), weights=sample_weight))

    def noise_error(self) -> float:
        """The standard error of σ², or zero where it was given."""
        check_is_fitted(self)
        freedom = self.n_samples_ * (self.n_features_in_ - np.count_nonzero(self.eigenvalues_))
        return 0.0 if self._noise_is_given else float(self.noise_variance_ * np.sqrt(2 / freedom))

    def eigenvalue_errors(self) -> Array:
        """The standard error of each eigenvalue, from H⁻¹/n of Appendix D: shape (r,)."""
        return np.hypot(self.noise_error(), self._variances * np.sqrt(2 / self.n_samples_))

    def component_errors(self) -> Array:
        """The standard error of each entry of ``components_``, from H⁻¹/n: shape (r, p).

        They are infinite for a component whose eigenvalue is zero, or tied with another's.
        """
        check_is_fitted(self)
        values, squares = self.eigenvalues_, self.components_**2
        reach = 1.0 if self._basis is None else np.square(self._basis).sum(axis=0)
        # Component k turns towards each other one, and towards the rest, whose eigenvalue is zero.
        directions = np.vstack([squares, (reach - squares.sum(axis=0)).clip(0)])
        variances = np.append(self._variances, self.noise_variance_)
        gaps = np.subtract.outer(values, np.append(values, 0))
        np.fill_diagonal(gaps, np.inf)
        tied = (gaps == 0).any(axis=1)
        gaps[tied] = np.inf
        turns = variances[:-1, None] / gaps * (variances / gaps) / self.n_samples_
        return np.where(tied[:, None], np.inf, np.sqrt(turns @ directions))

    def component_table(self, level: float = 0.95) -> pd.DataFrame:
        """Each eigenvalue with its error, its interval and its share of the total variance.

        ``identified`` is false where it is too near a neighbour, or what noise alone would give.
        """
        errors, values = self.eigenvalue_errors(), self.eigenvalues_
        relative, noise = errors / self._variances, self.noise_variance_
        stretch = np.exp(intervals.quantile(level, self.n_samples_) * relative)
        distinct = intervals.identified(self._variances, np.diag(relative**2))
        table = {
            "eigenvalue": values,
            "error": errors,
            "lower": (self._variances / stretch - noise).clip(0),
            "upper": self._variances * stretch - noise,
            "share": self.explained_variance_ratio_,
            "identified": np.logical_and(distinct, self._variances > self._noise_edge),
        }
        return pd.DataFrame(table, intervals.component_names(len(values)).rename("component"))

    def summary(self, level: float = 0.95) -> Summary:
        """The fit in words and a table."""
        table, n, size = self.component_table(level), self.n_samples_, self._n_dimensions
        error = "given" if self._noise_is_given else f"standard error {self.noise_error():.2g}"
        facts = {
            "Model": f"{len(table)} components in {size:,} dimensions",
            "Log-likelihood": f"{self.log_likelihood_:,.2f}",
            "Noise variance": f"{self.noise_variance_:.4g} ({error})",
            "Intervals": f"{level:.0%}",
        }
        notes = []
        spikes = table[table["eigenvalue"] > 0]
        bias = size / n * self.noise_variance_ * (1 + self.noise_variance_ / spikes["eigenvalue"])
        if len(biased := spikes.index[bias > spikes["error"] / 2]):
            notes.append(
                f"With {size:,} dimensions for {n:,} observations, noise inflates the eigenvalues "
                f"of {', '.join(biased)} by more than the intervals allow for. A basis= that "
                "holds the components would reduce that."
            )
        title = f"Spiked covariance of {n:,} observations of {self.n_features_in_:,} variables"
        return lay_out(title, facts, table.rename_axis(None).to_string(float_format="%.4g"), notes)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The columns of :meth:`transform`."""
        # The mixin checks that there is a fit, and that these are the names it saw.
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return intervals.component_names(self.n_components_).to_numpy(object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    @property
    def _variances(self) -> Array:
        return self.eigenvalues_ + self.noise_variance_

    @property
    def _n_dimensions(self) -> int:
        return self.n_features_in_ if self._basis is None else len(self._basis)

    @property
    def _noise_edge(self) -> float:
        """The Marchenko–Pastur edge, with room for its fluctuations: noise rarely reaches it."""
        n, noise = self.n_samples_, self.noise_variance_
        if not self._noise_is_given:  # The mean and each component took up one row's worth.
            noise *= n / max(n - self._mean_is_fitted - self.n_components_, 1)
        roots = np.sqrt([n - self._mean_is_fitted, self._n_dimensions])
        return noise * roots.sum() * (roots.sum() + 2 * np.cbrt((1 / roots).sum())) / n

    def _log_density(self, along: Array, across: Any) -> Array:
        """From the squares along each component, and their sum across the rest."""
        p, noise = self.n_features_in_, self.noise_variance_
        return -ppca.loss(self.eigenvalues_, noise, p, along, across) - p * np.log(2 * np.pi) / 2

    def _centred(self, X: Any) -> Array:
        check_is_fitted(self)
        return self._read(X, reset=False)[0] - self.mean_

    def _read(self, X: Any, reset: bool) -> tuple[Array, float]:
        """X as finite floats, and their sum of squares, which is also the test of that."""
        try:
            rows = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
        except (TypeError, ValueError):
            if isinstance(X, pd.DataFrame):
                _check_cells(X.select_dtypes(exclude="number"))
            raise
        if not np.isfinite(squares := _sum_of_squares(rows)):
            frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(rows)
            _check_cells(frame.loc[:, ~np.isfinite(rows).all(axis=0)])
            raise InputError(f"X holds {np.abs(rows).max():g}, too large to square; rescale it")
        return rows, squares

    def _check_settings(self, n: int, p: int, size: int) -> None:
        check_noise_variance(self.noise_variance)
        if n < 2:
            raise InputError(f"X has {n} sample, but a covariance needs two rows or more")
        most = min(n, size, p - (self.noise_variance is None))
        if not isinstance(self.n_components, Integral) or not 1 <= self.n_components <= most:
            raise InputError(
                Option("n_components"),
                f" must be a whole number from 1 to {most}, got {self.n_components!r}: "
                f"X has n_samples={n} and n_features={p}, the basis has {size} dimensions, and an "
                "estimate of ",
                Option("noise_variance"),
                " needs one variable to spare",
            )


def _noise(variances: Array, total: float, n_variables: int) -> float:
    """The mean variance outside the components that stand above it."""
    by_rank = ppca.noise_by_rank(variances, total - variances.sum(), n_variables)
    return max(by_rank.min(), NOISE_FLOOR * total / n_variables)


def _sum_of_squares(rows: Array) -> float:
    flat = rows.ravel(order="K")
    with np.errstate(over="ignore", invalid="ignore"):
        return float(flat @ flat)


def _check_cells(frame: pd.DataFrame) -> None:
    for label, cells in frame.items():
        column = Column(f"column {label!r}", cells)
        column.check(
            np.isnan(column.numbers()),
            "is missing (NaN); drop or fill it, or use FunctionalPCA if the rows are curves",
        )


def _like(X: Any, values: Array, columns: Any) -> Any:
    return pd.DataFrame(values, X.index, columns) if isinstance(X, pd.DataFrame) else values
