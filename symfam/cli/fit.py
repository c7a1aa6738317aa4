"""symfam fit"""

import math
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from symfam.api import derive_density
from symfam.cli.output import announce, check_destination, print_json, progress
from symfam.cli.source import read_source
from symfam.cli.status import Status
from symfam.cli.typesetting import printable
from symfam.codegen import load_module, render_module
from symfam.data import Observations, Options
from symfam.data.picture import Picture
from symfam.errors import InputError
from symfam.identifiers import identifier, identifiers
from symfam.reading import Density


def run(arguments: Namespace) -> Status:
    check_destination(arguments.plot)
    density, values = read_source(arguments, keep_constants=True)
    constants = _constants(density, values)
    picture = Picture(arguments.plot, density) if arguments.plot else None
    options = Options(**{key: getattr(arguments, key) for key in Options.__annotations__})
    with _as_file(arguments.data) as path:
        observations = Observations(path, density, options, title="the input" if arguments.data == "-" else None)
        family = derive_density(density, arguments.timeout)
        module = load_module(render_module(family.moments, ["summarize", *["pdf"] * bool(picture)]))
        with progress("Reading") as advance:
            summary = observations.summarize(module, constants, advance, picture.add if picture else None)
    for note in observations.notes:
        print(f"symfam: {printable(note)}", file=sys.stderr)
    try:
        fit = summary.fit()
    except ValueError as fault:
        raise InputError(str(fault)) from None
    # The module spells a keyword such as lambda with an underscore; here each parameter has its own name.
    spelled = identifiers(density.parameters.symbols)
    estimates = {symbol.name: fit.parameters[name] for symbol, name in spelled.items()}
    errors = {symbol.name: fit.standard_errors[name] for symbol, name in spelled.items()}
    if arguments.json:
        result = {key: getattr(fit, key) for key in ("natural", "loglik", "aic", "count")}
        print_json(
            _json({"parameters": estimates, "standard_errors": errors, **result, "skipped": observations.skipped})
        )
    else:
        columns = ", ".join(observations.column_names)
        print(printable(f"{density.name or 'The density'}, fitted to {observations.used:,} rows of {columns}"))
        _show(estimates, errors)
        print(f"\n  log-likelihood  {fit.loglik:.10g}\n  AIC             {fit.aic:.10g}")
    if picture:
        picture.save(lambda *x: module.pdf(*x, **fit.parameters, **constants), estimates, observations.column_names)
        announce(arguments.plot)
    return Status.SUCCESS


def _constants(density: Density, values: dict[str, Any]) -> dict[str, float]:
    sizes = {size for _, domain in density.variables.entries for size in getattr(domain, "shape", ())}
    for symbol in density.constants.symbols:
        if symbol.name not in values and symbol not in sizes:
            raise InputError(f'The constant {symbol} needs a value. Give it with --const "{symbol} = ...".')
    return {identifier(name): int(value) if value.is_Integer else float(value) for name, value in values.items()}


@contextmanager
def _as_file(name: str) -> Iterator[Path]:
    """The layout of a table is found in one pass and its rows are read in another, so a pipe is first saved."""
    path = Path(name)
    if name != "-" and (path.is_file() or path.is_dir() or not path.exists()):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder, open(0 if name == "-" else name, "rb", closefd=name != "-") as pipe:
        with (copy := Path(folder, "input")).open("wb") as file:
            shutil.copyfileobj(pipe, file)
        yield copy


def _json(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, dict):
        return {key: _json(item) for key, item in value.items()}
    value = np.asarray(value).tolist()
    if isinstance(value, list):
        return [_json(item) for item in value]
    return value if math.isfinite(value) else None


def _show(estimates: dict[str, Any], errors: dict[str, Any]) -> None:
    rows = [("parameter", "estimate", "standard error")]
    for name, value in estimates.items():
        for (index, estimate), error in zip(np.ndenumerate(value), np.ravel(errors[name]), strict=True):
            rows.append((f"{name}{list(index) or ''}", _digits(estimate, error), f"{error:.4g}"))
    widths = [max(len(row[column]) for row in rows) for column in range(3)]
    print()
    for name, estimate, error in rows:
        print(f"  {name:<{widths[0]}}  {estimate:>{widths[1]}}  {error:>{widths[2]}}")


def _digits(estimate: float, error: float) -> str:
    """Six digits, and more where the standard error is so small that they would hide it."""
    resolved = math.log10(abs(estimate) / error) if estimate and 0 < error < math.inf else 0
    return f"{estimate:.{min(max(6, math.ceil(resolved) + 3), 17)}g}"
