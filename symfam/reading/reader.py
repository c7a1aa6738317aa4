"""The entry to this stage."""

from dataclasses import replace
from os import PathLike
from typing import Any

from sympy import MatrixSymbol

from symfam.errors import InputError
from symfam.reading.array_reader import ArrayReader
from symfam.reading.request import Request, gather
from symfam.reading.scalars import ScalarReader
from symfam.records.density import Density
from symfam.specs import load_spec


def read(
    density: Any,
    variables: Any = None,
    parameters: Any = None,
    constants: Any = None,
    *,
    name: str | None = None,
    description: str | None = None,
) -> Density:
    """Read a formula, a SymPy expression or a `sympy.stats` variable, with the declarations of its symbols."""
    if not isinstance(name, str | None):
        raise InputError(f"The name must be text, not {name!r}.")
    result = _read(gather(density, variables, parameters, constants))
    return replace(result, name=name, description=description)


def _read(request: Request) -> Density:
    has_arrays = request.vocabulary.arrays or any(isinstance(d.symbol, MatrixSymbol) for d in request.declarations)
    return (ArrayReader if has_arrays else ScalarReader)(request).read()


def read_spec(source: str | PathLike[str]) -> Density:
    """Read a spec file, or the catalog entry of this name."""
    return read(**load_spec(source))
