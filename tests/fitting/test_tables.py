"""Tabulated distribution functions, against SciPy's closed forms."""

import numpy as np
import pytest
from scipy import special, stats

from symfam.runtime.integrate.quadrature import _Kernel
from symfam.runtime.integrate.scanning import _Range
from symfam.runtime.sample.distributions import _Tabulated

pytestmark = pytest.mark.filterwarnings("error")
INF = np.inf


def tabulated(log_f, lower, upper, discrete=False):
    kernel = _Kernel(lambda *a: log_f(*a[:-1]) - a[-1], log_f, (lambda *_: _Range(lower, upper, discrete),))
    return _Tabulated(kernel)


CONTINUOUS = {
    "normal": (lambda x: -((x - 300) ** 2) / 2, stats.norm(300)),
    "narrow": (lambda x: -(((x - 1e-3) * 1e7) ** 2) / 2, stats.norm(1e-3, 1e-7)),
    "singular": (lambda x: -0.8 * np.log(x) - x, stats.gamma(0.2)),
    "vanishing": (lambda x: 7 * np.log(x) - x, stats.gamma(8)),
    "exponential": (lambda x: -x, stats.expon()),
    "cauchy": (lambda x: -np.log1p(x * x), stats.cauchy()),
    "pareto": (lambda x: -3.5 * np.log(x), stats.pareto(2.5)),
    "gumbel": (lambda x: -x - np.exp(-x), stats.gumbel_r()),
    "beta": (lambda x: np.log(x) - np.log1p(-x) / 2, stats.beta(2, 0.5)),
}
DISCRETE = {
    "poisson": (lambda k: k * np.log(4) - special.gammaln(k + 1), stats.poisson(4)),
    "larger poisson": (lambda k: k * np.log(5000) - 5000 - special.gammaln(k + 1), stats.poisson(5000)),
    "geometric": (lambda k: k * np.log1p(-1e-3), stats.geom(1e-3)),
    "huge geometric": (lambda k: k * np.log1p(-1e-10), stats.geom(1e-10)),
}


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("name", CONTINUOUS)
def test_both_tails_keep_their_digits(name, upper):
    log_f, reference = CONTINUOUS[name]
    law = tabulated(log_f, *reference.support())
    q = np.r_[1e-40, 1e-12, 1e-6, np.linspace(0.001, 0.999, 41)]
    x = (reference.isf if upper else reference.ppf)(q)
    if (end := reference.support()[upper]) and np.isfinite(end):
        q, x = q[abs(x - end) > 1e-4], x[abs(x - end) > 1e-4]
    np.testing.assert_allclose(law.tail(x, upper, ()), (reference.sf if upper else reference.cdf)(x), rtol=1e-9)
    np.testing.assert_allclose(law.quantile(q, upper, ())[0], x, rtol=1e-9, atol=1e-12 * (name == "cauchy"))


@pytest.mark.parametrize("name", DISCRETE)
def test_counts(name):
    log_f, reference = DISCRETE[name]
    law = tabulated(log_f, *map(float, reference.support()), discrete=True)
    k = np.unique(reference.ppf(np.r_[1e-30, 1e-9, np.linspace(0.001, 0.999, 41), 1 - 1e-5]))
    np.testing.assert_allclose(law.tail(k + 0.5, False, ()), reference.cdf(k), rtol=1e-9)
    np.testing.assert_allclose(law.tail(2 * k, True, ()), reference.sf(2 * k), rtol=1e-9, atol=1e-290)
    draws = law.draw(np.random.default_rng(1), (20000,), ())
    assert np.abs((draws[:, None] <= k).mean(axis=0) - reference.cdf(k)).max() < 0.014


def test_a_heavy_tail_of_counts():
    law = tabulated(lambda k: -1.05 * np.log(k), 1.0, INF, discrete=True)
    k = np.array([1, 2, 30, 300, 1e4, 1e9, 1e100])
    np.testing.assert_allclose(law.tail(k, True, ()), special.zeta(1.05, k + 1) / special.zeta(1.05), rtol=1e-9)


def test_parameters_broadcast_and_the_ends_are_exact(catalog_family):
    law, mu = catalog_family("truncated-normal").numeric(), np.linspace(-3, 9, 140)
    reference, x = stats.truncnorm(-mu, INF, loc=mu), np.array([-1, 0, 0.5, 3, INF, np.nan])[:, None]
    np.testing.assert_allclose(law.cdf(x, mu, 1), reference.cdf(x), rtol=1e-9)
    q = np.array([0, 0.2, 0.9, 1])[:, None]
    np.testing.assert_allclose(law.ppf(q, mu, 1), reference.ppf(q), rtol=1e-9)
    with pytest.raises(ValueError, match="q must be a probability"):
        law.ppf(1.5, mu, 1)


def test_the_quantile_of_a_tail_is_its_count(catalog_family):
    law, k = catalog_family("conway-maxwell-poisson").numeric(), np.arange(25)
    np.testing.assert_array_equal(law.ppf(law.cdf(k, 4, 0.7), 4, 0.7), k)
    np.testing.assert_array_equal(law.isf(law.sf(9 * k, 4, 0.7), 4, 0.7), 9 * k)


def test_a_quantile_in_an_empty_valley_is_refused():
    law = tabulated(lambda x: np.logaddexp(-(x**2) / 2, -((x - 60) ** 2) / 8 - np.log(2)), -INF, INF)
    with np.errstate(all="ignore"):
        assert law.quantile(np.array([0.3]), False, ())[0] == pytest.approx(stats.norm.ppf(0.6), rel=1e-10)
        with pytest.raises(ArithmeticError, match="valley"):
            law.quantile(np.array([0.3, 0.5]), False, ())
