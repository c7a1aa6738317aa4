"""An expression as a rational function of canonical unknowns, so that equal expressions cancel.

Every rule is an identity wherever the expression is real. So a form that is zero proves that the expression is,
while one that is not zero proves nothing: the unknowns may obey relations that no rule knows.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import sympy as sp
from flint import fmpq, fmpz

from symfam.algebra.domains import Finite
from symfam.algebra.functions import bessel_k
from symfam.algebra.prove.fractions import Layout, Polynomial, Ratio, Restart, Ring, Unknown, Unprovable, constant_term
from symfam.algebra.prove.functions import ODD, REWRITES
from symfam.algebra.prove.hypotheses import (
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    POSITIVE,
    RELATIONS,
    ZERO,
    Hypotheses,
    Signs,
)
from symfam.algebra.zeros import PLACE, Zero

ROOT, HALF_TANGENT, PARITY = "root", "tangent of half", "power of -1"
"""Heads of unknowns. Beside them `sp.log` is the logarithm of an absolute value, and other functions are themselves."""

_LARGEST_MULTIPLE, _LONGEST_SHIFT, _LARGEST_FACTORIAL = 64, 40, 400
_SPELLINGS: dict[Any, Callable[..., sp.Expr]] = {
    ROOT: lambda base, degree: sp.Pow(base, 1 / degree),
    HALF_TANGENT: lambda angle: sp.tan(angle / 2, evaluate=False),
    PARITY: lambda count: sp.Pow(-1, count),
    sp.log: lambda value: sp.log(sp.Abs(value, evaluate=False), evaluate=False),
}
_GAMMA_RATIOS = {sp.binomial: 1, sp.FallingFactorial: 1, sp.RisingFactorial: 0}


class NormalForm(Ring):
    """`signs` settles absolute values and cases. What it leaves open is an unknown, and is noted in `undecided`."""

    def __init__(self, hypotheses: Hypotheses, layout: Layout, signs: Callable[[Ratio], Signs]) -> None:
        super().__init__(layout)
        self.hypotheses, self.signs = hypotheses, signs
        self.undecided: list[Ratio] = []
        self.forms: dict[sp.Expr, Ratio] = {}
        self._angles: list[Ratio] = []
        self._gammas: dict[str, Ratio] = {}
        self.pi = self.unknown(sp.pi)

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
        if expr.func in REWRITES and self._may_rewrite(expr):
            return self(REWRITES[expr.func](*expr.args))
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

    def placeholder(self, value: Ratio) -> sp.Expr:
        """A number or a new symbol with this form, to put into a formula."""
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

    def _spelled(self, unknown: Unknown) -> sp.Expr:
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

    # Steps and cases.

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

    def among(self, value: Ratio, wanted: Signs) -> bool | None:
        found = self.signs(value)
        if found <= wanted or not found & wanted:
            return found <= wanted
        self.undecided.append(value)
        return None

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

    def magnitude(self, value: Ratio) -> Ratio:
        found = self.signs(value)
        if found <= NONNEGATIVE or found <= NONPOSITIVE:
            return value if found <= NONNEGATIVE else -value
        content, factors = self._factors(value)
        return math.prod((self._bars(factor) ** count for factor, count in factors), start=self.number(abs(content)))

    def _bars(self, factor: Ratio) -> Ratio:
        found = self.signs(factor)
        if found <= NONNEGATIVE or found <= NONPOSITIVE:
            return factor if found <= NONNEGATIVE else -factor
        self.undecided.append(factor)
        bars = self.unknown(sp.Abs, factor)
        self.relate(bars.top**2 - factor.top**2)
        return bars

    def _factors(self, value: Ratio) -> tuple[fmpq, list[tuple[Ratio, int]]]:
        value = self.reduced(value)
        (above, top), (below, bottom) = value.top.factor(), value.bottom.factor()
        factors = [(self.whole(f), side * int(count)) for side, part in ((1, top), (-1, bottom)) for f, count in part]
        return above / below, factors

    def floor(self, value: Ratio) -> Ratio:
        whole = sum((term for share, part in value.terms() if self.is_integer(term := part * share)), self.number(0))
        rest = value - whole
        if (number := rest.number) is not None:
            return whole + number.floor()
        for k in (0, -1):
            if self.signs(rest - k) <= NONNEGATIVE and self.signs(rest - k - 1) == NEGATIVE:
                return whole + k
        return whole + self.unknown(sp.floor, rest, integer=True)

    # Logarithms, exponentials and powers.

    def log(self, value: Ratio) -> Ratio:
        content, factors = self._factors(value)
        if content == 0:
            raise Unprovable
        factors += [(self.number(prime), count) for prime, count in _primes(content)]
        return sum((self._log_of_factor(factor) * count for factor, count in factors), self.number(0))

    def _log_of_factor(self, factor: Ratio) -> Ratio:
        unknown = self.lone(factor)
        if unknown is None or unknown.head not in (sp.exp, sp.Abs, ROOT, PARITY, sp.LambertW):
            return self._log_by_conjugate(factor) or self.unknown(sp.log, factor)
        inner = unknown.arguments[0]
        if unknown.head in (sp.exp, PARITY):
            return inner * int(unknown.head is sp.exp)
        if unknown.head is sp.LambertW:
            return self.log(inner) - factor
        return self.log(inner) / (unknown.arguments[1] if unknown.head == ROOT else 1)

    def _log_by_conjugate(self, factor: Ratio) -> Ratio | None:
        """(a + b r)(a - b r) is free of the square root r, so the logarithm of one gives that of the other."""
        roots = [
            i
            for i in sorted(factor.used)
            if self.unknowns[i].head == ROOT and self.unknowns[i].arguments[1].number == 2
        ]
        if not roots or (sp.log, factor.key) in self.made:
            return None
        conjugate = self.whole(factor.top.subs({roots[0]: 0}) * 2 - factor.top)
        if not any((sp.log, side.key) in self.made for side in (conjugate, -conjugate)):
            return None
        return self.log(factor * conjugate) - self.log(conjugate)

    def exp(self, exponent: Ratio) -> Ratio:
        result = self.one
        for share, part in self.reduced(exponent).terms():
            unknown = self.lone(part)
            if unknown and unknown.head is sp.log and abs(share) <= _LARGEST_MULTIPLE:
                result *= self._radical(self._bars(unknown.arguments[0]), share)
            elif unknown and unknown.head is sp.LambertW and share.q == 1:
                result *= (unknown.arguments[0] / part) ** int(share)
            else:
                unit, count = self._multiple("exp", part, share)
                result *= self.unknown(sp.exp, part * unit) ** count
        return result

    def _multiple(self, kind: str, part: Ratio, share: fmpq) -> tuple[fmpq, int]:
        """The share as a whole multiple of the unit that all shares of this part have in common."""
        key = kind, part.key
        unit = self.layout.units.setdefault(key, abs(share))
        finer = unit / (share / unit).q
        if max(unit, abs(share)) > finer * _LARGEST_MULTIPLE:
            return abs(share), 1 if share > 0 else -1
        if finer != unit:
            self.layout.units[key] = finer
            raise Restart
        return unit, int(share / unit)

    def _radical(self, factor: Ratio, power: fmpq) -> Ratio:
        """A rational power of an irreducible factor that is not negative."""
        whole = power.floor()
        if power == whole:
            return factor ** int(whole)
        unknown = self.lone(factor)
        if (unknown and unknown.head is sp.exp) or (power.q > _LARGEST_MULTIPLE and self.signs(factor) == POSITIVE):
            unit, count = self._multiple("exp", logarithm := self.log(factor), power)
            return (
                self.exp(logarithm * power)
                if unknown and unknown.head is sp.exp
                else self.unknown(sp.exp, logarithm * unit) ** count
            )
        if unknown and unknown.head == ROOT:
            return self._radical(unknown.arguments[0], power / unknown.arguments[1].number)
        degree = self._multiple("root", factor, fmpq(1, power.q))[0].q
        root = self.unknown(ROOT, factor, self.number(degree))
        self.relate((root ** int(degree) - factor).top)
        return factor ** int(whole) * root ** int((power - whole) * degree)

    def power(self, base: Ratio, exponent: Ratio) -> Ratio:
        number = exponent.number
        if number is not None and number.q == 1 and abs(number) <= 4 * _LARGEST_MULTIPLE:
            return base ** int(number)
        if base.number == 0:
            truth = self.among(exponent, ZERO)
            return self.unknown(sp.Pow, base, exponent) if truth is None else self.number(int(truth))
        if number is not None and number.q > 1:
            content, factors = self._factors(base)
            factors += [(self.number(prime), count) for prime, count in _primes(content)]
            return math.prod((self._radical(self._bars(f), number * count) for f, count in factors), start=self.one)
        found = self.signs(base)
        if found == POSITIVE:
            return self.exp(exponent * self.log(base))
        if found == NEGATIVE and self.is_integer(exponent):
            return self._parity(exponent) * self.exp(exponent * self.log(base))
        self.undecided.append(base)
        return self.unknown(sp.Pow, base, exponent)

    def _parity(self, exponent: Ratio) -> Ratio:
        result = self.one
        for part in (part for share, part in exponent.terms() if share.p % 2):
            result *= -1 if part.number == 1 else self.unknown(PARITY, part, integer=True)
            if part.number is None:
                self.relate(self.unknown(PARITY, part).top ** 2 - 1)
        return result

    # Angles, through the tangent of the half angle.

    def circle(self, angle: Ratio) -> tuple[Ratio, Ratio]:
        """The cosine and the sine."""
        self._angles.append(angle)
        cosine, sine = self.one, self.number(0)
        for share, part in self.reduced(angle).terms():
            (c, s), count = self._turn(part, share)
            for _ in range(abs(count)):
                cosine, sine = (
                    cosine * c - sine * s * (count // abs(count)),
                    sine * c + cosine * s * (count // abs(count)),
                )
        return self.reduced(cosine), self.reduced(sine)

    def _turn(self, part: Ratio, share: fmpq) -> tuple[tuple[Ratio, Ratio], int]:
        turns = part * share / self.pi
        if turns.number is not None and 12 % turns.number.q == 0:
            exact = sp.Rational(int(share.p), int(share.q)) * sp.pi
            return (self(sp.cos(exact)), self(sp.sin(exact))), 1
        if self.is_integer(turns):
            return (self._parity(turns), self.number(0)), 1
        unknown = self.lone(part)
        if unknown and unknown.head in (sp.atan2, sp.atan, sp.asin) and share.q == 1 and abs(share) < 13:
            y, x = (*unknown.arguments, self.one)[:2]
            half = self.number(fmpq(1, 2))
            radius = self.one if unknown.head is sp.asin else self.power(x**2 + y**2, half)
            return (self.power(1 - y**2, half) if unknown.head is sp.asin else x / radius, y / radius), int(share)
        unit, count = self._multiple("angle", part, share)
        tangent = self.unknown(HALF_TANGENT, part * unit, fragile=not self._avoids_half_turns(part * unit))
        return ((1 - tangent**2) / (1 + tangent**2), tangent * 2 / (1 + tangent**2)), count

    def _avoids_half_turns(self, angle: Ratio) -> bool:
        if angle.number is not None or self.is_generic(angle):
            return True
        turned = (angle + self.pi * k for k in (0, -2, 2))
        return any(self.signs(self.pi - a) == POSITIVE == self.signs(self.pi + a) for a in turned)

    def is_generic(self, value: Ratio) -> bool:
        """Whether it takes any one value only on a null set that does not count."""
        symbols = self.hypotheses.reached(symbol for index in value.used for symbol in self.unknowns[index].symbols)
        return not self.hypotheses.counts_null_sets(symbols) and self._spreads(value)

    def _spreads(self, value: Ratio) -> bool:
        unknown = self.lone(value)
        if unknown and unknown.head in (sp.exp, sp.log, ROOT, HALF_TANGENT, sp.Abs, *ODD):
            return self._spreads(unknown.arguments[0])
        moving = {index: self.unknowns[index] for index in value.used if self.unknowns[index].symbols}
        if len(moving) == 1 and not isinstance((only := next(iter(moving.values()))).head, sp.Symbol):
            plain = value.used == moving.keys() and unknown is None
            return plain and self._spreads(only.value)
        if not all(isinstance(u.head, sp.Symbol) for u in moving.values()):
            return False
        return any(
            0
            not in self.signs(
                self.whole(value.top.derivative(i) * value.bottom - value.top * value.bottom.derivative(i))
            )
            for i, u in moving.items()
            if not self.hypotheses.domain(u.head).discrete
        )

    # Other functions.

    def call(self, head: Any, *arguments: Ratio) -> Ratio:
        first = arguments[0]
        if head in (sp.Abs, sp.floor):
            return self.magnitude(first) if head is sp.Abs else self.floor(first)
        numbers = [argument.number for argument in arguments]
        if all(number is not None and abs(number) < _LARGEST_FACTORIAL for number in numbers):
            exact = head(*(sp.Rational(int(number.p), int(number.q)) for number in numbers))  # type: ignore[union-attr]
            if exact.func is not head:
                return self(exact)
        if head is sp.gamma:
            return self.gamma(first)
        if (undone := self._undone(head, arguments)) is not None:
            return undone
        if head in ODD and _leads_negative(first.top):
            return -self.call(head, -first)
        if head is sp.besselk and _leads_negative(first.top):
            return self.call(head, -first, arguments[1])
        if head is sp.besselk and numbers[0] is not None and numbers[0].q == 2 and numbers[0] < 6:
            return self(bessel_k(self.placeholder(first), self.placeholder(arguments[1])))
        if head is sp.besseli and numbers[0] is not None and numbers[0].q == 1 and _leads_negative(arguments[1].top):
            return self.call(head, first, -arguments[1]) * (-1) ** int(numbers[0].p % 2)
        return self.unknown(head, *arguments)

    def gamma(self, z: Ratio) -> Ratio:
        """Through the first one met whose argument differs by a whole number, or by reflection or duplication."""
        shift = constant_term(z.top // z.bottom)
        slope, offset = z - shift, shift - shift.floor()
        kind = (slope + offset).key
        if slope.number is None and slope.key in self.layout.halved:
            halves = self.gamma(z / 2) * self.gamma((z + 1) / 2)
            return halves * self.power(self.number(2), z - 1) / self.power(self.pi, self.number(fmpq(1, 2)))
        if kind not in self._gammas and slope.number is None:
            if (-slope + (-offset - (-offset).floor())).key in self._gammas and not self.is_integer(slope):
                return self.pi / (self.circle(self.pi * z)[1] * self.gamma(1 - z))
            for other in self._gammas.values():
                rival = other - constant_term(other.top // other.bottom)
                if (ratio := (slope / rival).number if rival.number is None else None) in (2, fmpq(1, 2)):
                    self.layout.halved.add((slope if ratio == 2 else rival).key)
                    raise Restart
        anchor = self._gammas.setdefault(kind, z)
        steps = int((z - anchor).number)  # type: ignore[arg-type]
        if abs(steps) > _LONGEST_SHIFT:
            anchor, steps = z, 0
        rising = math.prod(((z if steps < 0 else anchor) + k for k in range(abs(steps))), start=self.one)
        value = self.unknown(sp.gamma, anchor, fragile=self.signs(anchor) != POSITIVE)
        return value / rising if steps < 0 else value * rising

    def _undone(self, head: Any, arguments: tuple[Ratio, ...]) -> Ratio | None:
        """An inverse function at a value of the function that it inverts."""
        value = arguments[0]
        inner = [self.unknowns[index] for index in sorted(value.used)]
        if head is sp.erfinv:
            sides = (
                u.arguments[0] * s
                for u in inner
                for s in (1, -1)
                if u.head is sp.erf and self._same(value, u.value * s)
            )
            return next(sides, None)
        if head is sp.LambertW:
            degrees = zip(value.top.degrees(), value.bottom.degrees(), strict=True)
            powers = [(self.unknowns[i], int(a - b)) for i, (a, b) in enumerate(degrees) if a != b and a >= 0]
            exponent = sum((u.arguments[0] * k for u, k in powers if u.head is sp.exp), self.number(0))
            side = NONPOSITIVE if len(arguments) > 1 and arguments[1].number else NONNEGATIVE
            return (
                exponent
                if self._same(value, exponent * self.exp(exponent)) and self.signs(exponent + 1) <= side
                else None
            )
        if head not in (sp.atan2, sp.atan, sp.asin):
            return None
        quarter = self.pi / 2
        for angle in [turned for a in self._angles[:8] for turned in (a, -a, quarter - a, a - quarter)]:
            (cosine, sine), x = self.circle(angle), (*arguments, self.one)[1]
            self._angles.pop()
            if head is sp.asin:
                if self._same(value, sine) and self.signs(quarter**2 - angle**2) <= NONNEGATIVE:
                    return angle
            elif self._same(value * cosine, x * sine) and self.signs(x * cosine + value * sine) == POSITIVE:
                return angle + self.pi * 2 * self.floor((self.pi - angle) / (self.pi * 2))
        return None

    def _same(self, first: Ratio, second: Ratio) -> bool:
        return self.reduced(first - second).top.is_zero()


def _leads_negative(polynomial: Polynomial) -> bool:
    return not polynomial.is_zero() and polynomial.leading_coefficient() < 0


def _primes(number: fmpq) -> list[tuple[int, int]]:
    """The small prime factors with their powers, and what is left as one more."""
    sides = ((1, abs(number.p)), (-1, number.q))
    return [(int(prime), side * int(count)) for side, part in sides for prime, count in fmpz(part).factor_smooth(10)]
