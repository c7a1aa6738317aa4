"""What a conjugate prior adds to its family's report."""

from __future__ import annotations

from collections.abc import Mapping

import sympy as sp

from symfam.algebra.claims import caveats
from symfam.algebra.steps import say
from symfam.errors import Undecided
from symfam.inference.conjugate.model import Conjugate
from symfam.report.document import Block, Display, Line, Section, display, form, formula, phrase
from symfam.report.sections.wording import pairing, vector


def _arrows(update: Mapping[sp.Symbol, sp.Expr], end: str = ".") -> Display:
    return display(*(Line(h, value, r"\mapsto") for h, value in update.items()), end=end)


def conjugate_section(conjugate: Conjugate, blocks: list[Block]) -> Section:
    """The blocks state the prior, and say why it is conjugate."""
    sample = conjugate._sample
    opening = phrase(
        r"For a sample of size {} over which $@T$ adds up to {}, the log-likelihood is, but for a term free of the "
        r"parameters,",
        sample.count,
        vector(sample.totals),
    )
    factored = sample.derivation.factorization
    general = form(pairing(factored, "@eta(@theta)", "#") + r" - #\,@B(@theta)", vector(sample.totals), sample.count)
    likelihood = display(Line(general, sample.log_likelihood)) if sample.derivation.closed_form else formula(general)
    if conjugate._update is None:
        blocks.append(say("The parameters of the posterior follow from those natural ones numerically."))
    else:
        blocks += [say("So the posterior is the prior's family again, after the update"), _arrows(conjugate._update)]
    return Section(
        "Conjugate prior", (opening, likelihood, *blocks, *caveats(conjugate._doubts), *_evidence(conjugate))
    )


def _evidence(conjugate: Conjugate) -> list[Block]:
    rule = say(
        r"The evidence is the ratio of the posterior's normalizer to the prior's, times $@h$ at each observation."
    )
    try:
        closed = conjugate._conjugacy.prior.closed_form
    except Undecided:
        return []
    if not closed:
        return [rule + say("Those normalizers have no known closed form, and are found by quadrature.")]
    return [
        rule + say("For a single observation it is the predictive density, whose logarithm is"),
        formula(conjugate._predictive),
    ]
