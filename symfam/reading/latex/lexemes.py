"""The pieces of a LaTeX text, grouped by their brackets and without those that only arrange it on the page."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from symfam.reading import limits
from symfam.reading.source import Source

_PIECE = re.compile(
    r"(?P<layout>\\(?:left|right)\s*\.|\\(?:label|tag|hspace|phantom)\*?\s*\{[^{}]*\}"
    r"|\\(?:begin|end)\s*\{(?:equation|align|aligned|eqnarray|gather|multline|split|displaymath|math)\*?\}"
    r"|\\(?:left|right|middle|[bB]igg?[lrm]?|displaystyle|textstyle|nonumber|notag|limits|nolimits|rm|bf|it)(?![A-Za-z])"
    r"|\\[\[\]()!]|\$|\{\s*\}|[\s\u200b\ufeff]+)"
    r"|(?P<space>\\[,;:> ]|~)"
    r"|(?P<row>\\\\(?:\[[\d.]+\s*[a-z]{2}\])?)"
    r"|(?P<begin>(?:\\\{\s*)?\\begin\s*\{array\}\s*\{[lcr ]*\}|\\begin\s*\{d?cases\*?\})"
    r"|(?P<end>\\end\s*\{(?:d?cases\*?|array)\})"
    r"|(?P<word>\\(?:text|textrm|textit|mbox|operatorname|mathrm|mathit|mathop)\*?\s*\{[^{}\\$]*\})"
    r"|(?P<number>[0-9]+(?:\.[0-9]+)?|\.[0-9]+)"
    r"|(?P<other>\\[A-Za-z]+|\\.|[A-Za-z]+|\.\.\.?|[<>!:]=|.)",
    re.DOTALL,
)
_SYNONYMS = {
    "<=": r"\le \leq \leqslant ≤",
    ">=": r"\ge \geq \geqslant ≥",
    "!=": r"\ne \neq ≠",
    "<": r"\lt",
    ">": r"\gt",
    "=": r":= \equiv \coloneqq",
    "*": r"\cdot \times \ast · ×",
    "/": r"\div",
    "-": "− –",
    "|": r"\lvert \rvert \vert \mid",
    "...": r"\ldots \dots \cdots \dotsc …",
    "in": r"\in ∈",
    "and": r"\land \wedge \cap",
    "or": r"\lor \vee \cup",
    r"\infty": "∞",
    r"\propto": "∝",
    r"\quad": r"\qquad",
    r"\frac": r"\dfrac \tfrac \cfrac \nicefrac",
    r"\binom": r"\dbinom \tbinom",
    r"\{": r"\lbrace",
    r"\}": r"\rbrace",
    "[": r"\lbrack",
    "]": r"\rbrack",
}
_USUAL = {other: usual for usual, others in _SYNONYMS.items() for other in others.split()}
_OPENING, _CLOSING = ("(", "[", r"\{", "{", r"\lfloor", r"\lceil"), (")", "]", r"\}", "}", r"\rfloor", r"\rceil")
CASES, ROW = r"\begin{cases}", "\\\\"


@dataclass(frozen=True)
class Lexeme:
    """A piece of the text. An opening bracket holds what is `inside` it, and its `closing` one."""

    text: str
    start: int
    end: int
    kind: str = "other"
    spaced: bool = False
    """Whether a thin space was set before it."""
    inside: tuple[Lexeme, ...] = ()
    closing: Lexeme | None = None


def is_latex(text: str) -> bool:
    """A label in quotes may hold any character."""
    return bool(re.search(r"[\\$]|_\{", re.sub(r"'[^'\n]*'|\"[^\"\n]*\"", "", text)))


def lexemes(source: Source, words: Collection[str]) -> list[Lexeme]:
    """A run of letters is a product of them, unless it is one of the `words`."""
    levels: list[list[Lexeme]] = [[]]
    for piece in _pieces(source, words):
        if piece.kind == "end" or piece.text in _CLOSING:
            if len(levels) == 1:
                raise source.error(piece.start, f"This {source.text[piece.start : piece.end]} closes nothing.")
            inside, opening = levels.pop(), levels[-1][-1]
            if (opening.text == "{") != (piece.text == "}") or (opening.kind == "begin") != (piece.kind == "end"):
                raise source.error(opening.start, f"This {opening.text} is never closed.")
            levels[-1][-1] = replace(opening, inside=tuple(inside), closing=piece)
            continue
        levels[-1].append(piece)
        if piece.kind == "begin" or piece.text in _OPENING:
            levels.append([])
        if len(levels) > limits.DEPTH // 2:
            raise source.error(piece.start, f"Brackets are nested more than {limits.DEPTH // 2} deep.")
    if len(levels) > 1:
        raise source.error(levels[-2][-1].start, f"This {levels[-2][-1].text} is never closed.")
    return levels[0]


def _pieces(source: Source, words: Collection[str]) -> Iterator[Lexeme]:
    spaced = False
    for found in _PIECE.finditer(source.text):
        kind, text, (start, end) = found.lastgroup or "", _USUAL.get(found[0], found[0]), found.span()
        if kind in ("layout", "space"):
            spaced |= kind == "space"
            continue
        if kind == "word":
            inner = text[text.index("{") + 1 : -1]
            yield from (Lexeme(word, start, end, "word") for word in re.findall(r"\w+|[,;]", inner))
        elif found[0].isalpha() and found[0].isascii() and len(text) > 1 and text not in words:
            yield from (Lexeme(letter, i, i + 1, spaced=spaced and i == start) for i, letter in enumerate(text, start))
        else:
            yield Lexeme({"begin": CASES, "row": ROW}.get(kind, text), start, end, kind, spaced)
        spaced = False


def split(items: Collection[Lexeme], *marks: str) -> list[list[Lexeme]]:
    parts: list[list[Lexeme]] = [[]]
    for item in items:
        if item.text in marks:
            parts.append([])
        else:
            parts[-1].append(item)
    return parts
