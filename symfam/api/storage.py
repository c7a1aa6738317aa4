"""A family as bytes that any later release can open, and the opening of what earlier ones pickled.

What is stored is the statement of the family: its density and its history, in a fixed vocabulary. The derived records
go with it, but only the source that wrote them reads them. Any other derives the family again, so that a fault which
has been fixed since does not live on in a file.
"""

from __future__ import annotations

import hashlib
import io
import pickle
import warnings
import zlib
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import sympy as sp

from symfam.algebra.steps import Step, say
from symfam.constructions.derived import Derived, Origin, Publish, derived
from symfam.constructions.iid import Copies
from symfam.constructions.model import Modelled, modelled
from symfam.engine.run import TIMEOUT, chosen, guarded
from symfam.errors import InputError

_HEADER = b"symfam family 1\n"
_VOCABULARY = (
    "records.density",
    "algebra.domains",
    "algebra.evaluate.derivatives",
    "algebra.quadrature.totals",
    "algebra.steps",
    *(f"algebra.matrix.{name}" for name in ("domains", "nodes", "conditions", "special")),
    "report.document",
    "constructions.derived",
)
"""The modules whose classes a statement may hold. Each is stored by its bare name, and so is free to move."""
_FORM = ("h", "log_h", "T", "eta", "offset")


def stored(family: Derived | Modelled) -> bytes:
    """The header, and then the keywords of `_restored`."""
    if isinstance(family, Modelled):
        statement: dict[str, Any] = {"model": family.split.density}
        family = family.part
    elif isinstance(family, Copies):
        statement = {"copies": (family.single, family.one, family.count)}
    else:
        statement = _statement(family.moments) | {
            "records": (_fingerprint(), zlib.compress(pickle.dumps(family.moments)))
        }
    stream = io.BytesIO()
    stream.write(_HEADER)
    _Pickler(stream).dump({"timeout": family.timeout, "origin": family.origin, **statement})
    return stream.getvalue()


def opened(data: bytes, publish: Publish) -> Any:
    """What `stored` wrote, or any pickle of 0.1.0."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InputError(f"Give the bytes of a pickle, as from Path(...).read_bytes(), not {data!r:.60}.")
    try:
        if data[: len(_HEADER)] == _HEADER:
            return found if isinstance(found := _read(data), Modelled) else publish(found)
        return _FirstReleaseReader(io.BytesIO(data), publish).load()
    except (pickle.UnpicklingError, EOFError) as error:
        raise InputError(f"These bytes are not a whole pickle: {error}") from None


def _read(data: bytes) -> Derived | Modelled:
    """A model is its density alone, and is always derived again."""
    stated = _Unpickler(io.BytesIO(data[len(_HEADER) :])).load()
    return modelled(lambda: stated["model"], stated["timeout"]) if "model" in stated else _restored(**stated)


def _statement(moments: Any) -> dict[str, Any]:
    factored = moments.derivation.factorization
    return {"density": factored.density, "form": {name: getattr(factored, name) for name in _FORM}}


def _restored(
    timeout: float | None,
    origin: Origin | None = None,
    density: Any = None,
    form: Any = None,
    records: tuple[str, bytes] = ("", b""),
    copies: Any = None,
) -> Derived:
    if copies:
        family: Derived = Copies(_record_of(copies[0]), *copies[1:])
    elif records[0] == _fingerprint():
        family = Derived(pickle.loads(zlib.decompress(records[1])), timeout)
    else:
        family = Derived(_derived_again(density, form, timeout), timeout)
    family.origin = restored_origin(origin)
    return family


def restored_origin(origin: Origin | None) -> Origin | None:
    return origin and replace(origin, copies=_record_of(origin.copies))


def _record_of(family: Any) -> Any:
    """In earlier files, a family that is part of another is a `Family`."""
    return getattr(family, "_record", family)


def _derived_again(density: Any, form: dict[str, Any], timeout: float | None) -> Any:
    timeout = timeout and max(timeout, TIMEOUT)  # It was set for the machine that stored the family.
    moments = derived(density, timeout).moments
    found = moments.derivation.factorization
    if deepcopy(found.T) == form["T"]:  # A copy is evaluated afresh, as the stored one was.
        return moments
    if form["eta"] == density.parameters.symbols and found.order == len(found.T) == len(form["T"]):
        # The statistics were chosen, as by `from_statistics`, and keep their order and their scale.
        kernel = form["log_h"] + sp.Add(*map(sp.Mul, form["eta"], form["T"]))
        step = Step(say("The statistics were chosen."), sp.log(density.expression, evaluate=False), kernel)
        return guarded(lambda: chosen(lambda: replace(found, **form, relations=(), steps=(step,))), timeout)
    warnings.warn(
        f"The family was stored with T = {form['T']}, and now has T = {found.T}. "
        "Natural parameters and means that were kept beside it refer to the old statistic.",
        stacklevel=2,
    )
    return moments


@cache
def _fingerprint() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


@cache
def _classes() -> dict[str, type]:
    members = (member for name in _VOCABULARY for member in vars(import_module(f"symfam.{name}")).values())
    return {cls.__name__: cls for cls in members if isinstance(cls, type) and _is_own(cls.__module__)}


def _is_own(module: str) -> bool:
    return module.startswith("symfam.")


class _Pickler(pickle.Pickler):
    def persistent_id(self, value: Any) -> str | bytes | None:
        if isinstance(value, Derived):
            return stored(value)
        if not isinstance(value, type) or not _is_own(value.__module__ or ""):
            return None
        if _classes().get(value.__name__) is not value:
            raise pickle.PicklingError(f"{value.__name__} is not in the vocabulary of a stored family.")
        return value.__name__


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, key: str | bytes) -> Any:
        return _classes()[key] if isinstance(key, str) else _read(key)


class _Record(SimpleNamespace):
    """A derived record of 0.1.0 that is no more, from which only the statement is read."""


def _first_release_class(module: str, name: str, publish: Publish) -> Any:
    """What stands for a class in a pickle of 0.1.0, where a family is a call of its class on the derived records.

    Those records rest on sample points, so only the statement is taken from them.
    """
    if name in ("Family", "ArrayFamily"):
        return lambda moments, timeout: publish(_restored(timeout, **_statement(moments)))
    if name == "Copies":
        return lambda *copies: publish(_restored(None, copies=copies))
    if name in ("Moments", "BlockMoments", "_AtFixedSizes"):
        return lambda derivation: _Record(derivation=derivation)
    if name in _classes():
        return _classes()[name]
    if module.startswith(("symfam.partition", "symfam.factoring", "symfam.algebra")):
        return _Record
    with suppress(ImportError, KeyError):
        return vars(import_module(module))[name]
    raise InputError(f"Families, summaries and fits are migrated, but this pickle holds a {name}.")


class _FirstReleaseReader(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, publish: Publish) -> None:
        super().__init__(stream)
        self._publish = publish

    def find_class(self, module: str, name: str) -> Any:
        return (
            _first_release_class(module, name, self._publish) if _is_own(module) else super().find_class(module, name)
        )
