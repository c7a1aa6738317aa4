"""symfam fit"""

import math
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np

from symfam.cli.datasets import candidates
from symfam.cli.output import announce, check_destination, print_json
from symfam.cli.status import Status
from symfam.cli.typesetting import printable
from symfam.codegen import load_module
from symfam.data.picture import Picture
from symfam.errors import InputError
from symfam.inference.fitting import fit_rows, fit_summary, needs_rows


def run(arguments: Namespace) -> Status:
    check_destination(arguments.plot)
    with candidates(arguments) as [(_, record, observations)]:
        density = record.split.density
        if arguments.plot and observations.by_row:
            raise InputError("--plot draws complete data with shared constants. For others, use symfam report --data.")
        picture = Picture(arguments.plot, density) if arguments.plot else None
        observations.observe, drawn = picture.add if picture else None, ("pdf",) if picture else ()
        if needs_rows(record, observations):
            fit = fit_rows(module := record.numeric(("fit", *drawn), observations.incomplete), observations)
        else:
            fit = fit_summary(
                module := load_module(record.part.source("render_module", ["summarize", *drawn])), observations
            )
        # The module spells a keyword such as lambda with an underscore; here each parameter has its own name.
        names = [symbol.name for symbol in density.parameters.symbols]
        if arguments.json:
            print_json(as_json(fit, names, arguments.intervals) | {"skipped": observations.skipped})
        else:
            table, columns = fit._text(names, arguments.intervals), ", ".join(observations.column_names)
            print(printable(f"{density.name or 'The density'}, fitted to {observations.used:,} rows of {columns}"))
            print("", *map(printable, table.split("\n")), sep="\n")
    if picture:
        estimates = dict(zip(names, fit.parameters.values(), strict=True))
        picture.save(
            lambda *x: module.pdf(*x, **fit.parameters, **observations.values), estimates, observations.column_names
        )
        announce(arguments.plot)
    return Status.SUCCESS


def as_json(fit: Any, names: Sequence[str], intervals: bool = False) -> dict[str, Any]:
    by_name = {"parameters": fit.parameters, "standard_errors": fit.standard_errors}
    by_name |= {"intervals": fit.confint()} if intervals else {}
    found = {key: dict(zip(names, values.values(), strict=True)) for key, values in by_name.items()}
    return finite(found | {key: getattr(fit, key) for key in ("natural", "loglik", "aic", "bic", "count")}) | {
        "notes": fit.notes
    }


def finite(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    value = np.asarray(value).tolist()
    if isinstance(value, list):
        return [finite(item) for item in value]
    return value if value is not None and math.isfinite(value) else None
