"""The generated module as its user meets it: arguments, edges of domains, and arrays of every size."""

import math
import tracemalloc
from functools import cache

import mpmath
import numpy as np
import pytest
from scipy import special, stats

import symfam
from symfam.codegen import load_module

pytestmark = pytest.mark.filterwarnings("error")
POSITIVE, REAL = "(0, oo)", "(-oo, oo)"


@pytest.fixture(scope="module")
def code(catalog_family):
    return cache(lambda name: catalog_family(name).numeric())


@pytest.mark.parametrize(
    ("shape_x", "shape_alpha"),
    [
        ((), ()),
        ((1,), ()),
        ((), (1, 1)),
        ((5,), (5,)),
        ((4, 1), (3,)),
        ((0,), ()),
        ((300_000,), ()),
        ((3, 1), (70_000,)),
    ],
)
def test_logpdf_broadcasts(code, shape_x, shape_alpha):
    rng = np.random.default_rng(0)
    x, alpha = rng.uniform(-1, 5, shape_x), rng.uniform(0.5, 4, shape_alpha)
    got = code("gamma").logpdf(x, alpha=alpha, beta=2)
    assert np.shape(got) == np.broadcast_shapes(shape_x, shape_alpha)
    np.testing.assert_allclose(got, stats.gamma.logpdf(x, alpha, scale=0.5), rtol=1e-11, atol=1e-12)


def test_a_result_takes_the_shape_of_arguments_that_it_ignores(code):
    normal, mu = code("normal"), np.zeros(3)
    assert normal.entropy(mu, 2.0).shape == normal.mean(0.0, np.ones(3)).shape == (3,)
    assert normal.fisher(mu, np.ones((2, 1))).shape == (2, 3, 2, 2)
    assert not np.shares_memory(normal.mean(mu, 1.0), mu)


@pytest.mark.parametrize("x", [[1, 2], (1, 2), np.array([1, 2], np.int8), np.array([1, 2], np.float32), range(1, 3)])
def test_any_real_input_is_computed_in_float64(code, x):
    assert code("normal").logpdf(x, 100, 3) == pytest.approx(stats.norm.logpdf([1, 2], 100, 3), rel=1e-14)


def test_outside_the_support_and_at_its_ends(code):
    assert code("gamma").logpdf([-1, 0, np.inf], 0.5, 1).tolist() == [-np.inf, np.inf, -np.inf]
    assert code("poisson").pmf([-1, 0.5, np.inf], 2).tolist() == [0, 0, 0]
    assert code("binomial").logpmf(4, 0.5, n=3) == code("normal").logpdf(-np.inf, 0, 1) == -np.inf
    assert np.isnan(code("normal").logpdf([np.nan, 1], 0, 1)).tolist() == [True, False]
    assert code("von-mises").logpdf([-np.pi, np.pi], 1, 2) == pytest.approx(stats.vonmises.logpdf(np.pi, 2, 1))
    assert code("normal").logpdf(1e200, 0, 1) == -np.inf


def test_a_closed_end_takes_the_limit():
    beta = symfam.derive("x**(a-1) * (1-x)**(b-1) / beta(a, b)", {"x": "[0, 1]"}, {"a": POSITIVE, "b": POSITIVE})
    assert beta.numeric().pdf(0, [0.5, 1, 2], 3) == pytest.approx([np.inf, 3, 0])
    levy = symfam.derive("exp(-c/(2*x)) / x**(3/2)", {"x": "[0, oo)"}, {"c": POSITIVE})
    assert levy.numeric().logpdf(0, 1) == -np.inf


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m("gamma").logpdf(1, -1, 1), r"alpha must be in \(0, oo\), but alpha = -1.0"),
        (lambda m: m("gamma").logpdf([], 1, 0), "beta must be in"),
        (lambda m: m("gamma").logpdf(np.ones(200_000), 1, np.r_[np.ones(199_999), -2]), "beta = -2.0"),
        (lambda m: m("normal").entropy(np.nan, 1), "mu must be finite"),
        (lambda m: m("normal").logpdf(0, 0, np.inf), "sigma must be finite"),
        (lambda m: m("normal").logpdf("3", 0, 1), "x must be a real number"),
        (lambda m: m("normal").logpdf(1j, 0, 1), "x must be a real number"),
        (lambda m: m("normal").mean(None, 1), "mu must be a real number"),
        (lambda m: m("normal").logpdf(np.ones(2), np.ones(3), 1), r"x \(2,\), mu \(3,\)"),
        (lambda m: m("binomial").logpmf(1, 0.5, 2.5), r"n must be in 1..oo"),
        (lambda m: m("categorical-three").logpmf(1, 0.7, 0.6), r"p2 must be in \(0, 1 - p1\), but p2 = 0.6, p1 = 0.7"),
        (lambda m: m("gamma").mean_T([0, 1]), "natural space"),
        (lambda m: m("gamma").mean_T([1, 2, 3]), r"shape \(..., 2\)"),
        (lambda m: m("gamma").log_partition([np.nan, -1]), "eta must be a number"),
        (lambda m: m("gamma").sufficient_statistics(-1), r"support is x in \(0, oo\), but x = -1.0"),
        (lambda m: m("gamma").kl({"alpha": 1}, {"alpha": 1, "beta": 1}), "keys alpha, beta"),
    ],
)
def test_bad_arguments_are_named(code, call, message):
    with pytest.raises(ValueError, match=message):
        call(code)


def test_natural_functions_agree_with_those_in_the_parameters(code):
    gamma, p, q = code("gamma"), {"alpha": 2.5, "beta": 3.0}, {"alpha": 1.5, "beta": 0.5}
    eta, x = gamma.to_natural(**p), np.array([0.3, 2.0])
    truth = stats.gamma.logpdf(x, 2.5, scale=1 / 3)
    assert gamma.logpdf_natural(x, eta) == pytest.approx(truth)
    factored = gamma.log_base_measure(x) + gamma.sufficient_statistics(x) @ eta - gamma.log_partition(eta)
    assert factored == pytest.approx(truth)
    assert gamma.from_natural(eta) == pytest.approx(p)
    assert gamma.kl_natural(eta, gamma.to_natural(**q)) == pytest.approx(gamma.kl(p, q))
    assert gamma.kl(p, p) == 0
    assert gamma.log_partition([eta, -eta]).tolist() == [gamma.log_partition(eta), np.inf]
    assert gamma.in_natural_space([eta, -eta, [np.inf, -1]]).tolist() == [True, False, False]


def test_natural_gradient_of_the_normal(code):
    normal, mu, sigma, x = code("normal"), 1e7, 2.0, 1e7 + 3
    # Through the mean and variance, whose natural gradients are x - mu and (x - mu)**2 - sigma**2.
    step_mu, step_variance = x - mu, (x - mu) ** 2 - sigma**2
    truth = [step_mu / sigma**2 - mu * step_variance / sigma**4, step_variance / (2 * sigma**4)]
    assert normal.natural_gradient(x, normal.to_natural(mu, sigma)) == pytest.approx(truth, rel=1e-10)


def test_from_natural_refuses_a_point_off_the_curve():
    curved = symfam.derive("exp(-(x - t)**2/(2*t**2))", {"x": REAL}, {"t": POSITIVE}).numeric()
    assert curved.from_natural(curved.to_natural(3.0)) == pytest.approx({"t": 3})
    with pytest.raises(ValueError, match="No allowed values"):
        curved.from_natural([1.0, -5.0])


def test_names_that_clash():
    names = ("lambda", "np", "log", "eta", "p", "q", "size", "gamma")
    density = "gamma(x + 1)**(-1) * exp(x*log(lambda*np*log*eta*p*q*size*gamma))"
    family = symfam.derive(density, {"x": "0..oo"}, {"lambda": POSITIVE}, dict.fromkeys(names[1:], POSITIVE))
    module, constants = family.numeric(), dict.fromkeys(names[1:], 1.0) | {"np": 2.0}
    assert module.logpmf(3, lambda_=2.0, **constants) == pytest.approx(stats.poisson.logpmf(3, 4))
    assert module.from_natural(module.to_natural(2.0, **constants), **constants) == pytest.approx({"lambda_": 2})
    assert module.kl({"lambda": 1}, {"lambda_": 2}, **constants) == pytest.approx(2 - 2 * math.log(2))


def test_labelled_outcomes():
    coin = symfam.derive("p**x * (1 - p)**(1 - x)", {"x": ["tails", "heads"]}, {"p": "(0, 1)"}).numeric()
    assert coin.pmf([["heads", "tails", "edge"]], p=0.25).tolist() == [pytest.approx([0.25, 0.75, 0])]
    assert coin.pmf("heads", p=0.25) == coin.pmf(1, p=0.25)


def test_several_variables():
    density = "exp(-m) * m**n/factorial(n) * binomial(n, k) * p**k * (1 - p)**(n - k)"
    joint = symfam.derive(density, {"n": "0..oo", "k": "0..n"}, {"m": POSITIVE, "p": "(0, 1)"}).numeric()
    truth = stats.poisson.logpmf(5, 4) + stats.binom.logpmf([2, 6], 5, 0.25)
    assert joint.logpmf(5, [2, 6], m=4, p=0.25) == pytest.approx(truth)
    assert joint.mean(4, 0.25) == pytest.approx([4, 1])
    np.testing.assert_allclose(joint.variance(4, 0.25), [[4, 1], [1, 1]])


def test_a_numerical_normalizer():
    quartic = symfam.derive("exp(a*x - b*x**4)", {"x": POSITIVE}, {"a": REAL, "b": POSITIVE}).numeric()
    truth = -(np.array([0.5, 1]) ** 4) - math.lgamma(1.25)
    assert quartic.logpdf([0.5, 1, -1], 0, 1) == pytest.approx([*truth, -np.inf])
    eta = quartic.to_natural(0, 1)
    assert quartic.logpdf_natural([0.5, 1, -1], eta) == pytest.approx([*truth, -np.inf])
    assert quartic.log_partition([eta, -eta]) == pytest.approx([math.lgamma(1.25), np.inf])
    assert quartic.fisher(0, 1)[1, 1] == pytest.approx(0.25)  # X**4 is a gamma variable of shape 1/4
    assert quartic.kl({"a": 0, "b": 1}, {"a": 0, "b": 2}) == pytest.approx((1 - math.log(2)) / 4)


@pytest.mark.parametrize("varying", [False, True])
def test_many_points_at_an_extreme_shape(code, varying):
    rng = np.random.default_rng(1)
    alpha = 1e12 * rng.uniform(1, 2, 20_000 if varying else ())
    x = (alpha + 1e6 * rng.normal(size=20_000)) / 3
    got = code("gamma").logpdf(x, alpha, 3)
    with mpmath.workdps(50):
        for value, point, a in list(zip(got, x, np.broadcast_to(alpha, x.shape), strict=True))[::997]:
            point, a = mpmath.mpf(point), mpmath.mpf(a)
            truth = a * mpmath.log(3) + (a - 1) * mpmath.log(point) - 3 * point - mpmath.loggamma(a)
            assert value == pytest.approx(float(truth), rel=1e-12)


def test_a_box_far_in_the_tail_of_a_normal():
    family = symfam.derive("exp(-(x - m)**2/(2*s**2))", {"x": "[0, 1]"}, {"m": REAL, "s": POSITIVE})
    box = load_module(family.to_numpy(only=["logpdf", "mean"]))
    # The density is exp(-k x - x**2/2), so an exponential with k = 1e6 but for terms in 1/k**2.
    assert box.mean([-1e6, 1e6 + 1], 1) == pytest.approx([1e-6, 1 - 1e-6], rel=1e-10)
    assert box.logpdf(1e-6, -1e6, 1) == pytest.approx(math.log(1e6) - 1, rel=1e-10)


def test_many_entries_that_overflow_on_the_way(code, monkeypatch):
    for name in ("gumbel", "zero-truncated-poisson", "hyperbolic-secant"):
        monkeypatch.delattr(code(name)._Accurate, "with_limits")  # they must not go one by one
    x = np.linspace(-5000, -700, 4301)
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(code("gumbel").logpdf(x, 0, 1), -x - np.exp(-x), rtol=1e-12)
    np.testing.assert_allclose(code("zero-truncated-poisson").variance(-x), -x, rtol=1e-10)
    np.testing.assert_allclose(code("hyperbolic-secant").logpdf(x, 0), np.pi * x / 2, rtol=1e-12)


def test_many_close_members(code):
    rate = np.linspace(1, 2, 1000)
    step = (rate * (1 + 1e-9) - rate) / rate
    got = code("exponential").kl({"lambda_": rate}, {"lambda_": rate * (1 + 1e-9)})
    np.testing.assert_allclose(got, step**2 / 2 - step**3 / 3, rtol=1e-10)


def test_counts_from_a_table_match_those_computed(code):
    counts = np.random.default_rng(2).integers(-2, 60, 5000)
    for x in (counts, counts.astype(np.uint8), counts.astype(np.int8), counts + 0.5 * (counts == 7), counts > 9):
        np.testing.assert_allclose(code("poisson").logpmf(x, 20), stats.poisson.logpmf(x.astype(float), 20), rtol=1e-12)


def test_logpdf_needs_little_more_memory_than_its_result(code):
    x, gamma = np.ones(4_000_000, dtype=np.float32), code("gamma")
    tracemalloc.start()
    result = gamma.logpdf(x, 2, 3)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.5 * result.nbytes


def test_arguments_of_changing_kinds(code):
    binomial, counts = code("binomial"), np.arange(600) % 7
    xs = [3, 3.0, True, np.float32(3), np.array(3), np.array([3]), counts[:5], counts, counts.reshape(20, 30)]
    xs += [counts[::-2], counts[:5].astype(">f8"), counts[:5].astype(np.uint64), counts[:5] > 2, counts[:5] - 2]
    for x in xs + xs[::-1]:
        for p, n in (
            (0.25, 6),
            (np.full(np.shape(x), 0.25), np.int8(6)),
            (np.array(0.25), np.full(np.shape(x), 20000)),
        ):
            got = binomial.logpmf(x, p, n)
            assert np.shape(got) == np.shape(x) and got.dtype == np.float64
            np.testing.assert_allclose(got, stats.binom.logpmf(np.asarray(x, float), np.int64(n), p), rtol=1e-11)


@pytest.mark.parametrize("size", [5, 1000, 140_000])
def test_one_odd_entry_among_many(code, size):
    for odd, expected in ((np.nan, np.nan), (np.inf, -np.inf), (-1, -np.inf), (0.5, -np.inf), (1e20, -4.4358554679e21)):
        x = np.r_[np.ones(size - 1), odd]
        np.testing.assert_allclose(code("poisson").logpmf(x, np.full(size, 2))[-2:], [math.log(2) - 2, expected])


def test_a_value_that_is_an_argument_is_copied():
    module = symfam.derive("exp(1 - t - x*exp(1 - t))", {"x": POSITIVE}, {"t": REAL}).numeric()
    t = np.array([1.0, 2.0])
    assert module.entropy(t) == pytest.approx(t)
    assert not np.shares_memory(module.entropy(t), t)


def test_a_difference_inside_a_gamma_function():
    density = "binomial(3, x) * beta(x + a, 3 - x + b) / beta(a, b)"
    module = symfam.derive(density, {"x": "0..3"}, {"a": POSITIVE, "b": POSITIVE}).numeric()
    for b in (2.5, 1e-4, 1e-9, 1e-14):
        truth = math.log(2 * 3 * 4 / ((2 + b) * (3 + b) * (4 + b)))
        assert module.logpmf(3, 2, b) == pytest.approx(truth, abs=1e-10)


def test_points_outside_the_support_among_others(code):
    x, n = np.array([-1, 2, np.nan, 5, 2.5, np.inf]), np.array([[3], [6]])
    for trials in (3, n, np.arange(1, 7)):
        np.testing.assert_allclose(code("binomial").logpmf(x, 0.3, trials), stats.binom.logpmf(x, trials, 0.3))
    with pytest.raises(ValueError, match="p must be in"):
        code("binomial").logpmf(x, [2, 0.3, 0.3, 0.3, 0.3, 0.3], 6)


def test_a_bessel_function_of_a_negated_argument_has_code():
    module = symfam.derive("(p/(1 - p))^cos(2x)", "x in (-pi, pi)", "0 < p < 1").numeric()
    assert module.entropy(0.8) == pytest.approx(stats.vonmises(np.log(4)).entropy(), rel=1e-10)


def test_a_long_kurtosis_is_left_to_quadrature():
    module = symfam.derive("(1 + cos(x)) exp(-a^2 x)", "x in (-pi, pi)", "a > 0").numeric()
    assert module.kurtosis(1e-6) == pytest.approx(stats.cosine.stats(moments="k"), rel=1e-8)


def test_a_table_of_hundreds_of_values_has_code():
    values = np.arange(260) ** 2
    module = symfam.derive("exp(a log(x + 1)^2)", {"x": values.tolist()}, "a").numeric()
    assert module.mean(-0.1) == pytest.approx(special.softmax(-0.1 * np.log1p(values) ** 2) @ values, rel=1e-10)
