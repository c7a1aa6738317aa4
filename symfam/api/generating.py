"""The methods that give a family as code."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from symfam.constructions.derived import Derived
from symfam.errors import InputError
from symfam.reportable import Folder

_NEEDS = {"numpy": "NumPy", "jax": "JAX", "torch": "PyTorch", "numpyro": "NumPyro"}


class Generating:
    _record: Derived

    def to_numpy(
        self, only: Sequence[str] | str | None = None, *, templates: Folder = None, plain: bool = False
    ) -> str:
        """The source of a standalone NumPy module, or of just the named functions.

        A `plain` one has the closed forms alone, in float64, with no fallback to more digits.
        """
        return self._record.source("render_module", only, templates, plain)

    def to_jax(self, only: Sequence[str] | str | None = None, *, templates: Folder = None) -> str:
        """The source of a standalone JAX module, or of just the named functions."""
        return self._record.source("render_traced", "jax", only, templates)

    def to_torch(self, only: Sequence[str] | str | None = None, *, templates: Folder = None) -> str:
        """The source of a standalone PyTorch module, with a `Distribution` class; or of just the named parts."""
        return self._record.source("render_traced", "torch", only, templates)

    def to_stan(self, name: str = "family", program: bool = False, *, templates: Folder = None) -> str:
        """A Stan `functions` block for the distribution `name`; or a whole `program`, with flat priors."""
        return self._record.source("render_stan", name, program, templates)

    def numeric(self, backend: str = "numpy") -> ModuleType:
        """The module for "numpy", "jax", "torch" or "numpyro", imported."""
        if backend not in _NEEDS:
            raise InputError(f"There is no back end {backend!r} to import. Choose from: {', '.join(_NEEDS)}.")
        if not find_spec(backend):
            raise ImportError(f"This needs {_NEEDS[backend]}. Install it with: pip install 'symfam[{backend}]'")
        return self._record.numeric(backend)

    def to_numpyro(self) -> Any:
        """A NumPyro distribution class, to be called with the parameters and constants."""
        return self.numeric("numpyro").Distribution

    def to_scipy(self) -> Any:
        """A SciPy distribution, to be called with the parameters and constants as keywords."""
        from symfam.adapters.scipy import to_scipy

        return to_scipy(self)
