"""Arrays going in, as text and from SymPy, and coming out as expressions that evaluate."""

import pickle

import numpy as np
import pytest
import sympy as sp

import symfam
from symfam.algebra.matrix.calculus import gradient
from symfam.algebra.matrix.expansion import simplified
from symfam.algebra.matrix.numeric import evaluate
from symfam.reading import read

R, PD = "(-oo, oo)^d", "positive_definite(d)"
d = sp.Symbol("d", integer=True, positive=True)
i, j = sp.symbols("i j", integer=True)
RNG = np.random.default_rng(0)
VALUES = {
    "x": RNG.uniform(1, 2, 3),
    "y": RNG.normal(size=3),
    "A": RNG.normal(size=(3, 3)),
    "B": RNG.normal(size=(2, 3)),
}
NUMPY = {"inv": np.linalg.inv, "det": np.linalg.det, "d": 3, **VALUES}
FORMULAS = [
    "x @ A @ y - (x - y) @ A.T @ (y - x)/2",
    "sum((B @ x)**2) * trace(A @ inv(A + 3*eye(d)))",
    "sum(B * x) + sum(exp(B.T @ B) @ y) + prod(x)",
    "cumsum(x) @ (x*y) + sum(x[1:] * y[:-1]) + x[0] * x[-1]",
    "sum(sum(B, axis=0) * log(x)) + sum(sum(B*B, axis=1)**3)",
    "det(diag(x) + outer(y, y)) + diag(A) @ x + sum(outer(x, y) * A)",
    "sum(x * (A @ x)**2) + (x @ y)**2 + trace(A @ diag(x) @ A.T)",
]


def stated(formula):
    density = read(formula, {"x": "(0, oo)^d"}, {"y": R, "A": "(-oo, oo)^(d, d)", "B": "(-oo, oo)^(2, d)"})
    symbols = {symbol.name: symbol for symbol in density.space.symbols}
    return (
        density.expression,
        symbols,
        {
            s: np.reshape(v := NUMPY[name], (np.size(v) if np.ndim(v) < 2 else len(v), -1))
            for name, s in symbols.items()
        },
    )


@pytest.mark.parametrize("formula", FORMULAS)
def test_text_reads_as_numpy_would_and_expansion_keeps_the_value(formula):
    expression, _, point = stated(formula)
    expected = eval(formula, vars(np) | NUMPY)
    assert evaluate(expression, point).item() == pytest.approx(expected)
    assert evaluate(simplified(expression), point).item() == pytest.approx(expected)


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_gradient_is_the_limit_of_differences(formula):
    expression, symbols, point = stated(formula)
    for name in VALUES:
        symbol = symbols[name]
        step = 1e-6 * RNG.normal(size=point[symbol].shape)
        ahead, behind = (evaluate(expression, point | {symbol: point[symbol] + side * step}) for side in (1, -1))
        slope = np.sum(evaluate(gradient(expression, symbol), point) * step)
        assert slope == pytest.approx((ahead - behind).item() / 2, rel=1e-5, abs=1e-12)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("exp(-x**2*y)", "is an array of shape"),
        ("x @ B", "Cannot multiply"),
        ("sum(B.T * x)", "Cannot combine"),
        ("det(B)", "square matrix"),
        ("sum(x, axis=1)", "no axis 1"),
        ("x[d]", "subscript"),
        ("sum(2)", "takes an array"),
    ],
)
def test_a_shape_that_does_not_fit_is_named(formula, message):
    with pytest.raises(symfam.InputError, match=message):
        stated(formula)


@pytest.mark.parametrize("size", [d, 2])
@pytest.mark.parametrize("number", [lambda form: form[0, 0], sp.Trace])
def test_matrix_symbols(size, number):
    x, mu, S = sp.MatrixSymbol("x", size, 1), sp.MatrixSymbol("mu", size, 1), sp.MatrixSymbol("S", size, size)
    density = sp.exp(-number((x - mu).T * S.I * (x - mu)) / 2) / sp.sqrt((2 * sp.pi) ** size * sp.Determinant(S))
    family = symfam.derive(density, {x: sp.S.Reals}, {mu: sp.S.Reals, S: f"positive_definite({size})"})
    assert (family.variables, family.parameters, family.normalized) == ((x,), (mu, S), True)
    assert sp.expand(family.order - size * (size + 3) / sp.S(2)) == 0


@pytest.mark.parametrize("ends", [(0, d - 1), (1, d)])
def test_indexed_bases(ends):
    x, a, L = sp.IndexedBase("x", positive=True), sp.IndexedBase("a", positive=True), sp.IndexedBase("L")
    density = sp.gamma(sp.Sum(a[i], (i, *ends))) * sp.Product(x[i] ** (a[i] - 1) / sp.gamma(a[i]), (i, *ends))
    family = symfam.derive(density, {x: "simplex(d)"})
    assert (family.order, family.normalized, family.constants, str(family.T)) == (d, True, (d,), "(log(x),)")
    y = sp.IndexedBase("y", real=True)
    quadratic = symfam.check(sp.exp(-sp.Sum(y[i] * L[i, j] * y[j], (i, *ends), (j, *ends))), y, {L: PD})
    assert quadratic.order == d * (d + 1) / 2


def test_results_evaluate_under_subs(catalog_family):
    family = catalog_family("multivariate-normal")
    mean, covariance = sp.Matrix([1, 2]), sp.Matrix([[2, 1], [1, 3]])
    theta = dict(zip(family.parameters, (mean, covariance), strict=True))
    eta = {symbol: value.subs(theta) for symbol, value in zip(family.natural, family.eta, strict=True)}
    assert list(eta.values()) == [covariance.inv() * mean, -covariance.inv() / 2]
    assert [block.subs(eta) for block in family.mean_T] == [mean, covariance + mean * mean.T]
    assert family.cov_T[0][0].subs(eta) == covariance
    assert family.A.subs(eta).evalf() == pytest.approx(float((mean.T * covariance.inv() * mean)[0] + sp.log(5)) / 2)
    assert family.natural_space.subs(eta) is sp.true
    assert family.natural_space.subs(family.natural[1], covariance) is sp.false
    assert family.in_parameters(family.mean_T)[0] == family.parameters[0]
    divergence = family.kl({"mu": [1, 2], "Sigma": 2 * covariance}).subs(theta).subs(family.constants[0], 2)
    assert float(divergence) == pytest.approx(np.log(2) - 0.5)
    assert pickle.loads(pickle.dumps(family.A)) == pickle.loads(pickle.dumps(family)).A


def test_cumulants_of_a_scalar_block(catalog_family):
    family = catalog_family("wishart")
    nu, size = family.parameters[0], family.constants[0]
    third = family.in_parameters(family.cumulant(1, 1, 1)).subs({nu: 5, size: 2}).evalf()
    assert third == pytest.approx(float(sp.polygamma(2, sp.Rational(5, 2)) + sp.polygamma(2, 2)))
    at = {family.natural[0]: -sp.eye(2), family.natural[1]: 1, size: 2}
    mean, variance = (family.cumulant(*[1] * k).subs(at).evalf() for k in (1, 2))
    assert family.moment(1, 1).subs(at).evalf() == pytest.approx(float(variance + mean**2))


@pytest.mark.parametrize("first", [0, 1])
def test_an_index_may_stand_outside_a_subscript(first):
    n, i = sp.Symbol("n", integer=True, positive=True), sp.Symbol("i", integer=True)
    y, slope = sp.IndexedBase("y", real=True), sp.Symbol("slope", real=True)
    density = sp.Product(sp.exp(-((y[i] - slope * i) ** 2) / 2) / sp.sqrt(2 * sp.pi), (i, first, n - 1 + first))
    family = symfam.derive(density, y)
    assert (family.order, family.normalized) == (1, True)
    assert family.numeric().mean(2, n=3).tolist() == [2 * (k + first) for k in range(3)]


def some_natural(family):
    """A point of the natural space at d = 2, by symbol."""
    blocks = {1: sp.Matrix([1, 3]) / 2, 2: -sp.Matrix([[2, 1], [1, 3]])}
    point = {eta: blocks[1 + (eta.shape[1] != 1)] if eta.is_Matrix else sp.S(3) for eta in family.natural}
    return point | {family.constants[0]: 2}


def floats(value):
    return np.array(value.evalf(), float)


@pytest.mark.parametrize("name", ["dirichlet", "multivariate-normal", "wishart", "von-mises-fisher"])
def test_sympy_differentiates_and_lambdifies_array_expressions(catalog_family, name):
    family = catalog_family(name)
    point = some_natural(family)
    values = [floats(sp.S(value)) for value in point.values()]
    for eta, mean in zip(family.natural, family.mean_T, strict=True):
        expected = floats(mean.subs(point))
        assert floats(sp.diff(family.A, eta).subs(point).doit()) == pytest.approx(expected)
        assert floats(sp.diff(3 * family.A + 1, eta).subs(point).doit()) == pytest.approx(3 * expected)
        assert sp.lambdify([*point], mean)(*values) == pytest.approx(expected)
    assert sp.lambdify([*point], family.A)(*values) == pytest.approx(floats(family.A.subs(point)))
    assert sp.lambdify([*point], family.natural_space)(*values)


def test_an_array_is_differentiated_by_a_scalar_and_not_by_an_array(catalog_family):
    family = catalog_family("wishart")
    (matrix, scalar), point = family.natural, some_natural(family)
    assert sp.diff(family.mean_T[0], scalar).subs(point) == -point[matrix].inv()
    for by in (matrix, matrix[0, 0]):
        with pytest.raises(symfam.InputError, match="No rule differentiates"):
            sp.diff(family.mean_T[0], by)


@pytest.mark.parametrize(
    ("density", "support"),
    [
        ("exp(a*sum(x > 0) + b*sum(x < 0) - x@x/2)", "x in R^d"),
        ("exp(a*sum(x > 0) + b*sum(x >= 0) - x@x/2)", "x in R^d"),
        ("exp(a*sum(x[1:] > x[:-1]) + b*sum(x[1:] < x[:-1]))", "x in (0, 1)^d"),
    ],
)
def test_statistics_that_differ_only_at_ties_are_not_called_independent(density, support):
    assert symfam.check(density, support, ["a in R", "b in R"]).order != 2


def test_ties_count_where_they_have_mass():
    density = "exp(a*sum(x[1:] > x[:-1]) + b*sum(x[1:] < x[:-1]))"
    assert symfam.check(density, "x in (0..3)^d", ["a in R", "b in R"]).order == 2
