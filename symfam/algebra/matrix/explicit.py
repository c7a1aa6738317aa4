"""Exact values of array expressions, as SymPy matrices, once the sizes are numbers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, TypeAlias

import sympy as sp

from symfam.algebra.matrix import conditions, nodes

Matrix: TypeAlias = sp.ImmutableMatrix


def explicit(expr: sp.Basic, values: Mapping[sp.Symbol, Any]) -> Any:
    """A matrix, a scalar or a truth value. `values` gives every array, and every size."""
    if expr in values or not expr.args:
        return values.get(expr, expr)
    if isinstance(expr, sp.Piecewise):
        parts = [operand for case in expr.args for part in case.args for operand in _operands(part)]

        def entry(*flat: Any) -> Any:
            at = dict(zip(parts, flat, strict=True))
            return sp.Piecewise(*((at[value], when.xreplace(at)) for value, when in expr.args))

        return _entrywise(entry, *(explicit(part, values) for part in parts))
    args = [explicit(arg, values) for arg in expr.args]
    if isinstance(expr, nodes.ArrayNode | conditions.Holds):
        if isinstance(expr, nodes.Fixed):
            return _FIXED[type(expr)](*map(int, args))
        result = _OPERATIONS[type(expr)](*(arg if isinstance(arg, sp.MatrixBase) else Matrix([arg]) for arg in args))
        return result[0] if isinstance(result, sp.MatrixBase) and nodes.is_scalar(expr) else result
    return _entrywise(expr.func, *args)


def _operands(part: sp.Basic) -> list[sp.Basic]:
    """A matrix cannot hold truth values, so a condition is taken apart and put together for each entry."""
    if isinstance(part, sp.Rel | sp.logic.boolalg.BooleanFunction):
        return [operand for arg in part.args for operand in _operands(arg)]
    return [part]


def _entrywise(function: Callable[..., Any], *args: Any) -> Any:
    shapes = [arg.shape for arg in args if isinstance(arg, sp.MatrixBase)]
    if not shapes:
        return function(*args)
    return Matrix(*shapes[0], lambda i, j: function(*(a[i, j] if isinstance(a, sp.MatrixBase) else a for a in args)))


def _everywhere(test: Callable[..., Any]) -> Callable[..., Any]:
    def holds(array: Matrix, *others: Matrix) -> Any:
        return sp.And(*(test(entry, *(o[k if len(o) > 1 else 0] for o in others)) for k, entry in enumerate(array)))

    return holds


def _definite(matrix: Matrix) -> Any:
    minors = (sp.expand(matrix[:k, :k].det()) > 0 for k in range(1, matrix.rows + 1))
    return sp.And(_OPERATIONS[conditions.Equals](matrix, matrix.H), *minors)


_FIXED: dict[type, Callable[..., Matrix]] = {
    nodes.Ones: lambda rows, columns: Matrix.ones(rows, columns),
    nodes.Eye: Matrix.eye,
    nodes.Triangle: lambda n: Matrix(n, n, lambda i, j: int(bool(j <= i))),
    nodes.Window: lambda m, n, start: Matrix(m, n, lambda i, j: int(j == i + start)),
}
_OPERATIONS: dict[type, Callable[..., Any]] = {
    nodes.Dot: lambda *args: reduce(Matrix.multiply, args),
    nodes.Hadamard: lambda *args: reduce(Matrix.multiply_elementwise, args),
    nodes.Append: Matrix.col_join,
    nodes.Transposed: lambda a: a.T,
    nodes.Total: lambda a: sp.Add(*a),
    nodes.Prod: lambda a: sp.Mul(*a),
    nodes.Trace: lambda a: a.trace(),
    nodes.Inv: lambda a: a.adjugate() / a.det() if a.free_symbols else a.inv(),
    nodes.Det: lambda a: a.det(),
    nodes.LogDet: lambda a: sp.log(abs(a.det())),
    nodes.Diag: lambda a: Matrix(sp.diag(*a)),
    nodes.Diagonal: lambda a: a.diagonal().T,
    nodes.Vec: lambda a: a.reshape(len(a), 1),
    nodes.Kron: lambda a, b: Matrix(sp.kronecker_product(a, b)),
    conditions.Above: _everywhere(sp.Gt),
    conditions.AtLeast: _everywhere(sp.Ge),
    conditions.Equals: _everywhere(lambda a, b: abs(a - b) < 1e-9 if (a - b).has(sp.Float) else sp.Eq(a, b)),
    conditions.Whole: _everywhere(lambda a: sp.Eq(sp.Mod(a, 1), 0)),
    conditions.Among: _everywhere(lambda a, *members: sp.Or(*(sp.Eq(a, member) for member in members))),
    conditions.Mirrored: lambda a: _OPERATIONS[conditions.Equals](a, a.T),
    conditions.Definite: _definite,
}
