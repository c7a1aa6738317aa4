"""What becomes of a result that rounding has spoiled: float64 takes over where it can, and elsewhere it is NaN."""

import math
from collections.abc import Callable
from typing import Any

from symfam.runtime.frameworks.on_jax import _extremes, _frozen, _number, xp
from symfam.runtime.traced.functions import _if_sound, _is_single, _without_slope, where


def _with_digits(
    again: Callable[..., Any], given: Any, found: Any, rough: Any, lost: Any = None, slope_lost: Any = None
) -> Any:
    """What `again(*given)` has found, a value or a list of them, unless it is `rough` somewhere.

    A trace cannot see that, and float64 has no wider type. The value or its slope is then NaN where that is lost.
    """
    if (is_rough := _extremes(rough)[1]) == 0:
        return found
    values = found if isinstance(found, list) else [found]
    if is_rough == 1 and _is_single(like := values[0]):
        wide = again(*(v if isinstance(v, int) else v.to(xp.promote_types(v.dtype, xp.float64)) for v in given))
        values = [_number(like, value) for value in (wide if isinstance(found, list) else [wide])]
    else:
        values = values if slope_lost is None else [_without_slope(slope_lost, value) for value in values]
        values = values if lost is None else [_if_sound(~lost, value) for value in values]
    return values if isinstance(found, list) else values[0]


def _unless_cancelled(formula: Callable[..., Any], *given: Any) -> Any:
    """The formula gives a value, the size of its terms, and the size beside which an error counts."""
    value, terms, scale = formula(*given)
    loss = _frozen(where(terms < math.inf, terms, 0) / scale)
    rough, lost = (1e3, 3e5) if _is_single(value) else (1.6e14, 1.6e14)
    return _with_digits(lambda *wide: _unless_cancelled(formula, *wide), given, value, loss > rough, loss > lost)
