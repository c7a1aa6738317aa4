"""Factor a density as h(x) exp(eta . T(x) - A(eta)), and get its moments, NumPy code and a LaTeX derivation.

The names are loaded on first use, so that the command line can start without SymPy.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from symfam.errors import InputError, InvalidDensity, NotConjugate, NotExponential, SymfamError, Undecided

if TYPE_CHECKING:
    from symfam.api import (
        Family,
        Verdict,
        check,
        derive,
        from_statistics,
        load,
        maximum_entropy,
        mean_field,
        migrate,
        product,
    )
    from symfam.inference.online.markov import markov_learner

__all__ = [
    "Family",
    "InputError",
    "InvalidDensity",
    "NotConjugate",
    "NotExponential",
    "SymfamError",
    "Undecided",
    "Verdict",
    "check",
    "derive",
    "from_statistics",
    "load",
    "markov_learner",
    "maximum_entropy",
    "mean_field",
    "migrate",
    "product",
]

_HOMES = {"markov_learner": "inference.online.markov"}

_MOVED = {"family": ["Family"], "inference.copies": ["Copies"], "inference.stating": ["Origin"]}
"""The classes that pickles of 0.1.0 name in modules that are no more. `pickle.loads` finds them through `storage`."""


class _FormerModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name not in _MOVED[self.__name__.removeprefix("symfam.")]:  # `pickle.dumps` asks every module for names.
            raise AttributeError(name)
        publish = import_module("symfam.api.family").published
        return import_module("symfam.api.storage").first_release_class(self.__name__, name, publish)


sys.modules.update({f"symfam.{name}": _FormerModule(f"symfam.{name}") for name in _MOVED})


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'symfam' has no attribute {name!r}")
    return getattr(import_module(f"symfam.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
