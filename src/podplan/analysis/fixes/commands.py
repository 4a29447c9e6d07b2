"""Turns fix candidates into kubectl commands that are safe to paste."""

import copy
import json
import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from podplan.analysis.fixes.candidate import FixCandidate
from podplan.analysis.fixes.patches import json_patch, strategic_merge_patch
from podplan.cluster.owners import inferred
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.controllers.workloads.custom_owners import source_of
from podplan.model.base import Object
from podplan.model.documents import Json, without, without_nulls
from podplan.model.pods import Pod
from podplan.model.workloads import (
    CronJob,
    CustomWorkload,
    DaemonSet,
    Deployment,
    Job,
    ReplicaSet,
    StatefulSet,
    Workload,
)
from podplan.steps.parsing.shell import kubectl

_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?")
_LABEL = re.compile(rf"({_NAME.pattern}/)?{_NAME.pattern}")
_DEFAULT_TOLERATION_SECONDS = 300
_BUILT_IN_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job")


class Commands(NamedTuple):
    """The steps of a fix, and what they assume about objects that the dump does not show."""

    steps: list[str]
    caveats: list[str]
    shown: list[str] | None = None
    """The steps for the user, if the trial has others that stand for editing a manifest by hand."""


def is_safe_name(name: str) -> bool:
    """Return True if a name is safe in a command. A dump may hold one that kubectl would take for a flag or a kind."""
    return bool(_NAME.fullmatch(name))


def is_safe_label(key: str, value: str) -> bool:
    return bool(_LABEL.fullmatch(key)) and (not value or is_safe_name(value))


def with_flags(steps: Sequence[str], flags: Sequence[str]) -> list[str]:
    """Add global flags, such as --context, to each step that is a kubectl command."""
    prefix = shlex.join(["kubectl", *flags])
    return [prefix + step.removeprefix("kubectl") if step.startswith("kubectl ") else step for step in steps]


def _template_is_inferred(plane: ControlPlane, workload: Object) -> bool:
    """Return True if the template was worked out from pods. ReplicaSets show a Deployment's exactly."""
    return inferred(workload) and (plane.unknown(ReplicaSet) or not isinstance(workload, Deployment))


def _added_to_pods(workload: Object, toleration: Json) -> bool:
    """Return True if admission or the DaemonSet controller gives pods this toleration, whatever their template says."""
    if not toleration.get("key", "").startswith("node.kubernetes.io/"):
        return False
    return isinstance(workload, DaemonSet) or toleration.get("tolerationSeconds") == _DEFAULT_TOLERATION_SECONDS


def _pod_spec(workload: Object, spec: Json) -> Json:
    pod_spec: Json = spec if isinstance(workload, Pod) else spec["template"]["spec"]
    return pod_spec


def _patch_command(workload: Object, patch: Json | list[Json]) -> str:
    flags = ["--type=json"] if isinstance(patch, list) else []
    text = json.dumps(patch, separators=(",", ":"))
    kind = workload.kind
    if isinstance(workload, CustomWorkload) and kind in _BUILT_IN_KINDS:
        kind = workload.group_kind  # such as OpenKruise's StatefulSet
    return kubectl("patch", kind.lower(), workload.name, "-n", workload.namespace, *flags, "-p", text)


def _assumptions(plane: ControlPlane, workload: Workload, fields: list[str]) -> list[str]:
    """Say what a patch of these fields of the pod template assumes about the real object."""
    caveats = []
    if _template_is_inferred(plane, workload):
        names = ["resources" if field in ("containers", "initContainers") else field for field in fields]
        caveats.append(f"patches {' and '.join(dict.fromkeys(names))} unseen, as the dump lacks the {workload.kind}")
    if inferred(workload) and isinstance(workload, Deployment):
        caveats.append("if its strategy is Recreate, all its pods stop at once")
    elif inferred(workload) and isinstance(workload, StatefulSet | DaemonSet):
        caveats.append("if its updateStrategy is OnDelete, only pods that you delete change")
    loaded = plane.loaded.find(workload.group_kind, workload.namespace, workload.name)
    if isinstance(loaded, Workload) and loaded.spec.template.spec != workload.spec.template.spec:
        caveats.append("the patch is for its new template, so apply that first")
    return caveats


def _patches(plane: ControlPlane, workload: Object, candidates: Sequence[FixCandidate]) -> Commands:
    """Put all edits of the pod template in one patch, so that they cause one rollout."""
    before = without_nulls(render(plane, workload))["spec"]
    old_pod, from_pods = _pod_spec(workload, before), _template_is_inferred(plane, workload)
    if from_pods and all(_added_to_pods(workload, toleration) for toleration in old_pod.get("tolerations", [])):
        old_pod.pop("tolerations", None)
    after = copy.deepcopy(before)
    for candidate in candidates:
        if candidate.edit_pod:
            candidate.edit_pod(_pod_spec(workload, after))
        if candidate.edit_workload:
            candidate.edit_workload(after)

    fields = list(strategic_merge_patch(old_pod, _pod_spec(workload, after)))
    caveats = _assumptions(plane, workload, fields) if fields and isinstance(workload, Workload) else []
    last_steps = []
    if inferred(workload) and after.get("strategy") != before.get("strategy"):
        # The API refuses this if the real strategy is Recreate, and that must not fail the other edits.
        strategy = strategic_merge_patch(before.pop("strategy", {}), after.pop("strategy"))
        last_steps.append(_patch_command(workload, {"spec": {"strategy": strategy}}))
        limits = " and ".join(strategy["rollingUpdate"])
        caveats.append(f"overwrites {limits}, which the dump does not show; a Recreate strategy refuses that step")
    if after == before:
        return Commands(last_steps, caveats)

    # A strategic merge patch replaces the whole list of tolerations, and a custom resource takes no such patch.
    appends = "tolerations" in fields and old_pod.get("tolerations") and (from_pods or isinstance(workload, Pod))
    if appends or isinstance(workload, CustomWorkload):
        step = _patch_command(workload, list(json_patch("/spec", before, after)))
    else:
        step = _patch_command(workload, {"spec": strategic_merge_patch(before, after)})
    return Commands([step, *last_steps], caveats)


def _edited(spec: Json, candidates: Sequence[FixCandidate]) -> Json:
    """Return a copy of a pod spec with the candidates' edits."""
    spec = copy.deepcopy(spec)
    for candidate in candidates:
        if candidate.edit_pod:
            candidate.edit_pod(spec)
    return spec


def _rerun_cron_job(plane: ControlPlane, cron: CronJob, job: Object, candidates: Sequence[FixCandidate]) -> Commands:
    """Patch a CronJob's template, and run it again in place of a Job that keeps the old one."""
    before = without_nulls(render(plane, cron))["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    patch = {"template": {"spec": strategic_merge_patch(before, _edited(before, candidates))}}
    steps = [
        _patch_command(cron, {"spec": {"jobTemplate": {"spec": patch}}}),
        kubectl("delete", "job", job.name, "-n", job.namespace),
        kubectl("create", "job", job.name, "-n", job.namespace, f"--from=cronjob/{cron.name}"),
    ]
    caveats = ["runs the Job again now"]
    if plane.loaded.lacks(job):
        caveats.append("podplan started this Job, so on a real cluster the patch alone is needed")
    return Commands(steps, caveats)


def _recreate(plane: ControlPlane, workload: Object, candidates: Sequence[FixCandidate]) -> Commands:
    """Delete a Job or a bare pod and create it with the edits. Users do that from a manifest, so no step is shown."""
    document = without(without_nulls(render(plane, workload)), "status")
    document["metadata"] = {"name": workload.name, "namespace": workload.namespace, "labels": workload.labels}
    holder = document
    if isinstance(workload, Job):
        holder = document["spec"]["template"]
        document["spec"] |= {"manualSelector": True}  # its selector and labels hold the old UID
    holder["spec"] = _edited(holder["spec"], candidates)
    delete = kubectl("delete", workload.kind.lower(), workload.name, "-n", workload.namespace)
    caveat = f"a {workload.kind} cannot be patched so: change its manifest, delete it, and create it again"
    return Commands([delete, f"kubectl create -f - <<'EOF'\n{json.dumps(document)}\nEOF"], [caveat], shown=[])


def _needs_recreating(plane: ControlPlane, workload: Object, candidates: Sequence[FixCandidate]) -> bool:
    """Return True if the edits change an immutable spec. A pod's tolerations may be added to."""
    if not isinstance(workload, Job | Pod):
        return False
    before = _pod_spec(workload, without_nulls(render(plane, workload))["spec"])
    return bool(strategic_merge_patch(before, _edited(before, candidates)).keys() - {"tolerations"})


def commands_for(plane: ControlPlane, workload: Object, candidates: Sequence[FixCandidate]) -> Commands:
    """Return the commands that apply all of the candidates to a workload."""
    holder = source_of(plane, workload) if isinstance(workload, CustomWorkload) else workload
    patches = Commands([], [])
    if _needs_recreating(plane, workload, candidates):
        if isinstance(cron := plane.store.owner(workload), CronJob) and is_safe_name(cron.name):
            patches = _rerun_cron_job(plane, cron, workload, candidates)
        else:
            patches = _recreate(plane, workload, candidates)
    elif isinstance(holder, Workload | Pod):
        patches = _patches(plane, holder, candidates)
    before = [step for candidate in candidates for step in candidate.steps_before]
    after = [step for candidate in candidates for step in candidate.steps_after]
    caveats = [caveat for candidate in candidates for caveat in candidate.caveats]
    shown = None if patches.shown is None else [*before, *after]
    return Commands(list(dict.fromkeys([*before, *patches.steps, *after])), [*caveats, *patches.caveats], shown)
