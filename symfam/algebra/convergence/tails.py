"""Exactly where the integral or sum of exp(kernel) converges, from how the kernel grows at each end of a piece.

In a variable t that tends to infinity at the end, the integral of exp(L) converges if and only if the leading
term of L + log t + log log t + ... is negative (Bertrand's test).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import sympy as sp

from symfam.algebra.analyze.periods import phase, waves
from symfam.algebra.claims import aside, may_presume, presume
from symfam.algebra.contents import parts_of
from symfam.algebra.convergence.asymptotics import Expander
from symfam.algebra.convergence.behaviours import AMPLITUDES
from symfam.algebra.convergence.growth import CONSTANT, Arithmetic, Expansion, Order, Unexpandable, level
from symfam.algebra.convergence.poles import is_factor_of_h, require_no_hidden_pole
from symfam.algebra.domains import Finite, Space
from symfam.algebra.evaluate.balls import Balls, compiled
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.evaluate.numbers import sign
from symfam.algebra.prove import ANY, NEGATIVE, POSITIVE, ZERO
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import NOT_SMOOTH, DependsOnSign, Piece
from symfam.algebra.rewrite.forms import linear_form, merged
from symfam.algebra.steps import Statement, say
from symfam.errors import Undecided

_T = sp.Dummy("t", positive=True)
_LOGARITHMS = 4
# Each case may ask new signs, as x**b does of b - 1, b - 2, ..., so their number grows without bound.
_DEEPEST_CASE = 5

Finding = tuple[tuple[sp.Expr, ...], sp.Expr]
"""What must be the same on a whole region, and what goes with it."""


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
        require_no_hidden_pole(form, piece, outer)
    for end, from_below in zip(piece.domain.bounds, (False, True), strict=True):
        if end.is_infinite:
            atoms = form
        elif piece.domain.discrete:
            continue
        else:
            atoms = {atom: c for atom, c in form.items() if not is_finite_at(atom, x, end, outer)}
        if not piece.domain.discrete:
            atoms = merged((_amplitude(atom, c, x, end, from_below, outer), c) for atom, c in atoms.items())
        if atoms or end.is_infinite:
            question = partial("Which term rules as {} tends to {}".format, x, end)
            rates, leading = _throughout(partial(_rates, atoms, x, end, from_below, free), _same_rates, outer, question)
            yield Tail(piece, end, from_below, rates, leading)


def _amplitude(atom: sp.Expr, weight: sp.Expr, x: sp.Symbol, end: sp.Expr, from_below: bool, outer: Region) -> sp.Expr:
    """A factor of h that oscillates counts as its amplitude, since a power of |cos| has a positive mean."""
    if not (is_factor_of_h(atom, weight) and atom.has(*AMPLITUDES)):
        return atom
    call = atom.args[0].args[0] if isinstance(atom.args[0], sp.Abs) else atom.args[0]
    if call.func not in AMPLITUDES or sp.Tuple(*call.args[:-1]).has(x) or [*waves(argument := call.args[-1], x)]:
        return atom
    with suppress(Undecided):
        if limit(argument, x, end, from_below, outer).is_infinite:
            return AMPLITUDES[call.func] * sp.log(sp.Abs(argument))
    return atom


def is_finite_at(expr: sp.Expr, x: sp.Symbol, end: sp.Expr, outer: Region) -> bool:
    """Whether it is proved to have a value at a finite end, and so to be bounded near it."""
    if not expr.has(x) or expr.is_polynomial(x):
        return True
    if expr.has(sp.Piecewise):
        cases = (
            expr.xreplace({choice: value}) for choice in [*expr.atoms(sp.Piecewise)][:1] for value, _ in choice.args
        )
        return all(is_finite_at(case, x, end, outer) for case in cases)
    # Put in for x, the end would make x * x^a zero whatever a is.
    place = sp.Dummy(real=True)
    points = [{**at, place: compiled(end)(at)} for at in outer.typical]
    return Region.of_points(points, outer.hypotheses.defining([(place, end)])).is_real(expr.xreplace({x: place}))


def limit(expr: sp.Expr, x: sp.Symbol, end: sp.Expr, from_below: bool, outer: Region) -> sp.Expr:
    """The one-sided limit at an end."""
    key = "limit", expr, x, end, from_below, may_presume()
    if key not in outer.memo:
        try:
            outer.memo[key] = aside(partial(_limit, expr, x, end, from_below, outer))
        except Undecided as reason:
            outer.memo[key] = reason
    if isinstance(found := outer.memo[key], Undecided):
        raise found
    for claim in found[1]:
        presume(claim)
    return found[0]


def _limit(expr: sp.Expr, x: sp.Symbol, end: sp.Expr, from_below: bool, outer: Region) -> sp.Expr:
    if not end.is_infinite and not expr.has(*NOT_SMOOTH) and is_finite_at(expr, x, end, outer):
        plain = expr.xreplace({x: end})
        if all(power.base != 0 for power in plain.atoms(sp.Pow)):
            return plain

    def leading(judge: _Judge) -> Finding:
        do = Arithmetic(judge.sign, judge.is_zero, 3)
        expansion = Expander.towards_infinity(_T, do, judge.finite)(_towards(expr, x, end, from_below))
        growing, constant, rest = do.split(expansion)
        if not growing.terms and not do.vanishes(rest):
            raise Unexpandable(expr)
        value = do.sign(growing.terms[0][1]) * sp.oo if growing.terms else constant
        return (value,), value

    try:
        return _throughout(leading, _same_values, outer, lambda: f"The limit of {expr}")[1]
    except Undecided:
        # A product's logarithm needs fewer digits of its factors, and may show that it vanishes.
        logarithm = sp.log(expr.as_coeff_Mul()[1], evaluate=False)
        with suppress(Undecided):
            if expr.is_Mul and _limit(logarithm, x, end, from_below, outer) == -sp.oo:
                return sp.S.Zero
        raise


class _Judge:
    """Answers the questions of an expansion at one point of a region, and notes them, to be proved afterwards."""

    def __init__(self, region: Region) -> None:
        self.region, self.asked = region, dict[sp.Expr, int]()

    def sign(self, value: sp.Expr) -> int:
        if value.is_Rational:
            return (value.p > 0) - (value.p < 0)
        if value not in self.asked:
            if (side := sign(compiled(value)(self.region.typical[0]))) is None:
                raise Unexpandable(value)
            self.asked[value] = side
        return self.asked[value]

    def is_zero(self, value: sp.Expr) -> bool:
        return value == 0 or (not sign(compiled(value)(self.region.typical[0])) and self.sign(value) == 0)

    def expansion(self, atom: sp.Expr, coefficient: sp.Expr, length: int) -> Expansion:
        """Kept with the questions that it took, since each moment of a family asks again about the same kernel."""
        key, own = ("expansion", atom, coefficient, length), _Judge(self.region)
        try:
            if key not in self.region.memo:
                expand = Expander.towards_infinity(_T, Arithmetic(own.sign, own.is_zero, length), own.finite)
                self.region.memo[key] = _expansion(atom, coefficient, expand), own.asked
            found, own.asked = self.region.memo[key]
            return found
        finally:
            self.asked.update(own.asked)

    def finite(self, value: sp.Expr, waves: Space) -> bool:
        region = self.region
        for symbol, domain in waves.entries:
            region = region.with_symbol(symbol, domain).everywhere
        return region.is_real(value)


def _throughout(
    work: Callable[[_Judge], Finding],
    same: Callable[..., bool],
    region: Region,
    question: Callable[[], str],
    depth: int = 0,
) -> Finding:
    """An expansion holds wherever its questions have the same answers. Elsewhere it is made again.

    The `question` is worded only for a refusal, since printing a formula is slow.
    """
    judge = _Judge(region)
    found = work(judge)
    for value, answer in judge.asked.items():
        if region.signs(value) == {answer}:
            continue
        for part in filter(None, [region.side(value, side) for side in (1, -1, 0) if side != answer]):
            if depth == _DEEPEST_CASE:
                raise Undecided(f"{question()} was not settled: it splits into too many cases.")
            if not same(found[0], _throughout(work, same, part, question, depth + 1)[0], part):
                raise DependsOnSign(value, question())
            region = region.side(value, answer) or region
    return found


def _same_values(first: Sequence[sp.Expr], second: Sequence[sp.Expr], region: Region) -> bool:
    return len(first) == len(second) and all(map(region.agree, first, second))


def _same_rates(first: Sequence[sp.Expr], second: Sequence[sp.Expr], region: Region) -> bool:
    """A rate that is zero says nothing, and one that has a strict sign ends the matter."""

    def is_known(rate: sp.Expr) -> bool:
        """A coefficient may go by a name of which the region knows nothing."""
        return rate.free_symbols <= region.typical[0].keys()

    def decisive(rates: Sequence[sp.Expr]) -> Iterator[sp.Expr]:
        for rate in rates:
            if (signs := region.everywhere.signs(rate) if is_known(rate) else ANY) in (POSITIVE, NEGATIVE):
                yield sp.Integer(min(signs))
                return
            if signs != ZERO:
                yield rate

    ours, theirs = [*decisive(first)], [*decisive(second)]
    pairs = zip(ours, theirs, strict=False)
    return len(ours) == len(theirs) and all(
        region.agree(a, b) if is_known(a) and is_known(b) else a == b for a, b in pairs
    )


def _towards(expr: sp.Expr, x: sp.Symbol, end: sp.Expr, from_below: bool) -> sp.Expr:
    """In t, which tends to infinity. It is not whole, and only at a whole order is Bessel's I even in that."""
    direction = 1 if from_below else -1
    whole = (call for call in parts_of(expr, sp.besseli) if call.order.has(x) and call.order.is_integer)
    even = expr.xreplace({call: sp.besseli(abs(call.order), call.argument) for call in whole})
    return even.xreplace({x: direction * _T if end.is_infinite else end - direction / _T})


def _rates(
    atoms: dict[sp.Expr, sp.Expr],
    x: sp.Symbol,
    end: sp.Expr,
    from_below: bool,
    free: Sequence[sp.Symbol],
    judge: _Judge,
) -> Finding:
    direction = 1 if from_below else -1
    distance = direction * x if end.is_infinite else 1 / (direction * (end - x))
    for length in (3, 8, 24):
        do = Arithmetic(judge.sign, judge.is_zero, length)
        try:
            parts = [(c, judge.expansion(_towards(atom, x, end, from_below), c, length)) for atom, c in atoms.items()]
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
                if rate.is_number and judge.sign(rate):
                    return tuple(rates), leading
                if rate.has(*free):
                    zero.add(_free_part(rate, free))
        # A power t^(1/k) has ever more growing terms as k falls, and none counts after one of a strict sign.
        if any(not rate.has(*free) and judge.region.everywhere.signs(rate) in (POSITIVE, NEGATIVE) for rate in rates):
            return tuple(rates), leading
    raise Unexpandable(sp.Add(*(c * atom for atom, c in atoms.items())))


def _free_part(rate: sp.Expr, free: Sequence[sp.Symbol]) -> sp.Expr:
    return rate.as_independent(*free, as_Add=False)[1] if free else sp.S.One


def _expansion(atom: sp.Expr, coefficient: sp.Expr, expand: Expander) -> Expansion:
    """A periodic factor of h that touches zero, such as sin(x)^2, counts as a constant, since its mean is positive."""
    try:
        return expand(atom)
    except Unexpandable:
        if (
            is_factor_of_h(atom, coefficient)
            and _only_repeats(atom.args[0])
            and expand(atom.args[0]) == Expansion((), CONSTANT)
        ):
            return Expansion((), CONSTANT)
        raise


def _only_repeats(expr: sp.Expr) -> bool:
    """Whether it moves only through waves of fixed frequency. A difference of other waves may die away."""
    own = [wave for wave in waves(expr, _T) if not isinstance(wave, sp.floor | sp.ceiling | sp.sinc)]
    steady = all(not differentiate(phase(wave), _T).has(_T) for wave in own)
    return steady and not expr.xreplace({wave: sp.Dummy() for wave in own}).has(_T)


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
