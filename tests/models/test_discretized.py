"""Masses that are differences of a distribution function."""

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import symfam

COUNTS, WHOLE = "x in 0..oo", "x in -oo..oo"


@pytest.mark.parametrize(
    ("density", "support", "values", "parent"),
    [
        ("exp(-x^b/s) - exp(-(x+1)^b/s)", COUNTS, {"b": 2, "s": 9}, stats.weibull_min(2, scale=3)),
        ("5 (x+1)^-a - 5 (x+2)^-a", COUNTS, {"a": 2.5}, stats.lomax(2.5)),
        ("Phi((x+1)/s) - Phi(x/s)", WHOLE, {"s": 3}, stats.norm(0, 3)),
        ("atan((x+1)/s) - atan(x/s)", WHOLE, {"s": 3}, stats.cauchy(0, 3)),
    ],
)
def test_a_sum_that_telescopes_is_proved_and_has_its_cdf(density, support, values, parent):
    model = symfam.model(density, support, [f"{name} > 0" for name in values])
    assert not model.unproved
    assert not model.cdf.has(sp.Sum)
    at = {symbol: (values | {"x": 4})[symbol.name] for symbol in model.cdf.free_symbols}
    assert float(model.cdf.subs(at)) == pytest.approx(parent.cdf(5), rel=1e-12)
    assert float(model.pdf.subs(at)) == pytest.approx(parent.cdf(5) - parent.cdf(4), rel=1e-12)


@pytest.mark.parametrize(
    ("density", "reason"),
    [
        ("log(x + a + 1) - log(x + a)", "not integrable"),
        ("x^2 exp(-a x^2) - (x+1)^2 exp(-a (x+1)^2)", "negative"),
    ],
)
def test_differences_must_be_positive_and_have_a_limit(density, reason):
    with pytest.raises(symfam.InvalidDensity, match=reason):
        symfam.model(density, COUNTS, "a > 0")


def test_masses_that_cancel_far_out_do_not_stop_a_sum():
    code = symfam.model("(1 - exp(-b(x+1)))^(5/2) - (1 - exp(-b x))^(5/2)", COUNTS, "b > 0").numeric()
    assert code.mean(0.25) == pytest.approx(stats.exponweib(2.5, 1, scale=4).sf(np.arange(1, 400)).sum(), rel=1e-10)


def test_a_climb_that_floats_stop_is_not_taken_for_a_limit():
    """The incomplete gamma function overflows at a shape of 172."""
    model = symfam.model("(lowergamma(a, x+1) - lowergamma(a, x))/gamma(a)", COUNTS, "a > 0")
    x = np.array([371, 395, 402, 430])

    def loglik(a):
        return np.log(stats.gamma.cdf(x + 1, a) - stats.gamma.cdf(x, a)).sum()

    fit = model.fit(x)
    assert fit.loglik == pytest.approx(loglik(a := fit.parameters["a"]), rel=1e-10)
    assert loglik(a - 0.01) < fit.loglik > loglik(a + 0.01)


def test_counts_of_gamma_waiting_times_telescope_on_evidence_of_their_sign():
    density = "lowergamma(2x, t)/gamma(2x) - lowergamma(2x + 2, t)/gamma(2x + 2)"
    model = symfam.model(density, "x in 1..oo", "t > 0")
    assert model.unproved and not model.cdf.has(sp.Sum)
    at = {symbol: {"x": 3, "t": 8}[symbol.name] for symbol in model.cdf.free_symbols}
    assert float(model.cdf.subs(at)) == pytest.approx(1 - stats.gamma.cdf(8, 8) / stats.gamma.cdf(8, 2), rel=1e-12)
