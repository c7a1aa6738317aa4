"""The mass of a kernel, and the mean and covariance of statistics under it, by nested adaptive quadrature."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.integrate.panels import _NODE_COUNT, _PANEL_TOLERANCE, _pieces, _refined, _rule, _sliver_errors
from symfam.runtime.integrate.scanning import (
    _LADDER,
    _SHORT_LADDER,
    _Ends,
    _gentle_survey,
    _Heights,
    _Panels,
    _Range,
    _row_maxima,
    _Survey,
    _survey,
)
from symfam.runtime.integrate.tails import _NATS, _TAIL_TERMS, _remainder, _tail_panels, _toward_end
from symfam.runtime.precision.evaluation import _Accurate

# Integrands are followed until they have fallen by this many nats.
_DEPTH = 42.0

# An estimated relative error above this is a failure. The estimate is the whole of the last coefficients, so high.
_WORST_ERROR = 1e-8

# An extrapolation with a larger relative error is worth a second way.
_DOUBTFUL_TAIL = 1e-9

_ROWS_AT_ONCE = 128

# A search has no use for an integral whose logarithm is larger in size.
_WILDEST = 1e11

# Points that are not finite are worth a second reading within this many octaves of 1. Beyond, it costs too much.
_OCTAVES_REREAD = 100

# An integral may evaluate its kernel this many times: if it has three or more variables, and in mpmath.
_MOST_EVALUATIONS = 2e7
_MOST_IN_MPMATH = 4000


class _Budget:
    """What some integrals may still cost. The error is no ArithmeticError, which a search would take for a boundary."""

    def __init__(self, variables: int, integrals: int = 1) -> None:
        self.variables, self.allowance = variables, _MOST_EVALUATIONS * integrals
        self.left = self.allowance if variables > 2 else np.inf
        self.left_in_mpmath = _MOST_IN_MPMATH * integrals

    def spend(self, evaluations: int, in_mpmath: int = 0) -> None:
        self.left, self.left_in_mpmath = self.left - evaluations, self.left_in_mpmath - in_mpmath
        if self.left < 0:
            raise RuntimeError(
                f"Nested quadrature over these {self.variables} variables would take too long. Make one of them a "
                "constant, or bound their ranges; or sample by a Markov chain, which needs no normalizer"
            )
        if self.left_in_mpmath < 0:
            raise RuntimeError(
                "Quadrature would take too long: there is mass far out, where the terms of the log-density cancel to "
                "more than 20 digits. Move the parameters away from the boundary of their domain, or rescale x"
            )


def _surveyed(log: Callable[..., Any]) -> Any:
    """A kernel's logarithm for a survey, to which terms that cancel beyond the range of floats leave no mass."""
    return log._replace(bits_of_zero=1280) if isinstance(log, _Accurate) else log


class _Kernel(NamedTuple):
    """A density up to a factor.

    `log(*x, *args, shift)` is its logarithm minus `shift`, and keeps its digits where the two nearly cancel.
    `rough(*x, *args)` is a cheap form of the logarithm. `ranges[j](*x[:j], *args)` is the range of variable j.
    `bulk(*x, *args)` adds up the sizes of the logarithm's terms, where those may cancel.
    No more than `rows` integrals are held in memory at once. Only if it `reaches_far` is `log` quick at any x.
    """

    log: Callable[..., Any]
    rough: Callable[..., Any]
    ranges: tuple[Callable[..., _Range], ...]
    bulk: Callable[..., Any] | None = None
    rows: int = _ROWS_AT_ONCE
    reaches_far: bool = True

    def scanned(self, x: Sequence[np.ndarray], args: Sequence[Any]) -> Any:
        """The rough logarithm, with more digits where it is only rounding error. Far out that costs too much: NaN."""
        log_f = self.rough(*x, *args)
        noise = 4e-16 * self.bulk(*x, *args) if self.bulk else 0.0
        if np.any(lost := (noise > 0.05) & (np.abs(log_f) < 1e3 * noise)):
            log_f = np.where(lost, np.nan, log_f)
            lost = lost & np.all([np.abs(np.frexp(part)[1]) < _OCTAVES_REREAD for part in x], axis=0)
            if lost.any():
                log_f[lost] = self.log(*(part[lost] if np.ndim(part) else part for part in (*x, *args)), 0.0)
        return log_f


class _Estimate(NamedTuple):
    """Results by row. `error` is relative, and `spread` is the scale on which a mean near zero is judged."""

    log_mass: np.ndarray
    mean: np.ndarray
    cov: np.ndarray
    error: np.ndarray
    spread: np.ndarray


class _Integral(NamedTuple):
    """The integrals over the variables that are not yet in `x`, for each entry of the arrays in `x` and `args`.

    `statistics(log_kernel, *x, *args)` gives `width` values. With `second`, their covariance is found too.
    With a `limit`, an integral is not attempted if its logarithm is above that, or below -`_WILDEST`.
    The first variable stays `within` two bounds, if any. A survey takes the statistics `about` centers, if any.
    """

    kernel: _Kernel
    statistics: Callable[..., Sequence[Any]]
    width: int
    second: bool
    args: tuple[Any, ...]
    budget: _Budget
    shift: Any = 0.0
    careful: bool = False
    x: tuple[np.ndarray, ...] = ()
    size: int = 1
    limit: float = np.inf
    within: tuple[Any, ...] = ()
    about: tuple[Any, ...] = ()

    @property
    def span(self) -> _Range:
        """The range of the next variable."""
        span = self.kernel.ranges[len(self.x)](*self.x, *self.args)
        if self.x or not self.within:
            return span
        return span._replace(lower=np.maximum(span.lower, self.within[0]), upper=np.minimum(span.upper, self.within[1]))

    def at(self, rows: np.ndarray, x: np.ndarray | None = None, values: tuple[Any, ...] = ()) -> "_Integral":
        """Some of the rows, and with `x` the next variable set."""

        def pick(part: Any) -> Any:
            return part[rows] if np.ndim(part) else part

        known = tuple(map(pick, self.x))
        if x is not None and values:
            x = np.array([np.broadcast_to(value, self.size) for value in values])[x.astype(int), rows]
        known += () if x is None else (x,)
        args, within = tuple(map(pick, self.args)), () if known else tuple(map(pick, self.within))
        about = tuple(map(pick, self.about))
        return self._replace(args=args, shift=pick(self.shift), x=known, size=len(rows), within=within, about=about)

    def columns(self, log_kernel: Any, shifted: bool = True) -> np.ndarray:
        """The statistics are always given the shifted logarithm."""
        self.budget.spend(self.size)
        table = np.empty((self.size, 1 + self.width))
        given = log_kernel if shifted else log_kernel - self.shift
        for j, column in enumerate((log_kernel, *self.statistics(given, *self.x, *self.args))):
            table[:, j] = column
        return table

    def parts(self) -> list["_Integral"]:
        rows = self.kernel.rows
        return [self.at(np.arange(i, min(i + rows, self.size))) for i in range(0, self.size, rows)]

    def heights(self) -> np.ndarray:
        """Rough logarithms of the mass, and of the integral of each statistic's size or square."""
        if len(self.x) < len(self.kernel.ranges):
            return np.concatenate([part.survey()[1].peak for part in self.parts()])
        kernel, x, args = self.kernel, self.x, self.args
        log_f = _surveyed(kernel.log)(*x, *args, self.shift) if self.careful else kernel.scanned(x, args)
        table = self.columns(log_f, self.careful)
        for j, center in enumerate(self.about, 1):
            table[:, j] -= center
        table[:, 1:] = np.log(np.abs(table[:, 1:])) * (1 + self.second) + table[:, :1]
        table[table[:, 0] == -np.inf] = -np.inf
        return table

    def reader(self, span: _Range, depth: float) -> _Heights:
        """The heights that a survey reads, at sorted points.

        Where the rough logarithm stops being finite right beside mass, a factor may only have left the range of floats.
        The careful one is asked there. If it finds mass, it reads all such points of that row from then on.
        """
        misled = np.zeros(self.size, bool)

        def heights(rows: np.ndarray, x: np.ndarray) -> np.ndarray:
            def carefully(wanted: np.ndarray) -> np.ndarray:
                return self._replace(careful=True, shift=0.0).at(rows[wanted], x[wanted], span.values).heights()

            table = self.at(rows, x, span.values).heights()
            finite = np.isfinite(table[:, 0])
            # Zooming in on so high a peak would only follow its rounding.
            self.require_worth(table[finite, 0] > self.limit)
            lost = ~finite & (np.abs(np.frexp(x)[1]) < _OCTAVES_REREAD)
            if self.careful or len(self.kernel.ranges) > 1 or not lost.any():
                return table
            octave = np.log(np.abs(x) + span.discrete)
            mass = np.where(finite, table[:, 0] + octave, -np.inf)
            least = _row_maxima(rows, mass, self.size)[rows] - depth
            heavy = mass > least
            if (cliff := lost & ~misled[rows] & (np.r_[False, heavy[:-1]] | np.r_[heavy[1:], False])).any():
                misled[rows[cliff][carefully(cliff)[:, 0] > -np.inf]] = True
            if (lost := lost & misled[rows]).any():
                table[lost] = carefully(lost)
            return table

        return heights

    def require_worth(self, is_beyond: np.ndarray) -> None:
        if not self.x and is_beyond.any():
            raise OverflowError("The integral is too large or too small to be worth finding")

    def survey(self, depth: float = _DEPTH) -> tuple[_Range, _Survey]:
        span = self.span
        heights = self.reader(span, depth)
        nested = len(self.kernel.ranges) > 1
        ladder = _SHORT_LADDER if nested else _LADDER
        if span.search:
            return span, span.search.survey(self, span, depth, ladder)
        gentle = _gentle_survey(heights, span, self.size) if nested else None
        return span, gentle or _survey(heights, span, self.size, depth, ladder)

    def estimate(self) -> _Estimate:
        if len(self.x) == len(self.kernel.ranges):
            if self.kernel.bulk:
                self.budget.spend(0, int(np.count_nonzero(self.kernel.bulk(*self.x, *self.args) > 1e22)))
            table = self.columns(self.kernel.log(*self.x, *self.args, self.shift))
            return _Estimate(table[:, 0], table[:, 1:], np.zeros((0, 0, 0)), np.zeros(self.size), np.zeros((0, 0)))
        if self.size > self.kernel.rows:
            return _Estimate(*map(np.concatenate, zip(*(part.estimate() for part in self.parts()), strict=True)))
        span = self.span
        if span.discrete and np.all(span.upper - span.lower < 8 * _NODE_COUNT):
            edges = np.empty((self.size, 2))
            edges[:, 0], edges[:, 1] = np.ceil(span.lower), np.floor(span.upper) + 1
            whole = _Panels(np.arange(self.size), edges[:, 0], edges[:, 1], edges[:, 0])
            return _Totals(self, span).over(_pieces(whole, edges)).result()
        if span.search and (folded := span.search.by_periods(self, span)):
            return folded
        survey = self.survey()[1]
        self.require_worth((survey.peak[:, 0] > self.limit) | (survey.peak[:, 0] < -max(self.limit, _WILDEST)))
        totals = _Totals(self, span).over(survey.panels)
        ends = survey.ends
        for i in np.flatnonzero(ends.weight > 10 - _DEPTH):
            totals.add_tail(ends, i)
        for i in np.flatnonzero(ends.persists) if not self.x else ():
            totals.add_infinities(ends, i)
        totals.error[survey.unreadable, 0] = np.inf
        if survey.omitted is not None:
            totals.error[:, 0] += survey.omitted.sum(axis=1) * totals.size[:, 0]
        return totals.result()


class _Totals:
    """Running integrals of 1, d and d d', where d is the statistics minus a center, relative to exp(top)."""

    def __init__(self, integral: _Integral, span: _Range) -> None:
        self.integral, self.span = integral, span
        count, width = integral.size, integral.width
        self.top, self.center = np.full(count, -np.inf), np.zeros((count, width))
        self.sums = np.zeros((count, 1 + width + integral.second * width**2))
        # Errors are tracked for the mass, the statistics and their squares.
        self.checked = np.r_[: 1 + width, 1 + width + (width + 1) * np.arange(width * integral.second)]
        self.size, self.error = np.zeros((2, count, len(self.checked)))
        self.started = False

    def measure(self, panels: _Panels) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """For each panel: its integrals, the integrals of the checked sizes, their errors, and the avoidable part."""
        x, weights, half = _rule(panels.lo, panels.hi, self.span.discrete)
        inner = self.integral.at(np.repeat(panels.row, _NODE_COUNT), x.ravel(), self.span.values).estimate()
        log_f, d = inner.log_mass.reshape(x.shape), inner.mean.reshape(*x.shape, -1)
        height = log_f + np.log(half)[:, None]
        if not self.started:
            self.start(panels.row, height, d)
        # Halving the exponent keeps a tiny weight times a huge statistic within the range of floats.
        root = np.exp((height - self.top[panels.row, None]) / 2)[..., None]
        live = root > 0
        root = np.where(live, root, 0)
        d = np.where(live, root * (d - self.center[panels.row, None]), 0)
        values = [root * root, root * d]
        sums = [(weights[:, :1] @ part)[:, 0] for part in values]
        if self.integral.second:
            values.append(d * d)
            products = (d * weights[:, 0, :, None]).transpose(0, 2, 1) @ d
            if len(inner.cov):
                within = np.where(live[..., None], values[0][..., None] * inner.cov.reshape(*d.shape, -1), 0)
                products += np.einsum("pn,pnij->pij", weights[:, 0], within)
                values[-1] += np.diagonal(within, axis1=2, axis2=3)
            sums.append(products.reshape(len(x), -1))
        checked = np.concatenate(values, axis=2)
        size = (np.abs(weights[:, :1]) @ np.abs(checked))[:, 0]
        if len(inner.spread):
            spread = np.where(live, values[0] * inner.spread.reshape(d.shape), 0)
            size[:, 1 : 1 + d.shape[2]] += (np.abs(weights[:, :1]) @ spread)[:, 0]
        error = np.abs(weights[:, 1:] @ checked).sum(axis=1)
        if not self.span.discrete:
            error += _sliver_errors(panels, checked)
        doubt = np.where(live[..., 0], inner.error.reshape(x.shape) + 4e-16 * np.abs(log_f), 0)
        noise = (np.abs(weights[:, :1]) * np.fmin(doubt, 1)[:, None] @ np.abs(checked))[:, 0]
        # Statistics are rounded too. Whether that matters shows in the error, but splitting does not help it.
        grain = 1e-15 * np.abs(self.center[panels.row])
        width = grain.shape[1]
        floor = 4 * noise
        floor[:, 1 : 1 + width] += grain * size[:, :1]
        if self.integral.second:
            floor[:, 1 + width :] += 2 * grain * size[:, 1 : 1 + width]
        return np.concatenate(sums, axis=1), size, error + noise, error - floor

    def start(self, row: np.ndarray, height: np.ndarray, statistics: np.ndarray) -> None:
        """Take each row's scale and center from its heaviest node."""
        height = np.where(height < np.inf, height, -np.inf)
        tops = height.max(axis=1)
        self.top = _row_maxima(row, tops, len(self.top))
        best = np.flatnonzero(tops == self.top[row])
        center = statistics[best, height[best].argmax(axis=1)]
        self.center[row[best]] = np.where(np.isfinite(center), center, 0)
        self.started = True

    def over(self, panels: _Panels) -> "_Totals":
        def accept(panels: _Panels, final: np.ndarray) -> np.ndarray:
            sums, size, error, avoidable = self.measure(panels)
            scale = self.size.copy()
            np.add.at(scale, panels.row, size)
            taken = final | ~(avoidable > _PANEL_TOLERANCE * scale[panels.row]).any(axis=1)
            for total, part in ((self.sums, sums), (self.size, size), (self.error, error)):
                np.add.at(total, panels.row[taken], part[taken])
            return taken

        _refined(panels, self.span.discrete, accept)
        return self

    def add_tail(self, ends: _Ends, i: np.integer) -> None:
        row, (panels, position) = ends.row[i], _tail_panels(ends, i)
        terms = self.measure(panels)[0].reshape(_TAIL_TERMS, -1, self.sums.shape[1]).sum(axis=1)
        rest, error = _remainder(terms, position)
        matters = np.abs(terms[-1]) > 1e-17 * np.abs(self.sums[row])
        is_doubtful = not (np.where(matters, error, 0)[self.checked] <= _DOUBTFUL_TAIL * self.size[row]).all()
        if is_doubtful and ends.anchor[i] and not ends.infinite[i] and self.add_past_floats(ends, i):
            return
        self.sums[row] += np.where(matters, rest, 0)
        self.size[row] += np.abs(np.where(matters, rest, 0))[self.checked]
        self.error[row] += np.where(matters, error, 0)[self.checked]

    def add_past_floats(self, ends: _Ends, i: np.integer) -> bool:
        """Beside an end other than zero floats run out early, and a tail that is no power cannot be extrapolated.

        It is integrated in mpmath, if the statistics have settled there. What they still change counts as error.
        """
        row, edge, anchor, whole = ends.row[i], ends.x[i], ends.anchor[i], self.integral.at(ends.row[[i]])
        # A search sets a limit, and is better served by a quick failure.
        is_affordable = len(whole.kernel.ranges) == 1 and whole.kernel.reaches_far and whole.limit == np.inf
        if not (is_affordable and isinstance(whole.kernel.log, _Accurate)):
            return False
        last = np.nextafter(anchor, edge)
        outer, inner = (whole.at(np.zeros(1, int), np.array([x])).columns(np.zeros(1))[0, 1:] for x in (edge, last))
        drift = np.abs(outer - inner)
        log = _toward_end(whole.kernel.log.formula, anchor, edge, [*map(np.squeeze, (*whole.args, whole.shift))])
        if not (log and (drift <= _WORST_ERROR * np.abs(inner)).all()):
            return False

        def statistics(log_mass: Any, nats: Any) -> Any:
            whole.budget.spend(0, len(nats) // 4)  # Without bounds, a point costs a fraction of the usual.
            return whole.statistics(log_mass + nats - np.log(abs(edge - anchor)), last + 0 * nats, *whole.args)

        span = _Range(0.0, _NATS[-1])
        kernel = _Kernel(lambda nats, _: log(nats), log, (lambda: span,))
        tail = _Totals(_Integral(kernel, statistics, whole.width, whole.second, (), whole.budget), span)
        tail.top, tail.center, tail.started = self.top[[row]], self.center[[row]], True
        tail.size[0] = self.size[row]
        tail.over(_Panels(np.zeros(len(_NATS) - 1, int), _NATS[:-1], _NATS[1:], 0 * _NATS[1:]))
        if not (np.isfinite(tail.sums).all() and log(_NATS[-1:])[0] < self.top[row] - 2 * _DEPTH):
            return False
        mass, sizes = tail.sums[0, 0], (tail.size[0] - self.size[row])[1 : 1 + whole.width]
        drifts = np.r_[0, drift * mass, drift * (2 * sizes + drift * mass)][: len(self.checked)]
        self.sums[row] += tail.sums[0]
        self.size[row], self.error[row] = tail.size[0], self.error[row] + tail.error[0] + drifts
        return True

    def add_infinities(self, ends: _Ends, i: np.integer) -> None:
        """A tail that diverges counts however faint it is, so it is measured on a scale of its own."""
        alone = _Totals(self.integral.at(ends.row[[i]]), self.span)
        alone.add_tail(ends._replace(row=0 * ends.row), i)
        infinities = np.where(np.isinf(alone.sums[0]), alone.sums[0], 0)
        self.sums[ends.row[i]] += infinities
        self.size[ends.row[i]] += np.abs(infinities[self.checked])

    def result(self) -> _Estimate:
        count, width = self.center.shape
        mass = self.sums[:, :1]
        offset = self.sums[:, 1 : 1 + width] / mass
        cov = np.zeros((count, 0, 0))
        if self.integral.second:
            raw = (self.sums[:, 1 + width :] / mass).reshape(count, width, width)
            cov = np.where(np.isinf(raw), raw, raw - offset[:, :, None] * offset[:, None, :])
        size = self.size.copy()
        size[:, 1 : 1 + width] += 1e-6 * mass * np.abs(self.center)
        error = np.where((self.error == 0) | np.isinf(size), 0, self.error / size).max(axis=1)
        error[~(mass[:, 0] < np.inf)] = np.inf
        log_mass = np.where(mass[:, 0] == 0, -np.inf, self.top + np.log(mass[:, 0]))
        return _Estimate(log_mass, self.center + offset, cov, error, self.size[:, 1 : 1 + width] / mass)
