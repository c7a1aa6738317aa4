"""A closed quantile keeps its digits in a far tail."""

import math

import pytest
import sympy as sp
from scipy import stats

import symfam


@pytest.mark.parametrize(
    ("density", "domain", "a", "level", "exact"),
    [
        ("exp(-(x - a)^2/2)", "x in real", 1.5, 1e-30, stats.norm.ppf(1e-30, 1.5)),
        ("exp(-(x - a)^2/2)", "x in real", 1.5, 1 - sp.Rational(1, 10**300), stats.norm.isf(1e-300, 1.5)),
        ("exp(-(x - a)^2/2)", "x > 0", -40.0, 0.5, stats.truncnorm.ppf(0.5, 40, math.inf, -40)),
        ("x exp(-a x)", "x > 0", 1.5, 1e-200, stats.gamma.ppf(1e-200, 2) / 1.5),
        ("exp(-a x)", "0 < x < 1", 1.5, 1e-30, 1e-30 * -math.expm1(-1.5) / 1.5),
        ("(1 - x)^(a - 1)", "0 < x < 1", 1.5, 1e-20, 1e-20 / 1.5),
        ("exp(-a x)", "x in 0..oo", 1.0, 1 - sp.Rational(1, 10**30), 69),
    ],
)
def test_a_far_quantile(density, domain, a, level, exact):
    family = symfam.derive(density, domain)
    assert float(family.quantile(level).subs(family.parameters[0], a)) == pytest.approx(exact, rel=1e-11, abs=0)
    values = {family.parameters[0]: sp.Rational(a), sp.Symbol("q", real=True): sp.Rational(level)}
    assert float(family.quantile("q").subs(values)) == pytest.approx(exact, rel=1e-11, abs=0)


def test_a_far_quantile_is_still_a_formula():
    family = symfam.derive("exp(-a x)", "x > 0", "a > 0")
    (a,), found = family.parameters, family.quantile(1 - sp.Rational(1, 10**9))
    assert family.quantile("q") == -sp.log(1 - sp.Symbol("q", real=True)) / a
    assert sp.expand(found.doit() - sp.log(10**9) / a) == 0
    assert float(found.diff(a).subs(a, 1)) == pytest.approx(-math.log(1e9))
    assert sp.lambdify(a, found)(2.0) == pytest.approx(math.log(1e9) / 2)


@pytest.mark.parametrize(
    "source", [("(1 + x) exp(-a x)", "x > 0", "a > 0"), ("(1 - a/4)^x", "x in 0..oo", "0 < a < 4")]
)
def test_a_level_of_zero_that_comes_later_gives_the_lower_end(source):
    family = symfam.derive(*source)
    assert float(family.quantile("q").subs({family.parameters[0]: 2, sp.Symbol("q", real=True): 0})) == 0
