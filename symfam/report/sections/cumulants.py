"""The log-partition function, the set where it is finite, and its derivatives."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement

import sympy as sp

from symfam.algebra.matrix.conditions import Converges
from symfam.algebra.regions.sampling import is_finite
from symfam.algebra.steps import Statement, Step, say
from symfam.records.derivation import Derivation, Face
from symfam.report.document import (
    Block,
    Display,
    Line,
    Section,
    chain,
    display,
    form,
    formula,
    is_short,
    phrase,
    worked,
)
from symfam.report.sections import compact
from symfam.report.sections.readable import ReadableFormulas, slope
from symfam.report.sections.wording import (
    WORKED_ORDER,
    are_numbers,
    component,
    coordinates,
    equations,
    integral_sign,
    natural_space,
    pairing,
    partition_lines,
    total_word,
)
from symfam.report.tex.special_functions import has_higher

_WORKED_COVARIANCE, _LONGEST_HESSIAN, _LONGEST_ENTRY = 3, 400, 50


def log_partition(derivation: Derivation) -> Section:
    factored = derivation.factorization
    total = integral_sign(factored.support).replace("#", rf"@h(@x)\,@e^{{{pairing(factored, '@eta', '@T(@x)')}}}")
    blocks: list[Block] = [Statement(rf"The log-partition function is $@A(@eta) = \log {total}$.")]
    blocks += _kernels(derivation.steps) if derivation.method == "elimination" else _equalities(derivation)
    if derivation.closed_form:
        blocks.append(say("Hence"))
    else:
        blocks.append(Statement(f"No closed form was found, so the {total_word(factored.support)} is kept as it is:"))
    generic, *special = partition_lines(derivation)
    blocks.append(display(replace(generic, label="partition")))
    if special:
        blocks += [say("In the remaining cases," if special[1:] else "In the remaining case,"), display(*special)]
    blocks += [*_natural_space(derivation), *_in_parameters(derivation)]
    return Section("The log-partition function", tuple(blocks))


def _equalities(derivation: Derivation) -> list[Block]:
    if not derivation.steps:
        return []
    several = say("Take the variables one at a time, and set aside the factors that do not hold the one in hand.")
    return [*([several] if len(derivation.factorization.support.entries) > 1 else []), worked(derivation.steps)]


def _kernels(steps: Sequence[Step]) -> list[Block]:
    """Each step takes the logarithm of the integrand to what is left of it. The last leaves A."""
    blocks: list[Block] = [say("The logarithm of the integrand is"), display(Line("K_0", steps[0].before))]
    for k, step in enumerate(steps[:-1], 1):
        blocks += [step.rule + say("That leaves the logarithm"), display(Line(f"K_{{{k}}}", step.after))]
    return [*blocks, steps[-1].rule]


def _natural_space(derivation: Derivation) -> list[Block]:
    factored, word = derivation.factorization, total_word(derivation.factorization.support)
    said = say("")
    for each in derivation.requirements if derivation.method != "elimination" else ():
        stated = each.condition not in (sp.true, derivation.natural_space) and is_short(each.condition, 24)
        said += each.reason + (phrase("This requires {}.", each.condition) if stated else say(""))
    space = natural_space(derivation.natural_space, factored.order)
    if isinstance(derivation.natural_space, Converges):
        return [say(f"It was not determined where the {word} is finite.")]
    if is_finite(factored.support):
        return [
            phrase(
                "The sum has finitely many terms. So the natural space is all of {}, and is open.",
                form(coordinates(factored.order)),
            )
        ]
    if derivation.natural_space == sp.true:
        return [said + phrase(f"The {word} is finite for every {{}}, so the family is regular.", space)]
    family = "the enclosing full family" if factored.kind == "curved" else "the family"
    shape = f"It is open, so {family} is regular."
    if derivation.regular is None:
        shape = f"Where the constants let it hold part of its boundary, {family} is not regular."
    elif not derivation.regular:
        shape = f"It holds part of its boundary, where $@T$ need not have moments, so {family} is not regular."
    if is_short(space, 24):
        return [said + phrase("So the natural space is given by {}.", space) + Statement(shape)]
    return [said + say("So the natural space is given by"), formula(space), Statement(shape)]


def _in_parameters(derivation: Derivation) -> list[Block]:
    blocks: list[Block]
    if derivation.normalized:
        text = "At $@eta = @eta(@theta)$, $@A$ equals the $@B(@theta)$ of the factorization"
        blocks = [say(text + ", so the density is normalized.")] if derivation.method != "normalizer" else []
    else:
        lines = [Line("@B(@theta)", derivation.B)]
        if derivation.factorization.offset == 0:
            lines = [Line(r"\log @Z(@theta)", "@B(@theta)"), Line(None, derivation.B)]
        else:
            lines += chain(r"\log @Z(@theta)", r"@B(@theta) - \tilde{@B}(@theta)", derivation.log_mass)
        blocks = [say("Its value $@B(@theta)$ at $@eta = @eta(@theta)$ gives the normalizer:"), display(*lines)]
    if derivation.factorization.kind == "curved":
        blocks.append(say("In a curved family $@B$ fixes $@A$ only on a thin set, so it cannot give the moments."))
    return blocks


def derivatives(formulas: ReadableFormulas) -> Section:
    derivation = formulas.derivation
    opening = "Inside the natural space, the derivatives of $@A$ are the cumulants of $@T$."
    if derivation.closed_form and (is_short(derivation.generic_A, 150) or formulas.explicit):
        blocks = _worked(formulas, opening)
    else:
        how = "term by term" if total_word(derivation.factorization.support) == "sum" else "under the integral sign"
        blocks = [say(f"{opening} Differentiating {how},"), *_as_integrals(derivation)]
    return Section("Cumulants of the sufficient statistic", tuple(blocks))


def _worked(formulas: ReadableFormulas, opening: str) -> list[Block]:
    order, one = len(formulas.factorization.T), formulas.factorization.order == 1
    means = range(order if order <= WORKED_ORDER else 2)
    pairs = [*combinations_with_replacement(range(order if order <= _WORKED_COVARIANCE else 2), 2)]
    blocks: list[Block] = [
        say(opening + (" The first is the mean:" if one else " The gradient is the mean:")),
        Display(tuple(line for i in means for line in _cumulant(formulas, i)), abbreviated=True),
    ]
    blocks += _covariances(formulas, pairs)
    if any(formulas.direction(i, j) for i in range(min(order, 2)) for j in range(i, min(order, _WORKED_COVARIANCE))):
        blocks.append(say("A block that is not a matrix is a linear map, and is given by its value at a direction."))
    if order > _WORKED_COVARIANCE:
        blocks.append(say("The other entries are found in the same way."))
    faces = [
        face for face in formulas.derivation.faces if formulas.moments.in_parameters(face.condition) is not sp.false
    ]
    return [*blocks, *(block for face in faces[:3] for block in _on_face(formulas, face))]


def _covariances(formulas: ReadableFormulas, pairs: list[tuple[int, int]]) -> list[Block]:
    """Written out if they are short. Otherwise through the moments of X, or the derivatives of the special function."""
    one = formulas.factorization.order == 1
    second = "The second derivative is the variance" if one else "The Hessian is the covariance matrix"
    natural, entries = formulas.derivation.natural, sp.Tuple(*(formulas.cumulant(*pair) for pair in pairs))
    if compact.applies(formulas) and not is_short(entries, _LONGEST_ENTRY * len(pairs)):
        names = [formulas.name(*pair) for pair in pairs]
        in_moments = [compact.covariance_in_moments(formulas, *pair) for pair in pairs]
        if None not in in_moments:
            said = say(f"{second}. In terms of {compact.IN_MOMENTS},")
            return [said, Display(equations(names, in_moments), columns=2)]
        if (
            not is_short(entries, _LONGEST_HESSIAN)
            and (hessian := compact.Hessian(formulas.derivation.generic_A)).is_readable
        ):
            parts = (hessian.parts(natural[i], natural[j]) for i, j in pairs)
            values = [plain + special for plain, special in parts]
            return [phrase(f"{second}. With {{}},", hessian.definition), display(*equations(names, values))]
    if are_numbers(natural) and not is_short(entries, _LONGEST_HESSIAN):
        return [say(f"{second} of $@T$.")]
    lines = tuple(line for pair in pairs for line in _cumulant(formulas, *pair))
    return [say(f"{second}:"), Display(lines, abbreviated=True)]


def _block_name(formulas: ReadableFormulas, *indices: int) -> str | sp.Basic:
    names = [component("@T", index, len(formulas.derivation.natural)) for index in indices]
    if len(names) == 1:
        return rf"\operatorname{{E}} {names[0]}"
    if (direction := formulas.direction(*indices)) is None:
        return rf"\operatorname{{Cov}}({names[0]}, {names[1]})"
    return form(rf"\operatorname{{Cov}}({names[0]}, \langle #, {names[1]} \rangle)", direction)


def _cumulant(formulas: ReadableFormulas, *indices: int) -> tuple[Line, ...]:
    derivation = formulas.derivation
    natural, order = derivation.natural, len(derivation.natural)
    value, rewritten = formulas.cumulant(*indices), formulas.cumulant_in_parameters(*indices)
    if not are_numbers(natural):
        return chain(_block_name(formulas, *indices), value, *([] if rewritten is None else [rewritten]))
    symbol = natural[indices[-1]]
    if order == 1:
        derivative = form("@A" + "'" * len(indices) + "(@eta)")
    elif len(set(indices)) == 1:
        power = "^{2}" * (len(indices) - 1)
        derivative = form(rf"\frac{{\partial{power} @A}}{{\partial #{power}}}", symbol)
    else:
        derivative = form(r"\frac{\partial^{2} @A}{\partial #\,\partial #}", natural[indices[0]], symbol)
    raw = slope(formulas.cumulant(indices[0]) if indices[1:] else derivation.generic_A, symbol)
    sides = (
        raw if is_short(raw, 25) and rewritten is None else None,
        value if rewritten is None or is_short(value, 25 if has_higher(value) else 80) else None,
        rewritten,
    )
    return chain(formulas.name(*indices), derivative, *(side for side in sides if side is not None))


def _as_integrals(derivation: Derivation) -> list[Block]:
    order, total = derivation.factorization.order, integral_sign(derivation.factorization.support)
    weight = rf"\,@h(@x)\,@e^{{{pairing(derivation.factorization, '@eta', '@T(@x)')} - @A(@eta)}}"
    if order == 1:
        names = r"\operatorname{E} @T = @A'(@eta)", r"\operatorname{Var} @T = @A''(@eta)"
        integrands = "@T(@x)", r"\bigl(@T(@x) - \operatorname{E} @T\bigr)^{2}"
    else:
        names = (
            r"\operatorname{E} @T_{@j} = \frac{\partial @A}{\partial @eta_{@j}}",
            r"\operatorname{Cov}(@T_{@i}, @T_{@j}) = \frac{\partial^{2} @A}{\partial @eta_{@i}\,\partial @eta_{@j}}",
        )
        integrands = "@T_{@j}(@x)", r"@T_{@i}(@x)\,@T_{@j}(@x)"
    sums = [total.replace("#", integrand + weight) for integrand in integrands]
    sums[1] += "\n" + r"- \operatorname{E} @T_{@i} \operatorname{E} @T_{@j}" if order != 1 else ""
    lines = [line for name, value in zip(names, sums, strict=True) for line in chain(*name.split(" = "), value)]
    return [display(*lines)]


def _on_face(formulas: ReadableFormulas, face: Face) -> list[Block]:
    order, said = formulas.factorization.order, phrase("These formulas do not apply where {}.", face.condition)
    keys = [key for count in (1, 2) for key in combinations_with_replacement(range(order), count)]
    values = formulas.on_face(face, keys) if order <= _WORKED_COVARIANCE else None
    if values is None:
        return [said + say("There one integrates directly.")]
    lines = equations([formulas.name(*key) for key in keys], values)
    return [said + say("There,"), Display(lines, columns=2, special=True)]
