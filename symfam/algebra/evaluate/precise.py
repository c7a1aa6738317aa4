"""A closed form that keeps its digits where SymPy's `evalf` would round them away, as in erfinv(1 - 10^-30)."""

from __future__ import annotations

from typing import Any

import sympy as sp
from flint import arb, ctx

from symfam.algebra.evaluate.balls import Compiled, compiled
from symfam.algebra.evaluate.numbers import as_float
from symfam.algebra.evaluate.precision import BITS, precisely, with_bits

_DOUBLINGS, _UNDERFLOW = 6, -1100


class Precise(sp.Function):
    """Its argument, which `evalf` computes in balls, with as many bits as it takes. `doit` gives the argument back."""

    _imp_ = staticmethod(lambda value: value)

    @classmethod
    def eval(cls, value: sp.Expr) -> sp.Expr | None:
        return value if value.is_Atom else None

    def doit(self, **hints: Any) -> sp.Expr:
        return self.args[0].doit(**hints)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.One

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return rf"\left({printer._print(self.args[0])}\right)" + (f"^{{{exp}}}" if exp else "")

    def _eval_is_extended_real(self) -> bool | None:
        return self.args[0].is_extended_real

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Expr:
        """A float is taken exactly, since SymPy would at once compute with it in 53 bits."""
        return self.func(self.args[0]._subs(old, new.xreplace({f: sp.Rational(f) for f in new.atoms(sp.Float)})))

    @precisely
    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if self.free_symbols:
            return None
        # A compiled formula holds its constants at the working precision, so they go in as symbols.
        numbers = {n: sp.Dummy() for n in self.atoms(sp.Rational, sp.NumberSymbol) if n not in (-1, 1)}
        formula = compiled(self.args[0].xreplace(numbers))
        least = BITS + prec + 2 * max((n.q.bit_length() for n in numbers if n.is_Rational), default=0)
        for bits in (least << k for k in range(_DOUBLINGS)):
            value = with_bits(bits, _at_numbers, formula, numbers)
            if value.is_finite() and value.rel_accuracy_bits() >= prec:
                return as_float(value, prec)
        # An exact zero never gains a relative digit.
        return sp.S.Zero if abs(value) < arb(2) ** _UNDERFLOW else None


def _at_numbers(formula: Compiled, numbers: dict[sp.Expr, sp.Symbol]) -> arb:
    return formula({symbol: _number(number) for number, symbol in numbers.items()})


def _number(number: sp.Expr) -> arb:
    if number.is_Rational:
        return arb(number.p) / number.q
    near = sp.Rational(number.evalf(ctx.prec // 3))
    return arb(near.p) / near.q + arb(0, arb(2) ** -ctx.prec)
