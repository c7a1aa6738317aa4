"""A LaTeX command in a string that is not raw loses its first letter to an escape: "\\theta" is a tab and "heta"."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from symfam.errors import InputError

_LETTERS = {"\a": "a", "\b": "b", "\f": "f", "\v": "v", "\t": "t", "\n": "n", "\r": "r"}
# The first four are never typed. A tab or a line break may be, so those count only before the rest of a command.
_LOST = re.compile(
    r"[\a\x08\f\v][A-Za-z]+|\t(?:heta|imes|ext|frac|ilde)|(?:\t(?:au|anh?)|\n(?:u|eq|abla)|\r(?:ho|ight))(?![A-Za-z])"
)


def refuse_lost_backslashes(given: Any, names: Collection[str] = ()) -> None:
    """In text, or anywhere in a list or mapping. A line may begin with one of the declared `names`."""
    if isinstance(given, Mapping):
        given = [*given.keys(), *given.values()]
    if isinstance(given, list | tuple | set | frozenset):
        for part in given:
            refuse_lost_backslashes(part, names)
    for found in _LOST.finditer(given) if isinstance(given, str) else ():
        if (rest := found[0][1:]) not in names:
            word = _LETTERS[found[0][0]] + rest
            raise InputError(
                f'The text {given[:60]!r} holds a control character before "{rest}", which is what "\\{word}" becomes '
                f"between ordinary quotes in Python or TOML. Write {word} without the backslash, or use raw quotes: "
                "r'...' in Python, '...' in TOML."
            )
