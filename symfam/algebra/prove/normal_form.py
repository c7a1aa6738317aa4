"""An expression as a rational function of canonical unknowns, so that equal expressions cancel.

Every rule is an identity wherever the expression is real. So a form that is zero proves that the expression is,
while one that is not zero proves nothing: the unknowns may obey relations that no rule knows.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import sympy as sp

from symfam.algebra.analyze.zeros import PLACE, Zero
from symfam.algebra.domains import Finite
from symfam.algebra.evaluate.definitions import DEFINITIONS
from symfam.algebra.prove.fractions import Basis, Indeterminate, Ratio, Unprovable
from symfam.algebra.prove.hypotheses import (
    POSITIVE,
    RELATIONS,
    ZERO,
    Hypotheses,
    Signs,
)
from symfam.algebra.prove.powers import PARITY, ROOT
from symfam.algebra.prove.transcendentals import HALF_TANGENT, Transcendentals

_SPELLINGS: dict[Any, Callable[..., sp.Expr]] = {
    ROOT: lambda base, degree: sp.Pow(base, 1 / degree),
    HALF_TANGENT: lambda angle: sp.tan(angle / 2, evaluate=False),
    PARITY: lambda count: sp.Pow(-1, count),
    sp.log: lambda value: sp.log(sp.Abs(value, evaluate=False), evaluate=False),
}
_GAMMA_RATIOS = {sp.binomial: 1, sp.FallingFactorial: 1, sp.RisingFactorial: 0}


class NormalForm(Transcendentals):
    def __init__(self, hypotheses: Hypotheses, basis: Basis, signs: Callable[[Ratio], Signs]) -> None:
        super().__init__(hypotheses, basis, signs)
        self.forms: dict[sp.Expr, Ratio] = {}

    def __call__(self, expr: sp.Expr) -> Ratio:
        if expr not in self.forms:
            self.forms[expr] = self._form(expr)
        return self.forms[expr]

    def _form(self, expr: sp.Expr) -> Ratio:
        if expr.is_Rational or expr.is_Float:
            return self.number(sp.Rational(expr))
        if expr.is_Symbol:
            return self._symbol(expr)
        if expr.is_Add:
            return sum(map(self, expr.args[1:]), self(expr.args[0]))
        if expr.is_Mul:
            return self._product(expr)
        if expr.is_Pow:
            return self.power(self(expr.base), self(expr.exp))
        if expr is sp.E or isinstance(expr, sp.exp):
            return self.exp(self(expr.args[0]) if expr.args else self.one)
        if isinstance(expr, sp.log):
            return self.log(self(expr.args[0]))
        if isinstance(expr, sp.sin | sp.cos):
            return self.circle(self(expr.args[0]))[isinstance(expr, sp.sin)]
        if isinstance(expr, sp.Piecewise | sp.Max | sp.Min | sp.sign | sp.Heaviside | sp.KroneckerDelta):
            return self._case(expr) or self.unknown(expr)
        if isinstance(expr, Zero):
            return self._zero(expr)
        if expr.func in DEFINITIONS and self._may_rewrite(expr):
            return self(DEFINITIONS[expr.func](*expr.args))
        if isinstance(expr, sp.hyper):
            return self.unknown((sp.hyper, len(expr.ap)), *map(self, (*expr.ap, *expr.bq, expr.argument)))
        if isinstance(expr, sp.Function) and all(isinstance(argument, sp.Expr) for argument in expr.args):
            return self.call(expr.func, *map(self, expr.args))
        if expr.is_NumberSymbol or isinstance(expr, sp.Integral | sp.Sum | sp.Product):
            return self.unknown(expr)
        raise Unprovable

    def _symbol(self, symbol: sp.Symbol) -> Ratio:
        if symbol in self.hypotheses.values:
            return self(self.hypotheses.values[symbol])
        domain = self.hypotheses.domain(symbol)
        ends = [self(end) for end in domain.bounds if not end.is_infinite]
        integer = domain.discrete and (not isinstance(domain, Finite) or all(map(self.is_integer, ends)))
        return self.unknown(symbol, integer=integer)

    def _product(self, product: sp.Mul) -> Ratio:
        """Exponents are added before they are taken apart."""
        exponents = [self(factor.args[0]) for factor in product.args if isinstance(factor, sp.exp)]
        others = [self(factor) for factor in product.args if not isinstance(factor, sp.exp)]
        return math.prod(others, start=self.exp(sum(exponents[1:], exponents[0])) if exponents else self.one)

    def _may_rewrite(self, call: sp.Expr) -> bool:
        """A ratio of gamma functions holds only away from the poles of the one on top."""
        return call.func not in _GAMMA_RATIOS or self.signs(self(call.args[0]) + _GAMMA_RATIOS[call.func]) == POSITIVE

    def _zero(self, zero: Zero) -> Ratio:
        self.forms[zero] = self.unknown(zero)
        self.relate(self(zero.function.xreplace({PLACE: zero})).top)
        return self.forms[zero]

    def holds(self, condition: sp.Basic) -> bool | None:
        if condition in (sp.true, sp.false):
            return bool(condition)
        if isinstance(condition, sp.And | sp.Or):
            decisive, mark = isinstance(condition, sp.Or), len(self.undecided)
            truths = []
            for part in condition.args:
                truths.append(self.holds(part))
                if truths[-1] is decisive:
                    del self.undecided[mark:]
                    return decisive
            return None if None in truths else not decisive
        if isinstance(condition, sp.Not | sp.ITE):
            return self.holds(condition.to_nnf(simplify=False))
        if condition.func not in RELATIONS:
            raise Unprovable
        return self.among(self(condition.lhs) - self(condition.rhs), RELATIONS[condition.func])

    def _case(self, step: sp.Expr) -> Ratio | None:
        if isinstance(step, sp.Piecewise):
            for value, condition in step.args:
                if (truth := self.holds(condition)) is not False:
                    return self(value) if truth else None
            raise Unprovable
        first, *others = map(self, step.args)
        if isinstance(step, sp.Max | sp.Min):
            for other in others:
                first = (first + other + self.magnitude(first - other) * (1 if step.func is sp.Max else -1)) / 2
            return first
        if isinstance(step, sp.KroneckerDelta):
            truth = self.among(first - others[0], ZERO)
            return None if truth is None else self.number(int(truth))
        if len(found := self.signs(first)) != 1:
            self.undecided.append(first)
            return None
        [side] = found
        return self.number(side) if step.func is sp.sign else self.number(int(side > 0)) if side else others[0]

    def placeholder(self, value: Ratio) -> sp.Expr:
        if (number := value.number) is not None:
            return sp.Rational(int(number.p), int(number.q))
        self.forms[symbol := sp.Dummy(real=True)] = value
        return symbol

    def expression(self, value: Ratio) -> sp.Expr:
        """An expression that has this form."""
        top, bottom = (
            sp.Add(
                *(
                    sp.Mul(
                        sp.Rational(int(share.p), int(share.q)),
                        *(self._spelled(self.unknowns[i]) ** int(k) for i, k in enumerate(powers) if k),
                    )
                    for powers, share in part.terms()
                )
            )
            for part in (value.top, value.bottom)
        )
        return top / bottom

    def _spelled(self, unknown: Indeterminate) -> sp.Expr:
        head, arguments = unknown.head, [*map(self.expression, unknown.arguments)]
        if isinstance(head, tuple):
            return sp.hyper(arguments[: head[1]], arguments[head[1] : -1], arguments[-1])
        return (
            head
            if not arguments
            else _SPELLINGS[head](*arguments)
            if head in _SPELLINGS
            else head(*arguments, evaluate=False)
        )
