"""Whether an array formula is a density: real, and nowhere negative."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import sympy as sp

from symfam.algebra.claims import presume
from symfam.algebra.matrix.charts import Point, take
from symfam.algebra.matrix.nodes import Prod
from symfam.algebra.matrix.numeric import log_and_sign
from symfam.algebra.matrix.signs import NONNEGATIVE, has_signs
from symfam.algebra.matrix.stick_breaking import sticks
from symfam.algebra.steps import say
from symfam.engine.factoring.matrix.evidence import at_features, clear_signs, is_plain_in_sizes
from symfam.engine.factoring.matrix.trials import Trial
from symfam.errors import InputError, InvalidDensity, Undecided
from symfam.records.density import Density


def radicands(expr: sp.Expr) -> list[sp.Expr]:
    """What must not be negative for the formula to be real."""
    roots = (power.base for power in expr.atoms(sp.Pow) if not power.exp.is_integer)
    return list(sp.ordered({*roots, *(log.args[0] for log in expr.atoms(sp.log))}))


def signed_factors(density: Density) -> list[sp.Expr]:
    """The factors that are not proved to be at least zero wherever they are real. An array stands for its product."""

    def doubtful(expr: sp.Expr) -> Iterator[sp.Expr]:
        if expr.is_Mul or isinstance(expr, Prod):
            yield from (factor for arg in expr.args for factor in doubtful(arg))
        elif expr.is_Pow and expr.exp.is_odd:
            yield from doubtful(expr.base)
        elif isinstance(expr, sp.exp) or (expr.is_Pow and not expr.exp.is_integer):
            return
        elif not has_signs(expr, NONNEGATIVE, density.space):
            yield expr

    return list(doubtful(density.expression))


def require_valid(density: Density, trials: Sequence[Trial]) -> None:
    """Of what varies with the observation. A factor in the parameters alone waits until the members are known."""
    variables, factors = density.variables.symbols, signed_factors(density)
    broken = filter(None, (sticks(x, sp.Add(*map(sp.log, radicands(density.expression)))) for x in variables))
    remainders = {log.args[0] for each in broken for log in each.into}
    roots = [
        root
        for root in radicands(density.expression)
        if root.has(*variables) and root not in remainders and not has_signs(root, NONNEGATIVE, density.space)
    ]
    signed = any(factor.has(*variables) for factor in factors)
    if not roots and not signed:
        return
    doubts = sp.Tuple(*(sp.sign(doubt, evaluate=False) for doubt in (*roots, *factors)))
    for trial in trials if not density.undeclared else ():
        points = at_features(doubts, trial)
        # Parameters at which the formula is nowhere positive are not members.
        probes = take(trial.variables(12), np.s_[:, None])
        member = (log_and_sign(density.expression, points | {x: probes[x] for x in variables})[1] > 0).any(0)
        for root in roots:
            if (member & (clear_signs(root, points) < 0).any((-2, -1))).any():
                raise InvalidDensity(f"The density is not a real number where {root} is negative, as it is at {trial}.")
        if signed and (member & _is_negative(density, factors, points)).any():
            raise InvalidDensity(f"The density is negative on part of the domain of its variables, at {trial}.")
    _presume_signs(density, doubts)


def require_positive_members(density: Density, trials: Sequence[Trial]) -> None:
    """The parameters of `density` are those with a finite integral."""
    factors = signed_factors(density)
    if all(factor.has(*density.variables.symbols) for factor in factors):
        return
    doubts = sp.Tuple(*(sp.sign(factor, evaluate=False) for factor in factors))
    if any(_is_negative(density, factors, at_features(doubts, trial)).any() for trial in trials):
        fault = InputError if density.undeclared else InvalidDensity
        raise fault("The density is negative for some values of its parameters. Give them domains without those.")
    _presume_signs(density, doubts)


def _presume_signs(density: Density, doubts: sp.Tuple) -> None:
    for doubt in (sign.args[0] for sign in doubts):
        if not is_plain_in_sizes(doubt, density.space):
            raise Undecided(f"The sign of {doubt} is not known at sizes beyond the small ones that can be tried.")
    if not presume(say("the density is nowhere negative")):
        raise Undecided("It could not be proved that the density is nowhere negative.")


def _is_negative(density: Density, factors: Sequence[sp.Expr], points: Point) -> np.ndarray:
    negative = log_and_sign(density.expression, points)[1] < 0
    for factor in factors:
        negative = negative & clear_signs(factor, points).all((-2, -1))
    return negative
