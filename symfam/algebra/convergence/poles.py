"""Make sure that a kernel is singular only at the ends of a piece, where its growth is examined."""

from __future__ import annotations

import sympy as sp

from symfam.algebra.analyze.features import features, scan
from symfam.algebra.claims import presume
from symfam.algebra.domains import Reals
from symfam.algebra.evaluate.balls import compiled
from symfam.algebra.prove.definedness import requirements
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import Piece
from symfam.algebra.steps import say
from symfam.errors import Undecided

_STEEP_FALL = 1e-9
"""A function that falls by this factor within the last few digits of its argument is taken to reach zero."""


def is_factor_of_h(atom: sp.Expr, coefficient: sp.Expr) -> bool:
    """Such a logarithm can only make the integrand small, so the zeros of its argument do no harm."""
    return bool(isinstance(atom, sp.log) and coefficient.is_number and coefficient > 0)


def require_no_hidden_pole(form: dict[sp.Expr, sp.Expr], piece: Piece, outer: Region) -> None:
    """A zero that could not be solved for was not cut out, and the integral might diverge there."""
    x = piece.variable
    region = outer.along(x, Reals(*piece.domain.bounds))
    for atom, coefficient in form.items():
        bounded = atom.args[0] if is_factor_of_h(atom, coefficient) else atom
        for where, options in requirements(bounded):
            part = region.where(where)
            # That the kernel is real is known, so only a strict sign of something that moves is at stake.
            needs = [[(e, signs) for e, signs in option if e.has(x) != (0 in signs)] for option in options]
            if any(all(part.has_signs(*need) for need in option) for option in needs):
                continue
            for suspect in [e for option in needs[-1:] for e, _ in option if e.has(x)] or [bounded]:
                if _vanishes_somewhere(suspect, coefficient, piece, outer) or not presume(
                    say("{} is finite for every {} between {} and {}", atom, x, *piece.domain.bounds)
                ):
                    raise Undecided(f"The zeros of {suspect}, where the density may be singular, could not be found.")


def _vanishes_somewhere(expr: sp.Expr, weight: sp.Expr, piece: Piece, outer: Region) -> bool:
    """The expression is part of a term with this weight. A member for which that is zero says nothing."""
    x, value = piece.variable, compiled(expr)
    others, seen = sp.Tuple(expr, *piece.domain.bounds).free_symbols - {x}, set[tuple[str, ...]]()
    for at in outer.points(expr) if expr.free_symbols - {x} else outer.typical[:1]:
        key = tuple(at[symbol].str(30) for symbol in others)
        if key in seen or (weight.free_symbols <= at.keys() and compiled(weight)(at).is_zero()):
            continue
        seen.add(key)
        lower, upper = (compiled(end)(at) for end in piece.domain.bounds)
        marks = features(sp.Abs(expr, evaluate=False), x, lower, upper, at)
        values = [value({**at, x: place}) for place in (*marks, *scan(lower, upper))]
        if any(v > 0 for v in values) and any(v < 0 for v in values):
            return True
        for mark, height in zip(marks, values, strict=False):
            beside = abs(value({**at, x: mark + (abs(mark) + 1e-20) * 1e-15}))
            if not abs(height) > beside * _STEEP_FALL:
                return True
    return False
