"""The short section on a family's priors and its link function."""

from __future__ import annotations

from contextlib import suppress

from symfam.algebra.matrix.domains import has_arrays
from symfam.algebra.steps import say
from symfam.constructions.derived import Derived
from symfam.engine.run import guarded
from symfam.errors import SymfamError
from symfam.inference.conjugate.conjugacy import standard_prior
from symfam.inference.glm.formulas import GLM
from symfam.report.document import Block, Line, Section, display, form, is_short, listed, phrase
from symfam.report.sections.readable import ReadableFormulas
from symfam.report.sections.wording import in_sums, sample_sum, vector

_NODES, _LINK_NODES = 70, 32
_MOST_STATISTICS = 4


def overview(family: Derived) -> Section:
    """The section, which is brief and takes no integral. Priors, learners and GLMs have fuller ones."""
    derivation = family.single.derivation
    factored = derivation.factorization
    explicit = not has_arrays(factored.density.space) and derivation.closed_form and factored.order <= _MOST_STATISTICS
    prior: list[Block] = []
    regression: list[Block] = []
    with suppress(SymfamError):
        prior += _prior(family) if explicit else []
        prior += _jeffreys(family) if explicit else []
    with suppress(SymfamError):
        regression += _regression(GLM(family)) if explicit and factored.support.symbols[:1] == factored.T else []
    title = "Priors and regression" if prior and regression else "Regression" if regression else "Priors"
    return Section(title, (*prior, *regression), "priors")


def _prior(family: Derived) -> list[Block]:
    factored = family.single.derivation.factorization
    prior, _ = guarded(lambda: standard_prior(family.single.derivation), family.timeout)
    if not is_short(prior.expression, _NODES):
        return []
    nu, *chi = prior.parameters.symbols
    text = "The conjugate prior has the hyperparameters {}. As a density in {}, it is proportional to"
    sums = [sample_sum(T, factored) for T in factored.T] if in_sums(factored) else None
    added = vector(sums) if sums else form(r"\sum_{@i} @T(@xi)")
    return [
        phrase(text, listed([*chi, nu]), listed(prior.variables.symbols)),
        display(Line(None, prior.expression, "", label="conjugate")),
        phrase("A sample of size $@n$ adds {} to {}, and $@n$ to {}.", added, vector(chi), nu),
    ]


def _jeffreys(family: Derived) -> list[Block]:
    found = ReadableFormulas(family.reported).jeffreys
    if found is None or found == 0 or not is_short(found, _NODES):
        return []
    kernel = found.as_independent(*family.single.derivation.parameters.symbols, as_Add=False)[1]
    if kernel == 1:
        return [say("The Jeffreys prior is flat.")]
    return [say("The Jeffreys prior is proportional to"), display(Line(None, kernel, "", label="jeffreys"))]


def _regression(glm: GLM) -> list[Block]:
    if not glm.closed_form:
        return []
    sides = ((form("g(#)", glm.mu), glm._link), (form("V(#)", glm.mu), glm._variance_function))
    if not all(is_short(value, _LINK_NODES) for _, value in sides):
        return []
    dispersion = phrase(" with the dispersion {}", glm._dispersion) if glm._dispersion != 1 else say("")
    text = "As a generalized linear model{}, the canonical link and the variance function at the mean {} are"
    return [phrase(text, dispersion, glm.mu), display(*(Line(*side) for side in sides))]
