"""Models with arrays are held to scikit-learn, to exact evidences, and to the parameters that made their data."""

import pickle

import numpy as np
import pytest
from scipy import special, stats

import symfam
from symfam import InputError, NotConjugate

REALS, POSITIVE = "(-oo, oo)", "(0, oo)"
CHOICE = {"z": "counts(K, 1)", "w": "simplex(K)"}
WISHART = "det({0})**((nu - d - 1)/2) * exp(-trace(S @ {0})/2) * det(S)**(nu/2) / (2**(nu*d/2) * multigamma(nu/2, d))"
NORMAL = "sqrt(det({2})/(2*pi)**d) * exp(-({0} - {1}) @ ({2}) @ ({0} - {1})/2)"
HYPER = {"b": POSITIVE, "m": f"{REALS}^d", "nu": "(d - 1, oo)", "S": "positive_definite(d)"}
PRIOR = {"a": 0.5, "b": 0.1, "m": np.array([1.0, 2]), "nu": 3, "S": np.array([[2, 0.5], [0.5, 1]])}
SHARES, CENTRES = np.array([0.2, 0.3, 0.5]), np.array([[0.0, 0], [5, 1], [1, 6]])
COVARIANCES = np.array([[[1, 0.6], [0.6, 1]], [[0.5, 0], [0, 2]], [[2, -0.7], [-0.7, 1]]])


def assert_climbs(fit):
    assert fit.converged
    assert np.diff(fit.elbo).min() > -1e-12 * abs(fit.elbo[-1])


@pytest.fixture(scope="module")
def mixture():
    components = f"Product({NORMAL.format('mu[k]', 'm', 'b*L[k]')} * {WISHART.format('L[k]')}, (k, 1, K))"
    joint = f"w[z] * {NORMAL.format('x', 'mu[z]', 'L[z]')} * gamma(K*a)/gamma(a)**K * prod(w**(a - 1)) * {components}"
    latent = CHOICE | {"mu": f"{REALS}^(K, d)", "L": "positive_definite(d)^K"}
    return symfam.mean_field(joint, latent, {"x": f"{REALS}^d"}, {"a": POSITIVE} | HYPER, local="z", together="mu, L")


def clusters(count):
    rng = np.random.default_rng(0)
    z = rng.choice(3, count, p=SHARES)
    return CENTRES[z] + np.einsum("nij,nj->ni", np.linalg.cholesky(COVARIANCES)[z], rng.normal(size=(count, 2)))


def test_a_mixture_recovers_its_parameters(mixture):
    fit = mixture.fit(clusters(30_000), K=3, **PRIOR)  # They take more than one piece.
    order = np.argsort(fit.mean["w"])
    assert_climbs(fit)
    assert fit.mean["w"][order] == pytest.approx(SHARES, abs=0.01)
    assert fit.mean["mu"][order] == pytest.approx(CENTRES, abs=0.05)
    assert np.linalg.inv(fit.mean["L"][order]) == pytest.approx(COVARIANCES, abs=0.08)


@pytest.mark.needs("sklearn")
@pytest.mark.filterwarnings("ignore:Best performing initialization")
def test_a_mixture_matches_scikit_learn(mixture):
    from sklearn.mixture import BayesianGaussianMixture

    x, (a, b, m, nu, S) = clusters(400), PRIOR.values()
    peer = BayesianGaussianMixture(
        n_components=3,
        weight_concentration_prior_type="dirichlet_distribution",
        weight_concentration_prior=a,
        mean_precision_prior=b,
        mean_prior=m,
        degrees_of_freedom_prior=nu,
        covariance_prior=S,
        reg_covar=0,
        tol=0,
        random_state=0,
    ).fit(x)
    fit = mixture.fit(x, K=3, **PRIOR)
    ours, theirs = np.argsort(fit.mean["w"]), np.argsort(peer.weights_)
    for name, value in {"w": peer.weights_, "mu": peer.means_, "L": peer.precisions_}.items():
        assert fit.mean[name][ours] == pytest.approx(value[theirs], rel=1e-7)
    assert fit.mean["z"][:, ours] == pytest.approx(peer.predict_proba(x)[:, theirs], abs=1e-7)
    # Its bound lacks the normalizers of the priors and the 2 pi of the data. The pi of a Wishart's cancels.
    wishart = nu / 2 * np.linalg.slogdet(S / 2)[1] - special.gammaln([nu / 2, nu / 2 - 0.5]).sum()
    dropped = special.gammaln(3 * a) - 3 * special.gammaln(a) + 3 * (wishart + np.log(b)) - 400 * np.log(2 * np.pi)
    assert fit.elbo[-1] == pytest.approx(peer.lower_bound_ + dropped, rel=1e-11)


def test_a_mixture_moves_with_its_data_and_hands_out_its_factors(mixture):
    x = np.round(clusters(300) * 2**20) / 2**20
    near, far = (mixture.fit(x + shift, K=3, **PRIOR | {"m": PRIOR["m"] + shift}) for shift in (0, 2**30))
    assert_climbs(far)
    assert far.elbo[-1] == pytest.approx(near.elbo[-1], rel=1e-11)
    assert far.mean["L"] == pytest.approx(near.mean["L"], rel=1e-7)
    family, parameters = pickle.loads(pickle.dumps(far)).factors["L"]
    mu, L = family.numeric().mean(**parameters)
    assert mu - 2**30 == pytest.approx(near.mean["mu"], abs=1e-6)
    assert np.allclose(L, near.mean["L"], rtol=1e-7)
    assert far.variance["mu"] == pytest.approx(family.numeric().variance(**parameters)[0])


def test_one_joint_factor_has_the_exact_evidence():
    joint = f"{NORMAL.format('x', 'mu', 'L')} * {NORMAL.format('mu', 'm', 'b*L')} * {WISHART.format('L')}"
    stated = (joint, {"mu": f"{REALS}^d", "L": "positive_definite(d)"}, {"x": f"{REALS}^d"}, HYPER)
    x, (_, b, m, nu, S), evidence = clusters(6), PRIOR.values(), 0
    constants = {"b": b, "m": m, "nu": nu, "S": S}
    for row in x:
        evidence += stats.multivariate_t(m, S * (b + 1) / (b * (nu - 1)), nu - 1).logpdf(row)
        b, m, nu, S = b + 1, m + (row - m) / (b + 1), nu + 1, S + b / (b + 1) * np.outer(row - m, row - m)
    assert symfam.mean_field(*stated, together="mu, L").fit(x, **constants).elbo[-1] == pytest.approx(evidence)
    assert evidence - 1 < symfam.mean_field(*stated).fit(x, **constants).elbo[-1] < evidence


def test_a_regression_with_a_precision_for_each_weight():
    rng, truth = np.random.default_rng(1), np.array([1.0, 0, -2, 0, 0, 3])
    X = rng.normal(size=(2000, 6)) + rng.normal(size=(2000, 1))
    y = X @ truth + rng.normal(size=2000) / 2
    prior = "prod(sqrt(al/(2*pi))*exp(-al*w**2/2) * a**a*al**(a - 1)*exp(-a*al)/gamma(a)) * tau**(a - 1)*exp(-a*tau)"
    latent = {"w": f"{REALS}^p", "al": f"{POSITIVE}^p", "tau": POSITIVE}
    one = (f"sqrt(tau/(2*pi))*exp(-tau*(y - x @ w)**2/2) * {prior}", latent, {"y": REALS})
    model = symfam.mean_field(*one, {"x": f"{REALS}^p", "a": POSITIVE}, local="x")
    fit = model.fit(y, x=X, a=1e-6)
    assert_climbs(fit)
    w, al, tau = fit.mean.values()
    assert w == pytest.approx(truth, abs=0.04) and tau == pytest.approx(4, rel=0.1)
    assert al[truth == 0].min() > 1000 * al[truth != 0].max()
    covariance = np.linalg.inv(tau * X.T @ X + np.diag(al))
    assert fit.variance["w"] == pytest.approx(covariance, rel=1e-6)
    assert al == pytest.approx((1e-6 + 0.5) / (1e-6 + (w**2 + np.diag(covariance)) / 2), rel=1e-6)
    assert str(model.updates["w"][0]) == "E[tau]*t2[i]" and "y*x[i]" in map(str, model.totals.values())

    whole = (f"(tau/(2*pi))**(n/2)*exp(-tau*sum((y - X @ w)**2)/2) * {prior}", latent, {"y": f"{REALS}^n"})
    again = symfam.mean_field(*whole, {"X": f"{REALS}^(n, p)", "a": POSITIVE}).fit(y, X=X, a=1e-6)
    assert again.elbo[-1] == pytest.approx(fit.elbo[-1], rel=1e-12)


def test_correlated_outputs_keep_the_covariance_of_all_their_weights():
    joint = f"{NORMAL.format('y', 'W @ x', 'P')} * exp(-sum(W**2)/2)/(2*pi)**(d*p/2)"
    constants = {"x": f"{REALS}^p", "P": "positive_definite(d)"}
    model = symfam.mean_field(joint, {"W": f"{REALS}^(d, p)"}, {"y": f"{REALS}^d"}, constants, local="x")
    X, Y, P = np.random.default_rng(2).normal(size=(5, 3)), clusters(5), PRIOR["S"]
    fit, precision = model.fit(Y, x=X, P=P), np.kron(P, X.T @ X) + np.eye(6)
    assert fit.variance["W"] == pytest.approx(np.linalg.inv(precision))
    assert fit.mean["W"].ravel() == pytest.approx(np.linalg.solve(precision, (P @ Y.T @ X).ravel()))
    marginal = stats.multivariate_normal(cov=np.kron(X @ X.T, np.eye(2)) + np.kron(np.eye(5), np.linalg.inv(P)))
    assert fit.elbo[-1] == pytest.approx(marginal.logpdf(Y.ravel()))


@pytest.mark.parametrize(
    ("noise", "domain", "deviations", "shift"),
    [
        ("tau**(d/2)*exp(-tau*sum((x - W @ z - mu)**2)/2 - tau/100)", POSITIVE, 0.5, 1e8),
        ("prod(sqrt(tau)*exp(-tau*(x - W @ z - mu)**2/2 - tau/100))", f"{POSITIVE}^d", np.linspace(0.4, 1, 8), 0),
    ],
    ids=["principal components", "factor analysis"],
)
def test_a_linear_latent_model_recovers_its_parameters(noise, domain, deviations, shift):
    rng = np.random.default_rng(3)
    W, mu, z = rng.normal(size=(8, 2)), rng.normal(size=8), rng.normal(size=(3000, 2))
    x = z @ W.T + mu + deviations * rng.normal(size=(3000, 8))
    latent = {"z": f"{REALS}^q", "W": f"{REALS}^(d, q)", "mu": f"{REALS}^d", "tau": domain}
    model = symfam.mean_field(f"{noise} * exp(-z @ z/2 - sum(W**2)/2)", latent, {"x": f"{REALS}^d"}, local="z")
    fit = model.fit(x + shift, q=2, tolerance=1e-6)
    assert fit.converged
    # The loadings are known up to a rotation.
    assert np.linalg.norm(fit.mean["W"] @ fit.mean["W"].T - W @ W.T) < 0.07 * np.linalg.norm(W @ W.T)
    assert fit.mean["mu"] - shift == pytest.approx(mu, abs=0.15)
    assert fit.mean["tau"] ** -0.5 == pytest.approx(deviations, rel=0.1)
    assert fit.variance["z"].shape == (3000, 2, 2) and fit.variance["W"].shape == (8, 2, 2)


@pytest.mark.parametrize(
    "likelihood",
    ["w[z]*prod(t[z]**x/x!)", "prod(w**z)*prod((z @ t)**x/x!)", "Product((w[k]*prod(t[k]**x/x!))**z[k], (k, 1, K))"],
)
def test_a_mixture_of_multinomials_against_enumeration(likelihood):
    stated = (f"{likelihood} * M! * (K - 1)! * (V - 1)!**K", CHOICE | {"t": "simplex(V)^K"}, {"x": "counts(V, M)"})
    x = np.array([[300, 2, 0], [40, 1, 1], [0, 20, 25], [1, 9, 14], [0, 30, 28]])
    fit = symfam.mean_field(*stated, {"M": "1..oo"}, local=["z", "M"]).fit(x, M=x.sum(1), K=2)

    def log_beta(counts):
        return special.gammaln(counts + 1).sum() - special.gammaln((counts + 1).sum()) + special.gammaln(len(counts))

    # One labelling holds all the mass of its half of the posterior.
    orders = special.gammaln(x.sum(1) + 1).sum() - special.gammaln(x + 1).sum()
    evidence = orders + log_beta(x[:2].sum(0)) + log_beta(x[2:].sum(0)) + log_beta(np.array([2, 3]))
    assert fit.converged and fit.elbo[-1] == pytest.approx(evidence, abs=1e-8)


def test_topics_are_found_in_documents():
    joint = "Product(t[Z[j]] * prod(B[Z[j]]**X[j]), (j, 1, M)) * prod(t**(a - 1))"
    latent = {"t": "simplex(K)", "Z": "counts(K, 1)^M", "B": "simplex(V)^K"}
    model = symfam.mean_field(joint, latent, {"X": "counts(V, 1)^M"}, {"a": POSITIVE}, local=["t", "Z"])
    rng, topics = np.random.default_rng(4), np.array([[0.5, 0.3, 0.2, 0, 0, 0], [0, 0, 0.1, 0.3, 0.3, 0.3]])
    X = rng.multinomial(1, (rng.dirichlet([0.3, 0.3], 100) @ topics)[:, None], (100, 30))
    fit = model.fit(X, K=2, a=0.3, tolerance=1e-4)
    assert fit.converged
    assert fit.mean["B"][np.argsort(-fit.mean["B"][:, 0])] == pytest.approx(topics, abs=0.04)
    assert fit.mean["t"] == pytest.approx((0.3 + fit.mean["Z"].sum(1)) / 30.6, abs=1e-3)


def test_a_random_walk_keeps_all_its_correlations():
    joint = "exp(-sum((y - u)**2)/2 - sum((u[1:] - u[:-1])**2)/2 - u[0]**2/2)/(2*pi)**n"
    y, steps = clusters(7)[:, 0], np.arange(1, 8)
    fit = symfam.mean_field(joint, {"u": f"{REALS}^n"}, {"y": f"{REALS}^n"}).fit(y)
    assert fit.elbo[-1] == pytest.approx(
        stats.multivariate_normal(cov=np.minimum.outer(steps, steps) + np.eye(7)).logpdf(y)
    )


def test_the_formulas_of_a_mixture_are_the_textbook_ones(mixture):
    scatter, *_ = mixture.updates["L"]
    assert str(scatter) in (f"-b*m[j]*m[k]/2 - S[{at}]/2 - t3[i, j, k]/2" for at in ("j, k", "k, j"))
    assert {str(t): str(summand) for t, summand in mixture.totals.items()}["t3[i, j, k]"] == "E[z][i]*x[j]*x[k]"
    text = " ".join(mixture.to_markdown().split())
    assert "has an independent copy for each $i$" in text and "There are $K$ copies of $L$" in text
    assert text.replace(r"\mathbb{S}", "").count("{S}_{") == 2 and r"\odot" not in text


def test_what_is_refused(mixture):
    x = clusters(20)
    for data, changes, message in [
        (x[:, :1], {}, r"m must have shape \(d,\), d = 1"),
        (x, {"S": -np.eye(2)}, "S must be in its domain"),
        (x, {"S": [[1, 0.5], [0, 1]]}, "S must be in its domain"),
        (x, {"nu": 1}, "nu must be in its domain"),
        (x, {"K": 2.5}, "K must be in its domain"),
        (x * np.nan, {}, "missing"),
        (x, {"start": {"w": [0.5, 0.6, 0.1]}}, "w cannot start there"),
    ]:
        with pytest.raises(InputError, match=message):
            mixture.fit(data, **PRIOR | {"K": 3} | changes)
    with pytest.raises(InputError, match="Give a value for the constant K"):
        mixture.fit(x, **PRIOR)
    stated = ({"w": f"{REALS}^p"}, {"y": "{0, 1}"}, {"x": f"{REALS}^p"})
    with pytest.raises(NotConjugate, match="w is not conditionally conjugate"):
        symfam.mean_field("exp(y*x @ w)/(1 + exp(x @ w)) * exp(-w @ w)", *stated, local="x")
    with pytest.raises(InputError, match="several copies of L"):
        symfam.mean_field("det(L)*exp(-x @ x)", {"L": "positive_definite(d)^K"}, {"x": f"{REALS}^d"})
    with pytest.raises(InputError, match="both a local variable and"):
        symfam.mean_field("exp(-(x - a)**2 - (a - b)**2)", {"a, b": REALS}, {"x": REALS}, local="a", together="a, b")


def test_a_unit_vector_as_the_mean_of_a_normal_is_conjugate():
    fit = symfam.mean_field("exp(-sum((x - u)**2)/2)", {"u": "sphere(d)"}, {"x": f"{REALS}^d"}).fit([[1, 2, 2]])
    assert fit.mean["u"] == pytest.approx(np.array([1, 2, 2]) / 3 * (1 / np.tanh(3) - 1 / 3))
    assert fit.elbo[-1] == pytest.approx(np.log(4 * np.pi * np.sinh(3) / 3) - 5)


def test_a_covariance_that_collinear_columns_leave_few_digits_is_refused():
    joint = "sqrt(tau)*exp(-tau*(y - x @ w)**2/2) * tau*exp(-tau)"
    stated = (joint, {"w": f"{REALS}^2", "tau": POSITIVE}, {"y": REALS}, {"x": f"{REALS}^2"})
    model, t = symfam.mean_field(*stated, local="x", together="w, tau"), np.arange(30) / 7
    y = np.sin(t)
    assert model.fit(y, x=np.c_[t**0, 2000 + t]).mean["w"][1] == pytest.approx(stats.linregress(t, y).slope, rel=1e-8)
    steps = np.arange(30) / 8  # The mean keeps the digits that the covariance loses.
    slope = stats.linregress(steps, y).slope
    assert model.fit(y, x=np.c_[t**0, 2e4 + steps]).mean["w"][1] == pytest.approx(slope, rel=1e-10)
    with pytest.raises(InputError, match="nearly collinear"):
        model.fit(y, x=np.c_[t**0, 1e6 + t])
