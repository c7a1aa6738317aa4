"""Fixtures and markers for the whole suite."""

import functools
import gc
import os
import shutil
from importlib.util import find_spec

import pytest
from hypothesis import settings

import symfam
from symfam.algebra.evaluate.precision import precisely

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# The caches of a long run make each full collection slow, and hold little garbage.
gc.set_threshold(200_000, 50, 1000)
# Each compiled function runs once or twice, so its machine code need not be optimized. Rewrites of the graph stay on.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")


def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_tex") and not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed, so no report can be compiled")
    for mark in item.iter_markers("needs"):
        for name in mark.args:
            if not find_spec(name):
                pytest.skip(f"{name} is not installed")
            if name == "cmdstanpy" and "CMDSTAN" not in os.environ:
                pytest.skip("CMDSTAN does not name the folder of CmdStan")


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if pyfuncitem.get_closest_marker("in_balls"):
        pyfuncitem.obj = precisely(pyfuncitem.obj)


@pytest.fixture(scope="session")
def catalog_family():
    """`catalog_family(name)` is the entry's `Family`, derived once in a run."""
    return functools.cache(lambda name: symfam.load(name))
