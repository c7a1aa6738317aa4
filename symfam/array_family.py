"""The `Family` of vectors, matrices or complex numbers: it differs only in how expressions pass in and out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import sympy as sp

from symfam.algebra.arrays.display import to_public
from symfam.algebra.arrays.domains import ArrayDomain
from symfam.algebra.arrays.nodes import is_scalar
from symfam.algebra.arrays.rules import renamed
from symfam.algebra.domains import Space
from symfam.engine import guarded
from symfam.errors import InputError
from symfam.family import Family, _expression
from symfam.reading.matrices import Lowering


class ArrayFamily(Family):
    """`T`, `eta`, `natural` and `mean_T` are tuples of blocks, and `cov_T` and `fisher` tuples of rows of blocks."""

    @property
    def directions(self) -> tuple[sp.Basic, ...]:
        """The V_j in `cov_T`, where a block is the linear map V_j -> Cov(T_i, <V_j, T_j>)."""
        return self._outgoing(self.moments.directions)  # type: ignore[attr-defined]

    def in_parameters(self, expr: Any) -> Any:
        return tuple(map(self.in_parameters, expr)) if isinstance(expr, tuple) else super().in_parameters(expr)

    def kl(self, other: Mapping[Any, Any]) -> sp.Expr:
        own = {symbol.name: symbol for symbol in self._density.parameters.symbols}
        if unknown := [str(key) for key in other if str(key) not in own]:
            raise InputError(f"{unknown[0]} is not a parameter of this family, whose parameters are {', '.join(own)}.")
        copies = {own[str(key)]: renamed(own[str(key)], f"_other_{key}") for key in other}
        pairs = zip(copies.values(), other.values(), strict=True)
        values = {
            copy: _expression(v) if is_scalar(copy) or isinstance(v, sp.Basic) else sp.ImmutableMatrix(v)
            for copy, v in pairs
        }
        return to_public(guarded(lambda: self.moments.kl(copies), self.timeout), dict(self._density.public) | values)

    def to_scipy(self) -> Any:
        raise InputError("SciPy's distribution classes are for one scalar variable. Use numeric() for arrays.")

    def plot(self, members: Any = None) -> Any:
        raise InputError("Only a family of scalar variables can be plotted.")

    def _outgoing(self, value: Any) -> Any:
        return to_public(value, dict(self._density.public))

    def _incoming(self, value: Any) -> Any:
        """A symbol is known by its name."""
        symbols = (*self._density.space.symbols, *self._derivation.natural, *self.moments.directions)  # type: ignore[attr-defined]
        own, expr = {symbol.name: symbol for symbol in symbols}, _expression(value)
        used = (expr.free_symbols - expr.atoms(sp.Indexed)) | expr.atoms(sp.IndexedBase)
        if strangers := sorted(symbol.name for symbol in used if symbol.name not in own):
            raise InputError(f"{strangers[0]} is not a symbol of this family, whose symbols are {', '.join(own)}.")
        return Lowering(
            {symbol: own[symbol.name] for symbol in used | expr.atoms(sp.Symbol) if symbol.name in own}, expr
        ).scalar(expr)

    def _membership(self, space: Space) -> sp.Basic:
        arrays = {symbol: domain for symbol, domain in space.entries if isinstance(domain, ArrayDomain)}
        scalars = Space(space.only(set(space.symbols) - set(arrays)).entries).as_boolean()
        return self._outgoing(sp.And(scalars, space.condition, *(domain.contains(s) for s, domain in arrays.items())))
