"""The measure by which one form of an expression is shorter than another."""

from functools import lru_cache

import sympy as sp


@lru_cache(maxsize=1 << 14)
def size(expr: sp.Basic) -> float:
    """How long an expression is to read. A minus sign or a small number is light."""
    if expr.is_Atom:
        return 0.2 if expr is sp.S.NegativeOne else 0.8 if expr.is_Number else 1
    return (0.3 if expr.is_Mul or expr.is_Pow else 1) + sum(map(size, expr.args))
