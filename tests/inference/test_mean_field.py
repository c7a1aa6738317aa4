"""The bound is held to the evidence by quadrature, and the factors to textbook updates."""

import math

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, special, stats

import symfam
from symfam import InputError, NotConjugate

REALS, POSITIVE = "(-oo, oo)", "(0, oo)"
X = np.array([0.5, 1.25, -2, 3, 1])
COUNTS = np.array([0, 3, 1, 7, 2])
HIERARCHY = "rate**x*exp(-rate)/x! * b**a*rate**(a - 1)*exp(-b*rate)/gamma(a)"
HYPERPRIOR = "d**c*b**(c - 1)*exp(-d*b)/gamma(c)"


def assert_rises_below(fit, evidence, gap):
    assert fit.converged
    assert np.diff(fit.elbo).min() > -1e-11
    assert evidence - gap < fit.elbo[-1] < evidence


@pytest.fixture(scope="module")
def normal():
    likelihood = "sqrt(tau/(2*pi))*exp(-tau*(x - mu)**2/2)"
    prior = "sqrt(k*tau/(2*pi))*exp(-k*tau*(mu - m)**2/2) * b**a*tau**(a - 1)*exp(-b*tau)/gamma(a)"
    constants = {"m": REALS, "k": POSITIVE, "a": POSITIVE, "b": POSITIVE}
    return symfam.mean_field(f"{likelihood} * {prior}", {"mu": REALS, "tau": POSITIVE}, {"x": REALS}, constants)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_normal_with_unknown_mean_and_precision(normal, offset):
    fit = normal.fit(offset + X, m=offset + 1, k=2, a=3, b=4)
    evidence = stats.multivariate_t(np.ones(5), 4 / 3 * (np.eye(5) + 1 / 2), df=6).logpdf(X)
    assert_rises_below(fit, evidence, 0.1)
    centre = (2 + X.sum()) / 7
    precision = (3 + 5 / 2) / (4 + (((X - centre) ** 2).sum() + 2 * (centre - 1) ** 2) / 2)
    assert fit.mean == pytest.approx({"mu": offset + centre, "tau": precision})
    assert fit.variance["mu"] == pytest.approx(1 / (7 * precision))


def test_the_bound_is_the_mean_log_ratio(normal):
    fit = normal.fit(X, m=1, k=2, a=3, b=4, sweeps=1)
    mean, variance = fit.mean, fit.variance
    q_mu = stats.norm(mean["mu"], variance["mu"] ** 0.5)
    q_tau = stats.gamma(mean["tau"] ** 2 / variance["tau"], scale=variance["tau"] / mean["tau"])
    nodes, weights = np.polynomial.hermite_e.hermegauss(4)
    mu = q_mu.mean() + q_mu.std() * nodes

    def log_joint(tau):
        each = stats.norm.logpdf(X[:, None], mu, tau**-0.5).sum(0) + stats.norm.logpdf(mu, 1, (2 * tau) ** -0.5)
        return each @ weights / weights.sum() + stats.gamma.logpdf(tau, 3, scale=1 / 4)

    assert not fit.converged
    assert fit.elbo == pytest.approx([q_tau.expect(log_joint) + q_mu.entropy() + q_tau.entropy()])


def test_the_conditionals_are_families(normal):
    values = {"mu": 0.3, "tau": 2, "m": 1, "k": 2, "a": 3, "b": 4, "N": 5, "t1": X.sum(), "t2": X @ X}
    rate = 4 + (((X - 0.3) ** 2).sum() + 2 * 0.7**2) / 2
    expected = {
        "mu": stats.norm((2 + X.sum()) / 7, 14**-0.5).logpdf(0.3),
        "tau": stats.gamma(6, scale=1 / rate).logpdf(2),
    }
    for name, family in normal.conditionals.items():
        log_density = sp.log(family.h) + sum(map(sp.Mul, family.eta, family.T)) - family.B
        assert float(log_density.subs({s: values[s.name] for s in log_density.free_symbols})) == pytest.approx(
            expected[name]
        )
    assert list(map(str, normal.updates[sp.Symbol("mu")])) == ["E[tau]*k*m + E[tau]*t1", "-E[tau]*N/2 - E[tau]*k/2"]


def test_a_gamma_poisson_hierarchy():
    constants = dict.fromkeys("acd", POSITIVE)
    latent = {"rate": POSITIVE, "b": POSITIVE}
    model = symfam.mean_field(f"{HIERARCHY} * {HYPERPRIOR}", latent, {"x": "0..oo"}, constants, local="rate")
    fit = model.fit(COUNTS, a=2, c=3, d=4)
    evidence = stats.gamma(3, scale=1 / 4).expect(lambda b: stats.nbinom.pmf(COUNTS, 2, b / (1 + b)).prod(), epsabs=0)
    assert_rises_below(fit, math.log(evidence), 0.4)
    assert fit.mean["rate"] == pytest.approx((2 + COUNTS) / (1 + fit.mean["b"]))
    assert fit.mean["b"] == pytest.approx((3 + 5 * 2) / (4 + fit.mean["rate"].sum()))

    vectors = {"rate": f"{POSITIVE}^n", "b": POSITIVE}, {"x": "(0..oo)^n"}
    whole = symfam.mean_field(f"prod({HIERARCHY}) * {HYPERPRIOR}", *vectors, constants)
    assert whole.fit(COUNTS, a=2, c=3, d=4).elbo == pytest.approx(fit.elbo)

    one_rate = symfam.mean_field(f"{HIERARCHY} * {HYPERPRIOR}", latent, {"x": "0..oo"}, constants)
    prior = stats.betaprime(2, 3, scale=4)
    evidence = prior.expect(lambda rate: stats.poisson.pmf(COUNTS, rate).prod(), epsabs=0)
    assert_rises_below(one_rate.fit(COUNTS, a=2, c=3, d=4), math.log(evidence), 0.1)


def test_a_maxwell_law_whose_scale_is_a_product():
    x, u, v = sp.symbols("x u v", positive=True)
    joint = sp.sqrt(2 / sp.pi) * (u * v) ** sp.Rational(3, 2) * x**2 * sp.exp(-u * v * x**2 / 2) * sp.exp(-u - v)
    model, data = symfam.mean_field(joint, [u, v], x), np.array([0.5, 1.5, 1.1])
    # The product of two exponential variables has the density 2 K0(2 sqrt(w)).
    evidence = integrate.quad(lambda w: 2 * special.k0(2 * w**0.5) * stats.maxwell.pdf(data, 0, w**-0.5).prod(), 0, 60)[
        0
    ]
    assert_rises_below(model.fit(data), math.log(evidence), 1)
    assert model.conditionals[u].variables == (u,)


def test_a_mixture_against_enumeration():
    joint = "w**z*(1 - w)**(1 - z) * (z*a + (1 - z)*b)**x * exp(-(z*a + (1 - z)*b))/x! * exp(-a/8)/8 * exp(-b)"
    latent = {"w": "(0, 1)", "a": POSITIVE, "b": POSITIVE, "z": "{0, 1}"}
    x = np.array([0, 1, 0, 14, 11, 1])
    fit = symfam.mean_field(joint, latent, {"x": "0..oo"}, local=["z"]).fit(x, start={"a": 10, "b": 1})

    def marginal(part, rate):
        return rate * special.gamma(part.sum() + 1) / (rate + len(part)) ** (part.sum() + 1)

    masks = (np.array(bits, dtype=bool) for bits in np.ndindex(*[2] * 6))
    total = sum(special.beta(z.sum() + 1, 7 - z.sum()) * marginal(x[z], 1 / 8) * marginal(x[~z], 1) for z in masks)
    assert_rises_below(fit, math.log(total / special.factorial(x).prod()), 0.1)
    assert fit.mean["z"] == pytest.approx(1.0 * (x > 5), abs=1e-3)


def test_a_normal_mixture_moves_with_its_data():
    joint = "exp(-z*(x - a)**2/2 - (1 - z)*(x - b)**2/2 - ((a - c)**2 + (b - c)**2)/200)"
    model = symfam.mean_field(joint, {"z": "{0, 1}", "a": "real", "b": "real"}, {"x": "real"}, {"c": "real"}, local="z")
    x = np.array([-9.0, -8.0, -7.0, 7.0, 9.0])
    # The clusters are so far apart that each mean has its conjugate posterior.
    for c in (0, 1000, 1e9):
        started, alone = model.fit(x + c, c=c, start={"a": c - 1, "b": c + 1}), model.fit(x + c, c=c)
        assert [started.mean["a"] - c, started.mean["b"] - c] == pytest.approx([-24 / 3.01, 16 / 2.01])
        assert sorted(alone.mean[name] - c for name in "ab") == pytest.approx([-24 / 3.01, 16 / 2.01])
        assert alone.converged and alone.elbo[-1] == pytest.approx(model.fit(x, c=0).elbo[-1], rel=1e-12)


def test_terms_that_cancel_are_refused():
    joint = "(sqrt(s)*exp(-s*(x - a)**2/2))**z * (sqrt(t)*exp(-t*(x - b)**2/2))**(1 - z) * exp(-s - t)"
    latent = {"z": "{0, 1}", "a, b": REALS, "s, t": POSITIVE}
    model = symfam.mean_field(joint, latent, {"x": REALS}, local="z")
    assert sorted(model.fit(np.r_[X, X + 100]).mean[name] for name in "ab") == pytest.approx([0.75, 100.75])
    with pytest.raises(InputError, match="floats would lose"):
        model.fit(np.r_[X, X + 1e7])


def test_extreme_shapes_give_no_false_digits():
    joint = "r**x*exp(-r)/x! * b**a*r**(a - 1)*exp(-b*r)/gamma(a)"
    model = symfam.mean_field(joint, {"r": POSITIVE}, {"x": "0..oo"}, {"a, b": POSITIVE})
    assert model.fit([0, 0], a=1e-7, b=1).mean["r"] == pytest.approx(1e-7 / 3, rel=1e-7, abs=0)
    with pytest.raises(InputError, match="shape is too near zero"):
        model.fit([0, 0], a=1e-12, b=1)
    assert model.fit([0, 1], a=1e7, b=1e7).elbo[-1] == pytest.approx(-2, rel=1e-6)
    sharp = model.fit([0, 1], a=1e14, b=1e14)
    assert np.isnan(sharp.elbo).all() and sharp.mean["r"] == pytest.approx(1)


@pytest.mark.parametrize("shift", [0, 1, 30, 1e4, 1e6, 1e9, 1e12])
def test_slow_progress_is_not_taken_for_convergence(shift):
    joint = "exp(-(y - a - b*x)**2/2) * exp(-(a**2 + b**2)/(2*10**40))"
    model = symfam.mean_field(joint, {"a, b": "real"}, {"y": "real"}, {"x": "real"}, local="x")
    fit = model.fit(2 * np.arange(5.0) + 1, x=shift + np.arange(5.0), sweeps=300)
    assert fit.converged or shift > 100
    assert not fit.converged or fit.mean["b"] == pytest.approx(2, rel=1e-8)


def test_one_latent_variable_makes_the_bound_tight():
    model = symfam.mean_field("p**x*(1 - p)**(1 - x)", {"p": "(0, 1)"}, {"x": "{0, 1}"})
    assert model.fit([1, 0, 0, 0]).elbo[-1] == pytest.approx(special.betaln(2, 4))


@pytest.mark.parametrize(
    ("joint", "domain", "culprits"),
    [
        ("b**a*x**(a - 1)*exp(-b*x)/gamma(a) * exp(-a - b)", POSITIVE, ("a",)),
        ("exp(-a - b)/(1 + (x - b)**2)", REALS, ("b",)),
        ("a*exp(-a*x) * exp(-a - b)/(1 + a*b)", POSITIVE, ("a", "b")),
        ("a*exp(-a*x) * b*exp(-a*b) * exp(-log(b)**2)", POSITIVE, ("b",)),
        ("exp(-a - b)/b", "(0, b)", ("b",)),
    ],
)
def test_the_variable_that_is_not_conjugate_is_named(joint, domain, culprits):
    with pytest.raises(NotConjugate, match="not conditionally conjugate") as caught:
        symfam.mean_field(joint, {"a": POSITIVE, "b": POSITIVE}, {"x": domain})
    assert caught.value.variables == culprits


def test_bad_arguments(normal):
    constants = {"m": 1, "k": 2, "a": 3, "b": 4}
    for x, changes, message in [
        ([], {}, "no data"),
        (X, {"k": -1}, "k must be"),
        (X, {"start": {"tau": -1}}, "cannot start"),
        (X, {"sweeps": 0}, "sweeps"),
        ([1, np.nan], {}, "missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            normal.fit(x, **constants | changes)
    with pytest.raises(InputError, match="c is not declared"):
        symfam.mean_field("a*exp(-a*x - c*a)", {"a": POSITIVE}, {"x": POSITIVE})
    with pytest.raises(InputError, match="improper"):
        symfam.mean_field("a**x*exp(-a)/x!/a", {"a": POSITIVE}, {"x": "0..oo"}).fit([0, 0])


@pytest.mark.parametrize("whole", [False, True])
def test_a_regression_has_the_posterior_mean_and_loses_only_the_correlation(whole):
    y, design = np.array([1.0, 2, -3, 7, 2]), np.c_[np.ones(5), COUNTS]
    likelihood, prior = "exp(-(y - a - b*x)**2/2)/sqrt(2*pi)", "exp(-(a**2 + b**2)/2)/(2*pi)"
    if whole:
        stated = (f"prod({likelihood})*{prior}", {"a, b": REALS}, {"y": f"{REALS}^n"})
        model = symfam.mean_field(*stated, {"n": "1..oo", "x": f"{REALS}^n"})
    else:
        model = symfam.mean_field(f"{likelihood}*{prior}", {"a, b": REALS}, {"y": REALS}, {"x": REALS}, local="x")
    fit, precision = model.fit(y, x=COUNTS), design.T @ design + np.eye(2)
    assert [fit.mean["a"], fit.mean["b"]] == pytest.approx(np.linalg.solve(precision, design.T @ y))
    evidence = stats.multivariate_normal(cov=design @ design.T + np.eye(5)).logpdf(y)
    gap = np.log(np.diag(precision).prod() / np.linalg.det(precision)) / 2
    assert fit.elbo[-1] == pytest.approx(evidence - gap)


def test_each_count_has_its_own_exposure():
    stated = ("(r*t)**x*exp(-r*t)/x! * b*exp(-b*r) * exp(-b)", {"r, b": POSITIVE}, {"x": "0..oo"}, {"t": POSITIVE})
    t, model = np.arange(1.0, 6), symfam.mean_field(*stated, local=["r", "t"])
    fit = model.fit(COUNTS, t=t)
    assert fit.mean["r"] == pytest.approx((COUNTS + 1) / (t + fit.mean["b"]))
    evidence = integrate.quad(lambda b: stats.nbinom.pmf(COUNTS, 1, b / (b + t)).prod() * np.exp(-b), 0, 50, epsabs=0)
    assert_rises_below(fit, np.log(evidence[0]), 0.5)
    with pytest.raises(InputError, match="one for each observation"):
        model.fit(COUNTS, t=t[1:])
    with pytest.raises(InputError, match="name it in `local`"):
        symfam.mean_field(*stated, local="r").fit(COUNTS, t=t)


def test_a_shared_prior_cannot_depend_on_a_covariate():
    with pytest.raises(InputError, match="t cannot be local"):
        symfam.mean_field("r*exp(-r*x) * t*exp(-t*r)", {"r": POSITIVE}, {"x": POSITIVE}, {"t": POSITIVE}, local="t")


@pytest.mark.parametrize(
    ("likelihood", "data", "mean"),
    [
        ("r**e*exp(-r*t)", {"t": (POSITIVE, [1, 2, 0.5]), "e": ("{0, 1}", [1, 0, 1])}, 3 / 4.5),
        ("(r*exp(-r*t))**w", {"t": (POSITIVE, [1, 2, 0.5])}, 2.5 / 2.75),
    ],
)
def test_a_likelihood_that_is_not_normalized_needs_the_whole_sample(likelihood, data, mean):
    domains, constants = {x: domain for x, (domain, _) in data.items()}, {"w": 0.5} if "w" in likelihood else {}
    known = dict.fromkeys(constants, POSITIVE)
    with pytest.raises(InputError, match=r"not normalized.*whole sample"):
        symfam.mean_field(f"{likelihood} * exp(-r)", {"r": POSITIVE}, domains, known)
    whole = {x: f"{domain}^n" for x, domain in domains.items()}
    model = symfam.mean_field(f"prod({likelihood}) * exp(-r)", {"r": POSITIVE}, whole, known)
    assert model.fit(*(values for _, values in data.values()), **constants).mean["r"] == pytest.approx(mean)


def test_a_prior_may_cancel_the_normalizer():
    jeffreys = symfam.mean_field("q**x*(1 - q) / (sqrt(q)*(1 - q))", {"q": "(0, 1)"}, {"x": "0..oo"})
    assert jeffreys.fit(COUNTS).mean["q"] == pytest.approx(13.5 / 18.5)
