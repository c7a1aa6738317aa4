"""CSV, TSV and Parquet files as streams of chunks, through PyArrow."""

import codecs
import csv
import io
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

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


class TextTable:
    """`names` has one entry for each column, empty where it has no name; `head` holds the first rows as text."""

    def __init__(self, path: Path, wanted: Collection[str], is_datum: Callable[[str], bool], options: Options) -> None:
        self.path, self.encoding = path, _codec(options.encoding)
        with pa.input_stream(path) as stream:
            decoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
            start = io.TextIOWrapper(stream, decoding, errors="replace").read(_HEAD_CHARACTERS)
        lines = list(islice(io.StringIO(start), _HEAD_LINES))
        if not start.strip():
            raise InputError("It is empty.")
        if "\0" in lines[0]:
            raise InputError(
                f"It is not {options.encoding} text. Save it as CSV, or name its --encoding, such as utf-16."
            )
        try:
            self.layout = find_layout(lines, wanted, is_datum, options.delimiter)
        except csv.Error as fault:
            raise InputError(f"It is not a table: {fault}.") from None
        self.delimiter, self.head = self.layout.delimiter, self.layout.rows
        self.names = self.layout.names or [""] * self.layout.width
        self.first_row = self.layout.lines_above + 1

    def chunks(self, positions: Sequence[int]) -> Iterator[Chunk]:
        if not any(self.head):
            return
        blank: list[int] = []
        ragged: list[pa.csv.InvalidRow] = []

        def on_ragged(row: pa.csv.InvalidRow) -> str:
            if row.text.strip(f"{self.delimiter} \t\r\x1a"):
                ragged.append(row)
                return "error"
            blank.append(row.number)
            return "skip"

        keys = [str(position) for position in range(self.layout.width)]
        reading = pa.csv.ReadOptions(
            use_threads=False,
            block_size=_BLOCK_BYTES,
            skip_rows=self.layout.lines_above,
            column_names=keys,
            encoding=self.encoding,
        )
        parsing = pa.csv.ParseOptions(
            delimiter=self.delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_ragged
        )
        included = [keys[position] for position in positions]
        converting = pa.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.binary()), include_columns=included)
        size, next_row = self.path.stat().st_size, self.first_row
        try:
            for done, batch in enumerate(pa.csv.open_csv(self.path, reading, parsing, converting), 1):
                rows = np.arange(next_row, next_row + batch.num_rows + len(blank))
                rows = rows[~np.isin(rows, blank)][: batch.num_rows] if blank else rows
                next_row = rows[-1] + 1 if len(rows) else next_row
                blank[:] = [number for number in blank if number >= next_row]
                columns = {p: self._text(column, rows) for p, column in zip(positions, batch.columns, strict=True)}
                yield Chunk(columns, rows, min(done * _BLOCK_BYTES / size, 1))
        except (pa.ArrowInvalid, UnicodeError) as fault:
            if not ragged:
                raise InputError(f"It cannot be read as a table: {fault}.") from None
            row = ragged[0]
            counts = f"Row {row.number} has {row.actual_columns} cells where the table has {row.expected_columns}"
            raise InputError(f"{counts}: {row.text[:80]!r}. Mend it, or name the --delimiter.") from None

    def _text(self, column: pa.Array, rows: np.ndarray) -> pa.Array:
        try:
            return column.cast(pa.string())
        except pa.ArrowInvalid:
            # The cell is then refused with its row, if it is one that matters.
            return pa.array([cell.decode(errors="replace") for cell in column.to_pylist()], pa.string())


class ParquetTable:
    delimiter, first_row = "", 1

    def __init__(self, path: Path) -> None:
        import pyarrow.parquet

        self.file = pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=_BLOCK_BYTES)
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


def _codec(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Try utf-8, utf-16 or cp1252.") from None
