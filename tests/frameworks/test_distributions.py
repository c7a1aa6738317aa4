"""The classes behave as the frameworks' own distributions do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from traced_properties import Case, Framework

import symfam

SHAPES = {
    "gamma": (),
    "binomial": (),
    "normal-gamma": (2,),
    "dirichlet": (3,),
    "von-mises-fisher": (3,),
    "wishart": (3, 3),
    "normal-wishart": (12,),
}


@pytest.mark.needs("torch")
@pytest.mark.parametrize("name", SHAPES)
def test_shapes_and_constraints_in_torch(catalog_family, name):
    fw, case = Framework("torch"), Case(catalog_family(name))
    kind = case.family.numeric("torch").Distribution
    member = kind(**fw.array(case.theta | case.c), **case.sizes, validate_args=True).expand((2, 5))
    x = member.sample((4,))
    assert (member.batch_shape, member.event_shape, x.shape) == ((2, 5), SHAPES[name], (4, 2, 5, *SHAPES[name]))
    assert member.support.check(x).all() and member.log_prob(x).shape == (4, 2, 5)
    assert member.mean.shape == member.variance.shape == x.shape[1:] and member.entropy().shape == (2, 5)
    assert_allclose(fw.library.distributions.kl_divergence(member, member), 0, atol=1e-10)
    with pytest.raises(ValueError, match="support"):
        member.log_prob(-3 * x - 1)


@pytest.mark.needs("torch")
def test_the_gamma_is_that_of_torch(catalog_family):
    torch = Framework("torch").library
    shape, rate = torch.tensor([0.5, 4.0], requires_grad=True), torch.tensor(2.0)
    kinds = (catalog_family("gamma").numeric("torch").Distribution, torch.distributions.Gamma)
    x = kinds[0](shape, rate).rsample((3,))
    assert x.requires_grad and x.dtype == torch.float32
    ours, theirs = (
        (kind(shape, rate).log_prob(x), torch.distributions.kl_divergence(kind(shape, rate), kind(rate, shape)))
        for kind in kinds
    )
    torch.testing.assert_close(ours, theirs)
    assert torch.distributions.biject_to(kinds[0](shape, rate).support)(torch.tensor(-1.0)) > 0
    with pytest.raises(ValueError, match="alpha"):
        kinds[0](-shape, rate, validate_args=True)


@pytest.mark.needs("numpyro")
@pytest.mark.parametrize("name", ["binomial", "dirichlet", "normal-gamma"])
def test_a_numpyro_distribution_passes_through_jit(catalog_family, name):
    fw, case = Framework("jax"), Case(catalog_family(name))
    member = case.family.to_numpyro()(**fw.array(case.theta | case.c), **case.sizes)
    x = fw.library.jit(lambda member: member.expand((5,)).sample(fw.library.random.key(0), (2,)))(member)
    assert x.shape == (2, 5, *SHAPES[name]) and member.support(x).all()
    parts = np.moveaxis(x, -1, 0) if name == "normal-gamma" else [x]
    assert_allclose(member.log_prob(x), case.reference.logpdf(*parts, **case.theta, **case.known), rtol=1e-9)


@pytest.mark.needs("numpyro")
def test_a_new_family_is_prior_and_guide_under_svi():
    """The square root of a gamma variable is conjugate to the reciprocal of a normal's scale."""
    import numpyro
    from numpyro.infer import SVI, Trace_ELBO

    jax, x = Framework("jax").library, np.random.default_rng(0).normal(0, 0.5, 20)
    root_gamma = symfam.derive("s**(2*a - 1) * exp(-b*s**2)", "s > 0", ["a > 0", "b > 0"]).to_numpyro()

    def model():
        s = numpyro.sample("s", root_gamma(2.0, 1.0))
        numpyro.sample("x", numpyro.distributions.Normal(0, 1 / s), obs=x)

    def guide():
        numpyro.sample(
            "s", root_gamma(*(numpyro.param(k, 5.0, constraint=root_gamma.arg_constraints[k]) for k in "ab"))
        )

    svi = SVI(model, guide, numpyro.optim.Adam(0.01), Trace_ELBO(64))
    found = svi.run(jax.random.key(0), 1500, progress_bar=False).params
    assert_allclose([found["a"], found["b"]], [12, 1 + x @ x / 2], rtol=0.1)


@pytest.mark.needs("torch")
def test_no_divergence_between_members_with_other_constants(catalog_family):
    kl, kind = Framework("torch").library.distributions.kl_divergence, catalog_family("binomial").numeric("torch")
    with pytest.raises(ValueError, match="the same n"):
        kl(kind.Distribution(p=0.5, n=3), kind.Distribution(p=0.5, n=4))
