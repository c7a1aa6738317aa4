"""Python identifiers for a user's symbols, whatever they are called."""

import keyword
import unicodedata
from collections.abc import Collection, Iterable, Sequence

import sympy as sp


def identifier(name: str, taken: Collection[str] = ()) -> str:
    """The name itself where Python allows it and it is free, and otherwise the nearest that is.

    Leading underscores are dropped, since such names belong to the module's helpers.
    """
    letters = unicodedata.normalize("NFKC", name).replace("'", "_prime")
    found = "".join(letter if f"a{letter}".isidentifier() else "_" for letter in letters)
    if found != letters:
        found = "_".join(filter(None, found.split("_")))
    found = found.lstrip("_")
    found = found if found.isidentifier() else f"v{found}"
    while keyword.iskeyword(found) or found in taken:
        found += "_"
    return found


def identifiers(symbols: Iterable[sp.Symbol], taken: Iterable[str] = ()) -> dict[sp.Symbol, str]:
    """Distinct identifiers. Names that need no change come first, so that none is displaced by a changed one."""
    symbols, used, found = list(symbols), set(taken), {}
    for symbol in sorted(symbols, key=lambda symbol: identifier(symbol.name) != symbol.name):
        found[symbol] = identifier(symbol.name, used)
        used.add(found[symbol])
    return {symbol: found[symbol] for symbol in symbols}


class Names:
    """The arguments of the public functions. `theta` is the parameters, then the constants."""

    def __init__(
        self, variables: Sequence[sp.Symbol], parameters: Sequence[sp.Symbol], constants: Sequence[sp.Symbol]
    ) -> None:
        self.of = identifiers((*parameters, *constants, *variables))
        self.x, self.parameters, self.constants = (
            [self.of[symbol] for symbol in symbols] for symbols in (variables, parameters, constants)
        )
        self.theta = self.parameters + self.constants

    def own(self, name: str) -> str:
        """The name for an argument or local of the module's own, which gives way to the user's."""
        return identifier(name, self.of.values())
