"""The steps of `Conjugacy` that take matrix algebra: the block engine separates prior times likelihood."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import product

import sympy as sp

from symfam.algebra.claims import Answer, Refuted, accepted, recording
from symfam.algebra.domains import Space
from symfam.algebra.length import size
from symfam.algebra.matrix.bilinear import paired
from symfam.algebra.matrix.expansion import simplified, vanishes
from symfam.algebra.matrix.nodes import is_scalar, shape_of
from symfam.algebra.matrix.rules import inner, like, substitute
from symfam.algebra.steps import Statement, say
from symfam.engine.factoring.matrix.evidence import holds, is_zero
from symfam.engine.factoring.matrix.separation import separate
from symfam.errors import NotConjugate, Undecided
from symfam.inference.conjugate.conjugacy import Conjugacy, Sample, outside_span, outside_support
from symfam.records.density import Density
from symfam.records.derivation import Derivation


class BlockConjugacy(Conjugacy):
    def __init__(self, sample: Sample, prior: Derivation, update: Mapping[sp.Symbol, sp.Expr] | None = None) -> None:
        with recording() as unproved:
            super().__init__(sample, prior, update)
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

    def _require_support(self) -> None:
        parameters, support = self.sample.derivation.parameters, self.prior.factorization.support
        entries = ((self._theta[s], domain.xreplace(self._theta)) for s, domain in parameters.entries)
        inside = sp.And(*(domain.contains(s) for s, domain in entries if domain != support[s]))
        inside &= substitute(parameters.condition, self._theta)
        over = Density(sp.S.One, Space(), support, self.constants)
        if not _settled(holds(inside, over), say("the prior puts all its mass on parameters of the family")):
            raise outside_support(parameters)

    def _require_closure(self, update: Mapping[sp.Symbol, sp.Expr]) -> None:
        space, stated = self.prior.parameters, self.prior.factorization
        over = Density(sp.S.One, self.sample.derivation.factorization.support, space, self.constants)
        update = self.single_update(self.sample, update, self.constants + space)
        inside = sp.And(*(domain.xreplace(update).contains(update[h]) for h, domain in space.entries))
        gaps = (
            substitute(moved, self.sample.one) - substitute(eta, update)
            for moved, eta in zip(self.natural, stated.eta, strict=True)
        )
        claim = say("an observation leads from each member of the prior's family to another")
        tied = [gap for gap in gaps if not vanishes(gap)]
        if not _settled(holds(inside & substitute(space.condition, update), over), claim) or not all(
            _settled(is_zero(inner(gap, gap), over), claim) for gap in tied
        ):
            raise NotConjugate(
                "The prior is not conjugate. Its statistics are the right ones, but an observation moves its "
                "natural parameters to values that none of its members has. Free them of ties and bounds.",
                [symbol.name for symbol in self._theta],
            )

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
