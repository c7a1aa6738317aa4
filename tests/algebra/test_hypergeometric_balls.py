"""Gauss's function has a narrow ball where its parameters are inexact and differ by whole numbers."""

import mpmath as mp
import pytest
import sympy as sp

from symfam.algebra.evaluate.balls import evaluate


@pytest.mark.parametrize(
    ("a", "b", "c", "z"),
    [("7/3", "7/3", "23/7", "-22/3"), ("1/3", "7/3", "8/7", "-5"), ("1/3", "2/7", "13/21", "0.99")],
)
def test_whole_differences(a, b, c, z):
    a, b, c, z = map(sp.Rational, (a, b, c, z))
    value = evaluate(sp.hyper((a, b), (c,), z))
    assert value.rel_accuracy_bits() > 300
    assert float(value) == pytest.approx(float(mp.hyp2f1(a, b, c, z)), rel=1e-12)
