"""Prove a claim from its normal form, or else case by case."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import lru_cache

import sympy as sp
from sympy.logic.boolalg import Boolean

from symfam.algebra.analyze.periods import residue_count
from symfam.algebra.contents import symbols_of
from symfam.algebra.deadline import checkpoint
from symfam.algebra.domains import Finite, Integers, Space
from symfam.algebra.prove.fractions import Basis, Restart, Unprovable
from symfam.algebra.prove.hypotheses import ANY, Fact, Hypotheses, Signs
from symfam.algebra.prove.normal_form import NormalForm
from symfam.algebra.prove.signs import Effort, SignProver

_STEPS_IN_A_CASE, _STEPS, _STEPS_TO_OPEN_A_CASE, _STEPS_AFTER_FACTS = 220, 3000, 4, 60
_MOST_RESTARTS, _MOST_UNKNOWNS, _MOST_VALUES, _DEEPEST = 12, 1024, 400, 12

Goal = Callable[[NormalForm], Signs]


@lru_cache(maxsize=1 << 13)
def possible_signs(expr: sp.Expr, hoped: Signs, hypotheses: Hypotheses) -> Signs:
    """A set that holds every sign of the expression where it is real. Cases are tried until it is within `hoped`."""

    def goal(form: NormalForm) -> Signs:
        value = form.reduced(form(expr))
        return form.signs(value) if hoped != {0} or value.top.is_zero() else ANY

    return _by_cases(goal, expr, hoped, hypotheses, [], Effort(_STEPS), _DEEPEST)


@lru_cache(maxsize=1 << 12)
def possible_truths(condition: Boolean, hoped: bool, hypotheses: Hypotheses) -> frozenset[bool]:
    """A set that holds every truth value of the condition; it is empty if the hypotheses contradict each other."""

    def goal(form: NormalForm) -> Signs:
        truth = form.holds(condition)
        return ANY if truth is None else frozenset({1 if truth else -1})

    signs = _by_cases(goal, condition, frozenset({1 if hoped else -1}), hypotheses, [], Effort(_STEPS), _DEEPEST)
    return frozenset(side > 0 for side in signs)


def _by_cases(
    goal: Goal, subject: sp.Basic, hoped: Signs, given: Hypotheses, choices: list[Boolean], effort: Effort, depth: int
) -> Signs:
    checkpoint()
    given, more = given.unpacked()
    choices = [*choices, *more]
    symbols = _relevant(subject, given)
    found, undecided = _directly(goal, given, symbols, effort)
    if found <= hoped or not found & hoped or not depth:
        return found
    cases, choices = _cases(subject, given, symbols, undecided, choices)
    union: Signs = frozenset()
    for case in cases:
        if not effort.spend(_STEPS_TO_OPEN_A_CASE):
            return found
        union |= _by_cases(goal, subject, hoped, case, choices, effort, depth - 1) & found
        if union == found or not union <= hoped | {0}:
            return found
    return union if cases else found


def _relevant(subject: sp.Basic, given: Hypotheses) -> set[sp.Symbol]:
    """The symbols of the subject and of all facts that bear on them; for a bare truth value, of every fact."""
    symbols = given.reached(named := symbols_of(subject))
    groups = [given.reached(symbols_of(expr)) for expr, _ in given.facts]
    while more := [group for group in groups if (group & symbols or not named) and not group <= symbols]:
        symbols = symbols.union(*more)
    return symbols


def _directly(goal: Goal, given: Hypotheses, symbols: set[sp.Symbol], effort: Effort) -> tuple[Signs, Fact | None]:
    """What the normal form shows, and an expression whose sign would have let it go further, with its signs."""
    basis = Basis({}, set())
    for _ in range(_MOST_RESTARTS):
        own = Effort(_STEPS_IN_A_CASE + 2 * basis.size)
        form = NormalForm(given, basis, lambda _: ANY)
        form.signs = prover = SignProver(form, own)
        try:
            for symbol in sorted(symbols - given.values.keys(), key=given.position):
                form(symbol)
            for expr, signs in given.facts:
                if symbols_of(expr) <= symbols and not _assumed(expr, signs, form, prover):
                    return frozenset(), None
            if own.steps < 0 and effort.spend(_STEPS_AFTER_FACTS):  # A hard fact must not starve an easy goal.
                own.steps = _STEPS_AFTER_FACTS
                prover.forget()
            # Facts come after the bounds of the symbols, so forms that were made without them are made again.
            form.forms.clear()
            own_cases, form.undecided = form.undecided, []
            found = goal(form)
            undecided = next((value for value in (*form.undecided, *own_cases) if len(prover(value)) > 1), None)
            return found, None if undecided is None else (form.expression(undecided), prover(undecided))
        except Restart:
            if basis.size > _MOST_UNKNOWNS:
                break
        except Unprovable:
            break
        finally:
            del form.signs  # The two refer to each other, and FLINT's objects are best not left to the cycle collector.
            effort.spend(_STEPS_IN_A_CASE + 2 * basis.size - max(own.steps, 0))
    return ANY, None


def _assumed(expr: sp.Expr, signs: Signs, form: NormalForm, prover: SignProver) -> bool:
    """A fact that has no normal form is done without."""
    try:
        return prover.assume(form(expr), signs)
    except Unprovable:
        return True


def _cases(
    subject: sp.Basic, given: Hypotheses, symbols: set[sp.Symbol], undecided: Fact | None, choices: list[Boolean]
) -> tuple[list[Hypotheses], list[Boolean]]:
    """Hypotheses that together cover the given ones, and the alternatives that are still unused."""
    free = sorted(symbols - given.values.keys(), key=given.position)
    listed = {symbol: values for symbol in free if (values := _values(symbol, given))}
    pressing = undecided[0].free_symbols if undecided else set()
    if undecided and not listed.keys() & pressing:
        sides = [given.assuming(undecided[0], frozenset({side})) for side in sorted(undecided[1])]
        return [*_residues(undecided[0], given, free)] or sides, choices
    if listed:
        symbol = min(listed, key=lambda s: (s not in pressing, len(listed[s])))
        return [given.defining([(symbol, value)]) for value in listed[symbol]], choices
    for choice in choices:
        if given.reached(choice.free_symbols) & symbols or not subject.free_symbols:
            cases = [given.extended(Space((), option)) for option in choice.args]
            return cases, [other for other in choices if other is not choice]
    return [*_residues(subject, given, free)], choices


def _values(symbol: sp.Symbol, given: Hypotheses) -> list[sp.Expr]:
    domain = given.domain(symbol)
    if isinstance(domain, Finite):
        return list(domain.values)
    if not isinstance(domain, Integers):
        return []
    lower, upper = (end.xreplace(given.values) for end in domain.bounds)
    if not (lower.is_Rational and upper.is_Rational and upper - lower < _MOST_VALUES):
        return []
    return [*map(sp.Integer, range(math.ceil(lower), math.floor(upper) + 1))]


def _residues(expr: sp.Basic, given: Hypotheses, free: list[sp.Symbol]) -> Iterator[Hypotheses]:
    for symbol in free:
        if isinstance(given.domain(symbol), Integers) and (length := residue_count(expr, symbol)) > 1:
            turns = sp.Symbol(f"turns of {symbol.name}", integer=True)
            yield from (given.substituting(symbol, length * turns + residue) for residue in range(length))
            return
