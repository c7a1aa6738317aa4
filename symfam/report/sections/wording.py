"""Phrases and formulas that several sections use."""

from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any

import sympy as sp
from sympy.core.symbol import Str

from symfam.algebra.domains import Domain, Finite, Integers, Space
from symfam.algebra.matrix.domains import ArrayDomain, has_arrays
from symfam.algebra.matrix.nodes import is_scalar
from symfam.algebra.matrix.rules import conj
from symfam.algebra.steps import Statement
from symfam.records.derivation import Derivation
from symfam.records.factorization import Factorization
from symfam.report.document import Block, Label, Line, Observed, Random, SampleSum, form, is_short, listed, phrase

WORKED_ORDER = 5
"""Up to this order, every component is written out."""

_LONGEST_CASES = 36
MEAN = r"\operatorname{E} @T"
_NUMBERS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]


class _ArraySet(sp.Atom):
    """An array domain as mathematics."""

    def __new__(cls, domain: ArrayDomain) -> "_ArraySet":
        atom = sp.Basic.__new__(cls)
        atom.domain = domain
        return atom

    def _hashable_content(self) -> tuple[str]:
        return (str(self.domain),)

    def _latex(self, printer: Any) -> str:
        return self.domain._latex(printer)


def are_numbers(parts: Sequence[sp.Expr]) -> bool:
    """Whether each is one real number, and not a block of several."""
    return all(is_scalar(part) and conj(part) == part for part in parts)


def is_compact(factored: Factorization) -> bool:
    """Whether T and eta read well as two vectors, rather than component by component."""
    count, longest = len(factored.T), max(factored.T + factored.eta, key=sp.count_ops, default=sp.S.One)
    short = all(is_short(sp.Tuple(*each), 50) for each in (factored.T, factored.eta))
    return (count <= 2 and (are_numbers(factored.T) or is_short(longest, 20))) or (count <= WORKED_ORDER and short)


def in_words(count: int | sp.Expr) -> str:
    """An order that depends on the sizes goes by the letter that the result gives it."""
    if not sp.S(count).is_Integer:
        return "$@k$"
    return _NUMBERS[count] if count < len(_NUMBERS) else str(count)


def component(letter: str, index: int, order: int) -> str:
    """`T_2`, or just `T` where there is only one."""
    return letter if order == 1 else f"{letter}_{{{index + 1}}}"


def coordinates(order: int | sp.Expr) -> str:
    return r"\mathbb{R}" + ("" if order == 1 else f"^{{{order if sp.S(order).is_Integer else '@k'}}}")


def pairing(factored: Factorization, left: str, right: str) -> str:
    """The inner product of something like eta with something like T."""
    if not are_numbers(factored.T):
        return rf"\langle {left}, {right} \rangle"
    left = f"({left})" if " - " in left else left
    return left + (r"\," if factored.order == 1 else r"\cdot ") + right


def vector(entries: Sequence[sp.Basic]) -> sp.Basic:
    return entries[0] if len(entries) == 1 else sp.Tuple(*entries)


def equations(lefts: Sequence[str | sp.Basic], rights: Sequence[sp.Basic]) -> tuple[Line, ...]:
    return tuple(Line(left, right) for left, right in zip(lefts, rights, strict=True))


def in_sums(factored: Factorization) -> bool:
    """Whether the statistics are few and short enough to stand for themselves, as in E log X."""
    plain = all(is_short(T, 12) and not T.has(sp.Piecewise) for T in factored.T)
    return plain and factored.order in range(1, WORKED_ORDER + 1) and not has_arrays(factored.density.space)


def sample_sum(function: sp.Expr, factored: Factorization) -> sp.Expr:
    """With the factors that hold no variable in front."""
    variables = factored.support.symbols
    weight, rest = function.as_independent(*variables, as_Add=False)
    return weight * SampleSum(rest.xreplace({x: Observed(x.name, **x.assumptions0) for x in variables}))


def mean_of(function: sp.Expr, *variables: sp.Symbol, operator: str = "E") -> sp.Basic:
    """E X, E log X or E[X^2], for a function of these variables or else of all its symbols."""
    bare = function.is_Symbol or (isinstance(function, sp.log | sp.cos | sp.sin) and function.args[0].is_Symbol)
    return form(
        rf"\operatorname{{{operator}}}" + (" #" if bare else r"\!\left[#\right]"), as_random(function, *variables)
    )


def as_random(function: sp.Expr, *variables: sp.Symbol) -> sp.Expr:
    return function.xreplace({x: Random(x.name, **x.assumptions0) for x in variables or function.free_symbols})


def integral_sign(support: Space) -> str:
    """Integration over the support, as TeX with a `#` for the integrand."""
    kinds = {domain.discrete for _, domain in support.entries}
    if kinds == {True}:
        return r"\sum_{@x} #"
    return r"\int #@dx" if kinds == {False} else r"\int #\,d\lambda(@x)"


def total_word(support: Space) -> str:
    return "sum" if all(domain.discrete for _, domain in support.entries) else "integral"


def domains(space: Space) -> Statement:
    """The domains in prose, as in `a, b > 0 and 0 < p < 1`."""
    groups = [(domain, [symbol for symbol, _ in run]) for domain, run in groupby(space.entries, lambda entry: entry[1])]
    said = [_membership(_several(symbols), domain) for domain, symbols in groups]
    if len(said) > 12:
        said[3:-1] = [Label(r"\dots")]
    return listed([*said, *([] if space.condition == sp.true else [space.condition])])


def _several(items: Sequence[sp.Basic], most: int = 6) -> sp.Basic:
    if len(items) > most:
        items = [*items[:2], Label(r"\dots"), items[-1]]
    return form(r",\allowbreak ".join("#" * len(items)), *items) if len(items) > 1 else items[0]


def _membership(subject: sp.Basic, domain: Domain) -> sp.Basic:
    if isinstance(domain, ArrayDomain):
        return form(r"# \in #", subject, _ArraySet(domain))
    if isinstance(domain, Finite):
        return form(r"# \in \{#\}", subject, _several([*map(Str, domain.labels)] or domain.values, 12))
    lower, upper = domain.bounds
    if (lower, upper) == (-sp.oo, sp.oo):
        return form(r"# \in \mathbb{Z}" if domain.discrete else r"# \in \mathbb{R}", subject)
    if isinstance(domain, Integers):
        dots = Label(r"\dots")
        if (upper - lower).is_Integer and upper - lower < 4:
            shown = [lower + step for step in range(upper - lower + 1)]
        else:
            shown = (
                [dots, upper - 1, upper] if lower == -sp.oo else [lower, lower + 1, dots] + [upper] * (upper != sp.oo)
            )
        return form(r"# \in \{#\}", subject, _several(shown))
    above, below = ("<" if is_open else r"\le" for is_open in (domain.lower_open, domain.upper_open))
    if upper == sp.oo:
        return form("# > #" if domain.lower_open else r"# \ge #", subject, lower)
    if lower == -sp.oo:
        return form(f"# {below} #", subject, upper)
    if subject.is_Symbol:
        return form(f"# {above} # {below} #", lower, subject, upper)
    return form(rf"# \in {'[('[domain.lower_open]}#, #{'])'[domain.upper_open]}", subject, lower, upper)


def partition_lines(derivation: Derivation) -> list[Line]:
    """A in one line. If its cases on the boundary would crowd that, the formula for the rest and then each of them."""
    A, inside = derivation.A, derivation.generic_A
    if is_short(A, _LONGEST_CASES) or not isinstance(A, sp.Piecewise) or A.args[-1].expr != inside:
        return [Line("@A(@eta)", A)]
    special = [Line("@A(@eta)", value, condition=where) for value, where in A.args[:-1]]
    if not all(line.condition.has(sp.Eq) for line in special):
        return [Line("@A(@eta)", A)]
    return [Line("@A(@eta)", inside, condition=sp.And(*(sp.to_nnf(~line.condition) for line in special))), *special]


def natural_space(condition: sp.Basic, order: int | sp.Expr) -> sp.Basic:
    if isinstance(condition, sp.Or):  # What all the parts require is said once.
        parts = [set(sp.And.make_args(part)) for part in condition.args]
        shared = set.intersection(*parts)
        return sp.And(*shared, sp.Or(*(sp.And(*(part - shared)) for part in parts)))
    if condition != sp.true:
        return condition
    return Label(rf"@eta \in {coordinates(order)}")


def special_cases(cases: Collection[sp.Basic]) -> list[Block]:
    """The warning under formulas that are shown without these cases."""
    return [phrase("Where {}, some of these formulas have a special case.", listed(cases, "or"))] if cases else []
