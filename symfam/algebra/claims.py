"""A claim is proved, refuted or unknown, and one that is used unproved is put on record.

A sample can refute a claim, but never proves one. So a step that would like a claim to hold either does without it,
or calls `presume`, and its result then says that it rests on evidence.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

import sympy as sp

from symfam.algebra.steps import Statement

Result = TypeVar("Result")


@dataclass(frozen=True)
class Proved:
    pass


@dataclass(frozen=True)
class Refuted:
    witness: Mapping[sp.Symbol, Any]


@dataclass(frozen=True)
class Unknown:
    """`supported` if the claim held at points that cover every feature of its formula."""

    supported: bool


Answer = Proved | Refuted | Unknown

_record: ContextVar[list[Statement] | None] = ContextVar("unproved", default=None)


@contextmanager
def recording() -> Iterator[list[Statement]]:
    """The claims that are presumed within the block. Whoever opens a record must pass it on with the result."""
    unproved: list[Statement] = []
    token = _record.set(unproved)
    try:
        yield unproved
    finally:
        _record.reset(token)


def may_presume() -> bool:
    return _record.get() is not None


def presume(claim: Statement) -> bool:
    """Take a claim on evidence, which is allowed only where a record is open to report it.

    The claim is a clause that can follow "it is not proved that", with no full stop.
    """
    unproved = _record.get()
    if unproved is not None and claim not in unproved:
        unproved.append(claim)
    return unproved is not None


def accepted(answer: Answer, claim: Statement) -> bool:
    """Whether to go on as if the claim held: it is proved, or it is supported and now on record."""
    return isinstance(answer, Proved) or (answer == Unknown(supported=True) and presume(claim))


def caveats(unproved: Iterable[Statement]) -> list[Statement]:
    """A sentence for each claim, as every output words it."""
    return [
        Statement("It is not proved that") + claim.ended("; that rests on numerical evidence.") for claim in unproved
    ]


def aside(work: Callable[[], Result]) -> tuple[Result, list[Statement]]:
    """The result of the work and what it presumed, which is not yet on record."""
    if not may_presume():
        return work(), []
    with recording() as unproved:
        return work(), unproved


def tentatively(work: Callable[[], Result]) -> Result:
    """The result of an attempt. What it presumed is forgotten if it raises or gives None."""
    result, unproved = aside(work)
    for claim in unproved if result is not None else ():
        presume(claim)
    return result
