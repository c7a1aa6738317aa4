"""Time a variational mixture of normals beside scikit-learn's, under the same priors and on one thread.

OMP_NUM_THREADS=1 python benchmarks/mean_field.py

Each side makes its own start. The first ratio is for 20 sweeps. For the second, each side gets the sweeps that bring
its bound within 0.001 of the lower of the two that 1,000 sweeps reach. The lead is our last bound less its.
"""

import time
import warnings

import numpy as np
from sklearn.mixture import BayesianGaussianMixture

import symfam

REALS = "(-oo, oo)"
JOINT = (
    "w[z] * sqrt(det(L[z])/(2*pi)**d) * exp(-(x - mu[z]) @ L[z] @ (x - mu[z])/2) * Product(det(L[k])**((nu - d)/2)"
    " * exp(-(mu[k] - m) @ L[k] @ (mu[k] - m)/2 - trace(L[k])/2), (k, 1, K))"
)
LATENT = {"z": "counts(K, 1)", "w": "simplex(K)", "mu": f"{REALS}^(K, d)", "L": "positive_definite(d)^K"}
# Observations, dimensions, components, and the spread of the centres in widths of a cluster.
CASES = [(1000, 2, 3, 2), (10**4, 2, 5, 3), (10**4, 10, 5, 0.7), (10**5, 10, 10, 1.2), (5000, 50, 5, 0.5)]
LONGEST = 1000


def seconds(call, *arguments):
    times = []
    while len(times) < 5 and sum(times) < 2:
        start = time.process_time()
        call(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def compare(model, n, d, K, spread):
    rng = np.random.default_rng(0)
    x = spread * rng.normal(size=(K, d))[rng.integers(K, size=n)] + rng.normal(size=(n, d))

    def ours(sweeps, tolerance=0):
        return model.fit(x, K=K, m=x.mean(0), nu=d, sweeps=sweeps, tolerance=tolerance).elbo

    def theirs(sweeps, tolerance=0):
        priors = {"weight_concentration_prior": 1, "mean_precision_prior": 1, "covariance_prior": np.eye(d)}
        settings = {"n_components": K, "reg_covar": 0, "max_iter": sweeps, "tol": tolerance, "random_state": 0}
        peer = BayesianGaussianMixture(weight_concentration_prior_type="dirichlet_distribution", **priors, **settings)
        return np.array(peer.fit(x).lower_bounds_)

    # The priors lack their normalizers, as in scikit-learn's bound, which also drops these powers of pi.
    offset = (K - n) * d / 2 * np.log(2 * np.pi) + K * d * (d - 1) / 4 * np.log(np.pi)
    paths = ours(LONGEST, 1e-6) - offset, theirs(LONGEST, 1e-6)
    needed = [int(np.argmax(path > min(path[-1] for path in paths) - 1e-3)) + 1 for path in paths]
    fixed, settled = (seconds(ours, 20), seconds(theirs, 20)), tuple(map(seconds, (ours, theirs), needed))
    ratios = (f"{peer / own:.1f}" for own, peer in (fixed, settled))
    cells = (
        n,
        d,
        K,
        f"{1000 * fixed[0]:.0f}",
        next(ratios),
        *needed,
        next(ratios),
        f"{paths[0][-1] - paths[1][-1]:.2f}",
    )
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    constants = {"m": f"{REALS}^d", "nu": "(d - 1, oo)"}
    mixture = symfam.mean_field(JOINT, LATENT, {"x": f"{REALS}^d"}, constants, local="z", together="mu, L")
    print("| n | d | K | 20 sweeps (ms) | times as fast | sweeps to the bound | its sweeps | times as fast | lead |")
    print("|--:|--:|--:|--:|--:|--:|--:|--:|--:|")
    for case in CASES:
        compare(mixture, *case)
