"""Random permutations of the runs that are the same however they are shared out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from kernsens._base.schedule import Scheduler
from kernsens._base.types import Floats, Indices

TIE = 1e-7  # statistics this close, in standard deviations under the null, count as equal

_BLOCK_STREAM = 2
_STREAM_VALUES, _LONGEST_STREAM = 2**16, 512  # a stream of draws comes from one generator


@dataclass(frozen=True)
class Draws:
    """Some of an endless, repeatable series of permutations. Number 0 is the identity."""

    seed: tuple[int, ...]
    start: int
    stop: int

    @property
    def count(self) -> int:
        return self.stop - self.start

    def in_block(self, number: int) -> "Draws":
        """Each block is shuffled apart from the others, and from the runs as a whole."""
        return replace(self, seed=(*self.seed, _BLOCK_STREAM, number))

    def split(self, n: int, least: int = 1) -> list["Draws"]:
        """Where the streams change, into pieces of about `least` draws or more."""
        size = max(least // _stream_length(n), 1) * _stream_length(n)
        cuts = [self.start, *range((self.start // size + 1) * size, self.stop, size), self.stop]
        return [Draws(self.seed, a, b) for a, b in pairwise(cuts)]

    def make(self, n: int) -> Indices:
        """(count, n)."""
        if len(pieces := self.split(n)) > 1:
            return np.concatenate([piece.make(n) for piece in pieces])
        stream, skipped = divmod(self.start, _stream_length(n))
        orders = np.tile(np.arange(n), (skipped + self.count, 1))
        drawn = orders if stream else orders[1:]
        np.random.default_rng([*self.seed, stream]).permuted(drawn, axis=1, out=drawn)
        return orders[skipped:]

    def map(
        self,
        function: Callable[["Draws"], Floats],
        n: int,
        seconds_each: float,
        scheduler: Scheduler,
        least: int = 1,
    ) -> Floats:
        """(statistics, draws), from the same of each piece."""
        pieces = [(piece,) for piece in self.split(n, least)]
        seconds = seconds_each * self.count
        parts = scheduler.map(
            function, pieces, count=len(pieces), seconds=seconds, label="Permutations", blas=True
        )
        return np.concatenate(parts, axis=1)


def _stream_length(n: int) -> int:
    return min(max(_STREAM_VALUES // n, 1), _LONGEST_STREAM)
