"""A snapshot holds only what podplan reads, and answers as the full dump does."""

import json
import random
import re
from pathlib import Path

import msgspec
import pytest

from podplan.admission import defaults
from podplan.admission.decoding import decode
from podplan.cluster.inventory import Inventory
from podplan.live.snapshot.document import redacted_object
from podplan.model import kinds, schema
from podplan.model.base import LAST_APPLIED
from podplan.model.decoding import Decoder
from podplan.model.warnings import Warnings
from podplan.model.workloads import CustomWorkload
from podplan.readers import snapshot_fields, snapshot_key
from podplan.readers.dumps import read_dump
from podplan.readers.redaction import redact
from tests.live.snapshots import web
from tests.manifests import namespace, node, pod, stored

KEY = b"key"
DEVICE_KINDS = [kind for kind in kinds.OPTIONAL if kind.kind.startswith(("ResourceClaim", "ResourceSl", "DeviceClass"))]
SNAPSHOT_KINDS = (*kinds.BUILT_IN, *DEVICE_KINDS, kinds.EVENT)
PRODUCTION = Path(__file__).parents[2] / "examples/production"
SCALARS = {"boolean": True, "int32": 1, "int64": 1, "double": 1, "Quantity": "1"}
SCALARS |= dict.fromkeys(("Time", "MicroTime"), "2026-01-01T00:00:00Z")


def with_environment(*variables, **metadata):
    made = pod("p", cpu="1")
    made["spec"]["containers"][0]["env"] = list(variables)
    made["metadata"] |= metadata
    return made


def test_digests_differ_by_key_and_by_variable_and_are_left_as_they_are():
    made = with_environment({"name": "A", "value": "x"}, {"name": "B", "value": "x"}, annotations={"a/b": "x"})
    one, other = redact(made, b"one"), redact(made, b"other")
    assert len({entry["value"] for form in (one, other) for entry in form["spec"]["containers"][0]["env"]}) == 4
    assert redact(one, b"one") == one


def test_labels_that_are_named_like_hidden_fields_stay():
    labels = {"env": "prod", "command": "x", "args": "y", "annotations": "z"}
    assert redact(pod("p", cpu="1", labels=labels), KEY)["metadata"]["labels"] == labels


def test_a_containers_last_words_and_an_unreadable_note_go():
    made = with_environment(annotations={"kubectl.kubernetes.io/last-applied-configuration": "{PLANTED"})
    made["status"] = {"containerStatuses": [{"lastState": {"terminated": {"message": "PLANTED", "exitCode": 1}}}]}
    assert "PLANTED" not in json.dumps(redact(made, KEY))


@pytest.mark.parametrize(
    "faulty",
    [
        with_environment({"name": "PORT", "value": 80}),
        with_environment({"name": "A=B"}),
        with_environment({"name": "A", "vaule": "x"}),
        with_environment(annotations={"example.com/port": 80}),
        with_environment(annotations={"two words": "x"}),
    ],
)
def test_a_faulty_manifest_is_still_refused_on_a_snapshot(podplan_cli, server, tmp_path, faulty):
    def deployment(made):
        metadata = made["metadata"] | {"labels": {"app": "web"}}
        spec = {"selector": {"matchLabels": {"app": "web"}}, "template": {"metadata": metadata, "spec": made["spec"]}}
        return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}

    server.items.update(nodes=[stored(node("n"))], deployments=[stored(deployment(pod("p", cpu="1")))])
    podplan_cli("snapshot", "--live", tmp_path / "snapshot.json")
    sound, refused = (
        podplan_cli("place", "-c", tmp_path / "snapshot.json", "-f", "-", stdin=json.dumps(deployment(made)))
        for made in (with_environment({"name": "A", "value": "x"}), faulty)
    )
    assert (sound.exit_code, refused.exit_code) == (0, 2)


@pytest.mark.parametrize("flags", [None, (), ("--anonymize",)])
def test_a_pool_grows_to_the_maximum_in_the_autoscalers_arguments(podplan_cli, server, flags):
    autoscaler = pod("scaler", cpu="0", nodeName="first")
    autoscaler["spec"]["containers"][0] |= {
        "image": "registry.example/cluster-autoscaler:v1.33.0",
        "args": ["--nodes=1:3:eks-general-4ac9", "--token=PLANTED"],
    }
    first = node("first", cpu="1", labels={"eks.amazonaws.com/nodegroup": "general"})
    server.items.update(
        nodes=[stored(first)], pods=list(map(stored, [autoscaler, *(pod(name, cpu="1") for name in "abcde")]))
    )
    snapshot = None if flags is None else podplan_cli("snapshot", "--live", *flags).stdout
    source = ("-c", "-") if snapshot else ("--live",)
    assert len(podplan_cli("what-if", *source, "wait 1h", "-o", "json", stdin=snapshot).json()["nodes"]) == 3
    assert "PLANTED" not in (snapshot or "")


def filled(type_name, draw, *, allowed=False):
    """Return a value of a type with most of its fields set, and a secret in all text that is not on the allow-list."""
    text = "1" if allowed else f"PLANTED-{draw.random()}"
    if type_name.startswith(schema.LIST_OF):
        return [filled(type_name.removeprefix(schema.LIST_OF), draw, allowed=allowed)]
    if type_name.startswith(schema.MAP_OF):
        item = filled(type_name.removeprefix(schema.MAP_OF), draw, allowed=allowed)
        return {text: item}
    if type_name.endswith(("RawExtension", "FieldsV1")):
        return {text: {"spec": [text]}}
    if not (fields := snapshot_fields.fields_of(type_name)):
        return SCALARS.get(type_name.rpartition(".")[2], text)
    listed = snapshot_fields.allowed_fields(type_name)
    chosen = (name for name in fields if name == "metadata" or draw.random() < 0.9)
    return {name: filled(fields[name].type, draw, allowed=name in listed) for name in chosen}


def filled_object(kind, seed):
    made = filled(schema.resource_for(kind.api_version, kind.kind).type, random.Random(seed))
    return made | {"apiVersion": kind.api_version, "kind": kind.kind}


@pytest.mark.parametrize("kind", SNAPSHOT_KINDS, ids=lambda kind: kind.kind)
def test_no_text_outside_the_allow_list_survives(kind):
    for seed in range(5):
        made = filled_object(kind, seed)
        made["metadata"]["annotations"] = {"PLANTED": "PLANTED", LAST_APPLIED: json.dumps(made)}
        made["metadata"]["laterField"] = {"PLANTED": ["PLANTED"]}
        redacted = redact(made, KEY)
        assert re.findall(".{0,60}PLANTED", json.dumps(redacted)) == []
        assert redact(redacted, KEY) == redacted


def text_in(value, path=""):
    """Yield the paths at which a decoded object holds a secret, outside the documents that it keeps whole."""
    if isinstance(value, msgspec.Struct):
        for name in set(value.__struct_fields__) - {"annotations", "message", "job_template", "volume_claim_templates"}:
            yield from text_in(getattr(value, name), f"{path}.{name}")
    elif isinstance(value, dict | tuple | list):
        for item in value.items() if isinstance(value, dict) else value:
            yield from text_in(item, path)
    elif isinstance(value, str) and "PLANTED" in value:
        yield path


@pytest.mark.parametrize("kind", SNAPSHOT_KINDS, ids=lambda kind: kind.kind)
def test_the_allow_list_has_every_field_that_the_model_reads(kind):
    found = {path for seed in range(5) for path in text_in(Decoder().from_document(filled_object(kind, seed)))}
    assert found == set()


def test_the_allow_list_names_only_real_fields():
    types = {}
    for name in (*schema.definition_names(), *snapshot_fields.PARTIAL_TYPES):
        types.setdefault(name.rpartition(".")[2], set()).update(snapshot_fields.fields_of(name))
    for name, listed in snapshot_fields._TEXT_FIELDS.items():
        assert set(listed.split()) <= types[name], name


@pytest.mark.parametrize("kind", SNAPSHOT_KINDS, ids=lambda kind: kind.kind)
def test_defaults_are_the_same_before_and_after_redaction(kind):
    """A snapshot's object is redacted with its defaults, and a manifest before it gets them."""

    def bare(value):
        if isinstance(value, dict):
            return {key: bare(item) for key, item in value.items() if key not in defaulted}
        return [bare(item) for item in value] if isinstance(value, list) else value

    defaulted = {name for fields in defaults.CONSTANT.values() for name in fields} | {"fsType", "user", "keyring"}
    type_name = schema.resource_for(kind.api_version, kind.kind).type
    manifest = bare(filled_object(kind, 0)) | {"apiVersion": kind.api_version, "status": None}
    stored_first, redacted_first = redact(decode(manifest, type_name)[0], KEY), decode(redact(manifest, KEY), type_name)
    assert stored_first.get("spec") == redacted_first[0].get("spec")


def production_objects():
    objects = read_dump([str(PRODUCTION / "cluster")], Warnings())
    return [json.loads(bytes(obj.document)) | {"apiVersion": obj.api_version, "kind": obj.kind} for obj in objects]


def custom(kind, spec):
    return {"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "one"}, "spec": spec}


def test_a_snapshot_holds_no_password_from_a_custom_owner(podplan_cli):
    head = {"rayStartParams": {"redis-password": "PLANTED"}, "template": web()["spec"]["template"]}
    ray = custom("RayCluster", {"headGroupSpec": head, "pin": 73519}) | {"status": {"endpoint": "PLANTED"}}
    ray["metadata"]["annotations"] = {LAST_APPLIED: json.dumps(ray)}
    redacted = json.dumps(redact(ray, KEY))
    assert not re.search("PLANTED|hunter2|73519|headGroupSpec|redis", redacted)
    assert "holds a pod template" in podplan_cli("place", "-c", "-", stdin=json.dumps(node("n")) + redacted).stderr


def test_a_custom_workload_keeps_its_template_but_no_field_of_its_own():
    template = web(ownField={"pin": 73519}, volumes=[{"name": "v", "cloudInit": "PLANTED"}])["spec"]["template"]
    template["spec"]["containers"][0]["env"] += [{"name": "A=PLANTED"}, {"name": "B", "value": 73519}]
    template["metadata"]["annotations"] = {"not a key": "PLANTED"}
    redacted = redact(custom("Fleet", {"replicas": 2, "template": template, "ownField": True}), KEY)
    assert not re.search("PLANTED|hunter2|73519|ownField|cloudInit", json.dumps(redacted))
    fleet = Decoder().from_document(redacted)
    assert isinstance(fleet, CustomWorkload)
    assert (fleet.spec.replicas, fleet.spec.template.spec.containers[0].image) == (2, "app:1")


def test_a_snapshot_holds_no_password_from_a_controller_revision(take):
    volumes = [{"name": "init", "cloudInitNoCloud": {"userData": "password: PLANTED"}}]
    revision = {"kind": "ControllerRevision", "metadata": {"name": "vm-1"}, "revision": 1}
    text = take([revision | {"data": {"spec": {"template": {"spec": {"volumes": volumes}}}}}]).read_text()
    assert "vm-1" in text
    assert not re.search("PLANTED|cloudInit", text)


@pytest.mark.parametrize(
    "question",
    [("place",), ("why", "--no-fixes"), ("audit",), ("what-if", "cordon -l kubernetes.io/os=linux", "wait 10m")],
    ids=lambda question: question[0],
)
def test_a_production_cluster_answers_the_same_when_redacted(podplan_cli, question):
    full = production_objects()
    redacted = [obj if obj["apiVersion"] == "podplan.dev/v1" else redacted_object(obj, KEY) for obj in full]
    one, other = (podplan_cli(*question, "-c", "-", "-o", "json", stdin=json.dumps(dump)) for dump in (full, redacted))
    assert one.json()["cluster"]["nodes"] == sum(obj["kind"] == "Node" for obj in full)
    assert (other.exit_code, other.json()) == (one.exit_code, one.json())


def test_a_custom_owners_revision_keeps_no_field_of_its_own():
    metadata = {"name": "one", "ownerReferences": [{"apiVersion": "example.com/v1", "kind": "Fleet"}]}
    revision = {"apiVersion": "apps/v1", "kind": "ControllerRevision", "metadata": metadata}
    assert not re.search("ownField|73519", json.dumps(redact(revision | {"data": web(ownField=73519)}, KEY)))


def test_a_production_clusters_own_workloads_start_no_pod_until_they_change(podplan_cli, tmp_path):
    key, full = snapshot_key.get_or_create(), production_objects()
    redacted = [obj if obj["apiVersion"] == "podplan.dev/v1" else redact(obj, key) for obj in full]
    (tmp_path / "full.json").write_text(json.dumps(full))
    (tmp_path / "redacted.json").write_text(
        json.dumps([Inventory(key_id=snapshot_key.id_of(key)).document(), *redacted])
    )
    workloads = [obj for obj in full if obj["kind"] in ("Deployment", "StatefulSet", "DaemonSet", "Rollout")]

    def new_pods(dump):
        run = podplan_cli("place", "-c", tmp_path / dump, "-f", "-", "-o", "json", stdin=json.dumps(workloads))
        return sorted(found["workload"] for found in run.json()["pods"] if found["new"])

    assert new_pods("redacted.json") == new_pods("full.json") == []
    for workload in workloads:
        if template := workload["spec"].get("template"):
            template["spec"]["containers"][0]["workingDir"] = "/elsewhere"
    assert set(new_pods("redacted.json")) == set(new_pods("full.json")) != set()


@pytest.mark.parametrize("flags", [(), ("--anonymize",)])
def test_a_snapshot_keeps_what_a_mesh_reads(take, flags):
    annotations = {"linkerd.io/inject": "enabled", "config.linkerd.io/proxy-cpu-request": "250m"}
    meshed = pod("p", metadata={"annotations": {"sidecar.istio.io/proxyMemory": "2Gi"}})
    meshed["spec"]["containers"][0]["name"] = "istio-proxy"
    shop = namespace("shop", labels={"istio-injection": "enabled"}, annotations=annotations)
    items = {item["kind"]: item for item in json.loads(take([shop, meshed], *flags).read_text())["items"]}
    assert items["Namespace"]["metadata"]["annotations"] == annotations
    assert items["Namespace"]["metadata"]["labels"] == {"istio-injection": "enabled"}
    assert items["Pod"]["metadata"]["annotations"] == {"sidecar.istio.io/proxyMemory": "2Gi"}
    assert items["Pod"]["spec"]["containers"][0]["name"] == "istio-proxy"
