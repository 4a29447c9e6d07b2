import pytest

from podplan.model.configuration import SchedulerConfiguration
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.warnings import Warnings
from podplan.readers import dumps
from podplan.readers.dumps import read_dump
from podplan.readers.sources import Text
from tests.readers.samples import NODE, OBJECTS, POD, as_json, as_yaml, dump_documents, listed, refusal, warnings_from

pytestmark = pytest.mark.parametrize("spell", [as_yaml, as_json])


def test_objects_are_typed_and_unknown_ones_pass(spell):
    rollout = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "metadata": {"name": "web"}, "spec": 3}
    profile = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    future = POD | {"metadata": {"name": "web", "labels": None}, "future": {}}
    node, pod, other, configuration = read_dump([Text(spell(listed([NODE, future, rollout, profile])))], Warnings())
    assert (type(node), type(pod), type(configuration)) == (Node, Pod, SchedulerConfiguration)
    assert (node.allocatable["cpu"], pod.key, other.kind) == (4000, "default/web", "Rollout")


@pytest.mark.parametrize(
    ("change", "written", "words"),
    [
        ({"spec": {"priority": "high"}}, "high", "Pod shop/web: spec.priority: Expected"),
        ({"spec": {"nodeSelector": {"spot": True}}}, "nodeSelector", "quote"),
        ({"kind": "POD"}, "POD", "must be spelt Pod"),
        ({"kind": "Pod "}, "Pod ", "must be spelt Pod"),
    ],
)
def test_a_malformed_object_is_named_with_its_line(spell, change, written, words):
    text = spell(listed([NODE, POD | change]))
    error = refusal(dump_documents, Text(text))
    assert words in error.cause
    assert error.origin.line == text.count("\n", 0, text.index(written)) + 1


def test_a_pod_needs_a_name(spell):
    assert "no metadata.name" in refusal(dump_documents, Text(spell(POD | {"metadata": {}}))).cause


def test_an_unquoted_annotation_is_forgiven(spell):
    text = spell(POD | {"metadata": {"name": "web", "annotations": {"cost": 5, "safe": True}}})
    assert read_dump([Text(text)], Warnings())[0].metadata.annotations == {"cost": "5", "safe": "true"}


def test_warnings(spell):
    budget = {"apiVersion": "policy/v1beta1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"}}
    removed, no_nodes = warnings_from(dump_documents, Text(spell(listed([POD, budget]))))
    assert "removed in Kubernetes 1.25" in removed
    assert "no nodes" in no_nodes
    assert warnings_from(dump_documents, Text(spell(POD)), NODE) == []


def test_progress_rises_to_the_total(spell, monkeypatch):
    monkeypatch.setattr(dumps, "_PROGRESS_INTERVAL_BYTES", 1000)
    text, reports = spell(listed(OBJECTS * 20)), []
    read_dump([Text(text), Text(text)], Warnings(), progress=lambda *report: reports.append(report))
    total = 2 * len(text.encode())
    assert reports == sorted(reports)
    assert len(set(reports)) > 10
    assert (reports[0], reports[-1]) == ((0, total), (total, total))


def test_an_error_in_a_list_has_its_items_line(spell):
    text = spell(NODE) + ("---\n" if spell is as_yaml else "") + spell(listed([*OBJECTS, {"apiVersion": "v2"}]))
    line = text.count("\n", 0, text.index("v2")) + (spell is as_yaml)
    assert refusal(dump_documents, Text(text)).origin.line == line
