"""Systems of array equations, solved by freeing one unknown at a time. The caller checks each candidate."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import sympy as sp

from symfam.algebra.arrays.expansion import simplified
from symfam.algebra.arrays.nodes import ONE, Dot, Inv, Node, Total, Transposed, facts_of, is_column, shape_of
from symfam.algebra.arrays.rules import appended, conj, dot, fill, head, inverse, last, like, substitute, transposed
from symfam.algebra.arrays.shadows import Shadow
from symfam.algebra.arrays.special import Special
from symfam.algebra.domains import Space
from symfam.algebra.regions import Region
from symfam.algebra.roots import invert
from symfam.algebra.solving import solve_system

Equation = tuple[sp.Expr, sp.Expr]
Solution = dict[sp.Symbol, sp.Expr]


def solutions(equations: Sequence[Equation], unknowns: Sequence[sp.Symbol]) -> Iterator[Solution]:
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
    for found in _eliminated(equations, free):
        yield {u: simplified(substitute(joined.get(u, u), found)) for u in unknowns}


def entrywise_solution(
    equations: Sequence[Equation], unknowns: Sequence[sp.Symbol], space: Space
) -> Iterator[Solution]:
    """Where the entries do not meet, the scalar solver takes the system of one entry."""
    lefts = sp.Tuple(*(left for left, _ in equations))
    alike = len({shape_of(part) for part in (*lefts, *unknowns)}) == 1 and set(unknowns) <= set(space.symbols)
    if (
        not alike
        or lefts.has(Node, Special, sp.conjugate, sp.polygamma, sp.besseli, sp.Piecewise)
        or len(lefts) < len(unknowns)
    ):
        return
    shadow = Shadow(space)
    targets = {sp.Dummy(real=True): equation for equation in equations}
    functions, entries = (
        {target: shadow.cast(left) for target, (left, _) in targets.items()},
        [*map(shadow.cast, unknowns)],
    )
    if found := solve_system(functions, entries, Region(shadow.space)):
        rights = {target: right for target, (_, right) in targets.items()}
        yield {
            u: shadow.restore(found.values[entry]).xreplace(rights) for u, entry in zip(unknowns, entries, strict=True)
        }


def _eliminated(equations: list[Equation], unknowns: list[sp.Symbol]) -> Iterator[Solution]:
    if not unknowns:
        yield {}
        return
    present = [[u for u in unknowns if left.has(u)] for left, _ in equations]
    for index in sorted(range(len(equations)), key=lambda k: len(present[k])):
        for u in present[index]:
            values = list(_isolated(*equations[index], u))
            for value in values:
                rest = [(simplified(substitute(left, {u: value})), right) for left, right in equations]
                for found in _eliminated(rest[:index] + rest[index + 1 :], [v for v in unknowns if v != u]):
                    yield found | {u: substitute(value, found)}
            if values and len(present[index]) == 1:
                return  # Nothing is gained by solving another equation first.


def _isolated(left: sp.Expr, right: sp.Expr, u: sp.Symbol) -> Iterator[sp.Expr]:
    right = fill(right, shape_of(left))
    holding = [k for k, arg in enumerate(left.args) if arg.has(u)]
    if left == u:
        yield right
    elif isinstance(left, Inv | Transposed):
        yield from _isolated(left.args[0], (inverse if isinstance(left, Inv) else transposed)(right), u)
    elif len(holding) == 1 and (left.is_Add or left.is_Mul or isinstance(left, Dot)):
        before, (inner, *after) = left.args[: holding[0]], left.args[holding[0] :]
        if isinstance(left, Dot) and shape_of(inner) == shape_of(left):
            yield from _isolated(inner, dot(inverse(dot(*before)), right, inverse(dot(*after))), u)
        elif not isinstance(left, Dot) and shape_of(inner) == shape_of(left):
            others = left.func(*before, *after)
            yield from _isolated(inner, right - others if left.is_Add else right / others, u)
    elif shape_of(left) == shape_of(u) and not any(part.has(u) for part in left.atoms(Node, Special, sp.conjugate)):
        shadow, target = Shadow(Space()), sp.Dummy(real=True)
        for root in invert(shadow.cast(left), target, shadow.cast(u)):
            yield fill(shadow.restore(root).xreplace({target: right}), shape_of(u))
