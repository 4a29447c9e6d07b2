"""Jobs that end, and the `default` ServiceAccount."""

import pytest

from podplan.model.workloads import Job
from podplan.simulator import clock
from tests.manifests import manifest, namespace, nodes, pod_spec
from tests.production.dumps import play

HOOK = """\
apiVersion: batch/v1
kind: Job
metadata:
  name: {event}
  annotations: {{helm.sh/hook: {event}}}
spec:
  ttlSecondsAfterFinished: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{{name: migrate, image: migrate}}]
"""
JOBS = "/apis/batch/v1/namespaces/default/jobs"


def job(cpu="100m", **spec):
    template = {"spec": pod_spec(cpu, restartPolicy="Never")}
    return manifest("batch/v1", "Job", "work", spec={"template": template} | spec)


def ending(plane):
    status = plane.store.get(Job, "default", "work").status
    return [condition.type for condition in status.conditions][-1:], status.succeeded, status.failed


def test_helm_runs_its_hooks_and_tests_under_default_settings(shell, wire, tmp_path):
    shell("helm create shop")
    events = ["post-delete", "pre-install", "pre-upgrade"]
    for event in events:
        (tmp_path / f"shop/templates/{event}.yaml").write_text(HOOK.format(event=event))
    assert "STATUS: deployed" in shell("helm install shop ./shop --wait --timeout 60s")
    assert "REVISION: 2" in shell("helm upgrade shop ./shop --wait --timeout 60s --set replicaCount=2")
    assert "Succeeded" in shell("helm test shop --timeout 60s")
    assert shell("helm uninstall shop --wait --timeout 60s") == 'release "shop" uninstalled'
    assert {item["metadata"]["name"]: item["status"]["succeeded"] for item in wire.get(JOBS)["items"]} == dict.fromkeys(
        events, 1
    )


@pytest.mark.parametrize(
    ("cpu", "steps", "expected"),
    [
        ("1", [], ([], 0, 0)),
        ("1", ["complete job work"], (["Complete"], 3, 0)),
        ("9", ["complete job work"], ([], 0, 0)),
        ("1", ["fail job work"], (["Failed"], 0, 2)),
        ("1", ["fail job/work"], (["Failed"], 0, 2)),
    ],
)
def test_a_step_ends_a_job(cpu, steps, expected):
    assert ending(play(nodes(1), job(cpu, completions=3, parallelism=2), "wait 1h", *steps)) == expected


def test_each_pod_of_a_job_runs_for_the_running_time():
    plane = play(nodes(1), job(completions=3, parallelism=2), job_seconds=90)
    clock.run_until(plane, None)
    status = plane.store.get(Job, "default", "work").status
    assert (status.completion_time - status.start_time).total_seconds() == 180


def test_every_namespace_keeps_its_default_service_account(wire):
    accounts = "/api/v1/namespaces/shop/serviceaccounts"
    assert wire.names("/api/v1/namespaces/kube-system/serviceaccounts") == ["default"]
    wire.must("POST", "/api/v1/namespaces", namespace("shop"))
    wire.must("DELETE", f"{accounts}/default")
    assert wire.names(accounts) == ["default"]
    wire.must("DELETE", "/api/v1/namespaces/shop")
    assert "shop" not in wire.names("/api/v1/namespaces")
