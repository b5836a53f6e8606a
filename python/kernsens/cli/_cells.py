"""What the text of a cell means."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

_SPREADSHEET_ERROR = r"#(?:N/A|NUM!|DIV/0!|VALUE!|REF!|NAME\?|NULL!)"
_MISSING = re.compile(rf"|[+-]?(?:nan|inf|infinity)|n/?a|null|-+|\?|{_SPREADSHEET_ERROR}", re.I)
_COMMENT = re.compile(rf"\s*(?!{_SPREADSHEET_ERROR}|#\d)(?:[#%]|```|sep=.$)")
_UNIT = re.compile(r"\s+[\[(][^\[\]]*[\])]$")

# By decimal mark: digits, perhaps in groups of three, and an exponent, perhaps Fortran's.
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?=\{mark}?\d)(?:[1-9]\d{{0,2}}(?:[{others}]\d{{3}})+|\d*)(\{mark}\d*)?"
        r"(?:[ed][+-]?\d+|(?(1)[+-]\d{3}))?",
        re.I,
    )
    for mark, others in ((".", ", '"), (",", ". '"))
}


def clean(cell: Any) -> str:
    """Without the spacing and the Unicode variants that a reader can't see."""
    return "" if cell is None or cell != cell else unicodedata.normalize("NFC", str(cell)).strip()


def folded(text: str) -> str:
    """For comparing names and labels as a person would."""
    return unicodedata.normalize("NFKC", text).casefold()


def without_unit(name: str) -> str:
    return _UNIT.sub("", name)


def is_comment(line: str) -> bool:
    """Unless it is a run whose first cell is a label such as #ff0000."""
    if not _COMMENT.match(line):
        return False
    first, *rest = re.split(r"[,;|\s]+", line.strip(" \t\n,;"))
    labelled = first[1:].isalnum() and not is_number(first[1:])
    return not (labelled and rest and 2 * sum(map(is_number, rest)) > len(rest))


def is_missing(text: str) -> bool:
    return bool(_MISSING.fullmatch(text))


def number(text: str, decimal: str) -> float | None:
    text = unicodedata.normalize("NFKC", text).replace("−", "-")
    if not _NUMBERS[decimal].fullmatch(text):
        return None
    digits = re.sub(rf"[^\ded+\{decimal}-]", "", text.lower())
    digits = re.sub(r"(?<=\d)d?(?=[+-])|d", "e", digits)
    return float(digits.replace(",", "."))


def is_number(text: str) -> bool:
    return any(number(text, mark) is not None for mark in _NUMBERS)


def decimal_mark(cells: Iterable[str]) -> str:
    """The mark under which more cells are numbers."""
    votes, unclear = 0, None
    for text in cells:
        point, comma = number(text, "."), number(text, ",")
        votes += (point is not None) - (comma is not None)
        if "," in text and point is not None and comma is not None:
            unclear = text
    if unclear and not votes:
        raise ValueError(
            f"{unclear!r} may have a decimal or a thousands comma; give --decimal , or --decimal ."
        )
    return "," if votes < 0 else "."
