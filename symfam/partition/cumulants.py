"""Derivatives of A: off the faces by differentiation, and on a face from the moments of T there.

Differentiating the formula of a face would give zero across it. But with d the distance from the face, the integral
is the series of d^m Z_m / m!, where Z_m integrates the m-th power of the statistic that d multiplies.
"""

from __future__ import annotations

from functools import cache
from itertools import product

import sympy as sp

from symfam.algebra.domains import Space
from symfam.algebra.functions import differentiate
from symfam.algebra.logarithms import exponential
from symfam.algebra.quadrature import unevaluated
from symfam.algebra.regions import Region
from symfam.algebra.strata import Stratum
from symfam.algebra.tidy import tidy
from symfam.partition.expectation import Weighted, integral
from symfam.partition.integration import Integrator
from symfam.partition.records import Derivation, Face


class Cumulants:
    def __init__(self, derivation: Derivation) -> None:
        self.derivation, factorization = derivation, derivation.factorization
        self.integrator = Integrator(derivation.natural, factorization.density.constants)
        self.kernel = factorization.kernel(derivation.natural)
        self.generic, self.everywhere = cache(self._generic), cache(self._everywhere)
        self.on_face, self._face_moment = cache(self._on_face), cache(self._moment)

    def _generic(self, indices: tuple[int, ...]) -> sp.Expr:
        if not indices:
            return self.derivation.generic_A
        # Each lower derivative is tidied first, which keeps high orders short.
        raw = differentiate(self.generic(indices[:-1]), self.derivation.natural[indices[-1]])
        return self.tidied(raw, self.derivation.interior)

    def tidied(self, expr: sp.Expr, stratum: Stratum) -> sp.Expr:
        return tidy(expr, self.integrator.region(stratum, Space()))

    def _everywhere(self, indices: tuple[int, ...]) -> sp.Expr:
        special = [(self.on_face(face, indices), face.condition) for face in self.derivation.faces]
        return sp.Piecewise(*special, (self.generic(indices), True)) if special else self.generic(indices)

    def _on_face(self, face: Face, indices: tuple[int, ...]) -> sp.Expr:
        natural, stratum = self.derivation.natural, Stratum(face.equations, face.positive)
        distances = [symbol - value for symbol, value in face.equations]
        reach = [sum(distance.has(natural[i]) for i in indices) for distance in distances]
        powers = [m for m in product(*(range(r + 1) for r in reach)) if 0 < sum(m) <= len(indices)]
        moments = [self._face_moment(face, m) for m in powers]
        finite = sp.And(*(moment.finite for moment in moments))
        if finite is not sp.true:
            weight = sp.Mul(*(self.derivation.factorization.T[i] for i in indices))
            infinite = self.integral(weight, stratum, closed=False).otherwise
            if finite is sp.false:
                return infinite
        terms = (
            moment.value * sp.Mul(*(d**k / sp.factorial(k) for d, k in zip(distances, m, strict=True)))
            for m, moment in zip(powers, moments, strict=True)
        )
        result = face.A + sp.log(1 + sp.Add(*terms))
        for i in indices:
            result = differentiate(result, natural[i])
        result = stratum.on(result)
        if finite is sp.true:
            return self.tidied(result, stratum)
        return sp.Piecewise((result, finite), (infinite, True))

    def _moment(self, face: Face, powers: tuple[int, ...]) -> Weighted:
        """The mean on the face of a product of powers of the statistics that lead off it."""
        statistic = dict(zip(self.derivation.natural, self.derivation.factorization.T, strict=True))
        weight = sp.Mul(*(statistic[symbol] ** k for (symbol, _), k in zip(face.equations, powers, strict=True)))
        stratum = Stratum(face.equations, face.positive)
        found = self.integral(weight, stratum)
        if found.value is None:
            value = unevaluated(weight * exponential(stratum.on(self.kernel)), self.derivation.factorization.support)
        else:
            value = found.value
        mean = value * exponential(-face.A)
        return Weighted(
            mean if found.finite is sp.false else tidy(mean, self._where_finite(stratum, found)), found.finite
        )

    def _where_finite(self, stratum: Stratum, found: Weighted) -> Region:
        strict = [p.gts - p.lts for p in sp.And.make_args(found.finite) if isinstance(p, sp.Lt | sp.Gt)]
        return self.integrator.region(self.integrator.strata.restrict(stratum, strict) or stratum, Space())

    def integral(self, weight: sp.Expr, stratum: Stratum, closed: bool = True) -> Weighted:
        support = self.derivation.factorization.support
        return integral(weight, stratum.on(self.kernel), support, stratum, self.integrator, closed)
