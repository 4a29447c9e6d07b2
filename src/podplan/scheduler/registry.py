"""The built-in plugins, in kube-scheduler's order. A node's reason comes from the first that rejects it."""

from podplan.scheduler.framework import SchedulerPlugin
from podplan.scheduler.plugins.dynamicresources import DynamicResources
from podplan.scheduler.plugins.imagelocality import ImageLocality
from podplan.scheduler.plugins.interpodaffinity import InterPodAffinity
from podplan.scheduler.plugins.nodeaffinity import NodeAffinityPlugin
from podplan.scheduler.plugins.nodedeclaredfeatures import NodeDeclaredFeatures
from podplan.scheduler.plugins.nodeports import NodePorts
from podplan.scheduler.plugins.noderesourcesbalancedallocation import NodeResourcesBalancedAllocation
from podplan.scheduler.plugins.noderesourcesfit import NodeResourcesFit
from podplan.scheduler.plugins.nodeunschedulable import NodeUnschedulable
from podplan.scheduler.plugins.nodevolumelimits import NodeVolumeLimits
from podplan.scheduler.plugins.podtopologyspread import PodTopologySpread
from podplan.scheduler.plugins.tainttoleration import TaintToleration
from podplan.scheduler.plugins.volumebinding import VolumeBinding
from podplan.scheduler.plugins.volumerestrictions import VolumeRestrictions
from podplan.scheduler.plugins.volumezone import VolumeZone

# NodeName is absent, because a pod that names its node never reaches a scheduler.
PLUGINS: tuple[type[SchedulerPlugin], ...] = (
    NodeUnschedulable,
    TaintToleration,
    NodeAffinityPlugin,
    NodePorts,
    NodeResourcesFit,
    VolumeRestrictions,
    NodeVolumeLimits,
    VolumeBinding,
    VolumeZone,
    PodTopologySpread,
    InterPodAffinity,
    DynamicResources,
    NodeResourcesBalancedAllocation,
    ImageLocality,
    NodeDeclaredFeatures,
)
