"""The families in the pickles beside this file. Run it under a release to write that release's: `families.py NAME`."""

import gzip
import pickle
import sys
from pathlib import Path

import sympy as sp

import symfam

x, a = sp.symbols("x a", positive=True)
NORMAL = "exp(-(x - mu) @ inv(S) @ (x - mu)/2) / sqrt((2*pi)**d * det(S))"

FAMILIES = {
    "gamma": lambda: symfam.load("gamma"),
    "symbols": lambda: symfam.derive(a * sp.exp(-a * x), x, a),
    "unevaluated": lambda: symfam.derive("l^x/x!^v", "x in 0..oo", ["l > 0", "v > 0"]),
    "statistics": lambda: symfam.from_statistics(["2*log(x)", "-x"], "x > 0"),
    "truncated": lambda: symfam.load("exponential").truncate("(0, 3)"),
    "sample": lambda: symfam.load("gamma").iid("n"),
    "prior": lambda: symfam.load("poisson").conjugate().prior,
    "wishart": lambda: symfam.load("wishart"),
    "multinomial": lambda: symfam.load("multinomial"),
    "complex": lambda: symfam.load("complex-von-mises"),
    "entries": lambda: symfam.derive("prod(exp(-abs(x)/b)/(2*b))", {"x": "(-oo, oo)^d"}, {"b": "(0, oo)^d"}),
    "fixed size": lambda: symfam.derive(
        NORMAL, {"x": "(-oo, oo)^d"}, {"mu": "(-oo, oo)^d", "S": "positive_definite(d)"}, {"d": 6}
    ),
}

if __name__ == "__main__":
    pickles = {name: pickle.dumps(make()) for name, make in FAMILIES.items()}
    Path(__file__).with_name(f"{sys.argv[1]}.pickle.gz").write_bytes(gzip.compress(pickle.dumps(pickles), mtime=0))
