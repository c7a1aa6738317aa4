"""The member has the means, by quadrature, and the entropy that a general optimizer finds."""

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, optimize, special, stats

import symfam


def test_mean_and_variance_give_the_normal():
    family, parameters = symfam.maximum_entropy({"x": 1, "x**2": 5}, {"x": "(-oo, oo)"})
    assert family.numeric().logpdf(0.3, **parameters) == pytest.approx(stats.norm(1, 2).logpdf(0.3))


def test_a_loaded_die():
    faces = np.arange(1, 7)
    constraints = {"type": "eq", "fun": lambda p: [p.sum() - 1, p @ faces - 4.5]}
    best = optimize.minimize(
        lambda p: special.xlogy(p, p).sum(),
        np.full(6, 1 / 6),
        constraints=constraints,
        bounds=[(1e-9, 1)] * 6,
        tol=1e-14,
    )
    family, parameters = symfam.maximum_entropy({"x": 4.5}, {"x": "1..6"})
    assert family.numeric().pmf(faces, **parameters) == pytest.approx(best.x, abs=1e-6)


@pytest.mark.parametrize(
    ("statistics", "functions", "domain", "ends", "h"),
    [
        ({"x**2": 1, "x**4": 1.5}, [lambda x: x**2, lambda x: x**4], "(-oo, oo)", (-9, 9), 1),
        ({"sqrt(x)": 1.1, "sin(x)": 0.5}, [np.sqrt, np.sin], "(0, 3)", (0, 3), "1 + x"),
    ],
)
def test_statistics_from_outside_the_catalog(statistics, functions, domain, ends, h):
    family, parameters = symfam.maximum_entropy(statistics, {"x": domain}, h)

    def kernel(x):
        return (1 if h == 1 else 1 + x) * np.exp(
            sum(theta * f(x) for theta, f in zip(parameters.values(), functions, strict=True))
        )

    means = [
        integrate.quad(lambda x, f=f: f(x) * kernel(x), *ends)[0] / integrate.quad(kernel, *ends)[0] for f in functions
    ]
    assert means == pytest.approx(list(statistics.values()))
    assert family.order == 2


def test_symbolic_means():
    x, m = sp.symbols("x m", positive=True)
    assert symfam.maximum_entropy({x: m}, x).parameters == {"theta": -1 / m}


@pytest.mark.parametrize(
    ("means", "domain"),
    [
        ({"x": 1, "x**2": 0.5}, "(-oo, oo)"),
        ({"x": 6}, "1..6"),
        ({"x": -1}, "(0, oo)"),
        ({"x": 1, "x**2": 3}, "(0, oo)"),
    ],
)
def test_no_member_has_the_means(means, domain):
    with pytest.raises(ValueError, match="No member"):
        symfam.maximum_entropy(means, {"x": domain})


@pytest.mark.parametrize("means", [{}, ["x"], {"x": "one"}, {"x": np.nan}, {"x": 1, "2*x": 2}])
def test_bad_means(means):
    with pytest.raises(symfam.InputError):
        symfam.maximum_entropy(means, {"x": "(0, oo)"})


@pytest.mark.parametrize("power", [2.5, 3, 4])
def test_the_base_measure_is_the_answer_if_it_has_the_mean(power):
    """It is Pareto's law, on the boundary of the natural space. Up to a power of 3 its variance is infinite."""
    mean, given = (power - 1) / (power - 2), ({"x": "(1, oo)"}, f"x**(-{power})")
    family, parameters = symfam.maximum_entropy({"x": mean}, *given)
    assert parameters == {"theta": 0}
    with pytest.raises(ValueError, match="No member"):
        family.numeric().from_mean([mean + 1e-6])


@pytest.mark.parametrize("mean", [1e-12, 1e-100])
def test_a_mean_that_is_the_chance_of_a_rare_event(mean):
    assert symfam.maximum_entropy({"x": mean}, {"x": "0..10"}).parameters["theta"] == pytest.approx(np.log(mean))


def test_a_mean_just_short_of_that_on_the_boundary():
    """The variance there, 3/4, is the slope of the mean."""
    found = symfam.maximum_entropy({"x": 1.5 - 1e-6}, {"x": "(1, oo)"}, "x**(-4)").parameters["theta"]
    assert found == pytest.approx(-1e-6 / 0.75, rel=1e-3)


def test_no_profile_starts_where_the_information_is_infinite():
    fit = symfam.from_statistics("x", {"x": "(1, oo)"}, "x**(-3)").fit([1.5, 2.5])
    assert "end of its range" in str(fit)
    with pytest.raises(ValueError, match="not finite"):
        fit.confint()


def test_the_four_moments_of_a_normal_give_the_normal():
    """It lies on the boundary of the natural space, where the cubic term must vanish with the quartic one."""
    family, parameters = symfam.maximum_entropy({"x": 1, "x**2": 2, "x**3": 4, "x**4": 10}, {"x": "(-oo, oo)"})
    assert [*parameters.values()] == pytest.approx([1, -0.5, 0, 0], abs=1e-12)
    with pytest.raises(ValueError, match="No member"):
        family.numeric().from_mean([0, 1, 0, 3.001])
