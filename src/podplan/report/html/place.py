"""The HTML report of `place`."""

from podplan.analysis.faults import Fault
from podplan.analysis.place import Placement
from podplan.cluster.plane import ControlPlane
from podplan.model.words import counted
from podplan.report.html.explanations import pod_explanations, waiting_cases
from podplan.report.html.frames import FrameBuilder
from podplan.report.html.lines import Tone
from podplan.report.html.report import Item, Report
from podplan.report.text.page import workload_title

_TONES: dict[str, Tone] = {"new": "bad", "cured": "good", "already there": "caution"}
_LABELS = {"pending": "{:,} Pending", "failed": "{:,} Failed", "refused": "refused", "loop": "never settles"}


def _item(fault: Fault, waiting_pod: str | None) -> Item:
    label = _LABELS[fault.kind].format(fault.pods)
    explained = waiting_pod and fault.kind == "pending"
    return Item(
        title=workload_title(fault.namespace, fault.workload),
        label=label if fault.status == "new" else f"{label}, {fault.status}",
        tone=_TONES[fault.status],
        messages=() if explained else fault.messages[:3],
        workload=f"{fault.namespace}/{fault.workload}",
        pod=f"{fault.namespace}/{waiting_pod}" if explained else None,
    )


def new_faults(placement: Placement) -> list[str]:
    """Return a phrase for each kind of new fault, such as `3 pods Pending`."""
    new = [fault for fault in placement.faults if fault.status == "new"]
    pending, failed = (sum(fault.pods for fault in new if fault.kind == kind) for kind in ("pending", "failed"))
    refused, looping = (sum(fault.kind == kind for fault in new) for kind in ("refused", "loop"))
    counts = {
        f"{counted(pending, 'pod')} Pending": pending,
        f"{counted(failed, 'pod')} Failed": failed,
        f"{counted(refused, 'workload')} refused": refused,
        f"{counted(looping, 'workload')} never settling": looping,
    }
    return [words for words, count in counts.items() if count]


def placement_report(plane: ControlPlane, placement: Placement) -> Report:
    faults = sorted(placement.faults, key=lambda fault: list(_TONES).index(fault.status))
    new = {(fault.namespace, fault.workload) for fault in faults if fault.status == "new"}
    cases = sorted(waiting_cases(plane), key=lambda c: (c.explanation.namespace, c.explanation.workload) not in new)
    waiting = {(case.explanation.namespace, case.explanation.workload): case.pods[0] for case in reversed(cases)}
    no_faults = "No new fault" if any(fault.status == "already there" for fault in faults) else "Every pod has a node"
    return Report(
        command="place",
        headline=", ".join(new_faults(placement)) or no_faults,
        tone="good" if placement.ok else "bad",
        setting=placement.cluster,
        warnings=placement.warnings,
        frame=FrameBuilder(plane).whole(),
        featured=[
            f"{workload.namespace}/{workload.workload}"
            for workload in placement.workloads
            if workload.changed or (workload.namespace, workload.workload) in new
        ],
        items=[_item(fault, waiting.get((fault.namespace, fault.workload))) for fault in faults],
        verdicts=pod_explanations(cases),
    )
