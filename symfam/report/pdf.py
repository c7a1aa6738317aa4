"""Compile a document with pdflatex."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from symfam.errors import SymfamError
from symfam.files import replacing

_SECONDS = 600
_NO_TEX = (
    "A PDF needs pdflatex, which is not on the PATH. Install TeX Live or MiKTeX (on Debian and Ubuntu: "
    "texlive-latex-recommended texlive-pictures texlive-fonts-recommended lmodern), or write a .tex or .md file."
)


def require_tex() -> str:
    """The path of pdflatex. Call this before long work whose end is a PDF."""
    if program := shutil.which("pdflatex"):
        return program
    raise SymfamError(_NO_TEX)


def write_pdf(latex: str, path: str | os.PathLike[str]) -> None:
    """A failure leaves a file that is already at `path` as it was."""
    program = require_tex()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "report.tex").write_text(latex, encoding="utf-8")
        log = _run(program, folder)
        # Contents and long tables settle on a later pass.
        for _ in range(2):
            if "Rerun" in log or "No file report.toc" in log:
                log = _run(program, folder)
        if not (folder / "report.pdf").exists():
            raise SymfamError("pdflatex wrote no pages: the document is empty.")
        with replacing(path) as target:
            shutil.copyfile(folder / "report.pdf", target)


def _run(program: str, folder: Path) -> str:
    command = [program, "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "report.tex"]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        raise SymfamError(f"pdflatex did not finish in {_SECONDS} seconds. Write a .tex file instead.") from None
    if done.returncode:
        lines = [line.removeprefix("! ") for line in done.stdout.splitlines() if line.startswith(("! ", "l."))]
        raise SymfamError(f"pdflatex failed: {' '.join(lines[:2])} Write a .tex file to see the source.")
    return done.stdout
