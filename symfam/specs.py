"""Spec files, and the catalog, which is a folder of them. This module imports nothing heavy."""

import os
import re
import tomllib
import unicodedata
from importlib.resources import files
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from symfam.errors import InputError
from symfam.suggestions import did_you_mean

_TEXT_KEYS = ("name", "description", "density")
_SYMBOL_KEYS = ("variables", "parameters", "constants", "limits")


def catalog_names() -> list[str]:
    entries = files("symfam.catalog").iterdir()
    return sorted(entry.name.removesuffix(".toml") for entry in entries if entry.name.endswith(".toml"))


def catalog_name(text: str) -> str | None:
    """The entry that a text names, whatever its case and separators: "Von Mises" is von-mises."""

    def letters(name: str) -> str:
        return re.sub(r"[-\s_]", "", name.casefold())

    return next((name for name in catalog_names() if letters(name) == letters(text)), None)


def catalog_text(name: str) -> str:
    return (files("symfam.catalog") / f"{name}.toml").read_text(encoding="utf-8")


def is_spec(source: str, has_variables: bool) -> bool:
    """Whether a text names a catalog entry or a file, and is no formula."""
    if catalog_name(source) or source.lower().endswith(".toml"):
        return True
    return os.path.isfile(source) or (not has_variables and bool(re.fullmatch(r"[\w\s./\\~:-]*", source)))


def load_spec(source: str | PathLike[str]) -> dict[str, Any]:
    """The arguments of `read` that a catalog entry or a file holds. A catalog name wins over a file of that name."""
    if not isinstance(source, str | PathLike):
        raise InputError(f"A spec is named by a path or a catalog name, not by {source!r}.")
    if isinstance(source, str) and (name := catalog_name(source)):
        return _parse(catalog_text(name), name)
    path = Path(source).expanduser()
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except FileNotFoundError:
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"There is no file {path}.") from None
        hint = did_you_mean(fspath(source), catalog_names()) or " `symfam catalog` lists the entries."
        raise InputError(f"{source} is neither a catalog entry nor a file.{hint}") from None
    except OSError as fault:
        raise InputError(f"{path} cannot be read: {fault.strerror}.") from None
    return {"name": path.stem} | _parse(text, str(path))


def _parse(text: str, title: str) -> dict[str, Any]:
    try:
        # Pasted text has no-break spaces, and accents apart from their letters.
        table = tomllib.loads(unicodedata.normalize("NFC", text).replace("\xa0", " "))
    except tomllib.TOMLDecodeError as fault:
        raise InputError(f"{title} is not valid TOML: {fault}.{_faulty_line(text, str(fault))}") from None
    spec = {key.lower(): value for key, value in table.items()}
    if len(spec) < len(table):
        raise InputError(f"{title} has two keys that differ only in letter case. Keep one.")
    for key, value in spec.items():
        if key not in _TEXT_KEYS + _SYMBOL_KEYS:
            hint = (
                did_you_mean(key, _TEXT_KEYS + _SYMBOL_KEYS) or f" The keys are {', '.join(_TEXT_KEYS + _SYMBOL_KEYS)}."
            )
            raise InputError(f"{title} has the unknown key {key!r}.{hint}")
        if key in _TEXT_KEYS and not isinstance(value, str):
            raise InputError(f"In {title}, {key} must be text in quotes.")
    if "density" not in spec:
        raise InputError(f'{title} has no density. Put density = "..." above the first [table].')
    if "variables" not in spec:
        raise InputError(f'{title} has no variables. Add a line such as variables = {{ x = "(0, oo)" }}.')
    return spec


def _faulty_line(text: str, message: str) -> str:
    place = re.search(r"at line (\d+)", message)
    if not place:
        return ""
    line = "".join(c if c.isprintable() else " " for c in text.split("\n")[int(place[1]) - 1][:120]).rstrip()
    return f' Formulas and domains take straight quotes, and so does a Greek name: "μ" = "(0, oo)".\n    {line}'
