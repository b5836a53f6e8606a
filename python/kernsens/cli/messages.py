"""Notes, warnings and errors, each one line on standard error."""

import sys
from contextlib import suppress

from kernsens._base.result import printable

# The library's advice, as it is typed on the command line.
_SPELLINGS = {
    "drop_missing=True": "--drop-missing",
    "failure_codes=[]": "--failure-codes none",
    "use marginals='rank'": "leave it out of --bounds",
    "check_independence=False": "--assume-independent",
    "kernsens.hsic": "--method hsic",
    "estimator='u'": "--estimator u",
    "gradient_method=": "--gradient-method ",
}


def say(kind: str, message: object) -> None:
    text = str(message).strip()
    for python, flag in _SPELLINGS.items():
        text = text.replace(python, flag)
    if sys.stderr is not None:
        with suppress(OSError):  # nobody is listening, which is no reason to lose the results
            print(f"kernsens: {kind}: {printable(text)}", file=sys.stderr)
