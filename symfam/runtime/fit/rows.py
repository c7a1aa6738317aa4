"""Observations that no summary can stand for: checked, merged where they repeat, and thinned for a search."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.arguments.checks import _codes, _numbers
from symfam.runtime.fit.observations import _bad_observation
from symfam.runtime.precision.evaluation import _every

_MISSING = "is missing (NaN); drop or fill in such values first"


class _Design(NamedTuple):
    """What may be observed. `possible(*x, *c)` holds on the members' supports, and `known(*c)` for valid constants.

    `ends(*c)` gives the ends of that set, for one variable, whose values are `whole` if it ranges over integers.
    """

    variables: tuple[str, ...]
    labels: tuple[tuple[str, ...], ...]
    constants: tuple[str, ...]
    possible: Callable[..., Any]
    support: str
    known: Callable[..., Any]
    domain: str
    ends: Callable[..., Sequence[Any]] | None = None
    discrete: bool = False
    whole: bool = False


class _Records(NamedTuple):
    """Rows in columns. A value lies in (x, upper], or is x where the two are equal; it was seen as it exceeded `entry`.

    Those two are None where no row needs them. A constant that all rows share is one number.
    """

    weights: Any
    upper: Any
    entry: Any
    x: tuple[Any, ...]
    c: tuple[Any, ...]

    @property
    def columns(self) -> list[Any]:
        return [column for column in (self.upper, self.entry, *self.x, *self.c) if np.ndim(column)]

    @property
    def varies(self) -> bool:
        return np.ndarray in map(type, self.c)

    @property
    def is_complete(self) -> bool:
        return self.upper is None and self.entry is None

    def at(self, rows: Any, weights: Any = None) -> "_Records":
        def picked(column: Any) -> Any:
            return column[rows] if type(column) is np.ndarray else column

        weights = self.weights[rows] if weights is None else weights
        return _Records(
            weights, picked(self.upper), picked(self.entry), (*map(picked, self.x),), (*map(picked, self.c),)
        )

    def joined(self, other: "_Records") -> "_Records":
        def column(first: Any, second: Any) -> Any:
            if np.ndim(first) + np.ndim(second) == 0 and first == second:
                return first
            return np.concatenate([first + 0 * self.weights, second + 0 * other.weights])

        upper = entry = None
        if self.upper is not None or other.upper is not None:
            upper = column(*(table.x[0] if table.upper is None else table.upper for table in (self, other)))
        if self.entry is not None or other.entry is not None:
            entry = column(
                *(-np.inf + 0 * table.weights if table.entry is None else table.entry for table in (self, other))
            )
        x, c = (*map(column, self.x, other.x),), (*map(column, self.c, other.c),)
        return _Records(column(self.weights, other.weights), upper, entry, x, c)

    def in_order(self) -> "_Records":
        """The exact rows come first."""
        if len(self.columns) == 1 and self.weights.min() == self.weights.max():  # Sorting values is the quicker.
            return self._replace(x=(np.sort(self.x[0]),))
        order = np.argsort(self.x[0])
        if self.upper is not None:
            kinds = (self.upper != self.x[0]).view(np.int8) + (self.upper == np.inf)
            order = order[np.argsort(kinds[order], kind="stable")]
        return self.at(order)

    def merged(self) -> "_Records":
        """In order, and with each run of equal rows as one."""
        table, new = self.in_order(), np.zeros(len(self.weights), bool)
        for column in table.columns:
            new[1:] |= column[1:] != column[:-1]
        new[0] = True
        return table if new.all() else table.at(new, np.add.reduceat(table.weights, np.flatnonzero(new)))

    def thinned(self, size: int) -> "_Records":
        """Evenly spaced rows of a merged table. The extreme ones stay, with little weight, to bound the support."""
        if len(self.weights) <= size:
            return self
        sums = np.cumsum(self.weights)
        share, weights = sums[-1] / size, np.zeros(len(sums))
        extremes = [index for x in self.x for index in (x.argmin(), x.argmax())]
        weights[extremes] = np.minimum(self.weights[extremes], share / 100)
        np.add.at(weights, np.searchsorted(sums, (np.arange(size) + 0.5) * share), share)
        return self.at(kept := np.flatnonzero(weights), weights[kept])

    def imputed(self) -> list[Any]:
        """A value for each row, as if it were exact."""
        if self.upper is None:
            return [*self.x]
        x, upper = self.x[0], self.upper
        return [np.where(upper == np.inf, x, np.where(x == -np.inf, upper, x / 2 + upper / 2))]

    def as_exact(self) -> "_Records":
        return self._replace(upper=None, entry=None, x=(*self.imputed(),))


def _row_columns(design: _Design, x: Sequence[Any], c: Sequence[Any], more: dict[str, Any]) -> dict[str, Any]:
    """Each argument as floats: flat and of one length, but for a constant that is one number."""
    named = zip(x, design.variables, design.labels, strict=True)
    found = {name: _codes(value, labels, name) if labels else _numbers(value, name) for value, name, labels in named}
    for name, value in zip(design.variables, x, strict=True):
        if (width := len(getattr(value, "columns", ()))) > 1:
            raise ValueError(f"{name} is one number, but the frame has {width} columns. Pass one of them")
    given = (*zip(design.constants, c, strict=True), *more.items())
    found |= {
        name: _numbers(value, name.strip()) for name, value in given if name in design.constants or value is not None
    }
    if len(shapes := {value.shape for value in found.values()} - {()}) > 1:
        shown = ", ".join(f"{name.strip()} {value.shape}" for name, value in found.items() if value.shape)
        raise ValueError(f"There must be one entry for each observation, but the shapes are {shown}")
    shape = next(iter(shapes), ())
    return {
        name: np.float64(value)
        if name in design.constants and not value.shape
        else (value if value.shape == shape else np.full(shape, value)).astype(float, copy=False).reshape(-1)
        for name, value in found.items()
    }


class _Faults:
    """What is wrong with some columns, apart from the rows that are `absent`."""

    def __init__(self, columns: dict[str, Any], absent: Any) -> None:
        self.columns, self.absent, self.found = columns, absent, list[tuple[int, str]]()

    def insist(self, holds: Any, complaint: str, *names: str) -> None:
        if not _every(holds := holds | self.absent):
            i, columns = int(np.argmin(holds)), {name.strip(): self.columns.get(name) for name in names}
            values = {name: each.item(i if each.ndim else 0) for name, each in columns.items() if each is not None}
            shown = ", ".join(f"{name} = {value!r}" for name, value in values.items())
            missing = np.isnan([*values.values()]).any()
            self.found.append((i, f"{shown} {_MISSING if missing else complaint}"))


def _checked_records(
    design: _Design, x: Sequence[Any], c: Sequence[Any], weights: Any, event: Any, upper: Any, entry: Any
) -> _Records:
    """A ValueError names the first observation that is at fault. One of weight zero is not looked at."""
    if event is not None and upper is not None:
        raise ValueError("Give event or upper, and not both. A value that only exceeds x has upper = inf")
    if not (design.ends or (event is None and upper is None and entry is None)):
        raise ValueError("event, upper and entry are for one variable whose values are numbers")
    # The space keeps these apart from the user's names.
    found = _row_columns(design, x, c, {" weights": weights, " event": event, " upper": upper, " entry": entry})
    x, c = [found[name] for name in design.variables], [found[name] for name in design.constants]
    weights, event, upper, entry = (found.get(f" {name}") for name in ("weights", "event", "upper", "entry"))
    faults = _Faults(found, np.False_ if weights is None else weights == 0)
    if c:
        known = np.isfinite(np.broadcast_arrays(*c)).all(axis=0) & design.known(*c)
        faults.insist(known, f"is outside the domain, {design.domain}", *design.constants)
        if faults.found and not np.ndim(known):
            raise ValueError(faults.found[0][1])
    if weights is not None:
        faults.insist((weights >= 0) & (weights < np.inf), "must be finite and not negative", " weights")
    if event is not None:
        faults.insist((event == 0) | (event == 1), "must be 1 for an exact value, and 0 for a censored one", " event")
        upper = np.where(event == 0, np.inf, x[0])
    inside = design.possible(*x, *c) & np.isfinite(sum(0 * part for part in x))
    outside = f"is outside the support, {design.support}"
    faults.insist(inside if upper is None else inside | (upper != x[0]), outside, *design.variables)
    if upper is not None or entry is not None:
        x[0], upper, entry = _checked_ends(design, faults, x[0], x[0] if upper is None else upper, entry, c)
    if faults.found:
        raise _bad_observation(*min(faults.found, key=lambda fault: fault[0]))
    records = _Records(np.ones(len(x[0])) if weights is None else weights, upper, entry, (*x,), (*c,))
    return records.at(~faults.absent) if faults.absent.any() else records


def _checked_ends(
    design: _Design, faults: _Faults, x: Any, upper: Any, entry: Any, c: Sequence[Any]
) -> tuple[Any, ...]:
    """The three as the likelihood takes them: whole if the values are, and with no interval below its entry."""
    assert design.ends is not None
    (first, last), exact, own = design.ends(*c), upper == x, (*design.variables, " upper")
    first = np.nextafter(first, -np.inf) if design.discrete else first
    floor = np.floor if design.whole else np.asarray
    faults.insist(x <= upper, "is no interval, since its lower end is the greater", *own)
    has_room = np.maximum(x, first) < np.minimum(floor(upper), last)
    faults.insist(exact | has_room, f"leaves the value no room in the support, {design.support}", *own)
    if entry is not None:
        reached = ((floor(upper) > entry) | (exact & (x == entry) & (not design.discrete))) & (entry < last)
        faults.insist(reached, "cannot be, since a value is observed only if it exceeds its entry", *own, " entry")
        x, entry = np.maximum(x, entry), floor(entry)
    return floor(x), None if _every(exact | faults.absent) else floor(upper), entry
