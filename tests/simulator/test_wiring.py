"""The controller record, and the kinds of timer."""

import pytest
from msgspec.structs import replace

from podplan.apiserver import writes
from podplan.cluster.fields import ALL_FIELDS, ObjectField
from podplan.cluster.reasons import WriteReason
from podplan.controllers.base import Controller, Watch
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.simulator import clock, wiring
from tests.controllers.story import Story
from tests.manifests import deployment, job, named_nodes, pod, stateful_set


@pytest.fixture
def with_controller(monkeypatch):
    return lambda controller: monkeypatch.setattr(wiring, "CONTROLLERS", (*wiring.CONTROLLERS, controller))


def test_a_listed_controller_starts_watches_and_holds_deletions(with_controller):
    calls = []
    with_controller(
        Controller(
            watches=[Watch(Node, lambda plane, old, new: calls.append(new.name))],
            start=lambda plane: calls.append("start"),
            holds_deletion=lambda plane, obj: obj.name == "held",
        )
    )
    story = Story(named_nodes("a1"), pod("held"), pod("free")).do("label node a1 x=y", "delete pods --all --wait=false")
    assert calls == ["start", "a1"]
    assert [each.name for each in story.wait().pods()] == ["held"]


def test_a_watch_hears_only_of_its_fields_which_are_compared_by_value(with_controller):
    heard = []
    with_controller(Controller([Watch(Pod, lambda plane, old, new: heard.append(new), [ObjectField.METADATA])]))
    story = Story(named_nodes("a1"), pod("p")).mark()
    plane, (running,) = story.plane, story.pods()
    heard.clear()
    plane.write(replace(running, metadata=replace(running.metadata), spec=replace(running.spec)))
    unready = plane.write(replace(running, status=replace(running.status, ready=False)))
    labelled = writes.update_metadata(plane, unready, labels={"a": "b"})
    plane.remove(labelled)
    assert [event.changed for event in plane.log] == [
        set(),
        {ObjectField.STATUS, ObjectField.READINESS},
        {ObjectField.METADATA},
        ALL_FIELDS,
    ]
    assert heard == [labelled, None]


def test_the_cluster_is_idle_once_a_periodic_pass_changes_nothing(with_controller):
    passes = []

    def label_one_node(plane, _):
        passes.append((plane.now - plane.began).total_seconds())
        if node := next((node for node in plane.all(Node) if "seen" not in node.labels), None):
            writes.update_metadata(plane, node, labels=node.labels | {"seen": "yes"})

    with_controller(Controller(watches=[], start=lambda plane: plane.workqueue.every(10, label_one_node, "")))
    story = Story(named_nodes("a1 a2")).wait()
    assert (passes, story.plane.workqueue.next_due()) == ([10, 20, 30], None)
    story.wait(3600)
    assert len(passes) == 3
    story.do("label node a1 seen-").wait()
    assert passes[3:] == [3640, 3650]


@pytest.mark.parametrize(
    "manifest",
    [pod("p", activeDeadlineSeconds=500), job("j", activeDeadlineSeconds=500), deployment("web", 1, {"on": "nowhere"})],
)
def test_a_deadline_is_not_work(manifest):
    agenda = Story(named_nodes("a1"), manifest).plane.workqueue
    assert agenda.due
    assert agenda.only_deadlines_remain()


def test_a_pod_that_is_starting_or_stopping_is_work_whatever_its_deadline():
    story = Story(named_nodes("a1"), pod("p", activeDeadlineSeconds=20), startup_seconds=5, use_grace_periods=True)
    assert not story.plane.workqueue.only_deadlines_remain()
    assert story.wait(5).plane.workqueue.only_deadlines_remain()
    assert not story.do("delete pod p --wait=false").plane.workqueue.only_deadlines_remain()


def test_the_state_key_tells_apart_forks_whose_job_remembers_a_failure():
    story = Story(named_nodes("a1"), job("j"))
    untouched = story.plane.fork()
    assert hash(wiring.state_key(untouched)) == hash(wiring.state_key(story.plane))
    story.do("delete pods --all")
    clock.run_until(untouched, story.plane.now)
    assert wiring.state_key(untouched) != wiring.state_key(story.plane)


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ("scale statefulset web --replicas 0", WriteReason.SCALED_DOWN),
        ("set image statefulset/web app=app:2", WriteReason.ROLLOUT),
        ("drain a1", WriteReason.EVICTED),
        ("taint node a1 x=y:NoExecute", WriteReason.TAINT_EVICTED),
        ("delete node a1", WriteReason.NODE_GONE),
    ],
)
def test_the_write_that_stops_a_pod_says_why(step, reason):
    story = Story(named_nodes("a1"), stateful_set("web", 1)).mark().do(step).wait()
    reasons = {change.reason for change in story.plane.log if isinstance(change.old, Pod)}
    assert reasons - {WriteReason.UNSPECIFIED} == {reason}
