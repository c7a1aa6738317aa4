"""Densities with many rows, variables or orders, which take routes of their own, against sums and integrals."""

import itertools
import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import special, stats
from sympy import stats as random_variables

import symfam
from symfam.algebra.analyze.roots import invert
from symfam.algebra.domains import Integers, Reals, Space
from symfam.algebra.regions.region import Region

LINE, HALF_LINE = "(-oo, oo)", "(0, oo)"


def at(expr, **values):
    return np.array(expr.xreplace({s: sp.Rational(str(values[s.name])) for s in expr.free_symbols}).evalf(), float)


@pytest.mark.parametrize(
    ("n", "domain", "values", "base", "weight"),
    [
        (16, "{-1, 1}", (-1, 1), "1", lambda s: 1),
        (7, "0..2", (0, 1, 2), "(1 + s0*s3)", lambda s: 1 + s[0] * s[3]),
        (5, "{-1/2, 0, 3/2}", (-0.5, 0, 1.5), "(2 + s1)", lambda s: 2 + s[1]),
    ],
)
def test_a_ring_has_the_sums_of_a_listing(n, domain, values, base, weight):
    terms = " + ".join(f"J*s{k}*s{(k + 1) % n} + b*s{k}" for k in range(n))
    family = symfam.derive(f"{base}*exp({terms})", {f"s{k}": domain for k in range(n)}, {"J": LINE, "b": LINE})
    s = np.array([*itertools.product(values, repeat=n)]).T
    mass = weight(s) * np.exp(0.3 * (s * np.roll(s, 1, 0)).sum(0) - 0.2 * s.sum(0))
    p = mass / mass.sum()
    assert family.proved
    assert at(family.log_mass, J=0.3, b=-0.2) == pytest.approx(np.log(mass.sum()), rel=1e-12)
    assert at(family.expectation("s0*s2 + log(3 + s1)"), J=0.3, b=-0.2) == pytest.approx(
        p @ (s[0] * s[2] + np.log(3 + s[1])), rel=1e-12
    )
    if n < 10:
        assert at(family.entropy, J=0.3, b=-0.2) == pytest.approx(stats.entropy(p), rel=1e-12)


def test_a_long_table_is_proved_and_inverted():
    n = 16
    rows = "".join(f"(w{k}, Eq(x, {k})), " for k in range(1, n))
    family = symfam.derive(f"Piecewise({rows}(1, True))", f"x in 1..{n}", {f"w{k}": HALF_LINE for k in range(1, n)})
    assert family.proved and family.order == n - 1
    x = np.repeat(np.arange(1, n + 1), np.arange(1, n + 1))
    assert list(family.fit(x).parameters.values()) == pytest.approx(np.arange(1, n) / n)


def test_many_shares_of_a_whole_come_back_from_eta():
    n = 10

    def rest(k):
        return "1" + "".join(f" - p{j}" for j in range(1, k))

    density = " * ".join(f"p{k}^KroneckerDelta(x, {k})" for k in range(1, n)) + f" * ({rest(n)})^KroneckerDelta(x, {n})"
    family = symfam.derive(density, f"x in 1..{n}", {f"p{k}": f"(0, {rest(k)})" for k in range(1, n)})
    assert family.proved and family.normalized
    x = np.repeat(np.arange(1, n + 1), np.arange(1, n + 1))
    assert list(family.fit(x).parameters.values()) == pytest.approx(np.arange(1, n) / len(x))


def test_rows_are_ruled_out_only_by_what_is_given():
    x, y = sp.symbols("x y", real=True)
    rows = Region(Space(((x, Integers(sp.S.One, sp.S(12))),)))
    late = rows.where(sp.And(*(sp.Ne(x, k) for k in range(1, 11))))
    assert [late.truth(c) for c in (x > 10, sp.Eq(x, 3), sp.Eq(x, 11), x < sp.S(23) / 2)] == [True, False, None, None]
    assert late.signs(x - 10) == {1} and late.signs(x - 11) >= {0, 1}
    tied = late.with_symbol(y, Reals(sp.S.Zero, sp.S.One)).where(x + y > 12)
    assert tied.truth(sp.Eq(x, 11)) is not True and tied.truth(sp.Eq(x, 12)) is not False


def test_a_normal_chain_has_the_inverse_of_its_precision():
    terms = "(x0 - 2)^2 + (x1 - r*x0)^2 + (x2 - r*x1)^2"
    family = symfam.derive(f"exp(-({terms})/(2*v))", {f"x{k}": LINE for k in range(3)}, {"r": LINE, "v": HALF_LINE})
    steps = np.linalg.inv(np.eye(3) - 0.7 * np.eye(3, k=-1))
    assert at(family.mean, r=0.7, v=3).ravel() == pytest.approx(2 * steps[:, 0])
    assert at(family.variance, r=0.7, v=3) == pytest.approx(3 * steps @ steps.T)


def test_a_high_moment_is_that_of_the_distribution():
    family = symfam.derive("exp(-b*x) x^a", "x > 0", ["a > 0", "b > 0"])
    line = next(i for i, statistic in enumerate(family.T) if statistic.is_Symbol)
    moment = family.in_parameters(family.moment(*[line] * 20))
    assert at(moment, a=1.5, b=3) == pytest.approx(special.poch(2.5, 20) / 3**20, rel=1e-12)
    mixed = family.in_parameters(family.moment(*[line] * 5, *[1 - line] * 3))
    integral = mpmath.quad(lambda x: x**6.5 * mpmath.log(x) ** 3 * mpmath.exp(-3 * x), [0, 1, 5, mpmath.inf])
    assert at(mixed, a=1.5, b=3) == pytest.approx(float(integral) * 3**2.5 / math.gamma(2.5), rel=1e-10)


def test_a_bessel_function_of_high_order_normalizes():
    family = symfam.load("generalized-inverse-gaussian").given(p=sp.Rational(201, 2))
    value = at(family.pdf, x=60, a=3, b=3)
    assert value == pytest.approx(stats.geninvgauss.pdf(60, 100.5, 3), rel=1e-9)


def test_a_density_that_is_a_sum_of_growing_length_gets_a_verdict():
    verdict = symfam.check(random_variables.Hermite("X", sp.Symbol("a", positive=True), 2))
    assert verdict.kind == "not-exponential"


def test_a_mixture_has_the_moments_of_its_components():
    bells = "exp(-(x - m)^2/2)/4 + 3*exp(-x^2/8)/8"
    model = symfam.model(bells, {"x": LINE}, {"m": LINE})
    assert at(model.mean, m=3) == pytest.approx(3 / 4)
    assert at(model.variance, m=3) == pytest.approx(10 / 4 + 3 - 9 / 16)


@pytest.mark.parametrize("scale", ["s", "(s + exp(-(s - 40)^2))"])
def test_a_scale_goes_unsearched_only_if_it_cannot_matter(scale):
    density = f"exp(-((x - m)/s)^2/2) * erfc(-a*(x - m)/s/sqrt(2)) / ({scale}*sqrt(2*pi))"
    pdf = symfam.model(density, {"x": LINE}, {"m": LINE, "s": HALF_LINE, "a": "(1, 2)"}).pdf
    assert at(pdf, x=30, m=1, s=40, a=1.5) == pytest.approx(stats.skewnorm.pdf(30, 1.5, 1, 40), rel=1e-9)


def test_a_heap_far_out_has_a_variance():
    family = symfam.derive("exp(a x + 80 [x == 100])", "x in 0..oo", "a < 0")
    x = np.arange(400)
    weights = np.exp(-0.8 * x + 80 * (x == 100))
    assert family.numeric().variance(a=-0.8) == pytest.approx(np.cov(x, aweights=weights, ddof=0), rel=1e-9)


def test_a_quadratic_with_steep_exponentials_is_solved():
    """As polynomials in exp(a), exp(b) and exp(c), the coefficients have degrees that SymPy factors only slowly."""
    a, b, c, x = sp.symbols("a b c x", real=True)
    coefficients = (
        sp.exp(40 * a + 20 * b) - c * sp.exp(20 * b) + 1,
        (a + b) * sp.exp(50 * a) - (a + c) * sp.exp(20 * a + 40 * b) + b * sp.exp(20 * c),
        a * sp.exp(40 * b + 20 * c) - c * sp.exp(20 * a),
    )
    roots = invert(sum(value * x**k for k, value in zip((2, 1, 0), coefficients, strict=True)), 0, x)
    expected = np.roots([at(value, a=0.01, b=0.02, c=0.05) for value in coefficients])
    assert sorted(at(root, a=0.01, b=0.02, c=0.05) for root in roots) == pytest.approx(sorted(expected), rel=1e-10)
