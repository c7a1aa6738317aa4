"""Array expressions as calls of operations in the table, which then become nodes like any scalar expression.

A value's own axes come last. So a scalar that meets an array gets axes of length one, and a matrix that is known to
be positive definite is factored once, by Cholesky, for its determinant, its inverse and its check.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce

import sympy as sp
from sympy.core.function import AppliedUndef

from symfam.algebra.matrix import conditions, nodes, rules, special
from symfam.algebra.matrix.display import with_appends
from symfam.algebra.matrix.expansion import ratio, vanishes
from symfam.algebra.matrix.nodes import Diag, Dot, Inv, Ones, Transposed, Triangle, Window, axes, shape_of
from symfam.codegen.passes.softmax import with_softmax
from symfam.errors import Undecided

_REAL_VALUED = ("real", "cholesky_logdet", "lu_logdet", "mahalanobis")
_LINEAR = {
    **dict.fromkeys(("padded", "sliced", "entry_at", "entry_sum", "unrolled", "diagonal_of", "sums_from"), 1),
    **dict.fromkeys(("inner", "outer", "matvec", "cholesky_solve", "matmul"), 2),
    **dict.fromkeys(("diagonal_matrix", "sums_to", "transposed"), 1),
}
"""Operations that are linear in so many of their first arguments."""
_SPECIAL = (special.multigammaln, special.multipolygamma, special.log_bessel, special.bessel_ratio)


def applied(name: str, *args: sp.Basic | int, positive: bool | None = None) -> sp.Expr:
    """An operation of the table, or another function of the module, as an expression."""
    if name in _LINEAR and 0 in args[: _LINEAR[name]]:  # Arrays that cancelled have left a bare zero.
        return sp.S.Zero
    return sp.Function(name, **({"positive": True} if positive else {"real": True}))(*args)


def rank(expr: sp.Basic) -> int:
    return len(axes(shape_of(expr)))


class ArrayLowering:
    """`definite` are matrices known to be positive definite; `sizes` are Python integers in the code.

    `auxiliary` makes a function of its own from some outputs, and returns its name and its arguments.
    """

    def __init__(
        self,
        definite: Sequence[sp.Expr],
        sizes: Iterable[sp.Symbol],
        moving: Iterable[sp.Symbol],
        auxiliary: Callable[[sp.Symbol, Sequence[sp.Expr]], tuple[str, Sequence[sp.Symbol]]],
    ) -> None:
        self.definite, self.sizes, self.moving, self.auxiliary = definite, set(sizes), tuple(moving), auxiliary
        self._done: dict[sp.Basic, sp.Expr] = {}

    def output(self, expr: sp.Basic, real: bool = False) -> sp.Expr:
        code = self(with_appends(with_softmax(sp.S(expr))))
        return _real(code) if real else code

    def __call__(self, expr: sp.Basic) -> sp.Expr:
        if expr not in self._done:
            code = self._with_shape(self._lowered(expr), expr)
            is_real = isinstance(expr, sp.Expr) and rules.is_complex(expr) and _equals_conjugate(expr)
            self._done[expr] = _real(code) if is_real else code
        return self._done[expr]

    def _with_shape(self, code: sp.Expr, expr: sp.Basic) -> sp.Expr:
        """Arrays may cancel, as in w/w, and leave only scalars."""
        if isinstance(expr, nodes.ArrayNode) or not isinstance(expr, sp.Expr) or not rank(expr) or code == 0:
            return code
        widened = (part for part in code.atoms(AppliedUndef) if part.name in ("per_vector", "per_matrix"))
        rest = code.xreplace({part: sp.Dummy() for part in widened})
        return code if rest.has(AppliedUndef, nodes.ArraySymbol) else code * self._Ones(*shape_of(expr))

    def _lowered(self, expr: sp.Basic) -> sp.Expr:
        if not expr.args:
            return applied("imaginary_unit") if expr == sp.I else expr
        if isinstance(expr, nodes.ArrayNode | conditions.Holds | sp.Sum | sp.And):
            method = getattr(self, f"_{type(expr).__name__}", None)
            if method is None:
                raise Undecided(f"No code is known for {expr}.")
            return method(*expr.args)
        if isinstance(expr, sp.conjugate):
            return applied("conj", self(expr.args[0]))
        if isinstance(expr, _SPECIAL):
            return applied(type(expr).__name__, *(_real(self(arg)) for arg in expr.args))
        return self._entrywise(expr, rank(expr))

    def _entrywise(self, expr: sp.Basic, count: int) -> sp.Expr:
        args = expr.args
        if count and (expr.is_Add or expr.is_Mul):
            scalars, arrays = sp.sift(args, nodes.is_scalar, binary=True)
            number, scalar = expr.func(*scalars).as_independent(*(expr.free_symbols - self.sizes), as_Add=expr.is_Add)
            args = (number, scalar, *arrays)
        if expr.is_Relational:
            return expr.func(*(_real(self.widened(arg, count)) for arg in args), evaluate=False)
        if isinstance(expr, sp.Piecewise):
            cases = (
                (self.widened(value, count), self._entrywise(when, count) if when.args else when)
                for value, when in args
            )
            return sp.Piecewise(*cases, evaluate=False)
        if isinstance(expr, sp.And | sp.Or):
            return expr.func(*(self._entrywise(arg, count) for arg in args))
        return expr.func(*(self.widened(arg, count) for arg in args))

    def widened(self, expr: sp.Expr, count: int) -> sp.Expr:
        if not count or rank(expr) or expr.free_symbols <= self.sizes:
            return self(expr)
        return applied("per_vector" if count == 1 else "per_matrix", self(expr), positive=expr.is_positive)

    def flat(self, array: sp.Expr) -> sp.Expr:
        return applied("unrolled", self(array)) if rank(array) == 2 else self(array)

    def factored(self, matrix: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
        """The number c and the factor L with matrix = c L L*."""
        for known in (*self.definite, *[matrix] * nodes.is_definite(matrix)):
            if shape_of(known) == shape_of(matrix) and (number := ratio(matrix, known)) is not None:
                return number, applied("cholesky", self(known))
        if isinstance(matrix, sp.conjugate) and (found := self.factored(matrix.args[0])):
            return found[0], applied("cholesky", applied("conj", found[1].args[0]))
        return None

    def _Ones(self, *sizes: sp.Expr) -> sp.Expr:
        return reduce(lambda a, b: applied("outer", a, b), (applied("ones", n) for n in axes(sizes)))

    def _Eye(self, size: sp.Expr) -> sp.Expr:
        return applied("eye", size)

    def _Triangle(self, size: sp.Expr) -> sp.Expr:
        return applied("triangle", size)

    def _Window(self, *args: sp.Expr) -> sp.Expr:
        return applied("eye", *args)

    def _Transposed(self, array: sp.Expr) -> sp.Expr:
        if isinstance(array, Window) and array.args[0] == 1:
            return applied("unrolled", self(array))
        return applied("transposed", self(array))

    def _Append(self, vector: sp.Expr, entry: sp.Expr) -> sp.Expr:
        return applied("appended", self(vector) if rank(vector) else applied("per_vector", self(vector)), self(entry))

    def _Diag(self, vector: sp.Expr) -> sp.Expr:
        return applied("diagonal_matrix", self(vector))

    def _Diagonal(self, matrix: sp.Expr) -> sp.Expr:
        return applied("diagonal_of", self(matrix))

    def _LogSumExp(self, *args: sp.Expr) -> sp.Expr:
        return applied("logsumexp", *map(self, args))

    def _Softmax(self, *args: sp.Expr) -> sp.Expr:
        return applied("softmax", *map(self, args))

    def _Inv(self, matrix: sp.Expr) -> sp.Expr:
        if found := self.factored(matrix):
            return applied("cholesky_inverse", found[1]) / found[0]
        return applied("lu_inverse", self(matrix))

    def _LogDet(self, matrix: sp.Expr) -> sp.Expr:
        if found := self.factored(matrix):
            return applied("cholesky_logdet", found[1]) + shape_of(matrix)[0] * sp.log(abs(found[0]))
        return applied("lu_logdet", self(matrix))

    def _Det(self, matrix: sp.Expr) -> sp.Expr:
        return applied("determinant", self(matrix))

    def _Prod(self, array: sp.Expr) -> sp.Expr:
        return applied("entry_product", self.flat(array))

    def _Total(self, array: sp.Expr) -> sp.Expr:
        if array.is_Add and not array.has(sp.Sum) and any(term.has(*self.moving) for term in array.args):
            return sp.Add(*(self(rules.total(rules.fill(term, shape_of(array)))) for term in array.args))
        factors = [array.base] * 2 if array.is_Pow and array.exp == 2 else list(sp.Mul.make_args(array))
        logs = [f for f in factors if isinstance(f, sp.log) and f.args[0].is_nonnegative and not f.args[0].is_positive]
        logs += [f for f in factors if isinstance(f, sp.log) and f.args[0].is_Add and not f.args[0].is_positive]
        if logs and len(factors) > 1:  # 0 log 0 is 0, at an end of a closed interval.
            entries = applied("xlogy", self.widened(array / logs[0], rank(array)), self(logs[0].args[0]))
            return applied("entry_sum", applied("unrolled", entries) if rank(array) == 2 else entries)
        moving, fixed = sp.sift(factors, lambda factor: factor.has(*self.moving), binary=True)
        pair = (sp.Mul(*moving), sp.Mul(*fixed)) if moving and fixed else (factors[0], sp.Mul(*factors[1:]))
        if all(map(rank, pair)):
            return applied("inner", *map(self.flat, pair))
        return applied("entry_sum", self.flat(array), positive=array.is_positive)

    def _Trace(self, matrix: sp.Expr) -> sp.Expr:
        if not isinstance(matrix, Dot):
            return applied("entry_sum", applied("diagonal_of", self(matrix)))
        cut = len(matrix.args) // 2
        left, right = nodes.chain_of(matrix.args[:cut]), nodes.chain_of(matrix.args[cut:])
        return applied("inner", self.flat(rules.transposed(left)), self.flat(right))

    def _Dot(self, *chain: sp.Expr) -> sp.Expr:
        first, *middle, last = chain
        if nodes.is_row(first) and nodes.is_column(last):
            return self._form(first, middle, last)
        if nodes.is_column(last):
            return reduce(self._applied, reversed(chain[:-1]), self(last))
        if cut := next((k for k, factor in enumerate(chain) if nodes.is_row(factor)), None):
            return applied(
                "outer", self(nodes.chain_of(chain[:cut])), self(rules.transposed(nodes.chain_of(chain[cut:])))
            )
        return reduce(lambda left, right: applied("matmul", left, right), map(self, chain))

    def _form(self, row: sp.Expr, middle: list[sp.Expr], column: sp.Expr) -> sp.Expr:
        is_square = len(middle) == 1 and isinstance(middle[0], Inv) and row == rules.adjoint(column)
        if is_square and (found := self.factored(middle[0].args[0])):
            return applied("mahalanobis", found[1], self(column)) / found[0]
        # The matrices go onto the side that is the same for all observations.
        if column.has(*self.moving) and not row.has(*self.moving) and not isinstance(row, Window) and middle:
            row, *middle, column = map(rules.transposed, (column, *reversed(middle), row))
        vector = reduce(self._applied, reversed(middle), self(column))
        if isinstance(row, Window):
            return applied(
                "entry_at",
                vector,
                _from_either_end(row.args[2], row.args[1]),
                positive=column.is_positive and not middle,
            )
        other = rules.transposed(row)
        return applied("entry_sum", vector) if isinstance(other, Ones) else applied("inner", self(other), vector)

    def _applied(self, vector: sp.Expr, matrix: sp.Expr) -> sp.Expr:
        bare = matrix.args[0] if isinstance(matrix, Transposed) else None
        if isinstance(matrix, Window):
            length, size, start = matrix.args
            return applied("sliced", vector, start, start + length)
        if isinstance(bare, Window):
            length, size, start = bare.args
            return applied("padded", vector, start, size - start - length)
        if isinstance(matrix, Triangle) or isinstance(bare, Triangle):
            return applied("sums_to", vector) if bare is None else applied("sums_from", vector)
        if isinstance(matrix, Diag):
            return self(matrix.args[0]) * vector
        if isinstance(matrix, Inv) and (found := self.factored(matrix.args[0])):
            return applied("cholesky_solve", found[1], vector) / found[0]
        return applied("matvec", self(matrix), vector)

    def _Sum(self, term: sp.Expr, limits: sp.Tuple) -> sp.Expr:
        k, least, most = limits
        label = k.name + "_" * sum(symbol.name.rstrip("_") == k.name for symbol in term.free_symbols - {k})
        counts = nodes.ArraySymbol(label, shape_of(term), integer=True, nonnegative=True) if rank(term) else k
        name, given = self.auxiliary(counts, [part.xreplace({k: counts}) for part in term.args])
        start = self(rules.fill(least + 1, shape_of(term))) - 1
        return applied("mean_over_counts", applied(name), start, self.widened(most, rank(term)), *given)

    def _And(self, *parts: sp.Basic) -> sp.Expr:
        if not any(condition.has(conditions.Holds) for condition in parts):
            return sp.And(*map(self, parts))
        return self.all_of(parts)

    def all_of(self, parts: Iterable[sp.Basic]) -> sp.Expr:
        codes = [self(condition) for condition in parts if condition is not sp.true]
        codes = [part for code in codes for part in (code.args if str(code.func) == "all_of" else [code])]
        return applied("all_of", *codes) if codes else sp.true

    def _compared(self, relation: type, left: sp.Expr, right: sp.Expr) -> sp.Expr:
        count = max(rank(left), rank(right))
        return applied(
            "throughout",
            relation(*(_real(self.widened(side, count)) for side in (left, right)), evaluate=False),
            count,
        )

    def _Above(self, left: sp.Expr, right: sp.Expr) -> sp.Expr:
        return self._compared(sp.Gt, left, right)

    def _AtLeast(self, left: sp.Expr, right: sp.Expr) -> sp.Expr:
        return self._compared(sp.Ge, left, right)

    def _Whole(self, array: sp.Expr) -> sp.Expr:
        return applied("throughout", sp.Eq(self(array), applied("floor", self(array)), evaluate=False), rank(array))

    def _Among(self, array: sp.Expr, *members: sp.Expr) -> sp.Expr:
        each = (sp.Eq(self(array), self.widened(member, rank(array)), evaluate=False) for member in members)
        return applied("throughout", reduce(lambda a, b: applied("|", a, b), each), rank(array))

    def _Equals(self, value: sp.Expr, target: sp.Expr) -> sp.Expr:
        return applied("is_near", self(value), target, rank(value))

    def _Mirrored(self, matrix: sp.Expr) -> sp.Expr:
        """Its diagonal may be zero, so the gaps are measured against a typical row."""
        code, size = self(matrix), shape_of(matrix)[0]
        scale = applied("per_matrix", applied("entry_sum", applied("unrolled", abs(code))) / (10**6 * size))
        return applied("throughout", sp.Le(abs(code - applied("transposed", code)), scale, evaluate=False), 2)

    def _Definite(self, matrix: sp.Expr) -> sp.Expr:
        factored = applied("is_factored", applied("cholesky", self(matrix)), self(matrix))
        return applied("all_of", applied("is_self_adjoint", matrix), factored) if matrix.is_Symbol else factored


def _equals_conjugate(expr: sp.Expr) -> bool:
    return bool(rules.conj(expr) == expr or (expr.has(sp.I) and vanishes(expr - rules.conj(expr))))


def _from_either_end(index: sp.Expr, size: sp.Expr) -> sp.Expr:
    return index if index.is_number else index - size


def _may_be_complex(code: sp.Basic) -> bool:
    if isinstance(code, AppliedUndef) and code.name in (*_REAL_VALUED, "imaginary_unit"):
        return code.name == "imaginary_unit"
    return not code.is_real if code.is_Symbol else any(map(_may_be_complex, code.args))


def _real(code: sp.Expr) -> sp.Expr:
    return applied("real", code) if _may_be_complex(code) else code
