"""A, the natural space and the moments, for kernels outside the catalog, against mpmath and known results."""

import math
import pickle
import re

import mpmath
import pytest
import sympy as sp
from oracle import HALF_LINE, LINE, UNIT, expectation, member, natural, number, total

import symfam


def derive(density, domain, constants=None, **parameters):
    return symfam.derive(density, domain if isinstance(domain, dict) else {"x": domain}, parameters or None, constants)


def at_eta(family, *values):
    return dict(zip(family.natural, map(sp.nsimplify, values), strict=True))


@pytest.mark.parametrize(
    ("density", "domain", "constants"),
    [
        ("(1 + x)*exp(-a*x)", HALF_LINE, None),
        ("x**2*exp(b*x - a*x**2)", LINE, None),
        ("exp(-a*Abs(x - m)**k)", LINE, {"m": LINE, "k": "(1, oo)"}),
        ("exp(-a*Abs(x - m))", HALF_LINE, {"m": LINE}),
        ("x**(k - 1)/(1 + x**k)**(a + 1)", HALF_LINE, {"k": "(1, oo)"}),
        ("(1 + x**2)**(-a - 1)", LINE, None),
        ("exp(-b*x)/(1 + exp(-x))**(a + b)", LINE, None),
        ("exp(b*x - (a + b)*sqrt(d**2 + (x - m)**2))", LINE, {"d": HALF_LINE, "m": LINE}),
        ("(x**2 - 1)**a*exp(-b*x)", "(1, oo)", None),
        ("sin(x)**a", "(0, pi)", None),
        ("(-log(x))**a*x**b", UNIT, None),
        ("x**a*exp(-b*x)", UNIT, None),
        ("x**a*exp(-b*x)", "(1, oo)", None),
        ("exp(b*x + a*x**2)", UNIT, None),
        ("x**a/(exp(x) - 1)", HALF_LINE, None),
        ("erfc(x)**a*exp(-x**2)", LINE, None),
        ("a**x/factorial(x)*b**Mod(x, 2)", "0..oo", None),
        ("exp(-a*Abs(x))", "-oo..oo", None),
        ("a**x/factorial(x)**2", "0..oo", None),
        ("a**x/factorial(x)", "0..n", {"n": "1..oo"}),
        ("binomial(n, x)*a**x", "1..n", {"n": "2..oo"}),
        ("binomial(2*x, x)/(x + 1)*exp(-(a + 2)*x)", "0..oo", None),
        ("exp(-a*x)/(x + c)**b", "0..oo", {"c": HALF_LINE}),
    ],
)
def test_a_kernel_gets_a_closed_form_that_quadrature_confirms(density, domain, constants):
    family = derive(
        density, domain, constants, **dict.fromkeys(sorted(set(re.findall(r"\b[ab]\b", density))), HALF_LINE)
    )
    at = member(family)
    assert not family.normalized
    assert not family.A.has(sp.Integral, sp.Sum)
    assert number(family.log_mass, at) == pytest.approx(math.log(total(family, family.density, at)), abs=1e-7)
    assert number(family.mean_T[-1], natural(family, at)) == pytest.approx(expectation(family, family.T[-1], at))


def test_a_normalizer_of_the_users_gives_A_where_the_table_has_none():
    skellam = derive("exp(t*x - 2*a*cosh(t))*besseli(Abs(x), 2*a)", "-oo..oo", {"a": HALF_LINE}, t=LINE)
    assert (skellam.normalized, skellam.A) == (True, 2 * skellam.constants[0] * sp.cosh(skellam.natural[0]))


def test_a_support_that_the_constants_shape_stays_in_the_sum():
    urn = derive("binomial(m, x)*binomial(n, k - x)*w**x", "0..k", dict.fromkeys("kmn", "1..oo"), w=HALF_LINE)
    at = dict(zip((*urn.constants, *urn.parameters), map(sp.S, (5, 3, 4, 1)), strict=True))
    assert number(urn.B, at) == pytest.approx(math.log(math.comb(7, 5)))


def test_a_floor_is_summed_by_whole_parts():
    family = derive("exp(-a*floor(x) - x)", HALF_LINE, a=HALF_LINE)
    assert number(family.B, {family.parameters[0]: sp.S.One}) == pytest.approx(
        math.log((1 - 1 / math.e) / (1 - math.e**-2))
    )
    steps = derive("q**floor(x)", HALF_LINE, q=UNIT)
    assert steps.mean.subs(steps.parameters[0], sp.Rational(1, 4)) == sp.Rational(5, 6)


@pytest.mark.parametrize(
    ("density", "domain", "inside", "outside"),
    [
        ("x**a*log(x)**b", "(2, oo)", [(-2, 9), (-1, -2)], [(-1, -1), (-0.9, -9)]),
        ("exp(a*x + b*sqrt(1 + x**2))", LINE, [(1, -2)], [(1, -1), (-2, -1)]),
        ("exp(a*x)*binomial(2*x, x)/(x + 1)", "0..oo", [(-2 * sp.log(2),)], [(-1.38,)]),
        ("exp(a*x + b*x**2 + c*x**3)", HALF_LINE, [(9, 9, -1), (9, -1, 0), (-1, 0, 0)], [(0, 0, 0), (-9, 1, 0)]),
        (
            "exp(a*x + b*y + c*x*y)",
            {"x": HALF_LINE, "y": HALF_LINE},
            [(-1, -1, -1), (-1, -1, 0)],
            [(-1, -1, 0.1), (0, -1, -1)],
        ),
        ("exp(a*x + b*y + c*x*y)/(x!*y!)", {"x": "0..oo", "y": "0..oo"}, [(5, 5, -1), (5, 5, 0)], [(-5, -5, 0.1)]),
        ("exp(a*x**4 + b*x*y - y**4)", {"x": LINE, "y": LINE}, [(-1, 9)], [(0, 0), (0, 1), (1, 0)]),
    ],
)
def test_the_natural_space_is_exact_to_its_boundary(density, domain, inside, outside):
    family = derive(density, domain, **dict.fromkeys("abc"[: len(inside[0])], LINE))
    for point in (*inside, *outside):
        at = dict(zip(family.parameters, map(sp.S, point), strict=True))
        assert family.natural_space.subs(natural(family, at)) is sp.S(point in inside)
        assert family.parameter_space.subs(at) is sp.S(point in inside)


def test_a_singularity_that_cannot_be_located_is_not_overlooked():
    with pytest.raises(symfam.Undecided, match="zeros of"):
        derive("Abs(x - c*cos(x))**a", UNIT, {"c": UNIT}, a=HALF_LINE)


def test_A_and_its_derivatives_hold_at_a_removable_singularity():
    family = derive("exp(t*x)", UNIT, t=LINE)
    zero = at_eta(family, 0)
    assert family.regular
    # The cumulants of the uniform law are the Bernoulli numbers over their index.
    found = [family.A.subs(zero), *(family.cumulant(*[0] * n).subs(zero) for n in (1, 2, 3, 4, 6))]
    assert found == [0, sp.S.Half, sp.Rational(1, 12), 0, sp.Rational(-1, 120), sp.Rational(1, 252)]


def test_moments_on_a_boundary_are_those_of_the_boundary_member(catalog_family):
    half_line = catalog_family("truncated-normal")
    exponential = at_eta(half_line, -2, 0)
    assert not half_line.regular
    assert list(half_line.mean_T.subs(exponential)) == [sp.S.Half, sp.S.Half]
    assert half_line.cov_T.subs(exponential)[1, 1] == sp.Rational(24 - 4, 16)
    wald = catalog_family("inverse-gaussian")
    levy = at_eta(wald, 0, -1)
    assert [wald.mean_T[0].subs(levy), wald.cov_T[0, 1].subs(levy), wald.moment(0, 1).subs(levy)] == [sp.oo, -sp.oo, 1]


def test_a_moment_of_X_is_infinite_or_undefined_where_the_tail_says_so():
    family = derive("(1 + x**2)**(-a)", LINE, a="(1/2, oo)")
    [a] = family.parameters
    assert [family.mean.subs(a, value) for value in (sp.Rational(3, 4), 2)] == [sp.nan, 0]
    assert [family.variance.subs(a, value) for value in (sp.Rational(5, 4), 3)] == [sp.oo, sp.Rational(1, 3)]


def test_a_member_on_the_boundary_can_lack_a_moment_that_all_others_have():
    family = derive("exp(-t*x**2)/(1 + x**2)", LINE, t="[0, oo)")
    [t] = family.parameters
    assert [family.mean.subs(t, 0), family.mean.subs(t, 1), family.variance.subs(t, 0)] == [sp.nan, 0, sp.oo]


def test_entropy_and_divergence_are_finite_on_a_boundary_where_the_mean_of_T_is_not():
    family = derive("x**(-a)*log(x)**(-b)", "(exp(1), oo)", a=LINE, b=LINE)
    a, b = family.parameters
    # At a = 1 and b = 3, log X is Pareto with shape 2.
    assert number(family.entropy, {a: sp.S(1), b: sp.S(3)}) == pytest.approx(3.5 - math.log(2))
    assert number(family.kl({a: 1, b: 4}), {a: sp.S(1), b: sp.S(3)}) == pytest.approx(0.5 + math.log(2 / 3))
    assert number(family.mean, {a: sp.S(2), b: sp.S(3)}) == pytest.approx(1 / 2 / float(mpmath.expint(3, 1)))


def test_moments_on_a_disc():
    disc = derive("(1 - x**2 - y**2)**(a - 1)", {"x": "(-1, 1)", "y": "(-sqrt(1 - x**2), sqrt(1 - x**2))"}, a=HALF_LINE)
    assert list(disc.mean) == [0, 0]
    assert disc.variance.subs(disc.parameters[0], 2) == sp.eye(2) / 6


def test_a_heavy_tailed_margin_of_a_joint_law_has_the_moments_of_students_t():
    family = derive("t**(a - 1/2)*exp(-t - t*(x - m)**2/2)", {"t": HALF_LINE, "x": LINE}, a=HALF_LINE, m=LINE)
    a, m = family.parameters
    assert [family.mean[1].subs(a, value) for value in (sp.Rational(1, 2), 1)] == [sp.nan, m]
    assert [family.variance[1, 1].subs(a, value) for value in (1, 3)] == [sp.oo, sp.Rational(1, 2)]


def test_with_no_closed_form_the_integral_evaluates_even_with_a_narrow_far_peak():
    family = derive("exp(a*x**2 - b*x**4 + c*x)", LINE, a=LINE, b=HALF_LINE, c=LINE)
    assert family.A.has(sp.Integral)
    with mpmath.workdps(30):
        peaks = [sign * 30 + step / 8 for sign in (-1, 1) for step in range(-4, 5)]
        mass = mpmath.quad(lambda x: mpmath.exp(x / 30 + 1800 * x**2 - x**4 - 810000), peaks)
        assert family.A.subs(at_eta(family, sp.Rational(1, 30), 1800, -1)).evalf(20) - 810000 == pytest.approx(
            float(mpmath.log(mass))
        )


@pytest.mark.parametrize(
    ("density", "variables", "mass"),
    [
        (
            "x**a*(y - x)**b*exp(-y)",
            {"x": HALF_LINE, "y": "(x, oo)"},
            lambda a, b: math.gamma(a + 1) * math.gamma(b + 1),
        ),
        (
            "Heaviside(1 - x - y)*x**a*y**b",
            {"x": HALF_LINE, "y": HALF_LINE},
            lambda a, b: math.gamma(a + 1) * math.gamma(b + 1) / math.gamma(a + b + 3),
        ),
        (
            "gamma(2 + x + y)/(x!*y!)*(a/(1 + a + b))**x*(b/(1 + a + b))**y",
            {"x": "0..oo", "y": "0..oo"},
            lambda a, b: (1 + a + b) ** 2,
        ),
        ("b**z*exp(-(x - a*z)**2)", {"z": "{0, 1}", "x": LINE}, lambda a, b: math.sqrt(math.pi) * (1 + b)),
        ("exp(-a*Min(x, y) - b*Abs(x - y))", {"x": HALF_LINE, "y": HALF_LINE}, lambda a, b: 2 / (a * b)),
        (
            "Heaviside(1 - x**2 - y**2)*(1 - x**2 - y**2)**(a + b)",
            {"x": LINE, "y": LINE},
            lambda a, b: math.pi / (a + b + 1),
        ),
    ],
)
def test_several_variables_integrate_one_at_a_time(density, variables, mass):
    family = derive(density, variables, a=HALF_LINE, b=HALF_LINE)
    at = member(family)
    assert number(family.log_mass, at) == pytest.approx(math.log(mass(*map(float, at.values()))))


@pytest.mark.parametrize(
    ("density", "domain", "inside", "outside"),
    [
        ("b**a*x**(a - 1)*exp(-b*x)/gamma(a)", HALF_LINE, [(0.1, 9)], [(-1.5, 1), (1, -1)]),
        ("a**x*(1 - a)**(1 - x)", "{0, 1}", [(0.01,), (0.99,)], [(-0.1,), (1.1,)]),
        ("exp(-(x - a)**2/b**2)/sqrt(b**2)", LINE, [(-3, 1), (3, -1)], [(1, 0)]),
        ("a**x/factorial(x)**b", "0..oo", [(9, 1), (0.5, 0)], [(1, 0), (-1, 1), (0.5, -1)]),
        ("x**(a - 1001)*(1 + x)**(-1/1000)", HALF_LINE, [(1000.0005,)], [(1000,), (1000.001,)]),
    ],
)
def test_a_parameter_without_a_domain_gets_the_one_on_which_the_density_is_valid(density, domain, inside, outside):
    family = derive(density, domain)
    for point in (*inside, *outside):
        at = {symbol: sp.Rational(str(value)) for symbol, value in zip(family.parameters, point, strict=True)}
        assert family.parameter_space.subs(at) is sp.S(point in inside)


def test_a_range_that_only_just_passes_a_fold_is_not_identifiable():
    assert derive("exp(a**2*x + a**4*x**2)", "{0, 1, 2}", a="(-1/1000, 3)").identifiable is False


def test_what_depends_on_the_constants_is_not_claimed_for_all_of_them():
    # a + 1/a turns at a = 1, and (1 + x)^-c is integrable for c > 1.
    assert derive("exp((a + 1/a)*x)", "{0, 1}", "c > 0", a="(c, oo)").identifiable is None
    assert derive("exp(a**2*x)", "{0, 1}", "c > 0", a="(-c, c)").identifiable is False
    assert derive("exp((a - c)**2*x)", "{0, 1}", "c", a=LINE).identifiable is False
    # These are one to one for c < 0, and for odd n.
    assert derive("exp((a - c)**2*x)", "{0, 1}", "c", a=HALF_LINE).identifiable is None
    assert derive("exp(a**n*x)", "{0, 1}", "n in 1..oo", a=LINE).identifiable is None
    either, closed = (derive("exp(a*x)/(1 + x)**c", HALF_LINE, bound, a=LINE) for bound in ("c > 0", "c > 1"))
    assert (either.regular, closed.regular) == (None, False)
    assert "Where the constants let it" in either.to_markdown(sections=["partition"])


def test_a_sum_over_whole_parts_has_a_value_where_its_term_is_a_limit():
    family = derive("exp(a*x - b*floor(x)**2)", HALF_LINE, a=LINE, b=HALF_LINE)
    at = at_eta(family, 0, -1)
    weights = [math.exp(-(k**2)) for k in range(9)]
    assert float(family.A.subs(at).evalf()) == pytest.approx(math.log(sum(weights)), rel=1e-12)
    mean = sum((k + 0.5) * weight for k, weight in enumerate(weights)) / sum(weights)
    assert float(family.mean_T[0].subs(at).evalf()) == pytest.approx(mean, rel=1e-12)


def test_a_statistic_written_by_cases_is_one_statistic():
    repeated = derive("exp(t*x) if x > 0 else 2*exp(t*x)", "(-1, 1)", t=LINE)
    assert (repeated.T, repeated.minimal, repeated.relations) == (repeated.variables, True, ())
    assert derive("exp(-t*x**2) if x > 0 else exp(-4*t*x**2)", LINE, t=HALF_LINE).minimal
    change = derive("exp(-a*x) if x < 2 else exp(-a*x - b*(x - 2))", HALF_LINE, a=HALF_LINE, b=HALF_LINE)
    assert (change.T[0], change.order, change.minimal) == (change.variables[0], 2, True)
    assert not derive("exp(a*x + b*y + (a + b)*x*y)", {"x": "{0, 1}", "y": "{0, 1}"}, a=LINE, b=LINE).minimal


def test_minimal_full_regular_and_identifiable_are_told_apart():
    squares = derive("exp(a*sin(x)**2 + b*cos(x)**2)", "(0, pi)", a=LINE, b=LINE)
    assert (squares.minimal, squares.kind, squares.regular, squares.identifiable) == (False, "full", True, False)
    assert [sp.simplify(relation.lhs - relation.rhs) for relation in squares.relations] == [0]
    signless = derive("exp(-a**2*x)", UNIT, a=LINE)
    assert (signless.minimal, signless.kind, signless.identifiable) == (True, "full", False)
    assert derive("exp(x*(t**3 - t) - x**2)", LINE, t=LINE).identifiable is False
    circle = [derive("exp(cos(x - t))", "(-pi, pi]", t=turn).identifiable for turn in ("[0, 2*pi]", "[0, 2*pi)")]
    assert circle == [False, True]
    parabola = derive("exp(-(x - t)**2/(2*t**2))", LINE, t=HALF_LINE)
    [constraint] = parabola.constraints
    assert (parabola.kind, parabola.identifiable, parabola.in_parameters(constraint)) == ("curved", True, 0)
    assert constraint.subs(at_eta(parabola, 1, -1)) != 0
    assert parabola.in_parameters(parabola.mean_T[1]) == 2 * parabola.parameters[0] ** 2


def test_from_statistics_keeps_the_statistics_as_chosen():
    x = sp.Symbol("x", positive=True)
    family = symfam.from_statistics([2 * x, sp.log(x)], x, h=1 / x)
    assert (family.T, family.h, family.eta) == ((2 * x, sp.log(x)), 1 / x, family.parameters)
    assert number(family.A, at_eta(family, -1, 3)) == pytest.approx(math.log(2 / 2**3))
    with pytest.raises(symfam.InputError, match="Only 1 of the 2"):
        symfam.from_statistics(["x", "x**2"], {"x": "{0, 1}"})


def test_a_family_pickles_with_its_unevaluated_sum(catalog_family):
    family = catalog_family("conway-maxwell-poisson")
    assert pickle.loads(pickle.dumps(family)).cov_T == family.cov_T


def test_an_autoregression_whose_natural_space_has_a_cubic_boundary():
    """Each conditional law is normal with variance one, so the mass is (2 pi)^(3/2), and E x2 = r^2 m."""
    family = symfam.derive("exp(-((x0 - m)^2 + (x1 - r x0)^2 + (x2 - r x1)^2)/2)", "x0, x1, x2 in real")
    member = dict(zip(family.parameters, (2, 3), strict=True))
    assert float(family.log_mass.subs(member)) == pytest.approx(float(3 * sp.log(2 * sp.pi) / 2))
    assert family.mean[2].subs(member) == 18


@pytest.mark.parametrize(
    ("density", "variables", "inside", "mass", "outside"),
    [
        # B(2, 2) gamma(5), in the sum s and the share x / s.
        ("(x + y)^a (x y)^b exp(-c*(x + y))", "x, y > 0", (1, 1, 1), 4, (-4, 1, 1)),
        # Twice the variance of a gamma of shape 2.
        ("|x - y|^a (x y)^b exp(-c*(x + y))", "x, y > 0", (2, 1, 1), 4, (-1, 1, 1)),
        ("(x + y + z)^a (x y z)^b exp(-c*(x + y + z))", "x, y, z > 0", (1, 1, 1), 6, (-6, 1, 1)),
        # x and y - x are independent gammas, with the rates 1 + c and 1.
        ("x^a (y - x)^b y exp(-y - c x)", ["x > 0", "y > x"], (0, 0, 1), 3 / 4, (0, 0, -1)),
        ("x^a (y - x) exp(-b y - c x)", ["y > 0", "0 < x < y"], (2, 3, -2), 2 / 9, (2, 3, -3)),
    ],
)
def test_homogeneous_terms_on_a_cone(density, variables, inside, mass, outside):
    family = symfam.derive(density, variables, ["a", "b", "c"])
    member, beyond = (dict(zip(family.parameters, values, strict=True)) for values in (inside, outside))
    assert family.proved
    assert not family.A.has(sp.Integral)
    assert float(sp.exp(family.log_mass.subs(member))) == pytest.approx(mass)
    assert family.parameter_space.subs(member)
    assert not family.parameter_space.subs(beyond)


def test_an_inner_rate_that_is_smallest_inside_the_outer_range():
    family = symfam.derive("exp(-a x^2 - b y^2 - c x^2 y^2)", "x, y in real")
    # Along either axis a zero coefficient leaves 1 / |t|, whose integral diverges.
    for values, finite in {(1, 1, 1): True, (1, 1, 0): True, (1, 0, 1): False, (0, 1, 1): False}.items():
        assert bool(family.parameter_space.subs(dict(zip(family.parameters, values, strict=True)))) == finite
    mass = mpmath.quad(lambda x: mpmath.exp(-x * x) * mpmath.sqrt(mpmath.pi / (1 + x * x)), [-mpmath.inf, mpmath.inf])
    assert float(sp.exp(family.log_mass.subs(dict.fromkeys(family.parameters, 1)))) == pytest.approx(float(mass))


def test_a_wedge_whose_inner_rate_has_either_sign():
    family = symfam.derive("exp(-a x - b y)", ["x > 0", "x < y < 2 x"], ["a", "b"])
    for (a, b), mass in {(3, -1): sp.S.Half, (-1, 2): sp.Rational(1, 3), (2, 0): sp.Rational(1, 4)}.items():
        assert sp.exp(family.log_mass.subs(dict(zip(family.parameters, (a, b), strict=True)))) == mass
    assert not family.parameter_space.subs(dict(zip(family.parameters, (2, -1), strict=True)))


@pytest.mark.parametrize(
    ("density", "variables", "member", "mass"),
    [
        ("exp(-|x| + (a + b y) x^2)", ["x in R", "y in {0, 1}"], (-1, 1), 3.0912827215),
        ("exp((a + b y) x)/x^2", ["x in 1..oo", "y in {-1, 1}"], (-1, 1), 1.7851466487),
        ("exp((a + b y) x)/(1 + x)^2", ["x > 0", "y in {0, 1}"], (0, -1), 1.4036526377),
    ],
)
def test_one_label_on_the_boundary_and_the_other_inside(density, variables, member, mass):
    """The masses are by mpmath, for each label apart."""
    family = symfam.derive(density, variables, ["a", "b"])
    at = dict(zip(family.parameters, member, strict=True))
    assert family.parameter_space.subs(at)
    assert float(sp.exp(family.log_mass.subs(at)).evalf()) == pytest.approx(mass)


def test_labels_with_boundaries_of_their_own_have_code():
    code = symfam.derive("exp((a + b y) x)/x^2", ["x in 1..oo", "y in {-1, 1}"], ["a", "b"]).numeric()
    assert code.log_partition([-1, 1]) == pytest.approx(float(sp.log(1.7851466487)))
