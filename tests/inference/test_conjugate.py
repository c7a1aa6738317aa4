"""Posteriors, evidence and predictive densities, against quadrature over the parameters and known laws."""

import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import integrate, special, stats

import symfam
from symfam import InputError, NotConjugate
from symfam.inference.conjugate.normalizer import log_integral


def lindley_density(x, theta):
    return theta**2 / (1 + theta) * (1 + x) * np.exp(-theta * x)


def evidence(prior, likelihood, x, lower, upper):
    return integrate.quad(lambda theta: prior(theta) * np.prod(likelihood(np.array(x), theta)), lower, upper, epsabs=0)[
        0
    ]


def test_beta_binomial(catalog_family):
    found, hyper, x = catalog_family("binomial").conjugate(catalog_family("beta")), {"alpha": 1.5, "beta": 2}, [1, 4, 0]
    assert [symbol.name for symbol in found.prior.variables] == ["p"]
    assert {str(h): str(value) for h, value in found.update.items()} == {"alpha": "alpha + x", "beta": "beta + n - x"}
    assert found.posterior(hyper, x, n=5) == {"alpha": 6.5, "beta": 12}
    assert found.posterior(hyper, [], n=5) == hyper
    assert found.posterior(hyper, [1, 4], weights=[2, 0], n=5) == {"alpha": 3.5, "beta": 10}
    expected = evidence(stats.beta(1.5, 2).pdf, lambda k, p: stats.binom.pmf(k, 5, p), x, 0, 1)
    assert found.log_evidence(hyper, x, n=5) == pytest.approx(math.log(expected))
    points = np.array([-1, 0, 2.5, 3, 5, 6])
    assert found.predictive_logpdf(hyper, points, n=5) == pytest.approx(stats.betabinom(5, 1.5, 2).logpmf(points))


def test_gamma_poisson(catalog_family):
    found = catalog_family("poisson").conjugate("gamma")
    assert found.predictive_logpdf({"alpha": 3, "beta": 2}, 4) == pytest.approx(stats.nbinom(3, 2 / 3).logpmf(4))
    alpha = sp.Symbol("alpha")
    assert found.posterior({alpha: [1, 2], "beta": 1}, [3, 4])[alpha] == pytest.approx([8, 9])


def test_the_evidence_keeps_its_digits_where_log_h_cancels(catalog_family):
    found, x = catalog_family("poisson").conjugate("gamma"), 10**12
    # Under an exponential prior a count is geometric.
    assert found.log_evidence({"alpha": 1, "beta": 1 / x}, [x]) == pytest.approx(-math.log(x) - 1, rel=1e-11)


def test_a_far_posterior_passes_unrounded_between_constants(catalog_family):
    found = catalog_family("normal").given(sigma="s").conjugate("normal")
    x, s = np.array([0.25, -1, 0.5]), np.array([1.0, 3, 7])
    expected = stats.multivariate_normal(np.zeros(3), 1 + np.diag(s**2)).logpdf(x)
    assert found.log_evidence({"mu": 1e9, "sigma": 1}, x + 1e9, s=s) == pytest.approx(expected, rel=1e-11)


def test_the_evidence_of_arrays_keeps_its_digits_where_log_h_cancels(catalog_family):
    found, n = catalog_family("multinomial").conjugate(catalog_family("dirichlet")), 10**12
    hyper, x = {"alpha": [1, 1, 1]}, [[3e11, 5e11, 2e11], [n, 0, 0]]
    # Under a flat prior all the tables are equally likely.
    expected = -math.log(math.comb(n + 2, 2))
    assert found.log_evidence(hyper, x, weights=[1, 0], n=n) == pytest.approx(expected, rel=1e-11)
    learner = found.learner(hyper, n=n)
    learner.update(x[0])
    with pytest.raises(InputError, match="floats would lose"):
        _ = learner.loss


def test_names_that_the_prior_shares_with_the_family(catalog_family):
    found = catalog_family("gamma").given(alpha="alpha").conjugate("gamma")
    assert found.posterior({"alpha": 1, "beta": 2}, [1, 2, 3], alpha=5) == {"alpha": 16, "beta": 8}
    assert found.posterior({"alpha_0": 1, "beta_0": 2}, [1, 2, 3], alpha=5) == {"alpha_0": 16, "beta_0": 8}


@pytest.mark.parametrize("offset", [0, 1e9])
def test_normal_gamma(precise_normal, offset):
    found, x = precise_normal.conjugate("normal-gamma"), np.array([0.5, 1.25, -2, 3])
    hyper = {"mu": offset + 1, "kappa": 2, "alpha": 3, "beta": 4}
    beta = 4 + x.var() * 2 + 2 * 4 * (x.mean() - 1) ** 2 / 12
    expected = {"mu": offset + (2 + x.sum()) / 6, "kappa": 6, "alpha": 5, "beta": beta}
    assert found.posterior(hyper, offset + x) == pytest.approx(expected, rel=1e-12)
    marginal = stats.multivariate_t(np.ones(4), 4 / 3 * (np.eye(4) + 1 / 2), df=6)
    assert found.log_evidence(hyper, offset + x) == pytest.approx(marginal.logpdf(x), rel=1e-10)
    assert found.predictive_logpdf(hyper, offset + x) == pytest.approx(stats.t(6, 1, 2**0.5).logpdf(x), rel=1e-10)


def test_a_users_prior_for_a_family_from_outside_the_catalog(maxwell):
    prior = symfam.derive("a**(-k - 1) * exp(-s/a**2)", {"a": "(0, oo)"}, {"k": "(0, oo)", "s": "(0, oo)"})
    found, x = maxwell.conjugate(prior), [0.5, 2.0, 1.1]
    assert found.posterior({"k": 2, "s": 1}, x) == pytest.approx({"k": 11, "s": 1 + np.dot(x, x) / 2})
    expected = evidence(
        lambda a: 2 * a**-3 * math.exp(-1 / a**2), lambda x, a: stats.maxwell.pdf(x, 0, a), x, 0, np.inf
    )
    assert found.log_evidence({"k": 2, "s": 1}, x) == pytest.approx(math.log(expected))


def test_the_derived_prior_of_a_family_from_outside_the_catalog(lindley):
    found, x, hyper = lindley.conjugate(), [0.5, 2.0, 1.1], {"chi": 1.5, "nu": 2}

    def kernel(theta):
        return math.exp(-1.5 * theta) * (theta**2 / (1 + theta)) ** 2

    mass = integrate.quad(kernel, 0, np.inf)[0]
    assert found.prior.variables == lindley.parameters
    assert found.prior.numeric().pdf(0.8, **hyper) == pytest.approx(kernel(0.8) / mass)
    assert found.posterior(hyper, x) == pytest.approx({"chi": 5.1, "nu": 5})
    assert found.log_evidence(hyper, x) == pytest.approx(
        math.log(evidence(kernel, lindley_density, x, 0, np.inf) / mass)
    )
    expected = math.log(evidence(kernel, lindley_density, [0.3], 0, np.inf) / mass)
    assert found.predictive_logpdf(hyper, [0.3, -1]) == pytest.approx([expected, -np.inf])


def test_a_derived_prior_is_proper_where_the_theorem_says(catalog_family):
    found = catalog_family("bernoulli").conjugate()
    nu, chi = found.prior.parameters
    proper = [
        bool(found.prior.parameter_space.subs({chi: a, nu: b})) for a, b in [(1, 2), (2, 1), (-0.1, 1), (0.1, 0.2)]
    ]
    assert proper == [True, False, False, True]
    assert found.log_evidence({"chi": 1, "nu": 3}, [1, 0, 0]) == pytest.approx(
        special.betaln(2, 4) - special.betaln(1, 2)
    )
    assert found.posterior({"chi": 0, "nu": 0}, [1, 0]) == {"chi": 1, "nu": 2}
    with pytest.raises(InputError, match="no proper prior"):
        found.log_evidence({"chi": 2, "nu": 1}, [1])


def test_a_derived_prior_whose_normalizer_takes_quadrature(catalog_family):
    found, x = catalog_family("zero-truncated-poisson").conjugate(), [1, 3, 2]

    def kernel(rate):
        return rate**2 / math.expm1(rate) ** 2

    def likelihood(k, rate):
        return stats.poisson.pmf(k, rate) / -math.expm1(-rate)

    expected = evidence(kernel, likelihood, x, 0, 60) / integrate.quad(kernel, 0, 60)[0]
    assert found.log_evidence({"chi": 3, "nu": 2}, x) == pytest.approx(math.log(expected))
    assert np.exp(found.predictive_logpdf({"chi": 3, "nu": 2}, np.arange(80))).sum() == pytest.approx(1)


def test_a_prior_for_a_family_whose_own_normalizer_is_a_series(bell):
    found, squares = bell.conjugate(), np.arange(400) ** 2
    assert found.posterior({"chi": 1, "nu": 1}, [0, 2, 3]) == {"chi": 14, "nu": 4}

    def mass(chi, nu):
        return integrate.quad(lambda eta: np.exp(chi * eta) / np.exp(eta * squares).sum() ** nu, -60, 0, epsabs=0)[0]

    assert found.log_evidence({"chi": 3, "nu": 4}, [0, 2, 3]) == pytest.approx(math.log(mass(16, 7) / mass(3, 4)))
    with pytest.raises(InputError, match="no proper prior"):
        found.log_evidence({"chi": -1, "nu": 4}, [1])


def test_quadrature_over_two_parameters():
    def log_density(theta):
        mu, tau = theta
        return stats.gamma.logpdf(tau, 40, scale=9) + stats.norm.logpdf(mu, 5, tau**-0.5) + 7

    assert log_integral(log_density, [(-np.inf, np.inf), (0, np.inf)]) == pytest.approx(7, abs=1e-7)


@pytest.mark.parametrize(
    ("name", "prior", "message"),
    [
        ("poisson", "exponential", r"term in log\(lambda\)"),
        ("poisson", "log-normal", "term in -lambda"),
        ("poisson", "normal", "not parameters"),
        ("poisson", ("lambda**(a - 1) * exp(-b*lambda)", {"a": "(0, 3)", "b": "(0, oo)"}), "can leave"),
        ("poisson", ("lambda**a * exp(-a**2*lambda)", {"a": "(0, oo)"}), "tied"),
    ],
)
def test_priors_that_are_not_conjugate(catalog_family, name, prior, message):
    prior = (
        catalog_family(prior) if isinstance(prior, str) else symfam.derive(prior[0], {"lambda": "(0, oo)"}, prior[1])
    )
    with pytest.raises(NotConjugate, match=message):
        catalog_family(name).conjugate(prior)


@pytest.mark.parametrize(
    ("hyper", "x", "constants", "message"),
    [
        ({"alpha": 1}, [1], {"n": 3}, "hyperparameter beta"),
        ({"alpha": 1, "bta": 1}, [1], {"n": 3}, "Did you mean beta"),
        ({"alpha": -1, "beta": 1}, [1], {"n": 3}, "no proper prior"),
        ({"alpha": "one", "beta": 1}, [1], {"n": 3}, "finite number"),
        ({"alpha": 1, "beta": 1}, [1], {}, "constant n"),
        ({"alpha": 1, "beta": 1}, [1, 4], {"n": 3}, "outside the support"),
        ((1, 1), [1], {"n": 3}, "dict"),
    ],
)
def test_bad_arguments(catalog_family, hyper, x, constants, message):
    with pytest.raises(ValueError, match=message):
        catalog_family("binomial").conjugate(catalog_family("beta")).posterior(hyper, x, **constants)


def test_a_prior_over_too_few_parameters(catalog_family):
    with pytest.raises(InputError, match="one variable for each"):
        catalog_family("normal").conjugate("gamma")


def test_dirichlet_multinomial(catalog_family):
    found, hyper, x = (
        catalog_family("multinomial").conjugate("dirichlet"),
        {"alpha": [1, 2, 0.5]},
        [[1, 0, 3], [2, 2, 0]],
    )
    assert str(found.update["alpha"]) == "alpha + x"
    assert found.posterior(hyper, x, n=4)["alpha"] == pytest.approx([4, 4, 3.5])
    chained = stats.dirichlet_multinomial.logpmf(x, [[1, 2, 0.5], [2, 2, 3.5]], 4)
    assert found.log_evidence(hyper, x, n=4) == pytest.approx(chained.sum())
    assert found.predictive_logpdf(hyper, [x[0], [1, 1, 1]], n=4) == pytest.approx([chained[0], -np.inf])
    assert found.learner(hyper, n=4).run(x) == pytest.approx(-chained)
    with pytest.raises(ValueError, match="shape"):
        found.posterior({"alpha": [1, 2]}, x, n=4)


def test_normal_wishart():
    density = "sqrt(det(P)/(2*pi)**k) * exp(-(y - m) @ P @ (y - m)/2)"
    family = symfam.derive(density, {"y": "(-oo, oo)^k"}, {"m": "(-oo, oo)^k", "P": "positive_definite(k)"})
    found, W = family.conjugate("normal-wishart"), np.array([[1, 0.3], [0.3, 2]])
    hyper, y = {"mu": [1, 0], "kappa": 2, "nu": 4, "W": W}, np.random.default_rng(0).normal(size=(5, 2))
    student = stats.multivariate_t([1, 0], np.linalg.inv(W) * 3 / (2 * 3), df=3)
    assert found.predictive_logpdf(hyper, y) == pytest.approx(student.logpdf(y))
    gap = y.mean(axis=0) - [1, 0]
    scatter = np.linalg.inv(W) + 4 * np.cov(y.T) + 10 / 7 * np.outer(gap, gap)
    assert found.posterior(hyper, y)["W"] == pytest.approx(np.linalg.inv(scatter))
    assert found.log_evidence(hyper, y) == pytest.approx(-found.learner(hyper).run(y).sum())
    y = np.round(y * 2**20) / 2**20
    far = hyper | {"mu": [1e9 + 1, 0]}, np.add(y, [1e9, 0])
    assert found.posterior(*far)["W"] == pytest.approx(found.posterior(hyper, y)["W"], rel=1e-6)
    assert found.log_evidence(*far) == pytest.approx(found.log_evidence(hyper, y), rel=1e-7)


def test_the_dirichlet_predictive_keeps_its_digits_at_large_counts(catalog_family):
    dice, alpha = catalog_family("categorical").conjugate("dirichlet"), {"alpha": [1e12, 1e12, 2e12]}
    assert np.exp(dice.predictive_logpdf(alpha, np.eye(3))) == pytest.approx([0.25, 0.25, 0.5], rel=1e-10)
    assert dice.log_evidence(alpha, np.eye(3)) == pytest.approx(np.log(1 / 32), rel=1e-10)


@pytest.mark.parametrize("size", [1e3, 1e6, 1e12])
def test_a_predictive_density_of_arrays_keeps_ten_digits_at_many_points(size):
    density = "sqrt(det(P)/(2*pi)**k) * exp(-(y - m) @ P @ (y - m)/2)"
    family = symfam.derive(density, {"y": "(-oo, oo)^k"}, {"m": "(-oo, oo)^k", "P": "positive_definite(k)"})
    W, y = np.array([[1, 0.3], [0.3, 2]]) / size, np.random.default_rng(0).normal(size=(300, 2))
    found = family.conjugate("normal-wishart").predictive_logpdf({"mu": [0, 0], "kappa": 3, "nu": size, "W": W}, y)
    with mpmath.workdps(40):
        # Student's t in the plane, with size - 1 degrees of freedom.
        shape, df = mpmath.matrix(W.tolist()) * 3 / 4, mpmath.mpf(size) - 1
        peak = mpmath.log(df / (2 * mpmath.pi)) + mpmath.log(mpmath.det(shape)) / 2
        squares = ((row.T * shape * row)[0] for row in map(mpmath.matrix, y.tolist()))
        student = [float(peak - (df / 2 + 1) * mpmath.log1p(square)) for square in squares]
    assert found == pytest.approx(student, rel=1e-10)


def test_a_prior_on_vectors_must_stay_within_far_bounds(catalog_family):
    poisson = symfam.derive("prod(l**x*exp(-l)/factorial(x))", {"x": "(0..oo)^d"}, {"l": "(0, 10**6)^d"})
    gammas = "prod(l**(a - 1)*exp(-b*l))", {"l": "(0, oo)^d"}
    with pytest.raises(symfam.NotConjugate, match="not parameters of the family"):
        poisson.conjugate(symfam.derive(*gammas, {"a": "(0, oo)^d", "b": "(0, oo)^d"}))
    poisson = symfam.derive("prod(l**x*exp(-l)/factorial(x))", {"x": "(0..oo)^d"}, {"l": "(0, oo)^d"})
    with pytest.raises(symfam.NotConjugate, match=r"moves a to a \+ x, which can leave"):
        poisson.conjugate(symfam.derive(*gammas, {"a": "(0, 10**6)^d", "b": "(0, oo)^d"}))


def test_a_von_mises_fisher_prior_for_a_direction(catalog_family):
    found = catalog_family("von-mises-fisher").given(kappa=2).conjugate("von-mises-fisher")
    after = found.posterior({"mu": [1, 0], "kappa": 3}, [[0, 1], [0, 1]])
    assert [*after["mu"], after["kappa"]] == pytest.approx([0.6, 0.8, 5])


def test_a_wishart_prior_is_not_conjugate_for_a_covariance(catalog_family):
    with pytest.raises(NotConjugate, match=r"inv\(Sigma\)"):
        catalog_family("multivariate-normal").given(mu=0).conjugate("wishart")


def test_the_derived_prior_of_the_categorical(catalog_family):
    found = catalog_family("categorical").conjugate().predictive_logpdf({"chi": [1, 2], "nu": 4}, np.eye(3))
    assert np.exp(found) == pytest.approx(stats.dirichlet([2, 3, 2]).mean())


def test_each_observation_may_have_its_own_constants(catalog_family):
    binomial, hyper, x, n = catalog_family("binomial"), {"alpha": 2, "beta": 3}, [1, 4, 0, 2], [3, 5, 9, 5]
    bayes = binomial.conjugate("beta")
    assert bayes.posterior(hyper, x, n=n) == {"alpha": 9, "beta": 18}
    assert bayes.posterior(hyper, x, n=n, weights=[2, 1, 0, 1]) == {"alpha": 10, "beta": 11}
    mass = integrate.quad(lambda p: stats.beta.pdf(p, 2, 3) * stats.binom.pmf(x, n, p).prod(), 0, 1)[0]
    assert bayes.log_evidence(hyper, x, n=n) == pytest.approx(math.log(mass))
    with pytest.raises(InputError, match="the prior depends on it"):
        binomial.conjugate().posterior({"chi": 1, "nu": 1}, x, n=n)


@pytest.mark.parametrize("spelling", ["text", "expression", "random variable"])
def test_a_prior_may_be_a_formula(catalog_family, spelling):
    from sympy.stats import Beta

    text = "p**(a - 1)*(1 - p)**(b - 1)"
    priors = {
        "text": text,
        "expression": sp.sympify(text),
        "random variable": Beta("p", *sp.symbols("a b", positive=True)),
    }
    bayes = catalog_family("binomial").conjugate(priors[spelling])
    assert bayes.log_evidence({"a": 2, "b": 3}, [4], n=7) == pytest.approx(stats.betabinom.logpmf(4, 7, 2, 3))


def test_a_prior_formula_must_name_the_parameters(catalog_family):
    with pytest.raises(InputError, match="parameters: lambda"):
        catalog_family("poisson").conjugate("x**(a - 1)*exp(-b*x)")
