"""The one Jinja environment, which code generation and reports share."""

from functools import cache
from os import PathLike
from pathlib import Path

import jinja2

from symfam.errors import InputError

Folder = str | PathLike[str] | None


def environment(templates: Folder = None) -> jinja2.Environment:
    """Templates are named by their path, as in `numpy/logpdf.py.jinja`; the folder `templates` is searched first."""
    if templates is None:
        return _packaged()
    if not Path(templates).is_dir():
        raise InputError(f"The template folder {str(templates)!r} does not exist.")
    return _environment(jinja2.ChoiceLoader([jinja2.FileSystemLoader(templates), _package_loader()]))


@cache
def _packaged() -> jinja2.Environment:
    return _environment(_package_loader())


def _package_loader() -> jinja2.BaseLoader:
    return jinja2.PackageLoader("symfam.templates", ".")


def _environment(loader: jinja2.BaseLoader) -> jinja2.Environment:
    return jinja2.Environment(
        loader=loader,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
