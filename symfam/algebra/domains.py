"""Where a symbol ranges, and where several range together."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import sympy as sp
from sympy.logic.boolalg import Boolean
from sympy.utilities.iterables import connected_components


@dataclass(frozen=True)
class Reals:
    """An interval of real numbers. Its ends may be infinite, and may name other symbols."""

    lower: sp.Expr = -sp.oo
    upper: sp.Expr = sp.oo
    lower_open: bool = True
    upper_open: bool = True
    discrete = False

    @property
    def bounds(self) -> tuple[sp.Expr, ...]:
        return self.lower, self.upper

    def contains(self, value: sp.Expr) -> Boolean:
        above = sp.true if self.lower == -sp.oo else (sp.Gt if self.lower_open else sp.Ge)(value, self.lower)
        below = sp.true if self.upper == sp.oo else (sp.Lt if self.upper_open else sp.Le)(value, self.upper)
        return sp.And(above, below)

    def simple_point(self, k: int) -> sp.Expr:
        """The k-th of some distinct members that are easy to read."""
        if self.lower == -sp.oo:
            return sp.Integer((k + 1) // 2 * (-1) ** (k + 1)) if self.upper == sp.oo else self.upper - k - 1
        return self.lower + k + 1 if self.upper == sp.oo else self.lower + (self.upper - self.lower) / (k + 2)

    def xreplace(self, rule: Mapping[sp.Basic, sp.Basic]) -> Reals:
        return replace(self, lower=self.lower.xreplace(rule), upper=self.upper.xreplace(rule))


@dataclass(frozen=True)
class Integers:
    """The integers from `lower` to `upper`, both included where finite."""

    lower: sp.Expr = -sp.oo
    upper: sp.Expr = sp.oo
    discrete = True

    @property
    def bounds(self) -> tuple[sp.Expr, ...]:
        return self.lower, self.upper

    def contains(self, value: sp.Expr) -> Boolean:
        between = Reals(self.lower, self.upper, False, False).contains(value)
        return sp.And(between, sp.Eq(sp.Mod(value, 1), 0))

    def simple_point(self, k: int) -> sp.Expr:
        return Reals(upper=self.upper + 1).simple_point(k) if self.lower == -sp.oo else self.lower + k

    def xreplace(self, rule: Mapping[sp.Basic, sp.Basic]) -> Integers:
        return Integers(self.lower.xreplace(rule), self.upper.xreplace(rule))


@dataclass(frozen=True)
class Finite:
    """A finite set. Outcomes that are words have `labels`, and stand in formulas as the values 0, 1, ..."""

    values: tuple[sp.Expr, ...]
    labels: tuple[str, ...] = ()
    discrete = True

    @property
    def bounds(self) -> tuple[sp.Expr, ...]:
        return self.values

    def contains(self, value: sp.Expr) -> Boolean:
        return sp.Or(*(sp.Eq(value, member) for member in self.values))

    def simple_point(self, k: int) -> sp.Expr:
        return self.values[k % len(self.values)]

    def xreplace(self, rule: Mapping[sp.Basic, sp.Basic]) -> Finite:
        return replace(self, values=tuple(value.xreplace(rule) for value in self.values))


Domain = Reals | Integers | Finite


@dataclass(frozen=True)
class Space:
    """Symbols in order, each with a domain whose bounds may name earlier ones.

    `condition` holds what domains cannot say, such as a hole in an interval.
    """

    entries: tuple[tuple[sp.Symbol, Domain], ...] = ()
    condition: Boolean = sp.true

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        return tuple(symbol for symbol, _ in self.entries)

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        """The symbols that its bounds and its condition name."""
        bounds = (bound for _, domain in self.entries for bound in domain.bounds)
        return set(self.condition.free_symbols).union(*(bound.free_symbols for bound in bounds))

    def __getitem__(self, symbol: sp.Symbol) -> Domain:
        return dict(self.entries)[symbol]

    def __add__(self, other: Space) -> Space:
        plain = self.condition is sp.true and other.condition is sp.true
        return Space(self.entries + other.entries, sp.true if plain else sp.And(self.condition, other.condition))

    def with_domain(self, symbol: sp.Symbol, domain: Domain) -> Space:
        return replace(self, entries=tuple((s, domain if s == symbol else d) for s, d in self.entries))

    def only(self, symbols: Iterable[sp.Symbol]) -> Space:
        """The entries of these symbols, with the conditions that name no other entry."""
        dropped = set(self.symbols) - set(symbols)
        kept = (part for part in sp.And.make_args(self.condition) if not part.free_symbols & dropped)
        return Space(tuple(entry for entry in self.entries if entry[0] not in dropped), sp.And(*kept))

    def needed_for(self, symbols: Iterable[sp.Symbol]) -> Space:
        """The entries of these symbols, and of all that their bounds depend on."""
        wanted = set(symbols)
        for symbol, domain in reversed(self.entries):
            if symbol in wanted:
                wanted.update(*(bound.free_symbols for bound in domain.bounds))
        return self.only(wanted)

    def groups(self, terms: Iterable[sp.Basic]) -> list[Space]:
        """The smallest parts that no bound, condition or one of the terms ties to each other."""
        ties = [*terms, *sp.And.make_args(self.condition), *(sp.Tuple(x, *domain.bounds) for x, domain in self.entries)]
        named = ([x for x in self.symbols if x in free] for free in (tie.free_symbols for tie in ties))
        edges = [(x, y) for own in named for x in own for y in own]
        return [self.only(group) for group in connected_components((list(self.symbols), edges))]

    def xreplace(self, rule: Mapping[sp.Basic, sp.Basic]) -> Space:
        """Substitute in bounds and condition. A symbol that is replaced by a value leaves the space."""
        entries = ((rule.get(symbol, symbol), domain.xreplace(rule)) for symbol, domain in self.entries)
        return Space(tuple(entry for entry in entries if entry[0].is_Symbol), sp.S(self.condition.xreplace(rule)))

    def as_boolean(self, rename: Mapping[sp.Symbol, sp.Symbol] | None = None) -> Boolean:
        """Membership, stated in full.

        A symbol's assumptions would decide `x > 0` at once, so the statement is built on plain symbols,
        and those of `rename` (by default the space's own) are put back without evaluation.
        """
        plain = {symbol: sp.Dummy(symbol.name) for symbol in (*self.symbols, *self.free_symbols)}
        stated = sp.And(
            *(d.xreplace(plain).contains(plain[s]) for s, d in self.entries), self.condition.xreplace(plain)
        )
        back = {dummy: (rename or {}).get(symbol, symbol) for symbol, dummy in plain.items()}
        return _unevaluated(stated, back)


def _unevaluated(statement: Boolean, rule: Mapping[sp.Symbol, sp.Symbol]) -> Boolean:
    if isinstance(statement, sp.And | sp.Or):
        return statement.func(*(_unevaluated(part, rule) for part in statement.args))
    if not statement.is_Relational:
        return statement.xreplace(rule)
    sides = [
        sp.Mod(*(arg.xreplace(rule) for arg in side.args), evaluate=False)
        if isinstance(side, sp.Mod)
        else side.xreplace(rule)
        for side in statement.args
    ]
    return statement.func(*sides, evaluate=False)


def symbol_on(name: str, domain: Domain) -> sp.Symbol:
    """The private symbol of this name: it carries the assumptions that hold on all of the domain."""
    if hasattr(domain, "symbol"):  # A domain of arrays makes its own.
        return domain.symbol(name)
    if isinstance(domain, Finite):
        facts = ("integer", "positive", "negative", "nonnegative", "nonpositive")
        held = {fact: True for fact in facts if all(getattr(value, f"is_{fact}") for value in domain.values)}
        return sp.Symbol(name, real=True, **held)
    held = {"integer": True} if domain.discrete else {}
    lower_open, upper_open = (domain.lower_open, domain.upper_open) if isinstance(domain, Reals) else (False, False)
    if domain.lower.is_nonnegative:
        held["positive" if lower_open or domain.lower.is_positive else "nonnegative"] = True
    elif domain.upper.is_nonpositive:
        held["negative" if upper_open or domain.upper.is_negative else "nonpositive"] = True
    return sp.Symbol(name, real=True, **held)


def loosened(domain: Domain, symbol: sp.Symbol, gone: set[sp.Symbol]) -> Domain:
    """The domain without the bounds that name a symbol in `gone`."""
    if not isinstance(domain, Reals | Integers):
        return domain
    lower = (
        domain.lower if gone.isdisjoint(domain.lower.free_symbols) else sp.S.Zero if symbol.is_nonnegative else -sp.oo
    )
    upper = domain.upper if gone.isdisjoint(domain.upper.free_symbols) else sp.oo
    return replace(domain, lower=lower, upper=upper)


def fresh_symbols(stem: str, count: int, space: Space) -> tuple[sp.Symbol, ...]:
    """eta, or eta1, eta2, ...; with another stem if the user has taken one of those names."""
    taken = {symbol.name for symbol in space.symbols}
    while True:
        names = [stem] if count == 1 else [f"{stem}{i}" for i in range(1, count + 1)]
        if taken.isdisjoint(names):
            return tuple(sp.Symbol(name, real=True) for name in names)
        stem = {"eta": "xi", "xi": "omega", "mu": "tau"}.get(stem, stem + "_")
