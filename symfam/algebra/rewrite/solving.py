"""Solve a system by elimination, when the equations define a map on a region.

A root is taken once it is proved to give the unknown back, so the right branch is taken and no false root survives.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import sympy as sp

from symfam.algebra.analyze.factors import factored
from symfam.algebra.analyze.roots import invert
from symfam.algebra.claims import accepted, may_presume, tentatively
from symfam.algebra.contents import parts_of, symbols_of
from symfam.algebra.domains import Reals, Space
from symfam.algebra.evaluate.balls import compiled
from symfam.algebra.length import size
from symfam.algebra.prove import Hypotheses
from symfam.algebra.regions.region import Region, differ
from symfam.algebra.rewrite.tidy import tidy
from symfam.algebra.steps import say

_LARGEST, _MANY = 400, 8
Equation = tuple[sp.Expr, sp.Expr]


@dataclass(frozen=True)
class Solution:
    """`unused` are the targets whose equations were not needed."""

    values: dict[sp.Symbol, sp.Expr]
    unused: tuple[sp.Symbol, ...]


def graph(region: Region, functions: Mapping[sp.Symbol, sp.Expr]) -> Region:
    """The points of the region, each with the values of the functions there."""
    points = (at | {s: compiled(f)(at) for s, f in functions.items()} for at in (*region.typical, *region.spread))
    usable = [at for at in points if all(v.is_zero() or v.rel_accuracy_bits() > 200 for v in at.values())]
    return Region.of_points(usable, region.hypotheses.defining(functions.items()))


def solve_system(
    functions: Mapping[sp.Symbol, sp.Expr], unknowns: Sequence[sp.Symbol], region: Region
) -> Solution | None:
    """The unknowns in terms of the targets, where each target equals its function on the region."""
    return tentatively(lambda: _eliminated(functions, unknowns, region))


def _eliminated(
    functions: Mapping[sp.Symbol, sp.Expr], unknowns: Sequence[sp.Symbol], region: Region
) -> Solution | None:
    equations: dict[sp.Expr, Equation] = {target: (function, target) for target, function in functions.items()}
    left, known = list(unknowns), graph(region, functions)
    if not known.given:
        return None
    wider, named = None, {}
    if (shared := _shared_sum(functions.values(), unknowns)) is not None:
        name = sp.Dummy(real=True)
        equations = {key: (side.xreplace({shared: name}), value) for key, (side, value) in equations.items()}
        named = {name: shared}
        known = graph(known, named)
        if len(unknowns) > _MANY and region.everywhere.signs(shared) == {1}:
            # An identity in one unknown and any positive `name` is proved without a look at all the other unknowns.
            own = tuple((target, side) for target, (side, _) in equations.items())
            apart = Hypotheses(Space(((name, Reals(sp.S.Zero)),)), definitions=own, everywhere=True)
            wider = Region.of_points(known.given, apart)
        equations[name] = shared / name, sp.S.One
        left.append(name)
    solved: list[tuple[sp.Symbol, sp.Expr]] = []
    while left:
        if any(size(side) > _LARGEST for side, _ in equations.values()):
            return None
        candidates = _eliminations(equations, left, known)
        steps = ((*step, _where_given_back(*step[1:], known, wider, named)) for step in candidates)
        found = next((step for step in steps if step[3]), None)
        if found is None:
            return None
        used, unknown, root, where = found
        root = tidy(root, where or known)
        if len(unknowns) <= _MANY and _may_divide_by_zero(root, known):
            spare = equations if len(equations) > len(left) else {}
            used, root = next(_without_poles(used, unknown, root, spare, left, known), (used, root))
        solved.append((unknown, root))
        left.remove(unknown)
        equations = {
            key: (_substituted(side, {unknown: root}, known), value)
            for key, (side, value) in equations.items()
            if key != used
        }
    values: dict[sp.Symbol, sp.Expr] = {}
    for unknown, root in reversed(solved):
        values[unknown] = _substituted(root, values, known)
    return Solution(
        {unknown: values[unknown] for unknown in unknowns}, tuple(key for key in equations if key in functions)
    )


def _may_divide_by_zero(root: sp.Expr, known: Region) -> bool:
    return any(power.exp.is_negative for power in parts_of(root, sp.Pow)) and not known.everywhere.is_real(root)


def _without_poles(
    used: sp.Expr,
    unknown: sp.Symbol,
    root: sp.Expr,
    spare: dict[sp.Expr, Equation],
    left: list[sp.Symbol],
    known: Region,
) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Roots that have a value even on the null set where this one is 0/0, each with the equation that it uses."""
    if (other := _rationalized(root)) is not None and known.everywhere.is_real(other):
        yield used, other
    if (other := _lambert_divided(root)) is not None and not _may_divide_by_zero(other, known):
        yield used, other
    own = {key: equation for key, equation in spare.items() if symbols_of(equation[0]) & set(left) == {unknown}}
    for key, (side, value) in own.items():
        for other in invert(side, value, unknown) if key != used else ():
            plausible = not any(differ(unknown, other, at) for at in known.typical)
            if plausible and known.agree(unknown, other) and known.everywhere.is_real(other):
                yield key, tidy(other, known.everywhere)
    if used in own and (other := _least_squares(own.values(), unknown, known)) is not None:
        yield used, other


def _least_squares(equations: Iterable[Equation], unknown: sp.Symbol, known: Region) -> sp.Expr | None:
    """From all the equations that are linear in the unknown, if their slopes never vanish at once, as cos and sin."""
    lines = [(side.diff(unknown), value - side.xreplace({unknown: 0})) for side, value in equations]
    lines = [(slope, rise) for slope, rise in lines if not slope.has(unknown)]
    if len(lines) < 2:
        return None
    weight = sp.Add(*(slope**2 for slope, _ in lines))
    weight = sp.S.One if known.agree(weight, sp.S.One) else weight
    root = sp.Add(*(slope * rise for slope, rise in lines)) / weight
    return root if known.agree(unknown, root) and known.everywhere.is_real(root) else None


def _lambert_divided(root: sp.Expr) -> sp.Expr | None:
    """W(z) as z exp(-W(z)), so that a zero of z can cancel."""
    calls = [factor for factor in sp.Mul.make_args(root) if isinstance(factor, sp.LambertW)]
    return root / calls[0] * calls[0].args[0] * sp.exp(-calls[0]) if calls else None


def _rationalized(root: sp.Expr) -> sp.Expr | None:
    """(sqrt(r) + p)/q as (r - p^2)/(q (sqrt(r) - p)), so that a zero of q can cancel."""
    for part in sp.ordered(parts_of(root, sp.Add)):
        radicals, rest = sp.sift(part.args, _has_square_root, binary=True)
        if len(radicals) == 1:
            radical, p = radicals[0], sp.Add(*rest)
            return root.xreplace({part: factored(sp.expand(radical**2 - p**2)) / (radical - p)})
    return None


def _has_square_root(term: sp.Expr) -> bool:
    return any(f.is_Pow and f.exp == sp.S.Half and not f.is_number for f in sp.Mul.make_args(term))


def _where_given_back(
    unknown: sp.Expr, root: sp.Expr, known: Region, wider: Region | None, named: Mapping[sp.Symbol, sp.Expr]
) -> Region | None:
    """A region on which the root is the unknown: the wider one, if that is proved. Evidence goes on record."""
    if wider and wider.agree(unknown, root) and wider.is_real(root):
        return wider
    # The last root names all the targets. With their functions put in, it may be a rational function of the unknowns.
    if wider and factored((root - unknown).xreplace(known.hypotheses.values)) == 0 and known.is_real(root):
        return known
    if size(root) > _LARGEST or any(differ(unknown, root, at) for at in known.typical):
        return None
    if known.agree(unknown, root) and known.is_real(root):
        return known
    claim = say("{} equals {}", root.xreplace(named), unknown.xreplace(named))
    return known if may_presume() and accepted(known.evidence(unknown, root), claim) else None


def _substituted(expr: sp.Expr, values: Mapping[sp.Symbol, sp.Expr], known: Region) -> sp.Expr:
    return tidy(expr.xreplace(values), known) if symbols_of(expr) & values.keys() else expr


def _shared_sum(functions: Iterable[sp.Expr], unknowns: Sequence[sp.Symbol]) -> sp.Expr | None:
    """A sum of several unknowns that stands in many equations, such as 1 - p1 - p2. Naming it uncouples them."""
    counts = Counter(part for function in functions for part in parts_of(function, sp.Add))
    shared = [part for part, count in counts.items() if count > 1 and len(part.free_symbols & set(unknowns)) > 1]
    return max(sp.ordered(shared), key=counts.__getitem__, default=None)


def _eliminations(
    equations: dict[sp.Expr, Equation], unknowns: list[sp.Symbol], known: Region
) -> Iterator[tuple[sp.Expr, sp.Symbol, sp.Expr]]:
    """Candidates (equation, unknown, root), from the equations with the fewest unknowns first."""
    yield from _angles(equations, unknowns)
    holds = {key: [u for u in unknowns if u in symbols_of(side)] for key, (side, _) in equations.items()}
    uses = Counter(unknown for held in holds.values() for unknown in held)
    for key in sorted(equations, key=lambda key: (len(holds[key]), size(equations[key][0]))):
        side, value = equations[key]
        for unknown in sorted(holds[key], key=lambda u: (side.count(u), uses[u])):
            yield from ((key, unknown, root) for root in invert(side, value, unknown))


def _angles(
    equations: dict[sp.Expr, Equation], unknowns: list[sp.Symbol]
) -> Iterator[tuple[sp.Expr, sp.Symbol, sp.Expr]]:
    """r cos(g) and r sin(g) give the angle on the whole circle."""
    for key, (side, cosine) in equations.items():
        for call in side.atoms(sp.cos):
            for other, sine in equations.values():
                ratio = other / side * call / sp.sin(call.args[0])
                if not ratio.has(*unknowns) and ratio != 0:
                    angles = [sp.atan2(flip * sine / ratio, flip * cosine) for flip in (1, -1)]
                    for angle in (*angles, *(sp.Mod(angle, 2 * sp.pi) for angle in angles)):
                        for unknown in (u for u in unknowns if call.has(u)):
                            yield from ((key, unknown, root) for root in invert(call.args[0], angle, unknown))
