"""Steps, kinks and tables: decide them where a region does, and cut a domain into pieces on which it does."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cmp_to_key
from itertools import pairwise

import sympy as sp
from sympy.logic.boolalg import Boolean

from symfam.algebra.analyze.factors import factored, irreducible
from symfam.algebra.analyze.narrow_features import GAMMAS
from symfam.algebra.analyze.periods import residue_count
from symfam.algebra.analyze.roots import invert, singularities, switches
from symfam.algebra.analyze.zeros import Zero, simple_zeros
from symfam.algebra.contents import binds
from symfam.algebra.domains import Domain, Finite, Integers, Reals, symbol_on
from symfam.algebra.evaluate.balls import compiled
from symfam.algebra.evaluate.numbers import whole_number
from symfam.algebra.prove import NEGATIVE, NONZERO, POSITIVE
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.logarithms import magnitude
from symfam.errors import Undecided

_STEPS = (sp.Heaviside, sp.KroneckerDelta, sp.sign, sp.Max, sp.Min)
_LARGEST_FACTORIAL = 1000
ROUNDED = (sp.floor, sp.ceiling, sp.frac, sp.Mod)
NOT_SMOOTH = (sp.Piecewise, sp.Abs, *ROUNDED, *_STEPS)


def resolve(expr: sp.Expr, region: Region, spared: Collection[sp.Expr] = ()) -> sp.Expr:
    """The expression with every kind of step as a `Piecewise`, less the branches and bars that the region decides.

    The `spared` steps stay as they are, unless they are inside a case.
    """
    if expr in spared or not (expr.has(*NOT_SMOOTH) or any(power.base == 0 for power in expr.atoms(sp.Pow))):
        return expr
    if binds(expr):
        return _resolved_around(expr, expr.bound_symbols, region)
    if isinstance(expr, sp.Piecewise):
        kept = []
        for value, stated in expr.args:
            condition = resolve_condition(stated, region)
            if condition is not sp.false:
                kept.append((resolve(value, region.where(condition)), condition))
                if condition is sp.true:
                    break
                region = region.where(~condition)
        return sp.Piecewise(*kept) if kept else sp.nan
    args = [resolve(arg, region, spared) if isinstance(arg, sp.Expr) else arg for arg in expr.args]
    if isinstance(expr, sp.Abs):
        return magnitude(args[0], region)
    if expr.is_Pow and args[0] == 0:
        return resolve(sp.Piecewise((1, sp.Eq(args[1], 0)), (0, True)), region)
    if isinstance(expr, ROUNDED):
        return _rounded(expr.func(*args), region)
    rebuilt = expr.func(*args)
    return resolve(_as_piecewise(rebuilt), region) if isinstance(rebuilt, _STEPS) else rebuilt


def _resolved_around(expr: sp.Basic, bound: list[sp.Symbol], region: Region) -> sp.Basic:
    """The region says nothing of a variable of integration, so the steps that name one stay."""
    if isinstance(expr, sp.Expr) and not expr.has(*bound):
        return resolve(expr, region)
    if isinstance(expr, Boolean) and not expr.has(*bound):
        return resolve_condition(expr, region)
    inner = [*bound, *expr.bound_symbols] if binds(expr) else bound
    return expr.func(*(_resolved_around(arg, inner, region) for arg in expr.args)) if expr.args else expr


def compared(relation: type[sp.Rel], left: sp.Expr, right: sp.Expr) -> Boolean:
    """The relation, in a form that a `Piecewise` can hold.

    SymPy reorders the sides of a condition until they stay, and two sums can change places without end.
    """
    return relation(left - right, 0) if left.is_Add and right.is_Add else relation(left, right)


def _as_piecewise(step: sp.Expr) -> sp.Expr:
    args = step.args
    if isinstance(step, sp.KroneckerDelta):
        return sp.Piecewise((1, sp.Eq(*args[:2])), (0, True))
    if isinstance(step, sp.Max | sp.Min):
        wins = sp.Ge if isinstance(step, sp.Max) else sp.Le
        return sp.Piecewise(*((a, sp.And(*(compared(wins, a, b) for b in args[i + 1 :]))) for i, a in enumerate(args)))
    below, middle = (-1, 0) if isinstance(step, sp.sign) else (0, args[1])
    return sp.Piecewise((1, args[0] > 0), (middle, sp.Eq(args[0], 0)), (below, True))


def _rounded(call: sp.Expr, region: Region) -> sp.Expr:
    """A floor that is the same on the whole region is that number."""
    if isinstance(call, sp.frac | sp.Mod) and not all(arg.is_integer for arg in call.args):
        value, period = (*call.args, sp.S.One)[:2]
        return value - period * _rounded(sp.floor(value / period), region)
    if isinstance(call, sp.floor | sp.ceiling) and region.typical:
        whole = whole_number(compiled(call)(region.typical[0]))
        beyond = None if whole is None else (call.args[0] - whole) * (1 if call.func is sp.floor else -1)
        if beyond is not None and region.truth(beyond < 1) and region.truth(beyond >= 0):
            return sp.Integer(whole)
    return call


def resolve_condition(condition: Boolean, region: Region) -> Boolean:
    """The condition without the parts that the region decides. A continuous quantity is never exactly zero."""
    if isinstance(condition, sp.ITE):
        condition = condition.to_nnf(simplify=False)
    if isinstance(condition, sp.And | sp.Or | sp.Not):
        condition = condition.func(*(resolve_condition(part, region) for part in condition.args))
    elif condition.is_Relational:
        condition = _comparison(condition, region)
    verdict = None if condition in (sp.true, sp.false) else region.truth(condition)
    return condition if verdict is None else sp.S(verdict)


def _comparison(relation: sp.Rel, region: Region) -> Boolean:
    sides = [resolve(side, region) for side in relation.args]
    difference = sides[0] - sides[1]
    if len(difference.free_symbols) > 1:
        factors = sp.Mul.make_args(factored(difference))
        fixed = {f: next(iter(signs)) for f in factors if (signs := region.signs(f)) in ({1}, {-1})}
        if any(factor.free_symbols for factor in fixed) or sp.Mul(*factors).free_symbols < difference.free_symbols:
            sides = [sp.Mul(*(fixed.get(factor, factor) for factor in factors)), sp.S.Zero]
    relation = compared(relation.func, *sides)
    if isinstance(relation, sp.Eq | sp.Ne) and len(relation.free_symbols) == 1 and not relation.lhs.is_Symbol:
        [symbol] = relation.free_symbols
        if (difference := relation.lhs - relation.rhs).as_poly(symbol) and sp.degree(difference, symbol) == 1:
            return relation.func(symbol, invert(difference, sp.S.Zero, symbol)[0])
    return relation


class DependsOnSign(Undecided):
    """Something depends on the sign of `difference`, which the region does not fix."""

    def __init__(self, difference: sp.Expr, what: str = "How the support falls into pieces") -> None:
        super().__init__(f"{what} depends on the sign of {difference}.")
        self.difference = difference


@dataclass(frozen=True)
class Piece:
    """A part of a domain on which `expr` is smooth. The original variable is `origin`, in terms of `variable`."""

    variable: sp.Symbol
    domain: Domain
    expr: sp.Expr
    origin: sp.Expr
    region: Region

    @property
    def is_explicit(self) -> bool:
        """Whether its ends have closed forms, and can be put into its expression."""
        return not any(end.has(Zero) or _is_too_far(self.expr, self.variable, end) for end in self.domain.bounds)

    def over(self, outer: Region) -> Piece:
        """The same piece, over other values of the other symbols."""
        return replace(
            self, region=outer if isinstance(self.domain, Finite) else outer.with_symbol(self.variable, self.domain)
        )


def pieces(expr: sp.Expr, x: sp.Symbol, domain: Domain, condition: Boolean, outer: Region) -> list[Piece]:
    """Cut the part of the domain where the condition holds at the kinks and singularities of the expression."""
    if isinstance(domain, Finite):
        return [p for value in domain.values for p in _piece(expr, x, Finite((value,)), condition, outer)]
    if isinstance(domain, Integers) and (length := residue_count(sp.Tuple(expr, condition), x)) > 1:
        found = []
        for residue in range(length):
            bounds = Integers(
                sp.ceiling((domain.lower - residue) / length), sp.floor((domain.upper - residue) / length)
            )
            k = sp.Dummy("k", **symbol_on("k", bounds).assumptions0)
            rule = {x: length * k + residue}
            opened = expr.xreplace(rule).replace(lambda e: isinstance(e, sp.Function | sp.Pow), _multiplied_out)
            for p in pieces(opened, k, bounds, condition.xreplace(rule), outer):
                found.append(Piece(p.variable, p.domain, p.expr, length * p.origin + residue, p.region))
        return found
    points = cuts(whole := sp.Tuple(expr, condition), x, domain, outer)
    parts = between(points, domain, [p for p in points if domain.discrete and _sides_with_lower(whole, x, p, outer)])
    return [p for part in parts for p in _piece(expr, x, part, condition, outer)]


def _multiplied_out(call: sp.Expr) -> sp.Expr:
    """In one residue class, a power of a negative number has one sign."""
    if call.is_Pow and call.base.is_negative and (exponent := sp.expand_mul(call.exp)).is_even is not None:
        return (1 if exponent.is_even else -1) * (-call.base) ** exponent
    return call.func(*(sp.expand_mul(arg) if isinstance(arg, sp.Expr) else arg for arg in call.args))


def _is_too_far(expr: sp.Expr, x: sp.Symbol, place: sp.Expr) -> bool:
    """SymPy multiplies out the factorial of a whole number, however many digits that has."""
    far = place.is_Rational and abs(place) > _LARGEST_FACTORIAL
    return bool(far and any(call.has(x) for call in expr.atoms(*GAMMAS, sp.loggamma)))


def _piece(expr: sp.Expr, x: sp.Symbol, part: Domain, condition: Boolean, outer: Region) -> list[Piece]:
    if isinstance(part, Finite) and _is_too_far(expr, x, part.values[0]):
        part = Integers(part.values[0], part.values[0])
    if isinstance(part, Finite):
        region, rule = outer, {x: part.values[0]}
        expr, condition = expr.xreplace(rule), sp.S(condition.xreplace(rule))
    else:
        region = outer.with_symbol(x, part)
    if region.is_empty:
        return []
    if not region.typical:
        raise Undecided(f"No point was found where {part.contains(x)}, though there may be one.")
    left = resolve_condition(condition, region)
    if left is sp.false:
        return []
    if left is not sp.true:
        undecided = [switch for switch in switches(left) if not switch.has(x)]
        if undecided:
            raise DependsOnSign(undecided[0])
        raise Undecided(f"The set where {left} could not be written as intervals of {x}.")
    smooth = resolve(expr, region)
    if smooth.has(sp.nan):
        raise Undecided(f"The integrand has no value at {x} = {part.bounds[0]}.")
    return [] if smooth.has(sp.zoo, -sp.oo) else [Piece(x, part, smooth, x, region)]


def cuts(expr: sp.Basic, x: sp.Symbol, domain: Reals | Integers, outer: Region) -> list[sp.Expr]:
    """Points of the domain at which the expression is not smooth, in order.

    The list may be short of some. Whoever needs a piece to be smooth proves that, or leaves its kinks in the formula.
    """
    singular = [log.args[0] for log in expr.atoms(sp.log)] if domain.discrete else singularities(expr)
    found: list[sp.Expr] = []
    for critical in dict.fromkeys(part for part in (*switches(expr), *singular) if part.has(x)):
        roots = [root for root in invert(critical, sp.S.Zero, x) if _may_be_root(critical, x, root, outer)]
        for root in (*roots, *_other_zeros(critical, x, domain, [*roots, *found], outer)):
            if None in outer.seen(root):
                if radicands := [part for part in singularities(root) if outer.sign(part) is None]:
                    raise DependsOnSign(radicands[0])
                raise Undecided(f"The point {x} = {root} is real for only some values of the other symbols.")
            try:
                sides = [_order(root, bound, outer) for bound in domain.bounds]
            except DependsOnSign:
                # The zero of a + b x may lie on either side of the domain, and yet never inside.
                if outer.along(x, domain).signs(critical) in (POSITIVE, NEGATIVE):
                    break
                raise
            inside = sides[0] >= 0 >= sides[1] if domain.discrete else sides[0] > 0 > sides[1]
            if inside and all(_order(root, other, outer) for other in found):
                found.append(root)
    return sorted(found, key=cmp_to_key(lambda a, b: _order(a, b, outer)))


def _may_be_root(critical: sp.Expr, x: sp.Symbol, root: sp.Expr, outer: Region) -> bool:
    values = (compiled(critical)({**at, x: compiled(root)(at)}) for at in outer.scattered(root))
    return any(value.is_finite() and value.contains(0) and value.rad() < 1e-25 for value in values)


def _other_zeros(
    critical: sp.Expr, x: sp.Symbol, domain: Reals | Integers, known: list[sp.Expr], outer: Region
) -> list[sp.Expr]:
    """Those with no closed form, of the factors that name nothing but x."""
    if not all(end.is_number for end in domain.bounds) or domain.discrete or critical.is_Symbol:
        return []
    ends = [compiled(end)({}) for end in domain.bounds]
    places = [compiled(root)({}) for root in known if root.is_number]
    found: list[sp.Expr] = []
    for factor in irreducible(critical.replace(sp.Abs, lambda inner: inner)):
        solved = factor.is_polynomial(x) and sp.degree(factor, x) < 3
        endless = factor.has(sp.sin, sp.cos, sp.tan) and not (ends[1] - ends[0]).is_finite()
        if factor.free_symbols != {x} or solved or endless or factor.has(*NOT_SMOOTH):
            continue
        if outer.with_symbol(x, domain).signs(factor) >= NONZERO:
            zeros = simple_zeros(factor, x, *ends)
            found += [zero for zero in zeros if not any(map(zero.ball({}).overlaps, places))]
    return found


def _order(first: sp.Expr, second: sp.Expr, outer: Region) -> int:
    if second.is_infinite:
        return -1 if second > 0 else 1
    if (side := outer.presumed_sign(first - second)) is None:
        raise DependsOnSign(first - second)
    return side


def _sides_with_lower(expr: sp.Basic, x: sp.Symbol, point: sp.Expr, outer: Region) -> bool:
    """Whether a cut that may or may not be a whole number behaves as those below it do, as c does in x <= c."""
    if point.is_number or point.is_integer:
        return False
    sides = set()
    for relation in expr.atoms(sp.Lt, sp.Le, sp.Gt, sp.Ge):
        gap = relation.gts - relation.lts
        turns = gap.has(x) and sp.expand(gap.xreplace({x: point})) == 0
        if turns and (slope := outer.sign(gap.diff(x).xreplace({x: point}))):
            sides.add((slope > 0) == isinstance(relation, sp.Lt | sp.Gt))
    return sides == {True}


def between(points: list[sp.Expr], domain: Reals | Integers, closing: Sequence[sp.Expr] = ()) -> list[Domain]:
    """The parts between the points. Among integers, each point in `closing` belongs to the part below it."""
    if not points:
        return [domain]
    if isinstance(domain, Reals):
        edges = [domain.lower, *points, domain.upper]
        return [Reals(lower, upper) for lower, upper in pairwise(edges)]
    parts: list[Domain] = []
    lower = domain.lower
    for point in points:
        if point in closing:
            parts.append(Integers(lower, sp.floor(point)))
            lower = sp.floor(point) + 1
            continue
        parts.append(Integers(lower, sp.ceiling(point) - 1))
        if point.is_number and not point.is_integer:
            lower = sp.ceiling(point)
        elif point.is_integer:
            parts.append(Finite((point,)))
            lower = point + 1
        else:
            lower = sp.ceiling(point)
    return [*parts, Integers(lower, domain.upper)]
