"""Server-side apply beside steps and saved sandboxes. tests/cases/kubectl/schemas.txt has real Kubernetes' answers."""

import json
from copy import deepcopy

from podplan.sandbox import server
from podplan.sandbox.rest import field_managers
from podplan.sandbox.rest.field_managers import FieldManager
from podplan.sandbox.rest.field_paths import merge_schema_of
from podplan.simulator.load.loader import Settings, open_cluster
from tests.manifests import listing, manifest, node, workload
from tests.sandbox.wire import DEPLOYMENTS

WEB, APPLY = f"{DEPLOYMENTS}/web?fieldManager=ci", "application/apply-patch+yaml"


def test_an_apply_conflicts_with_what_a_step_has_set(wire, podplan_sandbox):
    wire.must("PATCH", WEB, workload("web", 1), APPLY)
    assert podplan_sandbox.step("scale deploy/web --replicas=2").ok
    assert wire.send("PATCH", WEB, workload("web", 1), APPLY)[0] == 409
    assert wire.must("PATCH", WEB, workload("web", None), APPLY)["spec"]["replicas"] == 2


def test_a_field_that_is_given_up_goes_with_its_defaults(wire):
    plain = workload("web")
    probed = deepcopy(plain)
    probed["spec"]["template"]["spec"]["containers"][0]["livenessProbe"] = {"httpGet": {"port": 80}}
    wire.must("PATCH", WEB, probed, APPLY)
    assert "livenessProbe" not in wire.must("PATCH", WEB, plain, APPLY)["spec"]["template"]["spec"]["containers"][0]


def test_an_older_saved_sandbox_gives_each_manager_what_it_last_applied():
    applied = manifest("v1", "ConfigMap", "c", {"namespace": "default"}, data={"a": "1"})
    saved = deepcopy(applied)
    saved["metadata"]["annotations"] = {"podplan.dev/applied-by-managers": json.dumps({"ci/": json.dumps(applied)})}
    plane = server.start_session(open_cluster([listing(node("n"), saved)], Settings()), speed=0).plane
    restored = plane.store.find("ConfigMap", "default", "c")
    assert field_managers.managers_of(plane, restored, merge_schema_of(None)) == {FieldManager("ci"): {(".data", ".a")}}
    assert restored.metadata.annotations == {}
