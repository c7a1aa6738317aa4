"""Sums over many variables with few values each, without listing their combinations.

With a symbol z for exp(eta), the sum of h z^T is a polynomial. The variables are summed out of it one at a time, so a
ring of n spins takes n steps and not 2^n.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import sympy as sp
from flint import fmpq, fmpq_mpoly_ctx

from symfam.algebra.analyze.selections import listed_values
from symfam.algebra.deadline import checkpoint
from symfam.algebra.rewrite.logarithms import exponential
from symfam.records.factorization import Factorization

_FEW_POINTS, _MOST_POINTS = 64, 1 << 20
"""Fewer points are simply listed. From more, generated code could not draw."""
_MOST_ROWS, _MOST_TERMS = 1 << 12, 1 << 12


class _Unsuited(Exception):
    """A table would be too long, or would hold more than rational numbers."""


class _Table(NamedTuple):
    """A function of some variables, by the positions of their values."""

    variables: tuple[sp.Symbol, ...]
    rows: dict[tuple[int, ...], Any]


class Tally:
    """Sums of a function times h exp(eta . T) over the support."""

    @classmethod
    def of(cls, factorization: Factorization) -> Tally | None:
        values = {x: sorted(listed_values(domain) or ()) for x, domain in factorization.support.entries}
        if len(values) < 2 or not _FEW_POINTS < math.prod(map(len, values.values())) <= _MOST_POINTS:
            return None
        try:
            return cls(factorization, values)
        except _Unsuited:
            return None

    def __init__(self, factorization: Factorization, values: dict[sp.Symbol, list[sp.Rational]]) -> None:
        self._values = values
        self._ring = fmpq_mpoly_ctx.get(("z", max(factorization.order, 1)), "lex")
        self._exponential = cache(self._term)
        self._scale, h = factorization.h.as_independent(*values, as_Add=False)
        self._factors = [_rational(self._table(factor)) for factor in sp.Mul.make_args(h)]
        for part in sp.And.make_args(factorization.support.condition):
            self._factors.append(_rational(self._table(sp.Piecewise((1, part), (0, True)))))
        self._lattices = [self._with_statistic(*pair) for pair in zip(factorization.T, self._ring.gens(), strict=False)]
        self._whole = self._summed(self._factors)

    def total(self, eta: Sequence[sp.Expr]) -> sp.Expr:
        return self._written(self._whole, tuple(eta))

    def weighted(self, function: sp.Expr, eta: Sequence[sp.Expr]) -> sp.Expr | None:
        """None if a term of the function ties too many variables together."""
        sums: dict[sp.Expr, Any] = {}
        try:
            for term in sp.Add.make_args(function):
                for unit, table in _by_units(self._table(term)):
                    sums[unit] = sums.get(unit, 0) + self._summed([*self._factors, table])
        except _Unsuited:
            return None
        return sp.Add(*(unit * self._written(polynomial, tuple(eta)) for unit, polynomial in sums.items()))

    def _with_statistic(self, statistic: sp.Expr, z: Any) -> tuple[sp.Expr, int]:
        """Adds its factors. The power k of z stands for the value least + k / steps, and those two are returned."""
        tables = [self._table(term) for term in sp.Add.make_args(statistic)]
        if not all(value.is_Rational for table in tables for value in table.rows.values()):
            raise _Unsuited
        steps, least = math.lcm(*(value.q for table in tables for value in table.rows.values())), sp.S.Zero
        for variables, rows in tables:
            least += (lowest := min(rows.values()))
            self._factors.append(_Table(variables, {k: z ** int((v - lowest) * steps) for k, v in rows.items()}))
        return least, steps

    def _positions(self, variables: Sequence[sp.Symbol]) -> Iterator[tuple[int, ...]]:
        checkpoint()
        if math.prod(len(self._values[x]) for x in variables) > _MOST_ROWS:
            raise _Unsuited
        return product(*(range(len(self._values[x])) for x in variables))

    def _table(self, expr: sp.Expr) -> _Table:
        named = expr.free_symbols
        variables = tuple(x for x in self._values if x in named)
        rows = {
            row: expr.xreplace({x: self._values[x][k] for x, k in zip(variables, row, strict=True)})
            for row in self._positions(variables)
        }
        return _Table(variables, rows)

    def _summed(self, factors: list[_Table]) -> Any:
        """Each time, the variable with the fewest neighbours is summed out."""
        left, one = list(self._values), self._ring.constant(1)
        while left:
            near = {x: {x} for x in left}
            for factor in factors:
                for x in factor.variables:
                    near[x].update(factor.variables)
            left.remove(x := min(left, key=lambda x: len(near[x])))
            variables, rows = (x, *(y for y in left if y in near[x])), dict[tuple[int, ...], Any]()
            own = [(f.rows, [*map(variables.index, f.variables)]) for f in factors if x in f.variables]
            for row in self._positions(variables):
                term = math.prod((table[tuple(row[i] for i in places)] for table, places in own), start=one)
                rows[row[1:]] = rows.get(row[1:], 0) + term
                if len(rows[row[1:]]) > _MOST_TERMS:
                    raise _Unsuited
            factors = [*(factor for factor in factors if x not in factor.variables), _Table(variables[1:], rows)]
        for factor in factors:
            if len(one := one * factor.rows[()]) > _MOST_TERMS:
                raise _Unsuited
        return one

    def _written(self, polynomial: Any, eta: tuple[sp.Expr, ...]) -> sp.Expr:
        terms = (
            sp.Rational(int(weight.p), int(weight.q)) * self._scale * self._exponential(tuple(map(int, powers)), eta)
            for powers, weight in polynomial.terms()
        )
        return sp.Add(*terms)

    def _term(self, powers: tuple[int, ...], eta: tuple[sp.Expr, ...]) -> sp.Expr:
        T = (least + sp.Rational(k, steps) for k, (least, steps) in zip(powers, self._lattices, strict=False))
        return exponential(sp.Add(*map(sp.Mul, eta, T)))


def _rational(table: _Table) -> _Table:
    if not all(value.is_Rational for value in table.rows.values()):
        raise _Unsuited
    return _Table(table.variables, {row: fmpq(value.p, value.q) for row, value in table.rows.items()})


def _by_units(table: _Table) -> Iterator[tuple[sp.Expr, _Table]]:
    """The table as a sum of rational ones, each times a unit such as 1 or log 2."""
    parts = {row: value.as_coeff_Mul(rational=True) for row, value in table.rows.items()}
    if any(unit.has(sp.oo, -sp.oo, sp.zoo, sp.nan) for _, unit in parts.values()):
        raise _Unsuited
    for unit in dict.fromkeys(unit for _, unit in parts.values()):
        rows = {row: share if own == unit else sp.S.Zero for row, (share, own) in parts.items()}
        yield unit, _rational(_Table(table.variables, rows))
