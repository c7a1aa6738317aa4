"""The functions of the package. Those for inference import their modules late, since most runs need none."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

from symfam.api.family import Family, published
from symfam.constructions.derived import derived, of_statistics
from symfam.engine.run import TIMEOUT, Run, guarded
from symfam.errors import InputError, Undecided
from symfam.reading import read, read_spec
from symfam.records.density import Density
from symfam.verdict import Verdict

if TYPE_CHECKING:
    from symfam.inference.variational.mean_field import MeanField


def derive(
    density: Any,
    variables: Any = None,
    parameters: Any = None,
    constants: Any = None,
    *,
    name: str | None = None,
    timeout: float | None = TIMEOUT,
) -> Family:
    """Factor a density as h(x) exp(eta . T(x) - A(eta)).

    `density` is a SymPy expression, a formula as text or a `sympy.stats` variable, and need not be normalized.
    `variables`, `parameters` and `constants` are each a symbol, a sequence of symbols, or a mapping from symbol or
    name to domain. Left out, `parameters` is every other symbol. `timeout` is in seconds.

    Raises `NotExponential`, `InvalidDensity` or `Undecided`, each with its reason.
    """
    return Family(derived(lambda: read(density, variables, parameters, constants, name=name), timeout))


def check(
    density: Any,
    variables: Any = None,
    parameters: Any = None,
    constants: Any = None,
    *,
    name: str | None = None,
    timeout: float | None = TIMEOUT,
) -> Verdict:
    """Say whether a density is an exponential family, and why. The arguments are those of `derive`."""
    return _check(lambda: read(density, variables, parameters, constants, name=name), timeout)


def load(source: str | PathLike[str], *, timeout: float | None = TIMEOUT) -> Family:
    """Derive the family of a spec file, or of a name in the catalog."""
    return Family(derived(lambda: read_spec(source), timeout))


def from_statistics(
    T: Any,
    variables: Any,
    h: Any = 1,
    constants: Any = None,
    *,
    name: str | None = None,
    timeout: float | None = TIMEOUT,
) -> Family:
    """The family h exp(theta . T - A), whose parameters theta1, theta2, ... are the natural ones."""
    statistics = list(T) if isinstance(T, Sequence) and not isinstance(T, str) else [T]
    return Family(of_statistics(statistics, variables, h, constants, name, timeout))


def product(*families: Family, shared: Iterable[str] | str = ()) -> Family:
    """The family of independent draws, one from each family.

    A name that several use gets the number of its family, as in x1 and x2. Parameters and constants that are listed
    in `shared` keep their name, and have one value for all.
    """
    from symfam.constructions.product import product

    if not families or not all(isinstance(family, Family) for family in families):
        raise InputError("product takes one or more families, as in product(first, second).")
    return Family(product([family._record for family in families], shared))


class MaximumEntropy(NamedTuple):
    """The family h exp(theta . T - A), and the parameters of the member that has the means."""

    family: Family
    parameters: dict[str, Any]


def maximum_entropy(
    means: Mapping[Any, Any], variables: Any, h: Any = 1, constants: Any = None, *, timeout: float | None = TIMEOUT
) -> MaximumEntropy:
    """The distribution whose entropy, relative to h, is greatest among those that give each statistic its mean.

    The parameters are floats, or formulas if a mean holds symbols. A ValueError says that no member has the means.
    """
    from symfam.inference.maximum_entropy import maximum_entropy

    record, parameters = maximum_entropy(means, variables, h, constants, timeout)
    return MaximumEntropy(Family(record), parameters)


def mean_field(
    joint: Any,
    latent: Any,
    observed: Any,
    constants: Any = None,
    *,
    local: Iterable[Any] | str = (),
    together: Iterable[Any] | str = (),
    timeout: float | None = TIMEOUT,
) -> MeanField:
    """Derive coordinate ascent for a joint density of latent variables and one observation, which stands for many.

    Each observation has its own copy of the latent variables and constants in `local`. Each item of `together`, such as
    "mu, L", names variables that share one factor. `NotConjugate` names a variable whose
    complete conditional is not a family with a closed form.
    """
    from symfam.inference.variational.expectation import Expectation
    from symfam.inference.variational.joint import read_joint
    from symfam.inference.variational.mean_field import MeanField

    found = guarded(
        lambda: Expectation(read_joint(joint, latent, observed, constants, local, timeout), together, timeout), timeout
    )
    return MeanField(found, published)


def derive_density(density: Density, timeout: float | None = TIMEOUT) -> Family:
    return Family(derived(lambda: density, timeout))


def check_density(density: Density, timeout: float | None = TIMEOUT) -> Verdict:
    return _check(lambda: density, timeout)


def _check(reading: Callable[[], Density], timeout: float | None) -> Verdict:
    run = Run(reading)
    try:
        return Verdict(guarded(run.checked, timeout))
    except Undecided as doubt:
        return Verdict(run.undecided(doubt))
