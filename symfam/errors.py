"""The errors that symfam raises. This module imports nothing heavy."""

from typing import Any


class SymfamError(Exception):
    """The base of every error that symfam raises on purpose."""


class InputError(SymfamError, ValueError):
    """A formula, domain, file or argument that cannot be used."""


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
