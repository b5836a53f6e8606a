"""The `kernsens` command."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from kernsens._result import printable
from kernsens.cli._options import parse


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 2 for bad input, after one line on standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    options = parse(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            warnings.filterwarnings("always", category=UserWarning)
            import_module(f"kernsens.cli.commands.{options.command}").run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except ImportError as error:
        _say("error", f"{error}; the command line needs the extra kernsens[cli]")
    except OSError as error:
        _say("error", f"{error.filename}: {error.strerror}" if error.filename else error)
    except (ValueError, MemoryError) as error:
        _say("error", error)
    else:
        return 0
    return 2


def _say(kind: str, message: object) -> None:
    print(f"kernsens: {kind}: {printable(str(message).strip())}", file=sys.stderr)
