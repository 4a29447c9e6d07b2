import json
import shlex

import pytest

from podplan import Cluster
from podplan.cluster.choices import ChoiceNeeded
from podplan.cluster.rendering import render
from podplan.model.errors import ApiError
from podplan.model.view import Assumptions
from podplan.sandbox.rest.request import mistyped
from podplan.simulator.load.loader import Settings, open_cluster
from podplan.simulator.phases import start_cluster
from podplan.steps import runner
from podplan.steps.drain import drain
from podplan.steps.patch import decoding_errors_as_invalid
from tests.reference.control_plane import RefCluster, read_objects
from tests.test_docs import ROOT

# None of these depends on a tie or a race.
DIALOGUE = """
create namespace shop
create namespace shop
create deployment web --image=app:1 --replicas=0
create pdb web --selector app=web --min-available=1
expose deploy web
expose deploy web --port=80
expose deploy web --port=80
label nodes worker a=b
label nodes worker a=b
label nodes worker a=c
label nodes worker a=c --overwrite
label nodes worker nowhere a-
label nodes worker a-
annotate node worker a=b
annotate node worker a=c
taint nodes worker a=b:NoSchedule
taint nodes worker a=c:NoSchedule
taint nodes worker a=c:NoSchedule --overwrite
taint nodes worker a:NoExecute-
taint nodes worker a-
cordon worker3
cordon worker3
uncordon worker3 nowhere
uncordon -l kubernetes.io/hostname=worker3
scale deploy web --replicas=0 --current-replicas=2
scale deploy nothing --replicas=1
scale deploy/web --replicas=0
rollout undo deploy/web
set image deploy/web app=app:2
set image deploy/web app=app:2
set image deploy/web other=app:2
set resources deploy/web --limits=cpu=1
set env deploy/web A=1 B=2
set env deploy/web A=1
set env deploy/web B-
rollout pause deploy/web
rollout pause deploy/web
rollout restart deploy/web
rollout undo deploy/web
rollout resume deploy/web
rollout undo deploy/web --to-revision=9
patch deploy web -p '{"spec":{"replicas":0}}'
patch deploy web -p '{"spec":{"replicas":-1}}'
patch deploy web --type=merge -p '{"spec":{"minReadySeconds":1}}' --dry-run=server
patch deploy web -p '{"metadata":{"namespace":"shop"}}'
patch deploy web --type=json -p '[{"op":"remove","path":"/spec/nothing"}]'
delete gizmo x
delete pod -l app=none
delete pod x --ignore-not-found
delete deploy web
run solo --image=x --overrides='{"spec":{"nodeName":"worker2"}}'
label pod solo run-
expose pod solo --port=80
drain worker2
drain worker2 --force
"""


@pytest.mark.real
def test_verbs_say_what_kubectl_says():
    ours, differences = Cluster(), []
    with RefCluster() as real:
        real.load(read_objects(ROOT / "tests/cases/kubectl/cluster.yaml"))
        for line in DIALOGUE.strip().splitlines():
            done, result = real.kubectl(*shlex.split(line)), ours.run(line)
            said = done.returncode == 0, sorted((done.stdout + done.stderr).splitlines())
            if (result.ok, sorted(result.output)) != said:
                differences.append((line, said, result.output))
    assert not differences, "\n".join(map(str, differences))


def plane_after(*lines, **assumed):
    plane = open_cluster([], Settings(assumptions=Assumptions(**assumed)))
    start_cluster(plane)
    for line in lines:
        assert runner.run(plane, runner.parse(line)).ok
    return plane


GUARDED = (
    "cordon worker2 worker3",
    "create deployment web --image=x --replicas=3",
    "create pdb web --selector app=web --max-unavailable=1",
    "uncordon worker2 worker3",
    "wait 1m",
)


def test_a_budget_paces_a_drain_in_rounds_of_five_seconds():
    result = runner.run(plane_after(*GUARDED, startup_seconds=12), runner.parse("drain worker"))
    assert (result.ok, result.end - result.start) == (True, 15 + 15)


def test_a_timeout_that_was_only_too_short_is_not_for_ever():
    result = drain(plane_after(*GUARDED, startup_seconds=30), ["worker"], timeout=10)
    assert not result.ok
    assert [(blocker.budgets, blocker.forever) for blocker in result.blockers] == [(("web",), False)] * 2


def test_a_drain_with_nowhere_to_go_stops_by_itself():
    result = drain(plane_after(*GUARDED), ["worker", "worker2", "worker3"])
    assert [(each.reason, each.forever) for each in result.blockers] == [
        ("budget web needs 2 healthy and has 2", True)
    ] * 2


def test_a_dead_node_cannot_be_drained():
    [blocker] = drain(plane_after(GUARDED[0], "run x --image=x", "fail node worker"), ["worker"], force=True).blockers
    assert (blocker.forever, blocker.reason) == (True, "it stays Terminating, because its node does not answer")


def test_delete_waits_for_the_grace_period():
    result = runner.run(plane_after("run x --image=x", use_grace_periods=True), runner.parse("delete pod x"))
    assert (result.ok, result.end - result.start) == (True, 30)


def test_rollout_status_gives_up_at_the_progress_deadline():
    plane = plane_after("cordon worker worker2 worker3", "create deployment web --image=x")
    result = runner.run(plane, runner.parse("rollout status deploy/web"))
    assert (result.output[-1], result.end) == ('error: deployment "web" exceeded its progress deadline', 2 + 600)


def test_files_can_be_kept_from_the_disk():
    step = runner.parse("apply -f examples/payments.yaml", folder=ROOT)
    given = {"examples/payments.yaml": "apiVersion: v1\nkind: Namespace\nmetadata: {name: a}"}
    assert not runner.run(plane_after(), step, files={}).ok
    assert runner.run(plane_after(), step, files=given, at_once=True).output == ["namespace/a created"]
    assert runner.run(plane_after(), step).output == ["deployment.apps/payments created"]


def test_a_wrongly_typed_patch_is_invalid():
    step = runner.parse("""patch deploy web --type=merge -p '{"spec":{"replicas":"x"}}'""")
    [said] = runner.run(plane_after("create deployment web --image=x"), step).output
    assert said.startswith("The request is invalid: patch: Invalid value: ")  # kubectl quotes the whole object next
    assert said.endswith("cannot unmarshal string into Go struct field DeploymentSpec.spec.replicas of type int32")


def test_a_patch_that_cannot_be_decoded_gives_its_whole_cause():
    with pytest.raises(ApiError) as raised, decoding_errors_as_invalid():
        raise mistyped("metadata.labels.a: b", "a string")
    assert raised.value.causes[0].message == "Invalid value: metadata.labels.a: b must be a string"


TCP, UDP = {"port": 53, "protocol": "TCP", "targetPort": 53}, {"port": 53, "protocol": "UDP", "targetPort": 53}


@pytest.mark.parametrize(
    ("protocols", "ports"),
    [
        (["TCP"], [TCP]),
        (["UDP"], [UDP]),
        (["UDP", "TCP"], [UDP | {"name": "port-1-udp"}, TCP | {"name": "port-1-tcp"}]),
    ],
)
def test_expose_keeps_the_containers_protocols(protocols, ports):
    """The ports are those that kubectl 1.34.3 makes."""
    container = {"name": "a", "image": "a", "ports": [{"containerPort": 53, "protocol": each} for each in protocols]}
    plane = plane_after(f"run dns --image=a --overrides='{json.dumps({'spec': {'containers': [container]}})}'")
    assert runner.run(plane, runner.parse("expose pod dns")).output == ["service/dns exposed"]
    assert render(plane, plane.store.find("Service", "default", "dns"))["spec"]["ports"] == ports


def test_an_unknown_field_selector_fails_with_nothing_to_select():
    result = runner.run(plane_after(), runner.parse("delete pods --field-selector bogus=1"))
    assert not result.ok
    assert result.output[0].endswith("field label not supported: bogus")


def test_a_type_that_lacks_a_field_does_not_spare_the_others():
    step = runner.parse("delete deploy,pod --field-selector status.phase=Running --ignore-not-found")
    result = runner.run(plane_after("run x --image=x"), step)
    assert not result.ok
    assert 'pod "x" deleted from default namespace' in result.output


def test_a_tie_can_stop_a_step():
    plane = plane_after()
    plane.chooser.stops = True
    with pytest.raises(ChoiceNeeded):
        runner.run(plane, runner.parse("run x --image=x"))


def test_a_new_node_inherits_what_lasts():
    cluster = Cluster()
    cluster.taint("worker", "pool=a:NoSchedule")
    cluster.cordon("worker")
    cluster.add_node("fresh", like="worker", zone="b")
    node = cluster.nodes()[-1]
    assert (node.taints, node.zone, node.labels["kubernetes.io/hostname"]) == (["pool=a:NoSchedule"], "b", "fresh")


def test_a_cloud_removes_a_dead_node_unless_it_recovers():
    cluster = Cluster()
    cluster.fail("worker", "worker2", remove_after="2m")
    cluster.recover("worker2")
    cluster.wait("3m")
    assert [node.name for node in cluster.nodes()] == ["control-plane", "worker2", "worker3"]


def test_each_method_is_its_step():
    cluster, web = Cluster(), "deploy/web"
    results = [
        cluster.create(ROOT / "examples/tutorial/web.yaml"),
        cluster.label(web, "a=b", overwrite=True),
        cluster.annotate(web, "a=b"),
        cluster.set_image(web, "app:2"),
        cluster.set_resources(web, requests={"cpu": "1", "memory": "1Gi"}),
        cluster.patch(web, {"spec": {"replicas": 1}}),
        cluster.rollout("undo", web),
        cluster.scale(web, 0),
        cluster.delete(web),
    ]
    assert [result.output[0].split(" ", 1)[1] for result in results] == [
        "created", "labeled", "annotated", "image updated", "resource requirements updated", "patched", "rolled back",
        "scaled", '"web" deleted from default namespace',
    ]  # fmt: skip
