"""What a stage did, as data. The terminal, the notebook and the report all render these records."""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp


@dataclass(frozen=True)
class Statement:
    """Prose with mathematics in it: `text` has one `{}` for each of `parts`, and holds no text of the user's."""

    text: str
    parts: tuple[sp.Basic, ...] = ()

    def __str__(self) -> str:
        return self.text.format(*map(plain, self.parts))

    def __add__(self, other: Statement) -> Statement:
        return Statement(f"{self.text} {other.text}".strip(), self.parts + other.parts)

    def ended(self, mark: str = ".") -> Statement:
        return Statement(self.text + mark, self.parts)


def say(text: str, *parts: object) -> Statement:
    return Statement(text, tuple(sp.sympify(part, strict=True) for part in parts))


def say_text(text: str) -> Statement:
    """Words with no mathematics set apart."""
    return Statement(text.replace("{", "{{").replace("}", "}}"))


def say_point(point: dict[sp.Symbol, sp.Expr]) -> Statement:
    """`a = 1, b = 2`"""
    return Statement(", ".join("{}" for _ in point), tuple(sp.Eq(*item, evaluate=False) for item in point.items()))


@dataclass(frozen=True)
class Step:
    """`before` equals `after`, by `rule`, wherever `condition` holds."""

    rule: Statement
    before: sp.Expr
    after: sp.Expr
    condition: sp.Basic = sp.true


def plain(part: sp.Basic) -> str:
    """Mathematics as it stands in a sentence of plain text."""
    if isinstance(part, sp.And | sp.Or):
        inner = (f"({plain(arg)})" if isinstance(arg, sp.And | sp.Or) else plain(arg) for arg in part.args)
        return (" and " if isinstance(part, sp.And) else " or ").join(inner)
    if isinstance(part, sp.Eq | sp.Ne):
        return f"{part.lhs} {'=' if isinstance(part, sp.Eq) else '!='} {part.rhs}"
    return str(part)
