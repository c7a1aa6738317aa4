"""What an expression holds. SymPy would search anew each time, and a shared part as often as it stands."""

from functools import lru_cache

import sympy as sp


@lru_cache(maxsize=1 << 14)
def symbols_of(expr: sp.Basic) -> frozenset[sp.Symbol]:
    """As `free_symbols`."""
    if expr.is_Add or expr.is_Mul or expr.is_Pow or isinstance(expr, sp.exp | sp.log):
        return frozenset[sp.Symbol]().union(*map(symbols_of, expr.args))
    return frozenset(expr.free_symbols)


@lru_cache(maxsize=1 << 15)
def parts_of(expr: sp.Basic, kinds: type | tuple[type, ...]) -> frozenset[sp.Expr]:
    """As `atoms`."""
    own = frozenset([expr] if isinstance(expr, kinds) else ())
    return own.union(*(parts_of(arg, kinds) for arg in expr.args if arg.args or isinstance(arg, kinds)))
