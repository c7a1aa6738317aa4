"""Multiply a log-density out, into terms that are products of functions of one latent entry each.

Only what holds a latent variable is multiplied out. If a variable is measured from a centre, the data and the centres
thus stay together in residuals, and no digit is lost however far from zero they lie.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from itertools import product
from typing import NamedTuple

import sympy as sp

from symfam.algebra.domains import Space
from symfam.algebra.regions.sampling import enumerate_points
from symfam.algebra.rewrite.cases import resolve
from symfam.algebra.rewrite.forms import ONE, indicator, linear_form
from symfam.errors import NotConjugate
from symfam.inference.variational.indexed import (
    Entry,
    EntryShadow,
    Held,
    Index,
    Over,
    forced,
    in_order,
    indices,
    opened,
    over,
    released,
)

MOST_VALUES = 64
# No conjugate term has a higher power of a sum, and multiplying one out would take long.
_HIGHEST_POWER = 8


class Term(NamedTuple):
    """The sum, over `summed`, of `coefficient` times `atoms`. Only the atoms hold what was multiplied out."""

    atoms: sp.Expr
    summed: tuple[Index, ...]
    coefficient: sp.Expr

    @property
    def value(self) -> sp.Expr:
        return over(self.coefficient * self.atoms, *self.summed)

    def summed_over(self, *more: Index) -> Term:
        term = self
        for index in more:
            if index not in indices(term.atoms):
                term = term._replace(coefficient=over(term.coefficient, index))
            elif (value := forced(term.coefficient, index)) is not None:
                term = term.renamed({index: value})
            else:
                term = term._replace(summed=(*term.summed, index))
        return term

    def renamed(self, rule: Mapping[Index, sp.Expr]) -> Term:
        summed = tuple(rule.get(index, index) for index in self.summed)
        return Term(self.atoms.xreplace(rule), summed, self.coefficient.xreplace(rule))


def held(coefficient: sp.Expr) -> sp.Expr:
    return Held(coefficient) if coefficient.is_Add and coefficient.has(Entry) else coefficient


def _merged(terms: Iterable[Term]) -> list[Term]:
    gathered: dict[tuple[sp.Expr, tuple[Index, ...]], list[sp.Expr]] = {}
    for term in terms:
        gathered.setdefault(term[:2], []).append(term.coefficient)
    return [Term(*key, total) for key, parts in gathered.items() if (total := sp.Add(*parts)) != 0]


def gathered(terms: Iterable[Term]) -> list[Term]:
    """Whole terms, with those that differ only in the names of their indices as one."""

    def canonical(term: Term) -> Term:
        order = in_order(sp.Mul.make_args(term.atoms))
        named = {index: Index(index.size, f"_sum{k}") for k, index in enumerate(order)}
        return term._replace(summed=tuple(order)).renamed(named)

    return [term for term in _merged(map(canonical, terms)) if sp.expand(released(term.coefficient)) != 0]


class Expansion:
    """Multiplies out polynomials in the entries of the `moving` arrays. Any other function of them is an atom."""

    def __init__(self, moving: Collection[sp.Symbol]) -> None:
        self.moving = frozenset(moving)

    def moves(self, expr: sp.Basic) -> bool:
        return not self.moving.isdisjoint(expr.free_symbols)

    def terms(self, expr: sp.Expr) -> list[Term]:
        if not self.moves(expr):
            return [Term(ONE, (), expr)]
        if expr.is_Add:
            return _merged(term for part in expr.args for term in self.terms(part))
        if expr.is_Mul:
            return self._product(expr.args)
        if expr.is_Pow and expr.exp.is_Integer and 1 < expr.exp <= _HIGHEST_POWER:
            return self._product([expr.base] * int(expr.exp))
        if isinstance(expr, Over):
            body, index = opened(expr)
            return _merged(term.summed_over(index) for term in self.terms(body))
        return self.atom(expr)

    def atom(self, expr: sp.Expr) -> list[Term]:
        return [Term(expr, (), ONE)]

    def _product(self, factors: Iterable[sp.Expr]) -> list[Term]:
        def joined(parts: tuple[Term, ...]) -> Term:
            summed = [index for part in parts for index in part.summed]
            coefficient = sp.Mul(*(held(part.coefficient) for part in parts))
            return Term(sp.Mul(*(part.atoms for part in parts)), (), coefficient).summed_over(*summed)

        return _merged(map(joined, product(*map(self.terms, factors))))


class LatentExpansion(Expansion):
    """Also takes functions apart, until each atom holds one latent entry. Some variables are taken from `centres`."""

    def __init__(self, latent: Space, space: Space, centres: Mapping[sp.Symbol, sp.Symbol]) -> None:
        super().__init__(latent.symbols)
        self.latent, self.space, self.centres = latent, space, centres

    def atom(self, expr: sp.Expr) -> list[Term]:
        if isinstance(expr, Entry):
            if expr.array.args[1:] or not all(arg in self.moving for arg in expr.array.args):
                raise self._mixed(expr)
            centre = self.centres.get(expr.array)
            return super().atom(expr) + ([Term(ONE, (), Entry(centre, *expr.subscripts))] if centre else [])
        entries = sorted(filter(self.moves, expr.atoms(Entry)), key=sp.default_sort_key)
        for entry in entries if entries[1:] else ():
            if values := self._values(entry):
                first, *others = (self._at(expr, entry, value) for value in values)
                steps = (
                    indicator(sp.Eq(entry, value)) * (f - first) for value, f in zip(values[1:], others, strict=True)
                )
                return self.terms(first + sp.Add(*steps))
        if any(map(self.moves, expr.atoms(Over))):
            raise self._mixed(expr)
        return self._separated(expr, entries)

    def _values(self, entry: Entry) -> list[sp.Expr]:
        """Those of an entry with few. Any function of it is a table."""
        shadow = EntryShadow(self.space)
        symbol = shadow.cast(entry)
        return [point[symbol] for point in enumerate_points(shadow.space.only([symbol]), MOST_VALUES) or ()]

    def _at(self, expr: sp.Expr, entry: Entry, value: sp.Expr) -> sp.Expr:
        shadow = EntryShadow(self.space)
        return shadow.restore(resolve(shadow.cast(expr.xreplace({entry: value})), shadow.region))

    def _separated(self, expr: sp.Expr, entries: list[Entry]) -> list[Term]:
        shadow, parts = EntryShadow(self.space), []
        cast, first = shadow.cast(expr), shadow.cast(entries[0])
        for atom, coefficient in linear_form(cast, [first], shadow.region).items():
            atom, coefficient = shadow.restore(atom), shadow.restore(coefficient)
            if atom.has(*entries[1:]):
                raise self._mixed(atom)
            is_polynomial = atom.as_base_exp()[0] == entries[0] and atom.as_base_exp()[1] in range(_HIGHEST_POWER)
            own = self.terms(atom) if is_polynomial or atom == 1 else super().atom(atom)
            parts += [
                Term(a.atoms * b.atoms, b.summed, held(a.coefficient) * held(b.coefficient))
                for a, b in product(own, self.terms(coefficient))
            ]
        return _merged(parts)

    def _mixed(self, expr: sp.Expr) -> NotConjugate:
        reason = (
            f"The log-density has a term in {described(expr)}, which is no product of functions of one variable each."
        )
        return not_conjugate(expr, self.latent.symbols, reason)


def described(expr: sp.Expr) -> str:
    """For a message: the expression with a dot for each index."""
    return str(released(expr).xreplace({index: sp.Symbol("·") for index in expr.atoms(Index)}))


def not_conjugate(part: sp.Basic, latent: Iterable[sp.Symbol], reason: str) -> NotConjugate:
    """The error that names the latent variables of this part of the density."""
    latent = list(latent)
    names = [z.name for z in latent if part.has(z)] or [z.name for z in latent]
    return NotConjugate(
        f"{' and '.join(names)} {'are' if names[1:] else 'is'} not conditionally conjugate. {reason}", names
    )
