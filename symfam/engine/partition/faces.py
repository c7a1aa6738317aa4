"""Where inside the natural space a closed form fails: at its removable singularities."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from symfam.algebra.analyze.factors import irreducible
from symfam.algebra.analyze.roots import invert, singularities
from symfam.algebra.convergence.parameter_sets import Stratum
from symfam.algebra.domains import Space
from symfam.algebra.evaluate.balls import compiled
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.prove import NONZERO
from symfam.engine.partition.integration import Integrator


def with_removable(value: sp.Expr, stratum: Stratum, integrator: Integrator) -> list[Stratum]:
    """The flat parts of the stratum on which a denominator, a radicand or the argument of a logarithm is zero."""
    natural = integrator.strata.symbols
    critical = {part for part in singularities(value) if part.has(*natural) and not part.is_positive}
    factors = {factor for part in critical for factor in irreducible(part)}
    inside = integrator.region(stratum, Space()).everywhere
    found = (
        integrator.strata.restrict(stratum, zero=equations)
        for factor in sp.ordered(factors)
        if factor.has(*natural)
        and not factor.has(sp.Integral, sp.Sum)
        and factor.free_symbols <= value.free_symbols
        and factor not in stratum.positive
        and -factor not in stratum.positive
        and not inside.has_signs(factor, NONZERO)
        for equations in _flat_zeros(factor, natural)
    )
    return [face for face in dict.fromkeys(found) if face is not None and _fails_on(face, value, integrator)]


def _fails_on(face: Stratum, value: sp.Expr, integrator: Integrator) -> bool:
    """A zero in one case of a `Piecewise` may lie where another case applies."""
    if not value.has(sp.Piecewise):
        return True
    tests = [value, *(differentiate(value, symbol) for symbol, _ in face.equations)]
    return not all(compiled(test)(at).is_finite() for test in tests for at in integrator.region(face, Space()).typical)


def _flat_zeros(expr: sp.Expr, natural: tuple[sp.Symbol, ...]) -> Iterator[list[sp.Expr]]:
    terms = [term.as_independent(*natural, as_Add=False) for term in sp.Add.make_args(expr)]
    if len(terms) > 1 and all(weight.is_positive and part.is_Pow and part.exp == 2 for weight, part in terms):
        if all(part.is_polynomial(*natural) for _, part in terms):
            yield [part.base for _, part in terms]
        return
    symbol = next(symbol for symbol in reversed(natural) if expr.has(symbol))
    for root in invert(expr, sp.S.Zero, symbol):
        root = sp.expand_log(root) if root.has(sp.log) else root
        if root.is_number and not compiled(root)({}).is_finite():
            continue
        if root.is_polynomial(*natural) and root.as_poly(*natural).is_linear and not root.has(sp.LambertW):
            yield [symbol - root]
