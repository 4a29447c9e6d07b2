"""Renaming keeps every verdict."""

import json
import re
from pathlib import Path

import pytest

import podplan
from podplan.intake.redaction import redact
from podplan.live.anonymizing import Anonymizer, ordered_numbers
from tests.reference.decisions import RECORDED, read_cases


def verdicts(podplan_cli, objects, rename):
    def words(text):
        return sorted(re.split(r"[,.:]+(?: |$)", rename(text or "")))  # a message's reasons are sorted by name

    return [
        (
            rename(pod["name"]),
            words(pod["message"]),
            [(rename(node["name"]), node["feasible"], node["scores"]) for node in pod["nodes"]],
            pod["preemption"] and [list(map(rename, tie["victims"])) for tie in pod["preemption"]["ties"]],
        )
        for pod in podplan_cli("why", "-c", "-", "--no-fixes", "-o", "json", stdin=json.dumps(objects)).json()["pods"]
    ]


@pytest.mark.parametrize("name", ["core", "preemption", "volumes"])
def test_recorded_cases_keep_their_verdicts(podplan_cli, name):
    for case in read_cases(RECORDED / f"{name}.jsonl.gz")[::4]:
        objects = case["objects"] + case["probes"]
        anonymizer = Anonymizer(ordered_numbers(objects))
        renamed = [anonymizer.document(redact(obj, "salt")) for obj in objects]
        assert verdicts(podplan_cli, renamed, str) == verdicts(podplan_cli, objects, anonymizer.text), case["name"]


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
