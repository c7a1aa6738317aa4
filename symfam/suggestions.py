"""The nearest name, for error messages. This module imports nothing heavy."""

from collections.abc import Iterable
from difflib import get_close_matches


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing where no choice is near."""
    by_folded = {choice.casefold(): choice for choice in sorted(choices)}
    near = get_close_matches(word.casefold(), by_folded, n=2)
    # A wrong letter is a likelier slip than an extra one, so of two short names the one of equal length wins.
    near.sort(key=lambda choice: len(word) < 5 and len(choice) != len(word))
    return f" Did you mean {by_folded[near[0]]}?" if near else ""
