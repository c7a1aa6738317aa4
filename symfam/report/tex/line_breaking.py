"""Make an expression fit: break it between terms, name the parts that cannot be broken, and elide the endless."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import sympy as sp

from symfam.report.tex.arithmetic import is_tall
from symfam.report.tex.printer import RELATIONS, Printer
from symfam.report.tex.widths import width

_MOST_LINES = 10
_LINES_BEFORE_ELLIPSIS = 2
_MOST_ROWS = 8
_RECURRING = 6
_SMALLEST_PART = 3.0
_PLACEHOLDER = re.compile(r"Q_\{\?(\d+)\}")


class Segment(NamedTuple):
    """A stretch between two places where a line may end. `write` prints `content` as it stands there."""

    before: str
    content: sp.Basic
    after: str
    write: Callable[[sp.Basic], str]


class Breaker:
    """A part keeps its name for the whole report. `undefined` holds those that have been used and not yet stated."""

    def __init__(self, printer: Printer) -> None:
        self.printer = printer
        self.names: dict[sp.Basic, str] = {}
        self.undefined: list[sp.Basic] = []

    @contextmanager
    def abbreviating(self, exprs: Iterable[sp.Basic]) -> Iterator[None]:
        """Within the block, the bulky parts that keep recurring in these expressions print as names."""
        whole = list(exprs)
        standing: dict[sp.Basic, str] = {}
        while len(standing) < 4:
            counts = Counter(part for expr in whole for part in self._parts(expr))
            bulk = {part: size(self.printer(part)) for part in counts if counts[part] >= _RECURRING}
            # The innermost first: in I(sqrt(a^2 + b^2)), the root.
            worthy = [part for part in bulk if bulk[part] > 4.2 and not part.is_Add and not part.is_Mul]
            if not worthy:
                break
            part = max(worthy, key=lambda part: (counts[part], bulk[part]))
            standing[part] = self._name(part) + self._arguments(part)
            self.printer.use_names(standing)
        try:
            yield
        finally:
            self.printer.use_names({})

    def pieces(self, expr: sp.Basic, room: float) -> list[str]:
        """TeX that may be broken between any two pieces, none wider than `room` if names can help it."""
        if len(expr.args) < 60 and size(whole := self.printer(expr)) <= room:
            return [whole]
        segments = self._segments(expr, room)
        if len(segments) == 1:
            return [self._shortened(segments[0], room, is_whole=True)]
        kept = self._readable(segments, room)
        pieces = [piece for segment in segments[:kept] for piece in self._opened(segment, room)]
        if kept < len(segments):
            joint = "+ " if expr.is_Add else segments[1].before
            pieces += [rf"{joint.rstrip('(')}\cdots{segments[1].after.lstrip(')')}", *self._opened(segments[-1], room)]
            pieces.append(rf"\quad \text{{({len(segments)} {'terms ' if expr.is_Add else ''}in all)}}")
        return pieces

    def _readable(self, segments: list[Segment], room: float) -> int:
        """How many of the segments to show."""
        total, shown = 0.0, 1
        for count, segment in enumerate(segments, 1):
            wide = size(segment.write(segment.content))
            total += 1 + (wide if isinstance(segment.content, sp.And | sp.Or) or wide <= room else room / 3)
            shown = count if total <= _LINES_BEFORE_ELLIPSIS * room else shown
            if total > _MOST_LINES * max(room, 30):
                return shown
        return len(segments)

    def _opened(self, segment: Segment, room: float) -> list[str]:
        room -= width(segment.before + segment.after) + 1
        if segment.write is self.printer:
            pieces = self.pieces(segment.content, room)
        else:
            pieces = [self._shortened(segment, room)]
        pieces[0] = segment.before + pieces[0]
        pieces[-1] += segment.after
        return pieces

    def _segments(self, expr: sp.Basic, room: float) -> list[Segment]:
        printer = self.printer
        if expr.is_Add:
            first, *rest = printer.terms(expr)
            later = (Segment("", term, "", lambda term: printer.signed(term, False)) for term in rest)
            return [Segment("", first, "", lambda term: printer.signed(term, True)), *later]
        if _has_many_factors(expr) or (expr.is_Mul and not self._worth_naming(expr, room / 2, only_sums=True)):
            groups = printer.factor_groups(expr)
            return [Segment(r"\times " * bool(i), group, "", printer.factor) for i, group in enumerate(groups)]
        if expr.is_Relational:
            return [Segment("", expr.lhs, "", printer), Segment(RELATIONS[expr.rel_op] + " ", expr.rhs, "", printer)]
        if isinstance(expr, sp.And | sp.Or):
            word = rf"\text{{ {type(expr).__name__.lower()} }}"
            return [
                Segment(word * bool(index) + "(" * nested, part, ")" * nested, printer)
                for index, part in enumerate(printer.clauses(expr))
                for nested in [isinstance(part, sp.And | sp.Or)]
            ]
        if isinstance(expr, sp.MatrixBase):
            expr = sp.Tuple(*(row[0] if len(row) == 1 else sp.Tuple(*row) for row in expr.tolist()))
        if isinstance(expr, sp.Tuple | sp.FiniteSet) and len(expr.args) > 1:
            left, right = "()" if isinstance(expr, sp.Tuple) else (r"\{", r"\}")
            if any(is_tall(printer(entry)) for entry in expr.args[:20]):
                left, right = rf"\biggl{left}", rf"\biggr{right}"
            last = len(expr.args) - 1
            return [
                Segment(left * (i == 0), e, r",\ " if i < last else right, printer) for i, e in enumerate(expr.args)
            ]
        if isinstance(expr, sp.Piecewise) and size(printer(expr)) == math.inf:
            return [Segment("", pair, r";\quad" * (pair is not expr.args[-1]), self._case) for pair in expr.args]
        return [Segment("", expr, "", printer)]

    def _case(self, pair: sp.Basic) -> str:
        return rf"{self.printer(pair.expr)} \ {self.printer.proviso(pair.cond)}"

    def _shortened(self, segment: Segment, room: float, is_whole: bool = False) -> str:
        content, standing = segment.content, self.printer.named
        trial: dict[sp.Basic, str] = {}
        tex = segment.write(content)
        try:
            while size(tex) > room:
                part = self._worth_naming(content, room / 4)
                if part is None and not is_whole and isinstance(content, sp.Mul | sp.Add) and content not in trial:
                    part = content
                if part is None and (part := self._worth_naming(content, _SMALLEST_PART)) is None:
                    break
                trial[part] = f"Q_{{?{len(trial)}}}{self._arguments(part)}"
                self.printer.use_names(standing | trial)
                tex = segment.write(content)
        finally:
            if trial:
                self.printer.use_names(standing)
        parts = list(trial)
        return _PLACEHOLDER.sub(lambda found: self._name(parts[int(found[1])]), tex)

    def _worth_naming(self, expr: sp.Basic, least: float, only_sums: bool = False) -> sp.Basic | None:
        """The part whose name saves most. Sums, repeated parts and those with a name already read best."""
        counts = Counter(self._parts(expr))

        def saving(part: sp.Basic) -> float:
            natural = isinstance(part, sp.Add | sp.Piecewise) or _has_many_factors(part) or counts[part] > 1
            weight = 3 if part in self.names else 1 if natural else 0 if only_sums else 0.55
            return weight * counts[part] * (min(size(self.printer(part)), 1000) - 2)

        best = max(counts, key=saving, default=None)
        return best if best is not None and saving(best) >= least - 2 else None

    def _parts(self, expr: sp.Basic) -> Iterator[sp.Basic]:
        for part in () if expr in self.printer.named else expr.args:
            if part.is_Atom or part in self.printer.named:
                continue
            reciprocal = part.is_Pow and part.exp.is_Rational and part.exp < 0
            if isinstance(part, sp.Expr) and not reciprocal and not isinstance(part, sp.MatrixBase):
                yield part
            if len(part.args) < 12 or not isinstance(part, sp.Expr):
                yield from self._parts(part)

    def _arguments(self, part: sp.Basic) -> str:
        """A part shows the variables that it depends on, since it may stand under an integral sign."""
        notation, free = self.printer.notation, part.free_symbols
        moving = [s for s in notation.variables if s in free] + sorted((s for s in free if s.is_Dummy), key=str)
        if not moving:
            return ""
        shown = (
            notation.resolve("@x")
            if len(moving) > 3 or moving == list(notation.variables)
            else ", ".join(map(notation.symbol, moving))
        )
        return f"({shown})"

    def _name(self, part: sp.Basic) -> str:
        if part not in self.names:
            self.names[part] = self.printer.notation.resolve(f"@Q_{{{len(self.names) + 1}}}")
            self.undefined.append(part)
        return self.names[part]

    def heading(self, part: sp.Basic) -> str:
        """The left side of a part's definition."""
        return self.names[part] + self._arguments(part)


def _has_many_factors(expr: sp.Basic) -> bool:
    return expr.is_Mul and len(expr.args) > 9


def size(tex: str) -> float:
    """The width, or infinity for a stack of rows too high to keep on one page."""
    return math.inf if tex.count("\\\\") >= _MOST_ROWS else width(tex)


def pack(pieces: list[str], room: float) -> list[str]:
    lines, used = [pieces[0]], width(pieces[0])
    for piece in pieces[1:]:
        needed = width("{}" + piece)
        if used + needed <= room - 1:
            lines[-1], used = f"{lines[-1]} {piece}", used + needed
        else:
            # An empty group makes a leading sign binary, which it is unless a comma came before.
            lines.append(piece if lines[-1].endswith(r",\ ") else "{}" + piece)
            used = needed
    return lines
