"""What NumPyro adds to JAX."""

from collections.abc import Callable
from typing import Any

from numpyro import distributions

constraints = distributions.constraints
_register_kl = distributions.kl_divergence.register


class _Where(distributions.constraints.Constraint):
    """A support that no stock constraint states."""

    def __init__(self, holds: Callable[[Any], Any], is_discrete: bool, event_dim: int) -> None:
        self.holds, self.is_discrete, self.event_dim = holds, is_discrete, event_dim

    def __call__(self, value: Any) -> Any:
        return self.holds(value)

    def tree_flatten(self) -> Any:
        return (), ((), vars(self))
