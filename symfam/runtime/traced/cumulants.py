"""A, and the moments under a member, by quadrature."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from symfam.runtime.frameworks.on_jax import _frozen, _number, xp
from symfam.runtime.traced.arrays import _log_total
from symfam.runtime.traced.digits import _with_digits
from symfam.runtime.traced.functions import _if_sound, _is_single, exp, log, log1p, where
from symfam.runtime.traced.quadrature import _if_finite, _Range, _RangeFormula, _Rule, _rule

# With logarithms of these sizes, the slope of an entropy or a variance has three digits in float32; and hardly two.
_ROUGH = 200
_TOO_ROUGH = 4000
# Likewise for the probabilities of the nodes themselves.
_NOISY = 1e4
_TOO_NOISY = 1e5


class _OnNodes(NamedTuple):
    """A member on the nodes of a rule: A, the probabilities, the log-density, T about its `centre`, and the
    greatest logarithm of a term.
    """

    rule: _Rule
    A: Any
    p: Any
    log_f: Any
    centre: list[Any]
    T: list[Any]
    top: Any

    def mean(self, values: Any) -> Any:
        """NaN where the rule has not converged for it, as when it is infinite."""
        terms = self.p * where(self.p > 0, values, 0)
        return _if_sound(self.rule.is_sound(terms), terms.sum(0))

    def place(self, index: int) -> Any:
        """The mean of a variable. It is summed about itself, or its slope would carry the rounding of its size."""
        x = where(self.p > 0, self.rule.x[index], 0)
        centre = _frozen(self.mean(x))
        return centre + (self.p * (x - centre)).sum(0)

    def covariances(self, columns: Sequence[Any]) -> list[Any]:
        """The upper triangle, by rows."""
        gaps = [column - (self.p * column).sum(0) for column in columns]
        return [self.mean(a * b) for i, a in enumerate(gaps) for b in gaps[i:]]

    def means_of_T(self) -> list[Any]:
        return [centre + self.mean(t) for centre, t in zip(self.centre, self.T, strict=True)]

    def standardized(self, order: int) -> Any:
        gap = self.rule.x[0] - self.mean(self.rule.x[0])
        return self.mean((gap / self.mean(gap * gap) ** 0.5) ** order)


class _Integrand(NamedTuple):
    """`terms(*x, *c)` gives T and then log h, and `ranges[j](*c, *x[:j])` the range of variable j.

    A member's own kernel is one of order 0, whose constants begin with so many `parameters`, which no range takes.
    `shift(*c)` gives the multiples of T that belong to log h, but are added to eta, so that the two cancel exactly.
    """

    terms: Callable[..., Sequence[Any]]
    ranges: tuple[_RangeFormula, ...]
    order: int
    parameters: int = 0
    shift: Callable[..., Sequence[Any]] | None = None

    def spans(self, c: Sequence[Any]) -> list[Callable[..., _Range]]:
        return [partial(span.__call__, *c[self.parameters :]) for span in self.ranges]

    def at(self, *values: Any, power: int = 0) -> _OnNodes:
        """The member with this eta and these constants. Its rule reaches far enough for that power of x too."""
        eta, c = values[: self.order], values[self.order :]
        if self.shift:
            eta = tuple(e + more for e, more in zip(eta, self.shift(*c), strict=True))
        fixed = [_frozen(value) for value in (*eta, *c)]

        def heights(*x: Any) -> list[Any]:
            *T, log_h = self.terms(*x, *fixed[self.order :])
            logs = log_h + sum(e * t for e, t in zip(fixed, T, strict=False))
            return [logs, logs + power * log1p(sum(map(abs, x)))] if power else [logs]

        rule = _rule(heights, self.spans(c), xp.zeros_like(sum(fixed)))
        *T, log_h = rule.values(lambda *x: self.terms(*x, *c))
        base = rule.log_w + log_h
        rough = _frozen(base + sum(e * t for e, t in zip(eta, T, strict=True)))
        live = rough - xp.amax(rough, 0) > -math.inf
        if len(self.ranges) == 1 and not (self.ranges[0].listed or self.ranges[0].kind.discrete):
            rule = rule._replace(risk=rule.risk | _is_before_overflow(_frozen(rule.x[0]), live))
        weights = exp(rough - _log_total(rough))
        # About its mean, a statistic keeps the digits of its variance.
        T = [where(live, t, 0) for t in T]
        centre = [_frozen((weights * t).sum(0) / weights.sum(0)) for t in T]
        T = [t - m for t, m in zip(T, centre, strict=True)]
        exponent = sum(e * t for e, t in zip(eta, T, strict=True))
        # The top stays apart from the rest of A. The rounding of their sum would scale every probability.
        top = _frozen(xp.amax(where(live, base + exponent, -math.inf), 0))
        log_f = where(live, log_h + exponent - top, -math.inf)
        terms = exp(log_f + rule.log_w)
        mass = _if_sound(rule.is_sound(terms), terms.sum(0))
        p, A = terms / mass, top + log(mass) + sum(e * m for e, m in zip(eta, centre, strict=True))
        if power and rule.swings:  # Listed outcomes have no tail.
            p = where(p < float(xp.finfo(p.dtype).tiny), 0, p)  # So far out, a power of x may overflow.
            rule = rule._replace(risk=rule.risk | _is_last_in_range(_frozen(p)))
        return _OnNodes(rule, A, p, log_f - log(mass), centre, T, top)

    def read(self, result: Callable[..., Any], theta: Sequence[Any], *x: Any, power: int = 0) -> Any:
        """`result(member, *x, *theta)`, unless float32 cannot hold the differences of the kernel's logarithms.

        Their noise is an absolute error in a log-density, of `power` 0, which a large one can bear. In a mean it is a
        small part of the spread, and so spoils only the slope. The slope of a higher moment nearly cancels.
        """
        member = self.at(*theta, power=power)
        value = result(member, *x, *theta)
        if not _is_single(member.p) or any(span.listed for span in self.ranges):  # Those would not match in float64.
            return value
        size = where(xp.amax(member.p, 0) == 1, 0, abs(member.top))  # Noise cannot move a sure outcome.
        count = len(theta)

        def again(*wide: Any) -> Any:
            return self.read(result, wide[:count], *wide[count:], power=power)

        if power == 1:
            return _with_digits(again, theta, value, size > _NOISY, slope_lost=size > _TOO_NOISY)
        if power:
            return _with_digits(again, theta, value, size > _ROUGH, size > _TOO_NOISY, size > _TOO_ROUGH)
        return _with_digits(again, (*theta, *x), value, size > _NOISY, size > _TOO_NOISY + 1e3 * abs(_frozen(value)))

    def entropy(self, *values: Any) -> Any:
        """Its slope is a covariance that nearly cancels in a narrow law, and then needs more digits than float32."""
        member = self.at(*values)
        value = -member.mean(member.log_f)
        if not _is_single(value):
            return value
        p, x = _frozen(member.p), _frozen(member.rule.x[0])
        mean = (p * x).sum(0)
        variance = (p * (x - mean) ** 2).sum(0)
        # Both the logarithms and the places of the nodes are rounded. A few counts are exact.
        size = abs(member.top) + where(variance > 100, mean * mean / variance, 0) / 30
        size = where(xp.amax(p, 0) == 1, 0, size)  # A sure outcome has no slope to lose.
        return _with_digits(self.entropy, values, value, size > _ROUGH, slope_lost=size > _TOO_ROUGH)

    def divergence(self, *values: Any) -> Any:
        """KL between the members with two etas, which the constants follow."""
        first, second, c = values[: self.order], values[self.order : 2 * self.order], values[2 * self.order :]
        p, q = self.at(*first, *c), self.at(*second, *c)
        return q.A - p.A - sum((b - a) * m for a, b, m in zip(first, second, p.means_of_T(), strict=True))


def _is_last_in_range(p: Any) -> Any:
    """The nodes of a tail beyond which the kernel leaves the range of floats. A moment may not have ended there."""
    return (p < float(xp.finfo(p.dtype).eps) ** 2) & ((xp.roll(p, 1, 0) == 0) | (xp.roll(p, -1, 0) == 0))


def _is_before_overflow(x: Any, live: Any) -> Any:
    """The far nodes beyond which a power of x overflows inside the kernel, and so cuts off a heavy tail."""
    return (abs(x) > float(xp.finfo(x.dtype).max) ** 0.125) & ~(xp.roll(live, 1, 0) & xp.roll(live, -1, 0))


def _unless_divergent(divergent: Any, moment: Any) -> Any:
    """A rule cannot tell an infinite moment from one that it has not reached, but a formula can."""
    return where(divergent == 0, moment, divergent)


def mean_over_counts(terms: Callable[..., Any], least: Any, most: Any, *given: Any) -> Any:
    """The mean of g(k) for each entry's count k, where terms(k, *given) is g and the logarithm of the probability."""
    like = next(value for value in given if not isinstance(value, int))
    zero = xp.zeros_like(_frozen(sum(terms(_number(like, least), *given))))
    span = _Range(least, _if_finite(most), discrete=True)
    rule = _rule(lambda k: [terms(k, *given)[1]], [lambda: span], zero)
    values, logs = terms(rule.x[0], *given)
    p = exp(logs + rule.log_w)
    return _if_sound(rule.is_sound(p), (p * values).sum(0) / p.sum(0))
