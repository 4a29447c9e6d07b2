import os
import subprocess

import pytest

from tests.sandbox.wire import Wire


@pytest.fixture
def wire(podplan_sandbox):
    client = Wire(podplan_sandbox)
    yield client
    client.connection.close()


@pytest.fixture
def shell(real_programs, podplan_sandbox, tmp_path):
    """Runs a command line with the real kubectl and Helm, which know of no cluster but the sandbox."""
    environment = {
        "PATH": f"{real_programs}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(tmp_path),
        "KUBECONFIG": str(podplan_sandbox.kubeconfig),
        "LC_ALL": "C",
    }

    def run(command, cwd=tmp_path):
        done = subprocess.run(
            ["bash", "-c", command], cwd=cwd, env=environment, text=True, timeout=120, check=False,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        )  # fmt: skip
        lines = [line.rstrip() for line in done.stdout.splitlines()]
        return "\n".join(lines + [f"[exit {done.returncode}]"] * bool(done.returncode)).strip("\n")

    return run
