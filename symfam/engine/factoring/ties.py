"""Where cases meet. Such points are a null set, but rounded data fall on them."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symfam.algebra.analyze.roots import invert
from symfam.algebra.rewrite.cases import compared
from symfam.engine.factoring.separation import Setting

_OTHER_TIE = {sp.Lt: sp.Le, sp.Le: sp.Lt, sp.Gt: sp.Ge, sp.Ge: sp.Gt}


def common_ties(statistics: Sequence[sp.Expr], setting: Setting) -> dict[sp.Rel, sp.Basic]:
    """Replacements after which the statistics give each border to one side: the one that the density does, if it says.

    A relation among x [x >= y] and x [x <= y] fails at x = y, where it would change even a continuous density.
    """
    borders: dict[sp.Basic, dict[sp.Rel, bool]] = {}
    for relation in sp.ordered(sp.Tuple(*statistics).atoms(*_OTHER_TIE)):
        if (found := _border(relation, setting)) is not None:
            borders.setdefault(found[0], {})[relation] = found[1]
    disputed = {border: sides for border, sides in borders.items() if len({*sides.values()}) > 1}
    written = sp.ordered(setting.density.expression.atoms(*_OTHER_TIE)) if disputed else ()
    stated = dict(filter(None, (_border(relation, setting) for relation in written)))
    return {
        relation: compared(_OTHER_TIE[relation.func], *relation.args)
        for border, sides in disputed.items()
        for relation, side in sides.items()
        if side != stated.get(border, True)
    }


def _border(relation: sp.Rel, setting: Setting) -> tuple[sp.Basic, bool] | None:
    """A name for the null set where the sides are equal, and whether it goes with the side above it."""
    gap = relation.gts - relation.lts
    x = next((x for x, domain in setting.support.entries if not domain.discrete and gap.has(x)), None)
    if x is None or setting.region.truth(sp.Eq(gap, 0)) is not False:
        return None
    closed = isinstance(relation, sp.Le | sp.Ge)
    if len(roots := invert(gap, sp.S.Zero, x)) == 1 and (slope := setting.region.sign(gap.diff(x))):
        return sp.Tuple(x, sp.expand_mul(roots[0])), closed == (slope > 0)
    gap = sp.expand_mul(gap).primitive()[1]
    return (-gap, not closed) if gap.could_extract_minus_sign() else (gap, closed)
