"""Mathematics for a terminal of a given width."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterable
from typing import Any

import sympy as sp
from sympy.printing.pretty.pretty import PrettyPrinter
from sympy.printing.pretty.pretty_symbology import pretty_symbol, pretty_use_unicode
from sympy.printing.pretty.stringpict import prettyForm

from symfam.algebra.domains import Finite, Integers, Reals, Space
from symfam.algebra.steps import plain

_TALLEST = 20
_INDENT = "  "


def printable(text: str) -> str:
    """A user's text, without the characters that would steer a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


class _Printer(PrettyPrinter):
    """SymPy's layout, with the notation of a textbook where SymPy has a name or a tower."""

    def _named(self, name: str, *arguments: sp.Basic) -> prettyForm:
        return self._helper_print_function(None, arguments, func_name=name)

    def _as_ordered_terms(self, e: sp.Add, order: str | None = None) -> list[sp.Expr]:
        """A sum opens with a positive term, if it has one."""
        terms = e.as_ordered_terms()
        first = next((term for term in terms if not term.could_extract_minus_sign()), terms[0])
        return [first, *(term for term in terms if term is not first)]

    def _print_ExpBase(self, e: sp.exp) -> prettyForm:
        flat = self._print(e.args[0]).height() == 1
        return super()._print_ExpBase(e) if flat else self._named("exp", e.args[0])

    def _print_Piecewise(self, e: sp.Piecewise) -> prettyForm:
        if [value for value, _ in e.args] == [1, 0] and e.args[1].cond == sp.true:
            return prettyForm(*self._print(e.args[0].cond).parens("[", "]"))
        return super()._print_Piecewise(e)

    def _print_MinMaxBase(self, e: sp.Max | sp.Min) -> prettyForm:
        return self._named(type(e).__name__.lower(), *e.args)

    def _print_polygamma(self, e: sp.polygamma) -> prettyForm:
        order, z = e.args
        if self._use_unicode and order in (0, 1, 2, 3):
            return self._named("ψ" + ("", "′", "″", "‴")[order], z)
        return self._print_Function(e)

    def _print_loggamma(self, e: sp.loggamma) -> prettyForm:
        return self._named("log Γ", *e.args) if self._use_unicode else self._print_Function(e)

    def _print_BesselBase(self, e: sp.Function) -> prettyForm:
        letter = type(e).__name__.removeprefix("bessel").upper()
        if len(letter) == 1 and e.order.is_Integer and e.order >= 0:
            return self._named(f"{letter}_{e.order}", e.argument)
        return self._print_Function(e)

    def _print_Function(self, e: Any, *rest: Any, **options: Any) -> prettyForm:
        if "_" in (name := type(e).__name__):  # SymPy would make a subscript of the rest of the name.
            return self._named(name.replace("_", "-"), *e.args)
        # A node with a notation of its own, such as a product of matrices, is shown as it would be typed.
        return prettyForm(str(e)) if hasattr(e, "_sympystr") else super()._print_Function(e, *rest, **options)


class Page:
    """Prints headings, sentences and equations that fit the terminal."""

    def __init__(self) -> None:
        self.width = max(shutil.get_terminal_size((100, 24)).columns - 1, 30)
        self.unicode = (sys.stdout.encoding or "").lower().startswith("utf")
        self.bold = sys.stdout.isatty()
        self.printer = _Printer({"use_unicode": self.unicode, "wrap_line": False})

    def choose(self, unicode: str, ascii_only: str) -> str:
        return unicode if self.unicode else ascii_only

    def heading(self, text: str, first: bool = False) -> None:
        text = "\n".join(textwrap.wrap(printable(text), self.width))
        print("\n" * (not first) + (f"\033[1m{text}\033[0m" if self.bold else text))

    def say(self, text: str) -> None:
        print(textwrap.fill(printable(text), self.width, initial_indent=_INDENT, subsequent_indent=_INDENT))

    def equation(self, left: str, value: Any) -> None:
        """In two dimensions where that fits, with a sum broken between its terms if need be; else as typed."""
        lead = f"{_INDENT}{left} = "
        room = self.width - len(lead)
        pieces = self._lines(value, room)
        if any(piece.width() > room or piece.height() > _TALLEST for piece in pieces):
            if isinstance(value, sp.MatrixBase | tuple):
                return self._entries(left, value)
            if isinstance(value, sp.Piecewise):
                return self._cases(left, value)
            print(textwrap.fill(plain(value), self.width, initial_indent=lead, subsequent_indent=_INDENT * 3))
            return
        for position, piece in enumerate(pieces):
            for row, line in enumerate(piece.picture):
                print(f"{lead if position == 0 and row == piece.baseline else ' ' * len(lead)}{line}".rstrip())

    def _entries(self, left: str, value: Any) -> None:
        if isinstance(value, tuple) or value.cols == 1:
            for index, entry in enumerate(value):
                print(end="\n" * bool(index))
                self.equation(f"{left}[{index + 1}]", entry)
            return
        for row in range(value.rows):
            for column in range(row if value == value.T else 0, value.cols):
                print(end="\n" * bool(row or column))
                self.equation(f"{left}[{row + 1}, {column + 1}]", value[row, column])

    def _cases(self, left: str, value: sp.Piecewise) -> None:
        for position, (branch, condition) in enumerate(value.args):
            print(end="\n" * bool(position))
            self.say("Otherwise," if condition == sp.true else f"Where {self.inline(condition)},")
            self.equation(left, branch)

    def _picture(self, value: Any) -> prettyForm:
        before = pretty_use_unicode(self.unicode)
        try:
            return self.printer._print(value)
        finally:
            pretty_use_unicode(before)

    def _lines(self, value: Any, room: int) -> list[prettyForm]:
        whole = self._picture(value)
        if whole.width() <= room or not isinstance(value, sp.Add):
            return [whole]
        lines: list[prettyForm] = []
        for term in self.printer._as_ordered_terms(value):
            negative = term.could_extract_minus_sign()
            piece = prettyForm(
                *self._picture(-term if negative else term).left("- " if negative else "+ " * bool(lines))
            )
            if lines and lines[-1].width() + 1 + piece.width() <= room:
                lines[-1] = prettyForm(*lines[-1].right(" ", piece))
            else:
                lines.append(piece)
        return lines

    def inline(self, value: sp.Basic) -> str:
        """On one line: typeset if it is that flat, and else as typed."""
        picture = self._picture(value)
        return picture.picture[0] if picture.height() == 1 else plain(value)

    def listed(self, symbols: Iterable[sp.Basic]) -> str:
        return ", ".join(map(self.inline, symbols))

    def name(self, text: str) -> str:
        return str(pretty_symbol(text)) if self.unicode else text

    def space(self, space: Space) -> str:
        member = self.choose("∈", "in")
        parts = [f"{self.inline(symbol)} {member} {self.domain(domain)}" for symbol, domain in space.entries]
        return ", ".join(parts + [self.inline(space.condition)] * (space.condition != sp.true))

    def domain(self, domain: Any) -> str:
        if isinstance(domain, Reals):
            return f"{'[('[domain.lower_open]}{self.listed(domain.bounds)}{'])'[domain.upper_open]}"
        if isinstance(domain, Integers):
            return "..".join(map(self.inline, domain.bounds))
        if isinstance(domain, Finite):
            return "{" + (", ".join(map(repr, domain.labels)) or self.listed(domain.values)) + "}"
        return re.sub(r"\boo\b", self.choose("∞", "oo"), str(domain))
