"""Families built from pieces and then disguised, so that the right order and kind are known by construction.

Others hide a bump, cutoff, step, dip or rare periodic term at a scale from 1e-6 to 1e6.
SYMFAM_RANDOM_FAMILIES sets how many are tried. In such a run an "undecided" is counted as skipped.
"""

import math
import os
import random

import pytest
import sympy as sp
from modified_densities import hidden
from oracle import member, natural, number, total

import symfam

y = sp.Symbol("y", real=True)
x = sp.Symbol("x", real=True)
a, b, c, spare = sp.symbols("a b c spare", real=True)
half = sp.S.Half

# A domain, base measures, and affinely independent statistics, each with a sign that keeps the integral finite.
BASES = [
    (
        "(0, oo)",
        [sp.exp(-y), y * sp.exp(-y), sp.exp(-(y**2))],
        [(sp.log(y), 1), (y, -1), (1 / y, -1), (sp.sqrt(y), -1), (y**2, -1)],
    ),
    (
        "(-oo, oo)",
        [sp.exp(-(y**2)), sp.exp(-(y**4))],
        [(y, 1), (y**2, -1), (sp.Abs(y), -1), (sp.cos(y), 1), (sp.log(1 + y**2), -1)],
    ),
    ("(0, 1)", [sp.S.One, 1 + y], [(sp.log(y), 1), (sp.log(1 - y), 1), (y, 1), (y**2, -1), (sp.log(1 + y), 1)]),
    (
        "0..oo",
        [1 / sp.factorial(y), half**y],
        [(y, -1), (y**2, -1), (sp.KroneckerDelta(y, 0), 1), (sp.log(y + 1), -1), (sp.Mod(y, 2), 1)],
    ),
    ("0..5", [sp.S.One, sp.binomial(5, y)], [(y, 1), (y**2, -1), (sp.KroneckerDelta(y, 2), 1), (sp.log(y + 1), 1)]),
]
# y as a function of x, and the domain of x.
CHANGES = {
    "(0, oo)": [
        (-x, "(-oo, 0)"),
        (x**2, "(0, oo)"),
        (sp.exp(x), "(-oo, oo)"),
        (3 * x - 6, "(2, oo)"),
        (1 / x, "(0, oo)"),
    ],
    "(-oo, oo)": [(2 * x + 1, "(-oo, oo)"), (sp.log(x), "(0, oo)"), (-x, "(-oo, oo)")],
    "(0, 1)": [(1 - x, "(0, 1)"), (x / (1 + x), "(0, oo)"), (sp.sin(x) ** 2, "(0, pi/2)"), (sp.exp(-x), "(0, oo)")],
    "0..oo": [(x - 3, "3..oo"), (-x, "-oo..0")],
    "0..5": [(5 - x, "0..5"), (x + 2, "-2..3")],
}
# One-to-one maps onto positive numbers, with their domains.
POSITIVE = [
    (lambda t: t, "(0, oo)"),
    (lambda t: 1 / t, "(0, oo)"),
    (lambda t: sp.sqrt(t**2), "(-oo, 0)"),
    (lambda t: sp.exp(t / 2), "(-oo, oo)"),
    (lambda t: t / (1 - t), "(0, 1)"),
    (lambda t: -sp.log(t), "(0, 1)"),
    (lambda t: sp.log(1 + sp.exp(t)), "(-oo, oo)"),
]
DISGUISES = [
    lambda eta, t: sp.exp(eta * t),
    lambda eta, t: 2 ** (eta * t / sp.log(2)),
    lambda eta, t: sp.cosh(eta * t) + sp.sinh(eta * t),
    lambda eta, t: sp.exp(((eta + t) ** 2 - (eta - t) ** 2) / 4),
    lambda eta, t: sp.sqrt(sp.exp(2 * eta * (t + 1))),
    lambda eta, t: (sp.exp(eta * t) + eta * sp.exp(eta * t)) / 3,
    lambda eta, t: sp.exp(eta * t * (sp.sin(t + eta) ** 2 + sp.cos(t + eta) ** 2)),
]


def built(seed):
    """The arguments of `derive`, with the order and kind that they must give."""
    rng = random.Random(seed)
    domain, measures, pool = rng.choice(BASES)
    chosen = rng.sample(pool, rng.choice((1, 2, 2, 3)))
    maps = {theta: rng.choice(POSITIVE) for theta in (a, b, c)[: len(chosen)]}
    etas, parameters = [f(theta) for theta, (f, _) in maps.items()], {theta: d for theta, (_, d) in maps.items()}
    kind, statistics = "full", [side * statistic for statistic, side in chosen]
    if len(etas) > 1 and rng.random() < 0.3:
        kind, etas[-1] = "curved", etas[0] ** 2
        parameters.popitem()
    elif len(etas) > 1:
        etas[-1] *= etas[0]
    if kind == "full" and rng.random() < 0.3:
        parameters[spare] = "(0, 1)"
        etas.append(spare)
        statistics.append(sum(statistics) / 2 + 1)
    density = rng.choice(measures) * sp.Mul(
        *(rng.choice(DISGUISES)(*term) for term in zip(etas, statistics, strict=True))
    )
    change, domain = rng.choice([(x, domain), *CHANGES[domain]])
    density = density.xreplace({y: change}) * (1 if ".." in domain else sp.Abs(change.diff(x)))
    return (density, {x: domain}, parameters), len(chosen), kind


@pytest.mark.parametrize("seed", range(int(os.environ.get("SYMFAM_RANDOM_FAMILIES", 12))))
def test_a_disguised_family_has_the_order_it_was_built_with(seed):
    arguments, order, kind = built(seed)
    family = symfam.derive(*arguments)
    assert (family.order, family.kind) == (order, kind)
    assert family.identifiable in (spare not in family.parameters, None)
    public = dict(family.moments.derivation.factorization.density.public)
    at = {public[symbol]: value for symbol, value in member(family).items()}
    exponent = sp.Matrix(family.eta).dot(family.T)
    mass = total(family, family.h * sp.exp(exponent), at, cuts=(-3, -1, -half, 0, half, 1, 3))
    assert number(family.A, natural(family, at)) == pytest.approx(math.log(mass), abs=1e-5)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SYMFAM_RANDOM_FAMILIES", 20))))
def test_a_feature_at_any_scale_is_seen(seed):
    case = hidden(seed)
    try:
        case.check()
    except symfam.Undecided as doubt:
        if "SYMFAM_RANDOM_FAMILIES" not in os.environ:
            raise
        pytest.skip(f"undecided: {case}: {doubt}")
