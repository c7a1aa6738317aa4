"""Set a document's blocks for one form of output. What comes out is the context that the templates lay out."""

import html
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp
from sympy.core.symbol import Str

from symfam.algebra.steps import Statement
from symfam.report.document import (
    Block,
    Cell,
    Display,
    Figure,
    Line,
    Panel,
    Reference,
    Section,
    Table,
    form,
    is_short,
    rewritten,
)
from symfam.report.figures.axes import Axis
from symfam.report.tex.arguments import Arguments
from symfam.report.tex.arithmetic import is_tall
from symfam.report.tex.escaping import latex_text, markdown_text
from symfam.report.tex.line_breaking import Breaker, pack
from symfam.report.tex.matrix_printer import in_matrix_notation
from symfam.report.tex.notation import Notation
from symfam.report.tex.printer import Printer
from symfam.report.tex.special_functions import with_imaginary_parts
from symfam.report.tex.widths import text_width, width

Context = dict[str, Any]

_MARKUP = re.compile(r"(\$[^$]*\$|\{\}|\{\{|\}\})")
_COLUMN_GAP, _NUMBER_WIDTH = 1.2, 3.0
_LONGEST_SLASHED = 24
"""Up to this many nodes, a formula within a sentence has slashes for its fractions."""


@dataclass(frozen=True)
class Medium:
    """A form of output, whose lines are `room` ems wide. Only TeX can shrink a formula, and only it lacks Unicode."""

    room: float
    escape: Callable[[str], str]
    is_tex: bool = False
    escape_math: Callable[[str], str] = str


DOCUMENT = Medium(40.5, latex_text, is_tex=True)
FRAGMENT = Medium(31.5, latex_text, is_tex=True)
MARKDOWN = Medium(40.5, markdown_text)
HTML = Medium(48, lambda text: html.escape(text).replace("$", "<span>$</span>"), escape_math=html.escape)


class Typesetter:
    def __init__(self, notation: Notation, medium: Medium, label_prefix: str = "") -> None:
        self.notation, self.medium, self.label_prefix = notation, medium, label_prefix
        self.printer = Printer(notation)
        self.breaker = Breaker(self.printer)
        self._defined: set[str] = set()
        self._arguments = Arguments(self.printer)

    def sections(self, sections: Sequence[Section]) -> list[Context]:
        self._arguments = Arguments(self.printer, sections)
        return [self.section(section) for section in sections]

    def section(self, section: Section) -> Context:
        blocks: list[Context] = []
        for block in map(in_matrix_notation, section.blocks):
            blocks.append(self.block(rewritten(self._arguments.named(block), with_imaginary_parts)))
            if _ends_sentence(block):
                blocks += self.glossary()
        return {"title": self.medium.escape(section.title), "blocks": [*blocks, *self.glossary()]}

    def block(self, block: Block) -> Context:
        if isinstance(block, Display):
            sides = (line.right for line in block.lines if block.abbreviated and not isinstance(line.right, str))
            with self.breaker.abbreviating(sides):
                return self._display(block)
        if isinstance(block, Table):
            return self._table(block)
        if isinstance(block, Figure):
            panels, caption = [*map(self._panel, block.panels)], self.prose(block.caption)
            return {"kind": "figure", "panels": panels, "caption": caption, "label": self._label(block.label)}
        return {"kind": "paragraph", "text": self.prose(block), "continues": block.text[:1].islower()}

    def _label(self, label: str) -> str:
        return self.label_prefix + label if label and self.medium.is_tex else ""

    def glossary(self) -> Iterator[Context]:
        """State the named parts and the special functions that have been used for the first time."""
        opening = "Here"
        while parts := self.breaker.undefined:
            self.breaker.undefined = []
            yield self.block(Statement(opening)) | {"continues": True}
            yield self._display(Display(tuple(Line(self.breaker.heading(part), part) for part in parts)))
            opening = "In turn,"
        letters, self._arguments.unstated = self._arguments.unstated, {}
        if new := ["{}"] * len(letters) + [each for each in self.notation.definitions if each not in self._defined]:
            self._defined.update(new)
            clauses = f"{', '.join(new[:-1])}, and {new[-1]}" if new[1:] else new[0]
            stated = tuple(form("# = #", *pair) for pair in letters.items())
            said = Statement(f"{opening if opening == 'Here' else 'Also,'} {clauses}.", stated)
            yield self.block(said) | {"continues": True}

    def prose(self, statement: Statement, room: float | None = None) -> str:
        parts = iter(statement.parts)

        def set_token(token: str) -> str:
            if token == "{}":
                return self._inline(next(parts), room or 0.7 * self.medium.room)
            if token.startswith("$"):
                return self._math(self.notation.resolve(token[1:-1]))
            return self.medium.escape(token[0] if token in ("{{", "}}") else token)

        return "".join(map(set_token, _MARKUP.split(statement.text)))

    def _inline(self, part: sp.Basic, room: float) -> str:
        if isinstance(part, Str):
            return self.medium.escape(part.name)
        if isinstance(part, Reference):
            return rf"Figure~\ref{{{self._label(part.name)}}}"
        slashed = is_short(part, _LONGEST_SLASHED) and not part.has(sp.MatrixBase, sp.MatrixExpr)
        if slashed and width(tex := self.printer.in_script(part)) < room:
            return self._math(tex)
        pieces = [self._shrunk(piece, room) for piece in self.breaker.pieces(part, room)]
        return self._math((r" \allowbreak " if self.medium.is_tex else " ").join(pieces))

    def _math(self, tex: str) -> str:
        # Markdown takes a dollar sign after a space for text.
        tex = re.sub(r"\\ $", "", tex if self.medium.is_tex else tex.replace(r"\allowbreak", "")).strip()
        return f"${self.medium.escape_math(tex)}$"

    def _shrunk(self, tex: str, room: float) -> str:
        """The last resort, for a single name or number that is wider than its line."""
        if width(tex) <= room + 1 or not self.medium.is_tex:
            return tex
        return rf"\resizebox{{{room:.1f}em}}{{!}}{{$\displaystyle {tex}$}}"

    def _pieces(self, side: str | sp.Basic, room: float) -> list[str]:
        pieces = self.notation.resolve(side).split("\n") if isinstance(side, str) else self.breaker.pieces(side, room)
        return [self._shrunk(piece, room) for piece in pieces]

    def _right(self, line: Line, room: float) -> list[str]:
        pieces = self._pieces(line.right, room - 2.5)
        pieces[0] = f"{line.relation} {pieces[0]}".lstrip()
        if line.condition != sp.true:
            first, *rest = self._pieces(line.condition, room - 5)
            pieces += [rf"\qquad \text{{if }} {first}", *rest]
        return pieces

    def _display(self, display: Display) -> Context:
        """Rows aligned on their relations, or flush left where a left side would take too much of the line."""
        display = replace(display, lines=tuple(self._distinct(display.lines)))
        numbered = any(self._label(line.label) for line in display.lines)
        room = self.medium.room - _NUMBER_WIDTH * numbered
        lefts = [[] if line.left is None else self._pieces(line.left, room - 1) for line in display.lines]
        margin = max(width(" ".join(left)) for left in lefts)
        flush = margin > room / 3
        room -= 1 if flush else margin + 0.5
        groups: list[Context] = []
        for index, (line, left) in enumerate(zip(display.lines, lefts, strict=True)):
            if line.note or not groups:
                groups.append({"note": self.prose(line.note) if line.note else "", "rows": []})
            rows, right = groups[-1]["rows"], self._right(line, room - 1)
            following = display.lines[index + 1] if index + 1 < len(display.lines) else None
            mark = display.end if not following else "." if following.note else "," * (following.left is not None)
            right[-1] = _punctuated(right[-1], mark)
            is_term = line.relation in ("+", "-")
            joins = rows and not left and (is_term or not rows[-1]["continues"])
            if joins and width(" ".join([rows[-1]["right"], *right])) < 0.95 * room:
                rows[-1]["right"] += " " + " ".join(right)
                rows[-1]["label"] = self._label(line.label) or rows[-1]["label"]
                continue
            for count, tex in enumerate(pack(left + right if flush else right, room)):
                indent = r"\quad " if count or is_term or (flush and not left) else ""
                start = "" if count or flush else " ".join(left)
                rows.append({"left": start, "right": indent + tex, "continues": count > 0, "label": ""})
            rows[-1]["label"] = self._label(line.label)
        if len(groups) == 1 and not numbered:
            groups[0]["rows"] = self._side_by_side(groups[0]["rows"], display.columns)
        return {"kind": "display", "groups": groups, "numbered": numbered}

    def _distinct(self, lines: Iterable[Line]) -> list[Line]:
        """The lines, less those that would print as a copy of the one above."""
        above = first = None
        kept: list[Line] = []
        for line in lines:
            side = line.right if isinstance(line.right, str) else self.printer(line.right)
            if line.left not in (None, first) or side != above:
                kept.append(line)
            elif line.label and kept:
                kept[-1] = replace(kept[-1], label=line.label)
            above, first = side, first if line.left is None else line.left
        return kept

    def _side_by_side(self, rows: list[Context], columns: int) -> list[Context]:
        joined = r" \qquad ".join(f"{row['left']} {row['right']}" for row in rows)
        if len(rows) < 2 or not all(row["left"] for row in rows):
            return rows
        if width(joined) < 0.9 * self.medium.room:
            return [{"left": "", "right": joined, "continues": False, "label": ""}]
        sides = (rows[start::columns] for start in range(columns))
        needed = sum(max(width(row[key]) for row in side) + 1.5 for side in sides for key in ("left", "right"))
        if needed > self.medium.room:
            return rows
        lines = [rows[start : start + columns] for start in range(0, len(rows), columns)]
        return [
            first | {"right": first["right"] + "".join(rf" &\qquad {row['left']} &{row['right']}" for row in rest)}
            for first, *rest in lines
        ]

    def _table(self, table: Table) -> Context:
        columns = list(zip(*table.rows, *([table.header] if table.header else []), strict=True))
        wanted = [max(map(self._natural_width, column)) for column in columns]
        rooms = _shares(wanted, self.medium.room - _COLUMN_GAP * (len(columns) - 1))
        rows = [[self.cell(cell, room) for cell, room in zip(row, rooms, strict=True)] for row in table.rows]
        for index, column in enumerate(columns):
            if not any(isinstance(cell, Statement) for cell in column[: len(rows)]):
                used = max(width(line) for row in rows for line in row[index])
                rooms[index] = min(
                    rooms[index], max([used, *map(self._natural_width, table.header[index : index + 1])])
                )
        long = sum(max(map(len, row)) for row in rows) > 14
        # A long table that measured its own columns would need a second run of TeX.
        slack = min(1.0, max(self.medium.room - sum(rooms) - _COLUMN_GAP * len(rooms), 0) / len(rooms)) * long
        return {
            "kind": "table",
            "columns": [
                {"width": round(room + slack, 1), "wraps": long or room < want}
                for room, want in zip(rooms, wanted, strict=True)
            ],
            "header": [self.prose(cell) for cell in table.header],
            "rows": rows,
            "long": long,
            "tall": any(len(cell) > 1 or is_tall(cell[0]) for row in rows for cell in row),
        }

    def _natural_width(self, cell: Cell) -> float:
        if isinstance(cell, Line):
            return sum(self._natural_width(side) for side in (cell.left, cell.right) if side is not None) + 4
        if isinstance(cell, Statement):
            tokens = _MARKUP.split(cell.text)
            spans = (self._natural_width(t[1:-1]) if t.startswith("$") else text_width(t) for t in tokens if t != "{}")
            return sum(spans) + sum(map(self._natural_width, cell.parts))
        if isinstance(cell, Str):
            return 1.3 * text_width(self.medium.escape(cell.name))
        return width(self.notation.resolve(cell) if isinstance(cell, str) else self.printer(cell))

    def cell(self, cell: Cell, room: float) -> list[str]:
        """The lines of a cell, each of them text."""
        if isinstance(cell, Statement):
            return [self.prose(cell, room)]
        if isinstance(cell, Line):
            left = [] if cell.left is None else self._pieces(cell.left, room)
            used = width(" ".join(left))
            pieces = left + self._right(cell, room - (used if used < room / 3 else 1))
        else:
            pieces = self._pieces(cell, room)
        lines = pack(pieces, room)
        return [
            self._math(r"\displaystyle " * is_tall(tex) + r"{}\quad " * bool(index) + tex)
            for index, tex in enumerate(lines)
        ]

    def _panel(self, panel: Panel) -> Context:
        legends = [series.legend for series in panel.series if series.legend]
        most_parts = max((len(legend.parts) for legend in legends), default=0)
        across, up = Axis.over(*panel.x_range), Axis.over(*panel.y_range)
        return {
            "wide_legend": any(self._natural_width(legend) > 0.28 * self.medium.room for legend in legends),
            "x_label": self.prose(across.label(panel.x_label), 12),
            "y_label": self.prose(up.label(panel.y_label), 10),
            "x_range": [*map(across.place, panel.x_range)],
            "y_range": [*map(up.place, panel.y_range)],
            "x_ticks": [{"at": across.place(at), "label": self.prose(label, 6)} for at, label in panel.x_ticks],
            "series": [
                {
                    "style": series.style,
                    "points": [(across.place(x), up.place(y)) for x, y in series.points],
                    "legend": self.prose(series.legend, 24 / max(most_parts, 2)) if series.legend else "",
                }
                for series in panel.series
            ],
        }


def _punctuated(tex: str, mark: str) -> str:
    ending = r" \end{cases}"
    return tex.removesuffix(ending) + mark + ending if tex.endswith(ending) else tex + mark


def _ends_sentence(block: Block) -> bool:
    if isinstance(block, Statement):
        return block.text.endswith(".")
    return not isinstance(block, Display) or block.end == "."


def _shares(wanted: Iterable[float], room: float) -> list[float]:
    """The width of each column. Narrow ones get what they want, and the others share the rest equally."""
    wants = list(wanted)
    for count, want in enumerate(sorted(wants)):
        if want > (share := room / (len(wants) - count)):
            return [min(each, share) for each in wants]
        room -= want
    return wants
