"""Densities from outside the catalog. The orders and verdicts are those of the theory."""

import numpy as np
import pytest
import sympy as sp
from array_properties import PROPERTIES, Member
from numpy.testing import assert_allclose
from scipy import stats

import symfam
from symfam.engine.partition.matrix import derivation, table

R, PD, POSITIVE, POSITIVES = "(-oo, oo)^d", "positive_definite(d)", "(0, oo)", "(0, oo)^d"
MATRIX = "(-oo, oo)^(n, p)"
NORMAL = "exp(-(x - mu) @ inv(S) @ (x - mu) / 2) / sqrt((2*pi)**d * det(S))"

# The arguments of `derive`, the order, and whether the density is normalized.
FAMILIES = {
    "precision form": (
        ("sqrt(det(L)/(2*pi)**d) * exp(-(x - mu) @ L @ (x - mu)/2)", {"x": R}, {"mu": R, "L": PD}),
        "d + d*(d + 1)/2",
        True,
    ),
    "information form": (("exp(b @ x - x @ L @ x/2)", {"x": R}, {"b": R, "L": PD}), "d + d*(d + 1)/2", False),
    "matrix gamma": (
        (
            "det(X)**(a - (d + 1)/2) * exp(-trace(inv(S) @ X)/b) / (b**(d*a) * det(S)**a * multigamma(a, d))",
            {"X": PD},
            {"a": "((d - 1)/2, oo)", "b": POSITIVE, "S": PD},
        ),
        "1 + d*(d + 1)/2",
        True,
    ),
    "inverted Dirichlet": (
        (
            "gamma(sum(a) + b)/gamma(b) * prod(x**(a - 1)/gamma(a)) * (1 + sum(x))**(-sum(a) - b)",
            {"x": POSITIVES},
            {"a": POSITIVES, "b": POSITIVE},
        ),
        "d + 1",
        True,
    ),
    "negative multinomial": (
        (
            "gamma(r + sum(x))/gamma(r) * (1 - sum(p))**r * prod(p**x/factorial(x))",
            {"x": "(0..oo)^d"},
            {"p": "(0, 1)^d"},
            {"r": POSITIVE},
        ),
        "d",
        True,
    ),
    "regression": (
        (
            "exp(-sum((y - X @ b)**2)/(2*v)) / (2*pi*v)**(n/2)",
            {"y": "(-oo, oo)^n"},
            {"b": "(-oo, oo)^p", "v": POSITIVE},
            {"X": MATRIX},
        ),
        "p + 1",
        True,
    ),
    "logistic regression": (
        ("prod(exp(y*(X @ b))/(1 + exp(X @ b)))", {"y": "{0, 1}^n"}, {"b": "(-oo, oo)^p"}, {"X": MATRIX}),
        "p",
        True,
    ),
    "picked probability": (("x @ p", {"x": "counts(d, 1)"}, {"p": "simplex(d)"}), "d - 1", True),
    "ridge posterior": (
        (
            "exp(-sum((y - X @ b)**2)/2 - b @ b/(2*t))",
            {"b": "(-oo, oo)^p"},
            {"y": "(-oo, oo)^n", "t": POSITIVE},
            {"X": MATRIX},
        ),
        "p + 1",
        False,
    ),
    "complex matrix": (
        (
            "exp(-trace(conjugate(Z - M).T @ (Z - M))/v)/(pi*v)**(n*p)",
            {"Z": "complex^(n, p)"},
            {"M": "complex^(n, p)", "v": POSITIVE},
        ),
        "2*n*p + 1",
        True,
    ),
    "logits": (("exp(t @ x)/sum(exp(t))", {"x": "counts(d, 1)"}, {"t": R}), "d - 1", True),
    "Dirichlet of known concentration": (
        ("gamma(s) * prod(x**(s*m - 1)/gamma(s*m))", {"x": "simplex(d)"}, {"m": "simplex(d)"}, {"s": POSITIVE}),
        "d - 1",
        True,
    ),
    "normal-inverse-Wishart": (
        (
            "det(S)**(-(nu + d + 2)/2) * exp(-trace(P @ inv(S))/2 - k*(x - m) @ inv(S) @ (x - m)/2)",
            {"x": R, "S": PD},
            {"m": R, "k": POSITIVE, "nu": "(d - 1, oo)", "P": PD},
        ),
        "d + d*(d + 1)/2 + 2",
        False,
    ),
    "Kotz": (("(x @ x)**a * exp(-b * x @ x)", {"x": R}, {"a": POSITIVE, "b": POSITIVE}), "2", False),
    "continuous Bernoulli entries": (("exp(t @ x)", {"x": "(0, 1)^d"}, {"t": R}), "d", False),
    "Laplace entries": (("prod(exp(-abs(x)/b)/(2*b))", {"x": R}, {"b": POSITIVES}), "d", True),
    "labelled mixture": (
        (
            "prod(p**z) * exp(-(x - m @ z)**2/2)/sqrt(2*pi)",
            {"z": "counts(d, 1)", "x": "(-oo, oo)"},
            {"p": "simplex(d)", "m": R},
        ),
        "2*d - 1",
        True,
    ),
    "curved normal": (("prod(exp(-(x - m)**2/(2*m**2))/(m*sqrt(2*pi)))", {"x": R}, {"m": POSITIVES}), "2*d", True),
    "fixed size": ((NORMAL, {"x": R}, {"mu": R, "S": PD}, {"d": 6}), "27", True),
}


def same(order, text):
    order = sp.S(order)
    return sp.expand(order - sp.sympify(text, {symbol.name: symbol for symbol in order.free_symbols})) == 0


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_outside_the_catalog_has_every_property(name):
    arguments, order, normalized = FAMILIES[name]
    family = symfam.derive(*arguments)
    assert same(family.order, order)
    assert (family.kind, family.normalized) == ("curved" if "curved" in name else "full", normalized)
    member = Member(family)
    for holds in PROPERTIES:
        holds(member)


@pytest.mark.parametrize(
    ("arguments", "kind", "order"),
    [
        (
            (
                "exp(-trace(inv(V) @ (X - M).T @ inv(U) @ (X - M))/2)",
                {"X": MATRIX},
                {"M": MATRIX, "U": "positive_definite(n)", "V": "positive_definite(p)"},
                {"n": "2..oo", "p": "2..oo"},
            ),
            "curved",
            "n*p + n*(n + 1)*p*(p + 1)/4",
        ),
        (("exp(-x @ A @ x)", {"x": "sphere(d)"}, {"A": PD}), "full", "d*(d + 1)/2 - 1"),
        (("exp(k*(m @ x)**2)", {"x": "sphere(d)"}, {"m": "sphere(d)", "k": POSITIVE}), "curved", "d*(d + 1)/2 - 1"),
        (("exp(x @ W @ x + b @ x)", {"x": "{-1, 1}^d"}, {"W": "(-oo, oo)^(d, d)", "b": R}), "full", "d*(d + 1)/2"),
    ],
)
def test_a_verdict_needs_no_closed_form(arguments, kind, order):
    verdict = symfam.check(*arguments)
    assert verdict.kind == kind
    assert same(verdict.order, order)
    family = symfam.derive(*arguments)
    assert (family.kind, family.order) == (verdict.kind, verdict.order)
    with pytest.raises(symfam.Undecided, match="no closed form"):
        family.mean_T  # noqa: B018


@pytest.mark.parametrize(
    ("density", "x", "parameters", "kind", "fix"),
    [
        (
            "(1 + (x - mu) @ inv(S) @ (x - mu)/nu)**(-(nu + d)/2)",
            R,
            {"mu": R, "S": PD, "nu": POSITIVE},
            "not-exponential",
            [],
        ),
        ("exp(-b*sqrt((x - m) @ (x - m)))", R, {"m": R, "b": POSITIVE}, "not-exponential", [("m",)]),
        ("prod(a*x**(a - 1)/t**a)", "(0, t)^d", {"t": POSITIVES, "a": POSITIVE}, "support-varies", [("t",)]),
    ],
)
def test_negative_verdicts(density, x, parameters, kind, fix):
    verdict = symfam.check(density, {"x": x}, parameters)
    assert (verdict.kind, verdict.fix) == (kind, fix)
    assert r"\section" in verdict.to_latex()


@pytest.mark.parametrize(
    "density", ["exp(x @ S @ x + m @ x)", "exp(m @ x) * det(S)", "(m @ x) * exp(-x @ S @ x)", "exp(-det(S)*sum(x)**2)"]
)
@pytest.mark.parametrize("call", [symfam.check, symfam.derive])
def test_what_is_no_density_is_refused(call, density):
    with pytest.raises(symfam.InvalidDensity):
        call(density, {"x": R}, {"m": R, "S": PD})


def test_a_relation_that_no_rule_removes_gives_no_order():
    verdict = symfam.check("exp(-x @ inv(eye(d) + r*ones(d, d)) @ x/2)", {"x": R}, {"r": POSITIVE})
    assert (verdict.kind, verdict.order) == ("undecided", None)


@pytest.mark.parametrize("factor", ["1.000001", "(1 + 10**-14)", "(1 + d/10**14)", "2**(d - 2)", "det(S)"])
def test_a_wrong_normalizer_is_noticed(factor):
    assert not symfam.derive(f"{NORMAL} * {factor}", {"x": R}, {"mu": R, "S": PD}).normalized


@pytest.mark.parametrize("error", [lambda d: sp.Rational(1, 5), lambda d: (d - 2) / 5, lambda d: sp.Rational(1, 10**5)])
def test_a_wrong_row_of_the_table_gives_undecided(monkeypatch, error):
    def wrong(integrand):
        link = table.gaussian(integrand)
        return table.Elimination(**vars(link) | {"log_integral": link.log_integral + error(link.variable.shape[0])})

    monkeypatch.setattr(derivation, "ROWS", [wrong])
    with pytest.raises(symfam.Undecided, match="numerical integration"):
        symfam.derive(NORMAL, {"x": R}, {"mu": R, "S": PD})


def test_the_parameters_are_cut_down_to_where_the_density_is_integrable():
    family = symfam.derive("det(X)**a * exp(-trace(X))", {"X": PD}, {"a": "(-oo, oo)"})
    (a,) = family.parameters
    assert [bool(family.parameter_space.subs(a, value)) for value in (-1, -0.5)] == [False, True]


def test_a_log_normal_vector_has_the_known_moments():
    density = NORMAL.replace("(x - mu)", "(log(x) - mu)") + " / prod(x)"
    module = symfam.derive(density, {"x": POSITIVES}, {"mu": R, "S": PD}).numeric()
    mu, S = [0.0, 1.0], [[0.1, 0.05], [0.05, 0.2]]
    x = module.sample(mu, S, size=200_000, rng=0)
    assert module.mean(mu, S) == pytest.approx(x.mean(0), rel=0.01)
    assert module.variance(mu, S)[0, 1] == pytest.approx(((x - x.mean(0)).prod(1)).mean(), rel=0.05)


def test_the_moments_of_a_t_exist_only_with_enough_degrees_of_freedom():
    family = symfam.derive("(1 + x @ x)**(-(nu + d)/2)", {"x": R}, {"nu": POSITIVE})
    module = family.numeric()
    assert_allclose(module.mean([0.5, 1, 1.5], d=2), [[np.nan] * 2, [np.nan] * 2, [0, 0]])
    assert_allclose(module.variance([2, 4], d=2), [[[np.inf, np.nan], [np.nan, np.inf]], np.eye(2) / 2])


def test_the_moments_of_an_inverted_dirichlet_are_those_of_beta_primes():
    family, a = symfam.derive(*FAMILIES["inverted Dirichlet"][0]), [1.5, 2.0]
    for b in (0.5, 1.5, 3):
        assert_allclose(family.numeric().mean(a, b), stats.betaprime.mean(a, b))
        assert_allclose(np.diag(family.numeric().variance(a, b)), stats.betaprime.var(a, b))
    at = dict(zip(family.parameters, (sp.Matrix([1, 2]), 3), strict=True)) | {family.constants[0]: 2}
    assert list(family.mean.subs(at)) == [sp.S.Half, 1]
    assert family.variance.subs(at)[0, 1] == sp.S.Half


def test_a_variance_that_diverges_is_never_negative(catalog_family):
    assert (catalog_family("inverse-wishart").numeric().variance(1.5, np.eye(2)) == np.inf).all()


def test_a_moment_without_a_closed_form_says_so():
    density = "exp(-sum((log(x[:-1]/x[-1]) - m)**2)/2)/prod(x)"
    family = symfam.derive(density, {"x": "simplex(d)"}, {"m": "(-oo, oo)^(d - 1)"})
    with pytest.raises(ValueError, match=r"The mean .* No closed form"):
        family.numeric().mean([0, 0])
    assert "## Moments" not in family.to_markdown()


def test_a_square_root_of_the_covariance_is_fitted():
    density = "exp(-norm(inv(L) @ x)**2/2)/abs(det(L))"
    x = np.random.default_rng(0).normal(size=(50, 2))
    L = symfam.derive(density, {"x": R}, {"L": "(-oo, oo)^(d, d)"}).numeric().fit(x).parameters["L"]
    assert_allclose(L @ L.T, x.T @ x / 50, rtol=1e-6)


def test_an_array_of_one_entry_is_that_entry():
    normal = symfam.derive(NORMAL, {"x": R}, {"mu": R, "S": PD}, {"d": 1})
    assert (normal.order, normal.normalized) == (2, True)
    assert normal.numeric().logpdf(0.3, 1, 4) == pytest.approx(stats.norm.logpdf(0.3, 1, 2))
    density = "det(X)**(a - 1) * exp(-trace(X))/multigamma(a, 1) * prod(p**y * (1 - p)**(1 - y))"
    joint = symfam.derive(density, {"X": "positive_definite(1)", "y": "{0, 1}^1"}, {"a": POSITIVE, "p": "(0, 1)^1"})
    assert (joint.order, joint.normalized) == (2, True)
    with pytest.raises(symfam.InputError, match="single row or column"):
        symfam.check("exp(-a*sum(X**2))", {"X": "(-oo, oo)^(n, 1)"}, {"a": POSITIVE})


STANDARD = "exp(-(x - m) @ (x - m)/2) / (2*pi)**(d/2)"


def answer(call, *arguments):
    """None for an honest refusal."""
    try:
        return call(*arguments)
    except symfam.Undecided:
        return None


@pytest.mark.parametrize(
    "factor",
    [
        "(1 + exp(-(sum(m) - 500)**2))",
        "(1 + exp(-sum((m - 50)**2)))",
        "exp(m[0]*(d - 3)*(d - 5))",
        "(1 + max(d - 20, 0))",
        "(1 + (d/1000)**20)",
        "exp(max(m @ m - 10**8, 0))",
    ],
)
def test_a_far_feature_in_the_parameters_or_sizes_spoils_the_normalizer(factor):
    assert not symfam.derive(f"{STANDARD} * {factor}", {"x": R}, {"m": R}).normalized


@pytest.mark.parametrize(
    "factor", ["exp(sum(floor(x/1000 + 1/2)))", "(2 + sign(x @ x - 5000))", "prod(1 + exp(-(x - 40)**2))"]
)
def test_a_far_feature_of_the_observation_is_not_lost_in_a_gaussian_integral(factor):
    family = answer(symfam.derive, f"{STANDARD} * {factor}", {"x": R}, {"m": R})
    assert family is None or not family.normalized


@pytest.mark.parametrize(
    ("density", "x", "parameters"),
    [
        (f"{STANDARD} * (1 - 2*exp(-(x @ x - 2500)**2))", R, {"m": R}),
        (f"{STANDARD} * (1 - 2*exp(-sum((x - 50)**2)))", R, {"m": R}),
        (f"{STANDARD} * (1 - 2*exp(-10**12*sum((x - 1000*cumsum(ones(d)))**2)))", R, {"m": R}),
        (f"{STANDARD} * (10**6 - m @ m)", R, {"m": R}),
        ("exp(-a @ x) * prod(1 - 2*exp(-(x - 5000)**2))", POSITIVES, {"a": POSITIVES}),
        ("exp(-a*sum(x) + b*sum(log(10**9 - x)))", POSITIVES, {"a": POSITIVE, "b": POSITIVE}),
        ("exp(-trace(V @ x)) * (1 - 2*exp(-(logdet(x) - 90)**2))", PD, {"V": PD}),
    ],
)
def test_a_far_negative_dip_is_refused(density, x, parameters):
    with pytest.raises(symfam.InvalidDensity):
        symfam.derive(density, {"x": x}, parameters)


@pytest.mark.parametrize(
    ("density", "x", "parameters", "order"),
    [
        ("exp(a @ x + b*sum(floor(x/1000)))", "(0..oo)^d", {"a": "(-oo, 0)^d", "b": "(-oo, 0)"}, "d + 1"),
        ("exp(-a*(x @ x) + (max(b - 500, 0) + a**2)*sum(x))", R, {"a": POSITIVE, "b": POSITIVE}, "2"),
        ("exp((a + b)*sum(x) - (a + b + exp(-(a - 300)**2))**2*(x @ x))", R, {"a": POSITIVE, "b": POSITIVE}, "2"),
        ("exp(-a*(x @ x) + max(b - 500, 0) @ x)", R, {"a": POSITIVE, "b": POSITIVES}, "d + 1"),
    ],
)
def test_what_moves_only_far_out_counts_in_the_rank(density, x, parameters, order):
    verdict = symfam.check(density, {"x": x}, parameters)
    assert verdict.kind == "full"
    assert same(verdict.order, order)


def test_an_order_that_changes_beyond_the_trial_sizes_is_not_stated():
    assert symfam.check("exp(max(20 - d, 0)*(m @ x) - x @ x/2)", {"x": R}, {"m": R}).kind == "undecided"


@pytest.mark.parametrize(
    ("eta", "parameters"),
    [
        ("min(a, 10**6)", {"a": POSITIVES}),
        ("abs(a/10**6 - 1)", {"a": POSITIVES}),
        ("(a/10**6 - 1)**2", {"a": POSITIVES}),
        ("a*(1 + b)", {"a": "sphere(d)", "b": "[-1, oo)"}),
    ],
)
def test_parameters_that_fold_or_collapse_are_not_identifiable(eta, parameters):
    assert symfam.derive(f"exp(({eta}) @ x - x @ x/2)", {"x": R}, parameters).identifiable is not True


def test_a_far_end_of_the_integrable_parameters_is_kept():
    family = symfam.derive("exp(-(10**6 - a)*(x @ x))", {"x": R}, {"a": POSITIVE})
    assert [bool(family.parameter_space.subs(*family.parameters, a)) for a in (10**5, 10**7)] == [True, False]


def test_a_sum_of_counts_may_be_zero():
    family = symfam.derive("prod(l**x/factorial(x)) * (1 + sign(sum(x)))", {"x": "(0..oo)^d"}, {"l": POSITIVES})
    assert float(family.log_mass.subs(*family.parameters, sp.Matrix([1, 1]))) == pytest.approx(np.log(2 * np.e**2 - 1))


def test_a_verdict_says_when_no_member_is_shown_to_be_integrable():
    doubt, quartic = "some member has a finite integral", "exp(m @ x + (x @ S @ x)**2)"
    assert doubt in symfam.check(quartic, {"x": R}, {"m": R}, {"S": PD}).unproved
    assert doubt not in symfam.check(quartic, {"x": "sphere(d)"}, {"m": R}, {"S": PD}).unproved


def test_what_holds_only_at_the_trial_sizes_is_put_on_record():
    assert symfam.check(*FAMILIES["normal-inverse-Wishart"][0]).proved
    family = symfam.derive(*FAMILIES["inverted Dirichlet"][0])
    assert family.unproved == ("the blocks have no affine relation at any large size",)
    assert "It is not proved" in family.to_markdown()


def test_complex_factors_may_have_a_positive_product():
    family = symfam.derive("prod(abs(z)**(2*b)) * exp(-a*sum(abs(z)**2))", "z in complex^d", ["a > 0", "b > 0"])
    assert family.numeric().log_kernel([-1 + 1j, -2], 1, 0.3) == pytest.approx(0.3 * np.log(8) - 6)
    single = symfam.derive("abs(z)**(2*b) * exp(-a*abs(z)**2)", "z in complex", ["a > 0", "b > 0"])
    assert single.T[1].subs(single.variables[0], -2).is_real
    with pytest.raises(symfam.InvalidDensity):
        symfam.check("z**2 * exp(-a*abs(z)**2)", "z in complex", "a > 0")


@pytest.mark.parametrize("form", ["sum((x[1:] - x[:-1])**2)", "(x @ x - sum(x)**2/d)"])
def test_a_singular_precision_has_no_integral(form):
    with pytest.raises(symfam.InvalidDensity, match="no finite integral"):
        symfam.derive(f"exp(-t*{form}/2)", {"x": R}, {"t": POSITIVE})


def test_a_known_matrix_need_not_be_declared_definite():
    module = symfam.derive("exp(b @ x - t*x @ Q @ x/2)", {"x": R}, {"b": R, "t": POSITIVE}, "Q in R^(d, d)").numeric()
    assert_allclose(module.variance([0, 0], 1, [[2, 1], [0, 1]]), np.linalg.inv([[2, 0.5], [0.5, 1]]))
    with pytest.raises(ValueError, match="positive definite"):
        module.variance([0, 0], 1, [[2, 9], [0, 1]])
