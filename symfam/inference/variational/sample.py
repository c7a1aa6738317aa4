"""The data, constants and starting points of a fit: their shapes, the sizes that those tell, and their checks."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.domains import Finite, Integers, Reals
from symfam.algebra.matrix import numeric
from symfam.algebra.matrix.domains import Correlation, Counts, PositiveDefinite, Simplex, Sphere
from symfam.algebra.matrix.nodes import facts_of
from symfam.errors import InputError
from symfam.inference.indexed.arrays import Variable
from symfam.inference.indexed.values import Values
from symfam.inference.values import outcomes, rank, require_values, values_of
from symfam.inference.variational.joint import Joint

# A sum, a length or a symmetry may be off by so much, as in generated code.
_SLACK = 1e-6


def observe(joint: Joint, x: Sequence[Any], constants: Mapping[str, Any]) -> Values:
    """The values of the data and the constants. What each observation has comes with one first axis for them."""
    density, data = joint.density, joint.density.variables.symbols
    if len(x) != len(data):
        names = ", ".join(map(str, data))
        raise InputError(f"Give the observations of {names}, with one argument for each; got {len(x)}.")
    given = values_of(constants, density.constants.symbols, "constant", complete=False)
    try:
        x = outcomes(joint.likelihood, x) if joint.likelihood else [np.asarray(value, float) for value in x]
    except TypeError:
        raise InputError("The data must be arrays of real numbers.") from None
    given |= zip(data, x, strict=True)
    if not all(map(np.size, x)):
        raise InputError("There are no data to fit.")
    if not joint.whole:
        _join_observations(joint, given)
    whole = f" Data of size {joint.count} are a whole sample; for one observation, give that size another name."
    advice = whole if joint.whole else " To give each observation its own, name it in `local`."
    for symbol in [*data, *(c for c in density.constants.symbols if c in given)]:
        _measure(joint.variables[symbol], given, advice)
    require_values(given, density.constants.symbols, "constant")
    support = joint.likelihood.factorization.support if joint.likelihood else density.variables
    for space in (density.constants, support):
        for symbol, domain in space.entries:
            given[symbol] = _checked(Variable(symbol, domain, joint.variables[symbol].copies), given[symbol], given)
        if space.condition is not sp.true and not numeric.scalar(space.condition, _as_matrices(given)).all():
            raise InputError(f"The values must satisfy {space.condition}.")
    sizes = sp.Tuple(*(variable.shape for variable in joint.variables.values())).free_symbols
    given = {
        s: int(value) if s in sizes else _rows_last(value) if s in joint.variables and joint.is_local(s) else value
        for s, value in given.items()
    }
    return Values(given, given[joint.count])


def _rows_last(value: np.ndarray) -> np.ndarray:
    """The same array, with the observations next to each other in memory."""
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(value, 0, -1)), -1, 0)


def _join_observations(joint: Joint, given: dict[sp.Symbol, Any]) -> None:
    """Any axes before a value's own run over the observations."""
    each = {s: max(np.ndim(v) - len(joint.variables[s].shape) + 1, 0) for s, v in given.items() if joint.is_local(s)}
    try:
        batch = np.broadcast_shapes(*(np.shape(given[s])[: each[s]] for s in joint.density.variables.symbols))
    except ValueError:
        raise InputError("The data must all have the same number of observations.") from None
    for symbol, leading in each.items():
        shape = np.shape(given[symbol])
        if symbol in joint.density.constants.symbols and shape[:leading] not in ((), batch):
            raise InputError(
                f"{symbol} has shape {shape}, but the data have {batch}. Give one value, or one for each observation."
            )
        given[symbol] = np.broadcast_to(given[symbol], batch + shape[leading:]).reshape(-1, *shape[leading:])
    given[joint.count] = math.prod(batch)
    if joint.single and given[joint.count] > 1:
        raise InputError(
            f"The prior cannot be told from the likelihood of one observation. {joint.single} State the joint for the "
            "whole sample instead, with data of size N along their first axis."
        )


def _measure(variable: Variable, given: dict[sp.Symbol, Any], advice: str) -> None:
    """Check the shape of a value, and note the sizes that it tells."""
    shape = np.shape(given[variable.symbol])
    fits = len(shape) == len(variable.shape)
    for size, length in zip(variable.shape, shape, strict=True) if fits else ():
        shift, name = size.as_coeff_Add()
        fits &= length == size if size.is_number else given.setdefault(name, length - int(shift)) == length - shift
    if not fits:
        told = "".join(
            f", {s} = {given[s]:g}" for s in sp.ordered(sp.Tuple(*variable.shape).free_symbols) if s in given
        )
        wanted = f"have shape {variable.shape}{told}" if variable.shape else "be one number"
        raise InputError(
            f"{variable.symbol} must {wanted}; got shape {shape}."
            + (advice if len(shape) > len(variable.shape) else "")
        )


def _as_matrices(given: Mapping[sp.Symbol, Any]) -> dict[sp.Symbol, Any]:
    return {s: np.asarray(v)[(..., *[None] * (2 - rank(s)))] for s, v in given.items() if v is not None}


def bounds_of(variable: Variable, domain: Any, given: Mapping[sp.Symbol, Any]) -> list[Any]:
    """The values of some bounds, which may differ between the observations, shaped to meet the variable's."""
    found = (numeric.scalar(bound, _as_matrices({s: given[s] for s in bound.free_symbols})) for bound in domain)
    return [value.reshape(value.shape + (1,) * (len(variable.shape) - value.ndim)) for value in found]


def _checked(variable: Variable, value: Any, given: Mapping[sp.Symbol, Any]) -> Any:
    """The value, moved onto its domain if it is within rounding of it."""
    domain, array, inside = variable.entries, np.asarray(value), np.isfinite(value).all()
    if np.isnan(array).any():
        raise InputError(f"An entry of {variable.symbol} is missing (NaN); drop or fill in such values first.")
    with np.errstate(all="ignore"):
        if facts_of(variable.symbol).self_adjoint:
            inside &= (abs(array - array.mT) <= _SLACK * abs(array).max((-2, -1), keepdims=True)).all()
            value = (array + array.mT) / 2
        match domain:
            case Finite():
                inside &= np.all(sum(array == member for member in bounds_of(variable, domain.values, given)))
            case Reals() | Integers():
                lower, upper = bounds_of(variable, domain.bounds, given)
                above = array > lower if getattr(domain, "lower_open", False) else array >= lower
                below = array < upper if getattr(domain, "upper_open", False) else array <= upper
                inside &= (above & below).all()
            case Counts():
                inside &= (array >= 0).all() and (
                    array.sum(-1, keepdims=True) == bounds_of(variable, [domain.total], given)[0]
                ).all()
            case Simplex() | Sphere():
                extent = array.sum(-1) if isinstance(domain, Simplex) else np.linalg.norm(array, axis=-1)
                inside &= (abs(extent - 1) <= _SLACK).all() and (isinstance(domain, Sphere) or (array > 0).all())
                value = array / extent[..., None]
            case PositiveDefinite() | Correlation():
                inside &= isinstance(domain, PositiveDefinite) or abs(np.diagonal(array, 0, -2, -1) - 1).max() <= _SLACK
                inside = (
                    inside
                    and (
                        np.linalg.eigvalsh(value / np.sqrt(abs(np.einsum("...ii,...jj->...ij", value, value)) + 1e-300))
                        > 0
                    ).all()
                )
    if not inside or (domain.discrete and not isinstance(domain, Finite) and (array % 1).any()):
        raise InputError(f"{variable.symbol} must be in its domain, {_spelled(variable)}.")
    return value


def _spelled(variable: Variable) -> str:
    domain = variable.domain
    return str(
        domain.contains(sp.Symbol(variable.symbol.name)) if isinstance(domain, Reals | Integers | Finite) else domain
    )


def starting_points(joint: Joint, start: Mapping[str, Any], values: Values) -> dict[sp.Symbol, Any]:
    points = values_of(start, joint.density.parameters.symbols, "latent variable", complete=False)
    for symbol, point in points.items():
        variable = joint.variables[symbol]
        shape = tuple(map(values.length, variable.shape))
        try:
            points[symbol] = _checked(variable, np.broadcast_to(point, shape), values)
        except ValueError as error:
            reason = error if isinstance(error, InputError) else f"it has shape {shape}, not {np.shape(point)}."
            raise InputError(f"{symbol} cannot start there: {reason}") from None
    return points
