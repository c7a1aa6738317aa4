"""Estimators without A are held to textbook solutions, to the parameters behind their data, and to their coverage."""

import pickle

import numpy as np
import pytest
from scipy import optimize, special, stats

import symfam
from symfam import InputError

AXIS = np.array([0.6, 0.8, 0])
COUPLINGS = np.array([[0, 0.5, -0.3], [0.5, 0, 0], [-0.3, 0, 0]])
MEMBERS = [
    ("gamma", "score", {"alpha": 0.5, "beta": 2}),
    ("beta", "score", {"alpha": 0.4, "beta": 3}),
    ("von-mises", "score", {"mu": 3, "kappa": 2}),
    ("dirichlet", "score", {"alpha": np.array([0.3, 1, 4])}),
    ("bingham", "score", {"M": np.diag([3.0, 0, -3]) + COUPLINGS}),
    ("ising", "pseudolikelihood", {"h": np.array([0.2, 0, -0.4]), "J": COUPLINGS}),
    ("potts", "pseudolikelihood", {"H": np.array([[0.5, 0, 0], [0, -0.5, 0], [0.3, 0.2, 0]]), "J": COUPLINGS}),
]


def deviations(fit, truth):
    """In standard errors, for the entries that no convention fixes."""
    gaps, errors = (
        np.concatenate([np.ravel(part[name]) for name in truth])
        for part in ({k: fit.parameters[k] - v for k, v in truth.items()}, fit.standard_errors)
    )
    assert np.all(abs(gaps[errors < 1e-9]) < 1e-9)
    return gaps[errors > 1e-9] / errors[errors > 1e-9]


@pytest.mark.parametrize(("name", "method", "truth"), MEMBERS, ids=[case[0] for case in MEMBERS])
def test_intervals_cover_at_their_level(catalog_family, name, method, truth):
    family = catalog_family(name)
    repeats = 60 if any(map(np.ndim, truth.values())) else 200  # Each gives fewer intervals if it has fewer entries.
    samples = family.numeric().sample(**truth, size=(repeats, 600), rng=0)
    z = np.array([deviations(family.fit(x, method=method), truth) for x in samples])
    assert 0.89 < np.mean(abs(z) < 1.96) < 0.995
    assert 0.85 < z.std() < 1.15 and abs(z.mean(0)).max() < 0.5


def test_a_normal_has_its_moments_and_the_errors_of_those(catalog_family):
    x, weights = stats.expon.rvs(size=50, random_state=0), np.arange(50) % 4
    fit, pooled = catalog_family("normal").fit(x, weights=weights, method="score"), np.repeat(x, weights)
    assert fit.parameters == pytest.approx({"mu": pooled.mean(), "sigma": pooled.std()})
    # The data are not normal, so the information would give another error for sigma.
    expected = [stats.sem(pooled), stats.sem((pooled - pooled.mean()) ** 2) / (2 * pooled.std())]
    assert [*fit.standard_errors.values()] == pytest.approx(expected)
    assert np.sqrt(np.diag(fit.covariance)) == pytest.approx(expected)


def test_a_normal_in_many_dimensions_has_its_moments(catalog_family):
    x = np.random.default_rng(0).normal(size=(1000, 100)) * np.geomspace(0.1, 10, 100)
    found = catalog_family("multivariate-normal").fit(x, method="score").parameters
    assert np.allclose(found["mu"], x.mean(0)) and np.allclose(found["Sigma"], np.cov(x.T, ddof=0))


def test_the_weights_on_a_circle_and_on_a_sphere_agree(catalog_family):
    angles = stats.vonmises(2, 3).rvs(40, random_state=1)
    circle = catalog_family("von-mises").fit(angles, method="score")
    sphere = catalog_family("von-mises-fisher").fit(np.c_[np.cos(angles), np.sin(angles)], method="score")
    tangents = np.c_[-np.sin(angles), np.cos(angles)]
    expected = np.linalg.solve(tangents.T @ tangents, [np.cos(angles).sum(), np.sin(angles).sum()])
    assert circle.natural == pytest.approx(expected) and sphere.natural == pytest.approx(expected)
    assert circle.standard_errors["kappa"] == pytest.approx(sphere.standard_errors["kappa"])


def test_curved_families_and_masks_are_searched(catalog_family):
    x = stats.norm(2, 2).rvs(200, random_state=2)
    curved = symfam.derive("exp(-(x - t)**2/(2*t**2))/t", "x in (-oo, oo)", "t > 0")
    best = optimize.minimize_scalar(lambda t: np.mean((x - t) ** 2) / (2 * t**4) - 1 / t**2, bounds=(1, 4))
    assert curved.fit(x, method="score").parameters["t"] == pytest.approx(best.x, rel=1e-4)

    G, K = np.array([[1, 1, 0], [1, 1, 1], [0, 1, 1]]), np.array([[2, 0.5, 0], [0.5, 2, -1], [0, -1, 2]])
    graph = symfam.derive("exp(-x @ (K*G) @ x / 2)", "x in R^d", "K in symmetric(d)", "G in {0, 1}^(d, d)")
    x = stats.multivariate_normal(cov=np.linalg.inv(K)).rvs(500, random_state=3)
    fit = graph.fit(x, G=G, method="score")
    product = (fit.parameters["K"] * G) @ (x.T @ x / 500)
    assert G * (product + product.T) == pytest.approx(2 * np.eye(3))
    assert np.array_equal(np.isinf(fit.standard_errors["K"]), G == 0)


def test_one_count_has_its_maximum_likelihood(catalog_family):
    family, x = catalog_family("geometric"), stats.geom(0.05).rvs(300, random_state=4)
    assert family.fit(x, method="pseudolikelihood").parameters == pytest.approx(family.fit(x).parameters)


def test_a_chain_against_its_conditionals():
    chain = symfam.derive("exp(a*sum(x) + J*sum(x[1:] == x[:-1]))", "x in {0, 1, 2}^d", {"a, J": "(-oo, oo)"})
    x = np.random.default_rng(5).integers(3, size=(30, 3)).repeat(2, 1)[:, 1:]
    x[::2, 1] = 2

    def loss(theta):
        def kernel(y):
            return theta[0] * y.sum(1) + theta[1] * (y[:, 1:] == y[:, :-1]).sum(1)

        options = ([kernel(np.where(np.arange(5) == i, v, x)) for v in range(3)] for i in range(5))
        return sum((special.logsumexp(each, 0) - kernel(x)).sum() for each in options)

    found = chain.fit(x, method="pseudolikelihood").parameters
    assert [*found.values()] == pytest.approx(optimize.minimize(loss, [0, 0]).x, abs=1e-5)


def test_a_hundred_spins(catalog_family):
    rng, count = np.random.default_rng(6), 2500
    J = np.triu(rng.choice([-0.4, 0, 0.4], (100, 100), p=[0.015, 0.97, 0.015]), 1)
    J, h, x = J + J.T, rng.normal(0, 0.3, 100), rng.choice([-1.0, 1], (100, count))
    for i in np.tile(np.arange(100), 40):  # Gibbs sampling, of one chain for each observation.
        x[i] = np.where(rng.random(count) < special.expit(2 * (h[i] + J[i] @ x)), 1, -1)
    found = catalog_family("ising").fit(x.T, method="pseudolikelihood").parameters
    assert np.array_equal(np.round(found["J"] / 0.4), J / 0.4)
    assert (found["J"] - J).std() < 0.04 and np.corrcoef(found["h"], h)[0, 1] > 0.9


def test_the_errors_of_many_spins_are_those_of_logistic_regressions(catalog_family):
    x = np.random.default_rng(8).choice([-1.0, 1], (300, 9), p=[0.4, 0.6])
    fit, upper = catalog_family("ising").fit(x, method="pseudolikelihood"), np.triu_indices(9, 1)
    # The logit of each spin's own value is linear in h and the couplings.
    touches = (np.arange(9)[:, None] == upper[0]) | (np.arange(9)[:, None] == upper[1])
    design = 2 * np.concatenate([x[:, :, None] * np.eye(9), (x[:, upper[0]] * x[:, upper[1]])[:, None] * touches], -1)
    missed = special.expit(-design @ np.r_[fit.parameters["h"], fit.parameters["J"][upper]])
    gradients = np.einsum("ni,nip->np", missed, design)
    influences = gradients @ np.linalg.inv(np.einsum("ni,nip,niq->pq", missed * (1 - missed), design, design))
    assert abs(gradients.sum(0)).max() < 1e-8
    errors = np.r_[fit.standard_errors["h"], fit.standard_errors["J"][upper]]
    assert errors == pytest.approx(np.sqrt((influences**2).sum(0) * 300 / 299))


def test_the_errors_of_many_means_are_the_usual_ones(catalog_family):
    x = np.random.default_rng(9).exponential(size=(200, 9))
    errors = catalog_family("multivariate-normal").fit(x, method="score").standard_errors
    centred = x - x.mean(0)
    assert errors["mu"] == pytest.approx(stats.sem(x))
    assert errors["Sigma"] == pytest.approx(stats.sem(centred[:, :, None] * centred[:, None]))


def test_the_fit_claims_no_likelihood(catalog_family):
    fit = catalog_family("gamma").fit([1, 2, 4.5, 0.5], method="score")
    for claim in (lambda: fit.loglik, lambda: fit.aic, lambda: fit.bic, fit.confint, lambda: fit.test(alpha=1)):
        with pytest.raises(ValueError, match="gives no likelihood"):
            claim()
    assert "score matching" in repr(fit) and "log-likelihood" not in repr(fit) + fit._repr_html_()
    assert pickle.loads(pickle.dumps(fit)).standard_errors == fit.standard_errors
    assert catalog_family("gamma").fit([1, 2, 4.5, 0.5], method=None).parameters != fit.parameters


def test_what_is_refused(catalog_family):
    for name, x, options, message in [
        ("gamma", [1, 2], {"method": "moments"}, "method is"),
        ("gamma", [1, 2], {"method": "pseudolikelihood"}, 'use method="score"'),
        ("gamma", [1, 2], {"method": "score", "event": [1, 0]}, "needs a likelihood"),
        ("geometric", [1, 2], {"method": "score"}, 'use method="pseudolikelihood"'),
        ("laplace", [1, 2], {"method": "score", "mu": 0}, "not proved smooth"),
    ]:
        with pytest.raises(InputError, match=message):
            catalog_family(name).fit(x, **options)
    with pytest.raises(InputError, match="not proved smooth"):
        symfam.derive("(x**2)**a * exp(-x**2)", "x in (-oo, oo)", "a > 0").fit([1, -2], method="score")
    spins = np.random.default_rng(7).choice([-1, 1], (400, 12))
    spins[:, 0] = spins[:, 1]
    for name, x, method, message in [
        ("gamma", [1, -2], "score", "outside the support"),
        ("gamma", [2, 2], "score", "No estimate was found"),
        ("normal", 1e9 + np.arange(5.0), "score", "No estimate was found"),
        ("ising", spins[:, :3], "pseudolikelihood", "No estimate was found"),
        ("ising", spins, "pseudolikelihood", "No estimate was found"),
    ]:
        with pytest.raises(ValueError, match=message):
            catalog_family(name).fit(x, method=method)


@pytest.mark.parametrize(
    ("density", "support", "shape", "shift"),
    [("(1 - cos(x))**a", "0 < x < 2*pi", 8000, np.pi), ("prod((1 + cos(x))**a)", "x in (-pi, pi)^d", (4000, 2), 0)],
)
def test_a_zero_where_the_ends_meet_is_weighted(density, support, shape, shift):
    x = shift + 2 * np.arcsin(2 * stats.beta(0.7, 0.7).rvs(shape, random_state=0) - 1)  # Exact for a = 0.2.
    assert symfam.derive(density, support, "a > 0").fit(x, method="score").parameters["a"] == pytest.approx(
        0.2, abs=0.04
    )


@pytest.mark.parametrize(
    ("density", "support"),
    [
        ("(1 - cos(x))**a", "-pi < x < pi"),
        ("exp(-x**2 - a*max(x, 0))", "x in R"),
        ("exp(a*sin(1/x))", "0 < x < 1"),
        ("sum(x**2)**a * exp(-sum(x**2))", "x in R^d"),
    ],
)
def test_score_matching_refuses_what_breaks_integration_by_parts(density, support):
    with pytest.raises(InputError, match="not proved smooth"):
        symfam.derive(density, support, "a > 0").fit([0.2, 0.5, 0.7], method="score")


@pytest.mark.parametrize(
    ("base", "last", "log_base"),
    [
        ("(exp(-x**2/2) + exp(-(x - 3*m)**2/2))", "999", lambda x: np.logaddexp(-(x**2) / 2, -((x - 300) ** 2) / 2)),
        ("exp(-x**2*(x - 3*m)**2/90000)", "oo", lambda x: -((x * (x - 300) / 300) ** 2)),
        ("exp(80*(x == m))", "oo", lambda x: 80 * (x == 100)),
        ("binomial(10*m, x)", "10*m", lambda x: stats.binom.logpmf(x, 1000, 0.5)),
    ],
)
def test_mass_far_from_the_data_counts(base, last, log_base):
    x, grid = [0, 1, 1, 2, 0, 1], np.arange(1000)
    expected = optimize.brentq(lambda a: special.softmax(a * grid + log_base(grid)) @ grid - np.mean(x), -9, 0)
    family = symfam.derive(f"exp(a*x) * {base}", f"x in 0..{last}", "a < 0", "m in 1..oo")
    fit = family.fit(x, m=100, method="pseudolikelihood")
    assert fit.parameters["a"] == pytest.approx(expected)


def test_an_endless_range_that_may_hide_mass_is_refused():
    bumps = symfam.derive("exp(a*x) * (exp(-x**2/2) + exp(-(x - 300)**2/2))", "x in 0..oo", "a in R")
    with pytest.raises(InputError, match="may hide mass"):
        bumps.fit([0, 1, 2], method="pseudolikelihood")


@pytest.mark.parametrize(
    ("term", "last", "function"),
    [
        ("70*sum(x[1:] == x[:-1] + 100)", "oo", lambda y: 70 * (y[:, 1:] == y[:, :-1] + 100).sum(1)),
        ("-sum(log(1 + (x[1:] - x[:-1])**2))", "9", lambda y: -np.log1p(np.diff(y) ** 2).sum(1)),
        ("sum(exp(-outer(x, x)))", "9", lambda y: np.exp(-y[:, None] * y[:, :, None]).sum((1, 2))),
    ],
)
def test_functions_of_several_entries_against_their_conditionals(term, last, function):
    x, values = np.random.default_rng(10).poisson(1, (10, 3)), range(300 if last == "oo" else 10)
    rest = np.array([[function(np.where(np.arange(3) == i, v, x)) for v in values] for i in range(3)])
    grid = np.array(values)[:, None]
    expected = optimize.brentq(lambda a: (special.softmax(a * grid + rest, 1) * grid).sum() - x.sum(), -9, 3)
    family = symfam.derive(f"exp(a*sum(x) + {term})", f"x in (0..{last})^d", "a < 0" if last == "oo" else "a in R")
    assert family.fit(x, method="pseudolikelihood").parameters["a"] == pytest.approx(expected)


@pytest.mark.parametrize("unit", [1e-15, 1e20])
def test_errors_follow_the_units(catalog_family, unit):
    # The narrow sample has a Hessian that is nearly singular.
    for x in (stats.gamma(shape).rvs(99, random_state=0) for shape in (3, 1e9)):
        plain, scaled = (catalog_family("gamma").fit(y, method="score").standard_errors for y in (x, x * unit))
        assert np.isfinite(plain["beta"])
        assert [scaled["alpha"], scaled["beta"] * unit] == pytest.approx([*plain.values()], rel=1e-3)


def test_a_hole_in_the_support_has_no_mass():
    x, grid = [0, 1, 2, 4, 5, 2], np.delete(np.arange(99), 3)
    rate = optimize.brentq(lambda r: np.average(grid, weights=stats.poisson.pmf(grid, r)) - np.mean(x), 0.1, 9)
    fit = symfam.derive("r**x/x!", "x in 0..oo and x != 3", "r > 0").fit(x, method="pseudolikelihood")
    assert fit.parameters["r"] == pytest.approx(rate)


def test_an_estimate_on_a_closed_end():
    """Poisson conditionals allow no positive dependence. At none, each rate is a mean."""
    rng = np.random.default_rng(0)
    x, y = rng.poisson([[2], [3]], (2, 200)) + rng.poisson(1, 200)
    family = symfam.derive("a^x b^y c^(x y)/(x! y!)", ["x in 0..oo", "y in 0..oo"], ["a > 0", "b > 0", "c in (0, 1]"])
    fit = family.fit(x, y, method="pseudolikelihood")
    assert fit.parameters == pytest.approx({"a": x.mean(), "b": y.mean(), "c": 1}, rel=1e-10)
    assert "c lies on an end" in fit.notes[-1]
