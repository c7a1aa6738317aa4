"""Words and names, made safe for pdflatex and for Markdown."""

import re
import unicodedata

_GREEK_NAMES = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho varsigma sigma tau upsilon "
    "phi chi psi omega vartheta varphi varpi varrho epsilon Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega "
    "ell"
)
_GREEK = dict(zip("αβγδεζηθικλμνξπρςστυϕχψωϑφϖϱϵΓΔΘΛΞΠΣΥΦΨΩℓ", _GREEK_NAMES.split(), strict=True))
_SPELLINGS = {name: name for name in _GREEK.values()} | {"lam": "lambda", "lamda": "lambda", "lambda_": "lambda"}
_LIKE_LATIN = str.maketrans("ΑΒΕΖΗΙΚΜΝΟΡΤΧοµ", "ABEZHIKMNOPTXoμ")
_SIGNS = r"\le \ge \ne \approx \infty \in \to \pm \times \cdot \propto \sum \int \partial \nabla \surd ^\circ \vert"
_MATH = {
    **{character: "\\" + name for character, name in _GREEK.items()},
    **dict(zip("≤≥≠≈∞∈→±×·∝∑∫∂∇√°|", _SIGNS.split(), strict=True)),
    **{"−": "-", "′": "'", "<": "<", ">": ">"},
}
_COMMANDS = "ss ae AE oe OE o O l L i dj DJ dh DH th TH pounds S texteuro textcopyright"
_COMMANDS += " textbackslash textasciitilde textasciicircum textasciigrave textquotedbl"
_TEXT = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{c: f"\\{name}{{}}" for c, name in zip('ßæÆœŒøØłŁıđĐðÐþÞ£§€©\\~^`"', _COMMANDS.split(), strict=True)},
    # After a line break in a table, these would be read as its options.
    **{character: f"{{{character}}}" for character in "[]*"},
    **{"–": "--", "—": "---", "‐": "-", "‘": "`", "’": "'", "“": "``", "”": "''", "⁄": "/"},
}
_MARKS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327\u0328"
_ACCENTS = dict(zip(_MARKS, "`'^~=u.\"rHvdck", strict=True))
_MATHJAX = {"\\": r"\backslash ", "|": r"\vert ", "~": r"\sim ", "^": r"\wedge ", "<": r"\lt ", ">": r"\gt "}
_MATHJAX |= {character: "\\" + character for character in "&%$#_{} "}
_MATH_ACCENTS = {"hat": r"\hat", "bar": r"\bar", "tilde": r"\tilde"}
_LONGEST_WORD = 24


def latex_text(text: str) -> str:
    """Text as ASCII that pdflatex prints as meant. A character that its fonts lack is shown by its code point."""
    return re.sub(r"\s+|[^\s-]+-*|-+", lambda run: " " if run[0].isspace() else _word(run[0]), text)


def markdown_text(text: str) -> str:
    text = re.sub(r"\s+", " ", text)
    # Notebooks find mathematics before they read Markdown, and only an element keeps two dollar signs apart.
    escaped = re.sub(r"[\\`*_\[\]|#~]", r"\\\g<0>", text.replace("&", "&amp;").replace("<", "&lt;"))
    return escaped.replace("$", r"<span>\$</span>")


def _word(word: str) -> str:
    letters = [_character(character) for character in unicodedata.normalize("NFC", word).translate(_LIKE_LATIN)]
    unbreakable = len(word) > _LONGEST_WORD or any("U+" in letter for letter in letters)
    return (r"\allowbreak{}" if unbreakable else "").join(letters)


def _character(character: str) -> str:
    if character in _TEXT:
        return _TEXT[character]
    if character in _MATH:
        return rf"\ensuremath{{{_MATH[character]}}}"
    if character.isascii() and character.isprintable():
        return character
    plain = unicodedata.normalize("NFKD", character)
    if plain != character:
        base, marks = plain[0], plain[1:]
        if marks and all(unicodedata.combining(mark) for mark in marks):
            letter = _character(base)
            for mark in marks if base.isascii() else "":
                letter = f"\\{_ACCENTS[mark]}{{{letter}}}" if mark in _ACCENTS else letter
            return letter
        script = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}
        return f"{script.get(unicodedata.decomposition(character).split()[0], '')}{{{_word(plain)}}}"
    return "" if unicodedata.category(character) in ("Cc", "Cf", "Mn") else f"{{[}}U+{ord(character):04X}{{]}}"


def symbol_tex(name: str, unicode: bool = False) -> str:
    """A symbol's name as mathematics: `sigma_1`, `x2`, `θ`, `mu_hat` and `x_min` by convention, others as words."""
    plain = unicodedata.normalize("NFKC", re.sub("(?<=[^_₀-₉])(?=[₀-₉])", "_", name)).translate(_LIKE_LATIN)
    if letter := _letter(plain):
        return letter
    if (found := re.fullmatch(r"(.+?)_?(hat|bar|tilde)", plain)) and (letter := _letter(found[1])):
        return f"{_MATH_ACCENTS[found[2]]}{{{letter}}}"
    found = re.fullmatch(r"([^\W\d_]+)(?:_|(?=\d))([^\W_]+(?:_[^\W_]{1,2})*|\{[\w, ]+\})", plain)
    if found and (letter := _letter(found[1])):
        indices = re.split("[_, ]+", found[2].strip("{}"))
        return f"{letter}_{{{','.join(_letter(index) or _upright(index, unicode) for index in indices)}}}"
    if found and found[2].isascii() and found[2].isdigit():
        return f"{word_tex(found[1], unicode)}_{{{found[2]}}}"
    if plain.startswith("\\") and (letter := _letter(plain[1:])):
        return letter
    return word_tex(name, unicode)


def word_tex(name: str, unicode: bool = False, font: str = "it") -> str:
    """A name, letter for letter, inside mathematics. MathJax has Unicode but few of LaTeX's text commands."""
    if re.fullmatch(r"[A-Za-z0-9_]+", name):
        return rf"\math{font}{{{name.replace('_', chr(92) + '_')}}}"
    if not unicode:
        return rf"\text{font}{{{latex_text(name)}}}"
    letters = (_MATHJAX.get(character, character) for character in name if character.isprintable())
    return rf"\math{font}{{{''.join(letters)}}}"


def _letter(name: str) -> str | None:
    if name in _SPELLINGS or name in _GREEK:
        return "\\" + (_SPELLINGS.get(name) or _GREEK[name])
    return name if len(name) == 1 and name.isascii() and name.isalpha() else None


def _upright(index: str, unicode: bool) -> str:
    return index if re.fullmatch("[0-9]+|[a-z]{2}|[a-z][0-9]+", index) else word_tex(index, unicode, "rm")
