"""Which runs to make next.

Each is chosen as if those before it had been made and had come out as predicted, which lowers the
model's error around them and so spreads the batch (Ginsbourger, Le Riche and Carraro 2010).
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import scipy

from kernsens._base.schedule import checkpoint
from kernsens._base.types import Floats
from kernsens.models.decisions.optimum import candidates, movable, optimum
from kernsens.models.decisions.outcome import Belief, Outcome
from kernsens.models.decisions.risk import survey
from kernsens.runs.events import Exceedance

_CANDIDATES, _REFERENCES, _SURVEYED = 2**10, 2**9, 2**15
_WIDENING = 2.0  # of the model's error, which the first runs understate
_NEARBY = 0.3, 0.1, 0.03  # shares of the box, at which candidates lie about an optimum
_SAME_ERROR = 0.99  # a correlation, beyond which a run tells what another does
_LEAST_NOISE = 1e-6  # of a point's own variance


@dataclass
class _Doubt:
    """The model's error at the candidates, as runs are added. References are among them."""

    outcome: Outcome
    x: Floats
    belief: Belief
    weights: Floats  # of the references, which come first
    variances: Floats = field(init=False)
    _covariances: Floats = field(init=False)  # (candidates, references)
    _known: list[Floats] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.variances = np.square(self.belief.error)
        self._covariances = self._between(slice(len(self.weights)))

    def gains(self) -> Floats:
        """The share of the references' variance that a run at each candidate would remove."""
        whole = self.weights @ np.square(self.belief.error[: len(self.weights)])
        return np.asarray(
            np.square(self._covariances) @ self.weights / self._of_a_run() / (whole or 1)
        )

    def add(self, run: int) -> None:
        column = self._between(slice(run, run + 1))[:, 0] - sum(
            own * own[run] for own in self._known
        )
        # Where a model is exact to rounding, its covariances can outgrow its variances.
        deviations = np.sqrt(self.variances)
        column = (column / np.sqrt(self._of_a_run()[run])).clip(-deviations, deviations)
        self._known.append(column)
        self.variances = np.maximum(self.variances - np.square(column), 0)
        self._covariances -= np.outer(column, column[: len(self.weights)])

    def _of_a_run(self) -> Floats:
        least = _LEAST_NOISE * np.square(self.belief.error) + 1e-300
        return np.asarray(self.variances + np.square(self.belief.noise) + least)

    def _between(self, some: slice) -> Floats:
        errors = self.belief.error
        return np.asarray(
            self.outcome.correlations(self.x, self.x[some]) * np.outer(errors, errors[some])
        )


def for_accuracy(outcomes: list[Outcome], n: int, rng: np.random.Generator) -> Floats:
    """To lower the mean squared error over the inputs' law the most (Cohn 1996)."""
    x = candidates(outcomes[0], _pool(n), rng)
    doubts = [_doubt(outcome, x, np.ones(_REFERENCES)) for outcome in outcomes]
    return _batch(doubts, n, lambda: np.sum([doubt.gains() for doubt in doubts], axis=0))


def along_threshold(
    outcome: Outcome, event: Exceedance, n: int, rng: np.random.Generator
) -> Floats:
    """The same, counting each point by how near the threshold it may be (Picheny et al. 2010)."""
    x = candidates(outcome, max(_SURVEYED, _pool(n)), rng)
    edge = survey(outcome, event, x, _WIDENING)[1].x
    if len(edge) < _pool(n):
        edge = x[np.argsort(np.abs(outcome.mean(x) - event.threshold))[: _pool(n)]]
    belief = outcome.belief(edge := edge[: 8 * _pool(n)])
    width = _WIDENING * belief.error + belief.noise + 1e-300
    log_density = -np.square((belief.mean - event.threshold) / width) / 2 - np.log(width)
    # A draw without replacement in proportion to what each could change, by Gumbel's trick.
    order = np.argsort(-(log_density + np.log(width) + rng.gumbel(size=len(edge))))[: _pool(n)]
    doubt = _doubt(outcome, edge[order], 1 / width[order[:_REFERENCES]])
    return _batch([doubt], n, doubt.gains)


def for_optimum(
    outcome: Outcome, sign: int, blind: bool, n: int, rng: np.random.Generator
) -> Floats:
    """By expected improvement (Jones, Schonlau and Welch 1998), after the model's own optimum."""
    best, (low, high), free = optimum(outcome, sign, blind, rng), outcome.box, movable(outcome)
    free &= ~outcome.population.coupled()
    drawn = candidates(outcome, 2 * _pool(n), rng)
    steps = (rng.normal(size=(_pool(n) // 2, len(best))) * size * (high - low) for size in _NEARBY)
    nearby = [np.where(free, (best + step).clip(low, high), best) for step in steps]
    pushed = np.where(free, (drawn + (drawn - (low + high) / 2) / 2).clip(low, high), drawn)
    doubt = _doubt(outcome, np.vstack([best, *nearby, drawn[::2], pushed[1::2]]), np.ones(1))
    means = sign * doubt.belief.mean
    chosen, fresh = [0], np.ones(len(means), bool)

    def improvements() -> Floats:
        if len(chosen) > 1:  # a corner's neighbours would go on promising a little, and repeat it
            fresh[outcome.correlations(doubt.x, doubt.x[chosen[-1:]])[:, 0] > _SAME_ERROR] = False
        deviation = np.sqrt(doubt.variances) * _WIDENING + 1e-300
        z = np.maximum((min(means[chosen]) - means) / deviation, -30)
        gains = deviation * (z * scipy.special.ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi))
        return np.asarray(gains * fresh)

    return _batch([doubt], n, improvements, chosen)


def _pool(n: int) -> int:
    return int(max(_CANDIDATES, 2 ** np.ceil(np.log2(4 * n))))


def _doubt(outcome: Outcome, x: Floats, weights: Floats) -> _Doubt:
    return _Doubt(outcome, x, outcome.belief(x), weights)


def _batch(
    doubts: list[_Doubt], n: int, scores: Callable[[], Floats], chosen: list[int] | None = None
) -> Floats:
    """Greedily. With `chosen`, which it fills, the first candidate is taken unless it is known."""
    x = doubts[0].x
    runs: list[int] = []
    widths = np.maximum(np.ptp(x, axis=0), 1e-300)
    gaps = np.full(len(x), np.inf)  # to the nearest run of the batch
    while len(runs) < n:
        checkpoint()
        if not gaps.any():
            raise ValueError(f"the inputs allow only {len(runs)} different runs; got n={n}")
        merits = np.where(gaps > 0, scores(), -np.inf)
        run = int(merits.argmax() if merits.max() > 0 else gaps.argmax())
        if chosen and not runs and doubts[0].variances[0] > 1e-3 * np.median(doubts[0].variances):
            run = 0
        runs.append(run)
        gaps = np.minimum(gaps, np.square((x - x[run]) / widths).sum(axis=1))
        for doubt in doubts:
            doubt.add(run)
        if chosen:
            chosen.append(run)
    return x[runs]
