"""What the screening functions return."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kernsens._base.docstrings import other_parameters_from
from kernsens._base.result import Columns, Result
from kernsens._base.types import Floats, Indices
from kernsens._base.validate import positive
from kernsens.kernels import Kernel
from kernsens.screening.inputs.targets import Exceedance


@dataclass(frozen=True, repr=False, eq=False)
class Screening(Result):
    """What every screening function records.

    Attributes
    ----------
    names : list of str
        Of the d inputs, or groups of inputs.
    output_names : list of str or None
        With `per_output`. Arrays of shape (d,) then have one such row for each output.
    n : int
        The runs analysed.
    left_out : ndarray or list of ndarray
        The rows of the failed runs, counted from 0; with `per_output`, one array for each output.
    estimator : {"u", "v"}
        Unbiased, or never negative.
    kernels, output_kernels : tuple of Kernel
        One for each column, with the bandwidths and weights that were used.
    target : Exceedance, str or None
        A function is recorded by its name.
    n_events : int, ndarray or None
        The runs in the event of a target or condition, if it has one.
    """

    names: list[str]
    output_names: list[str] | None
    n: int
    left_out: Indices | list[Indices]
    estimator: str
    kernels: tuple[Kernel, ...]
    output_kernels: tuple[Kernel, ...]
    target: Exceedance | str | None
    n_events: int | Indices | None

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
            f"{self.estimator.upper()}-statistic",
            target,
            *details,
        ]
        return f"{method}: {', '.join(str(part) for part in parts if part)}"

    def _select(self, pvalues: Floats | None, fdr: float | None, fwer: float | None) -> list[Any]:
        if pvalues is None:
            raise ValueError("there are no p-values to select by, because test=None")
        if fdr is not None and fwer is not None:
            raise ValueError("give fdr or fwer, not both")
        order = np.argsort(pvalues, axis=-1, kind="stable")
        ascending, d = np.take_along_axis(pvalues, order, axis=-1), len(self.names)
        if fwer is None:  # Benjamini–Hochberg: all up to the last that passes
            level = positive("fdr", 0.05 if fdr is None else fdr, 1)
            passes = ascending * d <= level * np.arange(1, d + 1)
            counts = (passes * np.arange(1, d + 1)).max(axis=-1)
        else:  # Holm: all before the first that fails
            passes = ascending * np.arange(d, 0, -1) <= positive("fwer", fwer, 1)
            counts = passes.cumprod(axis=-1).sum(axis=-1)
        chosen = [
            [self.names[j] for j in sorted(row[:count])]
            for row, count in zip(np.atleast_2d(order), np.atleast_1d(counts), strict=True)
        ]
        return chosen if self.output_names is not None else chosen[0]


def _span(counts: ArrayLike) -> str:
    low, high = np.asarray(counts).min(), np.asarray(counts).max()
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


@dataclass(frozen=True, repr=False, eq=False)
class HSICResult(Screening):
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
        That gave the p-values.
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

    def selected(self, fdr: float | None = None, *, fwer: float | None = None) -> list[Any]:
        """The names of the influential inputs; with `per_output`, one such list per output.

        Parameters
        ----------
        fdr : float, default 0.05
            The false discovery rate (Benjamini–Hochberg).
        fwer : float, optional
            Instead, the chance of any false discovery (Holm).
        """
        return self._select(self.pvalue, fdr, fwer)

    def _title(self) -> str:
        condition = self.condition and f"condition {self.condition}"
        return self._describe("HSIC", condition, self.algorithm, self.test and f"{self.test} test")

    def _columns(self) -> Columns:
        return self._table(hsic=self.hsic, r2=self.r2, pvalue=self.pvalue)


@dataclass(frozen=True, repr=False, eq=False)
class Decomposition(Screening):
    """Shares of the HSIC of all inputs together.

    Attributes
    ----------
    joint : float or ndarray
        The HSIC of all inputs together with the output, of which the indices are shares.
    block_size : int
        n, unless the statistics are averages over blocks of this many runs.
    weights : ndarray
        Of each column's zero-mean kernel in the product.
    """

    joint: float | Floats
    block_size: int
    weights: Floats

    def _route(self) -> str:
        if self.block_size == self.n:
            return "all pairs"
        return (
            f"averaged over {-(-self.n // self.block_size):,} random blocks of {self.block_size:,}"
        )


@dataclass(frozen=True, repr=False, eq=False)
class ANOVAResult(Decomposition):
    """Each input's share of the output's dependence, from `hsic_anova`.

    Attributes
    ----------
    first_order : ndarray of shape (d,)
        The share of the input alone.
    total_order : ndarray of shape (d,)
        Its share with all its interactions.
    first_order_pvalue, total_order_pvalue : ndarray of shape (d,) or None
        Of the hypothesis that the index is zero.
    first_order_stderr, total_order_stderr : ndarray of shape (d,) or None
        Standard errors: 1.96 of them on either side give a 95% interval.
    test : str or None
        That gave the p-values.
    """

    first_order: Floats
    total_order: Floats
    first_order_pvalue: Floats | None
    total_order_pvalue: Floats | None
    first_order_stderr: Floats | None
    total_order_stderr: Floats | None
    test: str | None

    @other_parameters_from(HSICResult.selected)
    def selected(self, fdr: float | None = None, *, fwer: float | None = None) -> list[Any]:
        """As `HSICResult.selected`, by the total-order test, which sees interactions too."""
        return self._select(self.total_order_pvalue, fdr, fwer)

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
class DependenceSpectrum(Screening):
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

    def _title(self) -> str:
        return self._describe("Dependence spectrum")

    def _columns(self) -> Columns:
        modes = {f"mode_{j}": share for j, share in enumerate(self.share.T, 1)}
        return self._table(hsic=self.hsic, pvalue=self.pvalue, **modes)
