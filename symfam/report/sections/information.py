"""The moments of the observation itself, entropy, Fisher information and divergence."""

from itertools import combinations_with_replacement

import sympy as sp

from symfam.algebra.matrix.domains import free_coordinates
from symfam.algebra.steps import Statement, say
from symfam.engine.partition.distribution import ExponentialLaw
from symfam.report.document import Block, Display, Label, Line, Section, chain, display, form, is_short, phrase
from symfam.report.sections.readable import ReadableFormulas, holding
from symfam.report.sections.wording import MEAN, are_numbers, pairing

_BY_BLOCKS = (
    "A block with an argument is a linear map of a change in its second parameter. "
    "Each holds for changes that stay in the domain."
)
_ORDER, _LONGEST_RENYI = Label("@order", positive=True), 110
_LOG_H = r"\operatorname{E} \log @h(@X)"


def information(formulas: ReadableFormulas) -> Section:
    blocks = [*_entropy(formulas), *_fisher(formulas), *_kl(formulas), *_renyi(formulas)]
    if formulas.excepted:
        blocks.append(
            say("At isolated values of the parameters, where a formula has no value, a special case applies.")
        )
    return Section("Entropy, information and divergence", tuple(blocks))


def _entropy(formulas: ReadableFormulas) -> list[Block]:
    factored = formulas.factorization
    lines = [Line("@H", f"@A(@eta) - {pairing(factored, '@eta', MEAN)}" + f" - {_LOG_H}" * (factored.log_h != 0))]
    after: list[Block] = []
    if formulas.entropy is not None:
        lines.append(Line(None, formulas.entropy, label="entropy"))
        if factored.log_h.has(*factored.support.symbols):
            after = [phrase("This uses {}.", form(f"{_LOG_H} = #", formulas.expected_log_h))]
    elif formulas.entropy_without_h is not None:
        lines += [Line(None, formulas.entropy_without_h), Line(None, _LOG_H, "-", label="entropy")]
        after = [phrase("No short form was found for the last term, the mean of {}.", factored.log_h)]
    return [say("The entropy is"), display(*lines), *after]


def _fisher(formulas: ReadableFormulas) -> list[Block]:
    parameters, order = formulas.derivation.parameters, formulas.factorization.order
    symbols, name = parameters.symbols, r"\mathcal{I}(@theta)"
    spread = r"\operatorname{Cov}(@T)" if order != 1 else r"\operatorname{Var} @T"
    if any(domain.discrete for _, domain in parameters.entries):
        return [say(f"The Fisher information for $@eta$ is ${spread}$.")]
    if order == 1 and len(symbols) == 1 and are_numbers(symbols):
        opening, rule = (
            say("The Fisher information of one observation is"),
            rf"\Bigl(\frac{{d @eta}}{{d @theta}}\Bigr)^{{2}} {spread}",
        )
    else:
        opening = say("With $@J$ the Jacobian of $@eta(@theta)$, the Fisher information of one observation is")
        rule = rf"@J^{{\top}} {spread}\,@J" if order != 1 else rf"@J^{{\top}} @J {spread}"
    singular = (free_coordinates(parameters) - formulas.factorization.rank).is_positive is True
    after = [say("It is singular, since there are more parameters than dimensions in which $@eta$ moves.")] * singular
    if (fisher := formulas.fisher) is None:
        return [opening, display(Line(name, rule, label="fisher")), *after]
    small = len(symbols) == 1 or (len(symbols) <= 3 and all(is_short(entry, 18) for row in fisher for entry in row))
    if small and are_numbers(symbols):
        return [
            opening,
            display(*chain(name, rule, sp.ImmutableMatrix(fisher) if symbols[1:] else fisher[0][0], label="fisher")),
            *after,
        ]
    pairs = [(i, j) for i, j in combinations_with_replacement(range(len(symbols)), 2) if fisher[i][j] != 0]
    parts = "entries" if are_numbers(symbols) else "blocks"
    return [
        opening,
        display(Line(name, rule, label="fisher")),
        say(f"This matrix is symmetric. Its {parts} on and above the diagonal, apart from zeros, are"),
        Display(tuple(_entry(formulas, fisher[i][j], i, j) for i, j in pairs), columns=2, abbreviated=True),
        *([] if are_numbers(symbols) else [say(_BY_BLOCKS)]),
        *after,
    ]


def _entry(formulas: ReadableFormulas, value: sp.Expr, i: int, j: int) -> Line:
    symbols = formulas.derivation.parameters.symbols
    name = form(r"\mathcal{I}_{#,#}", symbols[i], symbols[j])
    if not are_numbers(symbols) and value.has(change := formulas.moments.parameter_directions[j]):
        return Line(form("#[#]", name, change), value)
    return Line(name, value)


def _kl(formulas: ReadableFormulas) -> list[Block]:
    rule = "@A(@eta') - @A(@eta) - " + pairing(formulas.factorization, "@eta' - @eta", MEAN)
    return [
        say("The Kullback–Leibler divergence to a second member, whose parameters carry primes, is"),
        display(
            *chain(r"\mathrm{KL}(@f \,\Vert\, @f')", rule, *([] if formulas.kl is None else [formulas.kl]), label="kl")
        ),
    ]


def _renyi(formulas: ReadableFormulas) -> list[Block]:
    """Only in the parameters, since its form in A is that of every family."""
    if formulas.renyi is None or (found := holding(formulas.renyi, ExponentialLaw.ORDER, _ORDER)) is None:
        return []
    gap, condition = found[0] * (_ORDER - 1), found[1]
    if not is_short(gap, _LONGEST_RENYI):
        return []
    line = Line(r"(@order - 1)\,\mathrm{D}_{@order}(@f \,\Vert\, @f')", gap, label="renyi")
    text = r"The divergence is infinite where $@order @eta + (1 - @order) @eta'$ lies outside the natural space."
    after = [] if condition is sp.true else [Statement(text)]
    return [say(r"The Rényi divergence of a positive order $@order \ne 1$ is given by"), display(line), *after]
