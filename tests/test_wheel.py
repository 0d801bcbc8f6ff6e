"""The package as users install it, away from the checkout. It borrows only this environment's libraries."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.serving import serving

ROOT = Path(__file__).parents[1]
FOLDERS = {
    "tracker": "tracker",
    "workloads": "tracker/workloads",
    "web": "tracker/web",
    "migrations": "tracker/migrations",
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    copy = tmp_path_factory.mktemp("source")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=source, check=True)
    return next(source.glob("dist/*.whl"))


def test_the_wheel_holds_every_file_under_one_name(source, wheel):
    expected = {
        f"{package}/{file.relative_to(source / folder)}"
        for folder, package in FOLDERS.items()
        for file in (source / folder).rglob("*")
        if file.is_file()
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_an_installed_wheel_measures_and_serves(wheel, tmp_path):
    venv.create(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel]
    subprocess.run([*install, "--ignore-installed"], check=True)
    # A folder named in a .pth file has its own .pth files ignored, so the editable install stays out.
    (next(tmp_path.glob("env/lib/*/site-packages")) / "libraries.pth").write_text(
        sysconfig.get_path("purelib")
    )
    db = f"sqlite:///{tmp_path}/ctrack.db"
    options = ["-p", "T=2", "-p", "layers=1", "--backend", "eager", "--samples", "1", "--no-count", "--json"]
    command = [python.with_name("ctrack"), "run", "unrolled_rnn", *options, "--db", db]
    run = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert run["results"][0]["samples"][0]["metrics"]["graph_op_count"] == 13
    with serving(db, python=python) as server:
        assert "unrolled_rnn" in server.client.get(f"/runs/{run['id']}").text
        assert server.client.get("/static/base.css").status_code == 200
