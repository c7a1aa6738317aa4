"""The generated module at its edges: extreme values, bad arguments, data without an estimate, and large sizes."""

import tracemalloc

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import symfam
from symfam.codegen import load_module
from symfam.codegen.backends.python.library import library
from symfam.runtime.linalg.special import _bessel_ratio, _log_bessel


@pytest.fixture
def module(catalog_family):
    return lambda name: catalog_family(name).numeric()


def test_helpers_have_distinct_names():
    assert not library().ambiguous


@pytest.mark.parametrize("order", [0, 0.5, 4, 49, 499, 4999])
@np.errstate(all="ignore")
def test_bessel_functions_hold_over_all_magnitudes(order):
    for r in (1e-200, 1e-4, 0.3, 3, 14, 40, 200, 1500, 1e5, 1e12):
        if order == 4999 and r == 1e5:
            continue  # mpmath takes too long
        with mpmath.workdps(40):
            low, high = (mpmath.besseli(order + k, mpmath.mpf(r), maxterms=10**6) for k in (0, 1))
            expected = float(mpmath.log(low) - order * mpmath.log(r)), float(high / low / r)
        assert _log_bessel(order, np.float64(r) ** 2) == pytest.approx(expected[0], rel=1e-12, abs=1e-13)
        assert _bessel_ratio(order, np.float64(r) ** 2) == pytest.approx(expected[1], rel=1e-13)


@pytest.mark.parametrize("kappa", [1e-3, 1e5])
def test_a_sphere_of_a_thousand_dimensions(module, kappa):
    vmf, mu = module("von-mises-fisher"), np.eye(1000)[0]
    with mpmath.workdps(30):
        bessel = [mpmath.besseli(499 + k, kappa, maxterms=10**6) for k in (0, 1)]
        peak = kappa + 499 * mpmath.log(kappa) - 500 * mpmath.log(2 * mpmath.pi) - mpmath.log(bessel[0])
    assert vmf.logpdf(mu, mu, kappa) == pytest.approx(float(peak), rel=1e-12)
    eta = vmf.to_natural(mu, kappa)
    assert vmf.mean_T(eta)[0] == pytest.approx(float(bessel[1] / bessel[0]), rel=1e-13)
    assert vmf.from_mean(vmf.mean_T(eta))[0] == pytest.approx(kappa, rel=1e-9)
    if kappa > 1:
        assert vmf.fit(vmf.sample(mu, kappa, size=500, rng=0)).parameters["kappa"] == pytest.approx(kappa, rel=0.02)


def test_huge_logits_do_not_overflow(module):
    multinomial, eta = module("multinomial"), np.array([900.0, 899.0, -900.0])
    assert multinomial.log_partition(eta, n=2) == pytest.approx(2 * np.logaddexp(900, 899))
    p = 1 / (1 + np.exp(-1))
    assert_allclose(multinomial.mean_T(eta, n=2), [2 * p, 2 - 2 * p, 0])
    assert multinomial.cov_T(eta, n=2)[0, 1] == pytest.approx(-2 * p * (1 - p))


def test_data_far_from_the_origin_keep_their_covariance(module):
    normal, x = module("multivariate-normal"), np.random.default_rng(0).normal(size=(100_000, 3)) + 1e9
    fit = normal.fit(x)
    assert_allclose(fit.parameters["Sigma"], np.cov((x - 1e9).T, bias=True), atol=1e-7)
    assert fit.loglik == pytest.approx(normal.logpdf(x, **fit.parameters).sum(), rel=1e-7)
    assert_allclose(fit.standard_errors["mu"], 100_000**-0.5, rtol=0.01)
    p, q = ({"mu": np.full(3, 1e9 + shift), "Sigma": np.eye(3)} for shift in (0, 1))
    assert normal.kl(p, q) == pytest.approx(1.5)


def test_a_large_fit_never_builds_the_statistic(module):
    normal, x = module("multivariate-normal"), np.random.default_rng(0).normal(size=(3000, 300))
    tracemalloc.start()
    fit = normal.fit(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * x.nbytes
    assert_allclose(fit.parameters["Sigma"], np.cov(x.T, bias=True), atol=1e-12)


@pytest.mark.parametrize(("d", "scale"), [(3, 1e-8), (3, 1e8), (30, 1), (52, 1)])
def test_newton_finds_a_wishart_of_any_size_and_scale(module, d, scale):
    wishart, root = module("wishart"), np.random.default_rng(0).normal(size=(d, 2 * d))
    eta = wishart.to_natural(d + 3.5, scale * root @ root.T)
    assert wishart.from_natural(wishart.from_mean(wishart.mean_T(eta)))["nu"] == pytest.approx(d + 3.5, rel=1e-8)


def test_fisher_information_is_the_known_one(module):
    Sigma, p = np.array([[2.0, 1], [1, 3]]), np.array([0.2, 0.3, 0.5])
    fisher, P = module("multivariate-normal").fisher([0, 0], Sigma), np.linalg.inv(Sigma)
    units = np.array([[[1, 0], [0, 0]], [[0, 1], [1, 0]], [[0, 0], [0, 1]]])
    assert_allclose(fisher[:2], np.hstack([P, np.zeros((2, 3))]), atol=1e-14)
    assert_allclose(fisher[2:, 2:], [[np.trace(P @ a @ P @ b) / 2 for a in units] for b in units])
    assert_allclose(module("multinomial").fisher(p, n=4), 4 * (np.diag(1 / p[:2]) + 1 / p[2]))
    errors = module("multinomial").fit([[20, 30, 50]], n=100).standard_errors["p"]
    assert_allclose(errors, np.sqrt(p * (1 - p) / 100))


def test_one_dimension_is_the_scalar_family(module):
    assert module("multivariate-normal").logpdf([0.3], [1], [[4]]) == pytest.approx(stats.norm.logpdf(0.3, 1, 2))
    assert module("wishart").logpdf([[0.3]], 5, [[1]]) == pytest.approx(stats.chi2.logpdf(0.3, 5))


def test_outside_the_support_and_the_natural_space(module):
    found = module("dirichlet").logpdf([[0.5, 0.5], [0.5, 0.6], [-0.5, 1.5], [np.nan, 0.5], [np.inf, 0]], [2, 2])
    assert_allclose(found, [np.log(1.5), -np.inf, -np.inf, np.nan, -np.inf])
    assert np.isneginf(module("multinomial").logpmf([[1, 2], [0.5, 1.5], [3, -1]], [0.5, 0.5], n=2)).all()
    X = np.array([np.eye(2), [[1, 2], [2, 1]], [[1, 0.5], [0, 1]]] * 100)
    assert np.isfinite(module("wishart").logpdf(X, 3, np.eye(2))).tolist() == [True, False, False] * 100
    etas = [[0, 0, -1, 0, -1], [0, 0, -1, 3, -1]]
    assert module("multivariate-normal").in_natural_space(etas).tolist() == [True, False]
    assert module("multivariate-normal").log_partition(etas)[1] == np.inf
    assert module("dirichlet").logpdf(np.empty((0, 2)), [2, 2]).shape == (0,)


@pytest.mark.parametrize(
    ("name", "call", "message"),
    [
        (
            "multivariate-normal",
            lambda m: m.logpdf([0, 0], [0, 0], [[1, 2], [2, 1]]),
            "Sigma must be .* positive definite",
        ),
        ("multivariate-normal", lambda m: m.entropy([0, 0], [[1, 0.5], [0, 1]]), "Sigma must be symmetric"),
        (
            "multivariate-normal",
            lambda m: m.logpdf([0, 0, 0], [0, 0], np.eye(2)),
            r"mu must have shape \(..., d\) with d = 3",
        ),
        ("multivariate-normal", lambda m: m.logpdf([0, 0], [0, np.nan], np.eye(2)), "mu must be finite"),
        ("multivariate-normal", lambda m: m.mean([0, 0], np.eye(2), d=3), "with d = 3|shapes give d = 2"),
        ("multivariate-normal", lambda m: m.mean_T([0, 0, 1, 0, 1]), "outside the natural space"),
        ("multivariate-normal", lambda m: m.mean_T(np.zeros(6)), "eta must have 9 coordinates"),
        ("multivariate-normal", lambda m: m.from_mean([1, 1, 0.5, 0, 0.5]), "not the mean of T"),
        ("multivariate-normal", lambda m: m.fit([[1, 2, 3], [0.3, 4, 1], [5, 0.1, 2]]), "No estimate was found"),
        ("multivariate-normal", lambda m: m.fit([[1, 2], [np.nan, 4]]), "Observation 1: .*missing"),
        ("multivariate-normal", lambda m: m.fit(np.empty((0, 2))), "no data to fit"),
        ("multivariate-normal", lambda m: m.sample(np.zeros((3, 2)), np.eye(2), size=2), "size must be"),
        ("multinomial", lambda m: m.logpmf([1, 1], [0.5, 0.6], n=2), r"p must be in simplex\(d\)"),
        ("multinomial", lambda m: m.logpmf([1, 1], [0.5, 0.5]), "n must be given"),
        ("multinomial", lambda m: m.mean([0.5, 0.5], n=2.5), r"n must be in 1..oo"),
        ("multinomial", lambda m: m.fit([[1, 2, 0], [2, 1, 0], [3, 0, 0]], n=3), "No estimate was found"),
        ("multinomial", lambda m: m.fit([[1, 2], [2, 2]], n=3), "Observation 1: it is outside the support"),
        ("dirichlet", lambda m: m.fit([[0.2, 0.8]] * 3), "No estimate was found"),
        ("dirichlet", lambda m: m.from_mean([-0.1, -0.1]), "not the mean of T"),
        ("von-mises-fisher", lambda m: m.fit([[0.6, 0.8]] * 3), "No estimate was found"),
        ("wishart", lambda m: m.entropy(0.5, np.eye(2)), r"nu must be in \(d - 1, oo\)"),
        ("wishart", lambda m: m.fit([[[2, 1], [1, 3]]]), "No estimate was found"),
        ("dirichlet-collection", lambda m: m.mean_T(np.ones(6)), "give them by keyword"),
    ],
)
def test_an_error_names_its_cause(module, name, call, message):
    with pytest.raises(ValueError, match=message):
        call(module(name))


def test_only_gives_a_small_module_that_stands_alone(catalog_family):
    source = catalog_family("dirichlet").to_numpy(only=["logpdf"])
    assert "def fit" not in source
    assert "sympy" not in source
    assert load_module(source).logpdf([0.5, 0.5], [2, 2]) == pytest.approx(np.log(1.5))


def test_a_mean_that_does_not_exist_is_nan(module):
    # The vector is a t with nu - d + 1 degrees of freedom.
    means = module("normal-wishart").mean([1, 2], 1, [1.5, 2.5], np.eye(2))[0]
    assert_allclose(means, [[np.nan, np.nan], [1, 2]])


@pytest.fixture(scope="module")
def regression():
    density = "s2**(-n/2) * exp(-(y - X @ w) @ (y - X @ w) / (2*s2))"
    parameters = {"w": "(-oo, oo)^p", "s2": "(0, oo)"}
    return symfam.derive(density, {"y": "(-oo, oo)^n"}, parameters, {"X": "(-oo, oo)^(n, p)"}).numeric()


def test_a_design_of_too_low_a_rank_is_named(regression):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 3)) * [1e-6, 1, 1e6], rng.normal(size=30)
    assert_allclose(regression.fit(y, X).parameters["w"], np.linalg.lstsq(X / X[0], y)[0] / X[0], rtol=1e-8)
    with pytest.raises(ValueError, match=r"cannot be identified.*X is 30 by 4 and has rank 3"):
        regression.fit(y, np.c_[X, 2 * X[:, 1]])
    with pytest.raises(ValueError, match="cannot be identified"):
        regression.fit(y[:2], X[:2])


@pytest.mark.parametrize(
    ("statement", "x", "constants", "where"),
    [
        (("exp(b*sum(x)**2 + h*sum(x))", "x in {-1, 1}^d", ["b in R", "h in R"]), [[1], [-1], [1]], {}, "d = 1"),
        (
            ("exp(sum(x*(a + b*z)))", "x in {0, 1}^n", ["a in R", "b in R"], "z in R^n"),
            [[1, 0]],
            {"z": [2, 2]},
            "this z",
        ),
        (
            ("exp(-(sum((x[1:] - r*x[:-1])**2) + x[0]**2)/s)", "x in R^n", ["r in (-1, 1)", "s > 0"]),
            [[1], [2]],
            {},
            "n = 1",
        ),
    ],
)
def test_constants_that_leave_parameters_unidentified_are_named(statement, x, constants, where):
    with pytest.raises(ValueError, match=f"cannot be identified with .*{where}"):
        symfam.derive(*statement).numeric().fit(x, **constants)


@pytest.mark.parametrize("unit", [1e3, 1e9, 1e15])
def test_a_logistic_regression_fits_in_any_unit(unit):
    """With two groups, the estimate matches the log-odds of each."""
    logistic = symfam.derive("exp(y @ Z @ b)", "y in {0, 1}^n", "b in R^p", "Z in R^(n, p)").numeric()
    fit = logistic.fit([1, 0, 1, 1, 0], Z=np.c_[np.ones(5), unit * np.array([1, 1, 2, 2, 2])])
    assert_allclose(fit.parameters["b"], np.log(2) * np.array([-1, 1 / unit]), rtol=1e-8)


def test_sizes_that_nobody_declared_come_last(regression):
    X, y, w = np.eye(3)[:, :2], np.arange(3.0), np.ones(2)
    assert regression.logpdf(y, w, 2.0, X) == pytest.approx(stats.norm.logpdf(y, X @ w, 2**0.5).sum())


def test_an_inverse_wishart_at_the_edge_of_its_degrees_of_freedom(module):
    x = module("inverse-wishart").sample(nu=1.1, Psi=np.eye(2), size=5000, rng=0)[:, 0, 0]
    assert stats.kstest(x, stats.invgamma(0.05, scale=0.5).cdf).pvalue > 1e-3


def test_a_matrix_that_only_rounding_makes_definite_is_outside_the_support(module):
    X = stats.wishart(2.1, np.eye(3)).rvs(300, random_state=0)
    found = module("wishart").logpdf(X, 2.1, np.eye(3))
    with mpmath.workdps(80):
        determinants = np.array([float(mpmath.det(mpmath.matrix(matrix.tolist()))) for matrix in X])
    assert (determinants < 0).any()
    assert np.isneginf(found[determinants <= 0]).all()
    kept = np.isfinite(found)
    rest = found[kept] + 0.95 * np.log(determinants[kept]) + np.trace(X[kept], axis1=1, axis2=2) / 2
    assert_allclose(rest, stats.wishart.logpdf(np.eye(3), 2.1, np.eye(3)) + 1.5, atol=1e-8)


def test_a_fit_to_very_concentrated_directions(module):
    x = module("von-mises-fisher").sample([0.6, 0, 0.8], 1e11, size=200, rng=0)
    with mpmath.workdps(60):
        total = sum((row / mpmath.norm(row) for row in map(mpmath.matrix, x.tolist())), mpmath.zeros(3, 1))
        expected = 1 / (1 - mpmath.norm(total) / len(x))
    assert module("von-mises-fisher").fit(x).parameters["kappa"] == pytest.approx(float(expected), rel=1e-9)


def test_summaries_of_two_families_on_one_support_do_not_add():
    x = [[0.2, 1.0], [0.5, 3.0], [2.0, 0.7]]
    first, second = (
        symfam.derive(f"exp(-sum(a*{statistic}))", "x in (0, oo)^d", "a in (0, oo)^d").numeric().summarize(x)
        for statistic in ("x", "x^2")
    )
    with pytest.raises(ValueError, match="one family"):
        first + second


def test_scalar_parameters_of_arrays_have_intervals_and_tests(module):
    # In two dimensions the correlation is a beta variable on (-1, 1).
    r = np.array([0.9, -0.5, 0.1, 0.7, -0.95])
    fit = module("lkj").fit(np.eye(2) + r[:, None, None] * (1 - np.eye(2)))

    def statistic(eta):
        return 2 * (fit.loglik - stats.beta.logpdf(r, eta, eta, -1, 2).sum())

    low, high = fit.confint()["eta"]
    assert low < fit.parameters["eta"] < high
    assert_allclose([statistic(low), statistic(high)], stats.chi2.ppf(0.95, 1), rtol=1e-6)
    assert_allclose(fit.test(eta=2).statistic, statistic(2))


@pytest.mark.parametrize(
    ("density", "variable", "covariance"),
    [("(1 + sum(x))^(-b - d)", "x in (0, oo)^d", np.inf), ("prod((1 + x^2)^(-(b + 1)/2))", "x in R^d", 0)],
)
def test_entries_with_a_mean_and_no_variance_may_have_a_covariance(density, variable, covariance):
    # Both have moments below order b. The first is exponentials over one gamma, and the second independent Students.
    variance = symfam.derive(density, variable, "b > 0").numeric().variance
    assert_allclose(variance(1.5, d=2), [[np.inf, covariance], [covariance, np.inf]])
    assert np.isnan(variance(0.5, d=2)[0, 1])


def test_an_interval_where_rounding_hides_the_curvature():
    """The interval of a normal precision does not depend on where the data lie."""
    family = symfam.derive("exp(sum(a*x + c*z*x - b*x^2))", "x in R^d", ["a in R", "c in R", "b > 0"], "z in R^d")
    x = np.random.default_rng(0).normal(size=(20, 3))
    near, far = (family.fit(x + shift, z=[1.0, 2, 3]).confint()["b"] for shift in (0, 1000))
    assert far == pytest.approx(near, rel=1e-4)


def test_standard_errors_of_nearly_collinear_parameters():
    module = symfam.derive("exp(-t*(x @ x)/2 + b @ x)", "x in R^d", ["t > 0", "b in R^d"]).numeric()
    x = np.random.default_rng(0).normal(1e7, 1, (20, 3))
    fit = module.fit(x)
    # The precision is independent of the mean, and b is their product.
    t, mean = fit.parameters["t"], x.mean(0)
    assert fit.standard_errors["t"] == pytest.approx(t * (2 / x.size) ** 0.5, rel=1e-10)
    assert_allclose(fit.standard_errors["b"] ** 2, t / len(x) + mean**2 * 2 * t**2 / x.size, rtol=1e-10)
