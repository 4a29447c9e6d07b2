"""Works out the pods and budgets that a resource asks for, both now and as it was in the dump.

The dump shows what the real operator made. podplan changes that only where the two differ.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Store
from podplan.controllers.workloads.operators.adapter import Adapter, PodSet, read
from podplan.model.base import NO_DOCUMENT, Object
from podplan.model.documents import Json
from podplan.model.errors import InputError
from podplan.model.limits import MAX_REPLICAS
from podplan.model.workloads import Template

REVISION = "podplan.dev/operator-revision"
"""An annotation on each object that podplan has written for an operator: a hash of what the resource asked for."""


class Desired(NamedTuple):
    """What one resource asks for, according to its adapter."""

    fields: Any
    """The resource, decoded as the adapter's class."""
    pod_sets: dict[str, PodSet]
    budgets: Mapping[str, Json]


def desired_of(adapter: Adapter[Any], resource: Object, store: Store) -> Desired:
    """Return what a resource asks for. Raise InputError if it is malformed, with the field's path as msgspec has it."""
    try:
        fields = read(resource, adapter.fields)
        pod_sets, budgets = adapter.pod_sets(fields, store), adapter.budgets(fields, store)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None
    check_total(sum(each.replicas for each in pod_sets))
    return Desired(fields, {each.name: each for each in pod_sets}, budgets)


def check_total(pods: int) -> None:
    """Raise InputError if one resource asks for too many pods."""
    if pods > MAX_REPLICAS:
        raise InputError(f"podplan models at most {MAX_REPLICAS:,} pods a workload")


def desired_in_dump(plane: ControlPlane, adapter: Adapter[Any], resource: Object) -> Desired:
    """Return what a resource asked for in the dump. One that the dump lacks counts as having had an empty spec."""
    loaded = plane.loaded.find(resource.group_kind, resource.namespace, resource.name)
    try:
        return desired_of(adapter, loaded or replace(resource, document=NO_DOCUMENT), plane.loaded)
    except InputError:
        return Desired(None, {}, {})


def revision_of(*parts: object) -> str:
    """Return the value of the REVISION annotation for what an adapter asks for."""
    return Template.of({"parts": parts}).digest[:16]


def namespace_of(resource: Object) -> str:
    """Return the namespace of a resource's pods. A hand-written dump may give a custom resource none."""
    return resource.namespace or "default"
