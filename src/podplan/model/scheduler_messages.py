"""Reads kube-scheduler's message on a Pending pod. A dump records why a pod is unschedulable in no other form."""

import re
from collections.abc import Container

_NODE_COUNT = re.compile(r"0/(\d+) nodes are available")
_NEXT_REASON = re.compile(r"[:,] \d+ ")
_MODELLED_REASON = re.compile(
    r"Insufficient |Too many pods|pod has unbound|persistentvolumeclaim|node has pod using|waiting for ephemeral"
    r"|timed out trying to allocate|invalid resource pools"
    r"|node\(s\) (had |didn't (match|have free ports|satisfy|find available)|were unschedulable|unavailable due to)"
)
_POST_FILTER = re.compile(r" (?:still not schedulable|deallocation of ResourceClaim|preemption: )")
_NO_CLAIMS = re.compile(" no new claims to deallocate,?")
_MISSING_CLASS = re.compile(r"device class \S+ does not exist")
_CLASSES, _CLAIMS = "DeviceClass.resource.k8s.io", "ResourceClaim.resource.k8s.io"
_KINDS_BY_REASON = {
    "node(s) did not have enough free storage": ["CSIStorageCapacity.storage.k8s.io"],
    "node(s) exceed max volume count": ["CSINode.storage.k8s.io"],
    "cannot allocate all claims": ["ResourceSlice.resource.k8s.io", _CLAIMS, _CLASSES],
    "resourceclaim not available on the node": [_CLAIMS],
}


def unseen_reason(message: str, unknown_kinds: Container[str]) -> tuple[str, str | None] | None:
    """Return the message's first reason that podplan cannot check, if there is one.

    With it comes the kind that the dump would need, or None if the reason is from a plugin that podplan lacks.
    """
    if node_count(message) is None:
        return None
    if _CLASSES in unknown_kinds and (found := _MISSING_CLASS.search(message)):
        return found[0], _CLASSES
    for reason in _NEXT_REASON.split(without_preemption_part(message).rstrip("."))[1:]:
        if reason in _KINDS_BY_REASON:
            for kind in _KINDS_BY_REASON[reason]:
                if kind in unknown_kinds:
                    return reason, kind
        elif not _MODELLED_REASON.match(reason):
            return reason, None
    return None


def plain_message(message: str) -> str:
    """Return the message without two empty phrases about devices, which Kubernetes 1.34 adds."""
    return _NO_CLAIMS.sub("", message).replace(". not found", ".")


def node_count(message: str) -> int | None:
    """Return how many nodes the cluster had when the message was written, if it says so."""
    found = _NODE_COUNT.match(message)
    return int(found[1]) if found else None


def names_taints(message: str) -> bool | None:
    """Return whether untolerated taints are named, which depends on the version. None if there are no such taints."""
    return "had untolerated taint {" in message if "untolerated taint" in message else None


def blames_a_volume(message: str) -> bool:
    return "volume" in message.lower()


def without_preemption_part(message: str) -> str:
    """Return what the filters said, without what preemption and the other PostFilter plugins added."""
    return _POST_FILTER.split(message, maxsplit=1)[0]
