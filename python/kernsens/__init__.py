"""Which inputs of a simulator matter, and which few combinations of them explain its output."""

from importlib import import_module
from importlib.resources import files

from kernsens import testfunctions
from kernsens._base.result import Result as _Result
from kernsens._base.validate import KernsensWarning
from kernsens.kernel_analysis.gram import gram
from kernsens.kernel_analysis.spectrum import KernelSpectrum, kernel_spectrum
from kernsens.kernels import (
    Categorical,
    Curve,
    Distance,
    Gaussian,
    InverseMultiquadric,
    Kernel,
    Laplace,
    Linear,
    Matern,
    Multiscale,
    RationalQuadratic,
    Sobolev,
)
from kernsens.loading import load
from kernsens.models.accuracy import rrmse
from kernsens.models.decisions.results import Effects, Optimum, Risk, SobolIndices
from kernsens.models.emulator import Emulator, emulate
from kernsens.runs.design.report import Design
from kernsens.runs.events import Exceedance
from kernsens.screening.accumulator import Accumulator
from kernsens.screening.anova import hsic_anova
from kernsens.screening.convergence import Convergence
from kernsens.screening.decomposition import hsic_interactions, hsic_shapley
from kernsens.screening.hsic import hsic
from kernsens.screening.inputs.independence import DependentInputsError, RelatedRunsError
from kernsens.screening.modes import dependence_spectrum
from kernsens.screening.results import (
    ANOVAResult,
    DependenceSpectrum,
    HSICResult,
    InteractionResult,
    ShapleyResult,
)
from kernsens.screening.screen import screen
from kernsens.screening.screen_result import ScreenResult
from kernsens.subspaces.accumulator import GradientAccumulator
from kernsens.subspaces.differences import finite_difference
from kernsens.subspaces.fourier import FourierFeatures
from kernsens.subspaces.linear import active_subspace
from kernsens.subspaces.nonlinear import nonlinear_active_subspace
from kernsens.subspaces.results import ActiveSubspace, NonlinearSubspace

__version__ = "0.1.0"

# Matplotlib is optional, and slow to import.
_Result._draw = lambda result, ax: import_module("kernsens.plot").result(result, ax=ax)

__all__ = [
    "ANOVAResult",
    "Accumulator",
    "ActiveSubspace",
    "Categorical",
    "Convergence",
    "Curve",
    "DependenceSpectrum",
    "DependentInputsError",
    "Design",
    "Distance",
    "Effects",
    "Emulator",
    "Exceedance",
    "FourierFeatures",
    "Gaussian",
    "GradientAccumulator",
    "HSICResult",
    "InteractionResult",
    "InverseMultiquadric",
    "Kernel",
    "KernelSpectrum",
    "KernsensWarning",
    "Laplace",
    "Linear",
    "Matern",
    "Multiscale",
    "NonlinearSubspace",
    "Optimum",
    "RationalQuadratic",
    "RelatedRunsError",
    "Risk",
    "ScreenResult",
    "ShapleyResult",
    "SobolIndices",
    "Sobolev",
    "active_subspace",
    "dependence_spectrum",
    "emulate",
    "finite_difference",
    "get_include",
    "gram",
    "hsic",
    "hsic_anova",
    "hsic_interactions",
    "hsic_shapley",
    "kernel_spectrum",
    "load",
    "nonlinear_active_subspace",
    "rrmse",
    "screen",
    "testfunctions",
]


def get_include() -> str:
    """The folder with the headers of the C API."""
    return str(files("kernsens").joinpath("include", "capi_api.h")).removesuffix("capi_api.h")
