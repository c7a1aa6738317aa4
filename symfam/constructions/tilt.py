"""A density times exp(theta . statistics), with theta as further parameters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symfam.algebra.domains import Reals, Space, fresh_symbols
from symfam.constructions.derived import Derived
from symfam.constructions.restating import (
    built,
    read_beside,
    titled,
)
from symfam.errors import InputError
from symfam.records.density import Density
from symfam.report.document import formula, phrase


def tilt(family: Derived, statistics: Sequence[Any]) -> Derived:
    if not statistics:
        raise InputError("Give at least one statistic to tilt by.")
    density = family.stated
    added = [_statistic(density, statistic) for statistic in statistics]
    theta = fresh_symbols("theta", len(added), density.space)
    exponent = sp.Add(*map(sp.Mul, theta, added))
    tilted = replace(
        density,
        expression=density.expression * sp.exp(exponent),
        parameters=density.parameters + Space(tuple((symbol, Reals()) for symbol in theta)),
    )
    return built(
        tilted,
        family.timeout,
        titled(family, "tilted {}"),
        phrase("Multiply the density"),
        formula(density.expression, ""),
        phrase("by {}. Where the exponent is zero, the members are those of the old family.", sp.exp(exponent)),
    )


def _statistic(density: Density, stated: Any) -> sp.Expr:
    statistic = read_beside(density, stated).expression
    if strangers := sorted(map(str, statistic.free_symbols - set((density.variables + density.constants).symbols))):
        raise InputError(
            f"The statistic {statistic} names {strangers[0]}, which is not a variable or a constant of the family."
        )
    if not statistic.has(*density.variables.symbols):
        raise InputError(f"The statistic {statistic} does not depend on the observation, so it tilts nothing.")
    return statistic
