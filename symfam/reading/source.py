"""A user's text, and errors that point into it."""

from dataclasses import dataclass

from lark import Token, Tree

from symfam.errors import InputError

_CONTEXT = 36
"""Characters shown on each side of a fault."""


def span(place: Tree | Token) -> tuple[int, int]:
    where = place.meta if isinstance(place, Tree) else place
    return where.start_pos or 0, where.end_pos or 0


@dataclass(frozen=True)
class Source:
    """`text`, which an error calls `title`: "the density", "the domain of x"."""

    text: str
    title: str

    def __getitem__(self, place: Tree | Token) -> str:
        return self.text[slice(*span(place))]

    def error(self, place: Tree | Token | int, message: str) -> InputError:
        start, end = (place, place + 1) if isinstance(place, int) else span(place)
        left, right = max(start - _CONTEXT, 0), min(end, start + _CONTEXT) + _CONTEXT
        before, after = "..." * (left > 0), "..." * (right < len(self.text))
        shown = "".join(c if c.isprintable() else " " for c in self.text[left:right])
        marks = " " * (len(before) + start - left) + "^" * max(min(end - start, _CONTEXT), 1)
        return InputError(
            f"In {self.title}, at character {start + 1}: {message}\n    {before}{shown}{after}\n    {marks}"
        )


def names_in(tree: Tree) -> list[Token]:
    return list(tree.scan_values(lambda token: isinstance(token, Token) and token.type == "NAME"))
