"""Improves several coordinates together (Bigoni, Marzouk, Prieur and Zahm 2022).

It minimises Σ ‖∇f − Π∇f‖², where Π projects on the coordinates' gradients at each run. With the
projection's coefficients c held, that is least squares in the coordinates' weights. Eliminating c
instead (Kaufman's variable projection) gives Gauss–Newton steps, of which a few are enough.
"""

from typing import NamedTuple

import numpy as np
import scipy

from kernsens._base import interruptible
from kernsens._base.schedule import checkpoint
from kernsens._base.types import Floats
from kernsens._core import Quantity
from kernsens.subspaces.methods.base import Problem

MOST_WEIGHTS = 800  # features times coordinates; a step costs the square of that for each run

_MOST_RUNS = 2000
_MOST_STEPS = 30
_WORTHWHILE = 0.97  # the ratio of losses above which the steps stop
_DAMPINGS = 10.0 ** np.arange(-12, 3, 2)


class _State(NamedTuple):
    vectors: Floats  # (D, k)
    basis: Floats  # (n, d, k): orthonormal, for the span of their gradients
    coefficients: Floats  # (n, q, k): c
    residual: Floats  # (n, q, d)
    loss: float


class JointLoss:
    """The ridge is relative to the features' mean squared gradient, as in the first fit."""

    def __init__(self, problem: Problem, ridge: float) -> None:
        runs, self._features = problem.runs.sample(_MOST_RUNS), problem.features
        self._sines = self._features._evaluate(Quantity.SINES, runs.points())
        self._gradients, weights = runs.jacobians(), self._features.weights
        self._overlaps = interruptible.squares(weights.T)
        sizes = np.square(self._sines).mean(axis=0) * self._overlaps.diagonal()
        self._penalty = ridge * sizes.mean() * np.square(self._gradients).sum()

    def minimised(self, starts: list[Floats]) -> tuple[Floats, Floats]:
        """From the best start: each coordinate's share of the gradient left to it, and weights."""
        best = min(map(self._descend, starts), key=lambda state: state.loss)
        explained = np.square(self._gradients @ best.basis).sum(axis=(0, 1))
        left = np.square(self._gradients).sum() - explained.cumsum() + explained
        shares = np.minimum(explained / np.maximum(left, 1e-300), 1).clip(0)
        return shares, best.vectors / np.linalg.norm(best.vectors, axis=0)

    def _descend(self, start: Floats) -> _State:
        state, least = self._at(start), 0
        for _ in range(_MOST_STEPS):
            normal, slope = self._equations(state)
            for level in range(least, len(_DAMPINGS)):
                step = _damped_solution(normal, slope, _DAMPINGS[level])
                if (
                    tried := self._at(state.vectors + step.reshape(start.T.shape).T)
                ).loss < state.loss:
                    break
            else:
                return state
            state, before, least = tried, state, max(level - 1, 0)
            if state.loss > _WORTHWHILE * before.loss:
                break
        return state

    def _at(self, vectors: Floats) -> _State:
        """Only their span counts, so they are first made orthonormal in their mean gradients."""
        checkpoint()
        tangents = self._features._tangents(self._sines, vectors)
        mixing = np.linalg.pinv(np.linalg.qr(tangents.reshape(-1, vectors.shape[1]), "r"))
        mixing *= np.sqrt(len(tangents))
        vectors, (basis, triangle) = vectors @ mixing, np.linalg.qr(tangents @ mixing)
        along = self._gradients @ basis
        coefficients = np.linalg.solve(triangle + 1e-12 * np.eye(len(mixing)), along.mT).mT
        residual = self._gradients - along @ basis.mT
        loss = np.square(residual).sum() + self._penalty * np.square(vectors).sum()
        return _State(vectors, basis, coefficients, residual, float(loss))

    def _equations(self, state: _State) -> tuple[Floats, Floats]:
        weights, k = self._features.weights, state.vectors.shape[1]
        normal, slope = self._penalty * np.eye(k * len(weights)), -self._penalty * state.vectors.T
        overlaps = np.tile(self._overlaps, (k, k))
        for c, residual in zip(
            state.coefficients.swapaxes(0, 1), state.residual.swapaxes(0, 1), strict=True
        ):
            slope += c.T @ (self._sines * (residual @ weights.T))
        # Outputs enter the matrix only through Σ ccᵀ, which has at most k columns in its root.
        for c in np.linalg.qr(state.coefficients).R.swapaxes(0, 1):
            rows = c[:, :, None] * self._sines[:, None]
            normal += interruptible.squares(rows.reshape(len(c), -1)) * overlaps
            for direction in state.basis.transpose(2, 0, 1):
                along = np.ascontiguousarray(direction) @ weights.T
                normal -= interruptible.squares((rows * along[:, None]).reshape(len(c), -1))
        return normal, slope.ravel()


def _damped_solution(normal: Floats, slope: Floats, damping: float) -> Floats:
    """Levenberg's; no step at all if rounding has left the matrix indefinite."""
    damped = normal + damping * normal.diagonal().mean() * np.eye(len(normal))
    factor, failed = scipy.linalg.lapack.dpotrf(damped.T, lower=True, overwrite_a=True)
    return (
        0 * slope if failed else scipy.linalg.cho_solve((factor, True), slope, check_finite=False)
    )
