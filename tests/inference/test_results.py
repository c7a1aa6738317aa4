"""What inference and the constructions hand out is in the user's terms."""

import pickle

import pytest
import sympy as sp

import symfam


def test_every_family_within_a_result_is_a_whole_family(catalog_family):
    model = symfam.mean_field("r**x*exp(-r)/x! * exp(-r)", {"r": "(0, oo)"}, {"x": "0..oo"})
    member, values = model.fit([1, 4]).factors["r"]
    prior, greatest = catalog_family("poisson").conjugate().prior, symfam.maximum_entropy({"x": 2}, "x > 0").family
    for family in (model.factors["r"], model.conditionals["r"], member, prior, greatest):
        assert isinstance(family, symfam.Family)
        assert pickle.loads(pickle.dumps(family)).A == family.A
    assert member.numeric().mean(**values) == pytest.approx((1 + 5) / (1 + 2))


def test_a_sample_has_a_prior_that_is_no_sample(catalog_family):
    bayes = catalog_family("poisson").iid(3).conjugate("gamma")
    assert bayes.prior.order == 2
    assert bayes.posterior({"alpha": 1, "beta": 1}, [[1, 2, 3]]) == {"alpha": 7, "beta": 4}


def test_a_refused_prior_carries_its_verdict(catalog_family):
    with pytest.raises(symfam.NotExponential) as refusal:
        catalog_family("poisson").conjugate("1/(1 + (lambda - c)**2)")
    assert isinstance(refusal.value.verdict, symfam.Verdict)
    assert refusal.value.verdict.kind == "not-exponential"


def test_the_divergence_to_a_member_with_the_parameters_exchanged():
    x, a, b = sp.symbols("x a b", positive=True)
    gamma = symfam.derive(x ** (a - 1) * sp.exp(-b * x), x, [a, b])
    # From shape 2 and rate 3 to shape 3 and rate 2.
    expected = -sp.digamma(2) + sp.log(2) + 3 * sp.log(sp.Rational(3, 2)) - sp.Rational(2, 3)
    assert float(gamma.kl({a: b, b: a}).subs({a: 2, b: 3})) == pytest.approx(float(expected))
