"""podplan as a process or a thread, and under a service account of a real control plane."""

import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

from podplan.live.client.address import Address
from podplan.live.client.connection import Connection
from podplan.live.scheduler import leader_election, runner, scheduling
from podplan.model.configuration import ProfileSpec
from podplan.scheduler.configuration import profile_of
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


@contextmanager
def scheduler_in_thread(monkeypatch):
    """Runs the scheduler in a thread, with frequent elections, and gives its lines."""
    for module in (leader_election, runner):
        monkeypatch.setattr(module, "RETRY_SECONDS", 0.02)
    lines, stop = [], threading.Event()
    arguments = (
        Connection(Address()),
        "podplan",
        profile_of(ProfileSpec()),
        scheduling.Log(*[lines.append] * 3),
        stop.is_set,
    )
    thread = threading.Thread(target=runner.run, args=arguments, kwargs={"dry_run": False})
    thread.start()
    try:
        yield lines
    finally:
        stop.set()
        thread.join()
