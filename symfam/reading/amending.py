"""A spec with some of its declarations changed."""

from collections.abc import Mapping, Sequence
from typing import Any

from symfam.errors import InputError
from symfam.identifiers import identifier
from symfam.reading.declarations import Declaration, Role, declare
from symfam.suggestions import did_you_mean

ROLES: dict[str, Role] = {"variables": "variable", "parameters": "parameter", "constants": "constant"}


def _declared(spec: Mapping[str, Any]) -> dict[str, Declaration]:
    return {d.name: d for key, role in ROLES.items() for d in declare(spec.get(key), role)}


def amended(spec: dict[str, Any], changes: Sequence[Declaration]) -> dict[str, Any]:
    """Each change takes the place of the entry of its name. One without a domain keeps the old domain.

    The description goes, since it may speak of what has changed.
    """
    old = _declared(spec)
    new = old | {d.name: d for d in changes}
    domains = {name: old[name].domain if d.domain is None and name in old else d.domain for name, d in new.items()}
    tables = {key: {name: domains[name] for name, d in new.items() if d.role == role} for key, role in ROLES.items()}
    return (
        spec
        | {"description": None}
        | {key: table for key, table in tables.items() if key != "parameters" or key in spec}
    )


def estimating(spec: dict[str, Any], parameters: Any) -> dict[str, Any]:
    """With these constants as further parameters."""
    changes, known = (
        declare(parameters, "parameter"),
        [name for name, d in _declared(spec).items() if d.role != "variable"],
    )
    for change in changes:
        if change.name not in known:
            hint = did_you_mean(change.name, known) or f" It has {', '.join(map(identifier, known))}."
            raise InputError(f"{spec.get('name', 'The spec')} has no constant {change.name}.{hint}")
    return amended(spec, changes)
