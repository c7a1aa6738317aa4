"""Whether a density is an exponential family, as users see it."""

from __future__ import annotations

from os import PathLike
from typing import Any

import sympy as sp

from symfam.algebra.claims import caveats
from symfam.engine import TIMEOUT, limited
from symfam.factoring.records import Classification, Kind

Folder = str | PathLike[str] | None


class Presented:
    """What has a report. The report package is imported late, since most runs never need it."""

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


class Verdict(Presented):
    """The answer of `symfam.check`."""

    def __init__(self, classification: Classification) -> None:
        self.classification = classification

    @property
    def _subject(self) -> Classification:
        return self.classification

    @property
    def kind(self) -> Kind:
        """One of "full", "curved", "support-varies", "not-exponential" and "undecided"."""
        return self.classification.kind

    @property
    def order(self) -> int | sp.Expr | None:
        """The dimension of a minimal representation, if there is one."""
        order = self.classification.order
        return order.xreplace(dict(self.classification.density.public)) if isinstance(order, sp.Expr) else order

    @property
    def reason(self) -> str:
        """The argument, with its witness."""
        return str(self.classification.reason)

    @property
    def proved(self) -> bool:
        """False where some claim rests on numerical evidence, or there is no verdict."""
        return not self.unproved and self.kind != "undecided"

    @property
    def unproved(self) -> tuple[str, ...]:
        """The claims that rest on numerical evidence."""
        return tuple(map(str, self.classification.unproved))

    @property
    def fix(self) -> list[tuple[str, ...]]:
        """The minimal proper sets of parameters which, held at generic values, leave an exponential family."""
        return [tuple(symbol.name for symbol in held) for held in self.classification.fix]

    @property
    def explanation(self) -> str:
        """The reason, and the way out if there is one."""
        ways = ", or ".join(" and ".join(held) for held in self.fix)
        return self.reason + (f" With {ways} held fixed as a constant, it is an exponential family." if ways else "")

    def __repr__(self) -> str:
        order = "" if self.order is None else f", order {self.order}"
        said = " ".join([self.explanation, *map(str, caveats(self.classification.unproved))])
        return f"<Verdict: {'full rank' if self.kind == 'full' else self.kind}{order}. {said}>"
