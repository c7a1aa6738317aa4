"""The intermediate form and its table of operations."""

import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import special

from symfam.algebra.matrix.nodes import axes, shape_of
from symfam.codegen.backends.numpy.plan import NumPyPlan
from symfam.codegen.backends.python.library import library
from symfam.codegen.form.formulas import Formula, Translator
from symfam.codegen.form.operations import OPERATIONS
from symfam.codegen.passes.large_shapes import for_large_shapes

IN_TWO_LIBRARIES = [row for row in OPERATIONS.values() if row.mpmath and row.mpmath.startswith("mp.")]


def test_the_runtime_has_each_operation_as_the_table_spells_it():
    definitions = library().definitions
    for row in OPERATIONS.values():
        assert not row.numpy.startswith("_") or row.numpy in definitions
        if row.name in definitions and row.numpy != row.name and row.name != "where":
            assert definitions[row.name].partition("(")[2].lstrip().startswith(row.numpy)


@pytest.mark.parametrize("row", [row for row in IN_TWO_LIBRARIES if "." in row.numpy], ids=lambda row: row.name)
def test_the_columns_of_a_row_are_one_function(row):
    modules = {"np": np, "special": special, "math": math, "mp": mpmath.mp}
    given = {"pi": None, "euler": None, "inf": None, "arctan2": (0.7, 0.2), "arccosh": (1.7,)}.get(row.name, (0.7,))
    forms = (
        getattr(modules[spelled.split(".")[0]], spelled.split(".")[1])
        for spelled in filter(None, (row.numpy, row.math, row.mpmath))
    )
    first, *others = (float(form if given is None else form(*given)) for form in forms)
    assert others == pytest.approx([first] * len(others), rel=1e-14)


@pytest.mark.parametrize("name", ["normal-wishart", "multinomial", "complex-normal"])
def test_each_output_has_the_type_and_the_shape_of_its_block(catalog_family, name):
    plan = NumPyPlan(catalog_family(name).moments)
    for formula in ("to_natural", "mean_T", "statistics", "covariance_along"):
        for node, block in zip(plan.closed(formula).function.outputs, plan.natural, strict=True):
            assert node.shape == axes(shape_of(block))
            assert (node.type == "complex") == (not block.is_real)


def test_types_follow_from_the_symbols():
    k, x = sp.Symbol("k", integer=True), sp.Symbol("x", real=True)
    function = Translator().function("f", Formula((k, x), [k - 1, k / 2, k + x, x > k]))
    assert [node.type for node in function.outputs] == ["integer", "real", "real", "boolean"]


def test_a_density_whose_mean_is_not_rational_has_no_form_for_large_shapes():
    a, x = sp.symbols("a x", positive=True)
    assert for_large_shapes(a * sp.log(x) - x - sp.loggamma(a)).has(sp.Function("deviance", real=True))
    assert for_large_shapes(a * sp.log(sp.sinh(x)) - sp.sinh(x) - sp.loggamma(a)) is None
