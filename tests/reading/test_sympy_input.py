"""SymPy expressions and sympy.stats variables."""

import pytest
import scipy.stats
import sympy as sp
from sympy import stats

from symfam.algebra.domains import Finite, Integers, Reals
from symfam.errors import InputError
from symfam.reading import read

x, a = sp.symbols("x a", positive=True)
t, p = sp.symbols("t p")
zero, one = sp.S.Zero, sp.S.One


def in_public(density):
    return density.expression.xreplace(dict(density.public))


def test_floats_become_the_numbers_that_were_typed():
    density = read(0.1 * x ** (1 / 3) * sp.exp(-2.5e-7 * a * x**2.0), x)
    assert in_public(density) == x ** sp.Rational(1, 3) * sp.exp(-a * x**2 / 4_000_000) / 10


@pytest.mark.parametrize(
    ("assumptions", "domain"),
    [
        ({"real": True}, Reals()),
        ({"negative": True}, Reals(-sp.oo, zero)),
        ({"nonnegative": True}, Reals(zero, sp.oo, False)),
        ({"integer": True, "positive": True}, Integers(one, sp.oo)),
    ],
)
def test_assumptions_give_the_domain(assumptions, domain):
    y = sp.Symbol("y", **assumptions)
    density = read(sp.exp(-a * t * y**2), y)
    assert density.variables.entries[0][1] == domain
    assert [symbol.name for symbol in density.undeclared] == ["t"]


def test_a_name_finds_the_callers_symbol():
    density = read(sp.exp(-t * x), {"x": "(0, 1)"}, {"t": t > 2})
    assert set(dict(density.public).values()) == {x, t}
    assert density.parameters.entries[0][1] == Reals(sp.S(2), sp.oo)


def test_an_integer_symbol_takes_the_integers_of_an_interval():
    k = sp.Symbol("k", integer=True)
    assert read(a**k, {k: sp.Interval.Lopen(0, 5)}).variables.entries[0][1] == Integers(one, sp.S(5))


def test_finite_sums_are_written_out_and_a_missing_branch_is_zero():
    i = sp.Symbol("i")
    density = read(sp.Piecewise((sp.Product(x + i * a, (i, 1, 2)), x < 1)), x)
    assert in_public(density) == sp.Piecewise(((x + a) * (x + 2 * a), x < 1), (0, True))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((sp.exp(-a * x), sp.Symbol("x")), "Two different symbols are called x"),
        ((sp.exp(-a * x) * sp.Symbol("a"), x), "Two different symbols are called a"),
        ((sp.exp(-a * t), t), "no domain"),
        ((sp.exp(-a * x), {x: sp.Reals}), "negative values"),
        ((sp.exp(-a * x), {x: x > 0}), "decided by"),
        ((sp.exp(-a * t * x), x, [a]), "t is not declared"),
        ((sp.Function("g")(x) * a, x), "undefined function g"),
        ((sp.exp(sp.I * a * x), x), "no real value"),
        ((sp.oo * x, x), "infinite"),
        ((sp.factorial(10**9, evaluate=False) * x, x), "beyond"),
        ((lambda value: value, x), "must be text"),
        ((2 * stats.Normal("X", t, 1),), "not a single scalar"),
    ],
)
def test_bad_input_is_explained(arguments, words):
    with pytest.raises(InputError, match=words):
        read(*arguments)


n = sp.Symbol("n", integer=True, positive=True)


@pytest.mark.parametrize(
    ("random", "point", "right", "support"),
    [
        (stats.Normal("X", t, p), 2, scipy.stats.norm(3, 0.25).pdf, Reals()),
        (stats.Pareto("X", 1, t), 2, scipy.stats.pareto(3).pdf, Reals(one, sp.oo)),
        (stats.Beta("X", t, p), 0.5, scipy.stats.beta(3, 0.25).pdf, Reals(zero, one)),
        (stats.Poisson("X", t), 2, scipy.stats.poisson(3).pmf, Integers(zero, sp.oo)),
        (stats.Geometric("X", p), 2, scipy.stats.geom(0.25).pmf, Integers(one, sp.oo)),
        (stats.Bernoulli("X", p), 0, scipy.stats.bernoulli(0.25).pmf, Finite((zero, one))),
        (stats.Binomial("X", 2, p), 1, scipy.stats.binom(2, 0.25).pmf, Integers(zero, sp.S(2))),
        (stats.Coin("X", p), 0, scipy.stats.bernoulli(0.75).pmf, Finite((zero, one), ("H", "T"))),
        (stats.Binomial("X", n, p), 2, scipy.stats.binom(5, 0.25).pmf, None),
    ],
)
def test_a_random_variable_brings_its_density_and_support(random, point, right, support):
    density = read(random)
    values = {"X": sp.Rational(point), "t": 3, "p": sp.Rational(1, 4), "n": 5}
    value = density.expression.subs({symbol: values[symbol.name] for symbol in density.space.symbols})
    assert float(value) == pytest.approx(right(point))
    assert density.variables.entries[0][1] == (support or Integers(zero, density.parameters.symbols[0]))


def test_a_random_variable_brings_the_conditions_on_its_parameters():
    assert [domain for _, domain in read(stats.Normal("X", t, p)).parameters.entries] == [Reals(zero, sp.oo), Reals()]
    assert read(stats.Geometric("X", p)).parameters.entries[0][1] == Reals(zero, one)
