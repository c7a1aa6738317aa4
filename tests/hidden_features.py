"""Seeded kernels with one hidden feature, and their mass and mean by rules that are told where it is."""

from dataclasses import dataclass

import mpmath as mp
import numpy as np
import sympy as sp
from scipy import special

from symfam.algebra.domains import Domain, Integers, Reals, Space

NODES, WEIGHTS = np.polynomial.legendre.leggauss(20)
CENTER, WIDTH = sp.Symbol("c", positive=True), sp.Symbol("w", positive=True)
X, K = sp.Symbol("x", positive=True), sp.Symbol("k", integer=True, nonnegative=True)


def indicator(condition):
    return sp.Piecewise((1, condition), (0, True))


@dataclass
class Case:
    """`below` is the probability up to `point`."""

    x: sp.Symbol
    domain: Domain
    log_kernel: sp.Expr
    constants: dict
    mass: float
    mean: float
    point: float
    below: float


# Each is a function of t = (x - c)/w, and the same in floats.
SHAPES = {
    "bump": (lambda t: sp.exp(-(t**2)), lambda t: np.exp(-t * t)),
    "odd bump": (lambda t: t * sp.exp(-(t**2)), lambda t: t * np.exp(-t * t)),
    "cusp": (lambda t: sp.exp(-abs(t)), lambda t: np.exp(-abs(t))),
    "lorentzian": (lambda t: 1 / (1 + t**4), lambda t: 1 / (1 + t**4)),
    "box": (lambda t: indicator(abs(t) < 1), lambda t: 1.0 * (abs(t) < 1)),
    "step": (lambda t: indicator(t > 0), lambda t: 1.0 * (t > 0)),
    "cutoff": (lambda t: 1 / (1 + sp.exp(-t)), special.expit),
    "plateau": (lambda t: (sp.erf(t + 3) - sp.erf(t - 3)) / 2, lambda t: (special.erf(t + 3) - special.erf(t - 3)) / 2),
    "implicit": (lambda t: sp.exp(-((t + sp.atan(t)) ** 2)), lambda t: np.exp(-((t + np.arctan(t)) ** 2))),
}
KINDS = (
    *SHAPES,
    *(f"counted {name}" for name in SHAPES),
    *("count", "residue", "blocks", "counted cosine", "window", "stairs", "cosine", "comb"),
)


def _rule(edges):
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + NODES)).ravel(), (half * WEIGHTS).ravel()


def _magnitude(rng, low, high):
    """A number that a float holds exactly."""
    return sp.Rational(float(np.float32(10 ** rng.uniform(low, high))))


def hidden(kind, seed):
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    b = sp.Integer(rng.choice([-9, -2, 1, 4, 12]))
    discrete = kind.startswith("count") or kind in ("residue", "blocks")
    x, name = K if discrete else X, kind.removeprefix("counted ")
    if discrete:
        c, w = sp.floor(_magnitude(rng, 0.31, 6)), _magnitude(rng, -2, 4)
    else:
        c, w = _magnitude(rng, -6, 6), _magnitude(rng, -6, 6)
    scale = sp.Rational(float(np.float32(float(c) * 10 ** rng.uniform(-1, 1 if name in SHAPES else 3))))
    scale = min(scale, sp.Integer(10**5)) if discrete else scale
    if name in ("window", "comb"):
        w = c * sp.Rational(1, 2 ** int(rng.integers(4, 14)))
    constants = {CENTER: c, WIDTH: w} if seed % 2 else {}
    center = sp.Symbol("c", integer=True, positive=True) if discrete else CENTER
    constants = {center: c, WIDTH: w} if constants else {}
    C, W = constants or (c, w)
    cf, wf, r = float(c), float(w), int(c) // 3

    if name in SHAPES:
        term, shape = SHAPES[name][0]((x - C) / W), SHAPES[name][1]

        def feature(z):
            return shape((z - cf) / wf)

    else:
        term, feature = {
            "count": lambda: (indicator(sp.Eq(x, C)), lambda z: 1.0 * (z == cf)),
            "residue": lambda: (indicator(sp.Eq(sp.Mod(x, C), r)), lambda z: 1.0 * (z % cf == r)),
            "blocks": lambda: (-sp.floor(x / C) * sp.sign(b) / 4096, lambda z: -(z // cf) * np.sign(int(b)) / 4096),
            "stairs": lambda: (-sp.floor(x / C) * sp.sign(b) / 4096, lambda z: -(z // cf) * np.sign(int(b)) / 4096),
            "cosine": lambda: (sp.cos(6 * x / C), lambda z: np.cos(6 * z / cf)),
            "window": lambda: (indicator(sp.Mod(x, C) < W), lambda z: 1.0 * (z % cf < wf)),
            "comb": lambda: (
                sp.exp(-(((sp.Mod(x, C) - C / 2) / W) ** 2)),
                lambda z: np.exp(-(((z % cf - cf / 2) / wf) ** 2)),
            ),
        }[name]()

    far, point = 64 * float(scale), np.floor(1.25 * cf) if discrete else 1.25 * cf
    if discrete:
        z = np.arange(np.ceil(far) + 40)
        weights, height = 1.0, feature(z)
    elif name in SHAPES:
        # In t, since floats in x may be too coarse for the feature.
        near = np.r_[np.arange(0, 48, 0.125), 48 * 1.2 ** np.arange(170)]
        edges = np.r_[near, -near, (np.r_[np.linspace(0, far + cf, 300), point] - cf) / wf]
        t, weights = _rule(np.unique(np.clip(edges, -cf / wf, far / wf)))
        z, weights, height = cf + wf * t, weights * wf, shape(t)
    else:
        length = cf * np.pi / 3 if name == "cosine" else cf
        within = {"window": [0, wf], "comb": [0, *(cf / 2 + wf * np.arange(-7, 7.5, 0.5))], "stairs": [0]}.get(
            name, np.arange(8) * length / 8
        )
        edges = (length * np.arange(far // length + 1)[:, None] + within).ravel()
        z, weights = _rule(np.unique(np.r_[edges, np.linspace(0, far, 200), point]))
        height = feature(z)
    p = weights * np.exp(-z / float(scale) + int(b) * height)
    domain = Integers(sp.S.Zero, sp.oo) if discrete else Reals(sp.S.Zero, sp.oo)
    mass = p.sum()
    return Case(x, domain, -x / scale + b * term, constants, mass, p @ z / mass, point, p[z <= point].sum() / mass)


def summed(log_term, count=400_000):
    return lambda: np.exp(log_term(np.arange(float(count)))).sum()


def scaled_bessel(amplitude, rate):
    """The integral over x > 0 of exp(amplitude (cos(x - 1) - 1) - rate x), from the first period."""
    edges = sorted({0, 2 * mp.pi, *(1 + j / mp.sqrt(amplitude) for j in range(-12, 13))})
    return mp.quad(lambda x: mp.exp(amplitude * (mp.cos(x - 1) - 1) - rate * x), edges) / -mp.expm1(-2 * mp.pi * rate)


POSITIVE, COUNTS = Space(((X, Reals(sp.S.Zero, sp.oo)),)), Space(((K, Integers(sp.S.Zero, sp.oo)),))
Y = sp.Symbol("y", positive=True)
QUADRANT = POSITIVE + Space(((Y, Reals(sp.S.Zero, sp.oo)),))
MASSES = {
    "heaped power tail": (
        -4 * sp.log(K + 1) + 3 * indicator(sp.Eq(sp.Mod(K + 1, 10), 0)),
        COUNTS,
        lambda: special.zeta(4) * (1 + np.expm1(3) / 10**4),
    ),
    "heaps over a billion counts": (
        -K / 10**9 + 5 * indicator(sp.Eq(sp.Mod(K, 1000), 7)),
        COUNTS,
        lambda: -1 / np.expm1(-1e-9) - np.expm1(5) * np.exp(-7e-9) / np.expm1(-1e-6),
    ),
    "a heap beyond the rest": (
        -K / 1000 + 1000 * indicator(sp.Eq(sp.Mod(K, 10**6), 999_999)),
        COUNTS,
        lambda: -1 / np.expm1(-1e-3) + np.exp(1e-3),
    ),
    "one residue only": (
        sp.Piecewise((-K / 10**4, sp.Eq(sp.Mod(K, 5000), 4321)), (-sp.oo, True)),
        COUNTS,
        lambda: -np.exp(-0.4321) / np.expm1(-0.5),
    ),
    "two periods that rarely meet": (
        -K / 5000 + 30 * indicator(sp.Eq(sp.Mod(K, 301), 5) & sp.Eq(sp.Mod(K, 400), 77)),
        COUNTS,
        summed(lambda k: -k / 5000 + 30 * ((k % 301 == 5) & (k % 400 == 77))),
    ),
    "squares": (
        -K / 5000 + 9 * indicator(sp.Eq(sp.floor(sp.sqrt(K)) ** 2, K)),
        COUNTS,
        summed(lambda k: -k / 5000 + 9 * (np.floor(np.sqrt(k)) ** 2 == k)),
    ),
    "quadratic residue": (
        -K / 5000 + 9 * indicator(sp.Eq(sp.Mod(K**2, 10007), 3)),
        COUNTS,
        summed(lambda k: -k / 5000 + 9 * (k * k % 10007 == 3)),
    ),
    "one block": (
        -K / 5000 + 9 * indicator(sp.Eq(sp.floor(K / 10), 1234)),
        COUNTS,
        summed(lambda k: -k / 5000 + 9 * (k // 10 == 1234)),
    ),
    "a bump on a stair": (
        -K / 5000 + 9 * sp.exp(-((sp.floor(K / 3) - 4000) ** 2)),
        COUNTS,
        summed(lambda k: -k / 5000 + 9 * np.exp(-((k // 3 - 4000) ** 2))),
    ),
    "nearly a whole turn": (
        -K / 5000 + 9 * sp.cos(710 * K / 113),
        COUNTS,
        summed(lambda k: -k / 5000 + 9 * np.cos(710 * k / 113)),
    ),
    "a root with no formula": (
        -K / 5000 + 9 * indicator(sp.Eq(K**5 + K, 1234**5 + 1234)),
        COUNTS,
        summed(lambda k: -k / 5000 + 9 * (k == 1234)),
    ),
    "sharp periodic peaks": (-X / 50 + 10**6 * (sp.cos(X - 1) - 1), POSITIVE, lambda: scaled_bessel(10**6, 0.02)),
    "crests": (
        -X / 50 + 9 * indicator(sp.cos(X) > sp.cos(sp.Rational(1, 100))),
        POSITIVE,
        lambda: 50 + 50 * np.expm1(9) * (-np.expm1(-2e-4) + 2 * np.sinh(2e-4) / np.expm1(np.pi / 25)),
    ),
    "stairs of a singular density": (
        -sp.log(X) / 2 - sp.floor(X) / 100,
        POSITIVE,
        summed(lambda k: -k / 100 + np.log(2 / (np.sqrt(k + 1) + np.sqrt(k)))),
    ),
    "a spot in the plane": (
        -(X + Y) / 100 + sp.log(1 + 10**6 * sp.exp(-100 * (X - 300) ** 2 - 100 * (Y - 70) ** 2)),
        QUADRANT,
        lambda: 1e4 + 1e4 * np.pi * np.exp(-3.7 + 5e-7),
    ),
    "a bump that overflows in floats": (
        -X / 1000 + sp.log(1 + X + 10**5 * X**2000 * sp.exp(-X) / sp.gamma(2001, evaluate=False)),
        POSITIVE,
        lambda: 1000 + 1e6 + 1e5 * np.exp(-2001 * np.log1p(1e-3)),
    ),
    "a quotient that cancels at zero": (
        -X / 10 + sp.log((1 - sp.cos(X)) / X**2),
        POSITIVE,
        lambda: np.arctan(10) - np.log(101) / 20,
    ),
}
