"""Plots of eigenvalues and eigenfunctions."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from kernsens._base.docstrings import other_parameters_from
from kernsens._base.result import Result
from kernsens._base.validate import integer
from kernsens.kernel_analysis.spectrum import KernelSpectrum
from kernsens.kernels import Sobolev
from kernsens.plot.drawing import BLUE, GREY, ROUNDING, new_axes
from kernsens.subspaces.results import ActiveSubspace, Subspace


@other_parameters_from(Result.plot)
def eigenfunctions(kernel: Sobolev, ax: Axes | None = None, *, n_modes: int = 4) -> Axes:
    """The first Mercer modes of a Sobolev kernel, labelled with their eigenvalues.

    Parameters
    ----------
    kernel : Sobolev
        Of any order.
    n_modes : int, default 4
        How many are drawn.

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax, x = ax or new_axes(), np.linspace(0, 1, 401)
    labels = [f"λ{j} = {value:.3g}" for j, value in enumerate(kernel.eigenvalues(n_modes), 1)]
    for curve, label in zip(kernel.eigenfunctions(x, n_modes).T, labels, strict=True):
        ax.plot(x, curve, label=label)
    ax.set(xlabel="x", ylabel="eigenfunction", title=f"Sobolev kernel of order {kernel.order}")
    ax.legend(ncols=2, frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.15))
    return ax


@other_parameters_from(Result.plot)
def eigenvalues(
    value: Subspace | KernelSpectrum, ax: Axes | None = None, *, most: int = 20
) -> Axes:
    """On a log scale, with the bootstrap's intervals and the cut after `dim`.

    Parameters
    ----------
    value : ActiveSubspace, NonlinearSubspace or KernelSpectrum
        Whose eigenvalues are drawn.
    most : int, default 20
        How many, from the largest.

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax, floor = ax or new_axes(), ROUNDING * value.eigenvalues.max()
    values = np.maximum(value.eigenvalues[: integer("most", most)], floor)
    modes = np.arange(1, len(values) + 1)
    ax.semilogy(modes, values, "o-", color=BLUE)
    if isinstance(value, ActiveSubspace) and value.eigenvalue_intervals is not None:
        low, high = np.maximum(value.eigenvalue_intervals[:most].T, floor)
        ax.fill_between(modes, low, high, color=BLUE, alpha=0.25, lw=0, label="95% bootstrap")
        ax.legend(frameon=False)
    if isinstance(value, Subspace) and value.dim < len(values):
        ax.axvline(value.dim + 0.5, color=GREY, ls="--")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="index", ylabel="eigenvalue")
    return ax
