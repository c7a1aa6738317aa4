"""The nodes of array expressions. `rules` builds them in normal form; here they only know their shape and looks.

Every shape is (rows, columns): a vector is a column, and a scalar is 1 by 1.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

import sympy as sp
from sympy.printing.precedence import PRECEDENCE

Shape = tuple[sp.Expr, sp.Expr]
ONE = sp.S.One
SCALAR: Shape = (ONE, ONE)


class Facts(NamedTuple):
    """What holds of a whole array. `total` is the sum of each row of a matrix, or of a vector."""

    self_adjoint: bool = False
    definite: bool = False
    unit: bool = False
    total: sp.Expr | None = None
    unit_diagonal: bool = False


class ArraySymbol(sp.Symbol):
    """A named array. Its SymPy assumptions are those of each entry."""

    __slots__ = ("facts", "shape")

    def __new__(cls, name: str, shape: Shape = SCALAR, facts: Facts | None = None, **assumptions: bool) -> ArraySymbol:
        cls._sanitize(assumptions, cls)
        symbol = sp.Symbol.__xnew__(cls, name, **assumptions)
        symbol.shape, symbol.facts = (sp.S(shape[0]), sp.S(shape[1])), facts or Facts()
        return symbol

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, bool]]:
        return (self.name, self.shape, self.facts), self._assumptions_orig

    def _hashable_content(self) -> tuple[Any, ...]:
        return (*super()._hashable_content(), sp.Tuple(*self.shape), str(tuple(self.facts)))

    def _sympystr(self, printer: Any) -> Any:
        return printer._print_Symbol(self)  # SymPy's printers know another class of this name.

    _latex = _pretty = _sympystr

    def sort_key(self, order: Any = None) -> tuple[Any, ...]:
        return ((5, 0, "Array"), *super().sort_key(order)[1:])  # Scalars are written before arrays.


def facts_of(expr: sp.Expr) -> Facts:
    return expr.facts if isinstance(expr, ArraySymbol) else Facts()


@lru_cache(maxsize=1 << 16)
def shape_of(expr: sp.Basic) -> Shape:
    if isinstance(expr, ArraySymbol | ArrayNode):
        return expr.shape
    return next((shape for shape in map(shape_of, expr.args) if shape != SCALAR), SCALAR)


def is_scalar(expr: sp.Basic) -> bool:
    return shape_of(expr) == SCALAR


def is_column(expr: sp.Basic) -> bool:
    return shape_of(expr)[1] == 1 and not is_scalar(expr)


def is_row(expr: sp.Basic) -> bool:
    return shape_of(expr)[0] == 1 and not is_scalar(expr)


def is_matrix(expr: sp.Basic) -> bool:
    return ONE not in shape_of(expr)


def is_square(expr: sp.Basic) -> bool:
    return shape_of(expr)[0] == shape_of(expr)[1]


def axes(shape: Shape) -> tuple[sp.Expr, ...]:
    """The shape as NumPy has it."""
    return tuple(size for size in shape if size != 1)


class ArrayNode(sp.Expr):
    """An operation that is not entrywise. `text` and `tex` have one `{}` for each argument."""

    is_commutative = True
    is_number = False
    shape: Shape = SCALAR
    text = tex = ""

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return 6, 0, cls.__name__

    def _eval_is_real(self) -> bool | None:
        return all(arg.is_real for arg in self.args) or None

    def _sympystr(self, printer: Any) -> str:
        return self.text.format(*(as_argument(printer, arg) for arg in self.args))

    def _latex(self, printer: Any) -> str:
        return self.tex.format(*map(printer._print, self.args))

    def _pretty(self, printer: Any) -> Any:
        return printer._helper_print_function(self.func, self.args, func_name=self.text.partition("(")[0])


class SameShape(ArrayNode):
    @property
    def shape(self) -> Shape:  # type: ignore[override]
        return shape_of(self.args[0])


class Fixed(ArrayNode):
    """An array that depends on its size alone."""

    is_real = True

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        return self.args[0], self.args[1 if len(self.args) > 1 else 0]


class Ones(Fixed):
    is_positive = True
    tex = r"\mathbf{{1}}"

    def _sympystr(self, printer: Any) -> str:
        return f"ones({', '.join(map(printer._print, axes(self.shape)))})"

    def _pretty(self, printer: Any) -> Any:
        return printer._print(sp.Symbol(self._sympystr(sp.StrPrinter())))


class Eye(Fixed):
    text, tex = "eye({})", "I"


class Triangle(Fixed):
    """Ones on and below the diagonal: the matrix of `cumsum`."""

    text, tex = "tri({})", "L"


class Window(Fixed):
    """Window(m, n, start) picks m consecutive entries out of n."""

    text, tex = "eye({}, {}, {})", r"E^{{({2})}}_{{{0},\,{1}}}"

    def _latex(self, printer: Any) -> str:
        if hasattr(printer, "define"):
            printer.define(r"$E^{(s)}_{m,\,n}$ is the matrix that picks the $m$ entries after the first $s$ out of $n$")
        return super()._latex(printer)

    @property
    def subscript(self) -> str:
        """The slice, as Python writes it."""
        length, size, start = self.args
        first, stop = (k if k.is_number else k - size for k in (start, start + length))
        return str(first) if length == 1 else f"{first or ''}:{'' if start + length == size else stop}"


class Transposed(ArrayNode):
    precedence = PRECEDENCE["Pow"]

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        return shape_of(self.args[0])[::-1]

    def _sympystr(self, printer: Any) -> str:
        return f"{printer.parenthesize(self.args[0], PRECEDENCE['Pow'])}.T"

    def _latex(self, printer: Any) -> str:
        return _raised(printer, self.args[0], r"\top")

    def _pretty(self, printer: Any) -> Any:
        return printer._print(sp.Pow(self.args[0], sp.Symbol("T"), evaluate=False))


class Dot(ArrayNode):
    """A product of matrices, rows and columns."""

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        return shape_of(self.args[0])[0], shape_of(self.args[-1])[1]

    @property
    def precedence(self) -> int:
        return PRECEDENCE["Func"] if isinstance(self.args[0], Window | Triangle) else PRECEDENCE["Mul"] + 1

    def _eval_is_positive(self) -> bool | None:
        """A definite quadratic form, or a sum of positive entries, is positive almost everywhere, off a lattice."""
        first, *middle, last = self.args
        if len(middle) == 1 and first == Transposed(last) and last.is_real and is_definite(middle[0]):
            return not any(s.is_integer for s in last.free_symbols if isinstance(s, ArraySymbol)) or None
        bare = (arg.args[0] if isinstance(arg, Transposed) and arg.args[0].is_positive else arg for arg in self.args)
        return all(arg.is_positive or isinstance(arg, Window | Triangle) for arg in bare) or None

    def _sympystr(self, printer: Any) -> str:
        return self.written(printer, printer._print_level > 1)

    def written(self, printer: Any, enclosed: bool) -> str:
        first, rest = self.args[0], chain_of(self.args[1:])
        if isinstance(first, Window):
            return f"{printer.parenthesize(rest, PRECEDENCE['Pow'])}[{first.subscript}]"
        if isinstance(first, Triangle):
            return f"cumsum({printer._print(rest)})"
        for cut, factor in enumerate(self.args[:-1], 1):
            if is_column(factor):
                row, *others = self.args[cut:]
                right = chain_of([*(_flipped(other) for other in reversed(others)), _flipped(row)])
                return f"outer({as_argument(printer, chain_of(self.args[:cut]))}, {as_argument(printer, right)})"
        parts = (_flipped(first) if is_row(first) else first, *self.args[1:])
        text = " @ ".join(printer.parenthesize(part, PRECEDENCE["Mul"] + 1) for part in _sliced(parts))
        return f"({text})" if enclosed else text

    def _latex(self, printer: Any) -> str:
        first, rest = self.args[0], chain_of(self.args[1:])
        if isinstance(first, Window):
            length, _, start = first.args
            ends = [start + 1] if length == 1 else [start + 1, start + length]
            return f"{{{_tex_operand(printer, rest, 'Pow')}}}_{{{':'.join(map(printer._print, ends))}}}"
        if isinstance(first, Triangle):
            return rf"\operatorname{{cumsum}}\left({printer._print(rest)}\right)"
        return " ".join(_tex_operand(printer, part, "Mul") for part in _sliced(self.args))

    def _pretty(self, printer: Any) -> Any:
        if isinstance(self.args[0], Window | Triangle):
            return printer._print(sp.Symbol(str(self)))
        return printer._print_seq(_sliced(self.args), None, None, "⋅" if printer._use_unicode else "@", _is_compound)


def as_argument(printer: Any, expr: sp.Basic) -> str:
    """`@` binds as `*` does, so a product needs parentheses unless it stands alone."""
    return expr.written(printer, False) if isinstance(expr, Dot) else printer._print(expr)


def chain_of(factors: Any) -> sp.Expr:
    return factors[0] if len(factors) == 1 else Dot(*factors)


def _flipped(factor: sp.Expr) -> sp.Expr:
    if facts_of(factor).self_adjoint and factor.is_real:
        return factor
    if isinstance(factor, Inv | Diag):
        return Inv(_flipped(factor.args[0])) if isinstance(factor, Inv) else factor
    return factor.args[0] if isinstance(factor, Transposed) else Transposed(factor)


def _sliced(parts: tuple[sp.Expr, ...]) -> tuple[sp.Expr, ...]:
    """The factors, with a slice or a cumulative sum kept together with what it acts on."""
    if len(parts) > 2 and isinstance(parts[1], Transposed) and isinstance(parts[1].args[0], Window | Triangle):
        inner = Dot(parts[1].args[0], _flipped(parts[0]) if is_row(parts[0]) else parts[0])
        if is_column(inner):
            parts = (Transposed(inner) if is_row(parts[0]) else inner, *parts[2:])
    cut = next((i for i, part in enumerate(parts[1:-1], 1) if isinstance(part, Window | Triangle)), None)
    return parts if cut is None else (*parts[:cut], Dot(*parts[cut:]))


def _is_compound(expr: sp.Expr) -> bool:
    return bool(expr.is_Add or expr.is_Mul)


def _tex_operand(printer: Any, expr: sp.Expr, level: str) -> str:
    scripted = level == "Pow" and (expr.is_Pow or isinstance(expr, Dot | Inv | Transposed | sp.Function))
    wrapped = _is_compound(expr) or isinstance(expr, Hadamard) or scripted
    return rf"\left({printer._print(expr)}\right)" if wrapped else printer._print(expr)


def _raised(printer: Any, base: sp.Expr, script: str) -> str:
    tex = _tex_operand(printer, base, "Pow")
    return f"{tex}^{{{script}}}" if base.is_Symbol and not {"^", "'"} & set(tex) else f"{{{tex}}}^{{{script}}}"


class Hadamard(SameShape):
    """An entrywise product, for display only: juxtaposition would read as a matrix product."""

    precedence = PRECEDENCE["Mul"] + 1

    def _sympystr(self, printer: Any) -> str:
        return printer._print(sp.Mul(*self.args))

    def _latex(self, printer: Any) -> str:
        return r" \odot ".join(_tex_operand(printer, arg, "Mul") for arg in self.args)


class Append(ArrayNode):
    """A vector with one more entry, for display and for generated code: the algebra has it as a sum."""

    text, tex = "append({}, {})", r"\left({},\ {}\right)"

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        return shape_of(self.args[0])[0] + 1, ONE


class Inv(SameShape):
    text = "inv({})"

    def _latex(self, printer: Any) -> str:
        return _raised(printer, self.args[0], "-1")

    def _pretty(self, printer: Any) -> Any:
        return printer._print(sp.Pow(self.args[0], sp.Symbol("-1"), evaluate=False))


class Diag(ArrayNode):
    """The diagonal matrix of a vector."""

    text, tex = "diag({})", r"\operatorname{{diag}}\left({}\right)"

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        return (shape_of(self.args[0])[0],) * 2


class Diagonal(ArrayNode):
    """The vector on the diagonal of a matrix."""

    text, tex = Diag.text, Diag.tex

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        return shape_of(self.args[0])[0], ONE

    def _eval_is_positive(self) -> bool | None:
        return is_definite(self.args[0]) or None


class Vec(ArrayNode):
    """The rows of a matrix, end to end."""

    text, tex = "vec({})", r"\operatorname{{vec}}\left({}\right)"

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        return sp.Mul(*shape_of(self.args[0])), ONE


class Kron(ArrayNode):
    text, tex = "kron({}, {})", r"\left({} \otimes {}\right)"

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        (a, b), (c, d) = map(shape_of, self.args)
        return a * c, b * d


class Total(ArrayNode):
    """The sum of all entries."""

    text, tex = "sum({})", r"\operatorname{{sum}}\left({}\right)"

    def _eval_is_positive(self) -> bool | None:
        return self.args[0].is_positive or None

    def _eval_is_nonnegative(self) -> bool | None:
        return self.args[0].is_nonnegative or None


class Prod(Total):
    """The product of all entries."""

    text, tex = "prod({})", r"\operatorname{{prod}}\left({}\right)"


class Trace(ArrayNode):
    text, tex = "trace({})", r"\operatorname{{tr}}\left({}\right)"

    def _eval_is_positive(self) -> bool | None:
        factors = self.args[0].args if isinstance(self.args[0], Dot) else self.args
        return (len(factors) <= 2 and all(map(is_definite, factors))) or None


class Det(ArrayNode):
    text, tex = "det({})", r"\det\left({}\right)"

    def _eval_is_positive(self) -> bool | None:
        return is_definite(self.args[0]) or None


class LogDet(ArrayNode):
    """The logarithm of the absolute value of the determinant."""

    is_real = True
    text, tex = "logdet({})", r"\log\det\left({}\right)"


class LogIntegral(ArrayNode):
    """LogIntegral(kernel, *variables): the logarithm of the integral or sum of exp(kernel) over their domains."""

    is_real = True
    refusal = (
        "A has no closed form, so this has no formula. The functions of numeric() give it if A can be computed; "
        'log_kernel needs no A; nor do fit(method="score") and fit(method="pseudolikelihood"), for the families that '
        "they serve."
    )

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return self.args[0].free_symbols - set(self.args[1:])

    @property
    def is_sum(self) -> bool:
        return all(x.is_integer for x in self.args[1:])

    @property
    def text(self) -> str:  # type: ignore[override]
        return f"log_{'sum' if self.is_sum else 'integral'}_exp({', '.join('{}' for _ in self.args)})"

    def _latex(self, printer: Any) -> str:
        kernel, *variables = map(printer._print, self.args)
        if self.is_sum:
            return rf"\log \sum_{{{', '.join(variables)}}} \exp\left({kernel}\right)"
        return rf"\log \int \exp\left({kernel}\right)" + "".join(rf"\,d{{{x}}}" for x in variables)


def is_definite(expr: sp.Expr) -> bool:
    """Whether a matrix is positive definite by its form."""
    if isinstance(expr, Inv | sp.conjugate):
        return is_definite(expr.args[0])
    if expr.is_Add:
        return all(map(is_definite, expr.args))
    if expr.is_Mul:
        scalars, arrays = sp.sift(expr.args, is_scalar, binary=True)
        return len(arrays) == 1 and bool(sp.Mul(*scalars).is_positive) and is_definite(arrays[0])
    return (
        isinstance(expr, Eye) or facts_of(expr).definite or (isinstance(expr, Diag) and bool(expr.args[0].is_positive))
    )
