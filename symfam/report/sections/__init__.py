"""What a report says, in the order in which it says it."""

from collections.abc import Sequence

from symfam.factoring.records import Classification
from symfam.partition import Moments
from symfam.report.document import Figure, Section
from symfam.report.figures import members_figure, partition_figure
from symfam.report.members import members
from symfam.report.sections import cumulants, density, factorization, information, numerical, summary, verdict


def derivation_sections(moments: Moments, extra: Sequence[Section] = (), figures: bool = True) -> list[Section]:
    derivation = moments.derivation
    factored = derivation.factorization
    points = members(factored.density.constants, derivation.parameters, 5)
    drawn = points[:3] if figures else []
    sections = [
        summary.result(derivation),
        _with(density.of_family(derivation), members_figure(factored.density, factored.support, drawn)),
        factorization.factoring(factored, derivation),
    ]
    if factored.order:
        sections += [
            factorization.minimality(factored, derivation),
            _with(cumulants.log_partition(derivation), partition_figure(moments, drawn)),
            cumulants.derivatives(moments),
            information.information(moments),
            information.likelihood(moments),
        ]
    return [section for section in (*sections, *extra, numerical.check(moments, points)) if section.blocks]


def verdict_sections(classification: Classification, figures: bool = True) -> list[Section]:
    stated, factored = classification.density, classification.factorization
    sections = [summary.verdict(classification), density.of_verdict(classification)]
    if factored is None:
        sections += [verdict.argument(classification), verdict.remedy(classification)]
    else:
        sections += [factorization.factoring(factored), factorization.minimality(factored)]
    if figures and classification.kind != "undecided" and not stated.undeclared:
        drawn = members(stated.constants, stated.parameters, 3)
        sections[1] = _with(sections[1], members_figure(stated, stated.variables, drawn))
    return [section for section in sections if section.blocks]


def _with(section: Section, figure: Figure | None) -> Section:
    return Section(section.title, (*section.blocks, figure)) if figure else section
