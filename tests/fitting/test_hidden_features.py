"""Generated quadrature, sums and tables on kernels that hide a feature."""

from types import SimpleNamespace

import numpy as np
import pytest
import sympy as sp
from hidden_features import COUNTS, KINDS, MASSES, POSITIVE, K, X, hidden, indicator
from scipy import special, stats

import symfam
from symfam.algebra.domains import Space
from symfam.codegen.backends.numpy.plan import Writer
from symfam.codegen.backends.numpy.sections.integrals import kernel_source
from symfam.codegen.backends.python.assembly import ModuleSection, assemble
from symfam.codegen.form.formulas import Translator

PROBES = """
def moments(*c):
    shift, log_mass, mean, _ = _expectations(_TRIED_KERNEL, lambda _, x, *c: (x,), 1, c)
    return np.exp(shift + log_mass), mean[..., 0]


def tail(x, upper, *c):
    with np.errstate(all="ignore"):
        return _Tabulated(_TRIED_KERNEL).tail(np.asarray(x, float), upper, c)
"""


def generated(log_kernel, space, constants=()):
    """The quadrature of a kernel as it is given, whatever the derivation would make of it."""
    source = kernel_source(Writer(Translator(space.symbols)), "tried", log_kernel, space, tuple(constants))
    sections = [
        ModuleSection("moments", source=lambda _: PROBES),
        ModuleSection("_TRIED_KERNEL", source=lambda _: source),
    ]
    names = {}
    exec(assemble(sections, SimpleNamespace(names=None), "A kernel."), names)
    return SimpleNamespace(moments=names["moments"], tail=names["tail"], source=source)


@pytest.mark.parametrize("seed", [2, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_a_hidden_feature_is_in_the_mass_the_mean_and_the_table(kind, seed):
    case = hidden(kind, seed)
    code = generated(case.log_kernel, Space(((case.x, case.domain),)), case.constants)
    values = [np.float64(value) for value in case.constants.values()]
    assert code.moments(*values) == pytest.approx((case.mass, case.mean), rel=1e-9)
    assert code.tail([case.point], False, *values) == pytest.approx([case.below], rel=1e-9)


@pytest.mark.parametrize("name", MASSES)
def test_mass(name):
    log_kernel, space, expected = MASSES[name]
    assert generated(log_kernel, space).moments()[0] == pytest.approx(float(expected()), rel=1e-9)


@pytest.mark.parametrize(
    ("log_kernel", "space"),
    [
        (-K / 10**9 + sp.cos(K), COUNTS),
        (-sp.log(K + 1) * 1.1 + indicator(sp.Eq(sp.Mod(K, 7), 0)), COUNTS),
        (-X + sp.sin(10**9 * X**2), POSITIVE),
        (-X / 10**6 + 30 * indicator(abs(X - 10**6) < sp.Rational(1, 10**6)), POSITIVE),
    ],
)
def test_what_cannot_be_resolved_is_refused(log_kernel, space):
    with pytest.raises(ArithmeticError, match="did not converge"):
        generated(log_kernel, space).moments()


def test_a_tail_beyond_the_table_is_refused():
    code = generated(-4 * sp.log(K + 1) + indicator(sp.Eq(sp.Mod(K, 2), 1)), COUNTS)
    mass = special.zeta(4) * (1 + np.expm1(1) / 16)
    assert code.tail([0], False) == pytest.approx([1 / mass], rel=1e-9)
    with pytest.raises(ArithmeticError, match="beyond more steps"):
        code.tail([1e7], True)


def test_each_row_has_its_own_features():
    m = sp.Symbol("m", integer=True, positive=True)
    code = generated(-K / 10**5 + 9 * indicator(sp.Eq(sp.Mod(K, m), 1)), COUNTS, [m])
    periods = np.array([2.0, 50, 999, 12345, 10**6])
    expected = -1 / np.expm1(-1e-5) - np.expm1(9) * np.exp(-1e-5) / np.expm1(-periods / 1e5)
    assert code.moments(periods)[0] == pytest.approx(expected, rel=1e-9)


def test_a_family_with_heaps_in_every_function():
    code = symfam.derive(
        "exp(-a*sqrt(x) + b*[Mod(x, m) == 0])", "x in 0..oo", ["a > 0", "b in (-oo, oo)"], "m in 2..oo"
    ).numeric()
    k = np.arange(2e6)
    p, q = (special.softmax(-0.1 * np.sqrt(k) + b * (k % 5000 == 0)) for b in (7, 5))
    theta = {"a": 0.1, "b": 7, "m": 5000}
    assert code.pmf([5000, 5001], **theta) == pytest.approx(p[5000:5002], rel=1e-9)
    assert code.variance(**theta) == pytest.approx(p @ (k - p @ k) ** 2, rel=1e-9)
    assert code.entropy(**theta) == pytest.approx(special.entr(p).sum(), rel=1e-9)
    assert code.kl({"a": 0.1, "b": 7}, {"a": 0.1, "b": 5}, 5000) == pytest.approx(p @ np.log(p / q), rel=1e-8)
    assert code.ppf(p[:5000].sum() + p[5000] / 2, **theta) == 5000
    draws = code.sample(**theta, size=20_000, rng=0)
    assert np.mean(draws == 5000) == pytest.approx(p[5000], abs=4 * np.sqrt(p[5000] / 20_000))
    fitted = code.fit(draws, m=5000).parameters
    found = special.softmax(-fitted["a"] * np.sqrt(k) + fitted["b"] * (k % 5000 == 0))
    assert found @ (k % 5000 == 0) == pytest.approx(np.mean(draws % 5000 == 0), rel=1e-7)


def test_a_periodic_weight_with_a_normalizer_that_overflows():
    code = symfam.derive("l^x/x!*exp(b*[Mod(x, 2) == 0])", "x in 0..oo", ["l > 0", "b in (-oo, oo)"]).numeric()
    k = np.arange(2e5)
    p = special.softmax(stats.poisson.logpmf(k, 1e5) + 3 * (k % 2 == 0))
    assert code.cdf(100_100, 1e5, 3) == pytest.approx(p[:100_101].sum(), rel=1e-9)


@pytest.mark.parametrize("name", ["gamma", "poisson", "von-mises", "conway-maxwell-poisson"])
def test_ordinary_kernels_carry_no_search(name):
    assert "_Features" not in symfam.load(name).to_numpy()


def test_a_spot_where_two_curves_cross_is_refused():
    spot = "exp(-10**8*((x**2 + y**2 - 4)**2 + ((x - 2)**2 + y**2 - 3)**2))"
    family = symfam.derive(f"exp(-a*(x + y)) * (1 + 10**9*{spot})", ["x in (0, 3)", "y in (0, 3)"], "a in R")
    with pytest.raises(ArithmeticError, match="small spot"):
        family.numeric().log_partition([0.0])
