"""Whatever is sent, the reply is no 500; a refusal is a Status and changes nothing; and the store stays readable."""

import copy
import random
from pathlib import Path
from urllib.parse import quote

import yaml

from podplan.sandbox.rest.protobuf import MEDIA_TYPE
from tests.manifests import pod, workload
from tests.sandbox.wire import APPLY, DEPLOYMENTS, MERGE, PODS, TABLE, definition

ROUNDS = 1200
ODD = [None, "", "x", "é\n", "a/b", "All", "None", -1, 0, 1, 2**70, 1.5, True, [], [None], [{}], ["x"], {}, {"x": {}}]
MEDIA = ["application/json", "application/yaml", MEDIA_TYPE, MERGE, APPLY, "application/json-patch+json", "text/html"]
OPTIONS = [
    "limit", "continue", "labelSelector", "fieldSelector", "resourceVersion", "resourceVersionMatch", "dryRun",
    "fieldValidation", "gracePeriodSeconds", "propagationPolicy", "includeObject", "fieldManager",
]  # fmt: skip
KINDS = Path(__file__).parents[1] / "cases/kubectl/kinds.yaml"


def _field(number, content):
    content = content.encode() if isinstance(content, str) else content
    size = len(content)
    return bytes([number << 3 | 2, *([size] if size < 128 else [size & 127 | 128, size >> 7])]) + content


_CONTAINER = _field(1, "app") + _field(2, "app:1") + _field(8, _field(2, _field(1, "cpu") + _field(2, _field(1, "1"))))
_POD = _field(1, _field(1, "wired") + _field(8, b"\x08\x01")) + _field(2, _field(2, _CONTAINER) + b"\x20\x05")
POD_IN_PROTOBUF = b"k8s\x00" + _field(1, _field(1, "v1") + _field(2, "Pod")) + _field(2, _POD)


def _mutated(dice, document):
    document = copy.deepcopy(document)
    for _ in range(dice.randrange(3)):
        places, holders = [], [document]
        for holder in holders:
            for key in holder if isinstance(holder, dict) else range(len(holder)):
                places.append((holder, key))
                holders += [holder[key]] * isinstance(holder[key], dict | list)
        holder, key = dice.choice(places)
        holder[key] = copy.deepcopy(dice.choice(ODD))
    return document


def _check(wire, method, path, body, media):
    before = wire.version()
    code, reply = wire.send(method, path, body, media)
    assert code != 500, (method, path, media, body, reply)
    if code >= 400:
        assert (reply["kind"], reply["code"], wire.version()) == ("Status", code, before), (method, path, body)
    return code


def test_damaged_protobuf(wire):
    spec = wire.must("POST", f"{PODS}?dryRun=All", POD_IN_PROTOBUF, MEDIA_TYPE)["spec"]
    assert (spec["containers"][0]["resources"], spec["terminationGracePeriodSeconds"]) == (
        {"requests": {"cpu": "1"}},
        5,
    )
    dice, codes = random.Random(0), set()
    for _ in range(ROUNDS // 2):
        body = bytearray(POD_IN_PROTOBUF)
        for _ in range(dice.randint(1, 3)):
            at = dice.randrange(len(body))
            body[at : at + 1] = dice.randbytes(dice.choice([0, 1, 1, 1, 1, 9]))
        codes.add(_check(wire, "POST", f"{PODS}?dryRun=All", bytes(body), MEDIA_TYPE))
    assert codes >= {201, 400, 422}


def _targets(wire):
    """Each object's path and document, and those of some subresources."""
    service = {"metadata": {"name": "web"}, "spec": {"type": "NodePort", "ports": [{"port": 80}]}}
    scaled = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    widget = {"metadata": {"name": "w"}, "spec": {"replicas": 1}, "status": {"replicas": 1}}
    columns = [{"name": "Size", "type": "date", "jsonPath": ".spec.replicas"}]
    scale = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    made = {
        PODS: pod("solo", {"app": "solo"}, cpu=None),
        DEPLOYMENTS: workload("web", 1, cpu=None),
        "/api/v1/namespaces/default/services": service,
        "/apis/autoscaling/v1/namespaces/default/horizontalpodautoscalers": {
            "metadata": {"name": "web"},
            "spec": {"scaleTargetRef": scaled, "maxReplicas": 2, "targetCPUUtilizationPercentage": 50},
        },
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions": definition(
            additionalPrinterColumns=columns, subresources={"scale": scale}
        ),
        "/apis/example.com/v1/namespaces/default/widgets": widget,
    }
    for document in yaml.safe_load_all(KINDS.read_text()):
        root = "/api/v1" if document["apiVersion"] == "v1" else f"/apis/{document['apiVersion']}"
        resource = next(r for r in wire.get(root)["resources"] if r["kind"] == document["kind"])
        made.setdefault(f"{root}{'/namespaces/default' * resource['namespaced']}/{resource['name']}", document)
    paths = [f"{path}/{wire.must('POST', path, document)['metadata']['name']}" for path, document in made.items()]
    newer = "/apis/events.k8s.io/v1/namespaces/default/events"
    paths += ["/api/v1/nodes/worker", "/api/v1/namespaces/kube-node-lease", f"{newer}/{wire.names(newer)[0]}"]
    paths += [paths[3].replace("v1", "v2"), f"{paths[1]}/scale", f"{paths[5]}/scale"]
    paths += [f"{path}/status" for path in (*paths[:3], "/api/v1/nodes/worker")]
    named = {"metadata": {"name": "solo"}}
    options = {"gracePeriodSeconds": 1, "dryRun": ["All"], "preconditions": {"uid": None}}
    return [(path, wire.get(path)) for path in paths] + [
        (f"{PODS}/solo/eviction", named | {"deleteOptions": options}),
        (f"{PODS}/solo/binding", named | {"target": {"kind": "Node", "name": "worker"}}),
    ]


def test_damaged_requests(wire):
    dice, targets, codes = random.Random(0), _targets(wire), set()
    for _ in range(ROUNDS):
        path, document = dice.choice(targets)
        method = dice.choice(["PUT", "PUT", "PATCH", "PATCH", "POST", "POST", "GET", "DELETE"])
        body = document | {"metadata": document["metadata"] | {"resourceVersion": "", "uid": ""}}
        collection = path.rpartition("/")[0]
        if method in ("POST", "GET") and not collection.endswith(("/solo", "/web", "/w", "/worker")):
            path, body["metadata"]["name"] = collection, f"n{dice.randrange(9)}"
        media = dice.choice([MERGE, APPLY, "application/strategic-merge-patch+json"]) if method == "PATCH" else MEDIA[0]
        query = f"?fieldManager=m{'&dryRun=All' * (method == 'DELETE')}"
        if dice.random() < 0.2:
            query += f"&{dice.choice(OPTIONS)}={quote(str(dice.choice(ODD)))}"
        body = _mutated(dice, body) if dice.random() < 0.95 else dice.choice([*ODD, b"\xff{", b"[" * 5000, b"a: *b"])
        codes.add(_check(wire, method, path + query, body, media if dice.random() < 0.9 else dice.choice(MEDIA)))
        for headers in ({}, TABLE):
            read = wire.send("GET", collection, headers=headers)
            evicted = collection.endswith("/solo") and "solo" not in wire.names(PODS)
            assert read.code == (404 if evicted else 200), (method, path, body)
        if "customresource" in path:
            assert wire.send("GET", "/openapi/v3/apis/example.com/v1").code == 200, body
    assert codes >= {200, 201, 400, 405, 409, 415, 422}
