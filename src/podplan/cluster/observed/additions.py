"""Stands in for mutating webhooks: gives new pods the sidecars and settings that running ones got at admission."""

from collections.abc import Iterator

import msgspec

from podplan.admission.write import admit
from podplan.cluster.observed import proxies, samples
from podplan.cluster.observed.meshes import MESH_CONTAINERS
from podplan.cluster.observed.samples import Containers, Sample, as_sidecar, containers_of
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.model.base import Object
from podplan.model.documents import Json, without, without_nulls
from podplan.model.pods import Pod
from podplan.model.podspec import DEFAULT_SCHEDULER
from podplan.model.policies import LimitRange, Namespace
from podplan.model.quantities import Quantity, nanos
from podplan.model.view import AssumptionName
from podplan.model.workloads import DaemonSet

_OPT_OUTS = {"sidecar.istio.io/inject": "false", "linkerd.io/inject": "disabled"}


def _opted_out(metadata: Json) -> bool:
    """Return True if a label or an annotation turns sidecar injection off."""
    labels_and_annotations = (metadata.get("labels") or {}) | (metadata.get("annotations") or {})
    return any(labels_and_annotations.get(key) == value for key, value in _OPT_OUTS.items())


def _injectable_samples(plane: ControlPlane, namespace: str) -> Iterator[Sample]:
    """Yield a sample of each workload in a namespace that a sidecar injector would have changed."""
    for workload, pods in samples.workloads(plane).items():
        if workload.namespace == namespace and workload.kind not in (DaemonSet.KIND, Pod.KIND):
            metadata = {"labels": pods[0].labels, "annotations": pods[0].metadata.annotations}
            if not pods[0].spec.host_network and not _opted_out(metadata) and (sample := samples.newest(plane, pods)):
                yield sample


def _common_sidecars(plane: ControlPlane, namespace: str) -> Containers:
    """Return the containers that every workload of a namespace has, and that none is known to ask for."""
    common: Containers | None = None
    evidence = 0
    for sample in _injectable_samples(plane, namespace):
        found = containers_of(sample.pod["spec"])
        common = {key: c for key, c in (found if common is None else common).items() if key in found}
        if sample.template is None:
            # With no template to go by, a container that differs, or the first if none does, is the workload's own.
            common = {key: c for key, c in common.items() if c.get("image") == found[key].get("image")}
            mains = [key for key in found if key[0] == "containers"]
            if evidence and mains and set(mains) <= common.keys():
                del common[mains[0]]
        else:
            common = {key: c for key, c in common.items() if key not in containers_of(sample.template["spec"])}
        # It takes one workload with a template, or two without, to tell a sidecar from a main container.
        evidence += 1 if sample.template is None else 2
        if not common:
            break
    return common if common and evidence > 1 else {}


def _same_quantity(one: Quantity | None, other: Quantity | None) -> bool:
    try:
        return one == other or (one is not None and other is not None and nanos(one) == nanos(other))
    except ValueError:
        return False


def _add_resources(spec: Json, seen: Json, template: Json, *, limit_range: bool) -> None:
    """Copy into `spec` the requests and limits that admission changed, unless the template has since set others."""
    running, written = containers_of(seen), containers_of(template)
    for key, container in containers_of(spec).items():
        if key not in running or key not in written:
            continue
        given, before, now = (c.get("resources") or {} for c in (running[key], written[key], container))
        for side in ("requests", "limits"):
            for resource, size in given.get(side, {}).items():
                was, wanted = (r.get(side, {}).get(resource, r.get("limits", {}).get(resource)) for r in (before, now))
                if _same_quantity(was, wanted) and not _same_quantity(was, size) and not (was is None and limit_range):
                    now = container["resources"] = now | {side: now.get(side, {}) | {resource: size}}


def _add_security_contexts(spec: Json, seen: Json, template: Json) -> None:
    """A security context that admission changed is changed again, unless the template has since set another."""
    running, written = containers_of(seen), containers_of(template)
    holders = [(spec, seen, template)]
    holders += [
        (c, running[key], written[key]) for key, c in containers_of(spec).items() if key in running and key in written
    ]
    for new, given, before in holders:
        now, was = (holder.get("securityContext") or {} for holder in (new, before))
        # kube-apiserver sets the AppArmor profile again, from the annotation that the template has now.
        settings = without(given.get("securityContext", {}), "appArmorProfile")
        added = {name: value for name, value in settings.items() if now.get(name) == was.get(name)}
        if now | added != now:
            new["securityContext"] = now | added


def _add_placement(spec: Json, seen: Json, template: Json) -> None:
    """Copy into `spec` the tolerations, nodeSelector and schedulerName that admission added to a running pod."""

    def same_taint(one: Json, other: Json) -> bool:
        return all(one.get(field, "") == other.get(field, "") for field in ("key", "value", "effect"))

    known = [*template.get("tolerations", ()), *spec.get("tolerations", ())]
    for toleration in seen.get("tolerations", ()):
        # Kubernetes' own plugins and controllers add these again, as far as they still apply.
        key = toleration.get("key", "")
        built_in = key.startswith("node.kubernetes.io/") or key in _requested_resources(seen)
        if not built_in and not any(same_taint(toleration, other) for other in known):
            spec["tolerations"] = [*spec.get("tolerations", ()), toleration]
    if selector := {k: v for k, v in seen.get("nodeSelector", {}).items() if k not in template.get("nodeSelector", {})}:
        spec["nodeSelector"] = selector | spec.get("nodeSelector", {})
    defaults = (document.get("schedulerName", DEFAULT_SCHEDULER) == DEFAULT_SCHEDULER for document in (spec, template))
    if all(defaults) and seen.get("schedulerName", DEFAULT_SCHEDULER) != DEFAULT_SCHEDULER:
        spec["schedulerName"] = seen["schedulerName"]


def _requested_resources(spec: Json) -> set[str]:
    return {name for c in containers_of(spec).values() for name in (c.get("resources") or {}).get("requests", ())}


def _namespace_sidecars(plane: ControlPlane, namespace: str) -> Containers:
    if plane.loaded.get(Namespace, "", namespace) is None:
        return {}
    return plane.cached(("common sidecars", namespace), lambda: _common_sidecars(plane, namespace))


def _inject(pod: Json, sidecars: Containers) -> None:
    """Add to a pod's document the sidecars whose names are not taken. A mesh's are left to its own rules."""
    if _opted_out(pod["metadata"]):
        return
    spec = pod["spec"]
    taken = {name for _, name in containers_of(spec)}
    for (field, name), container in sidecars.items():
        if name not in taken and name not in MESH_CONTAINERS:
            spec[field] = [*spec.get(field, ()), as_sidecar(container)]


def _enabled(plane: ControlPlane) -> bool:
    return plane.dump_info.has_pods and AssumptionName.ADDITIONS not in plane.assumptions.without


def _assume_if_changed(plane: ControlPlane, before: bytes, after: Json) -> None:
    if before != msgspec.json.encode(after):
        sentence = "new pods get the sidecars and settings that admission gave those in the dump"
        plane.assume(AssumptionName.ADDITIONS, sentence)


def add(plane: ControlPlane, owner: Object, pod: Json) -> None:
    """Change the document of a pod that an owner is about to create, as the cluster's webhooks are assumed to."""
    if not _enabled(plane):
        return
    workload, spec = workload_of(plane.store, owner), pod["spec"]
    sample = samples.sample_of(plane, workload)
    running = containers_of(sample.pod["spec"]) if sample else {}
    before = msgspec.json.encode(spec)
    if sample and sample.template is not None:
        seen, template = sample.pod["spec"], sample.template["spec"]
        _add_resources(spec, seen, template, limit_range=any(plane.loaded.all(LimitRange, owner.namespace)))
        _add_security_contexts(spec, seen, template)
        if "runtimeClassName" not in template:
            _add_placement(spec, seen, template)
        _inject(pod, {key: c for key, c in running.items() if key not in containers_of(template)})
    elif sample and containers_of(spec).keys() <= running.keys():
        _inject(pod, running)
    elif workload.kind != DaemonSet.KIND and not spec.get("hostNetwork"):
        _inject(pod, _namespace_sidecars(plane, owner.namespace))
    if namespace := plane.store.get(Namespace, "", owner.namespace):
        proxies.inject(plane, namespace, pod, sample)
    _assume_if_changed(plane, before, spec)


def with_sidecars(plane: ControlPlane, pod: Json) -> Json:
    """Return a new bare pod with the sidecars of its namespace. Raise ApiError if it is malformed."""
    namespace = plane.store.get(Namespace, "", str(pod["metadata"].get("namespace")))
    if not _enabled(plane) or namespace is None:
        return pod
    sidecars = _namespace_sidecars(plane, namespace.name)
    if not sidecars and not proxies.may_inject(plane, namespace):
        return pod
    admit(pod | {"metadata": {"name": "unnamed"} | pod["metadata"]}, plane)
    injected: Json = without_nulls(pod)
    before = msgspec.json.encode(injected["spec"])
    if not injected["spec"].get("hostNetwork"):
        _inject(injected, sidecars)
    proxies.inject(plane, namespace, injected, None)
    _assume_if_changed(plane, before, injected["spec"])
    return pod | {"spec": injected["spec"]}
