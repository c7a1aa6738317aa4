"""Exit statuses."""

from enum import IntEnum


class Status(IntEnum):
    SUCCESS = 0
    NEGATIVE = 1
    BAD_INPUT = 2
    UNDECIDED = 3
    # As a shell reports a death by SIGINT or SIGPIPE.
    INTERRUPTED = 130
    BROKEN_PIPE = 141


def status_of(kind: str) -> Status:
    return {"full": Status.SUCCESS, "curved": Status.SUCCESS, "undecided": Status.UNDECIDED}.get(kind, Status.NEGATIVE)
