"""A mean over several variables as a chain of conditional means, for heavy tails, which cannot be tilted."""

from __future__ import annotations

import sympy as sp

from symfam.algebra.contents import cases_of
from symfam.algebra.convergence.parameter_sets import Stratum
from symfam.algebra.domains import Space
from symfam.algebra.evaluate.derivatives import Partial
from symfam.algebra.rewrite.tidy import tidy
from symfam.engine.partition.integration import Integrator
from symfam.engine.partition.weighted_integrals import UNSETTLED, Weighted, integral
from symfam.records.derivation import Conditional, Derivation, StandardLaw


def mean_by_conditioning(weight: sp.Expr, derivation: Derivation, within: Stratum) -> Weighted:
    """E[weight] on a part of the natural space.

    A weight of both signs has a mean only if its absolute value has one. Under a normal law that is, within a
    constant factor, the root of its mean square, which therefore decides.
    """
    support, links = derivation.factorization.support, derivation.chain
    if len(links) < 2 or support.condition is not sp.true:
        return UNSETTLED
    region = Integrator(derivation.natural, derivation.factorization.density.constants).region(within, support)
    square = None if region.sign(weight) else weight**2
    for count in range(len(links), 1, -1):
        chain = links[:count]
        if weight.has(chain[-1].variable) or (square is not None and square.has(chain[-1].variable)):
            is_normal = isinstance(law := chain[-1].law, StandardLaw) and law.name == "normal"
            if square is not None and not (is_normal and weight.is_polynomial(chain[-1].variable)):
                return UNSETTLED
            means = [_conditional_mean(g, chain, derivation, within) for g in (weight, square) if g is not None]
            if any(mean.value is None or mean.finite is not sp.true for mean in means):
                return UNSETTLED
            weight, square = means[0].value, None if square is None else means[1].value
            if weight.has(sp.hyper, Partial):  # No row of the table takes these, and their tails are slow to examine.
                return UNSETTLED
    found = _conditional_mean(weight, links[:1], derivation, within)
    if square is None:
        return found
    finite = _conditional_mean(sp.sqrt(square), links[:1], derivation, within, False).finite
    if finite is sp.true or found.finite is sp.true or found.otherwise is sp.nan or len(links) > 2:
        return Weighted(found.value, finite, sp.nan)
    # By Markov's inequality, this bounds the part of the weight whose sign is not that of its conditional mean.
    stray = sp.factor(square - weight**2) ** sp.Rational(5, 2) / sp.factor(square) ** 2
    rules = _conditional_mean(stray, links[:1], derivation, within, False)
    ends = [(end, where & rules.finite) for end, where in cases_of(found.otherwise) if rules.settled]
    return Weighted(found.value, finite, sp.Piecewise(*ends, (sp.nan, True)))


def marginal_kernel(log_kernel: sp.Expr, kept: Space, derivation: Derivation) -> sp.Expr | None:
    """The kernel with the other variables integrated out in closed form, which spares a nested quadrature."""
    factorization = derivation.factorization
    others = factorization.support.only(set(factorization.support.symbols) - set(kept.symbols))
    if not (kept.entries and others.entries) or factorization.support.condition is not sp.true:
        return None
    integrator = Integrator(derivation.natural, factorization.density.constants + kept)
    found = integral(sp.S.One, log_kernel, others, derivation.interior, integrator)
    return found.value if found.finite is sp.true else None


def _conditional_mean(
    weight: sp.Expr, chain: tuple[Conditional, ...], derivation: Derivation, within: Stratum, closed: bool = True
) -> Weighted:
    """Over the last variable of the chain, with those before it as constants."""
    factorization, link = derivation.factorization, chain[-1]
    earlier = factorization.support.only(other.variable for other in chain[:-1])
    integrator = Integrator(derivation.natural, factorization.density.constants + earlier)
    own = factorization.support.only([link.variable])
    top = integral(weight, within.on(link.log_kernel), own, within, integrator, closed)
    bottom = integral(sp.S.One, within.on(link.log_kernel), own, within, integrator, closed)
    if top.value is None or bottom.value is None:
        return Weighted(None, top.finite, top.otherwise, settled=top.settled)
    return Weighted(tidy(top.value / bottom.value, integrator.region(within, Space())), top.finite, top.otherwise)
