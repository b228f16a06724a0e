"""The package as a user gets it: built from a clean copy and installed far from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GASPATH"))}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return done.stdout


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    copy = tmp_path_factory.mktemp("repository")
    for folder in ("models", "streaming", "deploy", "tests"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ["pyproject.toml", "LICENSE", *ROOT.glob("*.md")]:
        shutil.copy(ROOT / file, copy)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for action in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        run(*git, *action, cwd=copy)
    return copy


def install(folder, repository, *arguments):
    """Install into a new environment, and check that it gained the source, whole, under one name."""
    run(*UV, "venv", "--python", sys.executable, "venv", cwd=folder)
    (site,) = folder.glob("venv/lib/*/site-packages")
    before = set(site.iterdir())
    run(*UV, "pip", "install", "--python", "venv", "--no-deps", *arguments, cwd=folder)
    assert {path.name for path in set(site.iterdir()) - before if path.suffix != ".dist-info"} == {"gaspath"}
    assert {path.name for path in (site / "gaspath").iterdir()} == {"models", "streaming"}
    for package in ("models", "streaming"):
        assert contents(site / "gaspath" / package) == contents(repository / package)
    run(*UV, "pip", "install", "--python", "venv", "--constraint", ROOT / "constraints.txt", *arguments, cwd=folder)
    return folder / "venv" / "bin" / "gaspath"


def test_the_demo_runs_from_a_wheel_with_only_the_declared_dependencies(repository, tmp_path):
    run(*UV, "build", "--python", sys.executable, "--out-dir", "dist", repository, cwd=tmp_path)
    gaspath = install(tmp_path, repository, *tmp_path.glob("dist/*.whl"))
    assert "fault" in run(gaspath, "demo", "--out", "demo", cwd=tmp_path)
    assert list(tmp_path.glob("demo/*.html"))


def test_a_git_url_installs_the_same_files(repository, tmp_path):
    gaspath = install(tmp_path, repository, f"gaspath @ git+{repository.as_uri()}")
    assert "demo" in run(gaspath, "--help", cwd=tmp_path)
