"""Prints requirements-dev.txt, with podplan's own dependencies at the lowest versions that pyproject.toml allows."""

import tomllib
from itertools import chain
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
declared = chain(project["dependencies"], *project["optional-dependencies"].values())
pinned = (line for line in Path("requirements-dev.txt").read_text(encoding="utf-8").splitlines() if "==" in line)
versions = dict(line.split("==") for line in pinned) | dict(line.split(">=") for line in declared)
for name, version in versions.items():
    print(f"{name}=={version}")
