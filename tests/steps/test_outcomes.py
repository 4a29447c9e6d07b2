"""What `what-if` makes of a script: which pods are lost, and when it exits with 1."""

import pytest

NAMESPACE = "create namespace shop", "create deployment web --image=x -n shop"
SOLO = "cordon worker2 worker3", "run solo --image=x"
ZONES = "label nodes worker worker2 topology.kubernetes.io/zone=a", "label node worker3 topology.kubernetes.io/zone=b"


@pytest.mark.parametrize(
    ("steps", "lost"),
    [
        ((*SOLO, "delete pod solo"), []),
        ((*NAMESPACE, "delete deploy web -n shop"), []),
        ((*NAMESPACE, "delete namespace shop"), []),
        (("create job once --image=x", """patch job once -p '{"spec":{"suspend":true}}'"""), []),
        ((*SOLO, "drain worker --force"), ["solo"]),
        ((*SOLO, "drain worker --force --disable-eviction"), ["solo"]),
        ((*SOLO, "delete node worker"), ["solo"]),
    ],
)
@pytest.mark.parametrize("options", [(), ("--use-grace-periods",)])
def test_a_pod_deleted_on_purpose_is_not_lost(podplan_cli, steps, lost, options):
    assert [pod["pod"] for pod in podplan_cli("what-if", *steps, *options, "-o", "json").json()["lost"]] == lost


@pytest.mark.parametrize(("retries", "faults"), [(0, [("Job/once", "failed", "new")]), (1, [])])
def test_a_drain_that_fails_a_job_is_a_fault(podplan_cli, retries, faults):
    limit = f"""patch job once -p '{{"spec":{{"backoffLimit":{retries}}}}}'"""
    steps = SOLO[0], "create job once --image=x", limit, "uncordon worker2", "drain worker"
    run = podplan_cli("what-if", *steps, "-o", "json")
    assert [(fault["workload"], fault["kind"], fault["status"]) for fault in run.json()["faults"]] == faults
    assert run.exit_code == len(faults)


@pytest.mark.parametrize(
    ("steps", "down"),
    [
        (["fail zone a"], {"worker", "worker2"}),
        (["fail zones a b", "wait 2m", "recover zone a"], {"worker3"}),
        (["fail zone a c"], set()),
    ],
)
def test_a_zone_fails_and_recovers(podplan_cli, steps, down):
    run = podplan_cli("what-if", *ZONES, *steps, "-o", "json")
    assert {node["name"] for node in run.json()["nodes"] if not node["ready"]} == down
    assert run.exit_code == (0 if down else 1)


@pytest.mark.parametrize(("replicas", "after"), [(0, 0), (1, 2), (3, 3), (9, 4)])
def test_autoscale_brings_replicas_within_its_bounds(podplan_cli, replicas, after):
    steps = f"create deployment web --image=x --replicas={replicas}", "autoscale deploy web --min=2 --max=4"
    assert len(podplan_cli("what-if", *steps, "-o", "json").json()["pods"]) == after
