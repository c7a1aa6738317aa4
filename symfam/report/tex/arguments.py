"""A letter for each bulky argument of a special function that keeps recurring, as in `where z = -a/sqrt(2 b)`."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import sympy as sp

from symfam.algebra.matrix.nodes import ArraySymbol
from symfam.report.document import Label, Section, expressions, rewritten
from symfam.report.tex.arithmetic import is_tall
from symfam.report.tex.printer import Printer
from symfam.report.tex.special_functions import is_higher
from symfam.report.tex.widths import width

_RECURRING, _WIDE = 4, 3.5
_LETTERS = ("z", "w", "v", "y")


class Arguments:
    """The letters hold for a whole report. `unstated` has those that have been used and not yet defined."""

    def __init__(self, printer: Printer, sections: Iterable[Section] = ()) -> None:
        self._notation = printer.notation
        calls = (part for expr in expressions(tuple(sections)) for part in sp.preorder_traversal(expr))
        counts = Counter(_argument(call) for call in calls if is_higher(call))
        self._letters: dict[sp.Expr, Label] = {}
        for argument, count in counts.items():
            if count >= _RECURRING and len(self._letters) < len(_LETTERS) and self._is_fixed(argument):
                tex = printer(argument)
                if is_tall(tex) or width(tex) > _WIDE:
                    self._letters[argument] = Label(self._notation.fresh(*_LETTERS))
        self._stated: set[Label] = set()
        self.unstated: dict[Label, sp.Expr] = {}

    def _is_fixed(self, argument: sp.Expr) -> bool:
        """Whether it is one number for each member, so that a bare letter can stand for it."""
        symbols = argument.free_symbols
        moving = any(s.is_Dummy or isinstance(s, Label | ArraySymbol) or s in self._notation.variables for s in symbols)
        return bool(symbols) and not moving

    def named(self, block: Any) -> Any:
        return rewritten(block, lambda expr: expr.replace(is_higher, self._with_letter)) if self._letters else block

    def _with_letter(self, call: sp.Expr) -> sp.Expr:
        argument = _argument(call)
        primed = {s: sp.Symbol(s.name[:-1], **s._assumptions_orig) for s in argument.free_symbols if s.name[-1] == "'"}
        if (letter := self._letters.get(argument.xreplace(primed))) is None:
            return call
        letter = Label(f"{letter.name}'") if primed else letter
        if letter not in self._stated:
            self._stated.add(letter)
            self.unstated[letter] = argument
        return call.func(*call.args[:-1], letter * _scale(call))


def _argument(call: sp.Expr) -> sp.Expr:
    return call.args[-1] / _scale(call)


def _scale(call: sp.Expr) -> sp.Expr:
    """An error function is printed as the normal distribution function, whose argument gets the letter."""
    if not isinstance(call, sp.erf | sp.erfc):
        return sp.S.One
    return (-1 if call.args[0].could_extract_minus_sign() else 1) / sp.sqrt(2)
