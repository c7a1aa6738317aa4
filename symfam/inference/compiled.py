"""Formulas beyond a family's own, as generated code."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp

from symfam.algebra.matrix.domains import has_arrays
from symfam.codegen import formula_module, load_module
from symfam.constructions.derived import Derived


class CompiledFormula:
    """Expressions as one generated function, which broadcasts and keeps ten digits of max(|value|, floor).

    Unless it is `exact`, it runs in plain floats and checks nothing. Expressions in arrays need their family's
    `moments`; they are given floats, and never exact fractions.
    """

    def __init__(
        self,
        outputs: Sequence[sp.Expr],
        floor: int = 0,
        moving: Sequence[sp.Symbol] = (),
        exact: bool = True,
        moments: Any = None,
    ) -> None:
        self.symbols, self.source = formula_module(outputs, floor, moving, exact, moments)
        self.exact, self._module = moments is None, load_module(self.source)

    def __call__(self, values: Mapping[sp.Symbol, Any]) -> tuple[Any, ...]:
        return self._module.evaluate(*(values[symbol] for symbol in self.symbols))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_module"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _module=load_module(state["source"]))


def formula_of(
    family: Derived, outputs: Sequence[sp.Expr], floor: int = 0, moving: Sequence[sp.Symbol] = (), exact: bool = True
) -> CompiledFormula:
    """The code of expressions in the symbols of this family, which gives the sizes of any arrays among them."""
    return CompiledFormula(outputs, floor, moving, exact, family.moments if has_arrays(family.stated.space) else None)
