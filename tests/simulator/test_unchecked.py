"""What could change the API server's verdict, and podplan cannot judge, is named in a warning."""

import pytest

from tests import manifests as o
from tests.controllers.story import Story

NODES = o.named_nodes("a1")


def warnings(story):
    return [str(warning) for warning in story.plane.warnings.grouped()]


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"volumes": [{"name": "v", "cephfs": {"monitors": []}}]}, "cephfs"),
        ({"securityContext": {"windowsOptions": {"hostProcess": True}}}, "windowsOptions"),
    ],
)
def test_a_field_that_is_not_validated_is_named(fields, name):
    expected = f"podplan does not validate {name}, so the API server may refuse these (Deployment/web)"
    assert warnings(Story(NODES, o.workload("web", **fields))) == [expected]


def test_usual_fields_get_no_warning():
    assert warnings(Story(NODES, o.workload("web", volumes=[{"name": "v", "emptyDir": {}}]))) == []


@pytest.mark.parametrize(("flag", "warned"), [("--admission-control-config-file=/a.yaml", 1), ("--v=2", 0)])
def test_an_admission_configuration_file_is_named(flag, warned):
    server = o.pod("kube-system/kube-apiserver-a1", nodeName="a1", metadata={"labels": {"component": "kube-apiserver"}})
    server["spec"]["containers"][0]["command"] = ["kube-apiserver", flag]
    assert sum("admission configuration" in text for text in warnings(Story([*NODES, server]))) == warned
