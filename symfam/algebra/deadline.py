"""The user's time limit, which holds in any thread with no signal, main guard or child process.

Nothing else in symfam reads a clock. The work stops itself at a checkpoint, where no state is half changed. Only if it
stays long inside a library does a watcher thread raise the exception in it.
"""

import _thread
import ctypes
import sys
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from types import FrameType
from typing import TypeVar

from sympy.core.cache import clear_cache

Result = TypeVar("Result")

_GRACE, _REPEAT = 0.5, 0.02
_FRAGILE = ("importlib._bootstrap", "sympy.core.assumptions", "sympy.core.facts", "threading", "contextlib")
"""Modules whose work must not be cut short, since it would leave a lock held or a table half filled."""

_end: ContextVar[float | None] = ContextVar("deadline", default=None)


class OutOfTime(BaseException):
    """The limit has passed. It is not an `Exception`, so that no library's error handling swallows it."""


def checkpoint() -> None:
    if (end := _end.get()) is not None and time.monotonic() > end:
        raise OutOfTime


def is_limited() -> bool:
    """Whether a call further out has the clock."""
    return _end.get() is not None


def within(seconds: float | None, work: Callable[[], Result], otherwise: Callable[[], Result]) -> Result:
    """The result of `work`, or of `otherwise` if the seconds run out first.

    Only the outermost limit counts, so that no result depends on which inner step was quick enough.
    """
    if is_limited():
        return work()
    seconds = float("inf") if seconds is None else seconds
    worker, guard, done, forced = threading.get_ident(), threading.Lock(), threading.Event(), threading.Event()

    def limited() -> Result:
        _end.set(time.monotonic() + seconds)
        return work()

    def watch() -> None:
        delay = seconds + _GRACE
        while not done.wait(delay):
            with guard:
                if not done.is_set() and _may_stop(sys._current_frames().get(worker), limited.__code__):
                    forced.set()
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(worker), ctypes.py_object(OutOfTime))
            delay = _REPEAT  # A finalizer or a bare `except` may have eaten the last one.

    try:
        try:
            if seconds < threading.TIMEOUT_MAX / 2:
                _thread.start_new_thread(watch, ())  # A `Thread` would wait until it runs.
            return copy_context().run(limited)
        finally:
            done.set()
            with guard:  # An exception that is already on its way lands here, and not in the caller.
                pass
    except OutOfTime:
        done.set()
    if forced.is_set():
        clear_cache()
    return otherwise()


def _may_stop(frame: FrameType | None, start: object) -> bool:
    """Whether the thread is within the limited work, and at no fragile point of it."""
    if frame is not None and frame.f_code.co_name in ("__enter__", "__exit__"):
        return False
    innermost = True
    while frame is not None and frame.f_code is not start:
        module = frame.f_globals.get("__name__", "")
        if module.startswith(_FRAGILE[0]) or (innermost and module.startswith(_FRAGILE)):
            return False
        frame, innermost = frame.f_back, False
    return frame is not None
