"""Symmetric and correlation matrices, rows of counts, masks and comparisons."""

import math

import numpy as np
import pytest
import sympy as sp
from array_properties import PROPERTIES, Member
from numpy.testing import assert_allclose
from scipy import special, stats

import symfam
from symfam.algebra.matrix.numeric import scalar
from symfam.reading import read

ROWS = "X in counts(k, 1)^n"
SOFTMAX = "exp(sum(Y*(X @ W)) - sum(logsumexp(X @ W, axis=1)))", "Y in counts(k, 1)^n", "W in R^(p, k)", "X in R^(n, p)"
MASKED = "exp(-x @ (K*G) @ x / 2)", "x in R^d", "K in symmetric(d)", "G in {0, 1}^(d, d)"
PATH = np.eye(4) + np.eye(4, k=1) + np.eye(4, k=-1)


@pytest.mark.parametrize(
    ("source", "kind", "order"),
    [
        (("exp(t*trace(X.T @ G @ X) + sum(X @ h))", ROWS, ["t in R", "h in R^k"], "G in symmetric(n)"), "full", "k"),
        (("exp(sum(J*(outer(x, ones(n)) == x)))", "x in (1..3)^n", "J in symmetric(n)"), "full", "n*(n - 1)/2"),
        (SOFTMAX, "full", "p*(k - 1)"),
        (("exp(y @ W @ z - logsumexp(W @ z))", "y in counts(k, 1)", "W in R^(k, p)", "z in R^p"), "full", "k - 1"),
        (("prod(P**(X[:-1].T @ X[1:]))", ROWS, "P in simplex(k)^k"), "curved", "k**2 - 1"),
        (
            ("prod(p**X[0]) * prod(sum((X[:-1] @ P)*X[1:], axis=1))", ROWS, ["p in simplex(k)", "P in simplex(k)^k"]),
            "curved",
            "k**2 + k - 2",
        ),
        (("exp(sum(Y*(X @ W + b)))", SOFTMAX[1], ["W in R^(p, k)", "b in R^k"], SOFTMAX[3]), "full", "(p + 1)*(k - 1)"),
        (("exp(-x @ inv(K*G) @ x / 2)", "x in R^d", "K in positive_definite(d)", MASKED[3]), "undecided", None),
        (("prod(X @ p)", ROWS, "p in simplex(k)"), "full", "k - 1"),
        (("exp(trace(M @ C))", "C in correlation(d)", "M in symmetric(d)"), "full", "d*(d - 1)/2"),
        (("exp(-x @ inv(C) @ x / 2)", "x in R^d", "C in correlation(d)"), "curved", "d*(d + 1)/2"),
        (("exp(sum(x > m) - x @ x/2)", "x in R^d", "m in R"), "not-exponential", None),
        (("1/(1 + trace(M @ C)**2)", "C in correlation(d)", "M in symmetric(d)"), "not-exponential", None),
        (("prod(x > m) * exp(-x @ x)", "x in R^d", "m in R"), "undecided", None),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else "",
)
def test_verdict(source, kind, order):
    verdict = symfam.check(*source)
    assert verdict.kind == kind
    assert verdict.order is order is None or sp.expand(sp.sympify(str(verdict.order)) - sp.sympify(order)) == 0


@pytest.mark.parametrize(
    "source",
    [
        SOFTMAX,
        ("prod(P**X / factorial(X))", "X in counts(k, m)^n", "P in simplex(k)^n"),
        ("exp(-trace((X - M) @ (X - M)) / (2*v))", "X in symmetric(d)", ["M in symmetric(d)", "v > 0"]),
        ("exp(-x @ inv(C) @ x / 2)", "x in R^d", "C in correlation(d)"),
        (
            "det(X)**(-nu - d) * exp(-trace(V @ inv(X)))",
            "X in hermitian_positive_definite(d)",
            ["nu in (d - 1, oo)", "V in hermitian_positive_definite(d)"],
            "d in 1..oo",
        ),
    ],
    ids=lambda source: source[0],
)
def test_a_family_with_a_closed_form_has_the_shared_properties(source):
    member = Member(symfam.derive(*source))
    for holds in PROPERTIES:
        holds(member)


def test_softmax_regression_is_normalized_and_fitted_against_its_last_class():
    family, rng = symfam.derive(*SOFTMAX), np.random.default_rng(0)
    X, W = rng.normal(size=(500, 2)), np.array([[1.0, -1.0, 0.0], [0.5, 2.0, 0.0]])
    Y = family.numeric().sample(W, X, rng=1)
    estimate = family.fit(Y, X=X).parameters["W"]
    assert family.normalized
    assert family.numeric().logpdf(Y, W, X) == pytest.approx((Y * special.log_softmax(X @ W, 1)).sum(), rel=1e-10)
    assert_allclose(X.T @ (Y - special.softmax(X @ estimate, 1)), 0, atol=1e-8)
    assert not estimate[:, -1].any()


def test_a_mask_sets_the_order_and_the_estimate_matches_the_moments_that_it_leaves():
    family = symfam.derive(*MASKED)
    assert family.kind == "full"
    assert family.order.subs(sp.MatrixSymbol("G", *[family.constants[0]] * 2), sp.Matrix(PATH.astype(int))) == 7
    x = np.random.default_rng(0).normal(size=(200, 4)) @ np.triu(np.ones((4, 4)))
    fit = family.fit(x, G=PATH)
    assert_allclose(np.linalg.inv(fit.parameters["K"] * PATH) * PATH, x.T @ x / 200 * PATH, atol=1e-8)
    assert np.array_equal(np.isfinite(fit.standard_errors["K"]), PATH > 0)
    assert fit.aic == pytest.approx(2 * 7 - 2 * fit.loglik)


def test_the_lkj_density_is_a_beta_for_two_rows_and_uniform_on_the_elliptope_for_three(catalog_family):
    module = catalog_family("lkj").numeric()
    assert module.pdf([[1, 0.3], [0.3, 1]], 2.5) == pytest.approx(stats.beta.pdf(0.65, 2.5, 2.5) / 2, rel=1e-10)
    assert module.pdf(np.eye(3), 1) == pytest.approx(2 / math.pi**2, rel=1e-10)
    assert module.logpdf([2 * np.eye(2), [[1, 2], [2, 1]]], 1).tolist() == [-np.inf] * 2


def test_the_complex_wishart_of_two_rows_is_a_product_of_scalar_densities(catalog_family):
    """Bartlett's factors: a and the Schur complement are gamma variables, and z given a is a complex normal one."""
    a, b, z, nu = 2.0, 3.0, 0.5 - 1.5j, 3.7
    factors = stats.gamma.logpdf([a, b - abs(z) ** 2 / a], [nu, nu - 1]).sum()
    factors += stats.norm.logpdf([z.real, z.imag], scale=math.sqrt(a / 2)).sum()
    found = catalog_family("complex-wishart").numeric().logpdf([[a, z], [z.conjugate(), b]], nu, np.eye(2))
    assert found == pytest.approx(factors, rel=1e-10)


def test_a_symmetric_parameter_may_have_a_zero_diagonal_and_must_be_symmetric(catalog_family):
    module, J = catalog_family("ising").numeric(), np.array([[0, 0.3], [0.3 + 1e-9, 0]])
    assert module.log_kernel([1, -1], [0, 0], J) == pytest.approx(-0.3)
    with pytest.raises(ValueError, match="J must be symmetric"):
        module.log_kernel([1, -1], [0, 0], np.triu(J))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("sum(x > 2)", 1),
        ("sum(x >= 2)", 3),
        ("sum(x > 0)", 4),
        ("sum(x != 2)", 2),
        ("sum(1 < x < 3)", 2),
        ("sum(x < 2 or x == 3)", 2),
        ("sum(not x == 2)", 2),
        ("sum(x in {1, 3})", 2),
        ("sum(x[1:] == x[:-1])", 1),
        ("sum(outer(x, ones(d)) > x)", 5),
        ("sum(where(x > 1, x, 10))", 17),
        ("logsumexp(x)", special.logsumexp([1, 2, 2, 3])),
    ],
)
def test_a_comparison_acts_entry_by_entry(text, value):
    density = read(f"t*({text})", "x in (1..5)^d", "t > 0")
    assert scalar(
        density.expression, dict(zip(density.space.symbols, (4, 1, np.c_[[1, 2, 2, 3]]), strict=True))
    ) == pytest.approx(value)


@pytest.mark.parametrize(
    ("density", "entry", "law"),
    [
        ("exp(-sum(b*(Y - a)**2)/2)", "R", lambda a, b: stats.norm(a, b**-0.5)),
        ("exp(-sum((Y - a)**2*exp(-b))/2)", "R", lambda a, b: stats.norm(a, np.exp(b / 2))),
        ("prod(Y**(a - 1)*exp(-Y/b))", "(0, oo)", lambda a, b: stats.gamma(a, scale=b)),
    ],
    ids=["precisions", "log-variances", "gammas"],
)
def test_each_column_may_have_its_own_parameters(density, entry, law):
    module = symfam.derive(density, f"Y in {entry}^(n, p)", ["a in (0, oo)^p", "b in (0, oo)^p"]).numeric()
    Y, a, b = np.array([[1, 2], [0.5, 3], [4, 0.1]]), np.array([1.5, 2]), np.array([0.5, 3])
    assert module.logpdf(Y, a, b) == pytest.approx(law(a, b).logpdf(Y).sum())


def test_a_regression_may_have_a_variance_for_each_response():
    parameters = ["B in R^(k, p)", "v in (0, oo)^p"]
    family = symfam.derive("exp(-sum((Y - Z @ B)**2/v)/2)", "Y in R^(n, p)", parameters, "Z in R^(n, k)")
    Y, Z = np.random.default_rng(0).normal(size=(2, 8, 2))
    found, (B, squares, *_) = family.numeric().fit([Y], Z=Z).parameters, np.linalg.lstsq(Z, Y, rcond=None)
    assert_allclose(found["B"], B)
    assert_allclose(found["v"], squares / 8)


def test_a_known_complex_factor_leaves_real_amplitudes_real():
    family = symfam.derive("exp(-sum(abs(z - c*a)**2))", "z in complex^d", "a in R^d", "c in complex")
    z, c = np.array([1 + 2j, -0.5j]), 1 - 3j
    assert (family.kind, str(family.order)) == ("full", "d")
    assert_allclose(family.numeric().fit([z], c=c).parameters["a"], (z / c).real)


def test_the_entropy_of_counts_with_a_rate_for_each_column():
    module = symfam.derive("prod(r**Y/factorial(Y))", "Y in (0..oo)^(n, p)", "r in (0, oo)^p").numeric()
    assert module.entropy([1, 4], n=3) == pytest.approx(3 * stats.poisson([1, 4]).entropy().sum())


def test_a_parameter_may_have_the_name_that_a_change_of_variable_would_take():
    module = symfam.derive("exp(-norm(x)/s)", "x in R^d", "s > 0").numeric()
    lengths = np.linalg.norm(module.sample(2, d=3, size=2000, rng=0), axis=1)
    assert stats.kstest(lengths, stats.gamma(3, scale=2).cdf).pvalue > 1e-3


def test_a_function_of_a_weighted_sum():
    """Mardia's Pareto: each entry is a Lomax, and any two have the correlation 1/b."""
    module = symfam.derive("(1 + w @ x)**(-b - d)", "x in (0, oo)^d", "b > 0", "w in (0, oo)^d").numeric()
    w = np.array([2, 5])
    sd = stats.lomax(3, scale=1 / w).std()
    assert module.pdf([1, 1], 3, w) == pytest.approx(3 * 4 * w.prod() / 8**5)
    assert_allclose(module.variance(3, w), np.outer(sd, sd) * [[1, 1 / 3], [1 / 3, 1]])


def test_the_matrix_f_may_have_its_scale_inside_the_determinant():
    density = "det(X)**(a - (d + 1)/2) * det(eye(d) + X @ inv(B))**(-a - b)"
    parameters = ["a > (d - 1)/2", "b > (d - 1)/2"]
    family = symfam.derive(density, "X in positive_definite(d)", parameters, "B in positive_definite(d)")
    assert family.numeric().logpdf([[3]], 2, 5, [[4]]) == pytest.approx(stats.betaprime(2, 5, scale=4).logpdf(3))


def test_no_draws_from_a_precision_that_rounding_decides():
    path = symfam.derive("exp(-t*(x[0]**2 + sum((x[1:] - 3*x[:-1]/2)**2))/2)", "x in R^d", "t > 0").numeric()
    x = path.sample(1, d=30, size=5000, rng=0)
    assert_allclose(x.var(0), np.cumsum(2.25 ** np.arange(30)), rtol=0.1)
    with pytest.raises(ValueError, match="too close to singular"):
        path.sample(1, d=60, rng=0)


def test_the_entropy_of_wide_counts_with_a_random_total():
    density = "gamma(r + sum(x))/gamma(r) * prod(p**x/x!) * (1 - sum(p))**r"
    module = symfam.derive(density, "x in (0..oo)^d", "p in (0, 1)^d", "r > 0").numeric()
    masses = stats.nbinom(50, 0.001).pmf(np.arange(200_000))
    assert module.entropy([0.999], r=50) == pytest.approx(special.entr(masses).sum(), rel=1e-10)
    with pytest.raises(ValueError, match="too widely spread"):
        module.entropy([0.4, 0.599], r=2)


def test_an_estimate_beside_a_removable_singularity_of_A():
    module = symfam.derive("exp(b @ x)", "x in (0, 1)^d", "b in R^d").numeric()
    b = np.array([0, 1e-6, -1e-4, 1e-2])
    mean = 0.5 + b / 12 - b**3 / 720 + b**5 / 30240  # The series of 1/(1 - exp(-b)) - 1/b.
    assert_allclose(module.fit([mean - 0.25, mean + 0.25]).parameters["b"], b, rtol=1e-8, atol=1e-13)


@pytest.mark.filterwarnings("error")
def test_a_formula_in_cases_is_evaluated_entry_by_entry():
    family = symfam.derive("exp(b @ x)", "x in (0, 1)^d", "b in R^d")
    assert float(family.A.subs(family.natural[0], sp.Matrix([0, 1]))) == pytest.approx(math.log(math.e - 1))


def test_entries_that_are_tilted_uniform_counts():
    family = symfam.derive("exp(b @ x)", "x in (0..4)^d", "b in R^d")
    mean = family.mean_T[0].subs(family.natural[0], sp.Matrix([0, -sp.log(2)]))
    assert_allclose([*map(float, mean)], [2, 26 / 31])
