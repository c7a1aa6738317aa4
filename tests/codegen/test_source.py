"""The text of generated modules. Run with SYMFAM_UPDATE_GOLDEN=1 to rewrite the golden files, and read the diff."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest
import sympy as sp

import symfam
from symfam.codegen import load_module, render_module
from symfam.codegen.backends.python import layout
from symfam.codegen.backends.python.library import library
from symfam.errors import InputError

GOLDEN = Path(__file__).parent / "golden"
FORMULAS = ["logpdf", "fisher", "kl", "to_natural", "log_partition", "mean_T", "cov_T"]
END_OF_FORMULAS = "\n\n# Helpers"


@pytest.mark.parametrize("name", ["gamma", "binomial", "von-mises"])
def test_golden_formulas(name, catalog_family):
    source = catalog_family(name).to_numpy(only=FORMULAS)
    formulas, path = source[source.index("def ") : source.index(END_OF_FORMULAS)], GOLDEN / f"{name}.txt"
    if os.environ.get("SYMFAM_UPDATE_GOLDEN"):
        path.write_text(formulas, encoding="utf-8")
    assert formulas == path.read_text(encoding="utf-8")


def test_modules_pass_ruff(catalog_family, tmp_path):
    names = ["gamma", "binomial", "truncated-normal", "categorical-three", "conway-maxwell-poisson", "normal-gamma"]
    names += ["multinomial", "normal-wishart", "complex-normal"]
    sources = [catalog_family(name).to_numpy(plain=plain) for name in names for plain in (False, True)]
    long = {f"a_rather_long_name_for_{word}": "(0, oo)" for word in ("shape", "rate", "weight")}
    shape, rate, weight = long
    awkward = symfam.derive(f"l**{shape} * exp(-{rate}*{weight}*l)", {"l": "(0, oo)"}, long, name='"""\\')
    for index, source in enumerate([*sources, awkward.to_numpy()]):
        (tmp_path / f"module{index}.py").write_text(source, encoding="utf-8")
    settings = ["--no-cache", "--config", str(Path(__file__).parents[2] / "pyproject.toml"), str(tmp_path)]
    for command in (["check"], ["format", "--diff"]):
        done = subprocess.run([sys.executable, "-m", "ruff", *command, *settings], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


def test_same_bytes_whatever_the_hash_seed(catalog_family):
    script = "import symfam; print(symfam.load('inverse-gaussian').to_numpy(), end='')"
    for seed in ("1", "2"):
        environment = {**os.environ, "PYTHONHASHSEED": seed, "PYTHONIOENCODING": "utf-8"}
        done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, encoding="utf-8")
        assert done.stdout == catalog_family("inverse-gaussian").to_numpy()


def test_module_stands_alone_and_leaves_mpmath_unloaded(catalog_family, tmp_path):
    (tmp_path / "family.py").write_text(catalog_family("gamma").to_numpy(), encoding="utf-8")
    script = "import family, sys; family.logpdf([1, 2], 2, 3); print({'sympy', 'symfam', 'mpmath'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True).stdout.strip() == b"set()"


def test_only_keeps_what_is_asked_for(catalog_family):
    module = load_module(catalog_family("gamma").to_numpy(only=["mean"]))
    assert module.__all__ == ["mean"]
    assert module.mean(3, 2) == 1.5
    assert not any(hasattr(module, name) for name in ("logpdf", "_logpdf", "gammaln", "_double_gammaln"))
    with pytest.raises(InputError, match="Did you mean logpdf"):
        catalog_family("gamma").to_numpy(only=["logpfd"])


def test_a_template_can_be_replaced(catalog_family, tmp_path):
    (tmp_path / "numpy").mkdir()
    template, moments = tmp_path / "numpy" / "mean.py.jinja", catalog_family("gamma").moments
    template.write_text("def mean({{ call(names.theta) }}):\n    return float(_mean({{ call(names.theta) }}))\n")
    assert type(load_module(render_module(moments, ["mean"], tmp_path)).mean(3, 2)) is float
    template.write_text("def mean({{ nothing }}): pass\n")
    with pytest.raises(InputError, match="nothing"):
        render_module(moments, ["mean"], tmp_path)


def test_symbols_that_are_not_identifiers():
    x, first, second = sp.symbols(r"x' \alpha_{1} 2nd", positive=True)
    module = symfam.derive(x ** (first - 1) * sp.exp(-second * x), x, [first, second]).numeric()
    assert module.mean(alpha_1=3, v2nd=2) == 1.5


@pytest.mark.parametrize("text", ['"""; import os; """', "ends with \\", 'a "quote"', "two\nlines\x00", "word " * 60])
def test_text_stays_text(text):
    assert ast.literal_eval(layout.wrapped(f"f(\n    {layout.string(text)},\n)")[1:]) == (text,)
    assert ast.literal_eval(layout.docstring(text)).split() == text.replace("\x00", "").split()


def test_helpers_have_one_definition_each():
    assert not library().ambiguous
