"""What a joint density may say beyond a family's: copies of any array, subscripts that vary, and products over them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import sympy as sp
from lark import Tree

from symfam.algebra.matrix.domains import ArrayDomain, Counts
from symfam.algebra.matrix.nodes import axes, is_column, is_scalar, shape_of
from symfam.algebra.matrix.single_entry import split_array_log
from symfam.errors import InputError
from symfam.inference.indexed.arrays import Arrays, Chosen, Variable
from symfam.inference.indexed.nodes import Index, Over
from symfam.reading.array_reader import ArrayFormula, ArrayReader
from symfam.reading.declarations import Declaration
from symfam.reading.request import Request, gather
from symfam.reading.scalars import ScalarReader
from symfam.reading.syntax import items, text_of
from symfam.records.density import Density

# The key under which a formula's scope holds the arrays. No name of a user's has a space.
_ARRAYS = " arrays"


def read_with_copies(joint: Any, variables: Any, constants: Any) -> tuple[Density, Arrays]:
    """The density, in which the symbol of a stack stands for one of its copies."""
    request = gather(joint, variables, None, constants)
    if request.vocabulary.arrays or any(isinstance(d.symbol, sp.MatrixSymbol) for d in request.declarations):
        reader = _Reader(request)
        density, stacks = reader.read(), reader.arrays
    else:
        density, stacks = ScalarReader(request).read(), Arrays()
    copies = {symbol: variable.copies for symbol, variable in stacks.variables.items()}
    found = {symbol: Variable(symbol, domain, copies.get(symbol, ())) for symbol, domain in density.space.entries}
    return density, replace(stacks, variables=found)


class _Formula(ArrayFormula):
    @property
    def arrays(self) -> Arrays:
        return self.scope.values[_ARRAYS]

    def on_name(self, node: Tree) -> Any:
        value = super().on_name(node)
        if isinstance(value, Index):
            raise self.source.error(
                node, f"{text_of(node)} runs over an array, and can only stand alone as a subscript."
            )
        if value in self.arrays.variables and self.arrays.variables[value].copies:
            raise self.source.error(node, f"There are several copies of {value}. Pick one, as in {value}[k].")
        return value

    def on_index(self, node: Tree) -> sp.Expr:
        base, *positions = items(node)
        array = self.scope.values.get(text_of(base)) if base.data == "name" else None
        variable = self.arrays.variables.get(array)
        if not (variable and variable.copies) and not any(self._varies(position) for position in positions):
            return super().on_index(node)
        array = self.number(base) if array is None else array
        whole, earlier = self.arrays.parts.get(array, (array, ()))
        variable = self.arrays.variables.get(whole)
        if variable is None:
            raise self.source.error(base, "Only a name takes a subscript that varies: write log(w[k]), not log(w)[k].")
        sizes = variable.shape[len(earlier) :]
        if len(positions) > len(sizes) or (variable.separable < len(earlier) + len(positions) < len(variable.shape)):
            raise self.source.error(node, f"{whole}, of shape {variable.shape}, cannot take these subscripts.")
        return self.arrays.part(array, *map(self._subscript, positions, sizes))

    def _varies(self, position: Tree) -> bool:
        if position.data == "index":
            return self._choice(position) is not None
        value = self.scope.values.get(text_of(position)) if position.data == "name" else None
        return isinstance(value, Index) or (isinstance(value, sp.Expr) and not is_scalar(value))

    def _choice(self, position: Tree) -> sp.Symbol | None:
        value = self.number(position)
        domain = dict(self.arrays.whole_space.entries).get(value)
        return value if isinstance(domain, Counts) and domain.total == 1 and is_column(value) else None

    def _subscript(self, position: Tree, size: sp.Expr) -> sp.Expr:
        value = self.scope.values.get(text_of(position)) if position.data == "name" else None
        if isinstance(value, Index):
            found, length = value, value.size
        elif position.data != "slice" and (choice := self._choice(position)) is not None:
            found, length = Chosen(choice), shape_of(choice)[0]
        elif position.data == "number" and (found := self.number(position)).is_Integer and (size - found).is_positive:
            return found
        else:
            ways = "the index of a Product or Sum, a vector on counts(K, 1), or a number below the size"
            raise self.source.error(position, f"This subscript must be {ways}.")
        if length != size:
            raise self.source.error(position, f"This takes {length} values, but the axis has {size}.")
        return found

    def _over_index(self, name: str, node: Tree) -> sp.Expr:
        term, extent = self.arguments(name, node, 2, 2)
        index, lower, upper = self._tuple(extent, "(index, from, to)")
        used = (position for entry in term.find_data("index") for position in items(entry)[1:])
        if name == "Integral" or not any(p.data == "name" and text_of(p) == text_of(index) for p in used):
            return super()._over_index(name, node)
        if index.data != "name" or text_of(index) in self.scope.values:
            raise self.source.error(index, "The index needs a name of its own.")
        if (first := self.number(lower)) not in (0, 1):
            raise self.source.error(lower, "An index of an array runs over a whole axis, from 0 or from 1.")
        running = Index(self.number(upper) - first + 1, text_of(index))
        body = type(self)(self.source, self.scope.with_value(running.name, running)).number(term)
        if name == "Sum":
            return Over(body, running)
        if not is_scalar(body):
            raise self.source.error(term, f"Each factor must be a number, but has shape {axes(shape_of(body))}.")
        return sp.exp(Over(split_array_log(body, self.arrays.whole_space), running))


class _Reader(ArrayReader):
    formula = _Formula

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.arrays, self._copies = Arrays(), dict[str, tuple[sp.Expr, ...]]()
        self.scope = self.scope.with_value(_ARRAYS, self.arrays)

    def declare(self, declaration: Declaration) -> None:
        super().declare(declaration)
        for symbol, domain in self.spaces[declaration.role].entries:
            self.arrays.variables[symbol] = Variable(symbol, domain, self._copies.get(symbol.name, ()))

    def from_text(self, name: str, node: Tree, formula: ArrayFormula) -> Any:
        """A power that no array of two axes can hold is a stack of copies."""
        try:
            return super().from_text(name, node, formula)
        except InputError:
            base = super().from_text(name, items(node)[0], formula) if node.data == "power" else None
            if not isinstance(base, ArrayDomain):
                raise
        size = formula.real(items(node)[1])
        if not (size.is_integer and size.is_positive and size.free_symbols <= set(self.spaces["constant"].symbols)):
            raise InputError(f"The number of copies of {name}, {size}, must be a positive whole number or a constant.")
        self._copies[name] = (size,)
        return base
