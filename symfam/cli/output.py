"""Where results go: standard output, or a file that is replaced whole or not at all."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from symfam.errors import InputError
from symfam.files import replacing


def check_destination(path: str | None) -> None:
    """Refuse before the work, not after it."""
    if path is not None and Path(path).is_dir():
        raise InputError(f"{path or '.'} is a folder. Give the name of a file.")
    if path is not None and not Path(path).parent.is_dir():
        raise InputError(f"{path} cannot be written, because there is no folder {Path(path).parent}.")


def has_suffix(path: str | None, *suffixes: str) -> bool:
    return path is not None and Path(path).suffix.lower() in suffixes


def write(text: str, path: str | None) -> None:
    """A file of code or LaTeX is UTF-8 wherever it goes, whatever the locale."""
    if path is None or path == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())
        return
    with replacing(path) as temporary:
        temporary.write_bytes(text.encode())
    announce(path)


def write_document(text: str, path: str | None) -> None:
    """As `write`, and a name that ends in .pdf is compiled."""
    if path is None or not has_suffix(path, ".pdf"):
        return write(text, path)
    from symfam.report import write_pdf

    write_pdf(text, path)
    announce(path)


def announce(path: str) -> None:
    print(f"Wrote {path}", file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


@contextmanager
def progress(title: str) -> Iterator[Callable[[float, str], None]]:
    """Gives a function of the share that is done and a remark. A bar shows on a terminal, and then clears."""
    if not sys.stderr.isatty():
        yield lambda share, remark: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    label, note = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[remark]}"))
    columns = label, BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), note
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=1, remark="")
        yield lambda share, remark: bar.update(task, completed=share, remark=remark)
