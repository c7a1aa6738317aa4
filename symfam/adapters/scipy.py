"""A family as a `scipy.stats.rv_continuous` or `rv_discrete`, whose methods are those of its generated module."""

import inspect
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import stats
from scipy.stats._distn_infrastructure import _ShapeInfo

from symfam.algebra.domains import Domain, Finite, Reals
from symfam.codegen import expectation_module, load_module
from symfam.engine.run import limited
from symfam.errors import InputError
from symfam.identifiers import identifier
from symfam.runtime.sample.sampling import _as_counts

# SciPy's methods have arguments of these names beside the shapes.
_SCIPY_NAMES = {"self", "x", "k", "q", "loc", "scale", "size", "moments", "order", "confidence", "random_state"}
# A caller's function of a count need not be smooth, so it is summed term by term out to this tail, or over so many.
_FAINT_TAIL = 1e-15
_MOST_TERMS = 2**20
# A moment below this may have lost digits to underflow.
_LEAST_MOMENT = 1e-300


def to_scipy(family: Any) -> Any:
    """Call the result with the parameters and constants, by keyword or position, to freeze it."""
    module = family.numeric()
    if not hasattr(module, "_MARGINAL"):
        raise InputError("SciPy's distributions have one real variable. Use `numeric()` for this family.")
    derivation = family.moments.derivation
    density = derivation.factorization.density
    ((variable, support),) = derivation.factorization.support.entries
    if isinstance(support, Finite) and not all(value.is_integer for value in support.values):
        raise InputError(f"SciPy's discrete distributions are on the integers, and {variable} has other values.")
    space = density.with_limits(derivation.parameters) + density.constants
    ranges = [_range(space[symbol]) for symbol in (*density.parameters.symbols, *density.constants.symbols)]
    kind = _Discrete if support.discrete else _Continuous
    integrals = limited(lambda: expectation_module(family.moments), family.timeout)
    return kind(source=module.__source__, integrals=integrals, ranges=ranges, name=identifier(density.name or "family"))


def _range(domain: Domain) -> tuple[bool, tuple[float, float], tuple[bool, bool]]:
    """Whether it holds integers, its ends, and whether they belong to it. An end that names a symbol is left open."""
    if isinstance(domain, Finite):
        known = (
            [float(value) for value in domain.values] if all(v.is_number for v in domain.values) else [-np.inf, np.inf]
        )
        return all(value.is_integer for value in domain.values), (min(known), max(known)), (True, True)
    lower, upper = (
        float(end) if end.is_number else far for end, far in zip(domain.bounds, (-np.inf, np.inf), strict=True)
    )
    closed = (not domain.lower_open, not domain.upper_open) if isinstance(domain, Reals) else (True, True)
    return domain.discrete, (lower, upper), (closed[0] and lower > -np.inf, closed[1] and upper < np.inf)


class _Generated:
    """What both kinds share. The modules are kept as source, so that the distribution pickles."""

    def __new__(cls, *_: Any, **__: Any) -> Any:
        return object.__new__(cls)

    def __init__(self, source: str, integrals: str, ranges: list[Any], **settings: Any) -> None:
        self.source, self.integrals, self.ranges = source, integrals, ranges
        self.names = list(inspect.signature(self.module.mean).parameters)
        self.shape_names = [identifier(name, _SCIPY_NAMES | set(self.names) - {name}) for name in self.names]
        super().__init__(**settings | {"shapes": ", ".join(self.shape_names)})

    @property
    def module(self) -> Any:
        return load_module(self.source)

    def _updated_ctor_param(self) -> dict[str, Any]:
        own = {"source": self.source, "integrals": self.integrals, "ranges": self.ranges}
        return super()._updated_ctor_param() | own  # type: ignore[misc]

    def freeze(self, *args: Any, **keywords: Any) -> Any:
        """The member with these parameters. `loc` and `scale` are SciPy's, unless the family has such parameters."""
        keywords = {identifier(key): value for key, value in keywords.items()}
        scipy_own = {key: keywords.pop(key) for key in ("loc", "scale") if key in keywords and key not in self.names}
        theta = inspect.signature(self.module.mean).bind(*args[: len(self.names)], **keywords).args
        self.module._parameters(*theta)
        return super().freeze(*theta, *args[len(theta) :], **scipy_own)  # type: ignore[misc]

    def _shape_info(self) -> list[Any]:
        return [_ShapeInfo(name, *given) for name, given in zip(self.shape_names, self.ranges, strict=True)]

    def theta(self, given: tuple[Any, ...], named: dict[str, Any]) -> list[Any]:
        """The shapes in order. SciPy passes them by position, but `make_distribution` by keyword."""
        return [*map(np.float64, (*given, *(named[name] for name in self.shape_names[len(given) :])))]

    def member(self, given: tuple[Any, ...], named: dict[str, Any]) -> Any:
        return self.module._parameters(*map(_collapsed, self.theta(given, named)))

    def _argcheck(self, *given: Any, **named: Any) -> Any:
        theta = self.theta(given, named)
        with np.errstate(all="ignore"):
            return self.module._in_parameter_space(*theta) & np.isfinite(np.broadcast_arrays(*theta)).all(axis=0)

    def _get_support(self, *given: Any, **named: Any) -> Any:
        return self.module._ends(*self.theta(given, named))

    def _log_density(self, x: Any, /, *given: Any, **named: Any) -> Any:
        return self.module.logpdf(x, *self.member(given, named))

    def _density(self, x: Any, /, *given: Any, **named: Any) -> Any:
        return self.module.pdf(x, *self.member(given, named))

    def _cdf(self, x: Any, /, *given: Any, **named: Any) -> Any:
        return self.module.cdf(x, *self.member(given, named))

    def _sf(self, x: Any, /, *given: Any, **named: Any) -> Any:
        return self.module.sf(x, *self.member(given, named))

    def _logcdf(self, x: Any, /, *given: Any, **named: Any) -> Any:
        return self.module.logcdf(x, *self.member(given, named))

    def _logsf(self, x: Any, /, *given: Any, **named: Any) -> Any:
        return self.module.logsf(x, *self.member(given, named))

    def _ppf(self, q: Any, /, *given: Any, **named: Any) -> Any:
        return self.module._MARGINAL.quantile(np.float64(q), False, self.member(given, named))

    def _isf(self, q: Any, /, *given: Any, **named: Any) -> Any:
        return self.module._MARGINAL.quantile(np.float64(q), True, self.member(given, named))

    def interval(self, confidence: Any, *args: Any, **keywords: Any) -> Any:
        """Each end from its own tail. SciPy would round (1 + confidence) / 2."""
        tail = (1 - np.asarray(confidence)) / 2
        if np.any((tail < 0) | (tail > 0.5)):
            raise ValueError(f"The confidence must be in [0, 1]; got {confidence}.")
        return self.ppf(tail, *args, **keywords), self.isf(tail, *args, **keywords)  # type: ignore[attr-defined]

    def _stats(self, *given: Any, moments: str = "mv", **named: Any) -> tuple[Any, ...]:
        module, theta = self.module, self.theta(given, named)
        functions = {"m": module.mean, "v": module.variance, "s": module.skewness, "k": module.kurtosis}
        return tuple(function(*theta) if letter in moments + "mv" else None for letter, function in functions.items())

    def moment(self, order: Any, *args: Any, **keywords: Any) -> Any:
        """The mean of a power. SciPy would put it together from central moments, whose terms may cancel."""
        if not (order >= 0 and order % 1 == 0):
            raise ValueError(f"The order of a moment must be a whole number, and not negative; got {order}.")
        theta, loc, scale = self._parse_args(*args, **keywords)  # type: ignore[attr-defined]
        if order in (1, 2):
            mean, variance = self.stats(*args, **keywords)  # type: ignore[attr-defined]
            return mean if order == 1 else variance + mean**2

        def of_member(loc: float, scale: float, *theta: Any) -> Any:
            def in_units(unit: float) -> Any:
                return self.mean_between(lambda x: (x / unit) ** order, theta, loc, scale, None, None, False)

            with suppress(ArithmeticError):
                if not np.isinf(found := in_units(1)):
                    return found
            # The power may have overflowed where its mean does not, so it is taken in units of where that lies.
            member = self.member(theta, {})
            for nats in np.geomspace(min(order, 700), 700, 5):
                unit = max(abs(loc + scale * end(np.exp(-nats), *member)) for end in (self._ppf, self._isf))
                one_signed = order % 2 == 0 or loc + scale * self._get_support(*theta)[0] >= 0
                if one_signed and np.exp(order * np.log(unit) - nats) == np.inf:  # by Markov's inequality
                    return np.inf
                with suppress(ArithmeticError):
                    if 1 < unit < np.inf and abs(mean := in_units(unit)) > _LEAST_MOMENT:
                        return np.sign(mean) * np.exp(np.log(abs(mean)) + order * np.log(unit))
            return in_units(1)

        with np.errstate(all="ignore"):
            return np.vectorize(of_member, [float])(loc, scale, *theta)[()]

    def std(self, *args: Any, **keywords: Any) -> Any:
        """Where the variance is beyond the floats, its root may not be. It is then found in units of the quartiles."""
        theta, _, scale = self._parse_args(*args, **keywords)  # type: ignore[attr-defined]

        def of_member(variance: float, *theta: Any) -> Any:
            if variance == np.inf or variance < _LEAST_MOMENT:
                mean, unit = self.module.mean(*theta), self._isf(0.25, *theta) - self._ppf(0.25, *theta)
                if np.isfinite(mean) and 0 < unit < np.inf:
                    square = self.mean_between(lambda x: ((x - mean) / unit) ** 2, theta, 0, 1, None, None, False)
                    return unit * np.sqrt(square)
            return np.sqrt(variance)

        with np.errstate(all="ignore"):
            found = np.vectorize(of_member, [float])(self.var(*theta), *theta)  # type: ignore[attr-defined]
            return np.where(np.greater(scale, 0), found * scale, np.nan)[()]

    def _munp(self, order: Any, /, *given: Any, **named: Any) -> Any:
        return self.moment(order, *self.theta(given, named))

    def mean_between(
        self, function: Any, args: Any, loc: float, scale: float, lb: Any, ub: Any, conditional: bool
    ) -> Any:
        """By the module's own quadrature, which finds the mass wherever it is. The bounds are included."""
        if not (np.all(self._argcheck(*args)) and scale > 0):
            return np.nan
        integrals, theta = load_module(self.integrals), [*map(np.float64, args)]
        low, high = (-np.inf if lb is None else (lb - loc) / scale), (np.inf if ub is None else (ub - loc) / scale)
        if isinstance(self, stats.rv_discrete):
            low, high = np.ceil(low), np.floor(high)
        return integrals.expectation(lambda x: _values(function, loc + scale * x), theta, low, high, conditional)

    def _entropy(self, *given: Any, **named: Any) -> Any:
        return self.module.entropy(*self.theta(given, named))

    def _rvs(self, *given: Any, size: Any = None, random_state: Any = None, **named: Any) -> Any:
        legacy = isinstance(random_state, np.random.RandomState)
        rng = random_state.randint(2**32, size=4, dtype=np.uint64) if legacy else random_state
        return self.module._variables(self.module._sample(self.module._draws, self.member(given, named), size, rng))[0]


def _values(function: Any, x: np.ndarray) -> Any:
    """The caller's function may take only one number at a time, and may fail far out, where the scan also looks."""

    def at_one(point: float) -> float:
        try:
            return function(point)
        except ArithmeticError:
            return np.inf

    if function is None:
        return x
    try:
        return np.broadcast_to(function(x), x.shape)
    except (TypeError, ValueError):
        return np.vectorize(at_one, [float])(x)


def _collapsed(value: Any) -> Any:
    """SciPy repeats a parameter for every point. One value lets the module do its work on it once."""
    value = np.asarray(value)
    return value.flat[0] if value.size and (value == value.flat[0]).all() else value


class _Continuous(_Generated, stats.rv_continuous):
    _logpdf, _pdf = _Generated._log_density, _Generated._density

    def expect(
        self,
        func: Any = None,
        args: Any = (),
        loc: float = 0,
        scale: float = 1,
        lb: Any = None,
        ub: Any = None,
        conditional: bool = False,
        **_: Any,
    ) -> Any:
        return self.mean_between(func, args, loc, scale, lb, ub, conditional)


class _Discrete(_Generated, stats.rv_discrete):
    _logpmf, _pmf = _Generated._log_density, _Generated._density

    def expect(
        self,
        func: Any = None,
        args: Any = (),
        loc: float = 0,
        lb: Any = None,
        ub: Any = None,
        conditional: bool = False,
        **_: Any,
    ) -> Any:
        if func is not None and np.all(self._argcheck(*args)):
            func = self.leveled(func, args, loc, -np.inf if lb is None else lb, np.inf if ub is None else ub)
        return self.mean_between(func, args, loc, 1, lb, ub, conditional)

    @np.errstate(all="ignore")
    def leveled(self, function: Any, args: Any, loc: float, lb: float, ub: float) -> Any:
        """A function with the same mean that is constant on the likely counts, of which quadrature reads only some."""
        low, middle = self._ppf([_FAINT_TAIL, 0.5], *args)
        low, high = max(low, np.ceil(lb - loc)), min(self._isf(_FAINT_TAIL, *args), np.floor(ub - loc))
        low = max(low, min(middle - _MOST_TERMS // 2, high - _MOST_TERMS))
        high = min(high, low + _MOST_TERMS)
        if not -(2**52) < low <= high < 2**52:
            return function
        counts = np.arange(low, high + 1)
        masses = self._density(counts, *args)
        counts, masses = counts[masses > 0], masses[masses > 0]
        if not np.isfinite(level := masses @ _values(function, loc + counts) / masses.sum()):
            return function
        return lambda x: np.where((x >= loc + low) & (x <= loc + high), level, _values(function, x))

    def rvs(self, *args: Any, **keywords: Any) -> Any:
        """As SciPy's, but counts that are too large for int64 stay floats."""
        return _as_counts(stats.rv_continuous.rvs(self, *args, **keywords))[()]
