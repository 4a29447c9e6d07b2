"""The replay in a `what-if` report: the states that the page's scrubber moves through."""

from collections import defaultdict
from datetime import datetime, timedelta

from msgspec import Struct

from podplan.analysis.aftermath import Availability, ReadySample
from podplan.analysis.what_if import WhatIf
from podplan.cluster.plane import ControlPlane, WatchEvent
from podplan.controllers.nodes.kubelet import UNREACHABLE_SINCE
from podplan.model.nodes import Node
from podplan.report.html import frames
from podplan.report.text.page import Styled
from podplan.report.text.what_if import describe_dip


class Moment(Struct, frozen=True):
    """An instant at which something happened."""

    seconds: float
    frame: frames.Frame
    """The change from the moment before. For the first moment, from the end of the run back to its start."""
    silent: list[str]
    """The nodes that have failed, and that the control plane does not yet show as NotReady."""


class Plot(Struct, frozen=True):
    """A workload's number of ready pods over the run."""

    namespace: str
    workload: str
    ready: list[ReadySample]
    caption: Styled


class Replay(Struct, frozen=True):
    """A whole run, as the page plays it."""

    moments: list[Moment]
    plots: list[Plot]
    """Of the workloads whose number of ready pods changes, the worst first."""


def _plot(each: Availability) -> Plot:
    dip, style = describe_dip(each)
    caption = f"down to {dip}" if dip else f"from {each.ready[0][1]} to {each.ready[-1][1]}"
    return Plot(each.namespace, each.workload, each.ready, Styled(caption, style))


def _unreachable_spans(plane: ControlPlane) -> list[tuple[str, datetime, datetime]]:
    """Return each node that failed, when it did, and when the control plane noticed.

    A failure writes nothing. The log shows only the change to NotReady, one grace period later.
    """
    spans = [(name, since, plane.now) for name, since in UNREACHABLE_SINCE(plane).items()]
    for change in plane.log:
        old, new = change.old, change.new
        if not (isinstance(old, Node) and isinstance(new, Node)):
            continue
        if old.readiness != "Unknown" and new.readiness == "Unknown":
            spans.append((new.name, plane.after(-plane.behaviours.node_grace_seconds, change.time), change.time))
    return spans


def replay_of(plane: ControlPlane, result: WhatIf) -> Replay:
    """Return the replay of a run. `plane` is in its final state, and holds its log."""
    since = plane.now - timedelta(seconds=result.seconds)
    changes: dict[float, list[WatchEvent]] = defaultdict(list)
    for change in plane.log:
        if (obj := change.new or change.old) and obj.KIND in frames.KINDS:
            changes[max((change.time - since).total_seconds(), 0.0)].append(change)
    unreachable, builder = _unreachable_spans(plane), frames.FrameBuilder(plane, plane.log)
    moments = [Moment(0, builder.backward(plane.log), [])]
    for seconds in sorted({*changes, *(entry.seconds for entry in result.timeline), result.seconds}):
        time = since + timedelta(seconds=seconds)
        silent = [name for name, start, end in unreachable if start <= time <= end]
        moments.append(Moment(seconds, builder.forward(changes[seconds]), silent))
    changed = [each for each in result.availability if len(each.ready) > 1]
    # A DaemonSet falls with its nodes, which says little, so it is plotted last.
    changed.sort(key=lambda each: (each.workload.startswith("DaemonSet/"), each.worst_first()))
    return Replay(moments, [_plot(each) for each in changed])
