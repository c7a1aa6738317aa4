"""Sums of products in index notation, multiplied out in some of their arrays."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import sympy as sp

from symfam.algebra.rewrite.forms import ONE
from symfam.inference.indexed.nodes import (
    Entry,
    Held,
    Index,
    Over,
    delta,
    forced,
    in_order,
    indices,
    opened,
    over,
    released,
)

# A higher power of a sum would take long to multiply out, and stays whole.
HIGHEST_POWER = 8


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


def merged(terms: Iterable[Term]) -> list[Term]:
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

    return [term for term in merged(map(canonical, terms)) if sp.expand(released(term.coefficient)) != 0]


class Expander:
    """Multiplies out polynomials in the entries of the `moving` arrays. Any other function of them is an atom."""

    def __init__(self, moving: Collection[sp.Symbol]) -> None:
        self.moving = frozenset(moving)

    def moves(self, expr: sp.Basic) -> bool:
        return not self.moving.isdisjoint(expr.free_symbols)

    def terms(self, expr: sp.Expr) -> list[Term]:
        if not self.moves(expr):
            return [Term(ONE, (), expr)]
        if expr.is_Add:
            return merged(term for part in expr.args for term in self.terms(part))
        if expr.is_Mul:
            return self._product(expr.args)
        if expr.is_Pow and expr.exp.is_Integer and 1 < expr.exp <= HIGHEST_POWER:
            return self._product([expr.base] * int(expr.exp))
        if isinstance(expr, Over):
            body, index = opened(expr)
            return merged(term.summed_over(index) for term in self.terms(body))
        return self.atom(expr)

    def atom(self, expr: sp.Expr) -> list[Term]:
        return [Term(expr, (), ONE)]

    def _product(self, factors: Iterable[sp.Expr]) -> list[Term]:
        def joined(parts: tuple[Term, ...]) -> Term:
            summed = [index for part in parts for index in part.summed]
            coefficient = sp.Mul(*(held(part.coefficient) for part in parts))
            return Term(sp.Mul(*(part.atoms for part in parts)), (), coefficient).summed_over(*summed)

        return merged(map(joined, product(*map(self.terms, factors))))


def derivative(term: Term, array: sp.Symbol, place: Sequence[Index]) -> Term | None:
    """The derivative of a term in array[place], in which it is linear."""
    entry = next(
        (atom for atom in sp.Mul.make_args(term.atoms) if isinstance(atom, Entry) and atom.array == array), None
    )
    if entry is None:
        return None
    picked = sp.Mul(*(delta(index.size, index, at) for index, at in zip(place, entry.subscripts, strict=True)))
    return Term(term.atoms / entry, (), term.coefficient * picked).summed_over(*term.summed)
