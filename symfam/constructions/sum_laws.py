"""The law of a sum of n independent copies, for the standard laws that are closed under addition."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import sympy as sp

from symfam.algebra.domains import Domain, Integers, Reals, Space
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import enumerate_points, simple_points
from symfam.algebra.rewrite.logarithms import exponential, log_gamma
from symfam.algebra.rewrite.tidy import tidy
from symfam.algebra.steps import Statement, say
from symfam.records.derivation import Derivation, StandardLaw

ZERO = sp.S.Zero
Law = tuple[Domain, sp.Expr]
"""Where the sum u ranges, and its log-density."""


class Measure(NamedTuple):
    support: Space
    h: sp.Expr
    reason: Statement


def _normal(u: sp.Expr, n: sp.Expr, mean: sp.Expr, sd: sp.Expr) -> Law:
    return Reals(), -((u - n * mean) ** 2) / (2 * n * sd**2) - sp.log(2 * sp.pi * n * sd**2) / 2


def _gamma(u: sp.Expr, n: sp.Expr, shape: sp.Expr, rate: sp.Expr) -> Law:
    return Reals(ZERO), n * shape * sp.log(rate) + (n * shape - 1) * sp.log(u) - rate * u - log_gamma(n * shape)


def _inverse_gaussian(u: sp.Expr, n: sp.Expr, p: sp.Expr, a: sp.Expr, b: sp.Expr) -> Law | None:
    kernel = n * sp.sqrt(a * b) - (a * u + n**2 * b / u) / 2
    return (Reals(ZERO), kernel + (sp.log(n**2 * b / (2 * sp.pi)) - 3 * sp.log(u)) / 2) if 2 * p == -1 else None


def _poisson(u: sp.Expr, n: sp.Expr, mean: sp.Expr) -> Law:
    return Integers(ZERO), u * sp.log(n * mean) - n * mean - sp.log(sp.factorial(u))


def _binomial(u: sp.Expr, n: sp.Expr, trials: sp.Expr, p: sp.Expr) -> Law:
    ways = sp.log(sp.binomial(n * trials, u))
    return Integers(ZERO, n * trials), ways + u * sp.log(p) + (n * trials - u) * sp.log(1 - p)


def _negative_binomial(u: sp.Expr, n: sp.Expr, r: sp.Expr, q: sp.Expr) -> Law:
    ways = log_gamma(u + n * r) - log_gamma(n * r) - sp.log(sp.factorial(u))
    return Integers(ZERO), ways + u * sp.log(q) + n * r * sp.log(1 - q)


_CLOSED: dict[str, Callable[..., Law | None]] = {
    "normal": _normal,
    "gamma": _gamma,
    "generalized_inverse_gaussian": _inverse_gaussian,
    "poisson": _poisson,
    "binomial": _binomial,
    "negative_binomial": _negative_binomial,
}


def summed(
    single: Derivation, base: Derivation, t: Sequence[sp.Symbol], n: sp.Expr, constants: Space
) -> Measure | None:
    """The base measure of the total of T, where T is affine in a standard variable, or is a normal one and its square.

    It is read off one member: its density, divided by exp(eta . t - n A) with the eta and A of `base`.
    That is `single`, or the family whose statistic `single` is the law of.
    """
    factored = single.factorization
    members = simple_points(single.parameters, 1)
    law = _standard(single)
    if not (law and members and base.closed_form):
        return None
    eta = [value.xreplace(members[0]) for value in factored.eta]
    arguments = [value.xreplace(dict(zip(single.natural, eta, strict=True))) for value in law.arguments]
    found: tuple[Space, sp.Expr] | None
    if law.name == "normal" and (law.to_standard, law.to_standard**2) == factored.T:
        found = _with_squares(t, n, *arguments)
    else:
        found = _one_total(single, law, t[0], n, arguments) if factored.order == 1 else None
    if found is None:
        return None
    support, log_density = found
    log_h = log_density - (sp.Add(*map(sp.Mul, base.factorization.eta, t)) - n * base.B).xreplace(members[0])
    reason = say("It is a convolution power of the old one, read off a standard law that is closed under addition.")
    return Measure(support, exponential(tidy(log_h, Region(constants + support))), reason)


def _standard(single: Derivation) -> StandardLaw | None:
    """A variable with two values is a Bernoulli one."""
    factored = single.factorization
    if len(factored.support.entries) > 1:
        return None
    points = enumerate_points(factored.support, 2) or []
    if len(points) < 2:
        return next((link.law for link in single.chain if isinstance(link.law, StandardLaw)), None)
    [statistic], weights = factored.T, [sp.exp(factored.kernel(single.natural).xreplace(at)) for at in points]
    low, high = (statistic.xreplace(at) for at in points)
    return StandardLaw("binomial", (sp.S.One, weights[1] / sum(weights)), (statistic - low) / (high - low), ZERO, True)


def _one_total(
    single: Derivation, law: StandardLaw, t: sp.Symbol, n: sp.Expr, arguments: Sequence[sp.Expr]
) -> tuple[Space, sp.Expr] | None:
    factored = single.factorization
    [statistic], [x] = factored.T, factored.support.symbols
    region = Region(factored.density.constants + factored.support)
    slope = tidy(law.to_standard.diff(x) / statistic.diff(x), region)
    shift = tidy(law.to_standard - slope * statistic, region)
    if law.name not in _CLOSED or slope.has(x, sp.nan) or shift.has(x) or not (side := region.sign(slope)):
        return None
    if (found := _CLOSED[law.name](n * shift + slope * t, n, *arguments)) is None:
        return None
    domain, log_density = found
    ends = [side * end if end.is_infinite else (end - n * shift) / slope for end in domain.bounds][::side]
    if not domain.discrete:
        return Space(((t, Reals(*ends)),)), log_density + sp.log(side * slope)
    step = side / slope
    if not (step.is_Integer and (n * shift / slope).is_integer):
        return None
    return Space(
        ((t, Integers(*ends)),), sp.Eq(sp.Mod(t + n * shift / slope, step), 0) if step > 1 else sp.true
    ), log_density


def _with_squares(t: Sequence[sp.Symbol], n: sp.Expr, mean: sp.Expr, sd: sp.Expr) -> tuple[Space, sp.Expr]:
    """The squared deviations from the average are a gamma variable, independent of the average."""
    total, squares = t
    deviations = _gamma(squares - total**2 / n, n - 1, sp.S.Half, 1 / (2 * sd**2))[1]
    return Space(((total, Reals()), (squares, Reals(total**2 / n)))), _normal(total, n, mean, sd)[1] + deviations
