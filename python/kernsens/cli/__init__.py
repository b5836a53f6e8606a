"""The `kernsens` command."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from kernsens.cli.messages import say
from kernsens.cli.options import parse


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 2 for bad input, after one line on standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    options = parse(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say("warning", message)
            warnings.filterwarnings("always", category=UserWarning)
            import_module(f"kernsens.cli.commands.{options.command}").run(options)
        print(end="", flush=True)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader has had enough, as `head` does
        return 141
    except ImportError as error:
        say("error", f"{error}; the command line needs the extra kernsens[cli]")
    except OSError as error:
        say("error", f"{error.filename}: {error.strerror}" if error.filename else error)
    except (ValueError, MemoryError) as error:
        say("error", error)
    else:
        return 0
    finally:
        _discard_unwritable_output()
    return 2


def _discard_unwritable_output() -> None:
    """Or Python would try again as it exits, and complain."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
