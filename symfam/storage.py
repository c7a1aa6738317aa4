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
from copy import deepcopy
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import sympy as sp

from symfam.algebra.steps import Step, say
from symfam.api import derive_density
from symfam.engine import TIMEOUT, chosen, guarded
from symfam.errors import InputError
from symfam.family import Family

_HEADER = b"symfam family 1\n"
_VOCABULARY = (
    "reading.density",
    "algebra.domains",
    "algebra.functions",
    "algebra.steps",
    *(f"algebra.arrays.{name}" for name in ("domains", "nodes", "conditions", "special")),
    "report.document",
    "inference.stating",
)
"""The modules whose classes a statement may hold. Each is stored by its bare name, and so is free to move."""
_FORM = ("h", "log_h", "T", "eta", "offset")


def migrate(data: bytes) -> Any:
    """The object that this or an earlier release pickled into these bytes. As with `pickle`, trust their source."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InputError(f"Give the bytes of a pickle, as from Path(...).read_bytes(), not {data!r:.60}.")
    stream = io.BytesIO(data)
    try:
        if stream.read(len(_HEADER)) == _HEADER:
            return _restored(**_Reader(stream).load())
        return _FirstReleaseReader(io.BytesIO(data)).load()
    except (pickle.UnpicklingError, EOFError) as error:
        raise InputError(f"These bytes are not a whole pickle: {error}") from None


migrate.__module__ = "symfam"  # The one name that the pickle of a family holds.


def stored(family: Family, **statement: Any) -> tuple[Any, ...]:
    """For `__reduce__`. The keywords are those of `_restored`."""
    stream = io.BytesIO()
    stream.write(_HEADER)
    _Writer(stream).dump({"timeout": family.timeout, "origin": family.origin, **statement})
    return migrate, (stream.getvalue(),)


def statement_of(moments: Any) -> dict[str, Any]:
    factored = moments.derivation.factorization
    return {"density": factored.density, "form": {name: getattr(factored, name) for name in _FORM}}


def records_of(moments: Any) -> tuple[str, bytes]:
    return _fingerprint(), zlib.compress(pickle.dumps(moments))


def _restored(
    timeout: float | None,
    origin: Any = None,
    density: Any = None,
    form: Any = None,
    records: tuple[str, bytes] = ("", b""),
    copies: Any = None,
) -> Family:
    if copies:
        family = import_module("symfam.inference.copies").Copies(*copies)
    elif records[0] == _fingerprint():
        family = Family(pickle.loads(zlib.decompress(records[1])), timeout)
    else:
        family = Family(derived_again(density, form, timeout), timeout)
    family.origin = origin
    return family


def derived_again(density: Any, form: dict[str, Any], timeout: float | None) -> Any:
    timeout = timeout and max(timeout, TIMEOUT)  # It was set for the machine that stored the family.
    moments = derive_density(density, timeout).moments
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
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


@cache
def _classes() -> dict[str, type]:
    members = (member for name in _VOCABULARY for member in vars(import_module(f"symfam.{name}")).values())
    return {cls.__name__: cls for cls in members if isinstance(cls, type) and _is_own(cls.__module__)}


def _is_own(module: str) -> bool:
    return module.startswith("symfam.")


class _Writer(pickle.Pickler):
    def persistent_id(self, value: Any) -> str | None:
        if not isinstance(value, type) or not _is_own(value.__module__ or ""):
            return None
        if _classes().get(value.__name__) is not value:
            raise pickle.PicklingError(f"{value.__name__} is not in the vocabulary of a stored family.")
        return value.__name__


class _Reader(pickle.Unpickler):
    def persistent_load(self, name: str) -> type:
        return _classes()[name]


class _Record(SimpleNamespace):
    """A derived record of 0.1.0 that is no more, from which only the statement is read."""


class _FirstReleaseReader(pickle.Unpickler):
    """0.1.0 pickled a family as a call of its class on the derived records."""

    def find_class(self, module: str, name: str) -> Any:
        if not _is_own(module):
            return super().find_class(module, name)
        if name in ("Family", "ArrayFamily"):
            return lambda moments, timeout: _restored(timeout, **statement_of(moments))
        if name == "Copies":
            return lambda *copies: _restored(None, copies=copies)
        if name in ("Moments", "BlockMoments", "_AtFixedSizes"):
            return lambda derivation: _Record(derivation=derivation)
        if name in _classes():
            return _classes()[name]
        try:
            return super().find_class(module, name)
        except (ImportError, AttributeError):
            if module.startswith(("symfam.partition", "symfam.factoring", "symfam.algebra")):
                return _Record
            raise InputError(f"Families, summaries and fits are migrated, but this pickle holds a {name}.") from None
