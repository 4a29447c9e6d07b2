"""`podplan place`."""

import gc
import sys

import click

from podplan.analysis import change
from podplan.analysis.forecast import forecasts
from podplan.analysis.place import placement_of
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
@with_output("html")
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
        made = change.start_and_apply(plane, inputs.manifests(plane), inputs.namespace)
        placement = placement_of(plane, made)
        _keep_to_the_end(made, placement)
    output.warn(placement.warnings)
    if form == "json":
        output.show_json(placement)
    elif form == "html":
        from podplan.report.html.place import placement_report

        click.echo(placement_report(plane, placement).html(), nl=False)
    else:
        with output.page() as page:
            write_placement(page, placement, every=every, outlook=forecasts(plane, placement.faults))
    sys.exit(0 if placement.ok else 1)
