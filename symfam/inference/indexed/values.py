"""The values of a model's symbols during a fit, and the results that are kept until an input changes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import sympy as sp

# The entries in a piece of the widest array, and in all the pieces that are kept from one sweep to the next.
_PIECE, _KEPT = 2**17, 2**22


class Values(dict):
    """The value of each symbol, or `None` for zeros, with what was computed from them. No array is ever changed."""

    def __init__(self, given: Mapping[sp.Symbol, Any], count: int) -> None:
        super().__init__(given)
        self.count, self.step, self.kept, self._lengths = count, count, dict[Any, Any](), dict[Any, Any]()
        self.keeps_pieces = True

    def copy(self) -> Values:
        other = Values(self, self.count)
        vars(other).update(vars(self), kept=dict(self.kept))
        return other

    def lengths(self, sizes: tuple[sp.Expr, ...]) -> tuple[int, ...]:
        if sizes not in self._lengths:
            self._lengths[sizes] = tuple(map(self.length, sizes))
        return self._lengths[sizes]

    def length(self, size: sp.Expr) -> int:
        if size not in self._lengths:
            self._lengths[size] = int(size.xreplace({s: sp.Integer(int(self[s])) for s in size.free_symbols}))
        return self._lengths[size]

    def fit_pieces(self, width: int) -> None:
        """Choose the pieces for arrays with so many entries for each observation."""
        self.step, self.keeps_pieces = max(_PIECE // width, 256), width * self.count <= _KEPT

    def pieces(self) -> Iterator[range]:
        return (range(start, min(start + self.step, self.count)) for start in range(0, self.count, self.step))

    def knows(self, key: Any, inputs: Sequence[sp.Symbol], rows: range | None = None) -> bool:
        piece, before, _ = self.kept.get(key, (False, (), None))
        return piece == rows and all(map(operator.is_, before, map(self.__getitem__, inputs)))

    def keep(self, key: Any, inputs: Sequence[sp.Symbol], result: Any, rows: range | None = None) -> None:
        self.kept[key] = rows, [self[symbol] for symbol in inputs], result

    def remembered(
        self, key: Any, inputs: Sequence[sp.Symbol], work: Callable[[], Any], rows: range | None = None
    ) -> Any:
        """Of a result that depends on the `rows`, only the latest is kept."""
        if not self.knows(key, inputs, rows):
            self.keep(key, inputs, work(), rows)
        return self.kept[key][2]
