"""Draw regret.png: `python docs/figures/regret.py`."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import symfam

RUNS = 400
COUNTS = np.geomspace(10, 10**4, 7).round().astype(int)
MEMBERS = {"poisson": (3.0,), "normal": (1.0, 2.0), "gamma": (2.5, 2.0)}

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
for name, member in MEMBERS.items():
    family, seen = symfam.load(name), []
    for x in family.numeric().sample(*member, size=(RUNS, COUNTS[-1]), rng=0):
        learner = family.learner()
        for part in np.split(x, COUNTS[:-1]):
            learner.update(part)
            seen.append((learner.regret, np.sum(np.subtract([*learner.parameters.values()], member) ** 2)))
    regret, squared_error = np.reshape(seen, (RUNS, len(COUNTS), 2)).mean(axis=0).T
    error, k = np.sqrt(squared_error), len(member)
    [dots] = left.semilogx(COUNTS, regret, "o", label=f"{name}, k = {k}")
    left.semilogx(COUNTS, regret[-1] + k / 2 * np.log(COUNTS / COUNTS[-1]), color=dots.get_color(), linewidth=1)
    right.loglog(COUNTS, error, "o", color=dots.get_color())
    right.loglog(COUNTS, error[-1] * np.sqrt(COUNTS[-1] / COUNTS), color=dots.get_color(), linewidth=1)
left.set(xlabel="n", ylabel="mean regret (nats)", title="lines: (k/2) log n + constant")
right.set(xlabel="n", ylabel="root mean square error", title="lines: constant / √n")
left.legend(frameon=False)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=100)
