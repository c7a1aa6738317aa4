"""What users call, and the objects that they get back."""

from symfam.api.calls import (
    check,
    check_density,
    derive,
    derive_density,
    from_statistics,
    load,
    maximum_entropy,
    mean_field,
    product,
)
from symfam.api.family import Family, migrate
from symfam.verdict import Verdict

__all__ = [
    "Family",
    "Verdict",
    "check",
    "check_density",
    "derive",
    "derive_density",
    "from_statistics",
    "load",
    "maximum_entropy",
    "mean_field",
    "migrate",
    "product",
]
