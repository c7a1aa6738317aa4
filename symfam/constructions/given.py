"""A family with some of its parameters or constants set."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import sympy as sp

from symfam.algebra.domains import Space, loosened
from symfam.algebra.matrix.domains import ArrayDomain, Entrywise, dimensions, has_arrays
from symfam.algebra.matrix.resizing import resized
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.narrowing import narrowed_exactly
from symfam.algebra.steps import plain
from symfam.constructions.derived import Derived
from symfam.constructions.restating import (
    built,
    find,
    read_beside,
    redeclared,
    substituted,
)
from symfam.errors import InputError
from symfam.records.density import Density
from symfam.report.document import formula, listed, phrase


def given(family: Derived, values: Mapping[str, Any]) -> Derived:
    """The family at these values. Each is a number, a formula in the other symbols, or the name of a constant."""
    original = family.stated
    settable = (*original.parameters.symbols, *original.constants.symbols)
    asked = {find(key, settable, "parameter or constant"): value for key, value in values.items()}
    if not asked:
        raise InputError(f"Give a value to one or more of {', '.join(symbol.name for symbol in settable)}.")
    # The family may have left out members at this value of a constant, only because its formulas do not hold there.
    derivation = family.single.derivation
    uncut = replace(original, parameters=derivation.declared or original.parameters)
    widens = derivation.larger_at and asked.keys() & set(original.constants.symbols)
    density, said = _with_values(uncut if widens else original, asked)
    if density.parameters.condition is sp.false:
        density, said = _with_values(uncut, asked)
    if not density.parameters.entries:
        raise InputError(
            "With every parameter set, one distribution is left, and not a family. "
            "For that member, pass the values to the functions of numeric(), or to to_scipy()."
        )
    _require_room(density.constants + density.parameters)
    return built(
        redeclared(density),
        family.timeout,
        family.name,
        phrase("Start from the density"),
        formula(original.expression, ","),
        phrase("and take {}. A statistic whose coefficient no longer moves joins $@h$.", listed(said)),
    )


def _with_values(density: Density, asked: Mapping[sp.Symbol, Any]) -> tuple[Density, list[Any]]:
    """The new density, and a phrase for each value."""
    said = []
    for own in [symbol for symbol in density.space.symbols if symbol in asked]:
        symbol = find(own.name, density.space.symbols, "symbol")
        density, value = _with_value(density, symbol, asked[own])
        said.append(phrase("{} known", symbol) if value == symbol else sp.Eq(symbol, value, evaluate=False))
    return density, said


def _require_room(space: Space) -> None:
    if not has_arrays(space) and not Region(space).typical:
        raise InputError(
            f"The symbols that are left must meet {plain(space.as_boolean())}, and no range of values was found that "
            "does. If that leaves a symbol only single values, set it as well."
        )


def _with_value(density: Density, symbol: sp.Symbol, stated: Any) -> tuple[Density, sp.Expr]:
    if str(stated) == symbol.name:
        return as_constant(density, symbol), symbol
    if isinstance(density.space[symbol], ArrayDomain) and not (
        isinstance(density.space[symbol], Entrywise) and _is_number(stated)
    ):
        raise InputError(f'{symbol} is an array. Make it a constant, by {symbol}="{symbol}", and pass it to the code.')
    if isinstance(stated, bool) or not (isinstance(stated, str | sp.Expr) or _is_number(stated)):
        raise InputError(f"The value of {symbol} must be a finite number or a formula, not {stated!r}.")
    found = read_beside(density, stated)
    value = found.expression
    if value in found.parameters.symbols:
        renamed = redeclared(as_constant(density, symbol), {symbol: value.name})
        own = find(value.name, renamed.constants.symbols, "constant")
        return replace(renamed, public=renamed.public + tuple((own, public) for _, public in found.public)), own
    allowed = density.constants + (density.parameters if symbol in density.parameters.symbols else Space())
    if strangers := sorted(map(str, value.free_symbols - set(allowed.symbols) | value.free_symbols & {symbol})):
        raise InputError(f"The value of {symbol} names {strangers[0]}. It can name only the family's other symbols.")
    if symbol in density.parameters.symbols:
        left = replace(density, parameters=_without(density.parameters, symbol, value, density.constants))
    else:
        left = replace(density, constants=_without(density.constants, symbol, value, Space()))
    change = resized if symbol in dimensions(density.space) else substituted
    return change(left, {symbol: value}), value


def _is_number(value: Any) -> bool:
    return hasattr(value, "__float__") and not getattr(value, "ndim", 0) and abs(value) < float("inf")


def _without(space: Space, symbol: sp.Symbol, value: sp.Expr, context: Space) -> Space:
    """The other symbols, where they leave this one room for its value."""
    others = tuple(entry for entry in space.entries if entry[0] != symbol)
    condition = sp.And(
        getattr(space[symbol], "entry", space[symbol]).contains(value), space.condition.xreplace({symbol: value})
    )
    # A later bound that named this symbol may now name a symbol that is not before it.
    entries = []
    for index, (other, domain) in enumerate(others):
        if sp.Tuple(*domain.bounds).has(symbol) and value.has(*(s for s, _ in others[index:])):
            condition &= domain.xreplace({symbol: value}).contains(other)
            domain = loosened(domain, other, {symbol})
        entries.append((other, domain.xreplace({symbol: value})))
    left = Space(tuple(entries))
    if condition is not sp.true and condition is not sp.false and not has_arrays(context + left):
        if Region(context + (narrow := narrowed_exactly(left, condition, context))).typical:
            return narrow
        # Single values may be left, which a later value can pick.
        if Region(context + left).everywhere.truth(condition) is False:
            condition = sp.false
    if condition is sp.false:
        raise InputError(f"{symbol} = {value} is outside its domain, where {space.only([symbol]).as_boolean()}.")
    return replace(left, condition=condition)


def as_constant(density: Density, symbol: sp.Symbol) -> Density:
    """The density with a parameter made a constant. A bound that tied it to another parameter moves to that one."""
    parameters = density.parameters
    if symbol not in parameters.symbols:
        return density
    domain, others = parameters[symbol], set(parameters.symbols) - {symbol}
    loose = loosened(domain, symbol, others)
    left = Space(parameters.only(others).entries, parameters.condition)
    constants = density.constants + Space(((symbol, loose),))
    if loose != domain:
        # The constant keeps the values that leave the parameters some room.
        whole = narrowed_exactly(constants + left, domain.contains(symbol), Space())
        constants, left = whole.only(constants.symbols), Space(whole.only(others).entries, whole.condition)
    return replace(density, parameters=left, constants=constants)
