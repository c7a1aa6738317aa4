"""Spec files as people save them."""

import pytest

from symfam.errors import InputError
from symfam.reading import read_spec
from symfam.specs import catalog_names, catalog_text, load_spec

CLEAN = catalog_text("binomial")


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace(" = ", "\xa0= ").encode(),
        CLEAN.replace("density", "Density").encode(),
        CLEAN.replace('{ x = "0..n" }', '["x in 0..n"]').encode(),
    ],
    ids=["byte-order mark", "Windows", "no-break spaces", "letter case", "list of declarations"],
)
def test_a_saved_spec_reads_as_the_clean_one(tmp_path, content):
    (path := tmp_path / "spec.toml").write_bytes(content)
    assert read_spec(path) == read_spec("binomial")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN.replace("parameters", "paramters").encode(), "Did you mean parameters"),
        (CLEAN.replace('"0..n"', "0..n").encode(), "line 5"),
        (CLEAN.replace("density =", "# ").encode(), "no density"),
        (CLEAN.replace("variables =", "# ").encode(), "no variables"),
        (CLEAN.replace('"binomial"', "3").encode(), "name must be text"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"", "no density"),
    ],
)
def test_a_broken_spec_is_explained(tmp_path, content, words):
    (path := tmp_path / "spec.toml").write_bytes(content)
    with pytest.raises(InputError, match=words):
        read_spec(path)


def test_catalog_names_are_forgiving():
    assert read_spec("Von Mises") == read_spec("von_mises") == read_spec("von-mises")
    with pytest.raises(InputError, match="Did you mean poisson"):
        read_spec("poison")


@pytest.mark.parametrize("name", catalog_names())
def test_an_entry_holds_a_described_density_with_every_domain(name):
    density = read_spec(name)
    assert density.name == name
    assert density.description.endswith(".")
    assert len(load_spec(name)["parameters"]) == len(density.parameters.entries)
    assert not density.undeclared
