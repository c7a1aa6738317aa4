"""Pickling for the values of a module that another process may not be able to import by name."""

import dataclasses
import importlib
import operator
import zlib
from functools import lru_cache
from typing import Any


class _Call:
    """Unpickles as the value of a call."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        self.call = function, arguments

    def __reduce__(self) -> Any:
        return self.call


@lru_cache(maxsize=1)
def _packed_source() -> bytes:
    return zlib.compress(globals()["__source__"].encode())


class _ThisModule:
    """Unpickles as this module: made again from its source if it was loaded from text, and imported otherwise."""

    def __reduce__(self) -> Any:
        names = globals()
        if "__source__" in names:
            return names["__reload__"], (_Call(bytes.decode, _Call(zlib.decompress, _packed_source())),)
        return importlib.import_module, (__name__,)


class _Portable:
    """A dataclass that pickles as its fields and a way to its module."""

    def __reduce__(self: Any) -> Any:
        fields = (getattr(self, field.name) for field in dataclasses.fields(self))
        return operator.methodcaller(type(self).__name__, *fields), (_ThisModule(),)
