"""Small linear systems, in nothing but the four operations, and so in any arithmetic."""

from typing import Any


def _solved(size: int, *entries: Any) -> tuple[Any, ...]:
    """The solution of a positive definite system, given as its upper triangle by rows and then the right side."""
    zero = 0 * entries[-1]  # With it, entries that are mere numbers join the arithmetic of the others.
    remaining = (entry + zero for entry in entries)
    rows: list[list[Any]] = [[None] * row + [next(remaining) for _ in range(row, size)] for row in range(size)]
    side = list(remaining)
    for pivot in range(size):
        for row in range(pivot + 1, size):
            factor = rows[pivot][row] / rows[pivot][pivot]
            side[row] = side[row] - factor * side[pivot]
            for column in range(row, size):
                rows[row][column] = rows[row][column] - factor * rows[pivot][column]
    for row in reversed(range(size)):
        side[row] = (side[row] - sum(rows[row][k] * side[k] for k in range(row + 1, size))) / rows[row][row]
    return tuple(side)
