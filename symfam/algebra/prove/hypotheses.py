"""What a proof may assume."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import sympy as sp
from sympy.logic.boolalg import Boolean

from symfam.algebra.analyze.selections import listed_values, remaining
from symfam.algebra.contents import symbols_of
from symfam.algebra.domains import Domain, Finite, Integers, Reals, Space

Signs = frozenset[int]
"""The signs, among -1, 0 and 1, that something may take."""

POSITIVE, NEGATIVE, ZERO = frozenset({1}), frozenset({-1}), frozenset({0})
NONNEGATIVE, NONPOSITIVE, NONZERO, ANY = POSITIVE | ZERO, NEGATIVE | ZERO, POSITIVE | NEGATIVE, frozenset({-1, 0, 1})
RELATIONS = {sp.Eq: ZERO, sp.Ne: NONZERO, sp.Lt: NEGATIVE, sp.Le: NONPOSITIVE, sp.Gt: POSITIVE, sp.Ge: NONNEGATIVE}

Fact = tuple[sp.Expr, Signs]

_FEW_COMPARISONS = 6


@lru_cache(maxsize=1 << 10)
def times(*factors: Signs) -> Signs:
    """The signs of a product."""
    result = POSITIVE
    for signs in factors:
        result = frozenset(a * b for a in result for b in signs)
    return result


@dataclass(frozen=True)
class Hypotheses:
    """The symbols lie in `space`, each of `facts` has one of its signs, and each of `definitions` has its value.

    Unless `everywhere`, a claim may fail on a null set of the continuous symbols that are not defined. With
    `along`, it must still hold at every value of that symbol, for almost all values of the others.
    A symbol that is neither in the space nor defined is known only by its assumptions.
    """

    space: Space = field(default_factory=Space)
    facts: tuple[Fact, ...] = ()
    definitions: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()
    everywhere: bool = False
    along: sp.Symbol | None = None

    @cached_property
    def domains(self) -> dict[sp.Symbol, Domain]:
        return dict(self.space.entries)

    @cached_property
    def values(self) -> dict[sp.Symbol, sp.Expr]:
        return dict(self.definitions)

    def domain(self, symbol: sp.Symbol) -> Domain:
        if symbol in self.domains:
            return self.domains[symbol]
        lower = sp.S.Zero if symbol.is_nonnegative else -sp.oo
        upper = sp.S.Zero if symbol.is_nonpositive else sp.oo
        if symbol.is_integer:
            return Integers(sp.S.One if symbol.is_positive else lower, -sp.S.One if symbol.is_negative else upper)
        return Reals(lower, upper, bool(symbol.is_positive), bool(symbol.is_negative))

    def counts_null_sets(self, symbols: Collection[sp.Symbol]) -> bool:
        return self.everywhere or self.along in symbols

    def extended(self, space: Space) -> Hypotheses:
        return replace(self, space=self.space + space)

    def defining(self, values: Iterable[tuple[sp.Symbol, sp.Expr]]) -> Hypotheses:
        return replace(self, definitions=(*self.definitions, *values))

    def assuming(self, expr: sp.Expr, signs: Signs) -> Hypotheses:
        """An equation is solved for a symbol where it can be. Otherwise it may leave a null set, so those count."""
        if signs != ZERO:
            return replace(self, facts=(*self.facts, (expr, signs)))
        names = sorted(expr.free_symbols - self.values.keys(), key=self.position, reverse=True)
        continuous = any(not self.domain(symbol).discrete for symbol in self.reached(expr.free_symbols))
        for symbol in (name for name in names if self.domain(name).discrete != continuous):
            rest, own = expr.as_independent(symbol, as_Add=True)
            slope, part = own.as_coeff_Mul()
            if part == symbol and symbol not in self.reached(rest.free_symbols):
                return self.substituting(symbol, -rest / slope)
        return replace(self, facts=(*self.facts, (expr, signs)), everywhere=self.everywhere or continuous)

    def substituting(self, symbol: sp.Symbol, value: sp.Expr) -> Hypotheses:
        """The symbol gets a value, which must then lie within its bounds."""
        domain, facts = self.domain(symbol), list[Fact]()
        if isinstance(domain, Reals | Integers):
            strict = (domain.lower_open, domain.upper_open) if isinstance(domain, Reals) else (False, False)
            margins = zip((value - domain.lower, domain.upper - value), domain.bounds, strict, strict=True)
            facts = [
                (gap, POSITIVE if is_open else NONNEGATIVE) for gap, end, is_open in margins if not end.is_infinite
            ]
        return replace(self, facts=(*self.facts, *facts), definitions=(*self.definitions, (symbol, value)))

    def position(self, symbol: sp.Symbol) -> tuple[int, tuple[object, ...]]:
        """An order in which a symbol comes after those that its bounds name."""
        return self._positions.get(symbol, -1), symbol.sort_key()

    @cached_property
    def _positions(self) -> dict[sp.Symbol, int]:
        return {symbol: position for position, symbol in enumerate(self.space.symbols)}

    def reached(self, symbols: Iterable[sp.Symbol]) -> set[sp.Symbol]:
        """These symbols, and all that their values or bounds name."""
        found, waiting = set[sp.Symbol](), list(symbols)
        while waiting:
            if (symbol := waiting.pop()) not in found:
                found.add(symbol)
                parts = [self.values[symbol]] if symbol in self.values else self.domain(symbol).bounds
                for part in parts:
                    waiting += symbols_of(part) - found
        return found

    def unpacked(self) -> tuple[Hypotheses, list[Boolean]]:
        """With the comparisons in the condition as facts, and the parts of it that offer alternatives."""
        if self.space.condition is sp.true:
            return self, []
        space = _with_rows_left(self.space)
        plain, choices = replace(self, space=Space(space.entries)), []
        for part in _conjuncts(space.condition):
            if part is sp.false:
                plain = plain.assuming(sp.S.Zero, POSITIVE)
            elif part.func in RELATIONS:
                plain = plain.assuming(part.lhs - part.rhs, RELATIONS[part.func])
            elif isinstance(part, sp.Or):
                choices.append(part)
        return plain, choices


def _with_rows_left(space: Space) -> Space:
    """A late row of a table is reached past many comparisons. They become a list of the values that they leave."""
    for x, domain in space.entries if len(space.condition.args) > _FEW_COMPARISONS else ():
        if values := listed_values(domain):
            left, others = remaining(space.condition, x, values)
            if 0 < len(left) <= len(values) - _FEW_COMPARISONS:
                space = Space(space.with_domain(x, Finite(tuple(sorted(left)))).entries, sp.And(*others))
    return space


def _conjuncts(condition: Boolean) -> Iterator[Boolean]:
    if isinstance(condition, sp.Not | sp.ITE):
        condition = condition.to_nnf(simplify=False)
    if isinstance(condition, sp.And):
        for part in condition.args:
            yield from _conjuncts(part)
    else:
        yield condition
