"""Fitting a family or a model to data from any source."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import methodcaller
from types import ModuleType
from typing import Any, Protocol

from symfam.constructions.model import Modelled


class Data(Protocol):
    """Observations in chunks. They are `incomplete` if censored or truncated; `by_row` if so, or a constant varies."""

    incomplete: bool
    by_row: bool

    def total(self, module: ModuleType, function: str, work: Callable[[Any], Any]) -> Any:
        """The sum, over the chunks, of the work on what the module's function makes of each."""


def unchanged(value: Any) -> Any:
    return value


def _asked(data: Data, module: ModuleType, method: str, *arguments: Any) -> Any:
    return data.total(module, "_chunk", methodcaller(method, *arguments))


class _Chunks:
    """What a fit keeps in order to read its data again. It pickles with the module's source."""

    def __init__(self, data: Data, module: ModuleType) -> None:
        self.ask, self.state = partial(_asked, data, module), (data, module.__source__)

    def __call__(self, *arguments: Any) -> Any:
        return self.ask(*arguments)

    def __reduce__(self) -> Any:
        return _reloaded, self.state


def _reloaded(data: Data, source: str) -> _Chunks:
    """The stored fit of a Dask collection names this function and the class of its data, so both must stay."""
    from symfam.codegen import load_module

    return _Chunks(data, load_module(source))


def needs_rows(record: Modelled, data: Data) -> bool:
    """Whether the sums of the sufficient statistics lack something that the likelihood has."""
    return bool(record.split.searched) or data.by_row


def census(module: ModuleType, data: Data) -> Any:
    """The rows, or if they are many and come in chunks, some that stand for them."""
    return _asked(data, module, "survey")


def fit_summary(module: ModuleType, data: Data) -> Any:
    return data.total(module, "summarize", unchanged).fit()


def fit_rows(module: ModuleType, data: Data, surveyed: Any = None) -> Any:
    """A limit that the likelihood rises to is named, where the catalog has it."""
    surveyed = surveyed or census(module, data)
    sample = module._RowSample(module._LIKELIHOOD, surveyed, None if surveyed.is_whole else _Chunks(data, module))
    try:
        return sample.fit()
    except ValueError as refusal:
        if hasattr(refusal, "limit"):
            from symfam.inference.limits import nearest_entry

            if name := nearest_entry(module._LIKELIHOOD, surveyed.records, refusal.limit):
                refusal.args = (f"{refusal}. There the members approach the catalog's {name} family: fit that instead",)
        raise
