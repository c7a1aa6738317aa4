"""The argument of this stage: A and its domain, then what they say about the density as it was given."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symfam.algebra.claims import Unknown, accepted, aside, presume, tentatively
from symfam.algebra.convergence.parameter_sets import Stratum
from symfam.algebra.domains import Space, fresh_symbols
from symfam.algebra.evaluate.precision import precisely
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import is_finite
from symfam.algebra.rewrite.narrowing import narrowed_exactly
from symfam.algebra.rewrite.tidy import tidy
from symfam.algebra.steps import say
from symfam.engine.partition.closed_ends import Narrowing, Widening, at_closed_ends
from symfam.engine.partition.evidence import quadrature_evidence
from symfam.engine.partition.identifiability import identifiable
from symfam.engine.partition.integration import Integrator
from symfam.engine.partition.log_partition import as_integral, log_partition
from symfam.engine.partition.members import Members
from symfam.errors import InputError, InvalidDensity, Undecided
from symfam.records.derivation import Derivation
from symfam.records.factorization import Factorization


@precisely
def partition(factorization: Factorization) -> Derivation:
    """What it presumes goes into the caller's record, from which `unproved` is filled in."""
    if not factorization.order and factorization.density.parameters.entries:
        raise InputError("The parameters do not change the distribution, so there is no family to derive.")
    declared = factorization.density.parameters
    natural = fresh_symbols("eta", factorization.order, factorization.density.space)
    integrator = Integrator(natural, factorization.density.constants)
    members = Members(factorization, natural)
    inverse, doubts = aside(members.inverse)
    found = log_partition(
        factorization, integrator, inverse.values if inverse and factorization.kind == "full" else None
    )
    natural_space = integrator.strata.as_boolean(found.strata)
    ends, wider = at_closed_ends(factorization, natural, found)
    if any(end.for_want_of_a_value and end.values.keys() & factorization.density.held for end in ends):
        # An estimate may lie on that end, which matters more to a model than a formula does.
        found = as_integral(found, factorization, natural)
        ends, wider = at_closed_ends(factorization, natural, found)
    for end in ends:
        natural_space = end.applied(natural_space)
    if (parameters := _integrable(members, natural_space)) != members.parameters:
        # On fewer members the inverse, and with it the density's own normalizer, may be another.
        factorization = replace(factorization, density=replace(factorization.density, parameters=parameters))
        members = Members(factorization, natural)
        inverse = members.inverse()
    else:
        for claim in doubts:
            presume(claim)
    derivation = Derivation(
        factorization=factorization,
        natural=natural,
        generic_A=found.interior.value,
        faces=found.faces,
        natural_space=natural_space,
        requirements=(*found.interior.requirements, *(end.requirement for end in ends)),
        regular=_regular(found.strata, found.interior.stratum, natural, [*ends, *wider]),
        method=found.method,
        steps=found.interior.steps,
        chain=found.interior.chain,
        B=factorization.offset,
        log_mass=sp.S.Zero,
        parameters=parameters,
        declared=declared,
        inverse=tuple(inverse.values.values()) if inverse else None,
        identifiable=identifiable(members, inverse),
        constraints=members.constraints(inverse, integrator.region(found.interior.stratum, Space())),
        strata=(found.interior.stratum, *(stratum for stratum in found.strata if stratum.equations)),
        larger_at=tuple(end.remark for end in wider),
    )
    return _with_normalizer(derivation, members, found.refutes_normalizer)


def require_integrable(factorization: Factorization) -> None:
    """Refuse a density that diverges only jointly, as exp(-(x - y)^2) does, or at a zero with no closed form."""
    support = factorization.support
    if is_finite(support) or not factorization.order:
        return
    natural = fresh_symbols("eta", factorization.order, factorization.density.space)
    integrator, kernel = Integrator(natural, factorization.density.constants), factorization.kernel(natural)
    try:
        strata = tentatively(lambda: integrator.finite_strata(kernel, support))
        _integrable(Members(factorization, natural), integrator.strata.as_boolean(strata))
    except Undecided:
        presume(say("some member has a finite integral"))


def _regular(
    strata: Sequence[Stratum], interior: Stratum, natural: Sequence[sp.Symbol], ends: Sequence[Narrowing | Widening]
) -> bool | None:
    """None where it takes a further condition on the constants for any of the boundary to belong."""
    if len({any(s.equations for s in own) for own in (strata, *(end.strata for end in ends)) if own}) > 1:
        return None
    further = [stratum.beyond(interior).positive for stratum in strata if stratum.equations]
    if any(all(margin.has(*natural) for margin in margins) for margins in further):
        return False
    return None if further else True


def _integrable(members: Members, natural_space: sp.Basic) -> Space:
    """The declared parameters whose eta lies in the natural space."""
    condition = members.condition(natural_space)
    if condition is sp.true:
        return members.parameters
    constants = members.factorization.density.constants
    parameters = narrowed_exactly(members.parameters, condition, constants)
    if (
        condition is not sp.false
        and not (region := Region(constants + parameters)).typical
        and not region.everywhere.is_empty
    ):
        raise Undecided(f"No member was found with a finite integral, which takes {condition}; there may be one.")
    if condition is sp.false or not region.typical:
        raise InvalidDensity(
            f"The density is not integrable for any value of its parameters: that takes {natural_space}, where "
            + ", ".join(f"{symbol} = {value}" for symbol, value in members.eta.items())
            + "."
        )
    return parameters


def _with_normalizer(derivation: Derivation, members: Members, refuted: bool) -> Derivation:
    """B is the density's own normalizer if that is right, and otherwise A at eta(theta)."""
    factorization, region = derivation.factorization, members.region
    B = members.rewritten(derivation.A)
    claim, denial = (say(f"the density as given {does} to one") for does in ("integrates", "does not integrate"))
    if derivation.closed_form:
        answer = region.equal(B, factorization.offset)
        normalized = accepted(answer, claim)
        if answer == Unknown(supported=False):
            presume(denial)
    elif factorization.offset == 0 and factorization.kind == "full" and factorization.order:
        normalized = False  # A is strictly convex, so it is not zero on an open set.
    else:
        kernel = factorization.kernel(factorization.eta)
        normalized = not refuted and accepted(
            quadrature_evidence(B, factorization.offset, kernel, factorization.support, region), claim
        )
        if not normalized:
            presume(denial)
    if not normalized:
        return replace(derivation, B=B, log_mass=tidy(B - factorization.offset, region))
    own_is_plain = not isinstance(B, sp.Piecewise) and not factorization.offset.has(sp.Abs)
    return replace(derivation, B=factorization.offset if own_is_plain or not derivation.closed_form else B)
