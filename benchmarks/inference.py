"""Time what is built on a family: passes over data beside one `logpdf` pass, regressions beside statsmodels' own.

python benchmarks/inference.py
"""

import time
from functools import partial

import numpy as np
import statsmodels.api as sm

import symfam

SIZE = 10**6
REALS, POSITIVE = "(-oo, oo)", "(0, oo)"

# The catalog name, or the arguments of `derive`; a member; and the hyperparameters of the derived prior.
FAMILIES = {
    "normal": ("normal", (1.0, 2.0), {"chi1": 0, "chi2": 1, "nu": 1}),
    "exponential": ("exponential", (2.0,), {"chi": 1, "nu": 1}),
    "poisson": ("poisson", (4.0,), {"chi": 1, "nu": 1}),
    "bernoulli": ("bernoulli", (0.3,), {"chi": 0.5, "nu": 1}),
    "Maxwell": (("x**2*exp(-x**2/(2*a**2))", {"x": POSITIVE}, {"a": POSITIVE}), (1.5,), {"chi": 1, "nu": 1}),
    "gamma (no closed inverse)": ("gamma", (2.5, 2.0), {"chi1": 0, "chi2": 2, "nu": 1}),
}


def seconds(call):
    """The best of a few runs, after one that generates the code."""
    call()
    times = []
    while len(times) < 15 and sum(times) < 0.3:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def row(*cells):
    print("| " + " | ".join(cell if isinstance(cell, str) else f"{cell:.3g}" for cell in cells) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def steps(learner, x):
    for value in x:
        learner.update(value)


def passes():
    header(
        "10^6 points",
        "logpdf (ms)",
        "posterior / logpdf",
        "Bayes learner / logpdf",
        "plug-in learner / logpdf",
        "plug-in learner / logpdf with a member for each point",
        "one plug-in step (µs)",
    )
    for name, (source, member, hyper) in FAMILIES.items():
        family = symfam.load(source) if isinstance(source, str) else symfam.derive(*source)
        module, conjugate = family.numeric(), family.conjugate()
        x = module.sample(*member, size=SIZE, rng=0)
        calls = (partial(conjugate.posterior, hyper), conjugate.learner(hyper).update, family.learner().update)
        unit = seconds(partial(module.logpdf, x, *member))
        step = seconds(partial(steps, family.learner(), x[:100].tolist())) / 100
        each = seconds(partial(module.logpdf, x, *(np.full(SIZE, value) for value in member)))
        times = [seconds(partial(call, x)) for call in calls]
        row(name, 1e3 * unit, *(time / unit for time in times), times[-1] / each, 1e6 * step)
    x, learner = np.random.default_rng(0).integers(1, 4, SIZE), symfam.markov_learner([1, 2, 3])
    unit = seconds(partial(symfam.load("categorical-three").numeric().logpdf, x, 0.2, 0.3))
    row("Markov, 3 symbols", 1e3 * unit, "", seconds(partial(learner.update, x)) / unit, "", "", "")


def regressions():
    header("GLM, 10^5 rows", "fit (ms)", "over statsmodels' own")
    rng, log = np.random.default_rng(0), sm.families.links.Log()
    X = sm.add_constant(rng.uniform(-1, 1, (10**5, 3)))
    mean = np.exp(X @ [0.5, 0.3, -0.4, 0.2])
    for name, ours, theirs, y in [
        ("poisson", symfam.load("poisson").to_statsmodels(), sm.families.Poisson(), rng.poisson(mean)),
        (
            "gamma",
            symfam.load("gamma").given(alpha="alpha").to_statsmodels(log),
            sm.families.Gamma(log),
            rng.gamma(3, mean),
        ),
        (
            "zero-truncated Poisson, beside the Poisson",
            symfam.load("zero-truncated-poisson").to_statsmodels(),
            sm.families.Poisson(),
            1 + rng.poisson(mean),
        ),
    ]:
        own, peer = (seconds(sm.GLM(y, X, family=family).fit) for family in (ours, theirs))
        row(name, 1e3 * own, own / peer)


def derivations():
    header("derivation", "seconds")
    gamma, normal, poisson = map(symfam.load, ("gamma", "normal", "poisson"))
    joint = "sqrt(tau)*exp(-tau*(x - mu)**2/2) * exp(-mu**2/2 - tau)", {"mu": REALS, "tau": POSITIVE}, {"x": REALS}
    x = np.random.default_rng(0).normal(size=SIZE)
    for name, call in {
        "given": lambda: gamma.given(alpha=2),
        "truncate": lambda: normal.truncate("(0, 1)"),
        "tilt": lambda: gamma.tilt("1/x"),
        "product": lambda: symfam.product(gamma, poisson),
        "iid and statistic": lambda: poisson.iid("n").statistic(),
        "derived prior of the normal": lambda: normal.conjugate().prior,
        "gamma prior for the Poisson": lambda: poisson.conjugate(gamma).update,
        "maximum entropy, by quadrature": lambda: symfam.maximum_entropy({"x**2": 1, "x**4": 2}, {"x": REALS}),
        "link, variance and deviance": lambda: repr(poisson.glm()),
        "mean field for a normal, with a fit to 10^6 points": lambda: symfam.mean_field(*joint).fit(x),
    }.items():
        start = time.perf_counter()
        call()
        row(name, time.perf_counter() - start)


if __name__ == "__main__":
    derivations()
    passes()
    regressions()
