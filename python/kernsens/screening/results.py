"""What the screening functions return."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kernsens._base.result import Block, Columns, Result, as_html, as_text, shortened
from kernsens._base.types import Floats, Indices, Mask
from kernsens._base.validate import counted, listing, positive
from kernsens.kernels import Kernel
from kernsens.runs.events import Exceedance
from kernsens.screening.inference.selection import benjamini_hochberg, holm, simes

_SHORT_TABLE, _MOST_PRINTED_INPUTS, _MOST_PRINTED_OUTPUTS = 12, 60, 4
_PRINTED_MODES, _OUTPUT_WIDTH = 8, 20


@dataclass(frozen=True, repr=False, eq=False)
class Screening(Result):
    """What every screening function records.

    Attributes
    ----------
    names : list of str
        Of the d inputs, or groups of inputs.
    output_names : list of str or None
        With `per_output`. Arrays of shape (d,) then have one such row for each output.
    times : ndarray or None
        Of each of y's columns, if they are a `Curve`: those of its first variable, and so on.
    n : int
        The runs analysed.
    left_out : ndarray or list of ndarray
        The rows of the failed runs, counted from 0; with `per_output`, one array for each output.
    target : Exceedance, str or None
        A function is recorded by its name.
    n_events : int, ndarray or None
        The runs in the event of a target or condition, if it has one.
    notes : list of str
        What was noticed in a stream of runs, whose failed ones `left_out` doesn't list.
    """

    names: list[str]
    output_names: list[str] | None
    times: Floats | None
    n: int
    left_out: Indices | list[Indices]
    target: Exceedance | str | None
    n_events: int | Indices | None
    notes: list[str] = field(default_factory=list, kw_only=True)

    def _table(self, **arrays: Floats | None) -> Columns:
        columns: Columns = {"input": self.names}
        if self.output_names is not None:
            outputs = [name for name in self.output_names for _ in self.names]
            columns = {"output": outputs, "input": self.names * len(self.output_names)}
        return columns | {name: a.ravel() for name, a in arrays.items() if a is not None}

    def _describe(self, method: str, *details: object) -> str:
        target = self.target and f"target {self.target}"
        by_output = self.left_out if isinstance(self.left_out, list) else [self.left_out]
        parts = [
            f"{self.n:,} runs",
            any(map(len, by_output)) and f"{_span(list(map(len, by_output)))} left out",
            self.n_events is not None and f"{_span(self.n_events)} in the event",
            target,
            *details,
        ]
        return f"{method}: {', '.join(str(part) for part in parts if part)}"


@dataclass(frozen=True, repr=False, eq=False)
class Selection(Screening):
    """A screening with a p-value for each input. It prints the selected ones first."""

    def selected(
        self, fdr: float | None = None, *, fwer: float | None = None, union: bool = False
    ) -> list[Any]:
        """The names of the influential inputs; with `per_output`, one such list per output.

        Parameters
        ----------
        fdr : float, default 0.05
            The false discovery rate (Benjamini–Hochberg).
        fwer : float, optional
            Instead, the chance of any false discovery (Holm).
        union : bool
            With `per_output`, give one list instead: the inputs that influence any output, under
            one error rate for them all.
        """
        names = np.array(self.names, object)
        if union:
            return list(names[self._passing(fdr, fwer, union)])
        chosen = [names[row].tolist() for row in np.atleast_2d(self._passing(fdr, fwer))]
        return chosen if self.output_names is not None else chosen[0]

    def __repr__(self) -> str:
        return "\n\n".join(map(as_text, self._blocks()))

    def _repr_html_(self) -> str:
        return "\n".join(map(as_html, self._blocks()))

    @abstractmethod
    def _evidence(self) -> Floats | None:
        """The p-values to select by."""

    @abstractmethod
    def _sizes(self) -> Floats:
        """By which inputs are ranked."""

    @abstractmethod
    def _printed(self, output: Any) -> Columns:
        """A few narrow columns, given what picks one output's values from a field."""

    def _remarks(self, output: int) -> list[str]:
        """On the selection for one output."""
        return []

    def _notes(self) -> list[str]:
        """On the whole."""
        return self.notes

    def _output_label(self) -> str:
        return "y"

    def _passing(
        self, fdr: float | None = None, fwer: float | None = None, union: bool = False
    ) -> Mask:
        if (pvalues := self._evidence()) is None:
            raise ValueError("there are no p-values to select by, because test=None")
        if fdr is not None and fwer is not None:
            raise ValueError("give fdr or fwer, not both")
        pvalues = simes(np.atleast_2d(pvalues).T) if union else pvalues
        if fwer is None:
            return benjamini_hochberg(pvalues, positive("fdr", 0.05 if fdr is None else fdr, 1))
        return holm(pvalues, positive("fwer", fwer, 1))

    def _ranked(self, output: int, fdr: float | None, fwer: float | None) -> tuple[Indices, int]:
        """The inputs from the largest, those selected first; and how many those are."""
        sizes, pvalues = np.nan_to_num(np.atleast_2d(self._sizes())[output]), self._evidence()
        if pvalues is None:
            return np.argsort(-sizes, kind="stable"), 0
        passing = np.atleast_2d(self._passing(fdr, fwer))[output]
        return np.lexsort((np.atleast_2d(pvalues)[output], -sizes, ~passing)), int(passing.sum())

    @property
    def _has_many_outputs(self) -> bool:
        return len(self.output_names or ()) > _MOST_PRINTED_OUTPUTS and self._evidence() is not None

    def _conclusions(self, label: str, fdr: float | None, fwer: float | None) -> list[str]:
        """On all the outputs. `label` names them, if they count as one."""
        if not self._has_many_outputs:
            each = [
                self._conclusion(k, name, fdr, fwer)
                for k, name in enumerate(self.output_names or [label])
            ]
            return each[0] if len(each) == 1 else list(map(" ".join, each))
        passing, outputs = self._passing(fdr, fwer), f"the {len(self.output_names or ())} outputs"
        union = np.flatnonzero(self._passing(fdr, fwer, union=True)).tolist()
        chosen = sorted(union, key=lambda j: -passing[:, j].sum())
        return [
            self._sentence(
                chosen, f"some of {outputs}" if chosen else f"any of {outputs}", fdr, fwer
            )
        ]

    def _sentence(
        self, chosen: Sequence[int], subject: str, fdr: float | None, fwer: float | None
    ) -> str:
        rate = (
            f"family-wise error rate {fwer:g}" if fwer else f"false discovery rate {fdr or 0.05:g}"
        )
        if not chosen:
            return f"No input is shown to influence {subject} ({rate})."
        inputs = f"{len(chosen)} of {len(self.names)} inputs influence{'s' * (len(chosen) == 1)}"
        return f"{inputs} {subject} ({rate}): {listing((self.names[j] for j in chosen), most=20)}."

    def _conclusion(
        self, output: int, label: str, fdr: float | None = None, fwer: float | None = None
    ) -> list[str]:
        """Sentences on one output, which is called `label`."""
        subject, (order, count) = self._subject_of(output, label), self._ranked(output, fdr, fwer)
        if not count and np.isnan(np.atleast_2d(self._sizes())[output]).all():
            return [f"The indices are undefined (NaN), so nothing can be said of {subject}."]
        if self._evidence() is None:
            return []
        return [self._sentence(order[:count].tolist(), subject, fdr, fwer), *self._remarks(output)]

    def _subject_of(self, output: int, label: str) -> str:
        """What the inputs may influence: the output, or an event of it."""
        if isinstance(event := self.target, Exceedance):
            label = f"whether {label} is {event.side} {event.threshold:g}"
        if isinstance(event := getattr(self, "condition", None), Exceedance):
            label = f"{label} where it is {event.side} {event.threshold:g}"
        if self.n_events is None:
            return label
        return f"{label}, with {counted(int(np.ravel(self.n_events)[output]), 'run')} in the event"

    def _blocks(
        self, label: str | None = None, fdr: float | None = None, fwer: float | None = None
    ) -> list[Block]:
        blocks: list[Block] = [[self._title(), *self._notes()]]
        if self._has_many_outputs:
            blocks += [self._conclusions("", fdr, fwer), self._over_outputs(fdr, fwer)]
            return [block for block in blocks if block]
        for output, name in enumerate(self.output_names or [label or self._output_label()]):
            order, count = self._ranked(output, fdr, fwer)
            shown = order[: min(self._rows_printed(count), _MOST_PRINTED_INPUTS)]
            columns = self._printed(output if self.output_names else slice(None))
            columns = {"input": self.names, **columns}
            table: Columns = {name: [column[j] for j in shown] for name, column in columns.items()}
            blocks += [
                self._conclusion(output, name, fdr, fwer),
                table if len(shown) else [],
                self._rest(output, order[len(shown) :], max(count - len(shown), 0)),
            ]
        return [block for block in blocks if block]

    def _rows_printed(self, selected: int) -> int:
        """Indices may be of interest in themselves, so a short table is printed whole."""
        short = len(self.names) <= _SHORT_TABLE or self._evidence() is None
        return len(self.names) if short else selected

    def _rest(self, output: int, rest: Indices, selected: int) -> list[str]:
        if not len(rest) or (evidence := self._evidence()) is None:
            return [f"... and {len(rest):,} smaller"] * bool(len(rest))
        if selected:
            return [f"... and {len(rest):,} more, of which {selected:,} are selected"]
        pvalues = np.nan_to_num(np.atleast_2d(evidence)[output, rest], nan=1.0)
        closest, count = shortened(self.names[rest[pvalues.argmin()]]), counted(len(rest), "input")
        return [f"Not selected: {count}; {closest} has the least p-value, {pvalues.min():.2g}."]

    def _over_outputs(self, fdr: float | None, fwer: float | None) -> Columns:
        """For each input that influences any: for how many, and the first and last."""
        passing, chosen = self._passing(fdr, fwer), np.flatnonzero(self._passing(fdr, fwer, True))
        chosen = chosen[np.argsort(-passing[:, chosen].sum(axis=0), kind="stable")][
            :_MOST_PRINTED_INPUTS
        ]
        outputs, evidence = (
            self.output_names or [],
            np.nan_to_num(np.asarray(self._evidence()), nan=1),
        )
        each = [
            np.flatnonzero(passing[:, j] | (evidence[:, j] == evidence[:, j].min())) for j in chosen
        ]
        table: Columns = {
            "input": [self.names[j] for j in chosen],
            "outputs": list(map(len, each)),
            "first": [shortened(outputs[own[0]], _OUTPUT_WIDTH) for own in each],
            "last": [shortened(outputs[own[-1]], _OUTPUT_WIDTH) for own in each],
        }
        return table if each else {}


@dataclass(frozen=True, repr=False, eq=False)
class ByKernels(Screening):
    """A screening by HSIC.

    Attributes
    ----------
    n_points : int
        n, or the distinct points if some were run more than once.
    block_size : int
        `n_points`, unless some statistics are averages over blocks of this many runs.
    sample_size : int
        `n_points`, unless some statistics come from a random sample of this many runs.
    estimator : {"u", "v"}
        Unbiased, or never negative.
    kernels, output_kernels : tuple of Kernel
        One for each column, with the bandwidths and weights that were used.
    """

    n_points: int
    block_size: int
    sample_size: int
    estimator: str
    kernels: tuple[Kernel, ...]
    output_kernels: tuple[Kernel, ...]

    def _describe(self, method: str, *details: object) -> str:
        points = self.n_points < self.n and f"at {self.n_points:,} points"
        return super()._describe(method, points, f"{self.estimator.upper()}-statistic", *details)

    def _route(self, exact: str = "all pairs") -> str:
        if self.sample_size < self.n_points:
            return f"in part from a random sample of {self.sample_size:,}"
        if self.block_size == self.n_points:
            return exact
        count = -(-self.n_points // self.block_size)
        return f"averaged over {count:,} random blocks of {self.block_size:,}"


def with_error(values: Floats, stderrs: Floats | None) -> list[str]:
    """Shares, each ± its standard error."""
    if stderrs is None:
        return [f"{value:6.3f}" for value in values]
    return [f"{value:6.3f} ± {error:.3f}" for value, error in zip(values, stderrs, strict=True)]


def _span(counts: ArrayLike) -> str:
    low, high = np.asarray(counts).min(), np.asarray(counts).max()
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


@dataclass(frozen=True, repr=False, eq=False)
class HSICResult(Selection, ByKernels):
    """How strongly the output depends on each input, from `hsic`.

    Attributes
    ----------
    hsic : ndarray of shape (d,)
        Of each input with the output.
    r2 : ndarray of shape (d,)
        HSIC normalised like a squared correlation.
    pvalue : ndarray of shape (d,) or None
        Of the hypothesis that the output is independent of the input.
    test : str or None
        That gave the p-values: "spectral and permutation" if some needed permutations.
    condition : Exceedance, str or None
        As for `target`.
    algorithm : {"pairwise", "factored", "mixed"}
        The route taken; "mixed" if it wasn't the same for all inputs.
    """

    hsic: Floats
    r2: Floats
    pvalue: Floats | None
    test: str | None
    condition: Exceedance | str | None
    algorithm: str

    def _evidence(self) -> Floats | None:
        return self.pvalue

    def _sizes(self) -> Floats:
        return self.r2

    def _printed(self, output: Any) -> Columns:
        fields = {"hsic": self.hsic, "r2": self.r2, "pvalue": self.pvalue}
        return {name: field[output] for name, field in fields.items() if field is not None}

    def _title(self) -> str:
        condition = self.condition and f"condition {self.condition}"
        return self._describe(
            "HSIC", condition, self._route(self.algorithm), self.test and f"{self.test} test"
        )

    def _columns(self) -> Columns:
        return self._table(hsic=self.hsic, r2=self.r2, pvalue=self.pvalue)


@dataclass(frozen=True, repr=False, eq=False)
class Decomposition(ByKernels):
    """Shares of the HSIC of all inputs together.

    Attributes
    ----------
    joint : float or ndarray
        The HSIC of all inputs together with the output, of which the indices are shares.
    weights : ndarray
        Of each column's zero-mean kernel in the product.
    """

    joint: float | Floats
    weights: Floats


@dataclass(frozen=True, repr=False, eq=False)
class ANOVAResult(Selection, Decomposition):
    """Each input's share of the output's dependence, from `hsic_anova`.

    Attributes
    ----------
    first_order : ndarray of shape (d,)
        The share of the input alone.
    total_order : ndarray of shape (d,)
        Its share with all its interactions.
    first_order_pvalue, total_order_pvalue : ndarray of shape (d,) or None
        Of the hypothesis that the index is zero. `selected` goes by the total's.
    first_order_stderr, total_order_stderr : ndarray of shape (d,) or None
        Standard errors: 1.96 of them on either side give a 95% interval.
    test : str or None
        That gave the p-values: "spectral and permutation" if some needed permutations.
    """

    first_order: Floats
    total_order: Floats
    first_order_pvalue: Floats | None
    total_order_pvalue: Floats | None
    first_order_stderr: Floats | None
    total_order_stderr: Floats | None
    test: str | None

    def _evidence(self) -> Floats | None:
        return self.total_order_pvalue

    def _sizes(self) -> Floats:
        return self.total_order

    def _printed(self, output: Any) -> Columns:
        columns: Columns = {}
        for name in "first_order", "total_order":
            errors = getattr(self, f"{name}_stderr")
            columns[name] = with_error(
                getattr(self, name)[output], None if errors is None else errors[output]
            )
        pvalues = self.total_order_pvalue
        return columns if pvalues is None else columns | {"total_order_pvalue": pvalues[output]}

    def _title(self) -> str:
        return self._describe("HSIC-ANOVA", self._route(), self.test and f"{self.test} test")

    def _columns(self) -> Columns:
        return self._table(
            first_order=self.first_order,
            first_order_stderr=self.first_order_stderr,
            first_order_pvalue=self.first_order_pvalue,
            total_order=self.total_order,
            total_order_stderr=self.total_order_stderr,
            total_order_pvalue=self.total_order_pvalue,
        )


@dataclass(frozen=True, repr=False, eq=False)
class InteractionResult(Decomposition):
    """The terms of HSIC-ANOVA, from `hsic_interactions`.

    Attributes
    ----------
    subsets : list of tuple of str
        The inputs of each term.
    index : ndarray
        The share of each subset alone, without the terms of its own subsets.
    """

    subsets: list[tuple[str, ...]]
    index: Floats

    def _title(self) -> str:
        return self._describe("HSIC-ANOVA terms", self._route())

    def _columns(self) -> Columns:
        largest = np.argsort(-self.index, kind="stable")
        return {
            "inputs": [" × ".join(self.subsets[s]) for s in largest],
            "index": self.index[largest],
        }


@dataclass(frozen=True, repr=False, eq=False)
class ShapleyResult(Decomposition):
    """HSIC Shapley effects, from `hsic_shapley`.

    Attributes
    ----------
    shapley : ndarray of shape (d,)
        Each input's share, with every interaction divided equally among its inputs. The sum is 1.
    """

    shapley: Floats

    def _title(self) -> str:
        return self._describe("HSIC Shapley effects", self._route())

    def _columns(self) -> Columns:
        return self._table(shapley=self.shapley)


@dataclass(frozen=True, repr=False, eq=False)
class DependenceSpectrum(Selection, ByKernels):
    """The shape of each input's effect, from `dependence_spectrum`.

    Attributes
    ----------
    share : ndarray of shape (d, n_modes)
        Of the input's own first-order HSIC, in each mode.
    hsic : ndarray of shape (d,)
        That HSIC, over all modes.
    pvalue : ndarray of shape (d,)
        Of that HSIC. The shares of an input that isn't significant are noise.
    """

    share: Floats
    hsic: Floats
    pvalue: Floats

    def _evidence(self) -> Floats:
        return self.pvalue

    def _sizes(self) -> Floats:
        return self.hsic

    def _printed(self, output: Any) -> Columns:
        modes = self.share.T[:_PRINTED_MODES]
        shares = {f"mode_{j}": with_error(share, None) for j, share in enumerate(modes, 1)}
        return {"pvalue": self.pvalue, **shares}

    def _title(self) -> str:
        return self._describe("Dependence spectrum", self._route(""))

    def _columns(self) -> Columns:
        modes = {f"mode_{j}": share for j, share in enumerate(self.share.T, 1)}
        return self._table(hsic=self.hsic, pvalue=self.pvalue, **modes)
