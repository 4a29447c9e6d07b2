"""What a snapshot holds of the cluster autoscaler."""

import json

import pytest

from podplan.autoscaling.pools import pools_of
from podplan.cluster.observed import cluster_autoscaler
from podplan.readers.redaction import redact
from podplan.simulator.load.loader import Settings, open_cluster
from tests.live.stand_in import status
from tests.manifests import stored, workload
from tests.production.dumps import autoscaler, pool_node

STATUS = """time: 2026-01-01
nodeGroups:
- name: eks-wombat-1a2b
  health: {minSize: 1, maxSize: 7}
  scaleUp: {backoffInfo: {errorMessage: arn-of-a-private-role}}
"""
FLAGS = [
    "--expander",
    "priority",
    "--scale-down-unneeded-time=1h30m",
    "--api-token=hunter2",
    "--max-nodes-total=9;X=hunter3",
]


def config_map(name, **data):
    return stored({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})


@pytest.fixture
def autoscaled(server):
    priorities = config_map("cluster-autoscaler-priority-expander", priorities="10: ['.*wombat.*']  # a private remark")
    server.items.update(
        nodes=[stored(pool_node("wombat", "n"))],
        pods=[stored(autoscaler(*FLAGS, on="n"))],
        configmaps=[config_map("cluster-autoscaler-status", status=STATUS, other="hunter4"), priorities],
    )
    return server


@pytest.mark.parametrize("options", [(), ("--anonymize",)])
def test_a_snapshot_has_its_flags_bounds_and_priorities_and_no_more(podplan_cli, autoscaled, options):
    text = podplan_cli("snapshot", "--live", *options).stdout
    assert not any(word in text for word in ("hunter", "private", "api-token"))
    assert ("wombat" in text) == (not options)
    assert not autoscaled.asked("/configmaps")
    plane = open_cluster([json.loads(text)], Settings())
    [pool], flags = pools_of(plane), cluster_autoscaler.settings(plane).flags
    assert (pool.min_size, pool.max_size) == (1, 7)
    assert (flags.expander, flags.scale_down_unneeded_time, flags.max_nodes_total) == ("priority", 5400, 9)
    assert cluster_autoscaler.priorities(plane)[10][0].search(pool.group_names[0])


def test_a_refusal_is_a_warning_only_where_the_autoscaler_runs(podplan_cli, autoscaled):
    autoscaled.interfere = lambda request: status(403) if "/configmaps/" in request.path else None
    assert "ConfigMap" in podplan_cli("place", "--live").stderr
    autoscaled.items["pods"] = []
    assert "ConfigMap" not in podplan_cli("place", "--live").stderr


def test_an_older_snapshots_arguments_do_not_look_changed():
    def deployment(image):
        found = workload("autoscaler")
        found["spec"]["template"]["spec"]["containers"][0] |= {"image": image, "args": FLAGS}
        return found

    def arguments(document, stored=frozenset()):
        return redact(document, b"key", stored)["spec"]["template"]["spec"]["containers"][0]["args"]

    older, manifest = arguments(deployment("other")), deployment("cluster-autoscaler")
    assert "priority" not in " ".join(older)
    assert arguments(manifest, set(older)) == older
    newer = arguments(manifest)
    assert arguments(manifest, {*older, *newer}) == newer == arguments(redact(manifest, b"key")) != older
