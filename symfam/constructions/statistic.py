"""The law of T. It has the family's own eta and A, so all that is needed is the image of the measure h."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple

import sympy as sp

from symfam.algebra.analyze.roots import invert
from symfam.algebra.contents import with_cases_outermost
from symfam.algebra.convergence.tails import limit
from symfam.algebra.domains import Domain, Finite, Integers, Reals, Space, fresh_symbols
from symfam.algebra.evaluate.balls import compiled
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.evaluate.numbers import close
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import enumerate_points
from symfam.algebra.rewrite.cases import NOT_SMOOTH, pieces
from symfam.algebra.rewrite.forms import indicator
from symfam.algebra.rewrite.logarithms import exponential, magnitude
from symfam.algebra.rewrite.tidy import tidy
from symfam.algebra.steps import Statement, say
from symfam.constructions.derived import Derived
from symfam.constructions.levels import levels, mass
from symfam.constructions.restating import built, redeclared, require_scalars, titled
from symfam.constructions.sum_laws import Measure, summed
from symfam.engine.run import guarded
from symfam.errors import Undecided
from symfam.records.derivation import Derivation
from symfam.report.document import Line, display, form

_MOST_POINTS = 4096
_MOST_VALUES = 300
_JUMPS = tuple(kind for kind in NOT_SMOOTH if kind not in (sp.Abs, sp.Max, sp.Min))

Masses = dict[tuple[sp.Expr, ...], sp.Expr]


class _OneToOne(NamedTuple):
    """A part of the support on which T is one to one: its image, and the density that it gives there."""

    image: Domain
    h: sp.Expr


def statistic(family: Derived) -> Derived:
    origin = family.origin
    single, count = (origin.copies, origin.count) if origin and origin.copies else (family, sp.S.One)
    require_scalars(single, "The law of T")
    density, derivation = family.stated, single.derivation
    factored = derivation.factorization
    if count.is_Symbol and factored.order > len(factored.support.entries):
        # With fewer draws than that, T has no density.
        density = replace(density, constants=density.constants.with_domain(count, Integers(sp.Integer(factored.order))))
    t = fresh_symbols("t", factored.order, density.constants + density.parameters)
    image = guarded(lambda: _image(single, t, count, density.constants), family.timeout)
    exponent = sp.Add(*map(sp.Mul, factored.eta, t)) - count * (derivation.B if derivation.closed_form else 0)
    opening = "The observation is the statistic" + (" of one draw," if count == 1 else " summed over the sample:")
    law = built(
        redeclared(replace(density, expression=image.h * exponential(exponent), variables=image.support)),
        family.timeout,
        titled(family, "statistic of the {}"),
        say(opening),
        display(
            *(Line(s, T if count == 1 else form(r"\sum \left(#\right)", T)) for s, T in zip(t, factored.T, strict=True))
        ),
        say("Its density has the same natural parameter and the same $@A$. Only the base measure changes.")
        + image.reason,
    )
    guarded(lambda: _verify(law, derivation, count), family.timeout)
    return law


def _verify(law: Derived, single: Derivation, count: sp.Expr) -> None:
    """A measure is determined by its Laplace transform, so the new h is right if the mass always is."""
    derivation = law.derivation
    found, wanted = compiled(derivation.log_mass), compiled(sp.S.Zero if single.closed_form else count * single.B)
    constants = derivation.factorization.density.constants
    for at in Region(constants + derivation.parameters).typical[:3]:
        if not close(found(at), wanted(at), 9):
            raise Undecided("The law that was found for T failed its numerical check.")


def _image(single: Derived, t: Sequence[sp.Symbol], count: sp.Expr, constants: Space) -> Measure:
    derivation = single.derivation
    factored = derivation.factorization
    if count == 1 and set(factored.T) == set(factored.support.symbols):
        rule = dict(zip(factored.T, t, strict=True))
        return Measure(factored.support.xreplace(rule), factored.h.xreplace(rule), say("It is the old one."))
    if count != 1 and (found := summed(derivation, derivation, t, count, constants)):
        return found
    if count.is_Integer and (points := enumerate_points(factored.support, _MOST_POINTS)):
        masses = _gathered((sp.Tuple(*factored.T).xreplace(at), factored.h.xreplace(at)) for at in points)
        return _tabulated(_convolved(masses, int(count)), t)
    if count == 1 and (steps := levels(factored, constants)):
        return _tabulated(_gathered(steps), t)
    if count == 1:
        return _changed(derivation, t, constants)
    if factored.order == 1 and factored.support.symbols != factored.T:
        # T may have a standard law where the observation has none.
        with suppress(Undecided):
            if found := summed(statistic(single).derivation, derivation, t, count, constants):
                return found
    raise Undecided(
        f"No closed form is known for the law of a sum of {count} copies of T = {factored.T}. "
        "Its cumulants are those of the sample's family."
    )


def _gathered(terms: Iterable[tuple[Iterable[sp.Expr], sp.Expr]]) -> Masses:
    masses: Masses = defaultdict(lambda: sp.S.Zero)
    for value, weight in terms:
        masses[tuple(value)] += weight
    if len(masses) > _MOST_VALUES:
        raise Undecided(f"T takes more than {_MOST_VALUES} values, which is too many for a table of its law.")
    return masses


def _convolved(masses: Masses, count: int) -> Masses:
    total = masses
    for _ in range(count - 1):
        total = _gathered((map(sp.Add, a, b), p * q) for a, p in total.items() for b, q in masses.items())
    return total


def _tabulated(masses: Masses, t: Sequence[sp.Symbol]) -> Measure:
    columns = [
        tuple(sp.ordered(set(column), lambda v: float(v) if v.is_number else 0)) for column in zip(*masses, strict=True)
    ]
    support = Space(tuple((symbol, _domain(column)) for symbol, column in zip(t, columns, strict=True)))
    cells = {value: sp.And(*map(sp.Eq, t, value)) for value in masses}
    if len(masses) < sp.prod(map(len, columns)):
        support = replace(support, condition=sp.Or(*cells.values()))
    by_mass = sp.sift(masses, masses.get)
    *cases, (last, _) = ((weight, sp.Or(*map(cells.get, values))) for weight, values in by_mass.items())
    return Measure(support, sp.Piecewise(*cases, (last, True)), say("Add it up over the outcomes that share a value."))


def _domain(values: tuple[sp.Expr, ...]) -> Domain:
    consecutive = len(values) > 2 and values[0].is_Integer and all(b - a == 1 for a, b in pairwise(values))
    return Integers(values[0], values[-1]) if consecutive else Finite(values)


def _changed(derivation: Derivation, t: Sequence[sp.Symbol], constants: Space) -> Measure:
    """Each statistic is a function of a variable of its own, and that change of variable is made."""
    factored = derivation.factorization
    support, T = factored.support, factored.T
    owners = [[x for x in support.symbols if statistic.has(x)] for statistic in T]
    # A step is counted and not measured by length, so with one T may have a density after all.
    counted = any(domain.discrete for _, domain in support.entries) or sp.Tuple(*T).has(*_JUMPS)
    if len(T) > len(support.entries) and not counted:
        raise Undecided(
            f"T = {T} has more components than the observation, so it lies on a curve or surface and has no density."
        )
    separate = sorted(map(str, owners)) == sorted(str([x]) for x in support.symbols)
    if not separate or (
        len(T) > 1 and (support.free_symbols & set(support.symbols) or support.condition is not sp.true)
    ):
        raise Undecided(f"No change of variable or finite sum was found that gives the law of T = {T}.")
    h, entries = factored.h, []
    for [x], statistic, symbol in zip(owners, T, t, strict=True):
        slope = sp.S.One if support[x].discrete else differentiate(statistic, x)
        # The bars make the pieces end where T turns round.
        smooth = pieces(statistic + sp.Abs(slope, evaluate=False), x, support[x], support.condition, Region(constants))
        own = [
            next(iter(pieces(statistic, p.variable, p.domain, sp.true, Region(constants))))
            for p in smooth
            if p.variable == x and p.is_explicit
        ]
        if len(own) < len(smooth) or any(p.expr.has(*_JUMPS) for p in own):
            raise Undecided(f"No change of variable was found that gives the law of {statistic}.")
        flat = [p.domain for p in own if not (p.domain.discrete or p.expr.has(x))]
        if flat and len(flat) < len(own):
            raise Undecided(
                f"{statistic} is constant where {flat[0].contains(x)} but not everywhere, "
                "so its law has a point mass beside a continuous part, and no density."
            )
        domain, h = _joined([_branch(p.expr, x, p.domain, h, symbol, constants) for p in own], symbol, constants)
        entries.append((symbol, domain))
    reason = "Sum it over the points that T maps to one value" + (
        "." if all(domain.discrete for _, domain in entries) else ", each divided by the slope of T there."
    )
    return Measure(Space(tuple(entries)), h, Statement(reason.replace("T ", "$@T$ ")))


def _branch(statistic: sp.Expr, x: sp.Symbol, domain: Domain, h: sp.Expr, t: sp.Symbol, constants: Space) -> _OneToOne:
    refusal = Undecided(
        f"The law of T was not found: no change of variable is known that undoes {statistic} "
        f"from {x} = {domain.bounds[0]} to {domain.bounds[-1]}."
    )
    if isinstance(domain, Finite) or (domain.discrete and not statistic.has(x)):
        value = statistic.xreplace({x: domain.bounds[0]})
        if not value.is_integer:
            raise refusal
        return _OneToOne(Integers(value, value), mass(h, x, domain, constants))
    region, slope = Region(constants + Space(((x, domain),))), differentiate(statistic, x)
    if domain.discrete and not (abs(slope) == 1 and statistic.is_integer):
        raise Undecided(
            f"The law of T was not found: the values of {statistic} were not shown to be a range of integers."
        )
    if not (direction := region.sign(slope)):
        raise refusal
    sides = zip(domain.bounds, (False, True), strict=True)
    ends = [limit(statistic, x, end, from_below, Region(constants)) for end, from_below in sides][::direction]
    candidates = invert(statistic, t, x)
    roots = chain(
        (root for root in candidates if region.agree(x, root.xreplace({t: statistic}))),
        (root for root in candidates if _is_right_inverse(root, t, Reals(*ends), statistic, x, domain)),
    )
    if (root := next(roots, None)) is None:
        raise refusal
    if domain.discrete:
        return _OneToOne(Integers(*ends), h.xreplace({x: root}))
    image = Region(constants + Space(((t, Reals(*ends)),)))
    return _OneToOne(Reals(*ends), h.xreplace({x: root}) * magnitude(tidy(differentiate(root, t), image), image))


def _is_right_inverse(
    root: sp.Expr, t: sp.Symbol, image: Reals, statistic: sp.Expr, x: sp.Symbol, domain: Domain
) -> bool:
    """Whether the root undoes a monotone statistic, shown by cos(acos t) = t, which is easier than acos(cos x) = x.

    A continuous root that starts inside the domain stays there, since at an end the statistic has left the open image.
    """
    if domain.discrete or root.has(*NOT_SMOOTH) or sp.Tuple(root, *domain.bounds, *image.bounds).free_symbols != {t}:
        return False
    region = Region(Space(((t, image),)))
    start = compiled(root)(region.typical[0])
    lower, upper = (compiled(end)({}) for end in domain.bounds)
    return (
        bool(lower < start < upper)
        and region.everywhere.is_real(root)
        and region.agree(t, statistic.xreplace({x: root}))
    )


def _joined(branches: Sequence[_OneToOne], t: sp.Symbol, constants: Space) -> tuple[Domain, sp.Expr]:
    """The branches add where their images overlap."""
    ends = [end for branch in branches for end in branch.image.bounds]
    hull = type(branches[0].image)(sp.Min(*ends), sp.Max(*ends))
    # Each image is taken as [lower, beyond), so that two which meet leave no hole and do not overlap at that point.
    spans = [(b.image.bounds[0], b.image.bounds[1] + int(hull.discrete), b.h) for b in branches]
    if all(end.is_comparable for end in ends):
        edges = sorted({end for span in spans for end in span[:2]})
        sums = [sp.Add(*(h for lower, beyond, h in spans if lower <= edge < beyond)) for edge in edges[:-1]]
        h = sp.Piecewise(*zip(sums, [*(t < edge for edge in edges[1:-1]), True], strict=True))
    else:
        h = sp.Add(
            *(
                b.h if b.image == hull else indicator((t >= lower) & (t < beyond), b.h)
                for b, (lower, beyond, _) in zip(branches, spans, strict=True)
            )
        )
    if h.free_symbols <= {t, *constants.symbols}:
        h = tidy(with_cases_outermost(h), Region(constants + Space(((t, hull),))))
    return hull, h
