"""Writing a file so that a failure leaves the old one whole."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_WRITE_PERMISSIONS = 0o222


def require_writable(path: Path) -> None:
    """Replacing a file takes only the folder's permission, so the file's own is checked here."""
    if path.exists() and not (
        path.stat().st_mode & _WRITE_PERMISSIONS and os.access(path, os.W_OK)
    ):
        raise PermissionError(errno.EACCES, "the file is read-only", str(path))


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a new file that replaces `path` once the block has succeeded.

    A pipe or a device is written through instead.
    """
    target = Path(path)
    require_writable(target)
    is_special = target.exists() and not target.is_file()
    try:
        with target.open("wb") if is_special else _replacement(target.resolve()) as file:
            yield file
    except OSError as error:
        if error.errno:
            error.filename = os.fspath(path)
        raise


@contextmanager
def _replacement(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
