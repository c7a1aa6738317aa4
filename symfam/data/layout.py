"""Where the table is in a text file: its delimiter, and the header below any title."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from symfam.errors import InputError

_DELIMITERS = "\t;|,"
_ONE_NUMBER = re.compile(r'\s*"?[-+−]?\d[\d. \xa0\u202f]*(,\d+([eE][-+]?\d+)?)?"?\s*')

Row = list[str]


@dataclass(frozen=True)
class Layout:
    """`names` is empty where there is no header. The data start after `lines_above` lines; `rows` are the first."""

    delimiter: str
    width: int
    names: Row
    lines_above: int
    rows: list[Row]


def folded(name: str) -> str:
    """A name without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_layout(
    lines: list[str], wanted: Collection[str], is_datum: Callable[[str], bool], given: str | None
) -> Layout:
    """`wanted` are names that the header is likely to hold, and `is_datum` tells a value from a name."""
    declared = re.fullmatch(r'"?sep=(.)"?\s*', lines[0])
    if declared:
        lines = ["\n", *lines[1:]]
    delimiter = _checked(given) if given else declared[1] if declared else _delimiter(lines, is_datum)
    reader = csv.reader(lines, delimiter=delimiter)
    numbered = [(row, reader.line_num) for row in reader]
    rows = [row for row, _ in numbered]
    width = _usual_width(rows)
    header = _header(rows, width, {folded(name) for name in wanted}, is_datum)
    if header is None:
        start = next((i for i, row in enumerate(rows) if len(row) >= width), 0)
        return Layout(delimiter, width, [], numbered[start - 1][1] if start else 0, rows[start:])
    below = rows[header + 1 :]
    width = _usual_width(below) if any(map(_filled, below)) else len(rows[header])
    names = [name.strip().strip('"').removeprefix("#").strip() for name in rows[header]]
    if len(names) == width - 1 and any(len(row) == width and row[-1].strip() for row in below):
        names = ["", *names]  # R writes no name above its row names.
    return Layout(delimiter, max(width, 1), [*names, *[""] * width][:width], numbered[header][1], below)


def _checked(delimiter: str) -> str:
    delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(delimiter, delimiter)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise InputError(f"The delimiter must be one character, or the word tab or space, not {delimiter!r}.")
    return delimiter


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _usual_width(rows: list[Row]) -> int:
    """The commonest number of cells. Of two that are as common, the later: titles come first."""
    widths = Counter(len(row) for row in reversed(rows) if _filled(row))
    return widths.most_common(1)[0][0] if widths else 1


def _delimiter(lines: list[str], is_datum: Callable[[str], bool]) -> str:
    def tabulates(delimiter: str) -> bool:
        rows = [row for row in csv.reader(lines, delimiter=delimiter) if _filled(row)]
        with_data = [row for row in rows if any(is_datum(cell) for cell in row)]
        return _usual_width(with_data or rows) > 1 and (bool(with_data) or delimiter == ",")

    text = [line for line in lines if line.strip()]
    first = next((i for i, line in enumerate(text) if _ONE_NUMBER.fullmatch(line)), 0)
    if (
        first
        and "," not in text[first - 1]
        and 2 * sum(map(bool, map(_ONE_NUMBER.fullmatch, text))) > len(text) - first
    ):
        return ";"  # One name above lines such as 1,5: a single column with decimal commas.
    return next((delimiter for delimiter in _DELIMITERS if tabulates(delimiter)), "\t")


def _header(rows: list[Row], width: int, wanted: set[str], is_datum: Callable[[str], bool]) -> int | None:
    """The row that holds the wanted names; else the last row of names before the data."""
    table = [(i, row) for i, row in enumerate(rows) if _filled(row) and len(row) >= width - 1]
    for i, row in table:
        if wanted and wanted <= {folded(cell) for cell in row}:
            return i
    has_data = [any(is_datum(cell) for cell in row) for _, row in table]
    # Above the header there may be notes that hold numbers, such as "Year,2024". Only a fuller row outranks them.
    first = has_data.index(True) if True in has_data else min(1, len(table))
    names = [(i, row) for (i, row), data in zip(table, has_data, strict=True) if not data]
    after_gap = [i for i, row in names if width > 1 and _filled(row) == width and i and not _filled(rows[i - 1])]
    if after_gap and after_gap[0] < 12 and sum(has_data) > 2 * after_gap[0]:
        return after_gap[0]
    above = table[:first]
    fullest = max((_filled(row) for _, row in above), default=0)
    return next((i for i, row in reversed(above) if _filled(row) == fullest), None)
