"""Which inputs of a simulator matter, and which few combinations of them explain its output."""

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

__version__ = "0.1.0"
