"""Time the generated logpdf and entropy beside SciPy, and beside EFAX where it is installed.

    python benchmarks/generated.py [FAMILY ...]

A cell is the peer's time over ours, so above 1 is faster. SciPy's time is the best of its classic, frozen and newer
interfaces, with the frozen and newer objects built beforehand. EFAX runs under `jax.jit` in float64, and gets NumPy
arrays as we do. Every pair is checked to give the same values.
"""

import importlib.util
import math
import statistics
import sys
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

import symfam

MILLION = 10**6
HALF_LINE = "(0, oo)"
CELLS = [(size, arrays) for arrays in (False, True) for size in (1, 100, MILLION)]


@dataclass(frozen=True)
class Case:
    """`scipy` gives SciPy's shapes and scale from our parameters, and `efax` its natural parametrization.

    A family outside the catalog has a `kernel`, with the domain of x. Its parameters are positive.
    """

    name: str
    theta: dict[str, float]
    classic: Any
    scipy: Callable[..., dict[str, Any]]
    efax: Callable[..., Any] | None = None
    kernel: tuple[str, str] | None = None

    def family(self) -> symfam.Family:
        if self.kernel is None:
            return symfam.load(self.name)
        formula, domain = self.kernel
        return symfam.derive(formula, {"x": domain}, dict.fromkeys(self.theta, HALF_LINE))


CASES = [
    Case(
        "normal",
        {"mu": 1.0, "sigma": 2.0},
        stats.norm,
        lambda mu, sigma: {"loc": mu, "scale": sigma},
        lambda efax, mu, sigma: efax.NormalNP(mu / sigma**2, -0.5 / sigma**2),
    ),
    Case(
        "gamma",
        {"alpha": 2.5, "beta": 1.5},
        stats.gamma,
        lambda alpha, beta: {"a": alpha, "scale": 1 / beta},
        lambda efax, alpha, beta: efax.GammaNP(-beta, alpha - 1),
    ),
    Case("beta", {"alpha": 2.5, "beta": 1.5}, stats.beta, lambda alpha, beta: {"a": alpha, "b": beta}),
    Case(
        "exponential",
        {"lambda_": 1.5},
        stats.expon,
        lambda lambda_: {"scale": 1 / lambda_},
        lambda efax, lambda_: efax.ExponentialNP(-lambda_),
    ),
    Case(
        "log-normal",
        {"mu": 0.5, "sigma": 0.8},
        stats.lognorm,
        lambda mu, sigma: {"s": sigma, "scale": np.exp(mu)},
        lambda efax, mu, sigma: efax.LogNormalNP(mu / sigma**2, -0.5 / sigma**2),
    ),
    Case(
        "inverse-gaussian",
        {"mu": 1.5, "lambda_": 2.0},
        stats.invgauss,
        lambda mu, lambda_: {"mu": mu / lambda_, "scale": lambda_},
        lambda efax, mu, lambda_: efax.InverseGaussianNP(-lambda_ / (2 * mu**2), -lambda_ / 2),
    ),
    Case(
        "rayleigh",
        {"sigma": 2.0},
        stats.rayleigh,
        lambda sigma: {"scale": sigma},
        lambda efax, sigma: efax.RayleighNP(-0.5 / sigma**2),
    ),
    Case("von-mises", {"mu": 0.0, "kappa": 2.5}, stats.vonmises, lambda mu, kappa: {"kappa": kappa}),
    Case(
        "poisson",
        {"lambda_": 6.5},
        stats.poisson,
        lambda lambda_: {"mu": lambda_},
        lambda efax, lambda_: efax.PoissonNP(lambda_.__array_namespace__().log(lambda_)),
    ),
    Case("binomial", {"p": 0.3, "n": 40}, stats.binom, lambda p, n: {"n": n, "p": p}),
    Case("negative-binomial", {"p": 0.4, "r": 3.5}, stats.nbinom, lambda p, r: {"n": r, "p": p}),
    Case("discrete-laplace", {"a": 0.8}, stats.dlaplace, dict, kernel=("exp(-a*abs(x))", "-oo..oo")),
    Case("half-normal", {"scale": 2.0}, stats.halfnorm, dict, kernel=("exp(-x^2/(2*scale^2))", HALF_LINE)),
    Case("Maxwell", {"scale": 2.0}, stats.maxwell, dict, kernel=("x^2*exp(-x^2/(2*scale^2))", HALF_LINE)),
    Case("chi", {"df": 3.5}, stats.chi, dict, kernel=("x^(df - 1)*exp(-x^2/2)", HALF_LINE)),
    Case("log-series", {"t": 0.5}, stats.logser, lambda t: {"p": np.exp(-t)}, kernel=("exp(-t*x)/x", "1..oo")),
    Case("Planck", {"t": 0.5}, stats.planck, lambda t: {"lambda_": t}, kernel=("exp(-t*x)", "0..oo")),
    Case("Boltzmann", {"t": 0.5}, stats.boltzmann, lambda t: {"lambda_": t, "N": 19}, kernel=("exp(-t*x)", "0..18")),
    Case("Pareto", {"b": 2.5}, stats.pareto, dict, kernel=("x^(-b - 1)", "(1, oo)")),
    Case("power-law", {"a": 2.5}, stats.powerlaw, dict, kernel=("x^(a - 1)", "(0, 1)")),
    Case("Levy", {"scale": 2.0}, stats.levy, dict, kernel=("x^(-3/2)*exp(-scale/(2*x))", HALF_LINE)),
    Case(
        "Nakagami",
        {"nu": 2.5, "scale": 2.0},
        stats.nakagami,
        dict,
        kernel=("x^(2*nu - 1)*exp(-nu*x^2/scale^2)", HALF_LINE),
    ),
]


def seconds(*works: Callable[[], Any]) -> list[float]:
    """The best time of each, taken in turns so that a busy spell hits all alike."""
    firsts = []
    for work in works:
        start = time.perf_counter()
        work()
        firsts.append(time.perf_counter() - start)
    best = [math.inf] * len(works)
    for turn in range(9):
        for index, (work, first) in enumerate(zip(works, firsts, strict=True)):
            if turn and turn * first > 0.15:
                continue
            repeats, start = max(int(0.003 / first), 1), time.perf_counter()
            for _ in range(repeats):
                work()
            best[index] = min(best[index], (time.perf_counter() - start) / repeats)
    return best


def inputs(case: Case, size: int, arrays: bool) -> tuple[Any, dict[str, Any]]:
    rng = np.random.default_rng(0)
    x = case.classic.rvs(**case.scipy(**case.theta), size=size, random_state=rng)
    if not arrays:
        return x.item() if size == 1 else x, case.theta
    return x, {k: v * rng.uniform(0.8, 1.2, size) if isinstance(v, float) else v for k, v in case.theta.items()}


def newer(case: Case, arguments: dict[str, Any]) -> Any:
    if case.classic is stats.norm:
        return stats.Normal(mu=arguments["loc"], sigma=arguments["scale"])
    if case.classic is stats.binom:
        return stats.Binomial(**arguments)
    standard = stats.make_distribution(case.classic)(**{k: v for k, v in arguments.items() if k != "scale"})
    return standard * arguments["scale"] if "scale" in arguments else standard


def over_scipy(case: Case, module: Any, method: str, theta: dict[str, Any], *x: Any) -> float:
    arguments = case.scipy(**theta)
    ours = partial(getattr(module, method), *x, **theta)
    peers = [
        partial(getattr(case.classic, method), *x, **arguments),
        partial(getattr(case.classic(**arguments), method), *x),
    ]
    if case.classic is not stats.vonmises:  # which make_distribution refuses
        peers.append(partial(getattr(newer(case, arguments), method), *x))
    np.testing.assert_allclose(ours(), peers[0](), rtol=1e-7, atol=1e-9)
    own, *others = seconds(ours, *peers)
    return min(others) / own


def over_efax(case: Case, module: Any) -> float | None:
    if case.efax is None or importlib.util.find_spec("efax") is None:
        return None
    import efax
    import jax

    jax.config.update("jax_enable_x64", True)
    x, theta = inputs(case, MILLION, False)
    member = case.efax(efax, **{name: jax.numpy.asarray(value) for name, value in theta.items()})
    jitted, points = jax.jit(lambda member, x: member.log_pdf(x)), x.astype(float)
    np.testing.assert_allclose(module.logpdf(x, **theta), jitted(member, points), rtol=1e-7, atol=1e-9)
    own, other = seconds(partial(module.logpdf, x, **theta), lambda: jitted(member, points).block_until_ready())
    return other / own


def memory(case: Case, module: Any) -> float:
    """The peak of logpdf at ten million points, over the size of its result."""
    x = np.tile(inputs(case, 10**4, False)[0], 1000)
    tracemalloc.start()
    result = module.logpdf(x, **case.theta)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / result.nbytes


def extreme_shapes() -> None:
    """What the digits cost: each function at shapes of 10⁶ and 10¹², over its time at 2.5."""
    nakagami, beta_prime = (
        symfam.derive(kernel, {"x": "(0, oo)"}, {"a": "(0, oo)", "b": "(0, oo)"})
        for kernel in ("x**(2*a - 1)*exp(-a*x**2/b)", "x**(a - 1)*(1 + x)**(-a - b)")
    )
    members = {
        "gamma": (symfam.load("gamma"), lambda shape: (shape, 2.0)),
        "Nakagami": (nakagami, lambda shape: (shape, 2.0)),
        "beta": (symfam.load("beta"), lambda shape: (shape, 1.3 * shape)),
        "beta prime": (beta_prime, lambda shape: (shape, 1.3 * shape)),
        "inverse-gaussian": (symfam.load("inverse-gaussian"), lambda shape: (2.0, shape)),
    }
    levels, far = np.linspace(0.001, 0.999, 1000), np.geomspace(1e-200, 1e-20, 1000)

    def works(module, member, shape):
        theta, many = member(shape), member(np.linspace(shape, 1.1 * shape, 10_000))
        x = module.sample(*theta, size=10_000, rng=0)
        return {
            "logpdf": partial(module.logpdf, x, *theta),
            "cdf": partial(module.cdf, x, *theta),
            "ppf": partial(module.ppf, levels, *theta),
            "far isf": partial(module.isf, far, *theta),
            "variance": partial(module.variance, *many),
            "entropy": partial(module.entropy, *many),
        }

    print("\n| family | logpdf | cdf | ppf | far isf | variance | entropy |\n|---|" + "---:|" * 6)
    for name, (family, member) in members.items():
        columns = zip(*(works(family.numeric(), member, shape).values() for shape in (2.5, 1e6, 1e12)), strict=True)
        times = (seconds(*column) for column in columns)
        print(f"| {name} | {' | '.join(f'{large / usual:.1f}, {huge / usual:.1f}' for usual, large, huge in times)} |")


def main(names: list[str]) -> None:
    titles = [f"{'10⁶' if size == MILLION else size}{', arrays' * arrays}" for size, arrays in CELLS]
    titles += ["EFAX, 10⁶", "entropy, 100", "memory"]
    print(f"| family | {' | '.join(titles)} |\n|---|{'---:|' * len(titles)}")
    ratios = []
    for case in (case for case in CASES if not names or case.name in names):
        module = case.family().numeric()
        method = "logpmf" if hasattr(module, "logpmf") else "logpdf"
        row = [over_scipy(case, module, method, theta, x) for x, theta in (inputs(case, *cell) for cell in CELLS)]
        ratios += row
        entropy = over_scipy(case, module, "entropy", inputs(case, 100, True)[1])
        cells = ["" if ratio is None else f"{ratio:.1f}" for ratio in (*row, over_efax(case, module), entropy)]
        print(f"| {case.name} | {' | '.join(cells)} | {memory(case, module):.2f} |", flush=True)
    print(f"\nlogpdf over SciPy: geometric mean {statistics.geometric_mean(ratios):.1f}, least {min(ratios):.1f}.")
    extreme_shapes()


if __name__ == "__main__":
    main(sys.argv[1:])
