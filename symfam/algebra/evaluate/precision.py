"""The working precision, which is set for the length of a call and then given back.

FLINT and mpmath each have one precision for the whole process. Calls in several threads share one setting, and the
last to end restores the host's.
"""

from __future__ import annotations

import operator
import threading
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

import mpmath
from flint import ctx

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

BITS = 640
_MPMATH_BITS = 53

_lock = threading.RLock()
_users: set[int] = set()
_host: list[tuple[int, int]] = []


def precisely(work: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """The function, run at the working precision."""

    @wraps(work)
    def scoped(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        thread = threading.get_ident()
        if thread in _users:
            return work(*args, **kwargs)
        try:
            with _lock:
                if not _host:
                    _host.append((ctx.prec, mpmath.mp.prec))
                _users.add(thread)
                if len(_users) == 1:
                    ctx.prec, mpmath.mp.prec = BITS, _MPMATH_BITS
            return work(*args, **kwargs)
        finally:
            try:
                _leave(thread)
            except BaseException:  # An interruption may land in the clean-up itself.
                _leave(thread)
                raise

    return scoped


def _leave(thread: int) -> None:
    with _lock:
        _users.discard(thread)
        if not _users and _host:
            ctx.prec, mpmath.mp.prec = _host[0]
            _host.clear()


def with_bits(bits: int, function: Callable[..., Result], *arguments: Any) -> Result:
    """One function of FLINT's at another precision.

    The three steps run within a single call into C, so that no other thread and no interruption comes between them.
    """
    steps: tuple[Any, ...] = (
        partial(setattr, ctx, "prec", bits),
        partial(function, *arguments),
        partial(setattr, ctx, "prec", ctx.prec),
    )
    return list(map(operator.call, steps))[1]
