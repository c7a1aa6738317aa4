"""Numbers as spreadsheets write them."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d+|['’ ]\d{3})*\.?|[.,]\d+)(e[-+−]?\d+)?|true|false|[-+]?inf", re.IGNORECASE)
_EITHER = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
"""1,234 and 1.234: the mark may be decimal, or may group thousands."""


class Ambiguous(Exception):
    """Its argument is a cell that has two readings."""


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(unicodedata.normalize("NFKC", cell).strip()))


def _marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell leaves no doubt about."""
    shown = set()
    for cell in cells:
        marks = re.findall("[.,]", cell)
        if marks and not _EITHER.fullmatch(cell):
            repeated = len(marks) > 1 and len(set(marks)) == 1
            if not repeated:
                shown.add(marks[-1])
            elif re.fullmatch(r"[-+−]?\d{1,3}([.,]\d{3})+", cell):
                shown.add("." if marks[0] == "," else ",")
    return shown


def decimal_mark(column: Iterable[str], others: Iterable[str], delimiter: str) -> str | None:
    """The mark of a column, judged from its first cells and else from those beside it. None means plain numbers."""
    cells = [cell.strip() for cell in column if is_number(cell)]
    if shown := _marks_shown(cells):
        # A point is the default, and a comma among points is then refused as no number.
        grouped = any("," in cell and not _EITHER.fullmatch(cell) for cell in cells)
        return "," if shown == {","} else "." if shown == {"."} and grouped else None
    doubtful = [cell for cell in cells if _EITHER.fullmatch(cell)]
    beside = _marks_shown(cell.strip() for cell in others if is_number(cell))
    commas = [cell for cell in doubtful if "," in cell]
    if commas and len(beside) != 1:
        raise Ambiguous(commas[0])
    if commas:
        return beside.pop()
    if doubtful and (beside == {","} or (delimiter == ";" and not beside and len(doubtful) < len(cells))):
        raise Ambiguous(doubtful[0])
    return "," if beside == {","} else None


def to_floats(cells: pa.Array, decimal: str | None) -> np.ndarray | int:
    """The numbers, or the position of the first cell that is not one."""
    attempts = [] if decimal == "," else [lambda: cells]
    if decimal == "," and not pc.any(pc.match_substring(cells, ".")).as_py():
        attempts = [lambda: pc.replace_substring(cells, ",", ".")]
    for attempt in (*attempts, lambda: pc.cast(cells, pa.bool_()), lambda: _respelled(cells, decimal)):
        try:
            return pc.cast(text := attempt(), pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            continue
    plain = pc.match_substring_regex(text, r"^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$")
    # TRUE and FALSE are at fault only where nothing else is, for standing among numbers.
    either = pc.or_(plain, pc.is_in(text, pa.array(["true", "false"])))
    return int(pc.index(either if either.false_count else plain, False).as_py())


def _respelled(cells: pa.Array, decimal: str | None) -> pa.Array:
    text = pc.utf8_lower(pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-"))
    groups = "[ '’" + {".": ",", ",": ".", None: ""}[decimal] + "]"
    grouped = pc.match_substring_regex(text, rf"^[-+]?[1-9]\d{{0,2}}({groups}\d{{3}})+([{decimal or '.'}]\d*)?$")
    text = pc.if_else(grouped, pc.replace_substring_regex(text, groups, ""), text)
    if decimal == ",":
        # A point that is left groups nothing, and must not pass for the decimal mark.
        text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
    return text
