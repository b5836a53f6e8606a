"""Numbers as a sentence gives them."""

import kernsens as ks


def percent(share: float) -> str:
    """With two digits, of the share or of what it lacks."""
    if share > 0.99:
        return f"{100 - float(f'{100 - 100 * share:.2g}'):.8g}%"
    return f"{float(f'{100 * share:.2g}'):g}%"


def value(x: object) -> str:
    return f"{x:.4g}" if isinstance(x, float) else str(x)


def probability(risk: ks.Risk) -> str:
    (low, high), event = risk.interval, risk.event
    subject = f"The probability that {risk.output_name} is {event.side} {event.threshold:g}"
    if risk.probability == 0:
        return f"{subject} is too small to measure: under {percent(high)}."
    interval = f"{percent(low)} to {percent(high)}"
    if percent(low) == percent(high):
        interval = f"{100 * low:.4g}% to {100 * high:.4g}%"
    return f"{subject} is {percent(risk.probability)} (95% interval: {interval})."
