"""Likelihoods with many hills, very low ones, or a limit at which rounding gains."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import optimize, stats

import symfam
from symfam.runtime.fit.climbing import _Climb, _Terrain

RNG = np.random.default_rng


def test_a_break_point_is_the_best_of_all_least_squares_fits():
    z = (rng := RNG(24)).uniform(0, 10, 60)
    y = 1 + 0.8 * np.maximum(z - 6, 0) + rng.normal(size=60)
    model = symfam.model("exp(-(y - a - b max(z - c, 0))^2/(2 s^2))", "y in R", ["a", "b", "1 < c < 9", "s > 0"], "z")
    grid = np.linspace(1, 9, 801)
    best = max(grid, key=lambda c: np.corrcoef(y, np.maximum(z - c, 0))[0, 1] ** 2)
    assert model.fit(y, z=z).parameters["c"] == pytest.approx(best, abs=0.01)


def test_a_frequency_is_found_among_its_side_lobes():
    t = (rng := RNG(15)).uniform(0, 30, 120)
    y = rng.poisson(np.exp(1 + 0.8 * np.cos(2.7 * t)))
    fit = symfam.model("exp(y (a + b cos(w t)))/y!", "y in 0..oo", ["a", "b", "0 < w < 6"], "t").fit(y, t=t)
    assert fit.loglik > stats.poisson.logpmf(y, np.exp(1 + 0.8 * np.cos(2.7 * t))).sum()


def test_a_period_is_the_slowest_of_its_aliases():
    t = np.arange(60.0)
    y = np.sin(2 * np.pi * t / 3.7 + 2) + RNG(2).normal(size=60) / 2
    model = symfam.model("exp(-(y - a sin(2 pi t/p + f))^2)", "y in R", ["a > 0", "p > 0", "-4 < f < 4"], "t")
    fit = model.fit(y, t=t)
    assert fit.parameters["p"] == pytest.approx(3.7, abs=0.05) and "60 periods" in fit.notes[-1]


@pytest.mark.parametrize("survivors", [1e5, 1e7])
@pytest.mark.parametrize(
    ("name", "law"),
    [
        ("log-normal", lambda m, s: stats.lognorm(s, scale=np.exp(m))),
        ("gamma", lambda a, b: stats.gamma(a, scale=1 / b)),
    ],
)
def test_a_few_failures_among_many_survivors(catalog_family, name, law, survivors):
    x = [30, 400, 900]
    fit = catalog_family(name).fit([*x, 1000], event=[1, 1, 1, 0], weights=[1, 1, 1, survivors])

    def loss(logs):
        member = law(*np.exp(logs))
        return -member.logpdf(x).sum() - survivors * np.log1p(-member.cdf(1000))

    best = optimize.minimize(loss, np.log([*fit.parameters.values()]), method="Nelder-Mead")
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-7) and fit.count == survivors + 3


def test_a_profile_gains_nothing_from_rounding_at_a_shape_of_zero():
    x = stats.genextreme.rvs(0.3, 100, 10, size=40, random_state=RNG(10))
    density = "(1 + k (x - m)/s)^(-1/k - 1) exp(-(1 + k (x - m)/s)^(-1/k))/s"
    fit = symfam.model(density, "x < m - s/k", ["m", "s > 0", "k < 0"]).fit(x)
    gumbel = stats.gumbel_r(*stats.gumbel_r.fit(x, fscale=5.9))
    assert fit.test(s=5.9).statistic == pytest.approx(2 * (fit.loglik - gumbel.logpdf(x).sum()), abs=1e-5)


def test_members_that_lose_their_mass_approach_no_family(stated):
    t, failed = np.arange(1.0, 5), np.array([6, 5, 5, 4])
    with pytest.raises(ValueError, match=r"on its boundary$"):
        stated("weibull").fit(np.r_[0 * t, t], upper=np.r_[t, t * np.inf], weights=np.r_[failed, 10 - failed])


@pytest.mark.parametrize("seed", [0, 1, 3])
def test_the_valley_to_a_limit_is_no_kink(seed):
    """A log-normal is skewed to the right, so data skewed to the left are best fitted by its normal limit."""
    x = np.round(60 * (rng := RNG(seed)).weibull(6, 150))
    model = symfam.model("exp(-(log(x - g) - m)^2/(2 s^2))/(x - g)", "x > g", ["g in R", "m in R", "s > 0"])
    with pytest.raises(ValueError, match="g falls to minus infinity"):
        model.fit(x, event=rng.random(150) < 0.95)


def test_a_narrow_hill_at_a_variance_of_zero():
    """Three precise studies agree, and four vague ones do not."""
    y, v = np.array([0.1, 0.12, 0.11, 2.5, -2.2, 1.9, -1.5]), np.array([0.001, 0.001, 0.002, 0.8, 0.7, 0.9, 0.6])
    closed, opened = (
        symfam.model("exp(-(y - m)^2/(2 (v + t)))", "y in R", ["m in R", t], "v > 0") for t in ("t >= 0", "t > 0")
    )
    assert closed.fit(y, v=v).parameters == pytest.approx({"m": np.average(y, weights=1 / v), "t": 0}, abs=1e-10)
    with pytest.raises(ValueError, match="keeps rising as t"):
        opened.fit(y, v=v)
    # Two studies are so precise that the likelihood levels off only very near the end.
    y = np.array([0.01, 0.0101, 0.9, -0.6, 1.1, 0.75, -0.5, 1.4, 0.8])
    v = np.array([1e-6, 1e-6, 0.2, 0.15, 0.3, 0.09, 0.25, 0.4, 0.12])
    limit = stats.norm.logpdf(y, np.average(y, weights=1 / v), np.sqrt(v)).sum()
    with pytest.raises(ValueError, match=f"keeps rising as t.* {limit:.3f}"):
        opened.fit(y, v=v)


def test_a_narrow_hill_at_an_open_end_is_found_by_quadrature_too():
    """By SciPy's `quad`, the log-likelihood is -12.716 at its one maximum, and -8.541 at t = 0."""
    y, v = np.array([0.1, 0.12, 0.11, 2.5, -2.2, 1.9, -1.5]), np.array([0.001, 0.001, 0.002, 0.8, 0.7, 0.9, 0.6])
    model = symfam.model("exp(-(y - m)^2/(2 (v + t)) - y^4/1000)", "y in R", ["m in R", "t > 0"], "v > 0")
    with pytest.raises(ValueError, match=r"keeps rising as t.* -8\.541"):
        model.fit(y, v=v, event=y < 2)


def test_a_profile_goes_on_along_a_kink():
    """Given the slope, the best line of a quantile regression passes through an observation."""
    z = (rng := RNG(9)).uniform(0, 10, 41)
    y = 1 + 2 * z + rng.standard_t(3, 41) * (1 + z / 4)
    density = "exp(-(|y - a - b z| + 0.8 (y - a - b z))/(2 s))/s"
    fit = symfam.model(density, "y in R", ["a", "b", "s > 0"], "z").fit(y, z=z)
    for b in fit.confint()["b"]:
        residuals = np.subtract.outer(y - b * z, y - b * z)
        scale = (residuals * (0.9 - (residuals < 0))).mean(axis=0).min()
        assert 2 * (fit.loglik - 41 * (np.log(0.09 / scale) - 1)) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-8)


def test_a_climb_beside_many_kinks_ends_on_the_vertex_of_the_linear_program():
    X = (rng := RNG(7)).normal(size=(200, 4)) * [0, 1, 10, 0.1] + [1, 0, 50, 1]
    y = X @ [0, 1, 0.2, 5] + rng.standard_t(3, 200)

    def at(theta, _):
        signs = 0.9 - ((residuals := y - X @ theta) < 0)
        return _Terrain(-signs @ residuals / 200, 1e-16, signs @ X / 200, (X.T * signs**2) @ X / 200)

    vertex = -optimize.linprog(-y, A_eq=X.T, b_eq=np.zeros(4), bounds=(-0.1, 0.9)).eqlin.marginals
    climb = _Climb(SimpleNamespace(kinked=True, derived=True, at=at), [(-np.inf, np.inf, False, False)] * 4)
    assert climb.along_kinks([*(vertex + 1e-3 * rng.normal(size=4))])[0] == pytest.approx(vertex, abs=1e-10)
