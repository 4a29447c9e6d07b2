"""The built wheel is whole, and works with no checkout in sight."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, ROOT], check=True)
    (built,) = folder.glob("*.whl")
    return built


def test_wheel_is_pure_and_holds_every_file_of_the_package(wheel):
    files = (path for path in (ROOT / "src/podplan").rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    expected = {path.relative_to(ROOT / "src").as_posix() for path in files}
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == expected
    assert "podplan/py.typed" in packed
    assert wheel.name.endswith("-py3-none-any.whl")


def test_installed_wheel_places_pods_outside_the_checkout(wheel, tmp_path):
    site = tmp_path / "site"
    install = ["install", "--quiet", "--no-deps", "--no-index", "--no-compile", "--target", site, wheel]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    shutil.copy(ROOT / "examples/payments.yaml", tmp_path)

    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)

    assert Path(run(sys.executable, "-c", "import podplan; print(podplan.__file__)").stdout).is_relative_to(site)
    placed = run(site / "bin/podplan", "place", "-f", "payments.yaml", "-o", "json")
    assert placed.stdout, placed.stderr
    assert {pod["state"] for pod in json.loads(placed.stdout)["pods"]} == {"Running", "Pending"}
    assert placed.returncode == 1
