"""Which names of a request are arrays, and which are their sizes."""

from dataclasses import replace
from typing import Any

import sympy as sp

from symfam.algebra.domains import Integers
from symfam.algebra.matrix.domains import ArrayDomain
from symfam.reading.arrays import DOMAINS
from symfam.reading.declarations import Declaration
from symfam.reading.source import names_in
from symfam.reading.syntax import Parsed, items, text_of


def is_array(declaration: Declaration) -> bool:
    """Whether a symbol is a vector, a matrix or complex."""
    symbol, domain = declaration.symbol, declaration.domain
    if isinstance(symbol, sp.MatrixSymbol | sp.IndexedBase) or isinstance(domain, ArrayDomain):
        return True
    if not isinstance(domain, Parsed):
        said_complex = isinstance(symbol, sp.Symbol) and symbol.is_complex and not symbol.is_real
        return domain is sp.S.Complexes or bool(domain is None and said_complex)
    tree = domain.tree
    if tree.data == "range" and (top := items(tree)[1]).data == "power":
        return items(top)[0].data == "constant"
    if tree.data in ("power", "superscript"):
        return items(tree)[0].data in ("bracket", "call", "name")
    return tree.data in ("call", "name") and text_of(tree) in DOMAINS


def with_sizes(declared: list[Declaration], density: Any) -> list[Declaration]:
    """A size is a constant that counts from 1, unless it was declared otherwise."""
    sizes: dict[str, sp.Basic | None] = {}
    stated = [part for part in (density, *(d.symbol for d in declared)) if isinstance(part, sp.Basic)]
    for tree in (d.domain.tree for d in declared if isinstance(d.domain, Parsed) and is_array(d)):
        parts = [part for node in (tree, *items(tree)[:1]) if node.data == "call" for part in items(node)]
        parts += items(tree)[1:]
        sizes |= dict.fromkeys(str(name) for part in parts for name in names_in(part))
    if any(map(is_array, declared)) or any(part.has(sp.MatrixSymbol) for part in stated):
        for part in stated:
            shapes = [array.shape for array in part.atoms(sp.MatrixSymbol, sp.IndexedBase) if array.shape]
            ends = [limit[1:] for loop in part.atoms(sp.Sum, sp.Product) for limit in loop.limits]
            sizes |= {symbol.name: symbol for symbol in sp.Tuple(*shapes, *ends).free_symbols}
    counting = Integers(sp.S.One)
    new = [
        Declaration(name, "constant", counting, sizes[name], implied=True)
        for name in sorted(sizes.keys() - {d.name for d in declared})
    ]
    return new + [replace(d, domain=counting) if d.name in sizes and d.domain is None else d for d in declared]


def imaginary_units(declared: list[Declaration]) -> frozenset[str]:
    """`I` and the `j` of `1j`, where something is complex and they name nothing else."""
    texts = (d.domain.source.text for d in declared if isinstance(d.domain, Parsed) and is_array(d))
    wanted = any("complex" in text or "hermitian" in text for text in texts)
    return frozenset({"I", "j"} - {d.name for d in declared} if wanted else ())
