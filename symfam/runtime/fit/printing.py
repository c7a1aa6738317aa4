"""Tables of estimates, as text and as HTML."""

import html
import math
from collections.abc import Sequence


def _shown_digits(estimate: float, error: float) -> str:
    """Six digits, and more where the standard error is so small that they would hide it."""
    resolved = (
        math.log10(abs(estimate)) - math.log10(error) if 0 < abs(estimate) < math.inf and 0 < error < math.inf else 0
    )
    return f"{estimate:.{min(max(6, math.ceil(resolved) + 3), 17)}g}"


def _text_table(rows: Sequence[Sequence[str]]) -> str:
    """The first column is set left, and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    cells = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows)
    return "\n".join("  " + "  ".join(row).rstrip() for row in cells)


def _html_table(rows: Sequence[Sequence[str]], notes: Sequence[str]) -> str:
    tags = ["th", *["td"] * (len(rows) - 1)]
    lines = (
        "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) for tag, row in zip(tags, rows, strict=True)
    )
    table = "".join(f"<tr>{line}</tr>" for line in lines)
    return f"<table>{table}</table>" + "".join(f"<p>{html.escape(note)}</p>" for note in notes)
