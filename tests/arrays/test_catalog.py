"""Every array entry of the catalog has the shared properties, and agrees with SciPy where that has the family."""

import functools

import numpy as np
import pytest
from array_properties import PROPERTIES, Member
from numpy.testing import assert_allclose
from scipy import stats

import symfam
from symfam.algebra.matrix.domains import has_arrays
from symfam.reading import read_spec
from symfam.specs import catalog_names

NAMES = [name for name in catalog_names() if has_arrays(read_spec(name).space)]


@pytest.fixture(scope="module")
def member(catalog_family):
    return functools.cache(lambda name: Member(catalog_family(name)))


@pytest.mark.parametrize("holds", PROPERTIES, ids=lambda holds: holds.__name__)
@pytest.mark.parametrize("name", NAMES)
def test_property(member, name, holds):
    holds(member(name))


@pytest.mark.parametrize("name", NAMES)
def test_an_entry_is_regular_and_normalized_if_it_can_be(catalog_family, name):
    family = catalog_family(name)
    assert isinstance(family, symfam.Family)
    assert family.kind == ("curved" if name in ("watson", "kent") else "full")
    assert (family.normalized, family.regular) == (family.moments.derivation.closed_form, True)


def definite(rng, d):
    root = rng.standard_normal((d, d + 3))
    return root @ root.T / d


def peers(d):
    """By name, our arguments and SciPy's frozen distribution."""
    rng = np.random.default_rng(d)
    mu, S, U, v = rng.standard_normal(d), definite(rng, d), definite(rng, 3), rng.uniform(0.5, 3, d)
    p, M, axis = v / v.sum(), rng.standard_normal((3, d)), mu / np.linalg.norm(mu)
    normal = functools.partial(stats.multivariate_normal, mu)
    return {
        "multivariate-normal": ({"mu": mu, "Sigma": S}, normal(S)),
        "multivariate-normal-known-covariance": ({"mu": mu, "Sigma": S}, normal(S)),
        "multivariate-normal-diagonal": ({"mu": mu, "v": v}, normal(np.diag(v))),
        "multivariate-normal-isotropic": ({"mu": mu, "v": 1.7}, normal(1.7 * np.eye(d))),
        "multivariate-normal-unit-covariance": ({"mu": mu}, normal(np.eye(d))),
        "categorical": ({"p": p}, stats.multinomial(1, p)),
        "multinomial": ({"p": p, "n": 40}, stats.multinomial(40, p)),
        "dirichlet": ({"alpha": v}, stats.dirichlet(v)),
        "von-mises-fisher": ({"mu": axis, "kappa": 7.5}, stats.vonmises_fisher(axis, 7.5)),
        "wishart": ({"nu": d + 5.5, "V": S}, stats.wishart(d + 5.5, S)),
        "inverse-wishart": ({"nu": d + 5.5, "Psi": S}, stats.invwishart(d + 5.5, S)),
        "matrix-normal": ({"M": M, "U": U, "V": S}, stats.matrix_normal(M, U, S)),
    }


@pytest.mark.parametrize("d", [2, 5, 30])
@pytest.mark.parametrize("name", peers(2))
def test_ten_digits_of_scipy(catalog_family, name, d):
    module, (theta, peer) = catalog_family(name).numeric(), peers(d)[name]
    x = peer.rvs(size=6, random_state=1)
    logpdf = peer.logpmf if hasattr(peer, "logpmf") else peer.logpdf
    assert_allclose(module.logpdf(x, **theta), [*map(float, map(logpdf, x))], rtol=1e-10)
    if name == "inverse-wishart":  # SciPy's entropy of this family is not -E[log f]; the properties test ours.
        assert_allclose(module.mean(**theta), peer.mean(), rtol=1e-10)
    else:
        assert_allclose(module.entropy(**theta), peer.entropy(), rtol=1e-10)
    if "wishart" in name:
        assert_allclose(module.variance(**theta), peer.var(), rtol=1e-10)
    if name in ("dirichlet", "multinomial", "categorical"):
        assert_allclose(module.variance(**theta), peer.cov(), rtol=1e-10)


@pytest.mark.parametrize("d", [2, 5, 30])
def test_joint_families_are_products_of_scipy_densities(catalog_family, d):
    rng = np.random.default_rng(d)
    x, mu, L, W = rng.standard_normal(d), rng.standard_normal(d), definite(rng, d), definite(rng, d)
    X, M, U, wishart = (
        rng.standard_normal((3, d)),
        rng.standard_normal((3, d)),
        definite(rng, 3),
        stats.wishart(d + 2, W),
    )
    a, b, y = rng.uniform(1, 3, d - 1), rng.uniform(1, 3, d - 1), rng.dirichlet(np.ones(d), 2)
    left = np.cumsum(y[0, ::-1])[:0:-1]
    expected = {
        "normal-wishart": (
            (x, L, mu, 2.0, d + 2, W),
            stats.multivariate_normal.logpdf(x, mu, np.linalg.inv(2 * L)) + wishart.logpdf(L),
        ),
        "matrix-normal-wishart": (
            (X, L, M, U, d + 2, W),
            stats.matrix_normal.logpdf(X, M, U, np.linalg.inv(L)) + wishart.logpdf(L),
        ),
        "multivariate-normal-gamma": (
            (x, 0.7, mu, L, 3.0, 2.0),
            stats.multivariate_normal.logpdf(x, mu, np.linalg.inv(0.7 * L)) + stats.gamma.logpdf(0.7, 3, scale=0.5),
        ),
        "generalized-dirichlet": ((y[0], a, b), np.sum(stats.beta.logpdf(y[0, :-1] / left, a, b) - np.log(left))),
        "dirichlet-collection": ((y, y + 1), sum(stats.dirichlet.logpdf(row, row + 1) for row in y)),
        "complex-circular-normal": ((x + 1j * mu, L), stats.multivariate_normal.logpdf([x, mu], cov=L / 2).sum()),
    }
    for name, (arguments, value) in expected.items():
        assert catalog_family(name).numeric().logpdf(*arguments) == pytest.approx(value, rel=1e-10), name


@pytest.mark.needs_tex
@pytest.mark.parametrize(
    "name", ["normal-wishart", "generalized-dirichlet", "multinomial", "complex-von-mises", "potts"]
)
def test_the_report_compiles(catalog_family, name, tmp_path):
    catalog_family(name).to_pdf(tmp_path / "report.pdf")
    assert (tmp_path / "report.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("name", NAMES)
def test_every_claim_is_proved_but_the_rank_of_a_frame(catalog_family, name):
    assert len(catalog_family(name).unproved) == 2 * (name == "kent")


def test_the_report_has_the_information_and_the_divergence(catalog_family):
    markdown = catalog_family("wishart").to_markdown()
    assert r"\mathcal{I}_{V,V}[D_{2}] = \frac{\nu}{2} V^{-1} D_{2} V^{-1}" in markdown
    assert r"\frac{\nu}{2} \operatorname{tr}\left({V'}^{-1} V\right)" in markdown


def test_the_report_is_in_matrix_notation(catalog_family):
    latex = catalog_family("multivariate-normal").to_latex()
    assert r"\Sigma^{-1} \mu" in latex
    assert r"x x^{\top}" in latex
    assert r"(2 \pi)^{-d/2}" in latex
    assert r"\succ 0" in latex
