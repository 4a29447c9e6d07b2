"""The sentences that `kubectl explain` adds to a field's description: its default, its stage and its feature gates."""

import json

from podplan.admission.defaults import CONSTANT
from podplan.model import feature_gates
from podplan.model.documents import Json
from podplan.model.schema import Field
from podplan.model.versions import Behaviours

# The defaults that admission computes, since they hold only beside some other field.
_CONDITIONAL_DEFAULTS: dict[str, Json] = {
    "apps.v1.RollingUpdateDaemonSet": {"maxSurge": 0, "maxUnavailable": 1},
    "apps.v1.RollingUpdateDeployment": {"maxSurge": "25%", "maxUnavailable": "25%"},
    "apps.v1.RollingUpdateStatefulSetStrategy": {"maxUnavailable": 1, "partition": 0},
    "apps.v1.StatefulSetUpdateStrategy": {"type": "RollingUpdate"},
    "batch.v1.JobSpec": {"backoffLimit": 6, "completionMode": "NonIndexed", "parallelism": 1, "suspend": False},
    "core.v1.PodSpec": {"enableServiceLinks": True, "preemptionPolicy": "PreemptLowerPriority"},
    "core.v1.Toleration": {"operator": "Equal"},
    "core.v1.TopologySpreadConstraint": {"nodeAffinityPolicy": "Honor", "nodeTaintsPolicy": "Ignore"},
}
_GATED_VALUES = {("core.v1.Toleration", "operator"): (("Gt", "Lt"), "TaintTolerationComparisonOperators")}
"""By type and field, the values that a feature gate adds, and that gate."""


def _gate_state(gate: str, behaviours: Behaviours) -> str | None:
    """Return words such as `beta in 1.34, behind the feature gate X, which is on`, or None if there is no such gate."""
    spec = feature_gates.spec_of(gate, behaviours.version)
    if spec is None:
        return None
    state = "off" if behaviours.first_gate_off([gate]) else "on"
    if spec.locked:
        state = f"always {state}"
    return f"{spec.stage} in 1.{behaviours.version.minor}, behind the feature gate {gate}, which is {state}"


def gated_values(type_name: str, name: str, behaviours: Behaviours) -> tuple[str, ...]:
    """Return the values that a feature gate adds to a field's enum, in a version that has the gate."""
    values, gate = _GATED_VALUES.get((type_name.removeprefix("io.k8s.api."), name), ((), ""))
    return values if _gate_state(gate, behaviours) else ()


def notes(type_name: str, name: str, field: Field, behaviours: Behaviours) -> list[str]:
    """Return the sentences about one field of a type."""
    short_name = type_name.removeprefix("io.k8s.api.")
    defaults = _CONDITIONAL_DEFAULTS.get(short_name, {}) | CONSTANT.get(short_name, {})
    sentences = []
    if name in defaults or field.default:
        sentences.append(f"Default: {json.dumps(defaults.get(name, field.default))}.")
    sentences += [f"It is {state}." for gate in field.gates if (state := _gate_state(gate, behaviours))]
    if values := gated_values(type_name, name, behaviours):
        _, gate = _GATED_VALUES[short_name, name]
        sentences.append(f"{' and '.join(values)} are {_gate_state(gate, behaviours)}.")
    return sentences
