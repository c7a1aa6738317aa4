"""The density, its domains and its support."""

from dataclasses import replace

import sympy as sp

from symfam.algebra.domains import Space
from symfam.algebra.matrix.domains import has_arrays
from symfam.algebra.matrix.rules import is_complex
from symfam.algebra.quadrature.totals import unevaluated
from symfam.algebra.steps import Statement, say
from symfam.records.density import Density
from symfam.records.factorization import Classification
from symfam.report.document import Block, Label, Line, Section, display, form, is_short, phrase
from symfam.report.sections.distribution import mode
from symfam.report.sections.readable import ReadableFormulas
from symfam.report.sections.wording import domains, total_word

_LONGEST_PRODUCT = 70
GIVEN = r"@f(@x \mid @theta)"
KERNEL = r"\tilde{@f}(@x \mid @theta)"


def normalized(formulas: ReadableFormulas, model: Density | None = None) -> list[Block]:
    """The density with its normalizer, which is left as Z where it has no short form. A `model` has more parameters."""
    derivation, factored = formulas.derivation, formulas.factorization
    density, scalar = factored.density, not has_arrays(factored.density.space)
    on_support = replace(model or density, variables=factored.support)
    parameters = model.parameters if model else derivation.parameters
    if derivation.normalized:
        return _stated(on_support, parameters, formulas.law.pdf if scalar else density.expression)
    closed_among_members = scalar and not derivation.closed_form and not formulas.law.pdf.has(sp.Integral, sp.Sum)
    if closed_among_members or (scalar and formulas.generic(formulas.law.pdf) is not None):
        return _stated(on_support, parameters, formulas.law.pdf)
    blocks = _stated(on_support, parameters, density.expression / Label("@Z(@theta)"))
    if not scalar or derivation.closed_form:
        return [*blocks, say("The normalizer $@Z$ follows from the log-partition function.")]
    total = Line("@Z(@theta)", unevaluated(density.expression, factored.support), label="normalizer")
    return [*blocks, say("No closed form was found for the normalizer"), display(total)]


def of_family(formulas: ReadableFormulas) -> Section:
    derivation, factored = formulas.derivation, formulas.factorization
    blocks: list[Block] = []
    if not derivation.normalized:
        text = "Up to its normalizer $@Z(@theta)$, the density is"
        blocks += [say(text), display(Line(KERNEL, factored.density.expression))]
    if derivation.parameters != factored.density.parameters:
        blocks.append(
            phrase(f"Its {total_word(factored.support)} is finite only for {{}}.", domains(derivation.parameters))
        )
    return Section("The density", (*blocks, *mode(formulas)))


def of_verdict(classification: Classification) -> Section:
    density, factored = classification.density, classification.factorization
    blocks = _stated(density, density.parameters, density.expression)
    if factored is not None:
        blocks.append(_fixed_support(density, factored.support))
    return Section("The density", tuple(blocks))


def _stated(density: Density, parameters: Space, expression: sp.Expr) -> list[Block]:
    kinds = {domain.discrete for _, domain in density.variables.entries}
    noun = "probability mass function" if kinds == {True} else "density"
    if len(kinds) > 1:
        noun += r" with respect to $\lambda$, the product of counting and Lebesgue measure,"
    opening = f"The {noun} is"
    ranges = phrase("for {}", domains(density.variables))
    for space, name in ((parameters, "parameter"), (density.constants, "known constant")):
        if space.entries:
            joint = ", with the" if space is parameters or not parameters.entries else ", and the"
            ranges = phrase(f"{{}}{joint} {name}{'s' * (len(space.entries) > 1)} {{}}", ranges, domains(space))
    stated = display(Line(GIVEN, _constant_first(expression, density), label="density"), end="")
    return [Statement(opening), stated, ranges.ended(), *([_conventions(density)] if has_arrays(density.space) else [])]


def _constant_first(expression: sp.Expr, density: Density) -> sp.Basic:
    """The normalizing constant as a fraction of its own, if it is one and a plain product follows it."""
    if has_arrays(density.space) or not is_short(expression, _LONGEST_PRODUCT):
        return expression
    constant, kernel = expression.as_independent(*density.variables.symbols, as_Add=False)
    divides = [
        any(f.is_Pow and f.exp.is_Rational and f.exp < 0 for f in sp.Mul.make_args(p)) for p in (constant, kernel)
    ]
    if divides != [True, False] or not kernel.is_Mul or constant.could_extract_minus_sign():
        return expression
    return form(r"#\, #", constant, kernel)


def _conventions(density: Density) -> Statement:
    entries = "the sum of the entries of $U"
    if is_complex(density.expression):
        entries = r"the real part of the sum of the entries of $\bar{U}"
    return Statement(
        r"Vectors are columns. Functions, powers, quotients and $\odot$ act entry by entry, except for an inverse or a "
        r"transpose; a number added to an array is added to each entry, and $\mathbf{1}$ has ones as its entries. "
        rf"$\langle U, V \rangle$ is {entries} \odot V$, over all blocks."
    )


def _fixed_support(density: Density, support: Space) -> Statement:
    if has_arrays(density.space):  # The zeros of h are not sought among arrays.
        return say("All members share that range, as they must in an exponential family.")
    whole = "on this whole range" if total_word(support) == "sum" else "almost everywhere on this range"
    where = say(whole) if support == density.variables else phrase("just where {}", domains(support))
    text = "It is positive {}, whatever the parameters are, so all members share one support."
    return phrase(text, where)
