"""The algebra of a conjugate prior where there are arrays: the block engine separates prior times likelihood."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import sympy as sp

from symfam.algebra.arrays.domains import Complex, Entrywise, PositiveDefinite
from symfam.algebra.arrays.expansion import simplified
from symfam.algebra.arrays.nodes import facts_of, is_scalar, shape_of
from symfam.algebra.arrays.numeric import scalar
from symfam.algebra.arrays.rules import inner, is_complex, like, substitute
from symfam.algebra.arrays.shadows import array_exponential
from symfam.algebra.domains import Reals, Space, fresh_symbols, symbol_on
from symfam.algebra.tidy import size
from symfam.errors import NotConjugate, Undecided
from symfam.factoring.blocks.evidence import agree
from symfam.factoring.blocks.separation import separate
from symfam.factoring.blocks.trials import generic_trials
from symfam.inference.conjugacy import Sample, merged_constants, moved_by, outside_span, outside_support
from symfam.partition.records import Derivation
from symfam.reading.density import Density


def array_sample(derivation: Derivation, others: Space) -> Sample:
    plain = Sample.of(derivation, others)
    return replace(
        plain, totals=tuple(like(t.name, T) for t, T in zip(plain.totals, derivation.factorization.T, strict=True))
    )


def _log_likelihood(derivation: Derivation, totals: Sequence[sp.Expr], count: sp.Expr) -> sp.Expr:
    return sp.Add(*map(inner, totals, derivation.factorization.eta)) - count * derivation.B


def standard_array_prior(derivation: Derivation) -> tuple[Density, bool]:
    """The density exp(chi . eta - nu B), with respect to the parameters themselves."""
    density, T = derivation.factorization.density, derivation.factorization.T
    names = (*fresh_symbols("nu", 1, density.space), *fresh_symbols("chi", len(T), density.space))
    domains = [Reals(sp.S.Zero), *map(_domain_like, T)]
    hyper = Space(tuple((symbol_on(name.name, domain), domain) for name, domain in zip(names, domains, strict=True)))
    nu, *chi = hyper.symbols
    expression = array_exponential(_log_likelihood(derivation, chi, nu))
    return Density(expression, derivation.parameters, hyper, density.constants), False


def _domain_like(statistic: sp.Expr) -> Any:
    shape, symbol = shape_of(statistic), like("t", statistic)
    if not is_scalar(symbol) and facts_of(symbol).self_adjoint:
        return PositiveDefinite(shape, is_complex(symbol))
    return Complex(shape) if is_complex(symbol) else Reals() if is_scalar(symbol) else Entrywise(shape, Reals())


class ArrayConjugacy:
    """As `Conjugacy`. The result is put to Bayes' theorem at small sizes."""

    def __init__(self, sample: Sample, prior: Derivation, update: Mapping[sp.Symbol, sp.Expr] | None = None) -> None:
        self.sample, self.prior, likelihood = sample, prior, sample.derivation
        stated = prior.factorization
        own = {symbol.name: symbol for symbol in stated.support.symbols}
        self._theta = {symbol: own[symbol.name] for symbol in likelihood.parameters.symbols}
        self.constants = merged_constants(likelihood, prior)
        log_likelihood = _log_likelihood(likelihood, sample.totals, sample.count)
        self.natural, self.offset = (
            moved_by(update, stated) if update else self._stepped(log_likelihood, [sample.count, *sample.totals])
        )
        self.update = update or self._solved(self.natural)
        self.log_normalizer_ratio = self.offset + substitute(prior.B, self.update) - prior.B
        self.single_update = {
            h: self._about_centre(h, substitute(value, sample.one)) for h, value in self.update.items()
        }
        self.predictive = (
            likelihood.factorization.log_h
            + _shorter(substitute(self.offset, sample.one))
            + substitute(prior.B, self.single_update)
            - prior.B
        )
        self._verify()

    def _stepped(self, log_likelihood: sp.Expr, data: Sequence[sp.Symbol]) -> tuple[tuple[sp.Expr, ...], sp.Expr]:
        """The posterior's natural parameter, and the term of the log-likelihood that is free of theta."""
        stated, natural = self.prior.factorization, [like(f"_{xi.name}", xi) for xi in self.prior.natural]
        kernel = sp.Add(*map(inner, natural, stated.T)) + substitute(log_likelihood, self._theta)
        found = separate(kernel, replace(stated.density, constants=self.constants), frozenset((*natural, *data)))
        if strangers := [
            term
            for term in (*found.blocks, found.stuck, found.log_h)
            if term not in stated.T and term.has(*stated.support.symbols)
        ]:
            raise outside_span(strangers[0], stated)
        rule = dict(zip(natural, stated.eta, strict=True))
        return tuple(substitute(found.blocks[S], rule) for S in stated.T), found.log_h - found.offset

    def _solved(self, natural: Sequence[sp.Expr]) -> dict[sp.Symbol, sp.Expr]:
        prior = self.prior
        if prior.inverse is None:
            raise Undecided(
                "The posterior has the prior's statistics, but its parameters were not found from its natural ones."
            )
        rule = dict(zip(prior.natural, natural, strict=True))
        return {
            h: _shorter(substitute(value, rule))
            for h, value in zip(prior.parameters.symbols, prior.inverse, strict=True)
        }

    def _about_centre(self, h: sp.Symbol, update: sp.Expr) -> sp.Expr:
        """In x - mu, where that is all that enters: it is shorter, and keeps its digits."""
        found = _shorter(update)
        for x, centre in product(
            self.sample.derivation.factorization.support.symbols,
            (*self.prior.parameters.symbols, *self.constants.symbols),
        ):
            paired = shape_of(x) == shape_of(centre) and centre != h and found.has(x) and found.has(centre)
            if paired and not (moved := simplified(substitute(found, {x: x + centre}))).has(centre):
                return substitute(moved, {x: x - centre})
        return found

    def _verify(self) -> None:
        likelihood, stated = self.sample.derivation, self.prior.factorization
        factored = likelihood.factorization
        log_prior = stated.log_h + sp.Add(*map(inner, stated.eta, stated.T)) - self.prior.B
        joint = log_prior + substitute(factored.log_h + _log_likelihood(likelihood, factored.T, sp.S.One), self._theta)
        posterior = substitute(log_prior, self.single_update)
        inside = sp.And(*(d.contains(self._theta[s]) for s, d in likelihood.parameters.entries))
        stays = sp.And(*(d.contains(self.single_update[h]) for h, d in self.prior.parameters.entries))
        for trial in generic_trials(
            Density(sp.S.One, factored.support, self.prior.parameters + stated.support, self.constants)
        )[:2]:
            points = trial.members(12) | trial.variables(12)
            if inside is not sp.true and not scalar(inside, points).all():
                raise outside_support(likelihood.parameters)
            if not (stays is sp.true or scalar(stays, points).all()) or not agree(
                joint, posterior + self.predictive, points, 1e-7
            ):
                raise NotConjugate(
                    "The prior is not conjugate. Its statistics are the right ones, but an observation moves its "
                    "natural parameters to values that none of its members has. Free them of ties and bounds.",
                    [symbol.name for symbol in self._theta],
                )


def _shorter(expr: sp.Expr) -> sp.Expr:
    expr = expr.replace(lambda part: part.is_Pow and part.exp.is_negative and is_scalar(part), sp.factor)
    return min(simplified(expr), expr, key=size)
