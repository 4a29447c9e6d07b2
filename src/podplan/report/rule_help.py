"""What each built-in rule of `check` tries, and how its findings are usually fixed."""

from typing import NamedTuple

from podplan.analysis.check.context import CheckRule


class RuleHelp(NamedTuple):
    """A rule's method and its usual remedy, as plain text."""

    method: str
    remedy: str


_HELP = {
    "unschedulable": RuleHelp(
        "The manifests are applied to a model of the cluster, with its admission plugins and its scheduler.",
        "Lower the requests, correct the selector, add the toleration or add nodes. podplan why gives the cause.",
    ),
    "tie-break": RuleHelp(
        "The scheduler picks at random among equally good nodes, and some of its picks leave a later pod no node.",
        "Leave more room, or keep the pods that can run anywhere off the nodes that others need.",
    ),
    "rollout-stuck": RuleHelp(
        "A new pod cannot start while the old ones run, and the update strategy lets no old one stop first.",
        "Set maxUnavailable to at least 1, or leave room for one more pod.",
    ),
    "rollout-skew": RuleHelp(
        "The scheduler counts the old pods too, so the new ones can be uneven once the old ones have gone.",
        "Add matchLabelKeys: [pod-template-hash] to the topology spread constraint.",
    ),
    "drain-blocked": RuleHelp(
        "Each node is drained, as it would be for an upgrade.",
        "Let the PodDisruptionBudget allow an eviction, give the evicted pod a node, and give bare pods a controller.",
    ),
    "node-loss": RuleHelp(
        "Each node fails for good, and its pods are force-deleted. The finding names the worst node.",
        "Let the pods run on more nodes than they need, and leave room on those nodes.",
    ),
    "zone-loss": RuleHelp(
        "Each zone fails for good, and its pods are force-deleted. The finding names the worst zone.",
        "Let the pods run in the other zones, and leave room there. A pod with a zonal volume cannot move.",
    ),
    "outage": RuleHelp(
        "All the ready replicas are on one node or in one zone, and are replaced only some minutes after it fails.",
        "Spread the pods over zones or nodes with a topology spread constraint.",
    ),
    "dedicated-node": RuleHelp(
        "A toleration lets pods into a pool but does not keep them there, and a selector keeps no other pods out.",
        "Taint the pool, and give its workloads both the toleration and a node selector.",
    ),
    "scale-out": RuleHelp(
        "The workload is scaled to the maxReplicas of its HorizontalPodAutoscaler.",
        "Lower maxReplicas or the requests, relax the constraint, or raise the quota or the pool's size.",
    ),
    "no-pods": RuleHelp(
        "No pod is Pending to show the fault, so the workload's template is tried on the nodes and pools.",
        "Correct the selector, add the toleration, or lower the requests.",
    ),
    "no-new-node": RuleHelp(
        "Karpenter replaces the present nodes with ones made from the NodePool's new template.",
        "Keep the labels that the workload selects, or give it a toleration for the new taint.",
    ),
    "drift": RuleHelp(
        "A node drifts once it differs from its NodePool's template, requirements or node class.",
        "Allow for the pods to be moved, and lift what blocks a node. To pace it, give the NodePool a budget.",
    ),
    "needs-nodes": RuleHelp(
        "The nodes that exist have no room for its pods, and a pool that grows does.",
        "Allow for the time that new nodes take, or add them before the release.",
    ),
    "eviction-loop": RuleHelp(
        "The descheduler's policy is run with the scheduler and the autoscalers, until a pass changes nothing.",
        "Set nodeFit: true, narrow the plugin that the finding names, or spare the workload's pods in the policy.",
    ),
    "skew": RuleHelp(
        "Kubernetes checks these only when it schedules a pod, and moves no pod when nodes, labels or taints change.",
        "Delete the pods that the fix names, one at a time, or run the descheduler.",
    ),
}


def full_description(rule: CheckRule) -> str:
    return f"{rule.description} {_HELP[rule.name].method}" if rule.name in _HELP else rule.description


def help_text(rule: CheckRule) -> str:
    """Return how to fix a rule's findings, and how to waive them."""
    remedy = _HELP[rule.name].remedy if rule.name in _HELP else rule.description
    return f"{remedy} To accept the finding, annotate the workload with podplan.dev/waive: {rule.name}."
