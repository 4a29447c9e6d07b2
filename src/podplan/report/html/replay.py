"""A run of `what-if` as moments to scrub through."""

from collections import defaultdict
from datetime import datetime, timedelta

from msgspec import Struct

from podplan.analysis.aftermath import Availability
from podplan.analysis.what_if import WhatIf
from podplan.cluster.controllers.kubelet import SILENT
from podplan.cluster.plane import Change, ControlPlane
from podplan.model.nodes import Node
from podplan.report.html import frames
from podplan.report.html.lines import Line, lines_of


class Moment(Struct, frozen=True):
    seconds: float
    frame: frames.Frame
    """From the moment before. The first moment's is from the end of the run back to its start."""
    silent: list[str]
    lines: list[Line]


class Replay(Struct, frozen=True):
    moments: list[Moment]
    availability: list[Availability]
    """Of the workloads whose count of ready pods changes."""


def _silences(plane: ControlPlane) -> list[tuple[str, datetime, datetime]]:
    """When nodes were down unnoticed. That is no write, so the log has only the noticing, a grace period later."""
    spans = [(name, since, plane.now) for name, since in SILENT(plane).items()]
    for change in plane.log:
        old, new = change.old, change.new
        if isinstance(old, Node) and isinstance(new, Node) and old.readiness != new.readiness == "Unknown":
            spans.append((new.name, plane.after(-plane.behaviours.node_grace_seconds, change.time), change.time))
    return spans


def replay_of(plane: ControlPlane, result: WhatIf) -> Replay:
    """`plane` is where the run ended, and its log is the run's."""
    since = plane.now - timedelta(seconds=result.seconds)
    changes: dict[float, list[Change]] = defaultdict(list)
    for change in plane.log:
        if (obj := change.new or change.old) and obj.KIND in frames.KINDS:
            changes[max((change.time - since).total_seconds(), 0.0)].append(change)
    lines: dict[float, list[Line]] = defaultdict(list)
    for line in lines_of(result.timeline):
        lines[line.seconds].append(line)
    silences, framer = _silences(plane), frames.Framer(plane, plane.log)
    moments = [Moment(0, framer.backward(plane.log), [], [])]
    for seconds in sorted({*changes, *lines, result.seconds}):
        time = since + timedelta(seconds=seconds)
        silent = [name for name, start, end in silences if start <= time <= end]
        moments.append(Moment(seconds, framer.forward(changes[seconds]), silent, lines[seconds]))
    return Replay(moments, [each for each in result.availability if len(each.ready) > 1])
