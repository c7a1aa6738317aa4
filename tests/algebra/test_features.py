"""Features are found where they were put, and the algebra of periodic parts holds."""

import numpy as np
import pytest
import sympy as sp
from flint import arb
from hidden_features import COUNTS, POSITIVE, K, X, indicator

from symfam.algebra.analyze.features import clean_period, features, zero_between
from symfam.algebra.analyze.narrow_features import may_hide
from symfam.algebra.analyze.periods import at_phase, bounds, period, waves
from symfam.algebra.evaluate.balls import balls, compiled, evaluate

pytestmark = pytest.mark.in_balls

C = sp.Symbol("c", positive=True)


@pytest.mark.parametrize(
    ("expr", "places"),
    [
        (sp.exp(-(((X - 10**6) * 10**6) ** 2)), [10**6 - sp.Rational(1, 10**6), 10**6]),
        (sp.exp(-((X - C) ** 2)), [776, 777, 778]),
        (indicator(X**5 + X > 1234**5 + 1234), [1234]),
        (sp.exp(-(sp.expand((X - 1000) * (X - 1003) * (X - 1010)) ** 2)), [1000, 1003, 1010]),
        (sp.exp(-(((sp.log(X) - 7) * (sp.log(X) - sp.Rational(7001, 1000))) ** 2)), [sp.exp(7)]),
        (X**2000 * sp.exp(-X), [2000]),
        (1 / (1 + (X / 500) ** 9), [500]),
        (sp.floor(X / 1000), [1000, 2000]),
        (sp.cos(X / C), [777 * sp.pi / 2, 777 * sp.pi]),
    ],
)
def test_features_are_found(expr, places):
    found = features(expr, X, arb(0), arb.pos_inf(), balls({C: 777}))
    assert found == sorted(found)
    for place in map(evaluate, map(sp.S, places)):
        assert any(abs(feature - place) < place * 1e-25 for feature in found)


def test_a_zero_has_the_bits_asked_for():
    root = zero_between(lambda z: z * z - 2, arb(1), arb(-1), arb(2), arb(2), 200)
    assert abs(root - arb(2).sqrt()) < 2.0**-195


@pytest.mark.parametrize(
    ("log_kernel", "space", "hides"),
    [
        (C * sp.log(X) - X**C - 1 / X + sp.log(X) ** 2, POSITIVE, False),
        (-abs(X - C) - sp.log(1 + sp.exp(-X)), POSITIVE, False),
        (C * K - sp.log(sp.factorial(K)) + indicator(sp.Eq(K, 500)), COUNTS, False),
        (-X + sp.exp(-((X - 40) ** 2)), POSITIVE, True),
        (-X + sp.log(1 + sp.exp(X - C)), POSITIVE, True),
        (-X + X**200 * sp.exp(-X), POSITIVE, True),
        (-X + sp.exp(X - 100) - sp.exp(2 * X - 200), POSITIVE, True),
        (-X + sp.exp(-((10**9 * X - 3) ** 2)), POSITIVE, True),
        (-K + sp.floor(K / 1000), COUNTS, True),
    ],
)
def test_only_kernels_that_can_hide_something_are_searched(log_kernel, space, hides):
    assert may_hide(log_kernel, *space.entries[0]) is hides


def random_formula(rng, depth):
    if not depth:
        u = X * sp.Rational(int(rng.integers(1, 9)), 4)
        leaves = [sp.sin(u), sp.cos(u), sp.Mod(u, 3), sp.floor(u), sp.ceiling(u), sp.sinc(u), u, sp.S(-2)]
        return [*leaves, indicator(sp.Mod(u, 2) < 1)][rng.integers(9)]
    a, b = random_formula(rng, depth - 1), random_formula(rng, depth - 1)
    builders = [
        *(lambda: a + b, lambda: a - b, lambda: a * b, lambda: 1 - a, lambda: a**2, lambda: a**3, lambda: abs(a)),
        *(lambda: 1 / (9 + a), lambda: sp.exp(a), lambda: sp.log(1 + a**2), lambda: sp.erfc(a), lambda: sp.cosh(a)),
        *(lambda: sp.Max(a, b), lambda: sp.sqrt(abs(a)), lambda: sp.loggamma(1 + a**2)),
    ]
    return builders[rng.integers(len(builders))]()


@pytest.mark.parametrize("seed", range(60))
def test_bounds_hold_and_do_not_repeat(seed):
    rng = np.random.default_rng(seed)
    expr = random_formula(rng, 2)
    low, high = bounds(expr, (X,))
    assert not waves(sp.Tuple(low, high), X)
    for place in rng.uniform(0, 4, 20) ** 2:
        below, value, above = (evaluate(side, {X: arb(place)}) for side in (low, expr, high))
        assert not below > value
        assert not above < value
        assert not above.is_nan()


@pytest.mark.parametrize(
    ("expr", "x", "expected"),
    [
        (sp.Mod(K, 6) + sp.floor(K / 4), K, 12),
        ((-1) ** K + sp.cos(2 * sp.pi * K / 7), K, 14),
        (sp.floor(2 * K / 3), K, 3),
        (sp.sin(C * X) + sp.cos(2 * C * X / 3), X, 6 * sp.pi / C),
        (sp.cos(K), K, None),
        (sp.cos(X) + sp.floor(X), X, None),
        (sp.floor(sp.sqrt(X)), X, None),
    ],
)
def test_period(expr, x, expected):
    assert period(expr, x, bool(x.is_integer)) == expected


def test_a_step_that_drifts_through_the_period_spoils_it():
    assert clean_period(indicator(sp.Mod(X, 10) < 3), X, False) == 10
    assert clean_period(indicator(sp.Mod(X, 10) < X / 100), X, False) is None


def test_holding_the_phase_changes_no_value():
    start = sp.Symbol("r", integer=True)
    expr = sp.floor(K / 4) * sp.Mod(K, 6) + (-2) ** K + sp.sinc(sp.pi * K / 6) + sp.ceiling(K / 3)
    held = at_phase(expr, K, start)
    assert not waves(held, K)
    for k in range(40):
        assert abs(evaluate(held, {K: k, start: k % 12}) - evaluate(expr, {K: k})) < 1e-100


def test_a_scan_sees_each_change_of_a_point():
    value, at = compiled(sp.exp(C + 1) * sp.log(X + C)), balls({C: 1, X: 2})
    for symbol, number in [(X, 2), (X, 5), (C, 3), (X, 2)]:
        at[symbol] = arb(number)
        c, x = float(at[C]), float(at[X])
        assert float(value(at)) == pytest.approx(np.exp(c + 1) * np.log(x + c))
