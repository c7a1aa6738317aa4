"""How a result of inference is reported: within its family's report, or on its own."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symfam.algebra.domains import Space
from symfam.constructions.derived import Derived
from symfam.records.density import Density
from symfam.report import notebook_sections, render_sections
from symfam.report.document import Section
from symfam.reportable import Folder, Reportable


class BuiltOn(Reportable):
    """A result whose report is its family's, with a section of its own after the likelihood."""

    _family: Derived

    def section(self) -> Section:
        raise NotImplementedError

    @property
    def _subject(self) -> object:
        return self._family.reported

    def _sections(self) -> list[Section]:
        return [*self._family.history, self.section()]

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        density = self._family.factorization.density
        return {"text/plain": repr(self), **notebook_sections([self.section()], density)}


class Standalone(Reportable):
    """A result whose report is its own section alone, in the notation of a density."""

    title: str
    _notation = Density(sp.S.One, Space(), Space(), Space())

    def section(self) -> Section:
        raise NotImplementedError

    def _rendered(self, form: str, templates: Folder, extra: Any = (), **options: Any) -> str:
        return render_sections(self.title, [self.section(), *extra], self._notation, form, templates)

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return {"text/plain": repr(self), **notebook_sections([self.section()], self._notation)}
