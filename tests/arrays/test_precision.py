"""Ten digits where the terms of a formula are far larger than their sum. The references are textbook formulas."""

import numpy as np
import pytest
from mpmath import mp
from scipy import linalg, stats

import symfam

SHARES = np.array([0.25, 0.125, 0.625])
SCALE = np.array([[2.0, 0.5], [0.5, 1.0]])


@pytest.fixture(autouse=True)
def many_digits():
    with mp.workdps(80):
        yield


@pytest.fixture
def module(catalog_family):
    return lambda name: catalog_family(name).numeric()


def digits(expected):
    return pytest.approx(float(expected), rel=1e-10, abs=0)


def exact(values):
    return [mp.mpf(value) for value in values]


def log_beta(a):
    return sum(map(mp.loggamma, a)) - mp.loggamma(sum(a))


@pytest.mark.parametrize("total", [1e4, 1e7, 1e10, 1e30])
def test_a_concentrated_dirichlet(module, total):
    dirichlet, alpha, other = module("dirichlet"), total * SHARES, total * SHARES * (1 + 1e-9)
    a, b = exact(alpha), exact(other)
    logs = [mp.digamma(each) - mp.digamma(sum(a)) for each in a]
    points = np.array([SHARES, SHARES[::-1], [0.5, 0.6, 0.1]])
    expected = [mp.fdot([each - 1 for each in a], map(mp.log, x)) - log_beta(a) for x in points[:2]]
    assert dirichlet.logpdf(points, alpha).tolist() == [*map(digits, expected), -np.inf]
    assert dirichlet.logpdf(SHARES, [[1, 1, 1], alpha]).tolist() == [digits(mp.ln2), digits(expected[0])]
    assert dirichlet.entropy(alpha) == digits(log_beta(a) - mp.fdot([each - 1 for each in a], logs))
    divergence = log_beta(b) - log_beta(a) + mp.fdot(exact(alpha - other), logs)
    assert dirichlet.kl({"alpha": alpha}, {"alpha": [other, alpha]}).tolist() == [digits(divergence), 0]


@pytest.mark.parametrize("n", [10**9, 10**13])
def test_a_multinomial_of_many_trials(module, n):
    multinomial, p, x = module("multinomial"), exact(SHARES), n * SHARES
    mass = mp.loggamma(n + 1) + sum(k * mp.log(q) - mp.loggamma(k + 1) for k, q in zip(exact(x), p, strict=True))
    assert multinomial.logpmf(x, SHARES, n=n) == digits(mass)
    # Cichon and Golebiewski's expansion, whose next term is of order 1/n**2.
    entropy = mp.log(2 * mp.pi * mp.e * n) + mp.log(mp.fprod(p)) / 2 + (7 - sum(1 / q for q in p)) / (12 * n)
    assert multinomial.entropy(SHARES, n=n) == digits(entropy)
    other = SHARES + np.array([1e-9, -1e-9, 0])
    q = [each / sum(exact(other)) for each in exact(other)]
    divergence = n * sum(a * mp.log(a / b) for a, b in zip(p, q, strict=True))
    assert multinomial.kl({"p": SHARES}, {"p": other}, n=n) == digits(divergence)


@pytest.mark.parametrize(("n", "p"), [(3, 0.5), (900, 0.3), (40_000, 0.5), (40_000, 2**-12), (10**6, 1 - 2**-20)])
def test_counts_are_summed_wherever_their_mass_lies(module, n, p):
    entropy = stats.entropy(stats.binom.pmf(np.arange(n + 1), n, p))
    assert module("multinomial").entropy([[p, 1 - p]] * 2, n=n).tolist() == [digits(entropy)] * 2


def test_a_wishart_of_many_degrees_of_freedom(module):
    wishart, nu, V = module("wishart"), mp.mpf(1e8), mp.matrix(SCALE)
    log_gamma = mp.log(mp.pi) / 2 + mp.loggamma(nu / 2) + mp.loggamma((nu - 1) / 2)
    normalizer = nu * mp.ln2 + nu / 2 * mp.log(mp.det(V)) + log_gamma
    mean_logdet = mp.digamma(nu / 2) + mp.digamma((nu - 1) / 2) + mp.log(mp.det(2 * V))
    assert wishart.logpdf(1e8 * SCALE, 1e8, SCALE) == digits((nu - 3) / 2 * mp.log(mp.det(nu * V)) - nu - normalizer)
    assert wishart.entropy(1e8, SCALE) == digits(normalizer + nu - (nu - 3) / 2 * mean_logdet)
    ratio = 1 + mp.mpf(2) ** -30
    found = wishart.kl({"nu": 1e8, "V": float(ratio) * SCALE}, {"nu": 1e8, "V": SCALE})
    assert found == digits(nu * (ratio - 1 - mp.log(ratio)))


@pytest.mark.parametrize("stretch", [0, 1e-9])
def test_two_normals_that_nearly_coincide(module, stretch):
    other, shift = SCALE + stretch * np.eye(2), mp.matrix([1e-9, 0])
    S, P = mp.matrix(SCALE), mp.matrix(other) ** -1
    divergence = ((P * S)[0, 0] + (P * S)[1, 1] - 2 - mp.log(mp.det(P * S)) + (shift.T * P * shift)[0]) / 2
    found = module("multivariate-normal").kl({"mu": [0, 1], "Sigma": SCALE}, {"mu": [1e-9, 1], "Sigma": other})
    assert found == digits(divergence)


def test_a_concentrated_direction(module):
    vmf, pole = module("von-mises-fisher"), np.eye(3)[0]
    assert vmf.logpdf(pole, pole, 1e12) == digits(mp.log(1e12 / (2 * mp.pi)))
    assert vmf.entropy(pole, 1e12) == digits(1 - mp.log(1e12 / (2 * mp.pi)))


def test_independent_counts_of_large_means():
    poisson = symfam.derive("prod(m**x * exp(-m)/factorial(x))", {"x": "(0..oo)^d"}, {"m": "(0, oo)^d"}).numeric()
    large = mp.log(2 * mp.pi * mp.e * 1e10) / 2 - 1 / 12e10
    assert poisson.entropy([1e10, 2]) == digits(large + stats.entropy(stats.poisson.pmf(np.arange(60), 2)))


def test_nearly_equal_logits():
    module = symfam.derive("exp(t @ x)/sum(exp(t))**n/prod(factorial(x))", {"x": "counts(d, n)"}, {"t": "(-oo, oo)^d"})
    q = 1 / (1 + mp.exp(1e-9))
    found = module.numeric().kl({"t": [0, 0]}, {"t": [0, 1e-9]}, n=2)
    assert found == digits(-mp.log(4 * q * (1 - q)))


def test_nearly_equal_square_roots_of_a_covariance():
    family = symfam.derive("exp(-norm(inv(L) @ x)**2/2)", {"x": "(-oo, oo)^d"}, {"L": "(-oo, oo)^(d, d)"})
    L, ratio = np.array([[1.0, 2], [0, -1]]), 1 + mp.mpf(2) ** -30
    found = family.numeric().kl({"L": [float(ratio) * L] * 2}, {"L": L})
    assert found.tolist() == [digits(ratio**2 - 1 - 2 * mp.log(ratio))] * 2


def test_no_points_need_no_digits(module):
    assert module("multinomial").logpmf(np.empty((0, 2)), [0.5, 0.5], n=10**9).shape == (0,)
    assert module("multinomial").entropy(np.empty((0, 2)), n=4).shape == (0,)


def test_an_outcome_that_is_certain_in_floats(module):
    assert module("multinomial").entropy([1, 1e-20], n=[5, 5000]) == pytest.approx([0, 0], abs=1e-10)


@pytest.mark.parametrize("d", [6, 11])
def test_a_covariance_near_to_singular(module, d):
    S, x = linalg.hilbert(d), mp.ones(d, 1)
    exact_S = mp.matrix(S.tolist())
    truth = -d * mp.log(2 * mp.pi) / 2 - mp.log(mp.det(exact_S)) / 2 - (x.T * mp.lu_solve(exact_S, x))[0] / 2
    assert module("multivariate-normal").logpdf(np.ones(d), np.zeros(d), S) == digits(truth)


def test_a_near_dependence_that_no_pivot_shows(module):
    d = 22
    lower = np.eye(d) - 2 * np.eye(d, k=-1)  # Its inverse has the entries 2**k, and its determinant is 1.
    truth = -d * mp.log(2 * mp.pi) / 2 - sum(mp.mpf(4) ** k for k in range(d)) / 6
    assert module("multivariate-normal").logpdf(np.eye(d)[0], np.zeros(d), 3 * lower @ lower.T) == digits(
        truth - d * mp.log(3) / 2
    )


@pytest.mark.parametrize("d", [40, 150])
def test_large_normals_that_nearly_coincide(module, d):
    root = np.random.default_rng(0).integers(-3, 4, (d, 2 * d)).astype(float)
    ratio, Sigma = 1 + mp.mpf(2) ** -26, root @ root.T
    members = ({"mu": np.zeros(d), "Sigma": scale * Sigma} for scale in (float(ratio), 1))
    assert module("multivariate-normal").kl(*members) == digits(d * (ratio - 1 - mp.log(ratio)) / 2)


def test_a_natural_gradient_where_one_outcome_is_all_but_impossible(module):
    found = module("categorical").natural_gradient([0, 1, 0], [800.0, 810.0])
    assert found == pytest.approx([0, 1 + np.exp(-10)], abs=1e-10)


def test_shares_within_the_tolerance_are_projected(module):
    p = exact([0.5, 0.5 + 9e-7])
    mass = mp.log(mp.binomial(10**7, 5 * 10**6)) + 5 * 10**6 * mp.log(p[0] * p[1] / sum(p) ** 2)
    assert module("multinomial").logpmf([5_000_000] * 2, [0.5, 0.5 + 9e-7], n=10**7) == digits(mass)


@pytest.mark.parametrize(("dtype", "d"), [(np.float16, 768), (np.float32, 100_000), (np.float32, 3)])
def test_the_tolerance_follows_the_type_and_the_size(module, dtype, d):
    vmf, mu, x = module("von-mises-fisher"), np.eye(1, d)[0], np.random.default_rng(0).normal(size=(5, d)).astype(dtype)
    x /= np.sqrt(np.cumsum(x.astype(np.float32) ** 2, axis=1)[:, -1:]).astype(dtype)
    projected = x / np.linalg.norm(x.astype(float), axis=1, keepdims=True)
    assert vmf.logpdf(x, mu, 1e3) == pytest.approx(vmf.logpdf(projected, mu, 1e3), rel=1e-12)
    assert vmf.fit(x).count == 5
    assert np.isneginf(vmf.logpdf(projected * (1 + 1e-5), mu, 1e3)).all()
    assert np.isneginf(vmf.logpdf(x * dtype(1.1), mu, 1e3)).all()


def test_complex_terms_that_cancel(module):
    kappa = 1e11
    mu = np.array([0.6, 0.8j])
    truth = -mp.log(4 * mp.pi**2 * mp.besseli(1, kappa) / kappa) + kappa
    assert module("complex-von-mises").logpdf(mu, mu, kappa) == digits(truth)


@pytest.mark.parametrize("step", [1.0, 1e-2, 1e-4, 1e-7])
def test_floats_serve_a_divergence_until_its_terms_cancel(module, step):
    wishart, other = module("wishart"), SCALE * (1 + step)
    ratio = mp.matrix(other.tolist()) ** -1 * mp.matrix(SCALE.tolist())
    true = float(5 * (ratio[0, 0] + ratio[1, 1] - 2 - mp.log(mp.det(ratio))) / 2)
    quick = wishart._kl_in_floats(np.float64(5), SCALE, np.float64(5), other, 2)
    assert np.isnan(quick) == (step < 0.1)
    assert wishart.kl({"nu": 5, "V": SCALE}, {"nu": 5, "V": other}) == pytest.approx(true, rel=1e-10, abs=0)


def test_least_squares_keeps_its_digits_for_a_design_far_from_the_origin():
    linear = symfam.derive("exp(-sum((y - X @ b)^2)/(2 s^2))", "y in R^n", ["b in R^p", "s > 0"], "X in R^(n, p)")
    years = np.arange(1950.0, 2020)
    X, y = np.vander(years, 3), (years - 2010) ** 2 + np.random.default_rng(0).normal(size=70)
    b, length = mp.qr_solve(mp.matrix(X), mp.matrix(y))
    found = linear.fit(y, X=X).parameters
    assert [*found["b"], found["s"]] == [*map(digits, b), digits(length / mp.sqrt(70))]
    with pytest.raises(ValueError, match="No estimate was found"):
        linear.fit(X @ [0.1, 0.7, 3], X=X)


def test_a_location_far_from_the_origin_beside_a_shape_without_a_closed_estimate(module):
    fit, rng = module("multivariate-normal-gamma").fit, np.random.default_rng(0)
    x, tau = np.round(rng.normal(size=(30, 2)) * 64) / 64, rng.gamma(3, size=30)
    center, (shape, _, scale) = tau @ x / tau.sum(), stats.gamma.fit(tau, floc=0)
    precision = np.linalg.inv((x - center).T * tau @ (x - center) / 30)
    for offset in (3e3, 1e7):
        found = fit(x + offset, tau).parameters
        assert found["mu"] - offset == pytest.approx(center, abs=1e-8)
        assert found["Lambda"] == pytest.approx(precision, rel=1e-10)
        assert [found["alpha"], found["beta"]] == [digits(shape), digits(1 / scale)]
    for data in ((x[:2] + 1e4, tau[:2]), (x + 1e4, 0.7), (x + 1e11, tau)):
        with pytest.raises(ValueError, match="No estimate was found"):
            fit(*data)


def test_a_search_that_rounding_would_decide_is_refused():
    density, parameters = "exp(-sum(abs(y - X @ b)^2)/s^2)", ["b in complex^p", "s > 0"]
    linear = symfam.derive(density, "y in complex^n", parameters, "X in complex^(n, p)")
    y, X = np.random.default_rng(0).normal(size=(9, 2)) @ [1, 1j], np.ones((9, 1))
    assert linear.fit(y, X=X).parameters["s"] == pytest.approx(y.std())
    with pytest.raises(ValueError, match="No estimate was found"):
        linear.fit(y + 1e8, X=X)


def test_the_estimate_of_a_curved_family_whose_member_is_far_from_the_data():
    """The nearest point of a sphere. At a distance r, the likelihood's curvature is r times the information."""
    module = symfam.derive("exp(-(x - u) @ (x - u)/2)", "x in R^d", "u in sphere(d)").numeric()
    direction = np.array([1, 2, 2]) / 3
    for distance in (1.9, 30):
        assert module.fit(distance * direction).parameters["u"] == pytest.approx(direction, rel=1e-10)


def test_a_tight_component_is_fitted_whichever_rows_come_first(module):
    rng, fitted = np.random.default_rng(0), module("dirichlet")
    tight = np.round(rng.dirichlet([1e10, 2e10, 3e10], 20) * 2**50) / 2**50
    tight[:, 2] = 1 - tight[:, 0] - tight[:, 1]
    others, faint = rng.dirichlet([1, 1, 1], 70), np.full(70, 1e-30)
    logs = [mp.fsum(map(mp.log, column)) / 20 for column in tight.T]
    shapes = mp.findroot(
        lambda *a: [mp.digamma(v) - mp.digamma(sum(a)) - s for v, s in zip(a, logs, strict=True)], [5e9, 1e10, 1.5e10]
    )
    together = fitted.fit(np.r_[others, tight], weights=np.r_[faint, np.ones(20)])
    apart = (fitted.summarize(others, weights=faint) + fitted.summarize(tight)).fit()
    for fit in together, apart:
        assert [*fit.parameters.values()] == [pytest.approx([*map(float, shapes)], rel=1e-10)]


def test_a_fit_whose_statistic_cancels_inside():
    walk = symfam.derive("exp(-t*sum((x[1:] - x[:-1])**2)/2 - k*x @ x/2)", "x in R^d", "t, k > 0").numeric()
    x = np.array([[1.3], [-0.7], [2.1]]) + 1e-5 * np.array([[0.3, -1.1], [0.9, 0.2], [-0.4, 0.5]])
    # The sum and the difference of two entries are independent, with precisions k/2 and (k + 2t)/2.
    k, both = 2 / np.mean(x.sum(1) ** 2), 2 / np.mean(np.diff(x) ** 2)
    assert walk.fit(x).parameters == {"t": digits((both - k) / 2), "k": digits(k)}


@pytest.mark.parametrize(("gap", "origin"), [(1e-3, 1e4), (1e-6, 0), (1e-3, 1e10)])
def test_the_likelihood_of_a_fit_to_nearly_collinear_data(module, gap, origin):
    x = np.random.default_rng(0).normal(size=(30, 2)) @ [[1, 1], [0, gap]] + origin
    centred = (mp.eye(30) - mp.ones(30) / 30) * mp.matrix(x.tolist())
    best = -30 * (1 + mp.log(2 * mp.pi) + mp.log(mp.det(centred.T * centred / 30)) / 2)
    normal = module("multivariate-normal")
    assert normal.fit(x).loglik == digits(best)
    assert (normal.summarize(x[:10]) + normal.summarize(x[10:])).fit().loglik == digits(best)
    assert (normal.summarize(x[1:]) + normal.summarize(x[0])).fit().loglik == digits(best)


def test_a_likelihood_that_collinear_data_leave_few_digits_is_nan(module):
    x = np.random.default_rng(0).normal(size=(30, 2)) @ [[1, 1], [0, 1e-6]]
    assert np.isnan(sum(map(module("multivariate-normal").summarize, x)).fit().loglik)


def test_a_log_likelihood_that_log_h_has_swamped_is_not_a_number():
    code = symfam.derive("exp(-(y - m) @ (y - m)/2)", "y in R^d", "m in R^d").numeric()
    y = np.array([[0.25, 1], [-1, 0.5], [2, 0]])
    assert code.fit(y + 10).loglik == pytest.approx(stats.norm.logpdf(y - y.mean(0)).sum(), rel=1e-10)
    assert np.isnan(code.fit(y + 1e9).loglik)
