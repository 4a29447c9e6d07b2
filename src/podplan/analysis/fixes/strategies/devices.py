"""Proposes a claim that the nodes' devices can meet, or to lift a DeviceTaintRule.

A claim's spec is immutable, and so is a template's. A changed one is therefore a copy, which the workload then names.
"""

import copy
import itertools
import json
import shlex
from collections.abc import Callable, Iterator

from podplan.analysis.fixes.blockers import DEVICES, Blockers
from podplan.analysis.fixes.candidate import Cost, FixCandidate
from podplan.analysis.fixes.commands import is_safe_name
from podplan.cluster.rendering import render
from podplan.model.devices import DeviceClass, ResourceClaim, ResourceClaimTemplate
from podplan.model.documents import DIGEST, Json
from podplan.model.podspec import PodResourceClaim
from podplan.model.words import close_matches, counted, some
from podplan.scheduler.cache.devices import Shortage
from podplan.scheduler.filters import DeviceFilter
from podplan.steps.parsing.shell import kubectl

_MAX_NODES_EXAMINED = 20
_MAX_CLASSES_TRIED = 3
_MAX_NAME_LENGTH = 240


def _source(blockers: Blockers, entry: PodResourceClaim) -> ResourceClaim | ResourceClaimTemplate | None:
    """Return the claim or the template that an entry of `spec.resourceClaims` names."""
    get, namespace = blockers.plane.get, blockers.pod.namespace
    claim = get(ResourceClaim, namespace, entry.resource_claim_name)
    return claim or get(ResourceClaimTemplate, namespace, entry.resource_claim_template_name)


def _requests_in(document: Json) -> dict[str, Json]:
    """Return the details of each request and subrequest of a claim or a template, by name."""
    spec = document["spec"].get("spec", document["spec"])
    details = {}
    for request in spec.get("devices", {}).get("requests", ()):
        for subrequest in request.get("firstAvailable", ()):
            details[f"{request['name']}/{subrequest['name']}"] = subrequest
        details[request["name"]] = request.get("exactly", request)
    return details


def _with_copy(
    blockers: Blockers, entry: PodResourceClaim, request: str, edit: Callable[[Json], object], change: FixCandidate
) -> Iterator[FixCandidate]:
    """Complete a candidate with the steps that copy a claim or a template, with one request edited, and use it."""
    source = _source(blockers, entry)
    if source is None or not blockers.editable or not is_safe_name(source.name):
        return
    names = (f"{source.name[:_MAX_NAME_LENGTH]}-{number}" for number in itertools.count(2))
    name = next(each for each in names if not blockers.plane.store.find(source.KIND, source.namespace, each))
    document = {
        "apiVersion": source.api_version,
        "kind": source.kind,
        "metadata": {"name": name, "namespace": source.namespace},
    }
    document["spec"] = copy.deepcopy(render(blockers.plane, source).get("spec", {}))
    details = _requests_in(document).get(request)
    if details is None or DIGEST.search(json.dumps(document)):  # a snapshot hides the drivers' parameters
        return
    edit(details)
    field = "resourceClaimName" if entry.resource_claim_name else "resourceClaimTemplateName"

    def use_copy(spec: Json) -> None:
        for each in spec.get("resourceClaims", ()):
            if each.get("name") == entry.name:
                each[field] = name

    yield FixCandidate(
        group=f"{change.group} {entry.name}",
        summary=f"{change.summary}, in a copy of {source.kind} {source.name}",
        cost=change.cost,
        obstacle=DEVICES,
        distance=change.distance,
        edit_pod=use_copy,
        steps_before=(f"kubectl create -f - <<< {shlex.quote(json.dumps(document, separators=(',', ':')))}",),
        caveats=change.caveats,
    )


def _misspelt_classes(blockers: Blockers) -> Iterator[FixCandidate]:
    known = [each.name for each in blockers.plane.all(DeviceClass)]
    for entry in blockers.pod.spec.resource_claims:
        source = _source(blockers, entry)
        if source is None:
            continue
        for request, details in _requests_in(render(blockers.plane, source)).items():
            written = details.get("deviceClassName")
            if not written or written in known:
                continue
            # A driver's classes have similar names, so the closest may be the wrong one.
            for meant in close_matches(written, known, _MAX_CLASSES_TRIED):
                change = FixCandidate(group="class", summary=f"ask for the class {meant}", cost=Cost.SPELLING)
                yield from _with_copy(blockers, entry, request, _setting(deviceClassName=meant), change)


def _setting(**fields: object) -> Callable[[Json], object]:
    return lambda details: details.update(fields)


def _for_shortage(blockers: Blockers, shortage: Shortage, distance: int) -> Iterator[FixCandidate]:
    """Propose to delete the taint rules, to tolerate the taints, or to ask for only the devices that are free."""
    if shortage.rules and all(map(is_safe_name, shortage.rules)):
        yield FixCandidate(
            group="device taint rule",
            summary=f"delete the DeviceTaintRule {some(shortage.rules)}",
            cost=Cost.REPURPOSE_NODE,
            obstacle=DEVICES,
            distance=distance,
            steps_before=(kubectl("delete", "devicetaintrule", *shortage.rules),),
            caveats=("opens those devices to every claim",),
        )
    entry = next((each for each in blockers.pod.spec.resource_claims if each.name == shortage.claim.name), None)
    if entry is None:
        return
    if shortage.taints:
        added = [{"key": each.key, "value": each.value, "effect": each.effect} for each in shortage.taints]
        change = FixCandidate(
            group="device toleration",
            summary=f"tolerate the device taint {some(list(map(str, shortage.taints)))}",
            cost=Cost.OTHER_POOL,
            distance=distance,
            caveats=("uses devices that were tainted to keep claims off them",),
        )
        yield from _with_copy(
            blockers,
            entry,
            shortage.request,
            lambda details: details.setdefault("tolerations", []).extend(added),
            change,
        )
    if 0 < shortage.free < shortage.wanted:
        summary = f"ask for {counted(shortage.free, 'device')}"
        change = FixCandidate(group="device count", summary=summary, cost=Cost.MUCH_LOWER_REQUEST, distance=distance)
        edit = _setting(allocationMode="ExactCount", count=shortage.free)
        yield from _with_copy(blockers, entry, shortage.request, edit, change)


def candidates(blockers: Blockers) -> Iterator[FixCandidate]:
    if not blockers.rejected_by(DEVICES).any():
        return
    yield from _misspelt_classes(blockers)
    for one, rejected in blockers.filters(DeviceFilter).items():
        summaries = set()
        for row in blockers.nearest_for_devices(rejected)[:_MAX_NODES_EXAMINED]:
            shortage = one.shortage(blockers.scheduler.scope, row)
            if shortage is None:
                continue
            for candidate in _for_shortage(blockers, shortage, int(blockers.distance[row])):
                if candidate.summary not in summaries:
                    summaries.add(candidate.summary)
                    yield candidate
