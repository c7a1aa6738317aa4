"""An implicit quantile has the digits that it shows, or stays as it is."""

import mpmath as mp
import pytest
import sympy as sp

import symfam
from symfam.algebra.analyze.crossing import Crossing
from symfam.algebra.quadrature.totals import NumericalIntegral, NumericalSum

x, u, k = sp.Symbol("x", real=True), sp.Symbol("u", real=True), sp.Symbol("k", integer=True)
TINY = sp.Rational(1, 10**25)


def test_a_median_where_the_density_vanishes():
    family = symfam.derive("x^2 exp(-(x - m)^2/2)", "x in real", "m in real")
    assert family.quantile("1/2").subs(family.parameters[0], 0).evalf() == 0


def test_a_level_closer_to_one_than_the_first_quadrature_can_tell():
    point = Crossing(NumericalIntegral(sp.exp(-u), (u, 0, x)) - 1 + TINY, x, sp.S(0), sp.oo)
    assert float(point.evalf(10)) == pytest.approx(float(25 * mp.log(10)), rel=1e-9)


@pytest.mark.parametrize(("gap", "count"), [(TINY, 84), (sp.Rational(1, 8), 3), (sp.Rational(1, 2), 1)])
def test_a_count_in_a_far_tail_or_at_a_tie(gap, count):
    j = sp.Symbol("j", integer=True)
    assert float(Crossing(NumericalSum(2**-j, (j, 1, k)) - 1 + gap, k, sp.S(1), sp.oo).evalf()) == count


@pytest.mark.parametrize("variable", [x, k])
def test_a_level_that_is_never_reached_has_no_finite_point(variable):
    assert isinstance(Crossing(sp.erf(variable) - 1, variable, sp.S(0), sp.oo).evalf(), Crossing)
