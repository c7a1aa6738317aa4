"""From SymPy expressions to Python expressions. A node that is not listed here is an error."""

from collections.abc import Callable, Iterable

import sympy as sp
from sympy.core.function import AppliedUndef

from symfam.codegen.code import Code, call, chain
from symfam.errors import Undecided

_SAME_NAME = "exp log sin cos tan sinh cosh tanh floor sign gamma erf erfc erfi zeta"
_UNDERSCORED = "polylog lerchphi binomial factorial2 erfinv bessely airyai airybi legendre hermite laguerre"
_CALLS = {
    **{name: name for name in _SAME_NAME.split()},
    **{name: f"_{name}" for name in (*_UNDERSCORED.split(), "chebyshevt", "chebyshevu")},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    "Abs": "abs",
    "ceiling": "ceil",
    "Mod": "mod",
    "loggamma": "gammaln",
    "lowergamma": "_lower_gamma",
    "uppergamma": "_upper_gamma",
    "besselj": "jv",
    "Ei": "expi",
    "Si": "_sine_integral",
    "Ci": "_cosine_integral",
    "LambertW": "_lambertw",
    "RisingFactorial": "_rising",
    "elliptic_k": "_ellipk",
    "elliptic_e": "_ellipe",
    "ZetaPartial": "_zeta_partial",
    "PolylogPartial": "_polylog_partial",
    "LerchPartial": "_lerchphi_partial",
    "LowerGammaPartial": "_lower_gamma_partial",
    "UpperGammaPartial": "_upper_gamma_partial",
    "KummerPartial": "_hyp1f1_partial",
    "GaussPartial": "_hyp2f1_partial",
}
_CONSTANTS = {
    sp.pi: Code("pi"),
    sp.EulerGamma: Code("_euler_gamma"),
    sp.E: call("exp", Code("1")),
    sp.oo: Code("inf"),
    -sp.oo: call("neg", Code("inf")),
    sp.nan: Code("nan"),
    sp.zoo: Code("nan"),
    sp.true: Code("True"),
    sp.false: Code("False"),
}
_DEFINITIONS: dict[type, Callable[..., sp.Expr]] = {
    sp.cot: lambda z: sp.cos(z) / sp.sin(z),
    sp.sec: lambda z: 1 / sp.cos(z),
    sp.csc: lambda z: 1 / sp.sin(z),
    sp.coth: lambda z: 1 / sp.tanh(z),
    sp.sech: lambda z: 1 / sp.cosh(z),
    sp.csch: lambda z: 1 / sp.sinh(z),
    sp.acot: lambda z: sp.atan(1 / z),
    sp.acoth: lambda z: sp.atanh(1 / z),
    sp.sinc: lambda z: sp.Piecewise((1, sp.Eq(z, 0)), (sp.sin(z) / z, True)),
    sp.frac: lambda z: z - sp.floor(z),
    sp.erfcinv: lambda z: sp.erfinv(1 - z, evaluate=False),
    sp.factorial: lambda n: sp.gamma(n + 1, evaluate=False),
    sp.beta: lambda a, b: sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b),
    sp.FallingFactorial: lambda a, n: sp.RisingFactorial(a - n + 1, n),
    sp.KroneckerDelta: lambda a, b: sp.Piecewise((1, sp.Eq(a, b)), (0, True)),
    sp.Heaviside: lambda z, middle: sp.Piecewise((1, z > 0), (0, z < 0), (middle, True)),
    sp.harmonic: lambda n, m=1: sp.digamma(n + 1) + sp.EulerGamma if m == 1 else sp.zeta(m) - sp.zeta(m, n + 1),
}

Signed = tuple[bool, Code]
"""Whether a term is subtracted, and the term."""


class Printer:
    """Terms and factors without a `moving` symbol are grouped, so that they are computed once for many points."""

    def __init__(self, moving: Iterable[sp.Symbol] = ()) -> None:
        self.moving = frozenset(moving)
        self._done: dict[sp.Basic, Code] = {}

    def __call__(self, expr: sp.Basic) -> Code:
        if expr not in self._done:
            self._done[expr] = self._print(expr)
        return self._done[expr]

    def _print(self, expr: sp.Basic) -> Code:
        if expr in _CONSTANTS:
            return _CONSTANTS[expr]
        if expr.func in _DEFINITIONS:
            return self(_DEFINITIONS[expr.func](*expr.args))
        if isinstance(expr, AppliedUndef):
            return call(expr.name, *map(self, expr.args))
        for kind in type(expr).__mro__:
            if kind.__name__ in _CALLS:
                return call(_CALLS[kind.__name__], *map(self._float if kind is sp.log else self, expr.args))
            if method := getattr(self, f"_print_{kind.__name__}", None):
                return method(expr)
        raise Undecided(f"No NumPy code is known for {type(expr).__name__}, in {expr}.")

    def _float(self, expr: sp.Basic) -> Code:
        """NumPy takes ten times as long over a function of one integer as over that of one float."""
        return Code(f"{expr}.0") if expr.is_Integer and 0 < expr < 2**53 else self(expr)

    def _moves(self, expr: sp.Basic) -> bool:
        return not self.moving.isdisjoint(expr.free_symbols)

    def _print_Symbol(self, symbol: sp.Symbol) -> Code:
        return Code("symbol", symbol=symbol)

    def _print_Float(self, number: sp.Float) -> Code:
        return self(sp.Rational(number))

    def _print_Rational(self, number: sp.Rational) -> Code:
        """A literal only where the float is exact, since the same code also runs in more digits."""
        if number < 0:
            return call("neg", self(-number))
        if number.p < 2**53 and number.q in (1, 2, 4, 8):
            return Code(str(number.p if number.q == 1 else number.p / number.q))
        return call("_ratio", Code(str(number.p)), Code(str(number.q)))

    def _print_Add(self, total: sp.Add) -> Code:
        return _with_sign(*self._sum(total.as_ordered_terms()))

    def _sum(self, terms: list[sp.Expr]) -> Signed:
        """The terms that vary least are summed apart, and take the minus sign if one is needed."""
        parts = [self._signed(term) for term in terms]
        for steady in (lambda term: not self._moves(term), lambda term: not term.free_symbols):
            if 0 < len(fixed := [term for term in terms if steady(term)]) < len(terms):
                parts = [*(self._signed(term) for term in terms if not steady(term)), self._sum(fixed)]
                if all(minus for minus, _ in parts):
                    return False, chain("-", [_with_sign(*parts[-1]), *(code for _, code in parts[:-1])])
                break
        if all(minus for minus, _ in parts):
            return True, chain("+", [code for _, code in parts])
        _, result = parts.pop(next(index for index, (minus, _) in enumerate(parts) if not minus))
        for minus, code in parts:
            result = call("-" if minus else "+", result, code)
        return False, result

    def _signed(self, term: sp.Expr) -> Signed:
        weight, rest = term.as_coeff_Mul(rational=True)
        if term.is_Number or not (term.is_Mul or term.is_Pow):
            return (True, self(-term)) if term.is_Number and term.is_extended_negative else (False, self(term))
        factors = rest.as_ordered_factors()
        fixed = self._quotient(weight, [factor for factor in factors if not self._moves(factor)])
        moving = self._quotient(sp.S.One, [factor for factor in factors if self._moves(factor)])
        if all(fixed) and any(moving):
            quotient = call("/", chain("*", fixed[0]), chain("*", fixed[1]))
            fixed = [self(abs(weight)) if all(arg.number for arg in quotient.args) else quotient], []
        above, below = fixed[0] + moving[0], fixed[1] + moving[1]
        top = chain("*", above or [Code("1")])
        return bool(weight < 0), call("/", top, chain("*", below)) if below else top

    def _quotient(self, weight: sp.Rational, factors: list[sp.Expr]) -> tuple[list[Code], list[Code]]:
        above, below = ([self(sp.Integer(whole))] if whole != 1 else [] for whole in (abs(weight.p), weight.q))
        for factor in sorted(factors, key=lambda factor: bool(factor.free_symbols)):
            if not factor.is_Pow:
                above.append(self(factor))
            elif factor.exp.is_Rational and factor.exp < 0:
                below.append(self._power(factor.base, -factor.exp))
            else:
                above.append(self._power(*factor.args))
        return above, below

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> Code:
        if exponent == 1:
            return self(base)
        if exponent == sp.S.Half:
            return call("sqrt", self._float(base))
        if base.is_Number and exponent.is_Number:
            return call("power", self(base), self(exponent))
        if exponent in (3, 4) and self._moves(base):  # NumPy squares quickly, and calls pow for the others
            square = self._power(base, sp.Integer(2))
            return call("*", square, self(base) if exponent == 3 else square)
        return call("**", self(base), self(exponent))

    def _print_Mul(self, product: sp.Expr) -> Code:
        return _with_sign(*self._signed(product))

    _print_Pow = _print_Mul

    def _print_polygamma(self, expr: sp.polygamma) -> Code:
        order, z = expr.args
        if order in (0, 1):
            return call("_trigamma" if order else "digamma", self(z))
        return call("polygamma", self(order), self(z))

    def _print_expint(self, expr: sp.expint) -> Code:
        order, z = expr.args
        return call("exp1", self(z)) if order == 1 else call("_expint", self(order), self(z))

    def _print_hyper(self, expr: sp.hyper) -> Code:
        return call("_hyper", *map(self, (sp.Integer(len(expr.ap)), *expr.ap, *expr.bq, expr.argument)))

    def _print_airyaiprime(self, expr: sp.Expr) -> Code:
        return call("_" + type(expr).__name__.removesuffix("prime"), self(expr.args[0]), Code("1"))

    _print_airybiprime = _print_airyaiprime

    def _print_Piecewise(self, expr: sp.Piecewise) -> Code:
        result = Code("nan")
        for value, condition in reversed(expr.args):
            result = self(value) if condition is sp.true else call("where", self(condition), self(value), result)
        return result

    def _print_MinMaxBase(self, expr: sp.Expr) -> Code:
        result, *others = map(self, sp.ordered(expr.args))
        for other in others:
            result = call("where", call("<" if isinstance(expr, sp.Min) else ">", result, other), result, other)
        return result

    def _print_Relational(self, relation: sp.Rel) -> Code:
        if isinstance(relation.lhs, sp.Mod) and (relation.lhs.args[1], relation.rel_op, relation.rhs) == (1, "==", 0):
            return call("==", whole := self(relation.lhs.args[0]), call("floor", whole))
        relation = relation if relation.lhs.free_symbols else relation.reversed
        if relation.lhs.is_Symbol and relation.rhs.is_Rational and not relation.rhs.is_Integer:
            # The float 0.1 stands for the outcome 1/10, and must pick the same branch in any precision.
            nearest = _with_sign(bool(relation.rhs < 0), Code(repr(float(abs(relation.rhs)))))
            return call(relation.rel_op, self(relation.lhs), nearest)
        return call(relation.rel_op, self(relation.lhs), self(relation.rhs))

    def _print_And(self, expr: sp.And) -> Code:
        return chain("&", [*map(self, sp.ordered(expr.args))])

    def _print_Or(self, expr: sp.Or) -> Code:
        return chain("|", [*map(self, sp.ordered(expr.args))])

    def _print_Not(self, expr: sp.Not) -> Code:
        return call("~", self(expr.args[0]))

    def _print_BooleanFunction(self, expr: sp.Basic) -> Code:
        return self(expr.to_nnf(simplify=False))


def _with_sign(minus: bool, code: Code) -> Code:
    if not minus:
        return code
    return code.args[0] if code.head == "neg" else call("neg", code)
