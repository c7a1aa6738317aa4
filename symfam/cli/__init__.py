"""The command line. Each command imports what it needs when it runs, so that `--help` starts at once."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from symfam.cli.arguments import parse_arguments
from symfam.cli.status import Status
from symfam.errors import NotExponential, SymfamError, Undecided

_YOUNG_OBJECTS = 200_000


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. No traceback is shown unless SYMFAM_DEBUG is set."""
    if argv is None:
        _tune_process()
    try:
        arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
        status = import_module(f"symfam.cli.{arguments.command}").run(arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain of the same pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Status.BROKEN_PIPE
    except KeyboardInterrupt:
        return _fail("Interrupted.", Status.INTERRUPTED)
    except Exception as fault:
        if os.environ.get("SYMFAM_DEBUG"):
            raise
        return _fail(*_explained(fault))
    finally:
        if argv is None:
            gc.freeze()


def _tune_process() -> None:
    # Importing SymPy makes many objects and no garbage: rarer collections save a fifth of a short run.
    gc.set_threshold(_YOUNG_OBJECTS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _explained(fault: Exception) -> tuple[str, Status]:
    if isinstance(fault, NotExponential):
        return str(fault), Status.NEGATIVE
    if isinstance(fault, Undecided):
        return str(fault), Status.UNDECIDED
    if isinstance(fault, SymfamError):
        return str(fault), Status.BAD_INPUT
    if isinstance(fault, OSError):
        return f"{fault.filename or 'Input or output failed'}: {fault.strerror or fault}.", Status.BAD_INPUT
    message = f"Internal error, so there is no answer: {type(fault).__name__}: {fault}"
    return f"{message}\nSet SYMFAM_DEBUG=1 to see where it arose.", Status.UNDECIDED


def _fail(message: str, status: Status) -> int:
    print(f"symfam: {message}", file=sys.stderr)
    return status
