"""Where the table is in a text file: its delimiter, and the header below any title."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from symfam.errors import InputError

_MOST_ROWS_ABOVE = 100
_DELIMITERS = "\t;|,"
_ONE_NUMBER = re.compile(r'\s*"?[-+−]?\d[\d. \xa0\u202f]*(,\d+([eE][-+]?\d+)?)?"?\s*')
_SPACED = re.compile(r"[-+.\deE]+( [-+.\deE]+)+\n?")
_GROUPED = re.compile(r"[-+]?\d{1,3}( \d{3})+(\.\d*)?\n?")

Row = list[str]


@dataclass(frozen=True)
class Layout:
    """`names` is empty where there is no header. The data start after `lines_above` lines; `rows` are the first."""

    delimiter: str
    width: int
    names: Row
    lines_above: int
    rows: list[Row]


def caseless(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def folded(name: str) -> str:
    """A name without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", caseless(name)) or name.strip()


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
    if 2 * sum(bool(_SPACED.fullmatch(line)) and not _GROUPED.fullmatch(line) for line in text) > len(text):
        return " "
    first = next((i for i, line in enumerate(text) if _ONE_NUMBER.fullmatch(line)), 0)
    if (
        first
        and "," not in text[first - 1]
        and 2 * sum(map(bool, map(_ONE_NUMBER.fullmatch, text))) > len(text) - first
    ):
        return ";"  # One name above lines such as 1,5: a single column with decimal commas.
    return next((delimiter for delimiter in _DELIMITERS if tabulates(delimiter)), "\t")


def _header(rows: list[Row], width: int, wanted: set[str], is_datum: Callable[[str], bool]) -> int | None:
    """The row of names. In doubt the earlier one, since a name among the data is reported and a lost row is not."""
    table = [i for i, row in enumerate(rows) if _filled(row) and len(row) >= width - 1]
    with_data = {i for i in table if any(is_datum(cell) and folded(cell) not in wanted for cell in rows[i])}
    # Notes above a table may hold numbers, as "Year,2024" does. An empty row sets them off.
    in_notes = True
    for i, row in enumerate(rows[:_MOST_ROWS_ABOVE]):
        if in_notes and wanted and wanted <= set(map(folded, row)) and i not in with_data:
            return i
        in_notes = not _filled(row) or (in_notes and not (i in with_data and _filled(row) >= width - 1))
    for i in table[:_MOST_ROWS_ABOVE]:
        set_off = i > 0 and not _filled(rows[i - 1]) and _filled(rows[i]) == width > 1
        if set_off and i not in with_data and len(with_data) > 2 * i:
            return i
    above = [i for i in table if i < min(with_data)] if with_data else table[:1]
    fullest = max((_filled(rows[i]) for i in above), default=0)
    candidates = {i for i in above if _filled(rows[i]) == fullest}
    return max((i for i in candidates if i - 1 not in candidates), default=None)
