"""What the user may say about a data file."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    """The fields are the options of `symfam fit` that describe the file."""

    column: Sequence[str] = ()
    weights: str | None = None
    missing: Sequence[str] = ()
    decimal: str | None = None
    delimiter: str | None = None
    encoding: str = "utf-8"
