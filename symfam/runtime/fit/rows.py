"""Observations that no summary can stand for: checked, merged where they repeat, and thinned for a search."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.arguments.checks import _codes, _numbers
from symfam.runtime.fit.observations import _bad_observation
from symfam.runtime.precision.evaluation import _every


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

    def merged(self) -> "_Records":
        """In order, the exact rows first, and with each run of equal rows as one."""
        order = np.argsort(self.x[0])
        if self.upper is not None:
            kinds = (self.upper != self.x[0]).view(np.int8) + (self.upper == np.inf)
            order = order[np.argsort(kinds[order], kind="stable")]
        table, new = self.at(order), np.zeros(len(order), bool)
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
    absent, faults = False if weights is None else weights == 0, []

    def insist(holds: Any, complaint: str, *names: str) -> None:
        if not _every(holds := holds | absent):
            i = int(np.argmin(holds))
            values = {name.strip(): found[name].item(i if found[name].ndim else 0) for name in names if name in found}
            shown = ", ".join(f"{name} = {value!r}" for name, value in values.items())
            missing = np.isnan([*values.values()]).any()
            faults.append(
                (i, f"{shown} {'is missing (NaN); drop or fill in such values first' if missing else complaint}")
            )

    if weights is not None:
        insist((weights >= 0) & (weights < np.inf), "is no weight, which is finite and not negative", " weights")
    if c:
        known = np.isfinite(np.broadcast_arrays(*c)).all(axis=0) & design.known(*c)
        insist(known, f"is outside the domain, {design.domain}", *design.constants)
        if faults and not np.ndim(known):
            raise ValueError(faults[-1][1])
    if event is not None:
        insist(
            (event == 0) | (event == 1),
            "must be 1 or true for an exact value, and 0 or false for a censored one",
            " event",
        )
        upper = np.where(event == 0, np.inf, x[0])
    exact, own = np.True_ if upper is None else upper == x[0], (*design.variables, " upper")
    inside = design.possible(*x, *c) & np.isfinite(sum(0 * part for part in x))
    insist(inside | ~exact, f"is outside the support, {design.support}", *design.variables)
    if design.ends and (upper is not None or entry is not None):
        first, last = design.ends(*c)
        first, floor = (
            np.nextafter(first, -np.inf) if design.discrete else first,
            np.floor if design.whole else np.asarray,
        )
        if upper is not None:
            insist(x[0] <= upper, "is no interval, since its lower end is the greater", *own)
            meets = np.maximum(x[0], first) < np.minimum(floor(upper), last)
            insist(exact | meets, f"leaves the value no room in the support, {design.support}", *own)
        if entry is not None:
            reached = np.where(
                exact,
                x[0] > entry if design.discrete else x[0] >= entry,
                np.inf if upper is None else floor(upper) > entry,
            )
            insist(
                reached & (entry < last),
                "cannot be, since a value is observed only if it exceeds its entry",
                *own,
                " entry",
            )
            x, entry = [np.maximum(x[0], entry)], floor(entry)
        x, upper = [floor(x[0])], None if _every(exact | absent) else floor(upper)
    if faults:
        raise _bad_observation(*min(faults, key=lambda fault: fault[0]))
    table = _Records(np.ones(len(x[0])) if weights is None else weights, upper, entry, (*x,), (*c,))
    return table.at(~absent) if np.any(absent) else table
