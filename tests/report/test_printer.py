import random

import mpmath
import pytest
import sympy as sp
from report_reading import read

from symfam import reading
from symfam.algebra.evaluate.derivatives import BesselKPartial, ZetaPartial
from symfam.report.tex.escaping import latex_text, markdown_text, symbol_tex
from symfam.report.tex.line_breaking import Breaker
from symfam.report.tex.notation import Notation
from symfam.report.tex.printer import Printer
from symfam.report.tex.widths import width

DENSITY = reading.read("x**a * exp(-b*x) * p", {"x": "(0, oo)"}, {"a": "(0, oo)", "b": "(0, oo)", "p": "(0, 1)"})
(x,), (a, b, p) = DENSITY.variables.symbols, DENSITY.parameters.symbols
POINT = {x: sp.Rational(13, 10), a: sp.Rational(7, 9), b: sp.Rational(17, 11), p: sp.Rational(3, 7)}
VALUES = {symbol.name: mpmath.mpf(value.p) / value.q for symbol, value in POINT.items()}


def printer():
    return Printer(Notation(DENSITY))


@pytest.mark.parametrize(
    ("expr", "tex"),
    [
        (1 - p, "1 - p"),
        (x - a, "x - a"),
        (sp.log(1 + sp.exp(a)), r"\log(1 + e^{a})"),
        (sp.log(p / (1 - p)), r"\log \frac{p}{1 - p}"),
        ((a - 1) * sp.log(x), r"(a - 1) \log x"),
        (sp.log(sp.hyper([a], [b], x)), r"\log({}_{1}F_{1}(a; b; x))"),
        (sp.log(x) ** 2, r"(\log x)^{2}"),
        (1 / (b * sp.sqrt(2 * sp.pi)), r"\frac{1}{b \sqrt{2 \pi}}"),
        (a**x / sp.factorial(x), r"\frac{a^{x}}{x!}"),
        (sp.digamma(a) - sp.log(b), r"\psi(a) - \log b"),
        (3 * x / 10**23, r"\frac{3 x}{10^{23}}"),
        ((-a - 1) / b, r"-\frac{a + 1}{b}"),
        (sp.gamma(a / 2 + sp.S.Half), r"\Gamma\!\left(\frac{a + 1}{2}\right)"),
        (1 / (2 * sp.sqrt(2) * b ** sp.Rational(3, 2)), r"\frac{1}{(2 b)^{3/2}}"),
        (a * (sp.log(b) + sp.log(2)) / 2, r"\frac{a}{2} \log(2 b)"),
        (a**2 * x**2 + 2 * a * x + a**2 + 2, "a^{2} x^{2} + 2 a x + a^{2} + 2"),
        (sp.trigamma(a), r"\psi'(a)"),
        (sp.besseli(1, a) / sp.besseli(0, a), r"\frac{I_{1}(a)}{I_{0}(a)}"),
        (sp.erfc(-a / sp.sqrt(2)) / 2, r"\Phi(a)"),
        ((1 + sp.erf(a / sp.sqrt(2))) * b, r"2 b\, \Phi(a)"),
        (sp.beta(a, b), r"\mathrm{B}(a, b)"),
        (sp.loggamma(a), r"\log\Gamma(a)"),
        (ZetaPartial(2, a, 1), r"\zeta''(a)"),
        (BesselKPartial(1, a, b), "K_{a}^{[1]}(b)"),
        (sp.And(a > 1, a <= 2), r"1 < a \le 2"),
        (sp.KroneckerDelta(x, 2), r"\mathbf{1}\{x = 2\}"),
    ],
)
def test_notation_is_conventional(expr, tex):
    assert printer()(expr) == tex


def random_expression(rng, depth):
    if not depth:
        return rng.choice(
            [x, a, b, p, sp.pi, sp.Integer(rng.randint(2, 5)), sp.Rational(rng.randint(-3, 3) or 1, 4), (a - x) / 2]
        )
    u, v = (random_expression(rng, rng.randint(max(depth - 2, 0), depth - 1)) for _ in range(2))
    positive = u if u.is_positive else u**2 + 1
    small = u if abs(u.evalf(subs=POINT)) < 4 else a
    builders = [
        *[lambda: u + v, lambda: u - v, lambda: u * v, lambda: -u * v, lambda: v / positive] * 2,
        lambda: positive ** rng.choice([2, -2, sp.S.Half, -sp.S.Half, sp.Rational(3, 2), a, -x, a - 1, b / 2, -1 / b]),
        lambda: rng.choice([sp.log, sp.sqrt])(positive) * v,
        lambda: rng.choice([sp.exp, sp.sin, sp.cosh, sp.erfc, sp.erf, sp.Abs])(small) * v,
        lambda: (1 + sp.erf(small)) ** rng.choice([1, -1, 2]),
        lambda: rng.choice([sp.gamma, sp.loggamma, sp.factorial, sp.digamma])(a + small**2) ** rng.choice([1, 2, -1]),
        lambda: rng.choice([sp.factorial(x), sp.gamma(a)]) ** -b * v,
    ]
    return rng.choice(builders)()


@pytest.mark.parametrize("seed", range(10))
def test_what_is_printed_reads_back_as_the_same_number(seed):
    rng = random.Random(seed)
    for _ in range(25):
        expr = random_expression(rng, 4)
        expected = pytest.approx(float(expr.evalf(20, subs=POINT)), rel=1e-7, abs=1e-9)
        assert read(printer()(expr), VALUES) == expected, expr
        breaker = Breaker(printer())
        tex, names = " ".join(breaker.pieces(expr, 12)), {}
        while breaker.undefined:
            part = breaker.undefined.pop()
            names[breaker.names[part]] = " ".join(breaker.pieces(part, 12))
        assert read(tex, VALUES | names) == expected, expr


def test_a_long_exponent_is_named_and_broken():
    exponent = sp.Add(*(a**k * x**k / (b + k) for k in range(1, 21)))
    breaker = Breaker(printer())
    assert breaker.pieces(p * sp.exp(exponent), 30) == [r"p e^{Q_{1}(x)}"]
    pieces = breaker.pieces(exponent, 30)
    assert len(pieces) == 20
    assert max(map(width, pieces)) < 30


def test_a_long_product_is_broken_between_its_factors():
    breaker = Breaker(printer())
    product = sp.Mul(*((a + k) ** (x + k) for k in range(1, 15)))
    pieces = breaker.pieces(product, 30)
    assert (len(pieces), breaker.names) == (14, {})
    assert read(" ".join(pieces), VALUES) == pytest.approx(float(product.evalf(subs=POINT)))


def test_the_terms_of_a_polynomial_are_ordered_without_multiplying_out():
    tex = printer()(1 + x * (a + b + p) ** 400 + x**2 * (a + b))
    assert tex.index("x^{2}") < tex.index("^{400}")


def test_an_endless_sum_is_cut_short_and_says_so():
    pieces = Breaker(printer()).pieces(sp.Add(*(sp.exp(k * a) for k in range(1, 801))), 30)
    assert len(pieces) < 30
    assert "800 terms" in pieces[-1]


@pytest.mark.parametrize(
    ("name", "tex"),
    [
        ("sigma_1", r"\sigma_{1}"),
        ("σ₁", r"\sigma_{1}"),
        ("x12", "x_{12}"),
        ("lambda", r"\lambda"),
        ("θ", r"\theta"),
        ("mu_hat", r"\hat{\mu}"),
        ("x_min", r"x_{\mathrm{min}}"),
        ("J_1_2", "J_{1,2}"),
        ("rate_per_day", r"\mathit{rate\_per\_day}"),
        ("größe", r"\textit{gr\"{o}\ss{}e}"),
        (r"\input{a}", r"\textit{\textbackslash{}input\{a\}}"),
    ],
)
def test_names_print_as_meant(name, tex):
    assert symbol_tex(name) == tex


def test_symbols_that_would_look_alike_are_kept_apart():
    names = ["lam", "lambda", "s1", "s_1"]
    density = reading.read("exp(-(lam + lambda + s1 + s_1)*x)", {"x": "(0, oo)"}, dict.fromkeys(names, "(0, oo)"))
    assert len(set(map(Printer(Notation(density)), density.parameters.symbols))) == 4


def test_the_reports_letters_avoid_the_users():
    density = reading.read("exp(-h*T*eta*t)", {"t": "(0, oo)"}, dict.fromkeys(["h", "T", "eta"], "(0, oo)"))
    assert Notation(density).resolve("@h @T @eta @A") == r"g S \xi A"


def test_text_is_escaped():
    assert latex_text("R&D: 5% of a_b") == r"R\&D: 5\% of a\_b"
    assert latex_text("Erdős χ² 中").isascii()
    assert markdown_text("<b>*a*") == r"&lt;b>\*a\*"
