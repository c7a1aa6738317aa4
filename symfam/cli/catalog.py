"""symfam catalog. Listing imports nothing heavy."""

import shutil
import sys
import textwrap
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from symfam.cli.output import check_destination, has_suffix, print_json, progress, write_document
from symfam.cli.status import Status
from symfam.errors import InputError
from symfam.specs import catalog_name, catalog_names, catalog_text, load_spec
from symfam.suggestions import did_you_mean


def run(arguments: Namespace) -> Status:
    names = [_entry(text) for text in arguments.names] or catalog_names()
    if arguments.output is not None:
        _write_handbook(names, arguments)
    elif arguments.json:
        print_json([{"parameters": {}, "constants": {}} | load_spec(name) for name in names])
    elif arguments.names:
        print("\n".join(map(catalog_text, names)), end="")
    else:
        _list(names)
    return Status.SUCCESS


def _entry(text: str) -> str:
    if name := catalog_name(text):
        return name
    raise InputError(f"The catalog has no entry {text}.{did_you_mean(text, catalog_names())}")


def _list(names: list[str]) -> None:
    margin = max(map(len, names)) + 2
    width = max(shutil.get_terminal_size((120, 24)).columns - 1, margin + 20)
    for name in names:
        description = load_spec(name).get("description", "")
        print(
            textwrap.fill(description, width, initial_indent=name.ljust(margin), subsequent_indent=" " * margin) or name
        )


def _write_handbook(names: list[str], arguments: Namespace) -> None:
    check_destination(arguments.output)
    from symfam.cli.report import presented
    from symfam.reading import read_spec
    from symfam.report import handbook

    with progress("Deriving") as advance:

        def subjects() -> Iterator[Any]:
            for done, name in enumerate(names):
                advance(done / len(names), name)
                if not sys.stderr.isatty():
                    print(f"[{done + 1}/{len(names)}] {name}", file=sys.stderr)
                yield presented(read_spec(name), arguments.timeout)._subject

        form = "markdown" if has_suffix(arguments.output, ".md", ".markdown") else "latex"
        text = handbook(subjects(), form, arguments.templates)
        advance(1, "typesetting")
        write_document(text, arguments.output)
