"""`kubectl run`, and the forms of `kubectl create` that build an object from flags."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from podplan.apiserver import writes
from podplan.cluster.rendering import render, to_json
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.errors import InputError
from podplan.model.names import is_number
from podplan.model.paths import at
from podplan.model.selectors import LabelSelector
from podplan.model.workloads import CronJob
from podplan.readers.selectors import label_selector
from podplan.simulator.apply_object import in_namespace
from podplan.steps.context import StepAction, StepContext, StepError, Verb
from podplan.steps.limits import check_replicas
from podplan.steps.manifests import CREATE_FLAGS
from podplan.steps.parsing.flags import Arguments, Flag, switch
from podplan.steps.patch import PATCHES
from podplan.steps.targets import for_each, parse_targets


def _document(api_version: str, kind: str, arguments: Arguments, labels: Json | None = None, **content: object) -> Json:
    metadata = {"name": arguments.only_name()} | _non_empty(labels=labels)
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **content}


def _non_empty(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}


def _ports(arguments: Arguments) -> list[Json]:
    return [{"containerPort": arguments.number("port")}] if arguments.text("port") else []


def _config_map(arguments: Arguments) -> Json:
    return _document("v1", "ConfigMap", arguments, data=arguments.repeated_pairs("from-literal"))


def _deployment(arguments: Arguments) -> Json:
    arguments.required("image")
    if arguments.trailing and len(arguments.comma_separated("image")) > 1:
        raise InputError("cannot specify multiple --image options and command")
    labels = {"app": arguments.only_name()}
    containers = [
        {"name": _container_name(image), "image": image} | _non_empty(command=arguments.trailing)
        for image in arguments.comma_separated("image")
    ]
    if containers:
        containers[0] |= _non_empty(ports=_ports(arguments))
    template = {"metadata": {"labels": labels}, "spec": {"containers": containers}}
    spec = {"replicas": arguments.number("replicas", 1), "selector": {"matchLabels": labels}, "template": template}
    return _document("apps/v1", "Deployment", arguments, labels, spec=spec)


def _container_name(image: str) -> str:
    """Return the name that kubectl derives from an image: `nginx` from `docker.io/nginx:1.27`."""
    name = image.rpartition("/")[2].partition(":")[0].partition("@")[0]
    return name.lower().replace("_", "-").replace(".", "-")


def _job(arguments: Arguments) -> Json:
    container = _non_empty(name=arguments.only_name(), image=arguments.required("image"), command=arguments.trailing)
    template = {"spec": {"containers": [container], "restartPolicy": "Never"}}
    return _document("batch/v1", "Job", arguments, spec={"template": template})


def _priority_class(arguments: Arguments) -> Json:
    content = _non_empty(
        globalDefault=arguments.boolean("global-default"),
        description=arguments.text("description"),
        preemptionPolicy=arguments.text("preemption-policy"),
    )
    return _document("scheduling.k8s.io/v1", "PriorityClass", arguments, value=arguments.number("value", 0), **content)


def _budget(arguments: Arguments) -> Json:
    limits = _non_empty(minAvailable=arguments.text("min-available"), maxUnavailable=arguments.text("max-unavailable"))
    if len(limits) != 1:
        raise InputError("exactly one of --min-available and --max-unavailable must be specified")
    terms = label_selector(arguments.required("selector"))
    equal = {term.key: term.values[0] for term in terms if term.operator == "In" and len(term.values) == 1}
    others = tuple(term for term in terms if term.values != (equal.get(term.key),) or term.operator != "In")
    spec = {name: int(text) if is_number(text) else text for name, text in limits.items()}
    selector = to_json(LabelSelector(match_labels=equal, match_expressions=others))
    return _document("policy/v1", "PodDisruptionBudget", arguments, spec=spec | {"selector": selector})


def _quota(arguments: Arguments) -> Json:
    spec = _non_empty(hard=arguments.pairs("hard"), scopes=arguments.comma_separated("scopes"))
    return _document("v1", "ResourceQuota", arguments, spec=spec)


def _create(context: StepContext, document: Json) -> None:
    document = in_namespace(context.plane, document, context.namespace)
    check_replicas(context.plane, [document])
    context.print_result(writes.create(context.plane, document), "created")


def _prepare_create(generate: Callable[[Arguments], Json]) -> Callable[[Arguments], StepAction]:
    """Return the `prepare` of a verb that creates the document that `generate` builds."""

    def prepare(arguments: Arguments) -> StepAction:
        document = generate(arguments)
        return lambda context: _create(context, document)

    return prepare


def _job_from(context: StepContext, source: Object, name: str) -> None:
    """Create a Job from a CronJob's template, as the CronJob controller would."""
    if not isinstance(source, CronJob):
        raise StepError(f"unknown object type *v1.{source.kind}")
    template = at(render(context.plane, source), ".spec.jobTemplate", {})
    owner = {"apiVersion": "batch/v1", "kind": "CronJob", "name": source.name, "uid": source.uid, "controller": True}
    metadata = {
        "name": name,
        "labels": at(template, ".metadata.labels", {}),
        "annotations": {"cronjob.kubernetes.io/instantiate": "manual"} | at(template, ".metadata.annotations", {}),
        "ownerReferences": [owner],
    }
    _create(context, {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": template.get("spec")})


def _create_job(arguments: Arguments) -> StepAction:
    if bool(arguments.text("image")) == bool(arguments.text("from")):
        raise InputError("either --image or --from must be specified")
    if arguments.text("image"):
        return _prepare_create(_job)(arguments)
    if arguments.trailing:
        raise InputError("cannot specify --from and command")
    source = parse_targets(Arguments(), [arguments.text("from")])
    return for_each(source, partial(_job_from, name=arguments.only_name()))


def _run(arguments: Arguments) -> StepAction:
    command = arguments.words[1:] + arguments.trailing
    arguments = replace(arguments, words=arguments.words[:1])
    container = _non_empty(
        name=arguments.only_name(),
        image=arguments.required("image"),
        imagePullPolicy=arguments.text("image-pull-policy"),
        env=[{"name": name, "value": value} for name, value in arguments.repeated_pairs("env").items()],
        ports=_ports(arguments),
        **{"command" if arguments.boolean("command") else "args": command},
    )
    spec = {"containers": [container], "restartPolicy": arguments.choice("restart", "Always", "OnFailure", "Never")}
    pod = _document("v1", "Pod", arguments, arguments.pairs("labels") or {"run": arguments.only_name()}, spec=spec)
    pod["metadata"] |= _non_empty(annotations=arguments.repeated_pairs("annotations"))
    overrides, patch = arguments.yaml("overrides"), PATCHES[arguments.choice("override-type", "merge", *PATCHES)]

    def run(context: StepContext) -> None:
        document = pod if overrides is None else patch(pod, overrides)
        if not isinstance(document, dict) or not isinstance(document.get("metadata"), dict):
            raise StepError("the overrides leave the pod with no metadata")
        _create(context, document | {"apiVersion": "v1", "kind": "Pod"})

    return run


_GENERATORS: dict[tuple[str, ...], tuple[Callable[[Arguments], Json], tuple[Flag, ...]]] = {
    ("namespace", "ns"): (partial(_document, "v1", "Namespace"), ()),
    ("serviceaccount", "sa"): (partial(_document, "v1", "ServiceAccount"), ()),
    ("configmap", "cm"): (_config_map, (Flag("from-literal"),)),
    ("deployment", "deploy"): (_deployment, (Flag("image"), Flag("replicas", "r"), Flag("port"))),
    ("priorityclass", "pc"): (
        _priority_class,
        (Flag("value"), switch("global-default"), Flag("description"), Flag("preemption-policy")),
    ),
    ("poddisruptionbudget", "pdb"): (_budget, (Flag("selector"), Flag("min-available"), Flag("max-unavailable"))),
    ("quota", "resourcequota"): (_quota, (Flag("hard"), Flag("scopes"))),
}
_RUN_FLAGS = ("image", "image-pull-policy", "env", "port", "restart", "annotations", "overrides", "override-type")

VERBS = (
    Verb("run", (*CREATE_FLAGS, *map(Flag, _RUN_FLAGS), Flag("labels", "l"), switch("command")), _run),
    Verb("create job", (Flag("image"), Flag("from"), *CREATE_FLAGS), _create_job),
    *(
        Verb(f"create {spelling}", (*flags, *CREATE_FLAGS), _prepare_create(generate))
        for spellings, (generate, flags) in _GENERATORS.items()
        for spelling in spellings
    ),
)
