"""The argument of this stage, from top to bottom."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import combinations

import sympy as sp

from symfam.algebra.claims import presume, tentatively
from symfam.algebra.domains import Space
from symfam.algebra.evaluate.precision import precisely
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import enumerate_points, is_finite, sample_points
from symfam.algebra.rewrite.forms import total
from symfam.algebra.rewrite.logarithms import exponential
from symfam.algebra.rewrite.written import log_as_written
from symfam.algebra.steps import Statement, Step, say
from symfam.engine.factoring.integrability import require_some_integrable
from symfam.engine.factoring.lone_members import lone_movement
from symfam.engine.factoring.minimal import minimal
from symfam.engine.factoring.order import Growing, Infinite, find_order
from symfam.engine.factoring.parameters import with_domains
from symfam.engine.factoring.point_masses import refuse_point_masses
from symfam.engine.factoring.remainder import deciding_constants
from symfam.engine.factoring.separation import Setting, separate
from symfam.engine.factoring.support import fixed_support, movement, positive_part
from symfam.engine.factoring.switch_points import steps_with_middles
from symfam.engine.factoring.upper_negation import with_upper_negation
from symfam.engine.factoring.validity import refuse_plain_faults, require_nonnegative
from symfam.engine.factoring.zero_powers import with_zero_powers
from symfam.errors import InputError, Undecided
from symfam.records.density import Density
from symfam.records.factorization import Classification, Factorization

_FEW_PARAMETERS, _LONGEST_USEFUL_TABLE = 3, 8


@precisely
def classify(density: Density, establish: Callable[[Statement], None] = lambda _: None) -> Classification:
    """The verdict, or `Undecided`. `establish` hears of each fact as it is settled."""
    if not density.parameters.entries:
        raise InputError("The density has no parameter, so it is one distribution and not a family.")
    density = with_domains(with_zero_powers(with_upper_negation(density)))
    positive = _valid_support(density)
    if witness := movement(density, positive):
        return _support_varies(density, witness, positive.free_symbols, positive.free_symbols)
    setting = Setting(density, fixed_support(density, positive))
    establish(say("The support does not move with the parameters."))
    require_some_integrable(density, setting.support)
    found = find_order(setting)
    if isinstance(found, Infinite):
        remainder = total(found.separation.mixed)
        reason = _for_some(found.reason, deciding_constants(remainder, setting))
        establish(reason)
        if not found.proved:
            presume(say("the order is infinite"))
        fix = _fix(density, sp.Tuple(*found.separation.mixed).free_symbols)
        return Classification(density, "not-exponential", reason, fix=fix, steps=found.separation.steps)
    if isinstance(found, Growing):
        text = "Every family on a fixed finite support is exponential. Exact ranks at five sizes of the support give "
        reason = say(text + "the order {}, which outgrows the number of parameters.", found.order)
        presume(say("the order is {} at every size of the support", found.order))
        return Classification(density, "curved", reason, steps=found.separation.steps, order=found.order)
    factorization = minimal(found, setting)
    if lone := lone_movement(factorization):
        return _support_varies(density, *lone, density.expression.free_symbols | density.variables.free_symbols)
    reason = _reason(factorization, density)
    establish(reason)
    return Classification(factorization.density, factorization.kind, reason, factorization, order=factorization.order)


def order_zero(density: Density) -> Factorization:
    """A density with no parameter, whose terms without a variable stand for its normalizer."""
    support = fixed_support(density, _valid_support(density))
    require_some_integrable(density, support)
    region = Region(density.constants + support)
    logarithm = log_as_written(density.expression, region, steps_with_middles(density, region))
    free, log_h = logarithm.as_independent(*support.symbols, as_Add=True)
    step = Step(say("Take the logarithm."), sp.log(density.expression, evaluate=False), logarithm)
    return Factorization(density, support, exponential(log_h), log_h, (), (), -free, 0, (), (step,))


def as_long_table(density: Density) -> Classification | None:
    """The verdict on a density that is exponential only as every table is, if the table is too long to be of use."""
    few = enumerate_points(density.variables, _LONGEST_USEFUL_TABLE)
    if few or not is_finite(density.variables) or density.variables.free_symbols or density.undeclared:
        return None
    positive = _valid_support(density := with_zero_powers(density))
    if movement(density, positive) or not separate(Setting(density, fixed_support(density, positive))).mixed:
        return None
    return Classification(density, "curved", say("Every family on a fixed finite support is exponential."))


def _valid_support(density: Density) -> Space:
    refuse_plain_faults(density)
    refuse_point_masses(density)
    positive = positive_part(density)
    require_nonnegative(density, positive)
    return positive


def _support_varies(
    density: Density, witness: Statement, moving: set[sp.Symbol], used: set[sp.Symbol]
) -> Classification:
    named = used | density.parameters.free_symbols
    reason = _for_some(witness, [c for c in density.constants.symbols if c in named])
    return Classification(density, "support-varies", reason, fix=_fix(density, moving))


def _for_some(reason: Statement, constants: list[sp.Symbol]) -> Statement:
    """A witness has one value of each constant, and says nothing of the others."""
    if not constants:
        return reason
    names = ", ".join("{}" for _ in constants)
    return reason + say(
        f"This is shown for some values of {names}; others may leave an exponential family.", *constants
    )


def _reason(factorization: Factorization, given: Density) -> Statement:
    T, eta, order = sp.Tuple(*factorization.T), sp.Tuple(*factorization.eta), factorization.order
    if not order:
        return say("The parameters do not change the distribution, so the order is zero.")
    reason = say(
        "The support is fixed, and the density factors with the statistic {} and the natural parameter {}.",
        *((T[0], eta[0]) if order == 1 else (T, eta)),
    )
    if factorization.kind == "full":
        reason += say("Neither satisfies an affine relation, and the natural parameter fills an open set.")
    elif factorization.rank:
        text = "Neither satisfies an affine relation, but the natural parameter traces a set of dimension {} in {}."
        reason += say(text, factorization.rank, order)
    else:
        reason += say("Neither satisfies an affine relation, but the natural parameter takes only isolated values.")
    if factorization.density.parameters != given.parameters:
        reason += say(
            "An end of a parameter's range at which it is infinite is a limit of the family, and is left out."
        )
    return sum(factorization.remarks, reason)


def _fix(density: Density, obstructing: set[sp.Symbol]) -> tuple[tuple[sp.Symbol, ...], ...]:
    """The minimal proper subsets of the parameters which, held fixed, leave an exponential family."""
    parameters = density.parameters.symbols
    suspects = [p for p in parameters if p in obstructing or density.expression.has(p)]

    @cache
    def suffices(held: tuple[sp.Symbol, ...]) -> bool:
        return bool(tentatively(lambda: _is_exponential(_holding(density, held)) or None))

    # One that is not exponential even alone is in every subset, which spares a regression most of them.
    many = len(suspects) > _FEW_PARAMETERS
    needed = {p for p in suspects if many and not suffices(tuple(other for other in suspects if other != p))}
    found: list[tuple[sp.Symbol, ...]] = []
    for count in range(len(parameters) - len(needed)):
        for chosen in combinations([p for p in suspects if p not in needed], count):
            held = tuple(p for p in suspects if p in needed or p in chosen)
            wanted = obstructing & set(held) and not any(set(smaller) <= set(held) for smaller in found)
            if wanted and suffices(held):
                found.append(held)
    return tuple(found)


def _holding(density: Density, held: tuple[sp.Symbol, ...]) -> Density:
    member = sample_points(density.constants + density.parameters, 1)[0]
    free = [parameter for parameter in density.parameters.symbols if parameter not in held]
    fixed = Space(density.parameters.only(held).entries).xreplace({parameter: member[parameter] for parameter in free})
    moving = Space(density.parameters.only(free).entries, density.parameters.condition)
    return replace(density, constants=density.constants + fixed, parameters=moving)


def _is_exponential(density: Density) -> bool:
    positive = positive_part(density)
    if movement(density, positive):
        return False
    try:
        return not isinstance(find_order(Setting(density, fixed_support(density, positive))), Infinite)
    except Undecided:
        return is_finite(positive) and not positive.free_symbols & set(density.parameters.symbols)
