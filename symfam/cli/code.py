"""symfam code"""

from argparse import Namespace

from symfam.cli.output import check_destination, write
from symfam.cli.source import read_source
from symfam.cli.status import Status
from symfam.constructions.derived import derived
from symfam.constructions.model import modelled
from symfam.errors import InputError


def run(arguments: Namespace) -> Status:
    backend, templates = arguments.backend, arguments.templates
    stan = backend == "stan"
    if arguments.model and arguments.plain:
        raise InputError("--plain does not go with --model.")
    for option, fits in {
        "plain": backend == "numpy",
        "model": backend == "numpy",
        "program": stan,
        "function": stan,
        "only": not stan,
    }.items():
        if getattr(arguments, option) and not fits:
            raise InputError(f"--{option} does not go with --backend {backend}.")
    check_destination(arguments.output)
    density, _ = read_source(arguments)
    only = arguments.only and " ".join(arguments.only).replace(",", " ").split()
    if arguments.model:
        write(modelled(lambda: density, arguments.timeout).source(only, templates), arguments.output)
        return Status.SUCCESS
    family = derived(lambda: density, arguments.timeout)
    if stan:
        text = family.source("render_stan", arguments.function or "family", arguments.program, templates)
    elif backend == "numpy":
        text = family.source("render_module", only, templates, arguments.plain)
    else:
        text = family.source("render_traced", backend, only, templates)
    write(text, arguments.output)
    return Status.SUCCESS
