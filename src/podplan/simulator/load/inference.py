"""Makes up the owners and revisions that a dump lacks from its pods, so that those are replaced and rolled out."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from podplan.apiserver import writes
from podplan.cluster.owners import INFERRED, inferred, reference_to
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render, timestamp, to_json
from podplan.controllers.workloads import daemonset, daemonset_nodes, ownership, revisions, templates
from podplan.controllers.workloads.deployment import DESIRED, FROM_SETS, MID_ROLLOUT
from podplan.controllers.workloads.operators import registry
from podplan.controllers.workloads.statefulset import ordinal_of
from podplan.model.base import Object, OwnerReference, number_in
from podplan.model.documents import Json
from podplan.model.limits import MAX_REPLICAS
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.podspec import REQUIRED
from podplan.model.view import AssumptionName
from podplan.model.workloads import (
    REVISION,
    REVISION_HASH,
    TEMPLATE_HASH,
    DaemonSet,
    Deployment,
    Job,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    Template,
)
from podplan.scheduler.cache.node_arrays import NodeArrays

_INFERABLE = {kind.KIND for kind in (ReplicaSet, ReplicationController, StatefulSet, DaemonSet, Job)}
_TEMPLATE_GENERATION = "deprecated.daemonset.template.generation"


def infer_owners(plane: ControlPlane) -> None:
    """Runs while a dump is loaded, so it puts objects straight into the store."""
    store = plane.store
    if not plane.dump_info.unknown_kinds:
        return
    nodes = NodeArrays(list(store.all(Node)))
    for pods in store.pods_by_owner():
        reference = pods[0].metadata.controller
        if reference is None or store.owner(pods[0], reference):
            continue
        if reference.group_kind in _INFERABLE & plane.dump_info.unknown_kinds:
            if any(pod.active for pod in pods):
                store.put(writes.decode(plane, _owner(plane, reference, pods, nodes)))
        elif reference.kind != "Node" and any(pod.active for pod in pods):
            _infer_operators_resource(plane, reference, pods)
    for members in _families(plane):
        _link_deployment(plane, members)
    versioned: list[revisions.Versioned] = [*store.all(StatefulSet), *store.all(DaemonSet)]
    for owner in versioned:
        _link_revision(plane, owner)


def _infer_operators_resource(plane: ControlPlane, reference: OwnerReference, pods: list[Pod]) -> None:
    """Make up a resource with no spec, whose operator then replaces its pods with copies, or else warn."""
    kind = reference.group_kind
    is_known = registry.has_adapter(plane.store, kind) and kind not in plane.dump_info.inventory.kinds
    if not is_known or AssumptionName.CUSTOM_OWNERS in plane.assumptions.without:
        plane.warnings.add("pods whose owner podplan lacks are not replaced", f"{reference.kind}/{reference.name}")
    elif not plane.store.find(kind, pods[0].namespace, reference.name):
        document = _document(plane, reference, pods, {"template": {"metadata": {}}})
        plane.store.put(writes.decode(plane, document | {"spec": {}}))


def newest(plane: ControlPlane, pods: list[Pod]) -> Pod:
    return max(pods, key=lambda pod: (pod.active, ownership.created_at(plane, pod)))


def _document(
    plane: ControlPlane, reference: OwnerReference, children: list[Pod] | list[ReplicaSet], spec: Json
) -> Json:
    metadata = {
        "name": reference.name,
        "namespace": children[0].namespace,
        "uid": reference.uid,
        "generation": 1,
        "creationTimestamp": timestamp(min(ownership.created_at(plane, child) for child in children)),
        "labels": spec["template"]["metadata"].get("labels", {}),
        "annotations": {INFERRED: "true"},
    }
    return {"apiVersion": reference.api_version, "kind": reference.kind, "metadata": metadata, "spec": spec}


def _owner(plane: ControlPlane, reference: OwnerReference, pods: list[Pod], nodes: NodeArrays) -> Json:
    sample, active = newest(plane, pods), sum(pod.active for pod in pods)
    copied = plane.behaviours.topology_labels_copied_to_pods
    template = templates.from_pod(render(plane, sample), reference.kind, topology_copied=copied)
    shared = template["metadata"]["labels"].items()
    for labels in {id(pod.metadata.labels): pod.metadata.labels for pod in pods}.values():
        shared &= labels.items()
    selector = dict(sorted(shared))
    spec: Json = {"template": template, "selector": selector}
    if reference.kind != "ReplicationController":
        spec["selector"] = {"matchLabels": selector}
    if reference.kind == "Job":
        spec |= {"parallelism": active, "completions": active}
    elif reference.kind == "StatefulSet":
        spec |= _stateful(sample, pods, template)
    elif reference.kind == "DaemonSet":
        _keep_off_other_nodes(template, pods, nodes)
    else:
        spec["replicas"] = active
    document = _document(plane, reference, pods, spec)
    if reference.kind == "ReplicaSet" and (parent := _deployment_named_by(plane, reference, sample)):
        document["metadata"]["ownerReferences"] = [to_json(parent)]
    return document


def _stateful(sample: Pod, pods: list[Pod], template: Json) -> Json:
    ordinals = [max(ordinal_of(pod), 0) for pod in pods]
    own = [
        volume.name
        for volume in sample.spec.volumes
        if volume.persistent_volume_claim
        and volume.persistent_volume_claim.claim_name == f"{volume.name}-{sample.name}"
    ]
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    spec = template["spec"]
    spec["volumes"] = [volume for volume in spec.get("volumes", []) if volume.get("name") not in own]
    spec.pop("hostname", None)
    # A pod that waits below one that runs shows that the set does not go in order.
    out_of_order = any(not pod.node and ordinal_of(pod) < max(ordinals) for pod in pods)
    return {
        "replicas": min(max(ordinals) - min(ordinals) + 1, MAX_REPLICAS),
        "ordinals": {"start": min(ordinals)},
        "serviceName": spec.pop("subdomain", ""),
        "podManagementPolicy": "Parallel" if out_of_order else "OrderedReady",
        "volumeClaimTemplates": [{"metadata": {"name": name}, "spec": claim} for name in own],
    }


def _keep_off_other_nodes(template: Json, pods: list[Pod], nodes: NodeArrays) -> None:
    """A daemon's pods do not show its node affinity, which is all that can explain an eligible node without one."""
    wanted, _ = daemonset.eligibility(nodes, Template.of(template).spec)
    if without_one := nodes.where(wanted & ~nodes.named(map(daemonset_nodes.node_of, pods))):
        others = [{"key": "metadata.name", "operator": "NotIn", "values": [node.name]} for node in without_one]
        affinity = template["spec"].setdefault("affinity", {}).setdefault("nodeAffinity", {})
        affinity[REQUIRED] = {"nodeSelectorTerms": [{"matchFields": others}]}


def _deployment_named_by(plane: ControlPlane, member: OwnerReference, sample: Pod) -> OwnerReference | None:
    name = member.name.removesuffix(f"-{sample.labels.get(TEMPLATE_HASH)}")
    if name == member.name:
        return None
    if found := plane.store.get(Deployment, sample.namespace, name):
        return reference_to(found)
    uid = f"inferred-{sample.namespace}-{name}"
    made_up = OwnerReference(api_version="apps/v1", kind="Deployment", name=name, uid=uid, controller=True)
    return made_up if plane.unknown(Deployment) else None


def _families(plane: ControlPlane) -> Iterator[list[ReplicaSet]]:
    families: dict[str, list[ReplicaSet]] = {}
    for member in plane.store.all(ReplicaSet):
        if (parent := member.metadata.controller) and parent.group_kind == Deployment.KIND:
            families.setdefault(parent.uid, []).append(member)
    for members in families.values():
        yield sorted(members, key=lambda member: (number_in(member, REVISION), ownership.created_at(plane, member)))


def _link_deployment(plane: ControlPlane, members: list[ReplicaSet]) -> None:
    deployment, reference = plane.store.owner(members[0]), members[0].metadata.controller
    if isinstance(deployment, Deployment) and inferred(members[0]):
        wanted = deployment.spec.template.document()
        fitting = [m for m in members if templates.could_make(wanted, m.spec.template.document(), "Deployment")]
        # A webhook may have changed the pods past knowing, but the status says whether any is up to date.
        if fitting or deployment.status.updated_replicas or not deployment.status.replicas:
            plane.store.put(with_template(plane, (fitting or members)[-1], wanted))
    elif deployment is None and reference and plane.unknown(Deployment):
        plane.store.put(writes.decode(plane, _deployment(plane, reference, members)))


def with_template(plane: ControlPlane, member: ReplicaSet, template: Json) -> Object:
    """An inferred set, now that the template its pods were made from is known."""
    document = render(plane, member)
    labels = template["metadata"].get("labels", {}) | {TEMPLATE_HASH: member.labels.get(TEMPLATE_HASH, "")}
    document["spec"]["template"] = template | {"metadata": template["metadata"] | {"labels": labels}}
    document["metadata"]["annotations"].pop(INFERRED, None)
    return writes.decode(plane, document)


def _deployment(plane: ControlPlane, reference: OwnerReference, members: list[ReplicaSet]) -> Json:
    active = [member for member in members if member.spec.replicas] or members[-1:]
    current = active[-1]
    template, selector = (
        current.spec.template.document(),
        to_json(current.spec.selector) if current.spec.selector else {},
    )
    for labels in (template["metadata"].get("labels", {}), selector.get("matchLabels", {})):
        labels.pop(TEMPLATE_HASH, None)
    replicas = total = sum(member.spec.replicas for member in active)
    spec = {"template": template, "selector": selector, "minReadySeconds": current.spec.min_ready_seconds}
    document = _document(plane, reference, members, spec)
    remarks = [] if inferred(current) else [FROM_SETS]
    if len(active) > 1:
        unsurged = next(count for count in range(total + 1) if count + math.ceil(count / 4) >= total)
        replicas = number_in(current, DESIRED) or unsurged
        remarks.append(MID_ROLLOUT)
        cause = "an inferred Deployment is in mid-rollout: its replicas are a guess, and it rests until it is changed"
        plane.warnings.add(cause, f"{current.namespace}/{reference.name}")
    if remarks:
        document["metadata"]["annotations"] = {INFERRED: ", ".join(remarks)}
    spec["replicas"] = replicas
    return document


def _link_revision(plane: ControlPlane, owner: StatefulSet | DaemonSet) -> None:
    """Our hashes are not Kubernetes', so the mark that the pods have is recorded as that of the present template."""
    pods = list(plane.store.pods_of(owner).values())
    known = revisions.history(plane, owner)
    if any(revision.data.spec.template.digest == owner.spec.template.digest for revision in known):
        return
    mark = newest(plane, pods).labels.get(REVISION_HASH, "") if pods else revisions.new_hash(owner)
    if isinstance(owner, StatefulSet):
        mark = owner.status.update_revision or mark
    elif pods and (generation := owner.metadata.annotations.get(_TEMPLATE_GENERATION)):
        marks = (p.labels.get(REVISION_HASH, "") for p in pods if p.labels.get(templates.POD_GENERATION) == generation)
        mark = next(marks, f"generation-{generation}" if templates.POD_GENERATION in pods[0].labels else mark)
    plane.store.put(revision_of(plane, owner, mark, known[-1].revision + 1 if known else 1))
    if inferred(owner) and len({pod.labels.get(REVISION_HASH) for pod in pods}) > 1:
        cause = "an inferred owner has pods of several revisions: they are left as they are until they are deleted"
        plane.warnings.add(cause, owner.key)
        document = render(plane, owner)
        document["spec"]["updateStrategy"] = {"type": "OnDelete"}
        plane.store.put(writes.decode(plane, document))


def revision_of(plane: ControlPlane, owner: StatefulSet | DaemonSet, mark: str, number: int) -> Object:
    revision = writes.decode(plane, revisions.revision_document(owner, owner.spec.template.document(), mark, number))
    metadata = replace(revision.metadata, uid=plane.identities.uid(), creation_timestamp=plane.now)
    return replace(revision, metadata=metadata)
