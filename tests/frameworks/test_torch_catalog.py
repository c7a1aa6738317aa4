"""The PyTorch module of every catalog entry, and of some other families, has the shared properties."""

import functools

import pytest
from scipy import special
from sweeping import IN_EVERY_BACK_END, is_scalar
from traced_properties import OTHERS, PROPERTIES, Case, Framework, the_derivatives_of_A_are_the_cumulants, values_agree

import symfam
from symfam.specs import catalog_names

pytestmark = pytest.mark.needs("torch")
SEEDS = {"kumaraswamy": 1}  # Its first member is like that of the last test.


@pytest.fixture(scope="module")
def case(catalog_family):
    return functools.cache(
        lambda name, *options: Case(symfam.derive(*OTHERS[name]) if name in OTHERS else catalog_family(name), *options)
    )


@pytest.mark.parametrize("holds", PROPERTIES, ids=lambda holds: holds.__name__)
@pytest.mark.parametrize("name", [*IN_EVERY_BACK_END, *OTHERS])
def test_property(case, name, holds):
    for single in (False, True):
        holds(case(name, SEEDS.get(name, 0)), Framework("torch"), single)


def test_a_rule_is_right_or_gives_nan(catalog_family):
    """Much of the mass, and at the smaller shape most of it, is nearer to 1 than any float."""
    found = catalog_family("kumaraswamy").numeric("torch").skewness(Framework("torch").array([0.1, 0.001]), a=2)
    first, second, third = (0.1 * special.beta(1 + order / 2, 0.1) for order in (1, 2, 3))
    assert found[0].item() == pytest.approx((third - 3 * first * second + 2 * first**3) / (second - first**2) ** 1.5)
    assert found[1].isnan()


@pytest.mark.parametrize("name", [*filter(is_scalar, catalog_names())])
def test_a_wider_range_in_float64(case, name):
    for seed in (2, 3):
        values_agree(case(name, seed, 2), Framework("torch"), only=["logpdf"])
        the_derivatives_of_A_are_the_cumulants(case(name, seed, 2), Framework("torch"))
