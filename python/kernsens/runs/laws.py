"""The `marginals` argument, as one law per input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kernsens._base.types import Floats
from kernsens.runs.frames import in_column_order, is_series
from kernsens.runs.table import position

Marginals: TypeAlias = Any  # a law's name or a distribution; or a list, dict or Series of those


@dataclass(frozen=True)
class Component:
    """One of the laws in a SciPy random variable, such as `Normal`, with arrays as parameters."""

    whole: Any
    index: int

    def cdf(self, x: ArrayLike) -> Floats:
        return np.asarray(self.whole.cdf(np.expand_dims(x, -1)))[..., self.index]

    def icdf(self, p: ArrayLike) -> Floats:
        return np.asarray(self.whole.icdf(np.expand_dims(p, -1)))[..., self.index]

    def support(self) -> Floats:
        return np.array(np.broadcast_arrays(*self.whole.support()))[:, self.index]


def law_of_each(
    marginals: Marginals, names: Sequence[str], named: bool, default: str | None
) -> list[Any]:
    """Inputs that a dict or a Series doesn't name get the default."""
    if is_series(marginals):
        labels = {str(key): law for key, law in marginals.items()}
        partial = labels.keys() < set(names)
        marginals = labels if partial else in_column_order(marginals, names, named, "marginals")
    if isinstance(marginals, Mapping):
        given = {position(names, key, "marginals"): law for key, law in marginals.items()}
        laws = [given.get(j, default) for j in range(len(names))]
    elif isinstance(marginals, list | tuple | np.ndarray):
        laws = list(marginals)
    else:
        laws = _components(marginals)
        return _one_each(laws * len(names) if len(laws) == 1 else laws, names)
    for j, law in enumerate(_one_each(laws, names)):
        laws[j], *others = _components(law)
        if others:
            raise ValueError(f"the marginal of {names[j]!r} has arrays as parameters; give one law")
    return laws


def family(law: Any) -> str:
    """SciPy's name for the kind of law, in lower case."""
    law = law.whole if isinstance(law, Component) else law
    return str(getattr(getattr(law, "dist", None), "name", type(law).__name__)).lower()


def _one_each(laws: list[Any], names: Sequence[str]) -> list[Any]:
    if len(laws) != len(names):
        raise ValueError(f"marginals has {len(laws)} entries for {len(names)} columns")
    return laws


def _components(law: Any) -> list[Any]:
    """The laws that one distribution stands for: several, if its parameters are arrays."""
    if hasattr(law, "cdf") and getattr(law, "dim", 1) > 1:
        raise ValueError(f"marginals takes a law for each input, not the joint law {family(law)}")
    if hasattr(law, "dist") and hasattr(law, "kwds"):  # frozen, as from scipy.stats.norm(...)
        parameters = np.broadcast_arrays(*law.args, *law.kwds.values())
        if not parameters or not parameters[0].ndim:
            return [law]
        count = len(law.args)
        return [
            law.dist(*values[:count], **dict(zip(law.kwds, values[count:], strict=True)))
            for values in zip(*(array.ravel() for array in parameters), strict=True)
        ]
    if hasattr(law, "icdf") and np.ndim(medians := law.icdf(0.5)):
        return [Component(law, j) for j in range(np.size(medians))]
    return [law]
