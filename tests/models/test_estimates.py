"""Estimates, beside SciPy's and statsmodels' and beside likelihoods that are written out with SciPy's laws."""

import pickle

import dask.array as da
import numpy as np
import pytest
import statsmodels.api as sm
from scipy import integrate, optimize, special, stats
from statsmodels.othermod.betareg import BetaModel
from statsmodels.tools.numdiff import approx_hess

import symfam
from symfam.runtime.fit.data_rule import _CountRule


def xgamma(t):
    parts = (t / (1 + t), stats.expon(scale=1 / t)), (1 / (1 + t), stats.gamma(3, scale=1 / t))

    class Mixture:
        def logpdf(self, x):
            return np.log(sum(share * law.pdf(x) for share, law in parts))

        def sf(self, x):
            return sum(share * law.sf(x) for share, law in parts)

        def rvs(self, size, random_state):
            return random_state.gamma(np.where(random_state.random(size) < parts[0][0], 1, 3)) / t

    return Mixture()


# The same law in SciPy, and a member.
LAWS = {
    "weibull": (lambda k, s: stats.weibull_min(k, 0, s), (0.6, 3e6)),
    "negative binomial": (stats.nbinom, (2.5, 0.2)),
    "generalized gamma": (lambda a, d, p: stats.gengamma(d / p, p, 0, a), (2e-4, 2, 1.5)),
    "gompertz": (lambda a, b: stats.gompertz(a / b, 0, 1 / b), (1e-4, 0.1)),
    "lomax": (lambda a, s: stats.lomax(a, 0, s), (1.2, 400)),
    "shifted log-normal": (lambda g, m, s: stats.lognorm(s, g, np.exp(m)), (100, 1, 0.7)),
    "student": (lambda m, s, n: stats.t(n, m, s), (5e3, 0.1, 2)),
    "xgamma": (xgamma, (0.4,)),
    "laplace": (stats.laplace, (-30, 2)),
    "generalized pareto": (lambda s, c: stats.genpareto(c, 0, s), (20, -0.2)),
}


def loglik(law, x, upper=None, entry=None):
    upper = x if upper is None else upper
    exact = x == upper
    total = (law.logpmf if hasattr(law, "logpmf") else law.logpdf)(x[exact]).sum()
    total += np.log(law.sf(x[~exact]) - law.sf(upper[~exact])).sum()
    return total if entry is None else total - np.log(law.sf(entry)).sum()


def observed(x, scheme, rng):
    """The arguments of `fit` for a sample that is seen in part."""
    limits = np.quantile(x, rng.uniform(0.5, 1, len(x)), method="lower")
    if scheme == "bins":
        edges = np.unique([-np.inf, *np.quantile(x, np.linspace(0.03, 0.97, 12), method="lower"), np.inf])
        return edges[np.searchsorted(edges, x) - 1], {"upper": edges[np.searchsorted(edges, x)]}
    if scheme == "late and stopped":
        entry = np.quantile(x, rng.uniform(0, 0.3, len(x)), method="lower")
        entry = np.where(rng.random(len(x)) < 0.5, entry, -np.inf)
        x, limits, entry = (each[x > entry] for each in (x, limits, entry))
        return np.minimum(x, limits), {"upper": np.where(x > limits, np.inf, x), "entry": entry}
    return x, {}


@pytest.mark.parametrize("scheme", ["complete", "bins", "late and stopped"])
@pytest.mark.parametrize("name", LAWS)
@np.errstate(all="ignore")
def test_the_estimate_is_the_top_of_the_likelihood(stated, name, scheme):
    (law, truth), rng = LAWS[name], np.random.default_rng(5)
    x, options = observed(law(*truth).rvs(600, random_state=rng).astype(float), scheme, rng)
    fit = stated(name).fit(x, **options)
    theta, errors = (np.array([*each.values()]) for each in (fit.parameters, fit.standard_errors))
    assert fit.loglik == pytest.approx(loglik(law(*theta), x, **options), rel=1e-9)
    assert fit.loglik > loglik(law(*truth), x, **options)
    assert (abs(theta - truth) < 5 * errors).all()
    # Along each axis of the covariance, a step of a hundredth of a deviation costs half its square.
    for axis in (0.01 * np.linalg.cholesky(fit.covariance)).T:
        falls = [fit.loglik - loglik(law(*(theta + side * axis)), x, **options) for side in (1, -1)]
        assert min(falls) > -1e-9
        assert name == "laplace" or sum(falls) == pytest.approx(1e-4, rel=0.05)


def column(dataset, name):
    return getattr(sm.datasets, dataset).load_pandas().data[name].to_numpy(float)


@pytest.mark.parametrize(
    ("name", "peer", "fixed", "dataset", "variable"),
    [
        ("weibull", stats.weibull_min, {"floc": 0}, "strikes", "duration"),
        ("generalized gamma", stats.gengamma, {"floc": 0}, "strikes", "duration"),
        ("lomax", stats.lomax, {"floc": 0}, "strikes", "duration"),
        ("gompertz", stats.gompertz, {"floc": 0}, "nile", "volume"),
        ("shifted log-normal", stats.lognorm, {}, "engel", "income"),
        ("student", stats.t, {}, "macrodata", "infl"),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_no_worse_than_scipy_on_public_data(stated, name, peer, fixed, dataset, variable):
    x = column(dataset, variable)
    assert stated(name).fit(x).loglik > peer.logpdf(x, *peer.fit(x, **fixed)).sum() - 1e-9


def test_counts_of_visits_as_in_statsmodels(stated):
    visits = column("randhie", "mdvis")
    theirs = sm.NegativeBinomial(visits, np.ones(len(visits))).fit(disp=False, method="newton")
    fit = stated("negative binomial").fit(visits)
    assert fit.loglik == pytest.approx(theirs.llf, rel=1e-10)
    assert (fit.aic, fit.bic) == pytest.approx((theirs.aic, theirs.bic))
    r, error = 1 / theirs.params[1], theirs.bse[1] / theirs.params[1] ** 2
    assert (fit.parameters["r"], fit.standard_errors["r"]) == pytest.approx((r, error), rel=1e-5)


def test_a_censored_exponential_has_its_textbook_estimate(catalog_family):
    days, died = column("heart", "survival"), column("heart", "censors") == 1
    fit = catalog_family("exponential").fit(days, event=died, entry=np.minimum(days / 2, 10))
    rate = died.sum() / (days - np.minimum(days / 2, 10)).sum()
    assert (*fit.parameters.values(), *fit.standard_errors.values()) == pytest.approx((rate, rate / died.sum() ** 0.5))
    assert fit.natural == pytest.approx([-rate])


def test_a_far_censored_value_counts_beyond_underflow(catalog_family):
    x = np.append(np.random.default_rng(0).gamma(3, size=20_000), 1500)
    fit = catalog_family("gamma").fit(x, event=x < 1500)
    (a, b), last = fit.parameters.values(), 1500 * fit.parameters["beta"]
    tail = (a - 1) * np.log(last) - last - special.gammaln(a) + np.log(special.hyperu(1, 1 + a, last) * last)
    assert last > 800
    assert fit.loglik == pytest.approx(stats.gamma.logpdf(x[:-1], a, scale=1 / b).sum() + tail, rel=1e-10)


@pytest.mark.parametrize("name", ["exponential", "gamma"])
def test_narrow_intervals_give_the_fit_of_exact_values(catalog_family, name):
    x, family = np.array([1.0, 2, 4, 7]), catalog_family(name)
    exact, narrow = family.fit(x), family.fit(x, upper=x + 2.0**-45)
    assert narrow.parameters == pytest.approx(exact.parameters, rel=1e-8)
    assert narrow.loglik == pytest.approx(exact.loglik + 4 * np.log(2.0**-45), rel=1e-10)


def test_entries_far_in_the_tail_keep_six_digits_or_are_refused(catalog_family):
    x, family = np.array([1.0, 2, 4, 7]), catalog_family("exponential")
    assert family.fit(1e9 + x, entry=1e9).parameters["lambda_"] == pytest.approx(4 / 14, rel=1e-6)
    with pytest.raises(ValueError, match="nearer origin"):
        family.fit(1e14 + x, entry=1e14)


def test_the_likelihood_of_an_outcome_that_is_all_but_certain(catalog_family):
    fit = catalog_family("bernoulli").fit([1, 0], weights=[1e13, 1])
    assert fit.loglik == pytest.approx(-1 - np.log(1e13), abs=1e-6)


def test_a_line_that_fits_to_nine_digits():
    line = symfam.model("exp(-(y - a - b z)^2/(2 s^2))", "y in R", ["a in R", "b in R", "s > 0"], "z in R")
    z, residuals = np.arange(5.0), 2.0**-30 * np.array([1, -2, 0, 2, -1])
    fit = line.fit(1 + 2 * z + residuals, z=z)
    assert fit.parameters == pytest.approx({"a": 1, "b": 2, "s": residuals.std()}, rel=1e-5, abs=0)


@pytest.mark.parametrize("excess", [1e-9, 1e-6])
def test_an_error_beside_a_removable_singularity(excess):
    """At t = 0 the law is uniform, with variance 1/12."""
    x = [0.25, 0.75 + excess]
    fit = symfam.model("exp(t x)", "x in (0, 1)", "t in R").fit(x, upper=x)
    assert fit.standard_errors["t"] == pytest.approx(6**0.5, rel=1e-6)


def test_a_kernel_with_no_closed_normalizer(stated):
    x = stated("no normalizer").numeric().sample(s=5, k=2, size=400, rng=1)

    def written_out(s, k):
        mass = [integrate.quad(lambda t: np.exp(-((t / s) ** k)) / (1 + t), a, np.inf)[0] for a in (0, 4)]
        return (-((x / s) ** k) - np.log1p(x))[x <= 4].sum() + (x > 4).sum() * np.log(mass[1]) - 400 * np.log(mass[0])

    fit = stated("no normalizer").fit(np.minimum(x, 4), event=x <= 4)
    best = optimize.minimize(lambda theta: -written_out(*theta), [5, 2], method="Nelder-Mead")
    assert fit.loglik == pytest.approx(-best.fun, rel=1e-8)
    assert "renormalized" in repr(fit)


def test_each_observation_has_its_own_number_of_trials(catalog_family):
    trials = np.random.default_rng(2).integers(1, 50, 300)
    hits = np.random.default_rng(3).binomial(trials, 0.3)
    fit = catalog_family("binomial").fit(hits, n=trials)
    assert fit.parameters["p"] == pytest.approx(hits.sum() / trials.sum(), rel=1e-10)
    assert fit.loglik == pytest.approx(stats.binom.logpmf(hits, trials, fit.parameters["p"]).sum())


def test_beta_regression_on_a_covariate_far_from_zero():
    share, income = column("engel", "foodexp") / column("engel", "income"), column("engel", "income")
    mean = "(f/(1 + exp(-b0 - b1 z)))"
    model = symfam.model(f"y^({mean} - 1) (1 - y)^(f - {mean} - 1)", "0 < y < 1", ["b0 in R", "b1 in R", "f > 0"], "z")
    theirs = BetaModel(share, sm.add_constant(income / 1000)).fit(disp=False)
    fit = model.fit(share, z=income)
    assert theirs.llf - 1e-9 < fit.loglik < theirs.llf + 1e-5
    assert 1000 * fit.standard_errors["b1"] == pytest.approx(theirs.bse[1], rel=1e-3)


def test_regression_with_a_normalizer_for_each_row():
    rng = np.random.default_rng(4)
    z = rng.normal(size=150)
    y = rng.binomial(12, special.expit(z / 2 - 1))
    fit = symfam.model("exp(y (b0 + b1 z))/y!^nu", "y in 0..oo", ["b0 in R", "b1 in R", "nu > 0"], "z").fit(y, z=z)

    def loss(theta):
        logs = np.arange(80) * (theta[0] + theta[1] * z)[:, None] - theta[2] * special.gammaln(np.arange(1, 81))
        return -(logs[np.arange(150), y] - special.logsumexp(logs, axis=1)).sum()

    best = optimize.minimize(loss, [1, 0, 1])
    assert fit.loglik == pytest.approx(-best.fun, rel=1e-9)
    assert [*fit.standard_errors.values()] == pytest.approx(
        np.diag(np.linalg.inv(approx_hess(best.x, loss))) ** 0.5, rel=1e-3
    )


def test_the_higher_of_two_hills():
    x = np.concatenate([np.linspace(-0.1, 0.1, 9) - 40, np.linspace(-0.1, 0.1, 11) + 25, [-3, 0]])
    fit = symfam.model("1/(pi (1 + (x - m)^2))", "x in R", "m in R").fit(x)
    grid = np.linspace(-50, 50, 20001)
    assert fit.loglik > stats.cauchy.logpdf(x[:, None], grid).sum(axis=0).max() - 1e-9


def test_chunks_give_the_fit_of_the_whole(stated):
    """More rows than are kept, so that the chunks are read again."""
    x = np.random.default_rng(6).weibull(1.5, 250_000)
    x, event = np.minimum(x, 2), x < 2
    whole = stated("weibull").fit(x, event=event)
    parts = stated("weibull").fit(da.from_array(x, 70_000), event=da.from_array(event, 70_000))
    assert not parts.summary.survey.is_whole
    assert parts.parameters == pytest.approx(whole.parameters, rel=1e-10)
    assert pickle.loads(pickle.dumps(parts)).standard_errors == pytest.approx(whole.standard_errors)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"event": [1, 2, 1]}, "Observation 1: event = 2.0 must be 1"),
        ({"upper": [1, 2, 2.5]}, "Observation 2: x = 3.0, upper = 2.5 is no interval"),
        ({"upper": [1, np.nan, 3]}, "Observation 1: .* is missing"),
        ({"entry": [0, 2.5, 0]}, "Observation 1: .* exceeds its entry"),
        ({"weights": [1, 1, -1]}, "Observation 2: weights = -1.0"),
        ({"event": [1, 0]}, "one entry for each observation"),
        ({"event": [1, 0, 1], "upper": [1, 2, 3]}, "not both"),
        ({"weights": [0, 0, 0]}, "no data"),
    ],
)
def test_bad_observations_are_named(stated, options, said):
    with pytest.raises(ValueError, match=said):
        stated("weibull").fit([1, 2, 3], **options)


@pytest.mark.parametrize(
    ("law", "log_kernel", "lower", "upper"),
    [
        (stats.poisson(3), lambda x: x * np.log(3) - special.gammaln(x + 1), 0, np.inf),
        (stats.poisson(2000), lambda x: x * np.log(2000) - special.gammaln(x + 1), 0, np.inf),
        (stats.geom(1e-6), lambda x: x * np.log1p(-1e-6), 1, np.inf),
        (stats.zipf(1.7), lambda x: -1.7 * np.log(x), 1, np.inf),
        (stats.binom(60, 0.5), lambda x: -special.gammaln(x + 1) - special.gammaln(61 - x), 0, 60),
    ],
)
def test_the_rule_for_counts_has_ten_digits(law, log_kernel, lower, upper):
    x = np.unique(law.rvs(100, random_state=0)).astype(float)
    with np.errstate(all="ignore"):
        rule = _CountRule(x, x, (lower, upper), is_normalized=False)
        density, tail = (term(lambda x: (log_kernel(x), 0), x)[0] for term in (rule.normalized, rule.tail))
    assert density == pytest.approx(law.logpmf(x), abs=1e-10)
    assert tail == pytest.approx(law.logsf(x), abs=1e-10)


def test_a_table_of_counts_with_an_open_class():
    x, weights, k = np.arange(1, 7), np.array([520, 110, 42, 20, 11, 17]), np.arange(1.0, 999)
    model = symfam.model("x^(-a) exp(-c x)", "x in 1..oo", ["a", "c > 0"])
    fit = model.fit(np.minimum(x, 5), event=x < 6, weights=weights)

    def loglik(theta):
        p = special.softmax(-theta[0] * np.log(k) - theta[1] * k)
        return weights @ np.log([*p[:5], p[5:].sum()])

    theta = np.array([*fit.parameters.values()])
    best = optimize.minimize(lambda theta: -loglik(theta), theta * 1.1, method="Nelder-Mead", tol=1e-10)
    assert theta == pytest.approx(best.x, rel=1e-5) and fit.loglik == pytest.approx(-best.fun, rel=1e-12)
    assert fit.covariance == pytest.approx(np.linalg.inv(-approx_hess(theta, loglik)), rel=1e-4)
    high = fit.confint()["a"][1]
    held = optimize.minimize_scalar(lambda c: -loglik([high, c]), bounds=(0.02, 1), options={"xatol": 1e-9})
    assert 2 * (fit.loglik + held.fun) == pytest.approx(stats.chi2.ppf(0.95, 1))


def test_a_difference_has_no_kink():
    """The sign of neither factor is known. The error still comes from the second derivative."""
    x = np.random.default_rng(0).beta(2, 2, 100)
    model = symfam.model("(x^a - x)/(1 - a)", "x in (0, 1)", "a > 0")
    fit = model.fit(x)
    a = fit.parameters["a"]
    bend = (x ** (a + 1) * (np.log(x) / (x**a - x)) ** 2).sum() + 100 / (1 + a) ** 2 - 100 / (1 - a) ** 2
    assert fit.standard_errors["a"] == pytest.approx(bend**-0.5, rel=1e-9)
    assert not fit.summary.model.kinked


def test_large_counts_that_are_censored(catalog_family):
    x, most = np.random.default_rng(0).poisson(1e6, 100), 1e6
    fit = catalog_family("poisson").fit(np.minimum(x, most), event=x <= most)

    def score(rate):
        hazard = stats.poisson.pmf(most, rate) / stats.poisson.sf(most, rate)
        return np.where(x <= most, x / rate - 1, hazard).sum()

    assert fit.parameters["lambda_"] == pytest.approx(optimize.brentq(score, 0.999e6, 1.001e6), rel=1e-9)
    rate = fit.parameters["lambda_"]
    assert fit.standard_errors["lambda_"] == pytest.approx(((score(rate - 1) - score(rate + 1)) / 2) ** -0.5, rel=1e-5)


def test_counts_that_enter_where_the_tail_underflows(catalog_family):
    x, k = np.array([301] * 99 + [302]), np.arange(301, 330)
    rate = catalog_family("poisson").fit(x, entry=300).parameters["lambda_"]
    assert special.softmax(stats.poisson.logpmf(k, rate)) @ (k - 301) == pytest.approx(0.01, rel=1e-6)


def test_a_regression_with_no_closed_normalizer_matches_its_statistics():
    k, z = np.random.default_rng(3).poisson(30, 40), np.arange(40) % 2
    a, b, n = (
        symfam.model("exp(k (a + b z))/(k!)^n", "k in 0..oo", "a, b in R, n > 0", "z").fit(k, z=z).parameters.values()
    )
    counts = np.arange(200)
    masses = special.softmax((a + b * z)[:, None] * counts - n * special.gammaln(counts + 1), axis=1)
    assert (masses @ counts)[:2] == pytest.approx([k[::2].mean(), k[1::2].mean()], rel=1e-8)
    assert (masses @ special.gammaln(counts + 1)).mean() == pytest.approx(special.gammaln(k + 1).mean(), rel=1e-8)


def test_a_fit_by_differences_has_nine_digits():
    """Hurwitz's zeta has no derivative in closed form. The values are from Newton's method in mpmath."""
    x, weights = [1, 2, 3, 4, 6, 11, 40], [50, 21, 11, 7, 5, 3, 1]
    fit = symfam.model("(x + q)^(-s)", "x in 1..oo", ["q > -1", "s > 1"]).fit(x, weights=weights)
    assert [*fit.parameters.values()] == pytest.approx([2.19439174999, 3.39271023938], rel=2e-9)
    assert [*fit.standard_errors.values()] == pytest.approx([1.3487650468, 0.8358743011], rel=1e-7)
