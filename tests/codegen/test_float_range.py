"""Densities with a part that leaves the range or the resolution of floats, where the law itself is ordinary."""

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy import stats

import symfam
from symfam.codegen.passes.stable import stabilized
from symfam.runtime.precision import functions
from symfam.runtime.precision.wide_range import _Ranged


def test_a_case_that_overflows_keeps_its_mass():
    code = symfam.model("p [x==0] + (1-p) l^x exp(-l)/x!", "x in 0..oo", ["0<p<1", "l>0"]).numeric()
    assert_allclose(code.cdf([0, 2000], p=0.3, l=2000), 0.3 + 0.7 * stats.poisson.cdf([0, 2000], 2000), 1e-9)
    assert code.ppf(0.2, p=0.3, l=1e9) == 0


def test_mass_is_found_past_the_underflow_of_a_factor():
    code = symfam.model("(a/b)^(x/2) besseli(|x|, 2 sqrt(a b))", "x in integers", ["a>0", "b>0"]).numeric()
    assert_allclose(code.variance(a=[3, 1000], b=1e-3), [3.001, 1000.001], 1e-9)


def test_tiny_terms_are_no_hole_in_the_support():
    stated = "q^(x^b) - q^((x+1)^b)", "x in 0..oo", ["0<q<1", "b>0"]
    assert symfam.check(*stated).kind != "support-varies"


@pytest.mark.parametrize(("u", "s"), [(0.3, 1e17), (-1e16, 1e8), (3e30, 1e15), (1e200, 1e200)])
def test_draws_from_a_sliver_of_a_normal(u, s):
    code = symfam.derive("exp(-(x-u)^2/(2 s^2))", "0<x<1", ["u in real", "s>0"]).numeric()
    slope = u / s / s
    draws = code.sample(u=u, s=s, size=2000, rng=0)
    assert stats.kstest(draws, lambda x: np.expm1(slope * x) / np.expm1(slope)).pvalue > 1e-3


@pytest.mark.parametrize(
    ("density", "theta", "x", "below"),
    [
        ("x^(a-1)/(1+x^a)^(b+1)", (1000, 1e-3), 3, 2 / 3),
        ("x^(-a-1) exp(-b/x)", (1e-3, 1e-200), 1e200, 0.60166),
        ("x^(a-1) exp(-b x)", (1e-3, 1e-200), 1e-200, 0.39834),
        ("x^(a b-1) exp(-x^a)", (1000, 1e-3), 0.2, 0.20012),
        ("x^(a b-1)/(1+x^a)^(2b)", (1000, 1e-3), 5, 0.9),
        ("x^(2a-1) exp(-b x^2)", (1e-3, 1), 1e-250, 0.31641),
    ],
)
def test_draws_whose_standard_variable_leaves_the_floats(density, theta, x, below):
    draws = symfam.model(density, "x>0", ["a>0", "b>0"]).numeric().sample(*theta, size=10_000, rng=0)
    assert np.mean(draws <= x) == pytest.approx(below, abs=0.02)


def test_a_point_between_a_computed_end_and_its_float():
    code = symfam.model("(1-k x/s)^(1/k-1)", "0<x<s/k", ["k>0", "s>0"]).numeric()
    x, k = np.array([1 / 3, 0.1, 0.25, np.inf]), np.array([3, 10, 4, 3])  # 1 - 3 x is 2**-54, and 0.1 is too large
    assert_allclose(code.sf(x, k, 1), [2**-18, 0, 0, 0], 1e-10)
    assert_allclose(code.pdf(x, k, 1), [2**36, 0, 0, 0], 1e-10)
    code = symfam.model("(x-u+s)^(a-1) exp(-x)", "x>u-s", ["a>0", "u in real", "s>0"]).numeric()
    assert_allclose(code.cdf(1, a=0.1, u=1, s=1e-30), stats.gamma.cdf(1e-30, 0.1), 1e-10)


@pytest.mark.parametrize("a", [0.3, 70, 120])
def test_the_shape_of_listed_outcomes_whose_variance_underflows(a):
    code = symfam.derive("exp(a x)", "x in {-0.5, 0.1, 0.3, 7}", "a in R").numeric()
    with mp.workdps(500):
        weights = {x: mp.exp(a * x) for x in map(mp.mpf, ("-0.5", "0.1", "0.3", "7"))}
        total = sum(weights.values())
        mean = sum(w * x for x, w in weights.items()) / total
        second, third, fourth = (sum(w * (x - mean) ** k for x, w in weights.items()) / total for k in (2, 3, 4))
    assert code.skewness(a) == pytest.approx(float(third / second**1.5), rel=1e-10)
    assert code.kurtosis(a) == pytest.approx(float(fourth / second**2 - 3), rel=1e-10)


def test_the_shape_of_a_variable_whose_powers_underflow():
    """At such rates the law is exponential, to far more digits than floats have."""
    code = symfam.derive("exp(-b x - x^3)", "x > 0", "b > 0").numeric()
    rates = [1e90, 1e130, 1e200]
    assert_allclose([code.skewness(rates), code.kurtosis(rates)], [[2] * 3, [6] * 3], 1e-10)


@pytest.mark.parametrize("text", ["x + sqrt(3 + x**2)", "1 + x/sqrt(3 + x**2)", "2*sqrt(1 + (x - 1)**2) + 2*x - 2"])
def test_a_root_that_cancels_in_a_tail_keeps_its_digits_in_floats(text):
    expr = sp.sympify(text, {"x": (x := sp.Symbol("x", real=True))})
    assert_allclose(sp.lambdify(x, stabilized(expr))(-1e12), float(expr.subs(x, -(10**12)).evalf(20)), 1e-13)


@np.errstate(all="ignore")
def test_a_function_at_its_limit_needs_no_mpmath_for_an_argument_that_overflows():
    x = _Ranged.lift(np.array([1e200, 1e290]))
    for function, limit in ((functions.expm1, -1), (functions.arctan, -np.pi / 2)):
        found = function(-(x * x)).rounded()
        assert (found.value == limit).all() and (found.error < 1e-14).all()


@pytest.mark.parametrize("at", [-1e12, -0.5, 0.0, 3.0, 1e12])
def test_a_difference_of_angles_keeps_its_digits_in_plain_floats(at):
    x = sp.Symbol("x", real=True)
    expr = sp.atan(5 * x + 5) - sp.atan(5 * x)
    assert_allclose(
        sp.lambdify(x, stabilized(expr), "numpy")(at), float(expr.subs(x, sp.Rational(at)).evalf(20)), 1e-13
    )
