"""Finds a change to a descheduler's policy that ends a workload's loop, or keeps its pods from being left Pending."""

import copy
import json
from collections.abc import Iterator, Sequence

import yaml

from podplan.analysis.check.context import CheckContext
from podplan.analysis.check.results import TriedFix
from podplan.analysis.check.rules.eviction_loop_trials import EvictionFault, faults_of, install, run_descheduler
from podplan.analysis.check.steady_state import run_step
from podplan.analysis.fixes.commands import is_safe_name
from podplan.autoscaling.descheduler import default_evictor
from podplan.autoscaling.descheduler.controller import INSTALLED
from podplan.autoscaling.descheduler.framework import EXTENSION_POINTS
from podplan.autoscaling.descheduler.installed import Installation
from podplan.autoscaling.descheduler.plugins.node_affinity import ViolatingNodeAffinity
from podplan.autoscaling.descheduler.plugins.topology_spread import ViolatingTopologySpread
from podplan.autoscaling.descheduler.policy import parse_policy, read_policy_file
from podplan.cluster.choices import Chooser
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.documents import DIGEST, Json
from podplan.model.pods import Pod
from podplan.model.podspec import REQUIRED
from podplan.model.workloads import Deployment, Workload
from podplan.readers.source_map import Location
from podplan.steps.parsing.shell import kubectl

_SEEDS = 2
_SETTINGS_BY_PLUGIN: dict[str, list[tuple[str, str, object]]] = {
    ViolatingNodeAffinity.NAME: [(ViolatingNodeAffinity.NAME, "nodeAffinityType", [REQUIRED])],
    ViolatingTopologySpread.NAME: [
        (ViolatingTopologySpread.NAME, "topologyBalanceNodeFit", True),
        (ViolatingTopologySpread.NAME, "constraints", ["DoNotSchedule"]),
    ],
}
"""The changes that make a plugin evict less, each as the plugin to configure, an argument and its value."""


def _enabled_lists(profile: Json) -> list[list[str]]:
    """Return the names of a profile's enabled plugins, as one list for each extension point."""
    return [profile.get("plugins", {}).get(point, {}).get("enabled", []) for point in EXTENSION_POINTS]


def _args_of(profile: Json, name: str) -> Json:
    """Return a plugin's `args` in a profile, and add them if they are not there."""
    configs = profile.setdefault("pluginConfig", [])
    if all(config.get("name") != name for config in configs):
        configs.insert(0, {"name": name})
    args: Json = next(config for config in configs if config.get("name") == name).setdefault("args", {})
    return args


def _own_label(plane: ControlPlane, ref: Ref, pod: Pod) -> tuple[str, str] | None:
    """Return the label of a workload's template that the fewest pods in the cluster have."""
    workload = plane.store.find(*ref)
    labels = workload.spec.template.labels if isinstance(workload, Workload) else pod.labels
    return min(labels.items(), key=lambda label: sum(label in p.labels.items() for p in plane.all(Pod)), default=None)


def _changed_policies(document: Json, plugin: str, label: tuple[str, str] | None) -> Iterator[tuple[str, Json]]:
    """Yield changes to the profiles that enable a plugin, each with its summary. The smallest come first."""

    def copied() -> tuple[Json, list[Json]]:
        """Return a copy of the policy, and those of its profiles that enable the plugin."""
        changed = copy.deepcopy(document)
        profiles = changed.get("profiles", [])
        return changed, [each for each in profiles if any(plugin in names for names in _enabled_lists(each))]

    for name, key, value in [*_SETTINGS_BY_PLUGIN.get(plugin, ()), (default_evictor.NAME, "nodeFit", True)]:
        changed, profiles = copied()
        for profile in profiles:
            _args_of(profile, name)[key] = value
        yield f"set {key}: {json.dumps(value)} in {name}", changed
    if label:
        changed, profiles = copied()
        for profile in profiles:
            selector = _args_of(profile, default_evictor.NAME).setdefault("labelSelector", {})
            spared = {"key": label[0], "operator": "NotIn", "values": [label[1]]}
            selector.setdefault("matchExpressions", []).append(spared)
        yield f"spare its pods, with {label[0]} notin ({label[1]}) in DefaultEvictor's labelSelector", changed
    changed, profiles = copied()
    for profile in profiles:
        for names in _enabled_lists(profile):
            names[:] = [name for name in names if name != plugin]
        profile["pluginConfig"] = [config for config in profile.get("pluginConfig", []) if config.get("name") != plugin]
    yield f"turn off {plugin}", changed


def _steps_for(installation: Installation, document: Json) -> list[str]:
    """Return the commands that install a changed policy. There are none if the policy cannot be shown whole."""
    workload, config_map = installation.workload, installation.config_map
    text = yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=1000)
    may_be_secret = "metricsProviders" in document or DIGEST.search(text)  # a Prometheus URL can hold a password
    if workload is None or config_map is None or may_be_secret:
        return []
    if not all(map(is_safe_name, (workload.name, config_map.namespace, config_map.name))):
        return []
    patch = json.dumps({"data": {installation.key: text}}, separators=(",", ":"))
    steps = [kubectl("patch", "configmap", config_map.name, "-n", workload.namespace, "-p", patch)]
    if workload.kind == Deployment.KIND:  # it reads its policy only as it starts
        steps.append(kubectl("rollout", "restart", f"deployment/{workload.name}", "-n", workload.namespace))
    return steps


def _works(
    start: ControlPlane, ref: Ref, faults: dict[Ref, EvictionFault], document: Json, steps: Sequence[str]
) -> bool:
    """Return True if, with the changed policy, the workload has no fault and no other has a new one."""
    others = {other: fault.history for other, fault in faults.items() if other != ref and fault.history.endless}
    for seed in range(_SEEDS):
        plane = start.fork()
        plane.chooser = Chooser(seed)
        if not steps:
            install(plane, parse_policy(document, Location("")))
        elif not all(run_step(plane, step).ok for step in steps):
            return False
        end, remaining = run_descheduler(plane, others)
        if ref in remaining or remaining.keys() - faults.keys():
            return False
        if not (plane.chooser.made or end.chooser.made):
            break
    return True


def find_fix(context: CheckContext, ref: Ref) -> TriedFix | None:
    """Return the first change to a policy that ends the workload's fault and causes no other."""
    plane, file = context.steady_state.plane, context.policy
    faults = context.steady_state.cached(faults_of, (file, 0))
    if file:
        plane = plane.fork()
        install(plane, read_policy_file(file.content, file.name))
    evicted = faults[ref].history.latest
    for installation in INSTALLED(plane).values():
        written = installation.policy.document
        for summary, document in _changed_policies(written, evicted.plugin, _own_label(plane, ref, evicted.pod)):
            steps = _steps_for(installation, document)
            if document != written and _works(plane, ref, faults, document, steps):
                return TriedFix(summary, steps, ["rewrites the policy, without its comments"] if steps else [])
    return None
