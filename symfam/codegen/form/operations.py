"""The table of operations: for each, its type and shape, what the passes may assume, and its spelling in each target.

In a formula that runs in any precision, an operation is spelled by its name. That is defined in `symfam.runtime`,
with the error of its float64 form and its forms in more digits.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Flag, auto
from typing import Any, Literal, TypeAlias

import sympy as sp

Type: TypeAlias = Literal["boolean", "integer", "real", "complex"]
Shape: TypeAlias = tuple[sp.Expr, ...]


class Trait(Flag):
    NONE = 0
    GENTLE = auto()
    """Its slope is at most one, and it does not magnify a relative error much."""
    CONDITIONED = auto()
    """It does not magnify a relative error much, within the range of floats."""
    WITH_ZEROS = auto()
    """The same, but for an absolute error near its zeros."""
    BOUNDED = auto()
    LOGARITHMIC = auto()
    """It is no larger than the logarithm of a float."""
    POSITIVE = auto()
    EXPONENTIAL = auto()
    """It overflows at moderate arguments."""
    MOVES_ENTRIES = auto()
    """It picks, repeats or moves the entries of its array arguments, and rounds none."""
    MIXES_ENTRIES = auto()
    """It is a product or a factorization of matrices, whose entries are accurate only beside the largest."""


def _broadcast(*args: Any) -> Shape:
    rank = max((len(arg.shape) for arg in args), default=0)
    columns = ([arg.shape[k] for arg in args if len(arg.shape) >= -k] for k in range(-rank, 0))
    return tuple(next((length for length in column if length != 1), sp.S.One) for column in columns)


@dataclass(frozen=True)
class Operation:
    """A row. An operation has the widest type of its arguments, and at least "real", unless it `gives` another.

    `sympy` is the class that it stands for. `shape` finds its own axes from its arguments, which are nodes. `numpy`
    spells it for float64 arrays, `math` for single Python floats, and `mpmath` for single numbers of that library.
    """

    name: str
    numpy: str
    traits: Trait = Trait.NONE
    sympy: str | None = None
    math: str | None = None
    mpmath: str | None = None
    gives: Type | Literal["the same"] | None = None
    shape: Callable[..., Shape] = _broadcast


GENTLE, CONDITIONED, WITH_ZEROS, BOUNDED, LOGARITHMIC, POSITIVE, EXPONENTIAL, MOVES_ENTRIES, MIXES_ENTRIES = Trait
NONE = Trait.NONE
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


def _operator(sign: str, gives: Any = None) -> Operation:
    return Operation(sign, sign, math=sign, mpmath=sign, gives=gives)


def _elementary(name: str, traits: Trait = NONE, in_sympy: bool = True) -> Operation:
    short = name.replace("arc", "a")
    return Operation(name, f"np.{name}", traits, short if in_sympy else None, f"math.{short}", f"mp.{short}")


def _scipy(name: str, traits: Trait = NONE, sympy: str | None = None, math: str | None = None) -> Operation:
    return Operation(name, f"special.{name}", traits, sympy, math)


def _own(name: str, traits: Trait = NONE, sympy: str | None = None, **columns: Any) -> Operation:
    """One whose float64 form is in `symfam.runtime`."""
    return Operation(name, f"_{name}", traits, sympy, **columns)


def _by_mpmath(name: str, sympy: str | None = None) -> Operation:
    """One that SciPy lacks, so that even its float64 form runs in mpmath."""
    return Operation(name, name, sympy=sympy)


def _moving(name: str, shape: Callable[..., Shape], numpy: str | None = None) -> Operation:
    return Operation(name, numpy or f"_{name}", MOVES_ENTRIES, gives="the same", shape=shape)


def _scalar(*_: Any) -> Shape:
    return ()


def _first(array: Any, *_: Any) -> Shape:
    return array.shape


def _sized(*sizes: Any) -> Shape:
    return tuple(size.expression for size in sizes)


def _without_last(*arrays: Any) -> Shape:
    return _broadcast(*arrays)[:-1]


def _square(*sizes: Any) -> Shape:
    return _sized(*(sizes * 2)[:2])


_ROWS: Sequence[Operation] = (
    # Constants and operators
    Operation("pi", "np.pi", BOUNDED | POSITIVE, "Pi", "math.pi", "mp.pi"),
    Operation("euler", "np.euler_gamma", BOUNDED | POSITIVE, "EulerGamma", "np.euler_gamma", mpmath="mp.euler"),
    Operation("inf", "np.inf", POSITIVE, "Infinity", "math.inf"),
    Operation("nan", "np.nan", NONE, "NaN", "math.nan"),
    Operation("imaginary_unit", "1j", BOUNDED, gives="complex"),
    Operation("true", "True", NONE, "BooleanTrue", "True", gives="boolean"),
    Operation("false", "False", NONE, "BooleanFalse", "False", gives="boolean"),
    *(_operator(sign, "the same") for sign in ("+", "-", "neg")),
    *map(_operator, ("*", "/")),
    *(_operator(sign, "boolean") for sign in (*COMPARISONS, "&", "|")),
    _operator("**"),
    Operation("~", "~", gives="boolean"),
    Operation("where", "np.where", math="if", mpmath="if", gives="the same"),
    Operation("abs", "abs", GENTLE | POSITIVE, "Abs", "abs", "abs", "real"),
    # Elementary functions
    Operation("exp", "np.exp", POSITIVE | EXPONENTIAL, "exp"),
    Operation("expm1", "np.expm1", EXPONENTIAL),
    _elementary("log", LOGARITHMIC),
    _elementary("log1p", LOGARITHMIC, in_sympy=False),
    _elementary("sqrt", POSITIVE, in_sympy=False),
    Operation("power", "np.power"),
    *(_elementary(name, BOUNDED) for name in ("sin", "cos")),
    *(_elementary(name, GENTLE | BOUNDED) for name in ("tanh", "arctan")),
    _elementary("arcsinh", GENTLE),
    *map(_elementary, ("tan", "arcsin", "arccos", "arctan2", "arccosh", "arctanh", "floor")),
    Operation("sinh", "np.sinh", CONDITIONED | EXPONENTIAL, "sinh"),
    Operation("cosh", "np.cosh", CONDITIONED | EXPONENTIAL | POSITIVE, "cosh"),
    Operation("ceil", "np.ceil", NONE, "ceiling", "math.ceil"),
    Operation("sign", "np.sign", BOUNDED, "sign"),
    Operation("mod", "np.mod", NONE, "Mod"),
    Operation("logaddexp", "np.logaddexp"),
    _own("softplus", GENTLE | POSITIVE),
    _own("log1mexp", CONDITIONED),
    _scipy("expit", GENTLE | BOUNDED | POSITIVE),
    # The gamma function and its kin
    Operation("gamma", "special.gamma", CONDITIONED, "gamma", mpmath="mp.gamma"),
    _own("gamma_ratio", CONDITIONED | POSITIVE, mpmath="mp.rf"),
    Operation("gammaln", "special.gammaln", WITH_ZEROS, "loggamma", "math.lgamma", "mp.loggamma"),
    _own("log_factorial", WITH_ZEROS | POSITIVE, math="_log_factorial_of_float"),
    _own("log_factorial_of_count", WITH_ZEROS | POSITIVE, math="_log_factorial_of_float"),
    Operation("digamma", "special.digamma", WITH_ZEROS, math="special.digamma", mpmath="mp.digamma"),
    _own("trigamma", CONDITIONED | POSITIVE),
    _scipy("polygamma"),
    _own("gammaln_rest", CONDITIONED | POSITIVE | LOGARITHMIC),
    _own("digamma_rest", CONDITIONED | POSITIVE),
    _own("deviance", POSITIVE),
    Operation("doubled", "_Double"),
    _own("lower_gamma", sympy="lowergamma"),
    _own("upper_gamma", sympy="uppergamma"),
    _scipy("zeta", sympy="zeta"),
    # Other special functions
    _scipy("erf", GENTLE | BOUNDED, "erf"),
    _scipy("erfc", CONDITIONED | BOUNDED | POSITIVE, "erfc"),
    _scipy("erfi", sympy="erfi"),
    _scipy("log_ndtr", WITH_ZEROS),
    _scipy("exp1", CONDITIONED),
    _scipy("expi", sympy="Ei"),
    *(_scipy(name, GENTLE | BOUNDED, math=f"special.{name}") for name in ("i0e", "i1e")),
    *(_scipy(name, CONDITIONED) for name in ("ive", "k0e", "k1e", "kve")),
    _scipy("jv", sympy="besselj"),
    _own("kve_partial"),
    _own("polylog", sympy="polylog"),
    _own("polylog_partial", sympy="PolylogPartial"),
    _own("lambertw", sympy="LambertW"),
    *map(_by_mpmath, ("ive_partial", "hyper", "expint")),
    *(_by_mpmath(name, name) for name in ("airyai", "airybi")),
    *(_by_mpmath(name, name) for name in ("lerchphi", "binomial", "factorial2", "erfinv", "bessely")),
    *(_by_mpmath(name, name) for name in ("legendre", "hermite", "laguerre", "chebyshevt", "chebyshevu")),
    _by_mpmath("sine_integral", "Si"),
    _by_mpmath("cosine_integral", "Ci"),
    _by_mpmath("rising", "RisingFactorial"),
    _by_mpmath("ellipk", "elliptic_k"),
    _by_mpmath("ellipe", "elliptic_e"),
    _by_mpmath("zeta_partial", "ZetaPartial"),
    _by_mpmath("lerchphi_partial", "LerchPartial"),
    _by_mpmath("lower_gamma_partial", "LowerGammaPartial"),
    _by_mpmath("upper_gamma_partial", "UpperGammaPartial"),
    _by_mpmath("hyp1f1_partial", "KummerPartial"),
    _by_mpmath("hyp2f1_partial", "GaussPartial"),
    *(_by_mpmath(name, name) for name in ("hyperu", "pcfd", "jtheta")),
    _by_mpmath("hyperu_partial", "TricomiPartial"),
    _by_mpmath("pcfd_partial", "CylinderPartial"),
    _by_mpmath("gamma_modulus", "GammaModulus"),
    _by_mpmath("polygamma_part", "PolygammaPart"),
    _by_mpmath("bell_number", "bell"),
    _by_mpmath("stirling_cycles", "StirlingCycles"),
    _by_mpmath("stirling_subsets", "StirlingSubsets"),
    _by_mpmath("incomplete_beta", "betainc"),
    *map(_own, ("multigammaln", "multipolygamma", "log_bessel")),
    _own("bessel_ratio", CONDITIONED | POSITIVE),
    _scipy("xlogy"),
    # Arrays and complex numbers
    Operation("real", "np.real", gives="real"),
    _moving("conj", _first, "np.conj"),
    Operation("complexified", "np.complex128", MOVES_ENTRIES, gives="complex"),
    Operation("ones", "np.ones", BOUNDED | POSITIVE, shape=_sized),
    Operation("eye", "np.eye", BOUNDED | POSITIVE, shape=_square),
    Operation("triangle", "np.tri", BOUNDED | POSITIVE, shape=_square),
    _moving("per_vector", lambda value: (*value.shape, sp.S.One)),
    _moving("per_matrix", lambda value: (*value.shape, sp.S.One, sp.S.One)),
    _moving("with_axes", lambda _, *sizes: _sized(*sizes)),
    _moving("unrolled", lambda matrix: (sp.Mul(*matrix.shape),)),
    _moving("transposed", lambda matrix: matrix.shape[::-1], "np.matrix_transpose"),
    _moving("diagonal_of", _without_last),
    _moving("diagonal_matrix", lambda vector: vector.shape * 2),
    _moving("entry_at", _without_last),
    _moving("sliced", lambda _, start, stop: (stop.expression - start.expression,)),
    _moving("padded", lambda vector, before, after: (vector.shape[-1] + before.expression + after.expression,)),
    _moving("appended", lambda vector, _: (vector.shape[-1] + 1,)),
    *map(_own, ("on_simplex", "on_sphere")),
    *(_own(name, gives="the same") for name in ("sums_to", "sums_from")),
    _own("entry_sum", gives="the same", shape=_without_last),
    Operation("entry_product", "_product_of", shape=_without_last),
    _own("inner", shape=_without_last),
    _own("outer", shape=lambda a, b: (*a.shape, *b.shape)),
    _own("logsumexp", shape=_scalar),
    _own("softmax", POSITIVE | BOUNDED, shape=_first),
    Operation("mean_over_counts", "mean_over_counts", shape=lambda _, start, *__: start.shape),
    # Linear algebra
    _own("matvec", MIXES_ENTRIES, shape=lambda matrix, _: matrix.shape[:1]),
    Operation("matmul", "np.matmul", MIXES_ENTRIES, shape=lambda a, b: (a.shape[0], b.shape[1])),
    _own("cholesky"),
    _own("cholesky_logdet", gives="real", shape=_scalar),
    _own("cholesky_inverse", MIXES_ENTRIES),
    _own("cholesky_solve", MIXES_ENTRIES, shape=lambda factor, _: factor.shape[:1]),
    _own("mahalanobis", POSITIVE, gives="real", shape=_scalar),
    _own("lu_inverse", MIXES_ENTRIES),
    _own("lu_logdet", gives="real", shape=_scalar),
    Operation("determinant", "np.linalg.det", shape=_scalar),
    # Conditions on whole arrays
    *(
        _own(name, gives="boolean", shape=_scalar)
        for name in ("throughout", "all_of", "is_near", "is_self_adjoint", "is_factored")
    ),
    # One number for a whole batch, for the guards of quick forms
    *(_own(name, math="", shape=_scalar) for name in ("least", "most")),
    _own("peak", POSITIVE, math="abs", shape=_scalar),
    Operation("length", "", POSITIVE, shape=_scalar),
    _own("peak_with_log", POSITIVE, shape=_scalar),
    _own("condition", POSITIVE, gives="real", shape=_scalar),
    _own("every", math="", gives="boolean", shape=_scalar),
)

OPERATIONS = {row.name: row for row in _ROWS}
BY_SYMPY_CLASS = {row.sympy: row.name for row in _ROWS if row.sympy}
