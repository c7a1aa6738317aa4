"""The moments of the observation itself, entropy, Fisher information and divergence."""

from itertools import combinations_with_replacement

from symfam.algebra.steps import say
from symfam.report.document import Block, Display, Line, Section, chain, display, form, is_short, phrase
from symfam.report.sections.formulas import Formulas
from symfam.report.sections.wording import MEAN, dot

_LOG_H = r"\operatorname{E} \log @h(@X)"


def information(formulas: Formulas) -> Section:
    blocks = [*_entropy(formulas), *_fisher(formulas), *_kl(formulas)]
    if formulas.excepted:
        blocks.append(say("The formulas in the parameters hold apart from isolated values, where they are undefined."))
    return Section("Entropy, information and divergence", tuple(blocks))


def observation(formulas: Formulas) -> list[Block]:
    names = r"\operatorname{E} @X", r"\operatorname{Var} @X"
    lines = [Line(name, value) for name, value in zip(names, (formulas.mean, formulas.variance), strict=True)]
    known = [line for line in lines if line.right is not None]
    return [say("The observation itself is not a component of $@T$. For it,"), display(*known)] if known else []


def _entropy(formulas: Formulas) -> list[Block]:
    factored = formulas.factorization
    lines = [Line("@H", f"@A(@eta) - @eta{dot(factored.order)}{MEAN}" + f" - {_LOG_H}" * (factored.log_h != 0))]
    after: list[Block] = []
    if formulas.entropy is not None:
        lines.append(Line(None, formulas.entropy))
        if factored.log_h.has(*factored.support.symbols):
            after = [phrase("This uses {}.", form(f"{_LOG_H} = #", formulas.expected_log_h))]
    elif formulas.entropy_without_h is not None:
        lines += [Line(None, formulas.entropy_without_h), Line(None, _LOG_H, "-")]
        after = [phrase("No closed form was found for the last term, the mean of {}.", factored.log_h)]
    return [say(r"The entropy is the mean of $-\log @f$, in which $@T$ enters linearly:"), display(*lines), *after]


def _fisher(formulas: Formulas) -> list[Block]:
    parameters, order = formulas.derivation.parameters, formulas.factorization.order
    symbols, name = parameters.symbols, r"\mathcal{I}(@theta)"
    spread = r"\operatorname{Cov}(@T)" if order > 1 else r"\operatorname{Var} @T"
    opening = say(f"The Fisher information for $@eta$ is ${spread}$.")
    if any(domain.discrete for _, domain in parameters.entries):
        return [opening]
    if order == 1 and len(symbols) == 1:
        opening, rule = opening + say("By the chain rule,"), rf"\Bigl(\frac{{d @eta}}{{d @theta}}\Bigr)^{{2}} {spread}"
    else:
        opening += say("With $@J$ the Jacobian of $@eta(@theta)$,")
        rule = rf"@J^{{\top}} {spread}\,@J" if order > 1 else rf"@J^{{\top}} @J {spread}"
    singular = formulas.factorization.rank < len(symbols)
    after = [say("It is singular, since there are more parameters than dimensions in which $@eta$ moves.")] * singular
    if (fisher := formulas.fisher) is None:
        return [opening, display(Line(name, rule)), *after]
    if len(symbols) == 1 or (len(symbols) <= 3 and all(is_short(entry, 18) for entry in fisher)):
        return [opening, display(*chain(name, rule, fisher[0] if len(symbols) == 1 else fisher)), *after]
    pairs = (pair for pair in combinations_with_replacement(range(len(symbols)), 2) if fisher[pair] != 0)
    entries = (Line(form(r"\mathcal{I}_{#,#}", symbols[i], symbols[j]), fisher[i, j]) for i, j in pairs)
    return [
        opening,
        display(Line(name, rule)),
        say("This matrix is symmetric. Its entries on and above the diagonal, apart from zeros, are"),
        Display(tuple(entries), columns=2, abbreviated=True),
        *after,
    ]


def _kl(formulas: Formulas) -> list[Block]:
    rule = rf"@A(@eta') - @A(@eta) - (@eta' - @eta){dot(formulas.factorization.order)}{MEAN}"
    text = "The Kullback–Leibler divergence to a second member, whose parameters carry primes, does not involve $@h$. "
    return [
        say(text + "It is the Bregman divergence of $@A$:"),
        display(*chain(r"\mathrm{KL}(@f \,\Vert\, @f')", rule, *([] if formulas.kl is None else [formulas.kl]))),
    ]
