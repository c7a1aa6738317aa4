"""The formulas that a report shows if they can be had and are short enough to read. A missing one is None."""

from collections.abc import Callable
from functools import cached_property, reduce
from typing import Literal

import sympy as sp

from symfam.algebra.domains import Finite
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.matrix.calculus import gradient
from symfam.algebra.matrix.nodes import ArraySymbol, Node
from symfam.algebra.matrix.rules import renamed
from symfam.engine.partition import Moments
from symfam.errors import Undecided
from symfam.records.derivation import Face
from symfam.report.document import is_short
from symfam.report.sections.wording import WORKED_ORDER, are_numbers
from symfam.report.tex.special_functions import spelling

_LARGEST_A, _LARGEST_FORMULA = 130, 150
_ROOM_FOR_MATRICES = 2  # A product of matrices has more nodes than it takes letters.


class ReadableFormulas:
    """A family's formulas for its report. `explicit` says whether it is small enough for them in its parameters.

    `excepted` becomes true once a formula has been given without its cases for isolated values.
    """

    def __init__(self, moments: Moments) -> None:
        self.moments, self.derivation = moments, moments.derivation
        self.factorization = self.derivation.factorization
        few = max(len(self.factorization.T), len(self.derivation.parameters.entries)) <= WORKED_ORDER
        self._room = 1 if are_numbers(self.factorization.density.space.symbols) else _ROOM_FOR_MATRICES
        short = is_short(self.derivation.generic_A, self._room * _LARGEST_A)
        self.explicit = few and self.derivation.closed_form and short
        self.excepted = False
        self._in_parameters: dict[tuple[int, ...], sp.Expr | None] = {}

    def _found(self, work: Callable[[], sp.Basic]) -> sp.Basic | None:
        try:
            return work() if self.explicit else None
        except Undecided:
            return None

    def _readable(self, expr: sp.Basic | None, count: int = 1) -> sp.Basic | None:
        if expr is None:
            return None
        plain = expr.replace(sp.Piecewise, _generic)
        if plain.has(sp.Integral, sp.Sum) or not is_short(plain, self._room * count * _LARGEST_FORMULA):
            return None
        self.excepted |= plain != expr
        return plain

    def cumulant(self, *indices: int) -> sp.Expr:
        """A derivative of A. That of a large A is left untidied, since tidying is slow and seldom shortens it."""
        if (tidied := self._found(lambda: self.moments.generic_cumulant(*indices))) is not None:
            return tidied
        return reduce(slope, (self.derivation.natural[index] for index in indices), self.derivation.generic_A)

    def direction(self, i: int, j: int) -> sp.Symbol | None:
        """Where the covariance of two blocks is a linear map, the symbol at which it is given."""
        given = self.moments.directions[j : j + 1] if self.explicit else ()
        return given[0] if given and self.cumulant(i, j).has(*given) else None

    def cumulant_in_parameters(self, *indices: int) -> sp.Expr | None:
        if indices not in self._in_parameters:
            found = self._found(lambda: self.moments.in_parameters(self.cumulant(*indices)))
            self._in_parameters[indices] = self._readable(found)
        return self._in_parameters[indices]

    def on_face(self, face: Face, keys: list[tuple[int, ...]]) -> sp.Tuple | None:
        """These cumulants where the generic formulas fail."""
        values = self._found(lambda: sp.Tuple(*(self.moments.cumulant(*key) for key in keys)))
        cases = {other.condition: sp.S(other is face) for other in self.derivation.faces}
        there = values and values.xreplace(cases).subs(face.equations)
        plain = there and not there.has(sp.Integral, sp.Sum, sp.zoo) and all(is_short(value, 30) for value in there)
        return there if plain else None

    def of_variables(self, name: Literal["mean", "variance"]) -> dict[sp.Symbol, sp.Expr | None]:
        """The mean or variance of a single number that is not itself a statistic, or else of each array."""
        (variable, domain), *others = self.factorization.support.entries
        variables = self.factorization.support.symbols
        if are_numbers(variables) and (others or variable in self.factorization.T or isinstance(domain, Finite)):
            return {}
        found = self._found(lambda: getattr(self.moments, name))
        parts = found if others and found else [found] * len(variables)
        return dict(zip(variables, map(self._readable, parts), strict=True))

    @cached_property
    def _expected_log_h(self) -> sp.Expr | None:
        return self._found(lambda: self.moments.expected_log_h)

    @cached_property
    def expected_log_h(self) -> sp.Expr | None:
        return self._readable(self._expected_log_h)

    @cached_property
    def entropy(self) -> sp.Expr | None:
        return None if self.expected_log_h is None else self._readable(self._found(lambda: self.moments.entropy))

    @cached_property
    def entropy_without_h(self) -> sp.Expr | None:
        """The entropy less its last term, where that has no closed form."""
        if self._expected_log_h is None or not self._expected_log_h.has(sp.Integral, sp.Sum):
            return None
        return self._readable(self._found(lambda: self.moments.entropy + self._expected_log_h))

    @cached_property
    def fisher(self) -> sp.Tuple | None:
        """The Fisher information by rows, with one entry or block for each pair of parameters."""
        found, count = self._found(lambda: self.moments.fisher), len(self.derivation.parameters.entries)
        rows = found.tolist() if isinstance(found, sp.MatrixBase) else found
        return rows and self._readable(sp.Tuple(*(sp.Tuple(*row) for row in rows)), count)

    @cached_property
    def kl(self) -> sp.Expr | None:
        """The divergence to the member whose parameters carry primes."""
        primed = {s: renamed(s, f"{s.name}'") for s in self.derivation.parameters.symbols}
        return self._readable(self._found(lambda: self.moments.kl(primed)))

    def estimates(self, means: list[sp.Expr]) -> dict[sp.Symbol, sp.Expr] | None:
        """The parameters in terms of `Moments.mean_symbols` if the data determine them, and otherwise eta."""
        derivation, moments = self.derivation, self.moments
        special = any(spelling(call) for mean in means for call in mean.atoms(sp.Function))
        found = None if special else self._found(lambda: moments.parameters_from_mean)
        if found or derivation.identifiable:
            return found
        natural = self._found(lambda: moments.natural_from_mean)
        return natural and dict(zip(derivation.natural, natural, strict=True))


def slope(expr: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """The derivative of a scalar, or its gradient in an array."""
    in_numbers = symbol.is_real and not expr.has(ArraySymbol, Node, sp.conjugate)
    return differentiate(expr, symbol) if in_numbers else gradient(expr, symbol)


def _generic(*cases: sp.Tuple) -> sp.Expr:
    """The cases without those for an isolated value of a continuous symbol."""

    def is_isolated(part: sp.Basic) -> bool:
        return isinstance(part, sp.Eq) and not all(symbol.is_integer for symbol in part.free_symbols)

    return sp.Piecewise(*([c for c in cases if not any(map(is_isolated, sp.And.make_args(c.cond)))] or cases))
