"""What one pass over rows learns of them, chunk by chunk."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from symfam.runtime.fit.pickling import _Portable
from symfam.runtime.fit.row_likelihood import _Likelihood, _RowSums
from symfam.runtime.fit.rows import _checked_records, _Records

# Of rows that come in chunks, so many distinct ones are kept. If that is all of them, none is read again.
_KEPT_ROWS = 2**17


@dataclass(repr=False)
class _Census(_Portable):
    """What one pass learns: the rows, or some that stand for them, and the `boxes` of parameters that allow them all.

    Surveys add up.
    """

    fields: tuple[Any, ...]
    count: float
    is_whole: bool
    boxes: Any

    @cached_property
    def records(self) -> _Records:
        return _Records(*self.fields)

    def __add__(self, other: "_Census") -> "_Census":
        if not len(self.records.weights) or not len(other.records.weights):
            return self if len(self.records.weights) else other
        merged = self.records.joined(other.records).merged()
        kept, boxes = merged.thinned(_KEPT_ROWS), np.fmax(self.boxes * [1, -1], other.boxes * [1, -1]) * [1, -1]
        whole = self.is_whole and other.is_whole and kept is merged
        return _Census((*kept,), self.count + other.count, whole, boxes)


class _Chunk(_RowSums):
    @classmethod
    @np.errstate(all="ignore")
    def checked(cls, likelihood: _Likelihood, *given: Any) -> "_Chunk":
        return cls(likelihood, _checked_records(likelihood.design, *given))

    @np.errstate(all="ignore")
    def survey(self) -> _Census:
        records = self.records
        if not len(records.weights):
            return _Census((*records,), 0.0, True, None)
        boxes = [
            [np.max(end) if k % 2 == 0 else np.min(end) for k, end in enumerate(piece.box(*self.extent))]
            for piece in self.likelihood.pieces
        ]
        return _Census(
            (*records.merged(),),
            float(records.weights.sum()),
            True,
            np.array(boxes, float).reshape(len(boxes), -1, 2),
        )
