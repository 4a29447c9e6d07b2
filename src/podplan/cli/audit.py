"""The `podplan audit` command."""

import click

from podplan.analysis.audit import audit
from podplan.cli import output
from podplan.cli.inputs import AT_AN_INSTANT, Inputs, with_all, with_inputs, with_output
from podplan.report.text.audit import write_audit
from podplan.simulator.load.partial_dumps import require_pods


@click.command("audit")
@with_inputs
@with_output()
@with_all
def command(inputs: Inputs, form: str, every: bool) -> None:
    """Check podplan's verdicts against what your cluster recorded.

    Also lists the running pods that could not come back if they were deleted. Exit 1 means a difference.

    \b
    Examples:
      podplan audit --live
      podplan audit -c snapshot.json.gz -c scheduler-config.yaml
    """
    if inputs.files:
        raise click.UsageError("audit looks at a cluster as it is, so it takes no -f")
    if not (inputs.dumps or inputs.live):
        raise click.UsageError("give a cluster with -c or --live")
    plane = inputs.open(AT_AN_INSTANT)
    require_pods(plane)
    result = audit(plane, inputs.namespace)
    output.warn(result.warnings)
    output.finish(form, result, lambda page: write_audit(page, result, every=every), ok=not result.differences)
