"""Finds the columns that the user names."""

import re
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase

from kernsens._base.validate import listing, suggestion
from kernsens.cli.reading.cells import clean, folded, without_unit


def many(names: Iterable[object]) -> str:
    """A longer listing than usual, for the user to choose from."""
    return listing(names, most=12)


def letters(text: str) -> str:
    """With its digits, in one case: what Lower_Bound and "lower bound" have in common."""
    return re.sub(r"[\W_]", "", folded(text))


class Names:
    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        self._folded, self._bare = defaultdict(list), defaultdict(list)
        for name in self.names:
            self._folded[folded(name)].append(name)
            self._bare[folded(without_unit(name))].append(name)

    def named(self, key: str) -> str | None:
        """The one column of that name. Case and units matter only where they tell two apart."""
        key = clean(key)
        matches = self._folded.get(folded(key)) or self._bare.get(folded(key), [])
        if key in matches:
            return key
        if len(matches) > 1:
            raise ValueError(f"{key!r} could be any of {listing(matches)}; type it exactly")
        return matches[0] if matches else None

    def matching(self, key: str) -> list[str]:
        """The columns that a name, a pattern, a number or a list with commas stands for."""
        if name := self.named(key):
            return [name]
        if key.isdecimal():
            return self.names[int(key) - 1 : int(key)]
        matches = [name for name in self.names if fnmatchcase(folded(name), folded(key))]
        parts = [self.matching(part) for part in key.split(",")] if "," in key else []
        return matches or ([name for part in parts for name in part] if all(parts) else [])

    def find(self, keys: Iterable[str], flag: str) -> list[str]:
        found: list[str] = []
        for key in keys:
            if not (matches := self.matching(key)):
                hint = suggestion(key, self.names) or f"; the columns are {many(self.names)}"
                raise ValueError(f"{flag} {key!r} matches no column{hint}")
            found += matches
        return list(dict.fromkeys(found))
