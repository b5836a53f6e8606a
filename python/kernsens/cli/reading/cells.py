"""What the text of a cell means."""

import math
import re
import unicodedata

SPREADSHEET_ERROR = r"#(?:N/A|NV|NUM!|DIV/0!|VALUE!|REF!|NAME\?|NULL!)"
# Case counts among labels, where Na is sodium; and a dash may be a level.
MISSING_LABEL = re.compile(rf"|NA|N/A|n/a|NaN|nan|NULL|null|<NA>|{SPREADSHEET_ERROR}")
MISSING_NUMBER = re.compile(
    rf"{MISSING_LABEL.pattern}|[+-]?(?:nan(?:\(ind\))?|inf|infinity)|none|[-–—*]+|\?", re.I
)

# By decimal mark: digits, perhaps in groups of three, and an exponent, perhaps Fortran's.
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?=\{mark}?\d)(?:[1-9]\d{{0,2}}(?:[{others}]\d{{3}})+|\d*)(\{mark}\d*)?"
        r"(?:[ed][+-]?\d+|(?(1)[+-]\d{3}))?"
    )
    for mark, others in ((".", ", '’"), (",", ". '’"))
}


def clean(text: str) -> str:
    """Without the spacing and the Unicode variants that a reader can't see."""
    return " ".join(unicodedata.normalize("NFC", text).strip("\0\u200b").split())


def folded(text: str) -> str:
    """For comparing text as a person would."""
    return unicodedata.normalize("NFKC", text).casefold().replace("−", "-")


def without_unit(name: str) -> str:
    return re.sub(r" [\[(][^\[\]]*[\])]$", "", name)


def number(text: str, decimal: str) -> float:
    """NaN if it is none."""
    if not _NUMBERS[decimal].fullmatch(text := folded(text)):
        return math.nan
    digits = re.sub(rf"[^\ded+\{decimal}-]", "", text).replace(",", ".")
    return float(re.sub(r"(?<=\d)d?(?=[+-])|d", "e", digits))


def is_number(text: str, marks: str = ".,") -> bool:
    return any(_NUMBERS[mark].fullmatch(folded(text)) for mark in marks)


def is_word(text: str) -> bool:
    return not is_number(text) and not MISSING_NUMBER.fullmatch(text)
