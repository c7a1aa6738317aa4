"""Estimates on closed, disconnected and discrete domains, and the highest of many maxima."""

import itertools

import numpy as np
import pytest
from scipy import optimize, stats

import symfam

pytestmark = pytest.mark.filterwarnings("error")
LINE = "(-oo, oo)"
PLANE = dict.fromkeys("xy", LINE)
SHIFTED = "exp(-((x - a)**2 + (y - b)**2)/2)"


def estimate(module, *x):
    return list(module.fit(*x).parameters.values())


@pytest.mark.parametrize(
    ("domain", "nearest"),
    [
        ("(-oo, -1] or [1, oo)", {0.5: 1, -0.01: -1, 3: 3}),
        ("[0, 1] or [10**6, 10**6 + 1]", {-4: 0, 499_999: 1, 500_002: 1e6, 1e9: 1e6 + 1}),
        ("(0, 1) or [2, 3]", {1.6: 2, 0.3: 0.3, 1.4: None, -2: None}),
        ("{-7, 1/2, 40}", {20: 0.5, 21: 40, -1e4: -7}),
        ("3..oo", {-5: 3, 1e7 + 0.6: 1e7 + 1}),
    ],
)
def test_a_normal_mean_goes_to_the_nearest_point_of_its_domain(domain, nearest):
    module = symfam.derive("exp(-(x - m)**2/2)", {"x": LINE}, f"m in {domain}").numeric()
    for mean, expected in nearest.items():
        if expected is None:
            with pytest.raises(ValueError, match="No estimate was found"):
                module.fit([mean - 1, mean + 1])
        else:
            assert estimate(module, [mean - 1, mean + 1]) == pytest.approx([expected], rel=1e-12)


@pytest.mark.parametrize(
    ("domains", "point", "nearest"),
    [
        ({"a": LINE, "b": "[a, oo)"}, (3, 1), (2, 2)),
        ({"a": "[0, 1]", "b": "[0, 1 - a]"}, (2, 1.5), (0.75, 0.25)),
        ({"a": "[0, 1]", "b": "[0, 1 - a]"}, (-2, 5), (0, 1)),
        ({"a": "[-1, 1]", "b": "[-sqrt(1 - a**2), sqrt(1 - a**2)]"}, (30, -40), (0.6, -0.8)),
        ({"a": "-oo..oo", "b": "[a, oo)"}, (3.9, 1), (2, 2)),
        ({"a": "[0, oo)", "b": "(a, oo)"}, (3, 1), None),
    ],
)
def test_a_bound_may_name_another_parameter(domains, point, nearest):
    module = symfam.derive(SHIFTED, PLANE, domains).numeric()
    if nearest is None:
        with pytest.raises(ValueError, match="No estimate was found"):
            module.fit(*point)
    else:
        assert estimate(module, *point) == pytest.approx(nearest, abs=1e-9)


def test_whole_parameters_that_are_strongly_tied():
    """The best pair is no neighbour of the continuous estimate."""
    module = symfam.derive(
        "exp(-(x - 70*a + 99*b)**2 - (y - a/10)**2)", PLANE, dict.fromkeys("ab", "-oo..oo")
    ).numeric()
    pairs = itertools.product(range(-60, 60), repeat=2)
    best = min(pairs, key=lambda p: (31.3 - 70 * p[0] + 99 * p[1]) ** 2 + (0.4 - p[0] / 10) ** 2)
    assert estimate(module, 31.3, 0.4) == [*best]


def test_two_whole_shapes():
    x = np.random.default_rng(2).beta(11.5, 30.5, 40)
    module = symfam.derive("x**(a - 1) * (1 - x)**(b - 1)", "0 < x < 1", dict.fromkeys("ab", "1..oo")).numeric()
    a, b = np.mgrid[1:60, 1:120].reshape(2, -1)
    best = stats.beta.logpdf(x[:, None], a, b).sum(axis=0).argmax()
    assert estimate(module, x) == [a[best], b[best]]


@pytest.mark.parametrize("turn", [0.4, 17, 333.3, 2e4])
def test_the_nearest_turn_of_a_spiral(turn):
    module = symfam.derive("exp(-((x - a*cos(a))**2 + (y - a*sin(a))**2)/2)", PLANE, "a > 0").numeric()
    x, y = turn * np.cos(turn) + np.array([-1, 1]), turn * np.sin(turn) + np.array([0.5, -0.5])
    assert estimate(module, x, y) == pytest.approx([turn], rel=1e-9)


def test_the_frequency_of_a_wave_among_many_local_maxima():
    times = np.array([1, 2, 5, 11, 19, 37])
    density = "exp(-(" + " + ".join(f"(y{t} - r*sin({t}*w))**2" for t in times) + ")/2)"
    module = symfam.derive(density, {f"y{t}": LINE for t in times}, {"r": "(0, oo)", "w": "(0, 3)"}).numeric()
    for w in (0.21, 1.37, 2.9):
        assert estimate(module, *(4 * np.sin(times * w))) == pytest.approx([4, w], rel=1e-8)


def test_many_maxima_where_A_has_no_closed_form():
    module = symfam.derive("exp(a*cos(a)*x + a*sin(a)*x**2 - x**4)", {"x": LINE}, "0 < a < 20").numeric()
    x = module.sample(12.9, size=3000, rng=0)
    best = optimize.minimize_scalar(lambda a: -module.logpdf(x, a).sum(), bounds=(12.5, 13.3), options={"xatol": 1e-9})
    assert estimate(module, x) == pytest.approx([best.x], rel=1e-6)


def test_an_estimate_may_be_a_declared_limit_of_the_family():
    coin = symfam.derive("p**x * (1 - p)**(1 - x)", "x in {0, 1}", "p in [0, 1]").numeric()
    for x in ([0, 0, 0], [1, 1]):
        fit = coin.fit(x)
        assert (fit.parameters["p"], abs(fit.natural[0])) == (x[0], np.inf)
        assert (fit.loglik, fit.standard_errors["p"]) == pytest.approx((0, 0), abs=1e-7)
    table = "p**(x == 0) * q**(x == 1) * (1 - p - q)**(x == 2)"
    die = symfam.derive(table, "x in 0..2", {"p": "[0, 1)", "q": "(0, 1 - p)"}).numeric()
    assert estimate(die, [1, 2, 2, 2]) == pytest.approx([0, 0.25], abs=1e-9)


def test_an_estimate_is_denied_only_where_a_formula_shows_it(catalog_family):
    with pytest.raises(ValueError, match="No estimate exists"):
        catalog_family("normal").fit([3.0, 3.0])
    with pytest.raises(ValueError, match="No estimate was found"):
        catalog_family("truncated-normal").fit([0.01, 0.02, 0.1, 9])


def test_the_entries_of_a_vector_stop_at_a_closed_end():
    density = "exp(-(x - m) @ P @ (x - m)/2)"
    module = symfam.derive(density, {"x": f"{LINE}^d"}, {"m": "[0, oo)^d"}, {"P": "positive_definite(d)"}).numeric()
    root, x = np.array([[2.0, 0, 0], [1, 1, 0], [-1, 2, 1]]), np.array([[1.0, -2, 3], [2, -1, 1]])
    fit = module.fit(x, P=root @ root.T)
    expected = optimize.nnls(root.T, root.T @ x.mean(axis=0))[0]
    np.testing.assert_allclose(fit.parameters["m"], expected, atol=1e-12)
    assert fit.loglik == pytest.approx(
        stats.multivariate_normal(expected, np.linalg.inv(root @ root.T)).logpdf(x).sum()
    )


def test_a_curved_family_of_arrays_gets_its_highest_maximum():
    density = "exp(-sum((x - a*cos(a))**2)/2 - sum((y - a*sin(a))**2)/2)"
    module = symfam.derive(density, dict.fromkeys("xy", f"{LINE}^d"), "0 < a < 12").numeric()
    assert estimate(module, [[9 * np.cos(9)] * 2], [[9 * np.sin(9)] * 2]) == pytest.approx([9])


def test_two_neighbouring_counts_have_no_most_likely_parabola():
    """(x - k)(x - k - 1) is zero on the data and positive elsewhere, so the likelihood rises without end."""
    module = symfam.derive("exp(a*x + b*x**2)", "x in 0..9", "a, b in R").numeric()
    for x in ([0] * 2 + [1] * 6, [7] * 11 + [8] * 4):
        with pytest.raises(ValueError, match="No estimate was found"):
            module.fit(x)
    for mean in ([0.5, 0.5], [7.25, 52.75]):
        with pytest.raises(ValueError, match="No member of the family was found"):
            module.from_mean(mean)
    assert estimate(module, np.arange(10)) == pytest.approx([0, 0], abs=1e-12)
