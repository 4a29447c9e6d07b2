"""`get`, `describe` and `events` as steps."""

import json
import re
import shlex

import pytest
import yaml

from podplan import Cluster
from podplan.readers.builtin import builtin_cluster
from podplan.sandbox.session import Session
from podplan.steps import runner
from tests.reference.control_plane import RefCluster
from tests.steps.test_verbs import plane_after
from tests.test_docs import ROOT

OBJECTS = """
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, labels: {app: db}}
spec:
  replicas: 3
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db, example.com/tier: "1"}}
    spec:
      nodeSelector: {kubernetes.io/hostname: worker}
      tolerations: [{key: a, value: b, effect: NoSchedule}, {key: c, operator: Exists}]
      topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: z, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: db}}}
      containers:
      - {name: app, image: app, resources: {requests: {cpu: 1500m, memory: 1Gi}, limits: {memory: 1500M}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: app}]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {nodeSelector: {gpu: "true"}, containers: [{name: app, image: app}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: 0 2 * * *
  jobTemplate:
    metadata: {labels: {a: b}}
    spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}
"""
# None of these prints a generated name, an address, or a failed attempt that only a race can cause.
SAME_AS_KUBECTL = r"""
get pods
get pods -A --no-headers
get pods -L app,example.com/tier,absent
get sts,deploy,ds -o wide
get all -l app=db
get sts/db deploy/web --show-labels
get pods --field-selector spec.nodeName=worker -o name
get pods --sort-by=.status.phase -o name
get pods -l app=none
get pods -l app=none -o json
get pods -l app=none -o yaml
get pv
get pods db-0 absent
get pod absent --ignore-not-found
get gizmos
get pods -o custom-columns=NODE:spec.nodeName,T:.spec.tolerations[*].key,R:.spec.containers[0].resources
get pods -o jsonpath='{range .items[*]}{.metadata.name}{"\t"}{.spec.nodeName}{"\n"}{end}'
get pod db-2 -o jsonpath='{.status.conditions[?(@.type=="PodScheduled")].reason} {.spec.nodeSelector}'
get nodes -o jsonpath='{.items[*].metadata.labels.kubernetes\.io/hostname}'
get events --field-selector involvedObject.name=db-0,reason=Scheduled -o custom-columns=R:.reason,M:.message
events --for pod/db-0 --types=Normal
describe pod absent
create job by-hand --from=cronjob/nightly
create job other --from=deploy/web
get job by-hand -o jsonpath='{.metadata.labels} {.metadata.annotations} {.metadata.ownerReferences[0].controller}'
autoscale deploy web --min=2 --max=5 --cpu=500m --memory=70%
autoscale sts db --max=5
get hpa -o jsonpath='{.items[*].spec}'
"""
DESCRIBED = ("pod db-0", "node worker", "node control-plane", "sts db", "deploy web", "ds agent", "cj", "job by-hand")


def without_times(lines):
    return [re.sub(r"\b\d+s\b *", "AGE ", line).rstrip() for line in lines]


def words(lines):
    return [" ".join(re.sub(r"/[\d.]*$", "", line).split()) for line in without_times(lines)]


@pytest.mark.real
def test_steps_print_what_kubectl_prints(tmp_path):
    (tmp_path / "objects.yaml").write_text(OBJECTS)
    ours, differences = Cluster(), []
    assert ours.run(["apply", "-f", str(tmp_path / "objects.yaml")]).ok
    with RefCluster() as real:
        real.load([*(json.loads(bytes(node.document)) for node in builtin_cluster()), *yaml.safe_load_all(OBJECTS)])
        for line in SAME_AS_KUBECTL.strip().splitlines():
            done, printed = real.kubectl(*shlex.split(line)), without_times(ours.run(line).output)
            if printed != (expected := without_times((done.stdout + done.stderr).splitlines())):
                differences.append((line, expected, printed))
        for subject in DESCRIBED:  # a description is shorter, but each of its fields is kubectl's
            expected = words(real.kubectl("describe", *subject.split()).stdout.splitlines())
            printed = words(ours.run(f"describe {subject}").output)
            varying = ("Type Status", "----", "Ready True Kubelet", "Events:", "Labels:", "Selector:")
            for line in printed:
                varies = line.startswith(varying) or re.search("-(hash|uid)=", line)
                if not varies and line not in expected and f"Labels: {line}" not in expected:
                    differences.append((subject, line))
    assert not differences, "\n".join(map(str, differences))


def test_yaml_and_json_are_the_same_object():
    cluster = Cluster()
    cluster.run("run a --image=x --labels=a=true,b=1 --env=A=")
    as_yaml, as_json = ("\n".join(cluster.run(f"get pod a -o {form}").output) for form in ("yaml", "json"))
    assert yaml.safe_load(as_yaml) == json.loads(as_json)
    assert '    a: "true"\n    b: "1"\n' in as_yaml


def test_describe_gives_the_events_of_earlier_steps():
    cluster = Cluster()
    cluster.run("cordon worker worker2 worker3")
    cluster.run("create deployment web --image=x")
    cluster.run("wait 30s")
    assert re.search(r"Warning +FailedScheduling .* 0/4 nodes", cluster.run("describe pod web").output[-1])


@pytest.mark.parametrize(
    ("line", "note"),
    [
        ("get nodes -o name | sort | uniq -c", "(shown without | sort | uniq: "),
        ("get nodes -o yaml | grep taint", "skipped"),
        ("get nodes -o name > nodes.txt", "skipped"),
        ("get node $NODE", "skipped"),
        ("get nodes -o go-template={{.}}", "skipped: -o takes"),
        ("get nodes -o jsonpath={..name}", "skipped: podplan's JSONPath"),
        ("get nodes -o jsonpath={.items[0:2]}", "skipped: podplan's JSONPath"),
        ("get --raw /healthz", "skipped: unknown flag"),
    ],
)
def test_what_cannot_be_printed_is_skipped_with_a_note(line, note):
    *printed, last = Cluster().run(line).output
    assert last.startswith(note)
    assert bool(printed) != note.startswith("skipped")


@pytest.mark.parametrize(("manifest", "code"), [("web", 0), ("apart", 1)])
def test_reading_changes_neither_the_run_nor_its_exit_status(podplan_cli, manifest, code):
    command = "what-if", "-f", ROOT / f"examples/tutorial/{manifest}.yaml", "-o", "json"
    plain = podplan_cli(*command, "drain worker")
    read = podplan_cli(*command, "get pod absent", "get events", "drain worker", "describe nodes")
    assert (plain.exit_code, read.exit_code) == (code, code)
    assert all(plain.json()[field] == read.json()[field] for field in ("pods", "seconds", "faults"))
    assert read.json()["steps"][0]["errors"] == ['Error from server (NotFound): pods "absent" not found']


@pytest.mark.parametrize("form", ["yaml", "json", "jsonpath={.data.a}{.stringData}", "custom-columns=A:.metadata"])
def test_a_secret_is_never_printed(form):
    cluster = Cluster()
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"a": "aHVudGVy"}}
    assert cluster.run(f"apply -f - <<EOF\n{json.dumps(secret)}\nEOF").ok
    printed = "\n".join(cluster.run(f"get secret a -o {form}").output)
    assert "REDACTED" in printed
    assert "aHVudGVy" not in printed


@pytest.mark.parametrize("line", ["get pod a -o yaml", "get pods -o custom-columns=A:.spec", "describe pod a"])
def test_the_page_shows_no_field_that_may_be_secret(line):
    session = Session(plane_after("run a --image=x --env=A=hunter2 --annotations=a=hunter2 -- hunter2"))
    assert "hunter2" not in "".join(session.step(line).output)
    assert "Running" in session.step("get pods").output[1]


def test_a_reading_step_takes_no_time():
    plane = plane_after()
    before = plane.now, plane.version
    assert runner.run(plane, runner.parse("get events -A")).read_only
    assert (plane.now, plane.version) == before
