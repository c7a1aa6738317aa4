"""The argument of this stage: A and its domain, then what they say about the density as it was given."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfam.algebra.deadline import attempt
from symfam.algebra.domains import Space, fresh_symbols
from symfam.algebra.narrowing import narrowed
from symfam.algebra.precise import close, compiled
from symfam.algebra.regions import Region
from symfam.algebra.sampling import is_finite
from symfam.algebra.strata import Stratum
from symfam.algebra.tidy import tidy
from symfam.errors import InputError, InvalidDensity, Undecided
from symfam.factoring.records import Factorization
from symfam.partition.integration import Integrator
from symfam.partition.log_partition import log_partition
from symfam.partition.members import Members
from symfam.partition.records import Derivation

_SECONDS = 10.0


def partition(factorization: Factorization) -> Derivation:
    if not factorization.order:
        raise InputError("The parameters do not change the distribution, so there is no family to derive.")
    natural = fresh_symbols("eta", factorization.order, factorization.density.space)
    integrator = Integrator(natural, factorization.density.constants)
    members = Members(factorization, natural)
    inverse = members.inverse()
    normalizer = factorization.offset.xreplace(inverse.values) if inverse and factorization.kind == "full" else None
    found = log_partition(factorization, integrator, normalizer)
    natural_space = integrator.strata.as_boolean(found.strata)
    if (parameters := _integrable(members, natural_space)) != members.parameters:
        # On fewer members the inverse, and with it the density's own normalizer, may be another.
        factorization = replace(factorization, density=replace(factorization.density, parameters=parameters))
        members = Members(factorization, natural)
        inverse = members.inverse()
    derivation = Derivation(
        factorization=factorization,
        natural=natural,
        generic_A=found.interior.value,
        faces=found.faces,
        natural_space=natural_space,
        requirements=found.interior.requirements,
        regular=len(found.strata) == 1,
        method=found.method,
        steps=found.interior.steps,
        chain=found.interior.chain,
        B=factorization.offset,
        log_mass=sp.S.Zero,
        parameters=parameters,
        inverse=tuple(inverse.values.values()) if inverse else None,
        identifiable=members.identifiable(inverse),
        constraints=members.constraints(inverse, integrator.region(found.interior.stratum, Space())),
        interior=found.interior.stratum,
        boundary=tuple(stratum for stratum in found.strata if stratum.equations),
    )
    return _with_normalizer(derivation, members)


def require_integrable(factorization: Factorization) -> None:
    """Refuse a density of several variables that diverges only jointly, as exp(-(x - y)^2) does."""
    support = factorization.support
    if len(support.entries) == 1 or is_finite(support):
        return
    natural = fresh_symbols("eta", factorization.order, factorization.density.space)
    integrator = Integrator(natural, factorization.density.constants)
    branches = attempt(_SECONDS, lambda: integrator.branches(factorization.kernel(natural), support, Stratum()))
    if branches is not None:
        _integrable(Members(factorization, natural), integrator.strata.as_boolean([b.stratum for b in branches]))


def _integrable(members: Members, natural_space: sp.Basic) -> Space:
    """The declared parameters whose eta lies in the natural space."""
    condition = members.condition(natural_space)
    if condition is sp.true:
        return members.parameters
    constants = members.factorization.density.constants
    if condition.has(sp.Eq):  # Bounds alone would lose the members on a face.
        closure = sp.Or(*(case for case in sp.Or.make_args(condition) if not case.has(sp.Eq)))
        closure = closure.replace(sp.Lt, sp.Le).replace(sp.Gt, sp.Ge)
        parameters = narrowed(members.parameters, sp.true if closure is sp.false else closure, constants) + Space(
            (), condition
        )
    else:
        parameters = narrowed(members.parameters, condition, constants)
    if condition is sp.false or not Region(constants + parameters).typical:
        raise InvalidDensity(
            f"The density is not integrable for any value of its parameters: that takes {natural_space}, where "
            + ", ".join(f"{symbol} = {value}" for symbol, value in members.eta.items())
            + "."
        )
    return parameters


def _with_normalizer(derivation: Derivation, members: Members) -> Derivation:
    """B is the density's own normalizer if that is right, and otherwise A at eta(theta)."""
    factorization, region = derivation.factorization, members.region
    B = members.rewritten(derivation.A)
    if derivation.closed_form:
        normalized = region.agree(B, factorization.offset)
    elif factorization.offset == 0 and factorization.kind == "full":
        normalized = False  # A is strictly convex, so it is not zero on an open set.
    else:
        values = [(compiled(B)(at), at) for at in region.typical[:3]]
        if not any(value.is_finite() for value, _ in values):
            raise Undecided("The integral of the density has no known closed form, and quadrature did not settle.")
        normalized = all(
            close(value, compiled(factorization.offset)(at), 9) for value, at in values if value.is_finite()
        )
    if not normalized:
        return replace(derivation, B=B, log_mass=tidy(B - factorization.offset, region))
    own_is_plain = not isinstance(B, sp.Piecewise) and not factorization.offset.has(sp.Abs)
    return replace(derivation, B=factorization.offset if own_is_plain or not derivation.closed_form else B)
