"""Where the numbers come from: a family's generated module, and further formulas that are generated like it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from symfam.codegen import formula_module, load_module
from symfam.errors import InputError
from symfam.family import Family
from symfam.identifiers import identifier
from symfam.inference.stating import spellings
from symfam.suggestions import did_you_mean

Values = dict[sp.Symbol, Any]


class ByName(dict):
    """A dict in which a symbol and its name are the same key."""

    def __missing__(self, key: object) -> Any:
        return {str(own): value for own, value in self.items()}[str(key)]

    def __contains__(self, key: object) -> bool:
        return str(key) in map(str, self)


class Formula:
    """Expressions as one generated function, which broadcasts and keeps ten digits of max(|value|, floor).

    Unless it is `exact`, it runs in plain floats and checks nothing.
    """

    def __init__(
        self, outputs: Sequence[sp.Expr], floor: int = 0, moving: Sequence[sp.Symbol] = (), exact: bool = True
    ) -> None:
        self.__setstate__(formula_module(outputs, floor, moving, exact))

    def __call__(self, values: Mapping[sp.Symbol, Any]) -> tuple[Any, ...]:
        return self._module.evaluate(*(values[symbol] for symbol in self.symbols))

    def __getstate__(self) -> tuple[tuple[sp.Symbol, ...], str]:
        return self.symbols, self.source

    def __setstate__(self, state: tuple[tuple[sp.Symbol, ...], str]) -> None:
        self.symbols, self.source = state
        self._module = load_module(self.source)


def as_floats(value: Any) -> Any:
    """A float, or an array of them; complex where the value is."""
    if np.iscomplexobj(value):
        return np.asarray(value, dtype=np.complex128)[()]
    return np.asarray(value, dtype=np.float64) if np.ndim(value) else float(value)


def require_digits(result: Callable[[Sequence[Any]], Iterable[Any]], totals: Sequence[Any], tolerance: float) -> None:
    """Refuse what is worked out in plain floats from a count and totals, if rounding those would spoil it."""
    nudged = [totals[0], *(total * (1 + 1e-15 * 3 ** (k % 3)) for k, total in enumerate(totals[1:]))]
    for a, b in zip(result(totals), result(nudged), strict=True):
        if not np.abs(a - b).max() <= tolerance * np.abs(a).max() + 1e-13:
            raise InputError(
                "Floats would lose the result: the data are far from zero beside their spread. Center them."
            )


def values_of(
    given: Any,
    symbols: Sequence[sp.Symbol],
    role: str,
    aliases: Mapping[str, sp.Symbol] | None = None,
    complete: bool = True,
) -> Values:
    """The values of a mapping from names or symbols, by symbol."""
    names = ", ".join(symbol.name for symbol in symbols) or "none"
    if not isinstance(given, Mapping):
        raise InputError(f"Give the {role}s as a dict with the keys {names}, not {given!r:.60}.")
    known, values = {**(aliases or {}), **spellings(symbols)}, {}
    for key, value in given.items():
        if str(key) not in known:
            raise InputError(
                f"There is no {role} {key}.{did_you_mean(str(key), list(known))} The {role}s are: {names}."
            )
        try:
            values[known[str(key)]] = number = as_floats(value)
        except (TypeError, ValueError):
            number = np.nan
        if not np.isfinite(number).all():
            raise InputError(f"The {role} {key} must be a finite number, not {value!r:.60}.")
    if complete:
        require_values(values, symbols, role)
    return values


def require_values(values: Values, symbols: Sequence[sp.Symbol], role: str) -> None:
    if missing := [symbol.name for symbol in symbols if symbol not in values]:
        raise InputError(f"Give a value for the {role} {missing[0]}.")


def keywords(values: Mapping[sp.Symbol, Any], symbols: Sequence[sp.Symbol]) -> dict[str, Any]:
    """The values that there are for these symbols, as arguments of generated code."""
    return {identifier(symbol.name): values[symbol] for symbol in symbols if symbol in values}


def observed(family: Family, x: Sequence[Any]) -> Sequence[Any]:
    names = [symbol.name for symbol in family.variables]
    if len(x) != len(names):
        raise InputError(f"Give the observations of {', '.join(names)}, with one argument for each; got {len(x)}.")
    return x


def per_observation(values: Values, constants: Sequence[sp.Symbol], x: Sequence[Any]) -> list[sp.Symbol]:
    """The scalar constants that were given one value for each observation."""
    varying = [c for c in constants if c in values and np.ndim(values[c])]
    for c in varying:
        if values[c].shape != (shape := np.broadcast_shapes(*map(np.shape, x))):
            raise InputError(
                f"{c} has shape {values[c].shape}, but the data have {shape}. "
                "Give one number, or one for each observation."
            )
    return varying


def outcomes(family: Family, x: Sequence[Any]) -> tuple[Any, ...]:
    """The observations as floats, with any words as their codes."""
    return family.numeric()._variables(*x)
