"""podplan check"""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields

import click
from msgspec.structs import replace

from podplan.analysis.check.context import Progress
from podplan.analysis.check.results import SEVERITIES, CheckResult, Finding, Severity
from podplan.analysis.check.runner import Options, check
from podplan.analysis.check.selection import chosen_rules
from podplan.analysis.fixes.commands import with_flags
from podplan.api import cluster_of
from podplan.cli import output
from podplan.cli.inputs import Inputs, with_all, with_inputs, with_output
from podplan.cli.times import with_startup_time
from podplan.model.errors import InputError
from podplan.model.view import Assumptions
from podplan.model.words import span
from podplan.plugin.rules import registry_with
from podplan.report.text.check import write_check
from podplan.report.text.page import escape_controls

_SECONDS_BETWEEN_REPORTS = 0.2


def _shard(_: click.Context, __: click.Parameter, text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter("write it as I/N, with I from 1 to N: 2/4")
    return int(found[1]), int(found[2])


@contextmanager
def _progress() -> Iterator[Progress]:
    terminal, last = sys.stderr.isatty(), time.monotonic()

    def report(label: str, done: int, total: int) -> None:
        nonlocal last
        if terminal and time.monotonic() - last >= _SECONDS_BETWEEN_REPORTS:
            last = time.monotonic()
            click.echo(f"\r{escape_controls(label)}: {done:,} of {total:,}\x1b[K", err=True, nl=False)

    try:
        yield report
    finally:
        if terminal:
            click.echo("\r\x1b[K", err=True, nl=False)


def _replay_options(inputs: Inputs) -> list[str]:
    """Return the options that give `what-if` the same cluster, manifests and assumptions."""
    context, words = click.get_current_context(), []
    common = {field.name for part in (inputs, inputs.assuming, inputs.address) for field in fields(part)}
    for option in context.command.params:
        value = context.params.get(option.name or "")
        if not value or option.name not in common:
            continue
        for one in value if isinstance(value, tuple) else [value]:
            words += [option.opts[0]] if one is True else [option.opts[0], str(one)]
    if seconds := context.params["startup_time"]:
        words += ["--startup-time", span(seconds)]
    named = {"--live", "--context", "--kubeconfig"}.intersection(words)
    return ["--live", *words] if inputs.live and not named else words  # `kubectl podplan` implies it


def _for_cluster(result: CheckResult, flags: list[str]) -> CheckResult:
    """Add kubectl's --context and --kubeconfig flags to the steps of every finding and fix."""

    def addressed(finding: Finding) -> Finding:
        if finding.fix:
            finding = replace(finding, fix=replace(finding.fix, steps=with_flags(finding.fix.steps, flags)))
        return replace(finding, steps=with_flags(finding.steps, flags))

    return replace(
        result,
        findings=list(map(addressed, result.findings)),
        waived=list(map(addressed, result.waived)),
        already_there=list(map(addressed, result.already_there)),
    )


def _show(result: CheckResult, inputs: Inputs, form: str, threshold: Severity | None, every: bool) -> None:
    if form == "json":
        output.show_json(result)
    elif form == "junit":
        from podplan.report.junit import junit_of

        click.echo(junit_of(result, threshold, _replay_options(inputs)))
    else:
        with output.page() as page:
            write_check(page, result, _replay_options(inputs), every=every)


@click.command("check")
@with_inputs
@click.option("--rules", multiple=True, metavar="A,B", help="The rules to run; -A leaves one out. Default: all.")
@click.option("--fail-on", type=click.Choice([*SEVERITIES, "never"]), default="warning", show_default=True,
              help="The least severity that gives exit 1.")  # fmt: skip
@click.option("--budget", type=click.IntRange(0), metavar="STATES",
              help="The most states to search. Default: 10,000, and fewer in a large cluster.")  # fmt: skip
@click.option("--shard", default="1/1", metavar="I/N", callback=_shard, help="Do the I-th of N parts of the sweeps.")
@click.option("--jobs", type=click.IntRange(1, 256), metavar="N", help="The most cores for sweeps. Default: all.")
@click.option("--no-fixes", is_flag=True, help="Try no fixes.")
@with_startup_time
@with_output("sarif", "junit", "html")
@with_all
def command(
    inputs: Inputs,
    *,
    rules: tuple[str, ...],
    fail_on: str,
    budget: int | None,
    shard: tuple[int, int],
    jobs: int | None,
    no_fixes: bool,
    startup_time: float | None,
    form: str,
    every: bool,
) -> None:
    """Fail if workloads cannot schedule, roll out or survive.

    It checks what the manifests change, harm to neighbours included, or every workload if there is only -c.

    \b
    Rules: unschedulable, tie-break, rollout-stuck, rollout-skew, drain-blocked,
    node-loss, zone-loss, outage, dedicated-node, scale-out, needs-nodes.
    A workload waives one with the annotation podplan.dev/waive.

    \b
    Examples:
      podplan check -f app.yaml
      helm template shop ./chart | podplan check -c dump.json -f - -o sarif
      podplan check -c dump.json --rules node-loss,zone-loss --shard 2/4
    """
    inputs.require_some()
    registry = registry_with(inputs.extensions.rules, cluster_of)
    chosen_rules(rules, registry)  # a misspelt rule is told before a large dump is read
    plane = inputs.open(Assumptions(startup_seconds=startup_time or 0))
    manifests = inputs.manifests(plane)
    if inputs.files and not manifests:
        raise InputError("nothing was checked: the manifests hold no object")
    loaded = plane.fork()
    with _progress() as progress:
        result = check(
            plane, manifests, inputs.namespace, Options(rules, budget, shard, not no_fixes, jobs, registry), progress
        )
    result = _for_cluster(result, inputs.kubectl_flags())
    threshold = next((severity for severity in SEVERITIES if severity == fail_on), None)
    output.warn(result.warnings)
    if form == "html":
        from podplan.analysis.what_if import Scenario
        from podplan.report.html.check import check_report

        applying = Scenario(manifests=manifests, namespace=inputs.namespace)
        click.echo(check_report(loaded, applying, result, _replay_options(inputs)).html(), nl=False)
    elif form == "sarif":
        from podplan.report.sarif import sarif_of

        dump = next((path for path in inputs.dumps if path != "-"), None)
        output.show_json(sarif_of(result, registry, _replay_options(inputs), dump))
    else:
        _show(result, inputs, form, threshold, every)
    if not result.workloads:
        raise InputError(
            f"nothing was checked: {'the manifests bear on' if manifests else 'the cluster has'} no workload"
        )
    if not result.checked and shard[1] == 1:
        raise InputError("nothing was checked: each of the rules was skipped")
    sys.exit(1 if threshold and result.failing(threshold) else 0)
