"""From text to a syntax tree. Nothing is evaluated here."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from symfam.errors import InputError
from symfam.reading import latex, limits
from symfam.reading.names import Vocabulary
from symfam.reading.source import Source
from symfam.reading.tokens import prepare

_HINTS = {
    "'": " A label needs both of its quotes, and a name cannot hold one.",
    ".": " A product is written with *.",
}
_LEFT_SIDE = re.compile(r"\s*(?:[fgpPqy]|Pr|pdf|pmf)(?:_\w+)?\s*(?:\([^()]*\)\s*)?(?:=(?!=)|∝)")


@dataclass(frozen=True)
class Parsed:
    """A tree, with the text that its positions refer to. The kinds of node are the rules of grammar.lark."""

    tree: Tree
    source: Source


@cache
def _parser() -> Lark:
    grammar = (files("symfam.reading") / "grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", propagate_positions=True, maybe_placeholders=False)


def lex(source: Source) -> list[Token]:
    limits.check_length(source)
    session = _parser().parse_interactive(source.text)
    try:
        return list(session.lexer_thread.lex(session.parser_state))
    except UnexpectedCharacters as fault:
        message = f"The character {fault.char!r} has no meaning here.{_HINTS.get(fault.char, '')}"
        raise source.error(fault.pos_in_stream or 0, message) from None


def parse(source: Source, vocabulary: Vocabulary) -> Parsed:
    lexed = latex.formula_tokens(source, vocabulary) if latex.is_latex(source.text) else lex(source)
    return _parsed(lexed, source, vocabulary)


def _parsed(lexed: list[Token], source: Source, vocabulary: Vocabulary) -> Parsed:
    tokens = prepare(lexed, source, vocabulary)
    if not tokens:
        raise InputError(f"The text of {source.title} is empty.")
    session = _parser().parse_interactive()
    try:
        for token in tokens:
            session.feed_token(token)
        tree = session.feed_eof(tokens[-1])
    except UnexpectedToken as fault:
        if fault.token.type == "$END":
            raise source.error(tokens[-1], "The text ends too soon: something must follow this.") from None
        raise source.error(fault.token, f"{source[fault.token]} cannot stand here.") from None
    level = [tree]
    for _ in range(limits.DEPTH):
        level = [child for node in level for child in node.children if isinstance(child, Tree)]
    if level:
        raise source.error(level[0], f"Operations are nested more than {limits.DEPTH} deep.")
    return Parsed(tree, source)


def parse_density(text: str, vocabulary: Vocabulary) -> Parsed:
    """A formula, which may open with `f(x) =`."""
    if latex.is_latex(text):
        source = Source(text, "the density")
        return _parsed(latex.density_tokens(source, vocabulary), source, vocabulary)
    opening = _LEFT_SIDE.match(text)
    return parse(Source(text[opening.end() :].lstrip() if opening else text, "the density"), vocabulary)


def items(node: Tree) -> list[Tree]:
    """The children that are not tokens: the arguments of a call, the contents of a bracket."""
    return [child for child in node.children if isinstance(child, Tree)]


def text_of(node: Tree) -> str:
    """The first token of a node: a name, a number, the function of a call, an opening bracket."""
    return str(node.children[0])
