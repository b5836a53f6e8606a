"""Chooses a process's metric, roughness and noise, on as many runs as that needs.

The squared distance is a sum over features, each with a length of its own: the inputs, and a few
combinations of them along which the output changes most. So the metric can be diagonal, of low
rank, or both.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kernsens._base.eigen import eigenpairs_of_rows
from kernsens._base.types import Floats, Indices, Mask
from kernsens.models.process.likelihood import Fit, Likelihood, Settings
from kernsens.models.process.observations import Hyperparameters, Observations
from kernsens.models.process.search import NOISE, ROUGHNESS, Found, Rates, search
from kernsens.models.process.separation import separations

_FIRST_RUNS, _SECOND_RUNS = 100, 320  # on which a search comes near, before it takes on more
_SPREADS = 1.0, 2.0, 5.0  # expected of the logarithms of the rates: all inputs matter, or few do
_LOWEST_RATE, _LOWEST_NOISE = -3.0, -14.0  # from which a search can still raise them
_GAIN_PER_WEIGHT = 2.0  # in −2 log L, that combinations fitted to the same runs gain by chance
_ROUNDING_UP = (0.04, 0.12), (0.5, 0.9)  # bends of such mean squares, from so far
_MUCH_NOISE = 0.2  # of the output's variance
_SMOOTHER, _FINER = 5.0, 2.0  # in the logit of the roughness, and in the rates' logarithms
_MINOR = 0.02  # a share of the squared distance
# On exact data the likelihood would shorten the lengths for the sake of digits that rounding then
# takes, and the process would extrapolate badly. So a search sees this much noise.
_DITHER = 2e-6
_NO_LOSS, _DECISIVE = 1.0, 10.0  # in −2 log L
_ROUGH_GAIN = 2.0  # at which a search stops that is only a start for another

_MOST_SEPARATED, _WAYS = 24, 3  # inputs, and ways to part them that are compared at a time
_HOPEFUL = 8.0  # in −2 log L, that a search may make up

_SLOPED_RUNS, _MOST_OBSERVED = 30, 600  # with gradients, in a search
_SLOPED_COMBINATIONS = 8


class Budget(NamedTuple):
    runs: int  # the most that a search sees
    runs_per_rate: int  # or so many, if that is less
    rank: int  # the most landmarks
    gain: float  # in −2 log L, at which a search stops
    turns: int  # how often the combinations may be found
    turn_gain: float  # per run, that the last turn must have brought for another to be tried
    logarithms: bool = False  # whether positive columns may enter by theirs
    skew: bool = False  # whether the output may too


class Tuning(NamedTuple):
    fit: Fit
    combinations: Floats  # (p, c)
    bent: Mask  # (p,)

    def hyperparameters(self) -> Hyperparameters:
        settings, likelihood = self.fit.settings, self.fit.likelihood
        rates = np.exp(settings.rates)[likelihood.rate_of]
        metric = np.hstack([np.eye(len(self.bent)), self.combinations]) * rates
        noises = zip(likelihood.observed.noises, np.exp(settings.noises).tolist(), strict=True)
        return Hyperparameters(metric, settings.matern_share, dict(noises), likelihood.parts)

    def kind(self) -> str:
        squares = np.square(self.hyperparameters().metric).sum(axis=0)
        rotated = squares[len(self.bent) :].sum() / squares.sum()
        if self.fit.likelihood.parts is not None:
            return "sum of parts"
        return "per input" if rotated < _MINOR else "rotated" if rotated > 1 - _MINOR else "both"

    def gradient_noise(self) -> float:
        """Relative to the size of the derivatives; NaN if none are observed."""
        observed, slopes = self.fit.likelihood.observed, slice(len(self.fit.sites.points), None)
        noise = self.fit.signal * self.hyperparameters().noise(observed)[slopes].sum()
        return float(np.sqrt(noise / (np.square(observed.data[slopes]).sum() or np.nan)))

    def cost_of_values(self) -> float:
        """−2 log of their density given any derivatives, and what fitting to them alone gains."""
        weights = len(self.bent) * (2 if self.combinations.size else 1)
        return self.fit.cost_of_values() + (
            0 if self.fit.sites.sloped else _GAIN_PER_WEIGHT * weights
        )


@dataclass(frozen=True)
class ProcessTuner:
    known: Observations
    rate_of: Indices  # for each column; ascending
    ratios: Floats  # expected between the rates, as logarithms
    budget: Budget
    report: Callable[[], object]  # after each search

    def on_values(self, bending: Floats) -> Tuning:
        """`bending` is what each column would gain if it were bent, as by a logarithm."""
        enough = min(self.budget.runs, self.budget.runs_per_rate * max(len(self.ratios), 2))
        most = min(len(self.known.values), enough)
        sizes = [size for size in (_FIRST_RUNS, _SECOND_RUNS) if 1.5 * size < most] + [most]
        bendable, none = np.flatnonzero(bending.any(axis=0)), np.empty((len(self.rate_of), 0))
        found = self._first(self._likelihood(sizes[0], none, bendable, bending), len(sizes) == 1)
        if len(sizes) > 1:
            found = self._resumed(self._likelihood(sizes[1], none, bendable, bending), found)
        else:
            found = self._or_finer(found)
        bent = np.isin(np.arange(len(none)), bendable[_whole_bends(found.fit)])
        tuner = replace(self, known=self.known._replace(points=self.known.points + bending * bent))
        found, combinations = tuner._turned(plain := found, none)
        apart = tuner._separated(plain, found)
        if len(sizes) > 2:
            found = tuner._resumed(tuner._likelihood(most, combinations), found)
            found, combinations = tuner._turned(found, combinations)
        if apart and len(sizes) > 2:  # where a weak interaction may have begun to show
            more = replace(tuner._likelihood(most, none), parts=apart.fit.likelihood.parts)
            apart = tuner._search(more, [apart.fit.settings], apart.priors, _ROUGH_GAIN)
        if apart and apart.fit.cost < found.fit.cost - _DECISIVE:
            found, combinations = apart, none
        return Tuning(_smooth_if_as_good(found.fit), combinations, bent)

    def on_gradients(self, directions: Floats) -> Tuning:
        """The gradients give the combinations at once. `directions` are (k, p), the best first."""
        known = self.known.take(slice(_MOST_OBSERVED // 4))
        room = _MOST_OBSERVED - len(known.values)
        directions = directions[: room // min(_SLOPED_RUNS, len(known.values))]
        sloped = room // len(directions)
        combinations, ratios = _leading(
            self.known.slopes(), min(_SLOPED_COMBINATIONS, len(directions) - 1)
        )
        likelihood = self._likelihood(len(known.values), combinations, slopes=(directions, sloped))
        priors = [Rates.like(ratios) for ratios in (self.ratios, ratios) if len(ratios)]
        found = self._search(likelihood, [_start(likelihood, priors)], priors, self.budget.gain)
        return Tuning(
            _smooth_if_as_good(found.fit), combinations, np.zeros(len(combinations), bool)
        )

    def _first(self, likelihood: Likelihood, last: bool) -> Found:
        """Few runs leave open whether all inputs matter or few, so each is tried."""
        gain = self.budget.gain if last else _ROUGH_GAIN

        def expecting(spread: float, **start: Floats) -> Found:
            priors = [Rates.like(self.ratios, spread)]
            return self._search(
                likelihood, [_start(likelihood, priors)._replace(**start)], priors, gain
            )

        if not (last and self.budget.turns and len(self.ratios) > 3):
            return expecting(_SPREADS[0])
        best = min(map(expecting, _SPREADS), key=_surprise)
        # A weak input may have been dropped before the strong ones were understood.
        again = expecting(_SPREADS[-1], rates=_revived(best.fit.settings.rates))
        return min(best, again, key=_surprise)

    def _resumed(self, likelihood: Likelihood, found: Found) -> Found:
        rates, bends, roughness, noises = found.fit.settings
        start = Settings(_revived(rates), bends, roughness, np.maximum(noises, _LOWEST_NOISE))
        # More runs may show that what looked rough is smooth, which no small step would find.
        smooth = start._replace(roughness=roughness - _SMOOTHER)
        return self._or_finer(self._search(likelihood, [start, smooth], found.priors, _ROUGH_GAIN))

    def _or_finer(self, found: Found) -> Found:
        """What looks like much noise may be fine detail, which only short lengths show."""
        fit, priors = found.fit, [Rates.like(prior.means) for prior in found.priors]
        if not self.budget.turns or fit.signal * np.exp(fit.settings.noises[0]) < _MUCH_NOISE:
            return found
        start = _start(fit.likelihood, priors)
        start = start._replace(rates=start.rates + _FINER, noises=start.noises / 2)
        finer = self._search(fit.likelihood, [start], priors, _ROUGH_GAIN)
        return finer if finer.surprise < found.surprise - _DECISIVE else found

    def _turned(self, found: Found, combinations: Floats) -> tuple[Found, Floats]:
        """With combinations from the gradients of the fit so far, if they gain enough."""
        n, p, count = len(found.fit.weights), len(combinations), len(self.ratios)
        for _ in range(self.budget.turns if count > 1 else 0):
            slopes = found.fit.gradients()
            wanted = min(max(combinations.shape[1] + 1, 2), count - 1)
            new, ratios = _leading(slopes[:, :p] + slopes[:, p:] @ combinations.T, wanted)
            # The inputs' own rates give way a little, and the combinations start at a like size.
            rates, _, roughness, noises = found.fit.settings
            size = np.log(np.exp(2 * rates).sum()) / 2
            rates = np.concatenate([rates[:count] - 0.5, size - 0.5 + 1.5 * ratios])
            start = Settings(rates, np.empty(0), roughness, noises)
            priors = [found.priors[0], Rates.like(ratios)]
            tried = self._search(self._likelihood(n, new), [start], priors, self.budget.gain)
            if (gained := found.fit.cost - tried.fit.cost) < _GAIN_PER_WEIGHT * count:
                break
            found, combinations = tried, new
            if gained < self.budget.turn_gain * n:
                break
        if len((settings := found.fit.settings).bends):  # which are now all or nothing
            start = settings._replace(bends=np.empty(0))
            found = self._search(
                self._likelihood(n, combinations), [start], found.priors, self.budget.gain
            )
        return found, combinations

    def _separated(self, plain: Found, rival: Found) -> Found | None:
        """As a sum of ever more parts, while that is decisively likelier; at first than `rival`."""
        if not (self.budget.turns and 1 < len(self.ratios) <= _MOST_SEPARATED):
            return None
        n, ways, best = len(plain.fit.weights), separations(plain.fit), None
        whole = self._likelihood(n, np.empty((len(self.rate_of), 0)))
        while ways:
            guide = (best or plain).fit
            start = guide.settings._replace(bends=np.empty(0))
            fits = [replace(whole, parts=way).at(start, derivable=False) for way in ways[:_WAYS]]
            costs = [fit.cost if fit else np.inf for fit in fits]
            if min(costs) > guide.cost + _HOPEFUL:
                break
            parts, *ways = ways[int(np.argmin(costs)) :]
            found = self._search(
                replace(whole, parts=parts), [start], plain.priors, self.budget.gain
            )
            if found.fit.cost > (best or rival).fit.cost - _DECISIVE:
                break
            best = found
        return best

    def _likelihood(
        self,
        runs: int,
        combinations: Floats,
        bendable: Indices | None = None,
        bending: Floats | None = None,
        slopes: tuple[Floats | None, int] = (None, 0),
    ) -> Likelihood:
        observed = self.known.take(slice(runs)).observed(*slopes)
        sites = observed.sites.through(np.hstack([np.eye(len(combinations)), combinations]))
        dither = _DITHER * np.random.default_rng(0).standard_normal(sites.size)
        observed = observed._replace(sites=sites, data=observed.data + dither)
        rate_of = np.append(self.rate_of, len(self.ratios) + np.arange(combinations.shape[1]))
        if bendable is None or bending is None:
            return Likelihood(observed, rate_of, np.empty(0, np.intp), np.empty((runs, 0)))
        return Likelihood(observed, rate_of, bendable, bending[:runs, bendable])

    def _search(
        self, likelihood: Likelihood, starts: list[Settings], priors: list[Rates], gain: float
    ) -> Found:
        gain *= max(
            len(likelihood.observed.sites.points) / _FIRST_RUNS, 1
        )  # the same share of error
        found = search(likelihood, starts, priors, gain)
        self.report()
        return found


def _surprise(found: Found) -> float:
    return found.surprise


def _start(likelihood: Likelihood, priors: list[Rates]) -> Settings:
    rates = np.concatenate([prior.means for prior in priors]) - np.log(len(priors)) / 2
    noises = np.full(len(likelihood.noise_shares), NOISE)
    return Settings(rates, np.zeros(len(likelihood.bendable)), np.array([ROUGHNESS]), noises)


def _whole_bends(fit: Fit) -> Mask:
    """Half of a mild bend rounds up. All of a violent one would harm where half of it helps."""
    sizes = np.square(fit.likelihood.bending).mean(axis=0)
    return np.asarray(fit.settings.bends > np.interp(sizes, *_ROUNDING_UP))


def _revived(rates: Floats) -> Floats:
    return np.asarray(np.maximum(rates, rates.max() + _LOWEST_RATE))


def _leading(gradients: Floats, count: int) -> tuple[Floats, Floats]:
    """The (p, count) leading directions of some gradients, and the `ratios` expected of them."""
    values, vectors = eigenpairs_of_rows(gradients)
    return vectors[:, :count], expected_ratios(values[:count])


def expected_ratios(strengths: Floats) -> Floats:
    """Between rates, from mean squared slopes. A steep slope needn't bend, so it counts by half."""
    return np.asarray(np.log(np.maximum(strengths / strengths.max(initial=1e-300), 1e-12)) / 4)


def _smooth_if_as_good(fit: Fit) -> Fit:
    """A Gaussian kernel needs fewer landmarks, and is quicker at each."""
    smooth = fit.likelihood.at(fit.settings._replace(roughness=np.array([-np.inf])))
    return smooth if smooth and smooth.cost < fit.cost + _NO_LOSS else fit
