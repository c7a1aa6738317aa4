"""A for a family of arrays: integrate the variables out one at a time, then check the result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain, count, islice

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from symfam.algebra.arrays.bilinear import paired
from symfam.algebra.arrays.calculus import gradient
from symfam.algebra.arrays.charts import Point, place, take
from symfam.algebra.arrays.conditions import Above, AtLeast, Definite
from symfam.algebra.arrays.domains import dimensions, size_of
from symfam.algebra.arrays.expansion import expand, simplified
from symfam.algebra.arrays.nodes import ArraySymbol, Node, Vec
from symfam.algebra.arrays.numeric import evaluate, log_and_sign, scalar
from symfam.algebra.arrays.resizing import resized
from symfam.algebra.arrays.rules import like, substitute
from symfam.algebra.arrays.shadows import polished
from symfam.algebra.arrays.solving import Solution, entrywise_solution, solutions
from symfam.algebra.arrays.special import Special
from symfam.algebra.domains import Space
from symfam.algebra.steps import Step
from symfam.algebra.strata import Stratum
from symfam.errors import InputError, InvalidDensity, Undecided
from symfam.factoring.blocks.records import BlockFactorization
from symfam.factoring.blocks.separation import block_size
from symfam.factoring.blocks.trials import Trial, generic_trials
from symfam.partition.blocks.changes import changes
from symfam.partition.blocks.check import check_integral
from symfam.partition.blocks.entries import by_entries
from symfam.partition.blocks.records import BlockDerivation, Link
from symfam.partition.blocks.table import ROWS, Integrand, definite, positive
from symfam.partition.records import Requirement

_CANDIDATES = 6
_SECONDS = 8.0


def partition_blocks(factorization: BlockFactorization) -> BlockDerivation:
    if factorization.general is None:
        return _derived(factorization)
    general, values = _derived(factorization.general[0]), factorization.general[1]
    fixed = replace(resized(general, values), factorization=factorization, general=general)
    # The numbers in the density normalize it at its own sizes, if at all.
    trials = generic_trials(replace(general.factorization.density, parameters=general.parameters))
    B, offset = (substitute(part, values) for part in (general.B, general.factorization.offset))
    if not _is_nonzero(B - offset) and all(agree(B, offset, trial.members(6)) for trial in trials):
        return replace(fixed, log_mass=sp.S.Zero, B=factorization.offset)
    return fixed


def _derived(factorization: BlockFactorization) -> BlockDerivation:
    density = factorization.density
    if not factorization.T:
        raise InputError("The parameters do not change the distribution, so there is no family to derive.")
    natural, kernel, links = _integrated(factorization)
    if links is None:
        raise Undecided("No closed form for A was found in symbolic dimension, and no other can be checked.")
    parameters = _integrable(factorization, natural, links)
    requirements = [Requirement(link.rule, c) for link in links for c in link.conditions if c is not sp.true]
    inside = sp.And(*(requirement.condition for requirement in requirements))
    A = links[-1].log_integral
    check_integral(factorization, natural, kernel, A, [gradient(A, eta) for eta in natural], inside)

    trials = generic_trials(replace(density, parameters=parameters))
    rule = dict(zip(natural, factorization.eta, strict=True))
    B = polished(substitute(A, rule), density.space)
    log_mass = simplified(B - factorization.offset)
    for members in (members_with(rule, trial) for trial in trials):
        if not agree(A, B, members):
            raise Undecided("A, rewritten in the parameters, failed its numerical check.")
    if log_mass == 0 or (
        not _is_nonzero(log_mass) and all(agree(A, factorization.offset, members_with(rule, trial)) for trial in trials)
    ):
        log_mass, B = sp.S.Zero, factorization.offset
    inverse = checked_solution([*zip(factorization.eta, natural, strict=True)], parameters.symbols, rule, trials)
    free = sp.Add(*(size_of(domain) for _, domain in parameters.entries))
    remaining = [kernel, *(link.log_integral for link in links)]
    return BlockDerivation(
        factorization=factorization,
        natural=natural,
        generic_A=A,
        faces=(),
        natural_space=inside,
        requirements=tuple(requirements),
        regular=not inside.has(AtLeast, sp.Ge, sp.Le),
        method="table",
        steps=tuple(
            Step(k.rule, before, k.log_integral, sp.And(*k.conditions))
            for k, before in zip(links, remaining, strict=False)
        ),
        chain=(),
        B=B,
        log_mass=log_mass,
        parameters=parameters,
        inverse=tuple(inverse.values()) if inverse else None,
        identifiable=True if inverse else None if sp.expand(free - factorization.rank) == 0 else False,
        constraints=(),
        interior=Stratum(),
        links=links,
    )


def _is_nonzero(log_mass: sp.Expr) -> bool:
    """Whether a function of whole numbers alone is not zero, if only by less than floats can tell."""
    log_mass = simplified(log_mass)
    if log_mass.has(Node, ArraySymbol) or not all(symbol.is_integer for symbol in log_mass.free_symbols):
        return False
    value = log_mass.xreplace(dict.fromkeys(log_mass.free_symbols, sp.Integer(11))).evalf(20)
    return bool(value.is_Float and abs(value) > 1e-50)


def require_integrable(factorization: BlockFactorization) -> None:
    """Raise `InvalidDensity` if the table shows that no member has a finite integral."""
    factorization = factorization.general[0] if factorization.general else factorization
    try:
        natural, _, links = _integrated(factorization)
        if links is not None:
            _integrable(factorization, natural, links)
    except Undecided:
        return


def _integrated(factorization: BlockFactorization) -> tuple[tuple[sp.Symbol, ...], sp.Expr, tuple[Link, ...] | None]:
    density = factorization.density
    taken = {symbol.name for symbol in density.space.symbols}
    numbers = [str(k + 1) * (len(factorization.T) > 1) for k in range(len(factorization.T))]
    stem = next(stem for stem in ("eta" + "_" * k for k in count()) if taken.isdisjoint(stem + n for n in numbers))
    natural = tuple(like(stem + n, statistic) for n, statistic in zip(numbers, factorization.T, strict=True))
    kernel = factorization.log_h + paired(dict(zip(factorization.T, natural, strict=True)))
    # A block that the support constrains has no symbol with just its free coordinates.
    blocks = zip(factorization.T, natural, factorization.sizes, strict=True)
    irregular = factorization.support.condition is not sp.true
    if irregular or not natural or any(T.has(Vec) or sp.expand(block_size(eta) - size) != 0 for T, eta, size in blocks):
        return natural, kernel, None
    return natural, kernel, next(_eliminations(expand(kernel), factorization.support, density.constants), None)


def _eliminations(
    kernel: sp.Expr, variables: Space, constants: Space, changed: bool = False
) -> Iterator[tuple[Link, ...]]:
    """The ways through the table. A variable may go once no other's domain names it."""
    if not variables.entries:
        yield ()
    for link in _next_links(kernel, variables, constants, changed):
        rest = variables.only(set(variables.symbols) - {link.variable}) + link.new
        if sp.false in link.conditions:
            yield (link,)
        elif not sp.Tuple(*link.conditions).has(*rest.symbols):
            link = replace(link, log_integral=simplified(link.log_integral))
            for later in _eliminations(link.log_integral, rest, constants, changed or link.law == "change"):
                yield (link, *later)


def _next_links(kernel: sp.Expr, variables: Space, constants: Space, changed: bool) -> Iterator[Link]:
    integrands = [
        Integrand(kernel, x, constants + variables) for x in variables.symbols if x not in variables.free_symbols
    ]
    yield from filter(None, (row(integrand) for row in ROWS for integrand in integrands))
    yield from filter(None, (by_entries(integrand, frozenset(constants.symbols)) for integrand in integrands))
    for integrand in () if changed else integrands:
        yield from changes(integrand)


def _integrable(factorization: BlockFactorization, natural: Sequence[sp.Symbol], links: Sequence[Link]) -> Space:
    """The declared parameter space, with those conditions of the natural space that cut something off it."""
    density, rule = factorization.density, dict(zip(natural, factorization.eta, strict=True))
    space = density.parameters
    conditions = [_in_parameters(c, rule, density.space) for link in links for c in link.conditions]
    conditions = [condition for condition in dict.fromkeys(conditions) if condition is not sp.true]
    if sp.false in conditions:
        raise InvalidDensity("The density has no finite integral for any value of its parameters.")
    sizes = dimensions(density.space)
    for fixed in (c for c in conditions if isinstance(c, Definite) and c.free_symbols <= set(sizes)):
        if not any(scalar(fixed, dict.fromkeys(sizes, float(size))) for size in range(3, 40)):
            raise InvalidDensity(f"The density has no finite integral, since it is not true that {fixed}.")
    cutting, reached = set(), False
    for trial in generic_trials(density):
        spread = [trial.coordinates(space, 50, k, centre, 1) for k, centre in enumerate((0, 1.5, -1.5, 4, -4))]
        points = place(space, np.concatenate(spread), trial.constants)[0]
        truths = [scalar(condition, points) for condition in conditions]
        cutting |= {condition for condition, truth in zip(conditions, truths, strict=True) if not truth.all()}
        signs = log_and_sign(density.expression, points | take(trial.variables(1), 0))[1]
        integrable = reduce(np.logical_and, truths, np.ones(signs.shape, bool))
        reached |= bool(integrable.any())
        if (integrable & (signs < 0)).any():
            fault = InputError if density.undeclared else InvalidDensity
            raise fault("The density is negative for some values of its parameters. Give them domains without those.")
    if not reached:
        raise Undecided(
            f"No member was found with a finite integral, which takes {' and '.join(map(str, conditions))}."
        )
    return replace(space, condition=sp.And(space.condition, *cutting))


def _in_parameters(condition: Boolean, rule: Solution, space: Space) -> Boolean:
    if not condition.args:
        return condition
    if isinstance(condition, Definite):
        return definite(simplified(substitute(condition.args[0], rule)))
    if type(condition) not in (Above, sp.Gt, sp.Lt):
        return substitute(condition, rule)
    above, below = condition.args[:: -1 if isinstance(condition, sp.Lt) else 1]
    return positive(polished(substitute(above - below, rule), space))


def members_with(rule: Solution, trial: Trial) -> Point:
    """Some members, with the values of further symbols at them."""
    members = trial.members(24)
    return members | {symbol: evaluate(value, members) for symbol, value in rule.items()}


def agree(first: sp.Expr, second: sp.Expr, point: Point, tolerance: float = 1e-10) -> bool:
    """At every member where the first has a value in floats."""
    one, other = np.broadcast_arrays(evaluate(first, point), evaluate(second, point))
    scale = 10 + np.abs(one).max((-2, -1), keepdims=True)
    close = np.abs(np.where(np.isfinite(scale), one, 0) - np.where(np.isfinite(scale), other, 0)) <= tolerance * scale
    return bool(np.isfinite(scale).mean() > 0.5 and (close | np.isnan(scale)).all())


def checked_solution(
    equations: Sequence[tuple[sp.Expr, sp.Expr]], unknowns: Sequence[sp.Symbol], rule: Solution, trials: Sequence[Trial]
) -> Solution | None:
    """The solution that gives back the members it started from. `rule` has the other symbols in the parameters."""
    moving = sp.Tuple(*(left for left, _ in equations)).atoms(sp.polygamma, Special, sp.besseli)
    if sp.Tuple(*moving).has(*unknowns):  # No rule undoes these.
        return None
    points = [members_with(rule, trial) for trial in trials]

    def holds(found: Solution) -> bool:
        return all(agree(unknown, value, point, 1e-7) for point in points for unknown, value in found.items())

    peeled = islice(solutions(equations, unknowns), _CANDIDATES)
    candidates = chain(peeled, entrywise_solution(equations, unknowns, trials[0].density.space))
    return next(filter(holds, candidates), None)
