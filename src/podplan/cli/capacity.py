"""The `podplan capacity` command."""

import click

from podplan.analysis import change
from podplan.analysis.capacity import capacity, without_preemption
from podplan.analysis.replicas import MAX_COUNTED
from podplan.cli import output
from podplan.cli.inputs import AT_AN_INSTANT, Inputs, with_all, with_inputs, with_output
from podplan.report.text.capacity import write_capacity


@click.command("capacity")
@click.argument("name", required=False)
@with_inputs
@with_output()
@with_all
@click.option(
    "--replicas", type=click.IntRange(1, MAX_COUNTED), metavar="N", help="Say which nodes to add so that N run."
)
def command(inputs: Inputs, name: str | None, form: str, every: bool, replicas: int | None) -> None:
    """Say how many replicas fit, and what stops the next.

    NAME is a workload. Without it, each workload of the manifests is counted. No pod is preempted.
    With --replicas the exit code is 1 unless that many fit as the cluster stands.

    \b
    Examples:
      podplan capacity -f app.yaml
      podplan capacity deploy/web -c dump.json -n shop --replicas 40
    """
    inputs.require_some()
    plane = without_preemption(inputs.open(AT_AN_INSTANT))
    applied = change.start_and_apply(plane, inputs.manifests(plane), inputs.namespace)
    answer = capacity(plane, applied, name, inputs.namespace, replicas)
    output.warn(answer.warnings)
    all_fit = all(found.fits >= (replicas or 0) for found in answer.workloads)
    output.finish(form, answer, lambda page: write_capacity(page, answer, every=every), ok=all_fit)
