"""How often a set of decisions exercised each reason, score and rule."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from tests.differential.devices import BACKED
from tests.differential.profiles import SCORERS
from tests.reference.control_plane import Obj
from tests.reference.decisions import key, nominated_node

# Patterns in kube-scheduler's message. Some reasons were reworded between versions.
REASONS = {
    "no nodes": "no nodes available",
    "a count of ten or more": r"[:,] \d\d+ ",
    "cordoned": "were unschedulable",
    "taint": "untolerated taint",
    "node affinity": "Pod's node affinity/selector",
    "the profile's node affinity": "scheduler-enforced node affinity",
    "not a named node": r"satisfy plugin\(s\) \[NodeAffinity\]",
    "conflicting name terms": "pod affinity terms conflict",
    "host ports": "free ports",
    "too many pods": "Too many pods",
    "cpu": "Insufficient cpu",
    "memory": "Insufficient memory",
    "ephemeral storage": "Insufficient ephemeral-storage",
    "extended resource": r"Insufficient \S+/",
    "huge pages": "Insufficient hugepages",
    "inline disk in use": "no available disk",
    "ReadWriteOncePod": "ReadWriteOncePod",
    "volume limit": "max volume count",
    "missing claim": r'persistentvolumeclaim "\S+" not found',
    "missing volume": r'persistentvolume "\S+" not found',
    "ephemeral claim not yet made": "waiting for ephemeral volume controller",
    "ephemeral claim of another": "pod is not owner",
    "lost claim": "non-existent persistentvolume",
    "deleting claim": "is being deleted",
    "unbound immediate claim": "unbound immediate",
    "volume's node affinity": "PersistentVolume's node affinity|volume node affinity conflict",
    "no volume for a first consumer": "available persistent volumes to bind",
    "storage capacity": "enough free storage",
    "volume zone": "no available volume zone",
    "spread": r"topology spread constraints[,.]",
    "spread, missing label": "missing required label",
    "pod affinity": "match pod affinity rules",
    "pod anti-affinity": "match pod anti-affinity rules",
    "existing pods' anti-affinity": "existing pods anti-affinity",
    "devices": "cannot allocate all claims",
    "claim allocated elsewhere": "resourceclaim not available",
    "missing device class": "device class .* does not exist",
    "failing selector": "CEL runtime error",
    "all devices against a constraint": "claim constraint would not be satisfied",
    "incomplete or invalid pool": "is currently|is invalid",
    "preemption would not help": "Preemption is not helpful",
    "no victims": "No preemption victims",
    "never preempts": "preemptionPolicy=Never",
    "nominee waits for its victim": "terminating pod on the nominated node",
}
# What a decision had before it, where the verdict's words cannot show that.
RULES = (
    "sidecar host port",
    "overhead",
    "pod-level resources",
    "resizing pod",
    "VolumeAttachments",
    "migrated disk",
    "{} spread selector",
    "default spread by StatefulSet",
    "default spread by ReplicationController",
    "zero in RequestedToCapacityRatio",
    "three balanced resources",
    "another's nomination",
    "own nomination",
    "terminating victim",
    "several budgets over a victim",
    "candidate cap",
    "device taints",
    "DeviceTaintRule",
    "partitions",
    "resource backed by a class",
)
OUTCOMES = ("scores", "one feasible node", "preemption", "message")


def tally(cases: Iterable[Obj]) -> dict[str, Counter[str]]:
    """Counts of decisions by section, zeros included. A score counts where it told nodes apart."""
    names = {"outcome": OUTCOMES, "reason": REASONS, "score": SCORERS, "rule": RULES}
    counts = {section: Counter(dict.fromkeys(rows, 0)) for section, rows in names.items()}
    for case in cases:
        pods = {key(obj): obj for obj in case["objects"] + case["probes"] if obj["kind"] == "Pod"}
        for name, verdict in case["expect"].items():
            counts["outcome"][next((part for part in OUTCOMES if part in verdict), "one feasible node")] += 1
            counts["reason"].update(r for r, words in REASONS.items() if re.search(words, verdict.get("message", "")))
            scores = verdict.get("scores", {}).values()
            counts["score"].update(plugin for plugin in SCORERS if len({node.get(plugin) for node in scores}) > 1)
            counts["rule"].update({*_pod_rules(case, pods[name]), *_verdict_rules(case, pods, name)})
    return counts


def table(counts: dict[str, Counter[str]]) -> str:
    rows = ((section, name, count) for section, counter in counts.items() for name, count in counter.items())
    return "\n".join(f"{section:8} {name:40} {count:6}" for section, name, count in rows)


def _of_kind(case: Obj, kind: str) -> list[Obj]:
    return [obj for obj in case["objects"] if obj["kind"] == kind]


def _pod_rules(case: Obj, pod: Obj) -> Iterator[str]:
    spec, others = pod["spec"], [other for other in _of_kind(case, "Pod") if other is not pod]
    slices = json.dumps(_of_kind(case, "ResourceSlice"))
    held = {
        "sidecar host port": any("restartPolicy" in c and c.get("ports") for c in spec.get("initContainers", ())),
        "overhead": "overhead" in spec,
        "pod-level resources": "resources" in spec,
        "resizing pod": any("containerStatuses" in other.get("status", ()) for other in others),
        "VolumeAttachments": "volumes" in spec and _of_kind(case, "VolumeAttachment") and _of_kind(case, "CSINode"),
        "migrated disk": "awsElasticBlockStore" in json.dumps(spec.get("volumes")) and _of_kind(case, "CSINode"),
        "{} spread selector": any(c.get("labelSelector") == {} for c in spec.get("topologySpreadConstraints", ())),
        "another's nomination": any(map(nominated_node, others)),
        "own nomination": nominated_node(pod),
        "device taints": "resourceClaims" in spec and '"taints"' in slices,
        "DeviceTaintRule": "resourceClaims" in spec and _of_kind(case, "DeviceTaintRule"),
        "partitions": "resourceClaims" in spec and '"sharedCounters"' in slices,
        "resource backed by a class": BACKED in json.dumps(spec["containers"]),
    }
    return (rule for rule, holds in held.items() if holds)


def _verdict_rules(case: Obj, pods: dict[str, Obj], name: str) -> Iterator[str]:
    pod, verdict = pods[name], case["expect"][name]
    if scores := verdict.get("scores"):
        spread_apart = len({node.get("PodTopologySpread") for node in scores.values()}) > 1
        if spread_apart and "topologySpreadConstraints" not in pod["spec"]:
            kinds = {owner["kind"] for owner in pod["metadata"].get("ownerReferences", ())}
            yield from (f"default spread by {kind}" for kind in kinds - {"ReplicaSet"})
        arguments = _plugin_arguments(case, pod)
        if '"score": 0' in json.dumps(arguments.get("NodeResourcesFit")):
            yield "zero in RequestedToCapacityRatio"
        if len(arguments.get("NodeResourcesBalancedAllocation", {}).get("resources", ())) > 2:
            yield "three balanced resources"
    preemption = verdict.get("preemption", {})
    if "among" in preemption:
        yield "candidate cap"
    for victim in (pods[victim]["metadata"] for victim in preemption.get("victims", ())):
        if "deletionTimestamp" in victim:
            yield "terminating victim"
        if sum(_covers(budget, victim) for budget in _of_kind(case, "PodDisruptionBudget")) > 1:
            yield "several budgets over a victim"


def _plugin_arguments(case: Obj, pod: Obj) -> Obj:
    scheduler = pod["spec"].get("schedulerName", "default-scheduler")
    profiles = (profile for obj in case["objects"] for profile in obj.get("profiles", ()))
    own = next((profile for profile in profiles if profile.get("schedulerName", "default-scheduler") == scheduler), {})
    return {entry["name"]: entry["args"] for entry in own.get("pluginConfig", ())}


def _covers(budget: Obj, victim: Obj) -> bool:
    """Only the plainest selectors are counted."""
    plain = {"matchLabels": {"app": victim.get("labels", {}).get("app")}}
    return budget["spec"].get("selector") == plain and budget["metadata"].get("namespace") == victim.get("namespace")
