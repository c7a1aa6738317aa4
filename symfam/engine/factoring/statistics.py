"""A factorization from a chosen h and T."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symfam.algebra.domains import Reals, Space, fresh_symbols
from symfam.algebra.steps import Step, say
from symfam.engine.factoring.classification import classify
from symfam.engine.factoring.separation import Setting
from symfam.errors import InputError, Undecided
from symfam.reading import read
from symfam.records.factorization import Factorization


def with_statistics(
    statistics: Sequence[Any], variables: Any, h: Any, constants: Any, name: str | None
) -> Factorization:
    """The statistics stay as they were written, and in their order."""
    if not statistics:
        raise InputError("Give at least one statistic.")
    base, *parts = (read(expr, variables, {}, constants, name=name) for expr in (h, *statistics))
    T = tuple(part.expression for part in parts)
    theta = fresh_symbols("theta", len(T), base.space)
    exponent = sp.Add(*map(sp.Mul, theta, T))
    public = tuple(dict(pair for part in (base, *parts) for pair in part.public).items())
    parameters = Space(tuple((symbol, Reals()) for symbol in theta))
    density = replace(base, expression=base.expression * sp.exp(exponent), parameters=parameters, public=public)
    found = classify(density)
    if (factorization := found.factorization) is None:
        raise Undecided(str(found.reason))
    if factorization.order < len(T):
        relations = [f"{r.dependent} = {r.combination}" for r in factorization.relations if r.among == "statistics"]
        raise InputError(
            f"Only {factorization.order} of the {len(T)} statistics are affinely independent on the support"
            + (f": {'; '.join(relations)}" if relations else "")
            + ". Leave out those that the others determine."
        )
    log_h = Setting(density, factorization.support).log(base.expression)
    step = Step(
        say("The statistics were chosen, so the density is in this form already."),
        sp.log(density.expression, evaluate=False),
        log_h + exponent,
    )
    return replace(
        factorization, h=base.expression, log_h=log_h, T=T, eta=theta, offset=sp.S.Zero, relations=(), steps=(step,)
    )
