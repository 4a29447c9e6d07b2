"""Bundle the pages' JavaScript modules with esbuild. Run `make bundle` after editing one, and commit the result."""

import subprocess
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "src/podplan"
ENTRY_POINTS = ("report/html/assets/report.js", "sandbox/ui/live.js")


def bundle_path(entry_point: str) -> Path:
    return (PACKAGE / entry_point).with_suffix(".bundle.js")


def bundle(entry_point: str) -> str:
    """Return one script that holds a module and all that it imports."""
    banner = "// Written by `make bundle`. Edit the modules named below, and not this file."
    command = ["esbuild", entry_point, "--bundle", "--format=esm", f"--banner:js={banner}"]
    return subprocess.run(command, cwd=PACKAGE, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


if __name__ == "__main__":
    for entry_point in ENTRY_POINTS:
        bundle_path(entry_point).write_text(bundle(entry_point), encoding="utf-8", newline="\n")
