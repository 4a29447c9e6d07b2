"""The `podplan why` command."""

from functools import partial
from typing import NoReturn

import click
from msgspec.structs import replace

from podplan.analysis import change
from podplan.analysis.fixes.commands import with_flags
from podplan.analysis.summary import warnings_without_steps
from podplan.analysis.why import Why, why
from podplan.analysis.why_node import NodeExplanation, explain_node, node_named
from podplan.cli import output
from podplan.cli.inputs import AT_AN_INSTANT, Inputs, with_all, with_inputs, with_output
from podplan.cluster.plane import ControlPlane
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


def _finish_with_node(plane: ControlPlane, found: NodeExplanation, form: str, every: bool) -> NoReturn:
    output.warn(found.warnings)
    write = partial(write_node, found=found, every=every)
    if form == "html":
        from podplan.report.html.report import html_report

        click.echo(html_report("why", partial(write, every=True), plane, found.warnings), nl=False)
    elif form == "markdown":
        output.show_markdown("why", write, found.warnings, ok=True)
    output.finish(form, found, write, ok=True)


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
        _finish_with_node(plane, explain_node(plane, node), form, every)
    answer = why(
        plane, applied, name, inputs.namespace, every_node=form == "json", fixes=not no_fixes, started=bool(manifests)
    )
    answer = _for_cluster(answer, inputs.kubectl_flags())
    warnings = answer.warnings if every else warnings_without_steps(plane, controllers_ran=bool(manifests))
    output.warn(warnings)
    if form == "html":
        from podplan.report.html.report import html_report

        write = partial(write_why, why=answer, every=True)
        click.echo(html_report("why", write, plane, warnings, cases=answer.cases), nl=False)
    elif form == "markdown":
        output.show_markdown("why", lambda page: write_why(page, answer, every=every), warnings, ok=answer.ok)
    pods = answer.each_pod() if form == "json" else []
    as_json = {"cluster": answer.cluster, "pods": pods, "refused": answer.refused, "warnings": answer.warnings}
    if answer.no_pods:
        as_json["no_pods"] = answer.no_pods
    output.finish(form, as_json, lambda page: write_why(page, answer, every=every), ok=answer.ok)
