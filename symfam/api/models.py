"""A model, as users see it: any density, with what a family has apart from eta."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from types import ModuleType
from typing import Any

import sympy as sp

from symfam.algebra.claims import caveats
from symfam.algebra.matrix.domains import has_arrays
from symfam.api.family import Family, published
from symfam.api.stated import Stated, field
from symfam.constructions.model import Modelled, modelled
from symfam.engine.partition.distribution import FamilyLaw, law_of
from symfam.engine.partition.distribution.model_law import law_of_model
from symfam.engine.run import TIMEOUT
from symfam.errors import InputError
from symfam.reading import read
from symfam.reading.amending import estimating
from symfam.reading.public_symbols import membership
from symfam.reportable import Folder
from symfam.specs import is_spec, load_spec


def model(
    source: Any,
    variables: Any = None,
    parameters: Any = None,
    constants: Any = None,
    *,
    name: str | None = None,
    timeout: float | None = TIMEOUT,
) -> Model:
    """Any density as something to fit, whether or not it is an exponential family.

    The source is what `derive` or `load` takes, or a family. Beside a catalog name or a spec file, `parameters` names
    constants to estimate as well.
    """
    if isinstance(source, Stated):
        if any(given is not None for given in (variables, parameters, constants)):
            raise InputError("A family has its symbols already. To change their roles, give its formula.")
        return Model(source._modelled)
    if not (isinstance(source, PathLike) or (isinstance(source, str) and is_spec(source, variables is not None))):
        return Model(modelled(lambda: read(source, variables, parameters, constants, name=name), timeout))
    if variables is not None or constants is not None:
        raise InputError(f"{source} declares its own symbols. Beside it, give only the `parameters` to estimate.")
    spec = load_spec(source) | ({"name": name} if name else {})
    return Model(modelled(lambda: read(**(spec if parameters is None else estimating(spec, parameters))), timeout))


class Model(Stated):
    """What `symfam.model` found. `family` is the exponential part, in which the `searched` parameters are constants."""

    _record: Modelled

    mean = field("E[X].", lambda m: m._moments.mean)
    variance = field("Var[X], or the covariance matrix of several variables.", lambda m: m._moments.variance)
    entropy = field("The entropy in nats.", lambda m: m._split.moments.entropy)

    def __init__(self, record: Modelled) -> None:
        self._record, self._split, self._density = record, record.split, record.split.density
        self._part, self._derivation = record.part, record.split.moments.derivation

    @property
    def searched(self) -> tuple[str, ...]:
        """The names of the parameters outside the exponential part."""
        return tuple(symbol.name for symbol in self._split.searched)

    @cached_property
    def family(self) -> Family | None:
        return published(self._part) if self._derivation.factorization.order else None

    @property
    def support(self) -> sp.Basic:
        return membership(self._split.support, self._density)

    @property
    def parameter_space(self) -> sp.Basic:
        """The parameters, among those declared, that give a member."""
        return membership(self._split.parameters, self._density)

    @cached_property
    def fisher(self) -> Any:
        """The Fisher information about all the parameters."""
        return self._whole.fisher if self._whole else self._part.worked_out(lambda: self._law.fisher)

    def fit(self, *x: Any, weights: Any = None, **options: Any) -> Any:
        """The maximum-likelihood member. The arguments are those of `Family.fit`."""
        if self._whole:
            return self._whole.fit(*x, weights=weights, **options)
        return self._fit_rows(x, weights, options)

    def to_numpy(self, only: Sequence[str] | str | None = None, *, templates: Folder = None) -> str:
        """The source of a standalone NumPy module, or of just the named functions."""
        if self._whole and has_arrays(self._density.space):
            return self._whole.to_numpy(only, templates=templates)
        return self._record.source(only, templates)

    def numeric(self) -> ModuleType:
        """That module, imported."""
        return self._part.numeric() if has_arrays(self._density.space) else self._record.numeric()

    def __repr__(self) -> str:
        factored, title = self._derivation.factorization, f"Model {self.name}" if self.name else "Model"
        solved = ", ".join(symbol.name for symbol in factored.density.parameters.symbols)
        lines = [f"f {'=' if self.normalized else 'is proportional to'} {self.density}"]
        lines += [f"searched: {', '.join(self.searched)}"] if self.searched else []
        lines += [f"solved from the sums of T = {self.family.T}: {solved}"] if self.family else []
        return title + "".join(f"\n  {line}" for line in (*lines, *caveats(self._derivation.unproved)))

    @property
    def _whole(self) -> Family | None:
        return None if self.searched else self.family

    @property
    def _modelled(self) -> Modelled:
        return self._record

    @property
    def _subject(self) -> Any:
        return self._whole._subject if self._whole else self._split

    def _sections(self) -> list[Any]:
        return self._whole._sections() if self._whole else []

    def _divergence(self, other: Mapping[sp.Symbol, sp.Symbol]) -> sp.Expr:
        return self._moments.kl(other)

    @property
    def _moments(self) -> Any:
        return self._law if self.searched else self._split.moments

    @cached_property
    def _scalar_law(self) -> FamilyLaw:
        return law_of_model(self._split) if self.searched else law_of(self._split.moments)
