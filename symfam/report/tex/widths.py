"""How wide TeX will set a formula, in ems, so that lines can be broken without running TeX."""

import re
from collections.abc import Iterator
from functools import lru_cache

_TOKEN = re.compile(r"\\(?:begin|end)\{\w+\*?\}|\\[A-Za-z]+|\\.|\S")
_SCALES = (1.0, 1.0, 0.78, 0.66)  # display, text, script and scriptscript style, whose glyphs are relatively wide

_WIDTHS = {
    token: width
    for width, tokens in {
        -0.17: r"\!",
        0.0: r"\displaystyle \allowbreak \limits \nolimits \big \bigl \bigr \Bigl \Bigr \biggr",
        0.17: r"\, \:",
        0.28: r"\; . ! ' [ ] | \lvert \rvert \vert",
        0.39: r"\biggl ( ) i l t \iota",
        0.45: r", ; c e j \ell \epsilon \lfloor \rfloor \lceil \rceil",
        0.5: r"0 1 2 3 4 5 6 7 8 9 / \{ \} a b g o q r s z \theta \xi \Vert \lVert \rVert",
        0.65: r"\alpha \gamma \phi \varphi \chi \psi \omega \Gamma w I J S",
        0.85: r"m \nabla \Delta \Lambda \Omega \Phi \Psi \Theta \Sigma \Pi \Xi \Upsilon",
        1.0: r"\quad \infty",
        1.1: r"M W",
        1.2: r"\int",
        1.4: r"\dots \cdots \ldots",
        1.6: r"\sum \prod",
        2.0: r"\qquad",
    }.items()
    for token in tokens.split()
} | {"\\ ": 0.33}
_OPERATORS = {"+": 0.78, "-": 0.78, r"\times": 0.78, r"\cdot": 0.28, r"\pm": 0.78, r"\cup": 0.67, r"\bmod": 1.9}
_RELATIONS = {r"\mid": 0.28, ":": 0.28, r"\to": 1.0, r"\mapsto": 1.0}
_RELATIONS |= dict.fromkeys(("=", "<", ">", r"\le", r"\ge", r"\ne", r"\in", r"\approx", r"\propto", r"\sim"), 0.78)
_WORD = re.compile(r"\\(log|exp|(sin|cos|tan|cot)h?|sec|csc|max|min|det|arg|lim|sup|inf)")
_TEXT = re.compile(r"\\(text(it|rm)?|operatorname)")
_WRAPPER = re.compile(r"\\(math[a-z]+|boldsymbol|hat|bar|tilde|overline|ensuremath)")


@lru_cache(maxsize=4096)
def width(tex: str, display: bool = True) -> float:
    """An estimate that errs on the wide side."""
    return _row(iter(_TOKEN.findall(tex)), 0 if display else 1)[0]


def text_width(text: str) -> float:
    return 0.49 * len(text)


def _row(tokens: Iterator[str], style: int) -> tuple[float, str]:
    """The width up to the end of a group or a cell, and the token that ends it."""
    total = script = 0.0
    operand = False
    for token in tokens:
        if token in ("}", "&", "\\\\") or token.startswith(r"\end"):
            return total, token
        if token in "^_":
            # A subscript and a superscript stand above each other.
            size = _item(next(tokens, ""), tokens, min(max(style, 1) + 1, 3)) + 0.05
            total, script = total + max(size - script, 0), size
            continue
        if style < 2:
            total += 0.56 if token in _RELATIONS else 0.45 if token in _OPERATORS and operand else 0
        total += _item(token, tokens, style)
        script, operand = 0.0, token not in _RELATIONS and token not in "(["
    return total, ""


def _item(token: str, tokens: Iterator[str], style: int) -> float:
    def argument(inner: int) -> float:
        return _item(next(tokens, ""), tokens, min(inner, 3))

    scale = _SCALES[style]
    if known := _WIDTHS.get(token) or _OPERATORS.get(token) or _RELATIONS.get(token):
        return scale * known
    if len(token) == 1 and token != "{":
        return scale * (0.83 if token.isupper() else 0.59)
    if token == "{":
        return _row(tokens, style)[0]
    if token in (r"\frac", r"\tfrac", r"\dfrac", r"\binom"):
        inner = {r"\tfrac": 2, r"\dfrac": 1}.get(token, style + 1)
        return max(argument(inner), argument(inner)) + (1.5 if token == r"\binom" else 0.24)
    if token in (r"\left", r"\right"):
        next(tokens, "")
        return 0.88 * scale
    if token == r"\sqrt":
        return scale + argument(style)
    if _TEXT.fullmatch(token) or _WRAPPER.fullmatch(token):
        return argument(style) + (0.5 if _TEXT.fullmatch(token) else 0)
    if token.startswith(r"\begin"):
        return _grid(tokens, max(style, 1))
    if _WORD.fullmatch(token):
        return scale * (0.47 * (len(token) - 1) + 0.3)
    return scale * _WIDTHS.get(token, 0.59)


def _grid(tokens: Iterator[str], style: int) -> float:
    columns: dict[int, float] = {}
    column, ending = 0, "&"
    while ending in ("&", "\\\\"):
        size, ending = _row(tokens, style)
        columns[column] = max(columns.get(column, 0), size)
        column = column + 1 if ending == "&" else 0
    return sum(columns.values()) + len(columns) + 1
