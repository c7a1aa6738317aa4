"""symfam report"""

from argparse import Namespace
from typing import Any

from symfam.api import Model, derive_density
from symfam.cli.output import check_destination, has_suffix, write_document
from symfam.cli.source import read_source
from symfam.cli.status import Status
from symfam.constructions.model import modelled
from symfam.errors import InputError, NotExponential, Undecided
from symfam.reading import Density


def run(arguments: Namespace) -> Status:
    check_destination(arguments.output)
    markdown = arguments.markdown or has_suffix(arguments.output, ".md", ".markdown")
    if has_suffix(arguments.output, ".pdf") and (markdown or arguments.fragment):
        raise InputError("Only a complete LaTeX document can be compiled. Leave out --fragment and --markdown.")
    if markdown and arguments.fragment:
        raise InputError("A fragment is LaTeX. Write it to a .tex file.")
    if arguments.rivals and not arguments.data:
        raise InputError("Rivals are compared on data. Name the file with --data.")
    options = {name: getattr(arguments, name) for name in ("templates", "figures", "sections", "label_prefix")}
    if arguments.data:
        from symfam.cli.datasets import candidates
        from symfam.inference.fit_section import data_section

        with candidates(arguments) as fitting:
            found, options["extra"] = Model(fitting[0][1]), [data_section(fitting, arguments.figures and not markdown)]
    else:
        density, _ = read_source(arguments)
        found = (
            Model(modelled(lambda: density, arguments.timeout))
            if arguments.model
            else presented(density, arguments.timeout)
        )
    text = found.to_markdown(**options) if markdown else found.to_latex(fragment=arguments.fragment, **options)
    write_document(text, arguments.output)
    return Status.SUCCESS


def presented(density: Density, timeout: float) -> Any:
    """The family, or else the verdict that stands in its way."""
    try:
        return derive_density(density, timeout)
    except (NotExponential, Undecided) as refusal:
        if refusal.verdict is None:
            raise
        return refusal.verdict
