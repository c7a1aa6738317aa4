"""Where the table is in a text file: the header below any title, and the first row of data."""

import re
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass

from symfam.data.delimiters import Row, checked, counts_rows, filled, find_delimiter, is_one_number, split, usual_width
from symfam.data.options import Options
from symfam.errors import InputError

_MOST_ROWS_ABOVE = 100
_PANDAS_INDEX = re.compile(r"Unnamed: \d+(\.\d+)?")


@dataclass(frozen=True)
class FileLayout:
    """`names` is empty where there is no header. The data start after `lines_above` lines; `rows` are the first."""

    delimiter: str
    width: int
    names: Row
    lines_above: int
    rows: list[Row]
    notes: list[str]


def caseless(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def folded(name: str) -> str:
    """A name without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", caseless(name)) or name.strip()


def find_layout(
    lines: list[str], wanted: Collection[str], is_datum: Callable[[str], bool], options: Options
) -> FileLayout:
    """`wanted` are names that the header is likely to hold, and `is_datum` tells a value from a name."""
    declared = re.fullmatch(r'"?sep=(.)"?\s*', lines[0])
    if declared:
        lines = ["\n", *lines[1:]]
    given = options.delimiter or (declared and declared[1])
    delimiter = checked(given) if given else find_delimiter(lines, is_datum, options)
    numbered = split(lines, delimiter)
    rows = [row for row, _ in numbered]
    if not any(rows):
        raise InputError("It is empty.")
    width = usual_width(rows)

    def is_cell(cell: str) -> bool:
        return is_datum(cell) or (bool(cell.strip()) and cell.strip() in options.empty_cells)

    header = None if options.header is False else _header(rows, width, set(map(folded, wanted)), is_cell)
    if header is None:
        tabular = (i for i, row in enumerate(rows) if len(row) >= width and (width == 1 or filled(row)))
        start = next((i for i in tabular if options.header is False or any(map(is_cell, rows[i]))), 0)
        if options.header or (options.header is None and _has_numbers_for_names(rows[start:], is_cell)):
            header = start
    if header is None:
        names = []
    else:
        start = header + 1
        width = usual_width(rows[start:]) if any(map(filled, rows[start:])) else len(rows[header])
        names = _names(rows[header], rows[start:], width)
    notes = [
        f"Left out row {i + 1}, which stands above the table."
        for i, row in enumerate(rows[:start])
        if i != header and any(map(is_datum, row))
    ]
    if header is None and options.header is None and any(cell.strip() and not is_cell(cell) for cell in rows[start]):
        notes.append(f"Read row {start + 1} as data. If it holds the names of the columns, pass --header.")
    if not (given or names) and width > 1 and all(is_one_number(line) for line in lines if line.strip()):
        notes.append(f"Read each line as {width} cells. If it is one number, pass --delimiter ';'.")
    return FileLayout(delimiter, max(width, 1), names, numbered[start - 1][1] if start else 0, rows[start:], notes)


def _names(header: Row, below: list[Row], width: int) -> Row:
    names = [name.strip().strip('"').removeprefix("#").strip() for name in header]
    if header[0].strip() == "#" and len(names) == width + 1:
        names = names[1:]  # NumPy sets its mark of a comment off by a space.
    full = [row for row in below if len(row) == width and row[-1].strip()]
    if len(names) == width - 1 and full and len({row[0] for row in full}) == len(full):
        names = ["", *names]  # R writes no name above its row names, which are distinct.
    if any(names[width:]) or (len(names) < width and full):
        raise InputError(
            f"The header has {len(names)} names where the rows have {width} cells: {', '.join(names)[:80]!r}. "
            "Mend it, name the --delimiter, or pass --no-header if it is a title."
        )
    return ["" if _PANDAS_INDEX.fullmatch(name) else name for name in [*names, *[""] * width][:width]]


def _has_numbers_for_names(rows: list[Row], is_cell: Callable[[str], bool]) -> bool:
    """Whether a first row that holds numbers is a header. It is refused if it may be either."""
    first, below = [cell.strip() for cell in rows[0]], [row for row in rows[1:] if len(row) == len(rows[0])]
    positions = [str(position) for position in range(len(first))]
    if first[1:] and first == ["", *positions[:-1]] and counts_rows(row[0] for row in below):
        return True
    named = any(
        name and not is_cell(name) and all(map(is_cell, cells)) for name, *cells in zip(first, *below, strict=True)
    )
    # pandas calls columns 0, 1, ... unless they are given names.
    if below and (named or first in (positions, ["", *positions[:-1]])):
        raise InputError(
            f"The first row, {', '.join(first)[:80]!r}, may be names or data. Pass --header or --no-header."
        )
    return False


def _header(rows: list[Row], width: int, wanted: set[str], is_datum: Callable[[str], bool]) -> int | None:
    """The row of names. In doubt the earlier one, since a name among the data is reported and a lost row is not."""
    table = [i for i, row in enumerate(rows) if filled(row) and len(row) >= width - 1]
    with_data = {i for i in table if any(is_datum(cell) and folded(cell) not in wanted for cell in rows[i])}
    # Notes above a table may hold numbers, as "Year,2024" does. An empty row sets them off.
    in_notes = True
    for i, row in enumerate(rows[:_MOST_ROWS_ABOVE]):
        if in_notes and wanted and wanted <= set(map(folded, row)) and i not in with_data:
            return i
        in_notes = not filled(row) or (in_notes and not (i in with_data and filled(row) >= width - 1))
    for i in table[:_MOST_ROWS_ABOVE]:
        set_off = i > 0 and not filled(rows[i - 1]) and filled(rows[i]) == width > 1
        if set_off and i not in with_data and len(with_data) > 2 * i:
            return i
    above = [i for i in table if i < min(with_data)] if with_data else table[:1]
    fullest = max((filled(rows[i]) for i in above), default=0)
    candidates = {i for i in above if filled(rows[i]) == fullest}
    return max((i for i in candidates if i - 1 not in candidates), default=None)
