"""Proposes to lower a gang's minimum to the number of pods that it has, if it has too few ever to start."""

import json
from collections.abc import Iterator

from podplan.analysis.fixes.blockers import Blockers
from podplan.analysis.fixes.candidate import Cost, FixCandidate
from podplan.analysis.fixes.commands import is_safe_name
from podplan.controllers.gangs.rules import members_of
from podplan.model.podgroups import CoschedulingPodGroup, PodGroup, VolcanoPodGroup
from podplan.steps.parsing.shell import kubectl


def candidates(blockers: Blockers) -> Iterator[FixCandidate]:
    if blockers.gang_attempt is None:
        return
    plane, gang = blockers.plane, blockers.gang_attempt.gang
    group, size = plane.get(gang.key.kind, gang.key.namespace, gang.key.name), len(members_of(plane, gang))
    if group is None or size >= gang.minimum or not is_safe_name(group.name):
        return
    spec: dict[str, object]
    if isinstance(group, CoschedulingPodGroup | VolcanoPodGroup):
        field, spec = "minMember", {"minMember": size}
    elif isinstance(group, PodGroup) and plane.behaviours.gang_minimum_mutable:
        field, spec = "minCount", {"schedulingPolicy": {"gang": {"minCount": size}}}
    else:
        return
    resource, patch = f"podgroups.{group.KIND.partition('.')[2]}", json.dumps({"spec": spec})
    yield FixCandidate(
        group="gang minimum",
        summary=f"lower the {field} of PodGroup {group.name} to {size}",
        cost=Cost.SOFT_RULE,
        steps_before=(kubectl("patch", resource, group.name, "-n", group.namespace, "--type=merge", "-p", patch),),
        caveats=(f"right only if the job can work with {size}; otherwise give it more pods",),
    )
