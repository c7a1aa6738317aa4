"""`fit` by an estimator that needs no A."""

from __future__ import annotations

from typing import Any

from symfam.adapters.chunks import OPTIONS, summarize
from symfam.errors import InputError
from symfam.inference.estimators.estimates import FitWithoutA, estimate, require_method, rule_of
from symfam.runtime.fit.components import _by_components


def fit_without_A(family: Any, method: Any, x: tuple[Any, ...], weights: Any, constants: dict[str, Any]) -> Any:
    require_method(method)
    if family._modelled.split.searched:
        raise InputError(f"method={method!r} is for exponential families, and this model has searched parameters.")
    own, record = family._names.own, family._record
    if incomplete := [name for name in OPTIONS[1:] if constants.pop(own(name), None) is not None]:
        raise InputError(f"{incomplete[0]}= needs a likelihood. Leave out method=, or fit the complete observations.")
    rule = rule_of(record, method)

    def fit(summary: Any, weights: Any) -> FitWithoutA:
        theta, loss = estimate(rule, record, summary, x[: len(family.variables)], weights)
        return FitWithoutA(summary, theta, loss, (family, x, {own("method"): method, "weights": weights, **constants}))

    return _by_components(fit, summarize(family, *x, weights=weights, **constants), weights)
