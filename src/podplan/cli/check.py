"""The `podplan check` command."""

import re
import sys
import time
from dataclasses import fields

import click
from msgspec.structs import replace

from podplan.analysis.check.results import SEVERITIES, CheckResult, Finding
from podplan.analysis.check.rules import BUILT_IN_RULES
from podplan.analysis.check.runner import CheckRun, Options
from podplan.analysis.check.selection import chosen_rules
from podplan.analysis.fixes.commands import with_flags
from podplan.analysis.forecast import can_grow
from podplan.api import cluster_of
from podplan.cli import output
from podplan.cli.inputs import Inputs, with_all, with_inputs, with_output
from podplan.cli.times import with_startup_time
from podplan.model.errors import InputError
from podplan.model.view import AssumptionName, Assumptions
from podplan.model.words import span
from podplan.plugin.rules import registry_with
from podplan.readers.sources import Text, read_text
from podplan.report.text.check import CheckWriter, write_check
from podplan.report.text.page import Page, escape_controls

_SECONDS_BETWEEN_REPORTS = 0.2


def _shard(_: click.Context, __: click.Parameter, text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter("write it as I/N, with I from 1 to N: 2/4")
    return int(found[1]), int(found[2])


class _ProgressLine:
    """One line on standard error that says what is under way, if that is a terminal."""

    def __init__(self) -> None:
        self._shown_at = time.monotonic()

    def show(self, label: str, done: int, total: int) -> None:
        if time.monotonic() - self._shown_at >= _SECONDS_BETWEEN_REPORTS:
            self._shown_at = time.monotonic()
            self.replace(f"{escape_controls(label)}: {done:,} of {total:,}")

    def replace(self, text: str = "") -> None:
        if sys.stderr.isatty():
            click.echo(f"\r{text}\x1b[K", err=True, nl=False)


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


def _with_flags(finding: Finding, flags: list[str]) -> Finding:
    """Add kubectl's --context and --kubeconfig flags to the steps of a finding and of its fix."""
    if finding.fix:
        finding = replace(finding, fix=replace(finding.fix, steps=with_flags(finding.fix.steps, flags)))
    return replace(finding, steps=with_flags(finding.steps, flags))


def _for_cluster(result: CheckResult, flags: list[str]) -> CheckResult:
    lists = ("findings", "waived", "already_there")
    return replace(result, **{name: [_with_flags(one, flags) for one in getattr(result, name)] for name in lists})


def _run(run: CheckRun, progress: _ProgressLine, writer: CheckWriter | None, flags: list[str]) -> CheckResult:
    """Run the check. As text, findings appear on a terminal as they are found, and Ctrl-C prints the report so far."""
    try:
        for finding in run:
            if writer and sys.stdout.isatty():
                progress.replace()
                with output.page() as page:
                    writer.write_findings(page, run.result().cluster, [_with_flags(finding, flags)])
    except (KeyboardInterrupt, SystemExit):  # the program's handler of Ctrl-C raises SystemExit
        progress.replace()
        if writer:
            with output.page() as page:
                writer.write_rest(page, _for_cluster(run.result(), flags), interrupted=True)
        raise
    finally:
        progress.replace()
    return _for_cluster(run.result(), flags)


@click.command("check", epilog=f"Rules: {', '.join(BUILT_IN_RULES)}.")
@with_inputs
@click.option("--rules", multiple=True, metavar="A,B", help="The rules to run; -A leaves one out. Default: all.")
@click.option("--fail-on", type=click.Choice([*SEVERITIES, "never"]), default="warning", show_default=True,
              help="The least severity that gives exit 1.")  # fmt: skip
@click.option("--budget", type=click.IntRange(0), metavar="STATES",
              help="The most states to search. Default: 10,000, and fewer in a large cluster.")  # fmt: skip
@click.option("--shard", default="1/1", metavar="I/N", callback=_shard, help="Do the I-th of N parts of the sweeps.")
@click.option("--jobs", type=click.IntRange(1, 256), metavar="N", help="The most cores for sweeps. Default: all.")
@click.option("--no-fixes", is_flag=True, help="Try no fixes.")
@click.option("--all-fixes", is_flag=True, help="Try fixes for every finding, however long that takes.")
@click.option("--policy", metavar="FILE", help="A descheduler policy for eviction-loop. Default: the cluster's own.")
@with_startup_time
@with_output("markdown", "sarif", "junit", "html")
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
    all_fixes: bool,
    policy: str | None,
    startup_time: float | None,
    form: str,
    every: bool,
) -> None:
    """Fail if workloads cannot schedule, roll out or survive.

    It checks what the manifests change, and the effect on neighbours, or every workload if there is only -c.

    A workload waives a rule with the annotation podplan.dev/waive.

    \b
    Examples:
      podplan check -f app.yaml
      helm template shop ./chart | podplan check -c dump.json -f - -o sarif
      podplan check -c dump.json --rules node-loss,zone-loss --shard 2/4
    """
    inputs.require_some()
    if no_fixes and all_fixes:
        raise click.UsageError("give --no-fixes or --all-fixes, not both")
    registry = registry_with(inputs.extensions.rules, cluster_of)
    chosen_rules(rules, registry)  # a misspelt rule is told before a large dump is read
    policy_file = Text(read_text(policy), policy) if policy else None
    plane = inputs.open(Assumptions(startup_seconds=startup_time or 0))
    manifests = inputs.manifests(plane)
    if inputs.files and not manifests:
        raise InputError("nothing was checked: the manifests hold no object")
    loaded = plane.fork()
    progress, replay = _ProgressLine(), _replay_options(inputs)
    if can_grow(plane) and AssumptionName.SCALE_DOWN not in plane.assumptions.without:
        replay += ["--without", AssumptionName.SCALE_DOWN]  # check lets the autoscalers remove no node
    options = Options(rules, budget, shard, "all" if all_fixes else not no_fixes, jobs, registry, policy_file)
    writer = CheckWriter(replay, every=every, to_log=not sys.stdout.isatty()) if form == "text" else None
    run = CheckRun(plane, manifests, inputs.namespace, options, progress.show)
    result = _run(run, progress, writer, inputs.kubectl_flags())
    threshold = next((severity for severity in SEVERITIES if severity == fail_on), None)
    output.warn(result.warnings)
    if form == "html":
        from podplan.analysis.what_if import Scenario
        from podplan.report.html.check import check_report

        applying = Scenario(manifests=manifests, namespace=inputs.namespace)
        click.echo(check_report(loaded, applying, result, replay), nl=False)
    elif form == "sarif":
        from podplan.report.sarif import sarif_of

        dump = next((path for path in inputs.dumps if path != "-"), None)
        output.show_json(sarif_of(result, registry, replay, dump))
    elif form == "junit":
        from podplan.report.junit import junit_of

        click.echo(junit_of(result, threshold, replay))
    elif writer:
        with output.page() as page:
            writer.write_rest(page, result)
    elif form == "json":
        output.show_json(result)
    if not result.workloads and not manifests:
        where = f"namespace {inputs.namespace}" if inputs.namespace else "the cluster"
        raise InputError(f"nothing was checked: {where} has no workload")
    if result.workloads and not result.checked and shard[1] == 1:
        raise InputError("nothing was checked: each of the rules was skipped")
    passed = not (threshold and result.failing(threshold))
    if form == "markdown":  # it starts with the verdict, and a run that checked nothing has none
        from podplan.report.markdown import markdown_of

        page = Page()
        write_check(page, result, replay, every=every)
        click.echo(markdown_of(f"podplan check {'passed' if passed else 'failed'}", page, result.warnings))
    sys.exit(0 if passed else 1)
