"""A model as fitting sees it, and the sums of its terms over rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.fit.data_rule import _DataRule, _moving_tail
from symfam.runtime.fit.inverses import _quick_steps
from symfam.runtime.fit.pickling import _ThisModule
from symfam.runtime.fit.rows import _Design, _Records
from symfam.runtime.fit.terms import _between, _Term, _where_narrow, _with_outer_products
from symfam.runtime.precision.evaluation import _every
from symfam.runtime.sample.sampling import _off_the_ends

# Rows are taken in blocks that stay in the processor's cache.
_ROW_BLOCK = 8192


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
    The parameters at the places `bounding` move the support, and those at `kinked` move a kink or a jump.
    Those at `waved` set the frequency of a sine or cosine, and `phases` gives the arguments of those.
    The `pieces` of the parameters' domain take the least and the greatest observations before the constants.
    If the normalizer is `integrated`, each member costs a quadrature; and so it does if its tails are `tabulated`.
    The log-`kernel` is there if it is smooth on an interval, and some term must be taken from it by the `rule`.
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
    kinked: tuple[int, ...] = ()
    renormalized: bool = False
    integrated: bool = False
    tabulated: bool = False
    kernel: Any = None
    rule: type[_DataRule] = _DataRule
    waved: tuple[int, ...] = ()
    phases: Any = None

    def is_ruled(self, records: _Records) -> bool:
        """Whether a `_DataRule` gives the quick terms that have no formula."""
        return bool(self.kernel) and not records.varies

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

    @cached_property
    def quick_terms(self) -> tuple[_Term, _Term | None]:
        likelihood, records = self.likelihood, self.records
        density, survival = likelihood.terms[0]
        if not (likelihood.is_ruled(records) and likelihood.kernel and likelihood.design.ends):
            return density, survival
        if likelihood.bounding:
            return density, _Term(partial(_moving_tail, records.imputed()[0], likelihood.ends, likelihood.kernel.value))
        cuts = [end for group in self.groups if not group.exact for end in (group.x[0], group.upper) if end is not None]
        rule = likelihood.rule(
            records.imputed()[0],
            np.concatenate([[], *cuts]),
            likelihood.design.ends(*records.c),
            not likelihood.integrated,
        )
        normalized, tail = (
            _Term(*(partial(method, f) for f in likelihood.kernel)) for method in (rule.normalized, rule.tail)
        )
        return normalized if likelihood.integrated else density, survival if survival and survival.slopes else tail

    def term(self, group: _Group, tier: int) -> Any:
        if group.exact and not self.likelihood.integrated:
            return self.likelihood.terms[tier][0]
        return (self.likelihood.terms[1] if tier else self.quick_terms)[not group.exact]

    @np.errstate(all="ignore")
    def slopes(self, theta: Sequence[Any], tier: int, between_kinks: bool = False) -> Any:
        """The sums of what `slopes` gives, over the rows whose term has it."""
        total: Any = 0.0
        for group in self.groups:
            if formula := self.term(group, tier).slopes:
                found, whole = self.by_row(group, formula, theta, tier), group.weights.sum()
                if self.likelihood.kinked and not between_kinks:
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
        for group in (group for group in self.groups if not (underived and self.term(group, tier).slopes)):
            step = max(1, 2 * _ROW_BLOCK // len(group.weights))
            for start in range(0, members.shape[1], step):
                total[:, start : start + step] += self.group_heights(group, members[:, start : start + step], tier)
        return total

    def group_heights(self, group: _Group, members: Any, tier: int) -> Any:
        count, weights = members.shape[1], group.weights
        try:
            found = self.by_row(
                group, self.term(group, tier).value, [*(members[..., None] if count > 1 else members[:, 0])], tier
            )
        except (ArithmeticError, ValueError, RuntimeError):  # Quadrature may refuse a wild member.
            halves = np.array_split(members, 2, axis=1)
            return (
                np.hstack([self.group_heights(group, half, tier) for half in halves]) if count > 1 else [[np.nan]] * 2
            )
        sums = np.empty((2, count))
        for row, part, by in zip(sums, found, (weights, abs(weights)), strict=True):
            row[:] = part @ by if np.shape(part)[-1:] == by.shape else (part * by).sum(-1)
        return sums

    @cached_property
    def reaches(self) -> tuple[Sequence[Any], Sequence[Any]]:
        """For each variable and row, the values that the support must reach down to and up to."""
        records = self.records
        if records.upper is None:
            return records.x, records.x
        return (records.upper,), (records.x[0] + (self.likelihood.design.whole & (records.upper != records.x[0])),)

    @cached_property
    def extent(self) -> tuple[Any, ...]:
        """What a piece takes after the parameters. If no constant varies, the extreme rows speak for all."""
        low, high = self.reaches
        if self.records.varies:
            return *low, *high, *self.records.c
        return *(x.min(initial=np.inf) for x in low), *(x.max(initial=-np.inf) for x in high), *self.records.c

    def margins(self, theta: Sequence[Any], number: int) -> tuple[Any, Any, Any]:
        """Those of a piece, one after another for all the rows; their gradients; and whether each is strict."""
        piece, width = self.likelihood.pieces[number], len(theta)
        flat, count = piece.margins(*theta, *self.extent), len(piece.strict)
        blocks = [
            np.vstack(np.broadcast_arrays(flat[k], strict, *flat[count + k * width :][:width]), dtype=float)
            for k, strict in enumerate(piece.strict)
        ]
        table = np.hstack(blocks).T
        unbounded = ~np.isfinite(table[:, 0])  # As at the open end of a censored value.
        table[unbounded] = [1, 0, *[0] * width]
        return table[:, 0], table[:, 2:], table[:, 1]

    @np.errstate(all="ignore")
    def margin_count(self, theta: Sequence[Any], number: int) -> int:
        return len(self.margins(theta, number)[0])

    @np.errstate(all="ignore")
    def barrier(self, theta: Sequence[Any], number: int) -> Any:
        """The sum of the margins' logarithms, its gradient, and minus its Hessian by rows."""
        gaps, slopes, _ = self.margins(theta, number)
        scaled = slopes / gaps[:, None]
        steps = np.diag(1e-7 * np.abs(theta) + 1e-12)
        is_linear = np.array_equal(self.margins([*(theta + steps.sum(axis=0))], number)[1], slopes)
        bends = np.zeros_like(steps)
        for row, h in () if is_linear else zip(bends, steps, strict=True):
            row[:] = (1 / gaps) @ (self.margins([*(theta + h)], number)[1] - slopes) / h.sum()
        return np.array([np.log(gaps).sum(), *scaled.sum(axis=0), *(scaled.T @ scaled - (bends + bends.T) / 2).flat])

    @np.errstate(all="ignore")
    def shortfall(self, theta: Sequence[Any], number: int) -> Any:
        """The normal equations for the step that brings the negative margins to zero."""
        gaps, slopes, _ = self.margins(theta, number)
        return slopes[gaps < 0].T @ np.column_stack([slopes, -gaps])[gaps < 0]

    @np.errstate(all="ignore")
    def binding(self, before: Sequence[Any], after: Sequence[Any], number: int) -> Any:
        """Of the margins that close between two points: how many name each parameter, and how many are strict."""
        gaps, slopes, strict = self.margins(after, number)
        closing = 2 * gaps < self.margins(before, number)[0]
        return np.count_nonzero(np.column_stack([slopes, strict])[closing], axis=0)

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
                low, high = found, self.beyond(formula, group.upper, given)
                found = _between(low, high, len(theta))
                if not likelihood.design.discrete:
                    found = _where_narrow(found, low, high, partial(self.by_midpoint, group, found, theta, tier))
        return found if _every(holds) else [np.where(holds, found[0], -np.inf), *found[1:]]

    def by_midpoint(self, group: _Group, found: Sequence[Any], theta: Sequence[Any], tier: int) -> Sequence[Any]:
        """The term of the density in the middle of each interval times its width, with slopes if `found` has them."""
        width = group.upper - group.x[0]
        middles = group._replace(exact=True, x=[np.where(width < np.inf, group.x[0] + width / 2, group.upper)])
        term = self.term(middles, tier)
        if not (formula := term.slopes if found[2:] else term.value):
            return found
        value, size, *slopes = self.by_row(middles, formula, theta, tier)
        return value + np.log(width), size + abs(np.log(width)), *slopes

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
