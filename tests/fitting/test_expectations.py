"""The functions of generated modules that have no closed form, against sums and integrals in mpmath."""

import mpmath as mp
import numpy as np
import pytest

import symfam

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("mean", [1e-20, 1e-8, 0.3, 40, 900])
def test_poisson_entropy(mean, catalog_family):
    with mp.workdps(40):
        logs = [k * mp.log(mean) - mean - mp.loggamma(k + 1) for k in range(1400)]
        expected = float(-mp.fsum(mp.exp(v) * v for v in logs))
    assert catalog_family("poisson").numeric().entropy(mean) == pytest.approx(expected, rel=1e-10, abs=0)


def test_poisson_entropy_of_huge_counts_follows_its_series(catalog_family):
    mean = np.array([1e5, 1e12, 1e18])
    expected = np.log(2 * np.pi * np.e * mean) / 2 - 1 / (12 * mean) - 1 / (24 * mean**2)
    np.testing.assert_allclose(catalog_family("poisson").numeric().entropy(mean), expected, rtol=1e-10)


@pytest.mark.parametrize("other", [(3 + 1e-9, 0.7), (3.1, 0.72), (0.5, 2)])
def test_a_sum_with_no_closed_form(other, catalog_family):
    code = catalog_family("conway-maxwell-poisson").numeric()
    eta_p, eta_q = code.to_natural(3, 0.7), code.to_natural(*other)
    with mp.workdps(50):
        statistics = code.sufficient_statistics(2)
        order = [0, 1] if statistics[0] == 2 else [1, 0]
        logs = [
            [eta[order[0]] * mp.mpf(k) + eta[order[1]] * mp.loggamma(k + 1) for k in range(150)]
            for eta in (eta_p, eta_q)
        ]
        p, q = ([v - mp.log(mp.fsum(map(mp.exp, row))) for v in row] for row in logs)
        kl = mp.fsum(mp.exp(a) * (a - b) for a, b in zip(p, q, strict=True))
        mean = mp.fsum(k * mp.exp(a) for k, a in enumerate(p))
        entropy = -mp.fsum(mp.exp(a) * a for a in p)
    assert code.kl_natural(eta_p, eta_q) == pytest.approx(float(kl), rel=1e-10, abs=0)
    assert code.logpmf(5, 3, 0.7) == pytest.approx(float(p[5]), rel=1e-10)
    assert (code.mean(3, 0.7), code.entropy(3, 0.7)) == pytest.approx((float(mean), float(entropy)), rel=1e-10)


def test_a_narrow_peak_far_from_zero():
    code = symfam.derive("exp(a*x - x**4)", {"x": "(-oo, oo)"}, {"a": "(-oo, oo)"}).numeric()
    with mp.workdps(40):
        cuts = [100 + mp.mpf(k) / 100 for k in range(-6, 7)]
        mass, first, second = (
            mp.quad(lambda x, n=n: (x - 100) ** n * mp.exp(4e6 * x - x**4 - 3e8), cuts) for n in range(3)
        )
    assert code.logpdf(100, 4e6) == pytest.approx(float(-mp.log(mass)), rel=1e-10)
    assert code.variance(4e6) == pytest.approx(float(second / mass - (first / mass) ** 2), rel=1e-10)


def test_terms_that_cancel_far_out_leave_a_power_tail():
    code = symfam.derive("exp(t*x - Abs(x))/(1 + x**4)", "x in (-oo, oo)", "t").numeric()
    mass = mp.quad(lambda x: (1 + mp.exp(-2 * x)) / (1 + x**4), [0, 1, 10, mp.inf])
    np.testing.assert_allclose(code.log_partition([[1.0], [-1.0]]), float(mp.log(mass)), rtol=1e-10)


def test_the_shape_of_a_count_whose_variance_underflows():
    """All but a mass p = exp(-(1 - 2 mu) / (2 s^2)) is at zero, so the law is a Bernoulli's."""
    code = symfam.derive("exp(-(x - mu)^2/(2 s^2))", "x in integers", ["mu in real", "s > 0"]).numeric()
    assert code.skewness([0.25, -0.25], 1 / 64) == pytest.approx(np.exp(512) * np.array([1, -1]), rel=1e-10)
    assert code.kurtosis(0.25, 1 / 64) == np.inf
