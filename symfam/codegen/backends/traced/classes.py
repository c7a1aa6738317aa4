"""The distribution class of PyTorch or NumPyro, whose constraints have the same names in both."""

from typing import Any

import sympy as sp

from symfam.algebra.domains import Finite, Integers, Reals
from symfam.algebra.matrix.domains import Entrywise, PositiveDefinite, Simplex
from symfam.codegen.backends.python.assembly import ModuleSection
from symfam.codegen.backends.traced.plan import TracedPlan
from symfam.codegen.form.arrays import rank
from symfam.identifiers import identifier

# A parameter with one of these names is kept under another.
_ATTRIBUTES = (
    *("mean", "mode", "variance", "stddev", "entropy", "support", "sample", "rsample", "expand", "cdf", "icdf", "mask"),
    *("shape", "batch_shape", "event_shape", "event_dim", "log_prob", "arg_constraints", "has_rsample", "perplexity"),
)


def _constraint(domain: Any, symbol: sp.Symbol, names: dict[sp.Symbol, str]) -> str | None:
    """Code for a stock constraint, if one states the domain. Its ends may be the symbols that have `names`."""
    if isinstance(domain, Entrywise):
        entry = _constraint(domain.entry, symbol, {})
        return entry and f"constraints.independent({entry}, {rank(symbol)})"
    if isinstance(domain, Simplex | PositiveDefinite) and symbol.is_real:
        whole = "constraints.simplex" if isinstance(domain, Simplex) else "constraints.positive_definite"
        return f"constraints.independent({whole}, 1)" if isinstance(domain, Simplex) and rank(symbol) == 2 else whole
    if isinstance(domain, Finite) and list(domain.values) == list(range(len(domain.values))):
        domain = Integers(sp.S.Zero, sp.S(len(domain.values) - 1))
    if not isinstance(domain, Reals | Integers) or not all(end.is_number or end in names for end in domain.bounds):
        return None
    (lower, upper), (no_lower, no_upper) = (
        [f"self.{names[end]}" if end in names else str(end if end.is_Integer else float(end)) for end in domain.bounds],
        [end.is_infinite for end in domain.bounds],
    )
    if isinstance(domain, Integers):
        bounded = f"constraints.integer_interval({lower}, {'math.inf' if no_upper else upper})"
        return None if no_lower else "constraints.nonnegative_integer" if no_upper and lower == "0" else bounded
    if no_lower:
        return "constraints.real" if no_upper else f"constraints.less_than({upper})"
    above = f"constraints.greater_than{'' if domain.lower_open else '_eq'}({lower})"
    return (
        {"constraints.greater_than(0)": "constraints.positive"}.get(above, above)
        if no_upper
        else f"constraints.interval({lower}, {upper})"
    )


def _context(plan: TracedPlan) -> dict[str, Any]:
    kept = {symbol: identifier(plan.names.of[symbol], _ATTRIBUTES) for symbol in plan.theta}
    space, support = plan.with_limits(plan.parameter_space), plan.with_limits(plan.factorization.support)
    stated = {
        kept[symbol]: (None if space.condition.has(symbol) else _constraint(space[symbol], symbol, {}))
        or f"constraints.dependent(event_dim={rank(symbol)})"
        for symbol in plan.theta
        if symbol not in plan.sizes
    }
    (x, domain), *others = support.entries
    alone = not others and support.condition is sp.true
    return {
        "kept": list(kept.values()),
        "sizes": [kept[symbol] for symbol in plan.sizes],
        "stated": stated,
        "boxed": not any("dependent(event_dim" in text for text in stated.values()),
        "support": _constraint(domain, x, kept) if alone else None,
        "event_rank": 1 if others else rank(x),
        "continuous": not any(domain.discrete for _, domain in support.entries),
    }


SECTIONS = (
    ModuleSection("Distribution", "traced/distribution.py.jinja", _context, lambda plan: plan.backend != "jax"),
)
