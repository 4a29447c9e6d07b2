"""A small running cluster with secrets in it."""

from podplan.cluster.rendering import render
from podplan.model import kinds
from podplan.model.warnings import Warnings
from podplan.readers.manifests import read_manifests
from podplan.sandbox import saving
from podplan.simulator import clock
from podplan.simulator.apply import apply_manifests
from podplan.simulator.load import loader
from podplan.simulator.phases import start_cluster
from tests.manifests import node

PLURALS = {kind.kind: kind.plural for kind in kinds.BUILT_IN}
NO_KEY = "cannot compare environments"


def web(password="hunter2", kind="Deployment", **pod_spec):
    container = {"name": "app", "image": "app:1", "env": [{"name": "DB_PASSWORD", "value": password}]}
    template = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container], **pod_spec}}
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
    if kind == "Job":
        del spec["selector"]
        template["spec"]["restartPolicy"] = "Never"
    api_version = "batch/v1" if kind == "Job" else "apps/v1"
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "web"}, "spec": spec}


def running(*manifests):
    """Return the objects of a one-node cluster to which these manifests have been applied."""
    plane = loader.open_cluster([node("a")], loader.Settings())
    start_cluster(plane)
    apply_manifests(plane, read_manifests(list(manifests), Warnings()), None)
    clock.settle(plane)
    return [render(plane, obj) for obj in plane.store.all_objects()]


def save(source, target):
    """Load a dump as `serve` does, and save it again."""
    plane = loader.open_cluster([str(source)], loader.Settings())
    start_cluster(plane)
    target.write_bytes(b"".join(saving.lines_of(plane)))
    return target
