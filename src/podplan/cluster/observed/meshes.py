"""The rules by which Istio's and Linkerd's webhooks decide which pods get a proxy, and how large it is."""

from abc import ABC, abstractmethod
from enum import Enum, auto

from podplan.cluster.observed.samples import containers_of
from podplan.model.documents import Json
from podplan.model.policies import Namespace

Sizes = dict[tuple[str, str], str]
"""The quantities that annotations set, by `requests` or `limits` and the resource."""


class Inject(Enum):
    """What a pod or a namespace says about injection."""

    ENABLED = auto()
    DISABLED = auto()
    UNSET = auto()


def _labels(pod: Json) -> Json:
    return pod.get("metadata", {}).get("labels") or {}


def _annotations(pod: Json) -> Json:
    return pod.get("metadata", {}).get("annotations") or {}


class Mesh(ABC):
    """A service mesh's injector. Each `pod` is the document of a pod or a template."""

    name: str
    proxy: str
    containers: frozenset[str]
    """The names of all the containers that it may inject."""
    injector: str
    """The start of the names of its injector's pods."""
    default_resources: Json
    """The proxy's requests and limits in a default installation."""
    size_annotations: dict[str, tuple[str, str]]
    """The annotations that size the proxy, each with the field that it sets, such as `("limits", "cpu")`."""

    @abstractmethod
    def pod_choice(self, pod: Json, namespace: Namespace) -> Inject:
        """Return ENABLED or DISABLED if that holds whatever `namespace_choice` is."""

    @abstractmethod
    def namespace_choice(self, namespace: Namespace) -> Inject:
        """Return what the namespace asks for the pods that leave it unset."""

    @abstractmethod
    def resized(self, resources: Json, sizes: Sizes) -> Json:
        """Return a container's resources, given the mesh's own and some size annotations."""

    def sizes(self, pod: Json, namespace: Namespace) -> Sizes:
        """Return the requests and limits that annotations ask for the pod's proxy."""
        return self._sizes_in(_annotations(pod))

    def revision(self, pod: Json, namespace: Namespace) -> str:
        """Return which of several installations injects the pod."""
        return "default"

    def _sizes_in(self, annotations: Json) -> Sizes:
        return {field: annotations[key] for key, field in self.size_annotations.items() if key in annotations}


def _overlaid(resources: Json, sizes: Sizes) -> Json:
    """Return a copy of a container's resources with these sizes set."""
    for (side, resource), size in sizes.items():
        resources = resources | {side: resources.get(side, {}) | {resource: size}}
    return resources


class Istio(Mesh):
    """Follows the selectors of the istio-sidecar-injector webhook, `injectRequired`, and the `sidecar` template."""

    name = "Istio"
    proxy = "istio-proxy"
    containers = frozenset({proxy, "istio-init", "istio-validation"})
    injector = "istiod-"
    default_resources = {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"cpu": "2", "memory": "1Gi"}}
    size_annotations = {
        "sidecar.istio.io/proxyCPU": ("requests", "cpu"),
        "sidecar.istio.io/proxyMemory": ("requests", "memory"),
        "sidecar.istio.io/proxyCPULimit": ("limits", "cpu"),
        "sidecar.istio.io/proxyMemoryLimit": ("limits", "memory"),
    }
    _INJECT, _INJECTION, _REVISION = "sidecar.istio.io/inject", "istio-injection", "istio.io/rev"
    _IGNORED_NAMESPACES = ("kube-system", "kube-public", "kube-node-lease", "local-path-storage")

    def pod_choice(self, pod: Json, namespace: Namespace) -> Inject:
        labels, annotations = _labels(pod), _annotations(pod)
        setting = str(labels.get(self._INJECT, annotations.get(self._INJECT, "")))
        templates = annotations.get("inject.istio.io/templates", "").replace(" ", "").split(",")
        if (
            pod["spec"].get("hostNetwork")
            or namespace.name in self._IGNORED_NAMESPACES
            or setting.lower() not in ("", "true", "y", "yes", "on")
            or self.namespace_choice(namespace) is Inject.DISABLED
            or not {"gateway", "grpc-simple"}.isdisjoint(templates)  # these add no proxy of their own
        ):
            return Inject.DISABLED
        # A webhook selects by labels, so the annotation cannot opt in.
        if labels.get(self._INJECT) == "true" or labels.get(self._REVISION):
            return Inject.ENABLED
        return Inject.UNSET

    def namespace_choice(self, namespace: Namespace) -> Inject:
        if self._INJECTION in namespace.labels:
            return Inject.ENABLED if namespace.labels[self._INJECTION] == "enabled" else Inject.DISABLED
        if self._REVISION in namespace.labels:
            return Inject.ENABLED
        return Inject.UNSET

    def revision(self, pod: Json, namespace: Namespace) -> str:
        if self._INJECTION in namespace.labels:
            return "default"
        return str(namespace.labels.get(self._REVISION) or _labels(pod).get(self._REVISION, "default"))

    def resized(self, resources: Json, sizes: Sizes) -> Json:
        """Any one annotation takes the place of all the mesh's requests and limits."""
        return _overlaid({}, sizes) if sizes else resources


class Linkerd(Mesh):
    """Follows the selectors of the linkerd-proxy-injector webhook, and `Report.Injectable`."""

    name = "Linkerd"
    proxy = "linkerd-proxy"
    containers = frozenset({proxy, "linkerd-init", "linkerd-network-validator"})
    injector = "linkerd-proxy-injector-"
    default_resources: Json = {}
    size_annotations = {
        f"config.linkerd.io/proxy-{resource}-{side}": (f"{side}s", resource)
        for resource in ("cpu", "memory", "ephemeral-storage")
        for side in ("request", "limit")
    }
    _INJECT = "linkerd.io/inject"
    _CHOICES = {"enabled": Inject.ENABLED, "ingress": Inject.ENABLED, "": Inject.UNSET}

    def pod_choice(self, pod: Json, namespace: Namespace) -> Inject:
        if (
            pod["spec"].get("hostNetwork")
            or namespace.name in ("kube-system", "cert-manager")
            or namespace.labels.get("config.linkerd.io/admission-webhooks") == "disabled"
            or any(name == Istio.proxy for _, name in containers_of(pod["spec"]))
        ):
            return Inject.DISABLED
        return self._CHOICES.get(_annotations(pod).get(self._INJECT, ""), Inject.DISABLED)

    def namespace_choice(self, namespace: Namespace) -> Inject:
        return self._CHOICES.get(namespace.metadata.annotations.get(self._INJECT, ""), Inject.DISABLED)

    def sizes(self, pod: Json, namespace: Namespace) -> Sizes:
        """A pod inherits its namespace's annotations."""
        return self._sizes_in(namespace.metadata.annotations | _annotations(pod))

    def resized(self, resources: Json, sizes: Sizes) -> Json:
        return _overlaid(resources, sizes)


MESHES = (Istio(), Linkerd())
MESH_CONTAINERS = frozenset(name for mesh in MESHES for name in mesh.containers)
