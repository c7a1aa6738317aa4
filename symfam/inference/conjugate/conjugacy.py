"""The algebra of a conjugate prior.

The log-likelihood of a sample is eta(theta) . totals - count B(theta), up to a term without theta. As 1 and the T's
are independent, a prior with the statistic S(theta) is conjugate just when each eta and B is affine in S, and the
step that this adds to the prior's natural parameter stays within the prior's family.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sympy as sp

from symfam.algebra.analyze.factors import factored as in_factors
from symfam.algebra.claims import Answer, Proved, Unknown
from symfam.algebra.domains import Integers, Reals, Space, fresh_symbols, symbol_on
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.length import size
from symfam.algebra.matrix.domains import Complex, Entrywise, PositiveDefinite, has_arrays
from symfam.algebra.matrix.nodes import facts_of, is_scalar, shape_of
from symfam.algebra.matrix.rules import inner, is_complex, like, substitute
from symfam.algebra.matrix.single_entry import array_exponential
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import generic_points
from symfam.algebra.rewrite.cases import resolve
from symfam.algebra.rewrite.logarithms import split_log
from symfam.algebra.rewrite.solving import graph
from symfam.algebra.rewrite.spans import Span
from symfam.algebra.rewrite.tidy import tidy
from symfam.algebra.steps import Statement, plain, say
from symfam.constructions.restating import names_in, unused
from symfam.errors import NotConjugate, Undecided
from symfam.records.density import Density
from symfam.records.derivation import Derivation
from symfam.records.factorization import Factorization

_LARGEST_JACOBIAN = 6


@dataclass(frozen=True)
class Sample:
    """A sample of a family, as the likelihood sees it: its `count`, and the `totals` of T."""

    derivation: Derivation
    count: sp.Symbol
    totals: tuple[sp.Symbol, ...]

    @classmethod
    def of(cls, derivation: Derivation, others: Space) -> Sample:
        space = derivation.factorization.density.space + others
        count = symbol_on(unused("N", names_in(space), "_1"), Integers(sp.S.One))
        names = fresh_symbols("t", len(derivation.natural), space)
        return cls(derivation, count, tuple(map(like, map(str, names), derivation.factorization.T)))

    @property
    def log_likelihood(self) -> sp.Expr:
        """The log-likelihood of the sample, less the total of log h."""
        return sp.Add(*map(inner, self.totals, self.derivation.factorization.eta)) - self.count * self.derivation.B

    @property
    def one(self) -> dict[sp.Symbol, sp.Expr]:
        """The count and the totals of a single observation."""
        return {self.count: sp.S.One, **dict(zip(self.totals, self.derivation.factorization.T, strict=True))}

    def region(self, outer: Space) -> Region:
        """Points at which the totals are those of some data."""
        factored = self.derivation.factorization
        copies = {x: sp.Dummy(x.name, **x.assumptions0) for x in factored.support.symbols}
        space = outer + factored.support + factored.support.xreplace(copies) + Space(((self.count, Integers(sp.S(2))),))
        totals = (T + (self.count - 1) * T.xreplace(copies) for T in factored.T)
        return graph(Region(space), dict(zip(self.totals, totals, strict=True)))


def standard_prior(derivation: Derivation, base: sp.Expr | None = None) -> tuple[Density, bool]:
    """The density exp(chi . eta - nu B), and whether that is with respect to eta, so that it has a Jacobian in theta.

    The density is with respect to eta where theta is a smooth chart for it, and then does not depend on the chart.
    A `base`, which is a density in the parameters, takes the place of that Jacobian.
    """
    factored, parameters = derivation.factorization, derivation.parameters
    density = factored.density
    names = (*fresh_symbols("nu", 1, density.space), *fresh_symbols("chi", len(factored.T), density.space))
    plain = not has_arrays(density.space)
    # With nu first, the proper region is stated as bounds on chi. The array engine finds no such bounds by itself.
    domains = [Reals() if plain else Reals(sp.S.Zero), *map(_domain_like, factored.T)]
    hyper = Space(tuple((symbol_on(name.name, domain), domain) for name, domain in zip(names, domains, strict=True)))
    nu, *chi = hyper.symbols
    jacobian, B = log_jacobian(derivation) if plain and base is None else None, derivation.B
    if plain and derivation.closed_form:
        B = resolve(B, Region(density.constants + parameters))
    expression = array_exponential(sp.Add(*map(inner, chi, factored.eta)) - nu * B + (jacobian or 0)) * (base or 1)
    needed = expression.free_symbols | parameters.free_symbols | hyper.free_symbols
    needed |= density.constants.only(needed).free_symbols
    public = tuple(pair for pair in density.public if pair[0] not in factored.support.symbols)
    return Density(expression, parameters, hyper, density.constants.only(needed), public=public), jacobian is not None


def _domain_like(statistic: sp.Expr) -> Any:
    shape, symbol = shape_of(statistic), like("t", statistic)
    if not is_scalar(symbol) and facts_of(symbol).self_adjoint:
        return PositiveDefinite(shape, is_complex(symbol))
    return Complex(shape) if is_complex(symbol) else Reals() if is_scalar(symbol) else Entrywise(shape, Reals())


def log_jacobian(derivation: Derivation) -> sp.Expr | None:
    """The log-Jacobian of eta in the parameters, up to a constant; None if they are not a smooth chart."""
    region = Region(derivation.factorization.density.constants + derivation.parameters)
    factored, entries = derivation.factorization, derivation.parameters.entries
    smooth = not any(domain.discrete for _, domain in entries)
    if not (
        smooth and derivation.identifiable and factored.rank == factored.order == len(entries) <= _LARGEST_JACOBIAN
    ):
        return None
    jacobian = sp.Matrix([[differentiate(eta, symbol) for symbol, _ in entries] for eta in factored.eta])
    logarithm = tidy(split_log(in_factors(jacobian.applyfunc(in_factors).det(method="berkowitz")), region), region)
    return logarithm.as_independent(*derivation.parameters.symbols, as_Add=True)[1]


class Conjugacy:
    """The proof that a prior is conjugate, and what follows from it. Its variables have the parameters' names."""

    unproved: tuple[Statement, ...] = ()

    def __init__(self, sample: Sample, prior: Derivation, update: Mapping[sp.Symbol, sp.Expr] | None = None) -> None:
        self.sample, self.prior = sample, prior
        self.update: Mapping[sp.Symbol, sp.Expr] | None
        likelihood, stated = sample.derivation, prior.factorization
        own = {symbol.name: symbol for symbol in stated.support.symbols}
        self._theta = {symbol: own[symbol.name] for symbol in likelihood.parameters.symbols}
        self.constants = merged_constants(likelihood, prior)
        if update:
            self.update, (self.natural, self.offset) = update, moved_by(update, stated)
        else:
            self._require_support()
            self.natural, self.offset = self._stepped()
            self.update = self._solved()

    def _require_support(self) -> None:
        support, parameters = self.prior.factorization.support, self.sample.derivation.parameters
        entries = ((self._theta[s], domain.xreplace(self._theta)) for s, domain in parameters.entries)
        allowed = sp.And(*(domain.contains(s) for s, domain in entries if domain != support[s]))
        allowed &= substitute(parameters.condition, self._theta)
        interior = tuple((s, Reals(*d.bounds) if isinstance(d, Reals) else d) for s, d in support.entries)
        claim = say("the prior puts all its mass on parameters of the family")
        if allowed is not sp.true and not self._holds(allowed, Space(), Space(interior, support.condition), claim):
            raise NotConjugate(
                "The prior puts mass on values that are not parameters of the family, which needs "
                f"{plain(parameters.as_boolean())}. Truncate the prior, or take another.",
                [symbol.name for symbol in parameters.symbols],
            )

    def _solved(self) -> dict[sp.Symbol, sp.Expr] | None:
        """The prior's own parameters after a sample, if they have a closed form."""
        prior = self.prior
        if prior.inverse is None:
            flat = all(is_scalar(eta) and eta.is_real for eta in prior.natural)  # As the generated solver takes them.
            if flat and prior.factorization.kind == "full" and prior.identifiable is not False:
                return None
            raise Undecided(
                "The posterior has the prior's statistics, but the prior's parameters could not be found from its "
                "natural ones. State the prior with one free parameter for each statistic."
            )
        rule = dict(zip(prior.natural, self.natural, strict=True))
        update = {
            h: substitute(inverse, rule) for h, inverse in zip(prior.parameters.symbols, prior.inverse, strict=True)
        }
        self._require_closure(self.single_update(self.sample, update, self.constants + prior.parameters))
        return {h: self._shortened(h, value) for h, value in update.items()}

    def _require_closure(self, update: Mapping[sp.Symbol, sp.Expr]) -> None:
        """Require that one observation leads from any member to a member, for then any number do."""
        data, space = self.sample.derivation.factorization.support, self.prior.parameters
        claim = say("an observation leads from each member of the prior's family to another")
        names = [symbol.name for symbol in self._theta]
        for eta, moved in zip(self.prior.factorization.eta, self.natural, strict=True):
            moved = substitute(moved, self.sample.one)
            if not self._equal(moved, substitute(eta, update), data, space, claim):
                raise NotConjugate(
                    f"The prior is not conjugate. Its statistics are the right ones, but its natural parameters are "
                    f"tied, and an observation breaks the tie: it moves {eta} to {moved}, which no member has beside "
                    "the others. Give the prior one free parameter for each statistic.",
                    names,
                )
        for h, domain in space.entries:
            parts = (part for part in sp.And.make_args(space.condition) if part.has(h))
            inside = sp.And(domain.xreplace(update).contains(update[h]), *(substitute(p, update) for p in parts))
            if inside is not sp.true and not self._holds(inside, data, space, claim):
                raise NotConjugate(
                    f"The prior is not conjugate as declared: an observation moves {h} to {update[h]}, "
                    f"which can leave the prior's parameter space, {plain(space.as_boolean())}. Widen that domain.",
                    names,
                )

    @cached_property
    def log_normalizer_ratio(self) -> sp.Expr:
        """The log-evidence, less the total of log h."""
        prior = self.prior
        if self.update is None:
            after = prior.A.xreplace(dict(zip(prior.natural, self.natural, strict=True)))
        else:
            after = substitute(prior.B, self.update)
        return self.offset + after - prior.B

    @cached_property
    def predictive(self) -> sp.Expr:
        """The log-density of one observation, with the parameters integrated out."""
        one, B = self.sample.one, self.prior.B
        if self.update is None:
            ratio = substitute(self.log_normalizer_ratio, one)
        else:
            update = self.single_update(self.sample, self.update, self.constants + self.prior.parameters)
            ratio = substitute(self.offset, one) + substitute(B, update) - B
        return self.sample.derivation.factorization.log_h + self._tidied(ratio)

    # The algebra of numbers. `MatrixConjugacy` has that of arrays in its place.

    def _holds(self, condition: sp.Basic, data: Space, parameters: Space, claim: Statement) -> bool:
        return _settled(Region(self.constants + parameters + data).holds(condition), claim)

    def _equal(self, a: sp.Expr, b: sp.Expr, data: Space, parameters: Space, claim: Statement) -> bool:
        return _settled(Region(self.constants + parameters + data).equal(a, b), claim)

    def _stepped(self) -> tuple[tuple[sp.Expr, ...], sp.Expr]:
        """The posterior's natural parameter, and the term of the log-likelihood that is free of theta."""
        weights, combinations, stated = (
            (*self.sample.totals, self.sample.count),
            self._combinations(),
            self.prior.factorization,
        )
        *steps, offset = (
            sp.Add(*(weight * found.get(k, 0) for weight, found in zip(weights, combinations, strict=True)))
            for k in (*range(stated.order), -1)
        )
        return tuple(map(sp.Add, stated.eta, steps)), offset

    def _combinations(self) -> list[dict[int, sp.Expr]]:
        stated = self.prior.factorization
        region = Region(self.constants + stated.support)
        span, found = Span(stated.support, generic_points(self.constants, 2), region), []
        likelihood = self.sample.derivation
        for coefficient in sp.Tuple(*likelihood.factorization.eta, -likelihood.B).xreplace(self._theta):
            smooth = coefficient if coefficient.has(sp.Integral, sp.Sum) else resolve(coefficient, region)
            if (combination := span.express([smooth], stated.T)) is None:
                raise outside_span(smooth, stated)
            found += combination
        return found

    @cached_property
    def sample_region(self) -> Region:
        return self.sample.region(self.constants + self.prior.parameters)

    def _shortened(self, old: sp.Symbol, new: sp.Expr) -> sp.Expr:
        return shortened(old, new, self.sample_region)

    def _tidied(self, expr: sp.Expr) -> sp.Expr:
        data = self.sample.derivation.factorization.support
        return tidy(expr, Region(self.constants + self.prior.parameters + data))

    @staticmethod
    def single_update(sample: Sample, update: Mapping[sp.Symbol, sp.Expr], known: Space) -> dict[sp.Symbol, sp.Expr]:
        """The update after one observation. `known` holds the constants and the hyperparameters."""
        region = Region(known + sample.derivation.factorization.support)
        return {h: shortened(h, value.xreplace(sample.one), region) for h, value in update.items()}


def _settled(answer: Answer, claim: Statement) -> bool:
    """Conjugacy is stated or denied only on a proof."""
    if isinstance(answer, Unknown):
        raise Undecided(f"Whether the prior is conjugate could not be settled: it is not proved that {claim}.")
    return isinstance(answer, Proved)


def moved_by(update: Mapping[sp.Symbol, sp.Expr], prior: Factorization) -> tuple[tuple[sp.Expr, ...], sp.Expr]:
    """The posterior's natural parameter, and the offset, where the likelihood is the ratio of two members' formulas."""
    return tuple(substitute(eta, update) for eta in prior.eta), prior.offset - substitute(prior.offset, update)


def merged_constants(likelihood: Derivation, prior: Derivation) -> Space:
    constants, others = likelihood.factorization.density.constants, prior.factorization.density.constants
    return constants + others.only(set(others.symbols) - set(constants.symbols))


def outside_span(term: sp.Expr, prior: Factorization) -> NotConjugate:
    return NotConjugate(
        f"The prior is not conjugate. The log-likelihood has a term in {term}, which is not a constant plus a linear "
        f"combination of the prior's statistics, {', '.join(map(str, prior.T))}. So the posterior is not in the "
        "prior's family. Leave the prior out, to have a conjugate one derived.",
        [symbol.name for symbol in prior.support.symbols if term.has(symbol)],
    )


def shortened(old: sp.Symbol, new: sp.Expr, region: Region) -> sp.Expr:
    """The shorter of two forms of a new value: as it stands, or as the old value and an increment."""
    return min(old + tidy(new - old, region), tidy(new, region), key=size)
