"""The chance in one case, and the words that its objects share."""

import random
from collections.abc import Mapping, Sequence
from typing import TypeVar

from tests.reference.control_plane import CLUSTER_SCOPED, Obj

T = TypeVar("T")

HOST, ZONE, REGION = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "topology.kubernetes.io/region"
BETA_ZONE, BETA_REGION = "failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region"
APPS = ("web", "db", "cache")
ZONES = ("us-east1-a", "us-east1-b", "us-east1-c")  # a regional GCE disk must find a region in them
NAMESPACES = ("default", "other", "third")
GPU, HUGE_PAGES = "gpus.test/card", "hugepages-2Mi"
PAST = "2026-01-01T00:00:00Z"

_GROUPS = {
    "apps/v1": ("ReplicaSet", "StatefulSet"),
    "node.k8s.io/v1": ("RuntimeClass",),
    "policy/v1": ("PodDisruptionBudget",),
    "resource.k8s.io/v1": ("DeviceClass", "ResourceClaim", "ResourceSlice"),
    "resource.k8s.io/v1alpha3": ("DeviceTaintRule",),
    "scheduling.k8s.io/v1": ("PriorityClass",),
    "storage.k8s.io/v1": ("StorageClass", "CSINode", "CSIDriver", "CSIStorageCapacity", "VolumeAttachment"),
}


class Dice(random.Random):
    """Each case turns only some features on. With all of them at once, the first filters would hide the rest."""

    def __init__(self, seed: int, features: Mapping[str, bool], share: float) -> None:
        super().__init__(seed)
        self._features = dict(features)
        self._share = share

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def uses(self, feature: str, probability: float = 1) -> bool:
        """Never, if the feature is off in this case."""
        if feature not in self._features:
            self._features[feature] = self.chance(self._share)
        return self._features[feature] and self.chance(probability)

    def pick(self, *options: T) -> T:
        return self.choice(options)

    def some(self, options: Sequence[T], most: int, least: int = 1) -> list[T]:
        return self.sample(options, min(len(options), self.randint(least, most)))


def api_version(kind: str) -> str:
    return next((group for group, kinds in _GROUPS.items() if kind in kinds), "v1")


def document(kind: str, name: str, metadata: Obj | None = None, **fields: object) -> Obj:
    place = {} if kind in CLUSTER_SCOPED else {"namespace": "default"}
    head = {"apiVersion": api_version(kind), "kind": kind, "metadata": {"name": name, **place, **(metadata or {})}}
    return head | fields


def present(**fields: object) -> Obj:
    """The fields that are not None."""
    return {name: value for name, value in fields.items() if value is not None}


def requirement(key: str, operator: str, *values: str) -> Obj:
    return present(key=key, operator=operator, values=list(values) or None)


def uid(kind: str, name: str) -> str:
    return f"uid-{kind}-{name}"


def controlled_by(kind: str, name: str) -> list[Obj]:
    return [{"apiVersion": api_version(kind), "kind": kind, "name": name, "uid": uid(kind, name), "controller": True}]
