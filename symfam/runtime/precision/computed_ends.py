"""Ends of a support that are formulas, such as s/k. Their floats may lie on the wrong side of a point."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.arguments.chunks import _patched
from symfam.runtime.precision.balls import _Ball
from symfam.runtime.precision.evaluation import _Accurate


class _ComputedEnds(NamedTuple):
    """`formula` gives both ends from the last `arity` values of theta. `computed` says which are open and rounded."""

    formula: Callable[..., Sequence[Any]]
    arity: int
    computed: tuple[bool, bool]

    @np.errstate(all="ignore")
    def beside(self, x: Any, *theta: Any) -> list[Any]:
        """Floats that compare with x as the ends themselves do."""
        given = [np.asarray(value, float)[()] for value in theta[-self.arity :]]
        ends = [*map(_Ball.lift, self.formula(*map(_Ball, given)))]

        def placed(k: int) -> Any:
            def exactly(x: Any, *given: Any) -> Any:
                gap = _Accurate(lambda x, *given: self.formula(*given)[k] - x)(x, *given)
                return np.where(gap == 0, x, np.nextafter(x, np.copysign(np.inf, gap)))

            near = (abs(x - ends[k].value) <= ends[k].error) & np.isfinite(x)
            return _patched(np.broadcast_arrays(ends[k].value, x, *given)[0], near, exactly, x, *given)

        return [placed(k) if self.computed[k] else ends[k].value for k in (0, 1)]
