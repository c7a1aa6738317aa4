"""The formulas that a report shows if they can be had and are short enough to read. A missing one is None."""

from collections.abc import Callable
from functools import cache, cached_property, reduce
from typing import Literal

import sympy as sp

from symfam.algebra.analyze.crossing import Crossing
from symfam.algebra.contents import cases_of, is_isolated
from symfam.algebra.domains import Finite
from symfam.algebra.evaluate.derivatives import Partial, differentiate
from symfam.algebra.length import size
from symfam.algebra.matrix.calculus import gradient
from symfam.algebra.matrix.domains import has_arrays
from symfam.algebra.matrix.nodes import ArrayNode, ArraySymbol
from symfam.algebra.matrix.rules import renamed
from symfam.algebra.rewrite.presentation import presented
from symfam.engine.partition import Moments
from symfam.engine.partition.distribution import FamilyLaw, law_of
from symfam.engine.partition.distribution.highest import Highest
from symfam.engine.partition.distribution.mode import rising_where
from symfam.engine.partition.distribution.peaks import is_tied, plateau
from symfam.errors import Undecided
from symfam.records.derivation import Face
from symfam.report.document import form, is_short
from symfam.report.sections.wording import WORKED_ORDER, are_numbers, as_random, component, in_sums, mean_of
from symfam.report.tex.special_functions import has_higher, spelling

_LARGEST_A, _LARGEST_FORMULA, _LARGEST_SLOPE = 130, 150, 40
_ROOM_FOR_MATRICES = 2  # A product of matrices has more nodes than it takes letters.


class ReadableFormulas:
    """A family's formulas for its report. `explicit` says whether it is small enough for them in its parameters.

    `excepted` gathers the isolated values of the parameters whose cases have been left out of a formula.
    """

    def __init__(self, moments: Moments) -> None:
        self.moments, self.derivation = moments, moments.derivation
        self.factorization = self.derivation.factorization
        few = max(len(self.factorization.T), len(self.derivation.parameters.entries)) <= WORKED_ORDER
        self._room = 1 if are_numbers(self.factorization.density.space.symbols) else _ROOM_FOR_MATRICES
        short = is_short(self.derivation.generic_A, self._room * _LARGEST_A)
        self.explicit = few and self.derivation.closed_form and short
        self.excepted: dict[sp.Basic, None] = {}
        self.moment = cache(self._moment)
        self._of_law: dict[str, sp.Expr | None] = {}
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
        if plain.has(sp.Integral, sp.Sum, Crossing) or not is_short(plain, self._room * count * _LARGEST_FORMULA):
            return None
        self.excepted |= self.left_out(expr)
        return plain

    def left_out(self, *full: sp.Basic) -> dict[sp.Basic, None]:
        """The isolated values of the parameters whose cases these formulas are shown without."""
        own = set((self.factorization.density.constants + self.derivation.parameters).symbols)
        dropped = (expr.atoms(sp.Eq) - expr.replace(sp.Piecewise, _generic).atoms(sp.Eq) for expr in full)
        return dict.fromkeys(case for cases in dropped for case in sp.ordered(cases) if case.free_symbols <= own)

    def shown(self, work: Callable[[], sp.Basic], count: int = 1) -> sp.Basic | None:
        """What the work gives, if it is no longer than `count` formulas may be."""
        return self._readable(self._found(work), count)

    def generic(self, expr: sp.Expr) -> sp.Expr | None:
        return self._readable(expr) if self.explicit else None

    @cached_property
    def law(self) -> FamilyLaw:
        return law_of(self.moments)

    @property
    def has_law(self) -> bool:
        """Whether there is one variable, and its values are numbers."""
        (_, domain), *others = self.factorization.support.entries
        labelled = isinstance(domain, Finite) and domain.labels
        return not (others or labelled or has_arrays(self.factorization.density.space))

    @property
    def is_table(self) -> bool:
        return self.has_law and bool(self.law.kernel.masses)

    def mean(self, function: sp.Expr) -> sp.Expr | None:
        return self._readable(self._found(lambda: self.moments.expectation(function)))

    def of_law(self, name: str) -> sp.Expr | None:
        if name not in self._of_law:
            self._of_law[name] = self._readable(self._found(lambda: getattr(self.law, name))) if self.has_law else None
        return self._of_law[name]

    def has_limits(self, name: str) -> bool:
        """Whether the formula was given without a case for an isolated value of its argument."""
        cases = getattr(self.law, name).atoms(sp.Piecewise)
        return any(_generic(*case.args) != case and case.has(self.law.RATE) for case in cases)

    @cached_property
    def power_mean(self) -> sp.Expr | None:
        """E X^r, for a variable that is positive."""
        positive = self.has_law and self.law.kernel.region.signs(self.law.kernel.only[0]) == {1}
        return self.of_law("power_mean") if positive and not self.is_table else None

    def _moment(self, order: sp.Expr) -> sp.Expr | None:
        """That formula at one order, if it holds there for every member."""
        if self.power_mean is None or (found := holding(self.power_mean)) is None:
            return None
        value, condition = (part.xreplace({self.law.RATE: sp.S(order)}) for part in found)
        members = self.law.kernel.outer
        if not members.everywhere.truth(sp.S(condition)) or value.has(sp.nan, sp.zoo):
            return None
        return presented(value, members)

    def power_in(self, function: sp.Expr) -> sp.Expr | None:
        base, power = function.as_base_exp()
        return power if self.has_law and base == self.law.kernel.only[0] and power.is_Rational else None

    def _or_moment(self, mean: sp.Expr | None, function: sp.Expr) -> sp.Expr | None:
        """A derivative of a special function has neighbours in its order that the moment does without."""
        if mean is None or not has_higher(mean) or (power := self.power_in(function)) is None:
            return mean
        return min(mean, self.moment(power) or mean, key=size)

    @cached_property
    def mode(self) -> sp.Expr | None:
        """With all its cases, since a mode can jump at a single value of a parameter."""
        found = self._found(lambda: self.law.mode) if self.has_law else None
        return (
            found
            if found is not None and not found.has(Crossing, Highest) and is_short(found, _LARGEST_FORMULA)
            else None
        )

    @cached_property
    def mode_is_tied(self) -> bool:
        return self.mode is not None and bool(self._found(lambda: sp.S(is_tied(self.law.kernel, self.mode))))

    @cached_property
    def plateau(self) -> sp.Tuple | None:
        return None if self.mode is None else self._found(lambda: plateau(self.law.kernel, self.mode))

    @cached_property
    def rising_where(self) -> sp.Expr | None:
        """A short expression in the variable that has the sign of the density's slope."""
        found = self._found(lambda: rising_where(self.law.kernel)) if self.has_law else None
        if found is None or not found.has(self.law.kernel.only[0]) or not is_short(found, _LARGEST_SLOPE):
            return None
        x = self.law.kernel.only[0]
        return sp.collect(sp.expand(found), x) if found.is_polynomial(x) else presented(found, self.law.kernel.region)

    @cached_property
    def jeffreys(self) -> sp.Expr | None:
        parameters = self.derivation.parameters
        smooth = not has_arrays(self.factorization.density.space) and not any(d.discrete for _, d in parameters.entries)
        return self._readable(self._found(lambda: self.law.jeffreys)) if smooth and self.fisher else None

    @cached_property
    def renyi(self) -> sp.Expr | None:
        if has_arrays(self.factorization.density.space):
            return None
        return self._readable(self._found(lambda: self.law.renyi(self.primed)))

    @cached_property
    def primed(self) -> dict[sp.Symbol, sp.Symbol]:
        return {s: renamed(s, f"{s.name}'") for s in self.derivation.parameters.symbols}

    def name(self, *indices: int) -> str | sp.Basic:
        """What the mean, variance or covariance of these statistics is called."""
        factored, operator = self.factorization, "E" if len(indices) == 1 else "Var"
        if in_sums(factored):
            T, variables = [factored.T[i] for i in indices], factored.support.symbols
            if len(set(indices)) > 1:
                return form(r"\operatorname{Cov}#", sp.Tuple(*(as_random(each, *variables) for each in T)))
            return mean_of(T[0], *variables, operator=operator)
        names = [component("@T", index, factored.order) for index in indices]
        return (
            rf"\operatorname{{Cov}}({', '.join(names)})"
            if len(set(indices)) > 1
            else rf"\operatorname{{{operator}}} {names[0]}"
        )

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
            found = self._readable(found)
            statistic = self.factorization.T[indices[0]]
            self._in_parameters[indices] = found if indices[1:] else self._or_moment(found, statistic)
        return self._in_parameters[indices]

    def on_face(self, face: Face, keys: list[tuple[int, ...]]) -> sp.Tuple | None:
        """These cumulants where the generic formulas fail."""
        values = self._found(lambda: sp.Tuple(*(self.moments.cumulant(*key) for key in keys)))
        cases = {other.condition: sp.S(other is face) for other in self.derivation.faces}
        there = values and values.xreplace(cases).subs(face.equations)
        plain = there and not there.has(sp.Integral, sp.Sum, sp.zoo) and all(is_short(value, 30) for value in there)
        return there if plain else None

    def of_variables(self, name: Literal["mean", "variance"]) -> dict[sp.Symbol, sp.Expr | None]:
        """The mean or variance of a single number, or else of each array."""
        variables = self.factorization.support.symbols
        others = variables[1:]
        if are_numbers(variables) and not self.has_law:
            return {}
        found = self._found(lambda: getattr(self.moments, name))
        if (
            self.has_law
            and (found := self._readable(found)) is not None
            and found.atoms(sp.Function) - found.atoms(sp.Piecewise)
        ):
            first, second = self.moment(1), self.moment(2)
            forms = [presented(found, self.law.kernel.outer)]
            if has_higher(found) and first is not None and second is not None:
                forms.append(first if name == "mean" else second - first**2)
            found = min(forms, key=size)
        parts = found if others and found else [found] * len(variables)
        return dict(zip(variables, map(self._readable, parts), strict=True))

    @cached_property
    def _expected_log_h(self) -> sp.Expr | None:
        return self._found(lambda: self.moments.expected_log_h)

    @cached_property
    def expected_log_h(self) -> sp.Expr | None:
        found = self._expected_log_h
        # A derivative of a special function in its order would say less than the mean that it stands for.
        return None if found is None or found.has(Partial) else self._readable(found)

    @cached_property
    def entropy(self) -> sp.Expr | None:
        found = None if self.expected_log_h is None else self._readable(self._found(lambda: self.moments.entropy))
        return presented(found, self.law.kernel.outer) if found and self.has_law and found.has(sp.gamma) else found

    @cached_property
    def entropy_without_h(self) -> sp.Expr | None:
        """The entropy less its last term, where that has no closed form."""
        if self._expected_log_h is None or not self._expected_log_h.has(sp.Integral, sp.Sum, Partial):
            return None
        return self._readable(self._found(lambda: self.moments.tidied(self.moments.relative_entropy)))

    @cached_property
    def fisher(self) -> sp.Tuple | None:
        """The Fisher information by rows, with one entry or block for each pair of parameters."""
        rows, count = self._found(lambda: self.moments.fisher), len(self.derivation.parameters.entries)
        return rows and self._readable(sp.Tuple(*(sp.Tuple(*row) for row in rows)), count)

    @cached_property
    def kl(self) -> sp.Expr | None:
        """The divergence to the member whose parameters carry primes."""
        return self._readable(self._found(lambda: self.moments.kl(self.primed)))

    def estimates(self, means: list[sp.Expr]) -> dict[sp.Symbol, sp.Expr] | None:
        """The parameters in terms of `Moments.mean_symbols` if the data determine them, and otherwise eta."""
        derivation, moments = self.derivation, self.moments
        special = any(spelling(call) for mean in means for call in mean.atoms(sp.Function))
        found = None if special else self._found(lambda: moments.parameters_from_mean)
        if found or derivation.identifiable:
            return found
        natural = self._found(lambda: moments.natural_from_mean)
        return natural and dict(zip(derivation.natural, natural, strict=True))


def holding(
    formula: sp.Expr, own: sp.Symbol | None = None, shown: sp.Symbol | None = None
) -> tuple[sp.Expr, sp.Basic] | None:
    """The finite case of a formula and where it holds, with `shown` for its `own` symbol. None if it has several."""
    cases = cases_of(formula)
    (value, condition), *others = cases
    if any(other not in (sp.oo, -sp.oo, sp.nan) for other, _ in others) or value in (sp.oo, -sp.oo, sp.nan):
        return None
    if own is None:
        return value, condition

    def solved(bound: sp.Rel) -> sp.Rel:
        line = (bound.lhs - bound.rhs).as_poly(own)
        if line is None or line.degree() != 1 or (rising := line.nth(1).is_positive) is None:
            return bound.xreplace({own: shown})
        return (bound.func if rising else bound.reversed.func)(shown, -line.nth(0) / line.nth(1), evaluate=False)

    return value.xreplace({own: shown}), condition.xreplace({bound: solved(bound) for bound in condition.atoms(sp.Rel)})


def slope(expr: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """The derivative of a scalar, or its gradient in an array."""
    in_numbers = symbol.is_real and not expr.has(ArraySymbol, ArrayNode, sp.conjugate)
    return differentiate(expr, symbol) if in_numbers else gradient(expr, symbol)


def _generic(*cases: sp.Tuple) -> sp.Expr:
    """The cases without those for an isolated value of a continuous symbol."""
    kept = [c for c in cases if c.expr is sp.nan or not any(map(is_isolated, sp.And.make_args(c.cond)))]
    return sp.Piecewise(*(kept or cases))
