"""SymPy's `MatrixSymbol`, and `IndexedBase` under `Sum` and `Product`, as array expressions."""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product

import sympy as sp
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction
from sympy.matrices.expressions.matexpr import MatrixElement

from symfam.algebra.matrix import rules
from symfam.algebra.matrix.display import BoundFormula
from symfam.algebra.matrix.nodes import ONE, Prod, Window, axes, is_column, is_scalar, shape_of
from symfam.algebra.matrix.special import multigamma, multigammaln
from symfam.errors import InputError
from symfam.reading.expressions import substitute

_MOST_FORMS = 64
_OF_MATRIX: dict[type, Callable[[sp.Expr], sp.Expr]] = {
    sp.Transpose: rules.transposed,
    sp.Adjoint: rules.adjoint,
    sp.Inverse: rules.inverse,
    sp.Trace: rules.trace,
    sp.Determinant: rules.determinant,
    sp.DiagMatrix: lambda vector: rules.diag(vector if is_column(vector) else rules.transposed(vector)),
}
_OF_COMPLEX: dict[type, Callable[..., sp.Expr]] = {
    sp.conjugate: rules.conj,
    sp.re: rules.real_part,
    sp.im: lambda z: rules.real_part(-sp.I * z),
    sp.Abs: rules.modulus,
}


def declared_shape(symbol: sp.Basic, density: sp.Basic) -> tuple[sp.Expr, ...]:
    """Of an `IndexedBase` without a shape, what the sums over its indices span."""
    if symbol.shape is not None:
        return tuple(symbol.shape)
    for loop in sp.ordered(density.atoms(sp.Sum, sp.Product) if isinstance(density, sp.Basic) else ()):
        spans = {index: high - low + 1 for inner in loop.atoms(sp.Sum, sp.Product) for index, low, high in inner.limits}
        for entry in loop.atoms(sp.Indexed):
            if entry.base == symbol and set(entry.indices) <= spans.keys():
                return tuple(spans[index] for index in entry.indices)
    raise InputError(f'The size of {symbol} is not known. Give it a shape, or a domain such as "(-oo, oo)^d".')


def _rolled_up(total: sp.Expr) -> sp.Expr | None:
    """SymPy writes out the one entry of u.T * M * v if the size is a number, and M's inverse with it.

    The terms are matched with a combination of such forms, exactly, at random whole numbers.
    """
    written, rest = sp.sift(total.args, lambda term: term.has(MatrixElement), binary=True)
    entries = sp.Add(*written).atoms(MatrixElement)
    arrays = list(sp.ordered({entry.parent for entry in entries}))
    if len(written) < 2 or not all(
        isinstance(a, sp.MatrixSymbol) and not sp.Tuple(*a.shape).free_symbols for a in arrays
    ):
        return None
    if not all(entry.i.is_Integer and entry.j.is_Integer for entry in entries):
        return None
    firsts = {a[0, 0]: a for a in arrays if a.cols == 1}
    sums = [part for part in sp.ordered(total.atoms(sp.Add)) if all(t.as_coeff_Mul()[1] in firsts for t in part.args)]
    vectors = [*(sp.MatAdd(*(t.xreplace(firsts) for t in part.args)) for part in sums), *firsts.values()]
    middles = [m for a in arrays if a.is_square for m in (a, sp.Inverse(a))]
    forms = [
        sp.MatMul(u.T, *between, v)
        for u, v in product(vectors, repeat=2)
        for between in ((), *((m,) for m in middles))
        if u.rows == v.rows and all(m.rows == u.rows for m in between)
    ]
    if not 0 < len(forms) <= _MOST_FORMS:
        return None
    rng, rows = random.Random(0), []
    for _ in range(len(forms) + 3):
        at = {a: sp.ImmutableMatrix(*a.shape, lambda *_: rng.randint(1, 999)) for a in arrays}
        values = sp.Add(*written).xreplace({entry: at[entry.parent][entry.i, entry.j] for entry in entries})
        rows.append([*(form.xreplace(at).doit()[0, 0] for form in forms), values])
    if not all(row[-1].is_Rational for row in rows):
        return None
    reduced, pivots = sp.Matrix(rows).rref()
    if len(forms) in pivots:
        return None
    return sp.Add(*rest, *(reduced[row, -1] * sp.Trace(forms[k]) for row, k in enumerate(pivots)))


@dataclass(frozen=True)
class Labelled:
    """An array whose axes are the free indices of an expression."""

    array: sp.Expr
    indices: tuple[sp.Symbol, ...] = ()


class Lowering:
    """`private` takes the caller's symbols to ours."""

    def __init__(self, private: Mapping[sp.Basic, sp.Expr], whole: sp.Basic) -> None:
        self.private = private
        self.ranges: dict[sp.Symbol, tuple[sp.Expr, sp.Expr]] = {}
        sizes = {size for value in private.values() for size in shape_of(value)}
        limits = [limit for loop in whole.atoms(sp.Sum, sp.Product) if loop.has(sp.Indexed) for limit in loop.limits]
        # An `IndexedBase` counts from 1 if some sum runs from 1 to a whole size.
        self.first = int(any(low == 1 and high.xreplace(private) in sizes for _, low, high in limits))

    def scalar(self, expr: sp.Basic) -> sp.Expr:
        return self.lowered(expr).array

    def lowered(self, expr: sp.Basic) -> Labelled:
        if expr in self.ranges:
            low, length = self.ranges[expr]
            return Labelled(rules.cumsum(rules.ones((length, ONE))) + low - 1, (expr,))
        if expr in self.private:
            value = self.private[expr]
            return Labelled(rules.transposed(value) if getattr(expr, "rows", None) == 1 else value)
        if isinstance(expr, BoundFormula):
            formula, *values = expr.args
            return Labelled(
                rules.substitute(formula.body, dict(zip(formula.symbols, map(self.matrix, values), strict=True)))
            )
        if isinstance(expr, sp.Sum | sp.Product):
            return self.loop(expr)
        if isinstance(expr, sp.Indexed):
            return self.entry(expr, self.private[expr.base], expr.indices, self.first)
        if isinstance(expr, MatrixElement):
            matrix = self.matrix(expr.parent)
            kept = [index for index, size in zip(expr.args[1:], shape_of(matrix), strict=True) if size != 1]
            return self.entry(expr, rules.transposed(matrix) if shape_of(matrix)[0] == 1 else matrix, kept, 0)
        if isinstance(expr, sp.MatrixExpr | sp.MatrixBase | sp.Trace | sp.Determinant):
            return Labelled(self.matrix(expr))
        if not expr.args:
            return Labelled(substitute(expr, {}))
        if expr.is_Add and (rolled := _rolled_up(expr)) is not None:
            return self.lowered(rolled)
        parts = [self.lowered(arg) for arg in expr.args]
        if isinstance(expr, sp.Function | sp.Pow) and not all(part.indices or is_scalar(part.array) for part in parts):
            raise InputError(f"{expr} is a function of a whole matrix. For one of each entry, use applyfunc.")
        indices = tuple(dict.fromkeys(index for part in parts for index in part.indices))
        args = [self.spread(part, indices) for part in parts]
        if type(expr) in _OF_COMPLEX:
            return Labelled(_OF_COMPLEX[type(expr)](*args), indices)
        if isinstance(expr, sp.multigamma | multigamma):
            return Labelled(sp.exp(multigammaln(*args)), indices)
        return Labelled(expr.func(*args), indices)

    def matrix(self, expr: sp.Basic) -> sp.Expr:
        if (
            expr in self.private
            or isinstance(expr, BoundFormula)
            or not isinstance(expr, sp.MatrixExpr | sp.MatrixBase | sp.Trace | sp.Determinant)
        ):
            return self.scalar(expr)
        if isinstance(expr, sp.MatrixBase) and expr.shape == (1, 1):
            return self.scalar(expr[0])
        if isinstance(expr, sp.Identity | sp.OneMatrix | sp.ZeroMatrix):
            shape = tuple(map(self.scalar, expr.shape))
            return rules.eye(shape[0]) if expr.is_Identity else rules.ones(shape) * int(not expr.is_ZeroMatrix)
        if isinstance(expr, ElementwiseApplyFunction):
            (entry,), body = expr.function.args
            return (
                Lowering({**self.private, entry: (inner := sp.Dummy())}, body)
                .scalar(body)
                .xreplace({inner: self.matrix(expr.expr)})
            )
        if type(expr) in _OF_MATRIX:
            return _OF_MATRIX[type(expr)](self.matrix(expr.args[0]))
        if isinstance(expr, sp.MatPow) and expr.base.shape != (1, 1) and expr.exp.is_Integer and 0 < abs(expr.exp) < 9:
            base = self.matrix(expr.base)
            return rules.dot(*[base if expr.exp > 0 else rules.inverse(base)] * abs(expr.exp))
        joined = {sp.MatMul: rules.dot, sp.MatAdd: sp.Add, sp.HadamardProduct: sp.Mul, sp.HadamardPower: sp.Pow}
        if isinstance(expr, sp.MatPow) and expr.base.shape == (1, 1):
            joined[sp.MatPow] = sp.Pow
        if type(expr) not in joined:
            raise InputError(f"{expr} cannot be read. Name a known matrix as a MatrixSymbol among the constants.")
        return joined[type(expr)](*map(self.matrix, expr.args))

    def entry(self, expr: sp.Basic, array: sp.Expr, subscripts: list[sp.Expr], first: int) -> Labelled:
        """Each subscript is a fixed position, or an index plus a shift; either picks a window of its axis."""
        sizes, indices = axes(shape_of(array)), []
        if len(sizes) != len(subscripts):
            raise InputError(f"{expr} has {len(subscripts)} subscripts, but the array has shape {sizes}.")
        for axis, (subscript, size) in enumerate(zip(subscripts, sizes, strict=True)):
            index = next((index for index in self.ranges if subscript.has(index)), None)
            low, length = (sp.S.Zero, ONE) if index is None else self.ranges[index]
            start = self.scalar(subscript - (index or 0)) + low - first
            if start.is_negative or (start + length - size).is_positive or not start.free_symbols <= size.free_symbols:
                raise InputError(f"{expr} runs outside the array, whose shape is {sizes}.")
            if length != size:
                window = Window(length, size, start)
                array = rules.dot(array, rules.transposed(window)) if axis else rules.dot(window, array)
            indices += [index] * (index is not None)
        if len(set(indices)) < len(indices):
            return Labelled(rules.diagonal(array), (indices[0],))
        return Labelled(rules.transposed(array) if shape_of(array)[0] == 1 else array, tuple(indices))

    def spread(self, part: Labelled, indices: tuple[sp.Symbol, ...]) -> sp.Expr:
        if len(indices) > 2:
            raise InputError(f"A function depends on the indices {indices} at once. Arrays have at most two axes.")
        if not part.indices or part.indices == indices:
            return part.array
        if len(part.indices) == 2:
            return rules.transposed(part.array)
        other = next(index for index in indices if index not in part.indices)
        repeated = rules.dot(part.array, rules.ones((ONE, self.ranges[other][1])))
        return repeated if indices[0] in part.indices else rules.transposed(repeated)

    def loop(self, expr: sp.Sum | sp.Product) -> Labelled:
        if isinstance(expr, sp.Product) and len(expr.limits) == 1 and (closed := self.multigamma(expr)) is not None:
            return Labelled(closed)
        outer_ranges = dict(self.ranges)
        for index, low, high in reversed(expr.limits):
            self.ranges[index] = self.scalar(low), self.scalar(high - low + 1)
        own = [limit[0] for limit in expr.limits]
        if isinstance(expr, sp.Product):
            result = self.multiplied(self.lowered(expr.function), own)
        else:
            parts = [self.summed(term, own) for term in sp.Add.make_args(expr.function)]
            indices = tuple(dict.fromkeys(index for part in parts for index in part.indices))
            result = Labelled(sp.Add(*(self.spread(part, indices) for part in parts)), indices)
        self.ranges = outer_ranges
        return result

    def multigamma(self, expr: sp.Product) -> sp.Expr | None:
        """The product of gamma(a - j/2) over j."""
        index, low, high = expr.limits[0]
        if not isinstance(expr.function, sp.gamma) or expr.function.has(sp.Indexed, MatrixElement):
            return None
        if expr.function.args[0].diff(index) != -sp.S.Half:
            return None
        top, size = self.scalar(expr.function.args[0].xreplace({index: low})), self.scalar(high - low + 1)
        return sp.exp(multigammaln(top, size)) / sp.pi ** (size * (size - 1) / 4)

    def multiplied(self, body: Labelled, own: list[sp.Symbol]) -> Labelled:
        repeats = sp.Mul(*(self.ranges[index][1] for index in own if index not in body.indices))
        if set(body.indices) <= set(own):
            return Labelled((Prod(body.array) if body.indices else body.array) ** repeats)
        logs = Labelled(sp.log(body.array), body.indices)
        for index in own:
            logs = self.contracted([logs], index)
        return Labelled(sp.exp(logs.array), logs.indices)

    def summed(self, term: sp.Expr, own: list[sp.Symbol]) -> Labelled:
        """One index at a time, among the factors that carry it, as in a product of matrices."""
        factors = [self.lowered(factor) for factor in sp.Mul.make_args(term)]
        for index in own:
            carrying, rest = sp.sift(factors, lambda factor, index=index: index in factor.indices, binary=True)
            factors = [*rest, self.contracted(carrying, index)]
        indices = tuple(dict.fromkeys(index for factor in factors for index in factor.indices))
        return Labelled(sp.Mul(*(self.spread(factor, indices) for factor in factors)), indices)

    def contracted(self, factors: list[Labelled], index: sp.Symbol) -> Labelled:
        weights, matrices = ONE, dict[sp.Symbol, sp.Expr]()
        for factor in factors:
            if others := [other for other in factor.indices if other != index]:
                matrices[others[0]] = matrices.get(others[0], ONE) * self.spread(factor, (others[0], index))
            else:
                weights *= factor.array
        weights = rules.fill(weights, (self.ranges[index][1], ONE))
        match list(matrices.values()):
            case []:
                return Labelled(rules.total(weights))
            case [matrix]:
                return Labelled(rules.dot(matrix, weights), tuple(matrices))
            case [left, right]:
                return Labelled(rules.dot(left, rules.diag(weights), rules.transposed(right)), tuple(matrices))
        raise InputError(f"The sum over {index} leaves more than two indices. Arrays have at most two axes.")
