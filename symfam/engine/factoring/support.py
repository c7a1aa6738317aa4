"""Where the density is positive, and whether that moves with the parameters."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations

import sympy as sp
from sympy.logic.boolalg import Boolean

from symfam.algebra.analyze.factors import factored
from symfam.algebra.claims import presume
from symfam.algebra.contents import with_cases_outermost
from symfam.algebra.domains import Integers, Reals, Space
from symfam.algebra.evaluate.balls import compiled, evaluate
from symfam.algebra.evaluate.numbers import readable, sign
from symfam.algebra.prove import NONZERO
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import Exact, covering_points, sample_points, simple_points, space_landmarks
from symfam.algebra.rewrite.cases import resolve, resolve_condition
from symfam.algebra.rewrite.logarithms import branches
from symfam.algebra.rewrite.narrowing import narrowed
from symfam.algebra.steps import Statement, say, say_point
from symfam.errors import InvalidDensity, Undecided
from symfam.records.density import Density

_MOST_CELLS = 7


def positive_part(density: Density) -> Space:
    """The variables' space, with the condition that the density is not zero. It may name parameters."""
    region = Region(density.space)
    discrete = frozenset(symbol for symbol, domain in density.space.entries if domain.discrete)
    condition = resolve_condition(_nonzero(resolve(density.expression, region), discrete, region), region)
    if condition is sp.false:
        raise InvalidDensity("The density is zero on the whole domain of the variables.")
    return replace(density.variables, condition=density.variables.condition & condition)


def _nonzero(expr: sp.Expr, discrete: frozenset[sp.Symbol], region: Region) -> Boolean:
    """Where the expression is not zero, up to a null set."""
    if not expr.free_symbols or isinstance(expr, sp.exp | sp.gamma | sp.factorial):
        return sp.S(expr != 0)
    if expr.is_Mul:
        return sp.And(*(_nonzero(factor, discrete, region) for factor in expr.args))
    if isinstance(expr, sp.Piecewise):
        kept = [reached & _nonzero(v, discrete, region.where(reached)) for v, reached, _ in branches(expr)]
        return sp.true if all(k == b[1] for k, b in zip(kept, branches(expr), strict=True)) else sp.Or(*kept)
    if expr.is_Pow and isinstance(expr.base, sp.gamma | sp.factorial) and expr.exp.is_negative:
        argument = expr.base.args[0]
        return (argument >= int(isinstance(expr.base, sp.gamma))) if argument.is_integer else sp.true
    if expr.is_Pow:
        base = sp.true if expr.exp.is_negative else _nonzero(expr.base, discrete, region)
        return base | sp.Eq(expr.exp, 0) if expr.exp.free_symbols <= discrete else base
    if isinstance(expr, sp.binomial | sp.FallingFactorial) and expr.args[1].is_integer:
        n, k = expr.args
        return (k >= 0) & ((n - k >= 0) | (n < 0) if n.is_integer else sp.true)
    if expr.is_Add and expr.has(sp.Piecewise, sp.Abs):
        folded = with_cases_outermost(expr.replace(sp.Abs, lambda a: sp.Piecewise((a, a >= 0), (-a, True))))
        if isinstance(folded, sp.Piecewise):
            return _nonzero(folded, discrete, region)
    if isinstance(expr, sp.Sum) and region.has_signs(expr, NONZERO):
        return sp.true
    if expr.free_symbols <= discrete or expr.has(sp.floor, sp.ceiling):
        return sp.Ne(expr, 0)
    if expr.is_Add and expr.free_symbols & discrete and not (product := factored(expr)).is_Add:
        factors = [factor for factor in sp.Mul.make_args(product) if factor.free_symbols <= discrete]
        return _nonzero(sp.Mul(*factors), discrete, region)
    # An analytic function is zero on a null set or everywhere, but a root of a square has a kink like any other.
    kinked = any(not power.exp.is_integer and 0 in region.everywhere.signs(power.base) for power in expr.atoms(sp.Pow))
    flat = expr.is_Add and kinked and not region.has_signs(expr, NONZERO)
    return sp.Ne(expr, 0) if flat and _is_seen_to_vanish(expr, region) else sp.true


def _is_seen_to_vanish(total: sp.Expr, region: Region) -> bool:
    """Whether its terms cancel at a sampled point, or are exactly zero. Terms too small to evaluate show nothing."""
    value, terms = compiled(total), [compiled(term) for term in total.args]
    zeros = (at for at in region.scattered(total) if sign(value(at)) == 0)
    return any(all(sign(size := term(at)) or size == 0 for term in terms) for at in zeros)


def movement(density: Density, support: Space) -> Statement | None:
    """A point that is possible for one member and impossible for another, in words, if there is one."""
    if not support.free_symbols & set(density.parameters.symbols):
        return None
    for constants, first, second in _pairs(density, support):
        here, there = {**constants, **first}, {**constants, **second}
        inside = support.xreplace(there).as_boolean()
        for point in covering_points(support, 6, [inside], given=[here]):
            if not evaluate(inside, point) and sign(evaluate(density.expression, point)) == 1:
                simple = _simplest(density, support, inside, point)
                return _witness(density, simple, first, second)
    return _movement_at_features(density, support)


def _movement_at_features(density: Density, support: Space) -> Statement | None:
    """Each point at a feature of the support is tried under a moderate member too."""
    everything = Space(tuple((x, Integers() if d.discrete else Reals()) for x, d in support.entries))
    region, inside = Region(density.constants + density.parameters + everything), support.as_boolean()
    names, members = density.parameters.symbols, compiled(density.parameters.as_boolean())
    for at in region.points(sp.Tuple(inside, *_ends(support))):
        other = at | {name: region.typical[0][name] for name in names}
        if members(other) and compiled(inside)(at) != compiled(inside)(other):
            here, there = (at, other) if compiled(inside)(at) else (other, at)
            if sign(compiled(density.expression)(here)) == 1:
                point, second = ({s: readable(value) for s, value in p.items()} for p in (here, there))
                return _witness(density, point, {s: point[s] for s in names}, {s: second[s] for s in names})
    return None


def _pairs(density: Density, support: Space) -> Iterator[tuple[Exact, Exact, Exact]]:
    """Values of the constants with two members: easy to read first, then far apart."""
    names = density.parameters.symbols
    edges = (support.condition, *_ends(support))
    around = crossings(names, density.parameters + support, edges)
    ordinary = (*simple_points(density.constants, 3)[-1:], *sample_points(density.constants, 2))
    for constants in (*ordinary, *constants_in_cells(density, support, edges)):
        easy = simple_points(density.parameters, 4, constants)
        far = sample_points(density.parameters, 10, given=[constants], wide=True)
        far += covering_points(density.parameters, 0, around, given=[constants])[:30] if around else []
        for first, second in (*permutations(easy, 2), *zip(far, far[1:] + far[:1], strict=True)):
            yield constants, {s: first[s] for s in names}, {s: second[s] for s in names}
        for inner in ({s: member[s] for s in names} for member in easy[:2]):
            for edge in _at_closed_ends(density, support, constants, inner):
                yield constants, edge, inner
                yield constants, inner, edge


def crossings(names: tuple[sp.Symbol, ...], space: Space, around: tuple[sp.Basic, ...]) -> list[sp.Expr]:
    """Kinks to sample around: where these symbols switch the expressions, or take a switch out of the space."""
    marks = space_landmarks(space, around)
    return [sp.Abs(name - mark, evaluate=False) for name in names for mark in marks[name]]


def constants_in_cells(density: Density, support: Space, around: tuple[sp.Basic, ...]) -> list[Exact]:
    """Values of the constants on each side of their crossings."""
    cuts = crossings(density.constants.symbols, density.constants + density.parameters + support, around)
    return sample_points(density.constants, min(2 * len(cuts) + 1, _MOST_CELLS), around=cuts) if cuts else []


def _at_closed_ends(density: Density, support: Space, constants: Exact, member: Exact) -> Iterator[Exact]:
    """The member with one parameter moved to a closed end of its interval, which no sample would hit.

    Only counts can tell it from its neighbours: the ends of an interval of x have no mass.
    """
    if not any(domain.discrete for _, domain in support.entries):
        return
    here, inside = {**constants, **member}, support.as_boolean()
    for name, domain in density.parameters.entries:
        if not isinstance(domain, Reals) or name not in support.free_symbols:
            continue
        for end, is_open in zip(domain.bounds, (domain.lower_open, domain.upper_open), strict=True):
            if is_open or not (value := end.xreplace(here)).is_Rational:
                continue
            edge = {name: value}
            # Where nothing is possible there is no member, and so no witness.
            if evaluate(density.parameters.as_boolean(), here | edge) and any(
                evaluate(inside, point | edge) for point in covering_points(support, 6, [inside], given=[here])
            ):
                yield member | edge


def _ends(support: Space) -> list[sp.Expr]:
    ends = ((x, end) for x, domain in support.entries for end in domain.bounds if end.free_symbols)
    return [sp.Abs(x - end, evaluate=False) for x, end in ends]


def _simplest(density: Density, support: Space, other: Boolean, point: Exact) -> Exact:
    here = support.as_boolean()

    def separates(candidate: Exact) -> bool:
        return bool(evaluate(here, candidate) and not evaluate(other, candidate))

    for denominator in (1, 2, 4, 10, 100, 1000):
        rounded = point | {x: sp.Rational(round(point[x] * denominator), denominator) for x in support.symbols}
        nearby = [rounded | {x: rounded[x] + sp.Rational(k, 10**9) for x in support.symbols} for k in (-1, 1)]
        interior = all(domain.discrete for _, domain in support.entries) or all(map(separates, nearby))
        if interior and separates(rounded) and sign(evaluate(density.expression, rounded)) == 1:
            return rounded
    return point


def _witness(density: Density, point: Exact, first: Exact, second: Exact) -> Statement:
    where = say_point({x: point[x] for x in density.variables.symbols})
    reason = say("The support moves with the parameters:") + where + say("is possible at") + say_point(first)
    reason += say("and impossible at") + say_point(second)
    if density.constants.entries:
        reason += say("when") + say_point({c: point[c] for c in density.constants.symbols})
    return reason.ended() + say("Members of an exponential family share one support.")


def fixed_support(density: Density, support: Space) -> Space:
    """A support that does not move, free of the parameters and with its condition turned into bounds."""
    if named := support.free_symbols & set(density.parameters.symbols):
        bounded = narrowed(support, sp.true, density.constants + density.parameters)
        if not bounded.free_symbols & named:
            return bounded
        if not presume(say("the set where {} does not move with the parameters", support.as_boolean())):
            raise Undecided("Whether the support moves with the parameters could not be settled.")
        member = sample_points(density.constants + density.parameters, 1)[0]
        support = support.xreplace({parameter: member[parameter] for parameter in named})
    if support.condition is sp.true:
        return support
    return narrowed(support, sp.true, density.constants)
