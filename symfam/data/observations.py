"""The rows of a table as observations of a density's variables."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from symfam.data import columns, numbers
from symfam.data.layout import caseless, folded
from symfam.data.options import Options
from symfam.data.tables import Chunk, open_table
from symfam.errors import InputError
from symfam.identifiers import Names
from symfam.reading import Density
from symfam.suggestions import did_you_mean

_TOTAL = r"^\s*(grand |sub-?)?totals?\W*$"
_FOOTER = re.compile(r"(sum|mean|average|median)\W*", re.IGNORECASE)
_POSITION = re.compile(r"\d{1,3}")
_ROWS_NAMED = 5
_ROLES = ("weights", "event", "upper", "entry")
_WHERE_EMPTY = {"upper": np.inf, "entry": -np.inf}
_EVENT_WORDS = ("false", "true", "no", "yes", "0", "1")


def _is_vector(name: str, domain: Any) -> bool:
    rows, width = getattr(domain, "shape", (1, 1))
    if width != 1 or getattr(domain, "complex", False):
        raise InputError(f"{name} is a matrix or is complex, and a table holds neither. Call fit from Python.")
    return bool(rows != 1)


class Observations:
    """Opens a file and finds its columns at once; `total` reads it. `notes` tell of the rows left out.

    A constant with no entry in `values` comes from a column. On the first reading, `observe` is shown each chunk's
    values and weights, and `advance` the share that is done.
    """

    observe: Callable[[list[np.ndarray], np.ndarray | None], None] | None = None
    advance: Callable[[float, str], None] | None = None

    def __init__(
        self, path: Path, density: Density, options: Options, values: Mapping[str, float], title: str | None = None
    ) -> None:
        self.title, self.options, self.readings = title or str(path), options, 0
        names = Names(density.variables.symbols, density.parameters.symbols, density.constants.symbols)
        self.values = {names.of[s]: values[s.name] for s in density.constants.symbols if s.name in values}
        self.used = self.skipped = 0
        self.first_skipped: list[int] = []
        domains = {symbol.name: domain for symbol, domain in density.variables.entries}
        self.labels = {name: getattr(domain, "labels", ()) for name, domain in domains.items()}
        self.is_vector = {name: _is_vector(name, domain) for name, domain in domains.items()}
        sizes = {size for domain in domains.values() for size in getattr(domain, "shape", ())}
        lacking = {s.name: names.of[s] for s in density.constants.symbols if s.name not in values and s not in sizes}
        of_constants, others = columns.for_constants(options.column, lacking)
        chosen = columns.requested(others, self.is_vector)
        named = {role: name for role in _ROLES if (name := getattr(options, role))}
        self.incomplete = bool(named.keys() - {"weights"})
        self.by_row = self.incomplete or bool(lacking)
        wanted = [
            name for variable in domains for name in chosen.get(variable, [variable]) if not _POSITION.fullmatch(name)
        ]
        words = {folded(label) for labels in self.labels.values() for label in labels}
        # An outcome may be called NA or null.
        empty = [cell for cell in options.empty_cells if folded(cell) not in words]
        self.empty_cells = pa.array([*empty, *options.missing])

        def is_datum(cell: str) -> bool:
            return folded(cell) in words or (numbers.is_number(cell) and not all(self.labels.values()))

        with self._naming_the_file():
            self.table = open_table(path, wanted, is_datum, options)
            self.notes = self.table.notes
            self.roles = {role: columns.position_of(self.table, name) for role, name in named.items()}
            self.keywords = {role: names.own(role) for role in named}
            self.constants = {key: columns.of_constant(self.table, name, of_constants) for name, key in lacking.items()}
            taken = [*self.roles.values(), *self.constants.values()]
            self.positions = columns.assign(self.table, chosen, self.is_vector, is_datum, taken)
            self.needed = list(dict.fromkeys(chain(*self.positions.values(), taken)))
            self.decimals = {position: options.decimal or self._decimal_mark(position) for position in self.needed}

    @property
    def column_names(self) -> list[str]:
        return [columns.title(self.table, position) for position in chain(*self.positions.values())]

    def total(self, module: ModuleType, function: str, work: Callable[[Any], Any]) -> Any:
        """The sum, over the chunks, of the work on what the module's function makes of each."""
        total, notes, self.readings = None, [*self.notes], self.readings + 1
        self.used = self.skipped = 0
        with self._naming_the_file():
            for chunk in filter(lambda chunk: len(chunk.rows), map(self._complete_rows, self._chunks())):
                values = [self._variable(chunk, name) for name in self.positions]
                given = {role: self._option(chunk, role) for role in self.roles}
                if "upper" in given:
                    values = [np.nan_to_num(values[0], nan=-np.inf, posinf=np.inf, neginf=-np.inf), *values[1:]]
                keywords = {self.keywords[role]: column for role, column in given.items()} | self.values
                keywords |= {key: self._numbers(chunk, position) for key, position in self.constants.items()}
                try:
                    part = work(getattr(module, function)(*values, **keywords))
                except ValueError as fault:
                    if (index := getattr(fault, "index", None)) is None:
                        raise InputError(str(fault)) from None
                    cells = ", ".join(
                        f"{columns.title(self.table, p)} = {chunk.columns[p][index]}" for p in self.needed
                    )
                    raise InputError(f"Row {chunk.rows[index]} ({cells}): {fault.reason}") from None  # type: ignore[attr-defined]
                total = part if total is None else total + part
                self.used += len(chunk.rows)
                if self.advance:
                    self.advance(chunk.share, f"{self.used:,} rows")
                if self.observe and self.readings == 1:
                    self.observe(values, given.get("weights"))
            if total is None:
                raise InputError(f"It holds no data in {', '.join(self.column_names)}.")
        if self.readings > 1:
            self.notes[:] = notes
        elif self.skipped:
            rows = ", ".join(map(str, self.first_skipped)) + ", ..." * (self.skipped > _ROWS_NAMED)
            counted = (
                "1 row with an empty cell: row"
                if self.skipped == 1
                else f"{self.skipped:,} rows with empty cells: rows"
            )
            self.notes.append(f"Left out {counted} {rows}.")
        return total

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except InputError as fault:
            raise InputError(f"In {self.title}: {fault}") from None

    def _decimal_mark(self, position: int) -> str | None:
        head = self.table.head
        own = [row[position] for row in head if position < len(row)]
        try:
            return numbers.decimal_mark(own, chain(*head), self.table.delimiter)
        except numbers.Ambiguous as doubt:
            cell = doubt.args[0]
            row = self.table.first_row + next(i for i, row in enumerate(head) if cell in map(str.strip, row))
            message = "its mark may be decimal or may group thousands. Pass --decimal . or --decimal ,"
            raise InputError(f"In row {row}, {cell} is ambiguous: {message}") from None

    def _chunks(self) -> Iterator[Chunk]:
        """The table's chunks, with text trimmed, and without totals or the empty rows that may end it."""
        has_captions = bool(self.table.delimiter) and (0 not in self.needed or self.incomplete)
        raw = self.table.chunks([*dict.fromkeys([*self.needed, 0])] if has_captions else self.needed)
        for chunk, following in pairwise(chain(raw, [None])):
            assert chunk is not None
            cells = {position: self._trimmed(chunk.columns[position], position) for position in self.needed}
            end = len(chunk.rows)
            if following is None and self.table.delimiter:
                filled = np.flatnonzero(np.any([pc.not_equal(c, "") for c in chunk.columns.values()], axis=0))
                end = int(filled[-1]) + 1 if len(filled) else 0
            trimmed = Chunk({p: column[:end] for p, column in cells.items()}, chunk.rows[:end], chunk.share)
            yield self._without_totals(trimmed, chunk.columns[0][:end], following is None) if has_captions else trimmed

    def _without_totals(self, chunk: Chunk, captions: pa.Array, is_last: bool) -> Chunk:
        """A row marked as a total is left out anywhere, and one marked as a mean at the end."""
        totals = np.array(pc.match_substring_regex(captions, _TOTAL, ignore_case=True), dtype=bool)
        footer: set[str] = set()
        for index in reversed(range(len(captions) if is_last else 0)):
            caption = captions[index].as_py().strip()
            if caption in footer or not (totals[index] or _FOOTER.fullmatch(caption)):
                break
            totals[index] = True
            footer.add(caption)
        for index in np.flatnonzero(totals).tolist():
            self.notes.append(f"Left out row {chunk.rows[index]}, which is marked {captions[index].as_py()!r}.")
        return chunk.only(~totals) if totals.any() else chunk

    def _trimmed(self, column: pa.Array, position: int) -> pa.Array:
        """A column of floats or of text, in which an empty cell is null."""
        kind = column.type
        if pa.types.is_floating(kind):
            return pc.if_else(pc.is_nan(column), None, column)
        if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
            return column
        try:
            text = pc.utf8_trim(column.cast(pa.string()), ' \t\r\xa0\u200b\u3000"')
        except pa.ArrowException:
            raise InputError(f"{columns.title(self.table, position)} holds {kind}, not numbers or labels.") from None
        empty = pc.is_in(text, self.empty_cells)
        return pc.if_else(empty, None, text) if empty.true_count else text

    def _complete_rows(self, chunk: Chunk) -> Chunk:
        if not any(column.null_count for column in chunk.columns.values()):
            return chunk
        # An empty end of an interval is infinite, and an empty entry is none.
        valid = {position: np.asarray(pc.is_valid(column)) for position, column in chunk.columns.items()}
        if "entry" in self.roles:
            valid.pop(self.roles["entry"])
        if (upper := self.roles.get("upper")) in valid and (lower := next(iter(self.positions.values()))[0]) != upper:
            valid[lower] = valid[lower] | valid.pop(upper)
        complete = np.all([*valid.values()], axis=0)
        self.skipped += int(np.count_nonzero(~complete))
        self.first_skipped = [*self.first_skipped, *chunk.rows[~complete][:_ROWS_NAMED]][:_ROWS_NAMED]
        return chunk.only(complete)

    def _variable(self, chunk: Chunk, name: str) -> np.ndarray:
        if self.labels[name]:
            return self._outcomes(chunk, self.positions[name][0], self.labels[name])
        parts = [self._numbers(chunk, position) for position in self.positions[name]]
        return np.stack(parts, axis=-1) if self.is_vector[name] else parts[0]

    def _option(self, chunk: Chunk, role: str) -> np.ndarray:
        position = self.roles[role]
        if role == "event" and pa.types.is_string((column := chunk.columns[position]).type):
            words = pc.index_in(pc.utf8_lower(column), pa.array(_EVENT_WORDS))
            if not words.null_count:
                return words.to_numpy() % 2
        found = self._numbers(chunk, position)
        return np.where(np.isnan(found), _WHERE_EMPTY[role], found) if role in _WHERE_EMPTY else found

    def _numbers(self, chunk: Chunk, position: int) -> np.ndarray:
        column = chunk.columns[position]
        if not pa.types.is_string(column.type):
            return column.to_numpy(zero_copy_only=False).astype(float, copy=False)
        result = numbers.to_floats(column, self.decimals[position])
        if isinstance(result, np.ndarray):
            return result
        cell = column[result].as_py()
        hint = (
            "name the --decimal mark"
            if numbers.is_number(cell) and not cell.isalpha()
            else f"pass --missing {cell[:40]!r} to leave such rows out"
        )
        if re.fullmatch(r"[<>≤≥]=? ?[\d.,]+|[\d.,]+ ?[+*]", cell):
            hint = "if it is censored, say so in another column, for --event or --upper"
        raise self._bad_cell(chunk, position, result, f"is not a number. Mend it, or {hint}.")

    def _outcomes(self, chunk: Chunk, position: int, labels: tuple[str, ...]) -> np.ndarray:
        encoded = chunk.columns[position].cast(pa.string()).dictionary_encode()
        meant: list[str] = []
        for cell in encoded.dictionary.to_pylist():
            alike = [cell] if cell in labels else [label for label in labels if caseless(label) == caseless(cell)]
            if len(alike) != 1:
                hint = did_you_mean(cell, labels) or f" They are {', '.join(labels)}."
                index = pc.index(encoded.indices, len(meant)).as_py()
                raise self._bad_cell(chunk, position, index, f"is not one of the outcomes.{hint}")
            meant.append(alike[0])
        return np.array(meant)[encoded.indices.to_numpy()]

    def _bad_cell(self, chunk: Chunk, position: int, index: int, complaint: str) -> InputError:
        cell = str(chunk.columns[position][index])[:40]
        if chunk.rows[index] == self.table.first_row and self.table.delimiter:
            complaint += " If it is the column's name, pass it as --column."
        return InputError(f"In row {chunk.rows[index]} of {columns.title(self.table, position)}, {cell!r} {complaint}")
