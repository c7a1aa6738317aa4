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
from symfam.api.comparing import compare
from symfam.api.family import Family, migrate
from symfam.api.models import Model, model
from symfam.verdict import Verdict

__all__ = [
    "Family",
    "Model",
    "Verdict",
    "check",
    "check_density",
    "compare",
    "derive",
    "derive_density",
    "from_statistics",
    "load",
    "maximum_entropy",
    "mean_field",
    "migrate",
    "model",
    "product",
]
