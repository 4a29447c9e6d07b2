"""The built-in rules. To add one, write a module that defines RULE, and list the module here."""

from importlib import import_module

from podplan.analysis.check.context import CheckRule

_MODULES = (  # in the order in which they run and are reported
    "unschedulable",
    "tie_break",
    "no_pods",
    "no_new_node",
    "drift",
    "rollout_stuck",
    "rollout_skew",
    "drain_blocked",
    "node_loss",
    "zone_loss",
    "outage",
    "dedicated_node",
    "scale_out",
    "eviction_loop",
    "skew",
    "needs_nodes",
)
_RULES: list[CheckRule] = [import_module(f"{__name__}.{module}").RULE for module in _MODULES]
BUILT_IN_RULES = {rule.name: rule for rule in _RULES}
