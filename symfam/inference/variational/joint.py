"""A joint density of latent variables and data, as the log-density of a whole sample in index notation."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from symfam.algebra.domains import Integers, Space, symbol_on
from symfam.algebra.matrix.domains import has_arrays
from symfam.algebra.matrix.single_entry import split_array_log
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import enumerate_points
from symfam.algebra.rewrite.cases import resolve
from symfam.algebra.rewrite.forms import ONE, linear_form
from symfam.algebra.rewrite.logarithms import exponential
from symfam.algebra.rewrite.tidy import tidy
from symfam.constructions.derived import Derived, derived
from symfam.constructions.restating import find, names_in, unused
from symfam.engine.factoring.separation import Setting, separate
from symfam.engine.partition.one_variable import log_sum
from symfam.errors import InputError, InvalidDensity, NotConjugate, NotExponential, Undecided
from symfam.inference.indexed.arrays import Arrays, Chosen, Variable, selected
from symfam.inference.indexed.nodes import Entry, Index, over, rewritten
from symfam.inference.variational.laws import ScalarFactorLaw
from symfam.inference.variational.notation import read_with_copies
from symfam.inference.variational.prior import Integration
from symfam.inference.variational.separation import MOST_VALUES, not_conjugate
from symfam.reading.declarations import declare
from symfam.records.density import Density

# Data whose first axis has one of these sizes are a whole sample.
_SAMPLE_SIZES = ("n", "N")


@dataclass(frozen=True)
class Joint:
    """`density` is as stated, with the data for its variables and the latent variables for its parameters.

    `log_density` is that of `count` observations. Unless the statement was `whole`, of a whole sample, the `variables`
    that each observation has got a first axis for them; if the prior could not be told from the likelihood, there can
    be only one, for the reason in `single`. A model of scalars has its `likelihood` as a family.
    """

    density: Density
    variables: dict[sp.Symbol, Variable]
    log_density: sp.Expr
    count: sp.Symbol
    whole: bool = False
    single: str = ""
    likelihood: Derived | None = None

    def is_local(self, symbol: sp.Symbol) -> bool:
        return self.variables[symbol].shape[:1] == (self.count,)

    @property
    def known(self) -> Space:
        counted = Space(() if self.whole else ((self.count, Integers(ONE)),))
        return self.density.constants + counted


def read_joint(
    joint: Any, latent: Any, observed: Any, constants: Any, local: Iterable[Any] | str, timeout: float | None
) -> Joint:
    density, arrays = _stated(joint, latent, observed, constants)
    names = [local] if isinstance(local, str | sp.Symbol) else local
    named = [
        find(name, (density.parameters + density.constants).symbols, "latent variable or constant") for name in names
    ]
    data, hidden = density.variables.symbols, density.parameters.symbols
    each = {*data, *named}
    moving = [*each, *hidden]
    likelihood = None if has_arrays(density.space) else _likelihood(density, timeout)
    if likelihood:
        stated = resolve(likelihood.factorization.log_density, Region(density.space))
    else:
        stated = split_array_log(density.expression, arrays.whole_space)
    log_density = arrays.in_entries(stated, moving)

    first = (*arrays.variables[data[0]].shape, ONE)[0]
    if not named and first.is_Symbol and first.name in _SAMPLE_SIZES:
        return Joint(density, arrays.variables, _linear_in_choices(log_density, density, arrays), first, whole=True)

    own, common = (
        sp.Add(*part) for part in sp.sift(sp.Add.make_args(log_density), lambda t: t.has(*each), binary=True)
    )
    _refuse_a_power(density, each)
    copied, single = [z for z in hidden if z in each], ""
    if likelihood:
        mass = arrays.in_entries(_scalar_mass(likelihood, copied, rewritten(common, lambda e: e.array)), moving)
    else:
        try:
            mass = Integration(arrays, moving).log_mass(
                own, [arrays.variables[s] for s in data], [arrays.variables[z] for z in copied]
            )
        except Undecided as doubt:
            mass, single = sp.S.Zero, str(doubt)
    # A normalizer that was left out of the likelihood may differ between the observations.
    left_out, mass = (
        sp.Add(*part) for part in sp.sift(sp.Add.make_args(sp.expand_mul(mass)), lambda t: t.has(*each), binary=True)
    )
    if left_out.has(*hidden):
        raise cannot_be_local(min(each & left_out.free_symbols, key=str), next(z for z in hidden if left_out.has(z)))
    _refuse_a_new_factor(mass, log_density, density)

    count = symbol_on(unused("N", names_in(density.space), "_1"), Integers(ONE))
    n, one = Index(count), _linear_in_choices(own - mass, density, arrays)
    one = rewritten(one, lambda entry: Entry(entry.array, n, *entry.subscripts) if entry.array.has(*each) else entry)
    variables = {s: replace(v, copies=(count, *v.copies)) if s in each else v for s, v in arrays.variables.items()}
    log_density = _linear_in_choices(common + mass, density, arrays) + over(one, n)
    return Joint(density, variables, log_density, count, False, single, likelihood)


def _refuse_a_power(density: Density, each: set[sp.Symbol]) -> None:
    """A tempered likelihood is also some other likelihood times some other prior. Only its brackets tell which."""
    hidden, data = density.parameters.symbols, density.variables.symbols
    tying = [factor for factor in sp.Mul.make_args(density.expression) if factor.has(*data) and factor.has(*hidden)]
    if len(tying) == 1 and tying[0].is_Pow and not tying[0].exp.has(*data, *hidden):
        inside = sp.Mul.make_args(tying[0].base)
        if any(factor.has(*hidden) and not factor.has(*each) for factor in inside):
            raise _not_normalized(f"The likelihood is raised to the power {tying[0].exp}, and so is not normalized.")


def _refuse_a_new_factor(mass: sp.Expr, log_density: sp.Expr, density: Density) -> None:
    """A prior may cancel a normalizer that is a power of the distance to a bound, but hardly any other."""
    written = {sp.expand(power.args[0]) for power in log_density.atoms(sp.log)}
    for base in sp.ordered(power.args[0] for power in mass.atoms(sp.log)):
        if not base.is_Add or sp.expand(base) in written:
            continue
        scalars = [(Entry(z), domain) for z, domain in density.parameters.entries if base.has(Entry(z))]
        ends = (base.xreplace({z: end}) for z, domain in scalars for end in domain.bounds)
        if scalars and not any(end.is_zero for end in ends):
            raise _not_normalized(
                f"The likelihood is not normalized: its total has a power of {rewritten(base, lambda e: e.array)}, "
                "which the joint lacks."
            )


def _not_normalized(reason: str) -> InputError:
    return InputError(
        f"{reason} So the prior cannot be told from it. State the joint for the whole sample instead, with data of "
        "size N along their first axis."
    )


def cannot_be_local(constant: sp.Symbol, shared: object) -> InputError:
    return InputError(
        f"{constant} cannot be local: the prior or the statistics of {shared}, which all observations share, "
        "depend on it."
    )


def _linear_in_choices(expr: sp.Expr, density: Density, arrays: Arrays) -> sp.Expr:
    choosing = {place.args[0].array for place in expr.atoms(Chosen)}
    for symbol, variable in arrays.variables.items():
        if variable.is_one_hot and (symbol in density.parameters.symbols or symbol in choosing):
            expr = selected(expr, variable)
    if expr.has(Chosen):
        raise InputError("A factor is picked by several rows of one array at once. Write one factor for each row.")
    return expr


def _stated(joint: Any, latent: Any, observed: Any, constants: Any) -> tuple[Density, Arrays]:
    """The joint density, with the data for its variables and the latent variables for its parameters."""
    hidden = {declaration.name for declaration in declare(latent, "variable")}
    if not hidden or not declare(observed, "variable"):
        raise InputError('Give the latent and the observed variables, each with its domain: {"mu": "(-oo, oo)"}.')
    found, arrays = read_with_copies(joint, [latent, observed], constants)
    if found.undeclared:
        name = found.undeclared[0]
        raise InputError(f'{name} is not declared. If it is known, give its domain: constants={{"{name}": "(0, oo)"}}.')
    if complex_ones := [symbol for symbol in found.space.symbols if not symbol.is_real]:
        raise InputError(f"{complex_ones[0]} is complex. State the model in its real and imaginary parts.")
    z = [symbol for symbol in found.variables.symbols if symbol.name in hidden]
    if tied := sorted(map(str, found.variables.free_symbols & set(z))):
        raise NotConjugate(
            f"{tied[0]} is not conditionally conjugate: a bound or a condition of a domain names it.", tied[:1]
        )
    density = replace(
        found,
        variables=found.variables.only(set(found.variables.symbols) - set(z)),
        parameters=found.variables.only(z),
        constants=found.constants + found.parameters,
    )
    return density, arrays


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


def _scalar_mass(likelihood: Derived, local: Sequence[sp.Symbol], common: sp.Expr) -> sp.Expr:
    """What is left of the log-density, beside `common`, once an observation and its variables are integrated out."""
    density, left = likelihood.factorization.density, likelihood.derivation.log_mass
    if unknown := left.atoms(sp.Integral, sp.Sum):
        reason = "The likelihood's normalizer has no known closed form."
        raise not_conjugate(sp.Tuple(*unknown), density.parameters.symbols, reason)
    for z in reversed(local):
        left = _integrated(left, z, density, likelihood.timeout)
    region = Region(density.constants + density.parameters)
    form = linear_form(resolve(left - common, region), density.parameters.symbols, region)
    return sp.Add(*(atom * weight for atom, weight in form.items() if not region.vanishes(weight)))


def _integrated(log_density: sp.Expr, z: sp.Symbol, density: Density, timeout: float | None) -> sp.Expr:
    region, latent = Region(density.constants + density.parameters), density.parameters.symbols
    if points := enumerate_points(density.parameters.only([z]), MOST_VALUES):
        return tidy(log_sum([resolve(log_density.xreplace(point), region) for point in points], region), region)
    form = linear_form(log_density, [z], region)
    rest = form.pop(ONE, sp.S.Zero)
    if any(atom.has(*set(latent) - {z}) for atom in form):
        raise not_conjugate(z, [z], f"Its prior, {exponential(log_density)}, is not an exponential family.")
    log_h = sp.Add(*(atom * form.pop(atom) for atom in list(form) if form[atom].is_number and len(form) > 1))
    law = ScalarFactorLaw(density.parameters.only([z]), list(form) or [z], log_h, density.constants, timeout)
    return tidy(rest + law.A.xreplace(dict(zip(law.natural, [*form.values()] or [0], strict=True))), region)
