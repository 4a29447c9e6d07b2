"""Refuses objects that no cluster could hold, or that podplan could not, while their file and line are known."""

from podplan.model.base import Object
from podplan.model.decoding import check_templates
from podplan.model.limits import MAX_PODS, MAX_REPLICAS
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.workloads import CronJob, Job, Workload

TOO_MANY_PODS = f"the workloads ask for more than {MAX_PODS:,} pods together, the most that podplan models"


class DumpChecker:
    """Checks the objects of one dump, and keeps count of the pods that its workloads ask for."""

    def __init__(self) -> None:
        self._pods = 0

    def check(self, obj: Object) -> None:
        """Raise ValueError for an unacceptable object. The message ends with the field's path, as msgspec's do."""
        name = obj.metadata.name
        # A key is `namespace/name`, and in a suggested command a leading dash would make a flag.
        if ("/" in name and type(obj) is not Object) or (name.startswith("-") and isinstance(obj, (Pod, Node))):
            raise ValueError("a name cannot start with - or contain / - at `$.metadata.name`")
        if isinstance(obj, CronJob):
            check_templates(obj)
        elif isinstance(obj, Workload):
            check_templates(obj)
            field, pods = "parallelism" if isinstance(obj, Job) else "replicas", obj.requested_pods
            if pods > MAX_REPLICAS:
                raise ValueError(f"podplan models at most {MAX_REPLICAS:,} pods a workload - at `$.spec.{field}`")
            counted = 0 if obj.metadata.controller else pods  # its owner has counted them
            if self._pods + counted > MAX_PODS:
                raise ValueError(f"{TOO_MANY_PODS} - at `$.spec.{field}`")
            self._pods += counted
