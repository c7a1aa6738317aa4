"""The report of a family of vectors, matrices or complex numbers, in matrix notation."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import sympy as sp

from symfam.algebra.arrays.display import for_display
from symfam.algebra.arrays.domains import ArrayDomain
from symfam.algebra.arrays.nodes import is_column, is_matrix, is_scalar
from symfam.algebra.arrays.rules import adjoint, conj, is_complex
from symfam.algebra.domains import Space
from symfam.algebra.steps import Statement, Step, say
from symfam.errors import Undecided
from symfam.factoring.records import Classification
from symfam.reading.density import Density
from symfam.report.document import Block, Line, Section, Table, display, form, formula, listed, phrase, worked
from symfam.report.sections import summary, verdict
from symfam.report.sections.wording import domains

if TYPE_CHECKING:
    from symfam.factoring.blocks.records import BlockFactorization
    from symfam.partition.blocks import BlockMoments

_CONVENTIONS = (
    r"Vectors are columns. Functions, powers, quotients and $\odot$ act entry by entry, except for an inverse or a "
    r"transpose; a number added to an array is added to each entry, and $\mathbf{1}$ has ones as its entries."
)
_REAL_PAIRING = r"$\langle U, V \rangle$ is the sum of the entries of $U \odot V$."
_COMPLEX_PAIRING = r"$\langle U, V \rangle$ is the real part of the sum of the entries of $\bar{U} \odot V$."


class _Set(sp.Atom):
    """An array domain as mathematics."""

    def __new__(cls, domain: ArrayDomain) -> _Set:
        atom = sp.Basic.__new__(cls)
        atom.domain = domain
        return atom

    def _hashable_content(self) -> tuple[str]:
        return (str(self.domain),)

    def _latex(self, printer: Any) -> str:
        return self.domain._latex(printer)


def _shown(statement: Statement) -> Statement:
    return replace(statement, parts=tuple(map(for_display, statement.parts)))


def _steps(steps: Iterable[Step]) -> tuple[Step, ...]:
    return tuple(Step(_shown(s.rule), *map(for_display, (s.before, s.after, s.condition))) for s in steps)


def _domains(space: Space) -> Statement:
    each = [
        say("{}", form(r"# \in #", symbol, _Set(domain)))
        if isinstance(domain, ArrayDomain)
        else domains(Space(((symbol, domain),)))
        for symbol, domain in space.entries
    ]
    return listed([*each, *[for_display(space.condition)] * (space.condition is not sp.true)])


def _numbered(letter: str, index: int, count: int) -> str:
    return f"@{letter}_{{{index + 1}}}" if count > 1 else f"@{letter}"


def result(factored: BlockFactorization, moments: BlockMoments | None = None) -> list[Block]:
    kind = "an exponential family of full rank and" if factored.kind == "full" else "a curved exponential family of"
    rows = [(say("Support"), _domains(factored.support)), (say("Base measure"), Line("@h", for_display(factored.h)))]
    count = len(factored.T)
    for k, (statistic, eta) in enumerate(zip(factored.T, factored.eta, strict=True)):
        rows.append(
            (
                say(f"Statistic {k + 1}" if count > 1 else "Statistic"),
                Line(_numbered("T", k, count), for_display(statistic)),
            )
        )
        rows.append((say("Its natural parameter"), Line(_numbered("eta", k, count), for_display(eta))))
    if moments is not None:
        space = moments.derivation.natural_space
        rows.append((say("Log-partition function"), Line("@A(@eta)", for_display(moments.derivation.A))))
        rows.append((say("Natural space"), say(r"every $@eta$") if space is sp.true else for_display(space)))
    opening = phrase(f"This is {kind} order {{}}.", sp.S(factored.order))
    if factored.assumed is not sp.true:
        opening += say("This holds for {}.", factored.assumed)
    return [opening, Table(tuple(rows))]


def _density(density: Density, parameters: Space) -> Section:
    ranges = phrase("for {}. The parameters are {}.", _domains(density.variables), _domains(parameters))
    if density.constants.entries:
        ranges += phrase("The known constants are {}.", _domains(density.constants))
    stated = display(Line(r"@f(@x \mid @theta)", for_display(density.expression)), end=",")
    pairing = _COMPLEX_PAIRING if is_complex(density.expression) else _REAL_PAIRING
    return Section("The density", (say("The density is given as"), stated, ranges, say(_CONVENTIONS) + say(pairing)))


def _factoring(factored: BlockFactorization) -> list[Section]:
    steps = [step for step in _steps(factored.steps) if step.before != step.after]
    reading = (
        r"Each term is now $\langle @eta_{@j}, @T_{@j} \rangle$ for one block, "
        "or is free of the variables or of the parameters."
    )
    blocks: list[Block] = []
    for relation in factored.relations:
        equality = sp.Eq(for_display(relation.dependent), for_display(relation.combination), evaluate=False)
        blocks.append(phrase("The relation {} leaves fewer free coordinates.", equality))
    rows = tuple((for_display(T), sp.S(size)) for T, size in zip(factored.T, factored.sizes, strict=True))
    closing = (
        "No affine relation is left among these coordinates or among their coefficients: "
        "at several small sizes, the rank of the log-densities equals their number."
    )
    if factored.kind == "full":
        closing += " There the derivative of $@eta$ in the parameters has that rank too, so the family is of full rank."
    else:
        closing += " There the derivative of $@eta$ in the parameters has a lower rank, so the family is curved."
    counting = "The order is the number of free coordinates."
    if any(is_matrix(T) and adjoint(T) == T for T in factored.T):
        counting += " An entry of a symmetric block and its mirror image count as one."
    counting += " A complex entry counts twice." * any(conj(T) != T for T in factored.T)
    blocks += [say(counting), Table(rows, (say("Block"), say("Free coordinates"))), say(closing)]
    return [
        Section("Factoring", (worked(steps, r"\log @f(@x \mid @theta)"), say(reading))),
        Section("Minimality", tuple(blocks)),
    ]


def _log_partition(moments: BlockMoments) -> Section:
    derivation = moments.derivation
    blocks: list[Block] = [
        say(r"$@A$ is the logarithm of the integral or sum of $\exp K_0$ over the support, where"),
        display(Line("K_0", for_display(derivation.steps[0].before))),
    ]
    for k, step in enumerate(_steps(derivation.steps), 1):
        left = "@A(@eta)" if k == len(derivation.links) else f"K_{k}"
        blocks += [step.rule, display(Line(left, step.after))]
        if step.condition is not sp.true:
            blocks.append(phrase("This is finite just where {}.", step.condition))
    blocks.append(say("In the parameters,"))
    blocks.append(display(Line("@B(@theta)", for_display(derivation.B))))
    if derivation.normalized:
        blocks.append(say("This is the normalizer of the density as given, which therefore has total mass one."))
    else:
        blocks += [
            say("The density as given is not normalized. The logarithm of its total mass is"),
            formula(for_display(derivation.log_mass)),
        ]
    if derivation.inverse:
        pairs = zip(derivation.parameters.symbols, derivation.inverse, strict=True)
        blocks += [
            say("The parameters follow from the natural ones:"),
            display(*(Line(s, for_display(v)) for s, v in pairs)),
        ]
    return Section("The log-partition function", tuple(blocks))


def _derivatives(moments: BlockMoments) -> Section:
    count, means, covariances = len(moments.natural), [], []
    for i, (natural, stated) in enumerate(zip(moments.mean_T, moments.mean_T_in_parameters, strict=True)):
        means += [Line(rf"\operatorname{{E}}[{_numbered('T', i, count)}]", for_display(natural))]
        means += [Line(None, for_display(stated))] * (stated != natural)
        for j in range(i, count):
            block, other, V = moments.cov_T[i][j], _numbered("T", j, count), moments.directions[j]
            paired = form(rf"\langle #, {other} \rangle", V) if block.has(V) else form(other)
            covariances.append(
                Line(form(rf"\operatorname{{Cov}}({_numbered('T', i, count)}, #)", paired), for_display(block))
            )
    hessian = say("Its Hessian is their covariance, here by blocks.")
    if any(line.right.has(*moments.directions) for line in covariances):  # type: ignore[union-attr]
        hessian += say("A block that is not a matrix is a linear map, and is given by its value at a direction.")
    blocks = (
        say("The gradient of $@A$ is the mean of the statistics."),
        display(*means),
        hessian,
        display(*covariances),
    )
    return Section("Moments of the statistics", blocks)


def _consequences(moments: BlockMoments) -> list[Section]:
    variables, lines, missing = moments.factorization.support.symbols, [], []
    for name in ("mean", "variance", "entropy"):
        try:
            value = getattr(moments, name)
        except Undecided:
            missing.append(name)
            continue
        if name == "entropy":
            lines.append(Line("@H", for_display(value)))
            continue
        for x, part in zip(variables, value if isinstance(value, tuple) else [value], strict=True):
            operator = "E" if name == "mean" else "Cov" if is_column(x) else "Var"
            lines.append(Line(form(rf"\operatorname{{{operator}}}[#]", x), for_display(part)))
    words = "These are moments of the variables themselves, and $@H$ is the entropy."
    words += " The variance of a matrix is that of each entry." * any(
        not (is_column(x) or is_scalar(x)) for x in variables
    )
    known = (say(words), display(*lines)) if lines else ()
    unknown = (say(f"No closed form is known for the {' or the '.join(missing)}."),) if missing else ()
    sections = [Section("Moments and entropy", (*known, *unknown))]
    if moments.factorization.kind == "full":
        blocks: list[Block] = [
            say(r"The likelihood is greatest where $\operatorname{E}[@T]$ is the mean of $@T$ over the data.")
        ]
        if found := moments.parameters_from_mean:
            estimates = (Line(form(r"\hat{#}", theta), for_display(value)) for theta, value in found.items())
            blocks += [phrase("With {} for that mean, by blocks,", listed(moments.mean_symbols)), display(*estimates)]
        else:
            blocks[0] += say("No closed form was found, and the generated code solves this by Newton's method.")  # type: ignore[operator]
        sections.append(Section("Maximum likelihood", tuple(blocks)))
    return sections


_CHECK = (
    "The factored form was compared with the density as written, at seeded points and several small sizes. At two "
    "or three sizes, $@A$ and its gradient were compared with an importance-sampling estimate of the integral that "
    "uses none of the rules above, and agreed within its error of a few percent or less. Where one or two "
    "continuous coordinates suffice, $@A$ was also compared with the trapezoid rule, to seven digits if the integrand "
    "is smooth and its tails are light."
)


def family_sections(moments: Any, extra: Sequence[Section] = ()) -> list[Section]:
    factored = moments.factorization
    nature, table = result(factored, moments)
    canonical = (
        r"@f(@x \mid @theta) = @h(@x) \exp\Bigl\{\sum_{@j} \langle @eta_{@j}, @T_{@j}(@x) \rangle - @A(@eta)\Bigr\}"
    )
    opening = nature + say("On its support," if moments.derivation.normalized else "Once it is normalized,")  # type: ignore[operator]
    return [
        Section("Result", (opening, formula(canonical, end=","), say("where:"), table)),
        _density(factored.density, moments.derivation.parameters),
        *_factoring(factored),
        _log_partition(moments),
        _derivatives(moments),
        *_consequences(moments),
        *extra,
        Section("Numerical check", (say(_CHECK),)),
    ]


def verdict_sections(classification: Classification) -> list[Section]:
    stated = _density(classification.density, classification.density.parameters)
    if (factored := classification.factorization) is not None:
        return [Section("Result", tuple(result(factored))), stated, *_factoring(factored)]  # type: ignore[arg-type]
    shown = replace(classification, reason=_shown(classification.reason), steps=_steps(classification.steps[:1]))
    return [
        section
        for section in (summary.verdict(shown), stated, verdict.argument(shown), verdict.remedy(shown))
        if section.blocks
    ]


def overview(subject: Any) -> tuple[Block, ...]:
    """For a notebook."""
    if not isinstance(subject, Classification):
        return tuple(result(subject.factorization, subject))
    return verdict_sections(subject)[0].blocks + (() if subject.factorization else (_shown(subject.reason),))
