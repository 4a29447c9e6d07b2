"""Each kind of input gives the same answer however an editor or a shell saved it, through the command line."""

import gzip
import json

import pytest
from click.testing import CliRunner

from podplan.cli import cli
from tests.readers.samples import NODE, as_json, listed

NOTE = "Zoë\u2019s café \u2013 5 €"
MANIFEST = f"""\
# {NOTE}
apiVersion: v1
kind: Pod
metadata:
  name: web
  annotations:
    note: {NOTE}
spec:
  nodeSelector: {{disk: ssd}}
  containers:
  - name: app
    image: app:1
    resources:
      requests:
        cpu: 1500m
"""
DUMP = as_json(
    listed([NODE | {"metadata": {"name": "dumped", "labels": {"disk": "hdd"}, "annotations": {"note": NOTE}}}])
)
NODE_GROUP = f"""\
apiVersion: podplan.dev/v1
kind: NodeGroup
metadata:
  name: fast # {NOTE}
spec:
  count: 2
  cpu: 2
  memory: 4Gi
  labels:
    disk: ssd
"""
SCRIPT = f"""\
kubectl cordon fast-1
# {NOTE}
kubectl apply \\
  -f pod.yaml
kubectl apply -f - <<EOF
{MANIFEST.replace("name: web", "name: second").replace("ssd", "hdd")}EOF
"""
FILES = {"pod.yaml": MANIFEST, "dump.json": DUMP, "group.yaml": NODE_GROUP, "steps.sh": SCRIPT}


def encoded(encoding, *, mark="", newline="\n"):
    return lambda text: (mark + text).replace("\n", newline).encode(encoding, "replace")


FORMS = {
    "UTF-8": encoded("utf-8"),
    "UTF-8 with CRLF": encoded("utf-8", newline="\r\n"),
    "UTF-8 with a BOM": encoded("utf-8-sig", newline="\r\n"),
    "UTF-8 with no last line break": lambda text: text.rstrip().encode(),
    "UTF-16 LE, as from PowerShell": encoded("utf-16-le", mark="\ufeff", newline="\r\n"),
    "UTF-16 BE": encoded("utf-16-be", mark="\ufeff"),
    "UTF-16 LE with no BOM": encoded("utf-16-le"),
    "UTF-16 BE with no BOM": encoded("utf-16-be"),
    "UTF-32 LE": encoded("utf-32-le", mark="\ufeff"),
    "UTF-32 BE with no BOM": encoded("utf-32-be"),
    "cp1252": encoded("cp1252", newline="\r\n"),
    "Latin-1": encoded("latin-1"),
    "Mac Roman": encoded("mac-roman"),
    "cp850": encoded("cp850", newline="\r\n"),
    "gzip of cp1252": lambda text: gzip.compress(text.encode("cp1252")),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_manifest_a_dump_a_node_group_and_a_script(saved, tmp_path, monkeypatch, form):
    for name, text in FILES.items():
        saved(FORMS[form](text), name)
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(cli, "what-if -c dump.json -c group.yaml --script steps.sh -o json")
    assert result.exit_code == 0, result.output
    answer = json.loads(result.stdout)
    assert {pod["name"]: pod["node"] for pod in answer["pods"]} == {"web": "fast-2", "second": "dumped"}


def test_a_byte_that_is_not_utf8_is_replaced_as_kubectl_replaces_it(read, saved):
    (node,) = read(saved(DUMP.encode("cp1252")))
    assert node["metadata"]["annotations"]["note"] == "Zo\ufffds caf\ufffd \ufffd 5 \ufffd"


def test_one_page_of_a_list_exits_with_2(saved):
    path = saved(as_json(listed([NODE]) | {"metadata": {"continue": "abc", "remainingItemCount": 900}}))
    result = CliRunner().invoke(cli, ["place", "-c", str(path)])
    assert (result.exit_code, result.stdout) == (2, "")
    assert "900 more items" in result.stderr
