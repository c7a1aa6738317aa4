"""The algebra that `Conjugacy` needs among arrays. There a claim may rest on evidence, which is then on record."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import sympy as sp

from symfam.algebra.claims import Answer, Refuted, accepted, recording
from symfam.algebra.domains import Space
from symfam.algebra.length import size
from symfam.algebra.matrix.bilinear import paired
from symfam.algebra.matrix.expansion import simplified, vanishes
from symfam.algebra.matrix.nodes import is_scalar, shape_of
from symfam.algebra.matrix.rules import inner, like, substitute
from symfam.algebra.steps import Statement
from symfam.engine.factoring.matrix.evidence import holds, is_zero
from symfam.engine.factoring.matrix.separation import separate
from symfam.errors import Undecided
from symfam.inference.conjugate.conjugacy import Conjugacy, Sample, outside_span
from symfam.records.density import Density


class MatrixConjugacy(Conjugacy):
    def __init__(self, *arguments: Any) -> None:
        with recording() as unproved:
            super().__init__(*arguments)
        self.unproved = tuple(unproved)

    def _stepped(self) -> tuple[tuple[sp.Expr, ...], sp.Expr]:
        sample, stated = self.sample, self.prior.factorization
        natural = [like(f"_{xi.name}", xi) for xi in self.prior.natural]
        kernel = paired(dict(zip(stated.T, natural, strict=True))) + substitute(sample.log_likelihood, self._theta)
        moving = frozenset((*natural, sample.count, *sample.totals))
        found = separate(kernel, replace(stated.density, constants=self.constants), moving)
        for term in (*found.blocks, found.stuck, found.log_h):
            if term not in stated.T and term.has(*stated.support.symbols):
                raise outside_span(term, stated)
        rule = dict(zip(natural, stated.eta, strict=True))
        return tuple(substitute(found.blocks[S], rule) for S in stated.T), found.log_h - found.offset

    def _holds(self, condition: sp.Basic, data: Space, parameters: Space, claim: Statement) -> bool:
        return _settled(holds(condition, Density(sp.S.One, data, parameters, self.constants)), claim)

    def _equal(self, a: sp.Expr, b: sp.Expr, data: Space, parameters: Space, claim: Statement) -> bool:
        over = Density(sp.S.One, data, parameters, self.constants)
        return vanishes(a - b) or _settled(is_zero(inner(a - b, a - b), over), claim)

    def _shortened(self, old: sp.Symbol, new: sp.Expr) -> sp.Expr:
        return _shorter(new)

    def _tidied(self, expr: sp.Expr) -> sp.Expr:
        offset = substitute(self.offset, self.sample.one)
        return expr - offset + _shorter(offset)

    @staticmethod
    def single_update(sample: Sample, update: Mapping[sp.Symbol, sp.Expr], known: Space) -> dict[sp.Symbol, sp.Expr]:
        """The update after one observation, in x - mu where only that enters: it is shorter, and keeps its digits."""

        def about_centre(h: sp.Symbol, value: sp.Expr) -> sp.Expr:
            for x, centre in product(sample.derivation.factorization.support.symbols, known.symbols):
                alike = shape_of(x) == shape_of(centre) and centre != h and value.has(x) and value.has(centre)
                if alike and not (moved := simplified(substitute(value, {x: x + centre}))).has(centre):
                    return substitute(moved, {x: x - centre})
            return value

        return {h: about_centre(h, _shorter(substitute(value, sample.one))) for h, value in update.items()}


def _settled(answer: Answer, claim: Statement) -> bool:
    """Whether a claim is accepted. One that is neither accepted nor refuted raises `Undecided`."""
    if not isinstance(answer, Refuted) and not accepted(answer, claim):
        raise Undecided(f"It could not be settled whether {claim}.")
    return not isinstance(answer, Refuted)


def _shorter(expr: sp.Expr) -> sp.Expr:
    expr = expr.replace(lambda part: part.is_Pow and part.exp.is_negative and is_scalar(part), sp.factor)
    return min(simplified(expr), expr, key=size)
