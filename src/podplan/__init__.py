"""A model of how Kubernetes places pods. `__all__` is the whole public API; every module is private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from podplan.analysis.capacity import WorkloadCapacity
    from podplan.analysis.check.results import CheckResult, Finding
    from podplan.analysis.fixes import Fix
    from podplan.analysis.placement import NodeState, PodState, Refused
    from podplan.analysis.why import Explanation
    from podplan.api import Cluster
    from podplan.model.errors import InputError, PodplanError
    from podplan.verbs.steps import StepResult

__all__ = [
    "CheckResult",
    "Cluster",
    "Explanation",
    "Finding",
    "Fix",
    "InputError",
    "NodeState",
    "PodState",
    "PodplanError",
    "Refused",
    "StepResult",
    "WorkloadCapacity",
]

_HOMES = {
    "CheckResult": "analysis.check.results",
    "Cluster": "api",
    "Explanation": "analysis.why",
    "Finding": "analysis.check.results",
    "Fix": "analysis.fixes",
    "InputError": "model.errors",
    "NodeState": "analysis.placement",
    "PodState": "analysis.placement",
    "PodplanError": "model.errors",
    "Refused": "analysis.placement",
    "StepResult": "verbs.steps",
    "WorkloadCapacity": "analysis.capacity",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that having podplan installed costs other programs nothing."""
    if name not in _HOMES:
        raise AttributeError(f"module 'podplan' has no attribute {name!r}")
    return getattr(import_module(f"podplan.{_HOMES[name]}"), name)
