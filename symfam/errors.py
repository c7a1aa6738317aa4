"""The errors that symfam raises. This module imports nothing heavy."""

from collections.abc import Sequence
from typing import Any


class SymfamError(Exception):
    """The base of every error that symfam raises on purpose."""


class InputError(SymfamError, ValueError):
    """A formula, domain, file or argument that cannot be used."""


class NotConjugate(InputError):
    """A prior, or a latent variable's complete conditional, is not conjugate; `variables` names those at fault."""

    def __init__(self, message: str, variables: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.variables = tuple(variables)


class InvalidDensity(SymfamError):
    """The density is negative somewhere, or is never integrable."""


class _WithVerdict(SymfamError):
    def __init__(self, message: str, verdict: Any = None) -> None:
        super().__init__(message)
        self.verdict = verdict


class NotExponential(_WithVerdict):
    """The family is not exponential; `verdict` says why."""


class Undecided(_WithVerdict):
    """No checked answer was reached; `verdict`, where there is one, holds what was established."""
