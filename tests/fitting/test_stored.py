"""Summaries and fits that release 0.1.0 pickled. Each file holds some observations, their summary and its fit."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose


@pytest.mark.parametrize("name", ["gamma", "normal", "dirichlet"])
def test_they_open_and_add_to_new_ones(name, catalog_family):
    stored = pickle.loads((Path(__file__).parent / "stored" / f"{name}-0.1.0.pickle").read_bytes())
    module, x = catalog_family(name).numeric(), np.array(stored["x"])
    new, fresh = module.summarize(x[:3]), module.fit(x)
    for fit in (stored["fit"], stored["summary"].fit(), pickle.loads(pickle.dumps(stored["fit"]))):
        assert_allclose(fit.natural, fresh.natural, rtol=1e-9)
        assert_allclose(fit.covariance, fresh.covariance, rtol=1e-8, atol=1e-12)
        assert fit.loglik == pytest.approx(fresh.loglik, rel=1e-9)
    whole = module.fit(np.concatenate([x, x[:3]]))
    for total in (stored["summary"] + new, new + stored["summary"]):
        assert_allclose(total.fit().natural, whole.natural, rtol=1e-9)


def test_a_summary_pickles_after_its_module_has_lost_its_name(catalog_family, monkeypatch):
    module = catalog_family("dirichlet").numeric()
    summary = module.summarize([[0.2, 0.8], [0.4, 0.6]])
    monkeypatch.delitem(sys.modules, module.__name__, raising=False)
    assert_allclose(pickle.loads(pickle.dumps(summary)).mean_T, summary.mean_T)
