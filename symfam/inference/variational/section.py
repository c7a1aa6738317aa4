"""The report of mean field: the mean of the log-density, and the update of each factor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symfam.algebra.domains import fresh_symbols
from symfam.algebra.matrix.nodes import ArrayNode
from symfam.algebra.matrix.rules import renamed
from symfam.algebra.rewrite.logarithms import exponential
from symfam.algebra.steps import say
from symfam.inference.variational.expectation import Expectation
from symfam.inference.variational.factors import Factor
from symfam.inference.variational.formulas import Shown, UpdateFormulas
from symfam.inference.variational.joint import Joint
from symfam.report.document import Block, Line, Section, display, form, formula, listed, phrase
from symfam.report.sections.wording import domains, vector


class _Mean(sp.Function):
    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return rf"\operatorname{{E}}\left[{printer._print(self.args[0])}\right]" + (f"^{{{exp}}}" if exp else "")


class _At(ArrayNode):
    """An array, and its subscripts."""

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        array, *subscripts = map(printer._print, self.args)
        bare = isinstance(self.args[0], _Mean) or (self.args[0].is_Symbol and "_" not in array)
        array = array if bare else rf"\left({array}\right)"
        return f"{{{array}}}_{{{', '.join(subscripts)}}}" + (f"^{{{exp}}}" if exp else "")


def stated_density(joint: Joint) -> sp.Expr:
    """The density, with L[k] as L with the subscript k."""
    expression = joint.density.expression
    parts = (symbol for symbol in expression.free_symbols if symbol.name.endswith("]"))
    spelled = str.maketrans({"[": "_", ",": "_", "]": None, " ": None})
    return expression.xreplace({part: renamed(part, part.name.translate(spelled)) for part in parts})


def mean_field_section(found: Expectation, formulas: UpdateFormulas) -> Section:
    joint, density = found.joint, found.joint.density
    means = {m: _Mean(T) for factor in found.factors for m, T in zip(factor.means, factor.law.T, strict=True)}

    def shown(array: sp.Expr, subscripts: Sequence[sp.Expr]) -> sp.Expr:
        return _At(means.get(array, array), *subscripts) if subscripts else means.get(array, array)

    local = [symbol for symbol in (density.parameters + density.constants).symbols if joint.is_local(symbol)]
    own = ((z, v.copies[joint.is_local(z) and not joint.whole :]) for z, v in joint.variables.items())
    stacks = [(z, copies[0]) for z, copies in own if copies]
    subject = "For the whole sample" if joint.whole else "With one observation"
    blocks: list[Block] = [
        phrase(subject + ", and the latent variables {}, the joint density is", domains(density.parameters)),
        formula(stated_density(joint)),
        *(phrase("There are {} copies of {}, which a subscript tells apart.", count, z) for z, count in stacks),
        phrase("There are {} independent observations", joint.count).ended(",")
        + (phrase("each with its own {},", listed(local)) if local else say(""))
        + say(
            r"and the posterior is approximated by a product $q$ of factors for the latent variables. Means are "
            r"under $q$."
        ),
    ]
    if totals := formulas.totals(shown):
        sums = (Line(t, form(r"\sum #", summand)) for t, summand in totals.items())
        blocks += [say("Write, for sums over the observations,"), display(*sums, columns=2)]
    blocks += [
        say(
            r"The log-density is linear in some statistics of each latent variable. So each complete conditional is an "
            r"exponential family, and the mean of the log-density is, but for base measures and a constant,"
        ),
        formula(formulas.mean(shown, constant=False)),
        say(
            r"The evidence lower bound is that mean plus the entropy of $q$. It falls short of the log-evidence by "
            r"the divergence of $q$ from the posterior. With the other factors held, it is greatest when a factor is "
            r"in the family of its complete conditional, with the coefficient of each statistic replaced by its mean. "
            r"So no update lowers it."
        ),
    ]
    blocks += [block for factor in found.factors for block in _update(factor, formulas, shown)]
    return Section("Coordinate ascent", tuple(blocks))


def _update(factor: Factor, formulas: UpdateFormulas, shown: Shown) -> list[Block]:
    law, shared = factor.law, len(factor.copies) - factor.local
    names = fresh_symbols("eta", len(law.T), formulas.joint.density.space)
    natural = {eta: renamed(eta, name.name) for eta, name in zip(law.natural, names, strict=True)}
    updates = formulas.update(factor, shown)
    subject = phrase("The factor of {}", listed(factor.symbols))
    if shared:
        subject += phrase("has an independent copy for each {}, which", listed(updates[0][0][:shared]))
    base = phrase("the base measure {} and", exponential(law.log_h)) if law.log_h != 0 else say("")
    lines = (Line(shown(eta, place), new, r"\leftarrow") for eta, (place, new) in zip(names, updates, strict=True))
    return [
        subject + say("has") + base + phrase("the statistic {}. Its natural parameter becomes", vector(law.T)),
        display(*lines, end=","),
        say("after which the other factors use"),
        display(*(Line(_Mean(T), mean.xreplace(natural)) for T, mean in zip(law.T, law.mean_T, strict=True))),
    ]
