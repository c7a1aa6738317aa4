"""The moments of the observation itself, entropy, Fisher information and divergence."""

from itertools import combinations_with_replacement

import sympy as sp

from symfam.algebra.matrix.domains import free_coordinates
from symfam.algebra.matrix.nodes import is_column, is_matrix
from symfam.algebra.steps import say
from symfam.report.document import Block, Display, Label, Line, Section, chain, display, form, is_short, phrase
from symfam.report.sections.readable import ReadableFormulas
from symfam.report.sections.wording import MEAN, are_numbers, pairing

_BY_BLOCKS = (
    "A block with an argument is a linear map of a change in its second parameter. "
    "Each holds for changes that stay in the domain."
)
_LOG_H = r"\operatorname{E} \log @h(@X)"


def information(formulas: ReadableFormulas) -> Section:
    blocks = [*_entropy(formulas), *_fisher(formulas), *_kl(formulas)]
    if formulas.excepted:
        blocks.append(say("The formulas in the parameters hold apart from isolated values, where they are undefined."))
    return Section("Entropy, information and divergence", tuple(blocks))


def observation(formulas: ReadableFormulas) -> list[Block]:
    means = formulas.of_variables("mean")
    if all(mean is None for mean in means.values()):
        missing = say("No closed form is known for the mean of the observation, or none that is short.")
        return [missing] if formulas.explicit and means else []
    lines, variances = [], formulas.of_variables("variance")
    for x in means:
        name = Label("@X") if len(means) == 1 else x
        spread = "Cov" if is_column(x) else "Var"
        lines += [
            Line(form(r"\operatorname{E} #", name), means[x]),
            Line(form(rf"\operatorname{{{spread}}} #", name), variances[x]),
        ]
    said = say("For the observation itself,")
    if any(map(is_matrix, means)):
        said = say("For the observation itself, with the variance of a matrix taken entry by entry,")
    return [said, display(*(line for line in lines if line.right is not None))]


def _entropy(formulas: ReadableFormulas) -> list[Block]:
    factored = formulas.factorization
    lines = [Line("@H", f"@A(@eta) - {pairing(factored, '@eta', MEAN)}" + f" - {_LOG_H}" * (factored.log_h != 0))]
    after: list[Block] = []
    if formulas.entropy is not None:
        lines.append(Line(None, formulas.entropy))
        if factored.log_h.has(*factored.support.symbols):
            after = [phrase("This uses {}.", form(f"{_LOG_H} = #", formulas.expected_log_h))]
    elif formulas.entropy_without_h is not None:
        lines += [Line(None, formulas.entropy_without_h), Line(None, _LOG_H, "-")]
        after = [phrase("No closed form was found for the last term, the mean of {}.", factored.log_h)]
    return [say(r"The entropy is the mean of $-\log @f$, in which $@T$ enters linearly:"), display(*lines), *after]


def _fisher(formulas: ReadableFormulas) -> list[Block]:
    parameters, order = formulas.derivation.parameters, formulas.factorization.order
    symbols, name = parameters.symbols, r"\mathcal{I}(@theta)"
    spread = r"\operatorname{Cov}(@T)" if order != 1 else r"\operatorname{Var} @T"
    opening = say(f"The Fisher information for $@eta$ is ${spread}$.")
    if any(domain.discrete for _, domain in parameters.entries):
        return [opening]
    if order == 1 and len(symbols) == 1 and are_numbers(symbols):
        opening, rule = opening + say("By the chain rule,"), rf"\Bigl(\frac{{d @eta}}{{d @theta}}\Bigr)^{{2}} {spread}"
    else:
        opening += say("With $@J$ the Jacobian of $@eta(@theta)$,")
        rule = rf"@J^{{\top}} {spread}\,@J" if order != 1 else rf"@J^{{\top}} @J {spread}"
    singular = (free_coordinates(parameters) - formulas.factorization.rank).is_positive is True
    after = [say("It is singular, since there are more parameters than dimensions in which $@eta$ moves.")] * singular
    if (fisher := formulas.fisher) is None:
        return [opening, display(Line(name, rule)), *after]
    small = len(symbols) == 1 or (len(symbols) <= 3 and all(is_short(entry, 18) for row in fisher for entry in row))
    if small and are_numbers(symbols):
        return [
            opening,
            display(*chain(name, rule, sp.ImmutableMatrix(fisher) if symbols[1:] else fisher[0][0])),
            *after,
        ]
    pairs = [(i, j) for i, j in combinations_with_replacement(range(len(symbols)), 2) if fisher[i][j] != 0]
    parts = "entries" if are_numbers(symbols) else "blocks"
    return [
        opening,
        display(Line(name, rule)),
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
    text = "The Kullback–Leibler divergence to a second member, whose parameters carry primes, does not involve $@h$. "
    return [
        say(text + "It is the Bregman divergence of $@A$:"),
        display(*chain(r"\mathrm{KL}(@f \,\Vert\, @f')", rule, *([] if formulas.kl is None else [formulas.kl]))),
    ]
