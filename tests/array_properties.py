"""What must hold of the generated module of any family of arrays. Nothing here knows a family."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from symfam.algebra.domains import Reals
from symfam.algebra.matrix.charts import place, take
from symfam.algebra.matrix.domains import dimensions
from symfam.algebra.matrix.nodes import axes, shape_of
from symfam.algebra.matrix.numeric import log_and_sign, size
from symfam.engine.factoring.matrix.trials import trials_at
from symfam.engine.partition.matrix.check import weighted_sample
from symfam.identifiers import identifier


class Member:
    """One member at small sizes, a second one, and draws from the first."""

    def __init__(self, family, sizes=(3, 2, 2), centres=(1.6, -2), draws=4000):
        self.family, self.module = family, family.numeric()
        self.density = family.moments.factorization.density
        self.trial = trials_at(self.density, [sizes[: len(dimensions(self.density.space))]], whole=5)[0]
        if not family.moments.derivation.closed_form and family.moments.derivation.reduction.name == "listing":
            centres = (0,)  # Strong fields would leave some states out of every sample.
        self.point, other = (self._drawn(centres, row) for row in range(2))
        self.c = self._named(self.density.constants.symbols, self.point)
        self.theta, self.other = (self._named(self.density.parameters.symbols, at) for at in (self.point, other))
        self.eta = self.module.to_natural(**self.theta, **self.c)
        drawn = self.module.sample(**self.theta, **self.c, size=draws, rng=1)
        self.x = drawn if isinstance(drawn, tuple) else (drawn,)

    def _drawn(self, centres, row):
        coordinates = self.trial.parameter_coordinates(2, centres)
        point = take(place(self.density.parameters, coordinates, self.trial.constants)[0], row)
        # Degrees of freedom are made large, so that the moments which the tests average have variances.
        for theta, domain in self.density.parameters.entries:
            if isinstance(domain, Reals) and domain.lower.is_finite and domain.upper.is_infinite:
                point[theta] = point[theta] + 12
        return point

    @staticmethod
    def _named(symbols, point):
        values = {s: np.asarray(point[s]) for s in symbols}
        return {
            identifier(s.name): v.reshape([n for n in v.shape if n > 1][: len(axes(shape_of(s)))])[()]
            for s, v in values.items()
        }

    def first(self, count):
        return [x[:count] for x in self.x]


def assert_mean(values, expected):
    """Within five standard errors."""
    error = np.sqrt(np.var(values, axis=0) / len(values))
    assert np.all(abs(np.mean(values, axis=0) - expected) <= 5 * error + 1e-9 * (1 + abs(expected)))


def slope(function, at):
    steps = 1e-6 * np.maximum(abs(at).min(), 1e-2) * np.eye(len(at))
    return (function(at + steps) - function(at - steps)) / (2 * steps.max())


def logpdf_is_the_density_and_integrates_to_one(m):
    _, log_weights = weighted_sample(m.family.moments.factorization.log_density, m.density.variables, m.point)
    log_mass = np.logaddexp.reduce(log_weights) - np.log(len(log_weights))
    x = m.first(5)
    columns = {s: v.reshape(5, *(*v.shape[1:], 1, 1)[:2]) for s, v in zip(m.density.variables.symbols, x, strict=True)}
    gap = log_and_sign(m.density.expression, m.point | columns)[0] - m.module.logpdf(*x, **m.theta, **m.c)
    assert_allclose(gap, 0 if m.family.normalized else gap[0], atol=1e-7)
    assert gap[0] == pytest.approx(log_mass, abs=0.15)


def the_factors_multiply_to_the_density(m):
    x, module = m.first(5), m.module
    T, logpdf = module.sufficient_statistics(*x, **m.c), module.logpdf(*x, **m.theta, **m.c)
    assert T.shape == (5, size(m.family.moments.factorization.order, m.point))
    assert_allclose(
        module.log_base_measure(*x, **m.c) + T @ m.eta - module.log_partition(m.eta, **m.c), logpdf, atol=1e-7
    )
    assert_allclose(module.logpdf_natural(*x, m.eta, **m.c), logpdf, atol=1e-7)
    assert_allclose(module.pdf(*x, **m.theta, **m.c), np.exp(logpdf))
    assert module.in_natural_space(m.eta, **m.c)


def moments_of_T_are_derivatives_of_A_and_averages(m):
    module = m.module
    mean, cov = module.mean_T(m.eta, **m.c), module.cov_T(m.eta, **m.c)
    assert_allclose(slope(lambda eta: module.log_partition(eta, **m.c), m.eta), mean, atol=1e-4 * abs(mean).max())
    assert_allclose(slope(lambda eta: module.mean_T(eta, **m.c), m.eta), cov, atol=1e-4 * abs(cov).max())
    assert np.linalg.eigvalsh(cov).min() > 0
    T = module.sufficient_statistics(*m.x, **m.c)
    assert_mean(T, mean)
    assert_allclose(module.natural_gradient(*m.first(3), m.eta, **m.c) @ cov, T[:3] - mean, atol=1e-6 * abs(T).max())


def the_maps_invert_each_other(m):
    module = m.module
    assert_allclose(module.from_mean(module.mean_T(m.eta, **m.c), **m.c), m.eta, atol=1e-7 * abs(m.eta).max())
    if m.family.identifiable is False:
        with pytest.raises(ValueError, match="not identifiable"):
            module.from_natural(m.eta, **m.c)
        return
    for name, value in module.from_natural(m.eta, **m.c).items():
        assert_allclose(value, m.theta[name], rtol=1e-6, atol=1e-7)


def moments_of_X_are_averages(m):
    means, variances = (moment(**m.theta, **m.c) for moment in (m.module.mean, m.module.variance))
    for x, mean, variance in zip(m.x, *((v if len(m.x) > 1 else (v,)) for v in (means, variances)), strict=True):
        assert_mean(x, mean)
        centred = x - mean
        if np.isfinite(variance).all():
            assert_mean(
                centred[:, :, None] * centred[:, None, :].conj() if x.ndim == 2 else abs(centred) ** 2, variance
            )


def entropy_and_divergence_are_averages(m):
    module = m.module
    own, other = (module.logpdf(*m.x, **theta, **m.c) for theta in (m.theta, m.other))
    assert_mean(-own, module.entropy(**m.theta, **m.c))
    divergence = module.kl(m.theta, m.other, **m.c)
    assert_mean(own - other, divergence)
    assert module.kl_natural(m.eta, module.to_natural(**m.other, **m.c), **m.c) == pytest.approx(divergence, rel=1e-7)


def information_is_the_curvature_of_the_divergence(m):
    module, step, fisher = m.module, 1e-3, m.module.fisher(**m.theta, **m.c)
    theta, units = module._THETA, np.random.default_rng(0).normal(size=len(fisher))
    member = module._bound((*module._PARAMETERS, *module._CONSTANTS), *m.theta.values(), *m.c.values())
    changes, curvature = module._tangents(theta, units, member), 0
    for sign in (1, -1):
        moved = [value + sign * step * D for value, D in zip(m.theta.values(), changes, strict=True)]
        moved = [v / np.linalg.norm(v) if "sphere" in s.kind else v for s, v in zip(theta.blocks, moved, strict=True)]
        curvature += module.kl(m.theta, dict(zip(m.theta, moved, strict=True)), **m.c) / step**2
    assert curvature == pytest.approx(units @ fisher @ units, rel=1e-2)


def fit_maximizes_the_likelihood(m):
    module = m.module
    fit = module.fit(*m.x, **m.c)
    assert fit.loglik == pytest.approx(module.logpdf(*m.x, **fit.parameters, **m.c).sum(), rel=1e-8)
    assert 0 <= fit.loglik - module.logpdf(*m.x, **m.theta, **m.c).sum() < 10 + 2 * len(m.eta)
    if m.family.kind == "full":
        T = module.sufficient_statistics(*m.x, **m.c).mean(0)
        assert_allclose(module.mean_T(fit.natural, **m.c), T, atol=1e-8 * abs(T).max())
    truth = list(m.theta.values())
    truth = fit.summary._chosen(truth) if m.family.identifiable is False else truth
    for (name, error), value in zip(fit.standard_errors.items(), truth, strict=True):
        assert np.shape(error) == np.shape(value)
        assert np.all(abs(fit.parameters[name] - value) <= 5 * error + 1e-12)
    assert_allclose(module.to_natural(*truth, **m.c), m.eta, atol=1e-10 * abs(m.eta).max())
    weights = np.arange(len(m.x[0])) % 3
    parts = [
        module.summarize(*(x[cut] for x in m.x), weights=weights[cut], **m.c) for cut in (np.s_[:700], np.s_[700:])
    ]
    joined, whole = (
        sum(pickle.loads(pickle.dumps(parts))),
        module.summarize(*(x.repeat(weights, 0) for x in m.x), **m.c),
    )
    assert_allclose(joined.mean_T, whole.mean_T, rtol=1e-9, atol=1e-12)
    if m.family.kind == "full" or m.family.moments.derivation.closed_form:  # Otherwise each search takes seconds.
        assert_allclose(joined.fit().natural, whole.fit().natural, rtol=1e-6, atol=1e-8)


def everything_broadcasts_over_members(m):
    module = m.module
    both = {name: np.stack([value, m.other[name]]) for name, value in m.theta.items()}
    x = [values[:, None] for values in m.first(4)]
    etas = module.to_natural(**both, **m.c)
    assert_allclose(module.logpdf(*x, **both, **m.c)[:, 1], module.logpdf(*m.first(4), **m.other, **m.c), rtol=1e-9)
    for function in (module.entropy, module.fisher, module.to_natural, module.mean, module.variance):
        many, one = function(**both, **m.c), function(**m.other, **m.c)
        for a, b in zip(many, one, strict=True) if isinstance(one, tuple) else [(many, one)]:
            assert_allclose(a[1], b, rtol=1e-7, atol=1e-9)
    for function in (module.log_partition, module.mean_T, module.cov_T):
        assert_allclose(function(etas, **m.c)[0], function(m.eta, **m.c), rtol=1e-7, atol=1e-9)
    assert_allclose(module.from_mean(module.mean_T(etas, **m.c), **m.c), etas, atol=1e-6 * abs(etas).max())
    drawn = module.sample(**both, **m.c, size=(5, 2), rng=0)
    assert np.isfinite(module.logpdf(*(drawn if isinstance(drawn, tuple) else [drawn]), **both, **m.c)).all()


PROPERTIES = (
    logpdf_is_the_density_and_integrates_to_one,
    the_factors_multiply_to_the_density,
    moments_of_T_are_derivatives_of_A_and_averages,
    the_maps_invert_each_other,
    moments_of_X_are_averages,
    entropy_and_divergence_are_averages,
    information_is_the_curvature_of_the_divergence,
    fit_maximizes_the_likelihood,
    everything_broadcasts_over_members,
)
