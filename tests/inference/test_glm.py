"""Against statsmodels' own families, and a general optimizer where it has none."""

import pickle
import warnings

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import integrate, optimize, stats

import symfam
from symfam import InputError

links = sm.families.links
RNG = np.random.default_rng(0)
X = sm.add_constant(RNG.uniform(-1, 1, (300, 2)))
Z = X @ [0.4, 0.7, -0.5]


def assert_same(ours, theirs):
    for name in ("params", "bse", "deviance", "null_deviance", "llf", "scale", "pearson_chi2", "resid_deviance"):
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name), rel=1e-6, abs=1e-8), name


CASES = {
    "poisson": ({}, {}, sm.families.Poisson, RNG.poisson(np.exp(Z))),
    "bernoulli": ({}, {}, sm.families.Binomial, RNG.binomial(1, stats.norm.cdf(Z))),
    "negative-binomial": (
        {},
        {"r": 2},
        lambda link: sm.families.NegativeBinomial(link, 0.5),
        RNG.negative_binomial(2, 2 / (2 + np.exp(Z))),
    ),
    "gamma": ({"alpha": "alpha"}, {}, sm.families.Gamma, RNG.gamma(3, np.exp(Z) / 3)),
    "inverse-gaussian": ({"lambda_": "lambda"}, {}, sm.families.InverseGaussian, RNG.wald(np.exp(Z), 8)),
}


@pytest.mark.parametrize("name", CASES)
def test_statsmodels_own_families(catalog_family, name):
    given, constants, theirs, y = CASES[name]
    family, link = catalog_family(name).given(**given) if given else catalog_family(name), links.Log()
    link = links.Probit() if name == "bernoulli" else link
    models = [sm.GLM(y, X, family=f) for f in (family.to_statsmodels(link, **constants), theirs(link))]
    fits = [model.fit(tol=1e-12) for model in models]
    assert_same(*fits)
    assert models[0].hessian(fits[0].params) == pytest.approx(models[1].hessian(fits[1].params), rel=1e-5)

    glm, unit = family.glm(), theirs(link)
    point = {glm.mu: 0.6} | {symbol: constants.get(symbol.name, 5) for symbol in family.constants}
    assert float(glm.variance_function.subs(point)) == pytest.approx(unit.variance(np.array([0.6]))[0])
    assert float((glm.link.diff(glm.mu) * glm.variance_function).subs(point)) == pytest.approx(1)
    for value in y[:8]:
        expected = unit.deviance(np.array([value]), np.array([0.6]))
        assert float(glm.deviance.subs(point | {glm.y: value})) == pytest.approx(expected)


@pytest.mark.parametrize("link", [None, links.CLogLog()])
def test_binomial_counts_with_their_own_numbers_of_trials(catalog_family, link):
    n = RNG.integers(1, 9, len(Z))
    y = RNG.binomial(n, stats.logistic.cdf(Z))
    ours = sm.GLM(y, X, family=catalog_family("binomial").to_statsmodels(link, n=n)).fit(tol=1e-12)
    theirs = sm.GLM(np.c_[y, n - y], X, family=sm.families.Binomial(link or links.Logit())).fit(tol=1e-12)
    assert np.r_[ours.params, ours.bse, ours.llf, ours.deviance] == pytest.approx(
        np.r_[theirs.params, theirs.bse, theirs.llf, theirs.deviance]
    )


def test_the_canonical_link_of_the_gamma_and_a_known_dispersion(catalog_family):
    family, y = catalog_family("gamma").given(alpha="alpha"), RNG.gamma(3, 1 / (2 + Z) / 3)
    with warnings.catch_warnings(action="ignore"):
        theirs = sm.GLM(y, X, family=sm.families.Gamma()).fit(scale=1 / 3)
    ours = sm.GLM(y, X, family=family.to_statsmodels(alpha=3)).fit()
    assert np.r_[-ours.params, ours.bse, ours.llf] == pytest.approx(np.r_[theirs.params, theirs.bse, theirs.llf])
    assert family.glm().dispersion == 1 / family.constants[0]


def truncated_poisson(y, eta):
    return stats.poisson.logpmf(y, np.exp(eta)) - np.log(-np.expm1(-np.exp(eta)))


def continuous_bernoulli(y, eta):
    return eta * y - np.log(np.expm1(eta) / eta)


def lindley_in_the_log_mean(y, z):
    mean = np.exp(z)
    theta = (1 - mean + np.sqrt((mean - 1) ** 2 + 8 * mean)) / (2 * mean)
    return np.log(theta**2 / (1 + theta) * (1 + y)) - theta * y


def tilted_triangle(y, eta):
    return np.log((1 + y) * np.exp(eta * y) / sum((1 + k) * np.exp(eta * k) for k in range(4)))


@pytest.mark.parametrize("case", ["zero-truncated-poisson", "continuous-bernoulli", "lindley", "triangle"])
def test_families_that_statsmodels_lacks(catalog_family, lindley, case):
    rng = np.random.default_rng(1)
    family, link, logpdf, y = {
        "zero-truncated-poisson": lambda: (catalog_family(case), None, truncated_poisson, 1 + rng.poisson(np.exp(Z))),
        "continuous-bernoulli": lambda: (catalog_family(case), None, continuous_bernoulli, rng.beta(np.exp(Z), 1)),
        "lindley": lambda: (lindley, links.Log(), lindley_in_the_log_mean, rng.gamma(1.5, np.exp(Z))),
        "triangle": lambda: (
            symfam.derive("(1 + k)*q**k", {"k": "0..3"}, {"q": "(0, oo)"}),
            None,
            tilted_triangle,
            rng.binomial(3, stats.norm.cdf(Z)),
        ),
    }[case]()
    fit = sm.GLM(y, X, family=pickle.loads(pickle.dumps(family.to_statsmodels(link)))).fit()
    best = optimize.minimize(lambda beta: -logpdf(y, X @ beta).sum(), [0.3, 0.3, 0.3], tol=1e-9)
    assert fit.params == pytest.approx(best.x, abs=1e-4)
    assert (fit.llf, fit.scale) == pytest.approx((-best.fun, 1))
    assert "Deviance" in str(fit.summary())


def test_formulas_with_no_closed_form(catalog_family):
    glm = catalog_family("continuous-bernoulli").glm()
    eta = float(glm.link.subs(glm.mu, 0.3))

    def moment(f):
        return integrate.quad(lambda y: f(y) * np.exp(continuous_bernoulli(y, eta)), 0, 1)[0]

    variance = moment(lambda y: (y - 0.3) ** 2)
    assert moment(lambda y: y) == pytest.approx(0.3)
    assert float(glm.variance_function.subs(glm.mu, 0.3)) == pytest.approx(variance)
    assert float(glm.link.diff(glm.mu).subs(glm.mu, 0.3)) == pytest.approx(1 / variance)
    assert float(glm.deviance.subs({glm.mu: 0.3, glm.y: 0.5})) == pytest.approx(-2 * continuous_bernoulli(0.5, eta))


def test_a_statistic_that_is_affine_in_the_observation():
    glm = symfam.from_statistics("3 - 2*x", {"x": "(0, oo)"}).glm()
    assert (glm.link, glm.variance_function) == (-1 / glm.mu, glm.mu**2)


def test_refusals(catalog_family):
    with pytest.raises(InputError, match=r'given\(alpha="alpha"\)'):
        catalog_family("gamma").glm()
    with pytest.raises(InputError, match="statistic"):
        catalog_family("rayleigh").glm()
    with pytest.raises(InputError, match="constant r"):
        catalog_family("negative-binomial").to_statsmodels()
    with pytest.raises(InputError, match="link objects"):
        catalog_family("poisson").to_statsmodels("log")
    with pytest.raises(ValueError, match="support"):
        sm.GLM(SUCCESSES / TRIALS, X, family=catalog_family("binomial").to_statsmodels(n=8)).fit()
    with pytest.raises(ValueError, match="support"):
        sm.GLM(np.arange(300), X, family=catalog_family("zero-truncated-poisson").to_statsmodels()).fit()


def both(y, ours, theirs, **options):
    return [sm.GLM(y, X, family=family, **options).fit(tol=1e-12) for family in (ours, theirs)]


TRIALS = np.random.default_rng(2).integers(1, 9, len(Z))
SUCCESSES = np.random.default_rng(3).binomial(TRIALS, stats.logistic.cdf(Z))
COUNTS = np.random.default_rng(4).poisson(TRIALS * np.exp(Z))
PAIRS = np.c_[SUCCESSES, TRIALS - SUCCESSES]


@pytest.mark.parametrize(
    ("name", "theirs", "y", "options"),
    [
        ("poisson", sm.families.Poisson, COUNTS, {"exposure": TRIALS}),
        ("poisson", sm.families.Poisson, COUNTS, {"freq_weights": TRIALS}),
        ("poisson", sm.families.Poisson, COUNTS / TRIALS, {"var_weights": TRIALS}),
        ("bernoulli", sm.families.Binomial, SUCCESSES / TRIALS, {"var_weights": TRIALS}),
        ("binomial", sm.families.Binomial, SUCCESSES / TRIALS, {"var_weights": TRIALS}),
        ("binomial", sm.families.Binomial, PAIRS, {}),
        ("binomial", sm.families.Binomial, PAIRS, {"offset": Z**2}),
    ],
)
def test_exposures_rates_and_proportions(catalog_family, name, theirs, y, options):
    ours, theirs = both(y, catalog_family(name).to_statsmodels(), theirs(), **options)
    assert_same(ours, theirs)
    assert ours.llnull == pytest.approx(theirs.llnull)
    assert ours.get_prediction(X[:3]).conf_int() == pytest.approx(theirs.get_prediction(X[:3]).conf_int())


@pytest.mark.parametrize("offset", [None, Z**2], ids=["plain", "offset"])
def test_trials_by_row_are_those_of_two_columns(catalog_family, offset):
    family = catalog_family("binomial").to_statsmodels(n=TRIALS)
    ours = sm.GLM(SUCCESSES, X, family=family, offset=offset).fit(tol=1e-12)
    theirs = sm.GLM(PAIRS, X, family=sm.families.Binomial(), offset=offset).fit(tol=1e-12)
    assert_same(pickle.loads(pickle.dumps(ours)), theirs)
    assert_same(ours, theirs)
    assert ours.predict(X[:1]) == pytest.approx(theirs.predict(X[:1]))
    for y, words in [(SUCCESSES / TRIALS, "count the successes"), (TRIALS + 1, "outside the support")]:
        with pytest.raises(ValueError, match=words):
            sm.GLM(y, X, family=family)


def test_a_base_measure_shifts_the_link_of_trials():
    family = symfam.derive("binomial(n, x) * 2^x * exp(t x)", "x in 0..n", "t", "n in 1..oo")
    ours, theirs = both(PAIRS, family.to_statsmodels(), sm.families.Binomial())
    assert ours.params == pytest.approx(theirs.params - np.array([np.log(2), 0, 0]))


def test_weights_divide_a_known_dispersion(catalog_family):
    family, y = catalog_family("gamma").given(alpha="alpha"), RNG.gamma(3 * TRIALS, np.exp(Z) / (3 * TRIALS))
    weighted = sm.GLM(y, X, family=family.to_statsmodels(links.Log(), alpha=3), var_weights=TRIALS).fit()
    by_row = sm.GLM(y, X, family=family.to_statsmodels(links.Log(), alpha=3 * TRIALS)).fit()
    assert weighted.llf == pytest.approx(stats.gamma.logpdf(y, 3 * TRIALS, scale=weighted.mu / (3 * TRIALS)).sum())
    for name in ("params", "llf", "null_deviance", "llnull"):
        assert getattr(by_row, name) == pytest.approx(getattr(weighted, name)), name
    y = RNG.gamma(3, 1 / (2 + Z) / 3)
    canonical = sm.GLM(y, X, family=family.to_statsmodels(alpha=3 * TRIALS)).fit()
    assert canonical.predict(X[:2]) == pytest.approx(-1 / (X[:2] @ canonical.params))


def test_constants_by_row_stay_with_their_rows(catalog_family):
    family, y = catalog_family("negative-binomial"), RNG.negative_binomial(TRIALS, 0.6 + Z / 10)
    fit = sm.GLM(y, X, family=family.to_statsmodels(r=TRIALS)).fit()
    assert fit.llnull == pytest.approx(stats.nbinom.logpmf(y, TRIALS, TRIALS.sum() / (TRIALS + y).sum()).sum())
    with pytest.raises(ValueError, match="each of 300 rows"):
        fit.predict(X[:1])


@pytest.mark.parametrize("name", CASES)
def test_estimating_equations(catalog_family, name):
    given, constants, theirs, y = CASES[name]
    family = catalog_family(name).given(**given) if given else catalog_family(name)
    link = links.Logit() if name == "bernoulli" else links.Log()
    groups = np.sqrt(np.arange(len(y))).astype(int)
    ours, theirs = (
        sm.GEE(y, X, groups, family=f, cov_struct=sm.cov_struct.Exchangeable()).fit()
        for f in (family.to_statsmodels(link, **constants), theirs(link))
    )
    assert np.r_[ours.params, ours.bse, ours.scale] == pytest.approx(np.r_[theirs.params, theirs.bse, theirs.scale])


def test_estimating_equations_with_trials_by_row(catalog_family):
    groups = np.arange(len(Z)) // 5
    ours = sm.GEE(SUCCESSES, X, groups, family=catalog_family("binomial").to_statsmodels(n=TRIALS)).fit()
    theirs = sm.GEE(PAIRS, X, groups, family=sm.families.Binomial()).fit()
    assert np.r_[ours.params, ours.bse] == pytest.approx(np.r_[theirs.params, theirs.bse])
