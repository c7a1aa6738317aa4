"""At large shapes, the quick ways keep ten digits, and nothing falls back to the slow ones."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

import symfam
from symfam.runtime.precision.balls import _precision
from symfam.runtime.precision.evaluation import _Accurate
from symfam.runtime.precision.functions import exp, exp1, log, log1p, softplus
from symfam.runtime.precision.higher_functions import i0e, i1e
from symfam.runtime.precision.wide_digits import _Wide
from symfam.runtime.precision.wide_range import _Ranged

POSITIVE = "(0, oo)"
DEVIATIONS = np.array([-30, -4, -1e-3, 0.7, 25])
LAWS = {
    "beta": (lambda x, a, b: (a - 1) * mpmath.log(x) + (b - 1) * mpmath.log1p(-x), "x**(a - 1)*(1 - x)**(b - 1)"),
    "beta prime": (lambda x, a, b: (a - 1) * mpmath.log(x) - (a + b) * mpmath.log1p(x), "x**(a - 1)*(1 + x)**(-a - b)"),
    "Nakagami": (lambda x, a, b: (2 * a - 1) * mpmath.log(x) - a * x**2 / b, "x**(2*a - 1)*exp(-a*x**2/b)"),
}


@pytest.fixture(scope="module")
def modules():
    def module(name, density):
        family = symfam.derive(density, {"x": "(0, 1)" if name == "beta" else POSITIVE}, {"a": POSITIVE, "b": POSITIVE})
        return family.numeric()

    return {name: module(name, density) for name, (_, density) in LAWS.items()}


def refuse(*_):
    raise AssertionError("A slow way was taken.")


def smaller_tails(log_kernel, points, mean, sd):
    """By Gauss's rule on pieces over which the kernel changes little."""
    nodes, weights = np.polynomial.legendre.leggauss(24)
    top = log_kernel(mpmath.mpf(mean))

    def outward(x, step):
        places = (
            ((k + (1 + mpmath.mpf(node)) / 2) * step, w)
            for k in range(10)
            for node, w in zip(nodes, weights, strict=True)
        )
        return abs(step) * mpmath.fsum(w * mpmath.exp(log_kernel(x + t) - top) for t, w in places)

    whole = outward(mean, sd) + outward(mean, -sd)
    return [
        float(outward(x, sd * np.sign(z) * min(1, 4 / abs(z))) / whole) for x, z in zip(points, DEVIATIONS, strict=True)
    ]


@pytest.mark.parametrize(("a", "b"), [(3.1e7, 4e7), (3.3e7, 1e13), (7e11, 5e7), (1.1e12, 1.7e12), (3e15, 1e15)])
@pytest.mark.parametrize("name", LAWS)
def test_tails_and_quantiles(modules, monkeypatch, name, a, b):
    module = modules[name]
    monkeypatch.setattr(module._Falls, "log_ratio", refuse)
    mean, sd = module.mean(a, b), np.sqrt(module.variance(a, b))
    x, upper = mean + sd * DEVIATIONS, DEVIATIONS > 0
    with mpmath.workdps(50):
        true = np.array(smaller_tails(lambda x: LAWS[name][0](x, mpmath.mpf(a), mpmath.mpf(b)), x, mean, sd))
    assert_allclose(np.where(upper, module.sf(x, a, b), module.cdf(x, a, b)), true, rtol=1e-10)
    assert_allclose(np.where(upper, module.isf(true, a, b), module.ppf(true, a, b)), x, rtol=1e-13)


def test_the_tails_of_many_trials(catalog_family):
    module, p, n = catalog_family("binomial").numeric(), 0.3, 2 * 10**8
    sd = np.sqrt(n * p * (1 - p))
    k = np.arange(round(n * p + 6 * sd), round(n * p + 14 * sd))
    assert_allclose(module.sf(k[0] - 1, p, n), module.pmf(k, p, n).sum(), rtol=1e-10)
    assert_allclose(module.cdf(n - k[0], 1 - p, n), module.pmf(n - k, 1 - p, n).sum(), rtol=1e-10)


def test_moments_that_are_ratios_of_gamma_functions(modules, monkeypatch):
    module, shapes = modules["Nakagami"], np.r_[np.geomspace(1e-30, 1e30, 25), np.linspace(0.3, 70, 40)]
    monkeypatch.setattr(module._Accurate, "refine", refuse)
    with mpmath.workdps(120):
        ratios = [mpmath.rf(m, 0.5) / mpmath.sqrt(m) for m in shapes]
        assert_allclose(module.mean(shapes, 4), [float(2 * ratio) for ratio in ratios], rtol=1e-11)
        assert_allclose(module.variance(shapes, 4), [float(4 - 4 * ratio**2) for ratio in ratios], rtol=1e-11)


@pytest.mark.parametrize(
    ("function", "true", "points"),
    [
        (softplus, lambda z: mpmath.log1p(mpmath.exp(z)), np.r_[np.linspace(-1500, -650, 20), 0.0, 30.0, 800.0]),
        (exp1, mpmath.e1, np.geomspace(1e-3, 1e4, 40)),
        (lambda z: log1p(exp(z)), lambda z: mpmath.log1p(mpmath.exp(z)), np.linspace(-1500, 1500, 41)),
    ],
)
def test_functions_beyond_the_range_of_floats(monkeypatch, function, true, points):
    monkeypatch.setattr(_Accurate, "converged", refuse)
    monkeypatch.setattr(_Ranged, "fewest", 0)
    found = _Accurate(lambda z: log(function(z)), floor=1, tiers=(_Ranged,))(points)
    with mpmath.workdps(30):
        assert_allclose(found, [float(mpmath.log(true(point))) for point in points], rtol=1e-11)


@pytest.mark.parametrize("points", [[0, 1e-9, 0.7, 12, 39.9, 40, 41, 900], [1.1e5, 1e12]])
def test_bessel_functions_in_double_double(points):
    with _precision(256) as mp:
        for order, function in enumerate((i0e, i1e)):
            found = function(_Wide.lift(np.array(points, float)))
            for z, high, low, error in zip(points, found.value.high, found.value.low, found.error, strict=True):
                assert abs(mp.besseli(order, z) * mp.exp(-z) - high - low) <= error < 1e-28


def test_the_tails_of_a_narrow_inverse_gaussian(catalog_family, monkeypatch):
    module, mean = catalog_family("inverse-gaussian").numeric(), 1.7
    monkeypatch.setattr(module._Falls, "log_ratio", refuse)
    for shape in (3e5, 1.3e12):
        x = mean + np.sqrt(mean**3 / shape) * DEVIATIONS
        with mpmath.workdps(400):
            a, b = zip(
                *(
                    (mpmath.sqrt(shape / t) * (t / mean - 1), mpmath.sqrt(shape / t) * (t / mean + 1))
                    for t in map(mpmath.mpf, x)
                ),
                strict=True,
            )
            lower = [
                mpmath.ncdf(s) + mpmath.exp(2 * mpmath.mpf(shape) / mean) * mpmath.ncdf(-t)
                for s, t in zip(a, b, strict=True)
            ]
            assert_allclose(module.cdf(x, mean, shape), [float(p) for p in lower], rtol=1e-10)
            assert_allclose(module.sf(x, mean, shape), [float(1 - p) for p in lower], rtol=1e-10)


@pytest.mark.parametrize(("mass", "first", "thirds"), [("l^x/x!", 0, 2), ("l^x/x!", 1, 2), ("l^x/(x-1)!", 1, -1)])
def test_a_tail_at_a_count_whose_neighbour_is_no_float(mass, first, thirds):
    """Ramanujan's expansion at the mean."""
    module = symfam.derive(mass, f"x in {first}..oo", "l > 0").numeric()
    assert module.cdf(1e16, 1e16) == pytest.approx(0.5 + thirds / 3 / np.sqrt(2e16 * np.pi), rel=1e-10)
