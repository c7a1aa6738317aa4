"""Writing a file so that a failure leaves the old one as it was."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from symfam.errors import InputError


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """Gives a path to write to, which takes the place of `path` once the block ends without an error."""
    target = Path(path)
    if target.exists() and not target.is_file():  # A device or a pipe cannot be replaced.
        yield target
        return
    target = target.resolve()
    temporary = target.with_name(f".{target.stem[:50]}.{os.urandom(4).hex()}{target.suffix}")
    try:
        yield temporary
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as fault:
        raise InputError(f"{path} cannot be written: {fault.strerror}.") from None
    finally:
        temporary.unlink(missing_ok=True)
