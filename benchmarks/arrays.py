"""Time generated `logpdf` for families of arrays beside `scipy.stats`, and measure the memory of a large fit.

Run as `python benchmarks/arrays.py`. Both sides get the parameters with each call, and check them.
"""

import math
import timeit
import tracemalloc
from functools import partial

import numpy as np
from scipy import stats

import symfam

MANY = 10_000
# 10,000 matrices of 100 by 100 would take 800 MB, so one block of this many is timed for both sides.
MOST_MATRICES = 1000
rng = np.random.default_rng(0)


def covariance(d: int) -> np.ndarray:
    root = rng.standard_normal((d, 2 * d))
    return root @ root.T / (2 * d)


def cases(d: int) -> dict[str, tuple]:
    """For each family our parameters, and SciPy's log-density of x."""
    mu, Sigma, alpha, p = rng.standard_normal(d), covariance(d), rng.uniform(1, 5, d), rng.dirichlet(np.full(d, 5))
    axis = mu / np.linalg.norm(mu)
    return {
        "multivariate-normal": ({"mu": mu, "Sigma": Sigma}, lambda x: stats.multivariate_normal.logpdf(x, mu, Sigma)),
        "dirichlet": ({"alpha": alpha}, lambda x: stats.dirichlet.logpdf(x.T, alpha)),
        "multinomial": ({"p": p, "n": 500}, lambda x: stats.multinomial.logpmf(x, 500, p)),
        "wishart": ({"nu": d + 4.5, "V": Sigma}, lambda x: stats.wishart.logpdf(x.T, d + 4.5, Sigma)),
        "von-mises-fisher": ({"mu": axis, "kappa": 40.0}, lambda x: stats.vonmises_fisher.logpdf(x, axis, 40.0)),
    }


def seconds(*calls) -> list[float]:
    """The best of five rounds, in which the calls take turns."""
    counts = [max(1, int(0.03 / timeit.timeit(call, number=1))) for call in calls]
    rounds = [[timeit.timeit(call, number=n) / n for call, n in zip(calls, counts, strict=True)] for _ in range(5)]
    return list(np.min(rounds, 0))


def main() -> None:
    modules = {name: symfam.load(name).numeric() for name in cases(2)}
    ratios = []
    print("| family | d | points | symfam | scipy.stats | ratio |\n|---|---:|---:|---:|---:|---:|")
    for d in (3, 100):
        for name, (theta, peer) in cases(d).items():
            for points in (1, MOST_MATRICES if (name, d) == ("wishart", 100) else MANY):
                x = modules[name].sample(**theta, size=points if points > 1 else None, rng=rng)
                ours = partial(modules[name].logpdf, x, **theta)
                np.testing.assert_allclose(ours(), peer(x), rtol=1e-9)
                own, other = seconds(ours, partial(peer, x))
                ratios.append(other / own)
                print(
                    f"| {name} | {d} | {points:,} | {own * 1e6:,.0f} µs | {other * 1e6:,.0f} µs | {other / own:.1f} |"
                )
    print(f"\nGeometric mean {math.exp(np.mean(np.log(ratios))):.1f}, least {min(ratios):.1f}.")

    x = rng.standard_normal((MANY, 1000))
    tracemalloc.start()
    modules["multivariate-normal"].fit(x)
    peak = tracemalloc.get_traced_memory()[1]
    print(f"A fit of {MANY:,} points of 1000 dimensions allocates at most {peak / x.nbytes:.2f} times their size.")


if __name__ == "__main__":
    main()
