"""A prior with no hyperparameters, which need not be proper, against the textbook posteriors."""

import math

import pytest
from scipy import stats

import symfam


@pytest.mark.parametrize("by_name", [True, False])
def test_counts_have_a_negative_binomial_predictive_law(by_name):
    family = symfam.load("poisson")
    model = family.conjugate("jeffreys" if by_name else family.jeffreys)
    after = model.posterior({}, [2, 0, 5])
    assert after == {"nu": 3, "chi": 7}
    assert model.predictive_logpdf(after, 4) == pytest.approx(stats.nbinom(7.5, 3 / 4).logpmf(4))
    with pytest.raises(symfam.InputError, match="no proper prior"):
        model.log_evidence({}, [2, 0, 5])


def test_a_proper_one_has_an_evidence():
    model = symfam.load("bernoulli").conjugate("jeffreys")
    assert model.log_evidence({}, [1, 1, 0]) == pytest.approx(stats.betabinom(3, 0.5, 0.5).logpmf(2) - math.log(3))


def test_a_normal_sample_has_a_student_predictive_law():
    model, data = symfam.load("normal").conjugate("jeffreys"), [1.0, 2.5, 0.5, 4.0]
    scale = (stats.tvar(data) * 3 / 4 * 5 / 4) ** 0.5
    assert model.predictive_logpdf(model.posterior({}, data), 3.0) == pytest.approx(stats.t(4, 2, scale).logpdf(3.0))
