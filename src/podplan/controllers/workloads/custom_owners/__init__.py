"""A stand-in for the operators of custom resources that have replicas and a pod template."""

from podplan.controllers.workloads.custom_owners.argo import rollout_progress
from podplan.controllers.workloads.custom_owners.controller import CONTROLLER
from podplan.controllers.workloads.custom_owners.revisions import source_of

__all__ = ["CONTROLLER", "rollout_progress", "source_of"]
