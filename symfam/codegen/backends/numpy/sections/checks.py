"""The sections that test arguments against their domains."""

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symfam.algebra.domains import Space
from symfam.codegen.backends.numpy.plan import NumPyPlan
from symfam.codegen.backends.python import layout
from symfam.codegen.backends.python.assembly import ModuleSection
from symfam.codegen.backends.python.sections import CONDITIONS, SLOTS, constant, formula_section


def _checked(plan: NumPyPlan, name: str, symbols: Sequence[sp.Symbol], space: Space, slots: str) -> dict[str, Any]:
    """For each domain and condition of the space: its test, its statement, and the arguments that it names."""
    stated = plan.rules(space, plan.takes_limits)
    local, tests = plan.inline(symbols, [condition for _, condition in stated])
    keywords, rules = {symbol: f"{plan.names.of[symbol]}={local[symbol]}" for symbol in symbols}, []
    for test, (statement, condition) in zip(tests, stated, strict=True):
        named = sorted(filter(condition.has, symbols), key=lambda s: not statement.startswith(f"{plan.names.of[s]} "))
        rules.append((test, statement, [keywords[symbol] for symbol in named]))
    return {"name": name, "locals": [*local.values()], "keywords": [*keywords.values()], "rules": rules, "slots": slots}


def _labels(plan: NumPyPlan) -> str:
    return layout.as_tuple([layout.as_tuple([*map(layout.string, labels)]) for labels in plan.labels])


SECTIONS = (
    ModuleSection(
        "_parameters",
        "numpy/checked.py.jinja",
        lambda plan: _checked(plan, "_parameters", plan.theta, plan.parameter_space, "(*_PARAMETERS, *_CONSTANTS)"),
    ),
    ModuleSection(
        "_constants",
        "numpy/checked.py.jinja",
        lambda plan: _checked(plan, "_constants", plan.constants, plan.density.constants, "_CONSTANTS"),
    ),
    ModuleSection("_blocks"),
    ModuleSection("_natural"),
    ModuleSection("_variables"),
    ModuleSection("_observed"),
    *CONDITIONS,
    formula_section("_in_support", lambda plan: plan.at_x, lambda plan: plan.condition(plan.support)),
    formula_section("_has_density", lambda plan: plan.at_x, lambda plan: plan.condition(plan.support, limits=True)),
    constant("_LABELS", _labels),
    *SLOTS,
)
