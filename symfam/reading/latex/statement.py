"""A density as a paper states it: a left side, the formula, and perhaps the domains after it."""

from __future__ import annotations

from collections.abc import Sequence

from lark import Token

from symfam.errors import InputError
from symfam.reading import limits
from symfam.reading.functions import ALL_FUNCTIONS, SYMBOL_FIRST
from symfam.reading.latex.clauses import FILLERS, RELATIONS, clauses, unpunctuated
from symfam.reading.latex.lexemes import Lexeme, lexemes, split
from symfam.reading.latex.translation import LatexTranslator
from symfam.reading.names import Vocabulary
from symfam.reading.source import Source

_WORDS = {word for word in ALL_FUNCTIONS - SYMBOL_FIRST if len(word) > 2} | {"ln", "in", "and", "oo"}


def formula_tokens(source: Source, vocabulary: Vocabulary) -> list[Token]:
    """Of a domain or a single formula. `x = 0, 1, ...` is a set."""
    items = unpunctuated(_lexemes(source, vocabulary))
    listed = clauses(items) if any(item.text == "=" for item in items) else []
    return _translated(listed[0] if len(listed) == 1 else items, source, vocabulary)


def density_tokens(source: Source, vocabulary: Vocabulary) -> list[Token]:
    return _translated(_parts(source, vocabulary)[1], source, vocabulary)


def as_plain(text: str, title: str) -> list[str]:
    """Each clause of a declaration, in plain text."""
    source = Source(text, title)
    return _plain(_lexemes(source, Vocabulary()), source)


def stated_beside(text: str) -> tuple[list[str], list[str]]:
    """The variables that the left side names, and the declarations that follow the formula."""
    source = Source(text, "the density")
    left, _, after = _parts(source, Vocabulary())
    observed = split(left[-1].inside, ";", "|")[0] if left and left[-1].text != "{" else []
    names = [_plain(split(part, "=")[-1], source) for part in split(observed, ",")]
    return [name for found in names for name in found if name.isidentifier()], _plain(after, source)


def _lexemes(source: Source, vocabulary: Vocabulary) -> list[Lexeme]:
    limits.check_length(source)
    if vocabulary.arrays:
        raise InputError(
            f"LaTeX is read only for scalars. Write {source.title} as plain text, with @ for a product of matrices."
        )
    return lexemes(source, _WORDS | vocabulary.declared)


def _translated(items: Sequence[Lexeme], source: Source, vocabulary: Vocabulary) -> list[Token]:
    return LatexTranslator(items, source, vocabulary).tokens()


def _plain(items: Sequence[Lexeme], source: Source) -> list[str]:
    found = (_translated(clause, source, Vocabulary()) for clause in clauses(items))
    return [" ".join(token or "*" for token in tokens) for tokens in found]


def _parts(source: Source, vocabulary: Vocabulary) -> tuple[list[Lexeme], list[Lexeme], list[Lexeme]]:
    """The first left side, the formula, and what follows it."""
    items = _unnumbered(_lexemes(source, vocabulary))
    sides: list[list[Lexeme]] = []
    while (at := next((i for i, item in enumerate(items) if item.text in ("=", r"\propto")), None)) is not None:
        side = [item for item in items[:at] if item.text != "&"]
        if not _is_left_side(side):
            break
        sides, items = [*sides, side], items[at + 1 :]
    breaks = (i for i, item in enumerate(items) if item.text in (",", ";", *FILLERS))
    end = next((i for i in breaks if _opens_clause(items[i:])), len(items))
    return sides[0] if sides else [], unpunctuated(items[:end]), items[end:]


def _unnumbered(items: list[Lexeme]) -> list[Lexeme]:
    r"""Without the number of the equation, as in \qquad (2.1)."""
    if [item.text for item in items[-2:]] == [r"\quad", "("] and [part.kind for part in items[-1].inside] == ["number"]:
        return unpunctuated(items[:-1])
    return items


def _is_left_side(items: Sequence[Lexeme]) -> bool:
    r"""A name with its subscript and its arguments, as in f_X(x; a) or \Pr\{X = x\}."""
    operators = (",", ";", "+", "-", "*", "/", "^", r"\frac", r"\begin{cases}", *FILLERS, *RELATIONS)
    return 0 < len(items) <= 6 and not any(item.text in operators for item in items)


def _opens_clause(items: Sequence[Lexeme]) -> bool:
    r"""A \quad may be mere spacing within the formula. It ends that only if a condition comes next."""
    if items[0].text != r"\quad":
        return True
    after = next((part for part in split(items, r"\quad") if part), [])
    bracketed = len(after) == 1 and any(item.text in RELATIONS for item in after[0].inside)
    return not bracketed and any(item.text in RELATIONS for item in after)
