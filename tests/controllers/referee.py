"""Replays a change log and judges each binding and eviction, by rules written apart from podplan's own."""

import math
from collections import Counter

from podplan.cluster.reasons import WriteReason
from podplan.cluster.rendering import render


def _millicores(text):
    return int(text[:-1]) if text.endswith("m") else int(text) * 1000


def _cpu(pod):
    return sum(
        _millicores(c.get("resources", {}).get("requests", {}).get("cpu", "0")) for c in pod["spec"]["containers"]
    )


def _ports(pod):
    return {port["hostPort"] for container in pod["spec"]["containers"] for port in container.get("ports", [])}


def _app(obj):
    return obj["metadata"].get("labels", {}).get("app")


def _going(pod):
    return "deletionTimestamp" in pod["metadata"]


def _ready(pod):
    return any(c["type"] == "Ready" and c["status"] == "True" for c in pod["status"].get("conditions", []))


def _selected(pod, node):
    return pod["spec"].get("nodeSelector", {}).items() <= node["metadata"]["labels"].items()


def _tolerates(pod, key, effect):
    """The tests' tolerations all have the operator Exists."""
    return any(t.get("key") in (None, key) and t.get("effect") in (None, effect) for t in pod["spec"]["tolerations"])


def _repels(pod, other, pods_share):
    rules = pod["spec"].get("affinity", {}).get("podAntiAffinity", {})
    terms = rules.get("requiredDuringSchedulingIgnoredDuringExecution", [])
    return any(t["labelSelector"]["matchLabels"]["app"] == _app(other) and pods_share(t["topologyKey"]) for t in terms)


class Referee:
    def __init__(self, plane):
        self.objects = {}
        self.judged = Counter()
        for obj in plane.store.all_objects():
            self._kind(obj.kind)[obj.name] = render(plane, obj)
        plane.log.clear()

    def _kind(self, kind):
        return self.objects.setdefault(kind, {})

    def follow(self, plane):
        for change in plane.log:
            obj = change.new or change.old
            old = self._kind(obj.kind).get(obj.name)
            if change.new is None:
                del self._kind(obj.kind)[obj.name]
                continue
            new = render(plane, obj)
            if obj.kind == "Pod" and old and "nodeName" in new["spec"] and "nodeName" not in old["spec"]:
                self._judge_binding(new, self._kind("Node")[new["spec"]["nodeName"]])
            if obj.kind == "Pod" and old and _going(new) and not _going(old) and change.reason is WriteReason.EVICTED:
                self._judge_eviction(old)
            self._kind(obj.kind)[obj.name] = new
        plane.log.clear()

    def _placed(self):
        nodes = self._kind("Node")
        holding = (pod for pod in self._kind("Pod").values() if pod["status"]["phase"] not in ("Succeeded", "Failed"))
        return [(pod, nodes[pod["spec"]["nodeName"]]) for pod in holding if pod["spec"].get("nodeName") in nodes]

    def _judge_binding(self, pod, node):
        self.judged["bindings"] += 1
        placed, labels, spec = self._placed(), node["metadata"]["labels"], node.get("spec", {})
        here = [other for other, host in placed if host is node]
        assert sum(map(_cpu, [pod, *here])) <= _millicores(node["status"]["allocatable"]["cpu"])
        assert not any(_ports(pod) & _ports(other) for other in here)
        assert _selected(pod, node)
        assert not spec.get("unschedulable") or _tolerates(pod, "node.kubernetes.io/unschedulable", "NoSchedule")
        for taint in spec.get("taints", []):
            assert taint["effect"] == "PreferNoSchedule" or _tolerates(pod, taint["key"], taint["effect"])
        for other, host in placed:

            def share(key, theirs=host["metadata"]["labels"]):
                return theirs[key] == labels[key]

            assert not _repels(pod, other, share)
            assert not _repels(other, pod, share)
        for constraint in pod["spec"].get("topologySpreadConstraints", []):
            key = constraint["topologyKey"]
            counts = {
                host["metadata"]["labels"][key]: 0 for host in self._kind("Node").values() if _selected(pod, host)
            }
            for other, host in placed:
                if _app(other) == _app(pod) and not _going(other) and _selected(pod, host):
                    counts[host["metadata"]["labels"][key]] += 1
            assert counts[labels[key]] + 1 - min(counts.values()) <= constraint["maxSkew"]

    def _judge_eviction(self, pod):
        """The tests' budgets are named after the app that they cover, and so is its owner."""
        budget = self._kind("PodDisruptionBudget").get(_app(pod))
        if budget is None or not _ready(pod):
            return
        self.judged["evictions"] += 1
        least, most = budget["spec"].get("minAvailable"), budget["spec"].get("maxUnavailable")
        if not isinstance(least, int):
            owner = self._kind("Deployment").get(_app(pod)) or self._kind("StatefulSet").get(_app(pod))
            if owner is None:  # its pods have outlived it
                return
            replicas = owner["spec"]["replicas"]
            least = replicas - most if least is None else math.ceil(int(least[:-1]) * replicas / 100)
        healthy = sum(_app(p) == _app(pod) and _ready(p) and not _going(p) for p in self._kind("Pod").values())
        assert healthy - 1 >= least
