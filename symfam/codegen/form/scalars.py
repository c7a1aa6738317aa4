"""From SymPy expressions to nodes. Arrays have been turned into calls before, by `arrays`."""

from collections.abc import Callable, Iterable
from functools import lru_cache

import sympy as sp
from sympy.core.function import AppliedUndef

from symfam.algebra.contents import parts_of, symbols_of
from symfam.algebra.evaluate.definitions import definitions_of, harmonic_by_zeta
from symfam.algebra.evaluate.derivatives import GaussPartial, KummerPartial, LerchPartial
from symfam.algebra.evaluate.special import (
    CylinderPartial,
    GammaModulus,
    PolygammaPart,
    TricomiPartial,
    hyperu,
    jtheta,
    pcfd,
)
from symfam.codegen.form.nodes import Node, argument, call, chain, folded, literal, named
from symfam.codegen.form.operations import BY_SYMPY_CLASS, OPERATIONS
from symfam.errors import Undecided

_FLOAT_BITS = 1000
_CONSTANTS = {sp.E: call("exp", literal(1)), -sp.oo: call("neg", call("inf")), sp.zoo: call("nan")}
_IMAGINARY_UNIT = sp.Function("imaginary_unit", real=True)()
_DEFINITIONS: dict[type, Callable[..., sp.Expr]] = {
    **definitions_of(sp.cot, sp.sec, sp.csc, sp.acot, sp.acoth, sp.frac, sp.erfcinv, sp.factorial, sp.beta),
    sp.coth: lambda z: 1 / sp.tanh(z),
    sp.sech: lambda z: 1 / sp.cosh(z),
    sp.csch: lambda z: 1 / sp.sinh(z),
    sp.sinc: lambda z: sp.Piecewise((1, sp.Eq(z, 0)), (sp.sin(z) / z, True)),
    sp.FallingFactorial: lambda a, n: sp.RisingFactorial(a - n + 1, n),
    sp.KroneckerDelta: lambda a, b: sp.Piecewise((1, sp.Eq(a, b)), (0, True)),
    sp.Heaviside: lambda z, middle: sp.Piecewise((1, z > 0), (0, z < 0), (middle, True)),
    sp.harmonic: harmonic_by_zeta,
}

_SLOW = (sp.hyper, sp.lerchphi, sp.airyai, sp.airybi, hyperu, pcfd, jtheta, GammaModulus)
_SLOW_PARTIALS = (KummerPartial, GaussPartial, LerchPartial, TricomiPartial, CylinderPartial, PolygammaPart)


def slow_calls(expr: sp.Basic) -> set[sp.Expr]:
    """Those that run in mpmath, and take longer there than a quadrature over one variable does in NumPy."""
    alternating = (call for call in parts_of(expr, sp.polylog) if call.args[1].is_negative)
    return {*parts_of(expr, (*_SLOW, *_SLOW_PARTIALS)), *alternating}


Signed = tuple[bool, Node]
"""Whether a term is subtracted, and the term."""


class NodeBuilder:
    """Terms and factors without a `moving` symbol are grouped, so that they are computed once for many points."""

    def __init__(self, moving: Iterable[sp.Symbol] = ()) -> None:
        self.moving = frozenset(moving)
        self._done: dict[sp.Basic, Node] = {}

    def __call__(self, expr: sp.Basic) -> Node:
        if expr not in self._done:
            self._done[expr] = self._built(expr)
        return self._done[expr]

    def _built(self, expr: sp.Basic) -> Node:
        if expr in _CONSTANTS:
            return _CONSTANTS[expr]
        if expr.func in _DEFINITIONS:
            return self(_DEFINITIONS[expr.func](*expr.args))
        if isinstance(expr, AppliedUndef):
            return (call if expr.name in OPERATIONS else named)(expr.name, *map(self, expr.args))
        for kind in type(expr).__mro__:
            if method := getattr(self, f"_from_{kind.__name__}", None):
                return method(expr)
            if kind.__name__ in BY_SYMPY_CLASS:
                return call(BY_SYMPY_CLASS[kind.__name__], *map(self, expr.args))
        raise Undecided(f"No code is known for {type(expr).__name__}, in {expr}.")

    def _moves(self, expr: sp.Basic) -> bool:
        return not self.moving.isdisjoint(symbols_of(expr)) or expr == _IMAGINARY_UNIT

    def _from_Symbol(self, symbol: sp.Symbol) -> Node:
        return argument(symbol)

    def _from_Float(self, number: sp.Float) -> Node:
        return self(sp.Rational(number))

    def _from_Rational(self, number: sp.Rational) -> Node:
        """A literal only where the float is exact, since the same code also runs in more digits."""
        if number < 0:
            return call("neg", self(-number))
        if number.p < 2**53 and number.q in (1, 2, 4, 8):
            return literal(number.p if number.q == 1 else number.p / number.q)
        return call("/", literal(number.p), literal(number.q))

    def _from_log(self, expr: sp.log) -> Node:
        """A number such as 200! is no float, though its logarithm is."""
        (z,) = expr.args
        if z.is_Rational and abs(shift := z.p.bit_length() - z.q.bit_length()) > _FLOAT_BITS:
            return self(sp.log(z / sp.S(2) ** shift) + shift * sp.log(2))
        return call("log", self(z))

    def _from_Abs(self, expr: sp.Abs) -> Node:
        z = self(expr.args[0])
        return call("sqrt", call("real", call("*", z, call("conj", z)))) if z.type == "complex" else call("abs", z)

    def _from_Add(self, total: sp.Add) -> Node:
        return _with_sign(*self._sum([*_ordered_terms(total)]))

    def _sum(self, terms: list[sp.Expr]) -> Signed:
        """The terms that vary least are summed apart, and take the minus sign if one is needed."""
        parts = [self._signed(term) for term in terms]
        for steady in (lambda term: not self._moves(term), lambda term: not symbols_of(term)):
            if 0 < len(fixed := [term for term in terms if steady(term)]) < len(terms):
                parts = [*(self._signed(term) for term in terms if not steady(term)), self._sum(fixed)]
                if all(minus for minus, _ in parts):
                    return False, chain("-", [_with_sign(*parts[-1]), *(node for _, node in parts[:-1])])
                break
        if all(minus for minus, _ in parts):
            return True, chain("+", [node for _, node in parts])
        first = parts.pop(next(index for index, (minus, _) in enumerate(parts) if not minus))
        return folded(_signed_sum, [first, *parts])

    def _signed(self, term: sp.Expr) -> Signed:
        weight, rest = term.as_coeff_Mul(rational=True)
        if term.is_Number or not (term.is_Mul or term.is_Pow):
            return (True, self(-term)) if term.is_Number and term.is_extended_negative else (False, self(term))
        factors = rest.as_ordered_factors()
        fixed = self._quotient(weight, [factor for factor in factors if not self._moves(factor)])
        moving = self._quotient(sp.S.One, [factor for factor in factors if self._moves(factor)])
        if all(fixed) and any(moving):
            quotient = call("/", chain("*", fixed[0]), chain("*", fixed[1]))
            fixed = [self(abs(weight)) if all(arg.number for arg in quotient.args) else quotient], []
        above, below = fixed[0] + moving[0], fixed[1] + moving[1]
        top = chain("*", above or [literal(1)])
        return bool(weight < 0), call("/", top, chain("*", below)) if below else top

    def _quotient(self, weight: sp.Rational, factors: list[sp.Expr]) -> tuple[list[Node], list[Node]]:
        above, below = ([self(sp.Integer(whole))] if whole != 1 else [] for whole in (abs(weight.p), weight.q))
        for factor in sorted(factors, key=lambda factor: (factor == _IMAGINARY_UNIT, bool(symbols_of(factor)))):
            if not factor.is_Pow:
                above.append(self(factor))
            elif factor.exp.is_Rational and factor.exp < 0:
                below.append(self._power(factor.base, -factor.exp))
            else:
                above.append(self._power(*factor.args))
        return above, below

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> Node:
        if exponent == 1:
            return self(base)
        if exponent == sp.S.Half:
            return call("sqrt", self(base))
        if base.is_Number and exponent.is_Number:
            return call("power", self(base), self(exponent))
        if exponent in (3, 4) and self._moves(base):  # NumPy squares quickly, and calls pow for the others
            square = self._power(base, sp.Integer(2))
            return call("*", square, self(base) if exponent == 3 else square)
        return call("**", self(base), self(exponent))

    def _from_Mul(self, product: sp.Expr) -> Node:
        return _with_sign(*self._signed(product))

    _from_Pow = _from_Mul

    def _from_polygamma(self, expr: sp.polygamma) -> Node:
        order, z = expr.args
        if order in (0, 1):
            return call("trigamma" if order else "digamma", self(z))
        return call("polygamma", self(order), self(z))

    def _from_expint(self, expr: sp.expint) -> Node:
        order, z = expr.args
        return call("exp1", self(z)) if order == 1 else call("expint", self(order), self(z))

    def _from_hyper(self, expr: sp.hyper) -> Node:
        return call("hyper", *map(self, (sp.Integer(len(expr.ap)), *expr.ap, *expr.bq, expr.argument)))

    def _from_airyaiprime(self, expr: sp.Expr) -> Node:
        return call(type(expr).__name__.removesuffix("prime"), self(expr.args[0]), literal(1))

    _from_airybiprime = _from_airyaiprime

    def _from_Piecewise(self, expr: sp.Piecewise) -> Node:
        result = call("nan")
        for value, condition in reversed(expr.args):
            result = self(value) if condition is sp.true else call("where", self(condition), self(value), result)
        return result

    def _from_MinMaxBase(self, expr: sp.Expr) -> Node:
        result, *others = map(self, sp.ordered(expr.args))
        for other in others:
            result = call("where", call("<" if isinstance(expr, sp.Min) else ">", result, other), result, other)
        return result

    def _from_Relational(self, relation: sp.Rel) -> Node:
        if isinstance(relation.lhs, sp.Mod) and (relation.lhs.args[1], relation.rel_op, relation.rhs) == (1, "==", 0):
            return call("==", whole := self(relation.lhs.args[0]), call("floor", whole))
        relation = relation if relation.lhs.free_symbols else relation.reversed
        if relation.lhs.is_Symbol and relation.rhs.is_Rational and not relation.rhs.is_Integer:
            # The float 0.1 stands for the outcome 1/10, and must pick the same branch in any precision.
            nearest = _with_sign(bool(relation.rhs < 0), literal(float(abs(relation.rhs))))
            return call(relation.rel_op, self(relation.lhs), nearest)
        return call(relation.rel_op, self(relation.lhs), self(relation.rhs))

    def _from_And(self, expr: sp.And) -> Node:
        return chain("&", [*map(self, sp.ordered(expr.args))])

    def _from_Or(self, expr: sp.Or) -> Node:
        return chain("|", [*map(self, sp.ordered(expr.args))])

    def _from_Not(self, expr: sp.Not) -> Node:
        return call("~", self(expr.args[0]))

    def _from_BooleanFunction(self, expr: sp.Basic) -> Node:
        return self(expr.to_nnf(simplify=False))


def _signed_sum(left: Signed, right: Signed) -> Signed:
    return left[0], call("+" if left[0] == right[0] else "-", left[1], right[1])


def _with_sign(minus: bool, node: Node) -> Node:
    if not minus:
        return node
    return node.args[0] if node.op == "neg" else call("neg", node)


@lru_cache(maxsize=1 << 10)
def _ordered_terms(total: sp.Add) -> tuple[sp.Expr, ...]:
    """A long sum is slow to order, and stands in many formulas of a module."""
    return tuple(total.as_ordered_terms())
