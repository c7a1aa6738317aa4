"""The sections of a model's report that differ from a family's."""

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symfam.algebra.claims import caveats
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.rewrite.cases import NOT_SMOOTH
from symfam.algebra.steps import Statement, say
from symfam.engine.partition.distribution.model_law import law_of_model
from symfam.engine.partition.split import Split
from symfam.report.document import Block, Label, Line, Section, display, form, is_short, listed, phrase
from symfam.report.sections import summary
from symfam.report.sections.density import normalized
from symfam.report.sections.distribution import mode
from symfam.report.sections.readable import ReadableFormulas
from symfam.report.sections.wording import component, in_sums, sample_sum

_COUNT = Label("@n", positive=True)
_LONGEST_SCORE, _MOST_SCORES = 160, 5
_WHY = {
    "support-varies": "Its support depends on the parameters, so this is not an exponential family.",
    "curved": "This is an exponential family only in the way that every family on a finite support is.",
    "not-exponential": "This is not an exponential family.",
}


def result(split: Split, formulas: ReadableFormulas) -> Section:
    assert split.verdict is not None
    nature, factored = Statement(_WHY.get(split.verdict.kind, summary.VERDICTS["undecided"])), formulas.factorization
    parts: list[Block] = []
    if factored.order:
        text = r"With {} known it is one in {}, of the form $@h(@x) \exp\{@eta \cdot @T(@x) - @A(@eta)\}$, "
        text += "with these parts:"
        nature += phrase(text, listed(split.searched), listed(factored.density.parameters.symbols))
        parts += summary.tables(factored, formulas.derivation)
    doubts = caveats(dict.fromkeys((*formulas.derivation.unproved, *split.verdict.unproved)))
    return Section(
        "Result", (*normalized(formulas, replace(split.density, parameters=split.ordered)), nature, *parts, *doubts)
    )


def shape(formulas: ReadableFormulas) -> Section:
    return Section("The density", tuple(mode(formulas)))


def _has_nested_fraction(term: sp.Expr) -> bool:
    above, below = sp.fraction(term)
    return below != 1 and any(part.is_Add and sp.denom(sp.together(part)) != 1 for part in sp.Mul.make_args(above))


def _opened(term: sp.Expr, variables: Sequence[sp.Symbol]) -> list[sp.Expr]:
    """A multiple of a sum, as multiples of its terms."""
    weight, moving = term.as_independent(*variables, as_Add=False)
    return [weight * part for part in sp.Add.make_args(moving)]


def _slope(log_density: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """With each power as the density has it, and not one lower."""
    powers = (power for power in log_density.atoms(sp.Pow) if power.exp.free_symbols and power.base.is_Mul)
    return differentiate(log_density, symbol).xreplace({p.base ** (p.exp - 1): p / p.base for p in powers})


def _over_sample(function: sp.Expr, formulas: ReadableFormulas) -> sp.Expr:
    """The sum of a function over the observations, with what they share taken out of each sum."""
    factored, weights = formulas.factorization, dict[sp.Expr, sp.Expr]()
    for term in (part for whole in sp.Add.make_args(function) for part in _opened(whole, factored.support.symbols)):
        plain = sp.together(term) if _has_nested_fraction(term) else term
        weight, summand = plain.as_independent(*factored.support.symbols, as_Add=False)
        weights[summand] = weights.get(summand, 0) + weight
    sums = (
        sp.factor_terms(weight) * sample_sum(summand, factored) for summand, weight in weights.items() if summand != 1
    )
    shared = sp.S(weights.get(sp.S.One, 0))
    shared = min(shared, sp.expand_mul(shared), key=sp.count_ops)
    return sp.Add(*(_COUNT * term for term in sp.Add.make_args(shared)), *sums)


def likelihood(split: Split, formulas: ReadableFormulas) -> Section:
    log_density, factored = formulas.generic(law_of_model(split).log_density), formulas.factorization
    if log_density is None or not formulas.has_law:
        return Section("", ())
    blocks: list[Block] = [
        say("The log-likelihood of $@n$ independent observations is"),
        display(Line(r"\ell(@theta)", _over_sample(log_density, formulas), label="likelihood")),
    ]
    smooth = [
        symbol for symbol, domain in split.ordered.entries if not domain.discrete and symbol not in split.bounding
    ]
    smooth = [symbol for symbol in smooth if not any(kink.has(symbol) for kink in log_density.atoms(*NOT_SMOOTH))]
    scores = {symbol: _over_sample(_slope(log_density, symbol), formulas) for symbol in smooth}
    if 0 < len(scores) <= _MOST_SCORES and all(is_short(score, _LONGEST_SCORE) for score in scores.values()):
        lines = (
            Line(form(r"\frac{\partial \ell}{\partial #}", symbol), score, label=f"score-{i}")
            for i, (symbol, score) in enumerate(scores.items(), 1)
        )
        several = len(scores) > 1
        blocks += [
            say(f"At an interior maximum, {'these derivatives vanish' if several else 'this derivative vanishes'}:"),
            display(*lines),
        ]
    if bounding := [symbol for symbol in split.searched if symbol in split.bounding]:
        blocks.append(
            phrase(
                "The support moves with {}, so the maximum may lie where it ends at an observation.", listed(bounding)
            )
        )
    return Section(
        "Maximum likelihood", (*blocks, *(_solved(split, formulas) if factored.order and in_sums(factored) else ()))
    )


def _solved(split: Split, formulas: ReadableFormulas) -> list[Block]:
    factored, held = formulas.factorization, listed(split.searched)
    means = [formulas.cumulant_in_parameters(index) for index in range(len(factored.T))]
    estimates = None if None in means or not formulas.derivation.identifiable else formulas.estimates(means)
    left = phrase("That leaves a search over {} alone.", held)
    if not estimates:
        return [phrase("Given {}, the rest follows from the sums of $@T$.", held) + left]
    count = len(factored.T)
    rule = {mean: Label(component(r"\bar{@T}", i, count)) for i, mean in enumerate(formulas.moments.mean_symbols)}
    lines = (
        Line(form(r"\hat{#}", name), value.xreplace(rule), label=f"estimate-{i}")
        for i, (name, value) in enumerate(estimates.items(), 1)
    )
    return [
        phrase(r"Given {}, and with $\bar{@T}$ for the average of $@T$ over the sample, the maximum is at", held),
        display(*lines),
        left,
    ]


def information(split: Split, formulas: ReadableFormulas) -> Section:
    regular = not split.bounding and not any(domain.discrete for _, domain in split.parameters.entries)
    fisher = formulas.shown(lambda: law_of_model(split).fisher, len(split.ordered.entries)) if regular else None
    if fisher is None:
        return Section("", ())
    symbols = split.ordered.symbols
    pairs = [(i, j) for i in range(len(symbols)) for j in range(i, len(symbols))]
    lines = (
        Line(form(r"\mathcal{I}_{#,#}", symbols[i], symbols[j]), fisher[i, j], label=f"fisher-{i + 1}{j + 1}")
        for i, j in pairs
    )
    return Section("Information", (say("The Fisher information of one observation has the entries"), display(*lines)))
