"""Derivatives of A: off the faces by differentiation, and on a face from the moments of T there.

Differentiating the formula of a face would give zero across it. But with d the distance from the face, the integral
is the series of d^m Z_m / m!, where Z_m integrates the m-th power of the statistic that d multiplies.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import product

import sympy as sp

from symfam.algebra.analyze.factors import irreducible
from symfam.algebra.contents import cases_of
from symfam.algebra.convergence.parameter_sets import Stratum
from symfam.algebra.domains import Space
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.quadrature.totals import unevaluated
from symfam.algebra.rewrite.logarithms import exponential
from symfam.algebra.rewrite.tidy import tidy
from symfam.engine.partition.conditioning import mean_by_conditioning
from symfam.engine.partition.integration import Integrator
from symfam.engine.partition.weighted_integrals import Weighted, integral
from symfam.records.derivation import Derivation, Face

Indices = tuple[int, ...]

_NESTED_ORDER = 6


class Cumulants:
    def __init__(self, derivation: Derivation) -> None:
        self.derivation, factorization = derivation, derivation.factorization
        self.integrator = Integrator(derivation.natural, factorization.density.constants)
        self.kernel = factorization.kernel(derivation.natural)
        self.generic, self.on_face = cache(self._generic), cache(self._on_face)
        self._derivative, self._generic_moment = cache(self._next_derivative), cache(self._moment_from_cumulants)
        self._across, self._face_moment = cache(self._moment_across), cache(self._moment_on_face)
        self._face_cumulant = cache(self._cumulant_from_moments)

    def cumulant(self, indices: Indices) -> sp.Expr:
        special = [(self.on_face(face, indices), face.condition) for face in self.derivation.faces]
        return sp.Piecewise(*special, (self.generic(indices), True)) if special else self.generic(indices)

    def moment(self, indices: Indices) -> sp.Expr:
        special = [(self._raw_on_face(face, indices), face.condition) for face in self.derivation.faces]
        return sp.Piecewise(*special, (self._tidied(self._generic_moment(indices), self.derivation.interior), True))

    def integral(self, weight: sp.Expr, stratum: Stratum, closed: bool = True) -> Weighted:
        support = self.derivation.factorization.support
        return integral(weight, stratum.on(self.kernel), support, stratum, self.integrator, closed)

    def _tidied(self, expr: sp.Expr, stratum: Stratum) -> sp.Expr:
        return tidy(expr, self.integrator.region(stratum, Space()))

    # Off the faces.

    def _generic(self, indices: Indices) -> sp.Expr:
        if not indices:
            return self.derivation.generic_A
        return self._tidied(self._derivative(indices), self.derivation.interior)

    def _next_derivative(self, indices: Indices) -> sp.Expr:
        """Past the second, derivatives are kept as sums of products, in which like terms gather."""
        if len(indices) <= 2:
            return differentiate(self.generic(indices[:-1]), self.derivation.natural[indices[-1]])
        return _derivative_by_terms(self._derivative(indices[:-1]), self.derivation.natural[indices[-1]])

    def _moment_from_cumulants(self, indices: Indices) -> sp.Expr:
        if len(indices) > _NESTED_ORDER:
            # Each moment would hold all the lower ones. As the derivative of exp(A) times the last, like terms gather.
            lower, symbol = self._generic_moment(indices[:-1]), self.derivation.natural[indices[-1]]
            return _derivative_by_terms(lower, symbol) + sp.Add(*_terms(lower * self.generic(indices[-1:])))
        terms = (ways * self.generic(block) * self._generic_moment(rest) for ways, block, rest in _blocks(indices))
        return sp.Add(*terms) if indices else sp.S.One

    # On a face.

    def _on_face(self, face: Face, indices: Indices) -> sp.Expr:
        finite = self._finite(face, indices)
        if finite is sp.true:
            return self._tidied(self._face_cumulant(face, indices), face.stratum)
        # The sign of an infinite cumulant is that of the centered statistics, far out where it diverges.
        means = [self._face_moment(face, (i,)) if self._finite(face, (i,)) is sp.true else 0 for i in indices]
        weight = sp.Mul(*(self.derivation.factorization.T[i] - mean for i, mean in zip(indices, means, strict=True)))
        is_square = all(count % 2 == 0 for count in Counter(indices).values())
        infinite = sp.oo if is_square else self.integral(weight, face.stratum, closed=False).otherwise
        whole = Weighted(None, finite, infinite)

        def on(part: Stratum) -> Weighted:
            if part.equations == face.stratum.equations:
                return mean_by_conditioning(weight, self.derivation, part)
            flat = self._cumulant_by_conditioning(indices, part)
            return whole if flat.value is None else Weighted(self._tidied(flat.value, part), flat.finite, infinite)

        flats, signed = self.by_slopes(on, face.stratum, whole, [self.derivation.natural[i] for i in indices])
        cases = [(flat.value, at & flat.finite) for flat, at in flats]
        if finite is not sp.false:
            cases.append((self._tidied(self._face_cumulant(face, indices), self._part(face, finite)), finite))
        return sp.Piecewise(*cases, *signed, *cases_of(infinite))

    def by_slopes(
        self, work: Callable[[Stratum], Weighted], stratum: Stratum, whole: Weighted, along: Sequence[sp.Symbol]
    ) -> tuple[list[tuple[Weighted, sp.Basic]], list[tuple[sp.Expr, sp.Basic]]]:
        """On a curved face, a heavy variable enters the others times a slope, as a normal's mean may hold a scale.

        Where a slope `along` some symbol is zero, they are lighter. That gives the parts on which the work has another
        outcome than on the `whole`, smallest first, and then the infinities that have a sign on one side of them.
        """
        flats, signed, strata = [], [], self.integrator.strata
        if whole.finite is sp.true or len(self.derivation.factorization.support.entries) < 2:
            return [], []
        slopes = (differentiate(value, symbol) for _, value in stratum.equations for symbol in along)
        for factor in dict.fromkeys(f for slope in slopes for f in irreducible(slope) if f.has(*strata.symbols)):
            if flat := strata.restrict(stratum, zero=[factor]):
                there, at = work(flat), sp.Eq(factor, 0)
                if there.finite != whole.finite:
                    smaller, _ = self.by_slopes(work, flat, there, along)
                    flats += [*((found, at & where) for found, where in smaller), (there, at)]
            for side in (factor, -factor) if whole.otherwise is sp.nan else ():
                if (part := strata.restrict(stratum, [side])) and (there := work(part)).finite is not sp.true:
                    ends = cases_of(there.otherwise)
                    signed += [(end, where & (side > 0)) for end, where in ends if (end, where) != (sp.nan, sp.true)]
        return flats, signed

    def _cumulant_by_conditioning(self, indices: Indices, within: Stratum) -> Weighted:
        def moment(block: Indices) -> Weighted:
            return mean_by_conditioning(
                sp.Mul(*(self.derivation.factorization.T[i] for i in block)), self.derivation, within
            )

        whole = moment(indices)
        value, finite = whole.value, whole.finite
        for ways, block, rest in _blocks(indices):
            if rest and value is not None:
                a, b = self._cumulant_by_conditioning(block, within), moment(rest)
                value = None if a.value is None or b.value is None else value - ways * a.value * b.value
                finite &= a.finite & b.finite
        return Weighted(value, finite)

    def _raw_on_face(self, face: Face, indices: Indices) -> sp.Expr:
        if self._finite(face, indices) is sp.true:
            return self._tidied(self._face_moment(face, indices), face.stratum)
        # A product such as x (1/x) can have a mean where its factors have none.
        found = self.mean_on_face(face, sp.Mul(*(self.derivation.factorization.T[i] for i in indices)))
        return sp.Piecewise((found.value, found.finite), *cases_of(found.otherwise))

    def _finite(self, face: Face, indices: Indices) -> sp.Basic:
        return sp.And(*(self._across(face, powers).finite for powers in self._powers(face, indices)))

    def _part(self, face: Face, condition: sp.Basic) -> Stratum:
        strict = [part.gts - part.lts for part in sp.And.make_args(condition) if isinstance(part, sp.Lt | sp.Gt)]
        return self.integrator.strata.restrict(face.stratum, strict) or face.stratum

    def _powers(self, face: Face, indices: Indices) -> list[tuple[int, ...]]:
        """The terms of the series that these derivatives can reach."""
        natural = self.derivation.natural
        reach = [sum((symbol - value).has(natural[i]) for i in indices) for symbol, value in face.equations]
        return [m for m in product(*(range(most + 1) for most in reach)) if 0 < sum(m) <= len(indices)]

    def _moment_across(self, face: Face, powers: tuple[int, ...]) -> Weighted:
        """The mean on the face of a product of powers of the statistics that lead off it."""
        factorization = self.derivation.factorization
        statistic = dict(zip(self.derivation.natural, factorization.T, strict=True))
        weight = sp.Mul(*(statistic[symbol] ** k for (symbol, _), k in zip(face.equations, powers, strict=True)))
        return self.mean_on_face(face, weight)

    def mean_on_face(self, face: Face, weight: sp.Expr) -> Weighted:
        found = self.integral(weight, face.stratum)
        value = found.value
        if value is None:
            kernel = exponential(face.stratum.on(self.kernel))
            value = unevaluated(weight * kernel, self.derivation.factorization.support)
        mean = value * exponential(-face.A)
        return replace(
            found, value=mean if found.finite is sp.false else self._tidied(mean, self._part(face, found.finite))
        )

    def _moment_on_face(self, face: Face, indices: Indices) -> sp.Expr:
        natural, distances = self.derivation.natural, [symbol - value for symbol, value in face.equations]
        series = sp.S.One
        for powers in self._powers(face, indices):
            if sum(powers) == len(indices) or len(distances) < len(natural):
                monomial = sp.Mul(*(d**k / math.factorial(k) for d, k in zip(distances, powers, strict=True)))
                series += self._across(face, powers).value * monomial
        for i in indices:  # The derivative of exp(A) times the series, over exp(A).
            series = _derivative_by_terms(series, natural[i]) + series * differentiate(face.A, natural[i])
        return face.stratum.on(series)

    def _cumulant_from_moments(self, face: Face, indices: Indices) -> sp.Expr:
        lower = ((ways, block, rest) for ways, block, rest in _blocks(indices) if rest)
        others = (
            ways * self._face_cumulant(face, block) * self._face_moment(face, rest) for ways, block, rest in lower
        )
        return sp.Add(*_terms(self._face_moment(face, indices) - sp.Add(*others)))


def _blocks(indices: Indices) -> Iterator[tuple[int, Indices, Indices]]:
    """A moment sums, over the blocks that hold its first index, the block's cumulant times the rest's moment."""
    counts = Counter(indices[1:])
    for taken in product(*(range(count + 1) for count in counts.values())):
        chosen = Counter(dict(zip(counts, taken, strict=True)))
        ways = math.prod(map(math.comb, counts.values(), taken))
        yield ways, (*indices[:1], *chosen.elements()), tuple((counts - chosen).elements())


def _derivative_by_terms(expr: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    if isinstance(expr, sp.Piecewise):
        return sp.Piecewise(*((_derivative_by_terms(value, symbol), where) for value, where in expr.args))
    return sp.Add(*(new for term in _terms(expr) for new in _terms(differentiate(term, symbol))))


@lru_cache(maxsize=1 << 12)
def _terms(expr: sp.Expr) -> tuple[sp.Expr, ...]:
    """Products of sums multiplied out. Powers and denominators stay as they are."""
    if expr.is_Add:
        return tuple(term for arg in expr.args for term in _terms(arg))
    if expr.is_Mul and any(factor.is_Add for factor in expr.args):
        return tuple(sp.Mul(*choice) for choice in product(*map(_terms, expr.args)))
    return (expr,)
