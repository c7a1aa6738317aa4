"""The parts of a formula that repeat: where they step, how long their period is, and a bound that does without them.

A periodic weight has features without end, and a rule that takes it for smooth can miss all of them. So sums and
integrals cut at every step where the bound has mass, or else take one period at a time.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import lru_cache, reduce

import sympy as sp

Bounds = tuple[sp.Expr, sp.Expr]

TRIGONOMETRIC = (sp.sin, sp.cos, sp.tan, sp.cot, sp.sec, sp.csc, sp.sinc)
_INCREASING = (sp.exp, sp.erf, sp.atan, sp.tanh, sp.sinh, sp.asinh, sp.sign, sp.Heaviside)
_MOST_RESIDUES = 24
_UNBOUNDED = (-sp.oo, sp.oo)
_GAMMA_TURN = sp.Rational(14616321449683623, 10**16)  # where the gamma function is least


def phase(node: sp.Basic) -> sp.Expr | None:
    """For a function that repeats, the expression at each whole value of which it steps, turns or vanishes."""
    if isinstance(node, sp.floor | sp.ceiling | sp.frac):
        return node.args[0]
    if isinstance(node, sp.Mod):
        return node.args[0] / node.args[1]
    if isinstance(node, TRIGONOMETRIC):
        return 2 * node.args[0] / sp.pi
    if isinstance(node, sp.Pow) and node.base.is_negative and node.exp.free_symbols:
        return node.exp
    return None


@lru_cache(maxsize=1 << 12)
def waves(expr: sp.Basic, *variables: sp.Symbol) -> tuple[sp.Expr, ...]:
    """The functions in the expression that repeat as one of the variables moves, inner ones first."""
    nodes = sp.postorder_traversal(expr)
    return tuple(dict.fromkeys(n for n in nodes if (moving := phase(n)) is not None and moving.has(*variables)))


def _own_period(wave: sp.Expr, x: sp.Symbol) -> sp.Expr | None:
    moving = sp.S(phase(wave))
    if not moving.is_polynomial(x) or (slope := moving.diff(x)).has(x) or slope == 0:
        return None
    return (4 if isinstance(wave, TRIGONOMETRIC) else 2 if wave.is_Pow else 1) / abs(slope)


def period(expr: sp.Basic, x: sp.Symbol, discrete: bool) -> sp.Expr | None:
    """A shift of x that takes every wave through whole turns. On the integers it is an integer."""
    own = [_own_period(wave, x) for wave in waves(expr, x)]
    if not own or None in own:
        return None
    first = sp.S(own[0])
    ratios = [sp.S(length) / first for length in own]
    if not all(ratio.is_Rational for ratio in ratios):
        return None
    common = first * sp.ilcm(1, *(ratio.p for ratio in ratios))
    if not discrete:
        return common
    whole = sp.fraction(common)[0]
    return whole if whole.is_integer and sp.fraction(common)[1].is_integer else None


def residue_count(expr: sp.Basic, x: sp.Symbol) -> int:
    """Into how many classes to split an integer x so that the waves stop jumping; 1 if that would take too many."""
    lengths = (_own_period(wave, x) for wave in waves(expr, x))
    count = int(sp.ilcm(1, 1, *(length.p for length in lengths if length is not None and length.is_Rational)))
    return count if count <= _MOST_RESIDUES else 1


def is_periodic(expr: sp.Basic, x: sp.Symbol) -> bool:
    """Whether x stands only in waves that come back to their values, which a floor does not."""
    stand_ins = {}
    for wave in waves(expr, x):
        if isinstance(wave, sp.floor | sp.ceiling):
            stand_ins[wave] = wave.args[0] + sp.Dummy(real=True)
        elif not isinstance(wave, sp.sinc) and (not wave.is_Pow or wave.base == -1):
            stand_ins[wave] = sp.Dummy(real=True)
    return not expr.xreplace(stand_ins).has(x)


def at_phase(expr: sp.Expr, x: sp.Symbol, start: sp.Symbol) -> sp.Expr:
    """The expression where x is whole periods from `start`, in a form that is smooth in x."""

    def held(wave: sp.Expr) -> sp.Expr:
        there, argument = wave.xreplace({x: start}), wave.args[0]
        if isinstance(wave, sp.floor | sp.ceiling):
            return there + argument - argument.xreplace({x: start})
        if isinstance(wave, sp.sinc):
            return sp.Piecewise((1, sp.Eq(argument, 0)), (sp.sin(there.args[0]) / argument, True))
        return (-wave.base) ** wave.exp * (-1) ** wave.exp.xreplace({x: start}) if wave.is_Pow else there

    return expr.xreplace({wave: held(wave) for wave in waves(expr, x)})


def bounds(expr: sp.Expr, variables: Collection[sp.Symbol]) -> Bounds:
    """A lower and an upper bound without waves, by interval arithmetic on the formula. They may be infinite."""
    if not waves(expr, *variables):
        return expr, expr
    if isinstance(expr, sp.Piecewise):
        branches = [bounds(value, variables) for value, _ in expr.args]
        conditions = [condition for _, condition in expr.args]
        if waves(sp.Tuple(*conditions), *variables):
            return _least(*(low for low, _ in branches)), _most(*(high for _, high in branches))
        low, high = (sp.Piecewise(*zip(side, conditions, strict=True)) for side in zip(*branches, strict=True))
        return low, high
    if isinstance(expr, sp.Integral | sp.Sum) and not waves(sp.Tuple(*expr.limits), *variables):
        low, high = (expr.func(side, *expr.limits) for side in bounds(expr.function, variables))
        return low, high
    if not all(isinstance(arg, sp.Expr) for arg in expr.args):
        return _UNBOUNDED
    parts = [bounds(arg, variables) for arg in expr.args]
    if expr.is_Add or isinstance(expr, sp.Max | sp.Min):
        combine: Callable[..., sp.Expr] = _sum if expr.is_Add else _most if isinstance(expr, sp.Max) else _least
        return combine(*(low for low, _ in parts)), combine(*(high for _, high in parts))
    if expr.is_Mul:
        fixed, moving = sp.sift(parts, lambda part: part[0] == part[1], binary=True)
        return _scaled(sp.Mul(*(low for low, _ in fixed)), reduce(_product, moving))
    if expr.is_Pow:
        return _power(*parts)
    return _function(expr, *parts)


def _function(call: sp.Expr, argument: Bounds, *others: Bounds) -> Bounds:
    low, high = argument
    # These are tight near zero, where a quotient may count on it.
    if isinstance(call, sp.cos):
        return _most(-sp.S.One, 1 - _size(argument)[1] ** 2 / 2), sp.S.One
    if isinstance(call, sp.sin | sp.sinc):
        least, most = _size(argument)
        size = _least(sp.S.One, most) if isinstance(call, sp.sin) else 1 / _most(sp.S.One, least)
        return -size, size
    if isinstance(call, sp.Mod):
        return _least(sp.S.Zero, others[0][0]), _most(sp.S.Zero, others[0][1])
    if isinstance(call, sp.frac | sp.KroneckerDelta):
        return sp.S.Zero, sp.S.One
    if isinstance(call, sp.floor):
        # The first steps are kept, since a logarithm or a quotient may count on them.
        return sp.Piecewise((low - 1, (low < 0) | (low >= 2)), (1, low >= 1), (0, True)), high
    if isinstance(call, sp.ceiling):
        return sp.Piecewise((low, (low <= 0) | (low >= 1)), (1, True)), high + 1
    if isinstance(call, _INCREASING):
        return call.func(low), call.func(high)
    if isinstance(call, sp.erfc):
        return call.func(high), call.func(low)
    if isinstance(call, sp.log):
        return _log(low), _log(high)
    if isinstance(call, sp.Abs):
        return _size(argument)
    if isinstance(call, sp.cosh):
        return sp.cosh(_size(argument)[0]), sp.cosh(_size(argument)[1])
    if isinstance(call, sp.loggamma | sp.gamma | sp.factorial) and not sp.Tuple(low, high).has(*_UNBOUNDED):
        turn = _GAMMA_TURN - int(isinstance(call, sp.factorial))
        return call.func(_least(_most(low, turn), high)), _most(call.func(low), call.func(high))
    return _UNBOUNDED


def _power(base: Bounds, exponent: Bounds) -> Bounds:
    (low, high), power = base, exponent[0]
    if high.is_negative and not power.is_number:
        size = _power((-high, -low), exponent)[1]
        return -size, size
    if power != exponent[1] or not power.is_Integer:
        logarithm = _log(low), _log(high)
        low, high = _scaled(power, logarithm) if power == exponent[1] else _product(exponent, logarithm)
        return sp.exp(low), sp.exp(high)
    if power.is_even:
        low, high = _size(base)
    if power > 0:
        return low**power, high**power
    if low == 0:
        return high**power, sp.oo
    apart = sp.true if power.is_even else (low > 0) | (high < 0)
    return sp.Piecewise((high**power, apart), (-sp.oo, True)), sp.Piecewise((low**power, apart), (sp.oo, True))


def _sum(*values: sp.Expr) -> sp.Expr:
    """A number goes inside a maximum, where it cancels exactly: the bound of 1 - cos(x) is then good in floats."""
    number, rest = sp.Add(*values).as_coeff_Add()
    weight, inner = rest.as_coeff_Mul()
    if number.is_finite and isinstance(inner, sp.Max):
        return weight * _most(*(value + number / weight for value in inner.args))
    return number + rest


def _scaled(factor: sp.Expr, part: Bounds) -> Bounds:
    low, high = (
        sp.Piecewise((factor * a, factor > 0), (factor * b, factor < 0), (0, sp.Eq(factor, 0)), (unknown, True))
        for (a, b), unknown in zip((part, part[::-1]), _UNBOUNDED, strict=True)
    )
    return low, high


def _product(first: Bounds, second: Bounds) -> Bounds:
    corners = [sp.S.Zero if 0 in (a, b) else a * b for a in first for b in second]
    return _least(*corners), _most(*corners)


def _size(part: Bounds) -> Bounds:
    low, high = part
    if low == high:
        return abs(low), abs(low)
    if low == -high:
        return sp.S.Zero, high
    return _most(low, -high, sp.S.Zero), _most(-low, high)


def _log(value: sp.Expr) -> sp.Expr:
    return -sp.oo if value.is_extended_nonpositive else sp.log(_most(value, sp.S.Zero))


def _most(*values: sp.Expr) -> sp.Expr:
    if sp.oo in values:
        return sp.oo
    distinct = [value for value in dict.fromkeys(values) if value != -sp.oo] or [-sp.oo]
    return sp.Max(*distinct, evaluate=all(value.is_number for value in distinct))


def _least(*values: sp.Expr) -> sp.Expr:
    return -_most(*(-value for value in values))
