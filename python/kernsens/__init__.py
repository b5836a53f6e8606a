"""Which inputs of a simulator matter, and which few combinations of them explain its output."""

from importlib.resources import files

from kernsens import testfunctions
from kernsens._gram import gram
from kernsens._spectrum import KernelSpectrum, kernel_spectrum
from kernsens._validate import KernsensWarning
from kernsens.kernels import (
    Categorical,
    Distance,
    Gaussian,
    Kernel,
    Laplace,
    Linear,
    Matern,
    RationalQuadratic,
    Sobolev,
)
from kernsens.screening._anova import hsic_anova
from kernsens.screening._decomposition import hsic_interactions, hsic_shapley
from kernsens.screening._hsic import hsic
from kernsens.screening._independence import DependentInputsError
from kernsens.screening._modes import dependence_spectrum
from kernsens.screening._targets import Exceedance
from kernsens.screening.results import (
    ANOVAResult,
    DependenceSpectrum,
    HSICResult,
    InteractionResult,
    ShapleyResult,
)
from kernsens.subspaces._differences import finite_difference
from kernsens.subspaces._fourier import FourierFeatures
from kernsens.subspaces._linear import active_subspace
from kernsens.subspaces._nonlinear import nonlinear_active_subspace
from kernsens.subspaces._storage import load
from kernsens.subspaces._surface import rrmse
from kernsens.subspaces.results import ActiveSubspace, NonlinearSubspace

__version__ = "0.1.0"

__all__ = [
    "ANOVAResult",
    "ActiveSubspace",
    "Categorical",
    "DependenceSpectrum",
    "DependentInputsError",
    "Distance",
    "Exceedance",
    "FourierFeatures",
    "Gaussian",
    "HSICResult",
    "InteractionResult",
    "Kernel",
    "KernelSpectrum",
    "KernsensWarning",
    "Laplace",
    "Linear",
    "Matern",
    "NonlinearSubspace",
    "RationalQuadratic",
    "ShapleyResult",
    "Sobolev",
    "active_subspace",
    "dependence_spectrum",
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
    "testfunctions",
]


def get_include() -> str:
    """The folder with the headers of the C API."""
    return str(files("kernsens").joinpath("include", "capi_api.h")).removesuffix("capi_api.h")
