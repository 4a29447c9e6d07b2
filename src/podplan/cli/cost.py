"""The `podplan cost` command."""

from functools import partial

import click
from msgspec.structs import replace

from podplan.cli import output
from podplan.cli.inputs import Inputs, with_all, with_inputs, with_output
from podplan.report.text.cost import write_cost
from podplan.report.text.page import Page
from podplan.simulator.phases import start_cluster


@click.command("cost")
@with_inputs
@click.option("--trials", type=click.IntRange(0), metavar="N",
              help="Try so many savings, however long they take. Default: within a budget.")  # fmt: skip
@with_output("markdown", "html")
@with_all
def command(inputs: Inputs, *, trials: int | None, form: str, every: bool) -> None:
    """Say what the nodes cost, and what would save.

    It gives the bill once the autoscalers rest, the nodes that stay only because something blocks them, the cheapest
    fleet for comparison, and changes that lowered the bill when they were tried. With no prices it counts in cpu and
    memory.

    \b
    Examples:
      podplan cost -c dump.json --instance-types prices.csv
      podplan cost -c dump.json --instance-types prices.csv -f app.yaml --trials 0
    """
    from podplan.analysis.cost.runner import cost
    from podplan.analysis.fixes.commands import with_flags

    inputs.require_some()
    plane = inputs.open()
    manifests = inputs.manifests(plane)
    start_cluster(plane)
    with output.progress("Working out the cost", shown_from=0) as progress:
        result, at_rest = cost(plane, manifests, inputs.namespace, trials=trials, seed=inputs.seed, progress=progress)
    savings = [replace(saving, steps=with_flags(saving.steps, inputs.kubectl_flags())) for saving in result.savings]
    result = replace(result, savings=savings)
    write = partial(write_cost, result=result, every=every)
    output.warn(result.warnings)
    if form == "markdown":
        from podplan.report.markdown import markdown_of

        page = Page()
        write(page)
        click.echo(markdown_of("podplan cost", page, result.warnings))
    elif form == "html":
        from podplan.report.html.report import html_report

        click.echo(html_report("cost", partial(write, every=True), at_rest, result.warnings), nl=False)
    output.finish(form, result, write, ok=True)
