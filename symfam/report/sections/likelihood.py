"""The log-likelihood of a sample, its equations and their solution."""

import sympy as sp

from symfam.algebra.matrix.domains import has_arrays
from symfam.algebra.steps import Statement, say
from symfam.engine.factoring.matrix.conventions import conventions, unsigned
from symfam.records.derivation import Derivation
from symfam.report.document import (
    Average,
    Block,
    Label,
    Line,
    Section,
    display,
    form,
    formula,
    is_short,
    listed,
    phrase,
)
from symfam.report.sections.readable import ReadableFormulas, slope
from symfam.report.sections.wording import MEAN, are_numbers, component, in_sums, pairing, sample_sum, vector

_NEWTON = say("The log-likelihood is strictly concave in $@eta$, so Newton’s method with a line search finds it.")
_COUNT = Label("@n", positive=True)


def likelihood(formulas: ReadableFormulas) -> Section:
    blocks = _full(formulas) if formulas.factorization.kind == "full" else _curved(formulas)
    return Section("Maximum likelihood", (*_log_likelihood(formulas), *blocks, *_conventions(formulas)))


def _conventions(formulas: ReadableFormulas) -> list[Block]:
    parameters = formulas.derivation.parameters
    if formulas.derivation.identifiable is not False or not has_arrays(parameters):
        return []
    eta = formulas.factorization.eta
    signs = unsigned(eta, parameters)
    words = [*conventions(eta, parameters).words, *(say("the largest entry of {} is positive", s) for s in signs)]
    said = say("Several values of the parameters give one member, and data cannot tell them apart.")
    if formulas.factorization.masked:
        said += say("A coordinate that a mask switches off has no likelihood equation.")
    return [said + phrase("In the estimate that is reported, {}.", listed(words)) if words else said]


def _log_likelihood(formulas: ReadableFormulas) -> list[Block]:
    factored, B = formulas.factorization, formulas.generic(formulas.derivation.B)
    if not in_sums(factored):
        base = "" if factored.h == 1 else r" + \sum_{@i} \log @h(@xi)"
        exponent = pairing(factored, "@eta", r"\bar{@T}")
        return [
            say(r"Write $\bar{@T}$ for the average of $@T$ over $@n$ observations. The log-likelihood is"),
            display(Line(r"\ell(@eta)", rf"@n \bigl\{{{exponent} - @A(@eta)\bigr\}}{base}", label="likelihood")),
        ]
    fixed, moving = factored.log_h.as_independent(*factored.support.symbols, as_Add=True)
    normalizer = sp.Add.make_args(fixed - (Label("@B(@theta)") if B is None else B))
    weights: dict[sp.Expr, sp.Expr] = {}
    for eta, statistic in (*zip(factored.eta, factored.T, strict=True), (sp.S.One, moving)):
        for term in sp.Add.make_args(statistic) if statistic != 0 else ():
            weight, summand = term.as_independent(*factored.support.symbols, as_Add=False)
            weights[summand] = weights.get(summand, 0) + weight * eta
    terms = [_COUNT * term for term in normalizer]
    terms += [weight * sample_sum(summand, factored) for summand, weight in weights.items()]
    line = Line(r"\ell(@theta)", sp.Add(*terms), label="likelihood")
    return [say("The log-likelihood of $@n$ independent observations is"), display(line)]


def _averages(formulas: ReadableFormulas) -> list[sp.Expr]:
    factored = formulas.factorization
    if in_sums(factored) and all(is_short(T, 3) and not (T.is_Pow and T.exp.is_negative) for T in factored.T):
        return [Average(statistic) for statistic in factored.T]
    return [Label(component(r"\bar{@T}", i, len(factored.T))) for i in range(len(factored.T))]


def _full(formulas: ReadableFormulas) -> list[Block]:
    factored, averages, existence = formulas.factorization, _averages(formulas), _existence(formulas.derivation)
    several = len(averages) > 1
    opening = say("The likelihood equations are" if several else "The likelihood equation is")
    sides = [form(r"\frac{1}{@n} #", sample_sum(T, factored)) for T in factored.T] if in_sums(factored) else averages
    means = [formulas.cumulant_in_parameters(index) for index in range(len(averages))]
    if None in means and not in_sums(factored):
        return [opening, formula(rf"{MEAN} = \bar{{@T}}"), existence + _NEWTON]
    rights = [formulas.name(i) if mean is None else mean for i, mean in enumerate(means)]
    lines = (
        Line(*pair, label=f"score-{i}" if several else "score")
        for i, pair in enumerate(zip(sides, rights, strict=True), 1)
    )
    stated: list[Block] = [opening, display(*lines)]
    if None in means or not (estimates := formulas.estimates(means)):
        return [*stated, existence + _NEWTON]
    names, said = formulas.moments.mean_symbols, say("The solution is")
    if in_sums(factored) and isinstance(averages[0], Label):
        said = phrase("With {} for the left side" + ("s" if several else "") + ", the solution is", listed(averages))
    rule = dict(zip(names, averages, strict=True))
    if not are_numbers(names):  # A label has no shape, so the blocks keep their own symbols.
        rule, said = {}, phrase(r"With {} for $\bar{@T}$, the solution is", vector(names))
    solution = (
        Line(form(r"\hat{#}", name), value.xreplace(rule), label=f"estimate-{i}" if len(estimates) > 1 else "estimate")
        for i, (name, value) in enumerate(estimates.items(), 1)
    )
    return [*stated, said, display(*solution), existence]


def _existence(derivation: Derivation) -> Statement:
    one = derivation.factorization.order == 1
    inside = "strictly between its bounds" if one else "in the interior of the convex hull of its values"
    if derivation.regular:
        text = f"There is exactly one solution in $@eta$ when the average of $@T$ lies {inside}."
    elif derivation.regular is None:
        text = f"A solution is unique in $@eta$, and needs the average of $@T$ to lie {inside}."
    else:
        text = f"A solution is unique in $@eta$, and needs the average of $@T$ to lie {inside}. As the family is not "
        text += "regular, that need not be enough, and the maximum may lie on the boundary of the natural space."
    whole = "parameters are" if len(derivation.parameters.entries) > 1 else "parameter is"
    return Statement(text + f" It is the maximum-likelihood estimate if its {whole} in range.")


def _curved(formulas: ReadableFormulas) -> list[Block]:
    derivation, factored = formulas.derivation, formulas.factorization
    if any(domain.discrete for _, domain in derivation.parameters.entries):
        return [say("A parameter is discrete, so its values must be compared one by one.")]
    opening = say("Since the family is curved, there may be several local maxima.")
    if not (
        formulas.explicit and is_short(derivation.B, 100) and are_numbers(factored.T + derivation.parameters.symbols)
    ):
        text = "With $@J$ the Jacobian of $@eta(@theta)$, each satisfies"
        return [opening + say(text), formula(rf"@J^{{\top}} (\bar{{@T}} - {MEAN}) = 0")]
    averages = _averages(formulas)
    stand_ins = [sp.Dummy(real=True) for _ in averages]
    kernel = sp.Add(*map(sp.Mul, stand_ins, factored.eta)) - derivation.B
    scores = [
        slope(kernel, symbol).xreplace(dict(zip(stand_ins, averages, strict=True)))
        for symbol in derivation.parameters.symbols
    ]
    lines = (Line(sp.S.Zero, score, label=f"score-{i}") for i, score in enumerate(scores, 1) if score != 0)
    return [opening + say("With bars for averages over the sample, each satisfies"), display(*lines)]
