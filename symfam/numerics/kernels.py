"""A formula's plain evaluation, specialized to which of its arguments are arrays.

The formula is run once on stand-ins, which record its operations. The kernel repeats them, with the same roundings,
but with constants folded, tests of whole arrays written out, and each temporary array overwritten once it is spent.
"""

import math
from collections.abc import Sequence
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from symfam.numerics.blocks import _BLOCK

# The sizes of array that one kernel takes: as a number, where the calls cost the most, and where the passes do.
_SIZES = (range(1, 2), range(2, 513), range(513, _BLOCK + 1))
_NUMBER_TYPES = (float, int, np.float64, np.int64)
_KERNEL_NAMES = {"sqrt": math.sqrt, "isfinite": math.isfinite, "intp": np.intp, "real": np.float64}
# One number from an array.
_REDUCTIONS = {
    "_least": "{0}.item({0}.argmin())",
    "_every": "{0}.item({0}.argmin())",
    "_most": "{0}.item({0}.argmax())",
    "_peak": "max({0}.item({0}.argmax()), -{0}.item({0}.argmin()))",
}
# The Euclidean norm is quicker to find for a short array, and will do for its peak while both are far from large.
_SHORT_PEAK = "norm if (norm := sqrt({0}.dot({0}))) < 2000 else " + _REDUCTIONS["_peak"]


def _recorded(sign: str, ufunc: Any = None) -> tuple[Any, Any]:
    """An operator of `_Register`, and its reflection."""
    return (lambda a, b: a.tape.operate(sign, ufunc, a, b)), (lambda b, a: b.tape.operate(sign, ufunc, a, b))


class _Register:
    """A variable of a kernel. It is `real` if it surely holds floats; `whole` is the same array as integers."""

    __array_ufunc__ = None

    def __init__(self, tape: Any, name: str, array: bool, real: bool = True) -> None:
        self.tape, self.name, self.array, self.real = tape, name, array, real
        self.whole: _Register | None = None

    __add__, __radd__ = _recorded("+", np.add)
    __sub__, __rsub__ = _recorded("-", np.subtract)
    __mul__, __rmul__ = _recorded("*", np.multiply)
    __truediv__, __rtruediv__ = _recorded("/", np.divide)
    __pow__, __rpow__ = _recorded("**", np.power)
    __and__, __rand__ = _recorded("&")
    __or__, __ror__ = _recorded("|")
    __lt__, __gt__ = _recorded("<")
    __le__, __ge__ = _recorded("<=")
    __eq__, __ne__ = _recorded("==")[0], _recorded("!=")[0]

    def __neg__(self) -> Any:
        return self.tape.apply(np.negative, self) if self.array else self.tape.step("-{0}", self)

    def __abs__(self) -> Any:
        return self.tape.apply(np.absolute, self) if self.array else self.tape.step("abs({0})", self)

    def __invert__(self) -> Any:
        return self.tape.step("~{0}", self, real=False)

    def __bool__(self) -> bool:
        """A formula branches only to give up, so the kernel goes on where this is true."""
        self.tape.require("{0}", self)
        return True


class _Tape:
    """The steps of a kernel, each once: by its text and operands, the variable that it sets.

    An array may be overwritten if it is `owned`, as one that a ufunc made, and not `lent` to another function.
    """

    def __init__(self, short: bool) -> None:
        self.short = short
        self.steps: dict[tuple[str, ...], _Register] = {}
        self.names: dict[str, Any] = dict(_KERNEL_NAMES)
        self.owned: set[str] = set()
        self.lent: set[str] = set()

    def name(self, value: Any) -> str:
        if isinstance(value, _Register):
            return value.name
        self.names[name := f"c{id(value)}"] = value
        return name

    def step(self, text: str, *operands: Any, array: bool | None = None, real: bool = True) -> _Register:
        variables = [operand for operand in operands if isinstance(operand, _Register)]
        array = any(variable.array for variable in variables) if array is None else array
        new = _Register(self, f"v{len(self.steps)}", array, real and any(variable.real for variable in variables))
        return self.steps.setdefault((text, *map(self.name, operands)), new)

    def require(self, test: str, *operands: Any) -> None:
        self.step(f"if not {test}: return None", *operands)

    def apply(self, function: Any, *operands: Any) -> _Register:
        """A call. Only a ufunc is known to make a new array, and to keep no hold of its operands."""
        places = ", ".join(f"{{{index + 1}}}" for index in range(len(operands)))
        variables = [operand for operand in operands if isinstance(operand, _Register)]
        if not isinstance(function, np.ufunc):
            self.lent |= {variable.name for variable in variables}
            return self.step(f"{{0}}({places})", function, *operands, real=False)
        if not any(variable.array and variable.real for variable in variables):
            return self.step(f"{{0}}({places})", function, *operands)
        # NumPy would convert a plain number to an array on every call.
        ready = (operand if isinstance(operand, _Register) else np.array(operand, np.float64) for operand in operands)
        result = self.step(f"{{0}}({places}, {{out}})", function, *ready)
        self.owned.add(result.name)
        return result

    def operate(self, sign: str, ufunc: Any, a: Any, b: Any) -> Any:
        if sign == "==" and a is b and a.whole is not None:
            return True
        if not ufunc or not any(isinstance(operand, _Register) and operand.array for operand in (a, b)):
            return self.step(f"{{0}} {sign} {{1}}", a, b, real=bool(ufunc))
        return self.apply(np.square, a) if sign == "**" and type(b) is int and b == 2 else self.apply(ufunc, a, b)

    def call(self, name: str, function: Any, *operands: Any) -> Any:
        """What a formula gets for the function that it knows by this name."""
        if not any(isinstance(operand, _Register) for operand in operands):
            return function(*operands)
        first = operands[0]
        if name in _REDUCTIONS and not first.array:
            return abs(first) if name == "_peak" else first
        if name in _REDUCTIONS:
            short = name == "_peak" and self.short and first.real
            return self.step(_SHORT_PEAK if short else _REDUCTIONS[name], first, array=False)
        if name == "floor" and first.whole is not None:
            return first
        # The formula has tested its domain, so these are integers. The kernel gives up on any that the table lacks.
        if name == "_log_factorial" and first.array and self.call("_least", None, first) >= 0:
            whole = self.step("{0}.astype(intp)", first) if first.whole is None else first.whole
            return self.step("{0}.take({1})", function.__globals__["_log_factorials"](), whole)
        return self.apply(function, *operands)

    def argument(self, name: str, kind: type, dtype: Any, axes: int, single: bool) -> _Register:
        """An argument as floats; as one number if it has no axes, or a `single` entry."""
        given = _Register(self, name, bool(axes) and not single)
        if dtype is None:
            return given if kind is np.float64 else self.step("real({0})", given)
        if not given.array:
            return self.step("{0}[0]" if axes == 1 and dtype == np.float64 else "real({0}.item())", given)
        if dtype == np.float64:
            return given
        floats = self.step("{0}.astype(real)", given)
        floats.whole = given if dtype.kind == "i" else None
        return floats

    def finished(self, value: Any, arrays: Sequence[str]) -> _Register:
        """The value as a float, or as a new array like the arguments that are `arrays`, tested to be finite."""
        if not isinstance(value, _Register) or not value.array:
            value = value if isinstance(value, _Register) and value.real else self.step("real({0})", value)
            self.require("isfinite({0})", value)
            return self.step(f"{{0}}({arrays[0]}.shape, {{1}})", _filled, value) if arrays else value
        if value.name not in self.owned:
            value = self.step("{0}({1}, {out}, dtype=real)", np.positive, value)
        if self.short:
            self.require("isfinite({0}.dot({0}))", value)
        else:
            self.require(_REDUCTIONS["_every"], self.step("{0}({1})", np.isfinite, value))
        return value

    def lines(self, result: _Register, one_shape: bool) -> list[str]:
        """Each temporary overwrites one that is spent. `out` serves for them too, if none is read after the result."""
        order = {variable.name: index for index, variable in enumerate(self.steps.values())}
        last_use = {name: index for index, (_, *operands) in enumerate(self.steps) for name in operands}
        temporary = self.owned - self.lent - {result.name} if one_shape else set()
        spent = ["out"] if all(last_use.get(name, 0) <= order.get(result.name, 0) for name in temporary) else []
        lines = []
        for index, ((text, *operands), variable) in enumerate(self.steps.items()):
            spent += [name for name in dict.fromkeys(operands) if name in temporary and last_use[name] == index]
            out = "out" if variable is result else spent.pop() if spent and variable.name in temporary else "None"
            lines.append(("" if text.startswith("if ") else f"{variable.name} = ") + text.format(*operands, out=out))
        return [*lines, f"return {result.name}"]


class _Kernels:
    """The kernels of one formula. Each gives a finite value or None, and writes an array to `out` if that is given.

    Arrays of several shapes need an `out`. The `latest` kernel for one shape tests its own arguments, which is quicker
    than to look it up, and passes any others to `chosen`.
    """

    def __init__(self, formula: Any) -> None:
        self.formula, self.latest = formula, self.chosen
        self.made: dict[Any, Any] = {}

    def chosen(self, *arguments: Any, out: Any = None) -> Any:
        kinds: list[tuple[type, Any, int]] = []
        first, mixed = out, False
        for value in arguments:
            if type(value) is np.ndarray and value.dtype.kind in "fiub":
                kinds.append((np.ndarray, value.dtype, value.ndim))
                if value.ndim:
                    first = value if first is None else first
                    mixed = mixed or value.shape != first.shape
            elif type(value) in _NUMBER_TYPES:
                kinds.append((type(value), None, 0))
            else:
                return None
        size = 1 if first is None else first.size
        if not size or (out is None and (mixed or size > _BLOCK)):
            return None
        sizes = None if mixed else _SIZES[(size > 1) + (size >= _SIZES[1].stop)]
        if (kernel := self.made.get(key := (sizes, *kinds))) is None:
            kernel = self.made[key] = self.compiled({f"a{index}": kind for index, kind in enumerate(kinds)}, sizes)
        if out is None:
            self.latest = kernel
        return kernel(*arguments, out)

    def compiled(self, given: dict[str, tuple[type, Any, int]], sizes: range | None) -> Any:
        """For arguments of these types, dtypes and numbers of axes; the arrays have one shape if it has `sizes`."""
        tape = _Tape(short=sizes is _SIZES[1] and all(axes <= 1 for *_, axes in given.values()))
        arrays = [name for name, (*_, axes) in given.items() if axes and sizes]
        fits, floats = [], []
        for name, (kind, dtype, axes) in given.items():
            fits.append(f"type({name}) is {tape.name(kind)}")
            fits += [f"{name}.dtype == {tape.name(dtype)} and {name}.ndim == {axes}"] * (kind is np.ndarray)
            floats.append(tape.argument(name, kind, dtype, axes, single=sizes is _SIZES[0]))
        fits += [f"{name}.size in {tape.name(sizes)}" for name in arrays[:1]]
        fits += [f"{name}.shape == {arrays[0]}.shape" for name in arrays[1:]]
        lines = [f"if out is None and not ({' and '.join(fits)}): return {tape.name(self.chosen)}({', '.join(given)})"]
        code, scope = self.formula.__code__, self.formula.__globals__
        names = {name: scope[name] for name in code.co_names if name in scope}
        names |= {name: partial(tape.call, name, value) for name, value in names.items() if callable(value)}
        value = FunctionType(code, names)(*floats)
        lines += ["return None"] if value is None else tape.lines(tape.finished(value, arrays), bool(sizes))
        # The text holds only the steps above and numbered variables: nothing of the caller's or of the family's.
        exec("\n    ".join([f"def kernel({', '.join(given)}, out=None):", *lines]), tape.names)
        return tape.names["kernel"]


def _filled(shape: tuple[int, ...], value: Any) -> Any:
    array = np.empty(shape)
    array[...] = value
    return array
