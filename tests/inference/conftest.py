"""Families from outside the catalog."""

import pytest

import symfam


@pytest.fixture(scope="session")
def lindley():
    return symfam.derive("theta**2/(1 + theta) * (1 + x) * exp(-theta*x)", {"x": "(0, oo)"}, {"theta": "(0, oo)"})


@pytest.fixture(scope="session")
def maxwell():
    return symfam.derive("x**2 * exp(-x**2/(2*a**2))", {"x": "(0, oo)"}, {"a": "(0, oo)"})


@pytest.fixture(scope="session")
def bell():
    """Its normalizer has no closed form."""
    return symfam.derive("q**(k**2)", {"k": "0..oo"}, {"q": "(0, 1)"})


@pytest.fixture(scope="session")
def precise_normal():
    density = "sqrt(tau/(2*pi)) * exp(-tau*(x - mu)**2/2)"
    return symfam.derive(density, {"x": "(-oo, oo)"}, {"mu": "(-oo, oo)", "tau": "(0, oo)"})
