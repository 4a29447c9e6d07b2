"""Puts generated writes to kube-apiserver and to podplan, and compares the refusals, warnings and stored placement.

    python -m tests.differential.admission FIRST_SEED COUNT [--record]

`--record` writes the cases, with kube-apiserver's answers, to tests/cases/namespace_admission.jsonl.gz.
"""

import gzip
import json
import sys
import time
from collections import Counter
from pathlib import Path

from podplan.admission.patches import strategic_patch
from podplan.apiserver import warnings, writes
from podplan.cluster.rendering import render
from podplan.model.errors import ApiError
from podplan.model.view import Assumptions
from podplan.simulator import clock
from podplan.simulator.load.loader import Settings, open_cluster
from tests import manifests
from tests.differential.admission_cases import generate
from tests.reference import control_plane
from tests.reference.control_plane import PATCH, address, collection

FILE = Path(__file__).parents[1] / "cases/namespace_admission.jsonl.gz"
PLUGINS = ("ServiceAccount", "PodNodeSelector", "PodTolerationRestriction")
_SETTINGS = Settings(assumptions=Assumptions(pod_node_selector=True, pod_toleration_restriction=True))


def real_cluster(programs=None):
    return control_plane.RefCluster(controllers=False, programs=programs, admission_plugins=PLUGINS)


def _first_objects(case):
    namespace = case["namespace"]
    name = namespace["metadata"]["name"]
    account = manifests.manifest("v1", "ServiceAccount", f"{name}/default")
    return [manifests.namespace(name) if case.get("labelled_later") else namespace, account, *case.get("given", ())]


def _admitted(document, sent_warnings):
    spec = document["spec"] if document["kind"] == "Pod" else {}
    return {
        "warnings": [text for text in sent_warnings if "PodSecurity" in text or document["kind"] == "Namespace"],
        "nodeSelector": spec.get("nodeSelector") or {},
        "tolerations": spec.get("tolerations") or [],
    }


def _carry_out(case, create, patch):
    """Make a case's writes, and return the result of the last."""
    if "patch" not in case:
        return create(case["object"], dry_run=True)
    if "object" in case:
        create(case["object"], dry_run=False)
    if case.get("labelled_later"):
        patch(case["namespace"], case["namespace"])
    return patch(case.get("object", case["namespace"]), case["patch"])


def by_podplan(case):
    plane = open_cluster([manifests.listing(*_first_objects(case))], _SETTINGS)

    def result(old, new):
        document = render(plane, new)
        return _admitted(document, [] if new is old else warnings.for_write(plane, old, new, document))

    def create(document, dry_run):
        new = writes.create(plane, document, dry_run=dry_run)
        clock.run_controllers(plane)
        return result(None, new)

    def patch(target, changes):
        old = plane.store.find(target["kind"], target["metadata"].get("namespace", ""), target["metadata"]["name"])
        return result(old, writes.update(plane, old, strategic_patch(render(plane, old), changes)))

    try:
        return _carry_out(case, create, patch)
    except ApiError as error:
        return {"code": error.code, "message": error.message}


def _by_kubernetes(case, cluster):
    def create(document, dry_run):
        created = cluster.call("POST", collection(document) + ("?dryRun=All" if dry_run else ""), document)
        return _admitted(created, cluster.warnings())

    def patch(target, changes):
        time.sleep(0.1)  # the plugins read from caches
        return _admitted(cluster.call("PATCH", address(target), changes, PATCH), cluster.warnings())

    try:
        return _carry_out(case, create, patch)
    except control_plane.ApiError as error:
        return {"code": error.status["code"], "message": error.status["message"]}


def answered(seeds, cluster):
    """Return the cases of these seeds, each with kube-apiserver's answer as `expect`."""
    cases = [generate(seed) for seed in seeds]
    for case in cases:
        for document in _first_objects(case):
            cluster.create(document)
    time.sleep(1)
    return [case | {"expect": _by_kubernetes(case, cluster)} for case in cases]


def read_cases():
    return [json.loads(line) for line in gzip.decompress(FILE.read_bytes()).splitlines()]


def main(first, count, record):
    with real_cluster() as cluster:
        cases = answered(range(first, first + count), cluster)
    if record:
        FILE.write_bytes(gzip.compress("".join(json.dumps(case) + "\n" for case in cases).encode(), mtime=0))
    differing = [(case, ours) for case in cases if (ours := by_podplan(case)) != case["expect"]]
    for case, ours in differing:
        print(f"{case['name']}\n  kube-apiserver: {case['expect']}\n  podplan:        {ours}")
    codes = Counter(case["expect"].get("code", "admitted") for case in cases)
    print(f"{len(differing)} of {count} differ; kube-apiserver's answers: {dict(codes)}")
    return bool(differing)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2]), "--record" in sys.argv))
