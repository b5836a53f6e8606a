"""Finds the columns that the user named, and turns their cells into numbers or labels."""

import math
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from kernsens._validate import listing, suggestion
from kernsens.cli._cells import clean, folded, is_missing, number, without_unit
from kernsens.cli._read import Sheet

_COUNTER_NAME = re.compile(
    r"unnamed: \d+|(.*[ _.])?(run|id|index|case|sample|eval|trial|no|nr)[ _]?(#|id|no|number)?"
)
_QUANTITY = re.compile(r"[+-]?\d*[.,]\d+ ?\D+")  # a number with its unit


def find(names: Sequence[str], wanted: Iterable[str], flag: str) -> list[str]:
    """The columns that names, patterns, numbers or comma-separated lists of those stand for."""
    found: list[str] = []
    for key in wanted:
        matches = named(names, key) or [n for n in names if fnmatchcase(folded(n), folded(key))]
        if not matches and key.isdecimal() and 1 <= int(key) <= len(names):
            matches = [names[int(key) - 1]]
        if not matches and "," in key:
            matches = find(names, key.split(","), flag)
        if not matches:
            hint = suggestion(key, names) or f"; the columns are {listing(names, 12)}"
            raise ValueError(f"{flag} {key!r} matches no column{hint}")
        found += matches
    return list(dict.fromkeys(found))


def named(names: Sequence[str], key: str) -> list[str]:
    """The one column of that name, if any. Case matters only where it tells two apart."""
    key = clean(key)
    matches = [key] if key in names else [name for name in names if folded(name) == folded(key)]
    matches = matches or [name for name in names if folded(without_unit(name)) == folded(key)]
    if len(matches) > 1:
        raise ValueError(f"{key!r} could be any of {listing(matches)}; type it exactly")
    return matches


def values(sheet: Sheet, name: str, as_labels: bool = False) -> "pd.Series[Any]":
    """Numbers, booleans or a category column, with NaN where a value is missing."""
    column = sheet.frame[name]
    if column.dtype.kind in "fiub" and not as_labels:
        return column if isinstance(column.dtype, np.dtype) else column.astype(float)
    if column.dtype.kind in "mMc" or any(map(pd.api.types.is_list_like, column.dropna().head(1))):
        raise ValueError(
            f"column {name!r} of {sheet.path} has neither numbers nor labels; --ignore it"
        )
    codes, cells = pd.factorize(column, use_na_sentinel=False)
    texts = [clean(None if cell is pd.NA else cell) for cell in cells]
    missing = np.array([is_missing(text) for text in texts])
    if as_labels or isinstance(column.dtype, pd.CategoricalDtype):
        return _labels(column, codes, texts, np.array([not text for text in texts]))

    parsed = [
        cell
        if isinstance(cell, int | float) and not isinstance(cell, bool)
        else number(text, sheet.decimal)
        for cell, text in zip(cells, texts, strict=True)
    ]
    numbers = np.array([math.nan if x is None else x for x in parsed], float)
    is_word, counts = np.isnan(numbers) & ~missing, np.bincount(codes)
    is_value = ~is_word & ~missing
    if not is_word.any():
        return pd.Series(numbers[codes], column.index)
    mostly_numbers = (
        counts[is_value].sum() >= counts[is_word].sum() or is_value.sum() > is_word.sum()
    )
    if mostly_numbers or 2 * sum(map(bool, map(_QUANTITY.fullmatch, texts))) > max(len(texts), 12):
        row = int(is_word[codes].argmax())
        raise ValueError(
            f"{sheet.place(name, row)}: {texts[codes[row]]!r} is not a number; mend it, pass over "
            f"it with --skip {column.index[row]}, or give --categorical if the column holds labels"
        )
    missing &= np.array([not set(text) & set("-?") for text in texts])  # as in a factor of + and -
    spellings: dict[str, int] = {}
    for code in np.flatnonzero(~missing):
        first = spellings.setdefault(folded(texts[code]).rstrip("."), int(code))
        if texts[first] != texts[code] and 2 * len(texts) <= len(codes):
            rare, usual = sorted((first, int(code)), key=counts.__getitem__)
            raise ValueError(
                f"{sheet.place(name, int(np.argmax(codes == rare)))}: {texts[rare]!r} looks like "
                f"{texts[usual]!r}; mend it, or give --categorical to keep them apart"
            )
    return _labels(column, codes, texts, missing)


def _labels(
    column: "pd.Series[Any]", codes: Any, texts: list[str], missing: Any
) -> "pd.Series[Any]":
    labels = pd.Categorical(
        [None if gone else text for text, gone in zip(texts, missing, strict=True)]
    )
    return pd.Series(labels.take(codes), column.index)


def why_not_an_input(sheet: Sheet, name: str) -> str | None:
    """For the columns that files carry beside their inputs."""
    if sheet.frame[name].dtype.kind in "mM":
        return "dates or times"
    column = values(sheet, name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = len(column.cat.categories)
        if 2 * levels > max(len(column), 20):
            return "labels that hardly repeat"
        return "one label throughout" if levels == 1 else None
    if pd.isna(column.iloc[0]) and column.isna().all():
        return "empty"
    if column.dtype.kind != "b" and len(column) > 2 and (column.head(50).dropna() % 1 == 0).all():
        hinted = _COUNTER_NAME.fullmatch(folded(name)) and column.is_unique
        if hinted or (np.diff(column) == 1).mean() > 0.9:
            return "a run counter"
    return None
