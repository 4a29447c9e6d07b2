"""The HTML report of `check`, whose map shows where each finding's steps lead."""

from collections.abc import Sequence
from functools import partial

from podplan.analysis.check.results import CheckResult, Finding
from podplan.analysis.what_if import Scenario, what_if
from podplan.cluster.plane import ControlPlane
from podplan.model.pods import Pod
from podplan.report.html.explanations import pod_explanations, waiting_cases
from podplan.report.html.frames import FrameBuilder
from podplan.report.html.report import Scene, html_report, workload_key
from podplan.report.text.check import by_cause, write_check
from podplan.steps import runner

_MAX_SCENES, _PODS_IN_ALL_SCENES = 12, 200_000


def _after_running(loaded: ControlPlane, scenario: Scenario) -> ControlPlane:
    """Return a fork on which the manifests and steps have been run."""
    plane = loaded.fork()
    what_if(plane, scenario)
    return plane


def _scene(loaded: ControlPlane, applying: Scenario, base: ControlPlane, finding: Finding) -> Scene:
    """Return how the cluster after a finding's steps differs from `base`, and why its workload's pods wait."""
    steps = [runner.parse(line, namespace=applying.namespace) for line in finding.steps]
    end = _after_running(loaded, applying._replace(steps=steps, choices=finding.choices))
    cases = [case for case in waiting_cases(end) if workload_key(case) == f"{finding.namespace}/{finding.workload}"]
    return Scene(FrameBuilder(end).since(base), pod_explanations(end, cases))


def check_report(loaded: ControlPlane, applying: Scenario, result: CheckResult, inputs: Sequence[str]) -> bytes:
    """Draw the cluster with the manifests applied. The first few findings also get the state after their steps."""
    base = _after_running(loaded, applying)
    limit = min(_MAX_SCENES, _PODS_IN_ALL_SCENES // max(base.store.count(Pod), 1))
    replayable = [first for first, *_ in by_cause(result.findings) if first.steps or first.choices]
    scenes = {
        f"{finding.rule} {finding.namespace}/{finding.workload}": _scene(loaded, applying, base, finding)
        for finding in replayable[:limit]
    }
    write = partial(write_check, result=result, inputs=inputs, every=True)
    return html_report("check", write, base, result.warnings, scenes=scenes)
