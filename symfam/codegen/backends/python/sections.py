"""The sections that every Python module has: the shapes of its arguments, and the tests of their domains."""

from collections.abc import Callable, Sequence
from typing import Any

import sympy as sp

from symfam.algebra.matrix.conditions import Converges
from symfam.codegen.backends.python import layout
from symfam.codegen.backends.python.assembly import ModuleSection


def formula_section(
    name: str, symbols: Callable[[Any], Sequence[sp.Symbol]], outputs: Callable[[Any], Any], *doc: str, **options: Any
) -> ModuleSection:
    """One that needs no guard on its digits."""
    return ModuleSection(name, source=lambda plan: plan.formula(name, symbols(plan), outputs(plan), *doc, **options))


def with_refusals(sections: Sequence[ModuleSection], plan: Any) -> Sequence[ModuleSection]:
    """A family whose blocks have no flat coordinates has its kernel, and each other function says so."""
    if plan.has_flat_blocks:
        return sections
    words = layout.string("A has no closed form, and eta holds a Kronecker product. Only log_kernel is generated.")

    def refusing(name: str) -> ModuleSection:
        return ModuleSection(name, source=lambda _: f"def {name}(*_, **__):\n    raise ValueError({words})\n")

    public = (s for s in sections if s.name[0] != "_" and s.name != "log_kernel" and (not s.applies or s.applies(plan)))
    return (*(refusing(section.name) for section in public), *sections)


def constant(name: str, value: Callable[[Any], str]) -> ModuleSection:
    return ModuleSection(name, source=lambda plan: f"{name} = {value(plan)}\n")


# They take their arguments for finite.
CONDITIONS = (
    formula_section(
        "_in_parameter_space",
        lambda plan: plan.theta,
        lambda plan: plan.condition(plan.parameter_space, plan.takes_limits),
    ),
    formula_section(
        "_in_constant_space", lambda plan: plan.constants, lambda plan: plan.condition(plan.density.constants)
    ),
    ModuleSection(
        "_in_natural_space",
        source=lambda plan: f"def _in_natural_space(*_):\n    raise ValueError({layout.string(plan.refusal)})\n",
        applies=lambda plan: isinstance(plan.derivation.natural_space, Converges),
    ),
    formula_section("_in_natural_space", lambda plan: plan.at_eta, lambda plan: plan.derivation.natural_space),
)
SLOTS = (
    constant("_VARIABLES", lambda plan: plan.slots(plan.variables, data=True)),
    constant("_PARAMETERS", lambda plan: plan.slots(plan.parameters)),
    constant("_CONSTANTS", lambda plan: plan.slots(plan.constants)),
    constant("_BLOCKS", lambda plan: plan.slots(plan.natural)),
    constant("_THETA", lambda _: '_Layout("theta", _PARAMETERS)'),
    constant("_ETA", lambda _: '_Layout("eta", _BLOCKS, doubled=True)'),
    constant("_MU", lambda _: '_Layout("mu", _BLOCKS)'),
)
