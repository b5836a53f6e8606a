"""What a selection, and the share of the variance that it explains, allow one to conclude."""

_NEARLY_ALL, _MOST = 0.95, 0.8
_SCATTER_MARGIN = 0.05


def sufficiency(explained: float, scatter: float, local: bool) -> str:
    """`scatter` is the share of the variance among repeats. `local` runs keep near one point."""
    if explained != explained:
        return "The runs are too few to measure how much these explain: more runs are needed."
    rest = f"{1 - explained:.0%}" if explained < 0.99 else "under 1%"
    share = f"{explained:.0%}" if explained < 0.99 else "over 99%"
    opening = f"On runs held out they explain {share} of the output's variance"
    if local:
        return f"{opening}, but only about the base point: away from it, more runs are needed."
    if explained >= _NEARLY_ALL:
        return f"{opening}, so that all the other inputs and any noise account for {rest}."
    if explained >= 1 - scatter - _SCATTER_MARGIN and explained > _SCATTER_MARGIN:
        return f"{opening}. The rest is about what repeats of one point scatter by."
    if explained >= _MOST:
        return f"{opening}. The other {rest} may be noise or weaker inputs; more runs would tell."
    return (
        f"On runs held out they explain only {max(explained, 0):.0%} of the output's variance. "
        "More runs are needed, and no other input is ruled out."
    )
