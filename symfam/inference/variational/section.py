"""The report of mean field: the mean of the log-density, and the update of each factor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp

from symfam.algebra.steps import say
from symfam.inference.variational.factors import Expectation
from symfam.report.document import Block, Line, Section, display, form, formula, listed, phrase
from symfam.report.sections.wording import domains, vector


class _Mean(sp.Function):
    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return rf"\operatorname{{E}}\left[{printer._print(self.args[0])}\right]" + (f"^{{{exp}}}" if exp else "")


def _without_constant(expr: sp.Expr, symbols: Sequence[sp.Symbol]) -> sp.Expr:
    """The terms that name these symbols, without the constant that each observation adds."""
    terms = (term.as_independent(*symbols, as_Add=False) for term in sp.Add.make_args(expr))
    return sp.Add(*(weight * rest.as_independent(*symbols, as_Add=True)[1] for weight, rest in terms))


def mean_field_section(
    found: Expectation, atoms: Mapping[sp.Symbol, sp.Expr], data: dict[sp.Symbol, sp.Expr]
) -> Section:
    """`atoms` has what each mean is the mean of, and `data` the statistic that each symbol stands for."""
    density = found.joint.density
    shown = {mean: _Mean(atom) for mean, atom in atoms.items()} | data
    local = (*found.joint.local, *found.joint.covariates)
    blocks: list[Block] = [
        phrase("With one observation, and the latent variables {}, the joint density is", domains(density.parameters)),
        formula(density.expression),
        phrase("There are {} independent observations", found.count).ended(",")
        + (phrase("each with its own {},", listed(local)) if local else say(""))
        + say(
            r"and the posterior is approximated by a product $q$ of one factor for each latent variable. Means are "
            r"under $q$."
        ),
    ]
    if found.totals:
        sums = (Line(t, form(r"\sum #", summand.xreplace(shown))) for t, summand in found.totals.items())
        blocks += [say("Write, for sums over the observations,"), display(*sums, columns=2)]
    blocks += [
        say(
            r"The log-density is linear in some statistics of each latent variable. So each complete conditional is an "
            r"exponential family, and the mean of the log-density is, but for base measures and a constant,"
        ),
        formula(_without_constant(found.whole, [*shown, *found.totals]).xreplace(shown)),
        say(
            r"The evidence lower bound is that mean plus the entropy of $q$. It falls short of the log-evidence by "
            r"the divergence of $q$ from the posterior. With the other factors held, it is greatest when a factor is "
            r"in the family of its complete conditional, with the coefficient of each statistic replaced by its mean. "
            r"So no update lowers it."
        ),
    ]
    for factor in found.factors:
        base = phrase("the base measure {} and", factor.h) if factor.h != 1 else say("")
        blocks += [
            phrase("The factor of {} has", factor.variable)
            + base
            + phrase("the statistic {}. Its natural parameter becomes", vector(factor.T)),
            display(
                *(
                    Line(eta, new.xreplace(shown), r"\leftarrow")
                    for eta, new in zip(factor.family.derivation.natural, found.update(factor), strict=True)
                ),
                end=",",
            ),
            say("after which the other factors use"),
            display(*(Line(_Mean(T), mean) for T, mean in zip(factor.T, factor.mean_T, strict=True))),
        ]
    return Section("Coordinate ascent", tuple(blocks))
