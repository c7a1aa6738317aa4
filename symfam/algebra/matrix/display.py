"""Array expressions as they are shown, and as the caller gets them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean
from sympy.tensor.array.expressions.arrayexpr_derivatives import array_derive

from symfam.algebra.length import size
from symfam.algebra.matrix.calculus import gradient
from symfam.algebra.matrix.conditions import Holds
from symfam.algebra.matrix.expansion import simplified
from symfam.algebra.matrix.explicit import Matrix, explicit
from symfam.algebra.matrix.nodes import (
    Append,
    ArrayNode,
    ArraySymbol,
    Dot,
    Fixed,
    Hadamard,
    LogIntegral,
    Total,
    Transposed,
    Window,
    as_argument,
    is_column,
    is_matrix,
    is_scalar,
    is_square,
    shape_of,
)
from symfam.algebra.matrix.rules import entrywise, fill, head, last, like, renamed
from symfam.algebra.matrix.special import multigamma, multigammaln
from symfam.errors import InputError


def with_appends(expr: sp.Basic) -> sp.Basic:
    """A vector that was pieced together from all its entries but the last, and the last, as just that."""
    if not expr.has(Window) or isinstance(expr, Fixed):
        return expr
    if isinstance(expr, sp.Expr) and is_column(expr) and _is_pieced(expr):
        most, final = (min(part, simplified(part), key=size) for part in (head(expr), last(expr)))
        if most != 0 and not any(isinstance(part.args[0], Window) for part in sp.Tuple(most, final).atoms(Transposed)):
            return Append(with_appends(fill(most, (shape_of(expr)[0] - 1, sp.S.One))), with_appends(final))
    return expr.func(*map(with_appends, expr.args))


def _is_pieced(vector: sp.Expr) -> bool:
    leaves: list[sp.Expr] = []
    entrywise(lambda leaf: leaves.append(leaf) or leaf, vector)  # type: ignore[func-returns-value]
    firsts = (leaf.args[0] if isinstance(leaf, Dot) else leaf for leaf in leaves)
    return any(isinstance(first, Transposed) and isinstance(first.args[0], Window) for first in firsts)


def _with_multigamma(expr: sp.Basic) -> sp.Basic:
    return expr.xreplace(
        {sp.exp(k * call): multigamma(*call.args) ** k for call in expr.atoms(multigammaln) for k in (1, -1)}
    )


def for_display(expr: sp.Basic) -> sp.Basic:
    """With a sign of its own for the entrywise product."""

    def marked(product: sp.Expr) -> sp.Expr:
        for factor in product.args if product.as_coeff_Mul()[0] < 0 else ():
            base, power = factor.as_base_exp()
            if power == -1 and base.is_Add and is_scalar(base) and base.as_coeff_Add()[0] and not base.is_positive:
                product = -product / factor / -base  # a/(b - 1), and not -a/(1 - b)
                break
        scalars, arrays = sp.sift(sp.Mul.make_args(product), is_scalar, binary=True)
        above, below = sp.sift(arrays, lambda array: not array.as_base_exp()[1].is_negative, binary=True)
        if len(above) < 2:
            return product
        return sp.Mul(*scalars, Hadamard(*above), *below)

    def squared(part: sp.Basic) -> bool:
        return bool(part.is_Pow and part.exp == 2 and is_matrix(part) and is_square(part))

    def as_product(total: sp.Expr) -> sp.Expr:
        array = total.args[0]
        pair = [array.base] * 2 if array.is_Pow and array.exp == 2 else sp.Mul.make_args(array)
        plain = len(pair) == 2 and all(isinstance(f, ArraySymbol | sp.conjugate) and is_column(f) for f in pair)
        return Dot(Transposed(pair[0]), pair[1]) if plain else total

    expr = _with_multigamma(expr).replace(lambda part: type(part) is Total, as_product)
    expr = with_appends(expr).replace(squared, lambda power: Hadamard(power.base, power.base))
    return expr.replace(lambda part: part.is_Mul and not is_scalar(part), marked)


class BoundFormula:
    """An array expression with its symbols bound to the caller's. It evaluates once each array has a value.

    The arguments are the expression with its symbols, kept from substitution, and then one value for each symbol.
    """

    args: tuple[Any, ...]

    def __new__(cls, formula: _Opaque, *values: Any) -> Any:
        values = tuple(sp.sympify(value, strict=True) for value in values)
        given = dict(zip(formula.symbols, values, strict=True))
        arrays = {symbol: value for symbol, value in given.items() if isinstance(symbol, ArraySymbol)}
        if all(isinstance(value, sp.MatrixBase) for value in arrays.values()) and not formula.body.has(LogIntegral):
            sizes = _sizes(arrays)
            if all(sp.S(n).xreplace(given | sizes).is_number for part in formula.body.atoms(Fixed) for n in part.args):
                return explicit(formula.body, given | sizes | {s: Matrix(value) for s, value in arrays.items()})
        return sp.Basic.__new__(cls, formula, *values)

    @property
    def shown(self) -> sp.Basic:
        formula, *values = self.args
        pairs = zip(formula.symbols, values, strict=True)
        return for_display(formula.body).xreplace(
            {s: renamed(s, str(v)) if isinstance(s, ArraySymbol) else v for s, v in pairs}
        )

    @property
    def precedence(self) -> int:
        return sp.printing.precedence.precedence(self.shown)

    def doit(self, **hints: Any) -> Any:
        return type(self)(self.args[0], *(value.doit(**hints) for value in self.args[1:]))

    def _sympystr(self, printer: Any) -> Any:
        return as_argument(printer, self.shown) if isinstance(self, sp.MatrixExpr) else printer._print(self.shown)

    def _latex(self, printer: Any) -> Any:
        return printer._print(self.shown)

    _pretty = _latex

    def _numpycode(self, printer: Any) -> str:
        from symfam.algebra.matrix.lambdified import call_of

        return call_of(printer, self.args[0].body, self.args[0].symbols, self.args[1:])

    def _eval_derivative(self, by: sp.Basic, times: sp.Expr = sp.S.One) -> sp.Expr:
        """By a real scalar; or the gradient of a scalar in a real array, which is symmetric if that is."""
        formula, *values = self.args
        given, parts = dict(zip(formula.symbols, values, strict=True)), []
        for symbol, value in given.items():
            if value.free_symbols.isdisjoint(by.free_symbols):
                continue
            simple = is_scalar(symbol) and by.is_Symbol and not value.has(BoundFormula, sp.MatrixExpr)
            if not symbol.is_real or symbol.is_integer or not (simple or (value == by and is_scalar(formula.body))):
                raise InputError(
                    f"No rule differentiates {self} by {by}. A scalar has a derivative by a whole real array, and "
                    "anything has one by a real scalar. For further derivatives of A, see cov_T and cumulant."
                )
            weight, factor = like("_direction", formula.body), sp.Dummy(real=True)
            slope = gradient(formula.body, symbol, weight if simple else sp.S.One)
            slope, outer = (gradient(slope, weight), times * value.diff(by)) if simple else (slope, times)
            # SymPy evaluates a product with a matrix badly, so a factor that is no number is bound with the rest.
            parts.append(to_public((outer if outer.is_Number else factor) * slope, given | {factor: outer}))
        zero = next((sp.ZeroMatrix(*m.shape) for m in (self, by) if isinstance(m, sp.MatrixExpr)), sp.S.Zero)
        return sum(parts[1:], parts[0]) if parts else zero


def _sizes(arrays: Mapping[sp.Symbol, sp.MatrixBase]) -> dict[sp.Symbol, sp.Expr]:
    equations = [n - k for symbol, value in arrays.items() for n, k in zip(symbol.shape, value.shape, strict=True)]
    solved = sp.solve([e for e in equations if e != 0], dict=True) if any(e != 0 for e in equations) else [{}]
    if not solved:
        shapes = ", ".join(f"{symbol}: {value.shape} for {symbol.shape}" for symbol, value in arrays.items())
        raise InputError(f"The shapes of the values do not fit: {shapes}.")
    return solved[0]


class _Opaque(sp.Atom):
    """Opaque to SymPy, so that `subs` reaches only the values."""

    __slots__ = ("body",)

    def __new__(cls, body: sp.Basic) -> _Opaque:
        formula = sp.Basic.__new__(cls)
        formula.body = body
        return formula

    def __getnewargs__(self) -> tuple[sp.Basic]:
        return (self.body,)

    def _hashable_content(self) -> tuple[sp.Basic]:
        return (self.body,)

    @property
    def symbols(self) -> list[sp.Symbol]:
        return sorted(self.body.free_symbols, key=str)

    def _sympystr(self, printer: Any) -> str:
        return printer._print(self.body)


class BoundScalar(BoundFormula, sp.Expr):
    is_commutative = True
    is_number = False

    def _eval_is_extended_real(self) -> bool | None:
        return self.args[0].body.is_extended_real


class BoundArray(BoundFormula, sp.MatrixExpr):
    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        formula, *values = self.args
        given = dict(zip(formula.symbols, values, strict=True))
        known = {
            n: k
            for s, v in given.items()
            if isinstance(s, ArraySymbol)
            for n, k in zip(s.shape, v.shape or s.shape, strict=False)
        }
        return tuple(
            n.xreplace({k: v for k, v in (given | known).items() if not k.is_number}) for n in shape_of(formula.body)
        )


class BoundStatement(BoundFormula, Boolean):
    @property
    def binary_symbols(self) -> set[sp.Symbol]:
        return set()


def public_symbol(symbol: sp.Symbol, rename: Mapping[sp.Symbol, sp.Basic]) -> sp.Basic:
    if symbol in rename or not isinstance(symbol, ArraySymbol):
        return rename.get(symbol, symbol)
    return sp.MatrixSymbol(symbol.name, *(n.xreplace(rename) for n in symbol.shape))


def to_public(expr: Any, rename: Mapping[sp.Symbol, sp.Basic]) -> Any:
    """In the caller's symbols, or `MatrixSymbol`s. The result evaluates under `subs` with SymPy matrices."""
    if isinstance(expr, tuple):
        return tuple(to_public(part, rename) for part in expr)
    if not isinstance(expr, sp.Basic):
        return expr
    expr = _with_multigamma(expr)
    if expr.is_Symbol or not expr.args:
        return public_symbol(expr, rename)
    if isinstance(expr, sp.Expr) and not is_scalar(expr):
        bound: type = BoundArray
    elif isinstance(expr, ArrayNode | Holds):
        bound = BoundScalar if isinstance(expr, ArrayNode) else BoundStatement
    elif expr.is_Relational:
        return expr.func(*(to_public(arg, rename) for arg in expr.args), evaluate=False)
    else:
        return expr.func(*(to_public(arg, rename) for arg in expr.args))
    formula = _Opaque(expr)
    return bound(formula, *(public_symbol(symbol, rename) for symbol in formula.symbols))


array_derive.register(BoundArray, BoundArray._eval_derivative)
_sympys_own = array_derive.dispatch(sp.Expr)


@array_derive.register(sp.Expr)
def _by_an_array(expr: sp.Expr, by: sp.MatrixExpr) -> Any:
    """SymPy takes the derivative by a matrix of any expression that it does not know to be zero."""
    moving = {part: sp.Dummy(real=True) for part in sp.ordered(expr.atoms(BoundFormula)) if part.has(by)}
    if not moving:
        return _sympys_own(expr, by)
    if isinstance(expr, BoundScalar):
        return expr._eval_derivative(by)
    if not all(isinstance(part, BoundScalar) for part in moving):
        raise InputError(f"No rule differentiates {expr} by {by}.")
    if (outer := expr.xreplace(moving)).has(by):
        raise InputError(f"No rule differentiates {expr} by {by}. Differentiate the family's part of it alone.")
    back = {dummy: part for part, dummy in moving.items()}
    parts = [part._eval_derivative(by, outer.diff(dummy).xreplace(back)) for part, dummy in moving.items()]
    return sum(parts[1:], parts[0])
