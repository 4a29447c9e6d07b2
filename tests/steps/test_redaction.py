"""No value that could be a secret reaches an HTML report."""

import json
import shlex

import pytest

from podplan.steps import runner
from tests.manifests import listing, workload

SECRET = "hunter2"
ENV = {"spec": {"template": {"spec": {"containers": [{"name": "app", "env": [{"name": "A", "value": SECRET}]}]}}}}
CONTAINER = "/spec/template/spec/containers/0"


def patch(target, body, kind="strategic"):
    return f"patch {target} --type={kind} -p {shlex.quote(json.dumps(body))}"


SCRIPTS = [
    f"set env deploy/web PASSWORD={SECRET}",
    f"set env deploy/web -e PASSWORD={SECRET}",
    f"set env deploy/absent PASSWORD={SECRET}",
    patch("deploy/web", ENV),
    patch("deploy/web", {"spec": {"values": {"key": SECRET}, "resources": SECRET}}, "merge"),
    patch("deploy/web", {"spec": {"template": {"metadata": {"annotations": {"a": SECRET}}}}}),
    patch("deploy/web", {"spec": {"template": SECRET}}),
    patch("deploy/web", SECRET),
    patch("deploy/web", [{"op": "add", "path": f"{CONTAINER}/args", "value": [SECRET]}], "json"),
    patch("deploy/web", [{"op": "replace", "path": CONTAINER, "value": {"name": "a", "command": [SECRET]}}], "json"),
    patch("deploy/web", [{"op": "test", "path": f"{CONTAINER}/workingDir", "value": SECRET}], "json"),
    patch("secret/db", {"stringData": {"name": SECRET}}),
    f"create job once --image=x -- login {SECRET}\nset image job/once once=y",  # the refusal quotes the template
    f"run a --image=x --env=A={SECRET} --annotations=a={SECRET}",
    f"run a --image=x {SECRET}",
    f"run a --image=x -- --password {SECRET}\nset resources pod/a --requests=cpu=1",
    f"run a --image=x --overrides={shlex.quote(json.dumps(ENV['spec']['template']))}",
    f"create configmap c --from-literal=a={SECRET}\ncreate configmap c --from-literal a={SECRET}",
    f"create priorityclass p --value=1 --description={SECRET}",
    f"annotate deploy/web a={SECRET}\nannotate deploy/web a=other",  # the refusal quotes the present value
    f"wait deploy/web --for=jsonpath={{.data.a}}={SECRET} --timeout=1s",
    f"apply -f https://me:{SECRET}@example.invalid/app.yaml",
    f"apply -f - <<EOF\napiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\ndata: {{a: '{SECRET}!'}}\nEOF",
    f"apply -f - <<EOF\napiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\nstringData: {{a: *{SECRET}}}\nEOF",
    f"echo {SECRET} | grep {SECRET}",
    f"set env deploy/web A={SECRET}\nget deploy web -o yaml\nget pods -o jsonpath={{.items[*].spec}} | grep {SECRET}",
    f"kubectl get pods --token={SECRET}",
    f"cordon worker --as={SECRET}  # {SECRET}",
    f"run solo --image=x\nrun b --image=x --env=A={SECRET}\ndrain worker --as={SECRET}",  # the drain depends on a tie
]


@pytest.mark.parametrize("script", SCRIPTS)
def test_an_html_report_holds_no_secret(podplan_cli, tmp_path, script):
    (tmp_path / "web.json").write_text(json.dumps(listing(workload("web"))))
    runs = ["--runs=8"] if "drain" in script else []
    run = podplan_cli("what-if", "-f", tmp_path / "web.json", "--script", "-", "-o", "html", *runs, stdin=script)
    assert run.stdout.startswith("<!doctype html>"), run.stderr
    assert SECRET not in run.stdout


@pytest.mark.parametrize(
    "line",
    [
        "kubectl -n shop drain worker --ignore-daemonsets --timeout 5m --context prod",
        "taint nodes worker repair=disk:NoExecute",
        "label nodes -l pool=a disk=ssd --overwrite",
        "set image deploy/web app=web:2",
        "set resources deploy/web --requests=cpu=1",
        "patch deploy/web -p '{spec: {replicas: 2, template: {spec: {nodeSelector: {disk: ssd}}}}}'",
        patch("pod/a", [{"op": "add", "path": "/spec/tolerations/-", "value": {"key": "a", "value": "b"}}], "json"),
    ],
)
def test_a_step_about_placement_is_shown_as_typed(line):
    assert runner.parse(line).redacted_command == line


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("set env deploy/web A=1 B-", "set env deploy/web A=REDACTED B-"),
        ("run a --image x -- sleep 1", "run a --image=x -- REDACTED"),
        (
            "patch deploy/web -p '{spec: {replicas: 2, other: 1}}'",
            """patch deploy/web '--patch={"spec":{"replicas":2,"other":"REDACTED"}}'""",
        ),
        ("kubectl get pods -o wide", "get ..."),
    ],
)
def test_the_rest_of_a_step_is_kept(line, shown):
    assert runner.parse(line).redacted_command == shown
