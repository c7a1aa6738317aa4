"""The methods that give a family as code."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType
from typing import Any

from symfam.constructions.derived import Derived
from symfam.reportable import Folder


class Generating:
    _record: Derived

    def to_numpy(
        self, only: Sequence[str] | str | None = None, *, templates: Folder = None, plain: bool = False
    ) -> str:
        """The source of a standalone NumPy module, or of just the named functions.

        A `plain` one has the closed forms alone, in float64, with no fallback to more digits.
        """
        return self._record.source(only, templates, plain)

    def numeric(self) -> ModuleType:
        """The module of `to_numpy`, imported."""
        return self._record.numeric()

    def to_scipy(self) -> Any:
        """A SciPy distribution, to be called with the parameters and constants as keywords."""
        from symfam.adapters.scipy import to_scipy

        return to_scipy(self)
