"""Time fit, sample, cdf and entropy beside the fastest of SciPy's interfaces, and measure the memory that fit takes.

    python benchmarks/fitting.py [FAMILY ...]

Each figure is SciPy's time over the generated module's, so above 1 is faster.
"""

import math
import sys
import time
import tracemalloc
import warnings
from functools import partial

import numpy as np
from scipy import stats

import symfam

SIZES = (100, 10**6)
SEARCH_SIZE = 10**4

# The parameters and constants; the same member in SciPy; and what SciPy's fit holds fixed, or its bounds if it has
# to search because the distribution is discrete.
FAMILIES = {
    "normal": ((1.0, 2.0), stats.norm(1, 2), {}),
    "exponential": ((2.0,), stats.expon(scale=0.5), {"floc": 0}),
    "gamma": ((2.5, 2.0), stats.gamma(2.5, scale=0.5), {"floc": 0}),
    "beta": ((2.0, 3.0), stats.beta(2, 3), {"floc": 0, "fscale": 1}),
    "log-normal": ((0.0, 0.7), stats.lognorm(0.7), {"floc": 0}),
    "inverse-gaussian": ((1.5, 1.0), stats.invgauss(1.5), {"floc": 0}),
    "rayleigh": ((2.0,), stats.rayleigh(scale=2), {"floc": 0}),
    "pareto": ((3.0, 1.0), stats.pareto(3), {"floc": 0, "fscale": 1}),
    "von-mises": ((0.0, 2.0), stats.vonmises(2), {"fscale": 1}),
    "inverse-gamma": ((3.0, 1.0), stats.invgamma(3), {"floc": 0}),
    "weibull": ((1.0, 1.5), stats.weibull_min(1.5), {"f0": 1.5, "floc": 0}),
    "laplace": ((2.0, 0.0), stats.laplace(scale=2), {"floc": 0}),
    "poisson": ((4.0,), stats.poisson(4), {"mu": (0, 100)}),
    "binomial": ((0.3, 20), stats.binom(20, 0.3), {"n": (20, 20)}),
}


def seconds(call):
    """The best of several runs, within about a tenth of a second unless one run takes longer."""
    best, spent, count = math.inf, 0.0, 0
    while count < 2 or (spent < 0.1 and count < 300):
        start = time.perf_counter()
        call()
        elapsed = time.perf_counter() - start
        best, spent, count = min(best, elapsed), spent + elapsed, count + 1 + (elapsed > 0.5)
    return best


def new_style(frozen):
    """The same member through `stats.Normal` or `make_distribution`, where SciPy offers that."""
    dist = frozen.dist
    if dist.name == "norm":
        return [stats.Normal(mu=frozen.args[0], sigma=frozen.args[1])]
    try:
        shapes = dict(zip((dist.shapes or "").replace(",", " ").split(), frozen.args, strict=True))
        member = stats.make_distribution(dist)(**shapes)
    except NotImplementedError:
        return []
    return [member * frozen.kwds["scale"] if "scale" in frozen.kwds else member]


def row(name):
    theta, frozen, fixed = FAMILIES[name]
    family = symfam.load(name)
    code, constants, rng = family.numeric(), theta[len(family.parameters) :], np.random.default_rng(0)
    newer, ratios = new_style(frozen), {}

    def compare(key, ours, theirs):
        ratios[key] = min(map(seconds, theirs)) / seconds(ours)

    for size in SIZES:
        x = frozen.rvs(size, random_state=rng)
        if hasattr(frozen, "pmf"):
            part = x[:SEARCH_SIZE]
            compare(("fit", size), partial(code.fit, part, *constants), [partial(stats.fit, frozen.dist, part, fixed)])
        else:
            compare(("fit", size), partial(code.fit, x, *constants), [partial(frozen.dist.fit, x, **fixed)])
        theirs = [partial(frozen.rvs, size, rng), *(partial(other.sample, size, rng=rng) for other in newer)]
        compare(("sample", size), partial(code.sample, *theta, size=size, rng=rng), theirs)
        compare(("cdf", size), partial(code.cdf, x, *theta), [partial(other.cdf, x) for other in (frozen, *newer)])
    compare("entropy", partial(code.entropy, *theta), [other.entropy for other in (frozen, *newer)])
    return [*(ratios[work, size] for work in ("fit", "sample", "cdf") for size in SIZES), ratios["entropy"]]


def fit_memory():
    code, x = symfam.load("gamma").numeric(), np.random.default_rng(0).gamma(2, size=10**7)
    tracemalloc.start()
    code.fit(x)
    return x.nbytes, tracemalloc.get_traced_memory()[1]


def main():
    warnings.simplefilter("ignore")
    print("| family | fit, 100 | fit, 10⁶ | sample, 100 | sample, 10⁶ | cdf, 100 | cdf, 10⁶ | entropy |")
    print("|---|" + "--:|" * 7)
    for name in sys.argv[1:] or FAMILIES:
        print(f"| {name} | " + " | ".join(f"{r:.0f}" if r >= 20 else f"{r:.2f}" for r in row(name)) + " |", flush=True)
    print(f"\nSciPy fits the discrete families by a search, so their large fit has {SEARCH_SIZE} points.")
    data, peak = fit_memory()
    print(f"Fitting a gamma to 10⁷ points ({data / 1e6:.0f} MB) takes {peak / 1e6:.1f} MB beyond them.")


if __name__ == "__main__":
    main()
