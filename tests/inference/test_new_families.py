"""Each new family is held to SciPy, to quadrature or to enumeration."""

import itertools
import math
import pickle
from collections import Counter

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

import symfam
from symfam import InputError, Undecided


def at(expr, **values):
    return float(expr.subs({symbol: values[symbol.name] for symbol in expr.free_symbols}))


@pytest.mark.parametrize(
    ("values", "arguments", "constants"),
    [
        ({"alpha": 2.5}, {"beta": 3}, []),
        ({"alpha": "alpha"}, {"beta": 3, "alpha": 2.5}, ["alpha"]),
        ({"alpha": sp.Symbol("k")}, {"beta": 3, "k": 2.5}, ["k"]),
        ({"alpha": "beta - 1/2"}, {"beta": 3}, []),
        ({"beta": np.int64(3)}, {"alpha": 2.5}, []),
    ],
)
def test_given_keeps_the_members(catalog_family, values, arguments, constants):
    family = catalog_family("gamma").given(**values)
    assert family.order == 1
    assert [symbol.name for symbol in family.constants] == constants
    assert family.numeric().logpdf(0.7, **arguments) == pytest.approx(stats.gamma(2.5, scale=1 / 3).logpdf(0.7))


def test_given_narrows_the_other_parameters(catalog_family):
    family = catalog_family("categorical-three").given(p2=0.3)
    [p1] = family.parameters
    assert [bool(family.parameter_space.subs(p1, value)) for value in (0.69, 0.71)] == [True, False]
    assert catalog_family("normal").given(sigma="mu").kind == "curved"


def test_given_sets_constants_and_dimensions(catalog_family):
    assert catalog_family("binomial").given(n=7).numeric().pmf(2, 0.4) == pytest.approx(stats.binom(7, 0.4).pmf(2))
    assert catalog_family("categorical").given(d=3).order == 2


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("gamma", {"alpha": -1}, "outside its domain"),
        ("gamma", {"alfa": 1}, "Did you mean alpha"),
        ("gamma", {"alpha": math.nan}, "finite number"),
        ("gamma", {"alpha": "x"}, "names x"),
        ("gamma", {}, "alpha, beta"),
        ("binomial", {"n": 2.5}, "outside its domain"),
        ("poisson", {"lambda_": 2}, "one distribution"),
    ],
)
def test_given_refuses(catalog_family, name, values, message):
    with pytest.raises(InputError, match=message):
        catalog_family(name).given(**values)


def test_given_tells_single_values_from_none():
    family = symfam.derive("exp(a*x + b*x^2 + c*x^3)", "0 < x < 1", ["0 <= a <= 1", "a <= b <= 1", "c in real"])
    for values in ({"b": 0}, {"a": 1}):  # These leave a = 0, and b = 1.
        with pytest.raises(InputError, match="only single values"):
            family.given(**values)
    with pytest.raises(InputError, match="outside its domain"):
        family.given(b=-1)
    assert family.given(a="-b^2", b=0).order == 1


def test_the_callers_symbols_survive():
    x, a, b = sp.symbols("x a b", positive=True)
    family = symfam.derive(x ** (a - 1) * sp.exp(-b * x), x).given(a=2).truncate(x > 1).tilt(sp.log(x))
    assert family.variables == (x,)
    assert family.parameters[0] == b


@pytest.mark.parametrize("domain", ["1..4", "{1, 2, 3, 4, -3}", "[1/2, 4]", range(1, 5), "0 < x < 5"])
def test_truncated_counts(catalog_family, domain):
    masses = stats.poisson(2.5).pmf(np.arange(6)) * [0, 1, 1, 1, 1, 0]
    found = catalog_family("poisson").truncate(domain).numeric().pmf(np.arange(6), 2.5)
    assert found == pytest.approx(masses / masses.sum())


def test_truncation_with_symbolic_ends(catalog_family):
    family = catalog_family("exponential").truncate("(a, b)")
    expected = stats.truncexpon(b=2 * 1.5, loc=1, scale=1 / 1.5)
    assert family.numeric().logpdf(2.0, 1.5, a=1, b=3) == pytest.approx(expected.logpdf(2.0))
    assert at(family.mean, **{"lambda": 1.5, "a": 1, "b": 3}) == pytest.approx(expected.mean())


def test_truncation_of_one_of_several_variables(catalog_family):
    pair = symfam.product(catalog_family("exponential"), catalog_family("geometric"))
    with pytest.raises(InputError, match="which one"):
        pair.truncate("(1, oo)")
    found = pair.truncate({"x1": "(1, oo)"}).numeric().logpdf(1.5, 2, 2.0, 0.3)
    assert found == pytest.approx(stats.expon(1, 0.5).logpdf(1.5) + stats.geom(0.3, loc=-1).logpmf(2))


@pytest.mark.parametrize(
    ("domain", "message"), [("(-3, -1)", "Nothing is left"), ("0..3", "probability zero"), ("(0, lambda)", "parameter")]
)
def test_truncate_refuses(catalog_family, domain, message):
    with pytest.raises(InputError, match=message):
        catalog_family("exponential").truncate(domain)


def test_tilts(catalog_family):
    gamma = catalog_family("exponential").tilt("log(x)")
    assert gamma.numeric().logpdf(0.7, 3.0, 1.5) == pytest.approx(stats.gamma(2.5, scale=1 / 3).logpdf(0.7))
    with pytest.raises(InputError, match="names y"):
        catalog_family("exponential").tilt("y")


def test_a_truncated_and_tilted_family_from_outside_the_catalog(lindley):
    def kernel(x):
        return (1 + x) * math.exp(-1.2 * x + 0.4 * math.sqrt(x))

    found = lindley.truncate("(1, 4)").tilt("sqrt(x)").numeric().pdf(2.0, 1.2, 0.4)
    assert found == pytest.approx(kernel(2.0) / integrate.quad(kernel, 1, 4)[0])


def test_products(catalog_family):
    poisson, gamma = catalog_family("poisson"), catalog_family("gamma")
    triple = symfam.product(poisson, gamma, poisson)
    assert triple.order == 4
    expected = stats.poisson(2).logpmf(1) + stats.gamma(3, scale=2).logpdf(0.5) + stats.poisson(5).logpmf(4)
    assert triple.numeric().logpdf(1, 0.5, 4, lambda1=2, alpha=3, beta=0.5, lambda3=5) == pytest.approx(expected)
    assert symfam.product(poisson, poisson, shared="lambda").order == 1


def test_a_shared_parameter_ranges_where_every_family_allows_it(catalog_family):
    normal, wald = catalog_family("normal"), catalog_family("inverse-gaussian")
    for pair in ((normal, wald), (wald, normal)):
        joint = symfam.product(*pair, shared="mu")
        expected = stats.norm(2, 3).logpdf(1) + stats.invgauss(2 / 5, scale=5).logpdf(1)
        assert joint.numeric().logpdf(1, 1, mu=2, sigma=3, lambda_=5) == pytest.approx(expected)
        assert not joint.parameter_space.subs({p: -1 if p.name == "mu" else 1 for p in joint.parameters})
    with pytest.raises(InputError, match="in common"):
        symfam.product(wald, symfam.derive("exp(mu x)", "x > 0", "mu < 0"), shared="mu")


def test_copies_with_symbolic_n(catalog_family):
    n, single = sp.Symbol("n"), catalog_family("gamma")
    sample = pickle.loads(pickle.dumps(single.iid(n)))
    assert (sample.A, sample.order, sample.constants, sample.eta) == (n * single.A, 2, (n,), single.eta)
    assert at(sample.in_parameters(sample.cov_T)[1, 1], n=5, alpha=2, beta=3) == pytest.approx(
        stats.gamma(10, scale=1 / 3).var()
    )
    x, module = np.array([0.3, 1.0, 2.2]), sample.numeric()
    assert module.logpdf(x, 2.0, 3.0) == pytest.approx(stats.gamma(2, scale=1 / 3).logpdf(x).sum())
    assert module.sufficient_statistics(x) == pytest.approx([np.log(x).sum(), x.sum()])
    assert module.log_partition([1.0, -3.0], n=3) == pytest.approx(at(sample.A, eta1=1, eta2=-3, n=3))


def test_copies_from_outside_the_catalog(lindley):
    x = np.linspace(0.1, 3, 40)
    expected = np.log(1.2**2 / 2.2 * (1 + x) * np.exp(-1.2 * x)).sum()
    assert lindley.iid(40).numeric().logpdf(x, 1.2) == pytest.approx(expected)
    cubic = symfam.derive("q^(x^3)", "x in 0..oo", "0 < q < 1")
    sample, weights = cubic.iid("m"), [0.8 ** (k**3) for k in range(12)]
    assert at(sample.B, m=3, q=0.8) == pytest.approx(3 * math.log(sum(weights)))
    with pytest.raises(Undecided, match="no code"):
        sample.numeric()


@pytest.mark.parametrize("n", [0, -1, 2.5, True, "n", None])
def test_bad_numbers_of_copies(catalog_family, n):
    with pytest.raises(InputError, match="number of copies"):
        catalog_family("binomial").iid(n)


@pytest.mark.parametrize(
    ("name", "given", "arguments", "law", "t"),
    [
        ("rayleigh", {}, (2.0,), stats.expon(scale=8), 3.0),
        ("normal", {"mu": 0}, (2.0,), stats.chi2(1, scale=4), 3.0),
        ("laplace", {}, (2.0, 5.0), stats.expon(scale=2), 3.0),
        ("pareto", {}, (2.0, 3.0), stats.expon(math.log(3), 0.5), 3.0),
    ],
)
def test_the_law_of_T_by_change_of_variable(catalog_family, name, given, arguments, law, t):
    family = catalog_family(name).given(**given) if given else catalog_family(name)
    assert family.statistic().numeric().logpdf(t, *arguments) == pytest.approx(law.logpdf(t))


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("bernoulli", {"p": 0.3}, stats.binom(5, 0.3).pmf(3)),
        ("poisson", {"lambda_": 0.7}, stats.poisson(3.5).pmf(3)),
        ("geometric", {"p": 0.3}, stats.nbinom(5, 0.3).pmf(3)),
        ("rayleigh", {"sigma": 0.5}, stats.gamma(5, scale=0.5).pdf(3)),
        ("normal-known-variance", {"mu": 1, "sigma": 2}, stats.norm(5, 2 * 5**0.5).pdf(3)),
    ],
)
def test_the_law_of_a_sum(catalog_family, name, arguments, expected):
    assert catalog_family(name).iid("n").statistic().numeric().pdf(3, n=5, **arguments) == pytest.approx(expected)


def test_the_law_of_a_normal_sample(catalog_family):
    law = catalog_family("normal").iid(4).statistic()
    expected = stats.norm(4, 4).pdf(3) * stats.chi2(3, scale=4).pdf(10 - 3**2 / 4)
    assert at(law.density, t1=3, t2=10, mu=1, sigma=2) == pytest.approx(expected)


@pytest.mark.parametrize("copies", [1, 3])
def test_the_law_of_T_by_enumeration(copies):
    family = symfam.derive("(1 + x)*exp(a*(x + y + x*y))", {"x": "0..2", "y": "0..1"}, {"a": "(-oo, oo)"})
    outcomes, masses = list(itertools.product(range(3), range(2))), Counter()
    for sample in itertools.product(outcomes, repeat=copies):
        t = sum(x + y + x * y for x, y in sample)
        masses[t] += math.prod(1 + x for x, _ in sample) * math.exp(-0.3 * t)
    found = family.iid(copies).statistic().numeric().pmf(np.arange(17), -0.3)
    assert found == pytest.approx([masses[t] / masses.total() for t in range(17)])


def test_the_law_of_T_folds_the_integers():
    law = symfam.derive("q**abs(x)", {"x": "-oo..oo"}, {"q": "(0, 1)"}).statistic()
    assert law.numeric().pmf([0, 1, 2], 0.5) == pytest.approx(stats.dlaplace(math.log(2)).pmf([0, 1, 2]) * [1, 2, 2])


@pytest.mark.parametrize(
    ("density", "support", "masses"),
    [
        ("exp(a [x > 1] - x)", "x > 0", {0: 1 - 1 / math.e, 1: 1 / math.e}),
        ("exp(a (-1)^x)/x!", "x in 0..oo", {-1: math.sinh(1), 1: math.cosh(1)}),
        ("exp(a min(x, 3))/x!", "x in 0..oo", {0: 1, 1: 1, 2: 0.5, 3: math.e - 2.5}),
        ("exp(a max(x, 2))/x!", "x in 0..oo", {2: 2.5} | {t: 1 / math.factorial(t) for t in range(3, 30)}),
    ],
)
def test_a_flat_stretch_of_T_gives_its_mass_to_one_value(density, support, masses):
    law = symfam.derive(density, support, "a in real").statistic()
    weights = np.array([mass * math.exp(0.4 * t) for t, mass in masses.items()])
    assert law.numeric().pmf(list(masses), 0.4) == pytest.approx(weights / weights.sum())


@pytest.mark.parametrize(("wave", "support"), [("cos", "(-pi, pi)"), ("sin", "(0, 2 pi)")])
def test_the_law_of_a_wave_is_a_tilted_arcsine(wave, support):
    law = symfam.derive(f"exp(a {wave}(x))", {"x": support}, "a in real").statistic()
    t = np.array([-0.5, 0, 0.7])
    assert law.numeric().pdf(t, 2.0) == pytest.approx(stats.arcsine(-1, 2).pdf(t) * np.exp(2 * t) / np.i0(2))


def test_the_law_of_counts_is_multinomial(catalog_family):
    law = catalog_family("categorical-three").iid(3).statistic().numeric()
    assert law.pmf([1, 2], [1, 2], 0.2, 0.3) == pytest.approx([stats.multinomial(3, [0.2, 0.3, 0.5]).pmf([1, 1, 1]), 0])


def test_no_law_of_T(catalog_family):
    for family, message in [
        (catalog_family("normal"), "has no density"),
        (catalog_family("zeta"), "range of integers"),
        (symfam.derive("exp(a min(x, 1) - x)", "x > 0", "a in real"), "point mass beside a continuous part"),
        (symfam.derive("x exp(-a floor(x))", "x > 0", "a > 0"), "No change of variable"),
        (symfam.derive("exp(b [x > 1] - a x)", "x > 0", ["a > 0", "b in real"]), "No change of variable"),
        (catalog_family("gamma").iid("n"), "No closed form"),
    ]:
        with pytest.raises(Undecided, match=message):
            family.statistic()


@pytest.mark.parametrize("n", [2, 7])
def test_a_sample_of_fixed_size_is_drawn_from_the_law_of_one_copy(catalog_family, n):
    draws = catalog_family("gamma").iid(n).numeric().sample(3.0, 2.0, size=500, rng=0)
    assert draws.shape == (500, n)
    assert stats.kstest(draws.ravel(), stats.gamma(3, scale=0.5).cdf).pvalue > 0.001
