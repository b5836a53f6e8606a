"""How an input's law places it in scaled units."""

from typing import Any, NamedTuple

import numpy as np
import scipy

from kernsens._base.types import Floats
from kernsens._base.validate import choice
from kernsens.models.format import QUANTILE_SCORES
from kernsens.runs.laws import family


class Placement(NamedTuple):
    """`ends` are the values, or their logarithms, that go to −1 and 1."""

    logarithmic: bool
    bounded: bool
    ends: Floats | None = None  # None if the bounds or the sample are to decide
    quantiles: Floats | None = None  # unless the scaled law is uniform or normal


LAWS = {
    "uniform": Placement(logarithmic=False, bounded=True),
    "log-uniform": Placement(logarithmic=True, bounded=True),
    "normal": Placement(logarithmic=False, bounded=False),
    "log-normal": Placement(logarithmic=True, bounded=False),
}
# SciPy's families that scale to a uniform or a normal law, as they are or by their logarithm.
_PLAIN_FAMILIES = ("uniform", "norm", "normal", "standardnormal")
_LOG_FAMILIES = ("loguniform", "reciprocal", "lognorm")


def quantile_levels() -> Floats:
    return scipy.special.ndtr(QUANTILE_SCORES)


def needs_sample(law: Any) -> bool:
    """Whether the runs stand for the law: for "rank", or if it has no quantile function."""
    return law == "rank" if isinstance(law, str) else not _quantile_function(law)


def placement(law: Any, name: str, sample: Floats | None) -> Placement:
    """A law on an interval goes to [−1, 1]. Any other has its central 68% there, like a normal."""
    if not hasattr(law, "cdf"):
        choice("marginals, if not SciPy distributions,", law, (*LAWS, "rank"))
    if needs_sample(law):
        if sample is None:
            raise ValueError(f"the marginal of {name!r} needs X, to take its quantiles from")
        return Placement(False, True, None, _increasing(np.quantile(sample, quantile_levels())))
    if isinstance(law, str):
        return LAWS[law]

    quantile = _quantile_function(law)
    support = np.array(law.support() if hasattr(law, "support") else quantile([0.0, 1.0]), float)
    bounded = bool(np.isfinite(support).all())
    logarithmic = family(law) in _LOG_FAMILIES and bool(bounded or support[0] == 0)  # unshifted
    ends = support if bounded else np.asarray(quantile(scipy.special.ndtr([-1.0, 1.0])), float)
    if not ends[1] > ends[0]:
        raise ValueError(f"the marginal of {name!r} has invalid parameters, or hardly varies")
    exact = logarithmic or family(law) in _PLAIN_FAMILIES
    table = None if exact else _increasing(np.asarray(quantile(quantile_levels()), float))
    return Placement(logarithmic, bounded, np.log(ends) if logarithmic else ends, table)


def _quantile_function(law: Any) -> Any:
    return getattr(law, "ppf", None) or getattr(law, "icdf", None)


def _increasing(quantiles: Floats) -> Floats | None:
    """With each step of a discrete law spread up to the next, so that it has a density."""
    values, first, counts = np.unique(quantiles, return_index=True, return_counts=True)
    if len(values) < 2:
        return None
    levels = quantile_levels()
    middles = (levels[first] + levels[first + counts - 1]) / 2
    middles[[0, -1]] = levels[[0, -1]]
    return np.interp(levels, middles, values)
