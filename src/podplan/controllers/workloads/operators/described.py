"""The adapter of a kind that a user describes in a WorkloadAdapter."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec

from podplan.cluster.store import Store
from podplan.controllers.workloads.operators import pod_templates
from podplan.controllers.workloads.operators.adapter import Adapter, CustomResource, PodSet, Replicas
from podplan.model import paths
from podplan.model.custom_kinds import DescribedPods, WorkloadAdapter
from podplan.model.documents import Json
from podplan.model.errors import InputError


class DescribedResource(CustomResource, frozen=True):
    spec: Json = {}


def _value(holder: Json, path: str | None, expected: Any, default: Any) -> Any:
    """Return the value at a path, or the default if there is none. Raise InputError if it is of another type."""
    try:
        return msgspec.convert(paths.at(holder, path, default) if path else default, expected)
    except msgspec.ValidationError as error:
        raise InputError(f"{error} - at `${path}`") from None


def _pod_set(name: str, pods: DescribedPods, holder: Json) -> PodSet:
    fields = {
        "nodeSelector": _value(holder, pods.node_selector, Json, {}),
        "affinity": _value(holder, pods.affinity, Json, {}),
        "tolerations": _value(holder, pods.tolerations, list[Json], []),
    }
    template = pod_templates.template_of(pods.labels, fields, _value(holder, pods.template, Json, {}))
    resources = _value(holder, pods.resources, Json, {})
    containers = template["spec"].setdefault("containers", [])
    if not containers and pods.template and not pods.resources:
        raise InputError(f"its WorkloadAdapter finds no pod template with containers at {pods.template}")
    if not containers:
        containers.append(pod_templates.container(pods.name, resources))
    elif resources:
        containers[0]["resources"] = resources
    replicas = pods.replicas if isinstance(pods.replicas, int) else _value(holder, pods.replicas, Replicas, 1)
    selector = pods.labels if pods.labels and not pods.for_each else None
    return PodSet(name, pod_templates.template_of({}, {}, template), replicas, selector=selector)


def _pod_sets(description: WorkloadAdapter, resource: DescribedResource, store: Store) -> list[PodSet]:
    document, pod_sets = {"spec": resource.spec}, []
    for pods in description.spec.pods:
        name = f"{resource.name}-{pods.name}"
        if pods.for_each is None:
            pod_sets.append(_pod_set(name, pods, document))
        for index, item in enumerate(_value(document, pods.for_each, list[Json], [])):
            pod_sets.append(_pod_set(f"{name}-{index}", pods, item))
    return pod_sets


def _warnings(description: WorkloadAdapter, resource: DescribedResource, store: Store) -> Iterator[str]:
    """Name the paths that find nothing and so make the pods fewer or smaller, as a misspelt one would."""
    document = {"spec": resource.spec}
    for pods in description.spec.pods:
        holders = _value(document, pods.for_each, list[Json], []) if pods.for_each else [document]
        checks = (pods.for_each, [document]), (pods.replicas, holders), (pods.resources, holders)
        for path, among in checks:
            if isinstance(path, str) and among and all(paths.at(each, path, None) is None for each in among):
                yield f"the WorkloadAdapter {description.name} finds nothing at {path}"


def adapter_of(description: WorkloadAdapter) -> Adapter[DescribedResource]:
    return Adapter(DescribedResource, partial(_pod_sets, description), warnings=partial(_warnings, description))
