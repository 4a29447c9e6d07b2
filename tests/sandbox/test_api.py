"""The parts of the API that kubectl's transcripts do not reach."""

from datetime import UTC, datetime, timedelta

import pytest

from podplan.printers import events
from podplan.printers.cells import age
from tests.manifests import config_map, pod, workload
from tests.sandbox.wire import APPLY, DEPLOYMENTS, MAPS, MERGE, PODS, TABLE, definition

DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
WIDGETS = "/apis/example.com/v1/namespaces/default/widgets"
SERVICES = "/api/v1/namespaces/default/services"


def test_every_page_of_a_list_is_of_one_instant(wire):
    for name in "dbca":
        wire.must("POST", MAPS, config_map(name))
    first = wire.get(f"{MAPS}?limit=3")
    wire.must("DELETE", f"{MAPS}/d")
    wire.must("POST", MAPS, config_map("e"))
    last = wire.get(f"{MAPS}?limit=3&continue={first['metadata']['continue']}")
    assert [item["metadata"]["name"] for item in first["items"] + last["items"]] == list("abcd")
    assert last["metadata"] == {"resourceVersion": first["metadata"]["resourceVersion"]}


def test_an_abandoned_list_expires(wire):
    tokens = [wire.get("/api/v1/nodes?limit=1")["metadata"]["continue"] for _ in range(40)]
    assert [wire.send("GET", f"/api/v1/nodes?continue={token}").code for token in (tokens[0], tokens[-1])] == [410, 200]


def test_server_side_apply_drops_only_what_its_manager_had(wire):
    def apply(manager, **data):
        return wire.send("PATCH", f"{MAPS}/c?fieldManager={manager}", config_map("c", **data), APPLY)

    assert apply("one", a="1", b="1").code == 201
    assert apply("two", c="2").body["data"] == {"a": "1", "b": "1", "c": "2"}
    assert apply("one", a="3").body["data"] == {"a": "3", "c": "2"}
    version = wire.version()
    assert apply("one", a="3").code == 200
    assert wire.version() == version


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", PODS, pod("new", {"app": "new"}, cpu=None)),
        ("PUT", f"{DEPLOYMENTS}/web", workload("web", 5, cpu=None)),
        ("PATCH", f"{DEPLOYMENTS}/web/scale", {"spec": {"replicas": 5}}),
        ("DELETE", f"{DEPLOYMENTS}/web", None),
        ("DELETE", PODS, None),
        ("POST", f"{PODS}/solo/eviction", {"metadata": {"name": "solo"}}),
    ],
)
def test_a_dry_run_changes_nothing(wire, method, path, body):
    wire.must("POST", DEPLOYMENTS, workload("web", 1, cpu=None))
    wire.must("POST", PODS, pod("solo", {"app": "solo"}, cpu=None))
    version = wire.version()
    wire.must(method, f"{path}?dryRun=All", body, MERGE if method == "PATCH" else "application/json")
    assert wire.version() == version


@pytest.mark.parametrize("media", [MERGE, "application/strategic-merge-patch+json"])
@pytest.mark.parametrize(
    ("path", "patch"),
    [
        ("web", {"spec": {"replicas": "x"}}),
        ("web", {"metadata": {"labels": {"a": 1}}}),
        ("web", {"metadata": {"name": 1}}),
        ("web", {"metadata": 1}),
        ("web?fieldValidation=Strict", {"spec": {"bogus": 1}}),
        ("web/scale", {"spec": {"replicas": "x"}}),
    ],
)
def test_a_patch_whose_result_cannot_be_decoded_is_invalid(wire, path, patch, media):
    """As kube-apiserver 1.34.3 answers. The same fault in a whole object is a bad request."""
    wire.must("POST", DEPLOYMENTS, workload("web", 0, cpu=None))
    code, status = wire.send("PATCH", f"{DEPLOYMENTS}/{path}", patch, media)
    assert (code, status["reason"], list(status["details"])) == (422, "Invalid", ["causes"])
    assert status["message"].startswith(' "" is invalid: patch: Invalid value: ')
    assert [(cause["reason"], cause["field"]) for cause in status["details"]["causes"]] == [
        ("FieldValueInvalid", "patch")
    ]
    assert wire.send("PUT", f"{DEPLOYMENTS}/{path}", workload("web", 0, cpu=None) | patch).code == 400


def test_a_collection_goes_whole_or_not_at_all(wire):
    wire.must(
        "POST",
        classes := "/apis/scheduling.k8s.io/v1/priorityclasses",
        {"metadata": {"name": "low"}, "value": 1},
    )
    assert wire.send("DELETE", classes).code == 403
    assert "low" in wire.names(classes)


def test_preconditions_guard_a_deletion(wire):
    uid = wire.must("POST", MAPS, config_map("c"))["metadata"]["uid"]
    assert wire.send("DELETE", f"{MAPS}/c", {"preconditions": {"uid": "another"}}).code == 409
    assert wire.must("DELETE", f"{MAPS}/c", {"preconditions": {"uid": uid}})["status"] == "Success"


def test_a_finalizer_holds_an_object(wire):
    wire.must("POST", MAPS, {"metadata": {"name": "c", "finalizers": ["example.com/hold"]}})
    assert "deletionTimestamp" in wire.must("DELETE", f"{MAPS}/c")["metadata"]
    wire.must("PATCH", f"{MAPS}/c", {"metadata": {"finalizers": None}}, MERGE)
    assert wire.names(MAPS) == []


def test_another_scheduler_can_bind_its_pods(wire):
    wire.must("POST", PODS, pod("mine", {"app": "mine"}, cpu=None, schedulerName="other"))
    binding = {"metadata": {"name": "mine"}, "target": {"kind": "Node", "name": "worker2"}}
    assert wire.send("POST", f"{PODS}/mine/binding", binding).code == 201
    assert wire.names(f"{PODS}?fieldSelector=spec.nodeName=worker2,status.phase=Running") == ["mine"]
    assert wire.send("POST", "/api/v1/namespaces/default/bindings", binding).code == 409


def test_custom_resources_come_back_whole_in_every_version(wire):
    assert wire.send("GET", WIDGETS).code == 404
    wire.must("POST", DEFINITIONS, definition())
    assert wire.get("/apis/example.com")["preferredVersion"]["version"] == "v1"
    content = {"spec": {"size": 0, "parts": [], "odd": {"a": [1.5, ""]}}, "status": {"phase": "New"}}
    wire.must("POST", WIDGETS, {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}} | content)
    older = wire.get(f"{WIDGETS.replace('v1', 'v1beta1')}/w")
    assert (content | {"apiVersion": "example.com/v1beta1"}).items() <= older.items()
    assert wire.must("PATCH", f"{WIDGETS}/w", {"status": {"phase": "Old"}}, MERGE)["status"] == {"phase": "Old"}
    wire.must("DELETE", f"{DEFINITIONS}/widgets.example.com")
    wire.must("POST", DEFINITIONS, definition())
    assert wire.names(WIDGETS) == []


def test_an_autoscaler_survives_a_write_in_the_older_version(wire):
    newer, older = (f"/apis/autoscaling/{v}/namespaces/default/horizontalpodautoscalers" for v in ("v2", "v1"))
    memory = {
        "type": "Resource",
        "resource": {"name": "memory", "target": {"type": "AverageValue", "averageValue": "1"}},
    }
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "maxReplicas": 3, "metrics": [memory]}
    wire.must("POST", newer, {"metadata": {"name": "web"}, "spec": spec})
    wire.must("PATCH", f"{older}/web", {"spec": {"maxReplicas": 4}}, MERGE)
    assert wire.get(f"{newer}/web")["spec"] == spec | {"minReplicas": 1, "maxReplicas": 4}


def test_services_get_distinct_addresses_however_they_come(wire, podplan_sandbox, tmp_path):
    spec = {"type": "NodePort", "ports": [{"port": 80}]}
    assert "clusterIP" in wire.must("POST", SERVICES, {"metadata": {"name": "a"}, "spec": spec})["spec"]
    (tmp_path / "b.yaml").write_text(f"apiVersion: v1\nkind: Service\nmetadata: {{name: b}}\nspec: {spec}\n")
    assert podplan_sandbox.step(["apply", "-f", str(tmp_path / "b.yaml")]).ok
    a, b = (wire.get(f"{SERVICES}/{name}")["spec"] for name in "ab")
    assert a["clusterIP"] != b["clusterIP"]
    assert a["ports"][0]["nodePort"] != b["ports"][0]["nodePort"]


def test_events_count_repeats_and_are_capped(wire, podplan_sandbox, monkeypatch):
    for step in ("fail node worker", "wait 1m", "recover node worker") * 2:
        assert podplan_sandbox.step(step).ok
    [event] = wire.get("/apis/events.k8s.io/v1/events?fieldSelector=reason=NodeNotReady")["items"]
    assert (event["regarding"]["name"], event["deprecatedCount"]) == ("worker", 2)
    monkeypatch.setattr(events, "MAX_EVENTS", 10)
    wire.must("POST", DEPLOYMENTS, workload("web", 20, cpu=None))
    assert len(wire.names("/api/v1/events")) == 10


@pytest.mark.parametrize("subresource", ["log", "exec", "portforward"])
def test_no_container_runs_here(wire, subresource):
    wire.must("POST", PODS, pod("solo", {"app": "solo"}, cpu=None))
    assert wire.send("GET", f"{PODS}/solo/{subresource}").body["message"].startswith("no container runs here")


def test_it_does_not_guess_for_other_users(wire):
    assert wire.send("GET", PODS, headers={"Impersonate-User": "ann"}).code == 400


def _troubled(name, phase, **status):
    metadata = {"name": name, "namespace": "default", "creationTimestamp": "2025-01-01T00:00:00Z"}
    spec = pod(
        name, {"app": name}, cpu=None, nodeName="n", priority=0, initContainers=[{"name": "first", "image": "app:1"}]
    )["spec"]
    return pod(name, {"app": name}, cpu=None) | {
        "metadata": metadata,
        "spec": spec,
        "status": {"phase": phase} | status,
    }


_WAITING = {"name": "app", "restartCount": 7, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}


@pytest.mark.podplan_cluster(
    {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}, "status": {"allocatable": {"pods": "9"}}},
    _troubled(
        "crashing",
        "Running",
        podIP="192.0.2.7",
        conditions=[{"type": "Initialized", "status": "True"}, {"type": "Ready", "status": "False"}],
        containerStatuses=[_WAITING],
    ),
    _troubled(
        "starting",
        "Pending",
        startTime="2025-01-01T00:00:00Z",
        initContainerStatuses=[_WAITING | {"name": "first"}],
        containerStatuses=[{"name": "app", "state": {"waiting": {"reason": "PodInitializing"}}}],
    ),
)
def test_a_dumps_pods_keep_what_their_kubelets_said(wire):
    assert [row["cells"][:4] + row["cells"][5:7] for row in wire.get(PODS, headers=TABLE)["rows"]] == [
        ["crashing", "0/1", "CrashLoopBackOff", "7", "192.0.2.7", "n"],
        ["starting", "0/1", "Init:CrashLoopBackOff", "7", "<none>", "n"],
    ]


def test_a_sidecar_counts_as_ready_while_its_pod_initialises(wire):
    """The row is kube-apiserver 1.34.3's."""
    first = [{"name": "proxy", "image": "app:1", "restartPolicy": "Always"}, {"name": "setup", "image": "app:1"}]
    wire.must("POST", PODS, pod("solo", {"app": "solo"}, cpu=None, schedulerName="other", initContainers=first))
    running = {"started": True, "state": {"running": {}}}
    status = {
        "initContainerStatuses": [running | {"name": "proxy", "ready": True}, running | {"name": "setup"}],
        "containerStatuses": [{"name": "app", "state": {"waiting": {"reason": "PodInitializing"}}}],
    }
    wire.must("PATCH", f"{PODS}/solo/status", {"status": status}, MERGE)
    assert wire.get(PODS, headers=TABLE)["rows"][0]["cells"][:3] == ["solo", "1/2", "Init:1/2"]


@pytest.mark.parametrize(
    ("seconds", "shown"),
    [(0, "0s"), (119, "119s"), (120, "2m"), (599, "9m59s"), (659, "10m"), (10860, "3h1m"), (172799, "47h")],
)
def test_ages(seconds, shown):
    now = datetime(2026, 1, 1, tzinfo=UTC)
    assert age(now - timedelta(seconds=seconds), now) == shown


def test_the_events_that_clients_create_are_capped(wire, monkeypatch):
    monkeypatch.setattr(events, "MAX_EVENTS", 3)
    path = "/api/v1/namespaces/default/events"
    for number in range(5):
        about = {"kind": "Pod", "namespace": "default", "name": f"p{number}"}
        wire.must("POST", path, {"metadata": {"name": f"e{number}"}, "involvedObject": about})
    assert wire.names(path) == ["e2", "e3", "e4"]


def test_an_error_names_its_object_in_the_details(wire):
    wire.must("POST", DEPLOYMENTS, workload("web", 1, cpu=None))
    stale = workload("web", 1, cpu=None) | {"metadata": {"name": "web", "resourceVersion": "1"}}
    web = {"kind": "deployments", "group": "apps", "name": "web"}
    assert wire.send("POST", DEPLOYMENTS, workload("web", 1, cpu=None)).body["details"] == web
    assert wire.send("PUT", f"{DEPLOYMENTS}/web", stale).body["details"] == web
    absent = wire.send("POST", "/api/v1/namespaces/absent/configmaps", config_map("c"))
    assert absent.body["details"] == {"kind": "namespaces", "name": "absent"}
