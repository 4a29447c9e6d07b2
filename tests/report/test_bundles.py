"""The committed scripts are what esbuild makes of today's modules."""

import os
import re
import shutil
import subprocess

import pytest

from tests.test_docs import ROOT
from tools.bundle import ENTRY_POINTS, bundle, bundle_path

PINNED = re.search(r"^ESBUILD := (\S+)$", (ROOT / "Makefile").read_text(), re.MULTILINE)[1]


def has_pinned_esbuild():
    """Another version may write the same program differently."""
    if not shutil.which("esbuild"):
        return False
    return subprocess.check_output(["esbuild", "--version"], text=True).strip() == PINNED


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_the_bundle_is_current(entry_point):
    if not os.environ.get("CI") and not has_pinned_esbuild():
        pytest.skip(f"no esbuild {PINNED} on PATH: run `make esbuild`")
    assert bundle_path(entry_point).read_text(encoding="utf-8") == bundle(entry_point), "run `make bundle`"
