"""JAX runs the same formulas as PyTorch, and compiles slowly. So all of a module is tried for only a few families."""

import pytest
from sweeping import IN_EVERY_BACK_END
from traced_properties import (
    PROPERTIES,
    Case,
    Framework,
    draws_have_the_right_statistics,
    the_derivatives_of_A_are_the_cumulants,
    values_agree,
)

pytestmark = pytest.mark.needs("jax")


@pytest.mark.parametrize("name", IN_EVERY_BACK_END)
def test_the_density_and_the_derivatives_of_A(catalog_family, name):
    case, jax = Case(catalog_family(name)), Framework("jax")
    with jax.library.enable_x64(False):
        values_agree(case, jax, single=True, only=["logpdf"])
    the_derivatives_of_A_are_the_cumulants(case, jax)


@pytest.mark.parametrize("holds", PROPERTIES, ids=lambda holds: holds.__name__)
@pytest.mark.parametrize("name", ["gamma", "multivariate-normal", "dirichlet"])
def test_property(catalog_family, name, holds):
    holds(Case(catalog_family(name)), Framework("jax"))


def test_sums_and_tables(catalog_family):
    case, jax = Case(catalog_family("conway-maxwell-poisson")), Framework("jax")
    values_agree(case, jax, only=["variance", "kl", "from_mean"])
    draws_have_the_right_statistics(case, jax)
