"""What a report says, in the order in which it says it."""

from collections.abc import Sequence
from functools import lru_cache

from symfam.algebra.arrays.domains import has_arrays
from symfam.factoring.records import Classification
from symfam.partition import Moments
from symfam.report.document import Figure, Section
from symfam.report.figures import members_figure, partition_figure
from symfam.report.members import members
from symfam.report.sections import (
    cumulants,
    density,
    factorization,
    information,
    likelihood,
    numerical,
    summary,
    verdict,
)
from symfam.report.sections.formulas import Formulas


def derivation_sections(moments: Moments, extra: Sequence[Section] = (), figures: bool = True) -> list[Section]:
    derivation = moments.derivation
    factored = derivation.factorization
    figures = figures and not has_arrays(factored.density.space)
    drawn = members(factored.density.constants, derivation.parameters, 3) if figures else []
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
    points, formulas = members(derivation.factorization.density.constants, derivation.parameters, 5), Formulas(moments)
    return *(part(formulas) for part in parts), numerical.check(formulas, points)


def verdict_sections(classification: Classification, figures: bool = True) -> list[Section]:
    stated, factored = classification.density, classification.factorization
    sections = [summary.verdict(classification), density.of_verdict(classification)]
    if factored is None:
        sections += [verdict.argument(classification), verdict.remedy(classification)]
    else:
        sections += [factorization.factoring(factored), factorization.minimality(factored)]
    if figures and classification.kind != "undecided" and not stated.undeclared and not has_arrays(stated.space):
        drawn = members(stated.constants, stated.parameters, 3)
        sections[1] = _with(sections[1], members_figure(stated, stated.variables, drawn))
    return [section for section in sections if section.blocks]


def _with(section: Section, figure: Figure | None) -> Section:
    return Section(section.title, (*section.blocks, figure)) if figure else section
