"""The conditions that follow a formula, one for each symbol."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from symfam.reading.latex.lexemes import ROW, Lexeme, split

RELATIONS = ("<", "<=", ">", ">=", "=", "!=", "in")
FILLERS = ("if", "for", "when", "where", "with", "all", r"\forall", r"\quad")


def unpunctuated(items: Sequence[Lexeme]) -> list[Lexeme]:
    kept = list(items)
    while kept and kept[-1].text in (",", ".", ";", ROW, r"\quad"):
        kept.pop()
    return kept


def clauses(items: Sequence[Lexeme]) -> list[list[Lexeme]]:
    """One condition on each symbol: `a, b > 0` makes two, and `x = 0, 1, ...` makes one with a set."""
    found: list[list[Lexeme]] = []
    waiting: list[list[Lexeme]] = []
    stated = [replace(item, text=",") if item.text in FILLERS else item for item in unpunctuated(items)]
    for part in filter(None, split(stated, ",", ";", "and", "&", ROW)):
        at = next((i for i, item in enumerate(part) if item.text in RELATIONS), None)
        last = found[-1] if found else []
        listing = len(last) > 2 and last[-2].text == "=" and (last[-1].kind == "number" or last[-1].text == r"\{")
        if at is None and listing and (part[0].kind == "number" or part[0].text == "..." or _ends_in_dots(last[-1])):
            members = last[-1].inside or (last[-1],)
            closing = Lexeme(r"\}", part[-1].start, part[-1].end)
            last[-1] = replace(
                last[-1],
                text=r"\{",
                kind="other",
                inside=(*members, replace(closing, text=","), *part),
                closing=closing,
            )
        elif at is None:
            waiting.append(part)
        else:
            found += [*([*subject, *part[at:]] for subject in waiting), part]
            waiting = []
    found += waiting
    return [
        [*c[:-2], replace(c[-2], text="in"), c[-1]] if len(c) > 2 and c[-2].text == "=" and c[-1].text == r"\{" else c
        for c in found
    ]


def _ends_in_dots(listed: Lexeme) -> bool:
    return bool(listed.inside) and listed.inside[-1].text == "..."
