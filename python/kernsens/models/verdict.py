"""A model's held-out errors in plain words."""

import numpy as np

from kernsens._base.result import printable
from kernsens._base.types import Mask
from kernsens._base.validate import listing
from kernsens.models.validation import Errors

_NO_BETTER = 0.99  # than the mean
_MOST_DOUBT = 0.2  # a wider margin comes from a few wild runs, not from a lack of any signal


def verdict(errors: Errors | None, output_names: list[str]) -> list[str]:
    if errors is None or np.isnan(errors.overall):
        return ["There is no held-out error to judge this model by."]
    names = [printable(name) for name in output_names]
    margin = f" ± {errors.overall_stderr:.2g}" * bool(np.isfinite(errors.overall_stderr))
    subject = names[0] if len(names) == 1 else f"the {len(names)} outputs"
    sentences = [f"Held-out error {errors.overall:.3g}{margin} of the spread of {subject}."]
    hopeless = _hopeless(errors)
    if explains_nothing(errors):
        sentences.append("The model explains nothing: it predicts no better than the mean.")
    elif hopeless.any():
        lost = listing(np.array(names)[hopeless])
        sentences.append(f"The model explains nothing of {hopeless.sum()} of them: {lost}.")
    elif np.isfinite(errors.each).sum() > 1:
        worst = int(np.nanargmax(errors.each))
        sentences.append(f"The worst is {names[worst]}, at {errors.each[worst]:.3g}.")
    return sentences


def explains_nothing(errors: Errors | None) -> bool:
    return bool(errors and 0 < _hopeless(errors).sum() == np.isfinite(errors.each).sum())


def _hopeless(errors: Errors) -> Mask:
    return errors.each + np.fmin(2 * errors.each_stderr, _MOST_DOUBT) >= _NO_BETTER
