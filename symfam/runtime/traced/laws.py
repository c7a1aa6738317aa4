"""Standard laws. Each has `draw(rng, shape, *arguments)`, and a continuous draw is differentiable in the arguments."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from symfam.runtime.frameworks.on_jax import _frozen, _number, _Stream, xp
from symfam.runtime.traced.arguments import _Given
from symfam.runtime.traced.functions import exp, expit, floor, log, log1p, sqrt, where
from symfam.runtime.traced.quadrature import _if_finite, _within


def _log_gammas(rng: _Stream, shape: Any, a: Any) -> Any:
    """Logarithms of gamma draws, which for a small shape would themselves underflow."""
    return log(rng.gamma(shape, a + 1)) + log(rng.uniform(shape)) / a


def _positive(value: Any) -> Any:
    tiny = float(xp.finfo(value.dtype).tiny)
    return where(value < tiny, tiny, value)


class _NormalLaw:
    @staticmethod
    def draw(rng: _Stream, shape: Any, mean: Any, sd: Any) -> Any:
        return mean + sd * rng.normal(shape)


class _ExponentialLaw:
    @staticmethod
    def draw(rng: _Stream, shape: Any, rate: Any) -> Any:
        return log1p(-rng.uniform(shape)) * (-1 / rate)


class _GammaLaw:
    @staticmethod
    def draw(rng: _Stream, shape: Any, a: Any, rate: Any) -> Any:
        return _positive(rng.gamma(shape, a) / rate)


class _LaplaceLaw:
    @staticmethod
    def draw(rng: _Stream, shape: Any, rate: Any) -> Any:
        return _ExponentialLaw.draw(rng, shape, rate) * where(rng.uniform(shape) < 0.5, -1, 1)


class _BetaLaw:
    @staticmethod
    def draw(rng: _Stream, shape: Any, a: Any, b: Any) -> Any:
        u = _positive(expit(_log_gammas(rng, shape, a) - _log_gammas(rng, shape, b)))
        return where(u < 1, u, 1 - float(xp.finfo(u.dtype).eps))


class _BetaPrimeLaw:
    @staticmethod
    def draw(rng: _Stream, shape: Any, a: Any, b: Any) -> Any:
        return _positive(exp(_log_gammas(rng, shape, a) - _log_gammas(rng, shape, b)))


class _PoissonLaw:
    @staticmethod
    def draw(rng: _Stream, shape: Any, mean: Any) -> Any:
        """The frameworks' own lose their accuracy at large means, where three cumulants do (Cornish-Fisher)."""
        mean, z = _frozen(_number(rng.like, mean)), rng.normal(shape)
        return where(
            mean < 1e4,
            rng.poisson(shape, where(mean < 1e4, mean, 0)),
            xp.round(mean + sqrt(mean) * z + (z * z - 1) / 6),
        )


class _BinomialLaw:
    @staticmethod
    def draw(rng: _Stream, shape: Any, n: Any, p: Any, rest: Any) -> Any:
        return rng.binomial(shape, _frozen(_number(rng.like, n)), _frozen(p))


class _NegativeBinomialLaw:
    @staticmethod
    def draw(rng: _Stream, shape: Any, r: Any, p: Any, rest: Any) -> Any:
        return _PoissonLaw.draw(rng, shape, rng.gamma(shape, r) * (p / rest))


class _GeometricLaw:
    @staticmethod
    def draw(rng: _Stream, shape: Any, rate: Any) -> Any:
        return _frozen(floor(_ExponentialLaw.draw(rng, shape, rate)))


class _Standard(NamedTuple):
    """A map of a standard law. The formulas take the given values last. Draws are kept off the `ends`."""

    law: Any
    arguments: Callable[..., Sequence[Any]]
    from_standard: Callable[..., Any] | None = None
    ends: Any = None

    def draw(self, rng: _Stream, shape: Any, given: Sequence[Any]) -> Any:
        u = self.law.draw(rng, shape, *self.arguments(*given))
        x = self.from_standard(u, *given) if self.from_standard else u
        return (
            _within(x, *(None if _if_finite(end) is None else _number(x, end) for end in self.ends(*given)))
            if self.ends
            else x
        )


def _sample(draws: Callable[..., Any], valid: Any, at: _Given, size: Any, rng: Any, *ranks: int) -> Any:
    shape = at.batch if size is None else (size,) if isinstance(size, int) else tuple(size)
    if len(shape) < len(at.batch) or any(b not in (1, s) for b, s in zip(at.batch[::-1], shape[::-1], strict=False)):
        raise ValueError(f"size must be a count or a shape to which the parameters broadcast, not {size!r}")
    found = at._replace(batch=shape).results(valid, draws(at.values, shape, _Stream(rng, at.like)), *ranks)
    return found if len(found) > 1 else found[0]
