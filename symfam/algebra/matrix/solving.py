"""Systems of array equations, solved by freeing one unknown at a time. Each step follows from the equations,
unless it divides by zero: that the caller checks.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import sympy as sp

from symfam.algebra.analyze.roots import invert
from symfam.algebra.claims import accepted
from symfam.algebra.domains import Space
from symfam.algebra.matrix.expansion import is_manageable, simplified
from symfam.algebra.matrix.nodes import ONE, ArrayNode, Dot, Inv, Total, Transposed, facts_of, is_column, shape_of
from symfam.algebra.matrix.rules import appended, conj, dot, fill, head, inverse, last, like, substitute, transposed
from symfam.algebra.matrix.single_entry import Shadow
from symfam.algebra.matrix.special import DimensionFunction
from symfam.algebra.rewrite.solving import solve_system
from symfam.algebra.steps import say

Equation = tuple[sp.Expr, sp.Expr]
Solution = dict[sp.Symbol, sp.Expr]
_MOST_STEPS = 60


def solutions(equations: Sequence[Equation], unknowns: Sequence[sp.Symbol], space: Space) -> Iterator[Solution]:
    """Unknowns stand on the left sides only. One of unit length or of known sum brings that equation with it."""
    equations, free, joined = list(equations), list(unknowns), {}
    for u in filter(is_column, unknowns):
        if facts_of(u).unit:
            equations.append((Total(u * conj(u)), ONE))
        elif (known := facts_of(u).total) is not None:
            parts = {part: like(f"_{k}_{u.name}", part, positive=True) for k, part in enumerate((head(u), last(u)))}
            most, final = parts.values()
            joined[u] = appended(most, final)
            equations = [(substitute(substitute(left, parts), joined), right) for left, right in equations]
            equations.append((Total(most) + final, known))
            free[free.index(u) : free.index(u) + 1] = most, final
    for found in _eliminated(equations, free, space, iter(range(_MOST_STEPS))):
        yield {u: simplified(substitute(joined.get(u, u), found)) for u in unknowns}


def entrywise_solution(
    equations: Sequence[Equation], unknowns: Sequence[sp.Symbol], space: Space
) -> Iterator[Solution]:
    """Where the entries do not meet, the scalar solver takes the system of one entry."""
    lefts = sp.Tuple(*(left for left, _ in equations))
    alike = len({shape_of(part) for part in (*lefts, *unknowns)}) == 1 and set(unknowns) <= set(space.symbols)
    if (
        not alike
        or lefts.has(ArrayNode, DimensionFunction, sp.conjugate, sp.polygamma, sp.besseli, sp.Piecewise)
        or len(lefts) < len(unknowns)
    ):
        return
    shadow = Shadow(space)
    targets = {sp.Dummy(real=True): equation for equation in equations}
    functions, entries = (
        {target: shadow.cast(left) for target, (left, _) in targets.items()},
        [*map(shadow.cast, unknowns)],
    )
    found = solve_system(functions, entries, shadow.region)
    if found and all(_gives_back(found.values[entry].xreplace(functions), entry, shadow) for entry in entries):
        rights = {target: right for target, (_, right) in targets.items()}
        yield {
            u: shadow.restore(found.values[entry]).xreplace(rights) for u, entry in zip(unknowns, entries, strict=True)
        }


def _gives_back(value: sp.Expr, entry: sp.Symbol, shadow: Shadow) -> bool:
    """A root is one of several unless, taken of the left side itself, it is the unknown on all of its domain."""
    claim = say("{} is equal to {}", shadow.restore(value), shadow.restore(entry))
    return value == entry or accepted(shadow.region.zero(value - entry), claim)


def _eliminated(
    equations: list[Equation], unknowns: list[sp.Symbol], space: Space, steps: Iterator[int]
) -> Iterator[Solution]:
    """The whole search shares `steps`."""
    if not unknowns:
        yield {}
        return
    present = [[u for u in unknowns if left.has(u)] for left, _ in equations]
    for index in sorted(range(len(equations)), key=lambda k: len(present[k])):
        for u in present[index]:
            values = list(_isolated(*equations[index], u, space))
            for value in values:
                lefts = [substitute(left, {u: value}) for left, _ in equations]
                if next(steps, None) is None or not all(map(is_manageable, lefts[:index] + lefts[index + 1 :])):
                    continue
                rest = [(simplified(lefts[k]), right) for k, (_, right) in enumerate(equations) if k != index]
                for found in _eliminated(rest, [v for v in unknowns if v != u], space, steps):
                    yield found | {u: substitute(value, found)}
            if values and len(present[index]) == 1:
                return  # Nothing is gained by solving another equation first.


def _isolated(left: sp.Expr, right: sp.Expr, u: sp.Symbol, space: Space) -> Iterator[sp.Expr]:
    right = fill(right, shape_of(left))
    holding = [k for k, arg in enumerate(left.args) if arg.has(u)]
    if left == u:
        yield right
    elif isinstance(left, Inv | Transposed):
        yield from _isolated(left.args[0], (inverse if isinstance(left, Inv) else transposed)(right), u, space)
    elif len(holding) == 1 and (left.is_Add or left.is_Mul or isinstance(left, Dot)):
        before, (inner, *after) = left.args[: holding[0]], left.args[holding[0] :]
        if isinstance(left, Dot) and shape_of(inner) == shape_of(left):
            yield from _isolated(inner, dot(inverse(dot(*before)), right, inverse(dot(*after))), u, space)
        elif not isinstance(left, Dot) and shape_of(inner) == shape_of(left):
            others = left.func(*before, *after)
            yield from _isolated(inner, right - others if left.is_Add else right / others, u, space)
    elif shape_of(left) == shape_of(u) and not any(
        part.has(u) for part in left.atoms(ArrayNode, DimensionFunction, sp.conjugate)
    ):
        shadow, target = Shadow(space), sp.Dummy(real=True)
        function, entry = shadow.cast(left), shadow.cast(u)
        for root in invert(function, target, entry):
            if _gives_back(root.xreplace({target: function}), entry, shadow):
                yield fill(shadow.restore(root).xreplace({target: right}), shape_of(u))
