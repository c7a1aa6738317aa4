"""A family with a conjugate prior: the update, the evidence and the predictive density, as formulas and as numbers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.claims import caveats
from symfam.algebra.domains import Space
from symfam.algebra.matrix.domains import has_arrays
from symfam.algebra.steps import Statement
from symfam.constructions.derived import Derived, Publish
from symfam.constructions.restating import spellings
from symfam.engine.run import guarded
from symfam.errors import InputError, Undecided
from symfam.inference.compiled import CompiledFormula, formula_of
from symfam.inference.conjugate.conjugacy import Conjugacy, Sample
from symfam.inference.conjugate.learner import BayesLearner
from symfam.inference.conjugate.matrix_conjugacy import MatrixConjugacy
from symfam.inference.online.learner import Learner
from symfam.inference.reported import BuiltOn
from symfam.inference.summaries import is_flat, long_totals, totals_of
from symfam.inference.values import (
    ByName,
    Values,
    as_floats,
    batch_shape,
    is_long,
    keywords,
    observed,
    outcomes,
    per_observation,
    rank,
    require_values,
    selected,
    too_few_digits,
    values_of,
    with_sizes,
    zeros_like,
)

# The total of log h may cancel the rest of the evidence, so it is added before anything is rounded.
_LOG_H = sp.Dummy("log_h", real=True)
_NUMERICAL = "This prior's normalizer has no closed form"
# Up to this mean size of log h, a float total of it leaves the evidence ten digits.
_LARGE_BASE = 1e4


class Conjugate(BuiltOn):
    """A family and its prior. `hyper` is always a dict of the prior's parameters, and keywords are constants."""

    _prior: Derived
    _publish: Publish
    _conjugacy: Conjugacy
    _sample: Sample
    _hyper: Space
    _constants: Space
    _unproved: tuple[Statement, ...] = ()
    _aliases: Mapping[str, sp.Symbol] = {}
    _update: Mapping[sp.Symbol, sp.Expr] | None

    @property
    def _doubts(self) -> tuple[Statement, ...]:
        """The conjugacy rests on the family's B as well."""
        return tuple(dict.fromkeys((*self._family.derivation.unproved, *self._unproved)))

    @property
    def _algebra(self) -> type[Conjugacy]:
        return MatrixConjugacy if has_arrays(self._family.stated.space) else Conjugacy

    # Formulas.

    @cached_property
    def prior(self) -> Any:
        """A `Family` of the parameters. It is proper on its `parameter_space`, and `log_mass` gives its normalizer."""
        return self._publish(self._prior)

    @property
    def hyperparameters(self) -> tuple[sp.Symbol, ...]:
        return self._outgoing(self._hyper.symbols)

    @property
    def unproved(self) -> tuple[str, ...]:
        """What the conjugacy takes on numerical evidence. The family and the prior list their own."""
        return tuple(map(str, self._doubts))

    @property
    def count(self) -> sp.Symbol:
        """The symbol for the size of a sample."""
        return self._sample.count

    @property
    def totals(self) -> tuple[sp.Symbol, ...]:
        """The symbols for the sums of T over a sample."""
        return self._sample.totals

    @cached_property
    def update(self) -> dict[sp.Symbol, sp.Expr]:
        """Each hyperparameter after one observation."""
        return ByName(self._outgoing(tuple(guarded(lambda: self._single_update, self._family.timeout).items())))

    @property
    def sample_update(self) -> dict[sp.Symbol, sp.Expr]:
        """Each hyperparameter after a sample, in `count` and `totals`."""
        return ByName(self._outgoing(tuple(self._closed_update.items())))

    @property
    def evidence(self) -> sp.Expr:
        """The log-evidence of a sample, in `count` and `totals`, less the sum of log h over the observations."""
        return self._outgoing(self._conjugacy.log_normalizer_ratio)

    @property
    def predictive(self) -> sp.Expr:
        """The log-density of one observation, with the parameters integrated out."""
        return self._outgoing(self._predictive)

    @property
    def _closed_update(self) -> Mapping[sp.Symbol, sp.Expr]:
        if self._update is None:
            raise Undecided(
                "The prior's parameters have no closed form in its natural ones; posterior() solves for them."
            )
        return self._update

    @cached_property
    def _single_update(self) -> dict[sp.Symbol, sp.Expr]:
        return self._algebra.single_update(self._sample, self._closed_update, self._constants + self._hyper)

    @cached_property
    def _predictive(self) -> sp.Expr:
        return guarded(lambda: self._conjugacy.predictive, self._family.timeout)

    def _outgoing(self, value: Any) -> Any:
        return self._family.outgoing(value)

    # Numbers.

    def posterior(self, hyper: Mapping[Any, Any], /, *x: Any, weights: Any = None, **constants: Any) -> dict[Any, Any]:
        """The hyperparameters after these observations, under the keys of `hyper`."""
        *_, last = self._batches(self._values(hyper, constants), x, weights)
        after = self._after(*last)
        known = {**self._aliases, **spellings(self._hyper.symbols)}
        return {key: as_floats(after.get(known.get(str(key)), value)) for key, value in hyper.items()}

    def log_evidence(self, hyper: Mapping[Any, Any], /, *x: Any, weights: Any = None, **constants: Any) -> Any:
        """The log-density of all the observations together, with the parameters integrated out."""
        values = self._proper(self._values(hyper, constants))
        return sum(self._log_evidence(*batch) for batch in self._batches(values, x, weights, base=True))

    def predictive_logpdf(self, hyper: Mapping[Any, Any], /, *x: Any, **constants: Any) -> Any:
        """The log-density of each observation alone. For the next one after some data, pass their posterior."""
        return self._predicted(self._proper(self._values(hyper, constants)), observed(self._family, x))

    def learner(self, hyper: Mapping[Any, Any], /, **constants: Any) -> Learner:
        """An online learner that predicts with the posterior predictive density."""
        return BayesLearner(self, self._proper(self._values(hyper, constants)))

    def _values(self, hyper: Mapping[Any, Any], constants: Mapping[str, Any]) -> Values:
        """The hyperparameters and constants by symbol. The prior's own constants may be given among either."""
        own = [s for s in self._constants.symbols if s not in self._family.stated.constants.symbols]
        aliases = {key: s for key, s in self._aliases.items() if s in own or s in self._hyper.symbols}
        values = values_of(hyper, self._hyper.symbols, "hyperparameter", spellings(own) | aliases)
        needed = [symbol for symbol in self._constants.symbols if symbol not in values]
        aliases = {key: symbol for key, symbol in aliases.items() if symbol in own}
        values = with_sizes(values | values_of(constants, needed, "constant", aliases, complete=False))
        require_values(values, self._constants.symbols, "constant")
        return values

    def _proper(self, values: Values) -> Values:
        density = self._prior.stated
        by_name = {symbol.name: value for symbol, value in values.items()}
        try:
            self._prior.numeric().to_natural(
                *(by_name[s.name] for s in (density.parameters + density.constants).symbols)
            )
        except ValueError as error:
            raise InputError(f"These hyperparameters give no proper prior: {error}") from None
        return values

    @property
    def _closed_form(self) -> bool:
        return self._conjugacy.prior.closed_form

    @property
    def _in_formulas(self) -> bool:
        """Whether nothing is found numerically, so that totals with more digits than floats keep them."""
        return self._closed_form and self._update is not None

    def _family_constants(self, values: Values) -> dict[str, Any]:
        return keywords(values, self._sample.derivation.factorization.density.constants.symbols)

    def _batches(
        self, values: Values, x: Sequence[Any], weights: Any, base: bool = False
    ) -> Iterator[tuple[Values, Sequence[Any]]]:
        """The totals of each group of observations with equal constants, and the posterior of the groups before it."""
        density = self._family.stated
        shaped = any(map(rank, (*density.variables.symbols, *density.constants.symbols)))
        if shaped or not (varying := per_observation(values, density.constants.symbols, x)):
            yield values, self._totals(x, weights, values, base)
            return
        if tied := [c for c in varying if c in self._prior.stated.constants.symbols]:
            raise InputError(
                f"{tied[0]} must be one number, since the prior depends on it. Give a prior that does not."
            )
        columns = [a.ravel() for a in np.broadcast_arrays(*x, 1.0 if weights is None else weights)]
        groups: dict[tuple[float, ...], list[int]] = {}
        for row, key in enumerate(zip(*(values[c].ravel().tolist() for c in varying), strict=True)):
            groups.setdefault(key, []).append(row)
        if not groups:
            raise InputError(f"There are no data, and no value of {varying[0]}.")
        for key, rows in groups.items():
            *data, weight = (column[rows] for column in columns)
            values = values | dict(zip(varying, key, strict=True))
            totals = self._totals(data, weight, values, base)
            yield values, totals
            values = self._after(values, totals)
            if not self._in_formulas:
                values = {symbol: as_floats(value) for symbol, value in values.items()}

    def _totals(self, x: Sequence[Any], weights: Any, values: Values, base: bool) -> Sequence[Any]:
        """The count, the totals of T and the total of log h. With `base`, the last must keep its digits too."""
        summarize = self._publish(self._family).summarize  # It also takes Dask collections.
        summary = summarize(*observed(self._family, x), weights=weights, **self._family_constants(values))
        totals = totals_of(self._family, summary, zeros := zeros_like(self.totals, values))
        if base and self._closed_form and not is_flat(summary) and abs(totals[-1]) > _LARGE_BASE * totals[0]:
            support = self._sample.derivation.factorization.support.symbols
            if not any(hasattr(value, "__dask_graph__") for value in (*x, weights)):
                data = dict(zip(support, outcomes(self._family, x), strict=True))
                return long_totals(self._terms_code, values, data, weights, zeros)
        return totals

    def _with_totals(self, values: Values, totals: Sequence[Any]) -> Values:
        return values | dict(zip((self.count, *self.totals), totals, strict=False))

    def _after(self, values: Values, totals: Sequence[Any]) -> Values:
        if self._update is not None:
            after = self._update_code(self._with_totals(values, totals))
        else:
            after = (
                self._prior.numeric()
                .from_natural(self._natural(values, totals)[0], *self._prior_constants(values))
                .values()
            )
        return values | dict(zip(self._hyper.symbols, after, strict=True))

    def _log_evidence(self, values: Values, totals: Sequence[Any]) -> Any:
        if self._closed_form:
            [found] = self._evidence_code(self._with_totals(values, totals) | {_LOG_H: totals[-1]})
            found = as_floats(np.real(as_floats(found)))
            return found if is_long(totals[-1]) else _settled(found, "The total of log h is a float", totals[-1])
        log_h = as_floats(totals[-1])
        return _settled(as_floats(self._integrated(values, totals) + log_h), _NUMERICAL, log_h)

    def _predicted(self, values: Values, x: Sequence[Any]) -> Any:
        module, constants = self._family.numeric(), self._family_constants(values)
        log_h = module.log_base_measure(*x, **constants)
        values = values | dict(
            zip(self._sample.derivation.factorization.support.symbols, outcomes(self._family, x), strict=True)
        )
        if np.all(log_h > -np.inf):
            return self._on_support(values, log_h)[()]
        batch = np.broadcast_shapes(np.shape(log_h), *(batch_shape(*item) for item in values.items()))
        result = np.broadcast_to(log_h, batch).copy()
        if (inside := result > -np.inf).any():
            result[inside] = self._on_support(selected(values, batch, inside), result[inside])
        return result[()]

    def _on_support(self, values: Values, log_h: Any) -> Any:
        if self._closed_form:
            [found] = self._predictive_code(values)
            return np.broadcast_arrays(as_floats(found), log_h)[0] + 0.0
        found = np.asarray(log_h + self._integrated(values, [1.0, *self._statistic_code(values)]))
        return _settled(found, _NUMERICAL, log_h)

    def _integrated(self, values: Values, totals: Sequence[Any]) -> Any:
        """The ratio of the normalizers, where the prior's generated code finds them by quadrature."""
        (before, _), (after, offset) = (self._natural(values, t) for t in ([0.0] * len(totals), totals))
        A, constants = self._prior.numeric().log_partition, self._prior_constants(values)
        first, last = A(before, *constants), A(after, *constants)
        return _settled(offset + last - first, _NUMERICAL, first)

    def _natural(self, values: Values, totals: Sequence[Any]) -> tuple[Any, Any]:
        *natural, offset = map(as_floats, self._natural_code(self._with_totals(values, totals)))
        return np.stack(np.broadcast_arrays(*natural), axis=-1), offset

    def _prior_constants(self, values: Values) -> list[Any]:
        return [values[symbol] for symbol in self._prior.stated.constants.symbols]

    def _code(self, outputs: Sequence[sp.Expr], floor: int = 0, moving: Sequence[sp.Symbol] = ()) -> CompiledFormula:
        return formula_of(self._family, outputs, floor, moving)

    @cached_property
    def _update_code(self) -> CompiledFormula:
        return self._code([*self._closed_update.values()])

    @cached_property
    def _evidence_code(self) -> CompiledFormula:
        return self._code([self._conjugacy.log_normalizer_ratio + _LOG_H], floor=1)

    @cached_property
    def _predictive_code(self) -> CompiledFormula:
        return self._code([self._predictive], floor=1, moving=self._sample.derivation.factorization.support.symbols)

    @cached_property
    def _natural_code(self) -> CompiledFormula:
        return CompiledFormula([*self._conjugacy.natural, self._conjugacy.offset])

    @cached_property
    def _statistic_code(self) -> CompiledFormula:
        return self._code(self._sample.derivation.factorization.T)

    @cached_property
    def _terms_code(self) -> CompiledFormula:
        factored = self._sample.derivation.factorization
        return self._code([*factored.T, factored.log_h])

    def __repr__(self) -> str:
        moves = (f"  {h} -> {value}" for h, value in (self.update.items() if self._update else ()))
        doubts = (f"  {caveat}" for caveat in caveats(self._doubts))
        return "\n".join(
            [f"Conjugate prior over {', '.join(map(str, self._family.stated.parameters.symbols))}", *moves, *doubts]
        )


def _settled(total: Any, cause: str, term: Any) -> Any:
    """A sum, unless the rounding of this term of it leaves fewer than seven digits."""
    if np.any(np.spacing(np.abs(term)) > 1e-7 * np.maximum(np.abs(total), 1)):
        raise too_few_digits(cause)
    return total
