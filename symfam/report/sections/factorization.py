"""The factorization, what it says about a sample, and why it is minimal."""

import sympy as sp

from symfam.algebra.matrix.nodes import is_matrix
from symfam.algebra.matrix.rules import adjoint, conj
from symfam.algebra.steps import Statement, say
from symfam.records.derivation import Derivation
from symfam.records.factorization import Factorization
from symfam.report.document import Block, Line, Section, Table, display, form, phrase, worked
from symfam.report.sections.density import GIVEN, KERNEL
from symfam.report.sections.wording import (
    WORKED_ORDER,
    are_numbers,
    coordinates,
    equations,
    in_sums,
    in_words,
    pairing,
    sample_sum,
    vector,
)

_MOST_RELATIONS = 6
_MERGED = {
    "statistics": "A function of the observation that is a sum of others was shared out among them.",
    "coefficients": "Terms that had the same coefficient were merged into one statistic.",
}


def factoring(factored: Factorization, derivation: Derivation | None = None) -> Section:
    order, normalized = len(factored.T), derivation is None or derivation.normalized
    steps = [step for step in factored.steps if step.before != step.after]
    if steps[1:] and _moving(steps[-1].before, factored) == _moving(steps[-1].after, factored):
        steps.pop()  # It only rearranges what B is about to show.
    offset = "@B(@theta)" if normalized else r"\tilde{@B}(@theta)"
    blocks: list[Block] = [worked(steps, rf"\log {GIVEN if normalized else KERNEL}")] if steps else []
    if not order:
        return Section("Factorization", (*blocks, say("No term holds both the observation and a parameter.")))
    said = rf"This is $\log @h(@x) + {pairing(factored, '@eta(@theta)', '@T(@x)')}"
    parts = "with $@h$, $@T$ and $@eta$ as in the table"
    if factored.offset == 0:
        blocks.append(Statement(f"{said}$, {parts}."))
    else:
        blocks += [Statement(f"{said} - {offset}$, {parts}, and"), display(Line(offset, factored.offset))]
    return Section("Factorization", (*blocks, _sufficiency(factored)))


def _moving(total: sp.Expr, factored: Factorization) -> set[sp.Expr]:
    return {term for term in sp.Add.make_args(total) if term.has(*factored.support.symbols)}


def _sufficiency(factored: Factorization) -> Statement:
    total = vector([sample_sum(T, factored) for T in factored.T]) if in_sums(factored) else form(r"\sum_{@i} @T(@xi)")
    what = "complete and minimal sufficient" if factored.kind == "full" else "minimal sufficient"
    return phrase(f"So for $@n$ independent observations, the statistic {{}} is {what}.", total)


def minimality(factored: Factorization, derivation: Derivation | None = None) -> Section:
    """Nothing, for a family of full rank that was minimal as it was written and whose parameters are identifiable."""
    usual = (
        factored.kind == "full"
        and are_numbers(factored.T)
        and (derivation is None or derivation.identifiable is not False)
    )
    blocks = _relations(factored)
    if not factored.order or (usual and all(each.dependent == each.combination for each in factored.relations)):
        return Section("", ())
    remains = "remains" if blocks else "holds"
    blocks += [] if are_numbers(factored.T) else _counted(factored)
    if factored.order == 1:
        text = "The statistic is not constant on the support, nor is $@eta$ constant in the parameters. So the "
        text += r"representation is minimal, and $\operatorname{Var} @T > 0$."
    else:
        text = f"No affine relation {remains} among the {in_words(factored.order)} components "
        text += r"of $@T$ on the support, nor among those of $@eta(@theta)$. So the representation is minimal, and "
        text += r"$\operatorname{Cov}(@T)$ is positive definite."
    blocks += [Statement(text), *_rank(factored, derivation)]
    if derivation is not None:
        blocks += _inverse(derivation)
    return Section("Minimality and rank", tuple(blocks))


def _counted(factored: Factorization) -> list[Block]:
    text = "The components of $@T$ are the free real coordinates of its blocks."
    if any(is_matrix(T) and adjoint(T) == T for T in factored.T):
        text += " An entry of a symmetric block and its mirror image count as one."
    if any(conj(T) != T for T in factored.T):
        text += " A complex entry counts twice."
    rows = tuple((T, sp.S(size)) for T, size in zip(factored.T, factored.sizes, strict=True))
    return [say(text), Table(rows, (say("Block"), say("Free coordinates")))]


def _relations(factored: Factorization) -> list[Block]:
    blocks: list[Block] = []
    for among, opening in (
        ("statistics", "The functions of the observation that first appeared are not independent. On the support,"),
        ("coefficients", "The coefficients that first appeared are not independent. For all parameters,"),
    ):
        relations = [each for each in dict.fromkeys(factored.relations) if each.among == among]
        if any(each.dependent == each.combination for each in relations):
            blocks.append(say(_MERGED[among]))
        if lines := [
            Line(each.dependent, each.combination) for each in relations if each.dependent != each.combination
        ]:
            more = len(lines) - _MOST_RELATIONS
            blocks += [say(opening), display(*lines[:_MOST_RELATIONS])]
            which = "This relation was" if len(lines) == 1 else "These relations were each"
            which = f"These relations, and {more} more, were each" if more > 0 else which
            blocks.append(Statement(f"{which} used to remove a term above."))
    return blocks


def _rank(factored: Factorization, derivation: Derivation | None) -> list[Block]:
    order, rank = factored.order, factored.rank
    if factored.kind == "full":
        image = "an interval" if order == 1 else f"an open set in ${coordinates(order)}$"
        why = "" if order == 1 else rf"The Jacobian of $@eta(@theta)$ has rank {in_words(order)}. "
        text = f"{why}As the parameters vary, $@eta$ covers {image}. So the family has full rank."
        return [Statement(text)]
    if sp.S(rank).is_Integer:
        shape = {0: "isolated points", 1: "a curve", 2: "a surface"}.get(rank, f"a set of dimension {in_words(rank)}")
        why = f"The Jacobian of $@eta(@theta)$ has rank {in_words(rank)}. " if rank else ""
    else:
        shape, why = "a set of lower dimension", ""
    text = rf"{why}As the parameters vary, $@eta$ covers only {shape} in ${coordinates(order)}$, so the family is "
    blocks: list[Block] = [Statement(text + "curved, and its statistic need not be complete.")]
    if derivation is not None and derivation.constraints:
        lines = (Line(constraint, sp.S.Zero) for constraint in derivation.constraints)
        blocks += [say("Eliminating the parameters shows that every member satisfies"), display(*lines)]
    return blocks


def _inverse(derivation: Derivation) -> list[Block]:
    symbols = derivation.parameters.symbols
    if derivation.identifiable is False:
        text = "Different values of the parameters give the same $@eta$, and so the same distribution: "
        return [say(text + "the parameters are not identifiable, although $@eta$ is.")]
    if derivation.inverse is None:
        one_to_one = "The map from the parameters to $@eta$ is one to one, though its inverse has no known closed form."
        return [say(one_to_one)] if derivation.identifiable else []
    where = "" if derivation.factorization.kind == "full" else "On that set, "
    opening = (
        f"{where}{'the' if where else 'The'} parameter{'s are' if symbols[1:] else ' is'} recovered from $@eta$ by"
    )
    shown = equations(symbols[: 2 * WORKED_ORDER], derivation.inverse[: 2 * WORKED_ORDER])
    if len(shown) < len(symbols):
        return [say(opening), display(*shown[:2], end=","), phrase("and so on, up to {}.", symbols[-1])]
    return [say(opening), display(*shown)]
