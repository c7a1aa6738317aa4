"""What a report says, in the order in which it says it."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import combinations

import sympy as sp

from symfam.algebra.domains import Space
from symfam.algebra.evaluate.balls import evaluate
from symfam.algebra.regions.sampling import Exact
from symfam.algebra.steps import say
from symfam.engine.partition import Moments
from symfam.engine.partition.split import Split
from symfam.errors import InputError
from symfam.records.density import Density
from symfam.records.derivation import Derivation
from symfam.records.factorization import Classification
from symfam.report.document import Figure, Reference, Section
from symfam.report.figures.members import members
from symfam.report.figures.panels import hazard_figure, members_figure, partition_figure
from symfam.report.sections import (
    cumulants,
    density,
    distribution,
    factorization,
    information,
    likelihood,
    model,
    numerical_check,
    summary,
    verdict,
)
from symfam.report.sections.readable import ReadableFormulas
from symfam.suggestions import did_you_mean

_WIDEST = 20
"""The ratio of variances beyond which two members do not share a figure well."""
_SHOWS = {
    "figure-density": "{} shows the shape of the distribution for some values of the parameters.",
    "figure-hazard": "{} shows the hazard rate for some values of the parameters.",
    "figure-space": "{} shows the natural space.",
}
_WRITERS: dict[str, Callable[[ReadableFormulas], Section]] = {
    "result": summary.result,
    "density": density.of_family,
    "distribution": distribution.distribution,
    "moments": distribution.moments,
    "factorization": lambda f: factorization.factoring(f.factorization, f.derivation),
    "minimality": lambda f: factorization.minimality(f.factorization, f.derivation),
    "partition": lambda f: cumulants.log_partition(f.derivation),
    "cumulants": cumulants.derivatives,
    "information": information.information,
    "likelihood": likelihood.likelihood,
    "check": numerical_check.check,
}
SECTIONS = (*[*_WRITERS][:-1], "origin", "priors", "data", "check")
"""The names by which sections are chosen."""


def chosen_sections(names: str | Collection[str] | None) -> Collection[str]:
    listed = SECTIONS if names is None else names.replace(",", " ").split() if isinstance(names, str) else names
    if unknown := [str(name) for name in listed if name not in SECTIONS]:
        hint = did_you_mean(unknown[0], SECTIONS)
        raise InputError(f"A report has no section {unknown[0]!r}.{hint} The sections are {', '.join(SECTIONS)}.")
    return listed


def derivation_sections(
    moments: Moments, extra: Sequence[Section] = (), figures: bool = True, wanted: Collection[str] = SECTIONS
) -> list[Section]:
    """Those of the `wanted` sections that have something to say. An `extra` one without a name is always kept."""
    formulas, written = _formulas(moments)
    for name in (name for name in wanted if name in _WRITERS and name not in written):
        written[name] = replace(_WRITERS[name](formulas), name=name)
    sections = {name: written[name] for name in _WRITERS if name in wanted}
    if figures:
        density_of, parameters = formulas.factorization.density, formulas.derivation.parameters
        sections |= {
            name: _with(sections[name], figure)
            for name, figure in _figures(formulas, sections, density_of, parameters).items()
        }
    check = [sections.pop("check")] if "check" in sections else []
    further = (section for section in extra if not section.name or section.name in wanted)
    return [section for section in (*sections.values(), *further, *check) if section.blocks]


def model_sections(
    split: Split, extra: Sequence[Section] = (), figures: bool = True, wanted: Collection[str] = SECTIONS
) -> list[Section]:
    """The same for a model, whose formulas of X are those of its exponential part."""
    formulas = _formulas(split.moments)[0]
    writers: dict[str, Callable[[ReadableFormulas], Section]] = {
        "result": partial(model.result, split),
        "density": model.shape,
        **{name: _WRITERS[name] for name in ("distribution", "moments")},
        "information": partial(model.information, split),
        "likelihood": partial(model.likelihood, split),
    }
    sections = {name: replace(write(formulas), name=name) for name, write in writers.items() if name in wanted}
    if figures:
        drawn = _figures(formulas, sections, split.density, split.parameters)
        sections |= {name: _with(sections[name], figure) for name, figure in drawn.items()}
    further = (section for section in extra if not section.name or section.name in wanted)
    return [section for section in (*sections.values(), *further) if section.blocks]


@lru_cache(maxsize=8)
def _formulas(moments: Moments) -> tuple[ReadableFormulas, dict[str, Section]]:
    """With the sections that have been written, which are kept for the next form of the same report."""
    return ReadableFormulas(moments), {}


def _figures(
    formulas: ReadableFormulas, wanted: Collection[str], stated: Density, parameters: Space
) -> dict[str, Figure | None]:
    factored = formulas.factorization
    drawn = _comparable(members(stated, parameters, 6), formulas, stated.parameters)
    shapes = members_figure(stated, factored.support, drawn) if {"density", "distribution"} & {*wanted} else None
    found = {"density": shapes}
    if shapes and "distribution" in wanted and distribution.is_lifetime(factored.support):
        hazard = formulas.of_law("hazard")
        found["distribution"] = hazard_figure(hazard, stated, shapes, drawn)
    if "partition" in wanted and factored.order == 2 and not _fills_a_box(formulas.derivation):
        found["partition"] = partition_figure(formulas.moments, drawn)
    return {name: figure for name, figure in found.items() if name in wanted}


def _comparable(points: list[Exact], formulas: ReadableFormulas, parameters: Space) -> list[Exact]:
    """The first three members that can be seen on one scale."""
    variance = next(iter(formulas.of_variables("variance").values()), None) if formulas.has_law else None
    spreads = [1.0 if variance is None else float(evaluate(variance, point)) for point in points]

    def ratio(chosen: tuple[int, ...]) -> float:
        own = [spreads[i] for i in chosen]
        return max(max(own) / min(own), _WIDEST) if all(0 < spread < math.inf for spread in own) else math.inf

    chosen = [points[i] for i in min(combinations(range(len(points)), 3), key=ratio, default=range(len(points)))]
    return sorted(chosen, key=lambda point: [point[symbol] for symbol in parameters.symbols])


def _fills_a_box(derivation: Derivation) -> bool:
    """Then a figure of the natural space would add nothing to its bounds."""
    bounds = sp.And.make_args(derivation.natural_space)
    return derivation.factorization.kind == "full" and all(len(part.free_symbols) <= 1 for part in bounds)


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
    if figure is None or not section.title:
        return section
    said = [say(_SHOWS[figure.label], Reference(figure.label))] if figure.label in _SHOWS else []
    return replace(section, blocks=(*section.blocks, *said, figure))
