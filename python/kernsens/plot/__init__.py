"""Plots of results. Each function draws on a matplotlib Axes, or on a new one, and returns it."""

from matplotlib.axes import Axes

from kernsens._base.docstrings import other_parameters_from
from kernsens._base.result import Result
from kernsens.kernel_analysis.spectrum import KernelSpectrum
from kernsens.models.decisions.results import Effects, Optimum, Risk, SobolIndices
from kernsens.models.emulator import Emulator
from kernsens.plot.decisions import effects, optimum, risk, sobol
from kernsens.plot.models import errors, validation
from kernsens.plot.screening import convergence, dependence_spectrum, indices, interactions, pvalues
from kernsens.plot.spectra import eigenfunctions, eigenvalues
from kernsens.plot.subspaces import eigenvector, summary
from kernsens.screening.convergence import Convergence
from kernsens.screening.results import (
    ANOVAResult,
    DependenceSpectrum,
    HSICResult,
    InteractionResult,
    ShapleyResult,
)
from kernsens.screening.screen_result import ScreenResult
from kernsens.subspaces.results import Subspace

__all__ = [
    "convergence",
    "dependence_spectrum",
    "effects",
    "eigenfunctions",
    "eigenvalues",
    "eigenvector",
    "errors",
    "indices",
    "interactions",
    "optimum",
    "pvalues",
    "result",
    "risk",
    "sobol",
    "summary",
    "validation",
]


@other_parameters_from(Result.plot)
def result(value: Result, ax: Axes | None = None) -> Axes:
    """The natural plot of any result, as `value.plot()` draws it.

    Parameters
    ----------
    value : Result
        What any analysis returns.

    Returns
    -------
    matplotlib.axes.Axes
    """
    match value:
        case Convergence():
            return convergence(value, ax)
        case ScreenResult() | HSICResult() | ANOVAResult() | ShapleyResult():
            return indices(value, ax)
        case SobolIndices():
            return sobol(value, ax)
        case Effects():
            return effects(value, ax)
        case Risk():
            return risk(value, ax)
        case Optimum():
            return optimum(value, ax)
        case InteractionResult():
            return interactions(value, ax)
        case DependenceSpectrum():
            return dependence_spectrum(value, ax)
        case Subspace() if value._surface and value.dim <= 2:
            return summary(value, ax)
        case Emulator() if value._q > 1 or not value._held_out():
            return errors(value, ax)
        case Emulator():
            return validation(value, ax)
        case Subspace() | KernelSpectrum():
            return eigenvalues(value, ax)
    raise TypeError(f"there is no plot of {type(value).__name__}")
