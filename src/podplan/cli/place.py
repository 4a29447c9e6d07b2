"""The `podplan place` command."""

import gc
from functools import partial

import click

from podplan.analysis import change
from podplan.analysis.place import placement_of
from podplan.analysis.summary import warnings_without_steps
from podplan.cli import output
from podplan.cli.inputs import AT_AN_INSTANT, Inputs, with_all, with_inputs, with_output
from podplan.readers.objects import gc_paused
from podplan.report.text.place import write_placement


def _keep_to_the_end(*objects: object) -> None:
    """Spare the time of freeing large objects at exit.

    They are put in a reference cycle, which only the garbage collector could free, and the collector is told to ignore
    it.
    """
    cycle: list[object] = [objects]
    cycle.append(cycle)
    gc.freeze()


@click.command("place")
@with_inputs
@with_output("markdown", "html")
@with_all
def command(inputs: Inputs, form: str, every: bool) -> None:
    """Say where every pod lands.

    \b
    Examples:
      podplan place -f app.yaml
      podplan place -c dump.json -f app.yaml -o json
      helm template shop ./chart | podplan place -c node-groups.yaml -f - -n shop
    """
    inputs.require_some()
    with gc_paused():
        plane = inputs.open(AT_AN_INSTANT)
        applied = change.start_and_apply(plane, inputs.manifests(plane), inputs.namespace)
        result = placement_of(plane, applied)
        _keep_to_the_end(applied, result)
    if inputs.namespace and not inputs.files:
        result = result.in_namespace(inputs.namespace)
    warnings = result.warnings if every else warnings_without_steps(plane)
    output.warn(warnings)
    write_text = partial(write_placement, placement=result, every=every)
    if form == "html":
        from podplan.report.html.report import html_report

        changed = [f"{each.namespace}/{each.workload}" for each in result.workloads if each.changed]
        click.echo(html_report("place", partial(write_text, every=True), plane, warnings, featured=changed), nl=False)
    if form == "markdown":
        output.show_markdown("place", write_text, warnings, ok=result.ok)
    output.finish(form, result, write_text, ok=result.ok)
