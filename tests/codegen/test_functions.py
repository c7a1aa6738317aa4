"""Each function is as accurate, in float64 and in double-double, as the error bounds assume."""

import numpy as np
import pytest
from mpmath import mp

import symfam
from symfam.codegen.backends.python import layout
from symfam.runtime.linalg import special
from symfam.runtime.precision import balls, functions, higher_functions
from symfam.runtime.precision.balls import _Ball, _Precise, _precision
from symfam.runtime.precision.double_double import _Double
from symfam.runtime.precision.wide_digits import _DOUBLE_FORMS, _Wide

RNG = np.random.default_rng(0)
COUNT = 60


def decades(low, high, signed=False):
    return 10 ** RNG.uniform(low, high, COUNT) * (RNG.choice([-1, 1], COUNT) if signed else 1)


CASES = {
    "exp": [decades(-12, 2.8, signed=True)],
    "expm1": [decades(-20, 2.8, signed=True)],
    "log": [np.r_[decades(-200, 200)[:30], 1 + decades(-14, -0.3, signed=True)[:30]]],
    "log1p": [np.r_[decades(-30, 30)[:30], -decades(-20, -0.01)[:30]]],
    "sqrt": [decades(-200, 200)],
    "sin": [decades(-3, 1.3, signed=True)],
    "cos": [decades(-3, 1.3, signed=True)],
    "logaddexp": [decades(-2, 2, signed=True), decades(-2, 2, signed=True)],
    "softplus": [decades(-5, 2.5, signed=True)],
    "log1mexp": [-decades(-12, 2.5)],
    "bessel_ratio": [decades(-1, 2), decades(-6, 14)],
    "log_bessel": [decades(-1, 2), decades(-6, 14)],
    "expit": [decades(-5, 2.5, signed=True)],
    "gamma": [decades(-5, 2.2)],
    "gammaln": [np.r_[decades(-15, 15)[:30], decades(-1, 1.5)[:30]]],
    "digamma": [np.r_[decades(-15, 15)[:30], decades(-1, 1.5)[:30]]],
    "trigamma": [decades(-8, 12)],
    "log_factorial": [np.floor(decades(0, 6))],
    "zeta": [1 + decades(-6, 2)],
    "erfc": [decades(-2, 1.4, signed=True)],
    "log_ndtr": [decades(-2, 3, signed=True)],
    "exp1": [decades(-3, 2.5)],
    "i0e": [decades(-5, 9)],
    "i1e": [decades(-5, 9)],
    "ive": [decades(-2, 1.7), decades(-2, 4)],
    "kve": [decades(-2, 1.7, signed=True), decades(-2, 3)],
    "log_kve": [decades(0, 5, signed=True), np.r_[decades(-200, 0)[:20], decades(-2, 12)[:40]]],
    "lower_gamma": [decades(-2, 2), decades(-1, 2)],
    "upper_gamma": [decades(-2, 2), decades(-1, 2)],
    "lambertw": [np.r_[decades(-20, 20)[:30], decades(-14, -0.5)[:30] - np.exp(-1)]],
    "power": [decades(-3, 3), decades(-2, 1, signed=True)],
}


def form(name):
    return (vars(balls) | vars(functions) | vars(higher_functions) | vars(special))[name]


def worst_ratio(function, kind, arguments):
    """The largest error, as a share of the bound that comes with the value."""
    with _precision(300), np.errstate(all="ignore"):
        found = kind.apply(function, *map(kind.lift, arguments))
        value = found.value if kind is _Wide else _Double(found.value, 0 * found.value)
        truths = [_Precise.apply(function, *point).value for point in zip(*arguments, strict=True)]
        errors = [abs(truth - high - low) for truth, high, low in zip(truths, value.high, value.low, strict=True)]
    return np.max(np.array(errors, float) / found.error)


@pytest.mark.parametrize("name", CASES)
def test_float_error_is_within_its_bound(name):
    assert worst_ratio(form(name), _Ball, CASES[name]) <= 1


@pytest.mark.parametrize("name", [name for name in CASES if form(name).plain in _DOUBLE_FORMS])
def test_double_double_error_is_within_its_bound(name):
    assert worst_ratio(form(name), _Wide, CASES[name]) <= 1


@pytest.mark.parametrize("n", [1, 2])
@pytest.mark.parametrize(("order", "z"), [(0.3, 0.01), (-2.5, 1.5), (40.5, 7.0), (1.25, 3e4)])
def test_derivative_of_bessel_k_in_its_order(n, order, z):
    with mp.workdps(30):
        truth = mp.diff(lambda v: mp.besselk(v, z), order, n) * mp.exp(z)
    assert higher_functions._kve_partial(n, order, z) == pytest.approx(float(truth), rel=1e-13)


@pytest.mark.parametrize(("s", "z"), [(2.5, 0.8), (-1.5, 0.9), (2 + 1e-9, 0.95), (0.3, 0.99), (-30, 0.5)])
def test_two_series_for_the_polylogarithm_agree(s, z):
    for n in (0, 2):
        assert higher_functions._polylog_partial(n, s, z) == pytest.approx(
            higher_functions._any_polylog(n, s, z), rel=2e-15
        )


@pytest.mark.parametrize(("order", "z"), [(100, 1000), (150.5, 1e7), (3000, 1200)])
def test_bessel_i_of_large_order_in_many_digits(order, z):
    with mp.workprec(200):
        truth = mp.besseli(order, z, maxterms=10**5) * mp.exp(-z)
        assert abs(higher_functions._precise_ive(mp, mp.mpf(order), mp.mpf(z)) / truth - 1) < 1e-58


@pytest.mark.parametrize(("order", "z"), [(0.25, 1e-30), (250.5, 1.8), (-2.5, 0.3), (0.75, 1e12)])
def test_bessel_k_in_many_digits(order, z):
    with mp.workprec(200):
        truth = mp.besselk(order, z) * mp.exp(z)
        assert abs(higher_functions._precise_kve(mp, mp.mpf(order), mp.mpf(z)) / truth - 1) < 1e-58


def test_a_long_condition_is_broken_into_lines_that_mean_the_same():
    total = " + ".join(f"value_{k}" for k in range(30))
    source = f"holds = bool(\n    (value_0 < 1) & ({total} > 400),\n)"
    values = {f"value_{k}": k for k in range(30)}
    exec(layout.wrapped(source), values)
    assert values["holds"] is True
    assert layout.wrapped(source) != source


def test_trigamma_keeps_its_bound_on_long_arrays_and_single_numbers():
    z = np.r_[np.geomspace(1e-8, 1e12, 100), np.linspace(0.1, 12, 100)]
    with mp.workdps(30):
        truth = [float(mp.psi(1, value)) for value in z]
    for found in (functions.trigamma(z), [*map(functions.trigamma, z)]):
        np.testing.assert_allclose(found, truth, rtol=functions.trigamma.ulps * 2.0**-54)


@pytest.mark.parametrize("t", [1e-19, 1e-6, 0.7, 38.0, 41.0, 740.0, 1e4])
def test_exponentials_of_single_numbers_do_not_underflow_unseen(t):
    module = symfam.derive("exp(-t*x)/x", {"x": "1..oo"}, {"t": "(0, oo)"}).numeric()
    with mp.workdps(60):
        truth = -mp.log(-mp.log1p(-mp.exp(-t))) - 2 * t - mp.log(2)
    assert module.logpdf(2, t) == pytest.approx(float(truth), rel=1e-10)


@pytest.mark.parametrize(("z", "s", "a"), [(1, 40, 1001), (1, 30, 20), (0.5, 40, 1001), (0.9, 3.5, 1e6), (-1, 300, 3)])
def test_a_tiny_zeta_or_lerch_sum_keeps_its_digits(z, s, a):
    with _precision(64) as ctx:
        terms = [ctx.mpf(z) ** k * ctx.mpf(k + a) ** -s for k in range(2500)]
        found = higher_functions.lerchphi.precise(ctx, *map(ctx.mpf, (z, s, a)))
        assert abs(found / ctx.fsum(terms) - 1) < 1e-17
        if z == 1:
            slope = -ctx.fsum(term * ctx.ln(k + a) for k, term in enumerate(terms))
            assert abs(higher_functions.zeta_partial.precise(ctx, 1, ctx.mpf(s), ctx.mpf(a)) / slope - 1) < 1e-17


def test_a_quotient_over_an_exact_zero_asks_for_no_more_digits():
    with _precision(128):
        one = _Precise.lift(1.0)
        doubtful_zero = one / 3 - one / 3
        assert (doubtful_zero / _Precise.lift(0.0)).error == 0
        assert (one / doubtful_zero).error > 0
