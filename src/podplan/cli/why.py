"""The `podplan why` command."""

import click
from msgspec.structs import replace

from podplan.analysis import change
from podplan.analysis.fixes.commands import with_flags
from podplan.analysis.summary import warnings_without_steps
from podplan.analysis.why import Why, why
from podplan.analysis.why_node import explain_node, node_named
from podplan.cli import output
from podplan.cli.inputs import AT_AN_INSTANT, Inputs, with_all, with_inputs, with_output
from podplan.report.text.why import write_why
from podplan.report.text.why_node import write_node
from podplan.simulator.load.partial_dumps import require_pods


def _for_cluster(answer: Why, flags: list[str]) -> Why:
    """Add kubectl's --context and --kubeconfig flags to the steps of every fix."""
    cases = []
    for case in answer.cases:
        fixes = [replace(fix, steps=with_flags(fix.steps, flags)) for fix in case.explanation.fixes]
        cases.append(replace(case, explanation=replace(case.explanation, fixes=fixes)))
    return replace(answer, cases=cases)


@click.command("why")
@click.argument("words", metavar="[NAME]", nargs=-1)
@with_inputs
@with_output("markdown", "html")
@with_all
@click.option("--no-fixes", is_flag=True, help="Explain only; try no fixes.")
def command(inputs: Inputs, words: tuple[str, ...], form: str, every: bool, no_fixes: bool) -> None:
    """Say why a pod is Pending, or why it goes where it does.

    NAME is a pod or a workload: web, deploy/web or deploy web. Without it, every pod that waits for a node is
    explained. node/NAME says what fills a node, and what may land there.

    \b
    Examples:
      podplan why -f app.yaml
      podplan why deploy/web -c dump.json -n shop
      kubectl get nodes,pods -A -o json | podplan why -c -
    """
    if len(words) > 2 or (len(words) == 2 and "/" in "".join(words)):
        raise click.UsageError("name one pod or workload, as NAME, KIND/NAME or KIND NAME")
    name = "/".join(words) or None
    inputs.require_some()
    plane = inputs.open(AT_AN_INSTANT)
    manifests = inputs.manifests(plane)
    if not manifests:
        require_pods(plane)
    applied = change.start_and_apply(plane, manifests, inputs.namespace) if manifests else change.NO_CHANGE
    if node := node_named(plane, name or ""):
        if form == "html":
            raise click.UsageError("a node is explained as text or JSON; `podplan place -o html` shows it on a page")
        found = explain_node(plane, node)
        output.warn(found.warnings)
        output.finish(form, found, lambda page: write_node(page, found, every=every), ok=True)
    answer = why(
        plane, applied, name, inputs.namespace, every_node=form == "json", fixes=not no_fixes, started=bool(manifests)
    )
    answer = _for_cluster(answer, inputs.kubectl_flags())
    warnings = answer.warnings if every else warnings_without_steps(plane, controllers_ran=bool(manifests))
    output.warn(warnings)
    if form == "html":
        from podplan.report.html.why import why_report

        click.echo(why_report(plane, answer).html(), nl=False)
    elif form == "markdown":
        output.show_markdown("why", lambda page: write_why(page, answer, every=every), warnings, ok=answer.ok)
    pods = answer.each_pod() if form == "json" else []
    as_json = {"cluster": answer.cluster, "pods": pods, "refused": answer.refused, "warnings": answer.warnings}
    if answer.no_pods:
        as_json["no_pods"] = answer.no_pods
    output.finish(form, as_json, lambda page: write_why(page, answer, every=every), ok=answer.ok)
