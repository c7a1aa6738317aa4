"""A family as a `scipy.stats.rv_continuous` or `rv_discrete`, whose methods are those of its generated module."""

import inspect
from typing import Any

import numpy as np
from scipy import stats
from scipy.stats._distn_infrastructure import _ShapeInfo

from symfam.algebra.domains import Domain, Finite, Reals
from symfam.codegen import load_module
from symfam.errors import InputError
from symfam.identifiers import identifier

# SciPy's methods have arguments of these names beside the shapes.
_SCIPY_NAMES = {"self", "x", "k", "q", "loc", "scale", "size", "moments", "order", "confidence", "random_state"}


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
    space = derivation.parameters + density.constants
    ranges = [_range(space[symbol]) for symbol in (*density.parameters.symbols, *density.constants.symbols)]
    kind = _Discrete if support.discrete else _Continuous
    return kind(source=module.__source__, ranges=ranges, name=identifier(density.name or "family"))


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
    """What both kinds share. The module is kept as source, so that the distribution pickles."""

    def __new__(cls, *_: Any, **__: Any) -> Any:
        return object.__new__(cls)

    def __init__(self, source: str, ranges: list[Any], **settings: Any) -> None:
        self.source, self.ranges = source, ranges
        self.names = list(inspect.signature(self.module.mean).parameters)
        self.shape_names = [identifier(name, _SCIPY_NAMES | set(self.names) - {name}) for name in self.names]
        super().__init__(**settings | {"shapes": ", ".join(self.shape_names)})

    @property
    def module(self) -> Any:
        return load_module(self.source)

    def _updated_ctor_param(self) -> dict[str, Any]:
        return super()._updated_ctor_param() | {"source": self.source, "ranges": self.ranges}  # type: ignore[misc]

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

    def _ppf(self, q: Any, /, *given: Any, **named: Any) -> Any:
        return self.module._MARGINAL.quantile(np.float64(q), False, self.member(given, named))

    def _isf(self, q: Any, /, *given: Any, **named: Any) -> Any:
        return self.module._MARGINAL.quantile(np.float64(q), True, self.member(given, named))

    def _stats(self, *given: Any, **named: Any) -> tuple[Any, ...]:
        theta = self.theta(given, named)
        return self.module.mean(*theta), self.module.variance(*theta), None, None

    def _entropy(self, *given: Any, **named: Any) -> Any:
        return self.module.entropy(*self.theta(given, named))

    def _rvs(self, *given: Any, size: Any = None, random_state: Any = None, **named: Any) -> Any:
        legacy = isinstance(random_state, np.random.RandomState)
        rng = random_state.randint(2**32, size=4, dtype=np.uint64) if legacy else random_state
        return self.module._variables(self.module._sample(self.module._draws, self.member(given, named), size, rng))[0]


def _collapsed(value: Any) -> Any:
    """SciPy repeats a parameter for every point. One value lets the module do its work on it once."""
    value = np.asarray(value)
    return value.flat[0] if value.size and (value == value.flat[0]).all() else value


class _Continuous(_Generated, stats.rv_continuous):
    _logpdf, _pdf = _Generated._log_density, _Generated._density


class _Discrete(_Generated, stats.rv_discrete):
    _logpmf, _pmf = _Generated._log_density, _Generated._density
