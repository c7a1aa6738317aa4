"""What the words of a formula stand for."""

import re
import string
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from symfam.errors import InputError
from symfam.reading.functions import CONSTANTS

_GREEK_OR_NOT = re.compile(r"[Α-Ωα-ω](?:_\w+|\d*)|[^Α-Ωα-ω]+")
_LONGEST_PRODUCT = 16


def canonical(name: str) -> str:
    """One spelling for the look-alikes: the micro sign and mu, x₁ and x1. Python's identifiers do the same."""
    return unicodedata.normalize("NFKC", name)


def spelled_out(name: str) -> str:
    """`σ1` and `sigma_1` alike become `sigma1`."""

    def spell(letter: re.Match[str]) -> str:
        word = unicodedata.name(letter[0], "?").split()[-1].replace("LAMDA", "LAMBDA")
        return word.capitalize() if letter[0].isupper() else word.lower()

    return re.sub(r"_(?=\d+$)", "", re.sub("[Α-Ωα-ω]", spell, name))


LETTERS = frozenset({*string.ascii_letters, *(spelled_out(chr(code)) for code in range(ord("α"), ord("ω") + 1)), "lam"})
"""Names of one letter, Latin or Greek."""


def checked_name(name: str) -> str:
    if not canonical(name).isidentifier() or name in ("if", "else", "in", "and", "or", "not"):
        raise InputError(f"{name!r} cannot name a symbol. Use letters, digits and underscores, with a letter first.")
    return canonical(name)


@dataclass(frozen=True)
class Vocabulary:
    """The declared names. If it is `open`, the parameters were left out, and any other name is one of them."""

    declared: frozenset[str] = frozenset()
    variables: frozenset[str] = frozenset()
    arrays: frozenset[str] = frozenset()
    open: bool = True

    def find(self, word: str) -> str | None:
        """The declared name that a word spells."""
        if word in self.declared:
            return word
        alike = [name for name in self.declared if spelled_out(name) == spelled_out(word)]
        return alike[0] if len(alike) == 1 else None

    def factors(self, word: str, last: Collection[str] = ()) -> list[str]:
        """A word as the product that it abbreviates: `πσ` always, and `ax` where that can be nothing else.

        The final factor may also be one of `last`.
        """
        if self.find(word) or word in CONSTANTS or word in last:
            return [word]
        if len(pieces := _GREEK_OR_NOT.findall(word)) > 1:
            return [factor for piece in pieces[:-1] for factor in self.factors(piece)] + self.factors(pieces[-1], last)
        ways = [] if self.open else splits(word, self.declared | {"pi"}, last)
        return ways[0] if len(ways) == 1 else [word]


def splits(word: str, known: Collection[str], last: Collection[str] = (), longest: int = 5) -> list[list[str]]:
    """The ways to write a word as up to `longest` distinct known names in a row. The final one may be of `last`."""

    def ways(rest: str, used: tuple[str, ...]) -> Iterator[list[str]]:
        if used and rest not in used and (rest in known or rest in last):
            yield [*used, rest]
        for cut in range(1, len(rest) if len(used) + 1 < longest else 0):
            if rest[:cut] in known and rest[:cut] not in used:
                yield from ways(rest[cut:], (*used, rest[:cut]))

    return list(ways(word, ())) if len(word) <= _LONGEST_PRODUCT else []
