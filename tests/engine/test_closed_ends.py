"""A constant that is declared with a closed end can be used there, or is left out of the space."""

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy import stats

import symfam


def admits(family, **values):
    symbols = {symbol.name: symbol for symbol in (*family.parameters, *family.constants)}
    return bool(family.parameter_space.subs({symbols[name]: sp.S(value) for name, value in values.items()}))


def test_a_series_has_a_radius_where_its_factorials_are_gone():
    # The central binomial coefficients sum to 1/sqrt(1 - 4t).
    family = symfam.derive("t^x binomial(2x, x) / x!^n", "x in 0..oo", "t > 0", "n >= 0")
    assert [admits(family, t=t, n=n) for t, n in (("1/5", 0), ("1/4", 0), (9, "1/9"))] == [True, False, True]


def test_two_ends_may_matter_only_together():
    family = symfam.derive("x^a exp(-c x - d x^2)", "x > 1", "a in real", "c, d >= 0")
    assert [admits(family, a=0, c=c, d=d) for c, d in ((0, 1), (1, 0), (0, 0))] == [True, True, False]
    assert admits(family, a=-2, c=0, d=0)


def test_a_boundary_that_belongs_only_at_the_end_leaves_regularity_open():
    assert symfam.derive("x^a exp(-c x) / log(x)^2", "x > 2", "a in real", "c >= 0").regular is None


def test_an_end_that_changes_nothing_is_not_mentioned():
    assert symfam.derive("exp(t x - x^2 - c x^4)", "x in real", "t in real", "c >= 0").natural_space is sp.true


def test_an_end_with_a_larger_space_is_named():
    # Without its slow component, the mixture can be tilted up to the rate of the fast one.
    mixture = symfam.derive("(w exp(-x) + (1 - w) exp(-3x)) exp(t x)", "x > 0", "t in real", "w in [0, 1]")
    [remark] = [line for line in str(mixture).splitlines() if "larger" in line]
    assert "w = 0" in remark and "eta < 3" in remark
    assert admits(mixture.given(w=0), t=2)
    # The tail is 1/x, but x^-3 at c = 0, where t = 0 then belongs.
    assert symfam.derive("exp(t x) (1 + c x^2)/(1 + x)^3", "x > 0", "t in real", "c >= 0").regular is None


def test_a_window_that_starts_at_zero():
    family = symfam.derive("x^a", "c < x < 3", "a in real", "c >= 0")
    assert (admits(family, a=-2, c=0), admits(family, a=-2, c=1)) == (False, True)
    code, law, q = family.numeric(), stats.powerlaw(3, scale=3), np.array([1e-9, 0.3, 0.9])
    assert_allclose(code.ppf(q, 2, 0), law.ppf(q), rtol=1e-12)
    assert_allclose(code.sf(q, 2, 0), law.sf(q), rtol=1e-12)
    assert stats.kstest(code.sample(2, 0, size=500, rng=1), law.cdf).pvalue > 0.01


def test_an_end_at_which_the_closed_form_fails_is_left_to_given():
    family = symfam.derive("exp(t x - c x^2)", "0 < x < 3", "t in real", "c >= 0")
    assert not admits(family, t=1, c=0)
    assert not family.A.has(sp.I)
    exponential = family.given(c=0)
    assert float(exponential.A.subs(exponential.natural[0], 1)) == pytest.approx(np.log(np.expm1(3)))


def test_a_model_keeps_such_an_end():
    code = symfam.model("exp(-b x)/(1 + c x)", "x > 0", ["b > 0", "c >= 0"]).numeric()
    assert code.logpdf(1.5, b=2, c=0) == pytest.approx(stats.expon.logpdf(1.5, scale=0.5))


def test_a_whole_order_at_which_the_leading_term_vanishes():
    # Near zero I(n, x) is of the size x^n, but I(-1, x) = I(1, x).
    family = symfam.derive("x^a/(x^9 + besseli(n, x)^2)", "0 < x < 1", "a in real", "-3/2 < n < 1")
    assert [admits(family, a=a, n=n) for a, n in ((0, "-9/10"), (0, -1), (2, -1))] == [True, False, True]
