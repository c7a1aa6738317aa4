"""The short section that every family's report has on what its factorization is good for."""

from __future__ import annotations

from contextlib import suppress

import sympy as sp

from symfam.algebra.matrix.domains import has_arrays
from symfam.algebra.steps import say
from symfam.constructions.derived import Derived
from symfam.engine.run import guarded
from symfam.errors import SymfamError
from symfam.inference.conjugate.conjugacy import standard_prior
from symfam.inference.glm.formulas import GLM
from symfam.report.document import Block, Line, Section, display, form, formula, is_short, phrase

_NODES = 70
_MOST_STATISTICS = 4


def overview(family: Derived) -> Section:
    """The section, which is brief and takes no integral. Priors, learners and GLMs have fuller ones."""
    derivation = family.single.derivation
    factored = derivation.factorization
    explicit = not has_arrays(factored.density.space) and derivation.closed_form and factored.order <= _MOST_STATISTICS
    blocks: list[Block] = [
        say(
            r"A conjugate prior is linear, on the log scale, in $@eta$ and $@A(@eta)$. Each observation adds its $@T$ "
            r"to the coefficient of $@eta$, and one to that of $-@A$."
        )
    ]
    with suppress(SymfamError):
        blocks += _prior(family) if explicit else []
    blocks.append(
        say(
            r"An online learner likewise keeps only the count and the total of $@T$. Each member has the maximum "
            r"entropy, relative to $@h$, among all densities on the support with its mean of $@T$."
        )
    )
    with suppress(SymfamError):
        blocks += _regression(GLM(family)) if explicit and factored.support.symbols[:1] == factored.T else []
    return Section("Priors, learning and regression", tuple(blocks))


def _prior(family: Derived) -> list[Block]:
    prior, invariant = guarded(lambda: standard_prior(family.single.derivation), family.timeout)
    if not is_short(prior.expression, _NODES):
        return []
    nu, *chi = prior.parameters.symbols
    text = "With {} and {} for those, it is proportional"
    text += (
        ", after a Jacobian has turned it from a density in $@eta$ into one in the parameters, to"
        if invariant
        else " to"
    )
    return [phrase(text, sp.Tuple(*chi) if chi[1:] else chi[0], nu), formula(prior.expression)]


def _regression(glm: GLM) -> list[Block]:
    if not glm.closed_form:
        return []
    sides = ((form("g(#)", glm.mu), glm._link), (form("V(#)", glm.mu), glm._variance_function))
    if not all(is_short(value, _NODES) for _, value in sides):
        return []
    dispersion = phrase(" with the dispersion {}", glm._dispersion) if glm._dispersion != 1 else say("")
    text = "As a generalized linear model{}, the canonical link and the variance function at the mean {} are"
    return [phrase(text, dispersion, glm.mu), display(*(Line(*side) for side in sides))]
