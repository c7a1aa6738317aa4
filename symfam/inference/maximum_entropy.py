"""The distribution of greatest entropy with given means.

Any density q with the means of the member p has H(q) = H(p) - KL(q, p), so that member is the answer if it exists.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp

from symfam.algebra.steps import say
from symfam.constructions.derived import Derived, Origin, of_statistics
from symfam.constructions.restating import require_scalars
from symfam.engine.run import guarded
from symfam.errors import InputError, Undecided
from symfam.inference.values import as_floats
from symfam.report.document import Line, Section, display, form


def maximum_entropy(
    means: Mapping[Any, Any], variables: Any, h: Any, constants: Any, timeout: float | None
) -> tuple[Derived, dict[str, Any]]:
    """The family h exp(theta . T - A), and the parameters of the member that has the means."""
    if not isinstance(means, Mapping) or not means:
        raise InputError('Give a dict from each statistic to its mean, such as {"x": 0, "x**2": 1}.')
    targets = [_target(statistic, mean) for statistic, mean in means.items()]
    family = of_statistics(list(means), variables, h, constants, "maximum entropy", timeout)
    require_scalars(family, "Maximum entropy")
    symbolic = family.stated.constants.entries or any(target.free_symbols for target in targets)
    values = (_formulas if symbolic else _numbers)(family, targets)
    family.origin = Origin(_section(family, targets, values))
    return family, {theta.name: value for theta, value in zip(family.stated.parameters.symbols, values, strict=True)}


def _target(statistic: Any, mean: Any) -> sp.Expr:
    try:
        target = sp.sympify(mean, strict=True)
    except sp.SympifyError:
        target = None
    if not isinstance(target, sp.Expr) or target.has(sp.nan, sp.oo, -sp.oo, sp.zoo, sp.I):
        raise InputError(f"The mean of {statistic} must be a finite number or a SymPy expression, not {mean!r:.60}.")
    return target


def _numbers(family: Derived, targets: Sequence[sp.Expr]) -> list[Any]:
    try:
        return [*map(as_floats, family.numeric().from_mean([*map(float, targets)]))]
    except ValueError:
        asked = ", ".join(
            f"E[{T}] = {float(target):.12g}" for T, target in zip(family.factorization.T, targets, strict=True)
        )
        why = "No distribution with all of this support has them, or floats cannot tell them from such means."
        if not family.derivation.regular:
            why = (
                "Either no distribution with all of this support has them, or the entropy of those that do has no "
                "maximum (the natural space has a boundary, beyond whose means no member reaches), or floats cannot "
                "tell their member from that boundary."
            )
        raise InputError(f"No member of the family was found with the means {asked}. {why}") from None


def _formulas(family: Derived, targets: Sequence[sp.Expr]) -> list[Any]:
    moments = family.moments
    if (inverse := guarded(lambda: moments.natural_from_mean, family.timeout)) is None:
        raise Undecided("The parameters have no closed form in the means. Give numbers for the means and constants.")
    return [family.outgoing(value).xreplace(dict(zip(moments.mean_symbols, targets, strict=True))) for value in inverse]


def _section(family: Derived, targets: Sequence[sp.Expr], values: Sequence[Any]) -> Section:
    factored = family.factorization

    def shown(value: Any) -> sp.Expr:
        return sp.Float(value, 10) if isinstance(value, float | sp.Float) else value

    means = (
        Line(form(r"\operatorname{E} \left[#\right]", T), shown(mean))
        for T, mean in zip(factored.T, targets, strict=True)
    )
    blocks = (
        say("Among all densities on the support, take those with the means"),
        display(*means),
        say("One member $@f$ of this family is among them, the one with"),
        display(*map(Line, factored.eta, map(shown, values))),
        say(
            r"Its $\log(@f/@h)$ is affine in $@T$, and so has one mean under all of them. Hence the entropy of "
            r"another, relative to $@h$, is that of $@f$ less its Kullback–Leibler divergence from $@f$, which is "
            r"positive."
        ),
    )
    return Section("Maximum entropy", blocks)
