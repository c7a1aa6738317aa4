"""Sums whose terms are G(x + 1) - G(x)."""

from __future__ import annotations

from contextlib import suppress

import sympy as sp

from symfam.algebra.convergence.tails import limit
from symfam.algebra.domains import Integers
from symfam.algebra.regions.increments import antidifference
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import Piece
from symfam.algebra.rewrite.logarithms import exponential
from symfam.algebra.steps import Step, say
from symfam.engine.partition.substitution import integral_of
from symfam.errors import Undecided
from symfam.records.derivation import Evaluated


def telescoped(piece: Piece, outer: Region) -> Evaluated | None:
    """The sum, if G has finite limits. That also proves that it converges."""
    x = piece.variable
    if not isinstance(piece.domain, Integers) or not piece.expr.has(sp.log):
        return None
    factor, moving = exponential(piece.expr).as_independent(x, as_Add=False)
    bare = moving.args[0] if isinstance(moving, sp.Abs) else moving
    if (whole := antidifference(bare, x, piece.region)) is None:
        return None
    with suppress(Undecided):
        if (side := 1 if bare == moving else piece.region.presumed_sign(bare)) is None:
            return None
        first, last = (
            limit(whole, x, end, end == sp.oo, outer) if end.is_infinite else whole.xreplace({x: end})
            for end in (piece.domain.lower, piece.domain.upper + 1)
        )
        whole, value = (side * factor * part for part in (whole, last - first))
        if not (last - first).has(sp.oo, -sp.oo, sp.nan, sp.zoo):
            reason = say("The sum telescopes: each term is the increase of {} to the next integer.", whole)
            return Evaluated(sp.log(value), (Step(reason, integral_of(piece), value),))
    return None
