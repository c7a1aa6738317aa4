"""Read printed TeX back as a mathematician would, and evaluate it. This shares nothing with the printer."""

import re

import mpmath

_NOISE = re.compile(r"\\(?:left|right|displaystyle|allowbreak|q?quad|[,! ])|\{\}")
_TOKEN = re.compile(r"\\operatorname\{\w+\}|\\mathrm\{B\}|\\[A-Za-z]+|\d+|\S")
_OPERATORS = {
    "\\" + name: getattr(mpmath, name) for name in ["log", "exp", "sin", "cos", "tan", "sinh", "cosh", "tanh"]
}
_CALLS = {
    r"\Gamma": mpmath.gamma,
    r"\psi": mpmath.digamma,
    r"\psi'": lambda z: mpmath.psi(1, z),
    r"\Phi": mpmath.ncdf,
    r"\mathrm{B}": mpmath.beta,
    r"\operatorname{erf}": mpmath.erf,
}
_ENDS = {"+", "-", ")", "}", ",", r"\rvert", None}


def read(tex, values):
    """`values` maps a letter as printed, such as `\\eta_{1}`, to its number."""
    reader = _Reader(tex, {"e": mpmath.e, r"\pi": mpmath.pi, **values})
    value = reader.sum()
    assert reader.peek() is None, f"unread: {reader.tokens} in {tex}"
    return value


class _Reader:
    def __init__(self, tex, values):
        self.tokens, self.values = _TOKEN.findall(_NOISE.sub(" ", tex)), values

    def peek(self):
        return self.tokens[0] if self.tokens else None

    def take(self, token):
        return self.peek() == token and bool(self.tokens.pop(0))

    def inside(self, left, right):
        assert self.take(left), self.tokens
        value = self.sum()
        assert self.take(right), self.tokens
        return value

    def sum(self):
        total = -self.product() if self.take("-") else self.product()
        while self.peek() in ("+", "-"):
            total += self.product() if self.tokens.pop(0) == "+" else -self.product()
        return total

    def product(self):
        """A slash divides by everything that follows it."""
        value = self.power()
        while self.peek() not in _ENDS:
            if self.take("/"):
                return value / self.product()
            if not (self.take(r"\cdot") or self.take(r"\times")):
                assert not self.peek().isdigit(), "a number runs into the factor before it"
            value *= self.power()
        return value

    def power(self):
        value = self.primary()
        if self.take("!"):
            value = mpmath.factorial(value)
        return value ** self.inside("{", "}") if self.take("^") else value

    def operator(self, function):
        """Without parentheses, the argument runs up to the next operator."""
        exponent = self.inside("{", "}") if self.take("^") else 1
        if self.peek() == "(":
            argument = self.inside("(", ")")
            assert self.peek() not in ("^", "!"), "ambiguous"
        else:
            argument = self.power()
            while self.peek() not in {*_ENDS, *_OPERATORS, r"\times"}:
                argument = argument / self.power() if self.take("/") else argument * self.power()
        return function(argument) ** exponent

    def primary(self):
        if self.peek() in ("(", "{", r"\lvert"):
            left = self.peek()
            value = self.inside(left, {"(": ")", "{": "}", r"\lvert": r"\rvert"}[left])
            return abs(value) if left == r"\lvert" else value
        token = self.tokens.pop(0)
        if token.isdigit():
            return mpmath.mpf(token)
        if token in (r"\frac", r"\binom"):
            return (mpmath.fdiv if token == r"\frac" else mpmath.binomial)(self.inside("{", "}"), self.inside("{", "}"))
        if token == r"\sqrt":
            return mpmath.sqrt(self.inside("{", "}"))
        if token in _OPERATORS:
            return self.operator(_OPERATORS[token])
        if token in ("I", "K") and self.take("_"):
            return (mpmath.besseli if token == "I" else mpmath.besselk)(self.inside("{", "}"), self.inside("(", ")"))
        token += "'" * self.take("'")
        if token in _CALLS:
            assert self.take("(")
            arguments = [self.sum()]
            while self.take(","):
                arguments.append(self.sum())
            assert self.take(")")
            return _CALLS[token](*arguments)
        if self.take("_"):
            token += f"_{{{int(self.inside('{', '}'))}}}"
        if token.startswith("Q_") and self.tokens[:3] == ["(", "x", ")"]:
            del self.tokens[:3]
        value = self.values[token]
        return read(value, self.values) if isinstance(value, str) else value
