"""PyTorch."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch as xp
from torch import distributions, special

constraints = distributions.constraints
_register_kl = distributions.register_kl
_frozen = xp.Tensor.detach
_absolute = xp.abs
gammaln = special.gammaln
_taken_along = xp.take_along_dim


def _arrays(*values: Any) -> list[Any]:
    """The values on one device and in one type of float, the widest among those that have one."""
    first = values[0]
    alike = (isinstance(v, xp.Tensor) and v.dtype == first.dtype and v.device == first.device for v in values)
    if all(alike) and first.is_floating_point():
        return [*values]
    given = [xp.as_tensor(value) if hasattr(value, "dtype") else value for value in values]
    real, device = None, None
    for value in given:
        if isinstance(value, xp.Tensor):
            device = value.device if device is None or value.device.type != "cpu" else device
            if value.dtype != real and (value.is_floating_point() or value.is_complex()):
                real = value.real.dtype if real is None else xp.promote_types(real, value.real.dtype)
    real = real or xp.get_default_dtype()
    return [
        xp.as_tensor(v, dtype=xp.promote_types(real, xp.cfloat) if _is_complex(v) else real, device=device)
        for v in given
    ]


def _is_complex(value: Any) -> bool:
    if isinstance(value, xp.Tensor):
        return value.is_complex()
    return not isinstance(value, int | float) and xp.as_tensor(value).is_complex()


def _number(like: Any, value: Any) -> Any:
    """A real constant with the precision and the device of a tensor."""
    return xp.as_tensor(value, dtype=like.real.dtype, device=like.device)


def _arange(like: Any, count: int) -> Any:
    return xp.arange(count, dtype=like.real.dtype, device=like.device)


def _indices(whole: Any) -> Any:
    return whole.long()


def _sorted(values: Any) -> Any:
    return xp.sort(values, 0).values


def _unless_failed(result: Any, fault: Any) -> Any:
    """The plain functions would wait for the device, in order to raise."""
    return xp.where(fault[..., None, None] == 0, result, math.nan)


def _lower_factor(matrix: Any) -> Any:
    return _unless_failed(*xp.linalg.cholesky_ex((matrix + matrix.mH) / 2))


def _lu_inverse(matrix: Any) -> Any:
    return _unless_failed(*xp.linalg.inv_ex(matrix))


def _solution(matrix: Any, right: Any) -> Any:
    return _lu_inverse(matrix) @ right


def _triangular_solution(lower: Any, right: Any) -> Any:
    return xp.linalg.solve_triangular(lower, right, upper=False)


def _extremes(value: Any) -> tuple[float, float]:
    """The least and the greatest entry, with which work can be saved; or NaN. No device and no trace is asked."""
    if xp.compiler.is_compiling() or xp.jit.is_tracing() or not value.is_cpu:
        return math.nan, math.nan
    value = xp.func.debug_unwrap(value).detach()
    if value.numel() < 2:
        return (value.item() if value.numel() else math.nan,) * 2
    least, greatest = xp.aminmax(value.view(xp.uint8) if value.dtype == xp.bool else value)
    return least.item(), greatest.item()


@xp.compiler.disable
def _repeated(step: Callable[..., Sequence[Any]], state: Sequence[Any], limit: int) -> Sequence[Any]:
    """Apply the step until the last part of the state is true throughout; or to the limit, where that is not seen."""
    for _ in range(limit):
        *_, done = state = step(*state)
        if _extremes(done)[0] == 1:
            break
    return state


def _seldom(step: Callable[..., Any], *given: Any) -> Any:
    """To skip the step would take a value from the device, or break the graph."""
    return step(*given)


class _Where(distributions.constraints.Constraint):
    """A support that no stock constraint states."""

    def __init__(self, holds: Callable[[Any], Any], is_discrete: bool, event_dim: int) -> None:
        self.holds, self.is_discrete, self.event_dim = holds, is_discrete, event_dim

    def check(self, value: Any) -> Any:
        return self.holds(value)


class _Stream:
    """Random numbers with the precision and the device of a tensor, from a generator, a seed or the global state."""

    def __init__(self, rng: Any, like: Any) -> None:
        self.rng = xp.Generator(like.device).manual_seed(rng) if isinstance(rng, int) else rng
        self.like, self.settings = like.real, {"dtype": like.real.dtype, "device": like.device}
        if self.rng is not None:
            self.settings["generator"] = self.rng

    def uniform(self, shape: Any) -> Any:
        """Never 0 or 1."""
        return xp.rand(shape, **self.settings).clamp_min(xp.finfo(self.like.dtype).eps / 4)

    def normal(self, shape: Any) -> Any:
        return xp.randn(shape, **self.settings)

    def spread(self, value: Any, shape: Any) -> Any:
        """An invalid argument would raise, or never end."""
        value = _number(self.like, value)
        return xp.where((value >= 0) & (value < math.inf), value, 0).expand(shape)

    def gamma(self, shape: Any, a: Any) -> Any:
        return xp._standard_gamma(self.spread(a, shape), self.rng)

    def poisson(self, shape: Any, mean: Any) -> Any:
        return xp.poisson(self.spread(mean, shape).detach(), self.rng)

    def binomial(self, shape: Any, n: Any, p: Any) -> Any:
        return xp.binomial(self.spread(n, shape).detach(), self.spread(p, shape).detach(), self.rng)
