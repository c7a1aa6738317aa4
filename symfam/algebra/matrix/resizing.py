"""Large fixed sizes as symbols, and back. Results are checked at small sizes, which a fixed one would forbid."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

import sympy as sp

from symfam.algebra.domains import Reals, Space
from symfam.algebra.matrix.domains import ArrayDomain, Entrywise, PositiveDefinite, Symmetric
from symfam.algebra.matrix.nodes import SCALAR, ArraySymbol, Fixed

_LARGEST_CHECKED = 4
Sizes = Mapping[sp.Expr, sp.Expr]


def stand_ins(space: Space) -> dict[sp.Expr, sp.Expr]:
    """A symbol for each large size. The size just below it is that of a slice."""
    sizes = {n for _, domain in space.entries if isinstance(domain, ArrayDomain) for n in domain.shape if n.is_Integer}
    found: dict[sp.Expr, sp.Expr] = {}
    for size in sorted(sizes, reverse=True):
        if size > _LARGEST_CHECKED and size not in found:
            symbol = sp.Symbol(f"size_{size}", integer=True, positive=True)
            found |= {size: symbol, size - 1: symbol - 1}
    return found


def resized(value: Any, sizes: Sizes) -> Any:
    """Any record or expression with other sizes. A number is replaced only where it is a size."""

    def size(n: sp.Expr) -> sp.Expr:
        return sizes.get(n, n) if n.is_number else n.xreplace({s: v for s, v in sizes.items() if s.is_Symbol})

    def each(part: Any) -> Any:
        return resized(part, sizes)

    match value:
        case ArraySymbol():
            facts = value.facts._replace(total=each(value.facts.total))
            if value.shape == SCALAR:  # An array of one entry is that entry.
                return sp.Symbol(value.name, **{"positive": True} if facts.definite else value._assumptions_orig)
            return ArraySymbol(value.name, tuple(map(size, value.shape)), facts, **value._assumptions_orig)
        case Entrywise() | PositiveDefinite() if value.shape == SCALAR:
            return each(value.entry) if isinstance(value, Entrywise) else Reals(sp.S.Zero)
        case Symmetric() if value.shape == SCALAR:
            return Reals()
        case Fixed():
            return value.func(*map(size, value.args))
        case sp.Symbol():
            return size(value)
        case sp.Basic() if value.is_Relational:
            return value.func(*map(each, value.args), evaluate=False)
        case sp.Basic():
            args = tuple(map(each, value.args))
            return value if args == value.args else value.func(*args)
        case Space():
            entries = ((each(symbol), each(domain)) for symbol, domain in value.entries)
            return Space(tuple(entry for entry in entries if entry[0].is_Symbol), each(value.condition))
        case tuple():
            return tuple(map(each, value))
        case dict():
            return {each(key): each(part) for key, part in value.items()}
    if not is_dataclass(value):
        return value
    changed = {field.name: each(getattr(value, field.name)) for field in fields(value) if field.name != "general"}
    return replace(
        value, **changed | ({"shape": tuple(map(size, value.shape))} if isinstance(value, ArrayDomain) else {})
    )  # type: ignore[type-var]
