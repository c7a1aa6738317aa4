"""Where normal theory fails, or no estimate exists, the fit says so."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, stats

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
    assert stated("laplace").fit(x).parameters == pytest.approx({"m": np.median(x), "b": abs(x - np.median(x)).mean()})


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
