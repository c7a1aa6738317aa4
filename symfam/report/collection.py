"""A handbook: the table of many families, then the report of each."""

from collections.abc import Callable, Iterable
from typing import Any

from symfam.algebra.evaluate.precision import precisely
from symfam.algebra.steps import say
from symfam.records.factorization import Classification
from symfam.report.document import Cell, verbatim
from symfam.report.rendering import Subject, chosen, filled, report_context, setter, stated
from symfam.report.sections.wording import vector
from symfam.report.tex import typesetting
from symfam.report.tex.matrix_printer import in_matrix_notation
from symfam.report.tex.typesetting import Context, Medium
from symfam.report.titles import title_of
from symfam.templating import Folder

_FORMS = {
    "latex": (typesetting.DOCUMENT, "latex/handbook.tex.jinja"),
    "markdown": (typesetting.MARKDOWN, "markdown/handbook.md.jinja"),
}
_COLUMNS = {"Family": 7.8, "Statistic $T$": 9.0, r"Natural parameter $\eta$": 11.0, r"$A(\eta)$": 16.8}


@precisely
def handbook(
    subjects: Iterable[Subject],
    form: str = "latex",
    templates: Folder = None,
    progress: Callable[[str], object] | None = None,
    *,
    figures: bool = True,
) -> str:
    """The handbook of these subjects, which may be lazy. `progress` gets each name once its report is written."""
    medium, template = chosen(_FORMS, form)
    reports: list[Context] = []
    rows = []
    for subject in subjects:
        name = stated(subject)[0].name or f"Family {len(reports) + 1}"
        reports.append(
            report_context(subject, medium, figures=figures, label_prefix=f"family-{len(reports) + 1}:")
            | {"title": medium.escape(title_of(stated(subject)[0]) or name)}
        )
        rows.append(_row(name, subject, medium))
        if progress:
            progress(name)
    overview = {
        "columns": [{"width": width, "wraps": True} for width in _COLUMNS.values()],
        "header": list(_COLUMNS),
        "rows": rows,
        "long": True,
        "tall": True,
    }
    context = {"title": "A handbook of exponential families", "overview": overview, "reports": reports}
    return filled(template, context | {"has_figures": any(report["has_figures"] for report in reports)}, templates)


def _row(name: str, subject: Any, medium: Medium) -> list[list[str]]:
    """A formula that would need named parts is left to the family's own pages."""
    density, natural = stated(subject)
    if isinstance(subject, Classification):
        cells: list[Cell] = [verbatim(name), say(subject.kind.replace("-", " ")), say(""), say("")]
    else:
        derivation = subject.derivation
        formulas = [vector(derivation.factorization.T), vector(derivation.factorization.eta), derivation.generic_A]
        cells = [verbatim(name), *map(in_matrix_notation, formulas)]
    row = []
    for cell, room in zip(cells, _COLUMNS.values(), strict=True):
        typesetter = setter(density, medium, natural)
        lines = typesetter.cell(cell, room)
        row.append(["see its pages"] if typesetter.breaker.names or len(lines) > 5 else lines)
    return row
