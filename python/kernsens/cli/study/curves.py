"""Reads the times of a curve from the names of its columns."""

import re

_UNIT = re.compile(r"\s+\[[^]]*]$")
_TIME = re.compile(r"(.*?)((?:(?<![^\W_])-)?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)(\D*)")


def curve_columns(outputs: list[str]) -> tuple[list[list[str]], list[float] | None]:
    """The columns of each variable, and their common times if the names end in some."""
    matches = [_TIME.fullmatch(_UNIT.sub("", name)) for name in outputs]
    variables: dict[tuple[str, str], dict[float, str]] = {}
    for name, match in zip(outputs, matches, strict=True):
        if match:
            variables.setdefault((match[1], match[3]), {})[float(match[2])] = name
    if sum(map(len, variables.values())) < len(outputs):
        return [outputs], None
    (times, *others) = map(sorted, variables.values())
    if any(own != times for own in others):
        first, *_, last = (next(iter(own.values())) for own in variables.values())
        raise ValueError(
            f"--curve needs the same times for every variable, but those named like {first!r} and "
            f"{last!r} differ; choose one with -y"
        )
    return [[own[time] for time in times] for own in variables.values()], times
