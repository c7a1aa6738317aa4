"""Densities with a part that leaves the range or the resolution of floats, where the law itself is ordinary."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import symfam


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
