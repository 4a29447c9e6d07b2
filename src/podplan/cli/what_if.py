"""The `podplan what-if` command."""

from collections.abc import Sequence

import click

from podplan.analysis.what_if import Scenario, redacted, what_if, what_if_over_seeds
from podplan.cli import output
from podplan.cli.inputs import Inputs, with_all, with_inputs, with_output
from podplan.cli.times import seconds, with_startup_time
from podplan.model.documents import Origin
from podplan.model.errors import InputError
from podplan.model.limits import MAX_STEPS
from podplan.model.view import Assumptions
from podplan.readers.sources import read_text
from podplan.report.text.what_if import write_what_if
from podplan.steps import runner

_MAX_RUNS = 10_000
_QUOTE = "put each step in quotes, as one argument, or on a line of a --script"


def _parse_steps(lines: Sequence[str], scripts: Sequence[str], namespace: str | None) -> list[runner.Step]:
    if len(lines) > 1 and not any(" " in line for line in lines):
        raise click.UsageError(f'put each step in quotes, as one argument: "{" ".join(lines)}"')
    found = [runner.parse(line, Origin(f"step {n}"), namespace=namespace) for n, line in enumerate(lines, 1)]
    for script in scripts:
        name = "<stdin>" if script == "-" else script
        parsed = runner.parse_script(read_text(script), name, namespace=namespace)
        if not parsed:  # which is what a failed generator leaves, and must not pass for a run that does no harm
            raise InputError("this script has no steps", Origin(name))
        found += parsed
    if len(found) > MAX_STEPS:
        raise InputError(f"a run has at most {MAX_STEPS:,} steps")
    return found


class _Command(click.Command):
    """A command that explains the error that follows from a step without quotes."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        unquoted = "kubectl" in args or not runner.VERBS.keys().isdisjoint(args)
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if not unquoted:
                raise
            raise click.UsageError(f"{error.option_name} is no option of what-if: {_QUOTE}", ctx) from None


@click.command("what-if", cls=_Command)
@click.argument("lines", metavar="[STEP]...", nargs=-1)
@with_inputs
@click.option("--script", "scripts", type=click.Path(allow_dash=True, readable=False), multiple=True, metavar="FILE",
              help="Steps, one on each line, to run after any STEP: a file or -. Repeats.")  # fmt: skip
@click.option("--for", "afterwards", metavar="TIME", callback=seconds,
              help="How long to run on after the last step, such as 10m. Default: until nothing is due.")  # fmt: skip
@with_startup_time
@click.option("--use-grace-periods", is_flag=True, help="Deleted pods take their whole grace period to stop.")
@click.option("--runs", type=click.IntRange(1, _MAX_RUNS), metavar="N",
              help="Repeat with N seeds, and say which outcomes depend on chance.")  # fmt: skip
@click.option("--choices", multiple=True, metavar="A,B,...",
              help="How the first ties fall, as a finding of `check` gives them. Repeats.")  # fmt: skip
@with_output("markdown", "html")
@with_all
def command(
    inputs: Inputs,
    *,
    lines: tuple[str, ...],
    scripts: tuple[str, ...],
    afterwards: float | None,
    startup_time: float | None,
    use_grace_periods: bool,
    runs: int | None,
    choices: tuple[str, ...],
    form: str,
    every: bool,
) -> None:
    """Say what a taint, drain, rollout or failure will do.

    Put each STEP in quotes. It is a kubectl command (apply, create, delete, run, expose, label, annotate, taint,
    cordon, uncordon, drain, scale, autoscale, set, patch, rollout, wait, get, describe, events), or one of these:

    \b
      wait TIME, sleep SECONDS     Let time pass.
      fail node NAME, fail zone Z  Stop the nodes' heartbeats.
      recover node, recover zone   Make them healthy again.
      add node --like NODE         Copy a node.
      replace nodes -l SELECTOR    Upgrade a node pool.
      maximize hpa                 Scale workloads to their maxReplicas.
      complete job, fail job       End a Job.
      deschedule --policy FILE     Run one pass of the descheduler.

    \b
    Examples:
      podplan what-if -c dump.json "drain worker2 --ignore-daemonsets"
      podplan what-if -c dump.json "fail zone b" "wait 10m" "get pods -o wide"
      podplan what-if -f app.yaml "taint nodes worker2 repair=disk:NoExecute" --runs 20
      podplan what-if -c dump.json --script upgrade.txt --startup-time 30s
    """
    if not (lines or scripts or inputs.dumps or inputs.files or inputs.live):
        raise click.UsageError('give a step, such as "drain worker", or a script with --script')
    if "-" in scripts and (*scripts, *inputs.dumps, *inputs.files).count("-") > 1:
        raise click.UsageError("standard input (-) can be read only once")
    parsed = _parse_steps(lines, scripts, inputs.namespace)
    plane = inputs.open(Assumptions(startup_seconds=startup_time or 0, use_grace_periods=use_grace_periods))
    ties = [choice for given in choices for choice in given.split(",") if choice]
    scenario = Scenario(parsed, inputs.manifests(plane), inputs.namespace, afterwards, ties)
    seeds = range(inputs.seed, inputs.seed + (runs or 0))
    result = what_if_over_seeds(plane, scenario, seeds) if seeds else what_if(plane, scenario)
    output.warn(result.warnings)
    if inputs.namespace and not inputs.files:
        # Harm that the steps do in other namespaces is not hidden.
        touched = {(entry.namespace, entry.workload) for entry in result.timeline}
        if not all(step.read_only for step in parsed):
            touched |= {(fault.namespace, fault.workload) for fault in result.faults if fault.status == "new"}
        result = result.in_namespace(inputs.namespace, touched)
    if form == "html":
        from podplan.report.html.what_if import what_if_report

        if runs:
            what_if(plane, scenario)  # those ran on forks, and the page replays the first of them
        click.echo(what_if_report(plane, result), nl=False)
    elif form == "markdown":
        shared = redacted(result)
        output.show_markdown(
            "what-if", lambda page: write_what_if(page, shared, every=every), shared.warnings, ok=shared.ok
        )
    output.finish(form, result, lambda page: write_what_if(page, result, every=every), ok=result.ok)
