"""The `podplan capacity` command."""

import click

from podplan.analysis import change
from podplan.analysis.capacity import capacity, run_steps, without_preemption
from podplan.analysis.replicas import MAX_COUNTED
from podplan.cli import output
from podplan.cli.inputs import AT_AN_INSTANT, Inputs, with_all, with_inputs, with_output
from podplan.model.documents import Origin
from podplan.report.text.capacity import write_capacity


@click.command("capacity")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@with_inputs
@with_output()
@with_all
@click.option("--after", multiple=True, metavar="STEP", help="Count after this step of what-if. Repeats.")
@click.option("--replicas", type=click.IntRange(1, MAX_COUNTED), metavar="N",
              help="Say which nodes to add so that N run.")  # fmt: skip
def command(
    inputs: Inputs, *, names: tuple[str, ...], form: str, every: bool, after: tuple[str, ...], replicas: int | None
) -> None:
    """Say how many replicas fit, and what stops the next.

    NAME is a workload; several are scaled together, in proportion. Without a name, each workload of the manifests is
    counted by itself. No replica preempts a pod. With --replicas the exit code is 1 unless that many fit.

    \b
    Examples:
      podplan capacity -f app.yaml
      podplan capacity deploy/web -c dump.json -n shop --replicas 40
      podplan capacity deploy/web deploy/api -c dump.json --after "fail zone b"
    """
    if replicas and len(names) > 1:
        raise click.UsageError("--replicas takes one NAME")
    inputs.require_some()
    plane = without_preemption(inputs.open(AT_AN_INSTANT))
    applied = change.start_and_apply(plane, inputs.manifests(plane), inputs.namespace)
    if after:
        from podplan.steps.runner import parse

        steps = [parse(line, Origin(f"step {n}"), namespace=inputs.namespace) for n, line in enumerate(after, 1)]
        run_steps(plane, steps)
    answer = capacity(plane, applied, names, inputs.namespace, replicas, ran_steps=bool(after))
    output.warn(answer.warnings)
    all_fit = all(found.fits >= (replicas or 0) for found in answer.workloads)
    output.finish(form, answer, lambda page: write_capacity(page, answer, every=every), ok=all_fit)
