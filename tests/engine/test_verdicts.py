"""Verdicts on densities outside the catalog. Each expected answer follows from a short argument by hand."""

import pytest
import sympy as sp
from oracle import HALF_LINE, LINE, UNIT

import symfam

CIRCLE = "(-pi, pi]"


def check(density, domain, constants=None, **parameters):
    return symfam.check(density, domain if isinstance(domain, dict) else {"x": domain}, parameters or None, constants)


@pytest.mark.parametrize(
    ("density", "domain", "parameters", "kind", "order"),
    [
        ("exp(-Max(t*x, (t - 1)*x)/s)", LINE, {"t": UNIT, "s": HALF_LINE}, "full", 2),
        ("w*KroneckerDelta(x, 0) + (1 - w)*p*(1 - p)**x", "0..oo", {"w": UNIT, "p": UNIT}, "full", 2),
        ("w*Heaviside(1 - x) + (1 - w)*Heaviside(x - 1)", "(0, 2)", {"w": UNIT}, "full", 1),
        ("exp(-a*Abs(x - m))", "(5, oo)", {"m": UNIT, "a": HALF_LINE}, "full", 1),
        ("exp(-Abs(x - m))", "-oo..oo", {"m": UNIT}, "full", 1),
        ("exp(-Abs(x - m))", "-oo..oo", {"m": "(0, 3)"}, "curved", 3),
        ("(1 + (-1)**x)*r**x/factorial(x)", "0..oo", {"r": HALF_LINE}, "full", 1),
        ("sqrt(x**2*a**2 + 2*a**2*x + a**2)*exp(-a*x)", HALF_LINE, {"a": HALF_LINE}, "full", 1),
        ("gamma(x + a + 1)/gamma(x + a)/(x + a)*exp(-a*x)", HALF_LINE, {"a": HALF_LINE}, "full", 1),
        ("exp(a*atan((x + t)/(1 - x*t)))", UNIT, {"a": LINE, "t": UNIT}, "full", 1),
        ("Heaviside(x)*x**a*exp(-x)", LINE, {"a": HALF_LINE}, "full", 1),
        ("a**Min(x, 2)*q**x", "0..oo", {"a": HALF_LINE, "q": UNIT}, "full", 2),
        ("x*(t + x)", "0..3", {"t": HALF_LINE}, "curved", 2),
        ("1/(1 + (x - t)**2)", LINE, {"t": "{0, 1, 2}"}, "curved", 2),
        ("exp(-(x - t)**40)", LINE, {"t": LINE}, "curved", 39),
        ("1/(cosh((x - t)**14) + sinh((x - t)**14))", LINE, {"t": LINE}, "curved", 13),
        ("exp(cos(x - t)**9)", CIRCLE, {"t": CIRCLE}, "curved", 10),
        (
            "Piecewise((a, Eq(x, 0)), (9, Eq(x, 1)), (197, Eq(x, 3)), (36, Eq(x, 2)), (27, True))*exp(b*x)",
            "{0, 1, 2, 3, 5}",
            {"a": HALF_LINE, "b": LINE},
            "full",
            2,
        ),
    ],
)
def test_a_disguise_does_not_hide_the_order(density, domain, parameters, kind, order):
    verdict = check(density, domain, **parameters)
    assert (verdict.kind, verdict.order) == (kind, order), verdict.reason


def test_a_table_on_a_symbolic_range_has_an_order_in_its_size():
    verdict = check("binomial(n, x)*beta(x + a, n - x + b)", "0..n", {"n": "1..oo"}, a=HALF_LINE, b=HALF_LINE)
    assert (verdict.kind, str(verdict.order)) == ("curved", "n")


@pytest.mark.parametrize(
    ("density", "domain", "parameters", "fix", "argument"),
    [
        ("(1 + t*x)/2", "(-1, 1)", {"t": "(-1, 1)"}, [], "singular"),
        ("1/(1 + r**2 - 2*r*cos(x))", CIRCLE, {"r": UNIT}, [], "singular"),
        ("(a + b*x)**(x - 1)*exp(-b*x)/factorial(x)", "0..oo", {"a": HALF_LINE, "b": UNIT}, [], "singular"),
        ("x*exp(-s*x**2)*besseli(0, v*x)", HALF_LINE, {"s": HALF_LINE, "v": HALF_LINE}, [("v",)], "Levi-Civita"),
        ("exp(-a*x - Max(0, x - 10**6*b))", HALF_LINE, {"a": HALF_LINE, "b": "(1, 2)"}, [("b",)], "kinks"),
        ("exp(b*x - c*exp(b*x))", HALF_LINE, {"b": HALF_LINE, "c": HALF_LINE}, [("b",)], "different rates"),
        ("gamma(x + a)/gamma(x + 9)*q**x", "0..oo", {"a": HALF_LINE, "q": UNIT}, [("a",)], "negative integer"),
    ],
)
def test_an_infinite_order_comes_with_a_proof(density, domain, parameters, fix, argument):
    verdict = check(density, domain, **parameters)
    assert (verdict.kind, verdict.order, verdict.fix, verdict.proved) == ("not-exponential", None, fix, True)
    assert argument in verdict.reason


def test_without_a_proof_the_verdict_says_so():
    verdict = check("exp(-Abs(x - m))", "-oo..oo", m=LINE)
    assert (verdict.kind, verdict.proved) == ("not-exponential", False)
    assert verdict.unproved == ("the order is infinite",)
    assert "numerical evidence" in repr(verdict)


@pytest.mark.parametrize(
    ("density", "domain", "parameters", "fix"),
    [
        ("exp(-r*x)", "(a, b)", {"a": UNIT, "b": "(1, 2)", "r": LINE}, [("a", "b")]),
        ("exp(-r*x)*Heaviside(x + a)", HALF_LINE, {"a": "(-1/10**8, oo)", "r": HALF_LINE}, [("a",)]),
        ("binomial(n, x)*q**x", "0..oo", {"n": "1..oo", "q": UNIT}, [("n",)]),
        ("Max(0, a - x**2 - y**2)", {"x": LINE, "y": LINE}, {"a": HALF_LINE}, []),
    ],
)
def test_a_moving_support_comes_with_a_true_witness(density, domain, parameters, fix):
    verdict = check(density, domain, **parameters)
    assert (verdict.kind, verdict.fix) == ("support-varies", fix)
    read = verdict.classification.density
    equations, count = verdict.classification.reason.parts, len(read.variables.symbols)
    members = (equations[count : count + len(parameters)], equations[count + len(parameters) :])
    points = [dict(equation.args for equation in (*equations[:count], *member)) for member in members]
    possible = [bool(read.variables.as_boolean().subs(at) and read.expression.subs(at) > 0) for at in points]
    assert possible == [True, False]


def test_derive_raises_with_the_verdict_and_the_way_out():
    with pytest.raises(symfam.NotExponential, match="With k held fixed") as refusal:
        symfam.derive("x**(k - 1)*exp(-r*x**k)", {"x": HALF_LINE}, {"k": HALF_LINE, "r": HALF_LINE})
    assert refusal.value.verdict.fix == [("k",)]


@pytest.mark.parametrize(
    ("density", "domain", "cause"),
    [
        ("((x - 5)**2 - 1/10**6)*exp(-a*x)", HALF_LINE, "At x = 5.* negative"),
        ("(1000 - x)*exp(-a*x)", HALF_LINE, "negative"),
        ("sqrt(x)*exp(-a*x**2)", LINE, "undefined"),
        ("a**x/x", "0..oo", "undefined"),
        ("exp(-a*x)/x", HALF_LINE, "tends to 0"),
        ("1/(x + a)", "1..oo", "tends to oo"),
        ("exp(-a*(x - y)**2)", {"x": LINE, "y": LINE}, "not integrable"),
        ("Heaviside(-x)*exp(-a*x)", HALF_LINE, "zero on the whole"),
    ],
)
def test_an_invalid_density_is_refused_with_the_place(density, domain, cause):
    with pytest.raises(symfam.InvalidDensity, match=cause):
        check(density, domain, a=HALF_LINE)


def test_a_narrow_range_of_integrable_members_is_found():
    simplex = {"x": UNIT, "y": "(0, 1 - x)"}
    assert (
        check("x**a*y**b*(1 - x - y)**(c - 9*a - 9*b - 99)", simplex, c=LINE, a=HALF_LINE, b=HALF_LINE).kind == "full"
    )
    assert check("x**(a - 1001)*(b + x)**(-1/1000)", HALF_LINE, a=LINE, b=HALF_LINE).kind == "not-exponential"


def test_a_point_mass_in_a_continuous_variable_is_not_dropped_in_silence():
    verdict = check("Piecewise((w, Eq(x, 0)), ((1 - w)*r*exp(-r*x), True))", "[0, oo)", w=UNIT, r=HALF_LINE)
    assert verdict.kind == "undecided"
    assert "point mass" in verdict.reason


def test_a_member_that_is_special_cased_is_not_dropped_in_silence():
    assert check("Piecewise((1, Eq(t, 0)), (t*exp(t*x)/(exp(t) - 1), True))", UNIT, t=LINE).kind == "full"
    assert check("Piecewise((2*x, Eq(t, 0)), (exp(t*x), True))", UNIT, t=LINE).kind == "undecided"


def test_results_are_in_the_callers_symbols_and_as_a_textbook_prints_them():
    x, mu, p = sp.Symbol("x", real=True), sp.Symbol("mu", real=True), sp.Symbol("p")
    y, sigma, alpha, beta = sp.symbols("y sigma alpha beta", positive=True)
    normal = symfam.derive(sp.exp(-((x - mu) ** 2) / (2 * sigma**2)) / (sigma * sp.sqrt(2 * sp.pi)), x)
    assert (normal.T, normal.eta) == ((x, x**2), (mu / sigma**2, -1 / (2 * sigma**2)))
    gamma = symfam.derive(beta**alpha * y ** (alpha - 1) * sp.exp(-beta * y) / sp.gamma(alpha), y)
    assert (gamma.T, gamma.eta, gamma.mean) == ((sp.log(y), y), (alpha - 1, -beta), alpha / beta)
    coin = symfam.derive(p**x * (1 - p) ** (1 - x), {x: "{0, 1}"}, {p: UNIT})
    assert (coin.eta, coin.A) == ((sp.log(p / (1 - p)),), sp.log(1 + sp.exp(coin.natural[0])))


@pytest.mark.parametrize(
    ("threshold", "domain", "kind"),
    [
        ("x >= a", "[0, 1)", "support-varies"),
        ("x > a", "(0, 1]", "support-varies"),
        ("x < a", "[3, 4)", "support-varies"),
        ("x^2 <= a", "(4, 9]", "support-varies"),
        ("x >= a", "(0, 1]", "full"),
    ],
)
def test_a_threshold_can_reach_a_count_at_a_closed_end_only(threshold, domain, kind):
    assert check(f"({threshold})*b**x/factorial(x)", "0..oo", a=domain, b=HALF_LINE).kind == kind


@pytest.mark.parametrize("density", ["(x - a)**2/factorial(x)", "exp(-Abs(x - a))"])
def test_a_kink_without_bound_passes_infinitely_many_counts(density):
    assert check(density, "0..oo", a=HALF_LINE).kind == "not-exponential"


@pytest.mark.parametrize(
    ("density", "domain", "constant", "kind"),
    [
        ("exp(-x)*(x > m)", "(c, oo)", "c > 0", "support-varies"),  # The step is idle for c >= 1.
        ("exp(-x)*(x > m)", "(c, oo)", "c > 999/1000", "support-varies"),
        ("exp(m*x)*(x >= c*floor(m))", "0..5", "c", "support-varies"),  # At m = 1, unless c <= 0.
        ("exp(-Abs(x - m))", "(c, oo)", "c > 0", "not-exponential"),
        ("exp(-Abs(x - m)**c)", LINE, "c in {1, 2}", "not-exponential"),  # Normal for c = 2.
        ("(1 + m*x)**c", UNIT, "c in 0..3", "not-exponential"),
        ("exp(-Max(c - 1000, 0)*Abs(x - m))", UNIT, "c > 0", "not-exponential"),
    ],
)
def test_a_negative_verdict_says_when_other_constants_may_overturn_it(density, domain, constant, kind):
    verdict = check(density, domain, constant, m="(0, 1]")
    assert (verdict.kind, verdict.proved) == (kind, True)
    assert "for some values of c" in verdict.reason


@pytest.mark.parametrize("density", ["exp(-Abs(x - m)/c)", "(1 + (x - m)**2/c)**(-(c + 1)/2)"])
def test_a_negative_verdict_holds_for_almost_all_of_an_analytic_constant(density):
    verdict = check(density, LINE, "c > 0", m=LINE)
    assert verdict.kind == "not-exponential"
    assert "some values" not in verdict.reason


@pytest.mark.parametrize(("domain", "m"), [(UNIT, "(9/10, oo)"), ("(100, 101)", LINE)])
def test_a_kink_counts_though_most_members_have_it_outside_the_support(domain, m):
    verdict = check("exp(-Abs(x - m))", domain, m=m)
    assert (verdict.kind, verdict.proved) == ("not-exponential", True)


@pytest.mark.parametrize(
    ("statistic", "domain", "constant", "drops"),
    [
        ("x**2", "0..c", "c in 1..oo", True),  # x^2 = x on {0, 1}.
        ("x**2", "0..c", "c in 2..oo", False),
        ("(x > c)", UNIT, "c > 0", True),
        ("(x > c)", UNIT, "0 < c < 1", False),
        ("Max(c, 0)*x**2", UNIT, "c", True),
    ],
)
def test_a_positive_verdict_says_when_a_constant_lowers_the_order(statistic, domain, constant, drops):
    verdict = check(f"exp(a*x + b*{statistic})", domain, constant, a=LINE, b=LINE)
    assert verdict.order == 2
    assert (
        ("lower at c = " in verdict.reason) == ("lower at $c = " in verdict.to_markdown(sections=["result"])) == drops
    )


def test_a_hinge_does_not_divide_by_its_knot():
    family = symfam.derive("exp(a*Max(x - c, 0) - x**2/2)", "x in real", "a in real", "c in real")
    [x], [c] = family.variables, family.constants
    assert family.eta == family.parameters
    assert family.T[0].subs({x: 3, c: 0}) == 3


@pytest.mark.parametrize(
    ("density", "domain", "m", "constant"),
    [
        ("exp(-(x - m)**c)", UNIT, LINE, "c in {33, 34}"),
        ("exp(-Abs(x - m))", "0..oo", "(0, c)", "c > 1000"),
    ],
)
def test_an_order_that_grows_with_a_constant_is_not_infinite(density, domain, m, constant):
    verdict = check(density, domain, constant, m=m)
    assert verdict.kind == "undecided"
    assert "be finite" in verdict.reason


@pytest.mark.parametrize("polynomial", ["legendre", "hermite", "laguerre", "chebyshevt", "chebyshevu"])
def test_the_degree_of_an_orthogonal_polynomial_may_be_a_constant(polynomial):
    verdict = check(f"exp(a*{polynomial}(n, x))", "(-1, 1)", "n in 1..oo", a=LINE)
    assert (verdict.kind, verdict.order) == ("full", 1)


def test_a_term_that_one_value_of_a_finite_parameter_switches_off_still_has_infinite_order():
    # At a = 2, log(1 - exp(-x/s)) has branch points at 2 pi i s, which move.
    verdict = symfam.check("exp(-x/s) (1 - exp(-x/s))^(a - 1)", "x > 0", ["s > 0", "a in {1, 2}"])
    assert (verdict.kind, verdict.fix) == ("not-exponential", [("s",)])


def test_a_finite_parameter_is_tabulated_beside_a_continuous_one():
    # x and log(1 - exp(-x/s)) for each of the three scales.
    verdict = symfam.check("exp(-x/s) (1 - exp(-x/s))^(a - 1)", "x > 0", ["s in {1, 2, 3}", "a > 0"])
    assert (verdict.kind, verdict.order, verdict.proved) == ("curved", 4, True)


def test_bars_around_a_term_of_one_sign_are_no_kink():
    # The discrete Weibull. With q held, the exponent still has x^b.
    verdict = symfam.check("q^(x^b) - q^((x + 1)^b)", "x in 0..oo", "b > 0", {"q": 0.5})
    assert verdict.kind == "not-exponential"


@pytest.mark.parametrize("stretch", ["(1 + a sign(x - m))^-2", "(1 + a)^(-2 sign(x - m))"])
def test_a_scale_for_each_side_gives_a_statistic_for_each_side(stretch):
    family = symfam.derive(f"exp(-b (x - m)^2 {stretch})", "x in R", ["0 < a < 1", "b > 0"], "m in R")
    (x,), (m,) = family.variables, family.constants
    sides = [sorted(T.subs({m: 1, x: point}) for T in family.T) for point in (-2, 3)]
    assert sides == [[0, 9], [0, 4]]
