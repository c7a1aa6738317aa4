"""Lines of generated Python, laid out as ruff would."""

import io
import re
import textwrap
import tokenize
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

WIDTH = 120
_STRING = r'"(?:\\.|[^"\\])*"'


def _escaped(content: str) -> str:
    printable = "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in content)
    return printable.replace("\\", "\\\\").replace('"', '\\"').strip()


def docstring(content: str, indent: int = 4) -> str:
    """A docstring that holds any text safely. Its first line is left for the caller to indent."""
    escaped = _escaped(content)
    if "\n" not in escaped and len(escaped) + indent + 6 <= WIDTH:
        return f'"""{escaped}"""'
    lines = []
    for paragraph in f'"""{escaped}'.split("\n"):
        hanging = " " * (len(paragraph) - len(paragraph.lstrip()))
        lines += textwrap.wrap(
            paragraph,
            WIDTH - indent - 3,
            subsequent_indent=hanging + hanging,
            break_long_words=False,
            break_on_hyphens=False,
        ) or [""]
    return textwrap.indent("\n".join([*lines, '"""']), " " * indent).lstrip()


def string(content: str) -> str:
    """A string literal in double quotes."""
    letters = (f"\\{c}" if c in '"\\' else c if c.isprintable() else ascii(c)[1:-1] for c in content)
    return f'"{"".join(letters)}"'


def bracketed(opening: str, items: Sequence[str], closing: str = "", brackets: str = "()") -> str:
    """`opening(items)closing` on one line if it fits, and otherwise an item to a line."""
    left, right = brackets[0], brackets[1]
    if len(line := f"{opening}{left}{', '.join(items)}{right}{closing}") <= WIDTH:
        return line
    indent = " " * (len(opening) - len(opening.lstrip()))
    return "\n".join([opening + left, *(f"{indent}    {item}," for item in items), indent + right + closing])


def wrapped(source: str) -> str:
    """The code with each long line broken at its last brackets, and each long string into several."""
    lines = source.split("\n")
    if all(len(line) <= WIDTH for line in lines):
        return source
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    prose = {
        row for token in tokens if token.start[0] != token.end[0] for row in range(token.start[0], token.end[0] + 1)
    }
    return "\n".join(line if row in prose else _broken(line) for row, line in enumerate(lines, 1))


def _broken(line: str) -> str:
    if len(line) <= WIDTH:
        return line
    indent, content = line[: len(line) - len(line.lstrip())], line.strip()
    if whole := re.fullmatch(rf"({_STRING})(,?)", content):
        room = WIDTH - len(indent) - 3
        pieces = re.findall(rf"(?:\\.|[^\\]){{1,{room - 10}}}(?: |$)|\S+ ?| ", whole[1][1:-1])
        return "\n".join(f'{indent}"{piece}"' for piece in pieces) + whole[2]
    # With strings blanked out, every bracket and comma that is left is one of the code's own.
    bare = re.sub(_STRING, lambda found: "_" * len(found[0]), line)
    depths = list(accumulate((letter in "([{") - (letter in ")]}") for letter in bare))
    for operator in (" | ", " & ") if content.endswith(",") and " = " not in bare else ():
        places = (found.start() for found in re.compile(re.escape(operator)).finditer(bare, len(indent)))
        if cuts := [place for place in places if not depths[place]]:
            parts = (line[start:stop].strip() for start, stop in pairwise([0, *cuts, len(line)]))
            return "\n".join(_broken(indent + part) for part in parts)
    closers = [index for index, letter in enumerate(bare) if letter in ")]}" and not depths[index]]
    if not closers or min(depths) < 0 or depths[-1]:
        return line
    # The last brackets, unless what stands before them is itself too long.
    opened = [(max((k + 1 for k in range(stop) if not depths[k]), default=0), stop) for stop in closers]
    start, stop = next((pair for pair in reversed(opened) if pair[0] < WIDTH), opened[-1])
    commas = [index for index in range(start, stop) if bare[index] == "," and depths[index] == 1]
    items = [item for a, b in pairwise([start, *commas, stop]) if (item := line[a + 1 : b].strip())]
    is_call = bare[start] == "(" and bare[start - 1] not in " (*"
    comma = "," * bool(commas or is_call or bare[start] == "{")
    return "\n".join(
        [line[: start + 1], *(_broken(f"{indent}    {item}{comma}") for item in items), _broken(indent + line[stop:])]
    )


def as_tuple(items: Sequence[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def flattened(*groups: str | Iterable[str]) -> list[str]:
    return [item for group in groups for item in ([group] if isinstance(group, str) else group)]


def arguments(*groups: str | Iterable[str]) -> str:
    return ", ".join(flattened(*groups))


def long_string(text: str, indent: int) -> str:
    """A string literal, in pieces on successive lines if it is long."""
    width = WIDTH - 30
    pieces = [string(text[start : start + width]) for start in range(0, len(text) or 1, width)]
    return f"\n{' ' * indent}".join(pieces)


def signature(positional: Sequence[str], either: Sequence[str] = (), keywords: Sequence[str] = ()) -> str:
    return arguments(positional, ["/"] * bool(positional), either, ["*"] * bool(keywords), keywords)


def header(content: str, command: str | None) -> str:
    """A module's docstring. The command stays on one line, so that it can be copied."""
    if command is None:
        return docstring(content, 0)
    start, line = docstring(content, 0).removesuffix('"""').rstrip(), f"    {_escaped(command).replace(chr(10), ' ')}"
    return f'{start}\n{line}\n"""' + ("  # noqa: E501" if len(line) > WIDTH else "")


def filled(opening: str, items: Sequence[str]) -> str:
    """A list, with as many items to a line as fit."""
    if len(line := f"{opening}[{', '.join(items)}]") <= WIDTH:
        return line
    lines = textwrap.wrap(", ".join(items) + ",", WIDTH, initial_indent="    ", subsequent_indent="    ")
    return "\n".join([f"{opening}[", *lines, "]  # fmt: skip"])
