"""A relation among statistics holds almost everywhere; one among coefficients, at every member."""

import numpy as np
import pytest

import symfam


@pytest.mark.parametrize(
    ("density", "variables", "order"),
    [
        ("exp(-a x - b floor(x) - c ceil(x))", "x > 0", 2),
        ("exp(-a ceil(x) + b frac(x) - c x)", "x > 0", 2),
        ("exp(a floor(x + y) + b ceil(x + y))", ["0 < x < 2", "0 < y < 2"], 1),
        ("exp(a floor(x/2) + b ceil(x/2))", "x in 0..9", 2),
    ],
)
def test_a_ceiling_is_a_floor_plus_one_off_the_whole_numbers(density, variables, order):
    verdict = symfam.check(density, variables)
    assert (verdict.order, verdict.proved) == (order, True)


def test_a_point_on_a_step_refutes_no_relation():
    # Hermite's identity, with a ceiling for one of its floors.
    assert symfam.check("exp(a floor(2x) + b ceil(x) + c floor(x + 1/2) - x^2)", "x > 0").order == 2


def test_a_member_on_a_step_counts():
    # eta is (6, 6), (6, 7) and (7, 7) at a = 6, 6.5 and 7.
    assert symfam.check("exp(floor(a) x + ceil(a) x^2)", "0 < x < 1", "a > 5").order == 2


@pytest.mark.parametrize(
    ("density", "exponent"),
    [
        ("exp(-a x - b max(x, 1) - c min(x, 1))", lambda x: x + 2 * max(x, 1) + 4 * min(x, 1)),
        ("exp(-a (x > 1) - b max(x, 1) - c min(x, 1))", lambda x: (x > 1) + 2 * max(x, 1) + 4 * min(x, 1)),
        ("exp(-a (x >= 1) - b max(x, 1) - c x)", lambda x: (x >= 1) + 2 * max(x, 1) + 4 * x),
    ],
)
def test_the_statistics_are_right_where_cases_meet(density, exponent):
    family = symfam.derive(density, "x > 0", "a, b, c > 0")
    [x], member = family.variables, dict(zip(family.parameters, (1, 2, 4), strict=True))
    form = sum(eta * t for eta, t in zip(family.eta, family.T, strict=True)).subs(member)
    assert np.ptp([float(form.subs(x, at)) + exponent(at) for at in (0.5, 1, 2)]) < 1e-12
