"""Putting a module together: the sections that are asked for, then all that they name, and nothing else."""

import ast
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2

from symfam.codegen.backends.python import layout
from symfam.codegen.backends.python.library import (
    attribute_names,
    defined_name,
    free_names,
    import_block,
    library,
    statement_text,
)
from symfam.errors import InputError
from symfam.suggestions import did_you_mean
from symfam.templating import Folder, environment

# Tables with a row for each function, of which a module keeps those for the functions that it has.
_BY_FUNCTION = ("_DOUBLE_FORMS", "_PAST_RANGE")


@dataclass(frozen=True)
class ModuleSection:
    """The code that defines one top-level name, and those in `also`. It is public unless that starts with `_`.

    It comes from `source(plan)`, or else from a template, by default the one named after it, which is given `plan`,
    `names`, its `name` and `context(plan)`. Of several sections with one name, the first that `applies` counts.
    """

    name: str
    template: str | None = None
    context: Callable[[Any], Mapping[str, Any]] | None = None
    applies: Callable[[Any], bool] | None = None
    also: tuple[str, ...] = ()
    source: Callable[[Any], str] | None = None


def assemble(
    sections: Sequence[ModuleSection],
    plan: Any,
    docstring: str,
    only: Sequence[str] | None = None,
    templates: Folder = None,
    command: str | None = None,
    backend: str = "numpy",
) -> str:
    """The source of a module with the public sections, or just those in `only`. A `command` ends its docstring."""
    try:
        return _Assembly(sections, plan, templates, backend).module(layout.header(docstring, command), only)
    except (jinja2.TemplateError, SyntaxError) as error:
        if templates is None:
            raise
        raise InputError(f"A template in {str(templates)!r} does not give valid Python: {error}") from error


class _Assembly:
    def __init__(self, sections: Sequence[ModuleSection], plan: Any, templates: Folder, backend: str) -> None:
        self.library = library(backend)
        self.sections, self.plan, self.overridden = sections, plan, templates is not None
        self.environment = environment(templates)
        self.environment.filters.update(docstring=layout.docstring, literal=layout.string)
        self.texts: dict[ModuleSection, str] = {}
        self.seen: set[str] = set()
        self.attributes: set[str] = set()
        self.unused: dict[tuple[str, str], str] = {}

    def module(self, docstring: str, only: Sequence[str] | None) -> str:
        public = self._chosen(only)
        for name in public:
            self._need(name)
        found, count = self.library, 0
        while count < (count := len(self.seen) + len(self.attributes)):  # A method or a row may name further ones.
            while named := [key for key in self.unused if key[1] in self.attributes]:
                self._read(textwrap.dedent(self.unused.pop(named[0])))
            texts = found.definitions | {name: self._pruned(name) for name in _BY_FUNCTION if name in self.seen}
        helpers = [self._trimmed(name, source) for name, source in texts.items() if name in self.seen]
        definitions, assignments = self._statements()
        imports = [entry for name, entry in found.imports.items() if name in self.seen and not self._section(name)]
        return self._render(
            "numpy/module.py.jinja",
            docstring=docstring,
            imports=import_block(imports, layout.WIDTH),
            exports=layout.filled("__all__ = ", [*map(layout.string, sorted(public))]),
            functions=(functions := _joined(definitions)),
            short_names=re.search(r"^(def \w+\(|def .*, | +)[lIO][,)]", functions, re.MULTILINE),
            helpers=_joined(helpers),
            assignments=_joined(assignments),
        )

    def _chosen(self, only: Sequence[str] | None) -> list[str]:
        names = dict.fromkeys(section.name for section in self.sections if not section.name.startswith("_"))
        if only is None:
            return [name for name in names if self._section(name)]
        for name in only or [""]:
            if name not in names or not self._section(name):
                known = [name for name in names if self._section(name)]
                raise InputError(
                    f"This family's module has no function {name!r}.{did_you_mean(name, known)} "
                    f"It has: {', '.join(known)}."
                )
        return list(only)

    def _section(self, name: str) -> ModuleSection | None:
        named = (section for section in self.sections if name == section.name or name in section.also)
        return next((section for section in named if section.applies is None or section.applies(self.plan)), None)

    def _need(self, name: str) -> None:
        if name in self.seen:
            return
        self.seen.add(name)
        found = self.library
        section = self._section(name)
        if name in found.ambiguous or (section and name in found.definitions):
            raise RuntimeError(f"{name} has two definitions.")
        if section:
            source = self.texts[section] = self.texts.get(section) or self._source(section)
        elif name in found.definitions or name in found.imports:
            self.unused |= {(name, method): text for method, text in found.methods.get(name, {}).items()}
            source = "" if name in _BY_FUNCTION else self._trimmed(name, found.definitions.get(name, ""))
        else:
            raise (InputError if self.overridden else RuntimeError)(f"A template names {name}, which nothing defines.")
        self._read(source)

    def _read(self, source: str) -> None:
        self.attributes |= attribute_names(source)
        for other in free_names(source):
            self._need(other)

    def _trimmed(self, name: str, source: str) -> str:
        """A class without the methods that nothing names."""
        for method in self.library.methods.get(name, ()):
            source = source.replace(f"\n\n{self.unused[name, method]}", "") if (name, method) in self.unused else source
        return source

    def _pruned(self, table: str) -> str:
        definitions = self.library.definitions
        used = {
            key for other in self.seen for key in re.findall(r"= _Function\(\s*([\w.]+),", definitions.get(other, ""))
        }
        lines = definitions[table].split("\n")
        source = "\n".join(line for line in lines if not line.startswith(" ") or line.split(":")[0].strip() in used)
        self._read(source)
        return source

    def _source(self, section: ModuleSection) -> str:
        if section.source:
            return layout.wrapped(section.source(self.plan))
        template = section.template or f"numpy/{section.name.lstrip('_')}.py.jinja"
        context = {"name": section.name, **(section.context(self.plan) if section.context else {})}
        return layout.wrapped(self._render(template, **context))

    def _render(self, template: str, **context: Any) -> str:
        tools = {"signature": layout.signature, "call": layout.arguments, "as_tuple": layout.as_tuple}
        return self.environment.get_template(template).render(plan=self.plan, names=self.plan.names, **tools, **context)

    def _statements(self) -> tuple[list[str], list[str]]:
        """The sections' functions, and what runs on import: that must follow the helpers."""
        functions: list[str] = []
        others: list[str] = []
        for source in (self.texts[section] for section in self.sections if section in self.texts):
            lines = source.split("\n")
            for node in ast.parse(source).body:
                waits = not isinstance(node, ast.FunctionDef) or any(
                    isinstance(part, ast.Name) and part.id.startswith("_")
                    for head in (*node.decorator_list, node.args, node.returns or node.args)
                    for part in ast.walk(head)
                )
                (others if waits else functions).append(statement_text(node, lines))
        return functions, _in_running_order(others)


def _in_running_order(statements: Sequence[str]) -> list[str]:
    """Each statement after those that bind a name which it reads, and otherwise as they came."""
    by_name = {defined_name(ast.parse(statement).body[0]) or statement: statement for statement in statements}
    placed: dict[str, str] = {}

    def place(name: str) -> None:
        if statement := by_name.pop(name, None):
            for other in free_names(statement):
                place(other)
            placed[name] = statement

    for name in list(by_name):
        place(name)
    return list(placed.values())


def _joined(statements: Sequence[str]) -> str:
    """Two blank lines around each function and class, and none between assignments."""
    result, was_block = "", False
    for statement in statements:
        first = next(line for line in statement.split("\n") if not line.startswith("#"))
        is_block = first.startswith(("def ", "class ", "@"))
        result += ("\n\n\n" if is_block or was_block else "\n") * bool(result) + statement
        was_block = is_block
    return result
