"""The ways to find coordinates on Fourier features. A new one is a file here and a line below."""

from kernsens.subspaces.methods.aligned import Aligned
from kernsens.subspaces.methods.base import Method
from kernsens.subspaces.methods.pinv import PseudoInverse

METHODS: dict[str, Method] = {
    "aligned": Aligned(),
    "pinv": PseudoInverse(),
}
