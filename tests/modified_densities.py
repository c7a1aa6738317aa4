"""Textbook densities with a feature hidden far out or very close in, and what must be said of each.

The mass is known by construction: the textbook distribution function, and mpmath on the window around the feature.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp
import pytest
import sympy as sp
from scipy import stats

import symfam

x, a, b = sp.symbols("x a b", real=True)


@dataclass(frozen=True)
class Base:
    """A normalized family in `a`. `member(c)` has its mass near c, spread over about `reach(c)`."""

    density: sp.Expr
    domain: str
    parameter: str
    member: Callable
    reach: Callable
    cdf: Callable

    @property
    def discrete(self):
        return ".." in self.domain


BASES = [
    Base(a * sp.exp(-a * x), "(0, oo)", "(0, oo)", lambda c: 1 / c, lambda c: c, lambda t, v: -mp.expm1(-v * t)),
    Base(
        a**3 * x**2 * sp.exp(-a * x) / 2,
        "(0, oo)",
        "(0, oo)",
        lambda c: 3 / c,
        lambda c: c,
        lambda t, v: mp.gammainc(3, 0, v * t, regularized=True),
    ),
    Base(
        sp.exp(-((x - a) ** 2) / 2) / sp.sqrt(2 * sp.pi),
        "(-oo, oo)",
        "(-oo, oo)",
        lambda c: c + sp.S.Half,
        lambda c: 1,
        lambda t, v: mp.ncdf(t - v),
    ),
    Base(
        a * (1 - a) ** x,
        "0..oo",
        "(0, 1)",
        lambda c: 1 / (c + 1),
        lambda c: c,
        lambda k, v: 1 - (1 - v) ** (mp.floor(k) + 1),
    ),
    Base(
        a**x * sp.exp(-a) / sp.factorial(x),
        "0..oo",
        "(0, oo)",
        lambda c: c,
        sp.sqrt,
        lambda k, v: mp.mpf(stats.poisson.cdf(int(mp.floor(k)), float(v))),
    ),
]
SHAPES = {
    "bump": lambda z: sp.exp(-(z**2)),
    "spike": lambda z: 1 / sp.cosh(z),
    "cutoff": lambda z: 1 / (1 + sp.exp(z)),
    "probit": lambda z: sp.erfc(z) / 2,
    "step": lambda z: sp.Piecewise((1, z < 0), (0, True)),
}
PEAKS = ("bump", "spike")
ROLES = ["measure"] * 4 + ["statistic"] * 4 + ["dip", "negative", "background", "fold", "switch"]


@dataclass(frozen=True)
class Hidden:
    base: Base
    role: str
    shape: str
    place: sp.Rational
    width: sp.Rational

    def __str__(self):
        return f"{self.role}: {self.density} on {self.base.domain}"

    @property
    def feature(self):
        """Between zero and one."""
        if self.shape == "periodic":
            phase = sp.Mod(x, self.place)
            return sp.Piecewise(
                (1, sp.Eq(phase, self.place - 1) if self.base.discrete else phase < self.width), (0, True)
            )
        return SHAPES[self.shape]((x - self.place) / self.width)

    @property
    def height(self):
        """Enough for a narrow feature to hold a good share of the mass."""
        narrow = self.shape in (*PEAKS, "periodic")
        return sp.ceiling(self.base.reach(self.place) / self.width) + 1 if narrow else sp.Integer(3)

    @property
    def density(self):
        base, feature = self.base.density, self.feature
        return {
            "measure": base * (1 + self.height * feature) if self.shape != "cutoff" else base * feature,
            "statistic": base * sp.exp(b * feature),
            "dip": base * (1 - feature * 9 / 10),
            "negative": base * (1 - feature * 11 / 10),
            "background": base + feature / 100,
            "fold": sp.exp((a + 3 * self.width * SHAPES["bump"]((a - self.place) / self.width)) * x),
            "switch": base * sp.exp(-sp.Max(b - self.place, 0) * x**4),
        }[self.role]

    def check(self):
        if self.role == "fold":
            assert symfam.derive(self.density, {x: "(0, 1)"}, {a: "(0, oo)"}).identifiable is not True
            return
        parameters = {a: self.base.parameter} | ({b: "(0, oo)"} if self.density.has(b) else {})
        arguments = self.density, {x: self.base.domain}, parameters
        if self.role == "negative":
            with pytest.raises(symfam.InvalidDensity, match="negative"):
                symfam.derive(*arguments)
        elif self.role == "background":
            with pytest.raises(symfam.NotExponential):
                symfam.derive(*arguments)
        else:
            family = symfam.derive(*arguments)
            assert (family.kind, family.order) == ("full", len(parameters)), str(self)
            assert not family.normalized, str(self)
            if self.role != "switch":
                self.check_mass(family)

    def check_mass(self, family):
        values = {a: self.base.member(self.place), b: sp.log(self.height + 1).evalf(40)}
        with mp.workdps(30):
            right = float(mp.log(self.mass(values)))
        exact = {symbol: sp.Float(values[symbol].evalf(40), 40) for symbol in family.parameters}
        found = family.log_mass.subs(exact).evalf(15)
        if not found.is_Number:
            raise symfam.Undecided("the integral did not settle")
        assert float(found) == pytest.approx(right, abs=1e-7), str(self)

        point = sp.floor(self.place) if self.base.discrete else sp.Rational(float(self.place * 1.25))
        floats = {symbol.name: float(value) for symbol, value in exact.items()}
        with mp.workdps(40):
            kernel = sp.lambdify((x, a, b), self.density, [_FUNCTIONS, "mpmath"])
            given = mp.log(kernel(mp.mpf(point.p) / point.q, *(mp.mpf(floats.get(name, 0)) for name in "ab")))
        try:
            generated = family.numeric().logpdf(float(point), **floats)
        except ArithmeticError as refusal:
            raise symfam.Undecided(str(refusal)) from None
        assert generated == pytest.approx(float(given) - right, rel=1e-9, abs=1e-6), str(self)

    def mass(self, values):
        """The base's mass on each side of the feature at the level there, and the excess over that near it."""
        value, c, w = (mp.mpf(number.p) / number.q for number in (values[a], self.place, self.width))
        weight = sp.lambdify((x, a), self.base.density, "mpmath")
        ratio = sp.lambdify(x, (self.density / self.base.density).subs(b, values[b]), [_FUNCTIONS, "mpmath"])
        if self.shape == "periodic":
            if self.base.discrete:
                inside = mp.fsum(weight(c * k - 1, value) for k in range(1, 120))
                return ratio(mp.mpf(0)) * (1 - inside) + ratio(c - 1) * inside
            inside = mp.fsum(self.base.cdf(c * k + w, value) - self.base.cdf(c * k, value) for k in range(120))
            return ratio((c + w) / 2) * (1 - inside) + ratio(w / 2) * inside
        left, right = ratio(c - 200 * w), ratio(c + 200 * w)
        below = self.base.cdf(c - 0.5 if self.base.discrete else c, value)
        lowest = -mp.inf if self.base.domain == "(-oo, oo)" else 0

        def excess(t):
            return weight(t, value) * (ratio(t) - (left if t < c else right))

        if self.base.discrete:
            near = mp.fsum(excess(mp.mpf(k)) for k in range(int(max(c - 45 * w, 0)), int(c + 45 * w)))
        else:
            marks = [c + side * k * w for side in (-1, 1) for k in (0, 0.5, 1, 2, 3, 4, 6, 10, 20, 45)]
            marks += [value + k for k in range(-12, 13, 2) if lowest < 0 and abs(value + k - c) < 45 * w]
            near = mp.quad(excess, sorted({max(mark, lowest) for mark in marks}))
        return left * below + right * (1 - below) + near


_FUNCTIONS = {"Mod": lambda value, period: value % period}


def hidden(seed):
    rng = random.Random(seed)
    base, role = rng.choice(BASES), rng.choice(ROLES)
    shapes = [*SHAPES, *(["periodic"] * 2 if base.domain != "(-oo, oo)" else [])]
    shape = rng.choice(PEAKS if role in ("dip", "negative", "background") else shapes)
    decade = rng.randint(1 if base.discrete else -6, 6)
    place = sp.Rational(rng.randint(10, 99), 10) * sp.Integer(10) ** decade if decade < 6 else sp.Integer(10) ** 6
    width = max(sp.Integer(10) ** (decade - rng.randint(1, 6)), sp.Integer(10) ** -7)
    if base.discrete:
        width = sp.Integer(1) if shape == "periodic" else min(max(width, sp.S.One), sp.Integer(100))
    return Hidden(base, role, shape, place, width)
