"""The functions and constants that a formula may name."""

from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp

from symfam.algebra.evaluate.special import StirlingCycles, StirlingSubsets, hyperu, pcfd
from symfam.reading import arrays, limits


@dataclass(frozen=True)
class KnownFunction:
    """`build` takes from `least` to `most` numbers. `largest` bounds those that are literal, from the first on."""

    build: Callable[..., sp.Basic]
    least: int = 1
    most: int = 1
    largest: tuple[int, ...] = ()


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    if base == sp.E:
        limits.check_exponential(exponent)
    else:
        limits.check_power(base, exponent)
    return base**exponent


def _exp(z: sp.Expr) -> sp.Expr:
    return power(sp.E, z)


def _special(build: Callable[..., sp.Basic], count: int = 1, *, most: int = 0, order: bool = False) -> KnownFunction:
    largest = (limits.DEGREE if order else limits.ARGUMENT, *[limits.ARGUMENT] * 3)
    return KnownFunction(build, count, most or count, largest)


def _binomial(n: sp.Expr, k: sp.Expr) -> sp.Expr:
    if n.is_number and k.is_number:
        limits.check_argument(k, limits.ARGUMENT if n.is_Rational else limits.DEGREE)
        limits.check_power(n, k / 2)
    return sp.binomial(n, k)


def _incomplete_gamma(function: Callable[..., sp.Expr]) -> KnownFunction:
    # For a whole or half-whole shape, SymPy would write out a sum of that many terms.
    return KnownFunction(
        lambda a, z: function(a, z, evaluate=not (a.is_number and abs(a) > 10)), 2, 2, (limits.ARGUMENT,) * 2
    )


def _ndtr(z: sp.Expr) -> sp.Expr:
    return (1 + sp.erf(z / sp.sqrt(2))) / 2


def _rational(p: sp.Expr, q: sp.Expr = sp.S.One) -> sp.Expr:
    return p / q


_ELEMENTARY = "sin cos tan cot sec csc tanh coth asin acos atan acot asinh acosh atanh acoth sqrt cbrt Abs sign floor"
_BY_NAME = {
    **{name: KnownFunction(getattr(sp, name)) for name in (*_ELEMENTARY.split(), "ceiling", "frac", "sinc", "erf")},
    **{
        name: _special(getattr(sp, name))
        for name in (
            *("sinh", "cosh", "sech", "csch", "gamma", "loggamma", "factorial", "factorial2", "digamma", "trigamma"),
            *("erfc", "erfi", "erfinv", "erfcinv", "Ei", "Si", "Ci", "airyai", "airybi", "elliptic_k"),
        )
    },
    **{name: _special(getattr(sp, name), 2) for name in ("beta", "besseli", "besselj", "besselk", "bessely")},
    **{
        name: _special(getattr(sp, name), 2, order=True)
        for name in ("polygamma", "polylog", "expint", "legendre", "hermite", "laguerre", "chebyshevt", "chebyshevu")
    },
    "exp": KnownFunction(_exp),
    "log": KnownFunction(sp.log, 1, 2),
    "log2": KnownFunction(lambda z: sp.log(z, 2)),
    "log10": KnownFunction(lambda z: sp.log(z, 10)),
    "log1p": KnownFunction(lambda z: sp.log(1 + z)),
    "expm1": KnownFunction(lambda z: _exp(z) - 1),
    "expit": KnownFunction(lambda z: 1 / (1 + _exp(-z))),
    "logit": KnownFunction(lambda p: sp.log(p / (1 - p))),
    "softplus": KnownFunction(lambda z: sp.log(1 + _exp(z))),
    "logaddexp": KnownFunction(lambda a, b: sp.log(_exp(a) + _exp(b)), 2, 2),
    "sincpi": KnownFunction(lambda z: sp.sinc(sp.pi * z)),
    "square": KnownFunction(lambda z: z**2),
    "pow": KnownFunction(power, 2, 2),
    "root": KnownFunction(lambda z, n: power(z, 1 / n), 2, 2),
    "atan2": KnownFunction(sp.atan2, 2, 2),
    "Max": KnownFunction(sp.Max, 2, 20),
    "Min": KnownFunction(sp.Min, 2, 20),
    "Mod": KnownFunction(sp.Mod, 2, 2),
    "Heaviside": KnownFunction(sp.Heaviside, 1, 2),
    "Rational": KnownFunction(_rational, 1, 2),
    "binomial": KnownFunction(_binomial, 2, 2),
    "rf": KnownFunction(sp.rf, 2, 2, (limits.ARGUMENT, limits.DEGREE)),
    "ff": KnownFunction(sp.ff, 2, 2, (limits.ARGUMENT, limits.DEGREE)),
    "betaln": _special(lambda a, b: sp.log(sp.beta(a, b)), 2),
    "lowergamma": _incomplete_gamma(sp.lowergamma),
    "uppergamma": _incomplete_gamma(sp.uppergamma),
    "zeta": _special(sp.zeta, most=2, order=True),
    "harmonic": KnownFunction(sp.harmonic, 1, 2, (limits.ARGUMENT, limits.DEGREE)),
    "bell": _special(sp.bell),
    "catalan": _special(lambda n: _binomial(2 * n, n) / (n + 1)),
    "stirling1": _special(StirlingCycles, 2),
    "stirling2": _special(StirlingSubsets, 2),
    "hyperu": _special(hyperu, 3),
    "pcfd": _special(pcfd, 2),
    "lerchphi": _special(sp.lerchphi, 3),
    "LambertW": _special(sp.LambertW, most=2),
    "ndtr": _special(_ndtr),
    "log_ndtr": _special(lambda z: sp.log(_ndtr(z))),
    "ndtri": _special(lambda p: sp.sqrt(2) * sp.erfinv(2 * p - 1)),
    "erfcx": _special(lambda z: _exp(z**2) * sp.erfc(z)),
    "exp1": _special(lambda z: sp.expint(1, z)),
    "hyp0f1": _special(lambda b, z: sp.hyper((), (b,), z), 2),
    "hyp1f1": _special(lambda a, b, z: sp.hyper((a,), (b,), z), 3),
    "hyp2f1": _special(lambda a, b, c, z: sp.hyper((a, b), (c,), z), 4),
    "normal_pdf": KnownFunction(lambda z: _exp(-(z**2) / 2) / sp.sqrt(2 * sp.pi)),
    "i0": _special(lambda z: sp.besseli(0, z)),
    "i1": _special(lambda z: sp.besseli(1, z)),
    "k0": _special(lambda z: sp.besselk(0, z)),
    "k1": _special(lambda z: sp.besselk(1, z)),
}
_SPELLINGS = {
    "Abs": "abs fabs absolute",
    "LambertW": "lambertw",
    "Heaviside": "heaviside",
    "Max": "max maximum",
    "Min": "min minimum",
    "Mod": "mod",
    "acos": "arccos",
    "acosh": "arccosh arcosh",
    "asin": "arcsin",
    "asinh": "arcsinh arsinh",
    "atan": "arctan",
    "atan2": "arctan2",
    "atanh": "arctanh artanh",
    "bell": "Bell",
    "besseli": "iv",
    "besselj": "jv",
    "besselk": "kv",
    "beta": "Beta B Β",
    "binomial": "binom choose comb C",
    "ceiling": "ceil",
    "digamma": "psi ψ",
    "elliptic_k": "ellipk",
    "exp": "Exp",
    "expint": "expn",
    "expit": "sigmoid",
    "gamma": "Gamma Γ",
    "i0": "I0 I_0",
    "i1": "I1 I_1",
    "k0": "K0 K_0",
    "k1": "K1 K_1",
    "log": "ln Log",
    "loggamma": "lgamma gammaln",
    "ndtr": "Phi Φ",
    "pow": "power Pow",
    "Rational": "Integer S",
    "rf": "poch RisingFactorial",
    "ff": "FallingFactorial",
    "sign": "sgn",
    "sqrt": "Sqrt",
    "zeta": "ζ",
}
FUNCTIONS = _BY_NAME | {other: _BY_NAME[name] for name, others in _SPELLINGS.items() for other in others.split()}

FORMS = frozenset(
    {
        *("Piecewise", "where", "indicator", "KroneckerDelta", "Eq", "Ne", "Lt", "Le", "Gt", "Ge", "And", "Or", "Not"),
        *("I", "Sum", "Product", "Integral", "hyper"),
    }
)
"""Functions whose arguments are not all numbers."""

ARRAY_FUNCTIONS = frozenset(arrays.FUNCTIONS.keys() | arrays.DOMAINS.keys())

SYMBOL_FIRST = frozenset(
    {"B", "Β", "C", "I0", "I1", "I_0", "I_1", "K0", "K1", "K_0", "K_1", "Phi", "Φ", "psi", "ψ", "ζ"}
) | {*("I", "S", "i0", "i1", "k0", "k1", "rf", "ff", "iv", "jv", "kv")}
"""Short names that stand for a function only where the user has no symbol of that name."""

CONSTANTS = {
    **dict.fromkeys(("pi", "π", "Pi"), sp.pi),
    **dict.fromkeys(("e", "E"), sp.E),
    **dict.fromkeys(("oo", "inf", "Inf", "infinity", "Infinity", "infty", "∞"), sp.oo),
    **dict.fromkeys(("True", "true", "otherwise"), sp.true),
    **dict.fromkeys(("False", "false"), sp.false),
    "nan": sp.nan,
    "EulerGamma": sp.EulerGamma,
}

ALL_FUNCTIONS = FUNCTIONS.keys() | FORMS | ARRAY_FUNCTIONS
