"""Factor a density as h(x) exp(eta . T(x) - A(eta)), and get its moments, NumPy code and a LaTeX derivation.

The names are loaded on first use, so that the command line can start without SymPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from symfam.errors import InputError, InvalidDensity, NotConjugate, NotExponential, SymfamError, Undecided

if TYPE_CHECKING:
    from symfam.api import check, derive, from_statistics, load
    from symfam.family import Family
    from symfam.inference.entropy import maximum_entropy
    from symfam.inference.markov import markov_learner
    from symfam.inference.products import product
    from symfam.inference.variational import mean_field
    from symfam.storage import migrate
    from symfam.verdict import Verdict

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

_HOMES = {
    "markov_learner": "inference.markov",
    "maximum_entropy": "inference.entropy",
    "mean_field": "inference.variational",
    "migrate": "storage",
    "product": "inference.products",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'symfam' has no attribute {name!r}")
    return getattr(import_module(f"symfam.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
