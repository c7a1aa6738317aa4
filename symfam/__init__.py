"""Factor a density as h(x) exp(eta . T(x) - A(eta)), and get its moments, NumPy code and a LaTeX derivation.

The names are loaded on first use, so that the command line can start without SymPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from symfam.errors import InputError, InvalidDensity, NotConjugate, NotExponential, SymfamError, Undecided

if TYPE_CHECKING:
    from symfam.api import (
        Family,
        Model,
        Verdict,
        check,
        compare,
        derive,
        from_statistics,
        load,
        maximum_entropy,
        mean_field,
        migrate,
        model,
        product,
    )
    from symfam.inference.online.markov import markov_learner

__all__ = [
    "Family",
    "InputError",
    "InvalidDensity",
    "Model",
    "NotConjugate",
    "NotExponential",
    "SymfamError",
    "Undecided",
    "Verdict",
    "check",
    "compare",
    "derive",
    "from_statistics",
    "load",
    "markov_learner",
    "maximum_entropy",
    "mean_field",
    "migrate",
    "model",
    "product",
]

_HOMES = {"markov_learner": "inference.online.markov"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'symfam' has no attribute {name!r}")
    return getattr(import_module(f"symfam.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
