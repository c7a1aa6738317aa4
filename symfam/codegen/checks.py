"""The sections that test arguments against their domains."""

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symfam.algebra.domains import Space
from symfam.codegen import layout
from symfam.codegen.assembly import Section
from symfam.codegen.formulas import inline
from symfam.codegen.plan import Plan


def _mask(plan: Plan, name: str, symbols: Sequence[sp.Symbol], condition: sp.Basic) -> str:
    return f"{plan.formula(name, symbols, condition, exact=False)}\n\n{name} = _Mask({name})\n"


def _rules(plan: Plan, symbols: Sequence[sp.Symbol], space: Space) -> dict[str, Any]:
    """For each domain and condition of the space: its test, its statement, and the arguments that it names."""
    stated = [
        (Space((entry,)).as_boolean(), f"{plan.names.of[entry[0]]} must be in {plan.domain_text(entry[1])}", entry[0])
        for entry in space.entries
    ]
    stated += [(part, f"it must hold that {plan.text(part)}", None) for part in sp.And.make_args(space.condition)]
    stated = [rule for rule in stated if rule[0] is not sp.true]
    local, tests = inline(symbols, [condition for condition, *_ in stated])
    rules = []
    for test, (condition, statement, subject) in zip(tests, stated, strict=True):
        named = sorted((s for s in symbols if condition.has(s)), key=lambda symbol: symbol != subject)
        rules.append((test, statement, [f"{plan.names.of[symbol]}={local[symbol]}" for symbol in named]))
    arguments = [f"{plan.names.of[symbol]}={local[symbol]}" for symbol in symbols]
    return {"locals": list(local.values()), "keywords": arguments, "rules": rules}


def _labels(plan: Plan) -> str:
    tuples = [layout.as_tuple([*map(layout.string, labels)]) for labels in plan.labels]
    return f"_LABELS = {layout.as_tuple(tuples)}\n"


SECTIONS = (
    Section(
        "_parameters",
        "numpy/checked.py.jinja",
        lambda plan: {"name": "_parameters", **_rules(plan, plan.theta, plan.parameter_space)},
    ),
    Section(
        "_constants",
        "numpy/checked.py.jinja",
        lambda plan: {"name": "_constants", **_rules(plan, plan.constants, plan.density.constants)},
    ),
    Section("_natural"),
    Section("_variables"),
    Section("_observed"),
    Section(
        "_in_support",
        source=lambda plan: _mask(
            plan, "_in_support", (*plan.variables, *plan.constants), plan.float_support.as_boolean()
        ),
    ),
    Section(
        "_in_parameter_space",
        source=lambda plan: _mask(plan, "_in_parameter_space", plan.theta, plan.parameter_space.as_boolean()),
    ),
    Section(
        "_in_natural_space",
        source=lambda plan: _mask(
            plan, "_in_natural_space", (*plan.natural, *plan.constants), plan.derivation.natural_space
        ),
    ),
    Section("_LABELS", source=_labels),
)
