"""Statements about whole arrays."""

from __future__ import annotations

from string import Formatter
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean
from sympy.printing.precedence import PRECEDENCE

from symfam.algebra.matrix.nodes import ArrayNode, is_scalar


class Holds(Boolean):
    """A statement about a whole array, which the assumptions of its symbols do not decide."""

    text = tex = ""
    precedence = PRECEDENCE["Relational"]
    _sympystr, _latex = ArrayNode._sympystr, ArrayNode._latex

    def _pretty(self, printer: Any) -> Any:
        if not self.text:
            return printer.emptyPrinter(self)
        pieces = []
        for k, (words, field, _, _) in enumerate(Formatter().parse(self.text)):
            pieces += [words] * bool(words) + ([] if field is None else [self.args[int(field or k)]])
        return printer._print_seq(pieces, delimiter="")

    @property
    def binary_symbols(self) -> set[sp.Symbol]:
        return set()


class Above(Holds):
    """Each entry of the first argument exceeds that of the second."""

    signs = (">", "<"), (">", "<")

    @property
    def text(self) -> str:  # type: ignore[override]
        return self._written(*self.signs[0])

    @property
    def tex(self) -> str:  # type: ignore[override]
        return self._written(*self.signs[1])

    def _written(self, greater: str, less: str) -> str:
        return f"{{1}} {less} {{0}}" if is_scalar(self.args[0]) else f"{{0}} {greater} {{1}}"


class AtLeast(Above):
    signs = (">=", "<="), (r"\geq", r"\leq")


class Equals(Holds):
    """Equality up to rounding, entry by entry."""

    text, tex = "{} = {}", "{} = {}"


class Whole(Holds):
    text, tex = "{} is whole", r"{} \text{{ whole}}"


class Among(Holds):
    """Each entry of the first argument is one of the others."""

    def _sympystr(self, printer: Any) -> str:
        return f"{printer._print(self.args[0])} in {{{', '.join(map(printer._print, self.args[1:]))}}}"

    def _latex(self, printer: Any) -> str:
        return rf"{printer._print(self.args[0])} \in \{{{', '.join(map(printer._print, self.args[1:]))}\}}"


class Mirrored(Holds):
    text, tex = "{} is symmetric", r"{} \text{{ symmetric}}"


class Definite(Holds):
    text, tex = "{} is positive definite", r"{} \succ 0"

    def _latex(self, printer: Any) -> str:
        if hasattr(printer, "define"):
            printer.define(r"$M \succ 0$ says that $M$ is positive definite")
        return super()._latex(printer)


class Converges(Holds):
    """That the logarithm of an integral is finite, where it is not known when it is."""

    text, tex = "{} is finite", r"{} < \infty"


def truth_values(condition: sp.Basic) -> sp.Expr:
    """1 in each entry where a comparison of arrays holds, and 0 in the others. It may reduce to a number."""
    if isinstance(condition, sp.And):
        return sp.Mul(*map(truth_values, condition.args))
    if isinstance(condition, sp.Or):
        return 1 - sp.Mul(*(1 - truth_values(part) for part in condition.args))
    if isinstance(condition, sp.Not):
        return 1 - truth_values(condition.args[0])
    if isinstance(condition, sp.Eq | sp.Ne):
        same = sp.KroneckerDelta(*condition.args)
        return same if isinstance(condition, sp.Eq) else 1 - same
    if not condition.is_Relational:
        return sp.S(int(bool(condition)))
    return sp.Heaviside(condition.gts - condition.lts, int(isinstance(condition, sp.Ge | sp.Le)))
