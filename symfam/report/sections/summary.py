"""The result, in one table."""

import sympy as sp

from symfam.algebra.claims import caveats
from symfam.algebra.steps import Statement, say
from symfam.records.derivation import Derivation
from symfam.records.factorization import Classification, Factorization
from symfam.report.document import Block, Cell, Line, Section, Table, form, is_short, listed, phrase
from symfam.report.sections.density import normalized
from symfam.report.sections.readable import ReadableFormulas
from symfam.report.sections.wording import (
    WORKED_ORDER,
    are_numbers,
    component,
    domains,
    equations,
    in_words,
    is_compact,
    natural_space,
    pairing,
    partition_lines,
    vector,
)

Row = tuple[Cell, ...]

VERDICTS = {
    "support-varies": "This is not an exponential family, because its support depends on the parameters.",
    "not-exponential": "This is not an exponential family: its log-density does not separate into finitely many "
    "products of a function of the observation and a function of the parameters.",
    "undecided": "It was not decided whether this is an exponential family.",
}


def result(formulas: ReadableFormulas) -> Section:
    derivation, factored = formulas.derivation, formulas.factorization
    canonical = rf"@h(@x) \exp\bigl\{{{pairing(factored, '@eta', '@T(@x)')} - @A(@eta)\bigr\}}"
    opening = nature(factored) + Statement(f"It has the form ${canonical}$, with these parts:")
    blocks: tuple[Block, ...] = *normalized(formulas), opening, *tables(factored, derivation)
    return Section("Result", (*blocks, *derivation.remarks, *caveats(derivation.unproved)))


def verdict(classification: Classification) -> Section:
    factored = classification.factorization
    blocks: list[Block] = [headline(classification)]
    if factored is not None and factored.order:
        blocks += [*tables(factored), *factored.remarks]
    elif classification.fix:
        blocks = [headline(classification) + phrase("It becomes one when {} is known.", held(classification))]
    return Section("Result", (*blocks, *caveats(classification.unproved)))


def nature(factored: Factorization) -> Statement:
    kind = "an exponential family of full rank and" if factored.kind == "full" else "a curved exponential family of"
    order = sp.S(factored.order)
    said = phrase(f"This is {kind} order {{}}.", say(in_words(order)) if order.is_Integer else form("@k = #", order))
    if factored.assumed is sp.true:
        return said
    return said + say("This holds for {}, where each known matrix has independent columns.", factored.assumed)


def headline(classification: Classification) -> Statement:
    if factored := classification.factorization:
        return nature(factored)
    if classification.kind in VERDICTS:
        return Statement(VERDICTS[classification.kind])
    return phrase("This is a curved exponential family of order {}.", sp.S(classification.order))


def held(classification: Classification) -> Statement:
    return listed((vector(subset) for subset in classification.fix), "or")


def tables(factored: Factorization, derivation: Derivation | None = None) -> list[Table]:
    """A long statistic gets a table of its own, with a row for each component."""
    count = len(factored.T)
    short = count <= WORKED_ORDER
    rows: list[Row] = [(say("Support"), domains(factored.support)), (say("Base measure"), Line("@h(@x)", factored.h))]
    if short and factored.order:
        compact = is_compact(factored)
        for title, letter, of, parts, whole in (
            ("Sufficient statistic", "@T", "(@x)", factored.T, compact or are_numbers(factored.T)),
            ("Natural parameter", "@eta", "", factored.eta, compact),
        ):
            names = [component(letter, index, count) + of for index in range(count)]
            lines = [Line(letter + of, vector(parts))] if whole else equations(names, parts)
            rows += [(say("" if index else title), line) for index, line in enumerate(lines)]
    if derivation is not None and factored.order:
        if short and derivation.inverse and (are_numbers(factored.T) or is_short(sp.Tuple(*derivation.inverse), 40)):
            title = "Inverse, on the curve" if factored.rank == 1 != factored.order else "Inverse"
            parameters = vector(derivation.parameters.symbols)
            rows.append((say(title), Line(parameters, vector(derivation.inverse))))
        rows.append((say("Log-partition function"), partition_lines(derivation)[0]))
        rows.append((say("Natural space"), natural_space(derivation.natural_space, factored.order)))
    if short:
        return [Table(tuple(rows))]
    components = ((sp.Integer(i), *pair) for i, pair in enumerate(zip(factored.T, factored.eta, strict=True), 1))
    return [Table(tuple(rows)), Table(tuple(components), (say("$@j$"), say("$@T_{@j}(@x)$"), say("$@eta_{@j}$")))]
