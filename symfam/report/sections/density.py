"""The density, its domains and its support."""

from symfam.algebra.domains import Space
from symfam.algebra.matrix.domains import has_arrays
from symfam.algebra.matrix.rules import is_complex
from symfam.algebra.steps import Statement, say
from symfam.records.density import Density
from symfam.records.derivation import Derivation
from symfam.records.factorization import Classification
from symfam.report.document import Block, Line, Section, display, phrase
from symfam.report.sections.wording import domains, total_word

GIVEN = r"@f(@x \mid @theta)"
KERNEL = r"\tilde{@f}(@x \mid @theta)"


def of_family(derivation: Derivation) -> Section:
    factored = derivation.factorization
    blocks = _stated(factored.density, derivation.parameters, derivation.normalized)
    if derivation.parameters != factored.density.parameters:
        blocks.append(say("That range of the parameters is where the density is integrable."))
    blocks.append(_fixed_support(factored.density, factored.support))
    if not derivation.normalized:
        text = f"Its {total_word(factored.support)} $@Z(@theta)$ is not one, so the family is "
        blocks.append(Statement(text + r"$@f = \tilde{@f}/@Z$. The normalizer $@Z$ is found below."))
    return Section("The density", tuple(blocks))


def of_verdict(classification: Classification) -> Section:
    density, factored = classification.density, classification.factorization
    blocks = _stated(density, density.parameters, True)
    if factored is not None:
        blocks.append(_fixed_support(density, factored.support))
    return Section("The density", tuple(blocks))


def _stated(density: Density, parameters: Space, normalized: bool) -> list[Block]:
    kinds = {domain.discrete for _, domain in density.variables.entries}
    noun = "probability mass function" if kinds == {True} else "density"
    if len(kinds) > 1:
        noun += r" with respect to $\lambda$, the product of counting and Lebesgue measure,"
    opening = f"The {noun} is" if normalized else f"The {noun} is proportional to"
    ranges = phrase("for {}", domains(density.variables))
    for space, name in ((parameters, "parameter"), (density.constants, "known constant")):
        if space.entries:
            joint = ", with the" if space is parameters or not parameters.entries else ", and the"
            ranges = phrase(f"{{}}{joint} {name}{'s' * (len(space.entries) > 1)} {{}}", ranges, domains(space))
    stated = display(Line(GIVEN if normalized else KERNEL, density.expression), end="")
    return [Statement(opening), stated, ranges.ended(), *([_conventions(density)] if has_arrays(density.space) else [])]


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
    text = "It is positive {}, whatever the parameters are. So all members share one support, as they must in an "
    return phrase(text + "exponential family, where only the factor $@h(@x)$ can vanish.", where)
