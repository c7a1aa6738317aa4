"""Quadrature and summation on hard kernels, against closed forms and mpmath."""

import contextlib
import functools
import math

import mpmath as mp
import numpy as np
import pytest
from scipy import special

import symfam
from symfam.runtime.integrate.batches import _expectations
from symfam.runtime.integrate.quadrature import _Kernel
from symfam.runtime.integrate.scanning import _Range

pytestmark = pytest.mark.filterwarnings("error")
INF = np.inf
LINE, HALF_LINE, UNIT = _Range(-INF, INF), _Range(0.0, INF), _Range(0.0, 1.0)
COUNTS, POSITIVE, INTEGERS = _Range(0.0, INF, True), _Range(1.0, INF, True), _Range(-INF, INF, True)


def kernel(log_f, *ranges):
    spans = tuple(span if callable(span) else (lambda *_, span=span: span) for span in ranges)
    return _Kernel(lambda *a: log_f(*a[:-1]) - a[-1], log_f, spans)


def moments(log_f, span, g=lambda x: x):
    shift, log_mass, mean, cov = _expectations(kernel(log_f, span), lambda _, x: (g(x),), 1, (), second=True)
    return shift + log_mass, mean[0], cov[0, 0]


def normal(mu, sd):
    return np.log(sd * np.sqrt(2 * np.pi)), mu, sd**2


def log_gamma(a):
    return special.gammaln(a), special.digamma(a), float(special.polygamma(1, a))


def log_beta(a, b):
    variance = special.polygamma(1, b) - special.polygamma(1, a + b)
    return special.betaln(a, b), special.digamma(b) - special.digamma(a + b), variance


def log_zeta(s):
    return [float(mp.diff(lambda t: mp.log(mp.zeta(s - t)), 0, n)) for n in range(3)]


def wells(a, b, sd):
    return lambda x: -(((x - a) * (x - b) / (b - a) / sd) ** 2) / 2


CASES = {
    "normal": (lambda x: -(x**2) / 2, LINE, lambda x: x + 1, normal(1, 1)),
    "narrow": (lambda x: -(((x - 3.7) / 1e-9) ** 2) / 2, LINE, None, normal(3.7, 1e-9)),
    "far": (lambda x: -((x + 1.234e9) ** 2) / 2, LINE, None, normal(-1.234e9, 1)),
    "wide": (lambda x: -((x / 1e100 - 1) ** 2) / 2, LINE, None, normal(1e100, 1e100)),
    "tiny": (lambda x: -1e120 * x, HALF_LINE, None, (np.log(1e-120), 1e-120, 1e-240)),
    "two modes": (wells(1000, 1300, 1e-5), LINE, None, (np.log(2) + normal(0, 1e-5)[0], 1150, 150**2)),
    "singular end": (lambda x: -0.9 * np.log(x) - x, HALF_LINE, np.log, log_gamma(0.1)),
    "mass below floats": (lambda x: (2.0**-7 - 1) * np.log(x) - x, HALF_LINE, np.log, log_gamma(2.0**-7)),
    "singular at one": (lambda x: np.log(x) - 0.5 * np.log(1 - x), UNIT, lambda x: np.log(1 - x), log_beta(2, 0.5)),
    "singular statistic": (lambda x: 0 * x, UNIT, lambda x: np.log(1 - x), (0, -1, 1)),
    "marked kink": (lambda x: -abs(x - 1e6), LINE._replace(marks=(1e6,)), None, (np.log(2), 1e6, 2)),
    "hidden kink": (lambda x: -abs(x - 0.3), LINE, None, (np.log(2), 0.3, 2)),
    "jump": (lambda x: np.where(x < 0.3, 0, -INF), UNIT, None, (np.log(0.3), 0.15, 0.0075)),
    "power tail": (lambda x: -1.01 * np.log(x), _Range(1.0, INF), np.log, (np.log(100), 100, 1e4)),
    "barely a variance": (
        lambda x: -3.02 * np.log(x),
        _Range(1.0, INF),
        None,
        (-np.log(2.02), 2.02 / 1.02, 101 - (2.02 / 1.02) ** 2),
    ),
    "no variance": (lambda x: -3 * np.log(x), _Range(1.0, INF), None, (-np.log(2), 2, INF)),
    "no mean": (lambda x: -1.5 * np.log(x), _Range(1.0, INF), None, (np.log(2), INF, INF)),
    "overflowing formula": (
        lambda x: -0.51 * np.log(1 + x**2),
        HALF_LINE,
        None,
        (special.betaln(0.5, 0.01) - np.log(2), INF, INF),
    ),
    "poisson": (lambda k: k * np.log(3) - special.gammaln(k + 1), COUNTS, None, (3, 3, 3)),
    "rare": (lambda k: k * np.log(1e-30) - special.gammaln(k + 1), COUNTS, None, (0, 1e-30, 1e-30)),
    "huge counts": (lambda k: -1e-12 * k, COUNTS, None, (np.log(1e12), 1e12 - 0.5, 1e24)),
    "far counts": (lambda k: -(((k + 1e12) / 1e4) ** 2) / 2, INTEGERS, None, normal(-1e12, 1e4)),
    "one far count": (lambda k: -50 * (k - 123456789.0) ** 2, COUNTS, None, (0, 123456789, 2 * np.exp(-50))),
    "zeta": (lambda k: -1.1 * np.log(k), POSITIVE, np.log, log_zeta(1.1)),
    "zeta without a mean": (lambda k: -2 * np.log(k), POSITIVE, None, (np.log(np.pi**2 / 6), INF, INF)),
    "even counts": (
        lambda k: np.where(k % 2, -INF, -k / 1000),
        COUNTS,
        None,
        (-np.log(-np.expm1(-0.002)), 2 / np.expm1(0.002), 1 / np.sinh(0.001) ** 2),
    ),
    "finite set": (
        lambda x: x,
        _Range(0, 1, True, values=(-1.0, 1.0)),
        None,
        (np.log(2 * np.cosh(1)), np.tanh(1), np.cosh(1) ** -2),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_mass_mean_and_variance_have_ten_digits(name):
    log_f, span, g, expected = CASES[name]
    log_mass, *rest = moments(log_f, span, g or (lambda x: x))
    assert log_mass == pytest.approx(expected[0], rel=1e-10, abs=1e-10)
    assert rest == pytest.approx(expected[1:], rel=1e-10, abs=0)


def test_many_narrow_modes_are_all_found():
    log_mass, _, _ = moments(lambda x: 1e4 * (np.cos(7 * x) - 1), _Range(0.3, 0.3 + 2 * np.pi))
    assert log_mass == pytest.approx(np.log(2 * np.pi * special.i0e(1e4)), abs=1e-10)


@pytest.mark.parametrize(
    ("log_f", "span"),
    [
        (lambda x: -np.log(x), _Range(1.0, INF)),
        (lambda x: -np.log(x) - 2 * np.log(np.log(x)), _Range(2.0, INF)),
        (lambda x: np.sin(1e9 * x), UNIT),
        (lambda x: np.where(x < 2, -x, np.nan), HALF_LINE),
        (lambda x: -1e6 * (x - 1e15) ** 2, LINE),
    ],
)
def test_failure_is_an_error(log_f, span):
    with pytest.raises(ArithmeticError, match="did not converge"):
        moments(log_f, span)


@pytest.mark.parametrize(("a", "b"), [(30, 0.05), (30, 0.1), (3000, 0.001)])
def test_a_logarithm_at_a_strong_singularity_has_no_infinite_moment(a, b):
    with contextlib.suppress(ArithmeticError):
        found = moments(lambda x: (a - 1) * np.log(x) + (b - 1) * np.log1p(-x), UNIT, lambda x: np.log1p(-x))
        assert found == pytest.approx(log_beta(a, b), rel=1e-8)


def test_a_slow_divergence_gets_no_finite_value():
    with contextlib.suppress(ArithmeticError):
        assert moments(lambda x: -0.7 * np.log1p(-x), UNIT, lambda x: (1 - x) ** -0.45)[1] == INF


def test_arguments_broadcast():
    a, b = np.linspace(0.2, 50, 150)[:, None], np.array([0.01, 30.0])
    gamma = kernel(lambda x, a, b: (a - 1) * np.log(x) - b * x, HALF_LINE)
    shift, log_mass, mean, _ = _expectations(gamma, lambda _, x, a, b: (x,), 1, (a, b))
    np.testing.assert_allclose(shift + log_mass, special.gammaln(a) - a * np.log(b), atol=1e-10)
    np.testing.assert_allclose(mean[..., 0], a / b, rtol=1e-10)


def test_two_correlated_variables():
    joint = kernel(lambda x, y: -((x - 40) ** 2) / 2 - 50 * (y - 2 * x) ** 2, LINE, LINE)
    shift, log_mass, mean, cov = _expectations(joint, lambda _, x, y: (x, y), 2, (), second=True)
    assert shift + log_mass == pytest.approx(np.log(0.2 * np.pi), rel=1e-10)
    np.testing.assert_allclose(mean, [40, 80], rtol=1e-10)
    np.testing.assert_allclose(cov, [[1, 2], [2, 4.01]], rtol=1e-10)


def test_a_range_may_depend_on_an_earlier_variable():
    joint = kernel(lambda x, y: np.log(x) - np.log(y) / 2 + 2 * np.log(1 - x - y), UNIT, lambda x: _Range(0.0, 1 - x))
    shift, log_mass, mean, _ = _expectations(joint, lambda _, x, y: (x, y), 2, ())
    assert shift + log_mass == pytest.approx(special.gammaln([2, 0.5, 3]).sum() - special.gammaln(5.5), rel=1e-10)
    np.testing.assert_allclose(mean, [2 / 5.5, 0.5 / 5.5], rtol=1e-10)


def test_a_boundary_with_no_closed_form_is_summed_though_the_interior_has_one():
    code = symfam.derive("p**x/(x*(x + 1))", "x in 1..oo", "0 < p < 1").numeric()
    # The sum is 1 + (1 - p) log(1 - p)/p, which telescopes to 1 at p = 1.
    assert code.log_partition([[np.log(0.5)], [0.0]]) == pytest.approx([np.log(1 - np.log(2)), 0], abs=1e-9)


@pytest.mark.parametrize("power", [-0.5, 0.5])
def test_singular_ends_of_a_short_range(power):
    length = 2.0**-17
    short = kernel(lambda x: power * np.log((x - 1) * (1 + length - x)), _Range(1.0, 1 + length))
    shift, log_mass, _, _ = _expectations(short, lambda *_: [], 0, ())
    exact = special.betaln(power + 1, power + 1) + (2 * power + 1) * np.log(length)
    assert shift + log_mass == pytest.approx(exact, abs=1e-8)  # Floats resolve this range to 35 bits.


def test_a_statistic_that_cancels_at_an_end_has_a_finite_variance():
    """1 + cos(x) is twice a beta variable, so the variance of its logarithm is a difference of trigammas."""
    module = symfam.derive("(1 + cos(x))^a exp(b sin(x)^2)", "x in (-pi, pi)", "a, b").numeric()
    expected = mp.psi(1, 0.3 + 0.5) - mp.psi(1, 0.3 + 1)
    assert module.fisher(0.3, 0)[0, 0] == pytest.approx(float(expected), rel=1e-9)


@pytest.mark.parametrize("gap", [1e-4, 1e-9, 1e-12])
def test_a_jump_beside_an_end_is_right_or_refused(gap):
    c = 1 - gap
    try:
        found = triangular().fisher(c)
    except ArithmeticError:
        assert gap < 1e-8
    else:
        assert found.item() == pytest.approx(1 / (c * (1 - c)), rel=1e-8)


@functools.cache
def triangular():
    return symfam.model("x/c if x < c else (1 - x)/(1 - c)", "x in [0, 1]", "0 < c < 1").numeric()


def test_a_divergence_is_finite_though_the_log_ratio_overflows():
    module = symfam.model("exp(-x^k)", "x > 0", "k > 0").numeric()
    assert module.kl({"k": 1}, {"k": 150}) == pytest.approx(np.prod(np.arange(1.0, 151)), rel=1e-9)
    assert module.kl({"k": 1}, {"k": 180}) == np.inf


def test_a_statistic_may_have_a_pole_where_the_density_has_none():
    module = symfam.model("exp(-|x - u|^p)", "x in R", ["u in R", "p > 0"]).numeric()
    for u, p in ((0, 0.6), (3, 0.8)):
        expected = p * p * special.gamma(2 - 1 / p) / special.gamma(1 / p)
        assert module.fisher(u, p)[0, 0] == pytest.approx(expected, rel=1e-9)
    assert module.fisher(0, 0.4)[0, 0] == np.inf


@pytest.mark.parametrize("slant", [20, 4000])
def test_a_divergent_tail_counts_however_faint(slant):
    def log_f(x):
        return -2 * np.log(np.hypot(1, x)) - slant * np.arctan(x)

    assert np.isnan(moments(log_f, LINE)[1])
    assert moments(log_f, HALF_LINE)[1:] == (INF, INF)


def test_a_faint_second_mode_makes_the_variance_and_the_entropy():
    magnet = symfam.derive("exp(b*x^2/200 + h*x)", "x in -100..100", ["b in real", "h in real"]).numeric()
    with mp.workdps(60):
        masses = {x: mp.exp(mp.mpf(x * x) / 2 - mp.mpf(x) / 4) for x in range(-100, 101)}
        total = mp.fsum(masses.values())
        mean = mp.fsum(x * p for x, p in masses.items()) / total
        variance = mp.fsum((x - mean) ** 2 * p for x, p in masses.items()) / total
        entropy = -mp.fsum(p / total * mp.log(p / total) for p in masses.values())
    assert magnet.variance(100, -0.25) == pytest.approx(float(variance), rel=1e-10, abs=0)
    assert magnet.entropy(100, -0.25) == pytest.approx(float(entropy), rel=1e-10, abs=0)


def test_a_kernel_of_some_thousand_nats_keeps_its_decimals_where_its_terms_cancel():
    """Fisher's noncentral hypergeometric law, whose log-factorials are about 10**7."""
    family = symfam.derive("binomial(500, x) binomial(n, 300 - x) w^x", "x in 0..300", "w > 0", "n in 300..oo")
    exec(family.to_numpy(only=["cov_T"]), module := {"__name__": "urn"})
    weights = [math.comb(500, x) * math.comb(10**6, 300 - x) * 40**x for x in range(301)]
    mass, first, second = (sum(w * x**k for x, w in enumerate(weights)) for k in range(3))
    variance = (second * mass - first**2) / mass**2
    assert module["cov_T"]([math.log(40)], n=10**6)[0, 0] == pytest.approx(variance, rel=1e-11)


def test_a_tail_that_is_no_power_beside_an_end_other_than_zero():
    density = "exp(-(log(x/(1 - x)) - m)**2/(2*s**2))/(x*(1 - x))"
    source = symfam.derive(density, "x in (0, 1)", ["m in (-oo, oo)", "s > 0"]).to_numpy(only=["mean", "variance"])
    exec(source, module := {"__name__": __name__})
    z = np.arange(-200, 200, 0.1)
    x, weights = special.expit(z), special.softmax(-(((z - 2) / 15) ** 2) / 2)
    assert module["mean"]([0, 2], [10, 15]) == pytest.approx([0.5, weights @ x], rel=1e-11)
    assert module["variance"](2, 15) == pytest.approx(weights @ (x - weights @ x) ** 2, rel=1e-11)
    with pytest.raises(ArithmeticError):
        module["variance"](25, 1)
