"""The engine's integrals and sums, against closed forms and rules that are told where the features are."""

import math
import pickle

import mpmath as mp
import pytest
import sympy as sp
from hidden_features import COUNTS, KINDS, MASSES, POSITIVE, K, X, hidden, indicator

from symfam.algebra.domains import Integers, Reals
from symfam.algebra.evaluate.balls import balls
from symfam.algebra.quadrature.totals import NumericalIntegral, NumericalSum, total, unevaluated

pytestmark = pytest.mark.in_balls


def mass(log_kernel, space):
    return float(total(sp.exp(log_kernel, evaluate=False), *space.entries[0], {}))


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("kind", KINDS)
def test_a_hidden_feature_is_in_the_total(kind, seed):
    case = hidden(kind, seed)
    found = total(sp.exp(case.log_kernel, evaluate=False), case.x, case.domain, balls(case.constants))
    assert float(found) == pytest.approx(case.mass, rel=1e-11)


BEYOND_THE_BUDGET = ("two periods that rarely meet", "sharp periodic peaks", "a spot in the plane")


@pytest.mark.parametrize("name", [name for name in MASSES if name not in BEYOND_THE_BUDGET])
def test_mass(name):
    log_kernel, space, expected = MASSES[name]
    assert mass(log_kernel, space) == pytest.approx(float(expected()), rel=1e-11)


def test_a_slow_tail_with_a_periodic_weight():
    log_kernel = -sp.Rational(11, 10) * sp.log(K + 1) + indicator(sp.Eq(sp.Mod(K + 1, 7), 0))
    assert mass(log_kernel, COUNTS) == pytest.approx(float(mp.zeta(1.1) * (1 + mp.expm1(1) * 7**-1.1)), rel=1e-11)


def test_two_narrow_peaks_side_by_side():
    log_kernel = -(((X - 1000) * (X - 1003)) ** 2) * 10**6
    edges = [center + step / 3000 for center in (1000, 1003) for step in range(-8, 9)]
    expected = mp.quad(lambda x: mp.exp(-(((x - 1000) * (x - 1003)) ** 2) * 10**6), edges)
    assert mass(log_kernel, POSITIVE) == pytest.approx(float(expected), rel=1e-8)


def test_a_factor_that_changes_sign():
    assert float(total(sp.exp(-X / 5) * sp.cos(3 * X), X, POSITIVE[X], {})) == pytest.approx(0.2 / 9.04, rel=1e-11)
    assert float(total((-1) ** K * sp.exp(-K / 10**5), K, COUNTS[K], {})) == pytest.approx(1 / (1 + math.exp(-1e-5)))


@pytest.mark.parametrize(
    ("log_kernel", "space"),
    [
        (-K / 10**9 + sp.cos(K), COUNTS),
        (-X + sp.sin(10**9 * X**2), POSITIVE),
        (-sp.log(X + 1), POSITIVE),
        (-sp.log(K + 1) + indicator(sp.Eq(sp.Mod(K, 3), 0)), COUNTS),
        (-X + sp.tan(X), POSITIVE),
    ],
)
def test_what_does_not_settle_is_nan(log_kernel, space):
    assert math.isnan(mass(log_kernel, space))


def test_an_astronomical_end_or_mark_is_not_made_an_integer():
    far = sp.exp(sp.exp(40))
    assert not total(sp.exp(-K), K, Integers(sp.S.Zero, far), {}).is_finite()
    c = sp.Symbol("c", positive=True)
    found = total(sp.exp(-K) * (1 + indicator(c < K)), K, COUNTS[K], balls({c: far}))
    assert not found.is_finite() or float(found) == pytest.approx(1 / (1 - math.exp(-1)))


def test_work_is_bounded_by_evaluations_and_inner_ones_count(monkeypatch):
    y = sp.Symbol("y", positive=True)
    nested = NumericalIntegral(sp.exp(-X - y - X * y), (y, 0, sp.oo))
    assert float(total(nested, X, POSITIVE[X], {}, 9)) == pytest.approx(float(mp.e * mp.e1(1)), rel=1e-8)
    monkeypatch.setattr("symfam.algebra.quadrature.totals._MOST_NESTED_EVALUATIONS", 5000)
    assert not total(nested, X, POSITIVE[X], {}, 9).is_finite()
    assert float(total(sp.exp(-X), X, POSITIVE[X], {})) == pytest.approx(1)


def test_evalf_sees_a_far_bump_to_many_digits():
    integral = unevaluated(sp.exp(-X / 1000) * (1 + sp.exp(-((X - 5432) ** 2))), POSITIVE)
    expected = 1000 + sp.sqrt(sp.pi) * sp.exp(-sp.Rational(5432, 1000) + sp.Rational(1, 4 * 10**6))
    assert abs(integral.evalf(30) - expected.evalf(40)) < 1e-25


def test_unevaluated_totals_survive_pickling():
    for kind, x, domain in ((NumericalSum, K, COUNTS[K]), (NumericalIntegral, X, Reals(sp.S.Zero, sp.S.One))):
        stored = pickle.dumps(expr := kind(sp.exp(-sp.sqrt(x)), (x, *domain.bounds)))
        assert pickle.loads(stored) == expr
