"""JAX."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as xp
from jax import lax
from jax.scipy import special

_frozen = lax.stop_gradient
gammaln = special.gammaln
_taken_along = xp.take_along_axis
_lu_inverse = xp.linalg.inv
_solution = xp.linalg.solve


def _absolute(value: Any) -> Any:
    """Its slope at zero is 0, as in PyTorch, so that the kinks of |z| and |-z| cancel."""
    return value * xp.sign(value)


def _arrays(*values: Any) -> list[Any]:
    """The values in one type of float, which is the widest among those that have one. A complex one stays so."""
    arrays = [xp.asarray(value) for value in values]
    real = xp.finfo(xp.result_type(float, *arrays)).dtype
    return [array.astype(xp.result_type(real, complex) if _is_complex(array) else real) for array in arrays]


def _is_complex(value: Any) -> bool:
    return xp.iscomplexobj(value)


def _number(like: Any, value: Any) -> Any:
    """A real constant with the precision of an array."""
    return xp.asarray(value, like.real.dtype)


def _arange(like: Any, count: int) -> Any:
    return xp.arange(count, dtype=like.real.dtype)


def _indices(whole: Any) -> Any:
    return whole.astype(int)


def _sorted(values: Any) -> Any:
    return xp.sort(values, 0)


def _lower_factor(matrix: Any) -> Any:
    return xp.linalg.cholesky(matrix)


def _triangular_solution(lower: Any, right: Any) -> Any:
    batch = xp.broadcast_shapes(lower.shape[:-2], right.shape[:-2])
    lower, right = (xp.broadcast_to(matrix, batch + matrix.shape[-2:]) for matrix in (lower, right))
    return lax.linalg.triangular_solve(lower, right, left_side=True, lower=True)


def _extremes(value: Any) -> tuple[float, float]:
    """The least and the greatest entry, if they are known. A trace knows no values."""
    return xp.nan, xp.nan


def _repeated(step: Callable[..., Sequence[Any]], state: Sequence[Any], limit: int) -> Sequence[Any]:
    """Apply the step until the last part of the state is true throughout."""
    return lax.while_loop(
        lambda at: (at[0] < limit) & ~at[-1].all(), lambda at: (at[0] + 1, *step(*at[1:])), (0, *state)
    )[1:]


@partial(jax.jit, static_argnums=(0, 1))
def _seldom(step: Callable[..., Any], formula: Callable[..., Any], holds: Any, like: Any, *given: Any) -> Any:
    """A step that gives zero where the condition fails, and so need not be taken if it fails throughout."""
    return lax.cond(holds.any(), lambda: step(formula, holds, like, *given), lambda: xp.zeros_like(like))


class _Stream:
    """Random numbers with the precision of an array, from a key or a seed."""

    def __init__(self, rng: Any, like: Any) -> None:
        if rng is None:
            raise ValueError("rng must be a JAX key, such as jax.random.key(0)")
        self.key, self.like = jax.random.key(rng) if isinstance(rng, int) else rng, like.real

    def split(self) -> Any:
        self.key, key = jax.random.split(self.key)
        return key

    def uniform(self, shape: Any) -> Any:
        """Never 0 or 1."""
        return jax.random.uniform(self.split(), shape, self.like.dtype, xp.finfo(self.like.dtype).eps / 4)

    def normal(self, shape: Any) -> Any:
        return jax.random.normal(self.split(), shape, self.like.dtype)

    def gamma(self, shape: Any, a: Any) -> Any:
        return jax.random.gamma(self.split(), a, shape, self.like.dtype)

    def poisson(self, shape: Any, mean: Any) -> Any:
        return jax.random.poisson(self.split(), mean, shape).astype(self.like.dtype)

    def binomial(self, shape: Any, n: Any, p: Any) -> Any:
        return jax.random.binomial(self.split(), n, p, shape, self.like.dtype)
