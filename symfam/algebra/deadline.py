"""Time limits that hold in any thread, with no signal, main guard or child process.

SymPy is pure Python, so a watcher thread can stop it by raising an exception inside the thread that runs it.
"""

import ctypes
import threading
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

_REPEAT = 0.05


class OutOfTime(BaseException):
    """A limit has passed. It is not an `Exception`, so that no library's error handling swallows it."""


def within(seconds: float | None, work: Callable[[], Result], otherwise: Callable[[], Result]) -> Result:
    """The result of `work`, or of `otherwise` if the seconds run out first. Limits nest."""
    if seconds is None:
        return work()

    class Expired(OutOfTime):
        """This limit, and not one around it."""

    worker, done, guard = ctypes.c_ulong(threading.get_ident()), threading.Event(), threading.Lock()

    def watch() -> None:
        delay = min(seconds, threading.TIMEOUT_MAX)
        while not done.wait(delay):
            with guard:
                if not done.is_set():
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(worker, ctypes.py_object(Expired))
            delay = _REPEAT  # A finalizer or a bare `except` may have eaten the first one.

    def stop() -> None:
        with guard:
            done.set()

    try:
        try:
            threading.Thread(target=watch, daemon=True).start()
            return work()
        finally:
            # The exception may land in this very clean-up, so that is repeated until it has run to its end.
            while not done.is_set():
                try:
                    stop()
                except Expired:
                    continue
    except Expired:
        stop()
    return otherwise()


def attempt(seconds: float, work: Callable[[], Result]) -> Result | None:
    """The result of one of SymPy's open-ended algorithms, or None if it fails or takes too long."""
    try:
        return within(seconds, work, lambda: None)
    except Exception:  # They signal "cannot do this" with errors of every kind.
        return None
