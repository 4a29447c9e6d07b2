"""podplan as a process, and under a service account of a real control plane."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.live.stand_in import write_kubeconfig

DEPLOY = Path(__file__).parents[2] / "deploy"


def kubectl(cluster, *words):
    done = cluster.kubectl(*map(str, words))
    assert done.returncode == 0, done.stderr
    return done.stdout


def kubeconfig_for(cluster, namespace, account, /, **options):
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
    token = cluster.call("POST", path, {"spec": {}})["status"]["token"]
    trust = {"certificate-authority": str(cluster.certificate)}
    return write_kubeconfig(cluster.dir / f"{account}.kubeconfig", cluster.url, {"token": token}, **trust, **options)


@contextmanager
def scheduler(kubeconfig, log, *flags):
    command = [sys.executable, "-m", "podplan", "scheduler", "--kubeconfig", kubeconfig, *flags]
    with log.open("ab") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            yield process
        finally:
            process.kill()
