"""The PyTorch module of every catalog entry, and of some other families, has the shared properties."""

import functools

import pytest
from traced_properties import OTHERS, PROPERTIES, Case, Framework

import symfam
from symfam.specs import catalog_names

pytestmark = pytest.mark.needs("torch")


@pytest.fixture(scope="module")
def case(catalog_family):
    return functools.cache(
        lambda name, *options: Case(symfam.derive(*OTHERS[name]) if name in OTHERS else catalog_family(name), *options)
    )


@pytest.mark.parametrize("holds", PROPERTIES, ids=lambda holds: holds.__name__)
@pytest.mark.parametrize("name", [*catalog_names(), *OTHERS])
def test_property(case, name, holds):
    for single in (False, True):
        holds(case(name), Framework("torch"), single)
