"""The log-partition function, the set where it is finite, and its derivatives."""

from itertools import combinations_with_replacement

import sympy as sp

from symfam.algebra.functions import differentiate
from symfam.algebra.sampling import is_finite
from symfam.algebra.steps import Statement, say
from symfam.partition import Moments
from symfam.partition.records import Derivation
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
from symfam.report.sections.wording import WORKED_ORDER, component, dot, integral_sign, natural_space, total_word

_WORKED_COVARIANCE = 3


def log_partition(derivation: Derivation) -> Section:
    factored = derivation.factorization
    total = integral_sign(factored.support).replace("#", rf"@h(@x)\,@e^{{@eta{dot(factored.order)}@T(@x)}}")
    blocks: list[Block] = [
        Statement(
            f"The log-partition function makes the {total_word(factored.support)} over the support equal to one:"
        ),
        formula(rf"@A(@eta) = \log {total}"),
    ]
    if derivation.steps:
        blocks.append(worked(derivation.steps))
    if derivation.closed_form:
        blocks.append(say("Hence"))
    else:
        blocks.append(Statement(f"No closed form was found, so the {total_word(factored.support)} is kept as it is:"))
    blocks += [display(Line("@A(@eta)", derivation.A)), *_natural_space(derivation), *_in_parameters(derivation)]
    return Section("The log-partition function", tuple(blocks))


def _natural_space(derivation: Derivation) -> list[Block]:
    factored, word = derivation.factorization, total_word(derivation.factorization.support)
    reasons = [each for each in derivation.requirements if each.reason.text]
    said = Statement(f"The natural space is the set on which the {word} is finite.")
    for each in reasons:
        said += each.reason + (say("") if each.condition == sp.true else phrase("This requires {}.", each.condition))
    space = natural_space(derivation.natural_space, factored.order)
    if is_finite(factored.support):
        return [
            phrase(
                "The sum has finitely many terms. So the natural space is all of {}, and is open.",
                _everything(factored.order),
            )
        ]
    if derivation.natural_space == sp.true:
        return [said + phrase("It is finite for every {}, so the family is regular.", space)]
    family = "the enclosing full family" if factored.kind == "curved" else "the family"
    shape = f"It is open, so {family} is regular."
    if not derivation.regular:
        shape = f"It holds part of its boundary, where $@T$ need not have moments, so {family} is not regular."
    convex = say("By Hölder’s inequality this set is convex, and $@A$ is convex on it. " + shape)
    return [said + say("So the natural space is given by"), formula(space), convex]


def _everything(order: int) -> sp.Basic:
    return form(r"\mathbb{R}" + (f"^{{{order}}}" if order > 1 else ""))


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


def derivatives(moments: Moments) -> Section:
    derivation = moments.derivation
    order = derivation.factorization.order
    opening = r"The cumulant generating function of $@T$ is $@c \mapsto @A(@eta + @c) - @A(@eta)$. So, inside the "
    opening += "natural space, the derivatives of $@A$ are the cumulants of $@T$"
    if not derivation.closed_form:
        how = "term by term" if total_word(derivation.factorization.support) == "sum" else "under the integral sign"
        return Section(
            "Moments of the statistic", (say(f"{opening}. Differentiating {how},"), *_as_integrals(derivation))
        )
    means = range(order if order <= WORKED_ORDER else 2)
    pairs = [*combinations_with_replacement(range(order if order <= _WORKED_COVARIANCE else 2), 2)]
    if not is_short(derivation.generic_A, 1500):
        return Section("Moments of the statistic", (say(opening + ":"), *_as_integrals(derivation)))
    blocks: list[Block] = [
        say(opening + (". The first is the mean:" if order == 1 else ". The gradient is the mean:")),
        Display(tuple(line for i in means for line in _cumulant(moments, i)), abbreviated=True),
        say("The second derivative is the variance:" if order == 1 else "The Hessian is the covariance matrix:"),
        Display(tuple(line for pair in pairs for line in _cumulant(moments, *pair)), abbreviated=True),
    ]
    if order > _WORKED_COVARIANCE:
        blocks.append(say("The other entries are found in the same way."))
    if derivation.faces and order <= _WORKED_COVARIANCE:
        blocks += _on_faces(moments)
    return Section("Moments of the statistic", tuple(blocks))


def moment_name(order: int, *indices: int) -> str:
    names = [component("@T", index, order) for index in indices]
    if len(set(indices)) > 1:
        return rf"\operatorname{{Cov}}({', '.join(names)})"
    return rf"\operatorname{{{'E' if len(indices) == 1 else 'Var'}}} {names[0]}"


def _cumulant(moments: Moments, *indices: int) -> tuple[Line, ...]:
    derivation = moments.derivation
    natural, order = derivation.natural, derivation.factorization.order
    lower = moments.generic_cumulant(indices[0]) if indices[1:] else derivation.generic_A
    value, symbol = moments.generic_cumulant(*indices), natural[indices[-1]]
    if order == 1:
        derivative = form("@A" + "'" * len(indices) + "(@eta)")
    elif len(set(indices)) == 1:
        power = "^{2}" * (len(indices) - 1)
        derivative = form(rf"\frac{{\partial{power} @A}}{{\partial #{power}}}", symbol)
    else:
        derivative = form(r"\frac{\partial^{2} @A}{\partial #\,\partial #}", natural[indices[0]], symbol)
    raw = differentiate(lower, symbol)
    shown = [raw] if raw != value and is_short(raw, 60) else []
    in_parameters = [moments.in_parameters(value)] if is_short(value, 400) else []
    return chain(moment_name(order, *indices), derivative, *shown, value, *in_parameters)


def _as_integrals(derivation: Derivation) -> list[Block]:
    order, total = derivation.factorization.order, integral_sign(derivation.factorization.support)
    weight = rf"\,@h(@x)\,@e^{{@eta{dot(order)}@T(@x) - @A(@eta)}}"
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
    sums[1] += "\n" + r"- \operatorname{E} @T_{@i} \operatorname{E} @T_{@j}" if order > 1 else ""
    lines = [line for name, value in zip(names, sums, strict=True) for line in chain(*name.split(" = "), value)]
    return [display(*lines)]


def _on_faces(moments: Moments) -> list[Block]:
    order = moments.derivation.factorization.order
    blocks: list[Block] = []
    for face in moments.derivation.faces[:3]:
        at = dict(face.equations)
        keys = (key for count in (1, 2) for key in combinations_with_replacement(range(order), count))
        values = {key: moments.cumulant(*key) for key in keys}
        if any(value.has(sp.Integral, sp.Sum) for value in values.values()):
            blocks.append(
                phrase(
                    "These formulas do not apply where {}. There the moments are integrals against the density.",
                    face.condition,
                )
            )
            continue
        lines = [Line(moment_name(order, *key), _branch(value, face.condition, at)) for key, value in values.items()]
        blocks += [
            phrase("These formulas do not apply where {}. There,", face.condition),
            Display(tuple(lines), columns=2, special=True),
        ]
    return blocks


def _branch(value: sp.Expr, condition: sp.Basic, at: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
    return value.xreplace({condition: sp.true}).subs(at)
