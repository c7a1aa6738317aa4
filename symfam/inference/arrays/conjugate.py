"""A conjugate prior for a family of arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.arrays.rules import substitute
from symfam.inference.arrays.conjugacy import ArrayConjugacy, array_sample, standard_array_prior
from symfam.inference.arrays.learners import ArrayBayesLearner
from symfam.inference.arrays.numbers import ArrayFormula, block_totals, with_sizes, zeros_like
from symfam.inference.conjugate import Conjugate
from symfam.inference.numbers import Formula, Values, as_floats, require_digits
from symfam.inference.priors import GivenConjugate, StandardConjugate


class _WithArrays(Conjugate):
    _proof, _learner = ArrayConjugacy, ArrayBayesLearner
    _sample_of = staticmethod(array_sample)

    @property
    def _single_update(self) -> dict[sp.Symbol, sp.Expr]:
        return {h: substitute(value, self._sample.one) for h, value in self._closed_update.items()}

    @property
    def _predictive(self) -> sp.Expr:
        return self._conjugacy.predictive

    def _code(self, outputs: Sequence[sp.Expr], floor: int = 0, moving: Sequence[sp.Symbol] = ()) -> Formula:
        return ArrayFormula(outputs, self.family, floor)

    def _complete(self, values: Values) -> Values:
        return super()._complete(with_sizes(values))

    def _totals_of(self, summary: Any, values: Values) -> Sequence[Any]:
        return block_totals(summary, zeros_like(self.totals, values))

    def _after(self, values: Values, totals: Sequence[Any]) -> Values:
        after = super()._after
        require_digits(lambda sums: map(after(values, sums).get, self._hyper.symbols), totals, 1e-7)
        return after(values, totals)

    def _log_evidence(self, values: Values, totals: Sequence[Any]) -> Any:
        self._after(values, totals)
        return super()._log_evidence(values, totals)

    def _predicted(self, values: Values, x: Sequence[Any]) -> Any:
        log_h = self.family.numeric().log_base_measure(*x, **self._family_constants(values))
        values = values | dict(
            zip(self._sample.derivation.factorization.support.symbols, map(as_floats, x), strict=True)
        )
        with np.errstate(all="ignore"):
            return np.where(log_h > -np.inf, np.real(self._predictive_code(values)[0]), log_h)[()]


class GivenArrayConjugate(_WithArrays, GivenConjugate):
    @property
    def _single_update(self) -> dict[sp.Symbol, sp.Expr]:
        return self._conjugacy.single_update


class StandardArrayConjugate(_WithArrays, StandardConjugate):
    _state = staticmethod(standard_array_prior)
