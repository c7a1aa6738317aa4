"""Between the caller's symbols and the private ones in which a density was read."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import sympy as sp

from symfam.algebra.domains import Space
from symfam.algebra.matrix.display import to_public
from symfam.algebra.matrix.domains import ArrayDomain, has_arrays
from symfam.reading.matrices import Lowering
from symfam.records.density import Density


def in_public_symbols(value: Any, density: Density, bound: Mapping[sp.Symbol, sp.Basic]) -> Any:
    """A value, or nested tuples of them, in the caller's symbols and with the values of `bound` put in."""
    if isinstance(value, tuple):
        return tuple(in_public_symbols(part, density, bound) for part in value)
    rule = {**dict(density.public), **bound}
    if has_arrays(density.space) and not isinstance(value, sp.MatrixBase):
        return to_public(value, rule)
    if isinstance(value, sp.Eq):
        return sp.Eq(*(side.xreplace(rule) for side in value.args), evaluate=False) if rule else value
    return value.xreplace(rule) if isinstance(value, sp.Basic) else value


def named_symbols(expr: sp.Basic) -> set[sp.Basic]:
    """The symbols and indexed arrays that a caller's expression names."""
    return (expr.free_symbols - expr.atoms(sp.Indexed)) | expr.atoms(sp.IndexedBase)


def in_private_symbols(expr: sp.Basic, density: Density, own: Mapping[str, sp.Symbol]) -> sp.Basic:
    """A caller's expression in the symbols of `own`. A symbol is known by its name, whatever its assumptions."""
    known = {symbol: own[symbol.name] for symbol in named_symbols(expr)}
    if not has_arrays(density.space):
        return expr.xreplace(known)
    known |= {symbol: own[symbol.name] for symbol in expr.atoms(sp.Symbol) if symbol.name in own}
    return Lowering(known, expr).scalar(expr)


def membership(space: Space, density: Density) -> sp.Basic:
    """The statement that the symbols of a space lie in it, in the caller's symbols."""
    if not has_arrays(density.space):
        return space.as_boolean(dict(density.public))
    arrays = {symbol: domain for symbol, domain in space.entries if isinstance(domain, ArrayDomain)}
    scalars = Space(space.only(set(space.symbols) - set(arrays)).entries).as_boolean()
    whole = sp.And(scalars, space.condition, *(domain.contains(symbol) for symbol, domain in arrays.items()))
    return in_public_symbols(whole, density, {})
