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


def cases_of(expr: sp.Expr) -> tuple[tuple[sp.Expr, sp.Basic], ...]:
    """Each value with its condition. A plain formula is one case."""
    return expr.args if isinstance(expr, sp.Piecewise) else ((expr, sp.true),)


def binds(part: sp.Basic) -> bool:
    """Whether it has a variable of its own, as an integral or a sum has."""
    return hasattr(part, "bound_symbols")


def names_for_bound_cases(expr: sp.Expr) -> dict[sp.Basic, sp.Dummy]:
    """A stand-in for each part that binds a variable of its own cases, which `piecewise_fold` would pull out of it."""
    return {
        part: sp.Dummy(real=True)
        for part in (sp.preorder_traversal(expr) if parts_of(expr, sp.Piecewise) else ())
        if binds(part) and any(cases.has(*part.bound_symbols) for cases in parts_of(part, sp.Piecewise))
    }


def with_cases_outermost(expr: sp.Expr) -> sp.Expr:
    """As `piecewise_fold`, but a condition on the variable of an integral stays inside that integral."""
    names = names_for_bound_cases(expr)
    return sp.piecewise_fold(expr.xreplace(names)).xreplace({name: part for part, name in names.items()})


def is_isolated(case: sp.Basic) -> bool:
    """Whether a condition holds only at a single value of a continuous symbol."""
    return isinstance(case, sp.Eq) and not all(symbol.is_integer for symbol in case.free_symbols)
