"""Points of domains, as formulas: where a search starts, and what stands in for an outcome that is impossible."""

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symfam.algebra.analyze.roots import invert
from symfam.algebra.domains import Finite, Integers, Reals, Space
from symfam.algebra.length import size
from symfam.algebra.matrix.conditions import Above, AtLeast
from symfam.algebra.matrix.domains import (
    ArrayDomain,
    Complex,
    Correlation,
    Counts,
    Entrywise,
    PositiveDefinite,
    Simplex,
    Sphere,
    Symmetric,
)
from symfam.algebra.matrix.nodes import axes, is_scalar
from symfam.algebra.matrix.rules import eye, fill, ones
from symfam.codegen.plan import Plan

_LONGEST_MEAN = 300
"""A longer one would take seconds to multiply out."""


def inside(domain: Any, scale: sp.Expr) -> sp.Expr:
    """A point of the domain, nearer to its lower end for a smaller scale."""
    match domain:
        case Correlation():
            return eye(domain.shape[0])
        case PositiveDefinite() | Symmetric():
            return scale * eye(domain.shape[0])
        case Simplex():
            return ones(domain.shape) / axes(domain.shape)[-1]
        case Counts():
            return ones(domain.shape) * domain.total / axes(domain.shape)[-1]
        case Sphere():
            return ones(domain.shape) / sp.sqrt(domain.shape[0])
        case Complex():
            return ones(domain.shape) * scale / 8
        case Entrywise(shape=(rows, columns)) if rows == columns and domain.entry == Reals():
            return scale * eye(rows)  # It may have to be invertible.
        case ArrayDomain():
            return fill(inside(domain.entry, scale), domain.shape)  # type: ignore[attr-defined]
        case Integers():
            return domain.simple_point(0)
        case Finite():
            return domain.values[0]
    lower, upper = domain.bounds
    if lower.is_infinite:
        return (scale / 8 if upper.is_infinite else upper - scale) * sp.S.One
    return lower + (scale if upper.is_infinite else (upper - lower) * scale / (scale + 2))


def bound_from(margin: sp.Expr, symbol: sp.Symbol) -> tuple[sp.Expr, bool] | None:
    """The bound that a positive margin puts on a number in which it is linear, and whether that is an upper one."""
    plain = sp.Dummy(real=True)  # It can be differentiated among arrays.
    slope = margin.xreplace({symbol: plain}).diff(plain) if is_scalar(symbol) else sp.nan
    if slope.has(plain) or not (slope.is_positive or slope.is_negative):
        return None
    return sp.expand(symbol - margin / slope), bool(slope.is_negative)


def ends_of(support: Space, x: sp.Symbol, later: Sequence[sp.Symbol] = ()) -> tuple[sp.Expr, ...]:
    """Those of the domain, moved in by each condition that bounds x, as the zeros of binomial(a, x) do.

    What names a `later` variable bounds nothing yet.
    """
    domain = support[x]
    if isinstance(domain, Finite):
        return sp.Min(*domain.values), sp.Max(*domain.values)
    lower, upper = (far if end.has(*later) else end for end, far in zip(domain.bounds, (-sp.oo, sp.oo), strict=True))
    for part in sp.ordered(sp.And.make_args(support.condition)):
        if not hasattr(part, "gts") or part.has(*later) or not (found := bound_from(part.gts - part.lts, x)):
            continue
        bound, is_upper = found
        if domain.discrete:
            strict = part.rel_op in ("<", ">")
            below, above = (
                (sp.ceiling(bound) - 1, sp.floor(bound) + 1) if strict else (sp.floor(bound), sp.ceiling(bound))
            )
            bound = below if is_upper else above
        lower, upper = (lower, sp.Min(upper, bound)) if is_upper else (sp.Max(lower, bound), upper)
    return lower, upper


def natural_box(plan: Plan) -> list[sp.Expr]:
    """The bounds that the interior of the natural space puts on single coordinates."""
    box = []
    for eta in plan.natural:
        own = (
            margin for margin in plan.derivation.interior.positive if margin.free_symbols & set(plan.natural) == {eta}
        )
        bounds = [found for margin in own if (found := bound_from(margin, eta))]
        box += [sp.Max(*(end for end, upper in bounds if not upper)), sp.Min(*(end for end, upper in bounds if upper))]
    return box


def profile(plan: Plan) -> list[sp.Expr] | None:
    """eta, with a coordinate that solves its own equation, where that is linear in it or in its reciprocal."""
    for index, (eta, mu) in enumerate(zip(plan.natural, plan.moments.mean_symbols, strict=True)):
        mean = plan.moments.generic_cumulant(index)
        if size(mean) > _LONGEST_MEAN:
            continue
        if mean.is_rational_function(eta) and sp.Poly(sp.together(mean - mu).as_numer_denom()[0], eta).degree() == 1:
            return next(
                ([*plan.natural[:index], root, *plan.natural[index + 1 :]] for root in invert(mean, mu, eta)), None
            )
    return None


def parameter_ends(plan: Plan) -> list[tuple[sp.Expr, sp.Expr]] | None:
    """Bounds for the entries of each parameter, in those before it, if they describe the whole parameter space.

    A condition bounds the last parameter that it names, and that this leaves room is a condition on the others.
    """
    space, margins, ends = plan.derivation.parameters, [], []
    for part in sp.And.make_args(space.condition):
        if hasattr(part, "gts") or isinstance(part, Above | AtLeast):
            margins.append(part.gts - part.lts if part.is_Relational else part.args[0] - part.args[1])
        elif part is not sp.true and not isinstance(part, sp.Ne):
            return None
    for index, symbol in reversed([*enumerate(plan.parameters)]):
        domain = getattr(space[symbol], "entry", space[symbol])
        if space[symbol].discrete:
            return None
        lower, upper = ([end] for end in (domain.bounds if isinstance(domain, Reals) else (-sp.oo, sp.oo)))
        own, margins = sp.sift(margins, lambda margin, symbol=symbol: margin.has(symbol), binary=True)
        for margin in own:
            if not (found := bound_from(margin, symbol)):
                return None
            (upper if found[1] else lower).append(found[0])
        if sp.Tuple(*lower, *upper).has(*plan.parameters[index:]):
            return None
        gaps = (b - a for a in lower for b in upper if own and not (b - a).has(sp.oo))
        margins += [gap for gap in gaps if not gap.is_positive]
        ends.append((sp.Max(*lower), sp.Min(*upper)))
    return ends[::-1]
