"""Taylor coefficients by arithmetic on truncated series, which takes a bounded number of steps."""

from dataclasses import dataclass
from functools import reduce

import sympy as sp

# So many more terms are carried than are asked for, since the first ones cancel at a removable singularity.
_SPARE = 8
# Weights that grow past this, as powers of a sum do, would take minutes to multiply out.
_MOST_TERMS = 24
_LOG_OF_STEP = sp.Dummy("log_of_step", real=True)


class _NoSeries(Exception):
    pass


@dataclass(frozen=True)
class _Taylor:
    """The known coefficients, of the powers from `start` on."""

    start: int
    weights: list[sp.Expr]

    @property
    def end(self) -> int:
        return self.start + len(self.weights)

    def at(self, power: int) -> sp.Expr:
        return self.weights[power - self.start] if power >= self.start else sp.S.Zero

    def __add__(self, other: "_Taylor") -> "_Taylor":
        start = min(self.start, other.start)
        return _trimmed(start, [self.at(k) + other.at(k) for k in range(start, min(self.end, other.end))])

    def __mul__(self, other: "_Taylor") -> "_Taylor":
        a, b = self.weights, other.weights
        products = (sp.Add(*(a[j] * b[k - j] for j in range(k + 1))) for k in range(min(len(a), len(b))))
        return _trimmed(self.start + other.start, [*products])

    def __pow__(self, power: sp.Expr) -> "_Taylor":
        """Euler's recurrence."""
        if self.start and not power.is_Integer:
            raise _NoSeries
        a, found = self.weights, [self.weights[0] ** power]
        for k in range(1, len(a)):
            found.append(
                _expanded(sp.Add(*((power * j - k + j) * a[j] * found[k - j] for j in range(1, k + 1))) / (k * a[0]))
            )
        return _Taylor(int(self.start * power), found)


def _expanded(weight: sp.Expr) -> sp.Expr:
    if len(sp.Add.make_args(found := sp.expand(weight))) > _MOST_TERMS:
        raise _NoSeries
    return found


def _trimmed(start: int, weights: list[sp.Expr]) -> _Taylor:
    weights = [*map(_expanded, weights)]
    if (zeros := next((k for k, weight in enumerate(weights) if weight != 0), None)) is None:
        raise _NoSeries
    return _Taylor(start + zeros, weights[zeros:])


def _of(expr: sp.Expr, step: sp.Symbol, length: int) -> _Taylor:
    if expr == step or not expr.has(step):
        return _Taylor(int(expr == step), [expr.subs(step, 1), *[sp.S.Zero] * length])
    if expr.is_Add or expr.is_Mul:
        return reduce(_Taylor.__add__ if expr.is_Add else _Taylor.__mul__, (_of(a, step, length) for a in expr.args))
    if expr.is_Pow:
        if expr.exp.has(step):
            return _of(sp.exp(expr.exp * sp.log(expr.base), evaluate=False), step, length)
        return _of(expr.base, step, length) ** expr.exp
    if not isinstance(expr, sp.Function) or len(expr.args) > 1 or isinstance(expr, sp.Abs | sp.sign | sp.floor):
        raise _NoSeries
    inner, shift = _of(expr.args[0], step, length), sp.S.Zero
    if isinstance(expr, sp.log):
        inner, shift = _Taylor(0, inner.weights), inner.start * _LOG_OF_STEP
    if inner.start < 0:
        raise _NoSeries
    # The sum of f's derivatives at the constant term, times the powers of the rest.
    point, z = inner.at(0), sp.Dummy(real=True)
    rest = _trimmed(1, [inner.at(k) for k in range(1, inner.end)])
    derivative, power, weights = expr.func(z), rest, [expr.func(point) + shift, *[sp.S.Zero] * (inner.end - 1)]
    for order in range(1, inner.end):
        derivative = sp.cancel(derivative.diff(z)) / order
        if (slope := derivative.subs(z, point)).has(sp.zoo, sp.nan, sp.oo):
            raise _NoSeries
        for k in range(power.start, inner.end):
            weights[k] += slope * power.at(k)
        power *= rest
    return _trimmed(0, weights)


def coefficients(expr: sp.Expr, step: sp.Symbol, count: int) -> list[sp.Expr]:
    """Those of the first powers of `step`; or none, if no such series about zero is found."""
    try:
        series = _of(expr, step, count + _SPARE)
    except _NoSeries:
        return []
    found = [series.at(k) for k in range(min(count, series.end))]
    return [] if series.start < 0 or sp.Tuple(*found).has(_LOG_OF_STEP, sp.I, sp.zoo, sp.nan, sp.oo) else found
