"""Random Fourier features (Rahimi and Recht 2008)."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kernsens import _core
from kernsens._base import interruptible
from kernsens._base.costs import COSTS
from kernsens._base.docstrings import other_parameters_from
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
_FEWEST_TASKS, _FEWEST_TASK_RUNS = 4, 32
_SINGULAR = 1e-12  # an eigenvalue of the weights' correlations that rounding could make


@dataclass(frozen=True, eq=False, repr=False, init=False)
class FourierFeatures:
    """z(x) = amplitude · √(2/D) · cos(weights @ x + bias).

    Parameters
    ----------
    weights, bias, amplitude : array_like of shape (D, d), array_like of shape (D,), float
        Kept as read-only attributes of the same names.

    Examples
    --------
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
        """Draw features, for which z(x)·z(x′) tends to the Fourier transform of `measure`.

        Parameters
        ----------
        n_inputs : int
            d.
        n_features : int
            D, the number of Fourier features.
        lengthscale : float or array_like of shape (d,)
            What the weights are divided by.
        measure : {"gaussian", "laplace", "cauchy", "matern"}, Gaussian, Matern or callable
            The law of the weights. The names give the Gaussian kernel, a product of rational
            quadratics, a product of Laplace kernels, and the radial Matérn kernel with ν = 5/2.
            Of a kernel only the shape counts, not the bandwidth. A function of (rng, shape) draws
            the weights itself.
        amplitude : float
            The root of the kernel's value at distance 0.
        rng : int or numpy.random.Generator, optional
            The seed of the draws.

        Returns
        -------
        FourierFeatures
        """
        shape = integer("n_features", n_features), integer("n_inputs", n_inputs)
        generator = np.random.default_rng(rng)
        weights = _draw(measure, generator, shape) / lengthscales(lengthscale, shape[1])
        return cls(weights, generator.uniform(0, 2 * np.pi, shape[0]), amplitude)

    def transform(self, X: Data, *, workers: Workers = None, progress: Progress = None) -> Floats:
        """The features z.

        Parameters
        ----------
        X : array_like or data frame of shape (n, d)
            The points.
        workers : int or concurrent.futures.Executor, optional
            The number of threads; by default the cores that the process may use.
        progress : bool or callable, optional
            Whether to draw a bar, or a function of (label, done, total). By default a bar appears
            for long work on a terminal.

        Returns
        -------
        ndarray of shape (n, D)
        """
        return self._each(Quantity.COSINES, self._points(X), None, Scheduler(workers, progress))

    @other_parameters_from(transform)
    def jacobian(self, X: Data, *, workers: Workers = None, progress: Progress = None) -> Floats:
        """The features' derivatives Z.

        Parameters
        ----------

        Returns
        -------
        ndarray of shape (n, D, d)
        """
        return self._each(Quantity.JACOBIANS, self._points(X), None, Scheduler(workers, progress))

    @other_parameters_from(transform)
    def pseudo_gradients(
        self, X: Data, gradients: ArrayLike, *, workers: Workers = None, progress: Progress = None
    ) -> Floats:
        """Z(ZᵀZ)⁻¹∇f with Z the Jacobian: the shortest p for which pᵀz has the gradient ∇f.

        Parameters
        ----------
        gradients : array_like of shape (n, d) or (n, q, d)
            ∇f at the points.

        Returns
        -------
        ndarray of shape (n, D) or (n, q, D)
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
        count, d = self.weights.shape
        sizes = np.linalg.norm(self.weights, axis=0)
        if count >= d and sizes.all():
            shifted = interruptible.squares(self.weights / sizes) - _SINGULAR * np.eye(d)
            with suppress(np.linalg.LinAlgError):  # there is a factor if no eigenvalue is negative
                interruptible.call(np.linalg.cholesky, shifted, multiply_adds=d**3 / 3)
                return
        raise ValueError(
            f"pseudo-gradients need weights that span all {d} inputs, and these "
            f"{count} features don't"
        )

    def _tangents(self, sines: Floats, vectors: Floats) -> Floats:
        """(n, d, k): the gradients of the k functions vᵀz."""
        return np.stack([sines @ (v[:, None] * self.weights) for v in vectors.T], axis=2)

    def _gradient_basis(self, sines: Floats, vectors: Floats) -> Floats:
        """At each point, orthonormal columns that span those."""
        return np.linalg.qr(self._tangents(sines, vectors)).Q

    def _shape(self, quantity: Quantity, x: Floats, gradients: Floats | None) -> tuple[int, ...]:
        leading = x.shape[:1] if gradients is None else gradients.shape[:2]
        return leading + (self.weights if quantity == Quantity.JACOBIANS else self.bias).shape

    def _seconds(self, quantity: Quantity) -> float:
        """Per run."""
        count, d = self.weights.shape
        extra = {
            Quantity.JACOBIANS: COSTS.stream * d,
            Quantity.PSEUDO_GRADIENTS: COSTS.stream + COSTS.arithmetic * d * d / 2,
        }
        return float(count * (COSTS.exponential + COSTS.arithmetic * d + extra.get(quantity, 0)))

    def _evaluate(self, quantity: Quantity, x: Floats, gradients: Floats | None = None) -> Floats:
        """On the calling thread, for arrays that have been checked."""
        out = np.empty(self._shape(quantity, x, gradients))
        self._fill(quantity, out, x, gradients)
        return out

    def _each(
        self, quantity: Quantity, x: Floats, gradients: Floats | None, scheduler: Scheduler
    ) -> Floats:
        shape, seconds = self._shape(quantity, x, gradients), self._seconds(quantity)
        require_memory(f"an array of shape {shape}", 8 * math.prod(shape))
        rows = int(min(_TASK_SECONDS / seconds, len(x) / _FEWEST_TASKS))
        scheduler.fill(
            out := np.empty(shape),
            partial(self._fill, quantity),
            spans(len(x), max(rows - rows % _core.VECTORS, _FEWEST_TASK_RUNS)),
            lambda strip: (x[strip], None if gradients is None else gradients[strip]),
            seconds=seconds * len(x),
            label="Fourier features",
        )
        return out

    def _fill(self, quantity: Quantity, out: Floats, x: Floats, gradients: Floats | None) -> None:
        flat = out.reshape(-1)
        _core.fill_waves(quantity, self.weights, self.bias, self.amplitude, x, gradients, flat)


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
