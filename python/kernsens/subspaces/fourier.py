"""Random Fourier features (Rahimi and Recht 2008)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kernsens import _core
from kernsens._base.schedule import Scheduler, spans
from kernsens._base.types import Data, Floats, Progress, Seed, Workers
from kernsens._base.validate import choice, floats, integer, positive, require_memory, same_runs
from kernsens._core import Quantity
from kernsens.kernels import Gaussian, Kernel, Matern
from kernsens.runs.frames import require_same_order

Draw: TypeAlias = Callable[[np.random.Generator, tuple[int, int]], ArrayLike]
Measure: TypeAlias = str | Kernel | Draw

_MEASURES: dict[str, Kernel | Draw] = {
    "gaussian": Gaussian(),
    "laplace": lambda rng, shape: rng.laplace(size=shape),
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "matern": Matern(),
}

_TASK_SECONDS = 4e-3


@dataclass(frozen=True, eq=False, repr=False, init=False)
class FourierFeatures:
    """z(x) = amplitude · √(2/D) · cos(weights @ x + bias), for weights of shape (D, d).

    >>> features = FourierFeatures.sample(3, 500, rng=0)
    >>> features.transform(np.zeros((10, 3))).shape, features.jacobian(np.zeros((10, 3))).shape
    ((10, 500), (10, 500, 3))
    """

    weights: Floats
    bias: Floats
    amplitude: float

    def __init__(self, weights: ArrayLike, bias: ArrayLike, amplitude: float = 1.0) -> None:
        matrix, phases = floats("weights", weights, (2,)).copy(), floats("bias", bias, (1,)).copy()
        if len(phases) != len(matrix) or not matrix.size:
            raise ValueError(
                f"weights must be (D, d) and bias (D,), neither empty; got {matrix.shape} and "
                f"{phases.shape}"
            )
        matrix.flags.writeable = phases.flags.writeable = False
        vars(self).update(weights=matrix, bias=phases, amplitude=positive("amplitude", amplitude))

    @classmethod
    def sample(
        cls,
        n_inputs: int,
        n_features: int = 1000,
        *,
        lengthscale: ArrayLike = 1.0,
        measure: Measure = "gaussian",
        amplitude: float = 1.0,
        rng: Seed = None,
    ) -> "FourierFeatures":
        """Draw weights from a spectral measure, divided by one length scale or by one per input.

        The measure is the law of the weights, and z(x)·z(x′) tends to its Fourier transform:
        "gaussian" gives the Gaussian kernel, "laplace" a product of rational quadratics, "cauchy" a
        product of Laplace kernels, and "matern" (ν = 5/2) or a `Matern` the radial Matérn kernel.
        A function of (rng, shape) draws the weights itself.
        """
        shape = integer("n_features", n_features), integer("n_inputs", n_inputs)
        generator = np.random.default_rng(rng)
        weights = _draw(measure, generator, shape) / lengthscales(lengthscale, shape[1])
        return cls(weights, generator.uniform(0, 2 * np.pi, shape[0]), amplitude)

    def transform(self, X: Data, *, workers: Workers = None, progress: Progress = None) -> Floats:
        """(n, D)."""
        return self._each(Quantity.COSINES, self._points(X), None, Scheduler(workers, progress))

    def jacobian(self, X: Data, *, workers: Workers = None, progress: Progress = None) -> Floats:
        """(n, D, d)."""
        return self._each(Quantity.JACOBIANS, self._points(X), None, Scheduler(workers, progress))

    def pseudo_gradients(
        self, X: Data, gradients: ArrayLike, *, workers: Workers = None, progress: Progress = None
    ) -> Floats:
        """Z(ZᵀZ)⁻¹∇f with Z the Jacobian: the shortest p for which pᵀz has the gradient ∇f.

        Gradients of shape (n, d) give (n, D), and (n, q, d) give (n, q, D).
        """
        require_same_order({"X": X, "gradients": gradients})
        x, given = self._points(X), floats("gradients", gradients, (2, 3))
        same_runs(len(x), "gradients", len(given))
        if given.shape[-1] != x.shape[1]:
            raise ValueError(f"gradients must end in an axis of {x.shape[1]}; got {given.shape}")
        self._require_full_rank()
        stacked = given if given.ndim == 3 else given[:, None]
        result = self._each(Quantity.PSEUDO_GRADIENTS, x, stacked, Scheduler(workers, progress))
        return result if given.ndim == 3 else result[:, 0]

    def __repr__(self) -> str:
        count, d = self.weights.shape
        return f"FourierFeatures({count} features of {d} inputs, amplitude={self.amplitude:g})"

    def _points(self, X: Data) -> Floats:
        x = floats("X", X, (2,))
        if x.shape[1] != self.weights.shape[1]:
            raise ValueError(
                f"X has {x.shape[1]} columns; the features take {self.weights.shape[1]}"
            )
        return x

    def _require_full_rank(self) -> None:
        gram = self.weights.T @ self.weights
        sizes = np.sqrt(np.diag(gram))
        if not sizes.all() or np.linalg.eigvalsh(gram / np.outer(sizes, sizes))[0] < 1e-12:
            raise ValueError(
                f"pseudo-gradients need weights that span all {len(gram)} inputs, and these "
                f"{len(self.weights)} features don't"
            )

    def _shape(self, quantity: Quantity, x: Floats, gradients: Floats | None) -> tuple[int, ...]:
        if gradients is not None:
            return *gradients.shape[:2], len(self.bias)
        return (
            (len(x), *self.weights.shape)
            if quantity == Quantity.JACOBIANS
            else (len(x), len(self.bias))
        )

    def _seconds(self, quantity: Quantity) -> float:
        """Per run."""
        count, d = self.weights.shape
        extra = {Quantity.JACOBIANS: 0.3 * d, Quantity.PSEUDO_GRADIENTS: 0.6 + 0.015 * d * d}.get(
            quantity, 0.0
        )
        return float(1e-9 * count * (0.5 + 0.025 * d + extra))

    def _evaluate(self, quantity: Quantity, x: Floats, gradients: Floats | None = None) -> Floats:
        """On the calling thread, for arrays that have been checked."""
        out = np.empty(self._shape(quantity, x, gradients))
        _fill(out, self, quantity, x, gradients)
        return out

    def _each(
        self, quantity: Quantity, x: Floats, gradients: Floats | None, scheduler: Scheduler
    ) -> Floats:
        shape, seconds = self._shape(quantity, x, gradients), self._seconds(quantity)
        require_memory(f"an array of shape {shape}", 8 * math.prod(shape))
        out = np.empty(shape)
        rows = min(_TASK_SECONDS / seconds, len(x) / 4)
        scheduler.fill(
            out,
            _fill,
            spans(len(x), 8 * max(int(rows) // 8, 4)),
            lambda strip: (
                self,
                quantity,
                x[strip],
                None if gradients is None else gradients[strip],
            ),
            seconds=seconds * len(x),
            label="Fourier features",
        )
        return out


def _fill(
    out: Floats, f: FourierFeatures, quantity: Quantity, x: Floats, gradients: Floats | None
) -> None:
    _core.fill_waves(quantity, f.weights, f.bias, f.amplitude, x, gradients, out.reshape(-1))


def lengthscales(lengthscale: ArrayLike, d: int) -> Floats:
    scales = floats("lengthscale", lengthscale, (0, 1))
    if scales.size not in (1, d) or scales.min() <= 0:
        raise ValueError(f"lengthscale must be one positive number, or {d}; got {lengthscale!r}")
    return scales * np.ones(d)


def _draw(measure: Measure, rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
    draw: Any = getattr(measure, "_frequencies", measure)
    if not callable(draw):
        name = choice("measure, if not a kernel or a function,", draw, _MEASURES)
        return _draw(_MEASURES[name], rng, shape)
    weights = floats("what measure drew", draw(rng, shape), (2,))
    if weights.shape != shape:
        raise ValueError(f"measure must draw an array of shape {shape}; got {weights.shape}")
    return weights
