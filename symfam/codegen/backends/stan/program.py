"""The text of a block of functions, or of a program."""

import textwrap
from typing import Any

import jinja2

from symfam.algebra.claims import caveats
from symfam.algebra.evaluate.precision import precisely
from symfam.codegen.backends.stan.laws import standard_law
from symfam.codegen.backends.stan.plan import StanPlan
from symfam.codegen.command import command_line, origin
from symfam.errors import InputError, Undecided
from symfam.templating import Folder, environment


def _comment(text: str, indent: int = 0) -> str:
    """Any text, safely."""
    start = " " * indent + "// "
    lines = ("".join(c if c.isprintable() and c.isascii() else " " for c in line) for line in text.splitlines())
    return "\n".join(textwrap.fill(line, 110, initial_indent=start, subsequent_indent=start) or "//" for line in lines)


def _string(text: str) -> str:
    """Stan has no escapes."""
    return '"' + "".join(c if c.isprintable() and c.isascii() and c not in '"\\' else " " for c in text) + '"'


@precisely
def render_stan(moments: Any, name: str = "family", program: bool = False, templates: Folder = None) -> str:
    plan, templating = StanPlan(moments, name), environment(templates)
    if program and plan.shaped and not plan.closed_form:
        raise Undecided(f"A has no closed form, so there is no Stan program. Its functions have {name}_log_kernel.")
    templating.filters.update(comment=_comment, string_literal=_string)
    options = ["--backend", "stan", *["--program"] * program, *["--function", name] * (name != "family")]
    try:
        return templating.get_template("stan/program.stan.jinja").render(
            plan=plan,
            name=name,
            program=program,
            law=standard_law(plan),
            caveats=caveats(plan.derivation.unproved),
            origin=origin(),
            command=" ".join(_string(command_line(plan, None, options, templates))[1:-1].split()),
        )
    except jinja2.TemplateError as error:
        if templates is None:
            raise
        raise InputError(f"A template in {str(templates)!r} cannot be used: {error}") from error
