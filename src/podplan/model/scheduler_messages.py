"""Reads kube-scheduler's message on a Pending pod. A dump records why a pod is unschedulable in no other form."""

import re

_NODE_COUNT = re.compile(r"0/(\d+) nodes are available")


def plain_message(message: str) -> str:
    """Return the message without two empty phrases about devices, which Kubernetes 1.34 adds."""
    return re.sub(" no new claims to deallocate,?", "", message).replace(". not found", ".")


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
    """Return what the filters said, without what preemption added."""
    return message.partition(" preemption: ")[0]
