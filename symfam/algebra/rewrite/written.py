"""The logarithm of a density whose parameters are not to be separated from its variables."""

from collections.abc import Collection

import sympy as sp

from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import resolve
from symfam.algebra.rewrite.logarithms import split_log

# Their logarithms stay in range where they do not.
_OF_GAMMAS = (sp.gamma, sp.factorial, sp.binomial, sp.beta, sp.RisingFactorial, sp.FallingFactorial)


def log_as_written(expr: sp.Expr, region: Region, spared: Collection[sp.Expr] = ()) -> sp.Expr:
    """Factor by factor, with each sum left whole: multiplied out, 1 + ((x - m)/s)**2 would cancel far from zero."""
    whole = frozenset(region.space.symbols)
    factors = sp.Mul.make_args(resolve(expr, region, spared))
    return sp.Add(
        *(split_log(f, region, frozenset() if isinstance(f.as_base_exp()[0], _OF_GAMMAS) else whole) for f in factors)
    )
