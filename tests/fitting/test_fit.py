"""Estimates of generated modules, against closed forms and general optimizers."""

import functools
import pickle
import tracemalloc

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import symfam

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
LINE, HALF = "(-oo, oo)", "(0, oo)"

OTHERS = {
    "curved normal": ("exp(-(x - t)**2/(2*t**2))/t", {"x": LINE}, {"t": HALF}),
    "correlation": ("exp(-(x**2 - 2*r*x*y + y**2)/(2*(1 - r**2)))", {"x": LINE, "y": LINE}, {"r": "(-1, 1)"}),
    "no inverse": ("exp(-(a + exp(a) + a**3)*x)", {"x": HALF}, {"a": HALF}),
    "quartic": ("exp(a*x + b*x**2 + c*x**3 - d*x**4)", {"x": LINE}, {"a": LINE, "b": LINE, "c": LINE, "d": HALF}),
    "quartic location": ("exp(-(x - m)**4)", {"x": LINE}, {"m": LINE}),
    "discrete normal": ("exp(-(x - m)**2/(2*s**2))", {"x": "-oo..oo"}, {"m": LINE, "s": HALF}),
    "closed domain": ("exp(-(x - m)**2/(2*s**2))", {"x": LINE}, {"m": "[0, oo)", "s": HALF}),
    "open domain": ("exp(-(x - m)**2/(2*s**2))", {"x": LINE}, {"m": HALF, "s": HALF}),
    "whole shape": ("x**(k - 1) * exp(-b*x)", {"x": HALF}, {"k": "1..oo", "b": HALF}),
    "cut normal": ("exp(-a*x**2 - b*x)", {"x": HALF}, {"a": HALF, "b": LINE}),
    "product": ("exp(-a*b*x)", {"x": HALF}, {"a": HALF, "b": HALF}),
}


@pytest.fixture(scope="module")
def code(catalog_family):
    return functools.cache(
        lambda name: (symfam.derive(*OTHERS[name]) if name in OTHERS else catalog_family(name)).numeric()
    )


MEMBERS = {
    "bernoulli": ([0.3], []),
    "beta": ([0.6, 2.5], []),
    "binomial": ([0.3], [12]),
    "categorical-three": ([0.2, 0.5], []),
    "continuous-bernoulli": ([0.52], []),
    "conway-maxwell-poisson": ([3, 0.7], []),
    "gamma": ([2.5, 3e-5], []),
    "generalized-inverse-gaussian": ([0.7, 2, 1.5], []),
    "inverse-gaussian": ([1.5, 2], []),
    "normal": ([1, 2], []),
    "poisson": ([4], []),
    "truncated-normal": ([0.5, 2], []),
    "von-mises": ([-3, 2], []),
    "weibull": ([2], [1.5]),
    "zeta": ([1.8], []),
    "curved normal": ([40], []),
    "correlation": ([-0.6], []),
    "no inverse": ([0.7], []),
    "quartic": ([0.5, 2, 0.3, 1], []),
}


def observations(module, theta, size):
    draws = module.sample(*theta, size=size, rng=7)
    return draws if isinstance(draws, tuple) else (draws,)


@pytest.mark.parametrize("name", MEMBERS)
def test_the_estimate_maximizes_the_likelihood(name, code):
    module, (truth, c) = code(name), MEMBERS[name]
    x, weights = observations(module, truth + c, 600), np.arange(600) % 3
    fit = module.fit(*x, *c, weights=weights)
    theta, errors = np.array([*fit.parameters.values()]), np.array([*fit.standard_errors.values()])

    def loglik(point):
        return weights @ module.logpdf(*x, *point, *c)

    assert fit.loglik == pytest.approx(loglik(theta), rel=1e-10)
    for step in np.diag(errors) * 1e-4:
        assert abs(loglik(theta + step) - loglik(theta - step)) < 1e-8
    assert np.all(abs(theta - truth) < 6 * errors)
    np.testing.assert_allclose(errors**2, np.diag(np.linalg.inv(600 * module.fisher(*theta, *c))), rtol=1e-8)
    np.testing.assert_allclose(fit.natural, module.to_natural(*theta, *c), rtol=1e-12)
    repeated = module.fit(*(np.repeat(part, weights) for part in x), *c)
    assert repeated.parameters == pytest.approx(fit.parameters, rel=1e-9)
    parts = [module.summarize(*(part[cut] for part in x), *c, weights=weights[cut]) for cut in np.s_[:1, 1:2, 2:2, 2:]]
    assert pickle.loads(pickle.dumps(sum(parts))).fit().parameters == pytest.approx(fit.parameters, rel=1e-9)
    assert pickle.loads(pickle.dumps(fit)).standard_errors == fit.standard_errors


@pytest.mark.parametrize(
    ("name", "thetas"),
    [
        ("gamma", [[1e-3, 1e6], [1e5, 1e-9], [2, 3]]),
        ("beta", [[0.01, 0.02], [3000, 2], [1, 1]]),
        ("von-mises", [[3, 1e-6], [-1, 2000], [1, 1]]),
        ("truncated-normal", [[-8, 1], [300, 2], [0, 1e-6]]),
        ("zeta", [[1.0001], [40], [2]]),
        ("normal", [[-3, 0.1], [0, 1e30], [1, 1]]),
        ("conway-maxwell-poisson", [[0.5, 0.02], [900, 3], [30, 0.7]]),
        ("quartic", [[0, 9, 0, 1], [0.1, -5, 0.3, 0.01], [40, 1, 1, 2]]),
    ],
)
def test_from_mean_inverts_mean_T(name, thetas, code):
    module = code(name)
    eta = module.to_natural(*np.transpose(thetas))
    np.testing.assert_allclose(module.from_mean(module.mean_T(eta)), eta, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(
    ("name", "mu"),
    [("normal", [2, 3]), ("gamma", [1, 2]), ("poisson", [0]), ("inverse-gaussian", [-1, -2]), ("von-mises", [1, 0])],
)
def test_from_mean_refuses_what_is_no_mean(name, mu, code):
    with pytest.raises(ValueError, match="No member"):
        code(name).from_mean(mu)


def test_from_natural_without_a_closed_form(code):
    module = code("no inverse")
    np.testing.assert_allclose(module.from_natural(module.to_natural([0.01, 3, 40]))["a"], [0.01, 3, 40], rtol=1e-10)
    with pytest.raises(ValueError, match="No values"):
        module.from_natural(module.to_natural(1) / 10)


FAR = 1e9 + np.random.default_rng(0).normal(size=300)


@pytest.mark.parametrize("name", ["normal", "log-normal", "gamma", "inverse-gaussian"])
def test_data_far_from_zero_keep_their_digits(name, code):
    with mp.workdps(60):
        x = [mp.mpf(value) for value in FAR]
        mean, log_mean = mp.fsum(x) / 300, mp.fsum(map(mp.log, x)) / 300
        shape = 1 / (2 * (mp.log(mean) - log_mean)) + mp.mpf(1) / 6  # to a relative error of 1 / shape**2
        expected = {
            "normal": (mean, mp.sqrt(mp.fsum((v - mean) ** 2 for v in x) / 300)),
            "log-normal": (log_mean, mp.sqrt(mp.fsum((mp.log(v) - log_mean) ** 2 for v in x) / 300)),
            "gamma": (shape, shape / mean),
            "inverse-gaussian": (mean, 300 / mp.fsum(1 / v - 1 / mean for v in x)),
        }[name]
    module = code(name)
    for fit in (module.fit(FAR), (module.summarize(FAR[:1]) + module.summarize(FAR[1:], weights=1.0)).fit()):
        assert list(fit.parameters.values()) == pytest.approx([*map(float, expected)], rel=1e-9)
        assert fit.loglik == pytest.approx(-150 * np.log(2 * np.pi * np.e * (FAR - 1e9).var()), rel=1e-7)
        assert all(0 < error < np.inf for error in fit.standard_errors.values())


def test_far_data_without_a_closed_form(code):
    near = np.rint(3 * (FAR - 1e9))
    fit, far = code("discrete normal").fit(near), code("discrete normal").fit(near + 1e9)
    assert far.parameters["s"] == pytest.approx(fit.parameters["s"], rel=1e-9)
    assert far.parameters["m"] == pytest.approx(fit.parameters["m"] + 1e9, rel=1e-15)
    assert far.loglik == pytest.approx(fit.loglik, rel=1e-9)
    assert far.standard_errors == pytest.approx(fit.standard_errors, rel=1e-8)


@pytest.mark.parametrize(("center", "scale"), [(0, 1e-6), (0, 1e6), (2000, 10), (1e9, 1)])
def test_a_polynomial_exponent_fits_at_any_place_and_scale(center, scale, code):
    y = np.rint(np.random.default_rng(0).uniform(-64, 64, 200)) / 64
    expected = code("quartic").fit(y).loglik - 200 * np.log(scale)
    assert code("quartic").fit(center + scale * y).loglik == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("seed", [1, 4])
def test_heavy_tails_are_matched_by_a_faint_distant_mode(seed, code):
    module, x = code("quartic"), np.random.default_rng(seed).normal(size=300)
    np.testing.assert_allclose(module.mean_T(module.fit(x).natural), module.summarize(x).mean_T, rtol=1e-7)


def test_a_curved_family_without_a_closed_form_far_from_zero(code):
    y = np.array([-0.75, 0.125, 0.25, 1.0])
    offset = optimize.brentq(lambda m: np.sum((y - m) ** 3), -1, 1, xtol=1e-14)
    fit = code("quartic location").fit(1e6 + y)
    assert fit.parameters["m"] == pytest.approx(1e6 + offset, abs=1e-9)
    assert fit.loglik == pytest.approx(-np.sum((y - offset) ** 4) - 4 * np.log(2 * special.gamma(1.25)), rel=1e-10)


def test_many_parameters():
    density = "exp(" + " + ".join(f"a{k}*KroneckerDelta(x, {k})" for k in range(1, 11)) + ")"
    module = symfam.derive(density, {"x": "0..10"}, {f"a{k}": LINE for k in range(1, 11)}).numeric()
    fit, counts = module.fit(np.arange(11), weights=np.arange(1, 12)), np.arange(2, 12)
    np.testing.assert_allclose(list(fit.parameters.values()), np.log(counts), rtol=1e-10)
    np.testing.assert_allclose(list(fit.standard_errors.values()), np.sqrt(1 + 1 / counts), rtol=1e-10)


def test_many_means_are_inverted_at_once(code):
    eta = code("beta").to_natural(np.geomspace(0.01, 300, 50)[:, None], np.geomspace(0.02, 500, 9))
    np.testing.assert_allclose(code("beta").from_mean(code("beta").mean_T(eta)), eta, rtol=1e-8)


def test_the_parameters_domains_are_respected(code):
    x = np.array([-3.0, -1.0, 0.5])
    assert code("closed domain").fit(x).parameters == pytest.approx({"m": 0, "s": np.sqrt(np.mean(x**2))})
    with pytest.raises(ValueError, match=r"toward m = -1\.16667"):
        code("open domain").fit(x)
    x = np.random.default_rng(1).gamma(3.4, size=200)
    best = max(range(1, 9), key=lambda k: code("whole shape").logpdf(x, k, k / x.mean()).sum())
    assert code("whole shape").fit(x).parameters == pytest.approx({"k": best, "b": best / x.mean()})


@pytest.mark.parametrize("step", [0.002, 4, 900, 3e5])
def test_a_step_is_fitted_wherever_it_lies(step):
    family = symfam.derive(f"exp(-a*x + b*Heaviside(x - {step}))", {"x": HALF}, {"a": HALF, "b": LINE})
    x = np.random.default_rng(0).exponential(size=200)

    def loss(theta):
        a, b = theta
        return a * x.mean() - b * np.mean(x > 1) + np.log((1 + np.exp(-a) * np.expm1(b)) / a)

    a, b = optimize.minimize(loss, [1, 0], method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-15}).x
    assert family.numeric().fit(step * x).parameters == pytest.approx({"a": a / step, "b": b}, rel=1e-5)


def test_the_higher_of_two_maxima_is_found(code):
    x, y = np.array([0.3, -0.2, 0.1]), np.array([-0.1, -0.2, -0.3])
    hills = [
        optimize.minimize_scalar(lambda r: -code("correlation").logpdf(x, y, r).sum(), bounds=side)
        for side in ((-0.9999, 0), (0, 0.9999))
    ]
    assert min(abs(hill.x) for hill in hills) > 0.5
    assert code("correlation").fit(x, y).parameters["r"] == pytest.approx(min(hills, key=lambda h: h.fun).x, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "x", "message"),
    [
        ("gamma", [], "no data"),
        ("gamma", [1, np.nan], r"Observation 1: x = nan is missing \(NaN\)"),
        ("gamma", [1, 2, -3], "Observation 2: x = -3 is outside the support"),
        ("normal", [1, np.inf], "outside the support"),
        ("poisson", [1, 2.5], "outside the support"),
        ("normal", ["1", "2"], "must be a real number"),
        ("poisson", [0, 0, 0], "are zero"),
        ("logarithmic", [1, 1], "one repeated value"),
        ("bernoulli", [1, 1, 1], "one repeated value"),
        ("normal", [0.1] * 7, "one repeated value"),
        ("log-normal", [0.3] * 7, "one repeated value"),
        ("gamma", [0.3] * 3, "one repeated value"),
        ("von-mises", [0.3] * 3, "one repeated value"),
        ("conway-maxwell-poisson", [4, 4], "one repeated value"),
        ("conway-maxwell-poisson", [0, 1, 1], "on the boundary of those that are possible"),
        ("conway-maxwell-poisson", [0, 0, 0, 0, 30], "boundary of the natural parameter space"),
        ("categorical-three", [1, 2, 2], "may never occur"),
        ("categorical-three", [1] * 7 + [2] * 3, "may never occur"),
        ("categorical-three", [3, 3, 2], "may never occur"),
        ("truncated-normal", [0.01, 0.02, 0.1, 9], "boundary of the natural parameter space"),
        ("curved normal", [0, 0], "No estimate was found"),
        ("product", [1, 2], "cannot be identified"),
    ],
)
def test_each_failure_says_why(name, x, message, code):
    with pytest.raises(ValueError, match=message):
        code(name).fit(x)


def test_one_repeated_value_is_enough_for_one_parameter(code):
    assert code("poisson").fit([3, 3]).parameters == {"lambda_": 3}
    assert code("exponential").fit(4.0).parameters == {"lambda_": 0.25}


def test_bad_weights_and_mismatches(code):
    with pytest.raises(ValueError, match="Observation 1: its weight"):
        code("normal").fit([1, 2, 3], weights=[1, -1, 1])
    with pytest.raises(ValueError, match="one entry for each observation"):
        code("normal").fit([1, 2, 3], weights=[1, 1])
    with pytest.raises(ValueError, match="same constants"):
        code("binomial").summarize([1], 5) + code("binomial").summarize([1], 6)
    with pytest.raises(ValueError, match="one family"):
        code("normal").summarize([1]) + code("gamma").summarize([1])


def test_a_bad_observation_carries_its_position(code):
    x = np.ones(100_000)
    x[[5, 70_001]] = -1
    with pytest.raises(ValueError) as caught:
        code("gamma").summarize(x, weights=np.arange(100_000) > 5)
    assert caught.value.index == 70_001


@pytest.mark.parametrize("make", [list, tuple, pd.Series, functools.partial(pd.Series, dtype="Int64"), np.int8])
def test_containers_and_small_integers(make, code):
    assert code("normal").fit(make([100, 120, 80])).parameters == pytest.approx({"mu": 100, "sigma": (800 / 3) ** 0.5})


def test_memory_stays_flat(code):
    x = np.random.default_rng(0).integers(1, 100, 2_000_000, dtype=np.int32)
    module = code("log-normal")
    tracemalloc.start()
    fit = module.fit(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3e6
    assert fit.parameters["mu"] == pytest.approx(np.log(x).mean(), rel=1e-13)


# The power of the data's scale by which each estimate grows.
SCALINGS = {
    "normal": (1, 1),
    "gamma": (0, -1),
    "exponential": (-1,),
    "inverse-gaussian": (1, 1),
    "rayleigh": (1,),
    "cut normal": (-2, -1),
}


@pytest.mark.parametrize("name", SCALINGS)
@pytest.mark.parametrize("scale", [1e-300, 1e-160, 1e-100, 1e100, 1e200])
def test_estimates_follow_the_scale_of_the_data_until_a_statistic_leaves_float64(name, scale, code):
    module, x = code(name), np.random.default_rng(0).gamma(2.5, size=50)
    if name in ("normal", "rayleigh", "cut normal") and not 1e-150 < scale < 1e150:
        with pytest.raises(ValueError, match=("overflows" if scale > 1 else "underflow") + " float64"):
            module.fit(x * scale)
        return
    plain, scaled, factors = module.fit(x), module.fit(x * scale), scale ** np.array(SCALINGS[name], float)
    for field in ("parameters", "standard_errors"):
        expected = factors * [*getattr(plain, field).values()]
        np.testing.assert_allclose([*getattr(scaled, field).values()], expected, rtol=1e-9)
    assert scaled.loglik + len(x) * np.log(scale) == pytest.approx(plain.loglik, rel=1e-9)


def test_sums_that_overflow_only_across_blocks_or_summaries(code):
    module = code("exponential")
    with pytest.raises(ValueError, match="overflow float64"):
        module.fit(np.full(10**6, 1e303))
    with pytest.raises(ValueError, match="overflow float64"), np.errstate(over="ignore"):
        (module.summarize([1e308, 1.0]) + module.summarize([1e308, 1.0])).fit()


@pytest.mark.parametrize("name", ["normal", "exponential", "rayleigh", "beta", "log-normal", "inverse-gaussian"])
def test_a_long_column_is_summed_in_full_and_checked_in_full(name, code):
    module, x = code(name), np.random.default_rng(1).beta(2, 3, size=1_100_003)
    fit = module.fit(x)
    np.testing.assert_allclose(fit.summary.mean_T, module.sufficient_statistics(x).T.copy().mean(axis=1), rtol=1e-12)
    for bad in [np.nan, np.inf, -np.inf] + [-0.5] * (name != "normal") + [1.5] * (name == "beta"):
        x[[700_000, 1_090_000]] = bad
        with pytest.raises(ValueError, match="Observation 700000"):
            module.fit(x)


@pytest.mark.parametrize("scale", [1e-13, 1e-28, 1e-100])
def test_tiny_proportions_fit_a_beta_as_they_do_its_limit_the_gamma(scale, code):
    x = np.random.default_rng(0).gamma(2.5, size=50)
    shape, rate = code("gamma").fit(x).parameters.values()
    np.testing.assert_allclose([*code("beta").fit(x * scale).parameters.values()], [shape, rate / scale], rtol=1e-9)


def test_a_factorial_beyond_the_floats_enters_the_likelihood():
    x = np.random.default_rng(0).binomial(200, 0.3, 50)
    fit = symfam.derive("exp(a x) binomial(200, x)", "x in 0..200", "a in R").fit(x)
    assert fit.loglik == pytest.approx(stats.binom.logpmf(x, 200, x.mean() / 200).sum(), rel=1e-11)


def test_a_lone_statistic_that_hardly_varies_keeps_its_digits():
    code = symfam.derive("exp(b x - a/b (exp(b x) - 1))", "x > 0", "a > 0", "b > 0").numeric()
    x = np.array([0.3, 1.2, 0.7])
    for data in (x, x.tolist()):
        expected = 1e-12 / np.expm1(1e-12 * x).mean()
        assert code.fit(data, b=1e-12).parameters["a"] == pytest.approx(expected, rel=1e-11)


def test_counts_fit_where_the_base_measure_overflows():
    code = symfam.derive("stirling1(n, k) t^k", "k in 1..n", "t > 0", "n in 1..oo").numeric()
    fit = code.fit([2, 1], n=200)
    t, j = fit.parameters["t"], np.arange(1, 200)
    assert (t / (t + j)).sum() == pytest.approx(0.5, rel=1e-10)
    assert fit.loglik == pytest.approx(np.log(t * (1 / j).sum()) - 2 * np.log1p(t / j).sum(), rel=1e-10)


@pytest.mark.parametrize("largest", [1e7, 1e9, 1e12])
def test_an_estimate_keeps_its_digits_where_eta_is_beside_a_bound(largest, code):
    """The Borel's mean is 1/(1 - mu), and its information 1/(mu (1 - mu))."""
    fit, total = code("borel").fit([1, 1, 2, 5, largest]), largest + 9
    assert fit.parameters["mu"] == pytest.approx(1 - 5 / total, rel=1e-15, abs=0)
    assert fit.standard_errors["mu"] == pytest.approx(np.sqrt((1 - 5 / total) / total), rel=1e-12, abs=0)


def test_the_standard_error_vanishes_at_either_end_of_a_probability():
    coin = symfam.derive("p^x (1 - p)^(1 - x)", "x in {0, 1}", "p in [0, 1]").numeric()
    for outcome in (0, 1):
        assert coin.fit([outcome] * 5).standard_errors["p"] < 1e-25


def test_a_standard_error_is_finite_where_its_square_overflows(code):
    x = np.array([0.5, 1.2, 3, 7])
    (error,) = code("exponential").fit(x, weights=[2.0**-1032] * 4).standard_errors.values()
    assert error == pytest.approx(2.0**515 / x.mean(), rel=1e-9)


def test_moments_by_quadrature_do_not_pass_through_a_rounded_eta(code):
    quartic, variance = code("quartic location"), special.gamma(0.75) / special.gamma(0.25)
    assert quartic.mean(1e5 + 0.1) == pytest.approx(1e5 + 0.1, rel=1e-14)
    assert quartic.variance(1e5 + 0.1) == pytest.approx(variance, rel=1e-10)


def test_the_entropy_of_a_normal_cut_off_far_from_its_center():
    module = symfam.derive("exp(-(x - m)^2/(2 s^2))", "0 <= x <= 1", ["m in R", "s > 0"]).to_numpy(only=["entropy"])
    exec(module, names := {})
    # By quadrature in mpmath.
    assert names["entropy"]([40, -39], 0.1) == pytest.approx([-7.26874498104] * 2, abs=1e-10)


def test_standard_errors_keep_their_digits_where_one_outcome_is_rare(code):
    counts = np.array([4e8, 6e8, 3e4])
    errors, p = code("categorical-three").fit([1, 2, 3], weights=counts).standard_errors, counts[:2] / counts.sum()
    np.testing.assert_allclose([*errors.values()], np.sqrt(p * (1 - p) / counts.sum()), rtol=1e-13)


@pytest.mark.parametrize("make", [np.array, list])
def test_the_likelihood_keeps_its_digits_where_the_base_measure_is_large(make, code):
    counts = [1.0, 1.0, 2.0, 5.0, 1e12]
    with mp.workdps(40):
        mu = 1 - 5 / mp.fsum(counts)
        expected = sum((x - 1) * mp.log(mu * x) - mu * x - mp.loggamma(x + 1) for x in counts)
    assert code("borel").fit(make(counts)).loglik == pytest.approx(float(expected), rel=1e-12)


def test_the_likelihood_keeps_its_digits_where_a_constant_makes_the_base_measure_large():
    x = 1e6 + np.array([0.1, -0.3, 0.25, 0.9])
    fit = symfam.derive("exp(-(x - t)^2/(2 c^2 t^2))", "x in R", "t > 0", "c > 0").fit(x, c=1e-6)
    t = fit.parameters["t"]
    assert fit.loglik == pytest.approx(stats.norm.logpdf(x, t, 1e-6 * t).sum(), rel=1e-11)


def test_the_likelihood_keeps_its_digits_where_the_base_measure_underflows():
    """The density is cos(t) exp(t x) / (2 cosh(pi x / 2)), and its mean is tan(t)."""
    fit = symfam.derive("exp(t x)/cosh(pi x/2)", "x in R", "-pi/2 < t < pi/2").fit([1e8, 3e8])
    assert fit.loglik == pytest.approx(-2 * np.log(2e8) - 2, rel=1e-12)


def test_summed_counts_that_are_nearly_all_one_outcome():
    module = symfam.derive("w**x/factorial(x)**3", {"x": "5..40"}, {"w": HALF}).numeric()
    fit = module.fit([5, 6], weights=[1e9, 1])
    with mp.workdps(40):
        masses = [mp.mpf(fit.parameters["w"]) ** x / mp.factorial(x) ** 3 for x in range(5, 41)]
        p = [mass / sum(masses) for mass in masses]
        excess, loglik = mp.fdot(p, range(36)), 10**9 * mp.log(p[0]) + mp.log(p[1])
    assert float(excess) * (1e9 + 1) == pytest.approx(1, rel=1e-11)
    assert fit.loglik == pytest.approx(float(loglik), rel=1e-11)
