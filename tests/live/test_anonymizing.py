"""Renaming keeps every verdict."""

import json
import re
from pathlib import Path

import pytest

import podplan
from podplan.live.snapshot.anonymizing import Anonymizer
from podplan.readers.redaction import redact
from tests.manifests import node, pod
from tests.reference.decisions import RECORDED, read_cases


def verdicts(podplan_cli, objects, rename):
    def words(text):
        return sorted(re.split(r"[,.:]+(?: |$)", rename(text or "")))  # a message's reasons are sorted by name

    return [
        (
            rename(found["name"]),
            words(found["message"]),
            [(rename(each["name"]), each["feasible"], each["scores"]) for each in found["nodes"]],
            found["preemption"] and [list(map(rename, tie["victims"])) for tie in found["preemption"]["ties"]],
        )
        for found in podplan_cli("why", "-c", "-", "--no-fixes", "-o", "json", stdin=json.dumps(objects)).json()["pods"]
    ]


@pytest.mark.parametrize("name", ["core", "preemption", "volumes"])
def test_recorded_cases_keep_their_verdicts(podplan_cli, name):
    for case in read_cases(RECORDED / f"{name}.jsonl.gz")[::4]:
        objects = case["objects"] + case["probes"]
        anonymizer = Anonymizer.for_cluster(objects)
        renamed = [anonymizer.document(redact(obj, b"key")) for obj in objects]
        assert verdicts(podplan_cli, renamed, str) == verdicts(podplan_cli, objects, anonymizer.text), case["name"]


@pytest.mark.parametrize("name", ["devices", "device-taints"])
def test_recorded_cases_with_devices_keep_their_nodes(podplan_cli, name):
    for case in read_cases(RECORDED / f"{name}.jsonl.gz")[::5]:
        objects = case["objects"] + case["probes"]
        anonymizer = Anonymizer.for_cluster(objects)
        renamed = [anonymizer.document(redact(obj, b"key")) for obj in objects]
        assert not re.search("fabric|example|probe", json.dumps(renamed))
        found = [(pod, nodes) for pod, _, nodes, _ in verdicts(podplan_cli, renamed, str)]
        assert found == [(pod, nodes) for pod, _, nodes, _ in verdicts(podplan_cli, objects, anonymizer.text)]


def test_every_key_that_podplan_reads_is_left_alone():
    sources = "".join(path.read_text() for path in Path(podplan.__file__).parent.rglob("*.py"))
    keys = set(re.findall(r'"([a-z0-9.-]+\.(?:io|sh|dev|com|aws)/[\w.-]+)"', sources))
    assert len(keys) > 50
    assert {key for key in keys if "example" not in key and Anonymizer().text(key) != key} == set()


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("data-hunter-db-12", r"[a-z]{4}-[a-z]{6}-db-12"),
        ("node-role.kubernetes.io/hunter", r"node-role\.kubernetes\.io/[a-z]{6}"),
        ("hunter.storageclass.storage.k8s.io/requests.storage", r"[a-z]{6}\.storageclass\..*/requests\.storage"),
        ("gcr.io/hunter/app:latest", r"[a-z]{3}\.io/[a-z]{6}/app:latest"),
        ("ip-192-168-1-23.ec2.internal", r"ip-10-0-0-1\.[a-z]{3}\.[a-z]{8}"),
        ("2600:1f14::1", "fd00::1"),
    ],
)
def test_what_a_user_chose_is_renamed(text, shape):
    renamed = Anonymizer().text(text)
    assert re.fullmatch(shape, renamed)
    assert "hunter" not in renamed


@pytest.mark.parametrize(
    "spelling",
    [
        "203.0.113.77",
        "ec2-203-0-113-77.compute-1.amazonaws.com",
        "host203-000-113-077",
        "node_203_0_113_77",
        "77.113.0.203.bc.googleusercontent.com",
        "203.0.113.77:5000/app",
        "example.kubernetes.io/203.0.113.77",
        "::ffff:203.0.113.77",
        "[2001:4860:4860::8888]:5000/app",
        "2001:4860:4860:0:0:0:0:8888/64",
        "2001-4860-4860--8888.sslip.io",
        "node-2001-4860-4860-0-0-0-0-8888",
    ],
)
def test_an_anonymized_snapshot_holds_no_address(take, spelling):
    machine = node(spelling, labels={"where": spelling})
    machine["spec"]["providerID"] = f"cloud://{spelling}"
    machine["status"]["addresses"] = [{"type": "ExternalDNS", "address": spelling}]
    text = take([machine, pod("p", cpu="1", nodeName=spelling)], "--anonymize").read_text()
    assert not re.search(r"\b(203|113|0?77|2001|4860|8888)\b", text.replace("_", " "))
    _, renamed_pod, renamed_node = json.loads(text)["items"]
    assert renamed_pod["spec"]["nodeName"] == renamed_node["metadata"]["name"]


def test_a_version_and_an_ordinal_are_not_taken_for_an_address():
    member = pod("kafka-3-6-1-0", cpu="1")
    member["metadata"]["ownerReferences"] = [{"kind": "StatefulSet", "name": "kafka-3-6-1"}]
    renamed = Anonymizer.for_cluster([member]).document(member)["metadata"]
    assert renamed["name"] == renamed["ownerReferences"][0]["name"] + "-0"
