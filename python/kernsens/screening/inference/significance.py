"""The tests of significance. Each says which sums it needs, and turns hypotheses into p-values."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from kernsens._base.types import Floats, Mask
from kernsens._base.validate import choice, integer, seed_from
from kernsens.screening.inference.permutations import Permutations
from kernsens.screening.sums.hsic import Needs

_GAMMA_RUNS = 6  # its variance has the factor (n − 4)(n − 5)
_FALLBACK_PER_INPUT = 100  # permutations, to resolve p-values of about 0.05 / d
_FALLBACK_VALUES = 10**8  # but no more than shuffle this many runs


class Hypotheses(Protocol):
    """That inputs have no effect on outputs. Arrays are (outputs, inputs)."""

    z: Floats  # the U-statistic over its deviation under permutation; −∞ where it can't vary

    def spectral_pvalues(self) -> Floats: ...

    def gamma_pvalues(self) -> Floats: ...

    def doubtful(self) -> Mask:
        """Where a few runs carry the statistic, so that no asymptotic tail holds."""

    def permutation_pvalues(self, wanted: Mask, permutations: Permutations) -> Floats: ...


class Settings(NamedTuple):
    permutations: int
    seed: int | None  # from the `rng` argument, if it was given
    n: int
    d: int


@dataclass(frozen=True)
class Test(ABC):
    settings: Settings
    ran: set[str] = field(default_factory=set)  # the tests that have given p-values so far

    needs: ClassVar[Needs]

    @abstractmethod
    def pvalues(self, hypotheses: Hypotheses) -> Floats: ...


class SpectralTest(Test):
    """The tail of the statistic's limit, or permutations where that is in doubt."""

    needs = Needs(spectra=True)

    def pvalues(self, hypotheses: Hypotheses) -> Floats:
        pvalues, z = hypotheses.spectral_pvalues(), hypotheses.z
        doubtful = hypotheses.doubtful() & np.isfinite(z)
        if not doubtful.any() or (np.isfinite(z) & ~doubtful).any():
            self.ran.add("spectral")
        if not doubtful.any():
            return pvalues
        self.ran.add("permutation")
        asked, seed, n, d = self.settings
        count = max(asked, min(_FALLBACK_PER_INPUT * d, _FALLBACK_VALUES // n))
        fallback = Permutations(count, seed or 0, sequential=True, any_statistic=True)
        # Cantelli's inequality bounds the exact permutation p-value from its variance alone. It
        # settles overwhelming cases, and goes below what the permutations can resolve.
        bound, floor = 1 / (1 + np.maximum(z, 0) ** 2), 1 / (count + 1)
        counted = hypotheses.permutation_pvalues(doubtful & (bound > floor / 10), fallback)
        exact = np.where(bound < floor, np.minimum(bound, counted), counted)
        return np.where(doubtful, exact, pvalues)


@dataclass(frozen=True)
class GammaTest(Test):
    """The Gamma law with the statistic's mean and variance (Gretton et al.)."""

    needs = Needs(squared_products=True)

    def __post_init__(self) -> None:
        if (n := self.settings.n) < _GAMMA_RUNS:
            raise ValueError(f"the Gamma test needs at least {_GAMMA_RUNS} runs; got {n}")

    def pvalues(self, hypotheses: Hypotheses) -> Floats:
        self.ran.add("gamma")
        return hypotheses.gamma_pvalues()


@dataclass(frozen=True)
class PermutationTest(Test):
    """Without a seed it draws afresh, once for all outputs."""

    needs = Needs()
    sequential: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.settings.seed is None:
            fresh = seed_from(np.random.default_rng())
            object.__setattr__(self, "settings", self.settings._replace(seed=fresh))

    def pvalues(self, hypotheses: Hypotheses) -> Floats:
        count, seed = self.settings.permutations, self.settings.seed or 0
        self.ran.add("sequential" if self.sequential else "permutation")
        varies = np.isfinite(hypotheses.z)
        return hypotheses.permutation_pvalues(varies, Permutations(count, seed, self.sequential))


class SequentialTest(PermutationTest):
    sequential = True


TESTS: dict[str, type[Test]] = {
    "spectral": SpectralTest,
    "gamma": GammaTest,
    "permutation": PermutationTest,
    "sequential": SequentialTest,
}


def default_test(n: int, d: int) -> Test:
    return SpectralTest(Settings(999, None, n, d))


def choose_test(name: str | None, settings: Settings) -> Test | None:
    choice("test", name, [*TESTS, None])
    integer("permutations", settings.permutations)
    return TESTS[name](settings) if name else None


def that_ran(tests: Iterable[Test | None]) -> str | None:
    """As a result names them."""
    ran = {name for test in tests if test for name in test.ran}
    return " and ".join(name for name in TESTS if name in ran) or None
