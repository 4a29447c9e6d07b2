"""DefaultEvictor: which pods the descheduler's plugins may evict."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal, get_args

from msgspec import Meta, field

from podplan.autoscaling.descheduler.args import PluginArgs, check_selector, seconds_of
from podplan.autoscaling.descheduler.snapshot import PassSnapshot
from podplan.cluster.budgets import budget_keys
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.model.base import Part
from podplan.model.errors import InputError
from podplan.model.pods import Pod
from podplan.model.podspec import Named
from podplan.model.policies import SYSTEM_PRIORITIES, Namespace, PriorityClass
from podplan.model.selectors import LabelSelector, selects
from podplan.model.storage import PersistentVolumeClaim
from podplan.readers.quoting import quoted
from podplan.readers.selectors import label_selector
from podplan.scheduler.cache.matching import matching_selector

NAME = "DefaultEvictor"
EVICT = "descheduler.alpha.kubernetes.io/evict"
PREFER_NO_EVICTION = "descheduler.alpha.kubernetes.io/prefer-no-eviction"

_CONFIG_SOURCE = "kubernetes.io/config.source"
_CRITICAL_PRIORITY = SYSTEM_PRIORITIES["system-cluster-critical"]
_HOST_PATH = re.compile(rb'"hostPath"')

_DefaultProtection = Literal["PodsWithLocalStorage", "DaemonSetPods", "SystemCriticalPods", "FailedBarePods"]
_ExtraProtection = Literal["PodsWithPVC", "PodsWithoutPDB", "PodsWithResourceClaims"]


class _PriorityThreshold(Part, frozen=True):
    value: Annotated[int, Meta(ge=-(2**31), le=_CRITICAL_PRIORITY)] | None = None
    name: str = ""

    def __post_init__(self) -> None:
        if self.value is not None and self.name:
            raise ValueError("only one of value and name can be set")


class _ClaimProtection(Part, frozen=True):
    protected_storage_classes: tuple[Named, ...] = ()


class _ProtectionConfig(Part, frozen=True):
    pods_with_pvc: _ClaimProtection = field(default=_ClaimProtection(), name="PodsWithPVC")


class _PodProtections(Part, frozen=True):
    default_disabled: tuple[_DefaultProtection, ...] = ()
    extra_enabled: tuple[_ExtraProtection, ...] = ()
    config: _ProtectionConfig = _ProtectionConfig()

    def __post_init__(self) -> None:
        listed = [*self.default_disabled, *self.extra_enabled]
        if len(set(listed)) < len(listed):
            raise ValueError("a protection is listed twice")


class EvictorArgs(PluginArgs, frozen=True):
    """DefaultEvictor's `args`."""

    node_selector: str = ""
    """The nodes that `nodeFit` tries."""
    label_selector: LabelSelector = LabelSelector()
    namespace_label_selector: LabelSelector = LabelSelector()
    priority_threshold: _PriorityThreshold | None = None
    node_fit: bool = False
    min_replicas: Annotated[int, Meta(ge=0)] = 0
    min_pod_age: str | None = None
    no_eviction_policy: Literal["", "Preferred", "Mandatory"] = ""
    pod_protections: _PodProtections = _PodProtections()
    # These came before `podProtections`.
    evict_local_storage_pods: bool = False
    evict_daemon_set_pods: bool = False
    evict_system_critical_pods: bool = False
    evict_failed_bare_pods: bool = False
    ignore_pvc_pods: bool = False
    ignore_pods_without_pdb: bool = field(default=False, name="ignorePodsWithoutPDB")

    def __post_init__(self) -> None:
        check_selector(self.label_selector)
        check_selector(self.namespace_label_selector)
        try:
            label_selector(self.node_selector)
        except InputError:
            raise ValueError("nodeSelector is not a label selector") from None
        if self.min_pod_age is not None and self.min_age_seconds is None:
            raise ValueError("minPodAge is not a length of time, such as 5m or 24h")
        if self._switched_by_flags and (self.pod_protections.default_disabled or self.pod_protections.extra_enabled):
            raise ValueError("podProtections cannot be used with older fields such as evictLocalStoragePods")

    def ignored(self) -> Iterator[str]:
        if self.priority_threshold and "SystemCriticalPods" not in self.protections:
            yield "priorityThreshold, since SystemCriticalPods are not protected"

    @property
    def _switched_by_flags(self) -> set[str]:
        """The protections that the older fields change from their defaults."""
        flags = {
            "PodsWithLocalStorage": self.evict_local_storage_pods,
            "DaemonSetPods": self.evict_daemon_set_pods,
            "SystemCriticalPods": self.evict_system_critical_pods,
            "FailedBarePods": self.evict_failed_bare_pods,
            "PodsWithPVC": self.ignore_pvc_pods,
            "PodsWithoutPDB": self.ignore_pods_without_pdb,
        }
        return {protection for protection, is_set in flags.items() if is_set}

    @property
    def protections(self) -> set[str]:
        """The protections in force. FailedBarePods is left out, since no modelled plugin sees a failed pod."""
        switched = self._switched_by_flags.union(
            self.pod_protections.default_disabled, self.pod_protections.extra_enabled
        )
        defaults = {"PodsWithLocalStorage", "DaemonSetPods", "SystemCriticalPods"}
        return (defaults - switched) | switched.intersection(get_args(_ExtraProtection))

    @property
    def min_age_seconds(self) -> float | None:
        return None if self.min_pod_age is None else seconds_of(self.min_pod_age)

    def priority_limit(self, plane: ControlPlane) -> int:
        """Return the lowest priority that is protected. Raise InputError if the descheduler would not start."""
        threshold = self.priority_threshold or _PriorityThreshold()
        if not threshold.name:
            return _CRITICAL_PRIORITY if threshold.value is None else threshold.value
        if priority_class := plane.get(PriorityClass, "", threshold.name):
            value = priority_class.value
        elif threshold.name in SYSTEM_PRIORITIES:
            value = SYSTEM_PRIORITIES[threshold.name]
        elif recorded := plane.recorded_priority(threshold.name):
            value = recorded[0]
        else:
            lack = "the dump does not show" if plane.unknown(PriorityClass) else "does not exist"
            raise InputError(f"priorityThreshold names the PriorityClass {quoted(threshold.name)}, which {lack}")
        if value > _CRITICAL_PRIORITY:
            raise InputError(f"priorityThreshold cannot be greater than {_CRITICAL_PRIORITY}")
        return value


class DefaultEvictor:
    """One profile's DefaultEvictor, during one pass."""

    def __init__(self, args: EvictorArgs, snapshot: PassSnapshot) -> None:
        self._args, self._snapshot, self._plane = args, snapshot, snapshot.plane
        self._protections = args.protections
        self._priority_limit = args.priority_limit(snapshot.plane)
        age = args.min_age_seconds
        self._started_by = None if age is None else snapshot.plane.after(-age)
        self._fit_nodes = snapshot.ready & matching_selector(snapshot.nodes, label_selector(args.node_selector))
        self._spared: dict[str, bool] = {}

    def filter(self, pod: Pod) -> bool:
        """Return True if nothing protects the pod."""
        if EVICT in pod.metadata.annotations:
            return True
        if pod.key not in self._spared:
            self._spared[pod.key] = self._always_spared(pod) or self._protected(pod) or self._spared_by_option(pod)
        return not self._spared[pod.key] and pod.key not in self._snapshot.evicted

    def pre_eviction_filter(self, pod: Pod) -> bool:
        """Return True if the pod passes `nodeFit` and `namespaceLabelSelector`, which no annotation overrides."""
        if self._args.node_fit and not self._snapshot.fits_another_node(pod, self._fit_nodes):
            return False
        namespace = self._plane.get(Namespace, "", pod.namespace)
        return selects(self._args.namespace_label_selector.requirements, namespace.labels if namespace else {})

    def allows(self, pod: Pod) -> bool:
        """Return True if the pod passes both filters."""
        return self.filter(pod) and self.pre_eviction_filter(pod)

    @staticmethod
    def _always_spared(pod: Pod) -> bool:
        is_static = pod.static or pod.metadata.annotations.get(_CONFIG_SOURCE, "api") != "api"
        return is_static or pod.terminating or not pod.metadata.owner_references

    def _protected(self, pod: Pod) -> bool:
        on = self._protections
        return (
            ("DaemonSetPods" in on and any(owner.kind == "DaemonSet" for owner in pod.metadata.owner_references))
            or ("SystemCriticalPods" in on and pod.priority >= self._priority_limit)
            or ("PodsWithLocalStorage" in on and self._has_local_storage(pod))
            or ("PodsWithPVC" in on and self._has_protected_claim(pod))
            or ("PodsWithoutPDB" in on and not budget_keys(self._plane, pod))
            or ("PodsWithResourceClaims" in on and bool(pod.spec.resource_claims))
        )

    def _spared_by_option(self, pod: Pod) -> bool:
        args, started = self._args, pod.status.started_at
        if args.no_eviction_policy == "Mandatory" and PREFER_NO_EVICTION in pod.metadata.annotations:
            return True
        if self._started_by and (started is None or started > self._started_by):
            return True
        if args.min_replicas > 1 and len(pod.metadata.owner_references) == 1:
            replicas = self._snapshot.replicas[pod.metadata.owner_references[0].uid]
            if replicas < args.min_replicas:
                return True
        return not selects(args.label_selector.requirements, pod.labels)

    def _has_local_storage(self, pod: Pod) -> bool:
        if any(volume.empty_dir is not None for volume in pod.spec.volumes):
            return True
        # A hostPath does not bear on placement, so only the document has it. Few pods need rendering.
        if not _HOST_PATH.search(memoryview(pod.document)):
            return False
        return any(volume.get("hostPath") for volume in render(self._plane, pod)["spec"].get("volumes") or ())

    def _has_protected_claim(self, pod: Pod) -> bool:
        """Return True if the pod has a claim of a protected storage class, or one whose class cannot be told."""
        classes = [each.name for each in self._args.pod_protections.config.pods_with_pvc.protected_storage_classes]
        for name in pod.spec.named_claims:
            claim = self._plane.get(PersistentVolumeClaim, pod.namespace, name)
            if not classes or claim is None or claim.spec.storage_class_name in (None, "", *classes):
                return True
        return False
