"""A for a family of arrays: integrate the variables out one at a time, then check the result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

import sympy as sp
from sympy.core.function import Application
from sympy.logic.boolalg import Boolean

from symfam.algebra.claims import Unknown, accepted, presume, tentatively
from symfam.algebra.domains import Space
from symfam.algebra.matrix.bilinear import block_size, paired
from symfam.algebra.matrix.conditions import Above, AtLeast, Converges, Definite
from symfam.algebra.matrix.domains import Complex, Counts, PositiveDefinite, Symmetric, dimensions, free_coordinates
from symfam.algebra.matrix.expansion import expand, simplified, terms, vanishes
from symfam.algebra.matrix.nodes import Inv, LogDet, LogIntegral, Vec, shape_of
from symfam.algebra.matrix.numeric import scalar, size
from symfam.algebra.matrix.resizing import resized
from symfam.algebra.matrix.rules import eye, like, split, substitute
from symfam.algebra.matrix.signs import always
from symfam.algebra.matrix.single_entry import polished
from symfam.algebra.matrix.solving import Solution
from symfam.algebra.steps import Step, say
from symfam.engine.factoring.matrix.conventions import unsigned
from symfam.engine.factoring.matrix.evidence import agree, is_plain_in_sizes, is_zero, members_with
from symfam.engine.factoring.matrix.inverses import checked_solution, is_defined_everywhere
from symfam.engine.factoring.matrix.trials import generic_trials
from symfam.engine.factoring.matrix.validity import require_positive_members
from symfam.engine.partition.matrix.changes import changes
from symfam.engine.partition.matrix.check import check_integral, has_other_mass
from symfam.engine.partition.matrix.entries import by_entries
from symfam.engine.partition.matrix.reductions import reduced
from symfam.engine.partition.matrix.table import ROWS, Elimination, Integrand, definite, positive
from symfam.errors import InputError, InvalidDensity, Undecided
from symfam.records.density import Density
from symfam.records.derivation import ChangeOfVariable, Conditional, Derivation, Requirement
from symfam.records.factorization import Factorization


def partition_blocks(factorization: Factorization) -> Derivation:
    if factorization.general is None:
        return _derived(factorization)
    general, values = _derived(factorization.general[0]), factorization.general[1]
    fixed = replace(resized(general, values), factorization=factorization, general=general)
    if not general.closed_form:  # Numbers in the density may normalize it at its own sizes alone.
        return replace(fixed, maybe_normalized=general.maybe_normalized or _may_have_normalizer(factorization))
    # The numbers in the density normalize it at its own sizes, if at all.
    density = replace(general.factorization.density, parameters=general.parameters)
    if general.normalized or _is_normalized(substitute(general.log_mass, values), density):
        return replace(fixed, log_mass=sp.S.Zero, B=factorization.offset)
    return fixed


def _may_have_normalizer(factorization: Factorization) -> bool:
    """A is strictly convex, so it is not linear in parameters in which eta is."""
    symbols = factorization.density.parameters.symbols
    parts = (factorization.offset, *factorization.eta)
    linear = all(vanishes(substitute(part, {theta: -2 * theta for theta in symbols}) + 2 * part) for part in parts)
    return not linear


def _derived(factorization: Factorization) -> Derivation:
    density = factorization.density
    if not factorization.T:
        raise InputError("The parameters do not change the distribution, so there is no family to derive.")
    natural, kernel, links = _integrated(factorization)
    if links is None:
        return _unevaluated(factorization, natural, kernel)
    parameters = _integrable(factorization, natural, [c for link in links for c in link.conditions])
    requirements = [Requirement(link.rule, c) for link in links for c in link.conditions if c is not sp.true]
    inside = sp.And(*(requirement.condition for requirement in requirements))
    A = links[-1].log_integral
    family = replace(density, parameters=parameters)
    check_integral(factorization, family, natural, kernel, A, inside)

    trials = generic_trials(family)
    rule = dict(zip(natural, factorization.eta, strict=True))
    B = polished(substitute(A, rule), density.space)
    log_mass = simplified(B - factorization.offset)
    for members in (members_with(rule, trial) for trial in trials):
        if not agree(A, B, members):
            raise Undecided("A, rewritten in the parameters, failed its numerical check.")
    if _sums_to_one(factorization) or _is_normalized(log_mass, family):
        log_mass, B = sp.S.Zero, factorization.offset
    inverse = checked_solution([*zip(factorization.eta, natural, strict=True)], parameters.symbols, rule, trials)
    taken = list(zip(links, [kernel, *(link.log_integral for link in links)], strict=False))
    return Derivation(
        factorization=factorization,
        natural=natural,
        generic_A=A,
        natural_space=inside,
        requirements=tuple(requirements),
        regular=not inside.has(AtLeast, sp.Ge, sp.Le),
        method="elimination",
        steps=tuple(Step(k.rule, before, k.log_integral, sp.And(*k.conditions)) for k, before in taken),
        chain=tuple(Conditional(k.variable, before, k.law) for k, before in reversed(taken)),
        B=B,
        log_mass=log_mass,
        parameters=parameters,
        inverse=tuple(inverse.values()) if inverse else None,
        identifiable=_identifiable(inverse, rule, factorization.rank, family),
    )


def _unevaluated(factorization: Factorization, natural: tuple[sp.Symbol, ...], kernel: sp.Expr) -> Derivation:
    """A stays an integral. Its reduction, if there is one, also tells where it is finite."""
    A, rule = LogIntegral(kernel, *factorization.support.symbols), dict(zip(natural, factorization.eta, strict=True))
    found = reduced(factorization, natural, kernel)
    conditions, space = found.conditions if found else (), factorization.density.space
    inside = sp.And(*conditions) if found or _is_bounded(factorization) else Converges(A)
    if isinstance(inside, Converges):
        presume(say("the parameters as declared give a finite integral"))
    if found and found.interior and all(always(_in_parameters(c, rule, space), space) for c in found.interior):
        conditions = ()
    family = replace(factorization.density, parameters=_integrable(factorization, natural, conditions))
    symbols, B = family.parameters.symbols, substitute(A, rule)
    inverse = checked_solution([*zip(factorization.eta, natural, strict=True)], symbols, rule, generic_trials(family))
    scalars = found and found.reduction.scalars
    return Derivation(
        factorization=factorization,
        natural=natural,
        generic_A=A,
        natural_space=inside,
        requirements=(),
        regular=None if isinstance(inside, Converges) else scalars.derivation.regular if scalars else True,
        method="elimination",
        steps=(Step(found.rule if found else say("No rule reduces the integral of its exponential."), kernel, A),),
        chain=(),
        B=B,
        log_mass=B - factorization.offset,
        parameters=family.parameters,
        inverse=tuple(inverse.values()) if inverse else None,
        identifiable=_identifiable(inverse, rule, factorization.rank, family),
        reduction=found.reduction if found else None,
        maybe_normalized=_may_have_normalizer(factorization) and not has_other_mass(factorization.log_density, family),
    )


def _sums_to_one(factorization: Factorization) -> bool:
    """By the table, on the density itself. In eta, a sum of exponentials has lost one term to the others."""
    (x, domain), *others = factorization.support.entries
    if others or not isinstance(domain, Counts):
        return False
    integrand = Integrand(expand(factorization.log_density), x, factorization.density.space)
    return any(vanishes(link.log_integral) for row in ROWS if (link := row(integrand)))


def _is_normalized(log_mass: sp.Expr, family: Density) -> bool:
    if (answer := is_zero(log_mass, family)) == Unknown(supported=False):
        presume(say("the density as given does not integrate to one"))
    return accepted(answer, say("the density as given integrates to one"))


def _identifiable(inverse: Solution | None, rule: Solution, rank: sp.Expr, family: Density) -> bool | None:
    """True if the inverse has a value at every member, and False if a sign is lost or parameters are to spare."""
    if unsigned([*rule.values()], family.parameters):
        return False
    if inverse:
        return is_defined_everywhere(inverse, rule, family.space) or None
    spare = free_coordinates(family.parameters) - rank
    return False if any(size(spare, trial.constants) > 0 for trial in generic_trials(family)) else None


def require_integrable(factorization: Factorization) -> None:
    """Raise `InvalidDensity` if the table shows that no member has a finite integral."""
    factorization = factorization.general[0] if factorization.general else factorization

    def members() -> Space | None:
        natural, _, links = _integrated(factorization)
        conditions = [condition for link in links or () for condition in link.conditions]
        return None if links is None else _integrable(factorization, natural, conditions)

    with suppress(Undecided):
        if tentatively(members) or _is_bounded(factorization):
            return
    presume(say("some member has a finite integral"))


def _is_bounded(factorization: Factorization) -> bool:
    """Whether the support is finite, or the kernel a polynomial on a support of finite extent."""
    kernel, domains = sp.Tuple(factorization.log_h, *factorization.T), [d for _, d in factorization.support.entries]
    calls = (call for call in kernel.atoms(Application, Inv, LogDet) if not isinstance(call, sp.conjugate))
    powers = (power for power in kernel.atoms(sp.Pow) if not (power.exp.is_Integer and power.exp > 0))
    if any(
        isinstance(d, Complex | PositiveDefinite | Symmetric) or sp.Tuple(*d.bounds).has(sp.oo, -sp.oo) for d in domains
    ):
        return False
    finite = all(domain.discrete for domain in domains)
    return finite or not any(part.has(*factorization.support.symbols) for part in (*calls, *powers))


def _integrated(factorization: Factorization) -> tuple[tuple[sp.Symbol, ...], sp.Expr, tuple[Elimination, ...] | None]:
    density = factorization.density
    taken = {symbol.name for symbol in density.space.symbols}
    numbers = [str(k + 1) * (len(factorization.T) > 1) for k in range(len(factorization.T))]
    stem = next(stem for stem in ("eta" + "_" * k for k in count()) if taken.isdisjoint(stem + n for n in numbers))
    natural = tuple(like(stem + n, statistic) for n, statistic in zip(numbers, factorization.T, strict=True))
    kernel = factorization.log_h + paired(dict(zip(factorization.T, natural, strict=True)))
    # The table knows neither a block that the support constrains, nor the symmetries of a Kronecker product.
    irregular = factorization.support.condition is not sp.true or factorization.constrained
    blocks = zip(factorization.T, natural, strict=True)
    if (
        irregular
        or not natural
        or any(T.has(Vec) or sp.expand(block_size(eta) - block_size(T)) != 0 for T, eta in blocks)
    ):
        return natural, kernel, None
    ways = _eliminations(expand(kernel), factorization.support, density.constants, density.space.symbols)
    return natural, kernel, next(ways, None)


def _eliminations(
    kernel: sp.Expr, variables: Space, constants: Space, declared: Sequence[sp.Symbol] = (), changed: bool = False
) -> Iterator[tuple[Elimination, ...]]:
    """The ways through the table. A variable may go once no other's domain names it."""
    if not variables.entries:
        yield ()
    for link in _next_links(kernel, variables, constants, declared, changed):
        new = link.law.new if isinstance(link.law, ChangeOfVariable) else Space()
        rest = variables.only(set(variables.symbols) - {link.variable}) + new
        if sp.false in link.conditions:
            yield (link,)
        elif not sp.Tuple(*link.conditions).has(*rest.symbols):
            link = replace(link, log_integral=simplified(link.log_integral))
            for later in _eliminations(link.log_integral, rest, constants, declared, changed or bool(new.entries)):
                yield (link, *later)


def _next_links(
    kernel: sp.Expr, variables: Space, constants: Space, declared: Sequence[sp.Symbol], changed: bool
) -> Iterator[Elimination]:
    free = (x for x in variables.symbols if x not in variables.free_symbols)
    integrands = [Integrand(kernel, x, constants + variables, declared) for x in free]
    yield from filter(None, (row(integrand) for row in ROWS for integrand in integrands))
    yield from filter(None, (by_entries(integrand, frozenset(constants.symbols)) for integrand in integrands))
    for integrand in () if changed else integrands:
        yield from changes(integrand)


def _integrable(factorization: Factorization, natural: Sequence[sp.Symbol], stated: Sequence[Boolean]) -> Space:
    """The declared parameter space, with those conditions of the natural space that it is not proved to meet."""
    density, rule = factorization.density, dict(zip(natural, factorization.eta, strict=True))
    space = density.parameters
    conditions = [_in_parameters(c, rule, density.space) for c in stated]
    conditions = [condition for condition in dict.fromkeys(conditions) if condition is not sp.true]
    if sp.false in conditions:
        raise InvalidDensity("The density has no finite integral for any value of its parameters.")
    sizes = dimensions(density.space)
    for fixed in (c for c in conditions if isinstance(c, Definite) and c.free_symbols <= set(sizes)):
        # Rounding gives an eigenvalue of zero either sign. Small whole numbers make none that is merely so small.
        clearly = Definite(fixed.args[0] - eye(shape_of(fixed.args[0])[0]) / 10**11)
        if not any(scalar(clearly, dict.fromkeys(sizes, float(n))) for n in range(3, 40)):
            numbers = (part for n in fixed.atoms(sp.Number) for part in n.as_numer_denom())
            if not is_plain_in_sizes(fixed, density.space) or any(abs(n) > 10 for n in numbers):
                break
            raise InvalidDensity(f"The density has no finite integral at any size from 3 to 39: it takes that {fixed}.")
    cutting = [condition for condition in conditions if not always(condition, density.space)]
    family = replace(density, parameters=replace(space, condition=sp.And(space.condition, *cutting)))
    trials = generic_trials(family)
    centres = list(enumerate((0, 1.5, -1.5, 4, -4)))
    if not any(len(t.coordinates(family.parameters, 50, k, centre, 1)) for t in trials for k, centre in centres):
        raise Undecided(
            f"No member was found with a finite integral, which takes {' and '.join(map(str, conditions))}."
        )
    require_positive_members(family, trials)
    return family.parameters


def _in_parameters(condition: Boolean, rule: Solution, space: Space) -> Boolean:
    if not condition.args:
        return condition
    if isinstance(condition, Definite):
        parts = terms(simplified(substitute(condition.args[0], rule)))
        common = set.intersection(*(set(sp.Mul.make_args(split(part)[0])) for part in parts)) if parts else set()
        scale = sp.Mul(*(factor for factor in common if factor.is_positive))
        return definite(sp.Add(*(part / scale for part in parts)))
    if type(condition) not in (Above, sp.Gt, sp.Lt):
        return substitute(condition, rule)
    above, below = condition.args[:: -1 if isinstance(condition, sp.Lt) else 1]
    return positive(polished(substitute(above - below, rule), space))
