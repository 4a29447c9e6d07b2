"""One file for each rule. They run, and are reported, in this order."""

from podplan.analysis.check.rules import (
    dedicated_node,
    drain_blocked,
    needs_nodes,
    node_loss,
    outage,
    rollout_skew,
    rollout_stuck,
    scale_out,
    tie_break,
    unschedulable,
    zone_loss,
)

_MODULES = (
    unschedulable,
    tie_break,
    rollout_stuck,
    rollout_skew,
    drain_blocked,
    node_loss,
    zone_loss,
    outage,
    dedicated_node,
    scale_out,
    needs_nodes,
)
BUILT_IN_RULES = {module.RULE.name: module.RULE for module in _MODULES}
