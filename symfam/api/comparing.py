"""`symfam.compare`, and the reading of its candidates."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

from symfam.api.fitting import Fittable
from symfam.constructions.model import Modelled, modelled
from symfam.engine.run import TIMEOUT
from symfam.errors import InputError
from symfam.identifiers import identifier
from symfam.reading import Density, read, read_spec
from symfam.reading.amending import estimating
from symfam.specs import load_spec

if TYPE_CHECKING:
    from symfam.inference.comparison import Comparison

Candidates = Iterable[Any] | Mapping[str, Any]


def compare(candidates: Candidates, *x: Any, **options: Any) -> Comparison:
    """Fit each catalog name, spec file, family or model in a list or dict, and rank them by AIC.

    The options are those of `fit`; a constant goes to the candidates that have it. Those of a catalog entry or a
    spec file that are given no value are estimated.
    """
    from symfam.inference.comparison import compared

    if not (models := named_models(candidates, options, TIMEOUT)):
        raise InputError("There are no candidates to compare.")
    return compared(with_data(models, x, options))


def read_candidate(source: str | PathLike[str], given: Collection[str]) -> Density:
    """A spec, in which each constant that is not `given` is a parameter. Sizes of arrays stay as they are."""
    density = read_spec(source)
    if any(hasattr(domain, "shape") for _, domain in density.space.entries):
        return density
    unknown = [c.name for c in density.constants.symbols if not {c.name, identifier(c.name)} & {*given}]
    return read(**estimating(load_spec(source), unknown)) if unknown else density


def named_models(candidates: Candidates, given: Collection[str], timeout: float | None) -> list[tuple[str, Modelled]]:
    if isinstance(candidates, str | PathLike | Fittable):
        candidates = [candidates]
    pairs = candidates.items() if isinstance(candidates, Mapping) else ((None, each) for each in candidates)
    names, records = [], []
    for position, (name, candidate) in enumerate(pairs, 1):
        if isinstance(candidate, Fittable):
            record = candidate._modelled
        elif isinstance(candidate, str | PathLike):
            record = modelled(partial(read_candidate, candidate, given), timeout)
        else:
            raise InputError(f"A candidate is a catalog name, a spec file, a family or a model, not {candidate!r:.60}.")
        names.append(str(name if name is not None else record.split.density.name or f"model {position}"))
        records.append(record)
    return [*zip(names, records, strict=True)]


def unique_names(names: Sequence[str]) -> list[str]:
    return [f"{name} ({k + 1})" if name in names[:k] else name for k, name in enumerate(names)]


def with_data(models: Sequence[tuple[str, Modelled]], x: tuple[Any, ...], options: Mapping[str, Any]) -> list[Any]:
    """Each with the data, and with those of the options that it takes."""
    from symfam.adapters.chunks import OPTIONS, Columns, names_of

    found, unused = [], set(options)
    for name, (_, record) in zip(unique_names([name for name, _ in models]), models, strict=True):
        names = names_of(record.split.density)
        own = {key: value for key, value in options.items() if key in (*names.constants, *map(names.own, OPTIONS))}
        found.append((name, record, Columns(record, names, x, own)))
        unused -= own.keys()
    if unused:
        raise InputError(f"{min(unused)} is neither an option of fit nor a constant of any candidate.")
    return found
