"""The definitions of `symfam.runtime`, as text to paste, and the imports that they need."""

import ast
import builtins
import re
import symtable
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import resources

PACKAGE = "symfam.runtime"
_TRACED = ("arguments.dimensions", "linalg.elimination", "traced")
_PARTS = {
    "numpy": ("arguments", "precision", "linalg", "integrate", "sample", "normalize", "fit"),
    "jax": ("frameworks.on_jax", *_TRACED),
    "numpyro": ("frameworks.on_jax", *_TRACED, "frameworks.on_numpyro"),
    "torch": ("frameworks.on_torch", *_TRACED),
}
"""The folders and files from which each back end takes its helpers."""
_SELF_CONTAINED = ("precision", "integrate", "sample", "traced", "frameworks")
"""The folders whose classes only the module itself uses."""


@dataclass(frozen=True)
class Import:
    """`from module import name as alias`, or `import module as alias` where there is no name."""

    module: str
    name: str | None
    alias: str | None = None

    @property
    def bound(self) -> str:
        return self.alias or self.name or self.module.partition(".")[0]

    @property
    def clause(self) -> str:
        return (self.name or self.module) + (f" as {self.alias}" if self.alias else "")


@dataclass(frozen=True)
class Library:
    """`definitions` are in an order in which each file follows those that it imports.

    `methods` has, for some classes, the text of each method that a module needs only if it names it.
    """

    definitions: dict[str, str]
    imports: dict[str, Import]
    ambiguous: set[str]
    methods: dict[str, dict[str, str]]


@cache
def library(backend: str = "numpy") -> Library:
    files = {}
    for group, _, stem in (part.partition(".") for part in _PARTS[backend]):
        for path in sorted(resources.files(f"{PACKAGE}.{group}").iterdir(), key=lambda path: path.name):
            if path.name.endswith(f"{stem}.py"):
                files[f"{PACKAGE}.{group}.{path.name.removesuffix('.py')}"] = path.read_text(encoding="utf-8")
    found = Library({}, {}, set(), {})
    while files:
        _read(next(iter(files)), files, found)
    return found


def _read(stem: str, unread: dict[str, str], found: Library) -> None:
    source = unread.pop(stem)
    lines = source.splitlines()
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith(PACKAGE):
            if (other := node.module or "") in unread:
                _read(other, unread, found)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for entry in _imports(node):
                if found.imports.setdefault(entry.bound, entry) != entry:
                    found.ambiguous.add(entry.bound)
        elif name := defined_name(node):
            if name in found.definitions:
                found.ambiguous.add(name)
            found.definitions[name] = statement_text(node, lines)
            if isinstance(node, ast.ClassDef) and stem.split(".")[2] in _SELF_CONTAINED:
                found.methods[name] = _optional_methods(node, lines)


def _optional_methods(node: ast.ClassDef, lines: list[str]) -> dict[str, str]:
    """Not those that Python or a foreign base class may call, nor the first statement, which keeps the class whole."""
    if not all(isinstance(base, ast.Name) and base.id.startswith(("_", "NamedTuple")) for base in node.bases):
        return {}
    aliased = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
    methods = (part for part in node.body[1:] if isinstance(part, ast.FunctionDef) and not part.name.startswith("__"))
    return {method.name: statement_text(method, lines) for method in methods if method.name not in aliased}


def _imports(node: ast.Import | ast.ImportFrom) -> Iterator[Import]:
    for alias in node.names:
        if isinstance(node, ast.Import):
            yield Import(alias.name, None, alias.asname)
        else:
            yield Import(node.module or "", alias.name, alias.asname)


def defined_name(node: ast.stmt) -> str | None:
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return None


def statement_text(node: ast.stmt, lines: list[str]) -> str:
    """The statement with its decorators, and the comment that stands right above it."""
    start = min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))) - 1
    while start and lines[start - 1].startswith("#"):
        start -= 1
    return "\n".join(lines[start : node.end_lineno])


@lru_cache(maxsize=1 << 12)
def free_names(source: str) -> tuple[str, ...]:
    """The global names that this code reads and does not define."""
    top = symtable.symtable(source, "<generated>", "exec")
    defined = {symbol.get_name() for symbol in top.get_symbols() if symbol.is_assigned() or symbol.is_imported()}
    read = {name for name in _globals_read(top) if not name.startswith("__")}  # Those are the interpreter's own.
    return tuple(sorted(read - defined - set(vars(builtins))))


@lru_cache(maxsize=1 << 12)
def attribute_names(source: str) -> frozenset[str]:
    """Those after a dot, and any word in quotes, which `getattr` may be given."""
    return frozenset(re.findall(r'[."](\w+)', source))


def _globals_read(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from (symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global() and symbol.is_referenced())
    for child in scope.get_children():
        yield from _globals_read(child)


def import_block(imports: Iterable[Import], width: int) -> str:
    """Import statements in the order that isort and ruff keep."""
    groups: dict[tuple[bool, bool, str], set[Import]] = defaultdict(set)
    for entry in imports:
        third_party = entry.module.partition(".")[0] not in sys.stdlib_module_names
        groups[third_party, entry.name is not None, entry.module].add(entry)
    blocks: dict[bool, list[str]] = defaultdict(list)
    for (third_party, from_form, module), entries in sorted(groups.items()):
        clauses = sorted((entry.clause for entry in entries), key=_member_order)
        if not from_form:
            blocks[third_party] += [f"import {clause}" for clause in clauses]
        elif len(line := f"from {module} import {', '.join(clauses)}") <= width:
            blocks[third_party].append(line)
        else:
            blocks[third_party] += [f"from {module} import (", *(f"    {clause}," for clause in clauses), ")"]
    return "\n\n".join("\n".join(block) for block in blocks.values())


def _member_order(name: str) -> tuple[bool, bool, str]:
    return not (name.isupper() and len(name) > 1), not name[0].isupper(), name.lower()
