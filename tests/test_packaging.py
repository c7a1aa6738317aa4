"""The wheel holds everything that the checkout runs with."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
FOLDERS = {"symfam": "symfam", "templates": "symfam/templates", "catalog": "symfam/catalog"}


def test_the_wheel_holds_every_file_and_runs_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for file in [ROOT / "pyproject.toml", *ROOT.glob("README.md")]:
        shutil.copy(file, source)
    expected = {
        f"{inside}/{file.relative_to(source / folder).as_posix()}"
        for folder, inside in FOLDERS.items()
        for file in (source / folder).rglob("*.*")
    }
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected
        wheel.extractall(site)

    done = subprocess.run([sys.executable, "-m", "symfam", "code", "poisson"], cwd=site, capture_output=True)
    assert b"def logpmf(" in done.stdout, done.stderr
