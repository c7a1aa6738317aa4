"""The factorization of a family of arrays."""

from dataclasses import dataclass

import sympy as sp

from symfam.factoring.records import Factorization


@dataclass(frozen=True)
class BlockFactorization(Factorization):
    """T and eta are tuples of blocks, paired by the real inner product. `rank` is an expression in the dimensions.

    `sizes` counts the free real coordinates of each block. `log_density` is the logarithm of the density as it was
    written, with nothing multiplied out: the form to compute with.
    """

    sizes: tuple[sp.Expr, ...]
    log_density: sp.Expr
    assumed: sp.Basic = sp.true
    """The sizes for which the blocks are minimal."""
    general: "tuple[BlockFactorization, dict[sp.Expr, sp.Expr]] | None" = None
    """Where sizes are large numbers: the factorization with symbols in their place, and the value of each."""

    @property
    def order(self) -> sp.Expr | int:
        order = sp.Add(*self.sizes)
        return int(order) if order.is_Integer else order

    @property
    def kind(self) -> str:  # type: ignore[override]
        return "full" if sp.expand(self.rank - self.order) == 0 else "curved"
