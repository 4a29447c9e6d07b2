"""`-o html`: each command's result as one file."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from podplan.analysis.change import NO_CHANGE
from podplan.analysis.faults import Fault
from podplan.analysis.placement import Placement
from podplan.analysis.setting import Caveat, Setting
from podplan.analysis.why import Case, Why, why
from podplan.cluster.plane import ControlPlane
from podplan.report.html import frames
from podplan.report.html.document import ASSETS, document
from podplan.report.html.verdicts import Verdict, verdict_of
from podplan.report.page import counted, titled

Tone = Literal["good", "caution", "bad", ""]

_MOST_VERDICTS = 100
"""Each may name every node, so this bounds the file."""


class Item(Struct, frozen=True, kw_only=True):
    """A fault or finding, in the list beside the map."""

    namespace: str
    workload: str
    label: str
    tone: Tone
    messages: Sequence[str] = ()
    pod: str | None = None
    """The pod to select, if not the workload."""


class Report(Struct, frozen=True, kw_only=True):
    command: str
    headline: str
    tone: Tone
    setting: Setting
    warnings: list[Caveat]
    frame: frames.Frame
    featured: list[str]
    """The workloads that it is about, as `namespace/Kind/name`."""
    items: list[Item]
    verdicts: Sequence[Verdict] = ()

    def html(self) -> bytes:
        return document(f"podplan {self.command}: {self.headline}", ASSETS / "report.js", self).content


def _verdicts(cases: Iterable[Case]) -> list[Verdict]:
    return [verdict_of(case.explanation, case.pods) for case in cases]


def _fault_item(fault: Fault, waiting: dict[tuple[str, str], str]) -> Item:
    tones: dict[str, Tone] = {"new": "bad", "already there": "caution", "cured": "good"}
    what = {
        "pending": f"{fault.pods:,} Pending",
        "failed": f"{fault.pods:,} Failed",
        "refused": "refused",
        "loop": "never settles",
    }[fault.kind]
    return Item(
        namespace=fault.namespace,
        workload=fault.workload,
        label=what if fault.status == "new" else f"{what}, {fault.status}",
        tone=tones[fault.status],
        messages=fault.messages[:3],
        pod=waiting.get((fault.namespace, fault.workload)) if fault.kind == "pending" else None,
    )


def _outcome(faults: list[Fault]) -> str | None:
    new = [fault for fault in faults if fault.status == "new"]
    pending, failed = (sum(fault.pods for fault in new if fault.kind == kind) for kind in ("pending", "failed"))
    refused, looping = (sum(fault.kind == kind for fault in new) for kind in ("refused", "loop"))
    said = {
        f"{counted(pending, 'pod')} Pending": pending,
        f"{counted(failed, 'pod')} Failed": failed,
        f"{counted(refused, 'workload')} refused": refused,
        f"{counted(looping, 'workload')} that never settle{'s' * (looping == 1)}": looping,
    }
    return ", ".join(words for words, count in said.items() if count) or None


def placement_report(plane: ControlPlane, placement: Placement) -> Report:
    """Pods that wait are explained too, since a reader will click on them."""
    faults = sorted(placement.faults, key=lambda fault: fault.status != "new")
    cases = why(plane, NO_CHANGE, None, None, every_node=False).cases
    waiting = {(case.explanation.namespace, case.explanation.workload): case.pods[0] for case in reversed(cases)}
    new = {(fault.namespace, fault.workload) for fault in faults if fault.status == "new"}
    cases.sort(key=lambda case: (case.explanation.namespace, case.explanation.workload) not in new)
    well = "No new fault" if any(fault.status == "already there" for fault in faults) else "Every pod has a node"
    return Report(
        command="place",
        headline=_outcome(faults) or well,
        tone="good" if placement.well else "bad",
        setting=placement.cluster,
        warnings=placement.warnings,
        frame=frames.whole(plane),
        featured=[
            f"{workload.namespace}/{workload.workload}"
            for workload in placement.workloads
            if workload.changed or (workload.namespace, workload.workload) in new
        ],
        items=[_fault_item(fault, waiting) for fault in faults],
        verdicts=_verdicts(cases[:_MOST_VERDICTS]),
    )


def _case_item(case: Case) -> Item:
    found, waiting = case.explanation, len(case.pods)
    share = f"{waiting:,} of {max(case.workload_pods, waiting):,} " * (not found.workload.startswith("Pod/"))
    return Item(
        namespace=found.namespace,
        workload=found.workload,
        label=f"on {found.node}" if found.node else f"{share}Pending",
        tone="good" if found.node else "bad",
        messages=[found.message] if found.message else [],
        pod=case.pods[0],
    )


def why_report(plane: ControlPlane, answer: Why) -> Report:
    items = [_case_item(case) for case in answer.cases]
    items += [
        Item(
            namespace=refusal.namespace,
            workload=refusal.workload,
            label="refused",
            tone="bad",
            messages=[refusal.message],
        )
        for refusal in answer.refused
    ]
    waiting = sum(len(case.pods) for case in answer.cases if not case.explanation.node)
    if len(items) == 1:
        headline = f"{titled(items[0].namespace, items[0].workload)}: {items[0].label}"
    else:
        refused = f", {counted(len(answer.refused), 'workload')} refused" * bool(answer.refused)
        headline = f"{counted(waiting, 'pod')} Pending{refused}" if items else "No pod is waiting for a node"
    return Report(
        command="why",
        headline=headline,
        tone="bad" if waiting or answer.refused else "good",
        setting=answer.cluster,
        warnings=answer.warnings,
        frame=frames.whole(plane),
        featured=[f"{item.namespace}/{item.workload}" for item in items],
        items=items,
        verdicts=_verdicts(answer.cases[:_MOST_VERDICTS]),
    )
