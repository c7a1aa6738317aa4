"""The module of a family."""

from collections.abc import Iterable
from typing import Any

from symfam.algebra.evaluate.precision import precisely
from symfam.codegen.backends.python.assembly import assemble
from symfam.codegen.backends.python.overview import overview
from symfam.codegen.backends.python.sections import with_refusals
from symfam.codegen.backends.traced import classes, integrals, samplers, sections
from symfam.codegen.backends.traced.plan import TracedPlan
from symfam.codegen.command import chosen_names, command_line
from symfam.templating import Folder

_SECTIONS = (*sections.SECTIONS, *samplers.SECTIONS, *integrals.SECTIONS, *classes.SECTIONS)


@precisely
def render_traced(moments: Any, backend: str, only: Iterable[str] | None = None, templates: Folder = None) -> str:
    """The source of the module for "jax" or "torch", or of the one for JAX with a class for "numpyro"."""
    plan, only = TracedPlan(moments, backend), chosen_names(only)
    command = command_line(plan, only, ["--backend", backend], templates)
    sections = with_refusals(_SECTIONS, plan)
    return assemble(sections, plan, overview("traced", plan, only, templates), only, templates, command, backend)
