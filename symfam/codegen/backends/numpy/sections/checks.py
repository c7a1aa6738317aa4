"""The sections that test arguments against their domains."""

from collections.abc import Callable, Sequence
from typing import Any

import sympy as sp

from symfam.algebra.domains import Space
from symfam.codegen.backends.numpy.plan import NumPyPlan
from symfam.codegen.backends.python import layout
from symfam.codegen.backends.python.assembly import Section


def _checked(plan: NumPyPlan, name: str, symbols: Sequence[sp.Symbol], space: Space, slots: str) -> dict[str, Any]:
    """For each domain and condition of the space: its test, its statement, and the arguments that it names."""
    stated = plan.rules(space, plan.takes_limits)
    local, tests = plan.inline(symbols, [condition for _, condition in stated])
    keywords, rules = {symbol: f"{plan.names.of[symbol]}={local[symbol]}" for symbol in symbols}, []
    for test, (statement, condition) in zip(tests, stated, strict=True):
        named = sorted(filter(condition.has, symbols), key=lambda s: not statement.startswith(f"{plan.names.of[s]} "))
        rules.append((test, statement, [keywords[symbol] for symbol in named]))
    return {"name": name, "locals": [*local.values()], "keywords": [*keywords.values()], "rules": rules, "slots": slots}


def _condition(name: str, symbols: Callable[[Any], Sequence[sp.Symbol]], holds: Callable[[Any], sp.Basic]) -> Section:
    """A test in plain floats, which takes its arguments for finite."""
    return Section(name, source=lambda plan: plan.formula(name, symbols(plan), holds(plan)))


def _constant(name: str, value: Callable[[NumPyPlan], str]) -> Section:
    return Section(name, source=lambda plan: f"{name} = {value(plan)}\n")


def _labels(plan: NumPyPlan) -> str:
    return layout.as_tuple([layout.as_tuple([*map(layout.string, labels)]) for labels in plan.labels])


SECTIONS = (
    Section(
        "_parameters",
        "numpy/checked.py.jinja",
        lambda plan: _checked(plan, "_parameters", plan.theta, plan.parameter_space, "(*_PARAMETERS, *_CONSTANTS)"),
    ),
    Section(
        "_constants",
        "numpy/checked.py.jinja",
        lambda plan: _checked(plan, "_constants", plan.constants, plan.density.constants, "_CONSTANTS"),
    ),
    Section("_blocks"),
    Section("_natural"),
    Section("_variables"),
    Section("_observed"),
    _condition("_in_support", lambda plan: plan.at_x, lambda plan: plan.condition(plan.support)),
    _condition("_has_density", lambda plan: plan.at_x, lambda plan: plan.condition(plan.support, limits=True)),
    _condition(
        "_in_parameter_space",
        lambda plan: plan.theta,
        lambda plan: plan.condition(plan.parameter_space, plan.takes_limits),
    ),
    _condition("_in_constant_space", lambda plan: plan.constants, lambda plan: plan.condition(plan.density.constants)),
    _condition("_in_natural_space", lambda plan: plan.at_eta, lambda plan: plan.derivation.natural_space),
    _constant("_LABELS", _labels),
    _constant("_VARIABLES", lambda plan: plan.slots(plan.variables, data=True)),
    _constant("_PARAMETERS", lambda plan: plan.slots(plan.parameters)),
    _constant("_CONSTANTS", lambda plan: plan.slots(plan.constants)),
    _constant("_BLOCKS", lambda plan: plan.slots(plan.natural)),
    _constant("_THETA", lambda _: '_Layout("theta", _PARAMETERS)'),
    _constant("_ETA", lambda _: '_Layout("eta", _BLOCKS, doubled=True)'),
    _constant("_MU", lambda _: '_Layout("mu", _BLOCKS)'),
)
