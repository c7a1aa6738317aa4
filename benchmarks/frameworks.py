"""Time the JAX, PyTorch and Stan code beside EFAX, `torch.distributions` and Stan's own gamma.

    python benchmarks/frameworks.py [jax] [torch] [stan]

A cell is the peer's time over ours, so above 1 is faster. EFAX needs Python 3.12 or later, and Stan needs CMDSTAN.
"""

import math
import re
import statistics
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np

import symfam

rng = np.random.default_rng(0)


def ratio(ours, theirs) -> float:
    """From the best of five rounds, in which the calls take turns."""
    counts = {call: max(1, int(0.02 / min(timeit.repeat(call, number=1, repeat=2)))) for call in (ours, theirs)}
    rounds = [[timeit.timeit(call, number=n) / n for call, n in counts.items()] for _ in range(5)]
    own, other = np.min(rounds, 0)
    return other / own


def table(columns, rows) -> None:
    print(f"| family | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    cells = []
    for name, row in rows:
        cells += row
        print(f"| {name} | {' | '.join(f'{cell:.1f}' for cell in row)} |", flush=True)
    print(f"\nThe geometric mean is {statistics.geometric_mean(cells):.1f}.\n")


def members(theta: dict[str, float], count: int | None) -> dict[str, np.ndarray]:
    return {name: np.asarray(value * rng.uniform(0.8, 1.2, count)) for name, value in theta.items()}


def beside_efax(count: int = 100_000) -> None:
    import efax
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    peers = {
        "normal": ({"mu": 1, "sigma": 2}, lambda mu, sigma: efax.NormalNP(mu / sigma**2, -0.5 / sigma**2)),
        "gamma": ({"alpha": 2.5, "beta": 1.5}, lambda alpha, beta: efax.GammaNP(-beta, alpha - 1)),
        "beta": ({"alpha": 2.5, "beta": 1.5}, lambda alpha, beta: efax.BetaNP(jnp.stack([alpha, beta], -1) - 1)),
        "exponential": ({"lambda_": 1.5}, lambda lambda_: efax.ExponentialNP(-lambda_)),
        "poisson": ({"lambda_": 6.5}, lambda lambda_: efax.PoissonNP(jnp.log(lambda_))),
        "rayleigh": ({"sigma": 2.0}, lambda sigma: efax.RayleighNP(-0.5 / sigma**2)),
    }

    def compared(ours, theirs, *arguments) -> float:
        given = jax.tree.map(jnp.asarray, arguments)
        return ratio(*(lambda f=jax.jit(f): jax.block_until_ready(f(*given)) for f in (ours, theirs)))  # noqa: B008

    def row(name, theta, peer):
        family, key = symfam.load(name), jax.random.key(0)
        module, one, many = family.numeric("jax"), members(theta, None), members(theta, count)
        x = family.numeric().sample(**theta, size=count, rng=0) * 1.0
        logs = (lambda at, x: module.logpdf(x, **at), lambda at, x: peer(**at).log_pdf(x))
        np.testing.assert_allclose(*(log(many, jnp.asarray(x)) for log in logs), rtol=1e-7, atol=1e-8)
        slopes = [jax.grad(lambda at, x, log=log: log(at, x).sum()) for log in logs]
        kl = (module.kl, lambda p, q: peer(**p).to_exp().kl_divergence(peer(**q)))
        sample = (lambda at, key: module.sample(**at, rng=key), lambda at, key: peer(**at).sample(key))
        few = members(theta, 1000)
        means = (module.mean_T(module.to_natural(**few)), peer(**few).to_exp())
        return [
            *(compared(*pair, at, x) for pair in (logs, slopes) for at in (one, many)),
            compared(*kl, many, members(theta, count)),
            compared(*sample, many, key),
            compared(lambda mu, _: module.from_mean(mu), lambda _, mu: mu.to_nat(), *means),
        ]

    columns = ["logpdf", "logpdf, arrays", "gradient", "gradient, arrays", "kl", "sample", "from_mean"]
    table(columns, ((name, row(name, *case)) for name, case in peers.items()))


def beside_torch() -> None:
    import torch
    from torch import distributions as d

    torch.set_num_threads(1)

    peers = {
        "normal": ({"mu": 1, "sigma": 2}, d.Normal),
        "gamma": ({"alpha": 2.5, "beta": 1.5}, d.Gamma),
        "beta": ({"alpha": 2.5, "beta": 1.5}, d.Beta),
        "exponential": ({"lambda_": 1.5}, d.Exponential),
        "log-normal": ({"mu": 0.5, "sigma": 0.8}, d.LogNormal),
        "inverse-gamma": ({"alpha": 2.5, "beta": 1.5}, d.InverseGamma),
        "chi-squared": ({"k": 3.5}, d.Chi2),
        "von-mises": ({"mu": 0.5, "kappa": 2.5}, d.VonMises),
        "poisson": ({"lambda_": 6.5}, d.Poisson),
        "bernoulli": ({"p": 0.3}, d.Bernoulli),
    }

    def cell(family, kinds, theta, count, arrays) -> float:
        values = members(theta, count if arrays else None).values()
        given = [torch.tensor(value, dtype=torch.float32, requires_grad=True) for value in values]
        x = torch.tensor(family.numeric().sample(*theta.values(), size=count, rng=0), dtype=torch.float32)
        x = x.clamp(max=1 - 1e-6) if kinds[1] is d.Beta else x
        torch.testing.assert_close(*(kind(*given).log_prob(x) for kind in kinds), rtol=1e-3, atol=1e-3)
        return ratio(*(lambda kind=kind: kind(*given).log_prob(x).sum().backward() for kind in kinds))

    def row(name, theta, peer):
        kinds = ((family := symfam.load(name)).numeric("torch").Distribution, peer)
        return [cell(family, kinds, theta, count, arrays) for arrays in (False, True) for count in (100, 1_000_000)]

    table(["100", "10⁶", "100, arrays", "10⁶, arrays"], ((name, row(name, *case)) for name, case in peers.items()))


def beside_stan(count: int = 100_000) -> None:
    import cmdstanpy

    built_in = """data { int N; vector[N] x; } parameters { real<lower=0> alpha; real<lower=0> beta; }
    model { x ~ gamma(alpha, beta); }"""
    data, seconds = {"N": count, "x": rng.gamma(2.5, 1 / 1.5, count)}, []
    with tempfile.TemporaryDirectory() as folder:
        for name, text in (("ours", symfam.load("gamma").to_stan(program=True)), ("theirs", built_in)):
            Path(folder, f"{name}.stan").write_text(text)
            model = cmdstanpy.CmdStanModel(stan_file=Path(folder, f"{name}.stan"))
            lengths = {"iter_warmup": 150, "iter_sampling": 20_000 if name == "ours" else 100}
            run = model.sample(data, chains=1, seed=1, output_dir=folder, show_progress=False, **lengths)
            output = next(Path(folder).glob(f"{name}*.csv")).read_text()
            spent = re.search(r"([\d.]+) seconds \(Sampling\)", output)[1]
            seconds.append(float(spent) / run.draws_pd()["n_leapfrog__"].sum())
    ours, theirs = (1e6 * each for each in seconds)
    print(f"A step of NUTS takes {ours:.1f} µs, against {theirs:.0f} µs: {math.floor(theirs / ours)} times as fast.")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("jax", "torch", "stan"):
        {"jax": beside_efax, "torch": beside_torch, "stan": beside_stan}[name]()
