"""What a way of finding coordinates vᵀz(x) on Fourier features tells the code that tunes it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import ClassVar, NamedTuple, TypeAlias

from kernsens._base.eigen import Eigenpairs
from kernsens._base.schedule import Scheduler
from kernsens._base.types import Floats
from kernsens.models.inputs.scaled import ScaledRuns
from kernsens.subspaces.fourier import FourierFeatures

FEWEST_TASK_RUNS = 2048  # so that adding up the tasks' (D, D) sums costs little beside them
STRIP_RUNS = 1024  # enough for BLAS to reach its speed


class Request(NamedTuple):
    """The user's settings. None leaves one open."""

    ridge: float | None
    monotone: bool | None
    joint: bool | None


class Variant(NamedTuple):
    """The settings besides the length scales. The defaults are for a method that has none."""

    ridge: float = 0.0
    monotone: bool | None = None
    joint: int | None = None  # how many of the first coordinates are improved together
    handicap: float = 1.0  # multiplies its cross-validated squared error


class Problem(NamedTuple):
    runs: ScaledRuns  # with gradients
    features: FourierFeatures
    dim: int
    tolerance: float  # of the eigenvectors
    scheduler: Scheduler


class Trial(NamedTuple):
    score: float  # the lower the better
    lengthscale: Floats
    variant: Variant
    squares: Floats  # each held-out run's squared error


# Cross-validates each of some length scales with each of some variants.
BestOf: TypeAlias = Callable[[list[Floats], list[Variant]], Trial]


def lowest(trials: Iterable[Trial]) -> Trial:
    return min(trials, key=lambda trial: trial.score)


class Method(ABC):
    matrices: ClassVar[int]  # its peak memory, in (D, D) arrays
    takes_structure: ClassVar[bool] = False  # whether sparse features suit it too

    @abstractmethod
    def most_coordinates(self, features: FourierFeatures) -> int:
        """That it can find on these features. Raises ValueError if it can't use them at all."""

    @abstractmethod
    def fit(self, problem: Problem, variants: list[Variant]) -> list[Eigenpairs]:
        """For each variant, at least `dim` columns v, the best first."""

    def variants(self, request: Request, dim: int) -> list[Variant]:
        """Those that the request leaves to choose from."""
        return [Variant()]

    def affordable(self, variants: list[Variant], features: int, request: Request) -> list[Variant]:
        """Those that are worth their time in tuning, on so many features."""
        return variants

    def firmer(self, variant: Variant, variants: list[Variant]) -> list[Variant]:
        """Those to fall back on, if a fit with that one goes astray."""
        return []

    def start(self, best_of: BestOf, scales: list[Floats], variants: list[Variant]) -> Trial:
        """A first look at some length scales, by which sets of features are compared."""
        return best_of(scales, variants)

    def improve(
        self, best_of: BestOf, origin: Trial, starts: list[Floats], variants: list[Variant]
    ) -> Trial:
        """The best multiple of one of `starts`: by half octaves, so as to miss no narrow dip."""
        best = best_of([start * 2 ** (k / 2) for start in starts for k in range(-5, 5)], variants)
        return lowest([best, best_of([best.lengthscale * 2**k for k in (-0.25, 0.25)], variants)])
