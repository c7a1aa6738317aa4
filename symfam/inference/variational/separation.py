"""Multiply a log-density out, into terms that are products of functions of one latent entry each.

Only what holds a latent variable is multiplied out. If a variable is measured from a centre, the data and the centres
thus stay together in residuals, and no digit is lost however far from zero they lie.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import product

import sympy as sp

from symfam.algebra.domains import Space
from symfam.algebra.regions.sampling import enumerate_points
from symfam.algebra.rewrite.cases import resolve
from symfam.algebra.rewrite.forms import ONE, indicator, linear_form
from symfam.errors import NotConjugate
from symfam.inference.indexed.nodes import (
    Entry,
    EntryShadow,
    Index,
    Over,
    released,
)
from symfam.inference.indexed.terms import HIGHEST_POWER, Expander, Term, held, merged

MOST_VALUES = 64


class LatentExpansion(Expander):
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
            is_polynomial = atom.as_base_exp()[0] == entries[0] and atom.as_base_exp()[1] in range(HIGHEST_POWER)
            own = self.terms(atom) if is_polynomial or atom == 1 else super().atom(atom)
            parts += [
                Term(a.atoms * b.atoms, b.summed, held(a.coefficient) * held(b.coefficient))
                for a, b in product(own, self.terms(coefficient))
            ]
        return merged(parts)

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
