"""From sections to text, through the templates."""

import re
from collections.abc import Collection, Sequence
from typing import TypeAlias

import jinja2
import sympy as sp

from symfam.algebra.evaluate.precision import precisely
from symfam.engine.partition import Moments
from symfam.engine.partition.split import Split
from symfam.errors import InputError
from symfam.records.density import Density
from symfam.records.factorization import Classification
from symfam.report.document import Section
from symfam.report.sections import (
    SECTIONS,
    chosen_sections,
    derivation_sections,
    model_sections,
    summary,
    verdict_sections,
)
from symfam.report.tex import typesetting
from symfam.report.tex.notation import Notation
from symfam.report.tex.typesetting import Context, Medium, Typesetter
from symfam.report.titles import title_of
from symfam.templating import Folder, environment

Subject: TypeAlias = Moments | Classification | Split

_FORMS = {
    "latex": (typesetting.DOCUMENT, "latex/report.tex.jinja"),
    "fragment": (typesetting.FRAGMENT, "latex/fragment.tex.jinja"),
    "markdown": (typesetting.MARKDOWN, "markdown/report.md.jinja"),
}
_NOTEBOOK = {
    "text/html": (typesetting.HTML, "html/notebook.html.jinja"),
    "text/markdown": (typesetting.MARKDOWN, "markdown/notebook.md.jinja"),
}


@precisely
def render(
    subject: Subject,
    form: str = "latex",
    templates: Folder = None,
    *,
    extra: Sequence[Section] = (),
    figures: bool = True,
    sections: str | Collection[str] | None = None,
    label_prefix: str = "symfam:",
) -> str:
    """The report of a family or a verdict: a `latex` document, a `fragment` of one, or `markdown`.

    A family's report has just the `sections` that are named. Each LaTeX label begins with the `label_prefix`.
    """
    medium, template = chosen(_FORMS, form)
    if not (isinstance(label_prefix, str) and re.fullmatch(r"[A-Za-z0-9:._-]*", label_prefix)):
        raise InputError(
            f"A label prefix holds only ASCII letters, digits and the signs : . _ -; got {label_prefix!r}."
        )
    return filled(
        template, report_context(subject, medium, extra, figures, chosen_sections(sections), label_prefix), templates
    )


@precisely
def render_sections(
    title: str | None, sections: Sequence[Section], density: Density, form: str = "latex", templates: Folder = None
) -> str:
    """Any sections as a document, in the notation of the density."""
    medium, template = chosen(_FORMS, form)
    return filled(template, _context(title, sections, density, setter(density, medium)), templates)


@precisely
def notebook(subject: Subject, templates: Folder = None) -> dict[str, str]:
    """The result as a typeset table, by MIME type."""
    if isinstance(subject, Classification):
        blocks = summary.verdict(subject).blocks + (() if subject.factorization else (subject.reason,))
    elif isinstance(subject, Split):
        blocks = model_sections(subject, figures=False, wanted=["result"])[0].blocks
    else:
        factored = subject.derivation.factorization
        blocks = (summary.nature(factored), *summary.tables(factored, subject.derivation))
    return notebook_sections([Section("", blocks)], *stated(subject), templates=templates)


@precisely
def notebook_sections(
    sections: Sequence[Section], density: Density, natural: Sequence[sp.Symbol] = (), templates: Folder = None
) -> dict[str, str]:
    return {
        mime: filled(
            template, _context(density.name or "", sections, density, setter(density, medium, natural)), templates
        )
        for mime, (medium, template) in _NOTEBOOK.items()
    }


def report_context(
    subject: Subject,
    medium: Medium,
    extra: Sequence[Section] = (),
    figures: bool = True,
    wanted: Collection[str] = SECTIONS,
    label_prefix: str = "",
) -> Context:
    drawn = figures and medium.is_tex
    density, natural = stated(subject)
    if isinstance(subject, Classification):
        found = verdict_sections(subject, drawn)
        title, sections = "Is this an exponential family?", [*found, *extra]
    elif isinstance(subject, Split):
        title, sections = "A probability model", model_sections(subject, extra, drawn, wanted)
    else:
        title = "An exponential family"
        sections = derivation_sections(subject, extra, drawn, wanted)
    return _context(title_of(density) or title, sections, density, setter(density, medium, natural, label_prefix))


def stated(subject: Subject) -> tuple[Density, Sequence[sp.Symbol]]:
    """The density, and the natural parameters if there are any."""
    if isinstance(subject, Classification):
        return subject.density, ()
    if isinstance(subject, Split):
        return subject.density, subject.moments.derivation.natural
    return subject.derivation.factorization.density, subject.derivation.natural


def setter(density: Density, medium: Medium, natural: Sequence[sp.Symbol] = (), label_prefix: str = "") -> Typesetter:
    return Typesetter(Notation(density, natural, unicode=not medium.is_tex), medium, label_prefix)


def _context(title: str | None, sections: Sequence[Section], density: Density, typesetter: Typesetter) -> Context:
    escape, typeset = typesetter.medium.escape, typesetter.sections(sections)
    return {
        "title": escape(title or ""),
        "description": escape(density.description or ""),
        "sections": typeset,
        "has_figures": any(block["kind"] == "figure" for section in typeset for block in section["blocks"]),
    }


def chosen(forms: dict[str, tuple[Medium, str]], form: str) -> tuple[Medium, str]:
    if form not in forms:
        raise InputError(f"There is no form {form!r} for this document. Choose from {', '.join(forms)}.")
    return forms[form]


def filled(template: str, context: Context, templates: Folder) -> str:
    try:
        return environment(templates).get_template(template).render(context).lstrip()
    except jinja2.TemplateSyntaxError as error:
        raise InputError(f"The template {error.name}, line {error.lineno}: {error.message}") from error
    except jinja2.TemplateError as error:
        raise InputError(f"The template {template}, or one that it uses, failed: {error}") from error
