"""A scalar variable, or an array of independent entries: the scalar engine integrates one entry."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import starmap

import sympy as sp
from sympy.logic.boolalg import Boolean

from symfam.algebra.claims import presume, recording, tentatively
from symfam.algebra.domains import Reals, Space
from symfam.algebra.matrix.bilinear import Sides, canonical
from symfam.algebra.matrix.conditions import Above, AtLeast
from symfam.algebra.matrix.domains import ArrayDomain, Entrywise
from symfam.algebra.matrix.expansion import expand, simplified, terms
from symfam.algebra.matrix.nodes import ArrayNode, ArraySymbol, is_scalar, shape_of
from symfam.algebra.matrix.rules import fill, substitute, total, without_ones
from symfam.algebra.matrix.single_entry import Shadow
from symfam.algebra.steps import Statement, say
from symfam.engine.factoring import classify
from symfam.engine.partition import ScalarMoments, partition
from symfam.engine.partition.matrix.table import Elimination, Integrand, positive
from symfam.records.density import Density
from symfam.records.derivation import Derivation, EntryLaw


def entry_weights(integrand: Integrand, constants: frozenset[sp.Symbol]) -> dict[sp.Expr, sp.Expr] | None:
    """The coefficient of each function of one entry, if the kernel is a sum of such terms."""
    x, domain = integrand.x, integrand.domain
    if isinstance(domain, ArrayDomain) and not isinstance(domain, Entrywise):
        return None
    sides = Sides(frozenset({x}), frozenset(integrand.kernel.free_symbols - constants - {x}))
    weights: dict[sp.Expr, sp.Expr] = {}
    for term in terms(expand(integrand.kernel)):
        reading = next(
            (r for r in starmap(canonical, sides.readings(term)) if r[0] == 1 or is_entrywise(r[0], x)), None
        )
        if reading is None:
            return None
        weights[reading[0]] = weights.get(reading[0], 0) + reading[1]
    return weights


def scalar_law(
    weights: dict[sp.Expr, sp.Expr], shadow: Shadow, variables: Sequence[sp.Symbol], moving: Collection[sp.Symbol]
) -> EntryLaw | None:
    """The scalar family with these statistics. A weight that holds one of the `moving` symbols is a parameter."""
    own, meaning, log_kernel = [*map(shadow.cast, variables)], {}, sp.S.Zero
    for k, statistic in enumerate(sp.ordered(weights)):
        weight = without_ones(simplified(weights[statistic]))
        if weight.has(*moving):
            meaning[symbol := sp.Symbol(f"_weight{k}", real=True)] = weight
        log_kernel += (symbol if weight.has(*moving) else shadow.cast(weight)) * shadow.cast(statistic)
    if not meaning:
        return None
    known = shadow.space
    parameters = Space(tuple((symbol, Reals()) for symbol in meaning))
    density = Density(sp.exp(log_kernel), known.only(own), parameters, known.only(set(known.symbols) - set(own)))
    meaning |= {symbol: shadow.restore(symbol) for symbol in known.symbols}
    derivation, unproved = _scalar_family(density)
    if derivation is None:
        return None
    for claim in unproved:
        parts = tuple(part.xreplace(meaning) for part in claim.parts)
        subject = "in the family of one entry of {}," if isinstance(variables[0], ArraySymbol) else ""
        if not presume(say(subject, *variables[: bool(subject)]) + Statement(claim.text, parts)):
            return None
    natural = zip(derivation.natural, derivation.factorization.eta, strict=True)
    return EntryLaw(derivation, meaning | {eta: substitute(value, meaning) for eta, value in natural})


@lru_cache(maxsize=4)
def _scalar_family(density: Density) -> tuple[Derivation | None, list[Statement]]:
    """With what it presumes. It is asked for again where its A has no closed form."""
    with recording() as unproved:
        factorization = classify(density).factorization
        return partition(factorization) if factorization else None, unproved


def by_entries(integrand: Integrand, constants: frozenset[sp.Symbol]) -> Elimination | None:
    if (weights := entry_weights(integrand, constants)) is None:
        return None
    x, rest = integrand.x, weights.pop(sp.S.One, sp.S.Zero)

    def closed() -> EntryLaw | None:
        law = scalar_law(weights, Shadow(integrand.space), [x], integrand.kernel.free_symbols - constants - {x})
        return law if law and law.derivation.closed_form and _is_plain(law.derivation) else None

    if not (law := tentatively(closed)):
        return None
    derivation, factorization = law.derivation, law.derivation.factorization
    log_integral = rest + total(fill(restored(_smooth_A(law) - factorization.offset, law), shape_of(x)))
    conditions = tuple(_each(condition, law) for condition in sp.And.make_args(derivation.natural_space))
    rule = say(
        "Take the scalar integral or sum over {}."
        if is_scalar(x)
        else "The entries of {} are independent, and each gives a scalar integral or sum.",
        x,
    )
    return Elimination(x, law, rule, log_integral, conditions)


def _is_plain(derivation: Derivation) -> bool:
    """Whether inequalities state the natural space, and no boundary of it has a formula of its own."""
    parts = sp.And.make_args(derivation.natural_space)
    smooth = len(derivation.natural) == 1 or all(face.covered for face in derivation.faces)
    quick = not derivation.generic_A.has(sp.hyper)  # Quadrature outruns such a series.
    return (
        smooth and quick and all(part is sp.true or isinstance(part, sp.Gt | sp.Ge | sp.Lt | sp.Le) for part in parts)
    )


def is_entrywise(statistic: sp.Expr, x: sp.Symbol) -> bool:
    return shape_of(statistic) == shape_of(x) and not any(node.has(x) for node in statistic.atoms(ArrayNode, sp.Sum))


def restored(expr: sp.Expr, law: EntryLaw) -> sp.Expr:
    """An expression of the scalar family, for every entry."""
    return substitute(expr, law.meaning)


def _smooth_A(law: EntryLaw) -> sp.Expr:
    """At a removable singularity A becomes its Taylor polynomial, so that each branch has the right derivatives."""
    derivation = law.derivation
    faces = [face for face in derivation.faces if not face.covered]
    if not faces:
        return derivation.generic_A
    (eta,), moments, branches = derivation.natural, ScalarMoments(derivation), []
    for face in faces:
        at = face.equations[0][1]
        slopes = [
            moments.cumulant(*[0] * k).xreplace({eta: at}) / sp.factorial(k) * (eta - at) ** k for k in range(1, 5)
        ]
        polynomial = face.A + sp.Add(*slopes)
        # The moments of a uniform count come as sums of powers, and an array's formula has no place for a Sum.
        powers = (total for total in polynomial.atoms(sp.Sum) if total.function.is_polynomial(*total.variables))
        closed = {total: sp.summation(total.function, *total.limits) for total in powers}
        branches.append((polynomial.xreplace(closed), face.condition))
    return sp.Piecewise(*branches, (derivation.generic_A, True))


def _each(condition: Boolean, law: EntryLaw) -> Boolean:
    if condition is sp.true:
        return condition
    strict = isinstance(condition, sp.Gt | sp.Lt)
    margin = simplified(restored(condition.gts - condition.lts, law))
    stated = positive(margin)
    if strict or not stated.args:
        return stated
    return (AtLeast if isinstance(stated, Above) else sp.Ge)(
        *(stated.args if isinstance(stated, Above) else (stated.gts, stated.lts))
    )
