"""A model of how Kubernetes places pods. `__all__` is the whole public API; every module is private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from podplan.analysis.capacity import WorkloadCapacity
    from podplan.analysis.check.results import CheckResult, Finding
    from podplan.analysis.cost.results import CostResult, Saving
    from podplan.analysis.fixes import Fix
    from podplan.analysis.forecast import Forecast
    from podplan.analysis.place import NodeState, PodState, Refused
    from podplan.analysis.why import Explanation
    from podplan.api import Cluster
    from podplan.model.errors import InputError, PluginError, PodplanError
    from podplan.plugin.interface import NodeInfo, Plugin, PodInfo, Rule, WorkloadInfo
    from podplan.steps.runner import StepResult

__all__ = [
    "CheckResult",
    "Cluster",
    "CostResult",
    "Explanation",
    "Finding",
    "Fix",
    "Forecast",
    "InputError",
    "NodeInfo",
    "NodeState",
    "Plugin",
    "PluginError",
    "PodInfo",
    "PodState",
    "PodplanError",
    "Refused",
    "Rule",
    "Saving",
    "StepResult",
    "WorkloadCapacity",
    "WorkloadInfo",
]

_MODULES = {
    "CheckResult": "analysis.check.results",
    "Cluster": "api",
    "CostResult": "analysis.cost.results",
    "Explanation": "analysis.why",
    "Finding": "analysis.check.results",
    "Fix": "analysis.fixes",
    "Forecast": "analysis.forecast",
    "InputError": "model.errors",
    "NodeInfo": "plugin.interface",
    "NodeState": "analysis.place",
    "Plugin": "plugin.interface",
    "PluginError": "model.errors",
    "PodInfo": "plugin.interface",
    "PodState": "analysis.place",
    "PodplanError": "model.errors",
    "Refused": "analysis.place",
    "Rule": "plugin.interface",
    "Saving": "analysis.cost.results",
    "StepResult": "steps.runner",
    "WorkloadCapacity": "analysis.capacity",
    "WorkloadInfo": "plugin.interface",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that having podplan installed costs other programs nothing."""
    if name not in _MODULES:
        raise AttributeError(f"module 'podplan' has no attribute {name!r}")
    return getattr(import_module(f"podplan.{_MODULES[name]}"), name)
