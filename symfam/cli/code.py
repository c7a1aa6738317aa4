"""symfam code"""

from argparse import Namespace

from symfam.api import derive_density
from symfam.cli.output import check_destination, write
from symfam.cli.source import read_source
from symfam.cli.status import Status


def run(arguments: Namespace) -> Status:
    check_destination(arguments.output)
    density, _ = read_source(arguments)
    only = arguments.only and " ".join(arguments.only).replace(",", " ").split()
    family = derive_density(density, arguments.timeout)
    write(family.to_numpy(only, templates=arguments.templates, plain=arguments.plain), arguments.output)
    return Status.SUCCESS
