"""The moments of the observation itself, entropy, Fisher information, divergence and the likelihood."""

from itertools import combinations_with_replacement

import sympy as sp

from symfam.algebra.deadline import attempt
from symfam.algebra.domains import Finite
from symfam.algebra.functions import differentiate
from symfam.algebra.regions import Region
from symfam.algebra.solving import solve_system
from symfam.algebra.steps import Statement, say
from symfam.algebra.tidy import joined_logs
from symfam.partition import Moments
from symfam.partition.records import Derivation
from symfam.report.document import Block, Display, Label, Line, Section, chain, display, form, formula, is_short, phrase
from symfam.report.sections.wording import WORKED_ORDER, component, dot
from symfam.report.special import spelling

_SECONDS = 2.0
_MEAN = r"\operatorname{E} @T"


def is_explicit(derivation: Derivation) -> bool:
    """Whether formulas in the parameters are few and short enough to be worth reading."""
    factored = derivation.factorization
    few = max(factored.order, len(derivation.parameters.entries)) <= WORKED_ORDER
    return few and derivation.closed_form and is_short(derivation.generic_A, 250)


def is_closed(expr: sp.Basic) -> bool:
    return not expr.has(sp.Integral, sp.Sum, sp.nan) and is_short(expr, 500)


def information(moments: Moments) -> Section:
    explicit = is_explicit(moments.derivation)
    parts = (_observation(moments) if explicit else [], *(part(moments, explicit) for part in (_entropy, _fisher, _kl)))
    return Section("Entropy, information and divergence", tuple(block for part in parts for block in part))


def _observation(moments: Moments) -> list[Block]:
    factored = moments.derivation.factorization
    variables = factored.support.symbols
    if len(variables) > 1 or variables[0] in factored.T or isinstance(factored.support[variables[0]], Finite):
        return []
    lines = Line(r"\operatorname{E} @X", moments.mean), Line(r"\operatorname{Var} @X", moments.variance)
    known = [line for line in lines if is_closed(line.right)]
    return [say("The observation is not a component of $@T$. Its own moments are"), display(*known)] if known else []


def _entropy(moments: Moments, explicit: bool) -> list[Block]:
    factored = moments.derivation.factorization
    flat = factored.log_h == 0
    rule = f"@A(@eta) - @eta{dot(factored.order)}{_MEAN}" + ("" if flat else r" - \operatorname{E} \log @h(@X)")
    lines = [Line("@H", rule)]
    after: list[Block] = []
    if explicit and is_closed(expected := moments.expected_log_h) and is_closed(moments.entropy):
        lines.append(Line(None, moments.entropy))
        if factored.log_h.has(*factored.support.symbols):
            after = [phrase("This uses {}.", form(r"\operatorname{E} \log @h(@X) = #", expected))]
    elif explicit and not is_closed(expected):
        if is_closed(rest := moments.entropy + expected):
            lines += [Line(None, rest), Line(None, r"\operatorname{E} \log @h(@X)", "-")]
        after = [phrase("No closed form was found for the last term, the mean of {}.", factored.log_h)]
    return [say(r"The entropy is the mean of $-\log @f$, in which $@T$ enters linearly:"), display(*lines), *after]


def _fisher(moments: Moments, explicit: bool) -> list[Block]:
    derivation = moments.derivation
    symbols, order = derivation.parameters.symbols, derivation.factorization.order
    if order == 1 and len(symbols) == 1:
        opening = say(r"The Fisher information for $@eta$ is $\operatorname{Var} @T$. By the chain rule,")
        rule = r"\Bigl(\frac{d @eta}{d @theta}\Bigr)^{2} \operatorname{Var} @T"
    else:
        spread = r"\operatorname{Cov}(@T)" if order > 1 else r"\operatorname{Var}(@T)"
        text = f"The Fisher information for $@eta$ is ${spread}$. With $@J$ the Jacobian of $@eta(@theta)$,"
        opening, rule = say(text), rf"@J^{{\top}} {spread}\,@J"
    name = r"\mathcal{I}(@theta)"
    if not explicit or not is_closed(fisher := sp.ImmutableMatrix(moments.fisher)):
        return [opening, display(Line(name, rule))]
    singular = [say("It is singular, since there are more parameters than dimensions in which $@eta$ moves.")]
    after = singular * (derivation.factorization.rank < len(symbols))
    if len(symbols) == 1 or (len(symbols) <= 3 and all(is_short(entry, 18) for entry in fisher)):
        return [opening, display(*chain(name, rule, fisher[0] if len(symbols) == 1 else fisher)), *after]
    pairs = combinations_with_replacement(range(len(symbols)), 2)
    entries = [
        Line(form(r"\mathcal{I}_{#,#}", symbols[i], symbols[j]), fisher[i, j]) for i, j in pairs if fisher[i, j] != 0
    ]
    return [
        opening,
        display(Line(name, rule)),
        say("This matrix is symmetric. Its entries on and above the diagonal, apart from zeros, are"),
        Display(tuple(entries), columns=2, abbreviated=True),
        *after,
    ]


def _kl(moments: Moments, explicit: bool) -> list[Block]:
    derivation = moments.derivation
    rule = rf"@A(@eta') - @A(@eta) - (@eta' - @eta){dot(derivation.factorization.order)}{_MEAN}"
    sides: list[str | sp.Basic] = [rule]
    if explicit:
        primed = {
            symbol: sp.Symbol(f"{symbol.name}'", **symbol.assumptions0) for symbol in derivation.parameters.symbols
        }
        if is_closed(value := moments.kl(primed)):
            sides.append(value)
    text = "In the Kullback–Leibler divergence from a second member, whose parameters carry primes, $@h$ cancels. "
    return [
        say(text + "What is left is the Bregman divergence of $@A$:"),
        display(*chain(r"\mathrm{KL}(@f \,\Vert\, @f')", *sides)),
    ]


def likelihood(moments: Moments) -> Section:
    derivation = moments.derivation
    factored = derivation.factorization
    order, base = factored.order, "" if factored.h == 1 else r" + \sum_{@i} \log @h(@xi)"
    blocks: list[Block] = [
        say(r"Write $\bar{@T}$ for the average of $@T$ over $@n$ observations. The log-likelihood is"),
        formula(rf"\ell(@eta) = @n \bigl\{{@eta{dot(order)}\bar{{@T}} - @A(@eta)\bigr\}}{base}"),
    ]
    second = r"second derivative $-@n \operatorname{Var} @T$ is negative"
    second = second if order == 1 else r"Hessian $-@n \operatorname{Cov}(@T)$ is negative definite"
    concave = Statement(f"Its {second}, so it is strictly concave in $@eta$")
    averages = [Label(component(r"\bar{@T}", i, order)) for i in range(order)]
    if factored.kind == "curved":
        return Section("Maximum likelihood", (*blocks, *_curved_likelihood(derivation, concave, averages)))
    blocks.append(concave.ended(", and has at most one stationary point. There the mean of $@T$ equals its average:"))
    if not is_explicit(derivation):
        return Section("Maximum likelihood", (*blocks, formula(rf"{_MEAN} = \bar{{@T}}"), _existence(derivation, True)))
    means = [moments.in_parameters(moments.generic_cumulant(i)) for i in range(order)]
    blocks.append(display(*(Line(average, mean) for average, mean in zip(averages, means, strict=True))))
    solution = _solution(moments, means, averages)
    if solution:
        blocks += [say("The solution is"), display(*solution)]
    return Section("Maximum likelihood", (*blocks, _existence(derivation, not solution)))


def _solution(moments: Moments, means: list[sp.Expr], averages: list[Label]) -> list[Line]:
    """The parameters if the data determine them, and otherwise eta."""
    derivation = moments.derivation
    if not derivation.identifiable:
        names, values = derivation.natural, moments.natural_from_mean
    elif any(spelling(call) for mean in means for call in mean.atoms(sp.Function)):
        return []
    else:
        names, region = (
            derivation.parameters.symbols,
            Region(derivation.factorization.density.constants + derivation.parameters),
        )
        found = attempt(
            _SECONDS, lambda: solve_system(dict(zip(moments.mean_symbols, means, strict=True)), names, region)
        )
        values = tuple(joined_logs(found.values[name]) for name in names) if found else None
    rule = dict(zip(moments.mean_symbols, averages, strict=True))
    return [
        Line(form(r"\hat{#}", name), value.xreplace(rule)) for name, value in zip(names, values or (), strict=False)
    ]


def _existence(derivation: Derivation, numerically: bool) -> Statement:
    one = derivation.factorization.order == 1
    inside = "strictly between the bounds" if one else "in the interior of the convex hull of the values"
    if derivation.regular:
        text = rf"In a regular family, a solution in the natural space exists just when $\bar{{@T}}$ lies {inside} "
        text += "of $@T$."
    else:
        text = rf"For a solution, $\bar{{@T}}$ must lie {inside} of $@T$. As the family is not regular, that need "
        text += "not be enough, and the maximum may lie on the boundary of the natural space."
    text += " A solution is the maximum-likelihood estimate if its parameters are in their range."
    if numerically:
        text += " No closed form was found; since the problem is concave, Newton’s method solves it numerically."
    return Statement(text)


def _curved_likelihood(derivation: Derivation, concave: Statement, averages: list[Label]) -> list[Block]:
    factored = derivation.factorization
    if not factored.rank:
        return [concave.ended(". The family holds only isolated values of $@eta$, which are compared one by one.")]
    text = ". But $@eta$ is confined to a curved set, along which there may be several local maxima. At each, the "
    blocks: list[Block] = [
        concave.ended(text + r"residual $\bar{@T} - \operatorname{E} @T$ is orthogonal to that set:"),
        formula(rf"@J^{{\top}} (\bar{{@T}} - {_MEAN}) = 0"),
    ]
    moving = [symbol for symbol, domain in derivation.parameters.entries if not domain.discrete]
    if len(moving) <= 3 and factored.order <= WORKED_ORDER and is_closed(derivation.B):
        kernel = sp.Add(*(average * eta for average, eta in zip(averages, factored.eta, strict=True))) - derivation.B
        scores = [differentiate(kernel, symbol) for symbol in moving]
        blocks += [
            say("In the parameters, that is"),
            display(*(Line(sp.S.Zero, score) for score in scores if score != 0)),
        ]
    return blocks
