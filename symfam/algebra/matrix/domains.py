"""Where an array or a complex number ranges."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import sympy as sp
from sympy.logic.boolalg import Boolean

from symfam.algebra.domains import Finite, Integers, Reals, Space, symbol_on
from symfam.algebra.matrix.conditions import Above, Among, AtLeast, Definite, Equals, Mirrored, Whole
from symfam.algebra.matrix.nodes import ONE, SCALAR, ArraySymbol, Diagonal, Dot, Facts, Ones, Shape, Total, axes

ZERO = sp.S.Zero


@dataclass(frozen=True)
class ArrayDomain:
    """`size` is the number of free real coordinates of a member."""

    shape: Shape
    discrete = False
    complex = False

    @property
    def bounds(self) -> tuple[sp.Expr, ...]:
        return self.shape

    @property
    def size(self) -> sp.Expr:
        return self.shape[0] * self.shape[1] * (2 if self.complex else 1)

    def symbol(self, name: str) -> sp.Symbol:
        raise NotImplementedError

    def contains(self, value: sp.Expr) -> Boolean:
        return sp.true

    def xreplace(self, rule: Mapping[sp.Basic, sp.Basic]) -> Self:
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        changed = {name: part.xreplace(rule) for name, part in parts.items() if hasattr(part, "xreplace")}
        return replace(self, shape=tuple(sp.S(size.xreplace(rule)) for size in self.shape), **changed)

    def _symbol(self, name: str, facts: Facts | None = None, **assumptions: bool) -> sp.Symbol:
        return ArraySymbol(name, self.shape, facts, **(assumptions or {"complex" if self.complex else "real": True}))

    def _power(self) -> str:
        sizes = axes(self.shape)
        return f"^{sizes[0]}" if len(sizes) == 1 and sizes[0].is_Atom else f"^({', '.join(map(str, sizes))})"

    def _tex_power(self, printer: Any) -> str:
        return "^{" + r" \times ".join(map(printer._print, axes(self.shape))) + "}"


@dataclass(frozen=True)
class Entrywise(ArrayDomain):
    """Arrays with every entry in one scalar domain."""

    entry: Reals | Integers | Finite

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.entry.discrete

    @property
    def bounds(self) -> tuple[sp.Expr, ...]:
        return *self.shape, *self.entry.bounds

    def symbol(self, name: str) -> sp.Symbol:
        return self._symbol(name, **symbol_on(name, self.entry)._assumptions_orig)

    def contains(self, value: sp.Expr) -> Boolean:
        entry = self.entry
        if isinstance(entry, Finite):
            return Among(value, *entry.values)
        opened = (entry.lower_open, entry.upper_open) if isinstance(entry, Reals) else (False, False)
        return sp.And(
            entry.lower == -sp.oo or (Above if opened[0] else AtLeast)(value, entry.lower),
            entry.upper == sp.oo or (Above if opened[1] else AtLeast)(entry.upper, value),
            not entry.discrete or Whole(value),
        )

    def __str__(self) -> str:
        entry = self.entry
        if isinstance(entry, Reals):
            return f"{'[('[entry.lower_open]}{entry.lower}, {entry.upper}{'])'[entry.upper_open]}{self._power()}"
        listed = f"{{{', '.join(map(str, entry.bounds))}}}"
        return (listed if isinstance(entry, Finite) else f"({entry.lower}..{entry.upper})") + self._power()

    def _latex(self, printer: Any) -> str:
        entry, ends = self.entry, [printer._print(bound) for bound in self.entry.bounds]
        if isinstance(entry, Reals):
            text = f"{'[('[entry.lower_open]}{', '.join(ends)}{'])'[entry.upper_open]}"
        elif isinstance(entry, Integers) and entry.upper == sp.oo:
            first = rf"{ends[0]}, {printer._print(entry.lower + 1)}" if entry.lower.is_finite else r"\dots, 0, 1"
            text = rf"\{{{first}, \dots\}}"
        else:
            text = r"\{" + (", " if isinstance(entry, Finite) else r", \dots, ").join(ends) + r"\}"
        return (r"\mathbb{R}" if entry == Reals() else text) + self._tex_power(printer)


@dataclass(frozen=True)
class Complex(ArrayDomain):
    complex = True

    def symbol(self, name: str) -> sp.Symbol:
        return sp.Symbol(name, complex=True) if self.shape == SCALAR else self._symbol(name)

    def __str__(self) -> str:
        return "complex" + (self._power() if self.shape != SCALAR else "")

    def _latex(self, printer: Any) -> str:
        return r"\mathbb{C}" + (self._tex_power(printer) if self.shape != SCALAR else "")


class _Named(ArrayDomain):
    name = ""
    definition = ""
    """For a report: its members, and the measure that a density on it refers to."""

    @property
    def arguments(self) -> tuple[sp.Expr, ...]:
        return self.shape[:1]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.arguments))})"

    def _latex(self, printer: Any) -> str:
        if hasattr(printer, "define"):
            printer.define(f"${self._tex('k', 'n')}$ holds {self.definition}")
        return self._tex(*map(printer._print, self.arguments))

    def _tex(self, *arguments: str) -> str:
        return rf"\text{{{self.name.replace('_', ' ')}}}({', '.join(arguments[: len(self.arguments)])})"


class _Rows(_Named):
    """Vectors with a fixed sum, or matrices whose rows are such vectors."""

    @property
    def arguments(self) -> tuple[sp.Expr, ...]:
        return axes(self.shape)[-1:]

    @property
    def size(self) -> sp.Expr:
        return sp.Mul(*axes(self.shape)[:-1]) * (self.arguments[0] - 1)

    def _sums(self, value: sp.Expr) -> sp.Expr:
        return Total(value) if self.shape[1] == 1 else Dot(value, Ones(self.shape[1], ONE))

    def __str__(self) -> str:
        return super().__str__() + (f"^{self.shape[0]}" if self.shape[1] != 1 else "")

    def _latex(self, printer: Any) -> str:
        return super()._latex(printer) + (f"^{{{printer._print(self.shape[0])}}}" if self.shape[1] != 1 else "")


@dataclass(frozen=True)
class Simplex(_Rows):
    """A vector of positive entries that sum to one, or a matrix whose rows are such vectors."""

    name = "simplex"
    definition = "the vectors of $k$ positive entries that sum to one, with volume measured in all but the last"

    def symbol(self, name: str) -> sp.Symbol:
        return self._symbol(name, Facts(total=ONE), positive=True)

    def contains(self, value: sp.Expr) -> Boolean:
        return Above(value, ZERO) & Equals(self._sums(value), ONE)


@dataclass(frozen=True)
class Counts(_Rows):
    """Non-negative integers that sum to `total`, or rows of them."""

    total: sp.Expr
    name = "counts"
    definition = "the vectors of $k$ non-negative integers that sum to $n$"
    discrete = True

    @property
    def arguments(self) -> tuple[sp.Expr, ...]:
        return *super().arguments, self.total

    @property
    def bounds(self) -> tuple[sp.Expr, ...]:
        return *axes(self.shape), self.total

    def symbol(self, name: str) -> sp.Symbol:
        return self._symbol(name, Facts(total=self.total), integer=True, nonnegative=True)

    def contains(self, value: sp.Expr) -> Boolean:
        sums = self._sums(value)
        adds_up = sp.Eq(sums, self.total, evaluate=False) if self.shape[1] == 1 else Among(sums, self.total)
        return AtLeast(value, ZERO) & Whole(value) & adds_up


@dataclass(frozen=True)
class Sphere(_Named):
    complex: bool = False
    definition = "the unit vectors of $k$ entries, with surface area as its measure"

    @property
    def name(self) -> str:  # type: ignore[override]
        return "complex_sphere" if self.complex else "sphere"

    @property
    def size(self) -> sp.Expr:
        return super().size - 1

    def symbol(self, name: str) -> sp.Symbol:
        return self._symbol(name, Facts(unit=True))

    def contains(self, value: sp.Expr) -> Boolean:
        return Equals(Total(value * sp.conjugate(value) if self.complex else value**2), ONE)


@dataclass(frozen=True)
class PositiveDefinite(_Named):
    complex: bool = False
    definition = "the positive definite matrices of $k$ rows, with volume measured in the upper triangle"

    def _tex(self, *arguments: str) -> str:
        return rf"\mathbb{{{'H' if self.complex else 'S'}}}_{{++}}^{{{arguments[0]}}}"

    @property
    def name(self) -> str:  # type: ignore[override]
        return "hermitian_positive_definite" if self.complex else "positive_definite"

    @property
    def size(self) -> sp.Expr:
        return self.shape[0] ** 2 if self.complex else self.shape[0] * (self.shape[0] + 1) / 2

    def symbol(self, name: str) -> sp.Symbol:
        return self._symbol(name, Facts(self_adjoint=True, definite=True))

    def contains(self, value: sp.Expr) -> Boolean:
        return Definite(value)


@dataclass(frozen=True)
class Symmetric(_Named):
    name = "symmetric"
    definition = "the symmetric matrices of $k$ rows, with volume measured in the upper triangle"

    def _tex(self, *arguments: str) -> str:
        return rf"\mathbb{{S}}^{{{arguments[0]}}}"

    @property
    def size(self) -> sp.Expr:
        return self.shape[0] * (self.shape[0] + 1) / 2

    def symbol(self, name: str) -> sp.Symbol:
        return self._symbol(name, Facts(self_adjoint=True))

    def contains(self, value: sp.Expr) -> Boolean:
        return Mirrored(value)


@dataclass(frozen=True)
class Correlation(_Named):
    name = "correlation"
    definition = "the positive definite matrices of $k$ rows with a unit diagonal, with volume measured above it"

    @property
    def size(self) -> sp.Expr:
        return self.shape[0] * (self.shape[0] - 1) / 2

    def symbol(self, name: str) -> sp.Symbol:
        return self._symbol(name, Facts(self_adjoint=True, definite=True, unit_diagonal=True))

    def contains(self, value: sp.Expr) -> Boolean:
        return Definite(value) & Equals(Diagonal(value), ONE)


def has_arrays(space: Space) -> bool:
    return any(isinstance(domain, ArrayDomain) for _, domain in space.entries)


def is_mask(domain: object) -> bool:
    """Whether the entries are 0 or 1, so that a constant of this domain may switch coordinates off."""
    return isinstance(domain, Entrywise) and domain.discrete and set(domain.entry.bounds) == {ZERO, ONE}


def size_of(domain: object) -> sp.Expr:
    return domain.size if isinstance(domain, ArrayDomain) else ONE


def free_coordinates(space: Space) -> sp.Expr:
    return sp.Add(*(size_of(domain) for _, domain in space.entries))


def dimensions(space: Space) -> tuple[sp.Symbol, ...]:
    """The symbols that are sizes of arrays."""
    named = sp.Tuple(*(domain.shape for _, domain in space.entries if isinstance(domain, ArrayDomain))).free_symbols
    return tuple(symbol for symbol in space.symbols if symbol in named)
