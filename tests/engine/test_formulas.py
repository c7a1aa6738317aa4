"""The formulas of X itself, held to mpmath's quadrature of the density as it was given."""

from functools import cache

import mpmath as mp
import pytest
import sympy as sp

import symfam
from symfam.algebra.quadrature.totals import NumericalIntegral, NumericalSum
from symfam.engine.partition.distribution import Law
from symfam.engine.run import guarded
from symfam.reading import read

HALF = [0, 0.5, 2, 8, 40, mp.inf]
LINE = [-mp.inf, -6, -1, 0.5, 2, 8, mp.inf]
CASES = {
    "gamma": ("gamma", {"alpha": 2.5, "beta": 1.5}, HALF),
    "normal": ("normal", {"mu": 0.5, "sigma": 1.25}, LINE),
    "laplace": ("laplace", {"mu": 0.5, "b": 0.75}, LINE),
    "beta": ("beta", {"alpha": 2.5, "beta": 3.25}, [0, 0.5, 1]),
    "inverse gaussian": ("inverse-gaussian", {"mu": 1.25, "lambda": 3}, HALF),
    "binomial": ("binomial", {"n": 7, "p": 0.375}, range(8)),
    "poisson": ("poisson", {"lambda": 2.5}, range(80)),
    "geometric": (("p (1-p)^x", "x in 0..oo", "0<p<1"), {"p": 0.625}, range(200)),
    "negative binomial": (("binomial(x+r-1, x) p^x", "x in 0..oo", "0<p<1", "r>0"), {"p": 0.375, "r": 2.5}, range(200)),
    "die": (("t^x", "x in 1..6", "t>0"), {"t": 1.25}, range(1, 7)),
    "lindley": (("(1+x) exp(-a x)", "x>0", "a>0"), {"a": 0.75}, HALF),
    "topp-leone": (("(1-x) (x (2-x))^(a-1)", "0<x<1", "a>0"), {"a": 2.5}, [0, 0.5, 1]),
    "uniform member": (("exp(a x)", "0<x<1", "a"), {"a": 0}, [0, 1]),
    "tilted uniform": (("exp(a x)", "0<x<1", "a"), {"a": -1.5}, [0, 1]),
    "von mises": ("von-mises", {"mu": 0.5, "kappa": 1.5}, [-mp.pi, 0.5, mp.pi]),
    # Published distributions, as their papers set them.
    "weighted lindley": (
        (r"f(x) = \frac{\theta^{c+1}}{(\theta+c)\Gamma(c)} x^{c-1}(1+x)e^{-\theta x}, \quad x>0,\ c,\theta>0", None),
        {"c": 2.5, "theta": 1.25},
        HALF,
    ),
    "modified half-normal": (
        (r"f(x) \propto x^{\alpha-1}\exp(-\beta x^2+\gamma x), \quad x>0,\ \alpha,\beta>0,\ \gamma\in\mathbb{R}", None),
        {"alpha": 2.5, "beta": 0.75, "gamma": 0.5},
        HALF,
    ),
    "unit-lindley": (
        (r"f(x) = \frac{\theta^2}{1+\theta}(1-x)^{-3}\exp\left(-\frac{\theta x}{1-x}\right)", "0<x<1", r"\theta>0"),
        {"theta": 1.5},
        [0, 0.5, 0.9, 0.99],
    ),
    "bell": (
        (
            r"P(X=x) = \frac{\theta^{x}e^{1-e^{\theta}}B_x}{x!}, \quad x=0,1,\ldots",
            None,
            r"\theta>0",
        ),
        {"theta": 0.75},
        range(120),
    ),
    "new discrete lindley": (
        (r"p(x) = \frac{\theta^2}{1+\theta}(2+x)(1-\theta)^x, \quad x = 0,1,2,\dots;\ 0<\theta<1", None),
        {"theta": 0.625},
        range(200),
    ),
    "cartwright": (
        (
            r"f(x) = \frac{2^{1/\zeta-1}\Gamma^2(1/\zeta+1)}{\pi\Gamma(2/\zeta+1)}(1+\cos x)^{1/\zeta}",
            r"-\pi \le x < \pi",
            r"\zeta > 0",
        ),
        {"zeta": 0.75},
        [-mp.pi + 1e-7, -1, 0, 1, mp.pi - 1e-7],
    ),
}


class Member:
    def __init__(self, source, values, cuts):
        self.family = symfam.load(source) if isinstance(source, str) else symfam.derive(*source)
        self.values, self.cuts, self.counts = values, cuts, isinstance(cuts, range)
        self.kernel = self.function(values)
        self.mass = self.total(self.kernel)

    def function(self, values):
        return sp.lambdify(self.family.variables, self.exact(self.family.density, values), "mpmath")

    @staticmethod
    def exact(expr, values):
        return expr.subs({s: sp.Rational(values[s.name]) for s in expr.free_symbols if s.name in values})

    def at(self, expr, **further):
        return complex(self.exact(expr, self.values | further).evalf(20))

    def total(self, function, up_to=mp.inf):
        cuts = [cut for cut in self.cuts if cut <= up_to]
        if self.counts:
            return mp.fsum(function(mp.mpf(k)) for k in cuts)
        return mp.quad(function, cuts if up_to == mp.inf else [*cuts, up_to])

    def mean(self, function, up_to=mp.inf):
        return complex(self.total(lambda x: function(x) * self.kernel(x), up_to) / self.mass)


@cache
def _member(name):
    return Member(*CASES[name])


@pytest.fixture(params=CASES)
def member(request):
    return _member(request.param)


def near(value):
    return pytest.approx(value, rel=1e-7, abs=1e-9)


def test_tails(member):
    family = member.family
    for x in (1, 3, min(member.cuts[-1], 6)) if member.counts else (0.25, 0.875):
        density, below = complex(member.kernel(mp.mpf(x)) / member.mass), member.mean(lambda _: 1, x)
        assert member.at(family.pdf, x=x) == near(density)
        assert member.at(family.cdf, x=x) == near(below)
        assert member.at(family.sf, x=x) == near(1 - below)
        assert member.at(family.hazard, x=x) == near(density / (1 - below + density * member.counts))


@pytest.mark.parametrize("level", [0.125, 0.875])
def test_quantile(member, level):
    x = member.at(member.family.quantile("level"), level=level).real
    below = member.mean(lambda _: 1, x).real
    if member.counts:
        assert member.mean(lambda _: 1, x - 1).real < level <= below
    else:
        assert below == near(level)


def test_transforms(member):
    assert member.at(member.family.mgf("s"), s=0.25) == near(member.mean(lambda x: mp.exp(x / 4)))
    assert [member.at(member.family.mgf(0)), member.at(member.family.cf(0))] == near([1, 1])
    assert member.at(member.family.cf("s"), s=-0.75) == pytest.approx(
        member.mean(lambda x: mp.expj(-0.75 * x)), abs=1e-6
    )


def test_moments(member):
    family, mean = member.family, member.mean(lambda x: x).real
    order = 3 if member.cuts[0] < 0 else 1.5
    assert member.at(family.raw_moment("s"), s=order) == near(member.mean(lambda x: x**order))
    second, third, fourth = (member.mean(lambda x, k=k: (x - mean) ** k).real for k in (2, 3, 4))
    assert member.at(family.skewness) == near(third / second**1.5)
    assert member.at(family.kurtosis) == near(fourth / second**2 - 3)
    assert member.at(family.expectation("(x - w)^2 exp(-s x)"), w=2, s=0.125) == near(
        member.mean(lambda x: (x - 2) ** 2 * mp.exp(-x / 8))
    )


@pytest.mark.parametrize("name", [name for name in CASES if name != "uniform member"])
def test_mode(name):
    member = _member(name)
    top = member.kernel(mp.mpf(member.at(member.family.mode).real))
    low, high = max(member.cuts[0], -10), min(member.cuts[-1], 10)
    grid = range(low, high + 1) if member.counts else mp.linspace(low, high, 400)[1:-1]
    assert all(member.kernel(mp.mpf(x)) <= top * (1 + 1e-12) for x in grid)


@pytest.mark.parametrize(
    ("source", "members", "grid"),
    [
        (("(1 + x^2) exp(-a x)", "x > 0", "a > 0"), [(0.5,), (0.875,), (2,)], mp.linspace(0, 8, 801)),
        (("exp(a cos(x) + b sin(2 x))", "0 <= x < 2 pi"), [(1, 2), (-1, 0), (-0.25, -3)], mp.linspace(0, 6.28, 629)),
        (("exp(a x) (1 + 9 (x - 6)^2)/x!", "x in 0..oo"), [(1,), (1.875,), (2.5,)], range(40)),
    ],
)
def test_the_highest_of_several_peaks(source, members, grid):
    family = symfam.derive(*source)
    kernel = sp.lambdify([*family.variables, *family.parameters], family.density, "mpmath")
    for member in members:
        found = family.mode.subs(dict(zip(family.parameters, member, strict=True))).evalf()
        assert float(found) == pytest.approx(float(max(grid, key=lambda x, at=member: kernel(x, *at))), abs=0.01)


@pytest.mark.parametrize(
    ("source", "values", "exact"),
    [
        (("exp(k cos(x - m))", "0 <= x < 2 pi", ["k > 0", "m"]), {"k": 1, "m": 0}, 0),
        (("exp(k cos(2 x))", "0 <= x < 2 pi"), {"k": 2}, mp.pi),
        (("exp(k cos(2 x))", "0 < x < 2 pi", "k > 0"), {"k": 2}, mp.pi),
        (("exp(k x^2)", "-1 <= x < 1"), {"k": 1}, -1),
    ],
)
def test_an_end_that_is_left_out_loses_a_tie_for_the_mode(source, values, exact):
    assert float(Member.exact(symfam.derive(*source).mode, values).evalf()) == pytest.approx(float(exact))


def test_of_two_equal_peaks_the_mode_is_the_larger():
    axial = symfam.derive("exp(k cos(2 (x - m)))", "0 <= x < 2 pi", ["k > 0", "0 <= m < pi"])
    assert axial.mode == axial.parameters[1] + sp.pi
    assert "highest at several points" in axial.to_markdown(sections=["density"])
    assert symfam.derive("exp(-a ||x| - 1|)", "x in real", "a > 0").mode == 1


@pytest.mark.parametrize(
    ("density", "support", "exact", "said"),
    [
        ("exp(-b floor(x))", "x > 0", 0, "throughout $0 < x < 1$"),
        ("exp(b min(x, 1))", "0 < x < 2", 1, "throughout $1 < x < 2$"),
        ("exp(-b max(x - 2, 0))", "x in 0..oo", 2, "several points"),
    ],
)
def test_a_density_that_is_level_at_its_highest(density, support, exact, said):
    family = symfam.derive(density, support, "b > 0")
    assert family.mode == exact
    assert said in family.to_markdown(sections=["density"])


def test_a_step_at_an_end_that_is_left_out_is_no_peak():
    """The teeth fall from 0, 1 and 2, each from higher than the last. The next would start at 3."""
    assert symfam.derive("exp(b (2 floor(x) - x))", "0 < x < 3", "b > 0").mode == 2
    assert symfam.derive("exp(b (x % 1))", "0 < x < 3", "b > 0").mode == 3


@pytest.mark.parametrize("name", ["poisson", "binomial", "geometric"])
def test_the_generating_function_of_a_count(name):
    member = _member(name)
    series = member.family.expectation(sp.Symbol("z", real=True) ** member.family.variables[0])
    for z in (-1.5, 0, 0.25, 1.5):
        assert member.at(series, z=z) == near(member.mean(lambda x, z=z: mp.mpf(z) ** x))
    assert not Member.exact(series, {**CASES[name][1], "z": -1.5}).has(sp.Sum)


def test_a_generating_function_is_not_continued_past_its_radius():
    series = _member("geometric").family.expectation("z^x")
    assert Member.exact(series, {"p": 0.5, "z": 2}) == sp.oo
    assert Member.exact(series, {"p": 0.5, "z": -2}).evalf().has(sp.Sum)


@pytest.mark.parametrize("order", [1, 2])
def test_the_mean_of_a_harmonic_number(order):
    mean = _member("geometric").family.expectation(f"harmonic(x, {order})")
    assert float(Member.exact(mean, {"p": 0.5}).evalf()) == pytest.approx(float(mp.polylog(order, 0.5)), rel=1e-12)


def test_moments_of_pearsons_system_by_their_recurrence():
    member = Member(("(1 + x^2)^(-m) exp(-n atan(x))", "x in R", ["m > 1/2", "n"]), {"m": 4.5, "n": 1.25}, LINE)
    for order in (1, 2, 3):
        moment = member.family.raw_moment(order)
        assert not moment.has(sp.Integral) and member.at(moment) == near(member.mean(lambda x, k=order: x**k))
    assert Member.exact(member.family.raw_moment(2), {"m": 1.5, "n": 1.25}) == sp.oo


def test_the_mode_follows_the_parameters_that_decide_the_poles():
    mode = symfam.derive("x^(b-1) (-log(x))^(a-1)", "0 < x < 1", ["a > 0", "b > 0"]).mode
    found = [Member.exact(mode, {"a": a, "b": b}) for a, b in ((3, 2), (0.5, 2), (2, 0.5), (2, 1), (0.5, 0.5))]
    assert found == [sp.exp(-2), 1, 0, 0, sp.nan]


@pytest.mark.parametrize("weight", ["1", "1/x!"])
def test_a_series_with_one_linear_factor_is_elementary(weight):
    member = Member((f"(x + c) t^x * {weight}", "x in 0..oo", "0 < t < 1", "c > 0"), {"t": 0.375, "c": 2.5}, range(90))
    assert not member.family.pdf.has(sp.hyper, sp.Sum)
    assert member.at(member.family.pdf, x=2) == near(complex(member.kernel(mp.mpf(2)) / member.mass))


def test_counts_that_only_fall_have_their_mode_first():
    assert symfam.derive("exp(-m x) (m x)^(x - 1)/x!", "x in 1..oo", "0 < m < 1").mode == 1


def test_a_mode_that_is_not_proved_is_not_given():
    with pytest.raises(symfam.Undecided, match="several peaks"):
        _ = symfam.derive("(2 + sin(x)) exp(-a x^2)", "x in (-oo, oo)", "a > 0").mode


def test_where_a_transform_is_finite_may_depend_on_a_shape():
    """exp(t x - x^k) has a finite integral if k > 1, if t <= 0, or if k = 1 and t < 1."""
    mgf = symfam.load("weibull").mgf("t")
    for k, t in ((0.5, 0.25), (1, 1), (1, 2)):
        assert Member.exact(mgf, {"k": k, "t": t, "lambda": 1}) == sp.oo
    for k, t in ((0.5, -1), (1, 0.5), (2, 3)):
        exact = mp.quad(lambda u, k=k, t=t: mp.exp(t * u ** (1 / k) - u), HALF)
        assert float(Member.exact(mgf, {"k": k, "t": t, "lambda": 1})) == pytest.approx(float(exact), rel=1e-7)


@pytest.mark.parametrize(
    ("source", "values", "cuts"),
    [
        (("x^(a-1) exp(-b x)", "1/2 < x < 3", ["a", "b > 0"]), {"a": -1.5, "b": 0.75}, [0.5, 3]),
        CASES["topp-leone"],
    ],
)
def test_tails_in_closed_form(source, values, cuts):
    member = Member(source, values, cuts)
    assert not sp.Tuple(member.family.pdf, member.family.cdf).has(sp.Integral, sp.betainc)
    assert member.at(member.family.cdf, x=0.875) == near(member.mean(lambda _: 1, 0.875))


@pytest.mark.parametrize("source", ["continuous-bernoulli", ("a exp(a x)/(exp(a) - 1)", "0 < x < 1", "a in (-oo, oo)")])
def test_a_removable_singularity_has_the_uniform_law(source):
    family = symfam.load(source) if isinstance(source, str) else symfam.derive(*source)
    at = {family.parameters[0].name: 0.5 if isinstance(source, str) else 0, "x": 0.25}
    formulas = family.pdf, family.cdf, family.hazard, family.quantile(0.125), family.raw_moment("1/2")
    assert [float(Member.exact(formula, at)) for formula in formulas] == near([1, 0.25, 4 / 3, 0.125, 2 / 3])


def test_information(member):
    """The score is taken by central differences of the normalized density."""
    family, step = member.family, sp.Rational(1, 10**5)
    assert member.at(family.entropy) == near(member.mean(lambda x: -mp.log(member.kernel(x) / member.mass)))

    def score(name):
        moved = [member.function(member.values | {name: sp.Rational(member.values[name]) + h}) for h in (step, -step)]
        shift = mp.log(member.total(moved[0]) / member.total(moved[1]))
        return lambda x: (mp.log(moved[0](x) / moved[1](x)) - shift) / (2 * float(step))

    scores = [score(parameter.name) for parameter in family.parameters]
    fisher = mp.matrix([[member.mean(lambda x, a=a, b=b: a(x) * b(x)).real for a in scores] for b in scores])
    assert member.at(family.jeffreys) == pytest.approx(complex(mp.sqrt(mp.det(fisher))), rel=1e-4)


def test_divergences(member):
    name = member.family.parameters[0].name
    other = {name: sp.Rational(member.values[name]) * 7 / 8 + sp.Rational(1, 64)}
    kernel = member.function(member.values | other)
    mass = member.total(kernel)
    assert member.at(member.family.cross_entropy(other)) == near(member.mean(lambda x: -mp.log(kernel(x) / mass)))
    for order in (0.5, 2):
        mean = member.mean(lambda x, order=order: (member.kernel(x) / member.mass * mass / kernel(x)) ** (order - 1))
        assert member.at(member.family.renyi(other, order)) == near(mp.log(mean.real) / (order - 1))


@pytest.mark.parametrize(
    ("source", "formula", "values"),
    [
        ("gamma", lambda f: f.mgf(2), {"alpha": 3, "beta": 2}),
        ("gamma", lambda f: f.raw_moment(-3), {"alpha": 3, "beta": 2}),
        ("gamma", lambda f: f.renyi({"beta": 5}, 2), {"alpha": 3, "beta": 2}),
        ("log-normal", lambda f: f.mgf("1/100"), {"mu": 0, "sigma": 1}),
        ("inverse-gamma", lambda f: f.raw_moment("r"), {"alpha": 3, "beta": 2, "r": 3}),
        ("poisson", lambda f: f.raw_moment(-1), {"lambda": 3}),
    ],
)
def test_a_divergent_integral_is_infinite(source, formula, values):
    assert Member.exact(formula(symfam.load(source)), values) == sp.oo


def test_the_jeffreys_prior_of_a_normal():
    family = symfam.load("normal")
    assert family.jeffreys == sp.sqrt(2) / family.parameters[1] ** 2


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        (lambda: symfam.load("gamma").quantile(2), "between 0 and 1"),
        (lambda: symfam.load("gamma").mgf("x"), "names the variable"),
        (lambda: symfam.load("gamma").renyi({}, -1), "positive"),
        (lambda: symfam.load("normal").raw_moment(0.5), "can be negative"),
        (lambda: symfam.load("normal-gamma").cdf, "one variable"),
        (lambda: symfam.load("dirichlet").cdf, "arrays"),
    ],
)
def test_refusals(formula, words):
    with pytest.raises(symfam.InputError, match=words):
        formula()


def test_a_law_needs_no_exponential_family():
    density = read("(k/s) (x/s)^(k-1) / (1 + (x/s)^k)^2", "x > 0", ["k > 0", "s > 0"])
    law, values = Law(density.expression, density.variables, density.parameters), {"k": 3, "s": 2, "x": 4, "q": 0.5}
    cdf, quantile, power_mean = guarded(lambda: (law.cdf, law.quantile, law.power_mean), None)
    assert Member.exact(cdf, values) == sp.Rational(8, 9)
    assert Member.exact(quantile, values) == 2
    assert float(Member.exact(power_mean, values | {"t": 1})) == near(float(2 * mp.pi / 3 / mp.sin(mp.pi / 3)))
    assert Member.exact(power_mean, values | {"t": 3}) == sp.oo


@pytest.mark.parametrize(
    ("source", "values", "cuts"),
    [
        (("exp(-b x^4) (2 if x < 1 else 1)/(1 + x)", "0 < x < 3", "b"), {"b": 0.25}, [0, 1, 3]),
        (("exp(-b |x - 1|)/(1 + x^2)", "-2 < x < 3", "b"), {"b": 1}, [-2, 1, 3]),
    ],
)
def test_a_step_stays_inside_an_integral_that_has_no_closed_form(source, values, cuts):
    member = Member(source, values, cuts)
    mgf = member.family.mgf("t")
    assert not mgf.free_symbols & set(member.family.variables)
    exact = mp.quad(lambda x: member.kernel(x) * mp.exp(x / 2), cuts) / member.mass
    assert member.at(mgf, t=0.5) == near(complex(exact))


@pytest.mark.parametrize(
    ("source", "values", "exact"),
    [
        (("exp(a x + b |x|)", "-1 < x < 2"), {"a": 1, "b": 1}, (1 + (mp.e - 1) / 2) / (1 + (mp.e**4 - 1) / 2)),
        (("exp((a^2 + b^2 - 1) x)", "0 < x < 1"), {"a": 0, "b": -1}, 0.5),
        (("exp((b^2 - a) x)", "0 < x < 1"), {"a": 4, "b": -2}, 0.5),
        (("x^(a-1) exp(-b x - c/x)", "x > 0", ["a", "b >= 0", "c >= 0"]), {"a": 1, "b": 2, "c": 0}, 1 - 1 / mp.e),
    ],
)
def test_the_cdf_where_its_general_formula_has_no_value(source, values, exact):
    found = Member.exact(symfam.derive(*source).cdf, values | {"x": 0.5})
    assert float(found) == pytest.approx(float(exact))


def test_three_removable_singularities_that_meet():
    family = symfam.derive("exp(a x + b max(x - 1, 0) + c max(x - 2, 0))", "0 < x < 3")
    assert family.log_mass.subs(dict.fromkeys(family.parameters, 0)) == sp.log(3)


@pytest.mark.parametrize(
    ("source", "values", "exact"),
    [
        (("(x - 1)^2 exp(-t x)", "x > 0", "t > 0"), {"t": 0.5}, 5),
        (("(x - 1)^2 exp(-t x)", "x > 0", "t > 0"), {"t": 2}, 0),
        (("|x|^a exp(-|x|) (2 if x < 0 else 1)", "x != 0", "a > -1"), {"a": 1.5}, -1.5),
        (("|x|^a exp(-|x|) (2 if x < 0 else 1)", "x != 0", "a > -1"), {"a": -0.5}, 0),
        (("exp(-(x - m)^2)", "x in (-oo, -1) or (2, oo)"), {"m": 0.25}, -1),
        (("t^x/x!", "x in {1, 3, 5, ...}", "t > 0"), {"t": 4.5}, 5),
        (("min(x, 1/x)^a/x", "x > 0", "a > 0"), {"a": 5}, 1),
        (("min(x, 1/x)^a/x", "x > 0", "a > 0"), {"a": 0.5}, 0),
        (("t^|x + 7|", "x in integers", "0 < t < 1"), {"t": 0.5}, -7),
    ],
)
def test_the_mode_among_kinks_jumps_and_holes(source, values, exact):
    assert float(Member.exact(symfam.derive(*source).mode, values).evalf()) == pytest.approx(exact)


@pytest.mark.parametrize(
    ("source", "member"),
    [
        (("exp(-(x^2 - 2 r x y + y^2)/(2 (1 - r^2)))", ["x in real", "y in real"], "-1 < r < 1"), (0,)),
        (("exp(a x + a b x^2 + (exp(b) + a) x^3)", "0 < x < 1", ["a", "b"]), (0, 1)),
    ],
)
def test_the_inverse_has_a_value_where_a_denominator_would_vanish(source, member):
    family = symfam.derive(*source)
    eta = sp.Tuple(*family.eta).subs(dict(zip(family.parameters, member, strict=True)))
    assert sp.Tuple(*family.inverse).subs(dict(zip(family.natural, eta, strict=True))) == member


def test_the_mode_and_the_moments_on_a_face():
    family = symfam.derive("x^(-3/2) exp(-a x - b/x)", "x > 0", ["a >= 0", "b > 0"])
    levy, moment = {"a": 0, "b": 2}, family.raw_moment("r")
    assert Member.exact(family.mode, levy) == sp.Rational(4, 3)
    assert float(Member.exact(moment, levy | {"r": 0.25})) == pytest.approx(2**0.25 * mp.gamma(0.25) / mp.gamma(0.5))
    assert Member.exact(moment, levy | {"r": 1}) == sp.oo
    bounded = symfam.derive("x^c exp(d x - b/x)", "0 < x < 1", ["b >= 0", "c", "d"])
    assert Member.exact(bounded.mode, {"b": 0, "c": -0.5, "d": 2}) == 0


@pytest.mark.parametrize(
    ("source", "level", "exact"),
    [
        (("t^x/x!", "x in 0..oo and x != 2 and x != 3", "t > 0"), 0.3, 1),  # P(X <= 1) is 4/(e^3 - 9), or 0.36.
        (("t^x/x!", "x in 0..oo and x != 2 and x != 3", "t > 0"), 0.4, 4),
        (("x^(t - 1) exp(-x)", "x in (0, 1) or (6, oo)", "t > 0"), 0.3, 0.766159099086),
        (("x^(t - 1) exp(-x)", "x in (0, 1) or (6, oo)", "t > 0"), 0.8, 7.053939394719),
        (("|x|^t exp(-|x|)", "x in (-oo, -1) or (1, oo)", "t > 0"), 0.5, -1),
    ],
)
def test_a_quantile_is_not_in_a_hole(source, level, exact):
    assert float(Member.exact(symfam.derive(*source).quantile(level), {"t": 3}).evalf()) == pytest.approx(exact)


def test_a_case_that_ties_a_count_to_a_real_stays_inside_their_totals():
    race = symfam.derive("exp(-t x) t^k/k!", ["x > 0", "k in 0..oo"], "t > 0").expectation("x < k")
    assert float(Member.exact(race, {"t": 2}).evalf()) == pytest.approx(1 - mp.exp(2 * (mp.exp(-2) - 1)))
    x, k, t = sp.symbols("x k t", real=True)
    inner = NumericalSum(sp.Piecewise((t**k, x < k), (0, True)), (k, 0, sp.oo))
    assert NumericalIntegral(x * inner, (x, 0, 1)).subs(t, sp.S.Half).free_symbols == set()


def test_a_mean_has_a_case_where_a_constant_makes_it_zero_over_zero():
    counts = symfam.derive(*CASES["negative binomial"][0])
    assert Member.exact(counts.expectation("1/(x + 1)"), {"r": 1, "p": sp.S.Half}) == sp.log(2)
    pair = symfam.derive("x^(k - 1) exp(a y)", ["1 < x < 2", "0 < y < 1"], "a", "k")
    assert float(Member.exact(pair.mean[0], {"k": -1})) == pytest.approx(2 * mp.log(2))
    assert float(Member.exact(pair.variance[0, 0], {"k": -2})) == pytest.approx(8 * mp.log(2) / 3 - 16 / 9)


def test_the_edge_of_convergence_is_recognized_at_fractions():
    counts = symfam.derive(*CASES["negative binomial"][0])
    for other in (0.25, sp.Rational(1, 4)):
        assert Member.exact(counts.renyi({"p": other}, 2), {"r": 2, "p": sp.S.Half}) == sp.oo
    assert Member.exact(counts.mgf("log(4/3)"), {"r": 2, "p": sp.Rational(3, 4)}) == sp.oo


def test_an_integral_with_no_value_is_tried_once(monkeypatch):
    x, tries, ball = sp.Dummy(positive=True), [], NumericalIntegral.ball
    monkeypatch.setattr(NumericalIntegral, "ball", lambda *given: tries.append(given) or ball(*given))
    assert NumericalIntegral(1 / x, (x, 1, sp.oo)).evalf().has(sp.Integral)
    assert len(tries) == len({digits for _, _, digits in tries})


def _at(formula, **values):
    return formula.subs({symbol: values[symbol.name] for symbol in formula.free_symbols})


def test_the_mode_of_a_table_whose_normalizer_has_cases():
    mode = symfam.derive("p^x", "x in 1..4", "p > 0").mode
    assert [_at(mode, p=p) for p in (sp.S.Half, 1, 2)] == [1, 4, 4]


@pytest.mark.parametrize(
    ("source", "t", "exact"),
    [(("exp(a x)", "x in 1..20"), 2 * sp.pi, 1), (("exp(a x) cos(x)", "-pi/2 < x < pi/2"), 1, mp.pi / 4)],
)
def test_a_characteristic_function_has_a_value_where_its_divisor_vanishes(source, t, exact):
    found = _at(symfam.derive(*source, "a in real").cf("t"), a=0, t=t)
    assert abs(complex(found.evalf()) - exact) < 1e-10


def test_a_singular_count_among_several_variables():
    family = symfam.derive("a^x b^y/(x! y!)", ["x in 0..oo", "y in 0..oo"], ["a > 0", "b > 0"])
    assert [family.expectation(g) for g in ("y/x", "1/(x + y)", "(y - 1)/x")] == [sp.oo, sp.oo, sp.nan]
    exact = mp.fsum(k * mp.log(k) / mp.factorial(k) for k in range(1, 30)) / mp.e
    assert abs(_at(family.expectation("x log(x)"), a=1, b=2).evalf() - exact) < 1e-10
    assert symfam.load("binomial").expectation("1/(n - x)") == sp.oo


def test_a_function_of_one_variable_is_averaged_over_its_marginal():
    family = symfam.derive("(l y)^x exp(-b y)/x!^2", ["x in 0..oo", "y > 0"], ["l > 0", "b > 0"])
    mean = _at(family.expectation("(-1)^x"), l=3, b=2)
    assert not mean.has(sp.Integral)
    assert abs(mean.evalf() - mp.exp(-3)) < 1e-10


def test_the_other_member_meets_the_bounds_that_tie_its_parameters():
    family = symfam.derive("p^(x == 0) q^(x == 1) (1 - p - q)^(x == 2)", "x in 0..2", ["0 < p < 1", "0 < q < 1 - p"])
    with pytest.raises(symfam.InputError, match="No member"):
        family.kl({"p": 0.7, "q": 0.7})


def test_a_total_that_diverges_only_far_out_has_no_value():
    x, power = sp.Symbol("x", positive=True), sp.Rational(1001, 1000)
    for total in (
        NumericalIntegral(sp.exp(x**power - 2 * x), (x, 0, sp.oo)),
        NumericalIntegral(sp.exp(x**-power - 2 / x), (x, 0, 1)),
        NumericalSum(sp.exp(x**power) / 9**x, (x, 1, sp.oo)),
    ):
        assert total.evalf().has(sp.Integral, sp.Sum)


def test_the_mean_of_a_wave_comes_from_the_characteristic_function():
    levy = symfam.derive("x^(-3/2) exp(-c/(2x))", "x > 0", "c > 0")
    mean, cf = levy.expectation("3 cos(2 x - 1) + sin(x) + 1/x"), lambda t: mp.exp(-mp.sqrt(-4j * t))
    assert float(Member.exact(mean, {"c": 2})) == pytest.approx(3 * (cf(2) * mp.expj(-1)).real + cf(1).imag + 0.5)


def test_a_mode_has_no_case_that_is_never_reached():
    """The power of the sine is flat at zero, and below that it has a pole at both ends."""
    family = symfam.derive("sin(x)^a", "0 < x < pi", "a in real")
    assert family.mode == sp.Piecewise((sp.pi / 2, family.parameters[0] > 0), (sp.nan, True))
