"""A scalar variable, or an array of independent entries: the scalar engine integrates one entry."""

from __future__ import annotations

from itertools import starmap

import sympy as sp
from sympy.logic.boolalg import Boolean

from symfam.algebra.claims import presume, recording
from symfam.algebra.domains import Reals, Space
from symfam.algebra.matrix.bilinear import Sides, canonical
from symfam.algebra.matrix.conditions import Above, AtLeast
from symfam.algebra.matrix.domains import ArrayDomain, Entrywise
from symfam.algebra.matrix.expansion import expand, simplified, terms
from symfam.algebra.matrix.nodes import Node, is_scalar, shape_of
from symfam.algebra.matrix.rules import fill, substitute, total, without_ones
from symfam.algebra.matrix.single_entry import Shadow
from symfam.algebra.steps import Statement, say
from symfam.engine.factoring import classify
from symfam.engine.partition import ScalarMoments, partition
from symfam.engine.partition.matrix.table import Elimination, Integrand, positive
from symfam.errors import Undecided
from symfam.records.density import Density
from symfam.records.derivation import EntryLaw


def by_entries(integrand: Integrand, constants: frozenset[sp.Symbol]) -> Elimination | None:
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
    rest = weights.pop(sp.S.One, sp.S.Zero)
    shadow, meaning, log_kernel = Shadow(integrand.space), {}, sp.S.Zero
    entry = shadow.cast(x)
    for k, statistic in enumerate(sp.ordered(weights)):
        weight = without_ones(simplified(weights[statistic]))
        if sides.without(weight):
            meaning[symbol := sp.Symbol(f"_weight{k}", real=True)] = weight
        log_kernel += (symbol if sides.without(weight) else shadow.cast(weight)) * shadow.cast(statistic)
    if not meaning:
        return None
    known = shadow.space
    parameters = Space(tuple((symbol, Reals()) for symbol in meaning))
    density = Density(sp.exp(log_kernel), known.only([entry]), parameters, known.only(set(known.symbols) - {entry}))
    meaning |= {symbol: shadow.restore(symbol) for symbol in known.symbols}
    with recording() as unproved:
        factorization = classify(density).factorization
        derivation = partition(factorization) if factorization else None
    if factorization is None or derivation is None or not derivation.closed_form:
        return None
    for claim in unproved:
        parts = tuple(part.xreplace(meaning) for part in claim.parts)
        if not presume(say("in the family of one entry of {},", x) + Statement(claim.text, parts)):
            return None
    natural = {
        eta: substitute(value, meaning) for eta, value in zip(derivation.natural, factorization.eta, strict=True)
    }
    law = EntryLaw(derivation, meaning | natural)
    log_integral = rest + total(fill(restored(_smooth_A(law) - factorization.offset, law), shape_of(x)))
    conditions = tuple(_each(condition, law) for condition in sp.And.make_args(derivation.natural_space))
    rule = say(
        "Take the scalar integral or sum over {}."
        if is_scalar(x)
        else "The entries of {} are independent, and each gives a scalar integral or sum.",
        x,
    )
    return Elimination(x, law, rule, log_integral, conditions)


def is_entrywise(statistic: sp.Expr, x: sp.Symbol) -> bool:
    return shape_of(statistic) == shape_of(x) and not any(node.has(x) for node in statistic.atoms(Node, sp.Sum))


def restored(expr: sp.Expr, law: EntryLaw) -> sp.Expr:
    """An expression of the scalar family, for every entry."""
    return substitute(expr, law.meaning)


def _smooth_A(law: EntryLaw) -> sp.Expr:
    """At a removable singularity A becomes its Taylor polynomial, so that each branch has the right derivatives."""
    derivation = law.derivation
    faces = [face for face in derivation.faces if not face.covered]
    if not faces:
        return derivation.generic_A
    if len(derivation.natural) > 1:
        raise Undecided(
            "The family of one entry has a boundary with a formula of its own, which arrays do not support."
        )
    (eta,), moments, branches = derivation.natural, ScalarMoments(derivation), []
    for face in faces:
        at = face.equations[0][1]
        slopes = [
            moments.cumulant(*[0] * k).xreplace({eta: at}) / sp.factorial(k) * (eta - at) ** k for k in range(1, 5)
        ]
        branches.append((face.A + sp.Add(*slopes), face.condition))
    return sp.Piecewise(*branches, (derivation.generic_A, True))


def _each(condition: Boolean, law: EntryLaw) -> Boolean:
    if condition is sp.true:
        return condition
    if not isinstance(condition, sp.Gt | sp.Ge | sp.Lt | sp.Le):
        raise Undecided(f"The natural space of one entry, {condition}, has a form that arrays do not support.")
    strict = isinstance(condition, sp.Gt | sp.Lt)
    margin = simplified(restored(condition.gts - condition.lts, law))
    stated = positive(margin)
    if strict or not stated.args:
        return stated
    return (AtLeast if isinstance(stated, Above) else sp.Ge)(
        *(stated.args if isinstance(stated, Above) else (stated.gts, stated.lts))
    )
