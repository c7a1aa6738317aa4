"""What holds for every formula, and for every text."""

import contextlib

import sympy as sp
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from symfam.errors import InputError
from symfam.reading import read

SYMBOLS = sp.symbols("x beta E lambda", real=True)
POINT = dict(zip(SYMBOLS, sp.sympify(["3/7", "5/4", "2/3", "9/11"]), strict=True))


def _combined(parts):
    functions = st.sampled_from([sp.exp, sp.sin, sp.Abs, sp.erf, lambda u: sp.log(1 + u**2), lambda u: -u])
    operators = st.sampled_from(
        [sp.Add, sp.Mul, lambda u, v: u - v, lambda u, v: u / (1 + v**2), lambda u, v: (1 + u**2) ** v]
    )
    return st.one_of(
        st.builds(lambda f, u: f(u), functions, parts),
        st.builds(lambda f, u, v: f(u, v), operators, parts, parts),
        st.builds(lambda u, v: sp.Piecewise((u, SYMBOLS[0] < 1), (v, True)), parts, parts),
    )


LEAVES = st.sampled_from([*SYMBOLS, sp.pi]) | st.fractions(-2, 2, max_denominator=4).map(sp.Rational)
SPELLINGS = [("**", "^"), ("-", "−"), ("*", "·"), ("pi", "π"), ("lambda", "λ"), ("log", "ln"), ("exp", "np.exp")]


@settings(max_examples=150)
@given(st.recursive(LEAVES, _combined, max_leaves=7), st.booleans())
def test_a_printed_formula_reads_back(expression, respelled):
    assume(not expression.has(sp.E))  # SymPy prints it as the symbol E is printed.
    text = str(expression)
    for plain, typed in SPELLINGS * respelled:
        text = text.replace(plain, typed)
    again = read(text, {"x": "(-oo, oo)"}, ["beta", "E", "lambda"]).expression
    got, right = (form.xreplace(POINT).evalf(30) for form in (again, expression))
    assert abs(got - right) <= 1e-20 * (1 + abs(right))


OPERANDS = "x a b e n λ pi oo 0 1 2 0.5 1e3 'u' True exp( log( gamma( Max( Piecewise( Sum( binomial( Eq( sin"
OPERATORS = "( ) ( ) [ ] { } | , + - * / ^ ! ² √ % @ .T .. ... < >= == != in and or not if else"
PIECES = [*OPERANDS.split(), *OPERATORS.split(), " "]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=10).map("".join) | st.text(max_size=8)


@settings(max_examples=400)
@given(TEXTS, TEXTS)
def test_any_text_is_read_or_refused(formula, domain):
    for arguments in ((formula, "x > 0"), ("a*x", {"x": domain}), ("a*x", domain)):
        with contextlib.suppress(InputError):
            density = read(*arguments)
            assert density.expression.free_symbols <= set(density.space.symbols)
            assert not density.expression.atoms(sp.Float)
