"""Formulas at the members where a generic argument fails: ties, special values and the edge of convergence."""

import mpmath as mp
import pytest
import sympy as sp

import symfam

POISSON_GAMMA = "x^(a+k-1) exp(-(b+1) x)/k!", ("x>0", "k in 0..oo"), ("a>0", "b>0")
SIMPLEX = "x^(a-1) y^(b-1)", ("0<x<1", "0<y<1-x"), ("a>0", "b>0")
ORDERED = "exp(-a x-b y)", ("x>0", "y>x"), ("a>0", "b>0")


def at(formula, **values):
    return formula.subs({s: sp.Rational(str(values[s.name])) for s in formula.free_symbols})


@pytest.mark.parametrize(
    ("density", "function", "expected"),
    [
        (POISSON_GAMMA, "k/x", 1),  # E[k | x] = x
        (POISSON_GAMMA, "k/x^2", sp.oo),
        (SIMPLEX, "log(x)/x", -sp.oo),
        (POISSON_GAMMA, "log(x)/x", -sp.oo),
        (ORDERED, "1/(y-x)", sp.oo),
    ],
)
def test_a_joint_mean_is_infinite_just_where_it_diverges(density, function, expected):
    found = at(symfam.derive(*density).expectation(function), a=0.5, b=2).evalf(8)
    assert found == expected or abs(found - expected) < 1e-6


@pytest.mark.parametrize("m", [0, 0.25, 1])
def test_a_function_of_the_parameters_follows_them_to_a_special_member(m):
    def density(centre):
        mass = mp.quad(lambda x: mp.exp(-abs(x - centre)), [0, centre, 1])
        return lambda x: mp.exp(-abs(x - centre)) / mass

    p, q = density(m), density(0.5)
    expected = mp.quad(lambda x: p(x) * mp.log(p(x) / q(x)), [0, 0.25, 0.5, 1])
    found = symfam.model("exp(-|x-m|/b)", "0<x<1", ["m in real", "b>0"]).kl({"m": 0.5})
    assert abs(at(found, m=m, b=1).evalf() - expected) < 1e-10


def test_an_implicit_mode_of_a_count_takes_the_larger_at_a_tie():
    mode = symfam.model("w (x==0)+(1-w) l^x exp(-l)/x!", "x in 0..oo", ["0<w<1", "l>0"]).mode
    assert [float(at(mode, w=0.01, l=rate)) for rate in (3, 3.5, 4)] == [3, 3, 4]


def test_a_symbolic_order_that_is_not_positive_gives_nan():
    assert at(symfam.load("gamma").renyi({"alpha": 3}, "r"), r=0, alpha=2, beta=1) is sp.nan


@pytest.mark.parametrize(("w", "expected"), [(0.1, 4), (0.3, 0)])
def test_an_inflated_first_count_competes_with_the_peak(w, expected):
    mode = symfam.model("w (x==0)+(1-w) l^x exp(-l)/x!", "x in 0..oo", ["0<w<1", "l>0"]).mode
    assert float(at(mode, w=w, l=4.5)) == expected


def test_a_mixture_without_its_heavy_part_has_moments():
    mixture = symfam.model("w exp(-x) + (1-w)/(1+x)^2", "x>0", "0<=w<=1")
    formulas = mixture.mean, mixture.variance, mixture.skewness, mixture.mgf(0.5)
    assert [at(formula, w=1) for formula in formulas] == [1, 1, 2, 2]
    assert at(mixture.mean, w=0.5) == sp.oo


def test_a_zero_of_the_density_cancels_a_pole():
    mean = symfam.model("(c+x) exp(-x)", "x>0", "c>=0").expectation("1/x")
    assert [at(mean, c=c) for c in (0, 1)] == [1, sp.oo]


def test_terms_that_alternate_and_grow_have_no_sum():
    mean = symfam.derive("p^x", "x in 0..oo", "0<p<1").expectation("(-2)^x")
    assert [at(mean, p=p) for p in (0.25, 0.6)] == [sp.S.Half, sp.nan]


def test_a_divergent_inner_integral_leaves_the_outer_one_without_a_value():
    mean = symfam.derive("exp(-a (x^2 + y^2))", ["x in real", "0<y<1"], "a>0").expectation("x/y")
    assert not at(mean, a=1).evalf().is_finite


@pytest.mark.parametrize(("c", "exact"), [(-2, sp.sqrt(sp.Rational(2, 3))), (2, sp.sqrt(2) / 2), (sp.S.Half, 0)])
def test_the_mode_on_each_side_of_an_excluded_value(c, exact):
    model = symfam.model("abs(c) x^(c - 1) exp(-x^c)", "x > 0", "c != 0")
    assert float(model.mode.subs(model.parameters[0], c).evalf()) == pytest.approx(float(exact))


@pytest.mark.parametrize("support", ["k in 0..oo", "k in {0, 1, 2}"])
def test_a_count_at_which_the_function_is_singular_keeps_its_mass(support):
    family = symfam.derive("p^k", support, "0<p<1")
    assert family.expectation("log(k)") == -sp.oo
    assert [at(family.expectation("k^c"), p=0.5, c=c) for c in (-1, 0)] == [sp.oo, 1]


def test_zero_log_zero_in_a_mean():
    assert at(symfam.derive("p^k", "k in {0, 1, 2}", "p>0").expectation("k log(k)"), p=1) == 2 * sp.log(2) / 3


def test_a_mean_is_finite_where_the_ruling_terms_of_its_tail_cancel():
    mean = symfam.derive("exp(-(x-m)^2/(2 s^2))", "x in real", ["m", "s>0"]).expectation("exp(x^2/2)/(1+x^2)")
    assert float(at(mean, m=0, s=1)) == pytest.approx(float(mp.sqrt(mp.pi / 2)))
    assert at(mean, m=0, s=2) == at(mean, m=1, s=1) == sp.oo


def test_terms_that_always_diverge_may_cancel_or_have_no_weight():
    family = symfam.derive("exp(-l x)", "x>0", "l>0")
    assert float(at(family.expectation("(exp(c x)-1)/x"), l=2, c=1)) == pytest.approx(float(2 * mp.log(2)))  # Frullani
    assert [at(family.expectation("c/x"), c=c) for c in (-1, 0)] == [-sp.oo, 0]


@pytest.mark.parametrize("function", ["(x-y)/(x+y)^3", "1/(x-y)"])
def test_a_mean_must_converge_absolutely(function):
    assert symfam.derive("exp(-a x-b y)", ["x>0", "y>0"], ["a>0", "b>0"]).expectation(function) is sp.nan


def test_the_quantile_of_a_count_at_the_extreme_levels():
    quantile = symfam.derive("p^k", "k in 0..oo", "0<p<1").quantile("q")
    assert [at(quantile, p=0.5, q=q) for q in (0, 0.75, 1)] == [0, 1, sp.oo]


@pytest.mark.parametrize("rate", [0, -1, sp.oo])
def test_a_divergence_is_to_a_member(rate):
    with pytest.raises(symfam.InputError, match="No member has l ="):
        symfam.derive("exp(-l x)", "x>0", "l>0").kl({"l": rate})


def test_the_information_is_a_limit_where_an_infinite_variance_meets_a_flat_eta():
    """A first passage with no drift. Elsewhere, minus the mean Hessian is [[2/a^2 + v/a, -1], [-1, a/v]]."""
    passage = symfam.derive("x^(-3/2) exp(-(a - v x)^2/(2x))", "x > 0", ("a > 0", "v >= 0"))
    assert at(passage.fisher, a=1, v=0).tolist() == [[2, -1], [-1, sp.oo]]
