"""What a report says, in the order in which it says it."""

from collections.abc import Sequence
from functools import lru_cache

from symfam.engine.partition import Moments
from symfam.records.factorization import Classification
from symfam.report.document import Figure, Section
from symfam.report.figures.members import members
from symfam.report.figures.panels import members_figure, partition_figure
from symfam.report.sections import (
    cumulants,
    density,
    factorization,
    information,
    likelihood,
    numerical_check,
    summary,
    verdict,
)
from symfam.report.sections.readable import ReadableFormulas


def derivation_sections(moments: Moments, extra: Sequence[Section] = (), figures: bool = True) -> list[Section]:
    derivation = moments.derivation
    factored = derivation.factorization
    drawn = members(factored.density, derivation.parameters, 3) if figures else []
    *consequences, check = _consequences(moments)
    sections = [
        summary.result(derivation),
        _with(density.of_family(derivation), members_figure(factored.density, factored.support, drawn)),
        factorization.factoring(factored, derivation),
        factorization.minimality(factored, derivation),
    ]
    if factored.order:
        sections.append(_with(cumulants.log_partition(derivation), partition_figure(moments, drawn)))
    return [section for section in (*sections, *consequences, *extra, check) if section.blocks]


@lru_cache(maxsize=8)
def _consequences(moments: Moments) -> tuple[Section, ...]:
    """The sections that take algebra to write, kept for the next form of the same report."""
    derivation = moments.derivation
    parts = (cumulants.derivatives, information.information, likelihood.likelihood) if derivation.natural else ()
    points, formulas = members(derivation.factorization.density, derivation.parameters, 5), ReadableFormulas(moments)
    return *(part(formulas) for part in parts), numerical_check.check(formulas, points)


def verdict_sections(classification: Classification, figures: bool = True) -> list[Section]:
    stated, factored = classification.density, classification.factorization
    sections = [summary.verdict(classification), density.of_verdict(classification)]
    if factored is None:
        sections += [verdict.argument(classification), verdict.remedy(classification)]
    else:
        sections += [factorization.factoring(factored), factorization.minimality(factored)]
    if figures and classification.kind != "undecided" and not stated.undeclared:
        drawn = members(stated, stated.parameters, 3)
        sections[1] = _with(sections[1], members_figure(stated, stated.variables, drawn))
    return [section for section in sections if section.blocks]


def _with(section: Section, figure: Figure | None) -> Section:
    return Section(section.title, (*section.blocks, figure)) if figure else section
