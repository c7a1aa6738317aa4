"""Losses are held to plain loops, and regret to its theorems."""

import itertools
import math
import pickle

import numpy as np
import pytest
from scipy import optimize, stats

import symfam
from symfam import InputError


def test_the_plug_in_learner_is_a_smoothed_fit(catalog_family):
    x, learner = np.random.default_rng(0).normal(3, 2, 30), catalog_family("normal").learner({"mu": 1, "sigma": 3}, 2)
    losses = []
    for count, value in enumerate(x):
        mean = (2 * 1 + x[:count].sum()) / (2 + count)
        spread = math.sqrt((2 * 10 + (x[:count] ** 2).sum()) / (2 + count) - mean**2)
        losses.append(-stats.norm(mean, spread).logpdf(value))
        assert learner.logpdf(value) == pytest.approx(-losses[-1])
        learner.update(value)
    assert learner.regret == pytest.approx(sum(losses) + stats.norm(x.mean(), x.std()).logpdf(x).sum())
    assert catalog_family("normal").learner({"mu": 1, "sigma": 3}, 2).run(x) == pytest.approx(losses)


@pytest.mark.parametrize(
    ("name", "member", "constants"),
    [
        ("binomial", (0.3,), {"n": 4}),
        ("gamma", (2, 3), {}),
        ("categorical-three", (0.2, 0.5), {}),
        ("pareto", (2,), {"x_m": 3}),
    ],
)
def test_one_by_one_and_all_at_once(catalog_family, name, member, constants):
    family = catalog_family(name)
    x = family.numeric().sample(*member, **constants, size=25, rng=1)
    single, whole = family.learner(**constants), family.learner(**constants)
    for value in x:
        single.update(value)
    whole.update(x[:10])
    whole.update(list(x[10:]))
    assert (single.count, single.regret, single.logpdf(x[0])) == pytest.approx((25, whole.regret, whole.logpdf(x[0])))


def test_blocks_carry_their_totals(catalog_family):
    x = np.random.default_rng(2).poisson(3, 70_000)
    rates = (1 + np.cumsum(x) - x) / np.arange(1, len(x) + 1)
    assert np.allclose(catalog_family("poisson").learner({"lambda": 1}).run(x), -stats.poisson.logpmf(x, rates))


def test_regret_from_outside_the_catalog(lindley, maxwell):
    x = np.random.default_rng(3).gamma(2, 1, 40)
    for family, logpdf in [
        (lindley, lambda a: np.log(a**2 / (1 + a) * (1 + x)) - a * x),
        (maxwell, lambda a: stats.maxwell.logpdf(x, 0, a)),
    ]:
        best = optimize.minimize_scalar(lambda a, logpdf=logpdf: -logpdf(a).sum(), bounds=(0.1, 5)).fun
        learner = family.learner()
        assert learner.run(x).sum() - best == pytest.approx(learner.regret)


def test_no_regret_until_a_best_member_exists(catalog_family):
    learner = catalog_family("bernoulli").learner()
    assert math.isnan(learner.regret)
    learner.update([0, 0, 0])
    assert math.isnan(learner.regret)
    assert learner.logpdf(1) == pytest.approx(math.log(1 / 8))
    learner.update(1)
    assert learner.regret == pytest.approx(-math.log(1 / 2 * 3 / 4 * 5 / 6 * 1 / 8) + math.log(0.75**3 * 0.25))


def test_predictions_stay_in_the_parameter_space():
    low = symfam.derive("p**x * (1 - p)**(1 - x)", {"x": "{0, 1}"}, {"p": "(0, 1/2]"}).learner({"p": 0.25})
    assert low.run([1, 1, 1]) == pytest.approx(-np.log([0.25, 0.5, 0.5]))
    curved = symfam.derive("exp(-(x - m)**2/(2*m**2))/m", {"x": "(-oo, oo)"}, {"m": "(0, oo)"}).learner({"m": 1})
    curved.update([2.0, 5.0])
    first, second = (1 + 7) / 3, (2 + 29) / 3
    assert curved.parameters["m"] == pytest.approx((math.sqrt(first**2 + 4 * second) - first) / 2)


def test_the_state_does_not_grow_and_a_bad_observation_leaves_it(catalog_family):
    learner, sizes = catalog_family("exponential").learner(), []
    for _ in range(3):
        learner.update(np.random.default_rng(4).exponential(size=1000))
        sizes.append(len(pickle.dumps(learner)))
    assert max(sizes) - min(sizes) < 50
    for bad in (-1.0, math.nan, [1.0, -1.0], [[1.0]]):
        with pytest.raises(ValueError, match=r"support|missing|one axis"):
            learner.update(bad)
    assert (learner.count, learner.loss) == (3000, pickle.loads(pickle.dumps(learner)).loss)


def shifted_learners(catalog_family, precise_normal):
    """For each kind of learner: its maker from a shift, and the shape of an observation."""
    vectors = symfam.derive(
        "sqrt(det(P)) * exp(-(y - m) @ P @ (y - m)/2)",
        {"y": "(-oo, oo)^k"},
        {"m": "(-oo, oo)^k", "P": "positive_definite(k)"},
    )
    normal_gamma, normal_wishart = precise_normal.conjugate("normal-gamma"), vectors.conjugate("normal-wishart")
    positive = symfam.derive("exp(-(x - mu)**2/(2*s**2))", "x in (-oo, oo)", {"mu": "(-oo, oo)", "s": "[1, oo)"})
    return {
        "plug-in": (lambda c: catalog_family("normal").learner({"mu": c, "sigma": 1}), ()),
        "on a bound": (lambda c: positive.learner({"mu": c, "s": 1}), ()),
        "Bayes": (lambda c: normal_gamma.learner({"mu": c, "kappa": 1, "alpha": 1, "beta": 1}), ()),
        "vectors": (lambda c: catalog_family("multivariate-normal").learner({"mu": [c, c], "Sigma": np.eye(2)}), (2,)),
        "Bayes on vectors": (
            lambda c: normal_wishart.learner({"mu": [c, c], "kappa": 2, "nu": 4, "W": np.eye(2)}),
            (2,),
        ),
    }


def test_losses_do_not_depend_on_a_shift(catalog_family, precise_normal):
    for name, (make, shape) in shifted_learners(catalog_family, precise_normal).items():
        x = np.round(np.random.default_rng(6).normal(size=(12, *shape)) * 2**20) / 2**20
        near = make(0.0)
        expected = near.run(x)
        for shift in (1e5, 1e9):
            # The member that predicts is itself in floats, so its mean is rounded as the data are.
            far, tolerance = make(shift), 1e-9 + 20 * np.spacing(shift)
            losses = [*far.run(shift + x[:6])]
            for value in shift + x[6:8]:
                losses.append(-far.logpdf(value))
                far.update(value)
            losses += [*far.run(shift + x[8:])]
            np.testing.assert_allclose(losses, expected, rtol=0, atol=tolerance, err_msg=f"{name} at {shift}")
            assert far.regret == pytest.approx(near.regret, abs=10 * tolerance), name


def test_a_long_run_of_shifted_data(catalog_family):
    x = np.round(np.random.default_rng(1).normal(size=20_000) * 2**20) / 2**20
    far, near = (catalog_family("normal").learner({"mu": shift, "sigma": 1}).run(shift + x) for shift in (1e6, 0))
    np.testing.assert_allclose(far, near, rtol=0, atol=1e-9)


def test_a_narrow_gamma_learns_as_the_normal_that_it_nearly_is(catalog_family):
    x = np.round(np.random.default_rng(1).normal(size=8) * 2**20) / 2**20
    narrow = catalog_family("gamma").learner({"alpha": 1e16, "beta": 1e8})
    np.testing.assert_allclose(
        narrow.run(1e8 + x), catalog_family("normal").learner({"mu": 0, "sigma": 1}).run(x), atol=1e-6
    )


def test_the_bayes_learner_is_krichevsky_trofimov(catalog_family):
    learner = catalog_family("bernoulli").conjugate("beta").learner({"alpha": 0.5, "beta": 0.5})
    assert np.exp(-learner.run([1, 1, 0])) == pytest.approx([1 / 2, 3 / 4, 1 / 6])
    learner.update(0)
    assert learner.hyper == {"alpha": 2.5, "beta": 2.5}
    assert learner.regret == pytest.approx(-math.log(1 / 2 * 3 / 4 * 1 / 6 * 3 / 8) + 4 * math.log(1 / 2))


@pytest.mark.parametrize(("name", "member"), [("poisson", (3.0,)), ("normal", (1.0, 2.0))])
def test_expected_regret_grows_as_half_k_log_n(catalog_family, name, member):
    family, growth, errors = catalog_family(name), [], []
    for x in family.numeric().sample(*member, size=(150, 10_000), rng=5):
        learner, seen = family.learner(), []
        for part in (x[:100], x[100:]):
            learner.update(part)
            seen.append((learner.regret, next(iter(learner.parameters.values())) - member[0]))
        growth.append(seen[1][0] - seen[0][0])
        errors.append([error for _, error in seen])
    assert np.mean(growth) == pytest.approx(len(member) / 2 * math.log(100), abs=4 * stats.sem(growth))
    early, late = np.sqrt(np.mean(np.square(errors), axis=0))
    assert early / late == pytest.approx(10, rel=0.3)


def test_a_learner_of_vectors(catalog_family):
    learner, x = catalog_family("categorical").learner(d=3), np.eye(3)[[0, 1, 1, 2]]
    predicted = [1 / 3, 1 / 6, 4 / 9, 1 / 12]
    assert np.exp(-learner.run(x[:3])) == pytest.approx(predicted[:3])
    learner.update(x[3])
    assert learner.regret == pytest.approx(-np.log(predicted).sum() + math.log(1 / 64))


def markov_regret(sequence, m):
    counts, loss = np.zeros((m, m)), math.log(m)
    for a, b in itertools.pairwise(sequence):
        loss -= math.log((counts[a, b] + 0.5) / (counts[a].sum() + m / 2))
        counts[a, b] += 1
    return loss, loss + sum(math.log(counts[a, b] / counts[a].sum()) for a, b in itertools.pairwise(sequence))


def markov_bound(m, n):
    return m * (m - 1) / 2 * math.log(1 + (n - 1) / m) + (m + 1) * math.log(m)


@pytest.mark.parametrize(("m", "longest"), [(2, 10), (3, 6), (4, 4)])
def test_markov_regret_on_every_short_sequence(m, longest):
    for n in range(1, longest + 1):
        probability = 0
        for sequence in itertools.product(range(m), repeat=n):
            learner = symfam.markov_learner(m)
            learner.update(sequence)
            assert np.allclose((learner.loss, learner.regret), markov_regret(sequence, m))
            assert 0 < learner.regret <= markov_bound(m, n)
            probability += math.exp(-learner.loss)
        assert (probability, learner.bound) == pytest.approx((1, markov_bound(m, n)))


@pytest.mark.parametrize("m", [2, 5, 20])
def test_markov_regret_on_long_sequences(m):
    rng, learner = np.random.default_rng(m), symfam.markov_learner(m)
    x = np.cumsum(rng.choice(m, 400_000, p=rng.dirichlet(np.full(m, 20)))) % m
    losses = learner.run(x[:20_000])
    assert (losses.sum(), learner.regret) == pytest.approx(markov_regret(x[:20_000], m))
    early = learner.regret
    learner.update(x[20_000:])
    assert learner.regret <= learner.bound
    assert learner.regret - early == pytest.approx(m * (m - 1) / 2 * math.log(20), rel=0.1)


def test_markov_symbols_of_any_kind():
    expected = markov_regret([0, 1, 1, 0, 2], 3)[0]
    for symbols, x in [
        ("abc", "abbac"),
        (["up", "down", 7], ["up", "down", "down", "up", 7]),
        ([5, 6, -1], np.array([5, 6, 6, 5, -1])),
    ]:
        single, whole, loss = symfam.markov_learner(symbols), symfam.markov_learner(symbols), 0
        for symbol in x:
            loss -= single.logpdf(symbol)
            single.update(symbol)
        assert (loss, single.loss, whole.run(x).sum()) == pytest.approx((expected,) * 3)
        assert whole.logpdf("z") == -np.inf


def test_markov_refuses():
    for symbols in (1, "aa", 2.5, 10**9):
        with pytest.raises(InputError):
            symfam.markov_learner(symbols)
    learner = symfam.markov_learner("ab")
    with pytest.raises(InputError, match="Item 2, 'c'"):
        learner.update("abc")
    assert learner.count == 0


@pytest.mark.parametrize("weight", [1e-12, 1e-20])
def test_a_faint_start_is_refused_where_rounding_would_lose_it(catalog_family, weight):
    coin = catalog_family("bernoulli")
    assert coin.learner({"p": 0.5}, weight).run([0, 0, 1])[-1] == pytest.approx(math.log(4 / weight + 2), rel=1e-12)
    with pytest.raises(InputError, match="too near a limit"):
        coin.learner({"p": 0.5}, weight).run([1, 1, 0])
    with pytest.raises(InputError, match="too near a limit"):
        catalog_family("categorical").learner(None, weight, d=3).run(np.eye(3)[[0, 0, 1, 2]])


def test_a_size_may_be_given_beside_a_start_that_tells_it(catalog_family):
    learner = catalog_family("categorical").learner({"p": [0.2, 0.3, 0.5]}, d=3)
    assert learner.run(np.eye(3)[[0, 2]]) == pytest.approx(-np.log([0.2, 0.25]))
    with pytest.raises(InputError, match="must have shape"):
        catalog_family("categorical").learner({"p": [0.5, 0.5]}, d=3)


def test_a_size_may_be_given_beside_a_prior_that_tells_it(catalog_family):
    learner = catalog_family("categorical").conjugate("dirichlet").learner({"alpha": [0.5] * 3}, d=3)
    learner.update(np.eye(3)[[0, 1, 0, 0, 1]])
    urn = [1 / 3, 1 / 5, 3 / 7, 5 / 9, 3 / 11]
    assert learner.loss == pytest.approx(-np.log(urn).sum(), rel=1e-12)


def test_a_precision_matrix_is_learned_from_columns_in_very_different_units():
    family = symfam.derive("exp(-(x - mu) @ L @ (x - mu)/2)", "x in R^d", ["mu in R^d", "L in positive_definite(d)"])
    centre, units = np.array([64, 2.0**20]), np.array([2.0**-10, 2.0**10])
    y = np.array([[1, -0.5], [0.25, 2], [-1, 0.75]])
    losses = family.learner({"mu": centre, "L": np.diag(units**-2)}, 2).run(centre + units * y)
    mean = y[:2].sum(0) / 4
    covariance = (y[:2].T @ y[:2] + 2 * np.eye(2)) / 4 - np.outer(mean, mean)
    assert losses[2] == pytest.approx(-stats.multivariate_normal(mean, covariance).logpdf(y[2]), rel=1e-9)
