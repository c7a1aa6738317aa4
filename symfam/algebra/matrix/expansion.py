"""Multiply out, and gather like terms."""

from __future__ import annotations

import math
from functools import cache

import sympy as sp

from symfam.algebra.matrix.nodes import (
    ONE,
    ArrayNode,
    Det,
    Diag,
    Diagonal,
    Dot,
    Fixed,
    Kron,
    Ones,
    Prod,
    Total,
    Trace,
    Transposed,
    Vec,
    is_column,
    is_matrix,
    is_scalar,
    shape_of,
)
from symfam.algebra.matrix.rules import (
    diag,
    dot,
    fill,
    is_complex,
    is_leaf,
    logdet,
    rebuild,
    remembered,
    split,
    total,
    transposed,
    without_ones,
)
from symfam.algebra.matrix.special import log_bessel, weighted

_MULTILINEAR = (Dot, Transposed, Total, Trace, Diag, Diagonal, Vec, Kron)
_HIGHEST_POWER = 4
_MOST_TERMS, _MOST_NODES = 200, 2500
_LARGEST_FACTORED = 400


def terms(expr: sp.Expr) -> tuple[sp.Expr, ...]:
    """The terms of a sum, each of the shape of the whole."""
    return tuple(fill(term, shape_of(expr)) for term in sp.Add.make_args(expr) if term != 0)


@remembered
def expand(expr: sp.Expr) -> sp.Expr:
    """A sum of products in normal form. The arguments of functions are `simplified`."""
    if not expr.args or isinstance(expr, Fixed) or not isinstance(expr, sp.Expr):
        return expr
    if isinstance(expr, sp.Sum):
        return sp.Sum(expand(expr.function), *expr.limits)
    if isinstance(expr, sp.Piecewise):
        return sp.Piecewise(
            *(
                (simplified(value), rebuild(when, [*map(simplified, when.args)]) if when.args else when)
                for value, when in expr.args
            )
        )
    if expr.is_Add:
        return rebuild(expr, [expand(arg) for arg in expr.args])
    if expr.is_Mul or type(expr) in _MULTILINEAR:
        return _distributed(expr, [expand(arg) for arg in expr.args])
    if expr.is_Pow and expr.exp.is_Integer and 1 < expr.exp <= _HIGHEST_POWER and (base := expand(expr.base)).is_Add:
        return _distributed(sp.Mul(*[expr.base] * int(expr.exp), evaluate=False), [base] * int(expr.exp))
    opened = _scalings(_opened(rebuild(expr, [simplified(arg) for arg in expr.args])))
    return opened if opened == expr or not (opened.is_Add or opened.is_Mul) else _settled(opened)


def _settled(expr: sp.Expr) -> sp.Expr:
    """Multiply out the outer sums and products only."""
    if expr.is_Add:
        return rebuild(expr, [*map(_settled, expr.args)])
    if expr.is_Mul or type(expr) in _MULTILINEAR:
        return _distributed(expr, [*map(_settled, expr.args)])
    return expr


def _distributed(expr: sp.Expr, args: list[sp.Expr]) -> sp.Expr:
    choices: list[list[sp.Expr]] = [[]]
    for arg in args:
        choices = [[*chosen, term] for chosen in choices for term in sp.Add.make_args(arg)]
    products = [_scalings(rebuild(expr, chosen)) for chosen in choices]
    return add([_settled(product) if _holds_sum(product) else product for product in products], expr)


def _scalings(expr: sp.Expr) -> sp.Expr:
    """An entrywise product with outer(a, b) scales rows and columns: it is diag(a) @ the rest @ diag(b)."""
    if expr.is_Add or not is_matrix(expr):
        return expr
    scalar, array = split(expr)
    if is_leaf(array):
        return expr
    found = {factor: _vectors_of(factor) for factor in sp.Mul.make_args(array)}
    if not (pairs := [pair for pair in found.values() if pair]):
        return expr
    shape, rest = shape_of(expr), sp.Mul(*(factor for factor, pair in found.items() if not pair))
    left, right = (diag(fill(sp.Mul(*(pair[k] for pair in pairs)), (shape[k], ONE))) for k in (0, 1))
    return scalar * dot(left, fill(rest, shape), right)


def _vectors_of(matrix: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """The columns a and b of which a matrix is a b' by its form, with a scalar for one whose entries are equal."""
    if is_scalar(matrix):
        return None
    if isinstance(matrix, Dot) and len(matrix.args) == 2 and is_column(matrix.args[0]):
        return without_ones(matrix.args[0]), without_ones(transposed(matrix.args[1]))
    # A weighted term must stay directly under its sum.
    if is_leaf(matrix) or isinstance(matrix, sp.Piecewise | weighted):
        return None
    found = {arg: _vectors_of(arg) for arg in matrix.args if not is_scalar(arg)}
    pairs = {arg: pair for arg, pair in found.items() if pair}
    if len(pairs) < len(found):
        return None
    if matrix.is_Pow and matrix.exp.is_Integer:
        return pairs[matrix.base][0] ** matrix.exp, pairs[matrix.base][1] ** matrix.exp
    # Any function of vectors that are repeated along one axis is repeated along it too.
    for axis in (0, 1):
        if all(pair[1 - axis] == 1 for pair in pairs.values()):
            vector = matrix.func(*(pairs[arg][axis] if arg in pairs else arg for arg in matrix.args))
            return (ONE, vector) if axis else (vector, ONE)
    return None


def _holds_sum(expr: sp.Expr) -> bool:
    return bool(expr.is_Add or ((expr.is_Mul or type(expr) in _MULTILINEAR) and any(map(_holds_sum, expr.args))))


def add(parts: list[sp.Expr], model: sp.Expr) -> sp.Expr:
    """The sum of arrays with the shape of `model`."""
    bare = [scalar if isinstance(array, Ones) else scalar * array for scalar, array in map(split, parts)]
    return fill(sp.Add(*bare), shape_of(model))


def _opened(expr: sp.Expr) -> sp.Expr:
    """Logarithms and exponentials of products and sums, where no sign is in doubt."""
    if isinstance(expr, sp.log):
        return log_of(expr.args[0])
    if isinstance(expr, sp.exp) and expr.has(sp.I) and not is_complex(angle := expand(expr.args[0] / sp.I)):
        return sp.cos(angle) + sp.I * sp.sin(angle)
    if isinstance(expr, sp.exp) and (inner := expand(expr.args[0])).has(sp.log):
        return sp.Mul(*map(sp.exp, sp.Add.make_args(inner)))
    if isinstance(expr, sp.Abs) and expr.args[0].is_Mul:
        return sp.Mul(*map(sp.Abs, expr.args[0].args))
    return expr


def log_of(expr: sp.Expr) -> sp.Expr:
    """The logarithm, with every positive factor split off."""
    if expr.is_Rational and expr > 0:
        return sp.Add(*(power * sp.log(prime) for prime, power in sp.factorrat(expr, limit=100).items()))
    if isinstance(expr, Ones):
        return sp.S.Zero
    if isinstance(expr, sp.exp) and not is_complex(expr):
        return expr.args[0]
    if isinstance(expr, sp.gamma) and not expr.args[0].is_rational:
        return sp.loggamma(expr.args[0])
    if isinstance(expr, Det):
        return logdet(expr.args[0])
    if isinstance(expr, Prod) and expr.args[0].is_positive:
        return total(fill(log_of(expr.args[0]), shape_of(expr.args[0])))
    if isinstance(expr, sp.besseli) and expr.args[1].is_positive:
        return log_bessel(expr.args[0], expr.args[1] ** 2) + expr.args[0] * log_of(expr.args[1])
    if expr.is_Pow and (expr.base.is_positive or not expr.exp.is_even):
        return expr.exp * log_of(expr.base)
    if expr.is_Mul:
        positive, rest = sp.sift(expr.args, lambda f: bool(f.is_positive or f.is_Rational), binary=True)
        sign = sp.sign(sp.Mul(*positive))
        if len(rest) == 1 and rest[0].is_Pow and rest[0].exp == -1:
            return sp.Add(*(log_of(abs(f)) for f in positive)) - sp.log(sign * rest[0].base)
        if positive and positive != [-1]:
            return sp.Add(*(log_of(abs(f)) for f in positive)) + log_of(sign * sp.Mul(*rest))
    return sp.log(expr)


def _is_heavy(factor: sp.Expr) -> bool:
    """Whether a scalar factor names a term rather than being part of its coefficient."""
    base, power = factor.as_base_exp()
    return isinstance(base, ArrayNode | sp.Function) and not isinstance(base, sp.conjugate) and bool(power.is_positive)


def gathered(expr: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """From each product of arrays, or of scalar functions, to its coefficient."""
    found: dict[sp.Expr, sp.Expr] = {}
    for term in terms(expand(expr)):
        if is_scalar(expr):
            heavy, light = sp.sift(sp.Mul.make_args(term), _is_heavy, binary=True)
            scalar, key = sp.Mul(*light), sp.Mul(*heavy)
        else:
            scalar, key = split(term)
        found[key] = found.get(key, 0) + scalar
    return {key: weight for key, scalar in found.items() if (weight := _shorter(scalar)) != 0}


def _shorter(scalar: sp.Expr) -> sp.Expr:
    if not scalar.is_Add:
        return scalar
    return min(_factored(scalar), scalar, key=sp.count_ops)


def _factored(scalar: sp.Expr) -> sp.Expr:
    """Over one denominator, with whatever is not arithmetic as an unknown."""
    if sp.count_ops(scalar) > _LARGEST_FACTORED:
        return scalar
    radicals = (power for power in scalar.atoms(sp.Pow) if not power.exp.is_Integer)
    hidden = {part: sp.Dummy() for part in sp.ordered({*scalar.atoms(ArrayNode, sp.Function, sp.Sum), *radicals})}
    return sp.factor(sp.together(scalar.xreplace(hidden))).xreplace({dummy: part for part, dummy in hidden.items()})


@remembered
def simplified(expr: sp.Expr) -> sp.Expr:
    """Expanded, with like terms gathered."""
    if not expr.args or not isinstance(expr, sp.Expr):
        return expr
    parts = [weight * key for key, weight in gathered(expr).items()]
    if not is_scalar(expr):
        return add(parts, expr)
    result = sp.Add(*parts)
    has_fractions = result.is_Add and any(p.exp.is_negative and p.base.has(ArrayNode) for p in result.atoms(sp.Pow))
    return _shorter(result) if has_fractions else result


def is_manageable(expr: sp.Expr) -> bool:
    """Whether multiplying out is quick, and could give something short."""

    @cache
    def count(part: sp.Basic) -> int:
        counts = [*map(count, part.args)]
        if part.is_Pow and part.exp.is_Integer and 1 < part.exp <= _HIGHEST_POWER:
            return counts[0] ** int(part.exp)
        return sum(counts) if part.is_Add else math.prod(counts) if part.is_Mul or type(part) in _MULTILINEAR else 1

    return count(expr) <= _MOST_TERMS and sum(1 for _ in sp.preorder_traversal(expr)) <= _MOST_NODES


def vanishes(expr: sp.Expr) -> bool:
    return not gathered(expr)


def ratio(first: sp.Expr, second: sp.Expr) -> sp.Expr | None:
    """The number c with first = c second, if there is one."""
    one, other = gathered(first), gathered(second)
    if not one or one.keys() != other.keys():
        return None
    ratios = {sp.cancel(one[key] / other[key]) for key in one}
    return ratios.pop() if len(ratios) == 1 and next(iter(ratios)).is_number else None
