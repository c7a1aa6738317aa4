"""The table of operations: for each, its type and shape, what the passes may assume, and its spelling in each target.

In a formula that runs in any precision, an operation is spelled by its name. That is defined in `symfam.runtime`,
with the error of its float64 form and its forms in more digits.
"""

from collections.abc import Callable, Container, Sequence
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
    WHOLE = auto()
    """It keeps the shape of its argument, but an entry of its result depends on other entries."""


def _broadcast(*args: Any) -> Shape:
    rank = max((len(arg.shape) for arg in args), default=0)
    columns = ([arg.shape[k] for arg in args if len(arg.shape) >= -k] for k in range(-rank, 0))
    return tuple(next((length for length in column if length != 1), sp.S.One) for column in columns)


@dataclass(frozen=True)
class Operation:
    """A row. An operation has the widest type of its arguments, and at least "real", unless it `gives` another.

    `sympy` is the class that it stands for. `shape` finds its own axes from its arguments, which are nodes. `numpy`
    spells it for float64 arrays, `math` for single Python floats, and `mpmath` for single numbers of that library.
    JAX and PyTorch call it by its name, with Python numbers for the arguments at the positions in `static`.

    `stan` is a function's name, or else a pattern in which {0}, {1}, ... are the arguments, and {a} and {b} the first
    two in brackets. A tuple goes by the rank of the first argument, and its last entry serves any higher rank.
    """

    name: str
    numpy: str
    traits: Trait = Trait.NONE
    sympy: str | None = None
    math: str | None = None
    mpmath: str | None = None
    gives: Type | Literal["the same"] | None = None
    shape: Callable[..., Shape] = _broadcast
    stan: str | tuple[str, ...] | None = None
    static: Container[int] = ()

    @property
    def is_entrywise(self) -> bool:
        return self.shape is _broadcast and not self.traits & (MOVES_ENTRIES | MIXES_ENTRIES | WHOLE)


GENTLE, CONDITIONED, WITH_ZEROS, BOUNDED, LOGARITHMIC, POSITIVE, EXPONENTIAL, MOVES_ENTRIES, MIXES_ENTRIES, WHOLE = (
    Trait
)
NONE = Trait.NONE
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
# In place of a spelling: the block defines the function itself, in `templates/stan/helpers.stan.jinja`.
STAN_HELPER = "{helper}"


def _operator(sign: str, gives: Any = None) -> Operation:
    return Operation(sign, sign, math=sign, mpmath=sign, gives=gives)


def _elementary(name: str, traits: Trait = NONE, in_sympy: bool = True) -> Operation:
    short = name.replace("arc", "a")
    return Operation(
        name, f"np.{name}", traits, short if in_sympy else None, f"math.{short}", f"mp.{short}", stan=short
    )


def _scipy(name: str, traits: Trait = NONE, sympy: str | None = None, **columns: Any) -> Operation:
    return Operation(name, f"special.{name}", traits, sympy, **columns)


def _own(name: str, traits: Trait = NONE, sympy: str | None = None, **columns: Any) -> Operation:
    """One whose float64 form is in `symfam.runtime`."""
    return Operation(name, f"_{name}", traits, sympy, **columns)


def _by_mpmath(name: str, sympy: str | None = None) -> Operation:
    """One that SciPy lacks, so that even its float64 form runs in mpmath."""
    return Operation(name, name, sympy=sympy)


def _moving(name: str, shape: Callable[..., Shape], numpy: str | None = None, **columns: Any) -> Operation:
    return Operation(name, numpy or f"_{name}", MOVES_ENTRIES, gives="the same", shape=shape, **columns)


def _scalar(*_: Any) -> Shape:
    return ()


def _condition(name: str, **columns: Any) -> Operation:
    return _own(name, gives="boolean", shape=_scalar, **columns)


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
    Operation("inf", "np.inf", POSITIVE, "Infinity", "math.inf", "mp.inf", stan="positive_infinity"),
    Operation("nan", "np.nan", NONE, "NaN", "math.nan", stan="not_a_number"),
    Operation("imaginary_unit", "1j", BOUNDED, gives="complex"),
    Operation("true", "True", NONE, "BooleanTrue", "True", gives="boolean", stan="1"),
    Operation("false", "False", NONE, "BooleanFalse", "False", gives="boolean", stan="0"),
    *(_operator(sign, "the same") for sign in ("+", "-", "neg")),
    *map(_operator, ("*", "/")),
    *(_operator(sign, "boolean") for sign in (*COMPARISONS, "&", "|")),
    Operation("**", "**", math="**", mpmath="**", stan="pow"),
    Operation("~", "~", gives="boolean", stan="!({0})"),
    Operation("where", "np.where", math="if", mpmath="if", gives="the same"),
    Operation("abs", "abs", GENTLE | POSITIVE, "Abs", "abs", "abs", "real", stan="abs"),
    # Elementary functions
    Operation("exp", "np.exp", POSITIVE | EXPONENTIAL, "exp", "_exp_of_float", stan="exp"),
    Operation("expm1", "np.expm1", EXPONENTIAL, stan="expm1"),
    _elementary("log", LOGARITHMIC),
    _elementary("log1p", LOGARITHMIC, in_sympy=False),
    _elementary("sqrt", POSITIVE, in_sympy=False),
    Operation("power", "np.power", math="_power_of_float", stan="pow"),
    *(_elementary(name, BOUNDED) for name in ("sin", "cos")),
    *(_elementary(name, GENTLE | BOUNDED) for name in ("tanh", "arctan")),
    _elementary("arcsinh", GENTLE),
    *map(_elementary, ("tan", "arcsin", "arccos", "arctan2", "arccosh", "arctanh", "floor")),
    Operation("sinh", "np.sinh", CONDITIONED | EXPONENTIAL, "sinh", stan="sinh"),
    Operation("cosh", "np.cosh", CONDITIONED | EXPONENTIAL | POSITIVE, "cosh", stan="cosh"),
    Operation("ceil", "np.ceil", NONE, "ceiling", "math.ceil", stan="ceil"),
    Operation("sign", "np.sign", BOUNDED, "sign", stan="(({0} > 0) - ({0} < 0))"),
    Operation("mod", "np.mod", NONE, "Mod", stan="({0} - {b} * floor({a} * 1.0 / {b}))"),
    Operation("logaddexp", "np.logaddexp", stan="log_sum_exp"),
    _own("softplus", GENTLE | POSITIVE, math="_softplus_of_float", stan="log1p_exp"),
    _own("log1mexp", CONDITIONED | LOGARITHMIC, math="_log1mexp_of_float", stan="log1m_exp"),
    _scipy("expit", GENTLE | BOUNDED | POSITIVE, stan="inv_logit"),
    # The gamma function and its kin
    Operation("gamma", "special.gamma", CONDITIONED, "gamma", mpmath="mp.gamma", stan="tgamma"),
    _own("gamma_ratio", CONDITIONED | POSITIVE, mpmath="mp.rf"),
    Operation("gammaln", "special.gammaln", WITH_ZEROS, "loggamma", "math.lgamma", "mp.loggamma", stan="lgamma"),
    _own("log_factorial", WITH_ZEROS | POSITIVE, math="_log_factorial_of_float", stan="lgamma({0} + 1)"),
    _own("log_factorial_of_count", WITH_ZEROS | POSITIVE, math="_log_factorial_of_float"),
    Operation("digamma", "special.digamma", WITH_ZEROS, math="special.digamma", mpmath="mp.digamma", stan="digamma"),
    _own("trigamma", CONDITIONED | POSITIVE, stan="trigamma"),
    _scipy("polygamma", static=(0,)),
    _own("gammaln_rest", CONDITIONED | POSITIVE | LOGARITHMIC),
    _own("digamma_rest", CONDITIONED | POSITIVE),
    _own("gamma_excess", CONDITIONED | LOGARITHMIC),
    _own("deviance", POSITIVE),
    Operation("doubled", "_Double"),
    _own("lower_gamma", sympy="lowergamma", stan=STAN_HELPER),
    _own("upper_gamma", sympy="uppergamma"),
    *map(_own, ("log_lower_gamma", "log_upper_gamma")),
    _scipy("zeta", sympy="zeta"),
    # Other special functions
    _scipy("erf", GENTLE | BOUNDED, "erf", stan="erf"),
    _scipy("erfc", CONDITIONED | BOUNDED | POSITIVE, "erfc", stan="erfc"),
    _scipy("erfi", sympy="erfi"),
    _scipy("log_ndtr", WITH_ZEROS, stan=STAN_HELPER),
    _scipy("exp1", CONDITIONED),
    _scipy("expi", sympy="Ei"),
    _scipy(
        "i0e", GENTLE | BOUNDED, math="special.i0e", stan="exp(log_modified_bessel_first_kind(0, abs({0})) - abs({0}))"
    ),
    _scipy("i1e", GENTLE | BOUNDED, math="special.i1e"),
    _scipy("ive", CONDITIONED, stan="exp(log_modified_bessel_first_kind({0}, {1}) - {b})", static=(0,)),
    *(_scipy(name, CONDITIONED) for name in ("k0e", "k1e", "kve")),
    _own("log_kve", WITH_ZEROS),
    _scipy("jv", sympy="besselj"),
    _own("kve_partial"),
    _own("polylog", sympy="polylog"),
    _own("polylog_partial", sympy="PolylogPartial"),
    _own("lambertw", sympy="LambertW", stan="lambert_w0"),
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
    _own("multigammaln", stan="lmgamma({1}, {0})", static=(1,)),
    _own("multipolygamma", static=(0, 2)),
    _own("log_bessel", stan="(log_modified_bessel_first_kind({0}, sqrt({1})) - {a} / 2.0 * log({1}))", static=(0,)),
    _own("bessel_ratio", CONDITIONED | POSITIVE, static=(0,)),
    _scipy("xlogy", stan="lmultiply"),
    # Arrays and complex numbers
    Operation("real", "np.real", gives="real", stan="({0})"),
    _moving("conj", _first, "np.conj", stan="({0})"),
    Operation("complexified", "np.complex128", MOVES_ENTRIES, gives="complex"),
    Operation("ones", "np.ones", BOUNDED | POSITIVE, shape=_sized, stan="ones_vector"),
    Operation("eye", "np.eye", BOUNDED | POSITIVE, shape=_square, stan="identity_matrix"),
    Operation("triangle", "np.tri", BOUNDED | POSITIVE, shape=_square),
    _moving("per_vector", lambda value: (*value.shape, sp.S.One)),
    _moving("per_matrix", lambda value: (*value.shape, sp.S.One, sp.S.One)),
    _moving("with_axes", lambda _, *sizes: _sized(*sizes), static=(1, 2)),
    _moving("unrolled", lambda matrix: (sp.Mul(*matrix.shape),), stan="to_vector({a}')"),
    _moving("transposed", lambda matrix: matrix.shape[::-1], "np.matrix_transpose", stan="{a}'"),
    _moving("diagonal_of", _without_last, stan="diagonal"),
    _moving("diagonal_matrix", lambda vector: vector.shape * 2, stan="diag_matrix"),
    _moving("entry_at", _without_last, stan="{a}[{b} < 0 ? rows({0}) + {b} + 1 : {b} + 1]", static=(1, 2)),
    _moving(
        "sliced",
        lambda _, start, stop: (stop.expression - start.expression,),
        stan="{a}[({1} + 1):({2})]",
        static=(1, 2),
    ),
    _moving(
        "padded",
        lambda vector, before, after: (vector.shape[-1] + before.expression + after.expression,),
        stan="append_row(append_row(zeros_vector({1}), {0}), zeros_vector({2}))",
        static=(1, 2),
    ),
    _moving("appended", lambda vector, _: (vector.shape[-1] + 1,), stan="append_row", static=(1,)),
    *(_own(name, WHOLE) for name in ("on_simplex", "on_sphere")),
    _own("sums_to", WHOLE, gives="the same", stan="cumulative_sum"),
    _own("sums_from", WHOLE, gives="the same", stan="reverse(cumulative_sum(reverse({0})))"),
    _own("entry_sum", gives="the same", shape=_without_last, stan=("sum", "sum", "({a} * ones_vector(cols({0})))")),
    Operation("entry_product", "_product_of", shape=_without_last, stan="prod"),
    _own("inner", shape=_without_last, stan="dot_product"),
    _own("outer", shape=lambda a, b: (*a.shape, *b.shape), stan="({a} * {b}')"),
    _own("logsumexp", shape=_scalar, stan="log_sum_exp(append_row({0}, {1}))", static=(1,)),
    _own(
        "softmax",
        POSITIVE | BOUNDED | WHOLE,
        shape=_first,
        stan="exp({0} - log_sum_exp(append_row({0}, {1})))",
        static=(1,),
    ),
    Operation(
        "mean_over_counts", "mean_over_counts", shape=lambda _, start, *__: start.shape, static=(0, *range(2, 32))
    ),
    # Linear algebra
    _own("matvec", MIXES_ENTRIES, shape=lambda matrix, _: matrix.shape[:1], stan="({a} * {b})"),
    Operation("matmul", "np.matmul", MIXES_ENTRIES, shape=lambda a, b: (a.shape[0], b.shape[1]), stan="({a} * {b})"),
    _own("cholesky", WHOLE, stan="cholesky_decompose"),
    _own("cholesky_logdet", gives="real", shape=_scalar, stan="(2 * sum(log(diagonal({0}))))"),
    _own("cholesky_inverse", MIXES_ENTRIES, stan="chol2inv"),
    _own("cholesky_solve", MIXES_ENTRIES, shape=lambda factor, _: factor.shape[:1], stan="(chol2inv({0}) * {b})"),
    _own("mahalanobis", POSITIVE, gives="real", shape=_scalar, stan="dot_self(mdivide_left_tri_low({0}, {1}))"),
    _own("lu_inverse", MIXES_ENTRIES, stan="inverse"),
    _own("lu_logdet", gives="real", shape=_scalar, stan="log_determinant"),
    Operation("determinant", "np.linalg.det", shape=_scalar, stan="determinant"),
    # Conditions on whole arrays
    _condition("all_of"),
    _condition("throughout", stan=("({0})", "(min({0}) == 1)"), static=(1, 2)),
    _condition("is_near", stan=("(abs({0} - {b}) < 1e-8)", "(max(abs({0} - {b})) < 1e-8)"), static=(1, 2)),
    # Stan's own factorization rejects a matrix that is not symmetric and positive definite.
    _condition("is_self_adjoint", stan="1"),
    _condition("is_factored", stan="({a}[1, 1] > 0)"),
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
