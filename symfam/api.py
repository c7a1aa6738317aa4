"""The calls that start from a density."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from typing import Any

from symfam.engine import TIMEOUT, Run, chosen, guarded
from symfam.errors import NotExponential, Undecided
from symfam.factoring import Classification
from symfam.factoring.statistics import with_statistics
from symfam.family import Family
from symfam.reading import read, read_spec
from symfam.reading.density import Density
from symfam.verdict import Verdict

__all__ = ["Family", "Verdict", "check", "check_density", "derive", "derive_density", "from_statistics", "load"]


def derive(
    density: Any,
    variables: Any = None,
    parameters: Any = None,
    constants: Any = None,
    *,
    name: str | None = None,
    timeout: float | None = TIMEOUT,
) -> Family:
    """Factor a density as h(x) exp(eta . T(x) - A(eta)).

    `density` is a SymPy expression, a formula as text or a `sympy.stats` variable, and need not be normalized.
    `variables`, `parameters` and `constants` are each a symbol, a sequence of symbols, or a mapping from symbol or
    name to domain. Left out, `parameters` is every other symbol. `timeout` is in seconds.

    Raises `NotExponential`, `InvalidDensity` or `Undecided`, each with its reason.
    """
    return _derive(lambda: read(density, variables, parameters, constants, name=name), timeout)


def check(
    density: Any,
    variables: Any = None,
    parameters: Any = None,
    constants: Any = None,
    *,
    name: str | None = None,
    timeout: float | None = TIMEOUT,
) -> Verdict:
    """Say whether a density is an exponential family, and why. The arguments are those of `derive`."""
    return _check(lambda: read(density, variables, parameters, constants, name=name), timeout)


def load(source: str | PathLike[str], *, timeout: float | None = TIMEOUT) -> Family:
    """Derive the family of a spec file, or of a name in the catalog."""
    return _derive(lambda: read_spec(source), timeout)


def from_statistics(
    T: Any,
    variables: Any,
    h: Any = 1,
    constants: Any = None,
    *,
    name: str | None = None,
    timeout: float | None = TIMEOUT,
) -> Family:
    """The family h exp(theta . T - A), whose parameters theta1, theta2, ... are the natural ones."""
    statistics = list(T) if isinstance(T, Sequence) and not isinstance(T, str) else [T]
    factor = partial(with_statistics, statistics, variables, h, constants, name)
    return Family(guarded(lambda: chosen(factor), timeout), timeout)


def derive_density(density: Density, timeout: float | None = TIMEOUT) -> Family:
    return _derive(lambda: density, timeout)


def check_density(density: Density, timeout: float | None = TIMEOUT) -> Verdict:
    return _check(lambda: density, timeout)


def _check(reading: Callable[[], Density], timeout: float | None) -> Verdict:
    run = Run(reading)
    try:
        return Verdict(guarded(run.checked, timeout))
    except Undecided as doubt:
        return Verdict(run.undecided(doubt))


def _derive(reading: Callable[[], Density], timeout: float | None) -> Family:
    run = Run(reading)
    try:
        found = guarded(run.moments, timeout)
    except Undecided as doubt:
        verdict = Verdict(run.undecided(doubt))
        raise Undecided(verdict.reason, verdict) from doubt.__cause__
    if not isinstance(found, Classification):
        return Family(found, timeout)
    verdict = Verdict(found)
    if found.kind in ("support-varies", "not-exponential"):
        raise NotExponential(verdict.explanation, verdict)
    advice = "" if found.order is None else " To derive it, give the constant a value."
    raise Undecided(verdict.reason + advice, verdict)
