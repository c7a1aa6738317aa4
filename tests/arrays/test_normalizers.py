"""Where A has no closed form: what is computed against direct integration or enumeration, and what is refused."""

import itertools
import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from array_properties import PROPERTIES, Member, assert_mean
from numpy.testing import assert_allclose
from scipy import special, stats
from traced_properties import FRAMEWORKS, Framework

import symfam

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

B, AXIS = np.array([1.5, -2.0, 0.5]), np.array([2.0, -1.0, 2.0]) / 3
ACROSS, THIRD = np.array([1.0, 2.0, 0.0]) / 5**0.5, np.array([-4.0, 2.0, 5.0]) / 45**0.5
M = np.array([[3.0, 1.0, -2.0], [1.0, -4.0, 0.5], [-2.0, 0.5, 2.0]])


def gauss(lower, upper, count=60):
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return lower + (upper - lower) * (nodes + 1) / 2, weights * (upper - lower) / 2


def grid(*rules):
    nodes, weights = (np.stack(np.meshgrid(*part), -1).reshape(-1, len(rules)) for part in zip(*rules, strict=True))
    return nodes, weights.prod(1)


def on_the_sphere():
    nodes, weights = grid(gauss(-1, 1), gauss(-np.pi, np.pi))
    z, angle = nodes.T
    return np.stack([np.sqrt(1 - z * z) * np.cos(angle), np.sqrt(1 - z * z) * np.sin(angle), z], 1), weights


def on_the_simplex():
    nodes, weights = grid(gauss(0, 1), gauss(0, 1))
    a, share = nodes.T
    return np.stack([a, (1 - a) * share, (1 - a) * (1 - share)], 1), weights * (1 - a)


def listed(options, count):
    x = np.array([*itertools.product(options, repeat=count)], float)
    return x, np.ones(len(x))


def form(x, matrix):
    return np.einsum("ni,ij,nj->n", x, matrix, x)


P = np.array([[0.7, 0.2, 0.1], [0.3, 0.3, 0.4], [0.1, 0.6, 0.3]])
SPHERE, PLANE = "x in sphere(d)", grid(gauss(-4, 4, 90), gauss(-4, 4, 90))
# The source, the arguments, a rule of quadrature, and the log-kernel in NumPy.
CASES = {
    "bingham": ("bingham", {"M": M}, on_the_sphere(), lambda x: form(x, M)),
    "fisher-bingham": ("fisher-bingham", {"b": B, "M": M}, on_the_sphere(), lambda x: x @ B + form(x, M)),
    "watson": ("watson", {"mu": AXIS, "kappa": -6}, on_the_sphere(), lambda x: -6 * (x @ AXIS) ** 2),
    "kent": (
        "kent",
        {"mu": AXIS, "nu": ACROSS, "kappa": 7, "beta": 2.5},
        on_the_sphere(),
        lambda x: 7 * x @ AXIS + 2.5 * ((x @ ACROSS) ** 2 - (x @ THIRD) ** 2),
    ),
    "cubic about a known axis": (
        ("exp(a*(v @ x)**3) * (3 + (v @ x)**2)", SPHERE, "a in R", "v in R^d"),
        {"a": 0.3, "v": B},
        on_the_sphere(),
        lambda x: 0.3 * (x @ B) ** 3 + np.log(3 + (x @ B) ** 2),
    ),
    "continuous-categorical": ("continuous-categorical", {"p": P[0]}, on_the_simplex(), lambda x: x @ np.log(P[0])),
    "tilted Dirichlet": (
        ("exp(b @ x) * prod(x**(a - 1))", "x in simplex(d)", ["b in R^d", "a in (0, oo)^d"]),
        {"b": 3 * B, "a": [5, 6, 7]},
        on_the_simplex(),
        lambda x: 3 * x @ B + np.log(x) @ [4, 5, 6],
    ),
    "ising": ("ising", {"h": B, "J": M / 4}, listed((-1, 1), 3), lambda x: x @ B + form(x, M) / 8),
    "boltzmann-machine": ("boltzmann-machine", {"b": B, "W": M}, listed((0, 1), 3), lambda x: x @ B + form(x, M) / 2),
    "potts": (
        "potts",
        {"H": P[:, :2], "J": M / 2},
        listed(np.eye(2), 3),
        lambda X: (X * P[:, :2]).sum((1, 2)) + np.einsum("nik,ij,njk->n", X, M, X) / 4,
    ),
    "Potts chain of labels": (
        ("exp(t*sum(x[1:] == x[:-1]))", "x in (1..q)^n", "t in R", "q in 2..oo"),
        {"t": 0.8, "q": 3, "n": 4},
        listed((1, 2, 3), 4),
        lambda x: 0.8 * (x[:, 1:] == x[:, :-1]).sum(1),
    ),
    "Markov chain": (
        ("prod(P**(X[:-1].T @ X[1:]))", "X in counts(k, 1)^n", "P in simplex(k)^k"),
        {"P": P, "n": 4},
        listed(np.eye(3), 4),
        lambda X: np.log(P[X.argmax(2)[:, :-1], X.argmax(2)[:, 1:]]).sum(1),
    ),
    "counts with a weight": (
        ("exp(b @ x - c*sum(x**2))", "x in counts(d, m)", ["b in R^d", "c in R"]),
        {"b": B, "c": 0.2, "m": 5},
        (counts := np.array([(i, j, 5.0 - i - j) for i in range(6) for j in range(6 - i)]), np.ones(len(counts))),
        lambda x: x @ B - 0.2 * (x * x).sum(1),
    ),
    "quartic entries": (
        ("exp(a @ x + c*x @ x - b*sum(x**4))", "x in R^d", ["a in R^d", "b > 0", "c in R"]),
        {"a": B[:2], "b": 0.8, "c": 1.2},
        PLANE,
        lambda x: x @ B[:2] + 1.2 * (x * x).sum(1) - 0.8 * (x**4).sum(1),
    ),
    "ring": (
        ("exp(a*x @ x - b*(x @ x)**2)", "x in R^d", ["a in R", "b > 0"]),
        {"a": 2, "b": 0.7, "d": 2},
        PLANE,
        lambda x: 2 * (x * x).sum(1) - 0.7 * (x * x).sum(1) ** 2,
    ),
    "normal on a square": (
        ("exp(b @ x + x @ M @ x)", "x in (0, 1)^2", ["b in R^2", "M in symmetric(2)"]),
        {"b": B[:2], "M": M[:2, :2]},
        grid(gauss(0, 1), gauss(0, 1)),
        lambda x: x @ B[:2] + form(x, M[:2, :2]),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_ten_digits_of_direct_integration(catalog_family, name):
    source, arguments, (x, weights), log_kernel = CASES[name]
    family = catalog_family(source) if isinstance(source, str) else symfam.derive(*source)
    known = {"d": x.shape[1], "n": x.shape[1], "k": x.shape[-1]} | arguments
    module, c = family.numeric(), {symbol.name: known[symbol.name] for symbol in family.constants}
    theta = {key: value for key, value in arguments.items() if key not in c}
    logs = log_kernel(x) - special.logsumexp(log_kernel(x), b=weights)
    p, eta, T = weights * np.exp(logs), module.to_natural(**theta, **c), module.sufficient_statistics(x, **c)
    mean, gaps = np.tensordot(p, x, 1), T - p @ T
    variance = (x - mean).T * p @ (x - mean) if x.ndim == 2 else np.tensordot(p, (x - mean) ** 2, 1)
    assert T.shape[1] == sp.sympify(str(family.order), c)
    for found, expected in (
        (module.logpdf(x, **theta, **c), logs),
        (module.log_kernel(x, **theta, **c) - module.log_partition(eta, **c), logs),
        (module.mean_T(eta, **c), p @ T),
        (module.cov_T(eta, **c), gaps.T * p @ gaps),
        (module.mean(**theta, **c), mean),
        (module.variance(**theta, **c), variance),
        (module.entropy(**theta, **c), -p @ logs),
        (module.kl_natural(eta, eta / 2, **c), p @ (T @ eta / 2) + np.log(p @ np.exp(-T @ eta / 2))),
    ):
        assert_allclose(found, expected, rtol=1e-10, atol=1e-10 * max(np.abs(expected).max(), 1e-3))
    assert_mean(module.sufficient_statistics(module.sample(**theta, **c, size=4000, rng=0), **c), p @ T)


@pytest.mark.parametrize(
    "source",
    [
        ("exp(re(conj(z) @ M @ z))", "z in complex_sphere(d)", "M in complex^(d, d)"),
        ("exp(-x @ L @ x)", SPHERE, "L in positive_definite(d)"),
        ("exp(a*m @ x + b*(m @ x)**2)", SPHERE, ["m in sphere(d)", "a > 0", "b in R"]),
        ("(1 + m @ x)**k", SPHERE, "k > 0", "m in sphere(d)"),
        (
            "exp(a @ v + b @ h + v @ W @ h)",
            ["v in {0, 1}^n", "h in {0, 1}^m"],
            ["a in R^n", "b in R^m", "W in R^(n, m)"],
        ),
        CASES["ring"][0],
    ],
    ids=lambda source: source[0],
)
def test_a_fresh_family_has_the_shared_properties(source):
    member = Member(symfam.derive(*source))
    for holds in PROPERTIES:
        holds(member)


@pytest.mark.parametrize(("d", "kappa"), [(2, 1e-7), (3, -1e6), (10, 1e9), (60, 55.0), (60, -3000.0)])
@mpmath.workdps(50)
def test_the_watson_is_kummers_function(catalog_family, d, kappa):
    module, mu, half = (
        catalog_family("watson").numeric(),
        stats.uniform_direction(d).rvs(random_state=d),
        mpmath.mpf(d) / 2,
    )

    def A(k):
        return mpmath.log(2 * mpmath.pi**half / mpmath.gamma(half) * mpmath.hyp1f1(0.5, half, k))

    x, mean = module.sample(mu, kappa, rng=0), mpmath.diff(A, kappa)
    square = mpmath.fdot(x, mu) ** 2 / mpmath.fdot(x, x) / mpmath.fdot(mu, mu)
    assert module.logpdf(x, mu, kappa) == pytest.approx(float(kappa * square - A(kappa)), rel=1e-10)
    assert module.entropy(mu, kappa) == pytest.approx(float(A(kappa) - kappa * mean), rel=1e-10)
    assert module.fisher(mu, kappa)[-1, -1] == pytest.approx(float(mpmath.diff(A, kappa, 2)), rel=1e-10, abs=0)
    for other in (kappa * (1 + 1e-7), 3 * kappa):
        divergence = A(other) - A(kappa) - (mpmath.mpf(other) - kappa) * mean
        found = module.kl({"mu": mu, "kappa": kappa}, {"mu": mu, "kappa": other})
        assert found == pytest.approx(float(divergence), rel=1e-10, abs=0)


def test_eta_that_rounding_would_blur_is_refused(catalog_family):
    with pytest.raises(ValueError, match="rounding"):
        catalog_family("watson").numeric().logpdf(ACROSS, AXIS, -1e12)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e4])
@mpmath.workdps(200)
def test_the_simplex_and_the_complex_sphere_give_a_divided_difference(scale):
    b = scale * np.random.default_rng(0).normal(size=12)
    exact = [*map(mpmath.mpf, b)]
    A = mpmath.log(sum(mpmath.exp(a) / mpmath.fprod(a - c for c in exact if c != a) for a in exact))
    x = np.full(12, 1 / 12)
    simplex = symfam.derive("exp(b @ x)", "x in simplex(d)", "b in R^d").numeric()
    sphere = symfam.derive("exp(sum(b*z*conj(z)))", "z in complex_sphere(d)", "b in R^d").numeric()
    assert simplex.logpdf(x, b) == pytest.approx(float(b @ x - A), rel=1e-10)
    assert sphere.logpdf(1j * np.sqrt(x), b) == pytest.approx(float(b @ x - A) - math.log(2 * math.pi**12), rel=1e-10)


@mpmath.workdps(40)
def test_a_share_near_one_keeps_the_digits_of_its_variance():
    module = symfam.derive(*CASES["tilted Dirichlet"][0]).numeric()
    m = [mpmath.hyp1f1(450 + k, 450 + k + 2**-9, -37) * mpmath.beta(450 + k, 2**-9) for k in range(3)]
    found = module.variance([-37, 0], [450, 2**-9])[0, 0]
    assert found == pytest.approx(float(m[2] / m[0] - (m[1] / m[0]) ** 2), rel=1e-11, abs=0)


def test_a_chain_of_twenty_spins_is_listed_and_one_more_is_refused(catalog_family):
    module, bonds = catalog_family("ising").numeric(), np.linspace(-1, 1.5, 19)
    J, A = np.diag(bonds, 1) + np.diag(bonds, -1), math.log(2) + np.log(2 * np.cosh(bonds)).sum()
    assert module.logpdf(np.ones(20), np.zeros(20), J) == pytest.approx(bonds.sum() - A, rel=1e-10)
    for d in (21, 1000):
        with pytest.raises(ValueError, match=r"at most 2\*\*20 states.*log_kernel.*pseudolikelihood"):
            module.logpdf(np.ones(d), np.zeros(d), np.eye(d))
    assert module.log_kernel(np.ones(100), np.ones(100), np.ones((100, 100))) == 100 + 100 * 99 / 2


def test_a_bingham_fit_recovers_the_traceless_matrix(catalog_family):
    module = catalog_family("bingham").numeric()
    fit = module.fit(module.sample(4 * M, size=20_000, rng=0))
    estimate, errors = fit.parameters["M"], fit.standard_errors["M"]
    assert catalog_family("bingham").identifiable is False
    assert np.trace(estimate) == pytest.approx(0, abs=1e-12)
    assert np.all(abs(estimate - 4 * (M - np.eye(3) / 3)) < 4 * errors) and errors.max() < 0.3
    assert fit.aic == pytest.approx(2 * 5 - 2 * fit.loglik)


@pytest.mark.parametrize("kappa", [900.0, -20_000.0])
def test_a_watson_fit_in_768_dimensions_recovers_the_axis_and_the_concentration(catalog_family, kappa):
    module, mu = catalog_family("watson").numeric(), stats.uniform_direction(768).rvs(random_state=1)
    mu *= np.sign(mu[abs(mu).argmax()])
    x = module.sample(-mu, kappa, size=2000 if kappa > 0 else 12_000, rng=0)
    fit = module.fit(x)
    assert catalog_family("watson").identifiable is False
    assert abs(fit.parameters["mu"] @ mu) > 0.999
    assert max(fit.parameters["mu"], key=abs) > 0
    # The least eigenvalue of a sample is too small by a share d / n, and a girdle's kappa too large by that.
    assert fit.parameters["kappa"] == pytest.approx(kappa, rel=0.01 if kappa > 0 else 0.12)
    assert fit.loglik > module.logpdf(x, mu, kappa).sum()


def test_data_on_the_edge_of_the_means_have_no_estimate(catalog_family):
    spins = np.random.default_rng(0).choice([-1, 1], (200, 2))
    flat = stats.uniform_direction(2).rvs(50, random_state=0) @ [ACROSS, THIRD]
    for name, x in (("ising", spins[:, [0, 0, 1]]), ("ising", np.ones((9, 3))), ("bingham", flat), ("watson", flat)):
        with pytest.raises(ValueError, match="No estimate was found"):
            catalog_family(name).fit(x)


def test_a_watson_may_have_its_normalizer_written_out():
    density = "exp(k*(m @ x)**2) * gamma(d/2) / (2*pi**(d/2) * hyper([1/2], [d/2], k))"
    family = symfam.derive(density, SPHERE, ["m in sphere(d)", "k in R"])
    assert family.normalized is None
    assert family.numeric().pdf(ACROSS, AXIS, -3) == pytest.approx(1 / (4 * np.pi * special.hyp1f1(0.5, 1.5, -3)))


def test_the_diagonal_of_a_boltzmann_machine_joins_its_biases(catalog_family):
    module = catalog_family("boltzmann-machine").numeric()
    x, _ = listed((0, 1), 3)
    fit = module.fit(x, weights=1000 * module.pmf(x, B, M))
    assert_allclose(fit.parameters["W"], M - np.diag(np.diag(M)), atol=1e-8)
    assert_allclose(fit.parameters["b"], B + np.diag(M) / 2, atol=1e-8)
    with pytest.raises(ValueError, match="not identifiable"):
        module.from_natural(fit.natural)


def test_the_report_states_the_reduction_and_the_convention(catalog_family):
    text = " ".join(catalog_family("bingham").to_markdown().split())
    assert "integral in one variable" in text and "$M$ has zero trace" in text


def test_whether_a_density_is_normalized_stays_open_unless_it_is_refuted():
    assert symfam.derive("exp(t*x[0]*x[1]) / (2**d*cosh(t))", "x in {-1, 1}^d", "t in R").normalized is None
    assert symfam.derive("exp(t*x[0]*x[1]) / cosh(t)", "x in {-1, 1}^d", "t in R").normalized is False


LATTICE = "exp(x @ J @ x - a*sum(x**4))", "x in R^d", ["J in symmetric(d)", "a > 0"]


def test_without_a_reduction_each_function_that_needs_A_says_what_works():
    family = symfam.derive(*LATTICE)
    module = family.numeric()
    assert (family.regular, family.proved) == (None, False)
    assert module.log_kernel(B, M, 0.5) == pytest.approx(B @ M @ B - (B**4).sum() / 2)
    eta = module.to_natural(M, 0.5)
    for call in (
        lambda: module.logpdf(B, M, 0.5),
        lambda: module.log_partition(eta),
        lambda: module.sample(M, 0.5),
        lambda: module.entropy(M, 0.5),
        lambda: module.fit(np.random.default_rng(0).normal(size=(50, 3))),
    ):
        with pytest.raises(ValueError, match=r'log_kernel.*method="score"'):
            call()
    with pytest.raises(symfam.Undecided, match="log_kernel"):
        family.mean  # noqa: B018
    assert "real family_log_kernel(" in family.to_stan()


@pytest.mark.parametrize("backend", FRAMEWORKS)
def test_the_frameworks_have_the_kernel_and_refuse_the_rest(catalog_family, backend):
    framework = Framework(backend)
    for name, x, theta in (("bingham", AXIS, [M]), ("ising", [1, -1, 1], [B, M]), ("potts", np.eye(3), [P, M])):
        module, reference = catalog_family(name).numeric(backend), catalog_family(name).numeric()
        arrays = [*map(framework.array, (x, *theta))]
        assert_allclose(framework.run(module.log_kernel, *arrays), reference.log_kernel(x, *theta))
        assert_allclose(framework.run(module.to_natural, *arrays[1:]), reference.to_natural(*theta))
        with pytest.raises(ValueError, match=r"only the NumPy module.*log_kernel"):
            module.logpdf(*arrays)


def test_a_kronecker_product_has_its_kernel_alone():
    arguments = "X in R^(n, p)", ["U in positive_definite(n)", "V in positive_definite(p)"]
    module = symfam.derive("exp(-trace(U @ X @ V @ X.T)/2)", *arguments).numeric()
    X, U, V = P[:, :2], M @ M, np.diag([2.0, 3.0])
    assert module.log_kernel(X, U, V) == pytest.approx(-np.trace(U @ X @ V @ X.T) / 2)
    with pytest.raises(ValueError, match="Only log_kernel"):
        module.to_natural(U, V)


def test_a_kernel_that_is_infinite_on_the_faces_of_a_simplex_is_normalized():
    """The square roots of x are uniform on an octant of the sphere where s = 0."""
    module = symfam.derive("exp(s*sum(sqrt(x)))/prod(sqrt(x))", "x in simplex(3)", "s in R").numeric()
    assert module.logpdf([0.2, 0.3, 0.5], s=0) == pytest.approx(-np.log(2 * np.pi * np.sqrt(0.03)))


def test_the_entropy_of_a_quartic_exponent_on_a_sphere():
    module = symfam.derive("exp(s*sum(x**4) + b*x[0])", "x in sphere(3)", ["s in R", "b in R"]).numeric()
    assert module.entropy(s=0, b=2) == pytest.approx(np.log(2 * np.pi * np.sinh(2)) + 1 - 2 / np.tanh(2))


def test_the_density_has_its_limit_where_a_base_vanishes_on_a_sphere():
    module = symfam.derive("(1 + v @ x)**k", "x in sphere(d)", "k in R", "v in sphere(d)").numeric()
    v = np.array([1, 2, 2]) / 3
    assert_allclose(module.logpdf(-v, [2, 0, -0.5], v), [-np.inf, -math.log(4 * math.pi), np.inf])


def test_results_that_rounding_would_decide_are_refused():
    ising = symfam.load("ising").numeric()
    # With every interaction present, the natural gradient is T(x) / (4 p(x)).
    assert np.allclose(ising.natural_gradient([1, -1], [0, 0, 2]), np.array([1, -1, -1]) * (np.exp(4) + 1) / 2)
    with pytest.raises(ValueError, match="nearly singular"):
        ising.natural_gradient([1, -1], [0, 0, 15])
    tilted = symfam.derive("exp(b@x)*prod(x**(c - 1))", "x in simplex(d)", "b in R^d", "c in (0, oo)^d").numeric()
    with pytest.raises(ValueError, match="so near -1"):
        tilted.variance([0, 0], [1e-12, 1])


def test_nearly_singular_draws_stay_in_the_support():
    wishart = symfam.load("wishart").numeric()
    assert np.isfinite(wishart.logpdf(wishart.sample(2.1, np.eye(3), size=200, rng=0), 2.1, np.eye(3))).all()
    lkj = symfam.derive("det(X)**(e - 1)", "X in correlation(d)", "e > 0").numeric()
    assert np.isfinite(lkj.logpdf(lkj.sample(0.05, d=3, size=200, rng=0), 0.05)).all()


def test_the_search_for_features_counts_as_work():
    module = symfam.derive("exp(k*sum(cos(x[1:] - x[:-1])))", "x in (-pi, pi)^3", "k in R").numeric()
    module._MOST_EVALUATIONS = 1e5
    with pytest.raises(RuntimeError, match="would take too long"):
        module.logpdf([0, 0, 0], 1)


def test_the_parameter_space_keeps_a_convergence_that_is_not_known():
    """The integral diverges for b >= a/d."""
    family = symfam.derive("exp(-a*trace(X @ X) + b*trace(X)**2)", "X in symmetric(d)", ["a > 0", "b in R"])
    assert str(family.parameter_space) == f"(a > 0) & ({family.B} is finite)"
