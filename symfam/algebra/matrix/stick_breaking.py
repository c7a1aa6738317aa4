"""Stick breaking: a point of the simplex as the shares that its entries take of what the earlier ones left.

With y = x[:-1], the share is v = y/(1 - cumsum(y) + y). The logarithms of entries and of remainders are all linear
in log v and log(1 - v), and those two have no relation between them.
"""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp

from symfam.algebra.matrix.nodes import Triangle, facts_of, is_column
from symfam.algebra.matrix.rules import appended, cumsum, head, last, like, total


@dataclass(frozen=True)
class Sticks:
    """`taken` stands for log v and `left` for log(1 - v). `before` is the logarithm of what earlier entries left."""

    taken: sp.Symbol
    left: sp.Symbol
    before: sp.Expr
    into: dict[sp.Expr, sp.Expr]
    back: dict[sp.Expr, sp.Expr]


def sticks(x: sp.Symbol, expr: sp.Expr) -> Sticks | None:
    """For a vector on the simplex that the expression sums cumulatively."""
    summed = any(node.has(Triangle) and node.has(x) for node in expr.atoms(sp.log))
    if not (summed and is_column(x) and facts_of(x).total == 1 and x.is_positive):
        return None
    y = head(x)
    taken, left = like(f"_taken_{x.name}", y), like(f"_left_{x.name}", y)
    before = cumsum(left) - left
    rest, whole = sp.log(1 - cumsum(y)), sp.log(1 - cumsum(y) + y)
    into = {
        sp.log(y): taken + before,
        rest: left + before,
        whole: before,
        sp.log(head(1 - cumsum(y))): head(left + before),
        sp.log(last(x)): total(left),
        sp.log(x): appended(taken + before, total(left)),
        sp.log(1 - cumsum(x) + x): appended(before, total(left)),
    }
    return Sticks(taken, left, before, into, {taken: sp.log(y) - whole, left: rest - whole})
