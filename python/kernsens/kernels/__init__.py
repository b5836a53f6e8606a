"""Kernels, as small immutable values."""

from kernsens.kernels.base import Kernel
from kernsens.kernels.curve import Curve
from kernsens.kernels.multiscale import Multiscale
from kernsens.kernels.scale_free import Categorical, Distance, Linear
from kernsens.kernels.sobolev import Sobolev
from kernsens.kernels.stationary import (
    Gaussian,
    InverseMultiquadric,
    Laplace,
    Matern,
    RationalQuadratic,
)

__all__ = [
    "Categorical",
    "Curve",
    "Distance",
    "Gaussian",
    "InverseMultiquadric",
    "Kernel",
    "Laplace",
    "Linear",
    "Matern",
    "Multiscale",
    "RationalQuadratic",
    "Sobolev",
]
