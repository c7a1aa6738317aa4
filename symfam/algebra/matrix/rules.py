"""Constructors that keep array expressions in normal form.

Scalars move to the front, inverses cancel, and of the ways to write one inner product a single one is chosen.
Sums are left as they are; `expansion` multiplies them out.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

import sympy as sp

from symfam.algebra.matrix.conditions import Holds
from symfam.algebra.matrix.nodes import (
    ONE,
    SCALAR,
    ArrayNode,
    ArraySymbol,
    Det,
    Diag,
    Diagonal,
    Dot,
    Eye,
    Fixed,
    Inv,
    LogDet,
    Ones,
    Shape,
    Total,
    Trace,
    Transposed,
    Triangle,
    Window,
    chain_of,
    facts_of,
    is_column,
    is_definite,
    is_matrix,
    is_row,
    is_scalar,
    is_square,
    shape_of,
)

remembered = lru_cache(maxsize=1 << 14)


def ones(shape: Shape) -> sp.Expr:
    if shape[0] == 1:
        return ONE if shape == SCALAR else Transposed(Ones(*shape[::-1]))
    return Ones(*shape)


def eye(size: sp.Expr) -> sp.Expr:
    return ONE if size == 1 else Eye(size)


def fill(expr: sp.Expr, shape: Shape) -> sp.Expr:
    """A scalar that stands for an array of this shape, as that array."""
    return expr * ones(shape) if is_scalar(expr) else expr


def split(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The scalar factor and the array factor."""
    scalars, arrays = sp.sift(sp.Mul.make_args(expr), is_scalar, binary=True)
    proper = [array for array in arrays if not isinstance(array.as_base_exp()[0], Ones)]
    return sp.Mul(*scalars), sp.Mul(*proper) if proper else ones(shape_of(expr))


def is_leaf(expr: sp.Basic) -> bool:
    """Whether an expression is not an entrywise function of others."""
    return isinstance(expr, ArrayNode | sp.conjugate) or not expr.args or is_scalar(expr)


def entrywise(function: Callable[[sp.Expr], sp.Expr], expr: sp.Expr) -> sp.Expr:
    """Apply a function to the arrays that an entrywise expression is made of."""
    if is_leaf(expr):
        return expr if is_scalar(expr) else function(expr)
    return expr.func(*(entrywise(function, arg) for arg in expr.args))


def _linear(function: Callable[[sp.Expr], sp.Expr], expr: sp.Expr) -> sp.Expr:
    return sp.Add(*(function(fill(term, shape_of(expr))) for term in expr.args))


@remembered
def is_complex(expr: sp.Basic) -> bool:
    return expr.has(sp.I) or any(not symbol.is_real for symbol in expr.free_symbols)


@remembered
def conj(expr: sp.Expr) -> sp.Expr:
    if not is_complex(expr):
        return expr
    pairs = {z: sp.conjugate(z) for z in (sp.I, *expr.free_symbols) if not z.is_real}
    return substitute(expr, pairs | {other: z for z, other in pairs.items()})


def real_part(expr: sp.Expr) -> sp.Expr:
    return expr if conj(expr) == expr else (expr + conj(expr)) / 2


def modulus(expr: sp.Expr) -> sp.Expr:
    return sp.sqrt(expr * conj(expr)) if is_complex(expr) else sp.Abs(expr)


def adjoint(expr: sp.Expr) -> sp.Expr:
    return transposed(conj(expr))


@remembered
def transposed(expr: sp.Expr) -> sp.Expr:
    if is_scalar(expr) or isinstance(expr, Eye | Diag):
        return expr
    if isinstance(expr, Transposed):
        return expr.args[0]
    if isinstance(expr, Ones):
        return ones(expr.shape[::-1])
    if isinstance(expr, Dot):
        return Dot(*map(transposed, reversed(expr.args)))
    if isinstance(expr, Inv):
        return Inv(transposed(expr.args[0]))
    if facts_of(expr.args[0] if isinstance(expr, sp.conjugate) else expr).self_adjoint:
        return sp.conjugate(expr)
    if is_leaf(expr):
        return Transposed(expr)
    if not is_column(expr):
        return entrywise(transposed, expr)
    scalar, array = split(expr)
    return scalar * (Transposed(array) if scalar == 1 and array == expr else transposed(array))


@remembered
def dot(*factors: sp.Expr) -> sp.Expr:
    """The matrix product."""
    coefficient, chain = ONE, []
    for factor in factors:
        scalar, array = split(factor)
        coefficient *= scalar
        chain += _links(array)
    if not chain or coefficient == 0:
        return coefficient
    for i, pair in enumerate(pairwise(chain)):
        if (merged := _merge(*pair)) is not None:
            return coefficient * dot(*chain[:i], *merged, *chain[i + 2 :])
    for i, factor in enumerate(chain):
        undone = list(factor.args[0].args) if isinstance(factor, Inv) and _is_product(factor.args[0]) else []
        for first in (i + 1, i - len(undone)) if undone else ():
            if first >= 0 and chain[first : first + len(undone)] == undone:
                before, after = chain[: min(i, first)], chain[max(i + 1, first + len(undone)) :]
                return coefficient * dot(*before, Eye(factor.shape[0]), *after)
    if len(chain) == 1:
        return coefficient * chain[0]
    start = None
    for i, factor in enumerate(chain):
        start = i if is_row(factor) else start
        if is_column(factor) and start is not None:
            return coefficient * _form(chain[start : i + 1]) * dot(*chain[:start], *chain[i + 1 :])
    return coefficient * Dot(*chain)


def _links(array: sp.Expr) -> list[sp.Expr]:
    if isinstance(array, Dot):
        return list(array.args)
    if isinstance(array, Ones) and is_matrix(array):
        return [ones((array.shape[0], ONE)), ones((ONE, array.shape[1]))]
    if is_row(array) and isinstance(array, Transposed) and array.args[0].is_Mul:
        return [transposed(link) for link in reversed(_links(array.args[0]))]
    if is_column(array) and array.is_Mul and (inner := next(filter(_is_product, array.args), None)):
        return [Diag(array / inner), *inner.args]
    return [] if array == 1 else [array]


def _is_product(expr: sp.Expr) -> bool:
    return isinstance(expr, Dot)


def _merge(left: sp.Expr, right: sp.Expr) -> list[sp.Expr] | None:
    if (merged := _act(left, right)) is not None:
        return merged
    merged = _act(transposed(right), transposed(left))
    return merged and [transposed(factor) for factor in reversed(merged)]


def _act(left: sp.Expr, right: sp.Expr) -> list[sp.Expr] | None:
    """Simpler factors with the same product, if there are any."""
    if isinstance(left, Eye):
        return [right]
    if isinstance(left, Inv) and left.args[0] == right:
        return [Eye(left.shape[0])]
    if isinstance(left, Inv) and isinstance(right, Inv):
        return None
    if isinstance(right, Inv) and right.args[0] == left:
        return [Eye(right.shape[0])]
    if isinstance(left, Diag) and isinstance(right, Diag):
        return [diag(fill(left.args[0] * right.args[0], shape_of(left.args[0])))]
    if isinstance(left, Diag) and is_column(right) and not isinstance(right, Transposed):
        return [fill(left.args[0] * right, shape_of(right))]
    if isinstance(right, Ones) and is_matrix(left) and facts_of(left).total is not None:
        return [facts_of(left).total * ones((shape_of(left)[0], ONE))]
    if isinstance(right, Window) and left == Transposed(right) and right.args[::2] == (right.args[1] - 1, 0):
        final = Window(ONE, right.args[1], right.args[0])
        return [Eye(right.args[1]) - Dot(Transposed(final), final)]
    if not isinstance(left, Window):
        return None
    if right == Transposed(left):
        return [eye(left.shape[0])]
    if isinstance(right, Transposed) and isinstance(right.args[0], Window):
        first, second = left.args, right.args[0].args
        return [sp.S.Zero] if first[2] + first[0] == second[2] or second[2] + second[0] == first[2] else None
    if isinstance(right, Window):
        return [Window(left.args[0], right.args[1], left.args[2] + right.args[2])]
    if isinstance(right, Triangle) and left.args[2] == 0:
        return [Triangle(left.shape[0]), left] if left.shape[0] != 1 else [left]
    if isinstance(right, Triangle) and left.args[2] == left.args[1] - 1:
        return [ones(left.shape)]
    if isinstance(right, Ones):
        return [ones((left.shape[0], ONE))]
    if isinstance(right, Diag):
        return [diag(dot(left, right.args[0])), left]
    if is_column(right) and not is_leaf(right):
        return [entrywise(lambda leaf: dot(left, leaf), right)]
    return None


def _tidiness(chain: Sequence[sp.Expr]) -> tuple[object, ...]:
    marked = sum(is_matrix(factor) and factor.has(Transposed, sp.conjugate) for factor in chain)
    leads = isinstance(chain[0], Inv | Window) or chain[0].has(sp.conjugate)
    return marked, not leads, [sp.default_sort_key(factor) for factor in chain]


def _form(chain: list[sp.Expr]) -> sp.Expr:
    """A row, some matrices and a column."""
    if chain[-1].is_Add and (mirrored := adjoint(chain[0])).is_Add and mirrored != chain[-1]:
        # SymPy multiplies a number into a sum, which would hide that -(x - m) @ P @ (x - m) is a square.
        for number in {a.as_coeff_Mul()[0] / mirrored.args[0].as_coeff_Mul()[0] for a in chain[-1].args}:
            if number * mirrored == chain[-1]:
                return number * _form([*chain[:-1], mirrored])
    chain = min(chain, [transposed(factor) for factor in reversed(chain)], key=_tidiness)
    row, column = chain[0], chain[-1]
    if len(chain) == 2 and isinstance(row, Transposed) and not isinstance(column, Transposed):
        return total(fill(row.args[0] * column, shape_of(column)))
    if len(chain) == 3 and not is_leaf(chain[1]) and isinstance(column, Ones) and isinstance(transposed(row), Ones):
        return total(chain[1])
    for turn in (chain, [transposed(factor) for factor in reversed(chain)]):
        size, known = shape_of(turn[-1])[0], facts_of(turn[-1]).total
        if known is not None and turn[:-1] == [ones((ONE, size - 1)), Window(size - 1, size, sp.S.Zero)]:
            return known - last(turn[-1])
    return Dot(*chain)


def _is_algebraic(array: sp.Expr) -> bool:
    """Whether an array is more naturally a factor of a matrix product than of an entrywise one."""
    bare = array.args[0] if isinstance(array, sp.conjugate) else array
    return (
        isinstance(bare, Dot | Inv | Eye | Diag)
        or facts_of(bare).self_adjoint
        or (bare.func is Transposed and is_column(bare))
    )


@remembered
def total(expr: sp.Expr) -> sp.Expr:
    """The sum of all entries."""
    if is_scalar(expr):
        return expr
    if is_row(expr):
        return total(transposed(expr))
    scalar, array = split(expr)
    rows, columns = shape = shape_of(expr)
    if array.is_Add:
        return scalar * _linear(total, array)
    if isinstance(array, Ones):
        return scalar * rows * columns
    if isinstance(array, Eye | Diag):
        return scalar * trace(array)
    if (known := facts_of(array).total) is not None:
        return scalar * known * (rows if columns != 1 else 1)
    if any(facts_of(z).unit and array == z * sp.conjugate(z) for z in array.free_symbols):
        return scalar
    if isinstance(array, Dot) and is_matrix(array):
        return scalar * dot(ones((ONE, rows)), array, ones((columns, ONE)))
    for base, power in (factor.as_base_exp() for factor in sp.Mul.make_args(array)):
        if _is_algebraic(base) and power in (1, 2) and (array != base or is_column(array)):
            rest = array / base
            if is_column(array) and power == 2 and rest != base:
                return scalar * dot(transposed(base), Diag(rest / base), base)
            return scalar * trace(dot(transposed(fill(rest, shape)), base))
    return scalar * Total(min(array, transposed(array), key=_flips) if is_matrix(array) else array)


def _flips(array: sp.Expr) -> tuple[object, ...]:
    return array.count(Transposed) + array.count(sp.conjugate), sp.default_sort_key(array)


@remembered
def trace(expr: sp.Expr) -> sp.Expr:
    scalar, array = split(expr)
    if array == 1:
        return scalar
    if array.is_Add:
        return scalar * _linear(trace, array)
    if isinstance(array, Eye | Ones | Diag) or facts_of(array).unit_diagonal:
        return scalar * total(diagonal(array))
    if not isinstance(array, Dot):
        return scalar * Trace(min(array, transposed(array), key=_flips))
    chain = list(array.args)
    turns = [chain[i:] + chain[:i] for i in range(len(chain))]
    if opened := next((turn for turn in turns if is_row(turn[0])), None):
        return scalar * dot(*opened)
    if _merge(chain[-1], chain[0]) is not None:
        return scalar * trace(dot(*turns[-1]))
    if len(chain) == 2 and not any(map(_is_algebraic, chain)):
        return scalar * total(transposed(chain[0]) * chain[1])
    turns += [[transposed(factor) for factor in reversed(turn)] for turn in turns]
    return scalar * Trace(Dot(*min(turns, key=_tidiness)))


def inner(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    """The real inner product of two arrays of one shape."""
    shape = max(shape_of(left), shape_of(right), key=lambda candidate: candidate != SCALAR)
    return real_part(trace(dot(adjoint(fill(left, shape)), fill(right, shape))))


def outer(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    return dot(left, adjoint(right))


def head(vector: sp.Expr) -> sp.Expr:
    """All entries but the last."""
    size = shape_of(vector)[0]
    return dot(Window(size - 1, size, sp.S.Zero), vector)


def last(vector: sp.Expr) -> sp.Expr:
    size = shape_of(vector)[0]
    return dot(Window(ONE, size, size - 1), vector)


def appended(vector: sp.Expr, entry: sp.Expr) -> sp.Expr:
    size = shape_of(vector)[0] + 1
    return dot(Transposed(Window(size - 1, size, sp.S.Zero)), vector) + entry * Transposed(Window(ONE, size, size - 1))


def cumsum(vector: sp.Expr) -> sp.Expr:
    return vector if is_scalar(vector) else dot(Triangle(shape_of(vector)[0]), vector)


def diag(vector: sp.Expr) -> sp.Expr:
    scalar, array = split(vector)
    return scalar * (eye(shape_of(vector)[0]) if array == 1 or isinstance(array, Ones) else Diag(array))


def diagonal(matrix: sp.Expr) -> sp.Expr:
    scalar, array = split(matrix)
    if array.is_Add:
        return scalar * _linear(diagonal, array)
    if array == 1 or isinstance(array, Eye | Ones) or facts_of(array).unit_diagonal:
        return scalar * ones((shape_of(matrix)[0], ONE))
    if isinstance(array, Dot) and (cut := next((i for i, f in enumerate(array.args) if is_row(f)), None)):
        return scalar * chain_of(array.args[:cut]) * transposed(chain_of(array.args[cut:]))
    return scalar * (array.args[0] if isinstance(array, Diag) else Diagonal(min(array, transposed(array), key=_flips)))


def _content(matrix: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Like `split`, but also taking the symbolic factors that all the terms of a sum share."""
    scalar, array = split(matrix)
    if not array.is_Add:
        return scalar, array
    terms = [split(fill(term, shape_of(array))) for term in array.args]
    shared = sp.Mul(*(f for f in sp.Mul.make_args(terms[0][0]) if not f.is_number and f.is_positive))
    shared = sp.Mul(*(f for f in sp.Mul.make_args(shared) if all(f in sp.Mul.make_args(c) for c, _ in terms)))
    return scalar * shared, sp.Add(*(term / shared for term in array.args))


@remembered
def inverse(matrix: sp.Expr) -> sp.Expr:
    scalar, array = _content(matrix)
    if array == 1 or isinstance(array, Eye):
        return array / scalar
    if isinstance(array, Inv):
        return array.args[0] / scalar
    if isinstance(array, Diag):
        return diag(1 / array.args[0]) / scalar
    if isinstance(array, Dot) and all(map(is_square, array.args)):
        return dot(*map(inverse, reversed(array.args))) / scalar
    if array.is_Add:
        lead = min(array.args, key=lambda term: (sp.count_ops(split(term)[1]), sp.default_sort_key(split(term)[1])))
        number = lead.as_coeff_Mul()[0]
        return Inv(sp.Add(*(term / number for term in array.args))) / (scalar * number)
    return Inv(array) / scalar


@remembered
def logdet(matrix: sp.Expr) -> sp.Expr:
    """log |det matrix|"""
    scalar, array = _content(matrix)
    size = shape_of(matrix)[0]
    if isinstance(array, Diag):
        return total(_log_size(scalar * array.args[0]))
    if isinstance(array, Inv):
        return -logdet(array.args[0] / scalar)
    if isinstance(array, Dot) and all(map(is_square, array.args)):
        return size * _log_size(scalar) + sp.Add(*map(logdet, array.args))
    if array == 1 or isinstance(array, Eye):
        return size * _log_size(scalar)
    # The number stays inside where the matrix has no sign of its own, as in log det(-2 eta).
    kept = (
        ONE
        if is_definite(array)
        else sp.Mul(*(f for f in sp.Mul.make_args(scalar) if f.is_number or not f.is_positive))
    )
    return size * _log_size(scalar / kept) + LogDet(kept * min(array, transposed(array), key=_flips))


def definite_logdet(matrix: sp.Expr) -> sp.Expr:
    """Of a matrix that is required to be positive definite, so that no absolute value is needed."""
    scalar, array = split(matrix)
    if isinstance(array, Diag):
        return total(sp.log(scalar * array.args[0]))
    return shape_of(matrix)[0] * sp.log(scalar) + logdet(array) if array == 1 or is_definite(array) else logdet(matrix)


def _log_size(expr: sp.Expr) -> sp.Expr:
    return sp.log(expr if expr.is_positive else sp.Abs(expr))


def determinant(matrix: sp.Expr) -> sp.Expr:
    return matrix if is_scalar(matrix) else Det(matrix)


BUILDERS: dict[type, Callable[..., sp.Expr]] = {
    Dot: dot,
    Transposed: transposed,
    Total: total,
    Trace: trace,
    Inv: inverse,
    LogDet: logdet,
    Det: determinant,
    Diag: diag,
    Diagonal: diagonal,
}


def rebuild(expr: sp.Basic, args: Sequence[sp.Basic]) -> sp.Basic:
    """An expression with new arguments, in normal form."""
    if isinstance(expr, ArrayNode | Holds):
        filled = (fill(new, shape_of(old)) for new, old in zip(args, expr.args, strict=True))
        return (BUILDERS.get(type(expr)) or expr.func)(*filled)
    if isinstance(expr, sp.conjugate):
        return sp.conjugate(args[0]) if args[0].is_Symbol else conj(args[0])
    shape = next((shape for shape in map(shape_of, (expr, *args)) if shape != SCALAR), SCALAR)
    if shape == SCALAR or not isinstance(expr, sp.Expr):
        return expr.func(*args)
    return fill(expr.func(*map(without_ones, args)), shape)


def without_ones(expr: sp.Basic) -> sp.Basic:
    if not isinstance(expr, sp.Expr):
        return expr
    scalar, array = split(expr)
    return scalar if isinstance(array, Ones) else expr


def substitute(expr: sp.Basic, rule: Mapping[sp.Basic, sp.Basic]) -> sp.Basic:
    """`xreplace`, keeping the normal form. Sizes are left alone."""
    if expr in rule:
        return fill(sp.S(rule[expr]), shape_of(expr))
    if not expr.args or isinstance(expr, Fixed):
        return expr
    args = tuple(substitute(arg, rule) for arg in expr.args)
    return expr if args == expr.args else rebuild(expr, args)


def like(name: str, model: sp.Expr, **assumptions: bool) -> sp.Symbol:
    """A symbol that can stand for any array with the shape and the symmetries of `model`."""
    kind = assumptions or ({"real": True} if conj(model) == model else {"complex": True})
    if is_scalar(model):
        return sp.Symbol(name, **kind)
    return ArraySymbol(name, shape_of(model), facts_of(ONE)._replace(self_adjoint=adjoint(model) == model), **kind)


def renamed(symbol: sp.Symbol, name: str) -> sp.Symbol:
    if isinstance(symbol, ArraySymbol):
        return ArraySymbol(name, symbol.shape, symbol.facts, **symbol._assumptions_orig)
    return sp.Symbol(name, **symbol._assumptions_orig)
