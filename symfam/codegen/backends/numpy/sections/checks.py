"""The sections that test arguments against their domains."""

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symfam.algebra.domains import Reals, Space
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


def _computed_ends(plan: NumPyPlan) -> str:
    given = plan.at_x[1:]
    formula = plan.formula("_end_formulas", given, plan.support[plan.variables[0]].bounds, precise=True)
    return f"{formula}\n\n_COMPUTED_ENDS = _ComputedEnds(_end_formulas, {len(given)}, {plan.computed_ends})\n"


def _between_ends(plan: NumPyPlan) -> str:
    domain = plan.with_limits(plan.support)[plan.variables[0]]
    assert isinstance(domain, Reals)
    above, below = ">" if domain.lower_open else ">=", "<" if domain.upper_open else "<="
    return (
        "def _between_ends(x, *given):\n"
        "    first, last = _COMPUTED_ENDS.beside(x, *given)\n"
        f"    return (x {above} first) & (x {below} last)\n"
    )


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
    ModuleSection("_COMPUTED_ENDS", source=_computed_ends),
    ModuleSection("_between_ends", source=_between_ends),
    constant("_LABELS", _labels),
    *SLOTS,
)
