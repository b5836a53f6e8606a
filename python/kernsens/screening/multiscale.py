"""Repeats an analysis at each further bandwidth that a kernel asks for."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kernsens.kernels import Kernel, Multiscale
from kernsens.kernels.columns import Kernels, single
from kernsens.screening.inputs.study import PartResult
from kernsens.screening.inputs.variables import GAUSSIAN, Variables

_WIDEST_SHARE, _NARROW_SHARE, _MIXED_SHARE = 0.15, 0.75, 0.1  # of the significance level


def following(kernel: Kernels, other: Kernels) -> Kernels:
    """The `kernel` argument; or if it is the default, as many bandwidths as the `other` has."""
    factors = getattr(single(other), "factors", None)
    return Multiscale(GAUSSIAN, factors) if kernel is GAUSSIAN and factors else kernel


def at_each_scale(
    analyse: Callable[[Variables, Variables], PartResult], inputs: Variables, outputs: Variables
) -> PartResult:
    """The result at the first, with the p-values of all by Bonferroni's rule."""
    sides = inputs, outputs
    if all(kernel._widest() is kernel for side in sides for kernel in side.kernels):
        return analyse(*sides)
    first = analyse(*map(widest, sides))
    used = (
        first.shared["kernels"],
        [k for _, own in sorted(first.output_kernels.items()) for k in own],
    )
    further = [
        list(map(_further, side.kernels, own)) for side, own in zip(sides, used, strict=True)
    ]
    count = max(len(kernels) for side in further for kernels in side) - 1
    if not count or not first.pvalues():
        return first
    # Narrow inputs against the widest outputs show a fine pattern under much noise.
    steps = [(step, step) for step in range(1, count + 1)] + [(count, 0)]
    shares = np.array([_WIDEST_SHARE, *[_NARROW_SHARE / count] * count, _MIXED_SHARE])
    results = [first]
    for pair in steps:
        kernels = (
            tuple(own[min(at, len(own) - 1)] for own in side)
            for side, at in zip(further, pair, strict=True)
        )
        results.append(
            analyse(*(replace(s, kernels=k) for s, k in zip(sides, kernels, strict=True)))
        )
    each = {
        name: np.array([result.pvalues()[name] for result in results]) for name in first.pvalues()
    }
    return first.with_fields(
        {k: (p / shares[:, None, None]).min(axis=0, initial=1) for k, p in each.items()}
    )


def widest(variables: Variables) -> Variables:
    return replace(variables, kernels=tuple(kernel._widest() for kernel in variables.kernels))


def _further(given: Kernel, used: Kernel) -> Sequence[Kernel]:
    return [given._widest(), *given._further(used)]
