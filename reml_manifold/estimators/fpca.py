"""Functional principal components of sparse, noisy curves."""

import inspect
import warnings
from collections.abc import Callable
from functools import partial, wraps
from numbers import Integral
from os import PathLike
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from reml_manifold.arrays import Array
from reml_manifold.bases import Basis
from reml_manifold.data.collection import InMemory
from reml_manifold.data.curves import Curves, as_curves
from reml_manifold.data.simulation import Seed
from reml_manifold.data.visits import is_table
from reml_manifold.errors import InputError, Option
from reml_manifold.estimators import slips
from reml_manifold.estimators.description import summarise
from reml_manifold.estimators.dispatch import as_collection, at_visits, by_subject, gathered
from reml_manifold.estimators.saving import fpca_document
from reml_manifold.estimators.summary import Summary
from reml_manifold.estimators.training import Fitted, train
from reml_manifold.fitting.threads import one_blas_thread
from reml_manifold.inference import frames, intervals, subjects
from reml_manifold.inference.bands import Request
from reml_manifold.inference.draws import draw_curves
from reml_manifold.inference.model import Model
from reml_manifold.inference.trajectories import Targets
from reml_manifold.losses.layout import COVARIANCE, MEAN
from reml_manifold.screening import listing
from reml_manifold.storage import files

_SECONDS_BEFORE_PROGRESS = 3


def _taking_curves(estimator: Any) -> Any:
    """Let ``curves=`` through scikit-learn's wrappers, which know their first argument as ``X``."""

    def renamed(method: Any) -> Any:
        @wraps(method)
        def call(self: Any, *arguments: Any, **named: Any) -> Any:
            first = [named.pop("curves")] if "curves" in named else []
            return method(self, *first, *arguments, **named)

        return call

    estimator.transform = renamed(estimator.transform)
    estimator.fit_transform = renamed(estimator.fit_transform)
    return estimator


@_taking_curves
class FunctionalPCA(TransformerMixin, BaseEstimator):
    """The mean, the main modes of variation and each subject's curve, by penalised REML.

    Everything goes in and comes out in the user's units. Wherever ``curves`` is taken, it is a
    :class:`Curves` or a data frame with the columns ``id``, ``time`` and ``value``, or a Dask
    data frame or its :class:`Partitions`, for which tables come back lazy. Known errors and survey
    weights come with the curves.

    Parameters
    ----------
    n_components : int or float, optional
        The rank, or the share of the variance to keep, such as 0.95. By default it is chosen.
    n_basis : int, optional
        The size of the basis. By default it is chosen.
    smoothing : "auto", float or pair of floats
        The weight of the roughness penalty on standardised data, or those for the covariance and
        the mean. "auto" learns both, and 0 gives the paper's estimator.
    basis : {"bspline", "fourier", "cosine"} or a basis
        The kind of basis, or the basis itself.
    domain : pair of times, optional
        By default, the range of the times.
    fit_mean : bool
        Estimate the mean in the likelihood, or take it as zero.
    noise_variance : float, optional
        σ², which is estimated by default. Beside known errors it may be zero.
    scale : "identity", "log", "auto" or float
        The scale of the mean, the components and the scores: a number is a power. "auto" takes the
        one that suits the data.
    predictive : {"auto", "same"}
        "auto" lets predictions, centiles, samples and outliers come from a second model, where
        another scale suits the data clearly better. They are in the user's units either way.
    family : {"gaussian"}
        How measurements scatter round a subject's curve.
    robust : "auto" or bool
        Set impossible values, far times and copied rows aside, with a warning. False keeps every
        row, and so does "auto" with ``smoothing=0``.
    solver : {"newton", "score-newton", "lbfgs", "trust-regions", "conjugate-gradient"}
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
    basis_ : Basis
        The components' basis, on the domain mapped to [0, 1].
    scale_, predictive_scale_ : PowerScale
        The scales of the components and of the predictions. Call one to apply it to an array.
    eigenvalues_, explained_variance_ratio_ : ndarray
        The variance of each score, and its share of their sum.
    noise_variance_ : float
        σ², averaged over the domain. Known errors come on top of it.
    smoothing_ : tuple of float
        The penalty's weights for the covariance and the mean.
    log_likelihood_ : float
        Summed over curves, with the 2π constant, without the penalty. Weights average one in it.
    converged_ : bool
        Whether the solver met its tolerance. If not, ``fit`` warns.
    limits_ : Limits
        The values and times past which a new row is a slip.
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
        basis: str | Basis = "bspline",
        domain: Any = None,
        fit_mean: bool = True,
        noise_variance: float | None = None,
        scale: str | float = "identity",
        predictive: str = "auto",
        family: str = "gaussian",
        robust: Literal["auto"] | bool = "auto",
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
        self.scale = scale
        self.predictive = predictive
        self.family = family
        self.robust = robust
        self.solver = solver
        self.criterion = criterion
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, curves: Any, y: Any = None) -> "FunctionalPCA":
        """Choose and fit the model. ``y`` is there for scikit-learn's pipelines."""
        data = as_collection(curves)
        if isinstance(y, pd.Series | pd.DataFrame) and isinstance(data, InMemory):
            data.curves.roll.check_order(y)
        options = {name: getattr(self, name) for name in _OPTIONS}
        bar = tqdm(
            desc="Fitting",
            unit=" steps",
            delay=_SECONDS_BEFORE_PROGRESS,
            mininterval=1,
            leave=False,
            disable=not self.progress,
        )
        with bar, one_blas_thread():
            fitted = train(options, data, bar.update)
        self._adopt(fitted)
        report, rows = fitted.report, fitted.rows_aside
        if rows is not None:
            warnings.warn(listing.announcement(rows, self.axes_), stacklevel=2)
        if not report.converged:
            message = f"The fit did not converge. {report.stopping_criterion}"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        for caution in report.cautions:
            warnings.warn(caution, stacklevel=2)
        return self

    def mean(self, t: Any, derivative: int = 0, *, extrapolate: bool = False) -> Array:
        """The mean curve, or a derivative of it: shape ``(len(t),)``."""
        return _reaching(self._model, extrapolate).mean(self._times(t), _order(derivative))

    def eigenfunctions(self, t: Any, derivative: int = 0) -> Array:
        """The eigenfunctions by falling eigenvalue, or a derivative: shape ``(len(t), r)``.

        They are orthonormal over the domain, and each is positive where it is largest in size.
        """
        return self._model.eigenfunctions(self._times(t), _order(derivative))

    def noise(self, t: Any) -> Array:
        """The variance of the noise, beside any known errors: shape ``(len(t),)``."""
        return self._model.noise(self._times(t))

    def centiles(
        self,
        times: Any = None,
        centiles: Any = (3, 50, 97),
        *,
        noise: bool = True,
        extrapolate: bool = False,
    ) -> pd.DataFrame:
        """The population's centiles: a row for each time, and a column for each percentage.

        They are those of measurements without known errors or, with ``noise=False``, of the curves.
        """
        model = _reaching(self._fitted.predictive, extrapolate)
        return frames.centiles(model, self._times(times), centiles, noise)

    def covariance(self, s: Any, t: Any) -> Array:
        """The covariance without the noise: shape ``(len(s), len(t))``."""
        return (self.eigenfunctions(s) * self.eigenvalues_) @ self.eigenfunctions(t).T

    def grid(self, n_times: int = 101) -> Any:
        """Equally spaced times over the domain, of the user's kind."""
        return self._model.scaling.axes.from_numbers(np.linspace(*self.domain_, n_times))

    def transform(self, curves: Any, *, extrapolate: bool = False) -> pd.DataFrame:
        """Each subject's expected scores, indexed by id."""
        model = _reaching(self._model, extrapolate)
        return self._by_subject(curves, slips.of_admitted, frames.scores, model)

    def score_errors(self, curves: Any, *, extrapolate: bool = False) -> pd.DataFrame:
        """The standard errors of :meth:`transform`, with the model taken as known."""
        model = _reaching(self._model, extrapolate)
        return self._by_subject(curves, slips.of_admitted, frames.score_errors, model)

    def posterior(self, curves: Any) -> subjects.Scores:
        """Each subject's expected scores (n, r) and their covariances (n, r, r), as arrays."""
        model, limits = self._model, self._fitted.limits
        return subjects.scores(model, limits.admit(as_curves(curves, self.axes_, weighted=False)))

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
        derivative: int = 0,
        extrapolate: bool = False,
        plug_in: bool = False,
    ) -> pd.DataFrame:
        """Each subject's curve and its band: ``id``, ``time``, ``fit``, ``lower`` and ``upper``.

        Parameters
        ----------
        curves : Curves or data frame
            Fitted or new subjects. One with no measurements gets the population's mean and band.
        times : array or data frame, optional
            Times for every subject; by default :meth:`grid`. Or a table of ids and times, for
            which each row gets a row back, in order. Its standard errors, if the model has such a
            column, are those of the new measurements.
        level : float
            The coverage of the band.
        interval : {"curve", "measurement"}
            Whether it is for the true curve, or for a new noisy measurement.
        derivative : int
            Predict that derivative of the curve: 1 gives its velocity, for each unit of time.
        extrapolate : bool
            Allow times, to predict at or among the visits, further than a twentieth of the domain
            past its ends. Curves go on along their tangents, and the band widens.
        plug_in : bool
            Take the model as known. By default the band allows for its estimation too.
        """
        if interval not in ("curve", "measurement"):
            raise InputError(
                Option("interval"), f" must be 'curve' or 'measurement', got {interval!r}"
            )
        request = Request(_order(derivative), interval == "measurement", plug_in)
        if request.derivative and request.measurement:
            raise InputError("noise has no derivative; leave out ", Option("interval", ""))
        model, limits = _reaching(self._fitted.predictive, extrapolate), self._fitted.limits
        table = partial(frames.predictions, model, request=request, level=level)
        if is_table(times):
            return at_visits(
                partial(slips.at_near_visits, limits, table), curves, times, self.axes_
            )
        table = partial(table, targets=Targets(self._times(times)))
        return by_subject(partial(slips.of_admitted, limits, table), curves, self.axes_)

    def residuals(
        self, curves: Any, *, predictive: bool = False, extrapolate: bool = False
    ) -> pd.DataFrame:
        """Each row, with ``fit``, ``residual`` and ``standardised`` on the components' scale.

        ``held_out`` is the fit from the subject's other visits.
        With ``predictive=True`` all are those of the model that predicts, on its scale.
        """
        model = _reaching(self._fitted.predictive if predictive else self._model, extrapolate)
        return self._by_subject(curves, slips.of_every_row, frames.residuals, model)

    def outliers(self, curves: Any, *, extrapolate: bool = False) -> pd.DataFrame:
        """Each subject's ``n_points``, squared Mahalanobis ``distance`` and ``p_value``.

        The least likely come first. ``worst_time`` and ``worst_value`` name the visit that the
        subject's others predict worst, by ``worst_residual`` standard deviations.
        """
        model = _reaching(self._fitted.predictive, extrapolate)
        table = self._by_subject(curves, slips.of_every_subject, frames.outliers, model)
        return table.sort_values(["p_value", "distance"], ascending=[True, False])

    def score(self, curves: Any, y: Any = None) -> float:
        """The log-likelihood for each observation, with any weights; higher is better.

        Slips are left out as in :meth:`predict`, so that one cannot decide a cross-validation.
        """
        summed = partial(frames.summed_log_likelihood, self._model)
        summed = partial(slips.of_admitted, self._fitted.limits, summed)
        total, n_points = np.sum(gathered(summed, curves, self.axes_), axis=0)
        if not n_points:
            raise InputError("there are no measurements to score")
        return float(total / n_points)

    def sample(
        self, n_curves: int, times: Any = None, *, noise: bool = True, seed: Seed = 0
    ) -> Curves:
        """Draw new subjects from the fitted model, all measured at ``times``.

        Where the model has known errors, each measurement gets one of their usual size.
        """
        return draw_curves(self._fitted.predictive, n_curves, self._times(times), noise, seed)

    def component_table(self, level: float = 0.95) -> pd.DataFrame:
        """Eigenvalues and variance shares with intervals, and whether each is ``identified``."""
        return intervals.component_table(self._model, level)

    def noise_interval(self, level: float = 0.95) -> tuple[float, float]:
        """An interval for the noise variance."""
        return intervals.noise_interval(self._model, level)

    def mean_band(
        self,
        times: Any = None,
        level: float = 0.95,
        *,
        derivative: int = 0,
        extrapolate: bool = False,
    ) -> pd.DataFrame:
        """The mean or a derivative, with its band: ``time``, ``fit``, ``lower``, ``upper``."""
        model = _reaching(self._model, extrapolate)
        return frames.mean_band(model, self._times(times), level, _order(derivative))

    def eigenfunction_bands(
        self, times: Any = None, level: float = 0.95, *, derivative: int = 0
    ) -> pd.DataFrame:
        """The same for each ``component``. A band holds only where ``identified`` is true."""
        model, order = self._model, _order(derivative)
        return frames.eigenfunction_bands(model, self._times(times), level, order)

    def summary(self, level: float = 0.95) -> Summary:
        """The fit in words and a table: what was used and left out, and what was found."""
        return summarise(self._fitted, level)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON for :func:`load`. It holds no subject's id or measurements."""
        files.write("FunctionalPCA", fpca_document(self), path)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The columns of :meth:`transform`."""
        return intervals.component_names(self._model.parameters.rank).to_numpy(object)

    @property
    def selection_(self) -> pd.DataFrame:
        """A row for each model that was tried for the components."""
        return pd.DataFrame(self._fitted.candidates)

    @property
    def set_aside_(self) -> pd.DataFrame:
        """The ``id``, ``time``, ``value`` and ``reason`` of each row set aside. It is not saved."""
        rows = self._fitted.rows_aside
        return listing.empty_table(self.axes_) if rows is None else rows

    @property
    def _fitted(self) -> Fitted:
        check_is_fitted(self, "model_")
        return self._fit

    @property
    def _model(self) -> Model:
        return self._fitted.model

    def _times(self, times: Any) -> Array:
        model = self._model
        return np.linspace(*model.domain, 101) if times is None else self.axes_.to_numbers(times)

    def _by_subject(
        self, data: Any, guard: Callable[..., Any], table: Callable[..., pd.DataFrame], model: Model
    ) -> Any:
        guarded = partial(guard, self._fitted.limits, partial(table, model))
        return by_subject(guarded, data, self.axes_)

    def _adopt(self, fitted: Fitted) -> None:
        model, report = fitted.model, fitted.report
        self.model_, self._fit = model, fitted
        self.basis_, self.scale_ = model.structure.basis, model.scale
        self.predictive_scale_, self.limits_ = fitted.predictive.scale, fitted.limits
        self.n_components_, self.n_basis_ = model.parameters.rank, self.basis_.size
        self.eigenvalues_, self.noise_variance_ = model.eigenvalues, model.noise_variance
        self.explained_variance_ratio_ = self.eigenvalues_ / self.eigenvalues_.sum()
        self.domain_, self.axes_ = model.domain, model.scaling.axes
        self.smoothing_ = report.smoothing[COVARIANCE], report.smoothing[MEAN]
        self.log_likelihood_ = report.log_likelihood
        self.converged_ = report.converged


_OPTIONS = tuple(inspect.signature(FunctionalPCA).parameters)


def _reaching(model: Model, extrapolate: bool) -> Model:
    return model.extrapolating() if extrapolate else model


def _order(derivative: Any) -> int:
    """Cubic splines have three derivatives, and the penalty controls no more in any basis."""
    if not (isinstance(derivative, Integral) and 0 <= int(derivative) <= 3):
        raise InputError(Option("derivative"), f" must be 0, 1, 2 or 3, got {derivative!r}")
    return int(derivative)
