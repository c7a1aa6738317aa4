"""Time whole commands, each beside a peer in the same run, and measure the memory of `symfam fit`.

Run as `python benchmarks/command_line.py`. It needs pandas, which comes with the test extra.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SYMFAM = [sys.executable, "-m", "symfam"]
WRITE = """
import sys, numpy, pyarrow, pyarrow.csv, pyarrow.parquet
rows, stem = int(sys.argv[1]), sys.argv[2]
table = pyarrow.table({"id": numpy.arange(rows), "x": numpy.random.default_rng(0).gamma(3, 2, rows)})
pyarrow.csv.write_csv(table, stem + ".csv")
pyarrow.parquet.write_table(table, stem + ".parquet")
"""
PEER_FIT = """
import sys, pandas, scipy.stats
path = sys.argv[1]
table = pandas.read_csv(path, usecols=["x"]) if path.endswith(".csv") else pandas.read_parquet(path, columns=["x"])
print(scipy.stats.gamma.fit(table["x"], floc=0))
"""


def python(code: str, *arguments: object) -> list[str]:
    return [sys.executable, "-c", code, *map(str, arguments)]


def measure(command: list[str]) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def compare(title: str, words: list[str], peer_title: str, peer: list[str], repeats: int) -> None:
    pairs = [(measure(SYMFAM + words), measure(peer)) for _ in range(repeats)]
    (ours, our_memory), (theirs, their_memory) = map(min, zip(*pairs, strict=True))
    cells = f"{ours:.2f} | {our_memory:.0f} | {peer_title} | {theirs:.2f} | {their_memory:.0f} | {ours / theirs:.2f}"
    print(f"| {title} | {cells} |", flush=True)


def main() -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode, as SymPy does.
    print("| command | s | MB | peer | s | MB | ratio of times |\n|---|--:|--:|---|--:|--:|--:|")
    for words in ("--help", "catalog", "check gamma", "derive gamma", "code gamma", "report gamma"):
        compare(f"`symfam {words}`", words.split(), "`import sympy`", python("import sympy"), repeats=3)
    with tempfile.TemporaryDirectory() as folder:
        stem = Path(folder, "data")
        for rows in (1000, 10**6, 10**7):
            subprocess.run(python(WRITE, rows, stem), check=True)
            for suffix in ("csv", "parquet"):
                path, title = f"{stem}.{suffix}", f"`symfam fit gamma`, {rows:,} rows of {suffix}"
                compare(title, ["fit", "gamma", path], "pandas and SciPy", python(PEER_FIT, path), repeats=2)


if __name__ == "__main__":
    main()
