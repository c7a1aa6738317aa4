"""The prover proves what a textbook takes for granted, and nothing that is false.

SYMFAM_RANDOM_CLAIMS sets how many random expressions are held against mpmath.
"""

import os
import random
from contextlib import suppress

import mpmath
import pytest
import sympy as sp

from symfam.algebra.claims import Proved, Refuted, Unknown, accepted, presume, recording, tentatively
from symfam.algebra.domains import Finite, Integers, Reals, Space, symbol_on
from symfam.algebra.regions.region import Region
from symfam.algebra.steps import say
from symfam.reading import read

pytestmark = pytest.mark.in_balls

LINE, POSITIVE, UNIT, COUNTS = "(-oo, oo)", "(0, oo)", "(0, 1)", "0..oo"


def stated(text, domains):
    density = read(text, domains, {})
    return density.expression, Region(density.space)


@pytest.mark.parametrize(
    ("text", "domains"),
    [
        ("sin(x)^2 + cos(x)^2 - 1", {"x": LINE}),
        ("cos(2x - y) - cos(2x) cos(y) - 2 sin(x) cos(x) sin(y)", {"x, y": LINE}),
        ("cosh(x) + sinh(x) - exp(x)", {"x": LINE}),
        ("log(x - x^2) - log(x) - log(1 - x)", {"x": UNIT}),
        ("log(exp(2x) - 1) - log(exp(x) - 1) - log(exp(x) + 1)", {"x": POSITIVE}),
        ("log(sqrt(1 + x^2) + x) + log(sqrt(1 + x^2) - x)", {"x": LINE}),
        ("sqrt(x y) - sqrt(-x) sqrt(-y)", {"x, y": "(-oo, 0)"}),
        ("gamma(x + 2) - x (x + 1) gamma(x)", {"x": POSITIVE}),
        ("gamma(t) gamma(1 - t) - pi/sin(pi t)", {"t": UNIT}),
        ("gamma(2a) sqrt(pi) - 2^(2a - 1) gamma(a) gamma(a + 1/2)", {"a": POSITIVE}),
        ("LambertW(-m exp(-m)) + m", {"m": UNIT}),
        ("asin(sin(x)) - x", {"x": UNIT}),
        ("x^2 - x", {"x": "{0, 1}"}),
        ("Mod(x, 2)^2 - Mod(x, 2)", {"x": COUNTS}),
        ("(-1)^x - 1 + 2 Mod(x, 2)", {"x": COUNTS}),
        ("max(x, y) + min(x, y) - x - y", {"x, y": LINE}),
        ("[x < 3] + [x >= 3] - 1", {"x": COUNTS}),
    ],
)
def test_identities_are_proved(text, domains):
    expr, region = stated(text, domains)
    assert region.zero(expr) == Proved()


@pytest.mark.parametrize(
    ("text", "domains"),
    [
        ("floor(x/10^6)", {"x": COUNTS}),
        ("exp(-(10^6 (x - 10^6))^2)", {"x": POSITIVE}),
        ("[x == 123456]", {"x": COUNTS}),
        ("[Mod(x, 10^6) == 999999]", {"x": COUNTS}),
        ("[1234 < x < 1234.000001]", {"x": POSITIVE}),
        ("[x < 10^-9]", {"x": UNIT}),
        ("max(x - 10^6, 0) max(10^-6 - y, 0)", {"x, y": POSITIVE}),
        ("Phi(x) - 1", {"x": "(30, oo)"}),
        ("asin(sin(x/1000)) - x/1000", {"x": POSITIVE}),
        ("LambertW(-m exp(-m)) + m", {"m": "(0, 1.00001)"}),
    ],
)
def test_what_vanishes_at_ordinary_points_only_is_refuted(text, domains):
    expr, region = stated(text, domains)
    assert not region.vanishes(expr)
    assert isinstance(region.zero(expr), Refuted)


@pytest.mark.parametrize(
    ("text", "domains"),
    [
        ("1 - p - q", {"p": UNIT, "q": "(0, 1 - p)"}),
        ("x^2 + x y + y^2", {"x, y": LINE}),
        ("x^4 - 3x + 3", {"x": LINE}),
        ("exp(x) - 1 - x", {"x": LINE}),
        ("(exp(a) - 1)/a", {"a": LINE}),
        ("x - log(1 + x)", {"x": POSITIVE}),
        ("log(1 + exp(x)) - x", {"x": LINE}),
        ("1 - x^a", {"x": UNIT, "a": POSITIVE}),
        ("sqrt(1 + x^2) - x", {"x": LINE}),
        ("sqrt(a + x^2) + x", {"x": LINE, "a": POSITIVE}),
        ("1 - x/sqrt(a + b + x^2)", {"x": LINE, "a, b": POSITIVE}),
        ("1 + a cos(x)", {"x": LINE, "a": "(-1, 1)"}),
        ("x - sin(x)", {"x": POSITIVE}),
        ("0.22 + sin(x)/x", {"x": POSITIVE}),
        ("erf(b) - erf(a)", {"a": LINE, "b": "(a, oo)"}),
        ("1 + s tanh(h)", {"s": "{-1, 1}", "h": LINE}),
    ],
)
def test_inequalities_are_proved(text, domains):
    expr, region = stated(text, domains)
    assert region.signs(expr) == {1}


@pytest.mark.parametrize(
    "text", ["0.217 + sin(x)/x", "1 - 1.0001 exp(-(10^5 (x - 10^5))^2)", "1 - x/10^20", "(x - 777)^2 - 10^-12"]
)
def test_a_small_or_distant_negative_part_is_found(text):
    expr, region = stated(text, {"x": POSITIVE})
    assert isinstance(region.among(expr, frozenset({0, 1})), Refuted)


def test_a_null_set_counts_only_when_asked_for():
    expr, region = stated("1 + cos(x)", {"x": "(0, 7)"})
    assert (region.signs(expr), region.everywhere.signs(expr)) == ({1}, {0, 1})


def test_a_true_identity_that_no_rule_knows_is_supported_and_not_proved():
    expr, region = stated("atan(x) + atan(1/x) - pi/2", {"x": POSITIVE})
    assert region.zero(expr) == Unknown(supported=True)


def test_evidence_is_used_only_where_it_goes_on_record():
    claim, answer = say("it holds"), Unknown(supported=True)
    assert not accepted(answer, claim)
    with recording() as unproved:
        assert not accepted(Unknown(supported=False), claim)
        assert tentatively(lambda: presume(say("a discarded step holds")) and None) is None
        assert accepted(answer, claim)
    assert unproved == [claim]


S = sp.S
DOMAINS = [
    *(Reals(), Reals(S(0)), Reals(S(0), S(1)), Reals(S(-1), S(1), False, False), Reals(S(1), sp.oo, False)),
    *(Reals(S(0), 2 * sp.pi, False, False), Reals(-sp.oo, S(0)), Integers(S(0)), Integers(S(-2), S(3))),
    Finite((S(-1), S(1))),
]
NUMBERS = [S(1), S(2), S(-1), S(3), S.Half, -S.Half, sp.pi, sp.pi / 2, S(40)]
UNARY = [
    *(sp.exp, sp.log, sp.sqrt, sp.sin, sp.cos, sp.tan, sp.tanh, sp.cosh, sp.atan, sp.asin, sp.erf, sp.erfc, sp.gamma),
    *(sp.Abs, sp.floor, sp.ceiling, sp.sign, sp.cbrt, sp.asinh, sp.LambertW, sp.factorial),
    *(lambda u: u**2, lambda u: 1 / u, lambda u: -u, lambda u: sp.Mod(u, 2), lambda u: sp.cos(sp.pi * u)),
]
BINARY = [
    *[sp.Add, sp.Mul, lambda u, v: u - v] * 4,
    *(sp.Pow, sp.Max, sp.Min, lambda u, v: u / v, sp.binomial),
    *(lambda u, v: sp.Piecewise((u, u > v), (v - 1, True)), lambda u, v: sp.Piecewise((1, sp.Eq(u, v)), (v, True))),
]

# Each is zero for some values, and not for all.
NEAR_IDENTITIES = [
    *(
        lambda u, v, f=f, g=g: f(g(u), evaluate=False) - u
        for f, g in [(sp.asin, sp.sin), (sp.acos, sp.cos), (sp.atan, sp.tan)]
    ),
    lambda u, v: sp.LambertW(u * sp.exp(u)) - u,
    lambda u, v: sp.sqrt(sp.expand((u + v) ** 2)) - u - v,
    lambda u, v: sp.log(u**2 * v**2) - 2 * sp.log(u * v),
    lambda u, v: (u**2) ** v - u ** (2 * v),
    lambda u, v: sp.floor(u + v) - sp.floor(u) - sp.floor(v),
    lambda u, v: sp.atan2(sp.sin(u) * v, sp.cos(u) * v) - u,
    lambda u, v: sp.sqrt(1 - sp.cos(u) ** 2) - sp.sin(u),
    lambda u, v: sp.sign(u) * sp.sign(v) - sp.sign(u + v),
    lambda u, v: sp.binomial(u, v) - sp.binomial(u, u - v),
    lambda u, v: u / sp.gamma(u + 1) - v / sp.gamma(v),
    lambda u, v: u**v * u ** (1 - v) - u + 0**v,
]


def random_expression(rng, leaves, depth):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(leaves * 5 + NUMBERS)
    head, count = (rng.choice(UNARY), 1) if rng.random() < 0.45 else (rng.choice(BINARY), 2)
    arguments = [random_expression(rng, leaves, depth - 1) for _ in range(count)]
    if all(argument.is_number for argument in arguments):
        return arguments[0]
    try:
        return head(*arguments)
    except (TypeError, ValueError):
        return arguments[0]


def random_point(rng, domain, special):
    if isinstance(domain, Finite):
        return rng.choice(domain.values)
    scattered = sp.Rational(rng.randint(-99999, 99999), 10007) * rng.choice([S(1), S(1) / 10, S(1) / 200])
    value = rng.choice([S(0), S(1), S(-1), S(2), sp.pi, 2 * sp.pi]) if special else scattered
    value = sp.floor(value) if domain.discrete else value
    return value if domain.contains(value) else None


def certain_sign(expr):
    """By SymPy and mpmath, where every part is real and moderate."""
    values = [part.evalf(40, maxn=120) for part in sp.preorder_traversal(expr) if isinstance(part, sp.Expr)]
    if not all(value.is_real and value.is_Number and abs(value) < 1e4 for value in values):
        return None
    return 0 if expr == 0 else int(mpmath.sign(values[0])) if abs(values[0]) > 1e-25 else None


def value_at(expr, point):
    """From the inside out, so that a part with no real value is noticed before SymPy simplifies it away."""
    if expr.is_Atom:
        return point.get(expr, expr)
    if isinstance(expr, sp.Piecewise):
        return next(value_at(value, point) for value, condition in expr.args if value_at(condition, point))
    value = expr.func(*(value_at(argument, point) for argument in expr.args))
    if isinstance(value, sp.Expr) and not ((number := value.evalf(20)).is_real and abs(number) < 200):
        raise ValueError
    return value


@pytest.mark.parametrize("seed", range(int(os.environ.get("SYMFAM_RANDOM_CLAIMS", 100))))
def test_no_point_has_a_sign_that_was_ruled_out(seed):
    rng = random.Random(seed)
    entries = [(symbol_on(name, domain), domain) for name, domain in zip("xy", rng.choices(DOMAINS, k=2), strict=True)]
    symbols = [symbol for symbol, _ in entries]
    expr, given = (random_expression(rng, symbols[: rng.choice((1, 2))], depth) for depth in (3, 2))
    if rng.random() < 0.4:
        with suppress(TypeError, ValueError):
            expr = rng.choice(NEAR_IDENTITIES)(*(random_expression(rng, symbols, 1) for _ in range(2)))
    if sp.Tuple(expr, given).has(sp.I, sp.nan, sp.zoo, sp.oo, -sp.oo) or given.is_real is False:
        expr = given = symbols[0]
    conditioned, everywhere = rng.random() < 0.3 and not given.is_number, rng.random() < 0.5
    region = Region(Space(tuple(entries), sp.Gt(given, 0, evaluate=False) if conditioned else sp.true))
    allowed = (region.everywhere if everywhere else region).signs(expr)
    for trial in range(24 if len(allowed) < 3 else 0):
        point = {symbol: random_point(rng, domain, everywhere and trial % 2) for symbol, domain in entries}
        try:
            inside = None not in point.values() and (not conditioned or certain_sign(value_at(given, point)) == 1)
            found = certain_sign(value_at(expr, point)) if inside else None
        except (TypeError, ValueError, ZeroDivisionError):
            continue
        assert found is None or found in allowed, f"{expr} at {point}, on {region.space}"


def test_a_hard_fact_leaves_effort_for_an_easy_claim():
    _, region = stated("m t", {"m": "2..oo", "t": POSITIVE})
    m, t = region.space.symbols
    bounded = region.where(sp.log(t) <= m * sp.log(m - 1) - m * sp.log(m) - sp.log(m - 1))
    assert isinstance(bounded.zero(sp.exp(sp.log(t), evaluate=False) - t), Proved)
