"""Gradients in matrix notation, by passing a weight backwards through an expression.

The inner product is Re sum(conj(a) * b), so the gradient in a complex entry is d/d re + i d/d im.
Second derivatives need nothing more: the Hessian applied to V is the gradient of <V, gradient>.
"""

from __future__ import annotations

import sympy as sp

from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.matrix.expansion import add, expand, terms
from symfam.algebra.matrix.nodes import (
    ONE,
    ArrayNode,
    Det,
    Diag,
    Diagonal,
    Dot,
    Inv,
    LogDet,
    LogIntegral,
    Prod,
    Total,
    Trace,
    Transposed,
    facts_of,
    is_column,
    is_row,
    is_scalar,
    shape_of,
)
from symfam.algebra.matrix.rules import (
    adjoint,
    conj,
    diag,
    diagonal,
    dot,
    eye,
    fill,
    inverse,
    real_part,
    split,
    substitute,
    total,
    transposed,
)
from symfam.errors import Undecided


def gradient(expr: sp.Expr, symbol: sp.Symbol, weight: sp.Expr = ONE) -> sp.Expr:
    """The gradient of <weight, expr>, with the symmetries of the symbol."""
    found = fill(_backwards(expr, fill(weight, shape_of(expr)), symbol), shape_of(symbol))
    if symbol.is_real:
        found = real_part(found)
    if facts_of(symbol).self_adjoint and adjoint(found) != found:
        found = (found + adjoint(found)) / 2
    return found


def _backwards(expr: sp.Expr, weight: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    if weight == 0 or symbol not in expr.free_symbols:
        return sp.S.Zero
    if expr == symbol:
        return weight
    moving = [(i, arg) for i, arg in enumerate(expr.args) if symbol in arg.free_symbols]
    if isinstance(expr, sp.Piecewise):
        return _through_cases(expr, weight, symbol)
    return add([_backwards(arg, fill(_passed(expr, i, weight), shape_of(arg)), symbol) for i, arg in moving], symbol)


def _through_cases(expr: sp.Piecewise, weight: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """Each entry takes a case of its own, so the cases are differentiated as one function of the entries."""
    leaves = {leaf: sp.Dummy(real=True) for leaf in sp.ordered(expr.atoms(ArrayNode, sp.Symbol)) if leaf.has(symbol)}
    entry, back, parts = expr.xreplace(leaves), {dummy: leaf for leaf, dummy in leaves.items()}, []
    for leaf, dummy in leaves.items():
        passed = fill(weight * differentiate(entry, dummy).xreplace(back), shape_of(expr))
        parts.append(_backwards(leaf, total(passed) if is_scalar(leaf) else passed, symbol))
    return add(parts, symbol)


def _passed(expr: sp.Expr, index: int, weight: sp.Expr) -> sp.Expr:
    """The weight of one argument, given that of the whole."""
    arg = expr.args[index]
    match expr:
        case Dot():
            before, after = expr.args[:index], expr.args[index + 1 :]
            return dot(*map(adjoint, reversed(before)), weight, *map(adjoint, reversed(after)))
        case Prod():
            return weight * conj(expr / arg)
        case Total():
            return weight
        case Trace():
            return weight * eye(shape_of(arg)[0])
        case Transposed():
            return transposed(weight)
        case Inv():
            return -dot(adjoint(expr), weight, adjoint(expr))
        case LogDet():
            return weight * adjoint(inverse(arg))
        case Det():
            return weight * conj(expr) * adjoint(inverse(arg))
        case Diag():
            return diagonal(weight)
        case Diagonal():
            return diag(weight)
        case sp.conjugate():
            return conj(weight)
        case LogIntegral():
            raise Undecided(expr.refusal)
        case ArrayNode():
            raise Undecided(f"No rule differentiates {expr}.")
    passed = sp.Mul(*split(weight * conj(_partial(expr, index))))
    return total(fill(passed, shape_of(expr))) if is_scalar(arg) else passed


def _partial(expr: sp.Expr, index: int) -> sp.Expr:
    others = expr.args[:index] + expr.args[index + 1 :]
    if expr.is_Add or expr.is_Mul:
        return ONE if expr.is_Add else sp.Mul(*others)
    if expr.is_Pow and index == 0:
        return expr.exp * expr.base ** (expr.exp - 1)
    u = sp.Dummy(real=True)
    return differentiate(expr.func(*others[:index], u, *others[index:]), u).xreplace({u: expr.args[index]})


def matrix_of(linear: sp.Expr, vector: sp.Symbol) -> sp.Expr | None:
    """The M with linear = M @ vector, for a vector or a scalar that is linear in a vector or a scalar."""
    if is_scalar(vector):
        holomorphic = vector.is_real or not linear.has(sp.conjugate(vector))
        return substitute(linear, {vector: ONE}) if holomorphic else None
    if is_scalar(linear):
        return adjoint(gradient(linear, vector)) if vector.is_real else None
    if not is_column(linear) or not is_column(vector):
        return None
    parts = [_matrix_of_term(term, vector) for term in terms(expand(linear))]
    return None if None in parts else sp.Add(*parts)


def _matrix_of_term(term: sp.Expr, vector: sp.Symbol) -> sp.Expr | None:
    if term == vector:
        return eye(shape_of(vector)[0])
    if isinstance(term, Dot) and not any(arg.has(vector) for arg in term.args[:-1]):
        inner = _matrix_of_term(term.args[-1], vector)
        return inner if inner is None else dot(*term.args[:-1], inner)
    holding, rest = sp.sift(sp.Mul.make_args(term), lambda factor: factor.has(vector), binary=True)
    if len(holding) != 1 or not rest:
        return None
    if is_scalar(holding[0]):
        row = adjoint(gradient(holding[0], vector))
        return dot(sp.Mul(*rest), row) if is_row(row) and not row.has(vector) else None
    inner = _matrix_of_term(holding[0], vector)
    return inner if inner is None else dot(diag(fill(sp.Mul(*rest), shape_of(term))), inner)


def sandwiches(linear: sp.Expr, array: sp.Symbol) -> list[tuple[sp.Expr, sp.Expr]] | None:
    """The pairs (L, R) with linear = sum L @ array @ R. Pairs that share a side are joined."""
    rows, columns = map(eye, shape_of(array))
    if is_scalar(array) or is_column(array):
        left = matrix_of(linear, array)
        return None if left is None or left.has(array) else [(left, ONE)]
    pairs = []
    for scalar, product in map(split, terms(expand(linear))):
        chain = list(product.args) if isinstance(product, Dot) else [product]
        if chain.count(array) != 1 or (scalar * product).count(array) != 1:
            return None
        cut = chain.index(array)
        pairs.append((scalar * dot(rows, *chain[:cut]), dot(columns, *chain[cut + 1 :])))
    if len({right for _, right in pairs}) == 1:
        return [(sp.Add(*(left for left, _ in pairs)), pairs[0][1])]
    if len({split(left)[1] for left, _ in pairs}) == 1:
        return [(split(pairs[0][0])[1], sp.Add(*(split(left)[0] * right for left, right in pairs)))]
    return pairs
