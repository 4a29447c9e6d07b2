"""The cases of tests/cases/writes.jsonl, as kube-apiserver and as podplan carry them out.

A case creates `given`, then `object`. It may go on to change that object by `update` (a whole object), `merge`, `json`
or `strategic` (a patch), or `apply` (a manifest, after the merge patch `drift`). `expect` is the last write's outcome.

    python -m tests.admission.writes    records every `expect` afresh from the real kube-apiserver
"""

import json
import re
import time
from pathlib import Path

from podplan.admission import patches, quota
from podplan.admission.write import admit
from podplan.model import schema
from podplan.model.documents import without_nulls
from podplan.model.errors import ApiError
from podplan.model.policies import ResourceQuota
from podplan.model.quantities import nanos
from tests.admission.views import UID, View, create, typed
from tests.reference import control_plane

FILE = Path(__file__).parents[1] / "cases/writes.jsonl"
PATCHES = {
    "merge": ("application/merge-patch+json", patches.merge_patch),
    "json": ("application/json-patch+json", patches.json_patch),
    "strategic": ("application/strategic-merge-patch+json", patches.strategic_patch),
}
_STORE_METADATA = ("uid", "namespace", "resourceVersion", "generation", "creationTimestamp", "managedFields")
_STORE_ANNOTATIONS = ("kubectl.kubernetes.io/last-applied-configuration", "deprecated.daemonset.template.generation")
_ALLOCATED = ("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy")


def read_cases():
    return [json.loads(line) for line in FILE.read_text().splitlines()]


def stored(document):
    """Less what the store, and not admission, decides."""
    document = without_nulls(json.loads(json.dumps(document).replace(document["metadata"].get("uid", UID), UID)))
    metadata, status = document["metadata"], document.pop("status", {})
    if document["kind"] == "Node":
        document["status"] = {field: status.get(field) for field in ("capacity", "allocatable")}
    for holder, fields in (
        (metadata, _STORE_METADATA),
        (metadata.get("annotations", {}), _STORE_ANNOTATIONS),
        (document.get("spec", {}), _ALLOCATED),
    ):
        for field in fields:
            holder.pop(field, None)
    if metadata.get("annotations") == {}:
        del metadata["annotations"]
    return {"object": document}


def refused(code, message):
    """Less what podplan does not copy: Go's diffs, and its dumps of whole structs."""
    message = re.sub(r"value: [\[{].*?[\]}]: (?=[a-z`])", "value: ...: ", message.partition("\n")[0])
    return {"code": code, "message": message}


def by_podplan(case):
    view = View(*case.get("given", ()))
    try:
        result = old = create(case["object"], view)
        for limit in view.all(ResourceQuota):
            if quota.covers(limit, typed(result)):
                quota.check(typed(result), limit, {name: nanos(size) for name, size in limit.status.used.items()})
        for kind, (_, patch) in PATCHES.items():
            if kind in case:
                result = admit(patch(old, case[kind]), view, old=old)
        if "update" in case:
            result = admit(case["update"] | {"metadata": old["metadata"] | case["update"]["metadata"]}, view, old=old)
        if "apply" in case:
            live = admit(patches.merge_patch(old, case.get("drift", {})), view, old=old)
            result = admit(patches.three_way_merge(live, case["object"], case["apply"]), view, old=live)
    except ApiError as error:
        return refused(error.code, error.message)
    return stored(result)


def _collection(document):
    resource = schema.resource_for(document["apiVersion"], document["kind"])
    root = f"/apis/{resource.api_version}" if resource.group else "/api/v1"
    return f"{root}{'/namespaces/default' * resource.namespaced}/{resource.plural}"


def _address(document):
    return f"{_collection(document)}/{document['metadata']['name']}"


def _apply(cluster, manifest):
    path = cluster.dir / "manifest.json"
    path.write_text(json.dumps(manifest))
    done = cluster.kubectl("apply", "-f", str(path), "-o", "json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def _last_write(case, cluster):
    document, strictly = case["object"], "?fieldValidation=Strict"
    if "apply" in case:
        _apply(cluster, document)
        cluster.call("PATCH", _address(document), case.get("drift", {}), PATCHES["merge"][0])
        return _apply(cluster, case["apply"])
    if case.keys().isdisjoint({"update", *PATCHES}):
        return cluster.call("POST", f"{_collection(document)}{strictly}&dryRun=All", document)
    old = cluster.call("POST", _collection(document) + strictly, document)
    if "update" in case:
        update = case["update"] | {"metadata": old["metadata"] | case["update"]["metadata"]}
        return cluster.call("PUT", _address(document) + strictly, update)
    [kind] = case.keys() & PATCHES.keys()
    return cluster.call("PATCH", _address(document) + strictly, case[kind], PATCHES[kind][0])


def by_kubernetes(case, cluster):
    given = case.get("given", [])
    for document in given:
        cluster.create(document)
    time.sleep(0.2 if given else 0)  # admission plugins read from caches
    try:
        return stored(_last_write(case, cluster))
    except control_plane.ApiError as error:
        return refused(error.status["code"], error.status["message"])
    finally:
        for document in [case["object"], *given]:
            try:
                cluster.call("PATCH", _address(document), {"metadata": {"finalizers": None}}, PATCHES["merge"][0])
                cluster.call("DELETE", _address(document), {"gracePeriodSeconds": 0, "propagationPolicy": "Background"})
            except control_plane.ApiError as error:
                if error.status["code"] != 404:
                    raise
        time.sleep(0.2 if given else 0)


def record(cases, cluster):
    recorded = [case | {"expect": by_kubernetes(case, cluster)} for case in cases]
    FILE.write_text("".join(json.dumps(case, separators=(",", ":")) + "\n" for case in recorded))


if __name__ == "__main__":
    with control_plane.RefCluster(controllers=False) as real:
        record(read_cases(), real)
