"""Every one-variable entry of the catalog, against quadrature of its density and against SciPy."""

import math

import pytest
import sympy as sp
from oracle import expectation, member, natural, number, rounded, total
from scipy import stats
from sweeping import is_scalar

from symfam.algebra.matrix.domains import has_arrays
from symfam.reading import read_spec
from symfam.specs import catalog_names

ENTRIES = [
    name
    for name in catalog_names()
    if not has_arrays((density := read_spec(name)).space) and len(density.variables.entries) == 1
]
# Each takes the entry's parameters and then its constants, in declared order.
SCIPY = {
    "bernoulli": stats.bernoulli,
    "beta": stats.beta,
    "binomial": lambda p, n: stats.binom(n, p),
    "chi": stats.chi,
    "chi-squared": stats.chi2,
    "erlang": lambda rate, k: stats.erlang(k, scale=1 / rate),
    "exponential": lambda rate: stats.expon(scale=1 / rate),
    "gamma": lambda shape, rate: stats.gamma(shape, scale=1 / rate),
    "generalized-inverse-gaussian": lambda p, a, b: stats.geninvgauss(p, math.sqrt(a * b), scale=math.sqrt(b / a)),
    "geometric": lambda p: stats.geom(p, loc=-1),
    "gumbel": stats.gumbel_r,
    "inverse-gamma": lambda shape, scale: stats.invgamma(shape, scale=scale),
    "inverse-gaussian": lambda mean, shape: stats.invgauss(mean / shape, scale=shape),
    "laplace": lambda scale, location: stats.laplace(location, scale),
    "log-normal": lambda mu, sigma: stats.lognorm(sigma, scale=math.exp(mu)),
    "log-normal-unit-variance": lambda mu: stats.lognorm(1, scale=math.exp(mu)),
    "logarithmic": stats.logser,
    "negative-binomial": lambda p, r: stats.nbinom(r, p),
    "normal": stats.norm,
    "normal-known-variance": stats.norm,
    "normal-unit-variance": stats.norm,
    "pareto": lambda shape, scale: stats.pareto(shape, scale=scale),
    "poisson": stats.poisson,
    "rayleigh": lambda scale: stats.rayleigh(scale=scale),
    "scaled-inverse-chi-squared": lambda nu, tau: stats.invgamma(nu / 2, scale=nu * tau**2 / 2),
    "truncated-exponential": lambda rate, b: stats.truncexpon(rate * b, scale=1 / rate),
    "truncated-normal": lambda mu, sigma: stats.truncnorm(-mu / sigma, math.inf, mu, sigma),
    "weibull": lambda scale, shape: stats.weibull_min(shape, scale=scale),
    "zeta": stats.zipf,
}


def close(value):
    return pytest.approx(value, rel=1e-6, abs=1e-8)


@pytest.fixture(params=ENTRIES)
def family(request, catalog_family):
    return catalog_family(request.param)


def test_A_is_the_logarithm_of_the_integral(family):
    at = member(family)
    kernel = family.h * sp.exp(sp.Matrix(family.eta).dot(family.T))
    assert number(family.A, natural(family, at)) == close(math.log(total(family, kernel, at)))
    assert number(family.B, at) == close(number(family.A, natural(family, at)))
    assert family.normalized == (total(family, family.density, at) == close(1))
    assert family.natural_space.subs(natural(family, at)) is sp.true


def test_derivatives_of_A_are_moments_of_T(family):
    at, last = member(family), family.order - 1
    means = [expectation(family, statistic, at) for statistic in family.T]
    assert [number(mean, natural(family, at)) for mean in family.mean_T] == close(means)
    covariance = expectation(family, (family.T[0] - means[0]) * (family.T[last] - means[last]), at)
    assert number(family.in_parameters(family.cov_T[0, last]), at) == close(covariance)
    third = expectation(family, family.T[0] ** 2 * family.T[last], at)
    assert number(family.moment(0, 0, last), natural(family, at)) == close(third)


def test_entropy_information_and_divergence_are_expectations(family):
    at, theta = member(family), family.parameters[-1]
    log_density = sp.log(family.h) + sp.Matrix(family.eta).dot(family.T)
    other = at | {theta: at[theta] * sp.Rational(10, 11) + sp.Rational(1, 50)}
    if family.parameter_space.subs(other) is not sp.true:
        other = at | {theta: at[theta] + sp.Rational(1, 50)}
    normalizers = [math.log(total(family, sp.exp(log_density), point)) for point in (at, other)]
    assert number(family.entropy, at) == close(normalizers[0] - expectation(family, log_density, at))
    score = sp.Matrix(family.eta).diff(theta).dot(family.T)
    assert number(family.fisher[-1, -1], at) == close(
        expectation(family, score**2, at) - expectation(family, score, at) ** 2
    )
    divergence = (
        expectation(family, log_density - log_density.subs(rounded(other)), at) + normalizers[1] - normalizers[0]
    )
    assert number(family.kl({theta: other[theta]}), at) == close(divergence)


@pytest.mark.parametrize("name", SCIPY)
def test_mean_variance_and_entropy_match_scipy(name, catalog_family):
    family = catalog_family(name)
    at = member(family, seed=3)
    peer = SCIPY[name](*(float(at[symbol]) for symbol in (*family.parameters, *family.constants)))
    for ours, theirs in ((family.mean, peer.mean()), (family.variance, peer.var())):
        assert number(ours, at) == close(theirs if math.isfinite(theirs) else math.inf)
    if name not in ("zeta", "truncated-normal"):  # SciPy's own sum, and its formula with an infinite end, are off.
        assert number(family.entropy, at) == close(peer.entropy())


@pytest.mark.parametrize("name", [*filter(is_scalar, catalog_names())])
def test_only_a_normalizer_that_the_table_lacks_rests_on_evidence(name, catalog_family):
    family = catalog_family(name)
    assert family.proved == (family.moments.derivation.method != "normalizer")
