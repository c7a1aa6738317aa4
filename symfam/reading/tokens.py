"""Between the lexer and the parser: the choices that depend on a token's neighbours or on the declared names."""

import re
from collections.abc import Iterator
from itertools import accumulate

from lark import Token

from symfam.reading.functions import ALL_FUNCTIONS, CONSTANTS, FUNCTIONS, SYMBOL_FIRST
from symfam.reading.names import LETTERS, Vocabulary, canonical, spelled_out
from symfam.reading.source import Source, span
from symfam.suggestions import did_you_mean

_ENDS_OPERAND = {"NUMBER", "NAME", "CONSTANT", "LABEL", "CLOSE", "_CLOSING_BAR", "BANG", "SUPERSCRIPT", "_TRANSPOSE"}
_STARTS_OPERAND = {"NUMBER", "NAME", "CONSTANT", "OPEN", "BAR", "FUNCTION", "PREFIX"}
_PLAIN = {
    "SIGN": dict.fromkeys("−–‐‑", "-"),
    "TIMES": dict.fromkeys("·⋅∙•×∗", "*") | dict.fromkeys("÷∕⁄", "/"),
    "RELATION": {"=": "==", "≠": "!=", "≤": "<=", "⩽": "<=", "≥": ">=", "⩾": ">="},
    "PREFIX": {"√": "sqrt"},
}
_END = Token("$END", "", 0, end_pos=0)


def token_at(kind: str, value: str, start: int, end: int) -> Token:
    return Token(kind, value, start, 1, start + 1, 1, end + 1, end)


def prepare(tokens: list[Token], source: Source, vocabulary: Vocabulary) -> list[Token]:
    tokens = [token.update(value=_PLAIN.get(token.type, {}).get(token, token)) for token in tokens]
    return list(_join(list(_classify_words(tokens, source, vocabulary)), source, vocabulary))


def _classify_words(tokens: list[Token], source: Source, vocabulary: Vocabulary) -> Iterator[Token]:
    """Make each word a symbol, a constant or a function."""
    words = []
    for token, following in zip(tokens, [*tokens[1:], _END], strict=False):
        words += _split(token, following, vocabulary) if token.type == "NAME" else [token]
    _move_exponents(words, vocabulary)
    pairs = list(zip(words, [*words[1:], _END], strict=False))
    bare = {str(word) for word, following in pairs if following != "("}
    # Beside the normal distribution function, a phi that is no symbol is its density.
    has_cdf = any(spelled_out(word) == "Phi" and word not in bare and not vocabulary.find(word) for word in words)
    for word, following in pairs:
        if has_cdf and spelled_out(word) == "phi" and word not in bare and not vocabulary.find(word):
            yield word.update("FUNCTION", "normal_pdf")
        else:
            yield _classify(word, following, word in bare, source, vocabulary) if word.type == "NAME" else word


def _move_exponents(tokens: list[Token], vocabulary: Vocabulary) -> None:
    """sin^2(x) and sin²(x) are sin(x)^2. A negative exponent stays, and is refused: sin^-1 may be the inverse."""
    for at, token in enumerate(tokens):
        if token.type != "NAME" or not _is_always_function(token) or vocabulary.find(token):
            continue
        opening = next((i for i in range(at + 2, min(at + 4, len(tokens))) if tokens[i] == "("), at)
        exponent = tokens[at + 1 : opening]
        if not re.fullmatch(r"(\^|\*\*)\d+|[²³⁴-⁹]", "".join(exponent)):
            continue
        depths = accumulate((part.type == "OPEN") - (part.type == "CLOSE") for part in tokens[opening:])
        if closing := next((i for i, depth in enumerate(depths, opening) if not depth), None):
            moved = [token_at(part.type, part, *span(tokens[closing])) for part in exponent]
            tokens[at + 1 : closing + 1] = tokens[opening : closing + 1] + moved


def _is_always_function(word: str) -> bool:
    return word in FUNCTIONS and word not in SYMBOL_FIRST and spelled_out(word).lower() not in LETTERS


def _split(token: Token, following: Token, vocabulary: Vocabulary) -> list[Token]:
    word, (start, end) = canonical(token), span(token)
    if "." in word or word in ALL_FUNCTIONS:
        return [token.update(value=word)]
    last = ALL_FUNCTIONS - SYMBOL_FIRST if following == "(" else {"e"} if following.type == "_POWER" else ()
    pieces = []
    for factor in vocabulary.factors(word, last):
        pieces.append(token_at("NAME", factor, start, min(start + len(factor), end)))
        start = span(pieces[-1])[1]
    return pieces if pieces[1:] else [token.update(value=word)]


def _classify(token: Token, following: Token, also_bare: bool, source: Source, vocabulary: Vocabulary) -> Token:
    module, _, word = token.rpartition(".")
    declared = None if module else vocabulary.find(word)
    is_symbol = declared or (vocabulary.open and also_bare and not module)
    called = following == "(" or (following.type == "OPEN" and not declared)
    if called and word in ALL_FUNCTIONS and not (word in SYMBOL_FIRST and is_symbol):
        numerical = word == "sinc" and module.partition(".")[0] not in ("", "sp", "sym", "sympy", "mp", "mpmath")
        return token.update("FUNCTION", "sincpi" if numerical else word)
    if declared:
        return token.update(value=declared)
    if word in CONSTANTS:
        return token.update("CONSTANT", word)
    if _is_always_function(word):
        if following.type in _STARTS_OPERAND:
            return token.update("PREFIX", word)
        if word in ("exp", "log", "ln", "sqrt") or word.startswith(("sin", "cos", "tan")):
            raise source.error(token, f"{word} is a function, and needs its argument: {word}(x).")
    is_letter = spelled_out(word) in LETTERS and len(spelled_out(word)) > 1  # Greek, where f(x) would be Latin.
    if module or (following == "(" and span(token)[1] == span(following)[0] and not is_symbol and not is_letter):
        hint = did_you_mean(word, ALL_FUNCTIONS | vocabulary.declared) or f" For a product, write {word}*(...)."
        raise source.error(token, f"There is no function {token}.{hint}")
    return token


def _takes_subscript(previous: Token, bracket: Token, vocabulary: Vocabulary) -> bool:
    touching = previous.type in ("CLOSE", "_TRANSPOSE") and span(previous)[1] == span(bracket)[0]
    return previous in vocabulary.arrays or (touching and bool(vocabulary.arrays))


def _join(tokens: list[Token], source: Source, vocabulary: Vocabulary) -> Iterator[Token]:
    """Pair brackets and bars, and put an empty operator between factors that stand side by side."""
    unclosed: list[Token] = []
    previous = _END
    for token, following in zip(tokens, [*tokens[1:], _END], strict=False):
        after_operand = previous.type in _ENDS_OPERAND
        gap = span(previous)[1], span(token)[0]
        if token.type == "BAR" and after_operand and unclosed and unclosed[-1].type == "BAR":
            token = token.update("_CLOSING_BAR")
        elif token.type == "BAR" and (previous, following) == (")", "(") and span(token)[1] < span(following)[0]:
            token = token.update("_OR")
        elif token == "[" and _takes_subscript(previous, token, vocabulary):
            token = token.update("_INDEX")
        elif token.type == "ELLIPSIS" and after_operand:
            token = token.update("_TO")

        if token.type in ("OPEN", "BAR", "_INDEX"):
            unclosed.append(token)
        elif token.type in ("CLOSE", "_CLOSING_BAR"):
            if not unclosed:
                raise source.error(token, f"This {token} closes nothing.")
            if (opening := unclosed.pop()).type == "BAR" and token.type == "CLOSE":
                raise source.error(opening, "This | is never closed.")

        if after_operand and token.type in _STARTS_OPERAND:
            if token.type == "NUMBER":
                raise source.error(token, "An operator is missing before this number. Write * or ^.")
            yield token_at("TIMES", "", *gap)
        yield token
        previous = token
    if unclosed:
        raise source.error(unclosed[-1], f"This {unclosed[-1]} is never closed.")
