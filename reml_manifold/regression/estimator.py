"""The scikit-learn estimator: options in, a fitted model and its reports out."""

from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from reml_manifold.arrays import Array
from reml_manifold.data.curves import Curves, as_curves
from reml_manifold.errors import InputError, Option
from reml_manifold.estimators.fpca import FunctionalPCA
from reml_manifold.estimators.summary import Summary, lay_out
from reml_manifold.regression.options import Settings
from reml_manifold.regression.outcomes import Outcomes
from reml_manifold.regression.risks import Risk
from reml_manifold.regression.saving import regression_document
from reml_manifold.regression.scores import ScoreRoute
from reml_manifold.regression.training import Trained, train
from reml_manifold.storage import files


class FunctionalRegression(RegressorMixin, BaseEstimator):
    """Predict a number from a curve: Y = intercept + ∫ slope(t) X(t) dt + noise.

    The slope is a projection on the first m functions of a basis. Its dimension m minimises the
    penalised contrast of Comte and Johannes, with no cross-validation. For yes-or-no outcomes the
    fit is logistic: intercept and slope give the log-odds, and predictions are probabilities.

    Parameters
    ----------
    basis : {"auto", "cosine", "fourier", "eigen"}
        "eigen" takes the REML eigenfunctions. "auto" takes the cosines on the grid route, and
        otherwise the eigenfunctions, outside whose span the slope is not identified.
    risk : {"prediction", "slope", "derivative", "curvature"}, array or callable
        What the choice of m aims at: the prediction error, or the L² error of the slope or of its
        first or second derivative. Or weights ωⱼ on the squared errors of the coefficients, as an
        array (whose length then bounds m) or as a function of j = 1, 2, …
    rule : {"calibrated", "paper"}
        "paper" keeps the threshold, the bound n^¼ and the constants of the proof. It depends on
        the units of the curves, and at practical sample sizes nearly always gives m = 1.
    shrinkage : "auto" or float
        A ridge, as a share of the total variance of the coefficients; 0 gives plain projections.
        "auto" chooses its strength and shape by REML, or takes 0 under the paper's rule.
    dimension : int, optional
        Fix m instead of choosing it.
    route : {"auto", "grid", "fpca"}
        "grid" integrates curves on a shared grid, and fills in their gaps. "fpca" takes
        conditional expectations under a :class:`FunctionalPCA`. "auto" takes the grid where there
        is one with few gaps, unless ``fpca`` is given, the basis is "eigen", or the measurements
        have standard errors.
    fpca : FunctionalPCA, optional
        The settings of the "fpca" route. A copy is fitted.
    domain : pair of times, optional
        Where the slope is defined. The default is that of ``fpca``, or else of the curves.
    robust : "auto" or bool
        Set impossible values and far times aside, with a warning. False keeps every row. "auto"
        leaves it to the FPCA on that route, and on the grid keeps them only under the paper's rule.
    family : {"auto", "gaussian", "binomial"}
        "auto" is logistic for booleans, 0 and 1, or two labels, and linear for any other numbers.
        "gaussian" is always linear, and "binomial" takes any two numbers too.

    Attributes
    ----------
    dimension_ : int
        m.
    intercept_ : float
        The outcome expected of a curve that is zero everywhere.
    noise_variance_ : float
        The variance of the outcome given the whole curve. NaN in a logistic fit.
    basis_, route_, family_ : str
        What "auto" came to.
    classes_ : tuple or None
        In a logistic fit, what stands for no and for yes. Probabilities are those of the second.
    fpca_ : FunctionalPCA or None
        The fit behind the "fpca" route, to at most 100,000 of the curves.
    domain_ : tuple of float
        The domain, on the numeric time axis.
    axes_ : Axes
        The user's column names and kind of time.
    n_curves_, n_left_out_, n_missing_ : int
        Subjects used; subjects without an outcome, a measurement or any weight; missing cells.
    r_squared_ : float
        The share of the training outcomes' variance that the fit explains.
    """

    def __init__(
        self,
        basis: str = "auto",
        risk: Risk = "prediction",
        *,
        rule: str = "calibrated",
        shrinkage: str | float = "auto",
        dimension: int | None = None,
        route: str = "auto",
        fpca: FunctionalPCA | None = None,
        domain: Any = None,
        robust: str | bool = "auto",
        family: str = "auto",
    ) -> None:
        self.basis = basis
        self.risk = risk
        self.rule = rule
        self.shrinkage = shrinkage
        self.dimension = dimension
        self.route = route
        self.fpca = fpca
        self.domain = domain
        self.robust = robust
        self.family = family

    def fit(self, curves: Any, y: Any) -> "FunctionalRegression":
        """Estimate the slope and choose its dimension.

        Parameters
        ----------
        curves : Curves or DataFrame
            The predictors. Their survey weights, if they have any, weight the regression.
        y : Series or array
            The outcomes: a Series indexed by id, or an array in the order of ``curves.ids``.
        """
        settings = Settings(**self.get_params(deep=False))
        curves, outcomes = as_curves(curves), Outcomes(y)
        classes = outcomes.classes(settings.family)
        return self._adopt(train(settings, curves, outcomes.of(curves, classes), classes))

    def predict(self, curves: Any) -> Array:
        """The expected outcome of each curve, or its probability, in the order of ``curves.ids``.

        The curves need not share the design of those fitted: they may have other times, gaps, or
        no measurement at all. A visit may lie up to a twentieth of the domain past its ends.
        """
        curves = self._new_curves(curves)
        return self.model_.expected(*self.model_.predict(curves, np.arange(len(curves)))[:2])

    def predict_interval(self, curves: Any, level: float = 0.95) -> pd.DataFrame:
        """Predictions with intervals for the outcomes: ``fit``, ``lower`` and ``upper``, by id.

        An interval covers the outcome's noise, the error of the fit, and what is unseen of the
        curve. In a logistic fit it is for the probability given the whole curve.
        """
        curves = self._new_curves(curves)
        return pd.DataFrame(self.model_.interval(curves, level), curves.ids.rename("id"))

    def slope(self, t: Any, derivative: int = 0) -> Array:
        """The slope, or a derivative of it, at the times ``t``: shape ``(len(t),)``.

        Its unit is the outcome's or the log-odds, per unit of the curve and per unit of time.
        """
        check_is_fitted(self)
        if not isinstance(derivative, Integral) or derivative < 0:
            raise InputError(
                Option("derivative"), f" must be a whole number from 0 up, got {derivative!r}"
            )
        return self.model_.slope(self.axes_.to_numbers(t), derivative)

    def slope_band(self, t: Any, level: float = 0.95) -> pd.DataFrame:
        """The slope with a pointwise band: ``time``, ``fit``, ``lower`` and ``upper``.

        The band allows for the choice of the damping and of the dimension. Its coverage holds
        on average over the domain. On the "fpca" route it is for the part of the slope that lies
        in the span of the eigenfunctions.
        """
        check_is_fitted(self)
        times, root = self.axes_.to_numbers(t), _recorded(self.model_.error_root, "slope_band")
        fit, half = self.model_.slope(times, 0), self.model_.slope_reach(times, root, level)
        columns = {"fit": fit, "lower": fit - half, "upper": fit + half}
        return pd.DataFrame({"time": self.axes_.from_numbers(times)} | columns)

    def effect_table(self) -> pd.DataFrame:
        """A row for the curve, under its name: the ``p_value`` for a slope of zero throughout."""
        check_is_fitted(self)
        p_value = _recorded(self._trained.p_value, "effect_table")
        return pd.DataFrame({"p_value": [p_value]}, pd.Index([self.axes_.value], name="term"))

    def score(self, curves: Any, y: Any, sample_weight: Any = None) -> float:
        """R² over the curves that have an outcome, matched as in :meth:`fit`.

        In a logistic fit it is that of the probabilities, the Brier skill score.
        It is weighted by ``sample_weight``, a Series by id or an array in the order of
        ``curves.ids``, or else by the curves' survey weights.
        """
        curves = self._new_curves(curves, weighted=sample_weight is None)
        outcomes = Outcomes(y).of(curves, self.classes_)
        if isinstance(sample_weight, pd.Series):
            sample_weight = curves.roll.one_each(sample_weight, "sample_weight")
        given = curves.weights if sample_weight is None else sample_weight
        weights = np.ones(len(curves)) if given is None else np.asarray(given, float)
        if weights.shape != outcomes.shape or not np.all((weights >= 0) & (weights < np.inf)):
            raise InputError(
                Option("sample_weight"), f" must be {len(curves)} finite numbers from 0 up"
            )
        known = ~np.isnan(outcomes) & (weights > 0)
        if not known.any():
            raise InputError(
                f"y has no outcome for any of the {np.count_nonzero(weights)} curves that count; "
                "give some"
            )
        fit = self.predict(curves)[known]
        return float(r2_score(outcomes[known], fit, sample_weight=weights[known]))

    @property
    def selection_(self) -> pd.DataFrame:
        """For each candidate dimension: its contrast, its penalty, and their sum, the criterion."""
        check_is_fitted(self)
        return self._trained.selection.to_frame()

    def summary(self) -> Summary:
        """The fit in a few lines of text."""
        check_is_fitted(self)
        settings = self._trained.settings
        risk = settings.risk if isinstance(settings.risk, str) else "weighted"
        chosen = f"of {len(self.selection_)}, by the {settings.rule} rule for the {risk} risk"
        weight = self.axes_.weight
        lack = "an outcome, a measurement or a weight" if weight else "an outcome or a measurement"
        facts = {
            "Curves": f"{self.n_curves_:,} used, {self.n_left_out_:,} left out for lack of {lack}, "
            f"{self.n_missing_:,} missing cells",
            "Coefficients": self.model_.route.describe(),
            "Basis": self.basis_,
            "Dimension": f"{self.dimension_} {'as given' if settings.dimension else chosen}",
            "Intercept": f"{self.intercept_:.6g}",
            "Noise SD": f"{np.sqrt(self.noise_variance_):.4g}",
            "Training R^2": f"{self.r_squared_:.4f}",
        }
        if (predictor := self.model_.route.predictor) != self.axes_.value:
            facts["Slope on"] = predictor
        if weight:
            facts["Weighted by"] = weight
        if self.classes_ is None:
            return lay_out("Functional linear regression", facts)
        del facts["Noise SD"]
        facts["Log-odds of"] = "{1!r} against {0!r}".format(*self.classes_)
        return lay_out("Functional logistic regression", facts)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit as JSON, without any subject's data. :func:`load` reads it back."""
        check_is_fitted(self)
        files.write("FunctionalRegression", regression_document(self._trained), path)

    @classmethod
    def _of(cls, trained: Trained) -> "FunctionalRegression":
        return cls(**vars(trained.settings))._adopt(trained)

    def _adopt(self, trained: Trained) -> "FunctionalRegression":
        self._trained, model, route = trained, trained.model, trained.model.route
        self.model_, self.basis_, self.route_ = model, model.basis, route.name
        self.dimension_, self.intercept_ = len(model.coefficients), model.intercept
        self.classes_, self.family_ = model.classes, "binomial" if model.classes else "gaussian"
        self.noise_variance_ = np.nan if model.classes else model.noise_variance
        self.fpca_ = route.fpca if isinstance(route, ScoreRoute) else None
        self.domain_, self.axes_ = route.scaling.domain, route.scaling.axes
        self.n_curves_, self.n_left_out_, self.n_missing_, self.r_squared_ = trained.report
        return self

    def _new_curves(self, curves: Any, weighted: bool = False) -> Curves:
        """The curves without their slips. A visit well past the domain is refused."""
        check_is_fitted(self)
        route = self.model_.route
        new = route.limits.admit(as_curves(curves, self.axes_, weighted=weighted))
        route.scaling.a_little_wider().times(new.stored_times, new.id_at, can_forecast=False)
        return new


def _recorded(part: Any, method: str) -> Any:
    if part is None:
        raise InputError(
            f"a model saved in format version 1 lacks what {method} needs; fit it again"
        )
    return part
