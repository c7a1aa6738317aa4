"""Whether a log-kernel could hide something from a scan that looks at each order of magnitude and at each kink.

Most cannot, and their integrals are spared the search for features. A doubt counts as a yes.
"""

from __future__ import annotations

from functools import lru_cache

import sympy as sp
from flint import arb

from symfam.algebra.analyze.features import crossings, features, is_line, slope_of
from symfam.algebra.analyze.periods import TRIGONOMETRIC, phase, waves
from symfam.algebra.analyze.roots import switches
from symfam.algebra.domains import Domain
from symfam.algebra.evaluate.balls import compiled

# A part that changes by its own size within an eighth of its distance from an end or zero is too quick for the scan.
_QUICKEST = 8
# The scan is that fine only between these orders of distance.
_FINE_SCAN, _AT_ANCHOR = 2.0**20, 1e-25
_HIGHEST_POWER, _MOST_QUARTER_TURNS = 8, 16
_OF_A_LINE = (sp.log, sp.loggamma, sp.Abs)
GAMMAS = (sp.gamma, sp.factorial, sp.binomial, sp.RisingFactorial, sp.beta)


@lru_cache(maxsize=1 << 10)
def may_hide(log_kernel: sp.Expr, x: sp.Symbol, domain: Domain, inner: tuple[sp.Symbol, ...] = ()) -> bool:
    """The `inner` variables are integrated out first."""
    kinks = {part for part in switches(log_kernel) if part.has(x)}
    if any(part.has(*inner) for part in kinks):
        return True
    if not all(is_line(part, x) and (not domain.discrete or abs(part.diff(x)) == 1) for part in kinks):
        return True
    jumps = log_kernel.atoms(sp.core.relational.Relational, sp.sign, sp.Heaviside)
    if not domain.discrete and sum(jump.has(x) for jump in jumps) > 1:
        return True  # Two may be so close that their rounding matters.
    terms = (term.as_independent(x, as_Add=False)[1] for term in sp.Add.make_args(log_kernel))
    return not all(_is_broad(term, x) or _is_gentle(term, x, domain) for term in terms)


def _is_broad(expr: sp.Expr, x: sp.Symbol) -> bool:
    """Whether it is built of powers and logarithms, which show from afar, whatever its other symbols are."""
    if expr == x or not expr.has(x):
        return True
    if isinstance(expr, sp.Piecewise):
        return all(_is_broad(value, x) for value, _ in expr.args)
    if expr.is_Add:
        return all(_is_broad(term, x) for term in expr.args)
    if expr.is_Mul:
        moving = [factor for factor in expr.args if factor.has(x)]
        powers = [factor.as_base_exp()[1] for factor in moving]
        mild = len(moving) == 1 or all(power.is_number and abs(power) <= _HIGHEST_POWER for power in powers)
        return mild and all(_is_broad(factor, x) for factor in moving)
    if isinstance(expr, sp.exp) or (expr.is_Pow and expr.base.is_positive and not expr.base.has(x)):
        return is_line(expr.exp, x) and expr.exp.xreplace({x: sp.S.Zero}) == 0  # with an offset it is a cutoff
    if expr.is_Pow and not expr.exp.has(x):
        base = expr.base.args[0] if isinstance(expr.base, sp.Abs) else expr.base
        return is_line(base, x) or (expr.exp.is_Integer and 0 < expr.exp <= _HIGHEST_POWER and _is_broad(base, x))
    if isinstance(expr, sp.log) and isinstance(expr.args[0], (*GAMMAS, sp.Abs)):
        return all(is_line(argument, x) for argument in expr.args[0].args)
    return isinstance(expr, _OF_A_LINE) and is_line(expr.args[0], x)


def _is_gentle(term: sp.Expr, x: sp.Symbol, domain: Domain) -> bool:
    """Whether all its features are fixed, and are about as wide as they are far from an end or from zero."""
    if term.free_symbols != {x}:
        return False
    lower, upper = (
        compiled(bound if bound.is_number else side * sp.oo)({})
        for bound, side in zip(domain.bounds, (-1, 1), strict=True)
    )
    for wave in waves(term, x):
        moving = sp.S(phase(wave))
        if domain.discrete or not isinstance(wave, TRIGONOMETRIC) or not is_line(moving, x):
            return False
        if not abs(compiled(slope_of(moving, x))({}) * (upper - lower)) < _MOST_QUARTER_TURNS + 1:
            return False
    anchors = [arb(0), *(end for end in (lower, upper) if end.is_finite())]
    for place in features(term, x, lower, upper, {}):
        distance = min(abs(place - anchor).mid() for anchor in anchors)
        if not (distance < _AT_ANCHOR or 1 / _FINE_SCAN < distance < _FINE_SCAN):
            return False
        for part, _ in crossings(term, x):
            size, slope = (abs(compiled(f)({x: place})) for f in (part, slope_of(part, x)))
            if size < 2 and slope * distance > _QUICKEST * (1 + size):
                return False
    return True
