"""Integrals of a function against a kernel: the moments of X, E[log h], and the moments of T on a face."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import sympy as sp
from flint import arb

from symfam.algebra.analyze.factors import factored
from symfam.algebra.convergence.parameter_sets import Strata, Stratum
from symfam.algebra.convergence.tails import Tail, is_finite_at, limit, tails
from symfam.algebra.domains import Finite, Reals, Space
from symfam.algebra.evaluate.balls import compiled
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.prove import NONZERO
from symfam.algebra.quadrature.totals import total as quadrature
from symfam.algebra.quadrature.totals import unevaluated
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import DependsOnSign, Piece, pieces, resolve
from symfam.algebra.rewrite.forms import ONE, linear_form
from symfam.algebra.rewrite.logarithms import exponential, split_log
from symfam.engine.partition.convergence import allowed, convergence
from symfam.engine.partition.faces import with_removable
from symfam.engine.partition.integration import Integrator
from symfam.engine.partition.joint import joint_convergence
from symfam.engine.partition.linearity import weighted
from symfam.errors import Undecided

# From the first distance to the second, even a logarithm doubles, and a value with a finite limit hardly moves.
_DISTANCES, _LEAST_GROWTH = (1e-10, 1e-20), 1.5


@dataclass(frozen=True)
class Weighted:
    """An integral is `value` where `finite` holds and `otherwise` elsewhere. `value` is None with no closed form.

    `otherwise` is infinite or NaN, and has cases if it matters which end diverges.
    If it was not `settled` where the integral is finite, `hinge` may be a quantity on whose sign that depends.
    """

    value: sp.Expr | None
    finite: sp.Basic = sp.true
    otherwise: sp.Expr = sp.oo
    hinge: sp.Expr | None = None
    settled: bool = True


UNSETTLED = Weighted(None, otherwise=sp.nan, settled=False)


def integral(
    weight: sp.Expr, kernel: sp.Expr, support: Space, within: Stratum, integrator: Integrator, closed: bool = True
) -> Weighted:
    """The integral of one product times exp(kernel) on the stratum. Unless `closed`, only where it is finite."""
    try:
        if len(support.entries) == 1:
            return _one_variable(weight, kernel, support, within, integrator, closed)
        found = _several_variables(weight, kernel, support, within, integrator)
        return found if found.settled else _around_pole(weight, kernel, support, within, integrator)
    except Undecided as reason:
        return replace(UNSETTLED, hinge=reason.difference if isinstance(reason, DependsOnSign) else None)


def _one_variable(
    weight: sp.Expr, kernel: sp.Expr, support: Space, within: Stratum, integrator: Integrator, closed: bool
) -> Weighted:
    [(x, domain)] = support.entries
    outer, free = integrator.region(within, Space()), integrator.strata.symbols
    # The weight rides along as a term of the kernel, so that the pieces are cut at its kinks too.
    marker = sp.Dummy(real=True)
    parts = []
    for piece in pieces(kernel + marker * weight, x, domain, support.condition, outer):
        own = differentiate(piece.expr, marker)
        if own != 0:
            parts.append((own, replace(piece, expr=piece.expr.xreplace({marker: sp.S.Zero}))))
    # A weight that is bounded on a piece cannot make its integral diverge.
    sized = [(own, replace(p, expr=p.expr + sp.log(own))) for own, p in parts if not _bounded(own, p, outer)]
    strata, _ = convergence([piece for _, piece in sized], x, Space(), outer, integrator.strata, within)
    finite = sp.true if strata == [within] else integrator.strata.as_boolean([s.beyond(within) for s in strata])
    ends = [(own, end) for own, p in sized if finite is not sp.true for end in tails(p, outer, free)]
    otherwise = sp.oo if finite is sp.true else _infinite_value(ends, within, integrator)
    tied = _finite_at_ties([end for _, end in ends], within, integrator)
    finite |= tied
    main = next((stratum for stratum in strata if stratum.equations == within.equations), None)
    if main is None or not closed:
        return Weighted(None, finite, otherwise)
    outer, values = integrator.region(main, Space()), []
    for own, piece in parts:
        piece = piece.over(outer)
        for atom, coefficient in linear_form(own, [piece.variable], piece.region).items():
            if (value := weighted(atom, piece, outer)) is None:
                return Weighted(None, finite, otherwise)
            values.append(coefficient * value)
    value = sp.Add(*values)
    at = outer.typical[0]
    reference = quadrature(weight * sp.exp(kernel) * sp.Piecewise((1, support.condition), (0, True)), x, domain, at, 9)
    if reference.is_finite() and not abs(reference - compiled(value)(at)) < 1e-7 * (1 + abs(reference)):
        return Weighted(None, finite, otherwise)
    faces = (*(stratum for stratum in strata if stratum != main), *with_removable(value, main, integrator))
    value = _with_faces(value, faces, weight, kernel, support, integrator)
    if value is not None and tied is not sp.false:
        value = sp.Piecewise((unevaluated(weight * exponential(kernel), support), tied), (value, True))
    return Weighted(value, finite, otherwise)


def _finite_at_ties(ends: list[Tail], within: Stratum, integrator: Integrator) -> sp.Basic:
    """Strata leave out a value of the constants at which the ruling term of a tail vanishes. There the next decides."""
    strata, cases = integrator.strata, []
    for gap in dict.fromkeys(end.rates[0] for end in ends):
        if gap.is_number or gap.has(*strata.symbols) or strata.constants.everywhere.has_signs(gap, NONZERO):
            continue
        left = (replace(end, rates=tuple(r for r in end.rates if not sp.cancel(r / gap).is_number)) for end in ends)
        cases.append(sp.Eq(gap, 0) & _converging(left, within, strata))
    return sp.Or(*cases)


def _converging(ends: Iterable[Tail], within: Stratum, strata: Strata) -> sp.Basic:
    found = [within]
    for end in ends:
        found = [part for stratum in found for part in allowed(end, stratum, strata)]
    return strata.as_boolean([stratum.beyond(within) for stratum in found])


def _with_faces(
    value: sp.Expr, faces: Iterable[Stratum], weight: sp.Expr, kernel: sp.Expr, support: Space, integrator: Integrator
) -> sp.Expr | None:
    """The closed form with a case for each face on which it fails, if the integral closes on all of those."""
    special = []
    for face in faces:
        if (there := integral(weight, face.on(kernel), support, face, integrator).value) is None:
            return None
        special.append((there, face.subspace))
    return sp.Piecewise(*special, (value, True))


def _bounded(weight: sp.Expr, piece: Piece, outer: Region) -> bool:
    if isinstance(piece.domain, Finite):
        return True
    x, ends = piece.variable, piece.domain.bounds
    if any(end.is_infinite for end in ends):
        return False
    inside = piece.domain.discrete or outer.along(x, Reals(*ends)).is_real(weight)
    return inside and all(is_finite_at(weight, x, end, outer) for end in ends)


def _infinite_value(weighed: list[tuple[sp.Expr, Tail]], within: Stratum, integrator: Integrator) -> sp.Expr:
    """Infinity with the sign of the weight at the ends where the integral diverges; NaN where those signs differ."""
    outer, strata, ends = integrator.region(within, Space()), integrator.strata, dict[sp.Expr, list[Tail]]()
    for weight, tail in weighed:
        if allowed(tail, within, strata) != [within]:
            side = limit(weight / abs(weight), tail.piece.variable, tail.end, tail.from_below, outer)
            ends.setdefault(outer.sign(side) or sp.nan, []).append(tail)
    if len(ends) == 1 or ends.keys() != {1, -1}:
        return next(iter(ends)) * sp.oo if len(ends) == 1 else sp.nan
    if (rising := _converging(ends[1], within, strata)) == (falling := _converging(ends[-1], within, strata)):
        return sp.nan
    return sp.Piecewise((sp.oo, falling), (-sp.oo, rising), (sp.nan, True))


def _is_odd(weight: sp.Expr, kernel: sp.Expr, support: Space, x: sp.Symbol) -> bool:
    """Whether turning x into -x changes the sign of the weight, and nothing else."""
    mirror, bounds = {x: -x}, support[x].bounds
    others = sp.Tuple(kernel, support.condition, *(end for _, domain in support.entries for end in domain.bounds))
    return bool(
        bounds == tuple(-end for end in bounds[::-1])
        and weight.xreplace(mirror) == -weight
        and others.xreplace(mirror) == others
    )


def _several_variables(
    weight: sp.Expr, kernel: sp.Expr, support: Space, within: Stratum, integrator: Integrator
) -> Weighted:
    """Factors of one sign join the kernel. The others come from tilting it, which must be possible both ways."""
    if weight.has(sp.Integral, sp.Sum):
        return UNSETTLED
    region = integrator.region(within, support)
    bounded = not any(end.is_infinite for _, domain in support.entries for end in domain.bounds)
    if bounded and weight.is_polynomial() and any(_is_odd(weight, kernel, support, x) for x in support.symbols):
        return Weighted(sp.S.Zero)
    merged, tilts = ONE, {}
    for factor in sp.Mul.make_args(resolve(weight, region)):
        base, power = factor.as_base_exp()
        if region.signs(factor) in ({1}, {-1}) and not isinstance(base, sp.log | sp.loggamma):
            merged *= factor
        elif power.is_Integer and power > 0:
            tilts[base] = sp.Dummy("s", real=True), int(power)
        else:
            return UNSETTLED
    rates = {rate: sp.S.Zero for rate, _ in tilts.values()}
    wider = Integrator([*integrator.strata.symbols, *rates], integrator.constants)
    tilted = kernel + split_log(merged, region) + sp.Add(*(rate * base for base, (rate, _) in tilts.items()))
    branches = wider.branches(tilted, support, within)
    otherwise = (region.sign(weight) or sp.nan) * sp.oo
    for branch in branches:
        main = integrator.strata.restrict(within, [expr.xreplace(rates) for expr in branch.stratum.positive])
        if branch.stratum.equations == within.equations and branch.closed and main:
            value = exponential(branch.value)
            for rate, count in tilts.values():
                for _ in range(count):
                    value = differentiate(value, rate)
            value, side = value.xreplace(rates), region.sign(merged) or 1
            inside, gained = integrator.region(main, Space()), main.beyond(within)
            # A tilted factor may vanish just where the rest diverges, and another branch may hold the boundary.
            exact = not tilts and len(branches) == 1
            if compiled(value)(inside.typical[0]).is_finite() and (
                exact or all(_blows_up(value, wall, main, inside) for wall in gained.positive)
            ):
                if otherwise is sp.nan:
                    sides = (
                        (region.sign(base) or _heavy_side(rate, branch.stratum, rates, within, integrator)) ** count
                        for base, (rate, count) in tilts.items()
                        if count % 2
                    )
                    otherwise = side * sp.Mul(*sides) * sp.oo
                faces = with_removable(value, main, integrator)
                closed = _with_faces(side * value, faces, weight, kernel, support, integrator)
                return Weighted(closed, integrator.strata.as_boolean([gained]), otherwise)
    if tilts:
        return UNSETTLED
    return Weighted(None, integrator.strata.as_boolean([b.stratum.beyond(within) for b in branches]), otherwise)


def _around_pole(weight: sp.Expr, kernel: sp.Expr, support: Space, within: Stratum, integrator: Integrator) -> Weighted:
    """Where the integral converges absolutely. At a pole, the iterated one may converge without that."""
    poles = (power for power in weight.atoms(sp.Pow) if power.exp.is_negative and power.has(*support.symbols))
    region = integrator.region(within, support)
    if not any(poles) or weight.has(sp.Integral, sp.Sum):
        return UNSETTLED
    size = kernel + split_log(abs(factored(weight)), region)
    found = [stratum.beyond(within) for stratum in joint_convergence(size, support, within, integrator.strata)]
    return Weighted(None, integrator.strata.as_boolean(found), (region.sign(weight) or sp.nan) * sp.oo)


def _heavy_side(rate: sp.Symbol, tilted: Stratum, rates: dict, within: Stratum, integrator: Integrator) -> sp.Expr:
    """The sign of a factor where the integral diverges, if a strong tilt the other way always makes it converge."""
    slopes = [differentiate(gap, rate) for gap in tilted.positive]
    fixed = [gap.xreplace(rates) for gap, slope in zip(tilted.positive, slopes, strict=True) if slope == 0]
    sides = {sp.sign(slope) if slope.is_number else sp.nan for slope in slopes if slope != 0}
    outer = integrator.region(within, Space())
    return -sides.pop() if len(sides) == 1 and all(outer.signs(gap) == {1} for gap in fixed) else sp.nan


def _blows_up(value: sp.Expr, wall: sp.Expr, stratum: Stratum, inside: Region) -> bool:
    """Whether an integral grows without bound towards a zero of `wall`. By convexity it then diverges beyond."""
    for symbol in sp.ordered(wall.free_symbols):
        if (slope := differentiate(wall, symbol)).has(symbol):
            continue
        for at in inside.typical:
            steps = ((arb(distance) - compiled(wall)(at)) / compiled(slope)(at) for distance in _DISTANCES)
            far, near = ({**at, symbol: at[symbol] + step} for step in steps)
            reached = all(compiled(gap)(near) > 0 for gap in stratum.positive)
            if reached and abs(compiled(value)(near)) > _LEAST_GROWTH * abs(compiled(value)(far)):
                return True
    return False
