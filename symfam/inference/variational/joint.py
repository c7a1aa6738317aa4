"""A joint density of latent variables and data, split into what counts once and what counts for each observation."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from symfam.algebra.domains import Space, symbol_on
from symfam.algebra.matrix.domains import ArrayDomain, Entrywise, has_arrays
from symfam.algebra.matrix.expansion import expand
from symfam.algebra.matrix.nodes import Node, Total
from symfam.algebra.matrix.single_entry import split_array_log
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import enumerate_points
from symfam.algebra.rewrite.cases import resolve
from symfam.algebra.rewrite.forms import ONE, linear_form
from symfam.algebra.rewrite.logarithms import exponential
from symfam.algebra.rewrite.tidy import tidy
from symfam.constructions.derived import Derived, derived, of_statistics
from symfam.constructions.restating import find
from symfam.engine.factoring.separation import Setting, separate
from symfam.engine.partition.one_variable import log_sum
from symfam.errors import InputError, InvalidDensity, NotConjugate, NotExponential
from symfam.reading import read
from symfam.reading.declarations import declare
from symfam.records.density import Density

MOST_VALUES = 64


@dataclass(frozen=True)
class Joint:
    """`likelihood` is the density for one observation, as a family with the latent variables for its parameters.

    Of its logarithm, `shared` counts once, and the rest for each observation. So does each `local` variable,
    and each constant in `covariates`.
    """

    likelihood: Derived
    shared: sp.Expr
    local: tuple[sp.Symbol, ...]
    covariates: tuple[sp.Symbol, ...]

    @property
    def density(self) -> Density:
        return self.likelihood.factorization.density


def read_joint(
    joint: Any, latent: Any, observed: Any, constants: Any, local: Iterable[Any] | str, timeout: float | None
) -> Joint:
    density = _stated(joint, latent, observed, constants)
    shared = None
    if has_arrays(density.space):
        density, shared, local = _for_one(density)
    named = [
        find(name, (density.parameters + density.constants).symbols, "latent variable or constant")
        for name in ([local] if isinstance(local, str | sp.Symbol) else local)
    ]
    copied = tuple(z for z in named if z in density.parameters.symbols)
    likelihood = _likelihood(density, timeout)
    if shared is None:
        # What is left when an observation and its own latent variables are integrated out is the prior of the others.
        shared = likelihood.derivation.log_mass
        for z in reversed(copied):
            shared = _integrated(shared, z, density, timeout)
    return Joint(likelihood, shared, copied, tuple(c for c in named if c not in copied))


def _stated(joint: Any, latent: Any, observed: Any, constants: Any) -> Density:
    """The joint density, with the data for its variables and the latent variables for its parameters."""
    hidden = {declaration.name for declaration in declare(latent, "variable")}
    if not hidden or not declare(observed, "variable"):
        raise InputError('Give the latent and the observed variables, each with its domain: {"mu": "(-oo, oo)"}.')
    found = read(joint, [latent, observed], None, constants)
    if found.undeclared:
        name = found.undeclared[0]
        raise InputError(f'{name} is not declared. If it is known, give its domain: constants={{"{name}": "(0, oo)"}}.')
    z = [symbol for symbol in found.variables.symbols if symbol.name in hidden]
    if tied := sorted(map(str, found.variables.free_symbols & set(z))):
        raise NotConjugate(
            f"{tied[0]} is not conditionally conjugate: a bound or a condition of a domain names it.", tied[:1]
        )
    return replace(
        found,
        variables=found.variables.only(set(found.variables.symbols) - set(z)),
        parameters=found.variables.only(z),
        constants=found.constants + found.parameters,
    )


def _for_one(density: Density) -> tuple[Density, sp.Expr, list[sp.Symbol]]:
    """The density for one observation, from that of whole vectors, with its shared part and its local variables.

    Each sum over the entries, and each multiple of the size, gives one term.
    """
    refusal = InputError(
        "The data, and any local variables, must be vectors of one symbolic size n, which enter through sums or "
        "products over their entries. Other arrays are not supported: state the density for one observation."
    )
    vectors = {s: domain for s, domain in density.space.entries if isinstance(domain, ArrayDomain)}
    shapes = {domain.shape if isinstance(domain, Entrywise) else None for domain in vectors.values()}
    (n, columns), *others = (shape or (ONE, ONE) for shape in shapes)
    if others or columns != 1 or not n.is_Symbol or not set(density.variables.symbols) <= vectors.keys():
        raise refusal
    entries = {s: symbol_on(s.name, domain.entry) for s, domain in vectors.items()}  # type: ignore[union-attr]
    shared, each = [], []
    for term in sp.Add.make_args(sp.expand_mul(expand(split_array_log(density.expression, density.space)))):
        weight, repeated = term.as_independent(n, *vectors, as_Add=False)
        if repeated == 1:
            shared.append(weight)
        elif repeated == n or (type(repeated) is Total and not repeated.args[0].has(Node, n)):
            each.append(weight if repeated == n else weight * repeated.args[0].xreplace(entries))
        else:
            raise refusal

    def scalars(space: Space) -> Space:
        kept = ((entries.get(s, s), getattr(domain, "entry", domain)) for s, domain in space.entries if s != n)
        return Space(tuple(kept), space.condition)

    one = replace(
        density,
        expression=exponential(sp.Add(*shared, *each)),
        variables=scalars(density.variables),
        parameters=scalars(density.parameters),
        constants=scalars(density.constants),
        public=tuple(pair for pair in density.public if pair[0] not in vectors),
    )
    return one, sp.Add(*shared), [entries[z] for z in vectors if z not in density.variables.symbols]


def _likelihood(density: Density, timeout: float | None) -> Derived:
    latent = density.parameters.symbols
    try:
        family = derived(density, timeout)
    except InvalidDensity as refusal:
        if not density.variables.symbols[1:]:
            raise
        raise InvalidDensity(
            f"{refusal} If one of the data is a covariate, make it a constant and name it in `local`."
        ) from None
    except NotExponential as refusal:
        moving = refusal.verdict.kind == "support-varies"
        parts = [] if moving else list(separate(Setting(density, density.variables)).mixed)
        parts = parts or [
            step
            for step in density.expression.atoms(sp.Piecewise, sp.Heaviside)
            if step.has(*density.variables.symbols)
        ]
        raise not_conjugate(sp.Tuple(*parts), latent, refusal.verdict.reason) from None
    if (integrable := family.derivation.parameters) != density.parameters:
        raise InputError(
            f"The density can be integrated over the data only where {integrable.as_boolean()}. Declare those domains."
        )
    return family


def not_conjugate(part: sp.Basic, latent: Sequence[sp.Symbol], reason: str) -> NotConjugate:
    """The error that names the latent variables of this part of the density."""
    names = [z.name for z in latent if part.has(z)] or [z.name for z in latent]
    return NotConjugate(
        f"{' and '.join(names)} {'are' if names[1:] else 'is'} not conditionally conjugate. {reason}", names
    )


def closed_family(
    z: sp.Symbol, T: Sequence[sp.Expr], log_h: sp.Expr, density: Density, timeout: float | None
) -> Derived:
    """The full family of a latent variable with these statistics, which must have a closed form."""
    domain = density.parameters[z]
    used = sp.Tuple(*T, log_h, *domain.bounds).free_symbols
    constants = density.constants.only(used | density.constants.only(used).free_symbols)
    family = of_statistics(list(T), {z: domain}, exponential(log_h), dict(constants.entries), f"factor of {z}", timeout)
    if not family.derivation.closed_form:
        kernel = family.stated.expression
        reason = f"Its complete conditional has the form {kernel}, whose normalizer has no known closed form."
        raise not_conjugate(z, [z], reason)
    return family


def _integrated(log_density: sp.Expr, z: sp.Symbol, density: Density, timeout: float | None) -> sp.Expr:
    region, latent = Region(density.constants + density.parameters), density.parameters.symbols
    if points := enumerate_points(density.parameters.only([z]), MOST_VALUES):
        return tidy(log_sum([resolve(log_density.xreplace(point), region) for point in points], region), region)
    form = linear_form(log_density, [z], region)
    rest = form.pop(ONE, sp.S.Zero)
    if any(atom.has(*set(latent) - {z}) for atom in form):
        raise not_conjugate(z, [z], f"Its prior, {exponential(log_density)}, is not an exponential family.")
    log_h = sp.Add(*(atom * form.pop(atom) for atom in list(form) if form[atom].is_number and len(form) > 1))
    family = closed_family(z, list(form) or [z], log_h, density, timeout)
    natural = dict(zip(family.derivation.natural, [*form.values()] or [0], strict=True))
    return tidy(rest + family.outgoing(family.derivation.A).xreplace(natural), region)
