"""What the user may say about a data file."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow.csv


@dataclass(frozen=True)
class Options:
    """The fields are the options of `symfam fit` that describe the file."""

    column: Sequence[str] = ()
    weights: str | None = None
    event: str | None = None
    upper: str | None = None
    entry: str | None = None
    missing: Sequence[str] = ()
    decimal: str | None = None
    delimiter: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None

    @cached_property
    def empty_cells(self) -> list[str]:
        """PyArrow's spellings of a missing value, which include NA and NaN, and the user's."""
        return [*pyarrow.csv.ConvertOptions().null_values, *self.missing]
