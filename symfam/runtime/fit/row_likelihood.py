"""The log-likelihood of rows, with its gradient and Hessian: from derived formulas, or else by differences."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.arguments.checks import _unstack, _upper
from symfam.runtime.arguments.chunks import _patched
from symfam.runtime.fit.climbing import _Terrain
from symfam.runtime.fit.inverses import _quick_steps
from symfam.runtime.fit.pickling import _ThisModule
from symfam.runtime.fit.rows import _Design, _Records
from symfam.runtime.integrate.expectations import _no_statistics, _plus_kernel
from symfam.runtime.integrate.quadrature import _expectations, _Kernel
from symfam.runtime.precision.evaluation import _every
from symfam.runtime.sample.sampling import _off_the_ends

# Rows are taken in blocks that stay in the processor's cache.
_ROW_BLOCK = 8192
_FLOAT_NOISE = 2.5e-16
# The error of a quadrature is like that of rounding terms of this size.
_QUADRATURE_SIZE = 100
_MOST_FAR_TAILS = 40


class _Term(NamedTuple):
    """A logarithm, as a function of a point and then the family's arguments.

    `value` gives it, and the size of the terms that it is the sum of. `slopes`, if it was derived, gives those two,
    then the gradient in the parameters and the upper triangle of the Hessian.
    """

    value: Callable[..., Sequence[Any]]
    slopes: Callable[..., Sequence[Any]] | None = None


def _numerical(logarithm: Callable[..., Any]) -> _Term:
    return _Term(lambda *given: (found := logarithm(*given), 4 * abs(found)))


def _log_survival(law: Any, x: Any, *given: Any) -> Any:
    """From the law alone, which is quick, and NaN or -inf where only an integral of the density would tell."""
    p = law.tail(x, True, given)
    return _patched(np.log(p), p > 0.999, lambda x, *given: np.log1p(-law.tail(x, False, given)), x, *given)


def _far_log_survival(marginal: Any, x: Any, *given: Any) -> Any:
    """The same with integrals where it underflows, if they are few: at a wild member all would be needed, and each is slow."""
    doubtful = (found := _log_survival(marginal.law, x, *given)) < -500
    if np.count_nonzero(doubtful) > max(_MOST_FAR_TAILS, np.size(found) // 100):
        return np.where(doubtful, np.nan, found)
    return _patched(found, doubtful, lambda x, *given: marginal.tail(x, True, given, log=True), x, *given)


@lru_cache(maxsize=16)
def _triangle(width: int) -> tuple[Any, Any, Any]:
    """The row and column of each entry of an upper triangle, and the place in it of each entry of the matrix."""
    rows, columns = np.triu_indices(width)
    places = np.zeros((width, width), int)
    places[rows, columns] = places[columns, rows] = range(len(rows))
    return rows, columns, places


def _with_mass(value: Callable[..., Sequence[Any]], kernel: _Kernel) -> _Term:
    """Less the logarithm of the kernel's integral."""

    def normalized(*given: Any) -> Sequence[Any]:
        shift, rest = _expectations(kernel, _no_statistics, 0, given[len(kernel.ranges) :], limit=1e11)[:2]
        own, size = value(*given)
        return own - shift - rest, size + abs(shift) + _QUADRATURE_SIZE

    return _Term(normalized)


def _with_cumulants(term: _Term, slopes: Any, kernel: _Kernel, statistics: Any, natural: Any, count: int) -> _Term:
    """The slopes of a family, which take A and its two derivatives after `count` parameters and the constants."""

    def given_cumulants(*given: Any) -> Sequence[Any]:
        theta = given[len(kernel.ranges) :]
        eta = natural(*theta)
        at, order = (*eta, *theta[count:]), len(eta)
        shift, rest, mean, cov = _expectations(kernel, _plus_kernel(statistics), order, at, second=True, limit=1e11)
        value, size, *others = slopes(*given, shift + rest, *_unstack(mean, order, "mean"), *_upper(cov))
        return value, size + _QUADRATURE_SIZE, *others

    return term._replace(slopes=given_cumulants)


class _Part(NamedTuple):
    """The parameters at these `places` follow from the means of `statistics`, by `estimate(*mu, *held)`.

    With a `geometry`, eta is first found by Newton's method, and `estimate` takes that.
    """

    places: tuple[int, ...]
    statistics: Callable[..., Sequence[Any]]
    estimate: Callable[..., Sequence[Any]]
    geometry: Any = None

    def solved(self, mu: Sequence[Any], held: Sequence[Any], start: Sequence[Any]) -> Sequence[Any]:
        """For numbers or arrays; NaN where none is found."""
        if not self.geometry:
            return self.estimate(*mu, *held)
        eta, done = _quick_steps(self.geometry, mu, held, self.geometry.curve.calls[0](*start, *held))
        return self.estimate(*(eta if _every(done) else np.where(done, eta, np.nan)), *held)


class _Likelihood(NamedTuple):
    """All that fitting to rows needs to know of a model.

    Formulas take the family's arguments: the parameters and then the constants, in the order of `arrangement`.
    `terms` has the log-density and the log of the survival function, in quick forms and then in careful ones.
    `ends` gives those of the support, if there is one variable, and `inside` tests it if it moves.
    The `pieces` of the parameters' domain take the least and the greatest observations before the constants.
    If the normalizer is `integrated`, each member costs a quadrature; and so it does if its tails are `tabulated`.
    """

    design: _Design
    parameters: tuple[str, ...]
    arrangement: tuple[int, ...]
    allowed: Callable[..., Any]
    terms: tuple[tuple[_Term, _Term | None], ...]
    pieces: tuple[Any, ...]
    lattice: tuple[tuple[float, ...] | None, ...]
    ends: Callable[..., Sequence[Any]] | None = None
    inside: Callable[..., Any] | None = None
    bounding: tuple[int, ...] = ()
    part: _Part | None = None
    natural: Callable[..., Sequence[Any]] | None = None
    kinked: bool = False
    renormalized: bool = False
    integrated: bool = False
    tabulated: bool = False

    def arranged(self, theta: Sequence[Any], c: Sequence[Any]) -> list[Any]:
        values = (*theta, *c)
        return [values[place] for place in self.arrangement]

    def solved(self, records: _Records, theta: Sequence[Any]) -> Sequence[Any]:
        """The exponential part, as if the rows were exact. The other parameters may be rows of members."""
        assert self.part is not None
        given, count = self.arranged(theta, records.c), len(self.part.places)
        held = given[count:]
        statistics = self.part.statistics(*records.imputed(), *(c[:, None] if c.ndim else c for c in held))
        shares = records.weights / records.weights.sum()
        return self.part.solved([t @ shares for t in statistics], held, [value.flat[0] for value in given[:count]])

    def __reduce__(self) -> Any:
        return getattr, (_ThisModule(), "_LIKELIHOOD")


class _Group(NamedTuple):
    """Rows of one kind: values that are `exact`, beyond x, or between x and `upper`. An entry has a negative weight."""

    exact: bool
    weights: Any
    x: Sequence[Any]
    upper: Any
    c: Sequence[Any]


def _groups(records: _Records) -> Iterator[_Group]:
    x, upper, entry = records.x[0], records.upper, records.entry
    kinds: list[Any] = [("exact", slice(None))]
    if upper is not None:
        kinds = [("exact", upper == x), ("beyond", upper == np.inf), ("between", (x < upper) & (upper < np.inf))]
    for kind, rows in kinds if entry is None else [*kinds, ("entry", entry > -np.inf)]:
        chosen = records.at(rows)
        for start in range(0, len(chosen.weights), _ROW_BLOCK):
            block = chosen.at(slice(start, start + _ROW_BLOCK))
            weights, points = (-block.weights, [block.entry]) if kind == "entry" else (block.weights, block.x)
            yield _Group(kind == "exact", weights, points, block.upper if kind == "between" else None, block.c)


class _RowSums:
    """Sums over some rows. The `tier` chooses the quick forms or the careful ones."""

    def __init__(self, likelihood: _Likelihood, records: _Records) -> None:
        self.likelihood, self.records = likelihood, records

    @cached_property
    def groups(self) -> list[_Group]:
        return [*_groups(self.records)]

    def term(self, group: _Group, tier: int) -> Any:
        return self.likelihood.terms[tier][not group.exact]

    @np.errstate(all="ignore")
    def slopes(self, theta: Sequence[Any], tier: int) -> Any:
        """The sums of what `slopes` gives, over the rows whose term has it."""
        total: Any = 0.0
        for group in self.groups:
            if formula := self.term(group, tier).slopes:
                found, whole = self.by_row(group, formula, theta, tier), group.weights.sum()
                if self.likelihood.kinked:
                    found = _with_outer_products(found, len(theta), whole > 0)
                sums = np.array(
                    [part @ group.weights if type(part) is np.ndarray and part.ndim else part * whole for part in found]
                )
                sums[1] = abs(sums[1])
                total = total + sums
        return total

    @np.errstate(all="ignore")
    def heights(self, members: Any, tier: int, underived: bool = False) -> Any:
        """The log-likelihood and the size of its terms, for parameters by columns; NaN where it cannot be computed."""
        total = np.zeros((2, members.shape[1]))

        def add(group: _Group, start: int, stop: int) -> None:
            theta = members[:, start] if stop - start == 1 else members[:, start:stop, None]
            try:
                found = self.by_row(group, self.term(group, tier).value, [*theta], tier)
            except (ArithmeticError, ValueError, RuntimeError):  # Quadrature may refuse a wild member.
                if stop - start > 1:
                    add(group, start, middle := (start + stop) // 2)
                    return add(group, middle, stop)
                found = np.nan, np.nan
            for row, part, weights in zip(total, found, (group.weights, abs(group.weights)), strict=True):
                row[start:stop] += part @ weights if np.shape(part)[-1:] == weights.shape else (part * weights).sum(-1)

        for group in self.groups:
            step = max(1, 2 * _ROW_BLOCK // len(group.weights))
            for start in range(0, len(total[0]), step) if not (underived and self.term(group, tier).slopes) else ():
                add(group, start, min(start + step, len(total[0])))
        return total

    def by_row(self, group: _Group, formula: Any, theta: Sequence[Any], tier: int) -> Sequence[Any]:
        likelihood = self.likelihood
        given = likelihood.arranged(theta, group.c)
        holds = likelihood.allowed(*given)
        if group.exact:
            x = group.x
            if likelihood.inside:
                holds = holds & likelihood.inside(*x, *given)
            if tier and likelihood.bounding and likelihood.ends and not likelihood.design.discrete:
                x = [_off_the_ends(x[0], *map(np.asarray, likelihood.ends(*given)))]  # The end may be open.
            found = formula(*x, *given)
        else:
            found = self.beyond(formula, group.x[0], given)
            if group.upper is not None:
                found = _between(found, self.beyond(formula, group.upper, given), len(theta))
        return found if _every(holds) else [np.where(holds, found[0], -np.inf), *found[1:]]

    def beyond(self, formula: Any, x: Any, given: Sequence[Any]) -> Sequence[Any]:
        """The survival function's term, which before the support is 0 and past it -inf."""
        first, last = self.likelihood.ends(*given)  # type: ignore[misc]
        before, past = x < first if self.likelihood.design.discrete else x <= first, x >= last
        if _every(within := ~(before | past)):
            return formula(x, *given)
        middle = np.where(
            last < np.inf, np.where(first > -np.inf, first / 2 + last / 2, last - 1), np.fmax(first + 1, 0)
        )
        value, *others = formula(
            np.where(within, x, np.floor(middle) if self.likelihood.design.whole else middle), *given
        )
        return np.where(within, value, np.where(past, -np.inf, 0)), *(np.where(within, part, 0) for part in others)


def _between(low: Sequence[Any], high: Sequence[Any], width: int) -> Sequence[Any]:
    """The term of S(low) - S(high), from those of the two."""
    odds, gaps = 1 / np.expm1(low[0] - high[0]), [np.nan_to_num(a - b) for a, b in zip(low[2:], high[2:], strict=True)]
    value = low[0] + np.log(-np.expm1(high[0] - low[0]))
    slopes = [own + odds * gap for own, gap in zip(low[2:], gaps, strict=True)]
    for k, (i, j) in enumerate(zip(*_triangle(width)[:2], strict=True), width) if slopes else ():
        slopes[k] = slopes[k] - (odds * gaps[i]) * ((1 + odds) * gaps[j])
    return value, abs(value) + low[1] + np.nan_to_num(odds * (low[1] + high[1])), *slopes


def _with_outer_products(found: Sequence[Any], width: int, positive: bool) -> Sequence[Any]:
    """A kink holds curvature that no second derivative shows. The score's square has the same mean."""
    scores = [np.nan_to_num(score, posinf=0, neginf=0) for score in found[2 : 2 + width]]
    return *found[:2], *scores, *(-scores[i] * scores[j] for i, j in zip(*_triangle(width)[:2], strict=True))


class _Surface:
    """The mean log-likelihood of rows that weigh `count`. `ask(method, *arguments)` adds up their `_RowSums`."""

    # A difference is taken over a step that lowers the value by about so much: its truncation then equals its rounding.
    FALL = 1e-7

    def __init__(
        self, likelihood: _Likelihood, ask: Callable[..., Any], kinds: _Records, count: float, tier: int
    ) -> None:
        self.ask, self.count, self.tier, self.steps = ask, count, tier, np.zeros(len(likelihood.parameters))
        density, survival = likelihood.terms[tier]
        self.derived = bool(density.slopes and (kinds.is_complete or (survival and survival.slopes)))
        self.likelihood, self.kinked = likelihood, likelihood.kinked

    def heights(self, members: Any) -> Any:
        """Values, and their rounding errors."""
        values, sizes = self.ask("heights", members, self.tier) / self.count
        return values, _FLOAT_NOISE * sizes

    def at(self, theta: Sequence[Any], box: Sequence[Any]) -> _Terrain | None:
        width = len(theta)
        try:
            sums = self.ask("slopes", theta, self.tier) / self.count
        except (ArithmeticError, ValueError, RuntimeError):
            return None
        if not self.derived and np.isfinite(np.sum(sums)):
            sums = sums + (
                differences := self.differences(np.array(theta), *np.array([ends[:2] for ends in box], float).T)
            )
        if not np.isfinite(np.sum(sums)):
            return None
        blur = 0.0 if self.derived else _FLOAT_NOISE * differences[1] / self.FALL
        return _Terrain(
            sums[0], _FLOAT_NOISE * sums[1], sums[2 : 2 + width], -sums[2 + width :][_triangle(width)[2]], blur
        )

    def differences(self, theta: Any, low: Any, high: Any) -> Any:
        """What `slopes` would give for the other rows. Beside a bound, the differences are taken a step inside."""
        width, unit, (rows, columns, places) = len(theta), np.eye(len(theta)), _triangle(len(theta))
        room = np.minimum(theta - low, high - theta)
        room = np.where(room > 0, room, np.where(high > low, high - low, np.inf))
        longest, free = np.minimum(3e-3 * room, 1e3 * (1 + abs(theta))), high > low
        apart = rows != columns
        offsets = np.hstack([unit, unit[:, rows[apart]] + unit[:, columns[apart]]])
        for _ in range(5):
            steps = np.minimum(np.where(self.steps > 0, self.steps, 1e-4 * np.minimum(room, 1 + abs(theta))), longest)
            center = np.clip(theta, low + steps * free, high - steps * free)
            steps = (center + np.maximum(steps, 64 * np.spacing(abs(center)))) - center
            moves = offsets * (steps * free)[:, None]
            members = np.hstack([theta[:, None], center[:, None], center[:, None] + moves, center[:, None] - moves])
            values, sizes = self.ask("heights", members, self.tier, True) / self.count
            if not np.isfinite(values[0]):
                return np.full(2 + width + len(rows), np.nan)
            ahead, behind = (values[2:] - values[1]).reshape(2, -1)
            # Far from the top, a steep slope shortens the step too.
            falls = (abs(ahead + behind) + 10 * ((ahead - behind) / 2) ** 2)[:width]
            wanted = np.clip(np.nan_to_num(np.sqrt(self.FALL / falls), nan=1e-2), 1e-3, 1e3)
            self.steps = np.minimum(steps * wanted, longest)
            if np.all(~free | (abs(np.log(self.steps / steps)) < 1.5)):
                break
        bends, second = ahead + behind, np.empty(len(rows))
        second[~apart], second[apart] = bends[:width], (bends[width:] - bends[rows[apart]] - bends[columns[apart]]) / 2
        second /= steps[rows] * steps[columns]
        gradient = (ahead - behind)[:width] / (2 * steps) + second[places] @ (theta - center)
        return np.concatenate([[values[0], sizes[0]], gradient, second])
