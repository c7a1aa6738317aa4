"""A text file as blocks of whole rows."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import pyarrow as pa

from symfam.errors import InputError

BYTE_ORDER_MARK = "\ufeff"
_BLOCK_CHARACTERS = 1 << 20


@contextmanager
def opened(path: Path, encoding: str) -> Iterator[TextIO]:
    """The text, decompressed, with every line end as a line feed."""
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding) as text:
            yield text
    except UnicodeError:
        raise wrong_encoding(encoding) from None
    except LookupError as fault:
        if type(fault) is not LookupError:
            raise
        raise InputError(f"There is no encoding {encoding!r}. Try utf-8, utf-16 or cp1252.") from None


def wrong_encoding(encoding: str) -> InputError:
    return InputError(f"It is not {encoding} text. Name its --encoding, such as cp1252 or utf-16, or save it as UTF-8.")


def squeezed(text: str) -> str:
    """Aligned columns with one space between them. PyArrow has no delimiter of varying width."""
    return re.sub("  +", " ", text).replace("\n ", "\n").replace(" \n", "\n").strip(" ")


def blocks(text: TextIO, delimiter: str, line: int = 1) -> Iterator[str]:
    """No block ends within quotes. PyArrow would take all that follows an unclosed quote for one cell."""
    ends = re.escape(delimiter) + r"\n"
    quoted = rf'(?<![^{ends}])"(?:[^"]++|"")*+"(?= *(?:[{ends}]|\Z))'
    sound = re.compile(rf'(?:[^"]++|{quoted}|(?<=[^{ends}])")*+')

    def more() -> str:
        lines = (text.read(_BLOCK_CHARACTERS) + text.readline()).removeprefix(BYTE_ORDER_MARK)
        return squeezed(lines) if delimiter == " " else lines

    def sound_until(block: str, start: int) -> int:
        match = sound.match(block, start) if '"' in block else None
        return match.end() if match else len(block)

    while block := more():
        end = sound_until(block, 0)
        while end < len(block):
            block += more()
            start, end = end, sound_until(block, end)
            if end == start:
                line += block.count("\n", 0, end)
                raise InputError(f"Line {line} opens a quote that is not closed at the end of a cell.")
        line += block.count("\n")
        yield block
