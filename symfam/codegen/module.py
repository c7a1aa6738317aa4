"""The module of a family of scalar variables."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from symfam.algebra.arrays.domains import has_arrays
from symfam.codegen import checks, closed_forms, numerical
from symfam.codegen.assembly import assemble
from symfam.codegen.plan import Plan
from symfam.templating import Folder, environment

if TYPE_CHECKING:
    from symfam.partition import Moments


def render_module(moments: "Moments", only: Iterable[str] | None = None, templates: Folder = None) -> str:
    """The source of the family's module, or of just the functions named in `only`."""
    if has_arrays(moments.derivation.factorization.density.space):
        from symfam.codegen.arrays import render_array_module

        return render_array_module(moments, only, templates)  # type: ignore[arg-type]
    plan = Plan(moments)
    overview = environment(templates).get_template("numpy/overview.txt.jinja").render(plan=plan, names=plan.names)
    return assemble((*closed_forms.SECTIONS, *numerical.SECTIONS, *checks.SECTIONS), plan, overview, only, templates)
