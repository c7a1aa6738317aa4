"""Reports for what is built on a family."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symfam.algebra.domains import Space
from symfam.family import Family
from symfam.reading.density import Density
from symfam.report import notebook_sections, render_sections
from symfam.report.document import Section
from symfam.verdict import Folder, Presented


class BuiltOn(Presented):
    """Its report is the family's, with its own section after the likelihood."""

    family: Family

    def section(self) -> Section:
        raise NotImplementedError

    @property
    def _subject(self) -> object:
        return self.family._subject

    def _sections(self) -> list[Section]:
        return [*self.family._history(), self.section()]

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        density = self.family.moments.derivation.factorization.density
        return {"text/plain": repr(self), **notebook_sections([self.section()], density)}


class Standalone(Presented):
    """Its report is its own section alone, in the notation of a density."""

    title: str
    _notation = Density(sp.S.One, Space(), Space(), Space())

    def section(self) -> Section:
        raise NotImplementedError

    def _rendered(self, form: str, templates: Folder, extra: Any = (), **options: Any) -> str:
        return render_sections(self.title, [self.section(), *extra], self._notation, form, templates)

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return {"text/plain": repr(self), **notebook_sections([self.section()], self._notation)}
