"""Exactly where the integral or sum of exp(kernel) converges, from how the kernel grows at each end of a piece.

In a variable t that tends to infinity at the end, the integral of exp(L) converges if and only if the leading
term of L + log t + log log t + ... is negative (Bertrand's test).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import sympy as sp

from symfam.algebra.asymptotics import Expander
from symfam.algebra.cases import DependsOnSign, Piece
from symfam.algebra.domains import Finite
from symfam.algebra.forms import linear_form
from symfam.algebra.growth import CONSTANT, Arithmetic, Expansion, Order, Unexpandable, level
from symfam.algebra.precise import Balls, compiled, sign
from symfam.algebra.regions import Region
from symfam.algebra.steps import Statement, say
from symfam.errors import Undecided

_T = sp.Dummy("t", positive=True)
_LOGARITHMS = 4


@dataclass(frozen=True)
class Tail:
    """One end of a piece. The integral converges there if the first of `rates` that is not zero is negative."""

    piece: Piece
    end: sp.Expr
    from_below: bool
    rates: tuple[sp.Expr, ...]
    leading: sp.Expr

    @property
    def place(self) -> sp.Expr:
        """The end, in the original variable."""
        return self.end if self.end.is_infinite else self.piece.origin.xreplace({self.piece.variable: self.end})

    def describe(self, variable: sp.Symbol) -> Statement:
        side = "" if self.end.is_infinite else " from below" if self.from_below else " from above"
        opening = say(f"As {{}} tends to {{}}{side},", variable, self.place)
        what = "term" if self.piece.domain.discrete else "integrand"
        if self.leading == 0:
            return opening + say(f"the {what} does not decay.")
        return opening + say(f"the logarithm of the {what} is {{}} up to a bounded term.", self.leading)


def tails(piece: Piece, outer: Region, free: Sequence[sp.Symbol] = ()) -> Iterator[Tail]:
    """The ends at which the integral may diverge. The kernel is affine in the symbols `free`."""
    if isinstance(piece.domain, Finite):
        return
    x = piece.variable
    form = linear_form(piece.expr, [x], piece.region, against=free)
    if not piece.domain.discrete:
        _require_no_hidden_pole(form, piece)
    for end, from_below in zip(piece.domain.bounds, (False, True), strict=True):
        if end.is_infinite:
            atoms = form
        elif piece.domain.discrete:
            continue
        else:
            at = {**outer.typical[0], x: compiled(end)(outer.typical[0])}
            atoms = {atom: c for atom, c in form.items() if not abs(compiled(atom)(at)) < 1e30}
        if atoms or end.is_infinite:
            rates, leading = _rates_everywhere(atoms, x, end, from_below, outer, free)
            yield Tail(piece, end, from_below, rates, leading)


def _rates_everywhere(
    atoms: dict[sp.Expr, sp.Expr],
    x: sp.Symbol,
    end: sp.Expr,
    from_below: bool,
    outer: Region,
    free: Sequence[sp.Symbol],
) -> tuple[tuple[sp.Expr, ...], sp.Expr]:
    """Orders are compared at one point of the other symbols, and again at any other where a comparison differs."""
    asked: dict[sp.Expr, int] = {}
    result = _rates(atoms, x, end, from_below, outer.typical[0], asked, free)
    for question, answer in asked.items():
        if question.free_symbols and outer.sign(question) is None:
            other = next((at for at in outer.points(question) if sign(compiled(question)(at)) == -answer), None)
            if other is not None and _rates(atoms, x, end, from_below, other, {}, free)[0] != result[0]:
                raise DependsOnSign(question, f"Which term rules as {x} tends to {end}")
    return result


def limit(expr: sp.Expr, x: sp.Symbol, end: sp.Expr, from_below: bool, at: Balls) -> sp.Expr:
    """The one-sided limit at an end, where any other symbol is like its value in `at`."""
    plain = expr.xreplace({x: end}) if end.is_finite else sp.nan
    if compiled(plain)(at).is_finite() and all(power.base != 0 for power in plain.atoms(sp.Pow)):
        return plain
    do = Arithmetic(partial(_decide, at, {}), 3)
    expansion = Expander.towards_infinity(_T, do, at)(expr.xreplace({x: _position(end, from_below)}))
    growing, constant, rest = do.split(expansion)
    if not growing.terms and not do.vanishes(rest):
        raise Unexpandable(expr)
    return do.sign(growing.terms[0][1]) * sp.oo if growing.terms else constant


def _position(end: sp.Expr, from_below: bool) -> sp.Expr:
    direction = 1 if from_below else -1
    return direction * _T if end.is_infinite else end - direction / _T


def _decide(at: Balls, asked: dict[sp.Expr, int], value: sp.Expr) -> int:
    if value.is_Rational:
        return (value.p > 0) - (value.p < 0)
    if value not in asked:
        side = sign(compiled(value)(at))
        if side is None:
            raise Unexpandable(value)
        asked[value] = side
    return asked[value]


def _rates(
    atoms: dict[sp.Expr, sp.Expr],
    x: sp.Symbol,
    end: sp.Expr,
    from_below: bool,
    at: Balls,
    asked: dict[sp.Expr, int],
    free: Sequence[sp.Symbol],
) -> tuple[tuple[sp.Expr, ...], sp.Expr]:
    decide, position, direction = partial(_decide, at, asked), _position(end, from_below), 1 if from_below else -1
    distance = direction * x if end.is_infinite else 1 / (direction * (end - x))
    for length in (3, 8, 24):
        do = Arithmetic(decide, length)
        expand = Expander.towards_infinity(_T, do, at)
        try:
            parts = [(c, _expansion(atom.xreplace({x: position}), c, expand)) for atom, c in atoms.items()]
        except Unexpandable:
            if length > 3:
                raise
            continue
        growth = _growing_terms(parts, do)
        leading = sp.Add(*(c * _written(order, distance) for order, c in growth.items()))
        for k in range(1, _LOGARITHMS + 1):
            growth[level(k)] = growth.get(level(k), 0) + (-1 if k == 1 and end.is_finite else 1)
        # A rate counts only if those before it are zero, and then so is any multiple of one of those.
        rates, zero = [], set[sp.Expr]()
        for order in sorted(growth, key=do.by_growth, reverse=True):
            errors = (e.error for c, e in parts if e.error is not None and _free_part(c, free) not in zero)
            if any(do.compare(order, error) <= 0 for error in errors):
                break
            rate = sp.S(growth[order])
            if rate != 0 and _free_part(rate, free) not in zero:
                rates.append(rate)
                if rate.is_number and decide(rate):
                    return tuple(rates), leading
                if rate.has(*free):
                    zero.add(_free_part(rate, free))
    raise Unexpandable(sp.Add(*(c * atom for atom, c in atoms.items())))


def _free_part(rate: sp.Expr, free: Sequence[sp.Symbol]) -> sp.Expr:
    return rate.as_independent(*free, as_Add=False)[1] if free else sp.S.One


def _expansion(atom: sp.Expr, coefficient: sp.Expr, expand: Expander) -> Expansion:
    """A periodic factor of h that touches zero, such as sin(x)^2, counts as a constant."""
    try:
        return expand(atom)
    except Unexpandable:
        if _is_factor_of_h(atom, coefficient) and expand(atom.args[0]) == Expansion((), CONSTANT):
            return Expansion((), CONSTANT)
        raise


def _is_factor_of_h(atom: sp.Expr, coefficient: sp.Expr) -> bool:
    return bool(isinstance(atom, sp.log) and coefficient.is_number and coefficient > 0)


def _require_no_hidden_pole(form: dict[sp.Expr, sp.Expr], piece: Piece) -> None:
    """A zero that could not be solved for was not cut out, and the integral might diverge there."""
    for atom, coefficient in form.items():
        poles = [power.base for power in atom.atoms(sp.Pow) if power.exp.is_negative]
        poles += [] if _is_factor_of_h(atom, coefficient) else [log.args[0] for log in atom.atoms(sp.log)]
        for part in (pole.replace(sp.Abs, lambda inner: inner) for pole in poles if pole.has(piece.variable)):
            if {-1, 1} <= piece.region.signs(part):
                raise Undecided(f"The zeros of {part}, where the density is singular, could not be found.")


def _growing_terms(parts: list[tuple[sp.Expr, Expansion]], do: Arithmetic) -> dict[Order, sp.Expr]:
    growth: dict[Order, sp.Expr] = {}
    for coefficient, expansion in parts:
        for order, weight in do.split(expansion)[0].terms:
            order = next((known for known in growth if do.compare(known, order) == 0), order)
            growth[order] = growth.get(order, 0) + coefficient * weight
    return growth


def _written(order: Order, t: sp.Expr) -> sp.Expr:
    factors = []
    for scale, weight in order:
        if isinstance(scale, int):
            base = t
            for _ in range(scale - 1):
                base = -sp.log(1 / base) if base.as_numer_denom()[0].is_number else sp.log(base)
            factors.append(base**weight)
        else:
            factors.append(sp.exp(weight * _written(scale, t)))
    return sp.Mul(*factors)


def converges(tail: Tail, at: Balls) -> bool:
    return next((side for rate in tail.rates if (side := sign(compiled(rate)(at)))), 1) < 0
