"""Negative verdicts, from one entry of a variable and one of a parameter.

Holding coordinates fixed keeps a finite sum of products finite. So if the scalar family that is left is not
exponential, the whole family is not.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import sympy as sp

from symfam.algebra.domains import Domain, Integers, Reals, Space, symbol_on
from symfam.algebra.matrix.domains import (
    ArrayDomain,
    Complex,
    Correlation,
    Counts,
    Entrywise,
    PositiveDefinite,
    Simplex,
    Sphere,
    Symmetric,
    dimensions,
)
from symfam.algebra.matrix.explicit import Matrix, explicit
from symfam.algebra.matrix.nodes import SCALAR
from symfam.records.density import Density


def scalar_slice(density: Density, sizes: dict, x: sp.Symbol, theta: sp.Symbol) -> tuple[Density, dict]:
    """The density with one coordinate of `x` and one of `theta` free, and the value of each symbol."""
    values: dict[sp.Symbol, Any] = {d: sp.Integer(int(sizes[d])) for d in dimensions(density.space)}
    free: dict[sp.Symbol, tuple[sp.Symbol, Domain]] = {}
    for k, (symbol, domain) in enumerate(density.space.entries):
        if symbol in values:
            continue
        domain = domain.xreplace({bound: sp.S(explicit(bound, values)) for bound in domain.bounds})
        line = _line(domain)
        if symbol in (x, theta) or (symbol in density.constants.symbols and not isinstance(domain, ArrayDomain)):
            free[symbol] = symbol_on(symbol.name + "_1" * isinstance(domain, ArrayDomain), line), line
        values[symbol] = _member(domain, free[symbol][0] if symbol in free else line.simple_point(1 + k % 2))
    constants = Space(tuple(free[c] for c in density.constants.symbols if c in free))
    sliced = replace(
        density,
        expression=explicit(density.expression, values),
        variables=Space((free[x],)),
        parameters=Space((free[theta],)),
        constants=constants,
        undeclared=(),
        public=(),
    )
    return sliced, {symbol: values[symbol] for symbol in values if symbol not in constants.symbols}


def _line(domain: Any) -> Domain:
    """The range of the free coordinate."""
    match domain:
        case Entrywise():
            return domain.entry
        case Simplex():
            return Reals(sp.S.Zero, sp.S.One)
        case Counts():
            return Integers(sp.S.Zero, domain.total)
        case Sphere():
            return Reals(-sp.pi, sp.pi)
        case PositiveDefinite():
            return Reals(sp.S.Zero)
        case Correlation():
            return Reals(-sp.S.One, sp.S.One)
    return Reals() if isinstance(domain, Complex | Symmetric) else domain


def _member(domain: Any, t: sp.Expr) -> Any:
    if not isinstance(domain, ArrayDomain) or domain.shape == SCALAR:
        return t + sp.I if isinstance(domain, Complex) else t
    rows, columns = map(int, domain.shape)
    match domain:
        case Simplex():
            length = rows if columns == 1 else columns
            vector = [t, *[(1 - t) / (length - 1)] * (length - 1)]
            return Matrix(rows, columns, vector + [sp.Rational(1, length)] * (rows * columns - length))
        case Counts():
            length = rows if columns == 1 else columns
            others = [domain.total, *[0] * (length - 1)] * (rows * columns // length - 1)
            return Matrix(rows, columns, [t, domain.total - t, *[0] * (length - 2), *others])
        case Correlation():
            return Matrix(rows, rows, lambda i, j: t if i + j == 1 else int(i == j))
        case Sphere():
            return Matrix([sp.cos(t), sp.sin(t), *[0] * (rows - 2)])
        case Symmetric():
            return Matrix(rows, rows, lambda i, j: t if i + j <= 1 else int(i == j))
        case PositiveDefinite():
            return Matrix(sp.diag(t, *[1] * (rows - 1)))
    return Matrix(rows, columns, [t, *(_line(domain).simple_point(k % 3) for k in range(1, rows * columns))])
