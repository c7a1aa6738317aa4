"""Tails, hazards and quantiles over many decades, against the density as it was written, integrated in mpmath."""

import random

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from scipy import special, stats
from sweeping import draw_point, is_scalar
from sympy.codegen.rewriting import expm1_opt, optimize

import symfam
from symfam.specs import catalog_names, load_spec

pytestmark = pytest.mark.filterwarnings("error")
MEMBERS = 2
NODES, WEIGHTS = np.polynomial.legendre.leggauss(12)
LAST_TERMS = np.polynomial.legendre.legvander(NODES, 11).T[-2:] * WEIGHTS
HEAVY = ("inverse-gamma", "pareto", "scaled-inverse-chi-squared", "zeta")
FRESH = {
    "nakagami": ("x**(2*m - 1) * exp(-m*x**2/w)", "x > 0", ["m > 0", "w > 0"]),
    "lindley": ("(1 + x) * exp(-t*x)", "x > 0", "t > 0"),
    "beta prime": ("x**(a - 1) * (1 + x)**(-a - b)", "x > 0", ["a > 0", "b > 0"]),
    "wide beta": ("(1 + x)**(a - 1) * (3 - x)**(b - 1)", "-1 < x < 3", ["a > 0", "b > 0"]),
    "gompertz": ("exp(x - t*exp(x))", "x > 0", "t > 0"),
    "quartic": ("exp(-t*x**4 - x**2)", "x in (-oo, oo)", "t > 0"),
    "student": ("(1 + x**2)**(-t - 1/2)", "x in (-oo, oo)", "t > 0"),
    "weighted counts": ("(x + 2) * q**x", "x in 0..oo", "0 < q < 1"),
}


def log_integral(height, limit=mp.inf):
    """Of exp(height(s)) from 0 on, in Gauss-Legendre panels that are short enough for a polynomial to fit."""
    s, here, step, total = mp.mpf(0), height(0), mp.mpf(0.5), 0
    ahead = max(height(min(far, limit)) for far in (4, 16, 32)) - 70
    while s < limit:
        step = min(step, limit - s)
        there, negligible = height(s + step), max(mp.log(total / step) - 45, ahead)
        if max(here, there) < negligible:
            if s > 40:
                break
        elif not abs(there - here) < 4:
            step /= 3 if abs(there - here) < 1e4 else 64
            continue
        else:
            values = [mp.exp(height(s + step * (1 + u) / 2)) for u in NODES]
            mass = step / 2 * mp.fdot(WEIGHTS, values)
            if step * sum(abs(mp.fdot(row, values)) for row in LAST_TERMS) > 1e-8 * mp.sqrt(mass * (total + mass)):
                step /= 3
                continue
            total += mass
        s, here, step = s + step, there, min(step * (2 if here > negligible else 50), max(s / 2, 0.5))
    return mp.log(total)


class Truth:
    """One member, from the formula that the user gave."""

    def __init__(self, family, point):
        derivation = family.moments.derivation
        density = derivation.factorization.density
        [(x, self.domain)] = density.variables.xreplace({s: sp.Rational(v) for s, v in point.items()}).entries
        self.ends = [mp.mpf(end.evalf(90)) if end.is_finite else mp.mpf(float(end)) for end in self.domain.bounds]
        moving = sp.expand_log(sp.log(density.expression.as_independent(x, as_Add=False)[1]), force=True)
        logs = {"log": lambda z: mp.log(abs(z)), "KroneckerDelta": lambda i, j: int(i == j)}
        function = sp.lambdify([x, *point], optimize(moving, [expm1_opt]), [logs, "mpmath"], dummify=True)
        self.log_kernel = lambda t: function(t, *map(mp.mpf, point.values()))

    def log_beyond(self, x, upper):
        """The logarithm of the kernel's mass above x, or at and below it."""
        x, end, sign = mp.mpf(x), self.ends[-1 if upper else 0], 1 if upper else -1
        if not self.domain.discrete:
            return self.log_between(x, end, end)
        x, count = x + upper, abs(end - x) + (not upper)
        if count <= 400:
            return mp.log(mp.fsum(mp.exp(self.log_kernel(x + sign * j)) for j in range(int(count))))
        # Between a hundred terms at each end, the midpoint rule with two corrections.
        runs = [(x, sign)] + ([(end, -sign)] if mp.isfinite(end) else [])
        total = mp.fsum(mp.exp(self.log_kernel(first + way * j)) for first, way in runs for j in range(100))
        for first, way in runs:
            a, b, c, d = (mp.exp(self.log_kernel(first + way * j)) for j in range(98, 102))
            total += (c - b) / 24 - 17 * (d - 3 * c + 3 * b - a) / 5760
        return mp.log(total + mp.exp(self.log_between(x + sign * 99.5, end - sign * 99.5, end)))

    def log_between(self, x, stop, end):
        if x == end:
            return -mp.inf
        if mp.isinf(end):
            width = mp.sign(end) * (abs(x) or 1)
            return log_integral(lambda s: self.log_kernel(x + width * mp.expm1(s)) + s) + mp.log(abs(width))

        def height(s):
            """So near a distant end that the digits run out, the kernel is a power of the distance."""
            if end and s > (last := mp.log(abs(x / end - 1)) + 100):
                return height(last) + (s - last) * (height(last) - height(last - 1))
            return self.log_kernel(end + (x - end) * mp.exp(-s)) - s

        limit = mp.log((x - end) / (stop - end)) if stop != end else mp.inf
        return log_integral(height, limit) + mp.log(abs(x - end))


def assert_ten_digits(got, right, what, slack=1):
    right = float(right)
    assert got == right or abs(got - right) <= slack * 2e-10 * abs(right) + 1e-305, f"{what}: {got}, not {right}"


def check_member(family, point, rng):
    """A member whose bulk lies beyond the range of floats is passed over."""
    module, density = family.numeric(), family.moments.derivation.factorization.density
    theta, truth = [point[s] for s in (*density.parameters.symbols, *density.constants.symbols)], Truth(family, point)
    first, last = module.ppf([0, 1], *theta)
    low, high = np.clip(
        [first, last] if truth.domain.discrete else np.nextafter([first, last], [last, first]), -1e300, 1e300
    )
    if not np.all(abs(module.ppf([0.1, 0.9], *theta)) < 1e300):
        return
    middle = np.clip(module.ppf(0.5, *theta), low, high)
    if middle == 5e-324:
        return
    halves = [truth.log_beyond(middle, upper) for upper in (False, True)]
    log_mass = mp.log(mp.exp(halves[0]) + mp.exp(halves[1]))

    def tails(x, upper):
        """Both logarithms, from that of the smaller tail."""
        logs = [half - log_mass for half in halves]
        if x != middle:
            logs[upper] = truth.log_beyond(x, upper) - log_mass
        small = int(upper if x != middle and logs[upper] < -1e-20 else logs[1] < logs[0])
        logs[1 - small] = mp.log1p(-mp.exp(logs[small]))
        return logs

    def check(x, upper):
        log_cdf, log_sf = logs = tails(x, upper)
        f = mp.exp(truth.log_kernel(mp.mpf(x)) - log_mass)
        rest = mp.exp(log_sf) + f * truth.domain.discrete
        right = {"logcdf": log_cdf, "logsf": log_sf, "cdf": mp.exp(log_cdf), "sf": mp.exp(log_sf), "hazard": f / rest}
        for name, value in right.items():
            assert_ten_digits(getattr(module, name)(x, *theta), value, f"{name}({x!r}, {theta})")
        return logs[upper], f

    check(middle, False)
    for upper, inverse in enumerate((module.ppf, module.isf)):
        q, inward = 10 ** -(10 ** rng.uniform(-0.4, 2.47)), -1 if upper else 1
        exact = inverse(q, *theta)
        log_p, f = check(x := np.clip(exact, low, high), upper)
        gap = float(log_p - mp.log(q))
        if truth.domain.discrete and abs(x) < 1e14:
            assert gap * inward >= -1e-10, f"{inverse.__name__}({q}, {theta}) = {x}"
            assert x == first or (tails(x - 1, upper)[upper] - mp.log(q)) * inward < 1e-10, f"{q}, {theta}: {x}"
        elif not (x in (low, high) and (gap > 0) == (x == (high if upper else low))):
            assert abs(gap) < 1e-10 * (1 + (abs(x) + 1e-310) * f / mp.exp(log_p)), f"{inverse.__name__}({q}, {theta})"
        end, factor = (last if upper else first), 10 ** rng.uniform(0.3, 6)
        with np.errstate(over="ignore"):
            far = end + (x - end) / factor if np.isfinite(end) else x + (x - middle - inward) * factor
        far = np.clip(np.floor(far) if truth.domain.discrete else far, low, high)
        if truth.log_kernel(mp.mpf(far)) > -1e50:  # The oracle's digits reach so far.
            check(far, upper)


def sweep(family, seed, members=MEMBERS, widest=12):
    derivation, rng = family.moments.derivation, random.Random(seed)
    space = derivation.factorization.density.constants + derivation.parameters
    for decades in [2, widest] * (members // 2):
        with mp.workdps(90):
            check_member(family, draw_point(space, rng, decades if derivation.closed_form else min(decades, 0.7)), rng)


def of_one_variable(name):
    return is_scalar(name) and len(load_spec(name)["variables"]) == 1


@pytest.mark.parametrize("name", [*filter(of_one_variable, catalog_names())])
def test_ten_digits_over_the_catalog(name, catalog_family):
    sweep(catalog_family(name), name)


@pytest.mark.parametrize("name", FRESH)
def test_ten_digits_outside_the_catalog(name):
    # At larger shapes the beta prime's far quantiles run in mpmath, for seconds each.
    sweep(symfam.derive(*FRESH[name]), name, widest=4 if name == "beta prime" else 12)


@pytest.mark.parametrize(
    ("name", "function", "arguments", "expected"),
    [
        ("normal", "logcdf", (-38, 0, 1), special.log_ndtr(-38)),
        ("normal", "logsf", (1e150, 0, 1), -5e299),
        ("normal", "hazard", (1e200, 0, 1), 1e200),
        ("normal", "logcdf", (30, 0, 1), -special.ndtr(-30)),
        ("exponential", "hazard", (1e300, 3), 3),
        ("weibull", "sf", (2e200, 1e200, 3), np.exp(-8)),
        ("pareto", "cdf", (3 + 2.0**-40, 2, 3), 2.0**-39 / 3),
        ("beta", "ppf", (1e-200, 3, 5), (1e-200 / 35) ** (1 / 3)),
        ("geometric", "hazard", (1e17, 0.25), 0.25),
        ("bernoulli", "logsf", (0, 1e-300), np.log(1e-300)),
        ("zeta", "cdf", (1, 1 + 2.0**-40), 2.0**-40),
    ],
)
def test_known_values(name, function, arguments, expected, catalog_family):
    assert getattr(catalog_family(name).numeric(), function)(*arguments) == pytest.approx(expected, rel=1e-10, abs=0)


@pytest.mark.parametrize(
    ("name", "law"), [("gamma", stats.gamma(2.5, scale=0.5)), ("binomial", stats.binom(6, 0.3)), ("bernoulli", None)]
)
def test_points_on_and_off_the_support_in_one_array(name, law, catalog_family):
    module, x = catalog_family(name).numeric(), np.array([-np.inf, -1, 0, 0.5, 1, 6, 7, np.inf, np.nan])
    theta, law = {"gamma": (2.5, 2), "binomial": (0.3, 6), "bernoulli": (0.3,)}[name], law or stats.bernoulli(0.3)
    with np.errstate(all="ignore"):
        density = law.pmf(np.clip(x, -9, 9)) if hasattr(law, "pmf") else law.pdf(np.clip(x, -9, 1e9))
        hazard = density / (law.sf(x) + density * hasattr(law, "pmf"))
    np.testing.assert_allclose(module.hazard(x, *theta), hazard, rtol=1e-12)
    np.testing.assert_allclose(module.logcdf(x, *theta), law.logcdf(x), rtol=1e-9)
    np.testing.assert_allclose(module.logsf(x, *theta), law.logsf(x), rtol=1e-12)


@pytest.mark.parametrize("name", ["gamma", "poisson", "truncated-normal", "categorical-three"])
def test_far_points_and_parameters_broadcast(name, catalog_family):
    module, x = catalog_family(name).numeric(), np.array([[1.0], [2.0], [5e3], [1e12]])
    theta = (np.array([0.1, 0.3]), 1e-280 if name == "categorical-three" else 0.5)[: 1 + (name != "poisson")]
    for function in (module.logsf, module.logcdf, module.hazard, module.sf):
        singly = [[function(point, first, *theta[1:]) for first in theta[0]] for point in x[:, 0]]
        np.testing.assert_allclose(function(x, *theta), singly, rtol=1e-11)


def test_a_faint_second_hill_is_part_of_the_tail():
    family = symfam.derive("exp(-t*x) * (1 + exp(3000 - (x - 5000)**2))", "x > 0", "t > 0")
    assert family.numeric().logsf(2500, 1) == pytest.approx(-2000 + 1 / 4 + np.log(np.pi) / 2, rel=1e-11)


def test_a_tabulated_power_tail_goes_on_beyond_the_range_of_floats():
    module, law = symfam.derive(*FRESH["student"]).numeric(), stats.beta(1e-3, 0.5)
    x = np.array([3.0, 1e100, 1e200, 1e305])
    tails = np.r_[law.cdf(1 / (1 + x[:2] ** 2)), x[2:] ** -2e-3 / (1e-3 * special.beta(1e-3, 0.5))] / 2
    np.testing.assert_allclose(module.sf(x, 1e-3), tails, rtol=1e-9)
    np.testing.assert_allclose(module.isf(tails, 1e-3), x, rtol=1e-6)
    draws = module.sample(1e-3, size=20_000, rng=0)
    np.testing.assert_allclose((draws[:, None] > x).mean(axis=0), tails, atol=0.01)
    assert len(np.unique(finite := draws[np.isfinite(draws)])) == len(finite)


@pytest.mark.parametrize("name", [*filter(of_one_variable, catalog_names())])
def test_skewness_and_kurtosis_are_those_of_the_density(name, catalog_family):
    family, rng = catalog_family(name), random.Random(name)
    module, derivation = family.numeric(), family.moments.derivation
    space = derivation.factorization.density.constants + derivation.parameters
    point = draw_point(space, rng, 0.3)
    theta = [point[s] + 30 * (name in HEAVY) for s in derivation.parameters.symbols]
    theta += [point[s] for s in derivation.factorization.density.constants.symbols]
    if hasattr(module, "pmf"):
        weights = module.pmf(x := np.arange(1e5), *theta)
    else:  # The mean over the quantiles, by the tanh-sinh rule.
        t = np.arange(0.005, 4.5, 0.01)
        q = special.expit(-np.pi * np.sinh(t))
        x, weights = np.r_[module.ppf(q, *theta), module.isf(q, *theta)], np.tile(q * (1 - q) * np.cosh(t), 2)
    z = x - np.average(x, weights=weights)
    m2, m3, m4 = (np.average(z**k, weights=weights) for k in (2, 3, 4))
    found = module.skewness(*theta), module.kurtosis(*theta)
    np.testing.assert_allclose(found, [m3 / m2**1.5, m4 / m2**2 - 3], rtol=1e-5, atol=1e-6)


def test_conditions_on_constants_move_the_ends():
    urn = symfam.derive("binomial(a, x) binomial(b, n - x) w^x", "x in 0..n", "w > 0", "a, b, n in 1..oo")
    assert urn.numeric().ppf([0, 1], w=2, a=40, b=25, n=50).tolist() == [25, 40]


def test_a_tail_reaches_past_where_the_density_cancels_in_floats():
    module = symfam.derive("(1/sqrt(x) - 1/sqrt(x + 1)) exp(-a x^(1/10))", "x > 1", "a > 0").numeric()
    # Far out the density is x^(-3/2) exp(-x^(1/10)) / 2, whose tail is an incomplete gamma function.
    tails = [mp.gammainc(-5, mp.mpf(x) ** (mp.mpf(1) / 10)) for x in (1e12, 1e14)]
    assert module.sf(1e14, 1) / module.sf(1e12, 1) == pytest.approx(float(tails[1] / tails[0]), rel=1e-9, abs=0)


@pytest.mark.parametrize(("cut", "holds"), [("x <= c", np.less_equal), ("x > c", np.greater)])
def test_a_real_bound_on_counts_may_be_whole(cut, holds):
    module, x = symfam.derive(f"[{cut}] a^x/x!", "x in 0..oo", "a > 0", "c > 0").numeric(), np.arange(40)
    for c in (4, 4.5):
        weights = holds(x, c) * stats.poisson.pmf(x, 2)
        assert module.pmf(x[:7], 2, c) == pytest.approx(weights[:7] / weights.sum())


def test_a_tabulated_upper_tail_keeps_its_digits_at_an_end_at_zero():
    module, small = symfam.derive("exp(a x - x^4)", "x < 0", "a in real").numeric(), np.array([1e-200, 1e-20, 1e-10])
    assert module.sf(-small, 0) == pytest.approx(small / special.gamma(1.25), rel=1e-9, abs=0)
    assert module.isf(small, 0) == pytest.approx(-small * special.gamma(1.25), rel=1e-9, abs=0)


def test_a_tail_from_a_cliff_has_none_of_the_mass_before_it():
    stairs = symfam.derive("exp(-a floor(x))", "x > 0", "a > 0").numeric()
    for a in (100, 1e4):
        assert stairs.logsf([1, 2], a) == pytest.approx([-a, -2 * a], rel=1e-10)


def test_a_kurtosis_whose_variance_has_no_square_in_floats():
    module = symfam.derive("exp(-b x^2)", "x in -oo..oo", "b > 0").numeric()
    assert module.kurtosis(500) == pytest.approx(np.exp(500) / 2, rel=1e-9)


def test_a_tabulated_tail_close_to_a_singular_end():
    module = symfam.derive("x^(a-1) (1-x)^(b-1) exp(-c x)", "0 < x < 1", ["a > 0", "b > 0", "c in real"]).numeric()
    x = 1 - np.geomspace(5e-7, 2e-4, 12)
    assert module.sf(x, 40, 0.4, 0) == pytest.approx(stats.beta(40, 0.4).sf(x), rel=1e-10)


def test_a_tail_that_ends_at_a_kink_far_from_zero():
    density = "exp(-a (x - c)) if x >= c else exp(b (x - c))"
    code = symfam.derive(density, "x in real", ["a > 0", "b > 0"], "c in real").numeric()
    assert code.cdf(1e6, a=1, b=1000, c=1e6) == pytest.approx(1 / 1001, rel=1e-11, abs=0)


def test_the_median_of_a_symmetric_mixture_is_its_center():
    mixture = symfam.model("exp(-(x - a)^2/2) + exp(-(x - b)^2/2)", "x in real", "a, b in real")
    exec(mixture.to_numpy(only=["ppf"]), module := {"__name__": "mixture"})
    assert module["ppf"]([0.25, 0.5], 1, 41) == pytest.approx([1, 21], rel=1e-10)
