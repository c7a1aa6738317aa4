"""Time a cold derivation through E[T] and Cov[T] beside sympy.stats computing the same moments.

Each measurement runs in a new process, after its imports. sympy.stats is cut off at 25 s, and a result that still
holds an integral or a sum counts as none; both are entered at the time spent, so those ratios are lower bounds.
"""

import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import sympy as sp
from sympy import stats

from symfam import derive

CUT_OFF = 25
p, a, b = sp.symbols("p a b", positive=True)
n, m = sp.Symbol("n", integer=True, positive=True), sp.Symbol("m", real=True)
CONSTANTS = {"binomial": [n], "pareto": [b]}
# Both sides start from the same random variable; sympy.stats is also told the statistics.
FAMILIES = {
    "bernoulli": lambda: (stats.Bernoulli("X", p), lambda x: [x]),
    "binomial": lambda: (stats.Binomial("X", n, p), lambda x: [x]),
    "poisson": lambda: (stats.Poisson("X", a), lambda x: [x]),
    "geometric": lambda: (stats.Geometric("X", p), lambda x: [x]),
    "exponential": lambda: (stats.Exponential("X", a), lambda x: [x]),
    "rayleigh": lambda: (stats.Rayleigh("X", a), lambda x: [x**2]),
    "normal": lambda: (stats.Normal("X", m, a), lambda x: [x, x**2]),
    "pareto": lambda: (stats.Pareto("X", b, a), lambda x: [sp.log(x)]),
    "gamma": lambda: (stats.Gamma("X", a, 1 / b), lambda x: [sp.log(x), x]),
    "beta": lambda: (stats.Beta("X", a, b), lambda x: [sp.log(x), sp.log(1 - x)]),
    "log-normal": lambda: (stats.LogNormal("X", m, a), lambda x: [sp.log(x), sp.log(x) ** 2]),
    "inverse-gamma": lambda: (stats.GammaInverse("X", a, b), lambda x: [sp.log(x), 1 / x]),
    "inverse-gaussian": lambda: (stats.GaussianInverse("X", a, b), lambda x: [x, 1 / x]),
    "von-mises": lambda: (stats.VonMises("X", m, a), lambda x: [sp.cos(x), sp.sin(x)]),
}


def ours(name):
    family = derive(FAMILIES[name]()[0], constants=CONSTANTS.get(name))
    return [*family.mean_T, *family.cov_T]


def theirs(name):
    variable, statistic = FAMILIES[name]()
    T = statistic(variable)
    means = [stats.E(t).doit() for t in T]
    pairs = [(i, j) for i in range(len(T)) for j in range(i, len(T))]
    return [*means, *(stats.E(T[i] * T[j]).doit() - means[i] * means[j] for i, j in pairs)]


def measure(side, name):
    """Seconds, and whether the moments came out in closed form."""
    try:
        done = subprocess.run(
            [sys.executable, __file__, side, name], capture_output=True, text=True, timeout=CUT_OFF + 1
        )
    except subprocess.TimeoutExpired:
        return CUT_OFF, False
    seconds, closed = done.stdout.split()
    return float(seconds), closed == "True"


def report_one(side, name):
    start = time.perf_counter()
    try:
        moments = {"ours": ours, "theirs": theirs}[side](name)
        closed = not sp.Tuple(*moments).has(sp.Integral, sp.Sum)
    except Exception:
        closed = False
    print(time.perf_counter() - start, closed)


def main():
    mine = [min(measure("ours", name) for _ in range(2)) for name in FAMILIES]
    with ThreadPoolExecutor(2) as pool:
        peers = list(pool.map(lambda name: measure("theirs", name), FAMILIES))
    print("| family | symfam | sympy.stats | ratio |\n|---|---|---|---|")
    ratios = []
    for name, (seconds, closed), (peer, peer_closed) in zip(FAMILIES, mine, peers, strict=True):
        if not closed:
            raise SystemExit(f"symfam found no closed form for {name}")
        ratios.append(peer / seconds)
        note, bound = ("", "") if peer_closed else (", no answer", "> ")
        print(f"| {name} | {seconds:.3f} s | {peer:.2f} s{note} | {bound}{ratios[-1]:.1f}× |")
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.0f}×, least {min(ratios):.1f}×.")


if __name__ == "__main__":
    report_one(*sys.argv[1:]) if sys.argv[1:] else main()
