"""The entropy and the Fisher information, in a section that ends with the divergences."""

from itertools import combinations_with_replacement

import sympy as sp
from sympy.core.symbol import Str

from symfam.algebra.matrix.domains import free_coordinates
from symfam.algebra.steps import say
from symfam.records.factorization import Factorization
from symfam.report.document import (
    Block,
    Display,
    Line,
    Quantity,
    Section,
    chain,
    display,
    form,
    is_short,
    phrase,
)
from symfam.report.sections import compact, divergences
from symfam.report.sections.readable import ReadableFormulas
from symfam.report.sections.wording import MEAN, are_numbers, in_sums, mean_of, pairing, special_cases

_BY_BLOCKS = (
    "A block with an argument is a linear map of a change in its second parameter. "
    "Each holds for changes that stay in the domain."
)
_LONGEST_LOG_H, _LONGEST_ENTRY = 30, 40
_LOG_H = r"\operatorname{E} \log @h(@X)"


def information(formulas: ReadableFormulas) -> Section:
    blocks = [*_entropy(formulas), *_fisher(formulas), *divergences.kl(formulas), *divergences.renyi(formulas)]
    return Section("Entropy, information and divergence", (*blocks, *special_cases(formulas.excepted)))


def _entropy(formulas: ReadableFormulas) -> list[Block]:
    factored = formulas.factorization
    lines = [Line("@H", f"@A(@eta) - {pairing(factored, '@eta', MEAN)}" + f" - {_LOG_H}" * (factored.log_h != 0))]
    after: list[Block] = []
    known, rest = formulas.entropy, formulas.entropy_without_h
    if compact.is_shorter(formulas, rest if known is None else known) and (
        B := formulas.generic(formulas.derivation.B)
    ):
        known, rest = None, B + compact.inner(formulas, [-eta for eta in factored.eta])
    if known is not None:
        lines.append(Line(None, known, label="entropy"))
    elif rest is not None and in_sums(factored) and is_short(factored.log_h, _LONGEST_LOG_H):
        lines.append(Line(None, rest - _mean_of_terms(factored), label="entropy"))
    elif rest is not None:
        lines += [Line(None, rest), Line(None, _LOG_H, "-", label="entropy")]
    if known is None and rest is not None and formulas.expected_log_h is None:
        after = [say(r"The mean of $\log @h(@X)$ is to be evaluated numerically.")]
    return [say("The entropy is"), display(*lines), *after]


def _mean_of_terms(factored: Factorization) -> sp.Expr:
    """E log h(X), term by term."""
    variables = factored.support.symbols
    parts = (term.as_independent(*variables, as_Add=False) for term in sp.Add.make_args(factored.log_h))
    return sp.Add(*(weight * (Quantity(mean_of(g, *variables)) if g.has(*variables) else g) for weight, g in parts))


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
    fisher, stated = formulas.fisher, say("This matrix is symmetric.")
    if compact.applies(formulas) and symbols[1:] and (hessian := compact.Hessian(formulas.derivation.B)).is_readable:
        fisher = _with_names(formulas, hessian)
        if any("@L" in text.name for text in fisher.atoms(Str)):
            stated = phrase("This matrix is symmetric. Let {}.", hessian.definition)
    if fisher is None:
        return [opening, display(Line(name, rule, label="fisher")), *after]
    small = len(symbols) == 1 or (len(symbols) <= 3 and all(is_short(entry, 18) for row in fisher for entry in row))
    small = small and not fisher.has(Quantity)
    if small and are_numbers(symbols):
        return [
            opening,
            display(*chain(name, rule, sp.ImmutableMatrix(fisher) if symbols[1:] else fisher[0][0], label="fisher")),
            *after,
        ]
    pairs = [(i, j) for i, j in combinations_with_replacement(range(len(symbols)), 2) if fisher[i][j] != 0]
    zeros = any(entry == 0 for row in fisher for entry in row)
    parts = "entries" if are_numbers(symbols) else "blocks"
    return [
        opening,
        display(Line(name, rule, label="fisher")),
        stated + say(f"The {parts} on and above the diagonal{', apart from zeros,' if zeros else ''} are"),
        Display(tuple(_entry(formulas, fisher[i][j], i, j) for i, j in pairs), columns=2, abbreviated=True),
        *([] if are_numbers(symbols) else [say(_BY_BLOCKS)]),
        *after,
    ]


def _with_names(formulas: ReadableFormulas, hessian: compact.Hessian) -> sp.Tuple:
    """The Fisher information by rows, with its long entries through named means and derivatives."""
    symbols, written = formulas.derivation.parameters.symbols, formulas.fisher

    def entry(i: int, j: int) -> sp.Expr:
        if written is not None and is_short(written[i][j], _LONGEST_ENTRY):
            return written[i][j]
        return compact.fisher_entry(formulas, hessian, symbols[min(i, j)], symbols[max(i, j)])

    return sp.Tuple(*(sp.Tuple(*(entry(i, j) for j in range(len(symbols)))) for i in range(len(symbols))))


def _entry(formulas: ReadableFormulas, value: sp.Expr, i: int, j: int) -> Line:
    symbols = formulas.derivation.parameters.symbols
    name = form(r"\mathcal{I}_{#,#}", symbols[i], symbols[j])
    if not are_numbers(symbols) and value.has(change := formulas.moments.parameter_directions[j]):
        return Line(form("#[#]", name, change), value)
    return Line(name, value)
