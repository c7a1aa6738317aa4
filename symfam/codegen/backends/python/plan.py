"""What the templates of any Python module may ask about a family's arguments."""

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symfam.algebra.matrix.domains import Correlation, Simplex, Sphere, Symmetric
from symfam.algebra.matrix.nodes import axes, facts_of, shape_of
from symfam.algebra.matrix.rules import conj
from symfam.codegen.backends.python import layout
from symfam.codegen.form.arrays import rank
from symfam.codegen.plan import Plan
from symfam.errors import Undecided


class PythonPlan(Plan):
    """`c` is the constants as a signature takes them, and `stated` the parameters with those."""

    def __init__(self, moments: Any) -> None:
        super().__init__(moments)
        ordered = sorted(self.constants, key=lambda symbol: symbol in self.density.implied)
        # A dimension may be left out, and Python then needs a default for every later argument too.
        first = next((k for k, symbol in enumerate(ordered) if symbol in self.sizes), len(ordered))
        self.c = [self.names.of[symbol] + ("=None" if k >= first else "") for k, symbol in enumerate(ordered)]
        self.stated = self.names.parameters + self.c

    @staticmethod
    def ranks(symbols: Sequence[sp.Symbol]) -> str:
        return layout.as_tuple([str(rank(symbol)) for symbol in symbols])

    def slots(self, symbols: Sequence[sp.Symbol], data: bool = False) -> str:
        return layout.as_tuple([self._slot(symbol, data) for symbol in symbols])

    def _slot(self, symbol: sp.Symbol, data: bool) -> str:
        domain = dict(self.density.space.entries).get(symbol)
        block = dict(zip(self.natural, self.factorization.T, strict=True)).get(symbol)
        idle = dict(self.factorization.constrained).get(block, 0)
        kinds = {
            "size": symbol in self.sizes,
            "complex": conj(symbol) != symbol,
            "symmetric": facts_of(symbol).self_adjoint,
            "simplex": isinstance(domain, Simplex),
            "sphere": isinstance(domain, Sphere),
            "indefinite": isinstance(domain, Symmetric),
            "correlation": isinstance(domain, Correlation),
            "hollow": isinstance(domain, Correlation) or idle not in (0, 1),
            "pinned": idle == 1,
            "data": data,
        }
        kind, own = " ".join(word for word, holds in kinds.items() if holds), axes(shape_of(symbol))
        name = self.names.of.get(symbol, symbol.name)
        words = map(layout.string, [name, kind] if kind or own else [name])
        return f"_Slot({layout.arguments(words, map(self._axis, own))})"

    def _axis(self, length: sp.Expr) -> str:
        shift, size = length.as_coeff_Add()
        if size != 0 and size not in self.sizes:
            raise Undecided(f"Code is generated for sizes such as d, d - 1 and 3, and not for {length}.")
        name = size and layout.string(self.names.of[size])
        return f"({name}, {shift})" if name and shift else name or str(shift)
