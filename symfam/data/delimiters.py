"""What separates the cells of a text file."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from symfam.data.numbers import is_number
from symfam.data.options import Options
from symfam.data.text import squeezed
from symfam.errors import InputError

_DELIMITERS = "\t;|, "
_ONE_COLUMN = "\t"
_ONE_NUMBER = re.compile(r"[-+−]?(\d{1,3}([. \xa0\u202f]\d{3})+|\d+)([.,]\d+)?([eE][-+]?\d+)?")
_SHORTEST_COUNT = 3

Row = list[str]


def checked(delimiter: str) -> str:
    delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(delimiter, delimiter)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise InputError(f"The delimiter must be one character, or the word tab or space, not {delimiter!r}.")
    return delimiter


def split(lines: Iterable[str], delimiter: str) -> list[tuple[Row, int]]:
    """Each row, with the number of the line that ends it."""
    reader = csv.reader(map(squeezed, lines) if delimiter == " " else lines, delimiter=delimiter)
    return [(row, reader.line_num) for row in reader]


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def usual_width(rows: list[Row]) -> int:
    """The commonest number of cells. Of two that are as common, the later: titles come first."""
    widths = Counter(len(row) for row in reversed(rows) if filled(row))
    return widths.most_common(1)[0][0] if widths else 1


def counts_rows(cells: Iterable[str]) -> bool:
    """Whether the cells are 0, 1, 2, ... or 1, 2, 3, ..., as those of an index are."""
    found = [cell.strip() for cell in cells if cell.strip()]
    counts = ([str(start + i) for i in range(len(found))] for start in (0, 1))
    return len(found) >= _SHORTEST_COUNT and found in counts


def is_one_number(line: str) -> bool:
    return bool(_ONE_NUMBER.fullmatch(line.strip()))


def find_delimiter(lines: list[str], is_datum: Callable[[str], bool], options: Options) -> str:
    """The first that makes a table. One that also fits the header, or leaves only values, goes before the others."""
    text = [line.strip() for line in lines if line.strip()]
    labels = sum(is_datum(line) and not is_number(line) for line in text)
    if 2 * labels > len(text):
        return _ONE_COLUMN
    merits = {delimiter: merit for delimiter in _DELIMITERS if (merit := _merit(lines, delimiter, is_datum))}
    delimiter = max(merits, key=merits.__getitem__, default=_ONE_COLUMN)
    if delimiter == options.decimal and all(map(is_one_number, text)):
        return ";"
    if delimiter in ", " and options.header is not False and _is_one_column(text, delimiter):
        return ";"
    return delimiter


def _merit(lines: list[str], delimiter: str, is_datum: Callable[[str], bool]) -> tuple[bool, ...] | None:
    rows = [row for row, _ in split(lines, delimiter) if filled(row)]
    with_data = [row for row in rows if any(map(is_datum, row))]
    width = usual_width(with_data or rows)
    if not with_data:
        return (False,) if width > 1 and delimiter == "," else None
    if width == 1:  # Most rows may have lost their last cells.
        named = next((above for above, row in pairwise(rows) if row in with_data and above not in with_data), [])
        return (False,) if len(named) > 1 and any(len(row) == len(named) for row in with_data) else None
    first = next(i for i, row in enumerate(rows) if len(row) == width and row in with_data)
    names = len(rows[first - 1]) if first else 0
    # A comma or a space may be part of a number or a name. The other delimiters hardly are.
    return delimiter not in ", ", names == width, names == width - 1 > 1, all(map(is_datum, rows[first]))


def _is_one_column(text: list[str], mark: str) -> bool:
    """Whether one name stands above lines such as 1,5 or 12 500, whose mark is then part of the number."""
    first = next((i for i, line in enumerate(text) if is_one_number(line)), 0)
    numbers = [line for line in text[first:] if is_one_number(line)]
    if not first or 2 * len(numbers) <= len(text) - first or len(split([text[first - 1]], mark)[0][0]) > 1:
        return False
    if all(mark in line for line in numbers) and (mark == " " or counts_rows(n.split(mark)[0] for n in numbers)):
        raise InputError(
            f"The line {numbers[0]!r} may be one number or two cells. "
            f"Pass --delimiter ';' for one number, or --delimiter {mark!r} for two cells."
        )
    return True
