"""The learner for a first-order Markov source: one categorical for each context, each with a Dirichlet(1/2) prior."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from numbers import Integral
from typing import Any

import numpy as np
import sympy as sp
from scipy.special import gammaln, xlogy

from symfam.algebra.steps import say
from symfam.errors import InputError
from symfam.inference.reported import Standalone
from symfam.report.document import Line, Section, display, formula, phrase

_MOST_SYMBOLS = 4096

m, n = sp.symbols("m n", integer=True, positive=True)
REGRET_BOUND = m * (m - 1) / 2 * sp.log(1 + (n - 1) / m) + (m + 1) * sp.log(m)
"""On every sequence of n out of m symbols. `sections._section` has the proof."""


def markov_learner(symbols: int | Iterable[Hashable]) -> MarkovLearner:
    """A learner for sequences of these symbols: a number m for 0, ..., m - 1, the letters of a string, or a list."""
    return MarkovLearner(symbols)


class MarkovLearner(Standalone):
    """It predicts b after a with probability (n_ab + 1/2) / (n_a + m/2), and the first symbol uniformly.

    `counts[a, b]` is n_ab, the number of times that b has followed a.
    """

    title = "Learning a Markov source"
    regret_bound = REGRET_BOUND

    def __init__(self, symbols: int | Iterable[Hashable]) -> None:
        if not isinstance(symbols, Integral | Iterable):
            raise InputError(f"Give the symbols, or their number, and not {symbols!r}.")
        listed = range(int(symbols)) if isinstance(symbols, Integral) else list(symbols)
        if not 2 <= len(listed) <= _MOST_SYMBOLS:
            raise InputError(f"A Markov source takes from 2 to {_MOST_SYMBOLS} symbols, not {len(listed)}.")
        self.symbols = tuple(listed)
        self._codes = {symbol: code for code, symbol in enumerate(self.symbols)}
        if len(self._codes) < len(self.symbols):
            raise InputError("A symbol is listed twice.")
        self.counts = np.zeros((len(self.symbols),) * 2, dtype=np.int64)
        self.count, self._visits, self._context = 0, np.zeros(len(self.symbols), dtype=np.int64), -1

    def logpdf(self, x: Any) -> Any:
        """The log-probability that the next symbol is x, or each of an array; -inf for what is not a symbol."""
        codes, size = self._encoded(x), len(self.symbols)
        seen, visits = (self.counts[self._context, codes], self._visits[self._context]) if self.count else (0, 0)
        return np.where(codes < 0, -np.inf, np.log((seen + 0.5) / (visits + size / 2)))[()]

    def update(self, x: Any) -> None:
        """Learn one symbol, or a sequence of them."""
        codes = self._sequence(x)
        self._learn(codes, self._pairs(codes))

    def run(self, x: Any) -> np.ndarray:
        """As `update`, and return the log-loss of each symbol, which is predicted from those before it."""
        codes, size = self._sequence(x), len(self.symbols)
        pairs, losses = self._pairs(codes), np.full(len(codes), math.log(size))
        seen, visits = _before(pairs, self.counts.ravel()), _before(pairs // size, self._visits)
        losses[len(codes) - len(pairs) :] = np.log((visits + size / 2) / (seen + 0.5))
        self._learn(codes, pairs)
        return losses

    @property
    def loss(self) -> float:
        """The log-loss so far, in nats: for each context, minus the log-evidence of what followed it."""
        size = len(self.symbols)
        evidence = (gammaln(self.counts + 0.5) - gammaln(0.5)).sum()
        evidence -= (gammaln(self._visits + size / 2) - gammaln(size / 2)).sum()
        return math.log(size) - float(evidence) if self.count else 0.0

    @property
    def regret(self) -> float:
        """The loss, less that of the best source in hindsight, which is sure of the first symbol."""
        return self.loss + float(xlogy(self.counts, self.counts / np.maximum(self._visits, 1)[:, np.newaxis]).sum())

    @property
    def bound(self) -> float:
        """`regret_bound` for the symbols so far."""
        return float(REGRET_BOUND.subs({m: len(self.symbols), n: self.count})) if self.count else 0.0

    def _encoded(self, x: Any) -> np.ndarray:
        """The position of each symbol, or -1."""
        if isinstance(x, Hashable) and (x in self._codes or not isinstance(x, Iterable)):
            return np.array(self._codes.get(x, -1))
        if isinstance(x, str) and len(x) == 1:
            return np.array(-1)
        if isinstance(x, str) and all(isinstance(symbol, str) and len(symbol) == 1 for symbol in self.symbols):
            by_ordinal = {ord(str(symbol)): code for symbol, code in self._codes.items()}
            return _looked_up(np.array([x]).view(np.uint32)[: len(x)], by_ordinal)
        if isinstance(x, np.ndarray):
            return _looked_up(x, self._codes)
        return (
            np.array(-1)
            if isinstance(x, str)
            else np.array(
                [self._codes.get(item, -1) if isinstance(item, Hashable) else -1 for item in x], dtype=np.intp
            )
        )

    def _sequence(self, x: Any) -> np.ndarray:
        x = list(x) if isinstance(x, Iterable) and not hasattr(x, "__len__") else x
        codes = self._encoded(x)
        if codes.ndim > 1:
            raise InputError(f"A sequence of symbols has one axis, but the shape is {codes.shape}.")
        if codes.size and codes.min() < 0:
            index = int(codes.argmin())
            found = f"Item {index}, {list(x)[index]!r:.60}," if codes.ndim else f"{x!r:.60}"
            raise InputError(f"{found} is not one of the symbols, {str(list(self.symbols))[:200]}.")
        return np.atleast_1d(codes)

    def _pairs(self, codes: np.ndarray) -> np.ndarray:
        """Each transition as an index into the flat counts."""
        path = np.concatenate(([self._context], codes)) if self.count else codes
        return path[:-1] * len(self.symbols) + path[1:]

    def _learn(self, codes: np.ndarray, pairs: np.ndarray) -> None:
        if len(pairs) > self.counts.size:
            self.counts += np.bincount(pairs, minlength=self.counts.size).reshape(self.counts.shape)
            self._visits = self.counts.sum(axis=1)
        else:
            np.add.at(self.counts.ravel(), pairs, 1)
            np.add.at(self._visits, pairs // len(self.symbols), 1)
        self.count, self._context = self.count + len(codes), int(codes[-1]) if len(codes) else self._context

    def section(self) -> Section:
        return _section(len(self.symbols))

    def __repr__(self) -> str:
        return f"MarkovLearner(symbols={len(self.symbols)}, count={self.count}, regret={self.regret:.6g})"


def _looked_up(items: np.ndarray, codes: dict[Any, int]) -> np.ndarray:
    """Each distinct item is looked up once."""
    if (
        items.dtype.kind in "iu"
        and items.size
        and items.min() >= 0
        and (top := int(items.max())) < max(items.size, 256)
    ):
        return np.array([codes.get(item, -1) for item in range(top + 1)]).take(items)
    return np.array([codes.get(item, -1) for item in items.ravel().tolist()], dtype=np.intp).reshape(items.shape)


def _before(keys: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """How often each key has occurred before its place, the `earlier` counts included."""
    # A stable sort of narrow integers is a radix sort.
    order = np.argsort(keys.astype(np.min_scalar_type(len(earlier))), kind="stable")
    sizes = np.bincount(keys, minlength=len(earlier))
    found = np.empty(len(keys), dtype=np.int64)
    found[order] = np.arange(len(keys)) + np.repeat(earlier - (np.cumsum(sizes) - sizes), sizes)
    return found


def _section(symbols: int) -> Section:
    blocks = (
        phrase(
            r"A source has $m$ symbols; here $m$ is {}. Of the $n_a$ symbols that have followed $a$ so far, "
            r"$n_{{ab}}$ were $b$. The learner has one categorical for each context $a$, with a Dirichlet prior whose "
            r"concentrations are all one half. It predicts the first symbol uniformly, and then $b$ after $a$ with "
            r"the probability",
            symbols,
        ),
        formula(r"\frac{n_{ab} + 1/2}{n_a + m/2}"),
        say(
            r"The best source in hindsight is sure of the first symbol, and uses $n_{{ab}}/n_a$ after that. So the "
            r"regret is $\log m$ plus, for each context that has been used, with $k = n_a$,"
        ),
        display(
            Line("R_a", r"\log\frac{\Gamma(k + m/2)}{\Gamma(m/2)} - k \log k - \sum_b g(n_{ab})"),
            Line("g(z)", r"\log\frac{\Gamma(z + 1/2)}{\Gamma(1/2)} - z \log z"),
        ),
        say(
            r"Now $g(0) = 0$, and $g$ is concave: $g''(z) = \sum_{{j \ge 0}} (z + j + 1/2)^{{-2}} - 1/z$ is negative, "
            r"since the sum is the midpoint rule for the integral of the convex $t^{{-2}}$ from $z$ on. So "
            r"$\sum_b g(n_{{ab}}) \ge g(k)$, and one repeated symbol is the worst case:"
        ),
        display(
            Line("R_a", r"\sum_{j=0}^{k-1} \log\frac{j + m/2}{j + 1/2}", r"\le"),
            Line(None, r"\log m + \frac{m - 1}{2} \sum_{j=1}^{k-1} \frac{1}{j + 1/2}", r"\le"),
            Line(None, r"\log m + \frac{m - 1}{2} \log(1 + k)", r"\le"),
        ),
        say(
            r"That holds for $k = 0$ too. The $n_a$ of $n$ symbols add up to $n - 1$, and the logarithm is concave, "
            r"so the total is greatest if they are equal. On every sequence, then,"
        ),
        display(
            Line(r"\mathrm{regret}", r"\frac{m(m - 1)}{2} \log\Bigl(1 + \frac{n - 1}{m}\Bigr) + (m + 1) \log m", r"\le")
        ),
    )
    return Section("Regret", blocks)
