"""Which columns hold which variable."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence

from symfam.data.delimiters import counts_rows
from symfam.data.layout import folded
from symfam.data.tables import Table
from symfam.errors import InputError
from symfam.suggestions import did_you_mean


def requested(options: Sequence[str], is_vector: Mapping[str, bool]) -> dict[str, list[str]]:
    """The columns that --column gives to each variable. A vector takes several, with commas between them."""
    chosen: dict[str, list[str]] = {}
    unnamed = []
    for option in options:
        variable, equals, column = option.partition("=")
        if equals and variable.strip() in is_vector:
            chosen.setdefault(variable.strip(), []).append(column)
        else:
            unnamed.append(option)
    rest = [variable for variable in is_vector if variable not in chosen]
    if len(unnamed) == 1 and len(rest) > 1:
        unnamed = unnamed[0].split(",")
    if len(rest) == 1 and is_vector[rest[0]] and unnamed:
        unnamed = [",".join(unnamed)]
    if (unnamed and len(unnamed) != len(rest)) or any(len(c) > 1 and not is_vector[v] for v, c in chosen.items()):
        raise InputError(f"Give one --column for each variable: {', '.join(is_vector)}.")
    chosen |= {variable: [column] for variable, column in zip(rest, unnamed, strict=False)}
    return {v: ",".join(columns).split(",") if is_vector[v] else columns for v, columns in chosen.items()}


def for_constants(options: Sequence[str], constants: Collection[str]) -> tuple[dict[str, str], list[str]]:
    """The columns that --column gives to constants, as in n=trials, and the other options."""
    parts = [option.partition("=") for option in options]
    named = {name.strip(): column for name, equals, column in parts if equals and name.strip() in constants}
    return named, ["".join(part) for part in parts if not (part[1] and part[0].strip() in named)]


def of_constant(table: Table, name: str, chosen: Mapping[str, str]) -> int:
    """The column that was chosen for it, or else the one of its name."""
    if name in chosen:
        return position_of(table, chosen[name])
    if name not in table.names:
        raise InputError(
            f'The constant {name} needs a value. Give it with --const "{name} = ...", or one for each row with '
            f"--column {name}=COLUMN; or estimate it, with --param {name}."
        )
    return position_of(table, name)


def title(table: Table, position: int) -> str:
    return table.names[position] or f"column {position + 1}"


def _matching(table: Table, name: str) -> list[int]:
    exact = [position for position, header in enumerate(table.names) if header == name.strip()]
    alike = [position for position, header in enumerate(table.names) if header and folded(header) == folded(name)]
    if len(found := exact or alike) > 1:
        numbers = " and ".join(str(position + 1) for position in found)
        raise InputError(f"Columns {numbers} are both called {name}. Choose one by its number, with --column.")
    return found


def position_of(table: Table, name: str) -> int:
    """A column by its name, or else by its number from 1."""
    if found := _matching(table, name):
        return found[0]
    if name.strip().isdecimal() and 1 <= int(name) <= len(table.names):
        return int(name) - 1
    hint = did_you_mean(name, table.names) or f" Its columns are {_listed(table, range(len(table.names)))}."
    raise InputError(f"It has no column {name}.{hint}")


def _listed(table: Table, positions: Sequence[int]) -> str:
    names = [repr(table.names[p]) if table.names[p] else str(p + 1) for p in positions]
    return ", ".join(names[:12] + ["..."] * (len(names) > 12))


def assign(
    table: Table,
    chosen: Mapping[str, list[str]],
    is_vector: Mapping[str, bool],
    is_datum: Callable[[str], bool],
    taken: Sequence[int],
) -> dict[str, list[int]]:
    """A variable that was given no column takes the one of its name, or else the only one that could be meant.

    A vector x takes x1, x2, ..., or else every column of data.
    """

    def by_name(variable: str) -> list[int]:
        if variable in chosen:
            return [position_of(table, name) for name in chosen[variable]]
        if not is_vector[variable]:
            return _matching(table, variable)
        entry = re.compile(re.escape(folded(variable)) + r"\d+")
        return [position for position, header in enumerate(table.names) if entry.fullmatch(folded(header))]

    found = {variable: by_name(variable) for variable in is_vector}
    lacking = [variable for variable, positions in found.items() if not positions]
    used = {*taken, *(position for positions in found.values() for position in positions)}
    free = [p for p in range(len(table.names)) if p not in used and (table.names[p] or not any(table.names))]
    if lacking:
        with_data = [p for p in free if any(map(is_datum, _first_cells(table, p)))] or free
        if not (len(lacking) == 1 and with_data and (len(with_data) == 1 or is_vector[lacking[0]])):
            choices = _listed(table, with_data or range(len(table.names)))
            mark = {",": "commas are decimal marks", " ": "spaces group thousands"}.get(table.delimiter)
            hint = f" If its {mark}, pass --delimiter ';'." if mark and len(table.names) == 2 else ""
            raise InputError(f"It has no column called {lacking[0]}. Choose with --column from {choices}.{hint}")
        found[lacking[0]] = with_data
    for variable, positions in found.items():
        guessed = variable in lacking or (variable not in chosen and not is_vector[variable])
        for p in positions:
            has_rival = any(other != p for other in free)
            if guessed and has_rival and table.names[p] != variable and counts_rows(_first_cells(table, p)):
                raise InputError(
                    f"Column {p + 1} counts the rows, so it may be an index. "
                    f"Choose {variable} with --column from {_listed(table, sorted({p, *free}))}."
                )
    return found


def _first_cells(table: Table, position: int) -> list[str]:
    return [row[position] for row in table.head if position < len(row)]
