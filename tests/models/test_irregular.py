"""Where normal theory fails, or no estimate exists, the fit says so."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats

import symfam

RNG = np.random.default_rng


def test_a_bound_of_the_support_is_the_nearest_observation(stated):
    x = 3 * (1 + RNG(0).pareto(2, 50))
    fit = stated("pareto").fit(x)
    a = 50 / np.log(x / x.min()).sum()
    assert fit.parameters == {"m": x.min(), "a": pytest.approx(a)}
    assert np.isnan(fit.standard_errors["m"]) and fit.standard_errors["a"] == pytest.approx(a / 50**0.5)
    assert "m bounds the support" in repr(fit)
    # The profile is -n log(mean log(x/m)) - sum log x, and twice its fall is chi-squared with two degrees of freedom.
    assert fit.confint()["m"] == pytest.approx((x.min() * np.exp(-np.expm1(-np.log(0.05) / 50) / a), x.min()))
    with pytest.raises(ValueError, match="chi-squared law does not hold"):
        fit.test(m=2.9)


def test_two_ends_that_move_with_two_parameters(stated):
    x = RNG(1).uniform(2, 5, 80)
    fit = stated("uniform").fit(x)
    assert [*fit.parameters.values()] == pytest.approx([(x.max() + x.min()) / 2, np.ptp(x) / 2], rel=1e-9)
    assert np.isnan([*fit.standard_errors.values()]).all()


def test_a_discrete_parameter():
    x = RNG(2).binomial(12, 0.6, 300)
    fit = symfam.model("binomial", parameters="n").fit(x)
    profile = {n: stats.binom.logpmf(x, n, x.mean() / n).sum() for n in range(x.max(), 200)}
    assert fit.parameters["n"] == max(profile, key=profile.get)
    assert fit.loglik == pytest.approx(max(profile.values()))


def test_a_discrete_parameter_that_bounds_the_support():
    assert symfam.model("1/N", "x in 1..N", "N in 1..oo").fit([19, 40, 42, 60]).parameters == {"N": 60}
    recaptures = symfam.model("C(50, x) C(N - 50, 40 - x)/C(N, 40)", "x in 0..40", "N in 90..oo")
    assert recaptures.fit([7]).parameters == {"N": 50 * 40 // 7}


def test_a_change_point_has_no_standard_error():
    x = RNG(9).exponential(size=200)
    model = symfam.model("a exp(-a x) if x <= c else b exp(-a c - b (x - c))", "x > 0", "a, b, c > 0")
    fit = model.fit(np.where(x < 1, x, 1 + 4 * (x - 1)))
    assert abs(fit.parameters["c"] - 1) < 0.2 and np.isnan(fit.standard_errors["c"])


def test_a_location_at_a_kink_is_the_median(stated):
    x = RNG(3).laplace(size=101)
    expected = {"m": np.median(x), "b": abs(x - np.median(x)).mean()}
    assert stated("laplace").fit(x).parameters == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    ("name", "x", "said", "limit"),
    [
        (
            "negative binomial",
            RNG(4).binomial(9, 0.5, 300),
            "r grows to infinity.*poisson",
            lambda x: stats.poisson.logpmf(x, x.mean()),
        ),
        (
            "lomax",
            RNG(5).uniform(size=99),
            "s grows to infinity.*exponential",
            lambda x: stats.expon.logpdf(x, 0, x.mean()),
        ),
        (
            "student",
            RNG(6).uniform(size=99),
            "n grows to infinity.*normal",
            lambda x: stats.norm.logpdf(x, x.mean(), x.std()),
        ),
    ],
)
def test_a_limit_is_named(stated, name, x, said, limit):
    with pytest.raises(ValueError, match=said) as refusal:
        stated(name).fit(x)
    assert -1e-6 < limit(x).sum() - refusal.value.loglik < 0.01  # The message says "at least".


def test_a_limit_at_which_terms_cancel_is_named(stated):
    with pytest.raises(ValueError, match=r"b approaches 0.*exponential"):
        stated("gompertz").fit(RNG(2).weibull(0.8, 100))


def test_a_family_that_agrees_only_over_the_data_is_not_named():
    # Far from zero, the kernel of a hyperbolic secant is that of this limit, a shifted exponential.
    shifted = symfam.model("a/s (1 + (x - 400)/s)^(-a - 1)", "x > 400", ["a > 0", "s > 0"])
    with pytest.raises(ValueError, match=r"on its boundary$"):
        shifted.fit(RNG(0).uniform(400, 420, 50))


def test_an_interval_whose_profile_is_a_limit_is_not_led_by_rounding(stated):
    x = RNG(1002).standard_t(6, (3, 40))[2]
    fit = stated("student").fit(x)
    high = fit.confint()["s"][1]  # There the best member is the normal.
    assert 2 * (fit.loglik - stats.norm.logpdf(x, x.mean(), high).sum()) == pytest.approx(stats.chi2.isf(0.05, 1), 1e-8)


def test_a_profile_is_followed_along_a_bent_ridge_and_past_overflow():
    d = np.repeat([0, 5, 25, 50, 100.0], 6)
    y = 10 * d / (40 + d) + RNG(1025).normal(0, 2.5, 30)
    hill = symfam.model("exp(-(y - v d^h/(k^h + d^h))^2/12)", "y in R", ["v in R", "k > 0", "h > 0"], "d >= 0")
    fit = hill.fit(y, d=d)
    low, high = fit.confint()["h"]
    # As k grows, the mean tends to a multiple of d^h. As h grows it tends to a step, which these data allow.
    squares = np.linalg.lstsq(d[:, None] ** low, y)[1][0]
    limit = -squares / 12 - 15 * np.log(12 * np.pi)
    assert 2 * (fit.loglik - limit) == pytest.approx(stats.chi2.isf(0.05, 1), 1e-7) and high == np.inf


def test_the_end_of_the_floats_does_not_close_an_interval(stated):
    x = RNG(2).gamma(2, size=50)
    fit, logs = stated("generalized gamma").fit(x), np.log(x)
    # The log-normal is the limit as d grows and p and a vanish, and the test does not reject it.
    assert 2 * (fit.loglik - (stats.norm.logpdf(logs, logs.mean(), logs.std()) - logs).sum()) < 3
    found = fit.confint()
    assert (found["a"][0], found["d"][1], found["p"][0]) == (0, np.inf, 0)


def test_a_power_of_a_dose_of_zero_costs_no_digits():
    d, y = np.array([0, 1, 3, 0, 1, 3.0]), np.array([0.3, 2, 9, -0.1, 3, 8])
    fit = symfam.model("exp(-(y - (d/k)^h)^2/2)", "y in R", ["k > 0", "h > 0"], "d >= 0").fit(y, d=d)
    h = np.log(8.5 / 2.5) / np.log(3)  # The curve passes through the mean at each other dose.
    assert fit.parameters == pytest.approx({"k": 2.5 ** (-1 / h), "h": h}, rel=1e-12)


def test_limits_on_public_data_are_named(stated):
    strikes, heart = sm.datasets.strikes.load_pandas().data, sm.datasets.heart.load_pandas().data
    with pytest.raises(ValueError, match=r"b approaches 0.*exponential"):
        stated("gompertz").fit(strikes["duration"])
    # The likelihood of the log-normal bounds that of this limit.
    with pytest.raises(ValueError, match="keeps rising as a approaches 0"):
        stated("generalized gamma").fit(heart["survival"], event=heart["censors"] == 1)


@pytest.mark.parametrize("seed", [6, 7])
def test_a_maximum_far_along_a_bent_ridge_is_not_taken_for_a_limit(stated, seed):
    logs = 3 + 10 * np.log(RNG(seed).gamma(16, size=500) / 16)
    event, logs = logs < np.quantile(logs, 0.2), np.minimum(logs, np.quantile(logs, 0.2))

    def loss(v):  # In the shape, centre and spread of the logarithm, where the ridge is straight.
        k, scale = np.exp(v[0]), np.exp(v[2] + v[0] / 2)
        law = stats.loggamma(k, v[1] - scale * v[0], scale)
        return -np.where(event, law.logpdf(logs) - logs, law.logsf(logs)).sum()

    best = optimize.minimize(loss, [2.7, 3, 1], method="Nelder-Mead", options={"xatol": 1e-5, "fatol": 1e-9})
    assert stated("generalized gamma").fit(np.exp(logs), event=event).loglik == pytest.approx(-best.fun, abs=1e-7)


def test_an_unbounded_likelihood_is_named(stated):
    with pytest.raises(ValueError, match=r"unbounded.* as k grows"):
        stated("weibull").fit([5, 5, 5])
    model = symfam.model("k (x - g)^(k - 1) exp(-(x - g)^k)", "x > g", ["g in R", "k > 0"])
    with pytest.raises(ValueError, match=r"unbounded.* as g approaches"):
        model.fit(RNG(7).weibull(0.5, 60) + 3)
    regular = model.fit(RNG(7).weibull(4, 200) + 3)
    assert abs(regular.parameters["g"] - 3) < 3 * regular.standard_errors["g"]
    assert "The support moves with g" in repr(regular)


def test_parameters_that_only_act_together_are_named():
    model = symfam.model("exp(-(a b x)^k) x^(k - 1)", "x > 0", ["a > 0", "k > 0", "b > 0"])
    with pytest.raises(ValueError, match="parameters a and b cannot be identified"):
        model.fit(RNG(8).weibull(2, 100))


def test_data_that_are_all_censored_have_no_estimate(catalog_family):
    with pytest.raises(ValueError, match="approaches 0"):
        catalog_family("exponential").fit([1, 2, 3], event=[0, 0, 0])


def test_refusals_point_to_the_way_out():
    assert "symfam.model" in symfam.check("exp(-x^k)", "x > 0", "k > 0").explanation
    with pytest.raises(symfam.Undecided, match="event= or upper="):
        symfam.model("exp(-a x) + [x == 0]", "x >= 0", "a > 0")


@pytest.mark.parametrize(("size", "origin"), [(40, 0), (300, 2000), (4000, 0)])
def test_a_bound_that_differs_by_row_is_a_linear_program(stated, size, origin):
    z = origin + RNG(0).uniform(0, 4, size)
    y = 1 + (z - origin) / 2 + RNG(1).exponential(size=size)
    best = optimize.linprog([-1, -z.mean()], np.c_[np.ones(size), z], y, bounds=(None, None))
    fit, s = stated("frontier").fit(y, z=z), y.mean() + best.fun
    assert [*fit.parameters.values()] == pytest.approx([*best.x, s])
    assert fit.test(s=1.2).statistic == pytest.approx(2 * size * (np.log(1.2 / s) + s / 1.2 - 1), rel=1e-5)


def test_a_maximum_where_the_support_ends_with_a_bin_is_no_limit(stated):
    z = (rng := RNG(3)).uniform(0, 4, 60)
    y = np.floor(4 * (1 + z / 2 + rng.exponential(size=60))) / 4

    def loss(p):
        return -np.log(np.diff(stats.expon.cdf([y, y + 0.25], p[0] + p[1] * z, p[2]), axis=0) + 1e-300).sum()

    best = optimize.minimize(loss, [0.9, 0.5, 1], method="Nelder-Mead", tol=1e-9)
    assert stated("frontier").fit(y, upper=y + 0.25, z=z).loglik == pytest.approx(-best.fun)


def test_an_open_edge_that_differs_by_row_is_named():
    model = symfam.model("(a + b z)^y exp(-a - b z)/y!", "y in 0..oo", "a, b", "z")
    with pytest.raises(ValueError, match="open edge"):
        model.fit([0, 0, 1, 5], z=[1, 2, 3, 4])


def test_a_closed_end_at_which_eta_is_infinite_holds_an_estimate():
    model = symfam.model("(a + b z)^y exp(-a - b z)/y!", "y in 0..oo", ["a >= 0", "b > 0"], "z >= 0")
    fit = model.fit([0, 0, 2, 5], z=[0, 0, 1, 2])
    assert fit.parameters == {"a": 0, "b": pytest.approx(7 / 3)}
    assert fit.loglik == pytest.approx(stats.poisson.logpmf([2, 5], [7 / 3, 14 / 3]).sum())
    fit = symfam.derive("C(n, x) p^x (1 - p)^(n - x)", "x in 0..n", "p in [0, 1]", "n in 1..oo").fit([5, 9], n=[5, 9])
    assert fit.parameters == {"p": 1}
    assert fit.confint()["p"] == pytest.approx((np.exp(-stats.chi2.ppf(0.95, 1) / 28), 1))


def test_a_kink_leaves_the_scale_its_observed_information(stated):
    fit = stated("laplace").fit(RNG(3).exponential(size=101) ** 2)
    assert [*fit.standard_errors.values()] == pytest.approx([fit.parameters["b"] / 101**0.5] * 2, rel=0.02)


def test_cases_that_join_smoothly_have_their_observed_information():
    x = RNG(3).normal(1, 2, 31)
    fit = symfam.model(
        "exp(-(x - m)^2/(2 s^2)) if x < m else exp(-(x - m)^2/(2 t^2))", "x in R", ["m", "s > 0", "t > 0"]
    ).fit(x)

    def loglik(p):
        return -((x - p[0]) ** 2) @ np.where(x < p[0], p[1], p[2]) ** -2 / 2 - 31 * np.log(p[1] + p[2])

    hessian = sm.tools.numdiff.approx_hess(np.array([*fit.parameters.values()]), loglik)
    assert fit.covariance == pytest.approx(np.linalg.inv(-hessian), rel=1e-4)


@pytest.mark.parametrize("unit", [1, 1000])
def test_a_group_with_only_successes_has_no_finite_effect(unit):
    rng = RNG(12)
    z, group = rng.normal(size=60), np.arange(60) < 6
    y = (rng.random(60) < stats.logistic.cdf(z)) | group
    logistic = symfam.model("exp(y(a + b z + c g))/(1 + exp(a + b z + c g))", "y in {0, 1}", "a, b, c", "z, g")
    with pytest.raises(ValueError, match="c grows to infinity" if unit == 1 else "No estimate was found"):
        logistic.fit(1 * y, z=z, g=unit * group)


def test_a_covariate_far_from_zero_leaves_a_ridge_with_a_top():
    u = RNG(0).uniform(-1, 1, 300)
    y = RNG(1).binomial(1, stats.logistic.cdf(0.5 + u))
    model = symfam.model("exp(y (a + b z))", "y in {0, 1}", "a, b", "z")
    fit, centered = model.fit(y, z=1.7e9 + 2000 * u), sm.Logit(y, sm.add_constant(u)).fit(disp=0)
    assert 2000 * fit.parameters["b"] == pytest.approx(centered.params[1])
    assert 2000 * fit.standard_errors["b"] == pytest.approx(centered.bse[1], rel=1e-5)
    for end in fit.confint()["b"]:
        held = sm.GLM(y, np.ones(300), sm.families.Binomial(), offset=2000 * end * u).fit()
        assert 2 * (centered.llf - held.llf) == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-5)
    with pytest.raises(ValueError, match="a and b are so nearly collinear"):
        model.fit(y, z=1.7e9 + 30 * u)


@pytest.mark.parametrize("x", [[1, 2, 2, 2, 2, 3, 7], RNG(0).laplace(size=500).round()])
def test_ties_on_a_kink_count_in_the_information(stated, x):
    fit = stated("laplace").fit(x)
    assert [*fit.standard_errors.values()] == pytest.approx([fit.parameters["b"] / len(x) ** 0.5] * 2, rel=1e-5)


def test_the_row_on_a_cusp_does_not_swamp_the_information():
    """The density exp(-|x - m|^b) has the information b^2 gamma(2 - 1/b)/gamma(1/b)."""
    x = stats.gennorm.rvs(0.75, size=150, random_state=RNG(0))
    fit = symfam.model("exp(-|x - m|^(3/4))", "x in R", "m").fit(x)
    information = 0.75**2 * special.gamma(2 / 3) / special.gamma(4 / 3)
    assert fit.standard_errors["m"] == pytest.approx((150 * information) ** -0.5, rel=0.15)


@pytest.mark.parametrize(("seed", "size", "closes"), [(2, 20, True), (6, 40, True), (3, 25, False)])
def test_an_interval_is_not_closed_inside_an_unbounded_rise(stated, seed, size, closes):
    """For a scale beyond the greatest value, the likelihood has no bound. At that value the best member is uniform."""
    x = stats.genpareto.rvs(-0.5, size=size, random_state=RNG(seed))
    fit, allowed = stated("generalized pareto").fit(x), stats.chi2.ppf(0.95, 1) / 2
    assert (fit.loglik + size * np.log(x.max()) > allowed) == closes
    s = fit.confint()["s"][1]
    assert s < x.max() if closes else s == np.inf
    if closes:
        best = optimize.minimize_scalar(lambda c: stats.genpareto.nnlf((c, 0, s), x), bounds=(-s / x.max(), 0))
        assert fit.loglik + best.fun == pytest.approx(allowed, abs=1e-4)


def test_a_rise_that_rounding_cuts_short_is_not_unbounded():
    gumbel = symfam.model("exp(-(x - m)/s - exp(-(x - m)/s))/s", "x in (-oo, oo)", ["m", "s > 0"])
    x = np.random.default_rng(1).gumbel(1e10, 0.05, 200)
    found, (m, s) = gumbel.fit(x).parameters, stats.gumbel_r.fit(x - 1e10)
    assert (found["m"] - 1e10, found["s"]) == (pytest.approx(m, abs=2e-6), pytest.approx(s, rel=1e-8))
