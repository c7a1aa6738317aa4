"""The series that fill a removable singularity."""

import sympy as sp

from symfam.codegen.passes.taylor import coefficients

STEP = sp.Symbol("step", real=True)


def test_a_power_of_a_constant():
    base = sp.exp(sp.pi) - 1
    expected = [sp.log(base) ** k / sp.factorial(k) for k in range(1, 5)]
    assert coefficients((base**STEP - 1) / STEP, STEP, 4) == expected


def test_there_is_none_at_a_branch_point():
    assert coefficients(sp.LambertW(-sp.exp(STEP - 1)), STEP, 13) == []
