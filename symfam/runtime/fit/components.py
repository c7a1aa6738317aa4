"""A matrix of weights, with one column for each component of a mixture: a summary and a fit for each column."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from symfam.runtime.fit.pickling import _Portable


@dataclass(repr=False)
class Components(_Portable):
    """The summaries, or the fits, of the components. Each attribute is theirs, stacked on a first axis."""

    parts: Sequence[Any]

    def __len__(self) -> int:
        return len(self.parts)

    def __getitem__(self, k: int) -> Any:
        return self.parts[k]

    def __getattr__(self, name: str) -> Any:
        if name not in ("count", "mean_T", "parameters", "standard_errors", "covariance", "natural", "loglik"):
            raise AttributeError(f"{name} is not stacked over components. Take one of them first, as in fit[0].{name}")
        found = [getattr(part, name) for part in self.parts]
        if isinstance(found[0], dict):
            return {key: np.array([values[key] for values in found]) for key in found[0]}
        return np.array(found)

    def __add__(self, other: Any) -> "Components":
        if isinstance(other, int) and other == 0:
            return self
        if type(other).__name__ != "Components" or len(other) != len(self):
            raise ValueError("Summaries add only if their weights have the same number of columns")
        return Components([a + b for a, b in zip(self.parts, other.parts, strict=True)])

    __radd__ = __add__

    def fit(self) -> "Components":
        return _for_each(lambda summary: summary.fit(), self.parts)

    def __reduce__(self) -> Any:
        """Outside a generated module the class has a name to import."""
        return _Portable.__reduce__(self) if _Portable.__module__ == __name__ else (Components, (self.parts,))

    def __repr__(self) -> str:
        return "\n\n".join(f"Component {k}: {part!r}" for k, part in enumerate(self.parts))


def _for_each(work: Callable[..., Any], *columns: Any) -> Components:
    parts = []
    for k, arguments in enumerate(zip(*columns, strict=True)):
        try:
            parts.append(work(*arguments))
        except ValueError as error:
            error.args = (f"{error} (in component {k})",)
            raise
    return Components(parts)


def _weight_columns(weights: Any) -> Iterator[Any]:
    return iter(np.ascontiguousarray(np.moveaxis(np.asarray(weights), -1, 0)))


def _has_components(weights: Any, batch: Callable[[], tuple[int, ...]]) -> bool:
    """Whether the weights have one more axis than the observations. A flat list is not copied to find that out."""
    first = weights[:1] if isinstance(weights, list | tuple) else weights
    return weights is not None and np.ndim(first) > 1 and np.shape(weights)[:-1] == batch() and np.size(first) > 0


def _by_components(fit: Callable[[Any, Any], Any], summary: Any, weights: Any) -> Any:
    """fit(summary, weights), for each component if there are several."""
    return _for_each(fit, summary, _weight_columns(weights)) if hasattr(summary, "parts") else fit(summary, weights)
