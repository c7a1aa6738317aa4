"""Formulas as people type them."""

import numpy as np
import pytest
import sympy as sp
from scipy import special

from symfam.errors import InputError
from symfam.reading import read
from symfam.reading.functions import FUNCTIONS

x, a, b, lam, mu, sigma = sp.symbols("x a b lambda mu sigma", real=True)
pi, exp, sqrt, half = sp.pi, sp.exp, sp.sqrt, sp.S.Half


def formula(text, parameters=("a", "b", "lambda", "mu", "sigma")):
    return read(text, {"x": "(-oo, oo)"}, parameters).expression


def indicator(condition):
    return sp.Piecewise((1, condition), (0, True))


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("x^a", x**a),
        ("2x", 2 * x),
        ("x(1-x)", x * (1 - x)),
        ("x(1-x)^2", x * (1 - x) ** 2),
        ("sin(x)^2", sp.sin(x) ** 2),
        ("a^x(1-a)^(1-x)", a**x * (1 - a) ** (1 - x)),
        ("-x**2", -(x**2)),
        ("a^b^x", a ** (b**x)),
        ("2**-x*a", 2 ** (-x) * a),
        ("a/b/x", a / (b * x)),
        ("a - b - x", a - b - x),
        ("x² + x⁻¹ + eˣ + xᵃ⁻¹", x**2 + 1 / x + exp(x) + x ** (a - 1)),
        ("e^x", exp(x)),
        ("e^{-ax}", exp(-a * x)),
        ("λe^(−λx)", lam * exp(-lam * x)),
        ("λ^x e^-λ / x!", lam**x * exp(-lam) / sp.factorial(x)),
        ("(x - 1)!", sp.factorial(x - 1)),
        ("exp(-|x - μ|/b)", exp(-abs(x - mu) / b)),
        ("2|x| |a|", 2 * abs(x) * abs(a)),
        ("||x| - a|", abs(abs(x) - a)),
        ("ln(x) + ln|a|", sp.log(x) + sp.log(abs(a))),
        ("exp(a cos x)", exp(a * sp.cos(x))),
        ("np.exp(-x) * math.pi * scipy.special.gamma(a) * np.e", sp.E * exp(-x) * pi * sp.gamma(a)),
        ("1/√(2πσ²) exp(−(x−µ)²/(2σ²))", exp(-((x - mu) ** 2) / (2 * sigma**2)) / sqrt(2 * pi * sigma**2)),
        ("b^a/Γ(a) x^(a-1) e^(-b·x)", b**a / sp.gamma(a) * x ** (a - 1) * exp(-b * x)),
        ("√x × a ÷ b", sqrt(x) * a / b),
        ("exp{-½x²}", exp(-half * x**2)),
        ("a[1 + x]^2", a * (1 + x) ** 2),
        ("axexp(-bx)", a * x * exp(-b * x)),
        ("0.1*x + 1e-3 + .5 + 2. + 1_000", x / 10 + sp.Rational(1002501, 1000)),
        ("f(x; a) = a*x", a * x),
        ("x\n  * a\xa0* b", x * a * b),
        ("B(a, b) * C(a, x)", sp.beta(a, b) * sp.binomial(a, x)),
        ("a^(x == 0)", a ** indicator(sp.Eq(x, 0))),
        ("a sin^2(x + cos(x)) ln²(b)", a * sp.sin(x + sp.cos(x)) ** 2 * sp.log(b) ** 2),
        ("b^a/Γ(a)x^(a-1)", b**a / sp.gamma(a) * x ** (a - 1)),
        ("I(x > 0)", indicator(x > 0)),
        ("[x > 0] * a", indicator(x > 0) * a),
        ("1{0 < x ≤ a}", indicator((x > 0) & (x <= a))),
        ("[x in (0, a]]", indicator((x > 0) & (x <= a))),
        ("Piecewise((a, (x < 0) | (x > 1)))", sp.Piecewise((a, (x < 0) | (x > 1)), (0, True))),
        ("np.sinc(x) + sinc(a)", sp.sinc(sp.pi * x) + sp.sinc(a)),
        ("a if x < 0 else b", sp.Piecewise((a, x < 0), (b, True))),
        ("np.where(x < 0, a, b)", sp.Piecewise((a, x < 0), (b, True))),
        ("Sum(a^k x^k, (k, 1, 2))", a * x + a**2 * x**2),
        ("a * x % 2 + x // 2", sp.Mod(a * x, 2) + sp.floor(x / 2)),
    ],
)
def test_a_formula_means_what_was_meant(text, meant):
    assert formula(text) == meant


@pytest.mark.parametrize("name", ["beta", "gamma", "S", "N", "E", "I", "e", "pi", "lambda", "zeta", "O", "ρυθμός"])
def test_a_declared_name_is_a_plain_symbol(name):
    assert formula(f"exp({name}*x)", [name]) == exp(sp.Symbol(name, real=True) * x)


def test_a_function_is_still_called_where_a_symbol_has_its_name():
    alpha, beta = sp.symbols("alpha beta", real=True)
    assert formula("x*beta/beta(alpha, beta)", None) == x * beta / sp.beta(alpha, beta)


def test_labels_stand_as_their_positions():
    density = read("p^(x == 'heads') * (1 - p)^(x != “heads”)", {"x": "{'tails', 'heads'}"})
    (outcome,), (p,) = density.variables.symbols, density.parameters.symbols
    assert density.variables[outcome].labels == ("tails", "heads")
    assert [density.expression.subs(outcome, code) for code in (0, 1)] == [1 - p, p]


@pytest.mark.parametrize(
    "text",
    [
        "1/2x",
        "exp(-x²/2σ²)",
        "x/gamma(a) gamma(b)",
        "e^2x",
        "e^-x²/2",
        "e^-λx",
        "x^2a",
        "√2π",
        "sin 2x",
        "log x^2",
        "x!!",
        "log(a + x)!",
        "(x - a)^+ + b",
        "exp a cos(x)",
    ],
)
def test_two_readings_are_refused(text):
    with pytest.raises(InputError, match="ambiguous"):
        formula(text)


@pytest.mark.parametrize(
    "text", ["a*exp(-ax)", "x^k e^(-bx)", "exp(xt)", "a*b*exp(-ab*x)", "ae^x", "exp(a*x + e*x^2)", "exp(-E*x)"]
)
def test_two_readings_of_a_name_are_refused_where_parameters_are_left_out(text):
    with pytest.raises(InputError, match="ambiguous"):
        formula(text, None)


@pytest.mark.parametrize(
    ("text", "marked", "words"),
    [
        ("x * exq(-a*x)", "exq", "Did you mean exp"),
        ("exp(-lamda*x)", "lamda", "Did you mean lambda"),
        ("exp(-q*x)", "q", "not declared"),
        ("a * exp(-x", "(", "never closed"),
        ("exp(-x))", ")", "closes nothing"),
        ("exp(-x]", "]", "does not match"),
        ("exp(-|x)", "|", "never closed"),
        ("x * * a", "*", "cannot stand here"),
        ("x +", "+", "ends too soon"),
        ("x 2", "2", "operator is missing"),
        ("0,5*x", "0,5*x", "decimal"),
        ("gamma(a, x)", "gamma(a, x)", "takes 1 argument"),
        ("sin^-1(x)", "sin", "needs its argument"),
        ("x * sqrt(-1)", "sqrt(-1)", "no real value"),
        ("a + x/0", "x/0", "no real value"),
        ("x[0]", "[0]", "no index"),
        ("x @ x", "x @ x", "vector or matrix"),
        ("Piecewise((1, x))", "x", "condition"),
        ("__import__('os')", "__import__", "no function"),
        ("x.__class__", ".", "no meaning"),
    ],
)
def test_an_error_points_at_the_place(text, marked, words):
    with pytest.raises(InputError, match=words) as caught:
        formula(text)
    *_, line, marks = str(caught.value).splitlines()
    assert "".join(letter for letter, mark in zip(line, marks, strict=False) if mark == "^") == marked


@pytest.mark.parametrize(
    "text",
    [
        "9**9**9**9",
        "factorial(10**9)",
        "(10^9)!",
        "gamma(10^9 + 1/2)",
        "binomial(10^9, 10^8)",
        "(2*x)**(10**9)",
        "2**(x + 10**9)",
        "exp(10**9 * log(2))",
        "floor(exp(exp(exp(10))))",
        "floor(cosh(cosh(1000)))",
        "1e999999999",
        "9" * 5000,
        "*".join(["10^3000"] * 3),
        "legendre(10^6, x)",
        "(" * 3000 + "x" + ")" * 3000,
        "-" * 3000 + "x",
        "x+" * 30_000 + "x",
    ],
    ids=lambda text: text[:30],
)
def test_past_a_limit_the_text_is_refused(text):
    with pytest.raises(InputError, match=r"digits|beyond|nested|longer"):
        formula(text)


def test_the_limits_leave_room():
    assert formula("1000! * x^(10^9) / 2^1000") == sp.factorial(1000) * x**10**9 / 2**1000
    assert len(formula(" + ".join(f"x^{k}" for k in range(1, 301))).args) == 300


# SciPy's polynomials take only the degree, and its double factorial only whole numbers.
UNLIKE_SCIPY = {"sinc", "factorial2", "hermite", "laguerre", "legendre"}


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() & {*special.__all__, "logaddexp"} - UNLIKE_SCIPY))
def test_a_name_of_scipys_means_what_it_does_there(name):
    count, theirs = FUNCTIONS[name].least, getattr(special, name, np.logaddexp)
    numbers = (3, 2) if name in ("comb", "stirling2") else (*(3, 1.5, 2.5)[: count - 1], 0.25)
    call = read(f"x special.{name}({', '.join(map(str, numbers))})", "x > 0", {}).expression
    value = call.subs(dict.fromkeys(call.free_symbols, 1)).rewrite(sp.erfcinv, sp.erfinv)
    assert complex(value) == pytest.approx(theirs(*numbers), rel=1e-12)


def test_phi_beside_its_distribution_function_is_the_normal_density_unless_it_is_a_symbol():
    cdf = formula("Phi(x)")
    assert formula("φ(x) Φ(x)") == exp(-(x**2) / 2) / sqrt(2 * pi) * cdf
    assert formula("phi(x) Phi(x)", ["phi"]) == sp.Symbol("phi", real=True) * x * cdf
