"""Works out a cluster's feature gates from its version, its dump and `--feature-gates`."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from podplan.model import feature_gates
from podplan.model.base import Object
from podplan.model.podgroups import PodGroup, SchedulingWorkload
from podplan.model.pods import Pod
from podplan.model.podspec import PodSpec
from podplan.model.versions import Behaviours, Version, behaviours_of
from podplan.model.warnings import Warnings
from podplan.model.workloads import StatefulSet

_GANG_GATES = ("GenericWorkload", "GangScheduling")  # groups have no use without the second


def _used_by_pod(spec: PodSpec) -> Iterator[str]:
    if spec.resources:
        yield "PodLevelResources"
    if spec.scheduling_group or spec.workload_ref:
        yield from _GANG_GATES


def _used_by(obj: Object) -> Iterator[str]:
    if isinstance(obj, PodGroup | SchedulingWorkload):
        yield from _GANG_GATES
    if isinstance(obj, StatefulSet) and obj.spec.update_strategy.rolling_update.max_unavailable is not None:
        yield "MaxUnavailableStatefulSet"


def in_use(pods: Sequence[Pod], others: Sequence[Object]) -> set[str]:
    """Return the gates that a dump shows to be on: kube-apiserver would otherwise have dropped or refused a field."""
    specs = {id(pod.spec): pod.spec for pod in pods}  # replicas share a spec
    used = {gate for spec in specs.values() for gate in _used_by_pod(spec)}
    return used | {gate for obj in others for gate in _used_by(obj)}


def choose_behaviours(
    version: Version, shown: Mapping[str, bool], asked: Mapping[str, bool], warnings: Warnings
) -> Behaviours:
    """Return a version's behaviours with the gates that the dump has `shown`, and over those the ones `asked` for."""
    settings = {gate: on for gate, on in shown.items() if feature_gates.can_be_set(gate, version)}
    resolved = feature_gates.resolve(asked, version)
    settings |= resolved
    behaviours = behaviours_of(version, settings)
    for gate, on in resolved.items():
        if on != feature_gates.is_on_by_default(gate, version) or feature_gates.spec_of(gate, version) is None:
            otherwise = behaviours_of(version, settings | {gate: not on})
            if replace(otherwise, feature_gates=behaviours.feature_gates) == behaviours:
                warnings.add("these feature gates are not modelled, so setting them changes nothing", gate)
    return behaviours
