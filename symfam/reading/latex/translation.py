"""From lexemes to tokens: each construct of LaTeX is written out with the brackets and calls that it implies."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NoReturn

from lark import Token

from symfam.reading import limits
from symfam.reading.functions import ALL_FUNCTIONS, CONSTANTS, FUNCTIONS, SYMBOL_FIRST
from symfam.reading.latex.clauses import RELATIONS, clauses, unpunctuated
from symfam.reading.latex.lexemes import CASES, ROW, Lexeme, split
from symfam.reading.names import LETTERS, Vocabulary, spelled_out
from symfam.reading.source import Source
from symfam.reading.tokens import token_at
from symfam.suggestions import did_you_mean

Tokens = list[Token]

_KINDS = {
    **dict.fromkeys("([{", "OPEN"),
    **dict.fromkeys(")]}", "CLOSE"),
    **dict.fromkeys("+-", "SIGN"),
    **dict.fromkeys(("*", "/", ""), "TIMES"),
    **dict.fromkeys(RELATIONS, "RELATION"),
    **{"in": "IN", "and": "_AND", "or": "_OR", "^": "_POWER", "|": "BAR", "!": "BANG", ",": "COMMA"},
    **{"...": "ELLIPSIS", "..": "_TO"},
}
_GREEK = {name for name in LETTERS if len(name) > 1} - {"lam"}
_GREEK |= (
    {name.capitalize() for name in _GREEK} | {f"var{name}" for name in ("epsilon", "theta", "phi", "rho")} | {"ell"}
)
_FONTS = {rf"\{name}" for name in ("mathbf", "mathrm", "mathit", "mathsf", "mathcal", "boldsymbol", "bm", "text")}
_BLACKBOARD = (r"\mathbb", r"\mathds", r"\mathbbm", r"\Bbb")
_ACCENTS = {r"\hat": "hat", r"\widehat": "hat", r"\bar": "bar", r"\overline": "bar", r"\tilde": "tilde"}
_SETS = {
    "( - oo , oo )": "R",
    "( 0 , oo )": "R+ R++ R>0",
    "[ 0 , oo )": "R>=0",
    "- oo .. oo": "Z",
    "0 .. oo": "N0 Z>=0",
    "1 .. oo": "N+ N* N1 Z+ Z>0",
}
_NAMED_SETS = {name: text.split() for text, names in _SETS.items() for name in names.split()}
_WITH_ORDER = {"I": "besseli", "K": "besselk", "J": "besselj", "D": "pcfd", "E": "expint", "Li": "polylog"}
_BY_COUNT = {("Gamma", 2): "uppergamma", ("gamma", 2): "lowergamma", ("beta", 2): "beta", ("U", 3): "hyperu"}
_SPELLED = {"Ai": "airyai", "Bi": "airybi", "tg": "tan", "Erf": "erf", "Erfc": "erfc"}
_CIRCULAR = re.compile(r"(sin|cos|tan|cot|sec|csc)h?")
_SCIENTIFIC = re.compile(r"[eE][-+]?\d")
_ENDS_OPERAND = ("NUMBER", "NAME", "CLOSE", "BANG")


class LatexTranslator:
    """Translates one level of brackets. `depth` counts the constructs that it stands within."""

    def __init__(self, items: Iterable[Lexeme], source: Source, vocabulary: Vocabulary, depth: int = 0) -> None:
        self.rest = deque(item for item in items if item.text not in ("&", ROW, r"\quad"))
        self.source, self.vocabulary, self.depth = source, vocabulary, depth

    def tokens(self) -> Tokens:
        for item in self.rest:
            if item.text in (r"\over", r"\choose"):
                top, *bottom = map(self.inner, split(self.rest, item.text))
                return (
                    self._stacked(item, top, bottom[0])
                    if len(bottom) == 1
                    else self._fail(item, "Two of these share a group.")
                )
        found: Tokens = []
        while self.rest:
            part = self.factor()
            if found and found[-1].type in _ENDS_OPERAND and part[0].type == "NUMBER":
                if found[-1].type == "NUMBER":
                    raise self.source.error(part[0], "An operator is missing before this number.")
                found.append(token_at("TIMES", "", part[0].start_pos or 0, part[0].start_pos or 0))
            found += part
        return found

    def inner(self, items: Iterable[Lexeme]) -> Tokens:
        return LatexTranslator(items, self.source, self.vocabulary, self.depth + 1).tokens()

    def factor(self) -> Tokens:
        """One operand with its exponent, or one operator."""
        item = self.rest.popleft()
        self.depth += 1
        if self.depth > limits.DEPTH:
            self._fail(item, f"Operations are nested more than {limits.DEPTH} deep.")
        found = self._atom(item)
        if self._next("^"):
            script = self._script()
            if found != ["e"] and _is_enclosed(script) and script[3].type == "NAME":
                message = "This exponent is ambiguous. Drop its brackets, or write (a)_k for a rising factorial."
                raise self.source.error(script[2], message)
            found += script
        self.depth -= 1
        return found

    def _atom(self, item: Lexeme) -> Tokens:
        text = item.text
        if item.closing is not None:
            return self._bracketed(item)
        if text in (r"\frac", r"\binom"):
            return self._stacked(
                item, self.inner(self._argument(item, digit=True)), self.inner(self._argument(item, digit=True))
            )
        if text == r"\sqrt":
            index = self.inner(self.rest.popleft().inside) if self._next("[") else None
            radicand = self.inner(self._argument(item))
            return self._call(item, "root", radicand, index) if index else self._call(item, "sqrt", radicand)
        if text in (r"\sum", r"\prod"):
            return self._over_index(item)
        if text == "_":
            return self._hypergeometric(item)
        if text in _FONTS or text in _BLACKBOARD:
            return self._in_font(item)
        if text in _ACCENTS:
            return self._named(item, f"{self._word(self._argument(item))}_{_ACCENTS[text]}")
        if text == "1" and self._next("_"):
            return self._indicator(item)
        if item.kind == "number":
            if _SCIENTIFIC.match(self.source.text, item.end):
                self._fail(item, r"This number is ambiguous in LaTeX. Write 2 \times 10^{-3}, or 2 \cdot e - 3.")
            return [token_at("NUMBER", text, item.start, item.end)]
        if text in _KINDS or text == r"\infty":
            return self._made(item, "oo" if text == r"\infty" else text)
        name = _SPELLED.get(text.lstrip("\\"), text.lstrip("\\"))
        if name.isidentifier() and (text[0] != "\\" or name in _GREEK or name in FUNCTIONS):
            return self._named(item, name)
        if text[0] != "\\":
            self._fail(item, f"The character {text!r} has no meaning here.")
        hint = did_you_mean(text, {rf"\{known}" for known in (*_GREEK, *FUNCTIONS, "frac", "binom", "infty")})
        return self._fail(item, f"The command {text} is not known.{hint}")

    def _bracketed(self, item: Lexeme) -> Tokens:
        assert item.closing is not None
        if item.text == CASES:
            return self._cases(item)
        if item.text in (r"\lfloor", r"\lceil"):
            return self._call(item, "floor" if item.text == r"\lfloor" else "ceiling", self.inner(item.inside))
        if (
            item.text == "{"
            and len(item.inside) == 1
            and (self._next("_") or self._next("^") or item.inside[0].kind == "word")
        ):
            return self._atom(item.inside[0])
        if item.text == "(" and self._next("_"):  # Pochhammer's symbol
            return self._call(item, "rf", self.inner(item.inside), self.inner(self._argument(self.rest.popleft())))
        ends = ("(", ")") if item.text == "{" else (item.text[-1], item.closing.text[-1])
        if ends[1] not in _KINDS:
            self._fail(item.closing, f"This does not match the {item.text} that it closes.")
        return self._made(item, ends[0]) + self.inner(item.inside) + self._made(item.closing, ends[1])

    def _stacked(self, item: Lexeme, top: Tokens, bottom: Tokens) -> Tokens:
        if item.text in (r"\binom", r"\choose"):
            return self._call(item, "binomial", top, bottom)
        return self._fenced(item, self._fenced(item, top) + self._made(item, "/") + self._fenced(item, bottom))

    def _script(self) -> Tokens:
        caret = self.rest.popleft()
        if self._next("-") or self._next("("):  # Typed as in plain text.
            return self._made(caret, "^")
        return self._made(caret, "^") + self._fenced(caret, self.inner(self._argument(caret)))

    def _argument(self, command: Lexeme, digit: bool = False) -> list[Lexeme]:
        """What a command takes: a group, or one lexeme with any arguments of its own."""
        if not self.rest:
            self._fail(command, "The text ends too soon: something must follow this.")
        item = self.rest.popleft()
        if digit and item.text.isdigit() and len(item.text) > 1:
            self.rest.appendleft(replace(item, text=item.text[1:], start=item.start + 1))
            return [replace(item, text=item.text[0], end=item.start + 1)]
        count = 2 if item.text == r"\frac" else int(item.text in (*_FONTS, *_ACCENTS, r"\sqrt"))
        return (
            [*item.inside]
            if item.text == "{"
            else [item, *(self.rest.popleft() for _ in range(min(count, len(self.rest))))]
        )

    # Names and functions.

    def _named(self, item: Lexeme, name: str) -> Tokens:
        if name.startswith("var") and not self.vocabulary.find(name) and self.vocabulary.find(name[3:]):
            name = name[3:]
        always = name in FUNCTIONS and name not in SYMBOL_FIRST and spelled_out(name).lower() not in LETTERS
        if always and not self.vocabulary.find(name):
            return self._operator(item, name)
        if self._next("^") and len(self.rest) > 3 and self.rest[2].text == "_":  # sigma^2_1
            self.rest.rotate(-2)
            subscript = self.rest.popleft(), self.rest.popleft()
            self.rest.rotate(2)
            self.rest.extendleft(subscript[::-1])
        if self._next("_"):
            return self._subscripted(item, name)
        name = spelled_out(name) if name in "Γγβ" else name
        count = len(split(self.rest[0].inside, ",", ";")) if self._opens() else 0
        if (name, count) in _BY_COUNT:
            return self._call(item, _BY_COUNT[name, count], *self._arguments())
        if (name == "Gamma" and not self.vocabulary.find(name)) or (
            name == "zeta" and count and not self._is_symbol(item, name)
        ):
            return self._operator(item, name)
        if name in ("phi", "varphi") and count == 1 and r"\Phi" in self.source.text and not self.vocabulary.find(name):
            return self._call(item, "normal_pdf", *self._arguments())
        return self._symbol(item, name)

    def _symbol(self, item: Lexeme, name: str) -> Tokens:
        """Before a bracket it is a factor, unless it may be a function, as f is in f(x)."""
        symbol = self._made(item, name)
        if not self._opens() or name in SYMBOL_FIRST or (name in ALL_FUNCTIONS and name not in _GREEK):
            return symbol
        inside = self.rest[0].inside
        if not self._is_symbol(item, name) and (len(inside) == 1 or len(split(inside, ",", ";")) > 1):
            self._fail(item, f"There is no function {name}. For a product, write {item.text} \\cdot (...).")
        return [*symbol, token_at("TIMES", "", item.end, item.end)]

    def _is_symbol(self, item: Lexeme, name: str) -> bool:
        """Whether it is declared, or stands somewhere without a bracket after it."""
        bare = re.escape(item.text) + r"(?!\s*(\\left|\\[bB]igg?l?)?\s*\()"
        return bool(
            self.vocabulary.find(name) or name in CONSTANTS or (name in _GREEK and re.search(bare, self.source.text))
        )

    def _subscripted(self, item: Lexeme, name: str) -> Tokens:
        mark = self.rest[0]
        if name in ("I", "chi") and len(self.rest) > 1 and _is_set(self.rest[1]):
            return self._indicator(item)
        below = self._argument(self.rest.popleft())
        plain = all(re.fullmatch(r"\\?\w+|,", part.text) for part in below)
        whole = f"{name}_{self._word(below)}" if plain else ""
        if name in _WITH_ORDER and self._opens() and not self.vocabulary.find(whole):
            return self._call(item, _WITH_ORDER[name], self.inner(below), *self._arguments())
        if name in ("B", "C") and self._word(below) in self.vocabulary.variables and not self.vocabulary.find(whole):
            if name == "C":  # It stands as often for a normalizer or a binomial coefficient.
                self._fail(item, r"This is ambiguous. Write \operatorname{catalan}(x), or declare the name.")
            return self._call(item, "bell", self.inner(below))
        if not plain:
            self._fail(mark, "A subscript is part of a name, and holds only letters and digits.")
        return self._symbol(replace(item, end=below[-1].end), whole)

    def _word(self, items: Sequence[Lexeme]) -> str:
        return "".join(
            self._word(item.inside) if item.inside else item.text.strip("\\,")
            for item in items
            if item.text not in _FONTS
        )

    def _operator(self, item: Lexeme, name: str) -> Tokens:
        r"""A function, with what may stand between it and its argument: \log_2, \sin^2, \tan^{-1}."""
        base = [self.inner(self._argument(self.rest.popleft()))] if name == "log" and self._next("_") else []
        power = self._script() if self._next("^") else []
        if power[1:] == ["(", "-", "1", ")"]:
            if f"a{name}" not in FUNCTIONS:
                self._fail(item, "It is ambiguous whether this is the inverse or the reciprocal.")
            name, power = f"a{name}", []
        if len(power) == 1:
            self._fail(item, "Put the exponent of this function in braces.")
        if _is_enclosed(power):
            self._fail(item, "It is ambiguous whether this is a power, a derivative or an iterate.")
        arguments = self._arguments() if self._opens() or self._next("{") else [self._bare(item, name)]
        return (
            self._fenced(item, self._call(item, name, *arguments, *base) + power)
            if power
            else self._call(item, name, *arguments, *base)
        )

    def _arguments(self) -> list[Tokens]:
        return [self.inner(part) for part in split(self.rest.popleft().inside, ",", ";")]

    def _bare(self, item: Lexeme, name: str) -> Tokens:
        r"""An argument without brackets is one factor, or for an angle a multiple of one, as in \cos 2\pi x."""
        if self._next("|") and (end := next((i for i, bar in enumerate(self.rest) if i and bar.text == "|"), 0)):
            found = self.inner([self.rest.popleft() for _ in range(end + 1)])
            found += self._script() if self._next("^") else []
        elif not self.rest or self.rest[0].text in _KINDS:
            self._fail(item, f"{name} is a function, and needs its argument.")
        else:
            found = self.factor()
        while self._next("!") or (
            _is_coefficient(found) and self._is_plain_factor() and (_CIRCULAR.fullmatch(name) or self._next(r"\pi"))
        ):
            found += self.factor()
        # A thin space or a further function ends an argument, but not an exponent, as in \exp \kappa \cos x.
        is_exponent = name == "exp" and self.rest and (self._opens() or self.rest[0].text not in _KINDS)
        if is_exponent or self._next("/") or (self._is_plain_factor() and not self.rest[0].spaced):
            self._fail(self.rest[0], "It is ambiguous whether this is part of the argument before it. Add parentheses.")
        return found[:-1] if found[-1] == "" else found

    def _is_plain_factor(self) -> bool:
        """Whether a factor follows that is neither a named function nor an exponential."""
        if not self.rest or (self._next("e") and len(self.rest) > 1 and self.rest[1].text == "^"):
            return False
        if self._next("|"):  # An odd one closes a pair that stands around the function.
            return sum(item.text == "|" for item in self.rest) % 2 == 0
        name = self.rest[0].text.lstrip("\\")
        is_letter = name in LETTERS or (name in _GREEK and name not in ("Gamma", "Phi"))
        return is_letter or self._opens() or name in ("frac", "sqrt")

    def _hypergeometric(self, item: Lexeme) -> Tokens:
        """_2F_1(a, b; c; z)"""
        counts = [self._word(self._argument(item))]
        if self._next("F") and self.rest.popleft() and self._next("_"):
            counts.append(self._word(self._argument(self.rest.popleft())))
        if len(counts) < 2 or not all(re.fullmatch("[0-9]", count) for count in counts) or not self._opens():
            self._fail(item, "This subscript belongs to no name.")
        p, q = map(int, counts)
        parts = [part for part in self._arguments() if part and part != ["-"]]
        if len(parts) != p + q + 1:
            self._fail(item, f"This function takes {p + q + 1} arguments, not {len(parts)}.")
        return self._call(item, "hyper", self._listed(item, parts[:p]), self._listed(item, parts[p:-1]), parts[-1])

    def _over_index(self, item: Lexeme) -> Tokens:
        scripts = {}
        while self._next("_") or self._next("^"):
            mark = self.rest.popleft()
            scripts[mark.text] = self._argument(mark)
        if len(scripts) < 2 or len(start := split(scripts["_"], "=")) != 2:
            self._fail(item, rf"Give both ends, as in {item.text}_{{k=0}}^{{n}}.")
        term = []
        while self.rest and self.rest[0].text not in ("+", "-", ",", *RELATIONS):
            term.append(self.rest.popleft())
        index, *ends = map(self.inner, (*start, scripts["^"]))
        body = self.inner(term)
        if item.text == r"\prod" and (beyond := _beyond(body, index)):
            message = "It is ambiguous whether this is part of the product before it. Add parentheses."
            raise self.source.error(beyond, message)
        return self._call(item, "Sum" if item.text == r"\sum" else "Product", body, self._listed(item, [index, *ends]))

    # Sets and conditions.

    def _in_font(self, item: Lexeme) -> Tokens:
        inside = self._argument(item)
        name = self._word(inside)
        if name == "1" or (name == "I" and (item.text in _BLACKBOARD or not self._next("_"))):
            return self._indicator(item)
        if item.text not in _BLACKBOARD:
            self.rest.extendleft(inside[::-1])
            return self._atom(self.rest.popleft())
        while self._next("_") or self._next("^"):
            name += self._word(self._argument(self.rest.popleft()))
        if name not in _NAMED_SETS:
            hint = (
                r"Whether it holds 0 is ambiguous. Write \mathbb{N}_0 or \mathbb{N}^+."
                if name == "N"
                else "Write an interval or a range."
            )
            self._fail(item, f"This set is not known. {hint}")
        return self._made(item, *_NAMED_SETS[name])

    def _indicator(self, item: Lexeme) -> Tokens:
        """I_{(0, 1)}(x), 1_{x > 0} or 1{x > 0}."""
        if not self._next("_"):
            if not self._opens() and not self._next("{"):
                self._fail(item, "A condition in brackets must follow this indicator.")
            return self._call(item, "indicator", self.conditions(self.rest.popleft().inside))
        below = self._argument(self.rest.popleft())
        stated = below[0].inside if len(below) == 1 and below[0].closing else below
        if any(part.text in RELATIONS for part in stated):
            if (
                self._next("(")
                and len(self.rest[0].inside) == 1
                and self._word(self.rest[0].inside) in self.vocabulary.variables
            ):
                self.rest.popleft()
            return self._call(item, "indicator", self.conditions(stated))
        if not self._opens():
            self._fail(item, "The indicator of a set needs its argument, as in I_{(0, 1)}(x).")
        return self._call(
            item, "indicator", self._atom(self.rest.popleft()) + self._made(item, "in") + self.inner(below)
        )

    def _cases(self, item: Lexeme) -> Tokens:
        pairs: list[Tokens] = []
        defaults: list[Tokens] = []
        for row in filter(None, split(item.inside, ROW)):
            value, *rest = split(row, "&")
            stated = [part for cell in rest for part in cell]
            otherwise = any(
                part.text in ("otherwise", "else", "elsewhere", "o") and part.kind == "word" for part in stated
            )
            if not stated:
                self._fail(row[0], "This case has no condition. Put & before it.")
            condition = self._made(stated[0], "True") if otherwise else self.conditions(stated)
            (defaults if otherwise else pairs).append(
                self._listed(row[0], [self.inner(unpunctuated(value)), condition])
            )
        return self._call(item, "Piecewise", *pairs, *defaults)

    def conditions(self, items: Sequence[Lexeme]) -> Tokens:
        found = [self._fenced(clause[0], self.inner(clause)) for clause in clauses(items)]
        return self._call(items[0], "And", *found) if found else []

    # Making tokens.

    def _next(self, text: str) -> bool:
        return bool(self.rest) and self.rest[0].text == text

    def _opens(self) -> bool:
        return self._next("(") or self._next("[") or self._next(r"\{")

    def _made(self, item: Lexeme, *texts: str) -> Tokens:
        kinds = (_KINDS.get(text, "NUMBER" if text.isdigit() else "NAME") for text in texts)
        return [token_at(kind, text, item.start, item.end) for kind, text in zip(kinds, texts, strict=True)]

    def _fenced(self, item: Lexeme, inside: Tokens) -> Tokens:
        end = max([item.end, *(token.end_pos or 0 for token in inside[-1:])])
        return [*self._made(item, "("), *inside, token_at("CLOSE", ")", end - 1, end)]

    def _listed(self, item: Lexeme, parts: Sequence[Tokens]) -> Tokens:
        return self._fenced(item, [token for part in parts for token in (*self._made(item, ","), *part)][1:])

    def _call(self, item: Lexeme, name: str, *arguments: Tokens) -> Tokens:
        return self._made(item, name) + self._listed(item, arguments)

    def _fail(self, item: Lexeme, message: str) -> NoReturn:
        raise self.source.error(token_at("NAME", item.text, item.start, item.end), message)


def _is_set(item: Lexeme) -> bool:
    """Whether a subscript is a set or a condition, and not the order of a Bessel function."""
    parts = item.inside if item.text == "{" else (item,)
    first = parts[0] if parts else item
    interval = first.text in ("(", "[") and any(part.text in (",", *RELATIONS) for part in first.inside)
    return interval or first.text in (r"\{", *_BLACKBOARD) or any(part.text in RELATIONS for part in parts)


def _is_enclosed(script: Tokens) -> bool:
    """Whether an exponent is one name or number in brackets, which a power has no need of."""
    inside = script[2:-1]
    return len(inside) == 3 and (inside[0].type, inside[2].type) == ("OPEN", "CLOSE")


def _is_coefficient(tokens: Tokens) -> bool:
    return all(token.type == "NUMBER" or token == "pi" for token in tokens)


def _beyond(term: Tokens, index: Tokens) -> Token | None:
    """The start of the first factor after the last one that holds the index."""
    last = max((i for i, token in enumerate(term) if token in index), default=len(term))
    depth = 0
    for i, token in enumerate(term):
        if i > last and not depth and token.type in ("NAME", "NUMBER", "OPEN") and term[i - 1] != "^":
            return token
        depth += (token.type == "OPEN") - (token.type == "CLOSE")
    return None
