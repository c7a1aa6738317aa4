"""Run the stages under one time limit. A stage that fails or runs out of time gives "undecided", never a guess."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple, TypeVar

from symfam.algebra.claims import presume, recording
from symfam.algebra.deadline import is_limited, within
from symfam.algebra.evaluate.precision import precisely
from symfam.algebra.matrix.domains import has_arrays
from symfam.algebra.steps import Statement, say, say_text
from symfam.engine.factoring import Classification, classify
from symfam.engine.partition import Moments, ScalarMoments, partition
from symfam.engine.partition.derivation import require_integrable
from symfam.errors import InputError, SymfamError, Undecided
from symfam.records.density import Density
from symfam.records.factorization import Factorization

Result = TypeVar("Result")

TIMEOUT = 60.0


@precisely
def limited(work: Callable[[], Result], timeout: float | None) -> Result:
    """The result of the work, or `Undecided` once the time is up. Within another such call, that one's limit holds."""
    if timeout is not None and not (isinstance(timeout, Real) and timeout > 0):
        raise InputError(f"timeout is a positive number of seconds, or None for no limit; got {timeout!r}.")

    def expired() -> Result:
        raise Undecided(f"No answer within {timeout:g} s; a larger timeout may give one.")

    return within(timeout, work, expired)


def guarded(work: Callable[[], Result], timeout: float | None) -> Result:
    """As `limited`, for symbolic work. An unforeseen error ends the user's whole call, and is named as what it is.

    Turned into `Undecided` any earlier, it would be taken for "no closed form" by the step that met it.
    """
    if is_limited():
        return work()
    try:
        return limited(work, timeout)
    except (SymfamError, OSError):
        raise
    except Exception as failure:
        name = type(failure).__name__
        raise Undecided(
            f"symfam failed on this density, through a fault of its own or of SymPy's ({name}: {failure})."
        ) from failure


class _Stages(NamedTuple):
    """For scalars, or for blocks."""

    classify: Callable[..., Classification]
    require_integrable: Callable[..., None]
    partition: Callable[..., Any]
    moments: Callable[..., Moments]


def chosen(factor: Callable[[], Factorization]) -> Moments:
    """The family of a factorization that was not found by classifying a density."""
    with recording() as unproved:
        derivation = partition(factor())
    return ScalarMoments(replace(derivation, unproved=tuple(unproved)))


class Run:
    """One pass of a density through the stages, which remembers how far it came."""

    def __init__(self, read: Callable[[], Density]) -> None:
        self._read = read
        self._density: Density | None = None
        self._established: list[Statement] = []

    def checked(self) -> Classification:
        """The verdict alone. Over several variables, integrability does not show along any one of them."""
        with recording() as unproved:
            found = self._classification()
            if found.factorization is not None:
                self._stages.require_integrable(found.factorization)
        return replace(found, unproved=tuple(unproved))

    def moments(self) -> Moments | Classification:
        """The derived family, or else the verdict that stands in its way."""
        with recording() as unproved:
            found = self._classification()
            if found.factorization is None:
                return replace(found, unproved=tuple(unproved))
            derivation = self._stages.partition(found.factorization)
        return self._stages.moments(replace(derivation, unproved=tuple(unproved)))

    def _classification(self) -> Classification:
        self._density = self._read()
        found = self._stages.classify(self._density, self._established.append)
        for claim in (*self._density.unproved, *found.unproved):
            presume(claim)
        return found

    @property
    def _stages(self) -> _Stages:
        if self._density is None or not has_arrays(self._density.space):
            return _Stages(classify, require_integrable, partition, ScalarMoments)
        from symfam.engine.factoring.matrix import classify_blocks
        from symfam.engine.partition import matrix as blocks

        return _Stages(classify_blocks, blocks.require_integrable, blocks.partition_blocks, blocks.block_moments)

    def undecided(self, doubt: Undecided) -> Classification:
        if self._density is None:
            raise doubt
        reason = say_text(str(doubt))
        if self._established:
            reason = sum(self._established, reason + say("This much was established."))
        return Classification(self._density, "undecided", reason)
