"""Screening of runs that are never all in memory."""

import os
import threading
from typing import Any, Self

import numpy as np

from kernsens._base.blas import serial_blas
from kernsens._base.docstrings import other_parameters_from
from kernsens._base.progress import whole_call
from kernsens._base.schedule import Scheduler
from kernsens._base.types import Data, Progress, Seed, Workers
from kernsens._base.validate import counted, integer, member, seed_from
from kernsens.kernels.columns import Kernels
from kernsens.matrices.moments import Estimator
from kernsens.models.format import Entries, read, write
from kernsens.runs.failures import FailureCodes, FailureRule
from kernsens.runs.laws import Marginals
from kernsens.runs.stream.sampling import FEW_KEPT, has_runs
from kernsens.screening.analyses.anova import ANOVARequest
from kernsens.screening.analyses.hsic import HSICRequest
from kernsens.screening.anova import hsic_anova
from kernsens.screening.hsic import hsic
from kernsens.screening.inputs.targets import Weighting
from kernsens.screening.inputs.variables import GAUSSIAN, SOBOLEV, Groups
from kernsens.screening.results import ANOVAResult, HSICResult
from kernsens.screening.setting import Arguments
from kernsens.screening.streaming.campaign import Campaign
from kernsens.screening.streaming.results import anova_of, hsic_of
from kernsens.screening.streaming.saving import KIND, as_entries, from_entries, portable


class Accumulator:
    """Takes runs in batches, in constant memory, and gives `hsic` and `hsic_anova` at any moment.

    It counts each input's level against each output's, and keeps a random sample of the runs for
    what needs more than two columns: total indices, groups and joint outputs. Several threads may
    update it.

    Parameters
    ----------
    pilot_X, pilot_y : array_like or data frame
        Some runs like those to come; a thousand are plenty. They fix the columns and their levels,
        and are not counted. Only accumulators with the same pilot can merge.
    target : Exceedance or callable, optional
        A function of each run's y, whose values are analysed in its place.
    totals : bool or int
        Whether to keep a sample large enough for `hsic_anova`: 65,536 runs, or fewer above 64
        columns. A number sets its size. With False it has 8,192, and `hsic_anova` is refused.
    workers : int or concurrent.futures.Executor, optional
        The number of threads; by default the cores that the process may use.
    drop_missing : bool
        Leave out the runs that have a NaN, infinite or missing value, instead of refusing their
        batch.
    failure_codes : "auto" or list
        As in `hsic`. "auto" goes by the range of the pilot's outputs.

    Examples
    --------
    >>> from kernsens.testfunctions import ishigami
    >>> pilot = ishigami.sample(1000, rng=0)
    >>> a = Accumulator(pilot, ishigami(pilot))
    >>> for seed in range(1, 11):
    ...     X = ishigami.sample(10_000, rng=seed)
    ...     a = a.update(X, ishigami(X))
    >>> a.n, a.hsic().selected()
    (100000, ['x1', 'x2', 'x3'])
    """

    _kind = KIND

    def __init__(
        self,
        pilot_X: Data,
        pilot_y: Data,
        target: Weighting | None = None,
        totals: bool | int = True,
        workers: Workers = None,
        *,
        drop_missing: bool = False,
        failure_codes: FailureCodes = "auto",
    ) -> None:
        if not isinstance(totals, bool | np.bool_):
            totals = integer("totals, if not True or False,", totals, FEW_KEPT)
        rule = FailureRule.of(drop_missing, failure_codes)
        self._start(Campaign.of(pilot_X, pilot_y, target, rule, totals), Scheduler(workers))

    def _start(self, campaign: Campaign, scheduler: Scheduler) -> None:
        self._campaign, self._scheduler, self._lock = campaign, scheduler, threading.RLock()

    def __getstate__(self) -> tuple[Campaign, Scheduler]:
        with self._lock:
            return portable(self._campaign.copy()), self._scheduler.for_later()

    def __setstate__(self, state: tuple[Campaign, Scheduler]) -> None:
        self._start(*state)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        with self._lock:
            return self._of(self._campaign.copy(), self._scheduler)

    def __repr__(self) -> str:
        inputs, outputs = self._campaign.intake.inputs.d, self._campaign.intake.outputs.d
        return (
            f"Accumulator of {counted(self.n, 'run')}, with {counted(inputs, 'input')} and "
            f"{counted(outputs, 'output')}"
        )

    @property
    def n(self) -> int:
        """The runs counted so far."""
        with self._lock:
            return self._campaign.counts.n

    def update(self, X: Data, y: Data) -> Self:
        """Count some more runs. A batch with a fault is refused whole, and changes nothing.

        Parameters
        ----------
        X, y : array_like or data frame
            With the pilot's columns, matched by name if both have names; or a single run.

        Returns
        -------
        Accumulator
            This one.
        """
        if has_runs([X, y]):
            with self._lock:
                self._campaign.update(X, y, self._scheduler)
        return self

    def merge(self, other: "Accumulator") -> Self:
        """Count the runs of another too.

        Parameters
        ----------
        other : Accumulator
            Made from the same pilot and arguments. It stays as it is.

        Returns
        -------
        Accumulator
            This one.
        """
        if not isinstance(other, Accumulator):
            raise TypeError(f"only an Accumulator can be merged; got {type(other).__name__}")
        if other is self:
            raise ValueError("merging an accumulator with itself would count its runs twice")
        with other._lock:
            theirs = other._campaign.copy()
        with self._lock:
            self._campaign.merge(theirs)
        return self

    @other_parameters_from(hsic)
    @serial_blas()
    @whole_call()
    def hsic(
        self,
        *,
        kernel: Kernels = GAUSSIAN,
        output_kernel: Kernels = GAUSSIAN,
        marginals: Marginals = "rank",
        estimator: str = "u",
        test: str | None = "spectral",
        permutations: int = 999,
        groups: Groups | None = None,
        per_output: bool = False,
        check_design: bool = True,
        rng: Seed = None,
        progress: Progress = None,
    ) -> HSICResult:
        """As `kernsens.hsic`, on the runs so far, with the same bits however they came.

        Parameters
        ----------
        per_output : bool
            Analyse each of the q outputs on its own and give (q, d) arrays.

        Returns
        -------
        HSICResult
        """
        request = HSICRequest(
            kernel, output_kernel, marginals, member("estimator", estimator, Estimator), test,
            permutations, groups, per_output, check_design, None if rng is None else seed_from(rng),
            self._scheduler.with_progress(progress),
        )  # fmt: skip
        with self._lock:
            return hsic_of(self._campaign.stream(), request)

    @other_parameters_from(hsic, hsic_anova)
    @serial_blas()
    @whole_call()
    def hsic_anova(
        self,
        *,
        kernel: Kernels = SOBOLEV,
        output_kernel: Kernels = GAUSSIAN,
        marginals: Marginals = "rank",
        test: str | None = "spectral",
        stderr: bool = True,
        permutations: int = 999,
        groups: Groups | None = None,
        per_output: bool = False,
        check_independence: bool = True,
        check_design: bool = True,
        rng: Seed = None,
        progress: Progress = None,
    ) -> ANOVAResult:
        """As `kernsens.hsic_anova`. Main effects have all the runs, and interactions the sample.

        Parameters
        ----------

        Returns
        -------
        ANOVAResult
        """
        if not self._campaign.has_totals:
            raise ValueError("hsic_anova needs total indices, but this was made with totals=False")
        checks, scheduler = (
            (check_independence, check_design),
            self._scheduler.with_progress(progress),
        )
        given = Arguments(kernel, marginals, groups, Estimator.U, "auto", *checks, seed_from(rng))
        request = ANOVARequest(
            given, output_kernel, test, stderr, permutations, per_output, rng is not None, scheduler
        )
        with self._lock:
            return anova_of(self._campaign.stream(), request)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one .npz file, without pickle. It holds the sample's runs as they were given.

        Parameters
        ----------
        path : str or path-like
            Replaced only once the new file is whole.
        """
        with self._lock:
            write(path, as_entries(self._campaign))

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], target: Weighting | None = None, workers: Workers = None
    ) -> Self:
        """Read what `save` wrote, to go on from there. So does `kernsens.load`.

        Parameters
        ----------
        path : str or path-like
            The file. Nothing in it is executed.
        target : callable, optional
            The same function as before, since a file can't hold one. Only `update` needs it.
        workers : int or concurrent.futures.Executor, optional
            The number of threads.

        Returns
        -------
        Accumulator
        """
        return cls._of(read(path, from_entries).with_target(target), Scheduler(workers))

    @classmethod
    def _restored(cls, entries: Entries) -> Self:
        return cls._of(from_entries(entries), Scheduler(None))

    @classmethod
    def _of(cls, campaign: Campaign, scheduler: Scheduler) -> Self:
        (new := cls.__new__(cls))._start(campaign, scheduler)
        return new
