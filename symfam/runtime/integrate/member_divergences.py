"""The Kullback-Leibler and Rényi divergences between two members of a kernel."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symfam.runtime.arguments.chunks import _patched
from symfam.runtime.integrate.expectations import _log_mass
from symfam.runtime.integrate.quadrature import _expectations, _Kernel

# Where A is larger than this, so are the terms of eta . T, and their rounding shows in the tenth digit of a divergence.
_LARGE_A = 1e4


def _above_tangent(z: Any) -> Any:
    """exp(z) - 1 - z"""
    return np.where(abs(z) < 0.2, z * z * np.polyval(1 / np.cumprod(np.arange(2.0, 13))[::-1], z), np.expm1(z) - z)


@np.errstate(all="ignore")
def _divergence(kernel: _Kernel, order: Any, first: Sequence[Any], second: Sequence[Any]) -> Any:
    """For members with one support. With z = log q - log p, it is log E_p exp((1 - order) z) / (order - 1)."""
    count, width = len(kernel.ranges), len(first)

    def between(order: Any, *values: Any) -> Any:
        p, q = values[:width], values[width:]
        if p == q:
            return 0.0
        (shift, rest), (other, other_rest) = _log_mass(kernel, p), _log_mass(kernel, q)

        def gap(*x: Any) -> Any:
            return kernel.log(*x, *q, other) - kernel.log(*x, *p, shift) - (other_rest - rest)

        def mean(function: Any) -> Any:
            return _expectations(kernel, lambda _, *given: (function(gap(*given[:count])),), 1, p)[2][0]

        # The mean of exp(z) is one, so near members are told apart by terms of the second order, which do not cancel.
        if order == 1:
            return mean(_above_tangent) if (found := -mean(lambda z: z)) < 1e-3 else found
        mixed = kernel._replace(
            log=lambda *at: (
                order * kernel.log(*at[:count], *p, shift + at[-1] / order)
                + (1 - order) * kernel.log(*at[:count], *q, other)
            ),
            rough=lambda *at: (
                order * (kernel.rough(*at[:count], *p) - shift) + (1 - order) * (kernel.rough(*at[:count], *q) - other)
            ),
        )
        found = np.add(*_log_mass(mixed, p)) - order * rest - (1 - order) * other_rest
        if abs(found) < 1e-3:
            found = np.log1p(mean(lambda z: _above_tangent((1 - order) * z) - (1 - order) * _above_tangent(z)))
        return found / (order - 1)

    return np.vectorize(between, [float])(order, *first, *second)[()]


def _unless_eta_cancels(found: Any, A: Any, kernel: _Kernel, order: Any, p: Sequence[Any], q: Sequence[Any]) -> Any:
    """A divergence that was found in eta; but for mass far from zero, that of the kernel in its own parameters."""

    def again(order: Any, *values: Any) -> Any:
        return _divergence(kernel, order, values[: len(p)], values[len(p) :])

    return np.asarray(_patched(found, (abs(A) > _LARGE_A) & np.isfinite(found), again, order, *p, *q))[()]
