"""Densities on which agreement at ordinary points misleads, and what is said of claims that rest on evidence."""

import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import special, stats
from sympy import stats as random_variables

import symfam
from symfam.cli import main

LINE, SQUARE, QUADRANT = "x in (-oo, oo)", ["0 < x < 1", "0 < y < 1"], ["x > 0", "y > 0"]
A, B = "a in (-oo, oo)", "b in (-oo, oo)"


def _bessel_share(n):
    k = np.arange(n + 1)
    return np.exp(special.logsumexp(2 * k * np.log(n) - 2 * special.gammaln(k + 1)) - 2 * n) / special.i0e(2 * n)


def log_mass(family, **values):
    return float(
        family.log_mass.subs({s: sp.nsimplify(values[s.name]) for s in family.log_mass.free_symbols}).evalf(15)
    )


@pytest.mark.parametrize(
    ("density", "variable", "parameter", "at", "mass"),
    [
        ("exp(-(x - a)^2/2)/sqrt(2 pi)", "-40 < x < 40", A, 41, stats.norm.cdf(-1)),
        ("exp(-(x - a)^2/2)/sqrt(2 pi) Phi(x + 12)", LINE, A, -12, 0.5),
        ("a^x exp(-a)/x! * (1 + [x > 300])", "x in 0..oo", "a > 0", 300, 1 + stats.poisson.sf(300, 300)),
        ("a^x exp(-a)/x!", "x in 0..400", "a > 0", 410, stats.poisson.cdf(400, 410)),
        ("a^x/(x!^2 I0(2 sqrt(a)))", "x in 0..2000", "a > 0", 4 * 10**6, _bessel_share(2000)),
        ("exp(-(x - a)^2/2)/sqrt(2 pi) * (1 + 3 [x < 22])", LINE, A, 22, 2.5),
        ("a exp(-a x) (1 + [x < 10^-9])", "x > 0", "a > 0", 10**9, 2 - math.exp(-1)),
        ("a (1 - a)^x (1 - [x == 2000]/2)", "x in 0..oo", "0 < a < 1", 0.001, 1 - 0.0005 * 0.999**2000),
    ],
)
def test_a_distant_change_to_a_normalized_density_is_seen(density, variable, parameter, at, mass):
    family = symfam.derive(density, variable, parameter)
    assert not family.normalized
    assert log_mass(family, a=at) == pytest.approx(math.log(mass), rel=1e-8)


@pytest.mark.parametrize(
    ("arguments", "kind", "order"),
    [
        (("exp(a x + b floor(x/10^5))", "x in 0..oo", ["a < 0", "b < 0"]), "full", 2),
        (("exp(a x + b tanh(x))", "x > 400", ["a < 0", B]), "full", 2),
        (("exp(a x + b [x == 77777])", "x in 0..oo", ["a < 0", B]), "full", 2),
        (("exp(-a x - max(b - 900, 0) x^2)", "x > 0", ["a > 0", "b > 0"]), "full", 2),
        (("exp(-a x - b (x + max(c - 500, 0) x^2))", "0 < x < 1", ["a > 0", "b > 0"], "c > 0"), "full", 2),
        (("exp(-a b x - (a b x)^2)", "x > 0", ["a > 0", "b > 0"]), "curved", 2),
        (("exp(-a x) [x > a - 5000]", "x > 0", "a > 0"), "support-varies", None),
        (("exp(-a x) [x + a > 0]", "x > 0", "a > 0"), "full", 1),
    ],
)
def test_the_verdict_holds_beyond_ordinary_points(arguments, kind, order):
    verdict = symfam.check(*arguments)
    assert (verdict.kind, verdict.order, verdict.proved) == (kind, order, True)


@pytest.mark.parametrize(
    "density",
    [
        "(0.21 + sin(x)/x) exp(-a x)",
        "(1 - x/10^9) exp(-a x)",
        "(1 - [a > 10^4] x) exp(-a x)",
        "exp(-a x sqrt(10^5 - x))",
    ],
)
def test_a_density_that_fails_only_far_out_is_refused(density):
    with pytest.raises(symfam.InvalidDensity, match=r"negative|undefined"):
        symfam.check(density, "x > 0", "a > 0")


@pytest.mark.parametrize(
    ("exponent", "parameters", "identifiable"),
    [
        ("min(a, 10^5) x", "a > 0", False),
        ("(a + 3 exp(-(a - 400)^2)) x", "a > 0", False),
        ("a x + a b x^2", [A, B], False),
        ("a cos(x) cos(b) + a sin(x) sin(b)", ["a >= 0", "0 <= b < 2 pi"], False),
        ("a cos(x) cos(b) + a sin(x) sin(b)", ["a > 0", "0 <= b < 2 pi"], True),
        ("(a + exp(a) + a^3) x", A, True),
        ("a x + a b x^2", ["a > 0", B], True),
    ],
)
def test_identifiability_counts_every_member(exponent, parameters, identifiable):
    assert symfam.derive(f"exp({exponent})", "0 < x < 1", parameters).identifiable is identifiable


@pytest.mark.parametrize(
    ("density", "variables", "edge", "side"),
    [
        ("abs(x^5 - x - 1)^a", "0 < x < 2", -1, 1),
        ("abs(x - cos(x))^a", "0 < x < 1", -1, 1),
        ("(x^6 - 2x^4 - 2x^3 + x^2 + 2x + 1)^a", "0 < x < 2", -0.5, 1),
        ("(1 + cos(x))^a", "0 < x < 7", -0.5, 1),
        ("(x + y)^a exp(-x - y)", QUADRANT, -2, 1),
        ("(x^2 + y^3)^a", SQUARE, sp.Rational(-5, 6), 1),
        ("((x - 1/2)^2 + y^4)^a", ["-1 < x < 1", "-1 < y < 1"], -0.75, 1),
        ("abs(x - y)^a exp(-x y)", SQUARE, -1, 1),
        ("(1 - x y)^a", SQUARE, -2, 1),
        ("y^a", ["0 < x < 1", "x/2 < y < 1"], -2, 1),
        ("x^a sin(x)^2", "x > 1", -1, -1),
        ("(x + y)^a", ["x in 1..oo", "y in 1..oo"], -2, -1),
    ],
)
def test_the_natural_space_ends_where_a_singularity_stops_being_integrable(density, variables, edge, side):
    family = symfam.derive(density, variables, A, timeout=300)  # The cusps take much of the default.
    values = (sp.nsimplify(edge) + sp.Rational(step * side, 1000) for step in (1, 0, -1))
    assert [bool(family.parameter_space.subs(family.parameters[0], v)) for v in values] == [True, False, False]
    assert family.proved


@pytest.mark.parametrize(
    ("density", "variables"), [("exp(a x)/(x^2 + y^2)", SQUARE), ("exp(a x)/(x^5 - x - 1)^2", "0 < x < 2")]
)
@pytest.mark.parametrize("call", [symfam.check, symfam.derive])
def test_a_density_with_a_pole_that_no_member_overcomes_is_refused(call, density, variables):
    with pytest.raises(symfam.InvalidDensity, match="not integrable"):
        call(density, variables, A)


def test_endless_singularities_leave_the_natural_space_undecided():
    with pytest.raises(symfam.Undecided, match="zeros of"):
        symfam.derive("abs(sin(x))^a exp(-x)", "x > 0", A)


def test_a_wave_that_dies_away_is_not_taken_for_a_constant():
    with pytest.raises(symfam.Undecided, match="growth"):
        symfam.derive("x^a (sin(x + 1/x) - sin(x))^2", "x > 1", A)


def test_a_face_on_which_the_inner_integral_has_no_formula_is_integrated_again():
    family = symfam.derive("exp(a x/y)", SQUARE, A)
    assert family.A.subs(family.natural[0], 0) == 0


def test_a_mean_is_infinite_on_a_boundary_for_which_A_has_no_formula():
    family = symfam.derive("exp(a x)/(1 + x^2)", "x > 0", A)
    assert family.mean.subs(family.parameters[0], 0) == sp.oo


@pytest.mark.parametrize("case", ["x == 0 and y == 0", "x + y <= 0", "max(x, y) <= 0", "not (x > 0 or y > 0)"])
def test_a_point_mass_in_two_variables_is_refused(case):
    with pytest.raises(symfam.Undecided, match="x = 0, y = 0"):
        symfam.derive(f"where({case}, p, exp(-a x - a y))", ["x >= 0", "y >= 0"], ["0 < p < 1", "a > 0"])


def test_the_double_poisson_and_double_binomial_as_published():
    poisson = "sqrt(phi) exp(-phi mu) (exp(-x) x^x/x!) (exp(1) mu/x)^(phi x)"
    code = symfam.derive(poisson, "x in 0..oo", ["mu > 0", "phi > 0"]).numeric()
    assert code.pmf([0, 1, 5], mu=2.5, phi=1) == pytest.approx(stats.poisson.pmf([0, 1, 5], 2.5), rel=1e-10)

    binomial = "binomial(n, x) (p^x (1 - p)^(n - x))^phi ((x/n)^x (1 - x/n)^(n - x))^(1 - phi)"
    code = symfam.derive(binomial, "x in 0..n", ["0 < p < 1", "phi > 0"], "n in 1..oo").numeric()
    x = np.arange(7)
    weights = stats.binom.pmf(x, 6, 0.3) ** 0.4 * stats.binom.pmf(x, 6, x / 6) ** 0.6
    assert code.pmf(x, p=0.3, phi=0.4, n=6) == pytest.approx(weights / weights.sum(), rel=1e-10)


def test_zero_times_its_logarithm_is_zero_on_counts():
    code, x = symfam.derive("exp(-a x log(x))", "x in 0..oo", "a > 0").numeric(), np.arange(60)
    weights = np.exp(-special.xlogy(x, x))
    assert code.pmf(x[:3], a=1) == pytest.approx(weights[:3] / weights.sum(), rel=1e-10)


NORMAL, MASS = "exp(-(x - a)^2/2)/sqrt(2 pi)", "Phi(-a)"


@pytest.mark.parametrize(
    ("density", "domain", "point"),
    [
        (f"{MASS} if x == 0 else {NORMAL}", "x >= 0", "0"),
        (f"{NORMAL} if x > 0 else {MASS}", "x >= 0", "0"),
        (f"[x <= 0] {MASS} + [x > 0] {NORMAL}", "x >= 0", "0"),
        (f"({NORMAL})^[x > 0] {MASS}^(1 - [x > 0])", "x >= 0", "0"),
        (f"Heaviside(-x) {MASS} + Heaviside(x) {NORMAL}", "x >= 0", "0"),
        (f"0^x {MASS} + {NORMAL}", "x >= 0", "0"),
        (f"(1 - sign(x)^2) {MASS} + {NORMAL}", LINE, "0"),
        (f"[x >= 2] [x <= 2] {MASS} + {NORMAL}", LINE, "2"),
        (f"{NORMAL} if x < 3 else ({NORMAL}/2 if x > 3 else {MASS})", LINE, "3"),
        ("a^(1 - floor(x/5)) exp(-a x)", "0 < x <= 5", "5"),
        ("0.3 if x (1 - x) == 0 else x^a", "0 <= x <= 1", "[01]"),
    ],
)
def test_a_point_mass_is_refused_however_it_is_spelled(density, domain, point):
    with pytest.raises(symfam.SymfamError, match=f"x = {point}, where x is continuous"):
        symfam.derive(density, domain, "a > 0")


@pytest.mark.parametrize(
    ("density", "domain"),
    [
        ("Heaviside(x) exp(-a x)", "x >= 0"),
        ("exp(-a x) if x > 0 else 0", "x >= 0"),
        ("exp(a sign(x) - x^2)", LINE),
        ("([0 <= x <= 1] + 2 [1 <= x <= 2]) exp(-a x)", "0 <= x <= 2"),
        ("(1 if x == 0 else x/(exp(x) - 1)) exp(-a x)", "x >= 0"),
        ("exp(-a floor(x))", "x >= 0"),
    ],
)
def test_a_jump_or_a_removable_singularity_is_no_point_mass(density, domain):
    assert symfam.check(density, domain, "a > 0").kind == "full"


def test_a_threshold_that_may_lie_outside_the_support():
    verdict = symfam.check("a if x > c else 1 - a", "0 < x < 3", "0 < a < 1", "c")
    assert (verdict.kind, verdict.order) == ("full", 1)


def test_a_step_keeps_its_middle_value_at_the_jump():
    family = symfam.derive("exp(a sign(x - 1)) (1 + Heaviside(x - 1))", "0 < x < 2", A)
    [x], [a] = family.variables, family.parameters
    exact = 1.5 / (math.exp(-1) + 2 * math.e)
    assert (family.T[0].subs(x, 1), family.h.subs(x, 1)) == (0, sp.Rational(3, 2))
    assert float(family.pdf.subs({x: 1, a: 1})) == pytest.approx(exact)
    assert family.numeric().logpdf(1.0, 1.0) == pytest.approx(math.log(exact))


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (("\theta exp(-\theta x)", "x > 0"), "theta"),
        (("x^(\nu - 1) exp(-x)", "x > 0"), "nu"),
        (("exp(\rho x)", "0 < x < 1"), "rho"),
        (("exp(-\beta x)", "x > 0"), "beta"),
        (("exp(-tau x)", "x > 0", {"\tau": "(0, oo)"}), "tau"),
        (("exp(-theta x)", "x > 0", "\theta > 0"), "theta"),
    ],
)
def test_a_backslash_lost_to_an_escape_is_named(arguments, name):
    with pytest.raises(symfam.InputError, match=f"Write {name} without the backslash"):
        symfam.check(*arguments)


def test_a_backslash_lost_in_a_spec_file_is_named_and_real_white_space_is_not(tmp_path):
    (path := tmp_path / "rate.toml").write_text('density = "exp(-\\theta x)"\nvariables = { x = "(0, oo)" }\n')
    with pytest.raises(symfam.InputError, match="Write theta"):
        symfam.load(path)
    assert symfam.check("exp(-a\tx) *\nu", "x > 0", ["a > 0", "u > 0"]).order == 1


def test_a_table_of_sympys_is_read():
    a, b = sp.symbols("a b", positive=True)
    table = random_variables.FiniteRV("x", {k: w / (1 + a + b) for k, w in enumerate((1, a, b))})
    assert symfam.check(table).order == 2


@pytest.mark.parametrize(
    ("density", "at"),
    [
        ("exp(-a sqrt(x) - x)", 1.5),
        ("x^a exp(-x)/(1 + x)", 0.3),
        ("x^a erfc(x)", 1.5),
        ("exp(-a x) erfc(x)", 1.5),
        ("exp(-a x) erf(sqrt(x))", 1.5),
        ("x^2 exp(-a x^2) erf(x)", 1.5),
        ("x^a besselk(1/3, 2x)", 1.5),
        ("x exp(-a x^2) I0(x)", 1.5),
        ("x^2 exp(-a x) besseli(3/4, sqrt(x))", 1.5),
        ("x exp(-a x) sin(x)^2", 1.5),
        ("[x < 1] x^a/(1 + x)^(3/2)", 0.3),
    ],
)
def test_kernels_with_a_special_factor_have_proved_closed_forms(density, at):
    family = symfam.derive(density, "x > 0", "a > 0")
    kernel = sp.lambdify(family.variables, family.density.subs(family.parameters[0], at), "mpmath")
    assert family.proved and not family.A.has(sp.Integral)
    assert log_mass(family, a=at) == pytest.approx(float(mpmath.log(mpmath.quad(kernel, [0, 1, 3, 6, 12, 25, 60]))))


def test_every_output_says_what_rests_on_evidence(capsys):
    # Frullani's integral is not in the table.
    density = "exp(-a x) (1 - exp(-x)) / (x log(1 + 1/a))"
    family, claim = symfam.derive(density, "x > 0", "a > 0"), "own normalizer is right"
    assert (family.proved, len(family.unproved)) == (False, 1)
    assert main(["derive", density, "--var", "x > 0", "--param", "a > 0"]) == 0
    outputs = family.unproved[0], repr(family), capsys.readouterr().out, family.to_latex(), family.to_markdown()
    outputs += (family.to_numpy(["mean"]),)
    assert all(claim in " ".join(output.split()) for output in outputs)
    assert claim in family.truncate("(1, 5)").unproved[0]


@pytest.mark.parametrize(
    ("arguments", "members", "others"),
    [
        (("exp(-a |x| + b x)/(1 + x^2)", LINE), [(0, 0), (1, 1)], [(1, 2)]),
        (("exp(-a x + b (-1)^x x) x^(-c)", "x in 1..oo"), [(0, 0, 2)], [(0, 0, 1)]),
        (("exp(-a^2 (a - 1) x)/x^2", "x > 1"), [(0,), (1,)], [(0.5,)]),
        (("exp(-a^2 (a - 1) x) x^(-c)", "x > 1"), [(0, 2), (1, 2)], [(0, 1), (0.5, 2)]),
        (("exp(-a b x)/(x^2 (1 + x)^b)", "x > 1", ["a", "b >= 0"]), [(-1, 0)], [(-1, 1)]),
        (("exp(-(a + b) x) x^a", "x > 0", ["a >= 0", "b >= 0"]), [(1, 0), (0, 1)], [(0, 0)]),
    ],
)
def test_a_parameter_space_is_right_at_its_corners_and_isolated_points(arguments, members, others):
    family = symfam.derive(*arguments)
    for point in members + others:
        values = dict(zip(family.parameters, map(sp.nsimplify, point), strict=True))
        assert bool(family.parameter_space.subs(values)) == (point in members)


def test_setting_a_parameter_keeps_an_isolated_member():
    family = symfam.derive("exp(-a x - b x^2)/x^2", "x > 1", ["a >= 0", "b >= 0"]).given(b="a^2 (a - 1)")
    assert family.numeric().logpdf(2, a=0) == pytest.approx(math.log(1 / 4))
