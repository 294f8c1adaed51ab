"""Opening a saved model of any kind."""

from os import PathLike
from typing import Any

from reml_manifold.estimators.fpca import FunctionalPCA
from reml_manifold.estimators.saving import read_fpca
from reml_manifold.regression import FunctionalRegression
from reml_manifold.regression.saving import read_regression
from reml_manifold.storage import files


def load(path: str | PathLike[str]) -> Any:
    """Open a model that ``save`` wrote, in this release or an earlier one. No code in it is run.

    Returns
    -------
    FunctionalPCA or FunctionalRegression
        The fitted estimator.

    Raises
    ------
    InputError
        If the file is no model, is damaged or edited, or comes from a newer release.
    """
    kind, document = files.read(path)
    if kind == "FunctionalPCA":
        return read_fpca(FunctionalPCA, document)
    return FunctionalRegression._of(read_regression(document))
