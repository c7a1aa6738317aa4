"""Expand an expression as t tends to infinity. SymPy's `series` is too slow for this, and knows too few scales."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import sympy as sp

from symfam.algebra.convergence.behaviours import (
    AT_INFINITY,
    AT_ONE,
    AT_ZERO,
    BY_SIGN,
    IN_THE_ORDER,
    LOG_COUNTS,
    SMALL,
    Z,
)
from symfam.algebra.convergence.growth import CONSTANT, Arithmetic, Expansion, Unexpandable, level
from symfam.algebra.domains import Reals, Space
from symfam.algebra.evaluate.definitions import definitions_of, harmonic_by_zeta
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.prove.functions import ODD
from symfam.algebra.rewrite.logarithms import HYPERBOLIC

_BY_GAMMA = (sp.factorial, sp.binomial, sp.beta, sp.RisingFactorial)
_REWRITES: dict[type, Callable[..., sp.Expr]] = {
    sp.gamma: lambda z: sp.exp(sp.loggamma(z, evaluate=False), evaluate=False),
    sp.harmonic: harmonic_by_zeta,
    **definitions_of(sp.tan, sp.cot, sp.sec, sp.csc, sp.asinh, sp.acosh, sp.atanh, sp.acos, sp.acot, sp.acoth),
    **definitions_of(*_BY_GAMMA, sp.FallingFactorial, sp.erfcinv),
    sp.asin: lambda z: 2 * sp.atan(z / (1 + sp.sqrt(1 - z**2))),
    **{kind: (lambda z, kind=kind: kind(Z).rewrite(sp.exp).xreplace({Z: z})) for kind in HYPERBOLIC},
}
Finiteness = Callable[[sp.Expr, Space], bool]
_PERIODIC = (sp.sin, sp.cos, sp.Mod, sp.frac)


class Expander:
    """Expansions in the symbols of `known`; any other symbol is a constant.

    `finite` says whether an expression in the constants is finite, for all values of some further symbols.
    """

    def __init__(self, arithmetic: Arithmetic, known: dict[sp.Symbol, Expansion], finite: Finiteness) -> None:
        self.arithmetic, self.finite = arithmetic, finite
        self.symbols, self._known = frozenset(known), dict[sp.Expr, Expansion](known)

    @classmethod
    def towards_infinity(cls, t: sp.Symbol, arithmetic: Arithmetic, finite: Finiteness) -> Expander:
        return cls(arithmetic, {t: Expansion(((level(0), sp.S.One),))}, finite)

    def __call__(self, expr: sp.Expr) -> Expansion:
        if expr not in self._known:
            try:
                self._known[expr] = self._expand(expr)
            except Unexpandable:
                if not self._bounded(expr):
                    raise
                self._known[expr] = Expansion((), CONSTANT)
        return self._known[expr]

    def _expand(self, expr: sp.Expr) -> Expansion:
        do = self.arithmetic
        if isinstance(expr, SMALL):
            return Expansion((), do.size(self(expr.args[0])))
        if isinstance(expr, BY_SIGN):
            return self(expr.args[2 - do.sign(expr.args[0])])
        if self.symbols.isdisjoint(expr.free_symbols) and not expr.has(SMALL):
            return do.constant(expr)
        if expr.is_Add:
            return do.add(*map(self, expr.args))
        if expr.is_Mul:
            return reduce(do.multiply, map(self, expr.args))
        if isinstance(expr, sp.exp):
            return do.exp(self(expr.args[0]))
        if expr.is_Pow and self.symbols.isdisjoint(expr.exp.free_symbols):
            return do.power(self(expr.base), expr.exp)
        if expr.is_Pow:
            return self._moving_power(expr)
        if isinstance(expr, sp.log):
            return self._log(expr.args[0])
        if isinstance(expr, sp.Abs):
            inner = self(expr.args[0])
            return do.multiply(do.constant(do.sign(inner.terms[0][1])), inner) if inner.terms else inner
        if expr.func in _REWRITES:
            return self(_REWRITES[expr.func](*expr.args))
        if expr.func in IN_THE_ORDER and self.symbols.isdisjoint(expr.args[1].free_symbols):
            return self._in_its_order(expr)
        plain_call = isinstance(expr, sp.Function) and not isinstance(expr, sp.Piecewise)
        if plain_call and not any(arg.free_symbols & self.symbols for arg in expr.args[:-1]):
            return self._call(expr)
        raise Unexpandable(expr)

    def _moving_power(self, power: sp.Expr) -> Expansion:
        """The powers of a negative base alternate, so that only their size is known."""
        do = self.arithmetic
        size = do.exp(do.multiply(self(power.exp), self._log(power.base)))
        leading = () if power.base.is_nonnegative else self(power.base).terms
        return Expansion((), do.size(size)) if leading and do.sign(leading[0][1]) < 0 else size

    def _in_its_order(self, call: sp.Expr) -> Expansion:
        """Of these, only K is even in its order."""
        order, argument = call.args
        growing = self.arithmetic.split(self(order))[0].terms
        if not growing or (self.arithmetic.sign(growing[0][1]) < 0 and not isinstance(call, sp.besselk)):
            raise Unexpandable(call)
        return self(IN_THE_ORDER[call.func](argument).xreplace({Z: sp.Abs(order, evaluate=False)}))

    def _log(self, argument: sp.Expr) -> Expansion:
        """Products come apart first, since the logarithm needs far fewer digits of them than they would."""
        if isinstance(argument, sp.exp):
            return self(argument.args[0])
        if argument.is_Mul:
            return self.arithmetic.add(*map(self._log_of_part, argument.args))
        if argument.is_Pow:
            return self.arithmetic.multiply(self(argument.exp), self._log_of_part(argument.base))
        if argument.func in (sp.gamma, *_BY_GAMMA):
            return self._log(_REWRITES[argument.func](*argument.args))
        counts = argument.func in LOG_COUNTS and self.symbols.isdisjoint(sp.Tuple(*argument.args[1:]).free_symbols)
        if counts and self.arithmetic.split(count := self(argument.args[0]))[0].terms:
            return self._with(count)(LOG_COUNTS[argument.func](*argument.args[1:]))
        if not (expansion := self(argument)).terms:
            raise Unexpandable(argument)
        return self.arithmetic.log(expansion)

    def _log_of_part(self, part: sp.Expr) -> Expansion:
        return self(sp.log(part, evaluate=False)) if part.free_symbols & self.symbols else self._log(part)

    def _call(self, call: sp.Expr) -> Expansion:
        do, others = self.arithmetic, call.args[:-1]
        inner = self(call.args[-1])
        growing, constant, small = do.split(inner)
        if growing.terms:
            side = do.sign(growing.terms[0][1])
            if (behaviour := AT_INFINITY.get(call.func, lambda *_: (None, None))(*others)[side < 0]) is None:
                raise Unexpandable(call)
            return self._with(do.multiply(do.constant(side), inner))(behaviour)
        if call.func in AT_ZERO and do.sign(constant**2) == 0 and (near := AT_ZERO[call.func](*others)) is not None:
            return self._with(inner)(near)
        if call.func in AT_ONE and constant == 1 and (near := AT_ONE[call.func](*others)) is not None:
            return self._with(do.multiply(do.constant(-1), small))(near)
        if call.func in AT_ONE and call.func in ODD and constant == -1:
            return self(-call.func(-call.args[-1], evaluate=False))
        if isinstance(call, sp.floor | sp.ceiling):
            return Expansion((), CONSTANT)
        z = sp.Dummy(real=True)
        derivatives = [call.func(*others, z)]

        def taylor(k: int) -> sp.Expr:
            while len(derivatives) <= k:
                derivatives.append(differentiate(derivatives[-1], z))
            value = derivatives[k].xreplace({z: constant}) / sp.factorial(k)
            if value.has(sp.Derivative) or not self.finite(value, Space()):
                raise Unexpandable(call)
            return value

        return do.series(taylor, small)

    def _with(self, argument: Expansion) -> Expander:
        return Expander(self.arithmetic, {Z: argument}, self.finite)

    def _bounded(self, expr: sp.Expr) -> bool:
        """Whether it moves only through periodic parts and choices of numbers, and is finite whatever their values."""
        parts = [*expr.atoms(*_PERIODIC), *(part for part in expr.atoms(sp.Pow) if part.base == -1)]
        parts += [part for part in expr.atoms(sp.Piecewise) if all(value.is_number for value, _ in part.args)]
        waves = {
            part: sp.Dummy(real=True) for part in sp.ordered(parts) if not self.symbols.isdisjoint(part.free_symbols)
        }
        still = expr.xreplace(waves)
        if not waves or not self.symbols.isdisjoint(still.free_symbols):
            return False
        space = Space(tuple((dummy, _range(part)) for part, dummy in waves.items())).only(still.free_symbols)
        return self.symbols.isdisjoint(space.free_symbols) and self.finite(still, space)


def _range(wave: sp.Expr) -> Reals:
    if isinstance(wave, sp.Piecewise):
        values = [value for value, _ in wave.args]
        return Reals(sp.Min(*values), sp.Max(*values), False, False)
    lower, upper = (sp.S.Zero, abs(wave.args[1])) if isinstance(wave, sp.Mod) else (-sp.S.One, sp.S.One)
    return Reals(lower, upper, False, False)
