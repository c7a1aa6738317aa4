"""The estimate that minimizes a rule's loss, with its sandwich standard errors."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress, count, islice
from typing import Any, NoReturn

import numpy as np

from symfam.constructions.derived import Derived
from symfam.engine.run import guarded
from symfam.errors import InputError
from symfam.inference.estimators.charts import Chart, Coordinates, chart_of
from symfam.inference.estimators.descent import Bottom, descend
from symfam.inference.estimators.losses import Loss, Rule
from symfam.inference.estimators.pseudolikelihood import PseudoLikelihood
from symfam.inference.estimators.sandwich import sandwich
from symfam.inference.estimators.score import ScoreMatching
from symfam.runtime.fit.results import Fit

METHODS = {"score": ScoreMatching, "pseudolikelihood": PseudoLikelihood}


@lru_cache(maxsize=32)
def rule_of(family: Derived, method: str) -> Rule:
    return guarded(lambda: METHODS[method](family), family.timeout)


def require_method(method: object) -> None:
    if not (isinstance(method, str) and method in METHODS):
        raise InputError(f'method is "score", "pseudolikelihood", or None for maximum likelihood; got {method!r}.')


@dataclass(repr=False)
class FitWithoutA(Fit):
    """A `Fit` that has no likelihood. It pickles as the `call` that made it: a family, data and keywords."""

    loss: Loss
    call: tuple[Any, Sequence[Any], dict[str, Any]]

    def _no_likelihood(self) -> NoReturn:
        raise ValueError(
            f"{self.loss.rule.title} gives no likelihood, and so no AIC, BIC, profile interval or likelihood-ratio "
            "test. Use the standard errors, or fit by maximum likelihood"
        )

    loglik = _profile = property(_no_likelihood)

    def confint(self, level: float = 0.95) -> NoReturn:
        self._no_likelihood()

    @property
    def _errors(self) -> tuple[np.ndarray, Sequence[Any]]:
        if "_sandwich" not in vars(self):
            self._sandwich = sandwich(self.loss, self.point, self.count)
        return self._sandwich

    @property
    def notes(self) -> list[str]:
        held = compress(self.parameters, np.atleast_1d(self.loss.chart.ends(self.point)))
        return [
            f"{self.loss.rule.title} gave this estimate. Its standard errors are the sandwich's.",
            *(f"{name} lies on an end of its range, where normal standard errors do not hold." for name in held),
        ]

    def _criteria(self) -> list[tuple[str, str]]:
        return [("method", self.loss.rule.title.lower())]

    def __reduce__(self) -> Any:
        family, x, keywords = self.call
        return operator.methodcaller("fit", *x, **keywords), (family,)


@np.errstate(all="ignore")
def estimate(rule: Rule, family: Derived, summary: Any, x: Sequence[Any], weights: Any) -> tuple[Any, Loss]:
    """The parameters, with the loss that they minimize. The `summary` of the data has found them usable."""
    summary._require_data()
    chart = chart_of(family, summary)
    rows, shares = _distinct(chart.rows(x), weights)
    given = chart.constants | dict(zip(rule.kernel.support.symbols, rows, strict=True))
    is_direct = family.factorization.kind == "full" and chart.has_inverse
    for attempt in count():
        loss = Loss(rule, chart, given | rule.ranges(given, attempt), shares)
        theta = None if is_direct else _by_search(loss, chart, rows)
        eta = _least(loss, chart) if is_direct else chart.natural(theta)
        if is_direct and (theta := _member(chart, eta)) is None and chart.has_closed_ends:
            with suppress(ValueError):
                eta = chart.natural(theta := _by_search(loss, chart, rows))
        if rule.is_complete(loss, eta):  # Until then, eta need not be that of any member.
            break
    if theta is None:
        raise ValueError(
            f"No estimate was found in the parameters' domain: {rule.title.lower()} leads to an eta that no "
            "member has. The observations may be too few, or may not follow this family"
        )
    return chart.chosen(theta), loss


def _distinct(rows: list[Any], weights: Any) -> tuple[list[Any], Any]:
    """The observations that count, next to each other in memory, with their shares. Equal numbers are one row."""
    shares: Any = np.ones(len(rows[0])) * (1 if weights is None else np.ravel(weights))
    rows, shares = [part[shares > 0] for part in rows], shares[shares > 0]
    if not rows[1:] and rows[0].ndim == 1 and not (rows[0] % 1).any():
        rows[0], groups = np.unique(rows[0], return_inverse=True)
        shares = np.bincount(groups, shares)
    return [np.moveaxis(np.ascontiguousarray(np.moveaxis(part, 0, -1)), -1, 0) for part in rows], shares / shares.sum()


def _not_found(loss: Loss) -> ValueError:
    return ValueError(
        f"No estimate was found: {loss.rule.title.lower()} has no clear optimum among the parameters. The observations "
        "may be too few, too alike or too far from zero, or some may follow from the others without fail"
    )


def _least(loss: Loss, chart: Chart) -> Any:
    """The loss is convex in eta. For score matching the first step solves it, and any others mend the rounding."""
    bottom = descend(loss, Coordinates(), np.zeros(chart.order), chart.order, 30 if chart.order > 64 else 100)
    if not bottom.reached:
        raise _not_found(loss)
    return bottom.point


def _member(chart: Chart, eta: Any) -> Any:
    theta = chart.inverse(eta)
    is_member = chart.allowed(theta) and np.allclose(chart.natural(theta), eta, 1e-6, 1e-8 * abs(eta).max())
    return theta if is_member else None


def _by_search(loss: Loss, chart: Chart, rows: Sequence[Any]) -> Any:
    """From the lowest of some members, until the best minimum recurs. A full family has only one."""
    curved, bottoms, starts = chart.family.factorization.kind != "full", list[Bottom](), chart.starts(rows)
    if curved:
        starts = iter(sorted(starts, key=lambda theta: np.fmin(loss.at(chart.natural(theta)).value, np.inf)))
    for start in islice(starts, 16 if curved else 3):
        bottoms.append(descend(loss, chart, start, chart.summary._freedom, 200))
        least = np.fmin.reduce([bottom.value for bottom in bottoms])
        best = [bottom for bottom in bottoms if bottom.reached and bottom.value <= least + 1e-9 * abs(least)]
        if best and (not curved or (best[1:] and len(bottoms) >= 6)):
            return best[0].point
    raise _not_found(loss)
