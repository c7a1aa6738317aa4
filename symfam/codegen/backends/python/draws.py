"""The steps of `_draws`, in every Python module: one for each link of the chain, given those before it and theta."""

from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from typing import Any

import sympy as sp

from symfam.codegen.array_draws import BATCH, RNG, drawn, is_tabulated, stem_of
from symfam.codegen.backends.python import layout
from symfam.codegen.draws import is_formula
from symfam.engine.partition import Moments, ScalarMoments
from symfam.records.derivation import Conditional, EntryLaw


def steps(chain: Sequence[Conditional]) -> Iterator[str]:
    """Code for each draw. The k-th is kept as `xk`."""
    for k, link in enumerate(chain, 1):
        given = [*(f"x{j}" for j in range(1, k)), "*theta"]
        if is_formula(link):
            yield f"_draw_{k}({layout.arguments('rng', 'shape', given)})"
        else:
            yield f"_LAW_{k}.draw(rng, shape, {layout.as_tuple(given) if k > 1 else 'theta'})"


def definitions(
    plan: Any,
    chain: Sequence[Conditional],
    known: Container[str] | None,
    law: Callable[[str, int, Sequence[sp.Symbol]], str],
    table: Callable[[str, Moments], str],
) -> Iterator[str]:
    """What the steps name.

    A back end defines the `law` of a link, from a name, the link's index and the symbols that it is given; and the
    `table` of a family of entries, from a name and that family.
    """
    for index, link in enumerate(chain):
        given = (*(earlier.variable for earlier in chain[:index]), *plan.theta)
        if not is_formula(link):
            yield law(f"_LAW_{index + 1}", index, given)
            continue
        yield plan.formula(f"_draw_{index + 1}", (RNG, BATCH, *given), partial(drawn, plan, link, known))
        if isinstance(link.law, EntryLaw) and is_tabulated(link, known):
            yield table(f"_{stem_of(plan, link).upper()}_LAW", ScalarMoments(link.law.derivation))
