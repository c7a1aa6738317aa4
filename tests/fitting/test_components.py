"""A matrix of weights gives one fit for each column."""

import pickle

import numpy as np
import pytest
from scipy import stats

import symfam

RNG = np.random.default_rng(0)
X, WEIGHTS = RNG.gamma(3, size=(40, 2)), RNG.dirichlet(np.ones(3), 40)


def test_scalars_and_arrays_have_their_weighted_moments(catalog_family):
    means = WEIGHTS.T @ X / WEIGHTS.sum(0)[:, None]
    covariances = np.array([np.cov(X.T, aweights=w, ddof=0) for w in WEIGHTS.T])
    arrays = catalog_family("multivariate-normal").fit(X, weights=WEIGHTS)
    assert np.allclose(arrays.parameters["mu"], means) and np.allclose(arrays.parameters["Sigma"], covariances)
    normal = catalog_family("normal")
    for fit in (normal.numeric().fit(X[:, 0], weights=WEIGHTS), normal.fit(X[:, 0], weights=WEIGHTS, method="score")):
        assert fit.parameters["mu"] == pytest.approx(means[:, 0])
        assert fit.parameters["sigma"] ** 2 == pytest.approx(covariances[:, 0, 0])
        assert fit.count == pytest.approx(WEIGHTS.sum(0))
        assert pickle.loads(pickle.dumps(fit))[2].parameters["mu"] == pytest.approx(means[2, 0])
    each = [
        stats.multivariate_normal(m, S).logpdf(X) @ w for m, S, w in zip(means, covariances, WEIGHTS.T, strict=True)
    ]
    assert arrays.loglik == pytest.approx(each)


def test_summaries_of_components_add(catalog_family):
    family, x = catalog_family("exponential"), X[:, 0]
    total = sum(family.summarize(x[part], weights=WEIGHTS[part]) for part in (slice(25), slice(25, None)))
    assert total.fit().parameters["lambda_"] == pytest.approx(WEIGHTS.sum(0) / (x @ WEIGHTS))


@pytest.mark.needs("dask")
def test_chunks_of_components(catalog_family):
    import dask.array as da

    fit = catalog_family("normal").fit(da.from_array(X[:, 0], 15), weights=da.from_array(WEIGHTS, 15))
    assert fit.parameters["mu"] == pytest.approx(X[:, 0] @ WEIGHTS / WEIGHTS.sum(0))


def test_censored_components(catalog_family):
    x, seen = X[:, 0], X[:, 1] > 2
    fit = catalog_family("exponential").fit(x, event=seen, weights=WEIGHTS)
    assert fit.parameters["lambda_"] == pytest.approx(seen @ WEIGHTS / (x @ WEIGHTS))


def test_a_fault_names_its_component(catalog_family):
    with pytest.raises(ValueError, match=r"no data to fit.*in component 1"):
        catalog_family("normal").fit(X[:, 0], weights=WEIGHTS * [1, 0, 1])
    with pytest.raises(ValueError, match="one entry for each observation"):
        catalog_family("normal").fit(X[:, 0], weights=WEIGHTS.T)
    with pytest.raises(symfam.InputError, match="one weight for each"):
        catalog_family("poisson").conjugate("gamma").posterior({"alpha": 1, "beta": 1}, X[:, 0] // 1, weights=WEIGHTS)


@pytest.mark.parametrize("place", [1e3, 1e7])
def test_a_tight_component_keeps_its_digits_beside_data_of_almost_no_weight(place, catalog_family):
    near, own = place + X[:, 0], WEIGHTS[:, 0]
    x, weights = np.r_[near, 1.0, 3 * place], np.r_[own, 1e-60, 1e-60]
    for name, values in (("normal", near - place), ("lognormal", np.log1p((near - place) / place))):
        sigma = catalog_family(name).numeric().fit(x, weights=weights).parameters["sigma"]
        assert sigma**2 == pytest.approx(np.cov(values, aweights=own, ddof=0), rel=1e-11, abs=0)
