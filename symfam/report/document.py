"""A report as data: sections of paragraphs, displays, tables and figures, which know nothing of the page.

Prose is a `Statement`. Besides its `{}` for expressions it may hold TeX between dollar signs. There, and in a `Label`,
`@h`, `@T`, `@A` and the other letters of `notation.LETTERS` stand for letters that no symbol of the density uses.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, is_dataclass, replace
from itertools import islice
from typing import Any, Literal, TypeAlias

import sympy as sp
from sympy.core.symbol import Str

from symfam.algebra.steps import Statement, Step


class Label(sp.Symbol):
    """Mathematics given as TeX. It may stand inside an expression, and never holds a user's text."""


class Random(sp.Symbol):
    """The random variable whose values a variable of this name takes."""


class Observed(sp.Symbol):
    """The variable of this name in the i-th observation of a sample."""


class SampleSum(sp.Function):
    """The sum over a sample of a function of `Observed` variables."""

    is_commutative = True


class Average(sp.Function):
    """The average over a sample of a function of the variables."""

    is_commutative = True


class Form(sp.Basic):
    """TeX with a `#` for each of the expressions that follow it."""


class Quantity(sp.Function):
    """A `Form`, such as E log X, that stands for a number in a formula."""

    is_commutative = True


class Reference(sp.Symbol):
    """The number of the figure with this label."""


def form(tex: str, *parts: sp.Basic | int) -> Form:
    return Form(Str(tex), *(sp.sympify(part, strict=True) for part in parts))


def verbatim(text: str) -> Statement:
    """A user's words, which are escaped and never interpreted."""
    return Statement("{}", (Str(text),))


def listed(items: Iterable[Statement | sp.Basic], conjunction: str = "and") -> Statement:
    """The items as a list in prose: `a, b and c`."""
    said = [item if isinstance(item, Statement) else Statement("{}", (item,)) for item in items]
    *others, last = [item.text for item in said]
    text = f"{', '.join(others)} {conjunction} {last}" if others else last
    return Statement(text, tuple(part for item in said for part in item.parts))


def phrase(text: str, *parts: Statement | sp.Basic | int) -> Statement:
    """Like `say`, but a part may itself be prose."""
    first, *rest = text.split("{}")
    inner = [
        part if isinstance(part, Statement) else Statement("{}", (sp.sympify(part, strict=True),)) for part in parts
    ]
    joined = first + "".join(part.text + after for part, after in zip(inner, rest, strict=True))
    return Statement(joined, tuple(item for part in inner for item in part.parts))


@dataclass(frozen=True)
class Line:
    """A line of a display, `left relation right`. Without a `left`, the line continues the one above.

    A string is TeX, which may be broken at its newlines. `note` is the reason, which is printed before the line,
    and `condition` says where the line holds. A line with a `label` is numbered.
    """

    left: str | sp.Basic | None
    right: str | sp.Basic
    relation: str = "="
    note: Statement | None = None
    condition: sp.Basic = sp.true
    label: str = ""


@dataclass(frozen=True)
class Display:
    """Lines of mathematics that are aligned on their relations. `end` is the punctuation after the last.

    Short equations are set in `columns` where the page is wide enough. `special` ones hold only at points that the
    text before them names. In an `abbreviated` one, recurring parts get names even if there is room for them.
    """

    lines: tuple[Line, ...]
    end: str = "."
    columns: int = 1
    special: bool = False
    abbreviated: bool = False


def display(*lines: Line, end: str = ".", columns: int = 1) -> Display:
    return Display(lines, end, columns)


def formula(content: str | sp.Basic, end: str = ".") -> Display:
    """One formula, on a line of its own."""
    return display(Line(None, content, ""), end=end)


def chain(left: str | sp.Basic | None, *sides: str | sp.Basic, label: str = "") -> tuple[Line, ...]:
    """`left = a = b`, without a side that repeats the one before it."""
    distinct = [side for index, side in enumerate(sides) if index == 0 or side != sides[index - 1]]
    *lines, last = (Line(None if index else left, side) for index, side in enumerate(distinct))
    return *lines, replace(last, label=label)


def worked(steps: Iterable[Step], left: str | None = None) -> Display:
    """Recorded steps, each after its reason. `left` names the expression that the chain starts from."""
    lines: list[Line] = []
    for step in steps:
        goes_on = not lines or step.before == lines[-1].right
        start = left if left and goes_on else step.before
        lines.append(Line(start, step.after, "=", step.rule, step.condition))
    return Display(tuple(lines))


def is_short(expr: sp.Basic, nodes: int) -> bool:
    return next(islice(sp.preorder_traversal(expr), nodes, None), None) is None


Cell: TypeAlias = Statement | Line | sp.Basic


@dataclass(frozen=True)
class Table:
    rows: tuple[tuple[Cell, ...], ...]
    header: tuple[Statement, ...] = ()


Style = Literal["line", "masses", "data", "points", "curve", "region", "boundary", "open boundary"]


@dataclass(frozen=True)
class Series:
    """Points of a graph (`line`, `masses`), of `data` or loose `points`, or of a `curve` or a `region` in the plane.

    A NaN breaks a line.
    """

    style: Style
    points: tuple[tuple[float, float], ...]
    legend: Statement | None = None


@dataclass(frozen=True)
class Panel:
    x_label: Statement
    y_label: Statement
    x_range: tuple[float, float]
    y_range: tuple[float, float]
    series: tuple[Series, ...]
    x_ticks: tuple[tuple[float, Statement], ...] = ()


@dataclass(frozen=True)
class Figure:
    panels: tuple[Panel, ...]
    caption: Statement
    label: str = ""


Block = Statement | Display | Table | Figure


@dataclass(frozen=True)
class Section:
    """A titled run of blocks. The title is plain text, and the user chooses a section by its `name`."""

    title: str
    blocks: tuple[Block, ...]
    name: str = ""


def expressions(part: Any) -> Iterator[sp.Basic]:
    """The mathematics of a section, a block or a cell, apart from that of figures."""
    if isinstance(part, sp.Basic):
        yield part
    elif isinstance(part, tuple):
        for item in part:
            yield from expressions(item)
    elif is_dataclass(part) and not isinstance(part, Figure | type):
        yield from expressions(tuple(getattr(part, field.name) for field in fields(part)))


def rewritten(part: Any, rewrite: Callable[[sp.Basic], sp.Basic]) -> Any:
    """The same part, with each of those expressions rewritten."""
    if isinstance(part, sp.Basic):
        return rewrite(part)
    if isinstance(part, tuple):
        return tuple(rewritten(item, rewrite) for item in part)
    if not is_dataclass(part) or isinstance(part, Figure | type):
        return part
    return replace(part, **{field.name: rewritten(getattr(part, field.name), rewrite) for field in fields(part)})
