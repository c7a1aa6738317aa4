"""The numbers that users give and get: values by symbol, their shapes, and their checks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.matrix.nodes import axes, shape_of
from symfam.constructions.derived import Derived
from symfam.constructions.restating import spellings
from symfam.errors import InputError
from symfam.identifiers import identifier
from symfam.runtime.precision.double_double import _Double
from symfam.suggestions import did_you_mean

Values = dict[sp.Symbol, Any]
TwoParts = _Double


class ByName(dict):
    """A dict in which a symbol and its name are the same key."""

    def __missing__(self, key: object) -> Any:
        return {str(own): value for own, value in self.items()}[str(key)]

    def __contains__(self, key: object) -> bool:
        return str(key) in map(str, self)


def rank(symbol: sp.Expr) -> int:
    """How many axes of a value are its own. They come last."""
    return len(axes(shape_of(symbol)))


def batch_shape(symbol: sp.Expr, value: Any) -> tuple[int, ...]:
    shape = np.shape(getattr(value, "high", value))
    return shape[: len(shape) - rank(symbol)]


def selected(values: Mapping[sp.Symbol, Any], batch: tuple[int, ...], index: Any) -> Values:
    """The values at an index into the batch that they broadcast to."""

    def at_index(symbol: sp.Symbol, value: Any) -> Any:
        own = np.shape(value)[np.ndim(value) - rank(symbol) :]
        return np.broadcast_to(value, batch + own)[index] if batch_shape(symbol, value) else value

    return {symbol: at_index(symbol, value) for symbol, value in values.items()}


def with_sizes(values: Mapping[sp.Symbol, Any]) -> Values:
    """The values, and with them the dimensions that their shapes tell."""
    found = dict(values)
    for symbol, value in values.items():
        wanted, shape = axes(shape_of(symbol)), np.shape(value)
        fits = len(shape) >= len(wanted)
        for size, length in zip(wanted[::-1], shape[::-1], strict=False):
            shift, name = size.as_coeff_Add()
            told = length - int(shift)  # A SymPy integer would not equal a size that was given as a float.
            fits = fits and (length == size if size.is_number else found.setdefault(name, told) == told)
        if not fits:
            sizes = "".join(f", {name} = {found[name]:g}" for name in sp.Tuple(*wanted).free_symbols if name in found)
            raise InputError(f"{symbol} must have shape (..., {', '.join(map(str, wanted))}){sizes}; got {shape}.")
    return found


def zeros_like(blocks: Sequence[sp.Expr], values: Values) -> list[Any]:
    shapes = ([int(size.xreplace(values)) for size in axes(shape_of(block))] for block in blocks)
    return [np.zeros(shape) if shape else 0.0 for shape in shapes]


def as_floats(value: Any) -> Any:
    """A float, or an array of them; complex where the value is."""
    value = value.high if isinstance(value, TwoParts) else value
    if np.iscomplexobj(value):
        return np.asarray(value, dtype=np.complex128)[()]
    return np.asarray(value, dtype=np.float64) if np.ndim(value) else float(value)


def is_long(value: Any) -> bool:
    """Whether it has more digits than a float."""
    return isinstance(value, TwoParts | Fraction)


def in_two_parts(value: Any) -> TwoParts:
    if isinstance(value, TwoParts):
        return value
    high = as_floats(value)
    return TwoParts(high, float(value - Fraction(high)) if isinstance(value, Fraction) else 0 * high)


def nudges(count: int) -> np.ndarray:
    """Factors that move some totals by a few hundred roundings, each in its own way."""
    return 1 + 1e-13 * np.resize([1, -1, 0.5, -0.3, -0.7], count)


def is_moved(before: Any, after: Any, tolerance: float = 1e-8) -> bool:
    """Whether `nudges` have changed a result by more than this share of it, along its first axis."""
    own = tuple(range(1, np.ndim(before)))
    return not np.all(np.abs(after - before).max(own) <= tolerance * np.abs(before).max(own))


def too_few_digits(cause: str) -> InputError:
    return InputError(f"{cause}, and floats would lose the result: the data vary by little beside their size.")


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


def observed(family: Derived, x: Sequence[Any]) -> Sequence[Any]:
    names = [symbol.name for symbol in family.factorization.support.symbols]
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


def outcomes(family: Derived, x: Sequence[Any]) -> tuple[Any, ...]:
    """The observations as floats, with any words as their codes."""
    labelled = any(getattr(domain, "labels", ()) for _, domain in family.factorization.support.entries)
    return family.numeric()._variables(*x) if labelled else tuple(as_floats(np.asarray(value)) for value in x)
