"""Between the lexer and the parser: the choices that depend on a token's neighbours or on the declared names."""

from collections.abc import Iterator

from lark import Token

from symfam.reading.functions import ALL_FUNCTIONS, CONSTANTS, FUNCTIONS, SYMBOL_FIRST
from symfam.reading.names import Vocabulary, canonical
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


def _token(kind: str, value: str, start: int, end: int) -> Token:
    return Token(kind, value, start, 1, start + 1, 1, end + 1, end)


def prepare(tokens: list[Token], source: Source, vocabulary: Vocabulary) -> list[Token]:
    tokens = [token.update(value=_PLAIN.get(token.type, {}).get(token, token)) for token in tokens]
    return list(_join(list(_classify_words(tokens, source, vocabulary)), source, vocabulary))


def _classify_words(tokens: list[Token], source: Source, vocabulary: Vocabulary) -> Iterator[Token]:
    """Make each word a symbol, a constant or a function."""
    words = []
    for token, following in zip(tokens, [*tokens[1:], _END], strict=False):
        words += _split(token, following, vocabulary) if token.type == "NAME" else [token]
    pairs = list(zip(words, [*words[1:], _END], strict=False))
    bare = {str(word) for word, following in pairs if following != "("}
    for word, following in pairs:
        yield _classify(word, following, word in bare, source, vocabulary) if word.type == "NAME" else word


def _split(token: Token, following: Token, vocabulary: Vocabulary) -> list[Token]:
    word, (start, end) = canonical(token), span(token)
    if "." in word or word in ALL_FUNCTIONS:
        return [token.update(value=word)]
    last = ALL_FUNCTIONS - SYMBOL_FIRST if following == "(" else {"e"} if following.type == "_POWER" else ()
    pieces = []
    for factor in vocabulary.factors(word, last):
        pieces.append(_token("NAME", factor, start, min(start + len(factor), end)))
        start = span(pieces[-1])[1]
    return pieces


def _classify(token: Token, following: Token, also_bare: bool, source: Source, vocabulary: Vocabulary) -> Token:
    module, _, word = token.rpartition(".")
    declared = None if module else vocabulary.find(word)
    is_symbol = declared or (vocabulary.open and also_bare and not module)
    called = following == "(" or (following.type == "OPEN" and not declared)
    if called and word in ALL_FUNCTIONS and not (word in SYMBOL_FIRST and is_symbol):
        return token.update("FUNCTION", word)
    if declared:
        return token.update(value=declared)
    if word in CONSTANTS:
        return token.update("CONSTANT", word)
    if word in FUNCTIONS.keys() - SYMBOL_FIRST - {"beta", "gamma", "zeta", "Beta", "Gamma", "Γ"}:
        if following.type in _STARTS_OPERAND:
            return token.update("PREFIX", word)
        if word in ("exp", "log", "ln", "sqrt") or word.startswith(("sin", "cos", "tan")):
            raise source.error(token, f"{word} is a function. Write {word}(x), and {word}(x)^2 for its square.")
    is_letter = len(word) == 1 and not word.isascii()
    if module or (following == "(" and span(token)[1] == span(following)[0] and not is_symbol and not is_letter):
        hint = did_you_mean(word, ALL_FUNCTIONS | vocabulary.declared) or f" For a product, write {word}*(...)."
        raise source.error(token, f"There is no function {token}.{hint}")
    return token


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
        elif token == "[" and previous.type == "NAME" and previous in vocabulary.arrays:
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
            yield _token("TIMES", "", *gap)
        yield token
        previous = token
    if unclosed:
        raise source.error(unclosed[-1], f"This {unclosed[-1]} is never closed.")
