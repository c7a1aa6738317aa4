"""Formulas beyond a family's own, as generated code."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp

from symfam.algebra.matrix.domains import dimensions, has_arrays
from symfam.codegen import formula_module, load_module
from symfam.constructions.derived import Derived
from symfam.inference.values import TwoParts, is_long


class CompiledFormula:
    """Expressions as one generated function, which broadcasts and keeps ten digits of max(|value|, floor).

    Unless it is `exact`, it runs in plain floats and checks nothing. Expressions in arrays need their family's
    `moments`. If some value has more digits than a float, so have the results.
    """

    _sizes: Sequence[sp.Symbol] = ()  # These may be subscripts, so they must enter as integers.

    def __init__(
        self,
        outputs: Sequence[sp.Expr],
        floor: int = 0,
        moving: Sequence[sp.Symbol] = (),
        exact: bool = True,
        moments: Any = None,
    ) -> None:
        self.symbols, self.source = formula_module(outputs, floor, moving, exact, moments)
        self._module = load_module(self.source)
        self._sizes = () if moments is None else dimensions(moments.factorization.density.space)

    def __call__(self, values: Mapping[sp.Symbol, Any]) -> tuple[Any, ...]:
        given = [int(values[s]) if s in self._sizes else values[s] for s in self.symbols]
        if not any(map(is_long, given)):
            return self._module.evaluate(*given)
        return tuple(TwoParts(*z) if type(z) is tuple else z for z in self._module.in_more_digits(*given))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_module"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _module=load_module(state["source"]))


def formula_of(
    family: Derived, outputs: Sequence[sp.Expr], floor: int = 0, moving: Sequence[sp.Symbol] = (), exact: bool = True
) -> CompiledFormula:
    """The code of expressions in the symbols of this family, which gives the sizes of any arrays among them."""
    return CompiledFormula(outputs, floor, moving, exact, family.moments if has_arrays(family.stated.space) else None)
