"""A line search on a grid. Each evaluation is a fit, so it makes as few as it can."""

from collections.abc import Callable


def descend(
    cost: Callable[[float], float], start: float, step: float, gain: float, limit: float
) -> float:
    """Step within ±limit while the cost falls by more than `gain`. `cost` must cache its values."""
    while abs(start + step) <= limit and cost(start + step) < cost(start) - gain:
        start += step
    return start
