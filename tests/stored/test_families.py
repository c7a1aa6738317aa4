"""Stored families open as the families that they were."""

import gzip
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from stored.families import FAMILIES

import symfam
from symfam.api import storage


def pickles(release):
    return pickle.loads(gzip.decompress(Path(__file__).with_name(f"{release}.pickle.gz").read_bytes()))


def facts(family):
    names = ("name", "variables", "parameters", "constants", "h", "T", "eta", "A", "natural_space", "normalized")
    return [getattr(family, name) for name in names], family.origin and family.origin.section


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FAMILIES)
def test_a_stored_family_opens_whole(name):
    family = FAMILIES[name]()
    assert facts(symfam.migrate(pickles("0.1.0")[name])) == facts(family)
    assert facts(pickle.loads(pickles("format-1")[name])) == facts(family)
    data = pickle.dumps(family)
    assert facts(pickle.loads(data)) == facts(family)
    words = {argument for _, argument, _ in pickletools.genops(data) if isinstance(argument, str)}
    assert words == {"symfam", "migrate"}
    assert b"symfam." not in data


def test_a_migrated_family_has_code_and_a_report():
    wishart = symfam.migrate(pickles("0.1.0")["wishart"])
    X = np.eye(2)
    assert wishart.numeric().logpdf(X, 3, X) == pytest.approx(stats.wishart.logpdf(X, 3, X))
    assert "Where this family comes from" in symfam.migrate(pickles("0.1.0")["truncated"]).to_markdown()


def test_the_source_that_stored_a_family_does_not_derive_it_again(monkeypatch, catalog_family):
    data = pickle.dumps(catalog_family("gamma"))
    monkeypatch.delattr(storage, "derived")
    assert pickle.loads(data).order == symfam.migrate(data).order == 2


@pytest.mark.parametrize("data", ["family.pickle", b"", b"not a pickle"])
def test_what_is_no_pickle_is_refused(data):
    with pytest.raises(symfam.InputError, match="pickle"):
        symfam.migrate(data)
