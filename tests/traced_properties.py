"""What must hold of the JAX or PyTorch module of any family. The NumPy module, checked elsewhere, is the reference."""

import functools
import importlib

import numpy as np
import pytest
from array_properties import Member as ArrayMember
from sweeping import draw_point

from symfam.algebra.matrix.domains import has_arrays
from symfam.identifiers import identifier

FRAMEWORKS = [pytest.param(name, marks=pytest.mark.needs(name)) for name in ("jax", "torch")]


class Framework:
    """The same few calls for both."""

    def __init__(self, name):
        self.name, self.library = name, importlib.import_module(name)
        if name == "jax":
            self.library.config.update("jax_enable_x64", True)
        else:
            self.library.set_num_threads(1)
        self.func = self.library if name == "jax" else self.library.func
        self.xp = importlib.import_module("jax.numpy" if name == "jax" else "torch")
        self.grad, self.hessian, self.vmap, self.jacobian = (
            getattr(self.func, each) for each in ("grad", "hessian", "vmap", "jacrev")
        )

    def array(self, value, single=False):
        if isinstance(value, dict):
            return {key: self.array(each, single) for key, each in value.items()}
        value = np.array(value)
        kinds = (np.float64, np.float32, np.complex128, np.complex64)
        return self.xp.asarray(value.astype(kinds[single + 2 * np.iscomplexobj(value)]))

    def run(self, function, *arguments):
        """The result in NumPy. JAX is slow step by step, so it compiles."""
        return self.numpy((self.library.jit(function) if self.name == "jax" else function)(*arguments))

    def numpy(self, value):
        if isinstance(value, dict):
            return {key: self.numpy(each) for key, each in value.items()}
        if isinstance(value, tuple | list):
            return tuple(map(self.numpy, value))
        return np.asarray(value if self.name == "jax" else value.detach().resolve_conj().resolve_neg())


class Case:
    """Two members, with draws from the first. Among scalars, every parameter is a number that float32 holds."""

    def __init__(self, family, seed=0, decades=1):
        self.family, self.reference = family, family.numeric()
        density, rng = family.moments.derivation.factorization.density, np.random.default_rng(seed)
        if has_arrays(density.space):
            member = ArrayMember(family, draws=5)
            self.theta, self.other, known = member.theta, member.other, member.c
        else:
            space = family.moments.derivation.parameters
            constants = draw_point(density.constants, rng, 1)
            first, second = (draw_point(space, rng, decades, constants) for _ in range(2))
            self.theta, self.other, known = (
                {identifier(s.name): float(np.float32(at[s])) for s in symbols}
                for at, symbols in ((first, space.symbols), (second, space.symbols), (first, density.constants.symbols))
            )
        sizes = {s.name for s in density.constants.symbols if any(s in d.free_symbols for d in _shapes(density))}
        self.sizes = {name: int(value) for name, value in known.items() if name in sizes}
        self.c = {name: value for name, value in known.items() if name not in sizes}
        self.known = self.c | self.sizes
        self.eta = self.reference.to_natural(**self.theta, **self.known)
        self.x = self.reference._variables(*_as_tuple(self.reference.sample(**self.theta, **self.known, size=5, rng=1)))


def _shapes(density):
    return [
        length
        for _, domain in density.space.entries
        for length in getattr(domain, "shape", ())
        if hasattr(length, "free_symbols")
    ]


def _as_tuple(value):
    return value if isinstance(value, tuple) else (value,)


def assert_agrees(found, expected, single, floor=0.0, what=""):
    """To eight digits, or three in float32, of the largest entry."""
    if isinstance(expected, dict):
        found, expected = tuple(found[key] for key in expected), tuple(expected.values())
    for ours, theirs in zip(_as_tuple(found), _as_tuple(expected), strict=True):
        assert ours.shape == np.shape(theirs), what
        assert ours.dtype == bool or np.finfo(ours.dtype).bits == (32 if single else 64), what
        if np.all(np.isfinite(theirs)):
            scale = max(np.abs(theirs * 1.0).max(), floor)
            assert np.abs(ours * 1.0 - theirs).max() <= (1e-3 if single else 1e-8) * scale, (what, ours, theirs)
        else:
            assert not np.isfinite(ours).all(), (what, ours, theirs)


def _calls(module, x, theta, other, eta, eta_q, mu, c):
    """By name, each call and the size below which its error counts as absolute."""
    return {
        "logpdf": (lambda: module.logpdf(*x, **theta, **c), 1),
        "log_kernel": (lambda: module.log_kernel(*x, **theta, **c), 1),
        "logpdf_natural": (lambda: module.logpdf_natural(*x, eta, **c), 1),
        "sufficient_statistics": (lambda: module.sufficient_statistics(*x, **c), 1),
        "log_base_measure": (lambda: module.log_base_measure(*x, **c), 1),
        **{
            name: (functools.partial(getattr(module, name), **theta, **c), floor)
            for name, floor in zip(
                ("mean", "variance", "entropy", "fisher", "to_natural", "skewness", "kurtosis"),
                (1e-3, 0, 1, 0, 1e-3, 1, 3),
                strict=True,
            )
            if hasattr(module, name)
        },
        "kl": (lambda: module.kl(theta, other, **c), 1),
        "cross_entropy": (lambda: module.cross_entropy(theta, other, **c), 1),
        "renyi": (lambda: module.renyi(theta, other, 0.25, **c), 1),
        "kl_natural": (lambda: module.kl_natural(eta, eta_q, **c), 1),
        "in_natural_space": (lambda: module.in_natural_space(eta, **c), 0),
        "log_partition": (lambda: module.log_partition(eta, **c), 1),
        "mean_T": (lambda: module.mean_T(eta, **c), 1e-3),
        "cov_T": (lambda: module.cov_T(eta, **c), 0),
        "from_natural": (lambda: module.from_natural(eta, **c), 1e-3),
        "from_mean": (lambda: module.from_mean(mu, **c), 1),
        "natural_gradient": (lambda: module.natural_gradient(*x, eta, **c), 1),
    }


# Their error is that of their arguments times the condition number of Cov[T].
_ILL_CONDITIONED = ("from_mean", "natural_gradient")


def values_agree(case, framework, single=False, only=None):
    module, reference = case.family.numeric(framework.name), case.reference
    eta_q, mu = reference.to_natural(**case.other, **case.known), reference.mean_T(case.eta, **case.known)
    given = (case.theta, case.other, case.eta, eta_q, mu)
    x = [
        each.astype(np.float32).astype(float) if single and each.ndim == 1 and each.dtype == float else each
        for each in case.x
    ]
    arrays = (
        [framework.array(each, single) for each in x],
        *(framework.array(each, single) for each in (*given, case.c)),
    )
    for name, (call, floor) in _calls(reference, x, *given, case.known).items():
        if (only and name not in only) or (single and name in _ILL_CONDITIONED):
            continue
        try:
            expected = call()
        except ValueError:
            continue
        found = framework.run(lambda *at, name=name: _calls(module, *at[:-1], at[-1] | case.sizes)[name][0](), *arrays)
        if name == "natural_gradient" and np.linalg.cond(reference.cov_T(case.eta, **case.known)) > 1e8:
            floor = 10 * np.abs(expected).max()  # The rounding of Cov[T] alone costs the eighth digit.
        assert_agrees(found, expected, single, floor, name)


def the_derivatives_of_A_are_the_cumulants(case, framework, single=False):
    module, eta, c = (
        case.family.numeric(framework.name),
        framework.array(case.eta, single),
        framework.array(case.c, single),
    )

    def A(eta):
        return module.log_partition(eta, **c, **case.sizes)

    slope, curvature = framework.run(lambda eta: (framework.grad(A)(eta), framework.hessian(A)(eta)), eta)
    assert_agrees(slope, case.reference.mean_T(case.eta, **case.known), single, 1e-3, "gradient")
    curvature = curvature.astype(slope.dtype)  # PyTorch widens the tangent of a single number.
    assert_agrees(curvature, case.reference.cov_T(case.eta, **case.known), single, 0, "Hessian")


def draws_have_the_right_statistics(case, framework, single=False, count=20_000):
    module, reference = case.family.numeric(framework.name), case.reference
    theta = framework.array(case.theta | case.c, single)
    x = _as_tuple(framework.run(lambda theta: module.sample(**theta, **case.sizes, size=count, rng=3), theta))
    if single:  # Rounding may put a draw on an end of the support, or beside a simplex.
        assert all(np.isfinite(each).all() and np.finfo(each.dtype).bits == 32 for each in x)
        return
    T = reference.sufficient_statistics(*x, **case.known)
    mean, variance = reference.mean_T(case.eta, **case.known), np.diagonal(reference.cov_T(case.eta, **case.known))
    assert np.all(np.abs(T.mean(0) - mean) <= 4.5 * np.sqrt(variance / count) + 1e-12), (T.mean(0), mean)


def parameters_map_to_real_vectors_and_back(case, framework, single=False):
    module, c = case.family.numeric(framework.name), framework.array(case.c, single) | case.sizes
    u = module.to_unconstrained(**framework.array(case.theta, single), **c)
    assert_agrees(framework.numpy(module.from_unconstrained(u, **c)), case.theta, single, 1e-3)
    anywhere = framework.array(np.random.default_rng(0).normal(size=(4, u.shape[-1])), single)
    members = module.from_unconstrained(anywhere, **c)
    assert np.isfinite(framework.numpy(module.to_natural(**members, **c))).all()
    assert_agrees(framework.numpy(module.to_unconstrained(**members, **c)), framework.numpy(anywhere), single)


PROPERTIES = (
    values_agree,
    the_derivatives_of_A_are_the_cumulants,
    draws_have_the_right_statistics,
    parameters_map_to_real_vectors_and_back,
)

OTHERS = {
    "quartic": ("exp(a*x**2 + b*x - c*x**4)", "x in R", ["a in R", "b in R", "c > 0"]),
    "tilted unit interval": ("exp(t*x)", "x in (0, 1)", "t in R"),
    "tilted unit cube": ("exp(sum(t*x))", "x in (0, 1)^d", "t in R^d"),
    "discrete normal": ("exp(-(k - m)**2/(2*s**2))", "k in Z", ["m in R", "s > 0"]),
    "far bump": ("exp(-a*x) * (1 + 1000*exp(-100*(x - 7)**2))", "x > 0", "a > 0"),
    "kink": ("exp(a*x - b*Abs(x - 1)**3)", "x in R", ["a in R", "b > 0"]),
    "Bessel weight": ("exp(-a*x) * besselk(1, sqrt(1 + x**2))", "x > 0", "a > 0"),
    "two counts": (
        "a**j * b**k * c**(j*k) / (factorial(j) * factorial(k))",
        ["j in 0..oo", "k in 0..oo"],
        ["a > 0", "b > 0", "c in (0, 1)"],
    ),
    "sum below one": ("a**j * b**k * binomial(j + k, j)", ["j in 0..oo", "k in 0..oo"], ["a > 0", "b > 0"]),
}
