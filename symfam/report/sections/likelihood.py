"""The concave log-likelihood, its equations and their solution."""

import sympy as sp

from symfam.algebra.steps import Statement, say
from symfam.records.derivation import Derivation
from symfam.report.document import Block, Label, Line, Section, display, form, formula, is_short, phrase
from symfam.report.sections.readable import ReadableFormulas, slope
from symfam.report.sections.wording import MEAN, are_numbers, component, equations, pairing, vector

_NEWTON = say("As the problem is concave, Newton’s method solves it numerically.")


def likelihood(formulas: ReadableFormulas) -> Section:
    factored = formulas.factorization
    order, base = factored.order, "" if factored.h == 1 else r" + \sum_{@i} \log @h(@xi)"
    second = r"second derivative $-@n \operatorname{Var} @T$ is negative"
    second = second if order == 1 else r"Hessian $-@n \operatorname{Cov}(@T)$ is negative definite"
    concave = Statement(f"Its {second}, so it is strictly concave in $@eta$")
    averages = [Label(component(r"\bar{@T}", i, len(factored.T))) for i in range(len(factored.T))]
    exponent = pairing(factored, "@eta", r"\bar{@T}")
    blocks = (
        say(r"Write $\bar{@T}$ for the average of $@T$ over $@n$ observations. The log-likelihood is"),
        formula(rf"\ell(@eta) = @n \bigl\{{{exponent} - @A(@eta)\bigr\}}{base}"),
        *(_full if factored.kind == "full" else _curved)(formulas, concave, averages),
    )
    return Section("Maximum likelihood", blocks)


def _full(formulas: ReadableFormulas, concave: Statement, averages: list[Label]) -> list[Block]:
    opening = concave.ended(", and has at most one stationary point. There the mean of $@T$ equals its average:")
    existence = _existence(formulas.derivation)
    means = [formulas.cumulant_in_parameters(index) for index in range(len(averages))]
    if None in means:
        return [opening, formula(rf"{MEAN} = \bar{{@T}}"), existence + _NEWTON]
    stated: list[Block] = [opening, display(*equations(averages, means))]
    if not (estimates := formulas.estimates(means)):
        return [*stated, existence + say("No closed form was found.") + _NEWTON]
    names, said = formulas.moments.mean_symbols, say("The solution is")
    rule = dict(zip(names, averages, strict=True))
    if not are_numbers(names):  # A label has no shape, so the blocks keep their own symbols.
        rule, said = {}, phrase(r"With {} for $\bar{@T}$, the solution is", vector(names))
    solution = (Line(form(r"\hat{#}", name), value.xreplace(rule)) for name, value in estimates.items())
    return [*stated, said, display(*solution), existence]


def _existence(derivation: Derivation) -> Statement:
    one = derivation.factorization.order == 1
    inside = "strictly between the bounds" if one else "in the interior of the convex hull of the values"
    if derivation.regular:
        text = rf"In a regular family, a solution in the natural space exists just when $\bar{{@T}}$ lies {inside} "
        text += "of $@T$."
    else:
        text = rf"For a solution, $\bar{{@T}}$ must lie {inside} of $@T$. As the family is not regular, that need "
        text += "not be enough, and the maximum may lie on the boundary of the natural space."
    return Statement(text + " A solution is the maximum-likelihood estimate if its parameters are in their range.")


def _curved(formulas: ReadableFormulas, concave: Statement, averages: list[Label]) -> list[Block]:
    derivation, factored = formulas.derivation, formulas.factorization
    if any(domain.discrete for _, domain in derivation.parameters.entries):
        return [concave.ended(". But a parameter is discrete, so its values must be compared one by one.")]
    text = ". But $@eta$ is confined to a curved set, along which there may be several local maxima. At each, the "
    blocks: list[Block] = [
        concave.ended(text + rf"residual $\bar{{@T}} - {MEAN}$ is orthogonal to that set:"),
        formula(rf"@J^{{\top}} (\bar{{@T}} - {MEAN}) = 0"),
    ]
    if formulas.explicit and is_short(derivation.B, 100) and are_numbers(factored.T + derivation.parameters.symbols):
        kernel = sp.Add(*map(sp.Mul, averages, factored.eta)) - derivation.B
        scores = [slope(kernel, symbol) for symbol in derivation.parameters.symbols]
        lines = (Line(sp.S.Zero, score) for score in scores if score != 0)
        blocks += [say("In the parameters, that is"), display(*lines)]
    return blocks
