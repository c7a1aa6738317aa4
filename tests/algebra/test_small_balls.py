"""A value that is merely small is not taken for zero."""

import mpmath as mp
import pytest
import sympy as sp

from symfam.algebra.evaluate.balls import evaluate

q, n, k = sp.symbols("q n k", positive=True)


def test_a_long_product_keeps_its_digits():
    value = evaluate(sp.Product(1 - q**k, (k, 1, n)), {q: sp.Rational(999, 1000), n: 100})
    assert float(value.log()) == pytest.approx(float(mp.log(mp.qp(0.999, 0.999, 100))), rel=1e-12)


def test_a_tiny_value_from_sympy_is_no_exact_zero():
    value = evaluate(sp.Integral(k**n, (k, 0, q)), {q: sp.Rational(1, 1000), n: 40})
    assert value.overlaps(evaluate(sp.Rational(1, 1000) ** 41 / 41))
