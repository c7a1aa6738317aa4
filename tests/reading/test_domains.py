"""Domains and declarations."""

import pytest
import sympy as sp

from symfam.algebra.domains import Finite, Integers, Reals
from symfam.errors import InputError
from symfam.reading import read

oo, pi, zero, one = sp.oo, sp.pi, sp.S.Zero, sp.S.One
n = sp.Symbol("n", real=True, integer=True, positive=True)


def space(domain):
    return read("exp(a*x)", {"x": domain}, ["a"], {"n": "1..oo"}).variables


@pytest.mark.parametrize(
    ("meant", "spellings"),
    [
        (Reals(zero, oo), ["(0, oo)", "(0, ∞)", "(0,inf)", "(0, np.inf]", "x > 0", "0 < x", "positive", (0, oo)]),
        (Reals(zero, oo, False), ["[0, oo)", "x ≥ 0", "x in [0, oo)", sp.Interval(0, oo), [0, float("inf")]]),
        (Reals(), ["(-oo, oo)", "(−∞, +∞)", "ℝ", "R", "reals", "-inf < x < inf", sp.Reals]),
        (Reals(zero, one), ["0 < x < 1", "1 > x > 0", "x > 0 and x < 1", "(0., 1.0)", "x > 0 & 2x < 2", (0, 1)]),
        (Reals(-one, one), ["|x| < 1"]),
        (Reals(-pi, pi, True, False), ["(-pi, pi]", "-π < x <= π", sp.Interval.Lopen(-pi, pi)]),
        (Reals(zero, n - 1), ["x > 0 and x + 1 < n"]),
        (Integers(zero, n), ["0..n", "0 ... n", "{0, 1, ..., n}", "{0..n}", "x in 0..oo and x <= n"]),
        (Integers(zero, oo), ["0..oo", "0, 1, 2, …", "ℕ₀", sp.Naturals0, sp.Range(0, oo)]),
        (Integers(), ["-oo..oo", "ℤ", "integers", "{..., -1, 0, 1, ...}", sp.Integers]),
        (Integers(one, sp.S(3)), [range(1, 4), sp.Range(3, 0, -1), "x in 0..oo and 0 < x < 4"]),
        (Finite((one, -one)), ["{1, -1}", "{+1, −1}"]),
        (Finite((zero, one), ("b", "a's")), ["{'b', \"a's\"}", ["b", "a's"]]),
    ],
)
def test_spellings_of_a_domain(meant, spellings):
    for spelling in spellings:
        read_space = space(spelling)
        assert (read_space.entries[0][1], read_space.condition) == (meant, True), spelling


@pytest.mark.parametrize(
    ("domain", "members"),
    [
        ("x != 0", [-2, -1, 0.5, 1, 2, 3, 4]),
        ("(-oo, -1] ∪ (2, 4)", [-2, -1, 3]),
        ("|x| > 1", [-2, 2, 3, 4]),
        ("{0, 2, 4, ...}", [0, 2, 4]),
        ("x in -oo..oo and x != 1", [-2, -1, 0, 2, 3, 4]),
        ("{-2} or 3..oo", [-2, 3, 4]),
        (sp.Range(-1, 10, 2), [-1, 1, 3]),
        (sp.Range(-oo, 4, 3), [-2, 1]),
        (sp.Union(sp.Interval(-2, -1), sp.Interval.open(0, 2)), [-2, -1, 0.5, 1]),
        (sp.Complement(sp.Integers, sp.FiniteSet(0, 2)), [-2, -1, 1, 3, 4]),
        (sp.Complement(sp.Reals, sp.FiniteSet(0)), [-2, -1, 0.5, 1, 2, 3, 4]),
    ],
)
def test_a_domain_with_holes_keeps_its_members(domain, members):
    read_space = space(domain)
    plain = sp.Symbol("x")
    inside = read_space.as_boolean({read_space.symbols[0]: plain})
    assert [value for value in (-2, -1, 0, 0.5, 1, 2, 3, 4) if inside.subs(plain, sp.Rational(value))] == members


@pytest.mark.parametrize(
    ("domain", "words"),
    [
        ("(1, 0)", "no interval"),
        ("(oo, oo)", "no interval"),
        ("3..1", "empty"),
        ("{}", "empty"),
        ("x > 1 and x < 0", "no interval"),
        ("0..2.5", "whole numbers"),
        ("{1, 1}", "twice"),
        ("{0, oo}", "0..oo"),
        ("{'a', 1}", "all labels"),
        ("{heads, tails}", "quotes"),
        ("{0} or (1, 2)", "mixes"),
        ("{1, 2, 4, ...}", "step"),
        ("N", "ambiguous"),
        ([0, 1], "ambiguous"),
        ("postive", "Did you mean positive"),
        ("(0, 1, 2)", "not a domain"),
        ("probability", "real, positive, .* simplex"),
        ("ball(3)", "real, positive, .* simplex"),
        ("n > 0", "nothing of x"),
        ("(0, x)", "not known yet"),
        (3, "needs a domain"),
        (None, "no domain"),
        (sp.Rationals, "not a set"),
    ],
)
def test_a_bad_domain_is_explained(domain, words):
    with pytest.raises(InputError, match=words):
        space(domain)


@pytest.mark.parametrize("given", [list, ", ".join, "; ".join])
def test_declarations_as_text(given):
    variables, parameters = ["k in 0..n", "0 < x < k + 1"], ["a, b > 0", "0 < p < 1", "|q| < 1"]
    density = read("p^k q^x a b", given(variables), given(parameters), "n")
    assert [symbol.name for symbol in density.space.symbols] == ["n", "a", "b", "p", "q", "k", "x"]
    k = density.variables.symbols[0]
    positive = Reals(zero, oo)
    assert [domain for _, domain in density.space.entries] == [
        *(Integers(one, oo), positive, positive, Reals(zero, one), Reals(-one, one)),
        *(Integers(zero, n), Reals(zero, k + 1)),
    ]


def test_parameters_that_are_left_out_come_from_the_formula_and_the_bounds():
    density = read("x^z * b", {"x": "(0, theta)"})
    assert [symbol.name for symbol in density.parameters.symbols] == ["b", "theta", "z"]
    assert density.undeclared == density.parameters.symbols


def test_a_value_takes_the_place_of_a_constant():
    density = read("binomial(n, k) t^k", {"k": "0..n"}, constants={"n": 4})
    (k,), (t,) = density.variables.symbols, density.parameters.symbols
    assert (density.expression, density.variables[k]) == (sp.binomial(4, k) * t**k, Integers(zero, sp.S(4)))
    assert not density.constants.entries


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((None,), "No variable"),
        (({"x": "x > 0"}, ["a", "x"]), "both as a parameter and as a variable"),
        (({"x": "x > 0"}, ["a", "a"]), "twice"),
        (({"x": "x > 0"}, {"a": "(0, b)", "b": "b > 0"}), "b is not known yet"),
        (({"x": "x > 0"}, {"a": "(0, x)"}), "x is not known yet"),
        (({"x": "x > 0"}, {"a b": "(0, 1)"}), "cannot name a symbol"),
        (({"x": "x > 0"}, "b, a real"), "ambiguous"),
        (({"x": "x > 0"}, [3]), "symbol or a name"),
    ],
)
def test_bad_declarations_are_explained(arguments, words):
    with pytest.raises(InputError, match=words):
        read("exp(-a*x)", *arguments)
