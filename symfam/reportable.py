"""The report methods that families, verdicts and the results of inference share."""

from __future__ import annotations

from os import PathLike
from typing import Any

from symfam.engine.run import TIMEOUT, limited

Folder = str | PathLike[str] | None


class Reportable:
    """Something that has a report. The report package is imported late, since most runs never need it."""

    timeout: float | None = TIMEOUT

    @property
    def _subject(self) -> Any:
        raise NotImplementedError

    def to_latex(self, *, fragment: bool = False, templates: Folder = None, **options: Any) -> str:
        """The report as a complete LaTeX document, or as a fragment to `\\input`."""
        return self._rendered("fragment" if fragment else "latex", templates, **options)

    def to_markdown(self, *, templates: Folder = None, **options: Any) -> str:
        """The report as Markdown with mathematics."""
        return self._rendered("markdown", templates, **options)

    def to_pdf(self, path: str | PathLike[str], *, templates: Folder = None, **options: Any) -> None:
        """Compile the report with `pdflatex`."""
        from symfam.report import write_pdf

        write_pdf(self.to_latex(templates=templates, **options), path)

    def _sections(self) -> list[Any]:
        """What the report has beyond that of the subject."""
        return []

    def _rendered(self, form: str, templates: Folder, extra: Any = (), **options: Any) -> str:
        from symfam.report import render

        def report() -> str:
            return render(self._subject, form, templates, extra=(*self._sections(), *extra), **options)

        return limited(report, self.timeout)

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        from symfam.report import notebook

        return {"text/plain": repr(self), **notebook(self._subject)}
