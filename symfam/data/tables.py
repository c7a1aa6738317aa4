"""CSV, TSV and Parquet files as streams of chunks, through PyArrow."""

import csv
import io
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from symfam.data import text
from symfam.data.layout import find_layout
from symfam.data.options import Options
from symfam.errors import InputError

_HEAD_LINES = 500
_HEAD_CHARACTERS = 1 << 22
_BLOCK_BYTES = 1 << 20
_BLOCK_ROWS = 1 << 16


@dataclass(frozen=True)
class Chunk:
    """Some columns of consecutive rows. `rows` numbers them as a spreadsheet would, and `share` of the file is read."""

    columns: dict[int, pa.Array]
    rows: np.ndarray
    share: float

    def only(self, kept: np.ndarray) -> "Chunk":
        return Chunk({p: column.filter(kept) for p, column in self.columns.items()}, self.rows[kept], self.share)


class TextTable:
    """`names` has one entry for each column, empty where it has no name; `head` holds the first rows as text."""

    def __init__(self, path: Path, wanted: Collection[str], is_datum: Callable[[str], bool], options: Options) -> None:
        self.path, self.encoding = path, options.encoding
        with text.opened(path, self.encoding) as file:
            start = file.read(_HEAD_CHARACTERS).removeprefix(text.BYTE_ORDER_MARK)
        lines = list(islice(io.StringIO(start), _HEAD_LINES))
        if not start.strip():
            raise InputError("It is empty.")
        if "\0" in lines[0]:
            raise text.wrong_encoding(self.encoding)
        try:
            self.layout = find_layout(lines, wanted, is_datum, options)
        except csv.Error as fault:
            raise InputError(f"It is not a table, or a quote in it is not closed: {fault}.") from None
        self.delimiter, self.head, self.notes = self.layout.delimiter, self.layout.rows, self.layout.notes
        self.names = self.layout.names or [""] * self.layout.width
        self.first_row = self.layout.lines_above + 1

    def chunks(self, positions: Sequence[int]) -> Iterator[Chunk]:
        size, done, next_row, joined = self.path.stat().st_size, 0, self.first_row, 0
        with text.opened(self.path, self.encoding) as file:
            above = [file.readline() for _ in range(self.layout.lines_above)]
            if any(line.count('"') % 2 for line in above):
                list(text.blocks(io.StringIO("".join(above)), self.delimiter))  # The header's quotes must close too.
            for block in text.blocks(file, self.delimiter, self.first_row):
                columns, rows, count = self._parsed(block, positions, next_row)
                done, next_row = done + len(block), next_row + count
                if '"' in block:
                    joined += block.count("\n", 0, -1) + 1 - count
                yield Chunk(columns, rows, min(done / size, 1))
        if joined:
            self.notes.append(f"Line breaks within quotes were read as part of their cells: {joined:,} in all.")

    def _parsed(self, block: str, positions: Sequence[int], first: int) -> tuple[dict[int, pa.Array], np.ndarray, int]:
        """The columns, the numbers of their rows, and how many rows there are with the blank ones."""
        blank: list[int] = []
        ragged: list[pa.csv.InvalidRow] = []

        def on_ragged(row: pa.csv.InvalidRow) -> str:
            if row.text.strip(f"{self.delimiter} \t\x1a"):
                ragged.append(row)
                return "error"
            blank.append(row.number - 1)
            return "skip"

        content = block.encode()
        keys = [str(position) for position in range(self.layout.width)]
        reading = pa.csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=keys)
        parsing = pa.csv.ParseOptions(
            delimiter=self.delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_ragged
        )
        included = [keys[position] for position in positions]
        converting = pa.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), include_columns=included)
        try:
            table = pa.csv.read_csv(pa.BufferReader(content), reading, parsing, converting)
        except pa.ArrowInvalid as fault:
            if not ragged:
                raise InputError(f"It cannot be read as a table: {fault}.") from None
            row = ragged[0]
            counts = f"has {row.actual_columns} cells where the table has {row.expected_columns}: {row.text[:80]!r}"
            raise InputError(f"Row {first + row.number - 1} {counts}. Mend it, or name the --delimiter.") from None
        count = table.num_rows + len(blank)
        columns = {p: column.combine_chunks() for p, column in zip(positions, table.columns, strict=True)}
        return columns, np.delete(np.arange(first, first + count), blank), count


class ParquetTable:
    delimiter, first_row = "", 1

    def __init__(self, path: Path) -> None:
        import pyarrow.parquet

        self.file = pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=_BLOCK_BYTES)
        self.notes: list[str] = []
        self.fields = self.file.schema_arrow.names
        self.names = ["" if name.startswith("__index_level_") else name for name in self.fields]
        start = next(self.file.iter_batches(_HEAD_LINES), None)
        cells = zip(*(column.to_pylist() for column in start.columns), strict=True) if start else ()
        self.head = [["" if cell is None else str(cell) for cell in row] for row in cells]

    def chunks(self, positions: Sequence[int]) -> Iterator[Chunk]:
        done = 0
        for batch in self.file.iter_batches(
            _BLOCK_ROWS, columns=[self.fields[p] for p in positions], use_threads=False
        ):
            rows, done = np.arange(done + 1, done + batch.num_rows + 1), done + batch.num_rows
            yield Chunk({p: batch.column(self.fields[p]) for p in positions}, rows, done / self.file.metadata.num_rows)


Table = TextTable | ParquetTable


def open_table(path: Path, wanted: Collection[str], is_datum: Callable[[str], bool], options: Options) -> Table:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PK\3\4":
        raise InputError("It is a workbook or an archive. Save the sheet as CSV.")
    try:
        is_parquet = magic == b"PAR1" or path.suffix.lower() in (".parquet", ".pq")
        return ParquetTable(path) if is_parquet else TextTable(path, wanted, is_datum, options)
    except (pa.ArrowException, UnicodeError) as fault:
        raise InputError(f"It cannot be read: {fault}") from None
