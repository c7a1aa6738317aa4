"""Generated quadrature, sums and tables on kernels that hide a feature."""

from functools import partial
from types import SimpleNamespace

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from hidden_features import KINDS, K, X, hidden, indicator
from scipy import special

import symfam
from symfam.algebra.domains import Integers, Reals, Space
from symfam.codegen.assembly import Section, assemble
from symfam.codegen.formulas import formula
from symfam.codegen.integrals import kernel_source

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
    plan = SimpleNamespace(formula=partial(formula, moving=space.symbols), names=None)
    source = kernel_source(plan, "tried", log_kernel, space, tuple(constants))
    sections = [Section("moments", source=lambda _: PROBES), Section("_TRIED_KERNEL", source=lambda _: source)]
    names = {}
    exec(assemble(sections, plan, "A kernel."), names)
    return SimpleNamespace(moments=names["moments"], tail=names["tail"], source=source)


@pytest.mark.parametrize("seed", [2, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_a_hidden_feature_is_in_the_mass_the_mean_and_the_table(kind, seed):
    case = hidden(kind, seed)
    code = generated(case.log_kernel, Space(((case.x, case.domain),)), case.constants)
    values = [np.float64(value) for value in case.constants.values()]
    assert code.moments(*values) == pytest.approx((case.mass, case.mean), rel=1e-9)
    assert code.tail([case.point], False, *values) == pytest.approx([case.below], rel=1e-9)


def summed(log_term, count=400_000):
    return lambda: np.exp(log_term(np.arange(float(count)))).sum()


def scaled_bessel(amplitude, rate):
    """The integral over x > 0 of exp(amplitude (cos(x - 1) - 1) - rate x), from the first period."""
    edges = sorted({0, 2 * mp.pi, *(1 + j / mp.sqrt(amplitude) for j in range(-12, 13))})
    return mp.quad(lambda x: mp.exp(amplitude * (mp.cos(x - 1) - 1) - rate * x), edges) / -mp.expm1(-2 * mp.pi * rate)


POSITIVE, COUNTS = Space(((X, Reals(sp.S.Zero, sp.oo)),)), Space(((K, Integers(sp.S.Zero, sp.oo)),))
Y = sp.Symbol("y", positive=True)
QUADRANT = POSITIVE + Space(((Y, Reals(sp.S.Zero, sp.oo)),))
MASSES = {
    "heaped power tail": (
        -4 * sp.log(K + 1) + 3 * indicator(sp.Eq(sp.Mod(K + 1, 10), 0)),
        COUNTS,
        lambda: special.zeta(4) * (1 + np.expm1(3) / 10**4),
    ),
    "heaps over a billion counts": (
        -K / 10**9 + 5 * indicator(sp.Eq(sp.Mod(K, 1000), 7)),
        COUNTS,
        lambda: -1 / np.expm1(-1e-9) - np.expm1(5) * np.exp(-7e-9) / np.expm1(-1e-6),
    ),
    "a heap beyond the rest": (
        -K / 1000 + 1000 * indicator(sp.Eq(sp.Mod(K, 10**6), 999_999)),
        COUNTS,
        lambda: -1 / np.expm1(-1e-3) + np.exp(1e-3),
    ),
    "one residue only": (
        sp.Piecewise((-K / 10**4, sp.Eq(sp.Mod(K, 5000), 4321)), (-sp.oo, True)),
        COUNTS,
        lambda: -np.exp(-0.4321) / np.expm1(-0.5),
    ),
    "two periods that rarely meet": (
        -K / 5000 + 30 * indicator(sp.Eq(sp.Mod(K, 301), 5) & sp.Eq(sp.Mod(K, 400), 77)),
        COUNTS,
        summed(lambda k: -k / 5000 + 30 * ((k % 301 == 5) & (k % 400 == 77))),
    ),
    "squares": (
        -K / 5000 + 9 * indicator(sp.Eq(sp.floor(sp.sqrt(K)) ** 2, K)),
        COUNTS,
        summed(lambda k: -k / 5000 + 9 * (np.floor(np.sqrt(k)) ** 2 == k)),
    ),
    "quadratic residue": (
        -K / 5000 + 9 * indicator(sp.Eq(sp.Mod(K**2, 10007), 3)),
        COUNTS,
        summed(lambda k: -k / 5000 + 9 * (k * k % 10007 == 3)),
    ),
    "one block": (
        -K / 5000 + 9 * indicator(sp.Eq(sp.floor(K / 10), 1234)),
        COUNTS,
        summed(lambda k: -k / 5000 + 9 * (k // 10 == 1234)),
    ),
    "a bump on a stair": (
        -K / 5000 + 9 * sp.exp(-((sp.floor(K / 3) - 4000) ** 2)),
        COUNTS,
        summed(lambda k: -k / 5000 + 9 * np.exp(-((k // 3 - 4000) ** 2))),
    ),
    "nearly a whole turn": (
        -K / 5000 + 9 * sp.cos(710 * K / 113),
        COUNTS,
        summed(lambda k: -k / 5000 + 9 * np.cos(710 * k / 113)),
    ),
    "a root with no formula": (
        -K / 5000 + 9 * indicator(sp.Eq(K**5 + K, 1234**5 + 1234)),
        COUNTS,
        summed(lambda k: -k / 5000 + 9 * (k == 1234)),
    ),
    "sharp periodic peaks": (-X / 50 + 10**6 * (sp.cos(X - 1) - 1), POSITIVE, lambda: scaled_bessel(10**6, 0.02)),
    "crests": (
        -X / 50 + 9 * indicator(sp.cos(X) > sp.cos(sp.Rational(1, 100))),
        POSITIVE,
        lambda: 50 + 50 * np.expm1(9) * (-np.expm1(-2e-4) + 2 * np.sinh(2e-4) / np.expm1(np.pi / 25)),
    ),
    "stairs of a singular density": (
        -sp.log(X) / 2 - sp.floor(X) / 100,
        POSITIVE,
        summed(lambda k: -k / 100 + np.log(2 / (np.sqrt(k + 1) + np.sqrt(k)))),
    ),
    "a spot in the plane": (
        -(X + Y) / 100 + sp.log(1 + 10**6 * sp.exp(-100 * (X - 300) ** 2 - 100 * (Y - 70) ** 2)),
        QUADRANT,
        lambda: 1e4 + 1e4 * np.pi * np.exp(-3.7 + 5e-7),
    ),
}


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


@pytest.mark.parametrize("name", ["gamma", "poisson", "von-mises", "conway-maxwell-poisson"])
def test_ordinary_kernels_carry_no_search(name):
    assert "_Features" not in symfam.load(name).to_numpy()
