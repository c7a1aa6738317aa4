"""The examples in the README and the manual run as they are written."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from symfam.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [page for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))) if page.exists()]
BLOCK = re.compile(r"^```(python|console|toml|csv)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


def example(page):
    """A page is skipped without TeX only if it compiles something, and without a framework only if it names that."""
    compiles = any(re.search(r"(-o |pdf\(.*)\S*\.pdf", text) for _, text in blocks(page))
    needs = pytest.mark.needs(*re.findall(r"^import (jax|torch|numpyro|cmdstanpy)\b", page.read_text("utf-8"), re.M))
    return pytest.param(page, id=page.name, marks=[needs, *[pytest.mark.needs_tex] * compiles])


def run_console(text, capsys):
    """A command succeeds, unless it ends in a comment such as `# exit status 1`. Output below it must be printed."""
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text.replace("\\\n", " "), re.MULTILINE):
        words = shlex.split(command, comments=True)
        if Path(words[0]).name != "symfam":
            continue
        stated = re.search(r"# exit status (\d)", command)
        capsys.readouterr()
        status = main(words[1:])
        printed = " ".join("".join(capsys.readouterr()).split())
        assert status == (int(stated[1]) if stated else 0), f"{command}\n{printed}"
        for line in shown.splitlines():
            assert line.strip() == "..." or " ".join(line.split()) in printed, f"{command}\n{printed}"


@pytest.mark.parametrize("page", [example(page) for page in PAGES if blocks(page)])
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    """Blocks share a folder and a namespace. A TOML or CSV block that opens with `# NAME` is saved as that file."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    namespace = {"__name__": "example"}
    for language, text in blocks(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "console":
            run_console(text, capsys)
        elif name := re.match(r"# (\S+\.\w+)\n", text):
            Path(name[1]).write_text(text[name.end() :], encoding="utf-8")
    for module in tmp_path.glob("*.py"):
        sys.modules.pop(module.stem, None)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
