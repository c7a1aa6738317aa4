"""The options of each command, and their help."""

import argparse
import re
from collections.abc import Sequence
from typing import Any

_OVERVIEW = """\
Factor a density as h(x) exp(eta . T(x) - A(eta)), or show why that cannot be done.
From A come its moments, a NumPy module and a typeset derivation."""
_EXAMPLES = """\
examples:
  symfam derive gamma
  symfam check "exp(-|x - mu|/b)" --var "x in (-oo, oo)" --param "mu, b"
  symfam code "x^(a-1) e^(-b x^2)" --var "x > 0" -o family.py
  symfam report my_density.toml -o derivation.pdf
  symfam fit gamma rainfall.csv --column depth --plot fit.png
  symfam compare weibull gamma log-normal lives.csv --column time --event failed

exit status:
  0  an exponential family, or the output was written
  1  not an exponential family
  2  bad input
  3  undecided"""
_DOMAINS = """\
domains:
  "x in (0, oo)", "x in [0, 1]", "x > 0", "0 < p < 1"    intervals
  "k in 0..n", "k in -oo..oo"                            whole numbers
  "s in {-1, 1}", "c in {'heads', 'tails'}"              finite sets
  "x in (-oo, oo)^d", "p in simplex(d)"                  vectors

Without --param, every other name in the formula is a parameter. With a catalog
name or a spec file, --var, --param and --const replace its entries."""


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"symfam {version('symfam')}")
        parser.exit()


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    # A formula may begin with a minus sign. With a space before it, it is not taken for an option.
    argv = [f" {word}" if re.match(r"-(?!-|o).*[(*^/<]", word) else word for word in argv]
    return _parser().parse_args(argv or ["--help"])


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+(e-?\d+)?|inf", text) or float(text) <= 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of seconds")
    return float(text)


def _parser() -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser("symfam", description=_OVERVIEW, epilog=_EXAMPLES, formatter_class=layout)
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True, title="commands")

    def command(name: str, purpose: str, *shared: str) -> argparse.ArgumentParser:
        description, epilog = f"{purpose[0].upper()}{purpose[1:]}.", _DOMAINS if "source" in shared else None
        sub = commands.add_parser(name, help=purpose, description=description, epilog=epilog, formatter_class=layout)
        if "source" in shared:
            _add_source(sub)
        sub.add_argument("--timeout", type=_seconds, default=60, metavar="SECONDS", help="give up after this long (60)")
        if "json" in shared:
            sub.add_argument("--json", action="store_true", help="print JSON")
        if "templates" in shared:
            sub.add_argument("--templates", metavar="DIR", help="a folder of templates that replace those built in")
        return sub

    derive = command("derive", "show h, T, eta, A and the moments of T", "source", "json")
    derive.add_argument("--all", action="store_true", help="also the mean, variance, entropy and Fisher information")
    command("check", "say whether it is an exponential family, and why", "source", "json")

    code = command("code", "write standalone NumPy, JAX, PyTorch or Stan code", "source", "templates")
    code.add_argument("--backend", choices=["numpy", "jax", "torch", "numpyro", "stan"], default="numpy")
    code.add_argument("--only", action="append", metavar="NAMES", help="just these functions, as in logpdf,fit")
    code.add_argument("--plain", action="store_true", help="the closed forms alone, in float64")
    code.add_argument("--model", action="store_true", help="in NumPy, any density, with a fit for censored data")
    code.add_argument("--program", action="store_true", help="in Stan, a whole model with flat priors")
    code.add_argument("--function", metavar="NAME", help="in Stan, the name of the distribution (family)")
    code.add_argument("-o", "--output", metavar="FILE", help="write here, not to standard output")

    report = command("report", "write the derivation as LaTeX, PDF or Markdown", "source", "templates")
    report.add_argument("-o", "--output", metavar="FILE", help="a .tex, .pdf or .md file (LaTeX to standard output)")
    form = report.add_mutually_exclusive_group()
    form.add_argument("--fragment", action="store_true", help="LaTeX without a preamble, to \\input into a paper")
    form.add_argument("--markdown", action="store_true", help="Markdown with mathematics")
    report.add_argument("--no-figures", dest="figures", action="store_false", help="leave out the figures")
    report.add_argument("--sections", metavar="NAMES", help="just these sections, such as result,moments")
    report.add_argument("--label-prefix", metavar="TEXT", default="symfam:", help="the start of each LaTeX label")

    report.add_argument("--model", action="store_true", help="of any density as a model, with no verdict")
    report.add_argument("--data", metavar="FILE", help="fit it to this file, and add the estimates and figures")
    _add_rivals(report)
    _add_data(report)

    fit = command("fit", "estimate the parameters of any density from a CSV, TSV or Parquet file", "source", "json")
    fit.add_argument("data", metavar="DATA", help="the file, or - for standard input")
    fit.add_argument("--plot", nargs="?", const="fit.png", metavar="FILE", help="draw the fit over the data (fit.png)")
    fit.add_argument("--intervals", action="store_true", help="also the 95%% profile-likelihood intervals")
    _add_data(fit)

    compare = command("compare", "fit rival densities to one file, and rank them by AIC", "json")
    compare.add_argument("source", metavar="SOURCE", help="a catalog name, a spec file, or a formula with --var")
    compare.add_argument("rivals", nargs="*", metavar="RIVAL", help="a catalog name or a spec file")
    compare.add_argument("data", metavar="DATA", help="the file, or - for standard input")
    compare.add_argument("--latex", action="store_true", help="print a LaTeX table")
    _add_symbols(compare)
    _add_data(compare)

    catalog = command("catalog", "list the built-in densities, or typeset them as a handbook", "json", "templates")
    catalog.add_argument("names", nargs="*", metavar="NAME", help="just these entries, shown as spec files")
    catalog.add_argument("-o", "--output", metavar="FILE", help="write every derivation to a .tex, .pdf or .md file")
    return parser


def _add_source(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a catalog name, a spec file, or a formula with --var")
    _add_symbols(parser)


def _add_symbols(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("symbols (repeat an option for each)")
    for option, role, meaning in (
        ("--var", "variables", 'a variable with its domain: "x in (0, oo)"'),
        ("--param", "parameters", 'a parameter, with its domain if you know it: "a > 0"'),
        ("--const", "constants", 'a known quantity: "n in 1..oo", or its value: "n = 10"'),
    ):
        group.add_argument(option, dest=role, action="append", metavar="TEXT", help=meaning)
    group.add_argument("--name", help="a title for the family")


def _add_rivals(parser: argparse.ArgumentParser) -> None:
    meaning = "a catalog name or a spec file to compare it with on the data; repeat it for each"
    parser.add_argument("--rival", dest="rivals", action="append", default=[], metavar="NAME", help=meaning)


def _add_data(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the data file")
    group.add_argument(
        "--column",
        action="append",
        default=[],
        metavar="NAME",
        help="the column of a variable, by name or number; repeat it in the variables' order, or write x=NAME. "
        "The same gives a constant a value for each row",
    )
    group.add_argument("--weights", metavar="NAME", help="a column of weights or counts")
    group.add_argument("--event", metavar="NAME", help="a column that is 0 or false where the value is only exceeded")
    group.add_argument("--upper", metavar="NAME", help="a column of upper ends of intervals; an empty end is infinite")
    group.add_argument("--entry", metavar="NAME", help="a column of values that had to be exceeded to be observed")
    group.add_argument(
        "--header", action=argparse.BooleanOptionalAction, help="whether the table begins with a row of names"
    )
    group.add_argument("--missing", action="append", default=[], metavar="TEXT", help="treat this as an empty cell")
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, where it is ambiguous")
    group.add_argument("--delimiter", metavar="CHAR", help="what separates cells: a character, tab or space")
    group.add_argument("--encoding", default="utf-8", metavar="NAME", help="the text encoding (utf-8)")
