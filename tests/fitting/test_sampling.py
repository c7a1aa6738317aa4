"""Draws, distribution functions and quantiles of generated modules, against the density itself."""

import itertools

import mpmath as mp
import numpy as np
import pytest
from scipy import integrate, special, stats

import symfam

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CATALOG = {
    "bernoulli": (0.3,),
    "beta": (0.6, 2.5),
    "binomial": (0.3, 12),
    "borel": (0.6,),
    "categorical-three": (0.2, 0.5),
    "continuous-bernoulli": (0.8,),
    "conway-maxwell-poisson": (3.0, 0.7),
    "exponential": (2.0,),
    "gamma": (2.5, 3.0),
    "generalized-inverse-gaussian": (0.7, 2.0, 1.5),
    "geometric": (0.2,),
    "gumbel": (1.0, 2.0),
    "hyperbolic-secant": (0.6,),
    "inverse-gamma": (3.0, 2.0),
    "inverse-gaussian": (1.5, 2.0),
    "kumaraswamy": (3.0, 2.0),
    "laplace": (2.0, 1.0),
    "log-normal": (0.5, 0.7),
    "logarithmic": (0.7,),
    "negative-binomial": (0.4, 2.5),
    "normal": (1.0, 2.0),
    "pareto": (2.5, 3.0),
    "poisson": (4.0,),
    "truncated-normal": (-1.0, 2.0),
    "von-mises": (2.5, 2.0),
    "zeta": (2.5,),
}


@pytest.mark.parametrize("name", CATALOG)
def test_draws_cdf_and_ppf_agree_with_the_density(name, catalog_family):
    code, theta = catalog_family(name).numeric(), CATALOG[name]
    q = np.array([0.02, 0.3, 0.55, 0.9, 0.99])
    x = code.ppf(q, *theta)
    if hasattr(code, "pmf"):
        expected = [code.pmf(np.arange(-1, k + 1), *theta).sum() for k in x]
        assert np.all((code.cdf(x - 1, *theta) < q) & (q <= code.cdf(x, *theta)))
    else:
        pieces = itertools.pairwise([code.ppf(0, *theta), *x])
        expected = np.cumsum([integrate.quad(code.pdf, a, b, args=theta, epsabs=1e-11)[0] for a, b in pieces])
        np.testing.assert_allclose(expected, q, rtol=1e-7)
        np.testing.assert_allclose(code.isf(1 - q, *theta), x, rtol=1e-9)
    np.testing.assert_allclose(code.cdf(x, *theta), expected, rtol=1e-7)
    np.testing.assert_allclose(code.cdf(x, *theta) + code.sf(x, *theta), 1, rtol=1e-12)
    assert code.cdf([-np.inf, np.inf], *theta).tolist() == [0, 1]
    draws = code.sample(*theta, size=20000, rng=0)
    assert draws.dtype.kind == ("i" if hasattr(code, "pmf") else "f")
    assert np.isfinite(code.logpdf(draws, *theta)).all()
    assert np.abs((draws[:, None] <= x).mean(axis=0) - expected).max() < 0.013


@pytest.mark.parametrize("name", ["bernoulli", "gamma", "poisson", "conway-maxwell-poisson", "truncated-normal"])
def test_shapes_and_seeds(name, catalog_family):
    code, (first, *rest) = catalog_family(name).numeric(), CATALOG[name]
    several = first * np.array([0.5, 1.0, 1.5])
    assert np.shape(code.sample(first, *rest)) == np.shape(code.cdf(1, first, *rest)) == ()
    assert code.sample(several, *rest).shape == (3,)
    assert code.sample(first, *rest, size=0).shape == code.ppf([], first, *rest).shape == (0,)
    draws = code.sample(several, *rest, size=(4000, 3), rng=np.random.default_rng(5))
    np.testing.assert_array_equal(draws, code.sample(several, *rest, size=(4000, 3), rng=5))
    errors = (draws.mean(axis=0) - code.mean(several, *rest)) / np.sqrt(code.variance(several, *rest) / 4000)
    assert np.abs(errors).max() < 4
    one_by_one = [[code.cdf(x, value, *rest) for value in several] for x in (0.5, 2)]
    np.testing.assert_allclose(code.cdf([[0.5], [2]], several, *rest), one_by_one, rtol=1e-10)
    with pytest.raises(ValueError, match="size"):
        code.sample(several, *rest, size=2)


@pytest.mark.parametrize(
    ("name", "theta", "x", "reference"),
    [
        ("normal", (1, 2), -70, stats.norm(1, 2)),
        ("inverse-gamma", (3, 2), 0.005, stats.invgamma(3, scale=2)),
        ("gumbel", (1, 2), -11, stats.gumbel_r(1, 2)),
        ("laplace", (2, 1), -900, stats.laplace(1, 2)),
        ("geometric", (1e-13,), 5, stats.geom(1e-13, loc=-1)),
        ("poisson", (400,), 30, stats.poisson(400)),
        ("inverse-gaussian", (1.5, 2), 0.004, stats.invgauss(0.75, scale=2)),
        ("truncated-normal", (30, 1), 1, stats.truncnorm(-30, np.inf, loc=30)),
    ],
)
def test_far_lower_tail(name, theta, x, reference, catalog_family):
    code = catalog_family(name).numeric()
    assert code.cdf(x, *theta) == pytest.approx(reference.cdf(x), rel=1e-9, abs=0)
    assert code.ppf(code.cdf(x, *theta), *theta) == pytest.approx(x, rel=1e-8)


@pytest.mark.parametrize(
    ("name", "theta"),
    [
        ("poisson", (1e15,)),
        ("geometric", (1e-14,)),
        ("beta", (1e-3, 1e-3)),
        ("truncated-normal", (-1e7, 1)),
        ("truncated-normal", (-40, 1)),
    ],
)
def test_extreme_draws_stay_in_the_support(name, theta, catalog_family):
    code = catalog_family(name).numeric()
    draws = code.sample(*theta, size=4000, rng=2)
    assert np.isfinite(code.logpdf(draws, *theta)).all()
    assert abs(draws.mean(dtype=float) - code.mean(*theta)) < 4 * np.sqrt(code.variance(*theta) / 4000)


@pytest.mark.parametrize(
    ("name", "theta"),
    [
        ("zeta", (1.001,)),
        ("binomial", (0.3, 1e22)),
        ("normal-gamma", (0, 1, 1e-3, 1e-3)),
        ("multivariate-normal-gamma", ([0, 0], np.eye(2) / 9, 1e-3, 1)),
        ("normal-wishart", ([0, 0], 1, 1.001, np.eye(2))),
        ("inverse-wishart", (1.001, np.eye(2))),
        ("von-mises-fisher", ([1, 0, 0], 1e200)),
    ],
)
def test_no_draw_is_nan_and_none_piles_up_at_a_large_float(name, theta, catalog_family):
    drawn = catalog_family(name).numeric().sample(*theta, size=2000, rng=0)
    for part in drawn if isinstance(drawn, tuple) else (drawn,):
        assert not np.isnan(part).any()
        assert np.unique(part[np.isfinite(part) & (abs(part) > 1e18)], return_counts=True)[1].max(initial=0) < 5


def test_a_heavy_tail_is_not_cut_at_the_largest_integer(catalog_family):
    draws = catalog_family("zeta").numeric().sample(1.05, size=20000, rng=0)
    for k in (1, 3, 1e3, 1e25):
        assert np.mean(draws > k) == pytest.approx(special.zeta(1.05, k + 1) / special.zeta(1.05), abs=0.012)


def test_outcomes_may_depend_on_constants():
    code = symfam.derive("exp(a*x)", {"x": "{c, 0, -c/2}"}, {"a": "(-oo, oo)"}, {"c": "(0, oo)"}).numeric()
    np.testing.assert_allclose(code.cdf([[-1], [0], [2]], 0, [1, 3]), [[0, 1 / 3], [2 / 3, 2 / 3], [1, 2 / 3]])
    assert set(code.sample(0.1, 3, size=100, rng=0)) == {-1.5, 0, 3}


JOINT = {
    "chain of laws": (
        "t**a * exp(-b*t - t*(x - m)**2/2)",
        {"t": "(0, oo)", "x": "(-oo, oo)"},
        {"a": 3.0, "b": 2.0, "m": 1.0},
    ),
    "dependent counts": (
        "a**n * b**k / (factorial(k) * factorial(n - k))",
        {"n": "0..oo", "k": "0..n"},
        {"a": 2, "b": 0.5},
    ),
    "triangle": ("exp(a*j - b*j*k)", {"j": "0..4", "k": "0..j"}, {"a": 0.5, "b": 0.2}),
    "table": ("exp(a*(s*t + t*u) + b*s)", dict.fromkeys("stu", "{-1, 1}"), {"a": 0.7, "b": 0.2}),
    "no closed form": ("exp(-a*x**4 - y**4 + b*x*y**2)", dict.fromkeys("xy", "(-1, 2)"), {"a": 0.5, "b": 1.5}),
}


@pytest.mark.parametrize("name", JOINT)
def test_joint_draws_have_the_means_of_the_statistics(name):
    density, variables, theta = JOINT[name]
    code = symfam.derive(density, variables, dict.fromkeys(theta, "(0, oo)")).numeric()
    statistics, eta = code.sufficient_statistics(*code.sample(**theta, size=1500, rng=3)), code.to_natural(**theta)
    errors = (statistics.mean(axis=0) - code.mean_T(eta)) / np.sqrt(np.diag(code.cov_T(eta)) / 1500)
    assert np.abs(errors).max() < 4


def test_labelled_outcomes_are_drawn_and_fitted_as_labels():
    code = symfam.derive(
        "p**(x == 'heads') * (1 - p)**(x == 'tails')", {"x": "{'heads', 'tails'}"}, {"p": "(0, 1)"}
    ).numeric()
    draws = code.sample(0.8, size=500, rng=1)
    assert set(draws) == {"heads", "tails"}
    assert code.fit(draws.tolist()).parameters["p"] == pytest.approx(np.mean(draws == "heads"))
    assert np.mean(draws == "heads") == pytest.approx(0.8, abs=0.06)
    with pytest.raises(ValueError, match="Observation 1: x = 'edge' is outside the support"):
        code.fit(["heads", "edge"])


@pytest.mark.parametrize("theta", [(1.5, 2.0), (1.0, 1e8), (1e6, 1e-6), (1e-3, 5.0)])
def test_inverse_gaussian_quantiles_in_both_far_tails(theta, catalog_family):
    code, q = catalog_family("inverse-gaussian").numeric(), np.array([1e-100, 1e-12, 0.01, 0.5])
    with mp.workdps(150):
        mean, shape = map(mp.mpf, theta)

        def cdf(x):
            root = mp.sqrt(shape / x)
            return mp.ncdf(root * (x / mean - 1)) + mp.exp(2 * shape / mean) * mp.ncdf(-root * (x / mean + 1))

        np.testing.assert_allclose([float(cdf(mp.mpf(x))) for x in code.ppf(q, *theta)], q, rtol=1e-9)
        np.testing.assert_allclose([float(1 - cdf(mp.mpf(x))) for x in code.isf(q, *theta)], q, rtol=1e-9)


@pytest.mark.parametrize(
    "p, n", [(0.3, 20), (1e-14, 5), (1 - 1e-12, 40), (0.5, 1), (0.999, 3000), (0.1, 2_000_000), (0.1, 2_400_000)]
)
def test_binomial_entropy_is_the_sum_over_its_masses(p, n, catalog_family):
    with mp.workdps(40):
        q, reach = mp.mpf(p), int(9 * (n * p * (1 - p)) ** 0.5) + 30
        first, expected = max(int(n * p) - reach, 0), 0
        mass = mp.binomial(n, first) * q**first * (1 - q) ** (n - first)
        for k in range(first, min(int(n * p) + reach, n) + 1):
            expected, mass = expected - mass * mp.log(mass), mass * (n - k) / (k + 1) * q / (1 - q)
    found = catalog_family("binomial").numeric().entropy([p, p], n)
    np.testing.assert_allclose(found, float(expected), rtol=1e-11)


def test_two_variables_with_no_standard_law():
    code = symfam.derive("exp(-x**4 - y**4 + b*x*y)", dict.fromkeys("xy", "(-oo, oo)"), {"b": "(0, oo)"}).numeric()
    x, y = code.sample(2.0, size=1500, rng=0)
    # Given x, the distribution function of y makes it uniform.
    grid = np.linspace(-3, 3, 1201)
    below = integrate.cumulative_simpson(np.exp(2 * x[:, None] * grid - grid**4), x=grid, initial=0)
    levels = [np.interp(value, grid, row / row[-1]) for value, row in zip(y, below, strict=True)]
    assert stats.kstest(levels, "uniform").pvalue > 1e-3
    assert len(np.unique(y)) == len(y)


def test_three_variables_are_drawn_on_a_box_and_refused_where_that_would_take_too_long():
    line = "(-oo, oo)"
    cube = symfam.derive("exp(t*x*y*z)", dict.fromkeys("xyz", "(0, 1)"), {"t": line}).numeric()
    k = np.arange(60)
    terms = 6.0**k / special.factorial(k) / (k + 1) ** 3
    assert cube.log_partition(6.0) == pytest.approx(np.log(terms.sum()), rel=1e-11)
    product = np.prod(cube.sample(6.0, size=600, rng=0), axis=0)
    assert abs(product.mean() - k @ terms / 6 / terms.sum()) < 4 * stats.sem(product)
    space = symfam.derive("exp(t*x*y*z - x**4 - y**4 - z**4)", dict.fromkeys("xyz", line), {"t": line}).numeric()
    with pytest.raises(RuntimeError, match="would take too long"):
        space.sample(1.0)


def test_a_numerical_mean_whose_tails_both_diverge_has_no_value():
    code = symfam.derive("exp(-t*x**2 + a*atan(x))/(1 + x**2)", "x in (-oo, oo)").numeric()
    assert np.isnan(code.mean(a=1, t=0))


@pytest.mark.parametrize("a", [-0.5, 0, 0.5])
def test_a_kernel_that_is_a_truncated_normal_only_for_some_members(a):
    module = symfam.derive("exp(-a*x**2)", "x in (0, L)", "a in R", "L > 0").numeric()
    below, whole = (integrate.quad(lambda x: np.exp(-a * x * x), 0, end)[0] for end in (1, 2))
    assert module.cdf(1, a, 2) == pytest.approx(below / whole, rel=1e-9)
    assert np.mean(module.sample(a, 2, size=10_000, rng=0) < 1) == pytest.approx(below / whole, abs=0.02)


def test_an_inner_range_that_starts_at_the_outer_variable():
    """Over 0 < x < y, the density of y is y (1 - exp(-y)) exp(-y), so its mean is (2 - 1/4)/(1 - 1/4)."""
    _, y = symfam.derive("y^a exp(-x - y)", ["x > 0", "y > x"], "a > -2").numeric().sample(1, size=2000, rng=0)
    assert y.mean() == pytest.approx(7 / 3, abs=0.12)


def test_a_map_of_a_law_that_crowds_onto_a_few_floats():
    module = symfam.derive("(-x)^(b - 1) (1 + x)^(a - 1)", "-1 < x < 0", "a, b > 0").numeric()
    assert stats.kstest(-module.sample(2, 0.05, size=500, rng=0), stats.beta(0.05, 2).cdf).pvalue > 1e-3
    assert stats.kstest(-module.sample(1e20, 2, size=500, rng=0) * 1e20, stats.gamma(2).cdf).pvalue > 1e-3
    symmetric = symfam.derive("(1 - x^2)^(a - 1)", "-1 < x < 1", "a > 0").numeric()
    assert stats.kstest(symmetric.sample(5e33, size=300, rng=0) * 1e17, "norm").pvalue > 1e-3


def test_a_rounded_count_does_not_set_the_range_of_the_next():
    density = "a^x b^y / (x! y! (n - x - y)!)"
    module = symfam.derive(density, ["x in 0..n", "y in 0..n - x"], "a, b > 0", "n in 1..oo").numeric()
    assert module.sample(1, 1, n=3e18, rng=0) == pytest.approx((1e18, 1e18), rel=1e-7)
    with pytest.raises(ArithmeticError, match="smaller counts first"):
        module.sample(1e17, 1, n=1e18, size=5, rng=0)
