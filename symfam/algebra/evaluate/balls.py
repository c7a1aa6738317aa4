"""Evaluate expressions in ball arithmetic, so that a sign or a non-zero is certain and a zero is good to many digits.

A value that is undefined or not real is a NaN ball.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any

import mpmath
import sympy as sp
from flint import acb, arb, fmpq

from symfam.algebra.evaluate.precision import BITS, precisely, with_bits
from symfam.errors import Undecided

Point = Mapping[sp.Symbol, Any]
"""Values for symbols: exact SymPy numbers, or balls."""
Balls = dict[sp.Symbol, arb]
Compiled = Callable[[Balls], Any]

NAN = arb.nan()
_NEGLIGIBLE = arb(2.0**-100)
_TINY = arb(2) ** -(2**599)
_UNDERFLOWING = -arb(2.0**600)
_LARGEST_EXACT = arb(2.0**400)
"""Beyond this a ball is never made an integer, whose digits could fill the memory."""


@precisely
def evaluate(expr: sp.Basic, point: Point | None = None) -> Any:
    """The ball of an expression, or the truth of a condition."""
    return compiled(expr)(balls(point or {}))


def balls(point: Point) -> Balls:
    return {symbol: value if isinstance(value, arb) else _ball(sp.S(value)) for symbol, value in point.items()}


def _ball(number: sp.Expr) -> arb:
    return arb(number.p) / number.q if number.is_Rational else compiled(number)({})


def sign(value: arb) -> int | None:
    """-1, 0 or 1, or None for a value that is undefined or too vague to tell."""
    if value > 0:
        return 1
    if value < 0:
        return -1
    return 0 if value.is_finite() and value.rad() < _NEGLIGIBLE else None


def close(first: arb, second: arb, digits: int = 25) -> bool:
    """Whether two values agree to so many digits, absolute below one and relative above."""
    return bool(abs(first - second) < (1 + abs(first)) * 10.0**-digits)


def rational(value: arb, denominators: int = 10**6) -> sp.Rational | None:
    """The simple fraction that the ball holds, if there is one."""
    guess = _simple(value, denominators) if abs(value) < 10**40 else None
    return None if guess is None else sp.Rational(guess.numerator, guess.denominator)


def readable(value: arb) -> sp.Expr:
    """A number for a message: a simple fraction, or enough digits to find a narrow feature by."""
    exact = rational(value, 100)
    return as_float(value, 53) if exact is None else exact


def as_fraction(value: arb) -> Fraction:
    """The simple fraction that a finite ball holds, or else its middle to 200 bits after the point."""
    if not abs(value) < _LARGEST_EXACT:
        raise Undecided("A number came up that is too large to work with exactly.")
    guess = _simple(value, 10**12)
    return _middle(value) if guess is None else guess


def as_float(value: arb, bits: int) -> sp.Float:
    """The middle of a finite ball, as SymPy's `evalf` wants it."""
    mantissa, exponent = value.mid().man_exp()
    return sp.Float(mpmath.mp.make_mpf(mpmath.libmp.from_man_exp(int(mantissa), int(exponent), bits)), precision=bits)


def _simple(value: arb, denominators: int) -> Fraction | None:
    guess = _middle(value).limit_denominator(denominators)
    return guess if sign(value - arb(fmpq(guess.numerator, guess.denominator))) == 0 else None


def _middle(value: arb) -> Fraction:
    return Fraction(int((value.mid() * 2**200).floor().unique_fmpz() or 0), 2**200)


def whole_number(value: arb) -> int | None:
    """The one integer that the ball holds, if it is of a size to be written out."""
    if not (abs(value) < _LARGEST_EXACT and value.rad() < 0.5):
        return None
    # FLINT would write out both ends of the ball, which takes all memory if its radius is far below its middle.
    nearest = (value.mid() + 0.5).mid().floor()
    return int(nearest.unique_fmpz()) if nearest.is_exact() and value.contains(nearest) else None


def snapped(value: arb) -> arb:
    """The integer that a narrow ball holds, so that floor(6 * (1/3)) and (-1)**(6 * (1/3)) have values."""
    if value.is_exact() or not (value.rad() < _NEGLIGIBLE and value.contains_integer()):
        return value
    whole = whole_number(value)
    return value if whole is None else arb(whole)


def _power(base: arb, exponent: arb) -> arb:
    return base**exponent if base > 0 else snapped(base) ** snapped(exponent)


def _exp(value: arb) -> arb:
    return arb(0, _TINY) if value < _UNDERFLOWING else value.exp()


def _log(value: arb) -> arb:
    return arb.neg_inf() if value.is_zero() else value.log()


def _binomial(n: arb, k: arb) -> arb:
    n, k = snapped(n), snapped(k)
    if n < 0 and k.is_integer() and k >= 0:
        return (n - k + 1).rising(k) * (k + 1).rgamma()
    return (n + 1).gamma() * (k + 1).rgamma() * snapped(n - k + 1).rgamma()


def _real(value: acb) -> arb:
    return value.real if value.imag.contains(0) else NAN


def _lambert(z: arb, branch: arb | int = 0) -> arb:
    return arb(-1) if sign(z + arb(-1).exp()) == 0 else z.lambertw(int(float(branch)))


def costly(function: Callable[..., arb]) -> Callable[..., arb]:
    """Values are kept, since the same seeded points come up again and again.

    With two large arguments FLINT can take minutes, in which no time limit could stop it, so those have no value.
    """
    known: dict[tuple[object, ...], arb] = {}

    def value(*values: arb) -> arb:
        if not all(v.is_finite() for v in values) or sum(not abs(v) < _REACH for v in values) > 1:
            return NAN
        key = tuple((v.mid().man_exp(), v.rad().man_exp()) for v in values)
        if (found := known.get(key)) is None:
            if len(known) > 10_000:
                known.clear()
            found = known[key] = function(*values)
        return found

    return value


def _bessel_k(order: arb, z: arb) -> arb:
    """At a whole order FLINT takes a slow limit, unless its series for large z has enough digits for the precision."""
    order = snapped(order)
    if not (order.is_integer() and z > 10):
        value = z.bessel_k(order)
        # Short of that series, the difference of two I functions cancels three bits for each unit of z.
        lost = z > _BESSEL_BITS / 2 and z < BITS and value.rel_accuracy_bits() < _BESSEL_BITS
        return max(value, with_bits(_BESSEL_BITS, z.bessel_k, order), key=arb.rel_accuracy_bits) if lost else value
    # It takes that series once z is half the number of bits. Just short of that, the limit would cancel them all.
    return with_bits(int(1.9 * float(z)) if z > 45 and z < _BESSEL_BITS / 2 + 5 else _BESSEL_BITS, z.bessel_k, order)


class _LogScaledK(sp.Function):
    """log K(z) + z. With z taken out, it can cancel against another term exactly, however far out it is."""


def _log_scaled_k(order: arb, z: arb) -> arb:
    if z > _FAR and abs(order) < _REACH:
        return z.bessel_k(order, scaled=True).log()
    return _log(_FUNCTIONS[sp.besselk](order, z)) + z


def _polylog(s: arb, z: arb) -> arb:
    if z == 1:
        return s.zeta() if s > 1 else arb.pos_inf()
    if not abs(s) < 100:
        return NAN
    if not abs(z) < 0.8:
        return _real(acb(z).polylog(snapped(s)))
    # FLINT goes through the Hurwitz zeta function, which is slow and all but singular near whole orders.
    total, k, term = arb(0), 1, z
    while k < 10 * abs(float(s)) + 2 or abs(term) > abs(total) * 2.0**-BITS:
        total, k = total + term, k + 1
        term = z**k / arb(k) ** s
    return total + arb(0, 20 * abs(term).upper())


def _hypergeometric(upper: list[arb], lower: list[arb], z: arb) -> arb:
    moderate = all(abs(value) < _REACH for value in (*upper, *lower))
    return z.hypgeom([*map(snapped, upper)], [*map(snapped, lower)]) if moderate else NAN


def _bell(n: arb) -> arb:
    """Dobinski's sum of k^n / (e k!). A wide peak is summed in strides, which errs by less than the precision."""
    if (whole := whole_number(n)) is not None and 0 <= whole < 20_000:
        return arb.bell_number(whole)
    if not (n > 0 and n < 2.0**200):
        return NAN
    peak = (n / n.lambertw()).mid().ceil()
    stride = ((peak / (1 + peak.log())).sqrt() / 5).mid().floor().max(arb(1))
    places = (peak + j * stride for j in range(-350, 350))
    total = sum(((n * k.log() - (k + 1).lgamma() - 1).exp() for k in places if k > 0), arb(0))
    return total * stride * (1 + arb(0, 2.0**-400))


def _step(value: arb, below: float, at: Any, above: float) -> arb:
    side = sign(value)
    return NAN if side is None else arb((at, above, below)[side])


_AIRY = (sp.airyai, sp.airyaiprime, sp.airybi, sp.airybiprime)
_METHODS = "sin cos tan cot sec csc sinh cosh tanh coth sech csch asin acos atan asinh acosh atanh sinc"
_METHODS += " erf erfc erfi erfinv erfcinv gamma"
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{getattr(sp, name): getattr(arb, name) for name in _METHODS.split()},
    sp.Pow: _power,
    sp.exp: _exp,
    sp.log: _log,
    sp.Abs: abs,
    sp.re: lambda z: z,
    sp.sign: lambda z: _step(z, -1, 0, 1),
    sp.Heaviside: lambda z, middle=0.5: _step(z, 0, middle, 1),
    sp.KroneckerDelta: lambda i, j: _step(i - j, 0, 1, 0),
    sp.floor: lambda z: snapped(z).floor(),
    sp.ceiling: lambda z: snapped(z).ceil(),
    sp.frac: lambda z: z - snapped(z).floor(),
    sp.Mod: lambda a, b: a - b * snapped(a / b).floor(),
    sp.Max: lambda *values: reduce(arb.max, values),
    sp.Min: lambda *values: reduce(arb.min, values),
    sp.atan2: arb.atan2,
    sp.loggamma: arb.lgamma,
    sp.factorial: lambda n: (n + 1).gamma(),
    sp.binomial: _binomial,
    sp.RisingFactorial: lambda a, n: a.rising(n),
    sp.FallingFactorial: lambda a, n: (a - n + 1).rising(n),
    sp.beta: lambda a, b: a.gamma() * b.gamma() * (a + b).rgamma(),
    sp.polygamma: lambda n, z: z.digamma() if n.is_zero() else _real(acb(z).polygamma(n)),
    sp.lowergamma: lambda a, z: z.gamma_lower(a),
    sp.uppergamma: lambda a, z: z.gamma_upper(snapped(a)),
    sp.expint: lambda s, z: z.expint(s),
    sp.Ei: arb.ei,
    sp.besseli: lambda order, z: z.bessel_i(snapped(order)),
    sp.besselk: _bessel_k,
    _LogScaledK: _log_scaled_k,
    sp.besselj: lambda order, z: z.bessel_j(snapped(order)),
    **{head: (lambda z, i=i: z.airy()[i]) for i, head in enumerate(_AIRY)},
    sp.bell: _bell,
    sp.betainc: lambda a, b, y, z: z.beta_lower(a, b) - y.beta_lower(a, b),
    sp.betainc_regularized: lambda a, b, y, z: z.beta_lower(a, b, 1) - y.beta_lower(a, b, 1),
    sp.zeta: lambda s, a=None: s.zeta() if a is None else s.zeta(a),
    sp.polylog: _polylog,
    sp.lerchphi: lambda z, s, a: _real(acb(z).lerch_phi(s, a)) if abs(s) < 100 else NAN,
    sp.LambertW: _lambert,
    sp.Not: operator.not_,
    sp.ITE: lambda test, yes, no: yes if test else no,
}
_SIGNS = {sp.Eq: (0,), sp.Ne: (-1, 1), sp.Lt: (-1,), sp.Le: (-1, 0), sp.Gt: (1,), sp.Ge: (0, 1)}
_COSTLY = (
    sp.besseli,
    sp.besselk,
    sp.besselj,
    sp.uppergamma,
    sp.lowergamma,
    sp.expint,
    sp.zeta,
    sp.polylog,
    sp.lerchphi,
    sp.bell,
    sp.betainc,
    sp.betainc_regularized,
)
_FUNCTIONS |= {head: costly(_FUNCTIONS[head]) for head in _COSTLY}
_REACH, _FAR, _BESSEL_BITS = 500, 10**6, 192
_MOST_TERMS = 1000
_SWITCHES = (sp.Heaviside, sp.Piecewise, sp.KroneckerDelta, sp.Max)
_RECIPROCALS = {sp.gamma: 0, sp.factorial: 1}


@lru_cache(maxsize=1 << 15)
def compiled(expr: sp.Basic) -> Compiled:
    """A function from the balls of the symbols to the ball of the expression."""
    if expr.is_Symbol:
        return operator.itemgetter(expr)
    if hasattr(expr, "ball"):
        return expr.ball
    if expr.is_Atom:
        value = _constant(expr)
        return lambda _: value
    if isinstance(expr, sp.Piecewise):
        branches = [(compiled(value), compiled(condition)) for value, condition in expr.args]
        return lambda at: next((value(at) for value, holds in branches if holds(at)), NAN)
    if isinstance(expr, sp.Sum) and not any(end.is_infinite for end in expr.limits[-1][1:]):
        return _term_by_term(expr)
    if isinstance(expr, sp.hyper):
        upper, lower, z = [*map(compiled, expr.ap)], [*map(compiled, expr.bq)], compiled(expr.argument)
        return lambda at: _hypergeometric([a(at) for a in upper], [b(at) for b in lower], z(at))
    if expr.is_Add and (logs := [t for t in expr.args if isinstance(t, sp.log) and isinstance(t.args[0], sp.besselk)]):
        return compiled(expr.xreplace({t: _LogScaledK(*t.args[0].args) - t.args[0].argument for t in logs}))
    if expr.is_Pow and expr.base.func in _RECIPROCALS and expr.exp.is_negative:
        # 1/gamma is zero at the poles, which is how 1/(n - x)! ends a support.
        inner, power = compiled(expr.base.args[0] + _RECIPROCALS[expr.base.func]), compiled(-expr.exp)
        return lambda at: _power(snapped(inner(at)).rgamma(), power(at))
    if expr.is_Mul and (steps := [compiled(factor) for factor in expr.args if isinstance(factor, _SWITCHES)]):
        # A step that is zero switches off the other factors, even where they have no value.
        whole = _applied(sp.Mul, [*map(compiled, expr.args)])
        return lambda at: arb(0) if any(step(at).is_zero() for step in steps) else whole(at)
    if expr.is_Add and (tail := _as_tail(expr)) is not None:
        return compiled(tail)
    if not (expr.is_Add or expr.is_Mul or expr.func in _FUNCTIONS or expr.func in (*_SIGNS, sp.And, sp.Or)):
        return lambda at: _through_sympy(expr, at)
    return _applied(expr.func, [compiled(arg) for arg in expr.args])


def _term_by_term(total: sp.Sum) -> Compiled:
    """A sum whose length depends on the point. A very long one has no value."""
    *inner, (index, *ends) = total.limits
    term = compiled(sp.Sum(total.function, *inner) if inner else total.function)

    def value(at: Balls) -> arb:
        first, last = (whole_number(compiled(end)(at)) for end in ends)
        if first is None or last is None or not -1 <= last - first < _MOST_TERMS:
            return NAN
        return sum((term({**at, index: arb(k)}) for k in range(first, last + 1)), arb(0))

    return value


def _as_tail(total: sp.Add) -> sp.Expr | None:
    """1 + erf(z) and 2 - erfc(z) as erfc(-z), which keeps its digits however far out z is."""
    constant, term = total.as_coeff_Add()
    weight, call = term.as_coeff_Mul()
    if isinstance(call, sp.erf) and abs(constant) == abs(weight):
        z = -call.args[0] if constant == weight else call.args[0]
        return sp.Mul(constant, sp.erfc(z, evaluate=False), evaluate=False)
    if isinstance(call, sp.erfc) and constant == -2 * weight:
        return sp.Mul(-weight, sp.erfc(-call.args[0], evaluate=False), evaluate=False)
    return None


def _applied(head: Any, parts: list[Compiled]) -> Compiled:
    if head in (sp.Add, sp.Mul):
        combine, first, rest = (sum if head is sp.Add else math.prod), parts[0], parts[1:]
        return lambda at: combine([part(at) for part in rest], start=first(at))
    if head in (sp.And, sp.Or):
        quantifier = all if head is sp.And else any
        return lambda at: quantifier(part(at) for part in parts)
    if head in _SIGNS:
        return lambda at: sign(parts[0](at) - parts[1](at)) in _SIGNS[head]
    function = _FUNCTIONS[head]
    return lambda at: function(*[part(at) for part in parts])


@precisely
def _constant(atom: sp.Basic) -> Any:
    if atom in (sp.true, sp.false):
        return bool(atom)
    if atom.is_Rational or atom.is_Float:
        exact = sp.Rational(atom)
        return arb(fmpq(exact.p, exact.q))
    if atom.is_NumberSymbol:
        return arb(str(atom.evalf(BITS // 3))) + arb(0, 2.0**-BITS)
    return {sp.oo: arb.pos_inf(), -sp.oo: arb.neg_inf()}.get(atom, NAN)


def _through_sympy(expr: sp.Basic, at: Balls) -> arb:
    """A rare function, by SymPy's own evaluation: good to 50 digits, but not certain."""
    values = {symbol: at[symbol] for symbol in expr.free_symbols}
    if expr.has(sp.Derivative) or not all(value.is_finite() and abs(value) < 10**6 for value in values.values()):
        return NAN
    exact = {s: rational(v, 1) or sp.Rational(as_fraction(v)).evalf(60) for s, v in values.items()}
    try:
        result = expr.subs(exact).doit().evalf(55, chop=True)
    except (ArithmeticError, ValueError, TypeError):
        return NAN
    return _constant(result) * (1 + arb(0, 1e-50)) if result.is_Number else NAN


_PARTIAL = (
    sp.LambertW,
    sp.erfinv,
    sp.erfcinv,
    sp.Pow,
    sp.log,
    sp.asin,
    sp.acos,
    sp.atanh,
    sp.acosh,
    sp.gamma,
    sp.factorial,
    sp.loggamma,
    sp.zeta,
)


def undefined_part(expr: sp.Expr, at: Balls) -> sp.Expr | None:
    """The innermost part that is undefined at well-known arguments, and not just too large to compute."""
    if not isinstance(expr, sp.Expr) or expr.is_Atom or compiled(expr)(at).is_finite():
        return None
    if isinstance(expr, sp.Piecewise):
        return next((undefined_part(value, at) for value, holds in expr.args if compiled(holds)(at)), None)
    if not all(isinstance(arg, sp.Expr) for arg in expr.args):
        return None
    values = [compiled(arg)(at) for arg in expr.args]
    if not all(value.is_finite() for value in values):
        return next(filter(None, (undefined_part(arg, at) for arg in expr.args)), None)
    certain = values[0].is_zero() or values[0].rel_accuracy_bits() > 100
    overflow = expr.is_Pow and values[0] > 0
    return expr if isinstance(expr, _PARTIAL) and certain and not overflow else None
