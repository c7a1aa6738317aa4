"""The densities that a command fits, each with the data file as it reads it."""

import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from symfam.api.comparing import read_candidate, unique_names
from symfam.cli.output import progress
from symfam.cli.source import read_source
from symfam.cli.typesetting import printable
from symfam.constructions.model import Modelled, modelled
from symfam.data import Observations, Options
from symfam.errors import InputError, SymfamError
from symfam.reading import Density
from symfam.reading.amending import ROLES
from symfam.reading.declarations import declare
from symfam.reading.values import held_value
from symfam.specs import is_spec


@contextmanager
def candidates(arguments: Namespace) -> Iterator[list[tuple[str, Modelled, Observations]]]:
    """The source and then its rivals. Afterwards the rows that were left out are reported."""
    densities, values = _densities(arguments)
    options = Options(**{key: getattr(arguments, key) for key in Options.__annotations__})
    title = "the input" if arguments.data == "-" else None
    with _as_file(arguments.data) as path, progress("Reading") as advance:
        first = Observations(path, densities[0], options, values, title)
        tables = [first, *(Observations(path, d, _for_rival(options, first, d), values, title) for d in densities[1:])]
        for table in tables:
            table.advance = advance
        names = unique_names([density.name or "this model" for density in densities])
        records = [modelled(lambda: density, arguments.timeout) for density in densities]  # noqa: B023
        try:
            yield [*zip(names, records, tables, strict=True)]
        except ValueError as refusal:
            raise refusal if isinstance(refusal, SymfamError) else InputError(str(refusal)) from None
        finally:
            for note in first.notes if first.readings else ():
                print(f"symfam: {printable(note)}", file=sys.stderr)


def _densities(arguments: Namespace) -> tuple[list[Density], dict[str, Any]]:
    """Among rivals, a constant of a spec is estimated unless an option gives it a value or a column."""
    stated = {d.name: held_value(d) for d in declare(arguments.constants, ROLES["constants"])}
    given = {*stated, *(option.partition("=")[0].strip() for option in arguments.column if "=" in option)}
    if (
        arguments.command == "compare"
        and is_spec(arguments.source, bool(arguments.variables))
        and not arguments.parameters
    ):
        density, kept = read_candidate(arguments.source, given), stated
    else:
        density, kept = read_source(arguments, keep_constants=True)
    values = {name: value for name, value in (stated | kept).items() if value is not None}
    rivals = [read_candidate(name, given) for name in getattr(arguments, "rivals", ())]
    return [density, *rivals], {
        name: int(value) if value.is_Integer else float(value) for name, value in values.items()
    }


def _for_rival(options: Options, first: Observations, rival: Density) -> Options:
    """The columns of the first density's variables, whatever the rival calls its own, and those of its constants."""
    own = {symbol.name for symbol in rival.constants.symbols}
    columns = [
        ",".join(first.table.names[p] or str(p + 1) for p in positions) for positions in first.positions.values()
    ]
    return replace(
        options, column=[*columns, *(option for option in options.column if option.partition("=")[0].strip() in own)]
    )


@contextmanager
def _as_file(name: str) -> Iterator[Path]:
    """The layout of a table is found in one pass and its rows are read in others, so a pipe is first saved."""
    path = Path(name)
    if name != "-" and (path.is_file() or path.is_dir() or not path.exists()):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder, open(0 if name == "-" else name, "rb", closefd=name != "-") as pipe:
        with (copy := Path(folder, "input")).open("wb") as file:
            shutil.copyfileobj(pipe, file)
        yield copy
