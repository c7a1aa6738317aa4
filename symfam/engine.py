"""Run the stages under one time limit. A stage that fails or runs out of time gives "undecided", never a guess."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple, TypeVar

from symfam.algebra.arrays.domains import has_arrays
from symfam.algebra.deadline import within
from symfam.algebra.steps import Statement, say, say_text
from symfam.errors import InputError, SymfamError, Undecided
from symfam.factoring import Classification, classify
from symfam.partition import Moments, partition
from symfam.partition.derivation import require_integrable
from symfam.reading.density import Density

Result = TypeVar("Result")

TIMEOUT = 60.0


def limited(work: Callable[[], Result], timeout: float | None) -> Result:
    """The result of the work, or `Undecided` once the time is up."""
    if timeout is not None and not (isinstance(timeout, Real) and timeout > 0):
        raise InputError(f"timeout is a positive number of seconds, or None for no limit; got {timeout!r}.")

    def expired() -> Result:
        raise Undecided(f"No answer within {timeout:g} s; a larger timeout may give one.")

    return within(timeout, work, expired)


def guarded(work: Callable[[], Result], timeout: float | None) -> Result:
    """As `limited`, for symbolic work, whose failures also mean "undecided"."""
    try:
        return limited(work, timeout)
    except (SymfamError, OSError):
        raise
    except Exception as failure:  # SymPy gives up with errors of every kind.
        raise Undecided(f"The algebra failed on this density ({type(failure).__name__}: {failure}).") from failure


class _Stages(NamedTuple):
    """For scalars, or for blocks."""

    classify: Callable[..., Classification]
    require_integrable: Callable[..., None]
    partition: Callable[..., Any]
    moments: Callable[..., Any]


class Run:
    """One pass of a density through the stages, which remembers how far it came."""

    def __init__(self, read: Callable[[], Density]) -> None:
        self._read = read
        self._density: Density | None = None
        self._established: list[Statement] = []

    def classification(self) -> Classification:
        self._density = self._read()
        return self._stages.classify(self._density, self._established.append)

    def checked(self) -> Classification:
        """The verdict alone. Over several variables, integrability does not show along any one of them."""
        found = self.classification()
        if found.factorization is not None:
            self._stages.require_integrable(found.factorization)
        return found

    def moments(self) -> Moments | Classification:
        """The derived family, or else the verdict that stands in its way."""
        found = self.classification()
        stages = self._stages
        return found if found.factorization is None else stages.moments(stages.partition(found.factorization))

    @property
    def _stages(self) -> _Stages:
        if self._density is None or not has_arrays(self._density.space):
            return _Stages(classify, require_integrable, partition, Moments)
        from symfam.factoring.blocks import classify_blocks
        from symfam.partition import blocks

        return _Stages(classify_blocks, blocks.require_integrable, blocks.partition_blocks, blocks.block_moments)

    def undecided(self, doubt: Undecided) -> Classification:
        if self._density is None:
            raise doubt
        reason = say_text(str(doubt))
        if self._established:
            reason = sum(self._established, reason + say("This much was established."))
        return Classification(self._density, "undecided", reason)
