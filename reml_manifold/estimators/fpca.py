"""Functional principal components of sparse, noisy curves."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from reml_manifold.arrays import Array
from reml_manifold.data.collection import InMemory
from reml_manifold.data.curves import Curves, as_curves
from reml_manifold.data.extent import Extent
from reml_manifold.data.partitions import Partitions, is_dask_frame, map_subjects
from reml_manifold.data.simulation import Seed
from reml_manifold.errors import InputError, Option
from reml_manifold.estimators.report import Report, Summary, summarise
from reml_manifold.estimators.saving import fpca_document
from reml_manifold.fitting.fit import Fitter
from reml_manifold.fitting.settings import Settings
from reml_manifold.fitting.stages import make_stages
from reml_manifold.inference import frames, intervals, subjects
from reml_manifold.inference.model import Model, with_fixed_signs
from reml_manifold.inference.uncertainty import estimate_uncertainty
from reml_manifold.selection.procedure import fit_stages, one_blas_thread
from reml_manifold.storage import files

_SECONDS_BEFORE_PROGRESS = 3


class FunctionalPCA(TransformerMixin, BaseEstimator):
    """The mean, the main modes of variation and each subject's curve, by penalised REML.

    Everything goes in and comes out in the user's units. Wherever ``curves`` is taken, it is a
    :class:`Curves` or a data frame with the columns ``id``, ``time`` and ``value``. ``fit``,
    ``score`` and the methods that return rows for each subject also take a Dask data frame.

    Parameters
    ----------
    n_components : int or float, optional
        The rank, or the share of the variance to keep, such as 0.95. By default it is chosen.
    n_basis : int, optional
        The size of the basis. By default it is chosen.
    smoothing : "auto", float or pair of floats
        The weight of the roughness penalty on standardised data, or those for the covariance and
        the mean. "auto" learns both, and 0 gives the paper's estimator.
    basis : {"bspline", "fourier"}
        The kind of basis.
    domain : pair of times, optional
        By default, the range of the times.
    fit_mean : bool
        Estimate the mean in the likelihood, or take it as zero.
    noise_variance : float, optional
        σ², which is estimated by default.
    solver : {"newton", "score-newton", "trust-regions", "conjugate-gradient"}
        The optimizer.
    criterion : {"cv", "bic"}
        What chooses the model: approximate leave-one-curve-out cross-validation, or BIC.
    n_jobs : int, optional
        Threads that ``fit`` maps blocks over; -1 for one on each core. The result is the same.
    progress : bool
        Show progress once a fit has taken three seconds.

    Attributes
    ----------
    n_components_, n_basis_ : int
        The rank and the size of the basis.
    eigenvalues_, explained_variance_ratio_ : ndarray
        The variance of each score, and its share of their sum.
    noise_variance_ : float
        σ².
    smoothing_ : tuple of float
        The penalty's weights for the covariance and the mean.
    log_likelihood_ : float
        Summed over curves, with the 2π constant, without the penalty.
    converged_ : bool
        Whether the solver met its tolerance. If not, ``fit`` warns.
    selection_ : pandas.DataFrame
        A row for each model that was tried.
    domain_ : tuple of float
        The domain as numbers. Dates count in days since 1970.
    axes_ : Axes
        The user's column names and kind of time.
    """

    def __init__(
        self,
        n_components: int | float | None = None,
        n_basis: int | None = None,
        *,
        smoothing: Literal["auto"] | float | tuple[float, float] = "auto",
        basis: str = "bspline",
        domain: Any = None,
        fit_mean: bool = True,
        noise_variance: float | None = None,
        solver: str = "newton",
        criterion: str = "cv",
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self.n_components = n_components
        self.n_basis = n_basis
        self.smoothing = smoothing
        self.basis = basis
        self.domain = domain
        self.fit_mean = fit_mean
        self.noise_variance = noise_variance
        self.solver = solver
        self.criterion = criterion
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, curves: Any, y: Any = None) -> "FunctionalPCA":
        """Choose and fit the model. ``y`` is there for scikit-learn's pipelines."""
        settings = Settings.of(dict(vars(self)))
        data = Partitions(curves) if is_dask_frame(curves) else curves
        data = data if isinstance(data, Partitions) else InMemory(as_curves(data))
        bar = tqdm(
            desc="Fitting",
            unit=" steps",
            delay=_SECONDS_BEFORE_PROGRESS,
            mininterval=1,
            leave=False,
            disable=not self.progress,
        )
        with bar, one_blas_thread():
            extent = data.total(Extent.of)
            scaling = extent.standardisation(self.domain, settings.fit_mean)
            stages = make_stages(data, extent, scaling, settings)
            fit, candidates = fit_stages(stages, Fitter(settings.solver, bar.update))
            uncertainty = estimate_uncertainty(fit, stages[-1], stages[0])
            report = Report.of(fit, stages[-1])
        basis = stages[-1].basis(fit.objective.loss.n_basis)
        parameters = with_fixed_signs(fit.optimum.parameters, basis)
        model = Model(basis, scaling, parameters, uncertainty, extent.n_curves)
        self._adopt(model, report, candidates)
        if not report.converged:
            message = f"The fit did not converge. {report.stopping_criterion}"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        for caution in report.cautions:
            warnings.warn(caution, stacklevel=2)
        return self

    def mean(self, t: Any) -> Array:
        """The mean curve: shape ``(len(t),)``."""
        return self._model.mean(self._times(t))

    def eigenfunctions(self, t: Any) -> Array:
        """The eigenfunctions, by falling eigenvalue: shape ``(len(t), r)``.

        They are orthonormal over the domain, and each is positive where it is largest in size.
        """
        return self._model.eigenfunctions(self._times(t))

    def covariance(self, s: Any, t: Any) -> Array:
        """The covariance without the noise: shape ``(len(s), len(t))``."""
        return (self.eigenfunctions(s) * self.eigenvalues_) @ self.eigenfunctions(t).T

    def grid(self, n_times: int = 101) -> Any:
        """Equally spaced times over the domain, of the user's kind."""
        return self._model.scaling.axes.from_numbers(np.linspace(*self.domain_, n_times))

    def transform(self, curves: Any) -> pd.DataFrame:
        """Each subject's expected scores, indexed by id."""
        return self._by_subject(curves, frames.scores)

    def score_errors(self, curves: Any) -> pd.DataFrame:
        """The standard errors of :meth:`transform`, with the model taken as known."""
        return self._by_subject(curves, frames.score_errors)

    def posterior(self, curves: Any) -> subjects.Scores:
        """Each subject's expected scores (n, r) and their covariances (n, r, r), as arrays."""
        return subjects.scores(self._model, as_curves(curves, like=self.axes_))

    def inverse_transform(self, scores: Any, times: Any = None) -> pd.DataFrame:
        """The curves that have these scores: a row for each, and a column for each time."""
        return frames.curves_from_scores(self._model, scores, self._times(times))

    def predict(
        self,
        curves: Any,
        times: Any = None,
        level: float = 0.95,
        interval: Literal["curve", "measurement"] = "curve",
        *,
        plug_in: bool = False,
    ) -> pd.DataFrame:
        """Each subject's curve and its band: ``id``, ``time``, ``fit``, ``lower`` and ``upper``.

        Parameters
        ----------
        curves : Curves or data frame
            Fitted or new subjects. One with no measurements gets the population's mean and band.
        times : array, optional
            Times within the domain; by default :meth:`grid`.
        level : float
            The coverage of the band.
        interval : {"curve", "measurement"}
            Whether it is for the true curve, or for a new noisy measurement.
        plug_in : bool
            Take the model as known. By default the band allows for its estimation too.
        """
        if interval not in ("curve", "measurement"):
            raise InputError(
                Option("interval"), f" must be 'curve' or 'measurement', got {interval!r}"
            )
        table = partial(
            frames.predictions,
            times=self._times(times),
            level=level,
            measurement=interval == "measurement",
            plug_in=plug_in,
        )
        return self._by_subject(curves, table)

    def residuals(self, curves: Any) -> pd.DataFrame:
        """The measurements, with the columns ``fit`` and ``residual`` added."""
        return self._by_subject(curves, frames.residuals)

    def outliers(self, curves: Any) -> pd.DataFrame:
        """Each subject's ``n_points``, squared Mahalanobis ``distance`` and ``p_value``."""
        return self._by_subject(curves, frames.outliers)

    def score(self, curves: Any, y: Any = None) -> float:
        """The log-likelihood for each observation; higher is better."""
        n_points, total = np.asarray(self._by_subject(curves, frames.log_likelihoods).sum())
        if not n_points:
            raise InputError("there are no measurements to score")
        return float(total / n_points)

    def sample(
        self, n_curves: int, times: Any = None, *, noise: bool = True, seed: Seed = 0
    ) -> Curves:
        """Draw new subjects from the fitted model, all measured at ``times``."""
        rng = np.random.default_rng(seed)
        scores = rng.normal(0, np.sqrt(self._model.eigenvalues), (n_curves, self.n_components_))
        values = self.inverse_transform(scores, times)
        if noise:
            values += rng.normal(0, np.sqrt(self.noise_variance_), values.shape)
        return replace(Curves.from_wide(values), domain=self.domain_, axes=self.axes_)

    def component_table(self, level: float = 0.95) -> pd.DataFrame:
        """Eigenvalues and variance shares with intervals, and whether each is ``identified``."""
        return intervals.component_table(self._model, level)

    def noise_interval(self, level: float = 0.95) -> tuple[float, float]:
        """An interval for the noise variance."""
        return intervals.noise_interval(self._model, level)

    def mean_band(self, times: Any = None, level: float = 0.95) -> pd.DataFrame:
        """The mean with a pointwise band: ``time``, ``fit``, ``lower``, ``upper``."""
        return frames.mean_band(self._model, self._times(times), level)

    def eigenfunction_bands(self, times: Any = None, level: float = 0.95) -> pd.DataFrame:
        """The same for each ``component``. A band holds only where ``identified`` is true."""
        return frames.eigenfunction_bands(self._model, self._times(times), level)

    def summary(self, level: float = 0.95) -> Summary:
        """The fit in words and a table: what was used and left out, and what was found."""
        settings = Settings.of(dict(vars(self)))
        criterion = {"cv": "cross-validation", "bic": "BIC"}[self.criterion]
        model, tried = self._model, len(self.selection_)
        method = "the user" if settings.is_fixed else f"{criterion}, among {tried} models"
        return summarise(model, self._report, method, level)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON for :func:`load`. It holds no subject's id or measurements."""
        files.write("FunctionalPCA", fpca_document(self), path)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The columns of :meth:`transform`."""
        return intervals.component_names(self._model.parameters.rank).to_numpy(object)

    @property
    def _model(self) -> Model:
        check_is_fitted(self, "model_")
        return self.model_

    def _times(self, times: Any) -> Array:
        model = self._model
        return np.linspace(*model.domain, 101) if times is None else self.axes_.to_numbers(times)

    def _by_subject(self, data: Any, table: Callable[[Model, Curves], pd.DataFrame]) -> Any:
        of_part = partial(_table_of, table, self._model)
        return map_subjects(data, of_part, self.axes_) if is_dask_frame(data) else of_part(data)

    def _adopt(self, model: Model, report: Report, candidates: list[dict[str, Any]]) -> None:
        self.model_, self._report = model, report
        self.n_components_, self.n_basis_ = model.parameters.rank, model.basis.size
        self.eigenvalues_, self.noise_variance_ = model.eigenvalues, model.noise_variance
        self.explained_variance_ratio_ = self.eigenvalues_ / self.eigenvalues_.sum()
        self.domain_, self.axes_ = model.domain, model.scaling.axes
        self.smoothing_ = report.smoothing[0], report.smoothing[1]
        self.log_likelihood_ = report.log_likelihood
        self.converged_, self.selection_ = report.converged, pd.DataFrame(candidates)


def _table_of(table: Callable[[Model, Curves], Any], model: Model, data: Any) -> pd.DataFrame:
    with one_blas_thread():
        return table(model, as_curves(data, like=model.scaling.axes))
