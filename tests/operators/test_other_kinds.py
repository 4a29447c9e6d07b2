"""Kinds that a user describes, and those that nothing does."""

import pytest
import yaml

from podplan import Cluster
from podplan.controllers.workloads.operators.unchecked import not_checked
from tests.manifests import listing
from tests.operators import resources as r
from tests.operators.resources import CLUSTER, as_real_dump, requested
from tests.production.dumps import play


def description(*pods):
    spec = {"group": "example.com", "kind": "Cache", "pods": list(pods)}
    return {"apiVersion": "podplan.dev/v1", "kind": "WorkloadAdapter", "metadata": {"name": "cache"}, "spec": spec}


def cache(**spec):
    return r.resource("example.com/v1", "Cache", spec)


SERVERS = {"name": "server", "replicas": ".spec.size", "resources": ".spec.resources", "labels": {"app": "cache"}}


@pytest.fixture
def written(tmp_path):
    def write(*documents):
        path = tmp_path / "given.yaml"
        path.write_text(yaml.safe_dump_all(documents, sort_keys=False))
        return str(path)

    return write


def test_a_description_gives_pods_in_either_order_and_from_the_dump():
    document = cache(size=2, resources=r.asks("1"))
    for plane in (
        play(CLUSTER, listing(document, description(SERVERS))),
        play([*CLUSTER, description(SERVERS)], document),
    ):
        assert requested(plane) == [1000, 1000]
    assert requested(play(as_real_dump(plane), cache(size=2, resources=r.asks("2")))) == [2007, 2007]


def test_for_each_gives_a_set_for_each_item():
    pods = {"name": "pool", "forEach": ".spec.pools", "replicas": ".count", "template": ".pod"}
    document = cache(pools=[{"count": 2, "pod": r.template("1")}, {"pod": r.template("2")}])
    assert requested(play([*CLUSTER, description(pods)], document)) == [1000, 1000, 2000]


@pytest.mark.parametrize("flag", ["-c", "-f"])
@pytest.mark.parametrize(
    ("pods", "line", "cause"),
    [
        (SERVERS | {"replica": 1}, 9, "unknown field `replica`"),
        (SERVERS | {"replicas": "size"}, 9, "'size' is not a path such as .spec.size"),
        (SERVERS | {"replicas": -1}, 10, "Expected `int` >= 0"),
        ({"name": "server"}, 9, "give the path"),
    ],
)
def test_a_bad_description_is_refused_at_its_line(podplan_cli, written, flag, pods, line, cause):
    result = podplan_cli("place", flag, written(description(pods)))
    assert result.exit_code == 2
    assert f"given.yaml:{line}" in result.stderr
    assert cause in " ".join(result.stderr.split())


@pytest.mark.parametrize(
    ("documents", "line"),
    [
        ([r.postgres(count="three")], 7),
        ([r.spark(executor={"memory": "2Gi"})], 11),
        ([description(SERVERS), cache(size="x")], 21),
    ],
)
def test_a_resource_that_its_adapter_cannot_read_is_refused_at_its_line(podplan_cli, written, documents, line):
    result = podplan_cli("place", "-f", written(*documents))
    assert (result.exit_code, f"given.yaml:{line}" in result.stderr) == (2, True)


def test_a_kind_with_no_adapter_is_named_in_the_verdict(podplan_cli, written):
    monitor = r.resource("monitoring.coreos.com/v1", "ServiceMonitor", {})
    path = written(cache(size=1), monitor)
    assert podplan_cli("check", "-f", path).stdout.rstrip().endswith("no findings; 1 resource not checked.")
    assert "Not checked: the pods of Cache/x" in podplan_cli("place", "-f", path).stdout
    assert "No pod is Pending; 1 resource not checked" in podplan_cli("why", "-f", path, "-o", "html").stdout
    assert "Pending; 1 resource not checked" in podplan_cli("what-if", "-f", path, "wait 1s", "-o", "html").stdout
    result = podplan_cli("check", "-f", path, "-o", "json").json()
    assert [each["workload"] for each in result["cluster"]["not_checked"]] == ["Cache/x"]
    assert "Cache/x" in [each["workload"] for each in result["skipped"]]
    assert "not checked" not in podplan_cli("check", "-f", written(cache(), description())).stdout.lower()


@pytest.mark.parametrize(("path", "count"), [(".spec.resources", 0), (".spec.resource", 1)])
def test_a_path_that_finds_nothing_causes_a_warning(path, count):
    cluster = Cluster().apply(description({"name": "node", "resources": path}), cache(resources=r.asks("1")))
    assert sum(f"finds nothing at {path}" in warning for warning in cluster.warnings) == count


@pytest.mark.parametrize(
    ("api_version", "kind", "count"),
    [
        ("nvidia.com/v1", "ClusterPolicy", 1),
        ("kyverno.io/v1", "ClusterPolicy", 0),
        ("postgresql.cnpg.io/v1", "Backup", 0),
    ],
)
def test_a_kinds_name_alone_does_not_show_whether_it_makes_pods(api_version, kind, count):
    assert len(not_checked(play(CLUSTER, r.resource(api_version, kind, {})))) == count
