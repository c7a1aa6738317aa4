"""The mean and covariance of several variables whose log-density is a quadratic, from its matrix."""

from __future__ import annotations

from typing import NamedTuple

import sympy as sp
from sympy.polys.matrices import DomainMatrix

from symfam.algebra.domains import Reals
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.records.factorization import Factorization

_FEW = 2
"""So many variables are integrated as fast."""


class NormalMoments(NamedTuple):
    mean: dict[sp.Symbol, sp.Expr]
    covariance: dict[tuple[sp.Symbol, sp.Symbol], sp.Expr]


def normal_moments(factorization: Factorization) -> NormalMoments | None:
    """With the kernel b . x - x' P x / 2, they are P^-1 b and P^-1. Every member has a definite P, or no integral."""
    support, kernel = factorization.support, factorization.kernel(factorization.eta)
    variables = support.symbols
    if len(variables) <= _FEW or support.condition is not sp.true or any(d != Reals() for _, d in support.entries):
        return None
    if not kernel.is_polynomial(*variables):
        return None
    slopes = [differentiate(kernel, x) for x in variables]
    precision = sp.Matrix([[-differentiate(slope, y) for y in variables] for slope in slopes])
    if precision.has(*variables):
        return None
    linear = sp.Matrix(slopes).xreplace(dict.fromkeys(variables, sp.S.Zero))
    system = DomainMatrix.from_Matrix(precision.row_join(linear).row_join(sp.eye(len(variables))))
    if system.domain.is_EX:
        return None
    solved = system.to_field().to_sparse().rref(method="GJ")[0].to_Matrix()[:, len(variables) :]
    covariance = {(x, y): solved[i, j + 1] for i, x in enumerate(variables) for j, y in enumerate(variables)}
    return NormalMoments(dict(zip(variables, solved[:, 0], strict=True)), covariance)
