"""Gives a new pod its mesh's proxy. The mesh's rules say whether; the dump's pods show what the proxy is like."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from podplan.cluster.observed import samples
from podplan.cluster.observed.meshes import MESHES, Inject, Mesh, Sizes
from podplan.cluster.observed.samples import Containers, Sample, as_sidecar, containers_of
from podplan.cluster.plane import ControlPlane
from podplan.model.documents import Json
from podplan.model.policies import LimitRange, Namespace
from podplan.model.quantities import nanos

_RESTRICTED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}, "runAsNonRoot": True}


class _Injection(NamedTuple):
    """What a mesh added to one workload of the dump."""

    namespace: str
    revision: str
    sizes: Sizes
    containers: Containers
    fingerprint: bytes
    """Equal for two injections that take the same room."""


def may_inject(plane: ControlPlane, namespace: Namespace) -> bool:
    """Return False if no pod of the namespace can ask for a proxy to any effect."""
    return any(_is_installed(plane, mesh) or mesh.namespace_choice(namespace) is Inject.ENABLED for mesh in MESHES)


def inject(plane: ControlPlane, namespace: Namespace, pod: Json, own: Sample | None) -> None:
    """Add to a pod's document the containers of each mesh that it is in. `own` is a running pod of its workload."""
    for mesh in MESHES:
        if not _is_injected(plane, mesh, namespace, pod, own):
            continue
        if _is_installed(plane, mesh):
            _merge(pod["spec"], _containers_for(plane, mesh, namespace, pod, own))
        else:
            warning = f"pods ask for {mesh.name}'s proxy, but the dump shows no sign of {mesh.name}, so they get none"
            plane.warnings.add(warning, f"namespace {namespace.name}")


def _is_injected(plane: ControlPlane, mesh: Mesh, namespace: Namespace, pod: Json, own: Sample | None) -> bool:
    """Return True if the mesh would inject the pod. If no label or annotation says, the dump's pods decide."""
    for choice in (mesh.pod_choice(pod, namespace), mesh.namespace_choice(namespace)):
        if choice is not Inject.UNSET:
            return choice is Inject.ENABLED
    if not _injections(plane, mesh):
        return False
    meshed = plane.cached(("meshed namespaces", mesh.name), lambda: _meshed_without_label(plane, mesh))
    if _labels_are_known(plane, namespace.name):
        # A single unlabelled namespace with proxies has had its label removed. Several mean injection by default.
        return namespace.name in meshed and sum(_labels_are_known(plane, name) for name in meshed) > 1
    return namespace.name in meshed or (own is not None and _injected_by_namespace(plane, mesh, own) is True)


def _labels_are_known(plane: ControlPlane, namespace: str) -> bool:
    """Return True if the dump has the Namespace itself, so that its labels are known."""
    return namespace in plane.dump_info.namespaces and not plane.unknown(Namespace)


def _namespace_of(plane: ControlPlane, sample: Sample) -> Namespace:
    namespace = plane.loaded.get(Namespace, "", sample.pod["metadata"]["namespace"])
    assert namespace  # loading adds those that a dump lacks
    return namespace


def _injected_by_namespace(plane: ControlPlane, mesh: Mesh, sample: Sample) -> bool | None:
    """Return whether a pod got the proxy from its namespace, or None if it is no evidence of that."""
    choice = mesh.pod_choice(sample.template or sample.pod, _namespace_of(plane, sample))
    # With no template, an opt-in may be one that Linkerd copied from the namespace.
    if choice is Inject.DISABLED or (choice is Inject.ENABLED and sample.template) or _runs_own_proxy(mesh, sample):
        return None
    return any(name == mesh.proxy for _, name in containers_of(sample.pod["spec"]))


def _runs_own_proxy(mesh: Mesh, sample: Sample) -> bool:
    """Return True for a gateway, or for a pod whose template has the proxy already."""
    if sample.template:
        return any(name == mesh.proxy for _, name in containers_of(sample.template["spec"]))
    return [container.get("name") for container in sample.pod["spec"].get("containers", ())] == [mesh.proxy]


def _meshed_without_label(plane: ControlPlane, mesh: Mesh) -> set[str]:
    """Return the namespaces that say nothing of the mesh, and in which most workloads have its proxy all the same."""
    candidates = {injection.namespace for injection in _injections(plane, mesh)}
    votes: Counter[tuple[str, bool | None]] = Counter()
    for workload, pods in samples.workloads(plane).items():
        sample = samples.newest(plane, pods) if workload.namespace in candidates else None
        if sample and mesh.namespace_choice(_namespace_of(plane, sample)) is Inject.UNSET:
            votes[workload.namespace, _injected_by_namespace(plane, mesh, sample)] += 1
    return {name for name in candidates if votes[name, True] > votes[name, False]}


def _is_installed(plane: ControlPlane, mesh: Mesh) -> bool:
    """Return True if the dump has the mesh's injector, or a pod that it has injected."""

    def has_injector() -> bool:
        return any(pods[0].name.startswith(mesh.injector) for pods in samples.workloads(plane).values())

    return bool(_injections(plane, mesh)) or plane.cached(("mesh injector", mesh.name), has_injector)


def _injections(plane: ControlPlane, mesh: Mesh) -> list[_Injection]:
    """Return what the mesh has added to each workload of the dump that has its proxy."""

    def find() -> Iterator[_Injection]:
        for pods in samples.workloads(plane).values():
            proxied = [
                pod for pod in pods if any(c.name == mesh.proxy for c in pod.spec.containers + pod.spec.init_containers)
            ]
            if injection := _injection_in(plane, mesh, samples.newest(plane, proxied)):
                yield injection

    return plane.cached(("mesh injections", mesh.name), lambda: list(find()))


def _injection_in(plane: ControlPlane, mesh: Mesh, sample: Sample | None) -> _Injection | None:
    """Return what the mesh added to a running pod, or None if it added nothing."""
    if sample is None or _runs_own_proxy(mesh, sample):
        return None
    found = containers_of(sample.pod["spec"])
    containers = {key: as_sidecar(container) for key, container in found.items() if key[1] in mesh.containers}
    if not containers:
        return None
    namespace, written = _namespace_of(plane, sample), sample.template or sample.pod
    fingerprint = msgspec.json.encode([(key, c.get("resources")) for key, c in containers.items()], order="sorted")
    sizes = mesh.sizes(written, namespace)
    return _Injection(namespace.name, mesh.revision(written, namespace), sizes, containers, fingerprint)


def _containers_for(plane: ControlPlane, mesh: Mesh, namespace: Namespace, pod: Json, own: Sample | None) -> Containers:
    """Return the workload's present containers if it asks for the same again, or else the usual ones, resized."""
    sizes, revision = mesh.sizes(pod, namespace), mesh.revision(pod, namespace)
    present = _injection_in(plane, mesh, own)
    if present and (present.sizes, present.revision) == (sizes, revision):
        return present.containers
    key = ("usual proxy", mesh.name, namespace.name, revision, *sizes)
    usual = plane.cached(key, lambda: _usual_containers(plane, mesh, namespace.name, revision, sizes))
    if not usual:
        proxy = {"name": mesh.proxy, "image": mesh.proxy, "securityContext": _RESTRICTED}
        usual = {("containers", mesh.proxy): proxy | {"resources": mesh.default_resources}}
        plane.warnings.add(f"no running pod shows the usual size of {mesh.name}'s proxy, so its default is assumed")
    valid = _valid_sizes(sizes)
    return {key: c | {"resources": mesh.resized(c.get("resources", {}), valid)} for key, c in usual.items()}


def _usual_containers(plane: ControlPlane, mesh: Mesh, namespace: str, revision: str, sizes: Sizes) -> Containers:
    """Return the commonest containers among the workloads that are most like the new one."""

    def differences(injection: _Injection) -> tuple[bool, bool]:
        has_other_defaults = injection.namespace != namespace and any(plane.loaded.all(LimitRange, injection.namespace))
        return injection.revision != revision, has_other_defaults

    # A size that the new pod does not set itself must not come from another pod's annotation.
    candidates = [each for each in _injections(plane, mesh) if each.sizes.keys() <= sizes.keys()]
    if not candidates:
        return {}
    least = min(map(differences, candidates))
    alike = [each for each in candidates if differences(each) == least]
    counts = Counter(each.fingerprint for each in alike)
    return max(alike, key=lambda each: (counts[each.fingerprint], each.namespace == namespace)).containers


def _valid_sizes(sizes: Sizes) -> Sizes:
    """Return the sizes that are valid quantities."""
    valid = {}
    for field, size in sizes.items():
        with suppress(ValueError):
            nanos(size)
            valid[field] = size
    return valid


def _merge(spec: Json, containers: Containers) -> None:
    """Add containers to a spec. One that the spec has already keeps its own requests and limits, and gains the rest."""
    written = {name: container for (_, name), container in containers_of(spec).items()}
    added: dict[str, list[Json]] = {"initContainers": [], "containers": []}
    for (field, name), container in containers.items():
        if name not in written:
            added[field].append(container)
        elif written[name].get("image") == "auto":
            usual, own = container.get("resources", {}), written[name].get("resources") or {}
            sides = [side for side in ("requests", "limits") if side in usual or side in own]
            written[name]["resources"] = {side: usual.get(side, {}) | own.get(side, {}) for side in sides}
    if added["initContainers"]:  # a native sidecar starts first, so it runs beside the pod's own init containers
        spec["initContainers"] = [*added["initContainers"], *spec.get("initContainers", ())]
    spec["containers"] = [*spec.get("containers", ()), *added["containers"]]
