"""What a person who reviews a module may count on: its size, its header, and that it means what it says."""

import ast
import re
import shlex
import sys
from collections import Counter
from importlib.metadata import version

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import symfam
from symfam.cli import main
from symfam.codegen import load_module, loading
from symfam.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")
POSITIVE = "(0, oo)"


@pytest.fixture(scope="module")
def nakagami():
    density = "2 * m**m / (gamma(m) * w**m) * x**(2*m - 1) * exp(-m*x**2/w)"
    return symfam.derive(density, {"x": POSITIVE}, {"m": POSITIVE, "w": POSITIVE})


@pytest.mark.parametrize(
    ("options", "most"), [({"only": "mean"}, 100), ({"only": "logpdf"}, 600), ({"plain": True}, 350)]
)
def test_a_part_of_a_module_is_short(nakagami, catalog_family, options, most):
    for family in (nakagami, catalog_family("gamma")):
        assert len(family.to_numpy(**options).splitlines()) < most


@pytest.mark.parametrize("name", ["gamma", "conway-maxwell-poisson", "normal-wishart"])
def test_no_code_is_made_or_rebound_at_run_time(catalog_family, name):
    tree = ast.parse(catalog_family(name).to_numpy())
    used = {getattr(node, "id", getattr(node, "attr", None)) for node in ast.walk(tree)}
    assert not used & {"exec", "eval", "compile", "FunctionType", "__code__", "__globals__"}
    assert not any(isinstance(node, ast.Global) for node in ast.walk(tree))
    bound = Counter(node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef))
    bound.update(node.targets[0].id for node in tree.body if isinstance(node, ast.Assign))
    assert max(bound.values()) == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda: symfam.load("wishart").to_numpy(plain=True),
        lambda: symfam.derive("x**a * (1 - x)**n", {"x": "(0, 1)"}, "a", {"n": "1..oo"}, name="it's").to_numpy("mean"),
        lambda: symfam.derive("p**x * (1 - p)**(1 - x)", {"x": ["no", "yes"]}, {"p": "(0, 1)"}).to_numpy("pmf,mean"),
        lambda: symfam.derive("exp(-sum(t*x))", {"x": "(0, oo)^d"}, {"t": "(0, oo)^d"}).to_numpy("logpdf"),
        lambda: symfam.derive("exp(-a*x - b*y)", ["x > 0", "y > x"], ["a > 0", "b > 0"]).to_numpy("logpdf"),
    ],
)
def test_the_header_has_the_command_that_makes_the_module_again(make, capsys):
    source = make()
    *_, origin, command = ast.get_docstring(ast.parse(source)).splitlines()
    assert f"symfam {version('symfam')}" in origin
    assert main(shlex.split(command)[1:]) == 0
    assert capsys.readouterr().out == source


@pytest.mark.parametrize("name", ["gamma", "binomial", "normal-gamma", "multivariate-normal", "dirichlet"])
def test_a_plain_module_has_the_closed_forms_alone(catalog_family, name):
    source, full = catalog_family(name).to_numpy(plain=True), catalog_family(name).numeric()
    plain = load_module(source)
    assert "plain module" in plain.__doc__
    assert "mpmath" not in source
    assert not {"fit", "summarize", "sample"} & set(vars(plain))
    theta, c = {
        "gamma": ({"alpha": [2, 3], "beta": 1.5}, {}),
        "binomial": ({"p": 0.25}, {"n": 7}),
        "normal-gamma": (dict.fromkeys(full.mean.__code__.co_varnames, 2.5), {}),
        "multivariate-normal": ({"mu": [1, 2], "Sigma": [[2, 1], [1, 3]]}, {}),
        "dirichlet": ({"alpha": [[1, 2, 3], [4, 5, 6]]}, {}),
    }[name]
    drawn, eta = full.sample(**theta, **c, rng=0), full.to_natural(**theta, **c)
    x = drawn if isinstance(drawn, tuple) else (drawn,)
    calls = dict.fromkeys(("mean", "variance", "fisher", "to_natural"), ((), theta))
    calls |= dict.fromkeys(("log_partition", "mean_T", "cov_T"), ((eta,), {}))
    calls |= {"logpdf": (x, theta), "pdf": (x, theta), "logpdf_natural": ((*x, eta), {})}
    for function, (given, named) in calls.items():
        expected = getattr(full, function)(*given, **named, **c)
        assert_allclose(getattr(plain, function)(*given, **named, **c), expected, rtol=1e-12, atol=1e-13, strict=True)
    assert np.all(plain.logpdf(*(value * np.inf for value in x), **theta, **c) != 0)


def test_a_plain_module_lacks_what_has_no_closed_form(catalog_family):
    family = catalog_family("conway-maxwell-poisson")
    assert "logpdf" not in load_module(family.to_numpy(plain=True)).__all__
    with pytest.raises(InputError, match="no function 'fit'"):
        family.to_numpy("fit", plain=True)


@pytest.mark.parametrize("m", [1e-300, 0.3, 499.0, 501.0, 9999.0, 1e15, 1e300])
@pytest.mark.parametrize("w", [1e-310, 2.0, 1e300])
def test_a_small_module_keeps_its_digits(nakagami, m, w):
    small, x = load_module(nakagami.to_numpy("mean,logpdf")), w**0.5 * np.r_[1, 1 + 1e-8, [1e-170] * 9, 30]
    assert not hasattr(small, "_Ball")
    x = x[x > 0]
    with mpmath.workdps(700):
        a, b = mpmath.mpf(m), mpmath.mpf(w)
        mean = mpmath.exp(mpmath.loggamma(a + 0.5) - mpmath.loggamma(a)) * mpmath.sqrt(b / a)
        rest = mpmath.log(2) + a * mpmath.log(a / b) - mpmath.loggamma(a)
        logs = [float(rest + (2 * a - 1) * mpmath.log(point) - a * mpmath.mpf(point) ** 2 / b) for point in x]
    assert_allclose(small.mean(m, w), float(mean), rtol=1e-10)
    assert_allclose(small.logpdf(x, m, w), logs, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize(
    ("name", "theta", "law"),
    [
        ("gamma", (1e12, 3.0), stats.gamma(1e12, scale=1 / 3)),
        ("beta", (1e11, 3e11), stats.beta(1e11, 3e11)),
        ("inverse-gamma", (1e9, 2.0), stats.invgamma(1e9, scale=2)),
        ("chi-squared", (1e12,), stats.chi2(1e12)),
        ("chi", (1e10,), stats.chi(1e10)),
        ("poisson", (1e13,), stats.poisson(1e13)),
        ("binomial", (0.3, 1e12), stats.binom(10**12, 0.3)),
        ("binomial", (2e-12, 1e12), stats.binom(10**12, 2e-12)),
        ("negative-binomial", (0.4, 1e10), stats.nbinom(1e10, 0.4)),
    ],
)
def test_large_shapes_need_no_more_digits(catalog_family, monkeypatch, name, theta, law):
    module = catalog_family(name).numeric()
    x = np.r_[law.rvs(20, random_state=0), law.mean() / 2, law.mean() * 1.02, law.mean() * 0.995]
    x = np.round(x) if hasattr(law, "pmf") else x
    expected = module._Accurate(module._logpdf, floor=1)(x, *map(np.float64, theta))
    monkeypatch.delattr(module, "_Ball")
    assert_allclose(module.logpdf(x, *theta), expected, rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("bits", [10, 900])
def test_the_precision_of_the_program_is_neither_read_nor_set(catalog_family, monkeypatch, bits):
    normal, seen = catalog_family("normal").numeric(), set()
    with mpmath.workprec(bits):
        monkeypatch.setattr(normal, "_each", lambda v: seen.add(mpmath.mp.prec) or (v if type(v) is tuple else (v,)))
        divergence = normal.kl({"mu": 0, "sigma": 1}, {"mu": 0, "sigma": 1 + 2.0**-40})
        fit = normal.fit(1e12 + np.array([0.0, 1, 2]))
        assert (divergence, fit.parameters["sigma"]) == pytest.approx((2.0**-80, (2 / 3) ** 0.5), rel=1e-10, abs=0)
    assert seen == {bits}


def test_only_so_many_modules_stay_registered(monkeypatch):
    monkeypatch.setattr(loading, "_LOADED", type(loading._LOADED)())
    first, *others = (load_module(f"value = {k}") for k in range(loading._MOST_MODULES + 1))
    assert first.__name__ not in sys.modules
    assert first.value == 0
    assert all(sys.modules[module.__name__] is module for module in others)


def test_a_module_that_only_draws_carries_nothing_for_tails(nakagami):
    source = nakagami.to_numpy(only="sample")
    assert not {"def tail(", "def quantile(", "class _Wide("} & set(re.findall(r"(?:def|class) \w+\(", source))
    draws = (module.sample(2.0, 3.0, size=5, rng=1) for module in (load_module(source), nakagami.numeric()))
    assert_allclose(*draws, rtol=0)
