"""Draws from any kernel in one variable, by inverting the cdf that its quadrature gives."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from symfam.runtime.frameworks.on_jax import _frozen, _indices, _number, _taken_along, xp
from symfam.runtime.traced.arrays import _log_total
from symfam.runtime.traced.cumulants import _Integrand
from symfam.runtime.traced.functions import _if_sound, _without_slope, exp, expm1, log1p, where
from symfam.runtime.traced.quadrature import _joined, _Nodes, _pieces, _Range, _readable, _rule


def _entries(table: Any, index: Any) -> Any:
    """From the first axis of the table, whose other axes broadcast to those of the index."""
    table = table.reshape(table.shape[0], *[1] * (index.ndim + 1 - table.ndim), *table.shape[1:])
    return _taken_along(table, _indices(index)[None], 0)[0]


def _cell(masses: Any, wanted: Any) -> tuple[Any, Any]:
    """The index at which the masses reach what is wanted, by bisection; and the share of that one which it takes."""
    before, index = xp.cumsum(masses, 0) - masses, 0 * _frozen(wanted)
    for power in range(len(masses).bit_length() - 1, -1, -1):
        further = where(index + 2**power < len(masses), index + 2**power, index)
        index = where(_entries(_frozen(before), further) < wanted, further, index)
    mass = _entries(masses, index)
    # No draw falls in a smaller cell, and the derivative of a quotient by its mass could overflow.
    least = float(xp.finfo(mass.dtype).eps) ** 2
    share = (wanted - _entries(before, index)) / where(mass > least, mass, 1)
    return index, where(share > 0, where(share < 1, share, 1), 0)


def _quantiles(log_kernel: Callable[..., Any], span: _Range, zero: Any, q: Any) -> Any:
    """Points with the kernel's law, for uniform q. Between nodes, its logarithm is a line with a slight bend.

    They move with the parameters so that the cdf stays at q, which makes their derivative the implicit one.
    """

    def terms(x: Any) -> list[Any]:
        return [log_kernel(x)]

    pieces = _pieces(terms, span, zero, 1 if span.discrete else 4)
    logs = [_readable(piece.values(terms)[0] + piece.log_w) for piece in pieces]
    top = _frozen(xp.amax(xp.concatenate(logs), 0))
    heights = [exp(part - top) for part in logs]
    rises = [where(abs(rise := part[1:] - part[:-1]) < 50, rise, 50 * xp.sign(_frozen(rise))) for part in logs]
    bends = rises if span.discrete else [*map(_bends, rises)]
    cells = zip(heights, rises, bends, strict=True)
    masses = heights if span.discrete else [h[:-1] * _exprel(rise) * (1 - bend) for h, rise, bend in cells]
    wanted, found = q * sum(part.sum(0) for part in masses), math.nan + 0 * q
    flat = 3 * float(xp.finfo(top.dtype).eps) ** 0.5
    for piece, part, rise, bend in zip(pieces, masses, rises, bends, strict=True):
        index, share = _cell(part, wanted)
        if not span.discrete:
            rise = where(abs(rise := _entries(rise, index)) > flat, rise, flat + (rise - _frozen(rise)))
            s = log1p(share * where(rise > -15, expm1(rise), expm1(-15 + 0 * rise))) / rise
            x = piece.at(index + s - _entries(bend, index) * s * (s - 1) * (2 * s - 1))
        elif piece.at:
            x = where(piece.atoms, _entries(piece.x, index), xp.round(piece.at(index + share - 0.5)))
        else:
            x = _entries(piece.x, index)
        found, wanted = where((wanted > 0) & (part.sum(0) > 0), x, found), wanted - part.sum(0)
    sound = _joined(pieces).is_sound(xp.concatenate(heights))
    if not span.discrete and len(pieces) > 2:
        found = _without_slope(_has_gap(pieces, logs, masses), found)
    return _if_sound(sound, _frozen(found) if span.discrete else found)


def _bends(rises: Any) -> Any:
    """A twelfth of each cell's second difference: the share of the mass under a chord that the curve lacks."""
    inner = (rises[2:] - rises[:-2]) / 24
    bends = xp.concatenate([inner[:1], inner, inner[-1:]])
    return where(abs(bends) < 0.05, bends, 0)  # A larger one is an edge, or lies where there is no mass.


def _has_gap(pieces: Sequence[_Nodes], logs: Sequence[Any], masses: Sequence[Any]) -> Any:
    """Whether the kernel is zero on a stretch with mass on both sides. Draws jump over that as the parameters move."""
    totals, nothing = [_frozen(part).sum(0) for part in masses], _readable(_number(logs[0], -math.inf))
    gaps = [
        (xp.amax(pieces[k].log_w, 0) > -math.inf)
        & (xp.amax(logs[k], 0) <= nothing)
        & (sum(totals[:k]) > 0)
        & (sum(totals[k + 1 :]) > 0)
        for k in range(1, len(pieces) - 1)
    ]
    return xp.stack(gaps).any(0)


def _exprel(z: Any) -> Any:
    small = abs(z) < 1e-2
    return where(small, 1 + z / 2 * (1 + z / 3 * (1 + z / 4)), expm1(where(small, 1, z)) / where(small, 1, z))


class _Tabulated(NamedTuple):
    """The variable after the first `known` of a kernel. Those are the first of the given values."""

    kernel: _Integrand
    known: int = 0

    def draw(self, rng: Any, shape: Any, given: Sequence[Any]) -> Any:
        given = [_number(rng.like, value) for value in given]
        drawn, values = given[: self.known], given[self.known :]
        span, *later = self.kernel.spans(values)[self.known :]

        def terms(*x: Any) -> Any:
            return self.kernel.terms(*x, *values)

        def marginal(x: Any) -> Any:
            if not later:
                return terms(*drawn, x)[0]
            inner = _rule(terms, later, xp.zeros_like(_frozen(x)), (*drawn, x))
            return _log_total(_readable(terms(*drawn, x, *inner.x)[0] + inner.log_w))

        return _quantiles(marginal, span(*drawn), xp.zeros_like(_frozen(sum(given))), rng.uniform(shape))
