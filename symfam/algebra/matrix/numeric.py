"""Values of array expressions in floating point, for the checks. It shares nothing with generated code.

Every value, a scalar too, has a row axis and a column axis after those of the batch.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import lru_cache, partial, reduce
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from symfam.algebra.matrix import conditions, nodes, special
from symfam.errors import Undecided

Values = Mapping[sp.Symbol, Any]
_AXES = (-2, -1)


def evaluate(expr: sp.Basic, values: Values) -> np.ndarray:
    """NaN where a real function has no real value."""
    known: dict[sp.Basic, np.ndarray] = {symbol: np.atleast_2d(value) for symbol, value in values.items()}

    def value_of(node: sp.Basic) -> np.ndarray:
        if node not in known:
            known[node] = np.atleast_2d(_computed(node, value_of))
        return known[node]

    with np.errstate(all="ignore"):
        return value_of(expr)


def scalar(expr: sp.Basic, values: Values) -> np.ndarray:
    """The values of a real scalar, or of a statement, without the two axes."""
    return _real(evaluate(expr, values))[..., 0, 0]


def log_and_sign(expr: sp.Expr, values: Values) -> tuple[np.ndarray, np.ndarray]:
    """log|expr| and its sign, which is NaN where it is not real. A product of huge and tiny factors stays finite."""

    def parts(node: sp.Expr) -> tuple[Any, Any]:
        """The sign of a complex factor is its phase, which another factor may cancel."""
        if node.is_Rational and node != 0:
            return np.full((1, 1), math.log(abs(node.p)) - math.log(node.q)), np.full((1, 1), float(sp.sign(node)))
        if node.is_Mul:
            logs, signs = zip(*map(parts, node.args), strict=True)
            return sum(logs), math.prod(signs)
        if isinstance(node, nodes.Prod):
            log, sign = np.broadcast_arrays(*parts(node.args[0]))
            return log.sum(_AXES, keepdims=True), sign.prod(_AXES, keepdims=True)
        if node.is_Pow or isinstance(node, sp.exp):
            base, exponent = node.args if node.is_Pow else (sp.E, node.args[0])
            (log, sign), power = parts(base), _if_real(evaluate(exponent, values))
            sign = _real(sign).round() if np.isrealobj(_if_real(sign)) else sign
            if np.iscomplexobj(sign) or np.iscomplexobj(power):
                whole = np.where(power == 0, 0, power * (log + 1j * np.angle(sign)))
                return whole.real, np.exp(1j * whole.imag)
            return np.where(power == 0, 0, power * log), np.where(np.isnan(power), np.nan, sign**power)
        if isinstance(node, sp.gamma | sp.factorial):
            argument = _real(evaluate(node.args[0], values)) + isinstance(node, sp.factorial)
            return _scipy("gammaln")(argument), _scipy("gammasgn")(argument)
        value = _if_real(evaluate(node, values))
        return np.log(abs(value)), np.sign(value)

    with np.errstate(all="ignore"):
        log, sign = np.broadcast_arrays(*parts(expr))
    return log[..., 0, 0], np.sign(_real(sign))[..., 0, 0]


def size(expr: sp.Expr, values: Values) -> int:
    return round(float(scalar(sp.S(expr), values).flat[0]))


def _real(value: np.ndarray) -> np.ndarray:
    if not np.iscomplexobj(value):
        return value
    return np.where(abs(value.imag) <= 1e-9 * (1 + abs(value.real)), value.real, np.nan)


def _computed(node: sp.Basic, value_of: Callable[[sp.Basic], np.ndarray]) -> Any:
    if node.is_Atom:
        return bool(node) if node in (sp.true, sp.false) else float(node) if node.is_extended_real else complex(node)
    if isinstance(node, sp.Piecewise):
        return np.select([value_of(c) for _, c in node.args], [value_of(v) for v, _ in node.args], np.nan)
    if isinstance(node, sp.log) and node.args[0].is_Integer and node.args[0] > 0:
        return math.log(node.args[0].p)
    if isinstance(node, sp.log) and isinstance(node.args[0], sp.gamma):
        return _scipy("gammaln")(_real(value_of(node.args[0].args[0])))
    if isinstance(node, sp.hyper):
        parts = (_real(value_of(part)) for part in (*node.ap, *node.bq, node.argument))
        return np.vectorize(partial(_hypergeometric, len(node.ap)), otypes=[float])(*parts)
    if isinstance(node, nodes.LogIntegral):
        raise Undecided(nodes.LogIntegral.refusal)
    args = [value_of(arg) for arg in node.args]
    if isinstance(node, nodes.Fixed):
        return _FIXED[type(node)](*(round(arg.flat[0]) for arg in args))
    if type(node) in _OPERATIONS:
        return _OPERATIONS[type(node)](*args)
    if node.is_Pow:
        return (args[0] if node.exp.is_Integer else _if_real(args[0])) ** args[1]
    return _function(node.func, len(args))(*map(_if_real, args))


def _hypergeometric(count: int, *values: float) -> float:
    """The first so many values are the upper parameters, and the last is the argument."""
    try:
        value = mpmath.hyper(values[:count], values[count:-1], values[-1]) if np.isfinite(values).all() else np.nan
    except (ArithmeticError, ValueError, mpmath.libmp.NoConvergence):
        return np.nan
    return float(value) if mpmath.im(value) == 0 else np.nan


def _if_real(value: np.ndarray) -> np.ndarray:
    """Rounding leaves an imaginary part on z* P z."""
    real = _real(value)
    return real if np.array_equal(np.isnan(real), np.isnan(value)) else value


@lru_cache(maxsize=256)
def _function(function: type, count: int) -> Callable[..., Any]:
    args = sp.symbols(f"a:{count}", real=function is not sp.Abs or None)
    call = function(*args)
    fast = sp.lambdify(args, call, modules=["scipy", "numpy"])

    def slow(*values: float) -> float:
        value = call.xreplace(dict(zip(args, map(sp.Float, values), strict=True))).evalf(17)
        return float(value) if value.is_real else np.nan

    def either(*values: np.ndarray) -> Any:
        try:
            return fast(*values)
        except (NameError, TypeError):
            if np.broadcast(*values).size > 2000:
                raise Undecided(f"{function} cannot be evaluated fast enough to check a result on arrays.") from None
            return np.vectorize(slow, otypes=[float])(*values)

    return either


def _on_finite(function: Callable[[np.ndarray], np.ndarray], matrix: np.ndarray) -> np.ndarray:
    """LAPACK refuses a whole batch for the sake of one singular matrix."""
    usable = np.isfinite(matrix).all(_AXES, keepdims=True)
    usable &= (np.linalg.det(np.where(usable, matrix, 0)) != 0)[..., None, None]
    return np.where(usable, function(np.where(usable, matrix, np.eye(matrix.shape[-1]))), np.nan)


def _all(truth: np.ndarray) -> Any:
    return truth.all(_AXES, keepdims=True)


def _kron(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    product = a[..., :, None, :, None] * b[..., None, :, None, :]
    return product.reshape(*product.shape[:-4], a.shape[-2] * b.shape[-2], -1)


def _precise(function: Any) -> Callable[..., np.ndarray]:
    def one(*args: float) -> float:
        try:
            value = function.precise(*map(mpmath.mpf, args))
        except ValueError:
            return np.nan
        return float(value) if mpmath.im(value) == 0 else np.nan

    return lambda *args: np.vectorize(one, otypes=[float])(*map(_real, args))


def _scipy(name: str) -> Any:
    import scipy.special

    return getattr(scipy.special, name)


def _halves(a: np.ndarray, d: np.ndarray) -> list[np.ndarray]:
    return [np.where(a > (d - 1) / 2, a - j / 2, np.nan) for j in range(round(d.flat[0]))]


_FIXED: dict[type, Callable[..., np.ndarray]] = {
    nodes.Ones: lambda rows, columns: np.ones((rows, columns)),
    nodes.Eye: np.eye,
    nodes.Triangle: np.tri,
    nodes.Window: np.eye,
}
_OPERATIONS: dict[type, Callable[..., Any]] = {
    sp.Add: lambda *args: reduce(np.add, args),
    sp.Mul: lambda *args: reduce(np.multiply, args),
    sp.And: lambda *args: reduce(np.logical_and, args),
    sp.Or: lambda *args: reduce(np.logical_or, args),
    sp.conjugate: np.conj,
    sp.KroneckerDelta: lambda a, b: 1.0 * (a == b),
    sp.Heaviside: np.heaviside,
    sp.exp: np.exp,
    sp.log: lambda a: np.log(_if_real(a)),
    sp.loggamma: lambda a: _scipy("gammaln")(a),
    sp.factorial: lambda a: _scipy("gamma")(a + 1),
    sp.binomial: lambda n, k: _scipy("binom")(n, k),
    sp.polygamma: lambda k, a: _scipy("polygamma")(round(k.flat[0]), a),
    nodes.Dot: lambda *args: reduce(np.matmul, args),
    nodes.Hadamard: lambda *args: reduce(np.multiply, args),
    nodes.Transposed: lambda a: a.mT,
    nodes.Total: lambda a: a.sum(_AXES, keepdims=True),
    nodes.Prod: lambda a: a.prod(_AXES, keepdims=True),
    nodes.Trace: lambda a: np.trace(a, 0, *_AXES)[..., None, None],
    nodes.Inv: lambda a: _on_finite(np.linalg.inv, a),
    nodes.Det: lambda a: np.linalg.det(a)[..., None, None],
    nodes.LogDet: lambda a: np.linalg.slogdet(a)[1][..., None, None],
    nodes.Diag: lambda a: a * np.eye(a.shape[-2]),
    nodes.Diagonal: lambda a: np.diagonal(a, 0, *_AXES)[..., None],
    nodes.Vec: lambda a: a.reshape(*a.shape[:-2], -1, 1),
    nodes.Kron: _kron,
    conditions.Above: lambda a, b: _all(_real(a) > _real(b)),
    conditions.AtLeast: lambda a, b: _all(_real(a) >= _real(b)),
    conditions.Equals: lambda a, b: _all(abs(a - b) < 1e-9),
    conditions.Mirrored: lambda a: _all(abs(a - a.mT) < 1e-9),
    conditions.Whole: lambda a: _all(a == np.round(a)),
    conditions.Among: lambda a, *members: _all(reduce(np.logical_or, (a == member for member in members))),
    conditions.Definite: lambda a: _all(_on_finite(lambda m: np.linalg.eigvalsh(m)[..., None], a) > 0),
    special.multigammaln: lambda a, d: d * (d - 1) / 4 * np.log(np.pi) + sum(map(_scipy("gammaln"), _halves(a, d))),
    special.multipolygamma: lambda k, a, d: sum(_OPERATIONS[sp.polygamma](k, half) for half in _halves(a, d)),
    special.multigamma: lambda a, d: np.exp(_OPERATIONS[special.multigammaln](a, d)),
    special.log_bessel: _precise(special.log_bessel),
    special.bessel_ratio: _precise(special.bessel_ratio),
}
