"""Pickling for the values of a module that another process may not be able to import by name."""

import dataclasses
import importlib
import operator
from typing import Any


class _ThisModule:
    """Unpickles as this module: made again from its source if it was loaded from text, and imported otherwise."""

    def __reduce__(self) -> Any:
        names = globals()
        if "__source__" in names:
            return names["__reload__"], (names["__source__"],)
        return importlib.import_module, (__name__,)


class _Portable:
    """A dataclass that pickles as its fields and a way to its module."""

    def __reduce__(self: Any) -> Any:
        fields = (getattr(self, field.name) for field in dataclasses.fields(self))
        return operator.methodcaller(type(self).__name__, *fields), (_ThisModule(),)
