"""`deschedule --policy FILE`: one pass of the descheduler."""

from podplan.model.errors import InputError, LimitError
from podplan.model.words import counted
from podplan.steps.context import SensitiveError, StepAction, StepContext, Verb, reading_files
from podplan.steps.parsing.flags import DRY_RUN, Arguments, Flag


def _deschedule(context: StepContext, file: str) -> None:
    # Every command imports the steps, and few need the descheduler.
    from podplan.autoscaling.descheduler.passes import Pass
    from podplan.autoscaling.descheduler.policy import read_policy_file

    with reading_files():
        text = context.read_text(file)
    try:
        policy = read_policy_file(text, "STDIN" if file == "-" else file)
        done = Pass(context.plane, policy).run()
    except LimitError:
        raise
    except InputError as error:
        raise SensitiveError(str(error), "the descheduler refuses the policy") from None
    policy.warn(context.plane.warnings)
    for pod, workload, plugin, cause, _ in done.evicted:
        context.evicted[f"{workload.namespace}/{workload}"] += 1
        context.print(f"pod {pod.key} evicted from {pod.node} by {plugin}{context.dry_run}: {cause}")
    summary = [f"evicted {counted(len(done.evicted), 'pod')}{context.dry_run}"]
    if done.has_too_few_nodes:
        summary.append("the policy sees fewer than two Ready nodes")
    if done.over_budget:
        summary.append(f"disruption budgets kept {len(done.over_budget):,}")
    if done.over_limit:
        summary.append(f"the policy's limits kept {len(done.over_limit):,}")
    if policy.not_modelled:
        summary.append(f"not modelled, so not run: {', '.join(policy.not_modelled)}")
    context.print("; ".join(summary))


def _prepare(arguments: Arguments) -> StepAction:
    if arguments.words:
        raise InputError("`deschedule` takes no names: write deschedule --policy FILE")
    file = arguments.required("policy")
    return lambda context: _deschedule(context, file)


VERBS = (Verb("deschedule", (Flag("policy"), DRY_RUN), _prepare),)
