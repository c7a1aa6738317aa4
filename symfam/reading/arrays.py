"""The notation for arrays and complex numbers in text: what NumPy's operators, functions and subscripts mean."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import sympy as sp

from symfam.algebra.matrix import rules
from symfam.algebra.matrix.conditions import truth_values
from symfam.algebra.matrix.domains import (
    ArrayDomain,
    Complex,
    Correlation,
    Counts,
    Entrywise,
    PositiveDefinite,
    Simplex,
    Sphere,
    Symmetric,
)
from symfam.algebra.matrix.nodes import (
    ONE,
    SCALAR,
    ArraySymbol,
    Prod,
    Shape,
    Window,
    axes,
    is_column,
    is_matrix,
    is_scalar,
    is_square,
    shape_of,
)
from symfam.algebra.matrix.special import multigammaln
from symfam.errors import InputError


def _described(array: sp.Expr) -> str:
    return f"the number {array}" if is_scalar(array) else f"{array} of shape {axes(shape_of(array))}"


def _is_single(value: sp.Expr) -> bool:
    """Whether it is an array of one entry, and not a number that was mistaken for an array."""
    declared = any(map(is_scalar, value.atoms(ArraySymbol)))
    return is_scalar(value) and (declared or value == 1)


def aligned(expr: sp.Expr) -> sp.Expr:
    """Check the shapes in an entrywise expression, and repeat a vector down the rows of a matrix as NumPy does."""
    arrays: list[sp.Expr] = []
    rules.entrywise(lambda array: arrays.append(array) or array, expr)  # type: ignore[func-returns-value]
    if len({shape_of(array) for array in arrays}) < 2:
        return expr
    widest = max(arrays, key=is_matrix)
    rows, columns = shape_of(widest)

    def widened(array: sp.Expr) -> sp.Expr:
        if shape_of(array) == (rows, columns):
            return array
        if shape_of(array) == (columns, ONE):
            return rules.dot(rules.ones((rows, ONE)), rules.transposed(array))
        raise InputError(f"Cannot combine {_described(widest)} with {_described(array)} entry by entry.")

    return rules.entrywise(widened, expr)


def require_scalar(density: sp.Expr) -> sp.Expr:
    if not is_scalar(density):
        shape = axes(shape_of(aligned(density)))
        raise InputError(f"The density is an array of shape {shape}, not a number. Reduce it with sum, prod or @.")
    return density


def compared(condition: sp.Basic) -> sp.Expr:
    """A comparison entry by entry, as an array of ones and zeros."""
    sides = list(dict.fromkeys(side for relation in condition.atoms(sp.Rel) for side in relation.args))
    widened = dict(zip(sides, aligned(sp.Tuple(*sides)), strict=True))
    rule = {each: each.func(*map(widened.get, each.args), evaluate=False) for each in condition.atoms(sp.Rel)}
    return rules.fill(truth_values(condition.xreplace(rule)), shape_of(sp.Tuple(*widened.values())))


def matmul(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    left, right = aligned(left), aligned(right)
    if _is_single(left) and _is_single(right):
        return left * right
    if is_scalar(left) or is_scalar(right) or axes(shape_of(left))[-1] != shape_of(right)[0]:
        raise InputError(f"Cannot multiply {_described(left)} by {_described(right)} with @. For numbers use *.")
    if is_column(left):
        return rules.dot(rules.transposed(right), left)
    return rules.dot(left, right)


def transpose(array: sp.Expr) -> sp.Expr:
    array = aligned(array)
    return rules.transposed(array) if is_matrix(array) else array


def subscript(array: sp.Expr, index: sp.Expr | slice) -> sp.Expr:
    """`x[0]`, `x[-1]`, `x[1:]` and `x[:-1]`, along the first axis."""
    array = aligned(array)
    size = shape_of(array)[0]

    def position(value: sp.Expr) -> sp.Expr:
        return value + size if sp.S(value).is_negative else sp.S(value)

    if isinstance(index, slice):
        start, stop = position(index.start or 0), size if index.stop is None else position(index.stop)
    else:
        start, stop = position(index), position(index) + 1
    outside = start.is_negative or (stop - size).is_positive or (stop - start).is_nonpositive
    moving = not all(end.is_integer and end.free_symbols <= size.free_symbols for end in (start, stop))
    if is_scalar(array) or outside or moving or getattr(index, "step", None) is not None:
        raise InputError(f"Cannot take that subscript of {_described(array)}. Write x[0], x[-1], x[1:] or x[:-1].")
    picked = array if stop - start == size else rules.dot(Window(stop - start, size, start), array)
    return rules.transposed(picked) if shape_of(picked)[0] == 1 else picked


def _array(name: str, value: sp.Expr, fits: Callable[[sp.Expr], bool], wanted: str) -> sp.Expr:
    value = aligned(value)
    if not _is_single(value) and (is_scalar(value) or not fits(value)):
        raise InputError(f"{name} takes {wanted}, not {_described(value)}.")
    return value


def _of_square(name: str, function: Callable[[sp.Expr], sp.Expr]) -> Callable[[sp.Expr], sp.Expr]:
    return lambda matrix: function(_array(name, matrix, is_square, "a square matrix"))


def _vector(name: str, value: sp.Expr) -> sp.Expr:
    return _array(name, value, is_column, "a vector")


def _sum(array: sp.Expr, axis: sp.Expr | None = None) -> sp.Expr:
    array = _array("sum", array, lambda _: True, "an array")
    count = len(axes(shape_of(array)))
    if axis is not None and axis not in range(-count, count):
        raise InputError(f"There is no axis {axis} in {_described(array)}.")
    if axis is None or count <= 1:
        return rules.total(array)
    rows = array if axis % 2 else rules.transposed(array)
    return rules.dot(rows, rules.ones((shape_of(rows)[1], ONE)))


def _prod(array: sp.Expr, axis: sp.Expr | None = None) -> sp.Expr:
    array = _array("prod", array, lambda _: True, "an array")
    if is_scalar(array):
        return array
    return Prod(array) if axis is None else sp.exp(_sum(sp.log(array), axis))


def _logsumexp(array: sp.Expr, axis: sp.Expr | None = None) -> sp.Expr:
    return sp.log(_sum(sp.exp(_array("logsumexp", array, lambda _: True, "an array")), axis))


def _diag(array: sp.Expr) -> sp.Expr:
    array = _array("diag", array, lambda a: is_column(a) or is_square(a), "a vector or a square matrix")
    return rules.diag(array) if is_column(array) else rules.diagonal(array)


def _norm(array: sp.Expr) -> sp.Expr:
    return sp.sqrt(_sum(aligned(array) * rules.conj(aligned(array))))


def _shape(*sizes: sp.Expr, least: int = 1) -> Shape:
    for size in sizes:
        if size.is_number and not (size.is_Integer and size >= least):
            raise InputError(f"The size of this array is a name or a whole number above {least - 1}, not {size}.")
    if 1 in sizes and set(sizes) != {1}:
        raise InputError("A matrix cannot have a single row or column. Write a vector, or give that size a name.")
    if not 1 <= len(sizes) <= 2:
        raise InputError(f"An array has one or two axes, not {len(sizes)}.")
    return sizes[0], sizes[1] if len(sizes) == 2 else ONE


_OF_ONE: dict[str, Callable[..., sp.Expr]] = {
    "cumsum": lambda vector: rules.cumsum(_vector("cumsum", vector)),
    "det": _of_square("det", rules.determinant),
    "logdet": _of_square("logdet", rules.logdet),
    "inv": _of_square("inv", rules.inverse),
    "trace": _of_square("trace", rules.trace),
    "diag": _diag,
    "norm": _norm,
    "eye": lambda size: rules.eye(_shape(size)[0]),
    **dict.fromkeys(("conjugate", "conj"), lambda value: rules.conj(aligned(value))),
    **dict.fromkeys(("re", "real"), lambda value: rules.real_part(aligned(value))),
    **dict.fromkeys(("im", "imag"), lambda value: rules.real_part(-sp.I * aligned(value))),
}
FUNCTIONS: dict[str, tuple[Callable[..., sp.Expr], int, int]] = {
    **{name: (function, 1, 1) for name, function in _OF_ONE.items()},
    "sum": (_sum, 1, 2),
    "prod": (_prod, 1, 2),
    "logsumexp": (_logsumexp, 1, 2),
    "ones": (lambda *sizes: rules.ones(_shape(*sizes)), 1, 2),
    "dot": (matmul, 2, 2),
    "outer": (lambda a, b: rules.dot(_vector("outer", a), rules.transposed(_vector("outer", b))), 2, 2),
    "multigamma": (lambda a, d: sp.gamma(a) if d == 1 else sp.exp(multigammaln(a, d)), 2, 2),
    "multigammaln": (lambda a, d: sp.loggamma(a) if d == 1 else multigammaln(a, d), 2, 2),
}
"""Each with the least and the most arguments that it takes."""

DOMAINS: dict[str, tuple[Callable[..., ArrayDomain], int]] = {
    "complex": (lambda: Complex(SCALAR), 0),
    "simplex": (lambda size: Simplex(_shape(size, least=2)), 1),
    "counts": (lambda size, total: Counts(_shape(size, least=2), total), 2),
    "sphere": (lambda size: Sphere(_shape(size, least=2)), 1),
    "complex_sphere": (lambda size: Sphere(_shape(size, least=2), complex=True), 1),
    "positive_definite": (lambda size: PositiveDefinite(_shape(size, size)), 1),
    "symmetric": (lambda size: Symmetric(_shape(size, size)), 1),
    "correlation": (lambda size: Correlation(_shape(size, size, least=2)), 1),
    "hermitian_positive_definite": (lambda size: PositiveDefinite(_shape(size, size, least=2), complex=True), 1),
}


def domain_power(base: object, *sizes: sp.Expr) -> ArrayDomain:
    """`base^d` or `base^(n, p)`."""
    if not isinstance(base, ArrayDomain):
        return Entrywise(_shape(*sizes), base)  # type: ignore[arg-type]
    if base == Complex(SCALAR):
        return Complex(_shape(*sizes, least=2))
    if isinstance(base, Simplex | Counts) and base.shape[1] == 1:
        return replace(base, shape=_shape(*sizes, base.shape[0]))
    raise InputError(f"{base} cannot be raised to a power: only a scalar domain, complex, a simplex or counts can.")
