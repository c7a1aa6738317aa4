"""The letters of one report: how each symbol prints, and which letters are left for h, T, A and the rest."""

import re
from collections.abc import Iterator, Sequence
from itertools import count

import sympy as sp

from symfam.algebra.domains import Finite
from symfam.records.density import Density
from symfam.report.tex.escaping import symbol_tex, word_tex
from symfam.report.tex.widths import width

LETTERS = {
    "f": ("f", "p", "q"),
    "h": ("h", "g", "m"),
    "T": ("T", "S", "U"),
    "A": ("A", "F", "C"),
    "B": ("B", "D", "C"),
    "H": ("H", r"\mathcal{H}"),
    "eta": (r"\eta", r"\xi", r"\omega"),
    "n": ("n", "N", "M"),
    "i": ("i", "j", r"\ell"),
    "j": ("j", "l", "r"),
    "k": ("k", "m", "r"),
    "c": ("c", "v", "w"),
    "J": ("J", "G", "D"),
    "Z": ("Z", "C", "M"),
    "Q": ("Q", "R", "V"),
    "psi": (r"\psi", r"\Psi"),
    "zeta": (r"\zeta", r"\zeta_{\mathrm{R}}"),
    "Phi": (r"\Phi", r"\Phi_{\mathrm{N}}"),
    "pi": (r"\pi", r"\pi_{\circ}"),
    "e": ("e", r"\mathrm{e}"),
    "F": ("F", "G"),
    "S": ("S", r"\bar{F}"),
    "M": ("M", r"\mathcal{M}"),
    "hazard": (r"\lambda", "r", r"\rho"),
    "t": ("t", "s", "w"),
    "r": ("r", "m", "s"),
    "u": ("q", "p", "u"),
    "order": (r"\alpha", r"\rho", r"\gamma", r"\delta"),
    "m": ("m", r"\mu", r"\mathfrak{m}"),
    "L": ("L", r"\Lambda"),
}
"""Each role's letters, best first. `@x`, `@X`, `@xi`, `@dx` and `@theta` are made from the density's symbols."""

_WITH_CAPITALS = (r"\theta", r"\omega", r"\xi", r"\lambda")
_WRITTEN_OUT = 3
_SPARE = "uvwtszyrqkjl"


class Notation:
    """The letters of a report. `definitions` gathers, in order, the clauses that explain those used so far."""

    def __init__(self, density: Density, natural: Sequence[sp.Symbol] = (), unicode: bool = False) -> None:
        self.unicode = unicode
        self.variables = density.variables.symbols
        self._names: dict[str, str] = {}
        self._taken: set[str] = set()
        own = (*self.variables, *density.parameters.symbols, *density.constants.symbols)
        for name in sorted((symbol.name for symbol in own), key=lambda name: (-len(name), name)):
            tex = symbol_tex(name, unicode)
            self._names[name] = word_tex(name, unicode) if tex in self._names.values() else tex
        self._taken = {_stem(tex) for tex in self._names.values()}
        self.letters = {role: self.fresh(*choices) for role, choices in LETTERS.items()}
        self.definitions: dict[str, None] = {}
        self._abbreviations: dict[str, str] = {}
        self._gather("x", "variables", self.variables, "x", "y", "z")
        self._gather("theta", "parameters", density.parameters.symbols, r"\theta", r"\vartheta", r"\phi")
        self.letters["X"] = ", ".join(map(self.random, self.letters["x"].split(", ")))
        written = self.letters["x"].split(", ")
        self.letters["dx"] = "".join(map(differential, written))
        self.letters["xi"] = ", ".join(self.observed(tex) for tex in written)
        eta = self.letters["eta"]
        self._symbols = {s: f"{eta}_{{{i}}}" if len(natural) > 1 else eta for i, s in enumerate(natural, 1)}
        self.outcomes = {
            symbol: dict(zip(domain.values, domain.labels, strict=True))
            for symbol, domain in density.variables.entries
            if isinstance(domain, Finite) and domain.labels
        }

    def fresh(self, *choices: str) -> str:
        """The first of these letters that has no meaning yet."""

        def candidates() -> Iterator[str]:
            yield from choices
            yield from (rf"\{font}{{{choices[0]}}}" for font in ("mathsf", "check", "breve"))
            yield from (f"{{{choices[0]}^{{[{index}]}}}}" for index in count(1))

        letter = next(letter for letter in candidates() if letter not in self._taken)
        self._taken.add(letter)
        return letter

    def symbol(self, symbol: sp.Basic) -> str:
        if symbol not in self._symbols:
            name = symbol.name
            if name.endswith("'") and name[:-1] in self._names and name not in self._names:
                tex = self._names[name[:-1]] + "'"
            elif name.endswith("_") and name[:-1] in self._names and name not in self._names:
                tex = rf"\tilde{{{self._names[name[:-1]]}}}"  # A new symbol whose usual name the density has taken.
            elif symbol.is_Dummy:
                tex = self._dummy(name)
            else:
                tex = self._names.get(name) or symbol_tex(name, self.unicode)
            self._symbols[symbol] = tex
        return self._symbols[symbol]

    def random(self, tex: str) -> str:
        """The random variable whose values are written `tex`: its capital, if that is free."""
        capital = tex[0].upper() + tex[1:]
        if _stem(tex) in _WITH_CAPITALS:
            capital = "\\" + tex[1].upper() + tex[2:]
        return tex if _stem(capital) in self._taken else capital

    def resolve(self, tex: str) -> str:
        return re.sub(r"@([A-Za-z]+)", lambda found: self._letter(found[1]), tex)

    def _letter(self, role: str) -> str:
        if role in self._abbreviations:
            self.definitions[self._abbreviations[role]] = None
        letter = self.letters[role]
        return f"{{{letter}}}" if role in LETTERS and re.search("[_^]", letter) else letter

    def observed(self, tex: str) -> str:
        """A variable in the i-th observation. Where `s` gathers `s1`, `s2`, ..., a subscript means one of those."""
        index = self.letters["i"]
        if "x" in self._abbreviations and len(self.variables) > 1:
            return f"{tex}^{{({index})}}"
        return f"{tex[:-1]},{index}}}" if "_{" in tex else f"{tex}_{{{index}}}"

    def _dummy(self, name: str) -> str:
        """A bound symbol must not look like one of the density's."""
        key = f"bound {name}"
        if key not in self._names:
            tex = symbol_tex(name, self.unicode)
            self._names[key] = self.fresh(*_SPARE) if tex in self._names.values() else tex
        return self._names[key]

    def _gather(self, role: str, noun: str, symbols: Sequence[sp.Symbol], *choices: str) -> None:
        """A few short symbols are written out. Others share one letter: their own, if they are `s1`, `s2`, ..."""
        written = [self._names[symbol.name] for symbol in symbols]
        if 0 < len(written) <= _WRITTEN_OUT and width(", ".join(written)) < (4.5 if written[1:] else 7):
            self.letters[role] = ", ".join(written)
            return
        stems = set(map(_stem, written))
        shared = len(stems) == 1 and len(written) > 1 and stems.isdisjoint(self._names.values())
        self.letters[role] = stems.pop() if shared else self.fresh(*choices)
        self._abbreviations[role] = f"$@{role}$ stands for {f'all the {noun}' if written[1:] else f'the {noun[:-1]}'}"


def differential(tex: str) -> str:
    return rf"\,d\,{tex}" if tex.startswith((r"\mathit", r"\textit")) else rf"\,d{tex}"


def _stem(tex: str) -> str:
    return tex.split("_{")[0]
