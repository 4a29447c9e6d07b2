"""Small objects, and the two readers seen alike."""

import json

import msgspec
import pytest
import yaml

from podplan.model.errors import InputError
from podplan.model.warnings import Warnings
from podplan.readers.dumps import read_dump
from podplan.readers.manifests import read_manifests

NODE = {
    "apiVersion": "v1",
    "kind": "Node",
    "metadata": {"name": "worker", "annotations": {"owner": "Zoë"}},
    "status": {"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"}},
}
POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "web", "namespace": "shop"},
    "spec": {"containers": [{"name": "app", "image": "app:1"}]},
}
OBJECTS = [NODE, POD]


def listed(items, kind="List"):
    return {"apiVersion": "v1", "items": items, "kind": kind, "metadata": {"resourceVersion": ""}}


def as_yaml(*documents):
    return yaml.safe_dump_all(json.loads(json.dumps(documents)), allow_unicode=True)


def as_json(document):
    return json.dumps(document, indent=4, ensure_ascii=False) + "\n"


def manifest_documents(*sources, warnings=None, **options):
    return [manifest.document for manifest in read_manifests(sources, warnings or Warnings(), **options)]


def dump_documents(*sources, warnings=None, **options):
    return [
        {"apiVersion": obj.api_version, "kind": obj.kind} | msgspec.json.decode(obj.document)
        for obj in read_dump(sources, warnings or Warnings(), **options)
    ]


def refusal(read, *sources, **options):
    with pytest.raises(InputError) as caught:
        read(*sources, **options)
    return caught.value


def warnings_from(read, *sources):
    warnings = Warnings()
    read(*sources, warnings=warnings)
    return [str(caveat) for caveat in warnings.grouped()]
