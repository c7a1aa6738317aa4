"""What a conjugate prior adds to its family's report."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import sympy as sp

from symfam.algebra.claims import caveats
from symfam.algebra.steps import say
from symfam.errors import Undecided
from symfam.report.document import Block, Display, Line, Section, display, form, formula, phrase
from symfam.report.sections.wording import domains, pairing, vector

if TYPE_CHECKING:
    from symfam.inference.conjugate.model import Conjugate
    from symfam.inference.conjugate.priors import StandardConjugate


def _arrows(update: Mapping[sp.Symbol, sp.Expr], end: str = ".") -> Display:
    return display(*(Line(h, value, r"\mapsto") for h, value in update.items()), end=end)


def _coefficients(statistics: Sequence[sp.Expr], values: Iterable[sp.Expr]) -> Display:
    lines = (Line(form(r"\text{coefficient of } #", S), value) for S, value in zip(statistics, values, strict=True))
    return display(*lines)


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
        "Conjugate prior", (opening, likelihood, *blocks, *caveats(conjugate._unproved), *_evidence(conjugate))
    )


def standard_argument(conjugate: StandardConjugate) -> list[Block]:
    nu, *chi = conjugate._hyper.symbols
    text = "Give the prior the same form, with {} and {} in their places"
    text += (
        r", as a density in $@eta$, which a Jacobian turns into one in the parameters." if conjugate.invariant else "."
    )
    blocks: list[Block] = [
        phrase(text + " It is proportional to", vector(chi), nu),
        formula(conjugate.stated.expression),
    ]
    try:
        prior = conjugate._prior.derivation
    except Undecided:
        text = "It is proper if {} and {} is inside the convex hull of the values of $@T$."
        proper = phrase(text, nu > 0, vector([c / nu for c in chi])) if conjugate.invariant else say("")
        return [*blocks, say("Its normalizer was not found, but the update does not need it.") + proper]
    blocks.append(phrase("It is proper for {}.", domains(prior.parameters)))
    if prior.closed_form:
        blocks += [say("The logarithm of its integral is"), formula(prior.log_mass)]
    return blocks


def given_argument(conjugate: Conjugate) -> list[Block]:
    found, prior = conjugate._conjugacy, conjugate._prior.stated
    stated = found.prior.factorization
    return [
        phrase("The prior, for {}, is", domains(prior.parameters)),
        formula(prior.expression),
        say(
            "The log-likelihood is an affine function of the prior's statistics. So the log-posterior is one too, "
            "but for the prior's base measure, with"
        ),
        _coefficients(stated.T, found.natural),
    ]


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
