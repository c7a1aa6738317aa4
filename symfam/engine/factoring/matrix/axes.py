"""Families on a sphere that depend on x and on an unknown unit vector only through their inner product."""

from __future__ import annotations

from typing import NamedTuple

import sympy as sp

from symfam.algebra.matrix.domains import ArrayDomain, Sphere
from symfam.algebra.matrix.expansion import expand, simplified
from symfam.algebra.matrix.nodes import ArrayNode
from symfam.algebra.matrix.rules import substitute, total
from symfam.records.density import Density


class Axial(NamedTuple):
    """The log-density is linear t + quadratic t**2 and a term without x, where t = axis . x."""

    axis: sp.Symbol
    linear: sp.Expr
    quadratic: sp.Expr


def axial_form(density: Density, log_density: sp.Expr) -> Axial | None:
    """The axis must be the only array among the parameters, and the others must be real numbers."""
    (x, domain), *others = density.variables.entries
    arrays = [(theta, own) for theta, own in density.parameters.entries if isinstance(own, ArrayDomain)]
    if others or not isinstance(domain, Sphere) or domain.complex or [own for _, own in arrays] != [domain]:
        return None
    axis, t = arrays[0][0], sp.Dummy(real=True)
    along = substitute(expand(log_density), {total(axis * x): t})
    if along.has(x, axis) or any(node.has(t) for node in along.atoms(ArrayNode)):
        return None
    polynomial = along.as_poly(t)
    if polynomial is None or polynomial.degree() != 2 or density.parameters.condition.has(axis):
        return None
    return Axial(axis, simplified(polynomial.nth(1)), simplified(polynomial.nth(2)))
