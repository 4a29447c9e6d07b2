"""Files as people have them give the clean file's objects, or an error that names the cause."""

import gzip
import json
import textwrap

import pytest

from tests.readers.samples import NODE, OBJECTS, POD, as_json, as_yaml, listed, refusal

YAML, YAML_LIST, JSON = as_yaml(*OBJECTS), as_yaml(listed(OBJECTS)), as_json(listed(OBJECTS))
BARE_NODE, BARE_POD = ({k: v for k, v in obj.items() if k not in ("apiVersion", "kind")} for obj in OBJECTS)
TYPED_LISTS = [listed([BARE_NODE], "NodeList"), listed(None, "EventList"), listed([BARE_POD], "PodList")]
LOG = (
    "==== START logs for container app of pod shop/web ====\n"
    'Error: no database\n{"kind": "Pod"\n```\n\ttrace, with no line break at its end'
    "==== END logs for container app of pod shop/web ====\n"
)

SAVED_AS = {
    "plain": str.encode,
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "no last line break": lambda text: text.rstrip().encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 BE": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "UTF-16 with no BOM": lambda text: text.encode("utf-16-le"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip in two parts": lambda text: gzip.compress(text[:50].encode()) + gzip.compress(text[50:].encode()),
    "gzip of UTF-16": lambda text: gzip.compress(text.encode("utf-16")),
}

SURROUNDED_BY = [
    ("Warning: v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice\n", ""),
    ("WARNING: Kubernetes configuration file is group-readable. Location: /home/me/.kube/config\n", ""),
    ('E0102 10:11:12.123456   42 memcache.go:287] "Unhandled Error" err="no list: metrics"\n', ""),
    ("coalesce.go:286: warning: cannot overwrite table with non table\n", ""),
    ('level=WARN msg="this chart is deprecated"\n', ""),
    ("Pulled: registry.example/charts/shop:1.0.0\nDigest: sha256:0123abcd\n", ""),
    ("", "Warning: printed last\n"),
    ("$ kubectl get nodes,pods -A -o yaml\n", "$ \n"),
    ("(venv) me@laptop:~/shop$ helm template .\n", "me@laptop:~/shop$\n"),
    ("[root@bastion ~]# kubectl get nodes -o yaml\n", ""),
    ("me@laptop shop % kubectl get nodes -o yaml\n", ""),
    ("\u279c  shop git:(main) k get nodes -o yaml\n", ""),
    ("\u279c  shop git:(main) \u2717 kubectl get nodes -o yaml\n", ""),
    ("\u276f kustomize build .\n", ""),
    ("PS C:\\My Files> kubectl.exe get nodes -o yaml\r\n", "PS C:\\My Files>\r\n"),
    ("cat <<EOF | kubectl apply -f -\n", "EOF\n"),
    ("```yaml\n", "```\n"),
    ("", "```\n"),
    ("Here it is:\n\n```\n", "```\nError: what I see.\n"),
]

LAID_OUT_AS = {
    "empty documents": f"---\n# Source: none.yaml\n---\n\n---\n{YAML}---\nnull\n--- # end\n",
    "JSON Lines": "".join(json.dumps(obj) + "\n" for obj in OBJECTS),
    "JSON in a row": json.dumps(NODE) + as_json(listed([POD])),
    "JSON with a BOM on each part": "\ufeff" + as_json(NODE) + "\ufeff" + as_json(POD),
    "JSON between markers": "---\n".join(map(as_json, OBJECTS)),
    "JSON then YAML": as_json(NODE) + "---\n" + as_yaml(POD),
    "JSON array": as_json(OBJECTS),
    "JSON with tabs": json.dumps(listed(OBJECTS), indent="\t"),
    "JSON with its kind last": as_json(listed([dict(reversed(obj.items())) for obj in OBJECTS])),
    "JSON with a trailing comma": JSON.replace('"resourceVersion": ""', '"resourceVersion": "",'),
    "lists in lists": as_json(listed([listed([NODE]), None, listed([BARE_POD], "PodList")])),
    "indented items": f"apiVersion: v1\nkind: List\nitems:\n{textwrap.indent(as_yaml(OBJECTS), '  ')}",
    "all indented": textwrap.indent(YAML_LIST, "    "),
    "two code blocks": f"```yaml\n{as_yaml(NODE)}```\nand then\n```yaml\n{as_yaml(POD)}```\n",
    "cluster-info dump": as_json(TYPED_LISTS[0]) + LOG + LOG + "".join(map(as_json, TYPED_LISTS[1:])) + LOG,
    "cluster-info dump as YAML": f"{as_yaml(TYPED_LISTS[0])}{LOG}---\n{as_yaml(*TYPED_LISTS[1:])}{LOG}",
}

NAMED = {
    "truncated JSON": (JSON[: JSON.index("worker")], 8, "truncated"),
    "truncated YAML": (YAML_LIST[: YAML_LIST.index("  spec")], 1, "truncated"),
    "truncated in a quote": (as_yaml(NODE).partition("10'")[0], 11, "truncated"),
    "truncated log": (JSON + LOG[:70], JSON.count("\n") + 1, "truncated"),
    "truncated gzip": (gzip.compress(JSON.encode())[:-20], None, "truncated"),
    "truncated UTF-16": (JSON[: JSON.index("worker")].encode("utf-16"), 8, "truncated"),
    "UTF-16 cut inside a character": (JSON[: JSON.index("worker")].encode("utf-16")[:-1], 8, "not valid JSON"),
    "UTF-16 appended to UTF-8": (("# .\n" * 200).encode() + YAML.encode("utf-16"), 201, "control"),
    "damaged gzip": (b"\x1f\x8b" + b"\xff" * 40, None, "damaged"),
    "tab": (as_yaml(POD).replace("  name: web", "\tname: web"), 4, "tab"),
    "non-breaking indent": (as_yaml(POD).replace("  name: web", "\u00a0\u00a0name: web"), 4, "non-breaking"),
    "non-breaking after a colon": (as_yaml(POD).replace("kind: ", "kind:\u00a0"), 2, "non-breaking"),
    "non-breaking after each colon": (as_yaml(POD).replace(": ", ":\u00a0"), 1, "non-breaking"),
    "non-breaking in JSON": (JSON.replace('    "items"', '\u00a0"items"'), 3, "non-breaking"),
    "non-breaking indent in cp1252": (as_yaml(POD).encode().replace(b"  name: web", b"\xa0\xa0name: web"), 4, "non-b"),
    "non-breaking after a colon in cp1252": (as_yaml(POD).encode().replace(b"kind: ", b"kind:\xa0"), 2, "non-breaking"),
    "template value": (as_yaml(POD).replace("app:1", "{{ .Values.image }}"), 8, "helm template"),
    "template condition": ("# shop\n{{- if .Values.on }}\n" + YAML, 2, "helm template"),
    "template include": (
        as_yaml(POD).replace("spec:", '  labels:\n    {{- include "l" . }}\nspec:'),
        7,
        "helm template",
    ),
    "Chart.yaml": ("apiVersion: v2\nname: shop\nversion: 1.0.0\n", 1, "helm template"),
    "kustomization": ("apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n", 1, "kubectl kustomize"),
    "helm install": (f"NAME: shop\nLAST DEPLOYED: today\nMANIFEST:\n---\n{YAML}", 2, "helm install"),
    "describe": ("Name:             web\nNamespace:        shop\nPriority:         0\n", 1, "kubectl describe"),
    "table": ("NAME   READY   STATUS    RESTARTS   AGE\nweb    0/1     Pending   0          1s\n", 1, "table"),
    "kubectl's error": ('error: the server doesn\'t have a resource type "nods"\n' + YAML_LIST, 1, "incomplete"),
    "forbidden": (JSON + "Error from server (Forbidden): no\n", JSON.count("\n") + 1, "incomplete"),
    "appended with no marker": (as_yaml(listed([NODE])) + as_yaml(listed([POD])), 17, "no `---`"),
    "merge conflict": (as_yaml(POD).replace("spec:", "<<<<<<< HEAD\nspec:"), 6, "no `: ` after its key"),
    "JSON comment": ("// shop\n" + JSON, 1, "comments"),
    "web page": ("<!DOCTYPE html>\n<html>", 1, "not a Kubernetes object"),
    "colours": ("\x1b[36mkind\x1b[0m: Pod\n", 1, "colour"),
    "kubeconfig": ("apiVersion: v1\nkind: Config\nclusters: []\n", 1, "kubeconfig"),
    "values": ("replicas: 3\n", 1, "no apiVersion and no kind"),
    "misspelt apiVersion": ("kind: Pod\napiversion: v1\n", 2, "spelt apiVersion"),
    "misspelt items": ("apiVersion: v1\nkind: List\nitem: []\n", 3, "did you mean items"),
    "empty": ("", None, "empty"),
    "comments only": ("# nothing\n---\n", None, "only comments"),
    "zip": (b"PK\x03\x04\x14\x00", None, "only gzip"),
    "binary": (b"\x7fELF\x02\x01\x01\x00", None, "binary"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_encodings(read, saved, form):
    for text in (YAML, YAML_LIST, JSON):
        assert read(saved(SAVED_AS[form](text))) == OBJECTS


@pytest.mark.parametrize(("before", "after"), SURROUNDED_BY)
def test_noise_around_the_objects(read, saved, before, after):
    for text in (YAML, YAML_LIST, JSON):
        assert read(saved(before + text + after)) == OBJECTS


@pytest.mark.parametrize("form", LAID_OUT_AS)
def test_layouts(read, saved, form):
    assert read(saved(LAID_OUT_AS[form])) == OBJECTS


def test_noise_is_found_at_the_ends_of_a_long_file(read, saved):
    long_pod = {**POD, "metadata": {"name": "web", "annotations": {"long": "x" * 400_000}}}
    assert read(saved("Warning: first\n" + as_json(long_pod))) == [long_pod]
    assert read(saved(as_json(long_pod) + LOG)) == [long_pod]


def test_values_that_look_like_noise_are_kept(read, saved):
    script = "Warning: one\n$ kubectl get pods\n```\nError: two\n{{ .Values.x }}\n"
    head = "apiVersion: v1\nkind: Secret\nmetadata: {name: x}\ntype : Opaque\nnote: 5% cat food\n"
    (secret,) = read(saved(f"{head}stringData:\n  script: |\n{textwrap.indent(script, '    ')}"))
    assert (secret["type"], secret["note"], secret["stringData"]["script"]) == ("Opaque", "5% cat food", script)
    assert read(saved(json.dumps([secret | {"note": "a>cat b"}], separators=(",", ":"))))[0]["note"] == "a>cat b"


def test_noise_does_not_move_lines(read, saved):
    assert refusal(read, saved(f"$ cat x\n```\n{LOG}apiVersion: v1\nkind: [Pod]\n")).origin.line == 9


@pytest.mark.parametrize("form", NAMED)
def test_a_file_is_named_for_what_it_is(read, saved, form):
    content, line, words = NAMED[form]
    path = saved(content)
    error = refusal(read, path)
    assert words in error.cause
    assert error.origin == (str(path), line)


def test_a_template_held_as_data_does_not_hide_another_fault(read, saved):
    text = "apiVersion: v1\nkind: ConfigMap\ndata:\n  alert: |\n    {{ .Labels.pod }}\n\nmetadata:\n\tname: x\n"
    assert "tab" in refusal(read, saved(text)).cause


@pytest.mark.parametrize(
    "value",
    [
        "*hunter2",
        "!!int hunter2",
        "!!binary hunter2",
        '"hunter2',
        "hunter2: x: y",
        "@hunter2",
        "{{ hunter2 }}",
        "[hunter2",
        "hunter2\x07",
        '"\\qhunter2"',
    ],
)
def test_an_error_never_repeats_a_secret(read, saved, value):
    head = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\n"
    assert "hunter2" not in str(refusal(read, saved(f"{head}stringData:\n  password: {value}\n")))
    assert "hunter2" not in str(refusal(read, saved('{"kind": "Secret", "stringData": {"password": "hunter2" x}}')))
