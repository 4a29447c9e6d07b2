"""The scheduler's cache: watched objects, overlaid with our own writes until a watch confirms them."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from podplan.live.scheduler.informer_cache import InformerCache
from podplan.live.scheduler.reflector import Changed, Listed
from podplan.live.scheduler.writes import PendingStatus
from podplan.model.base import Object
from podplan.model.pods import PREEMPTED, Pod
from podplan.scheduler.engine import Scheduler
from podplan.scheduler.profile import Profile


class _AssumedPod(Struct, frozen=True):
    """A pod as the watch last showed it, and what the scheduler has written to it."""

    watched: Pod
    node: str = ""
    pending_status: PendingStatus | None = None
    preempted_at: datetime | None = None

    def with_writes(self) -> Pod:
        pod = self.watched
        if self.pending_status:
            reason, message, nominated = self.pending_status
            status = replace(pod.status, waiting_reason=reason, waiting_message=message, nominated_node=nominated)
            pod = replace(pod, status=status)
        if self.preempted_at:
            metadata = replace(pod.metadata, deletion_timestamp=self.preempted_at)
            pod = replace(pod, metadata=metadata, status=replace(pod.status, disruption=PREEMPTED))
        return replace(pod, node=pod.node or self.node)


class AssumeCache:
    """Applies watch events and assumed writes to an InformerCache, and tells the engine of each change."""

    def __init__(
        self, objects: InformerCache, profiles: dict[str, Profile], on_pod_deleted: Callable[[Pod], object]
    ) -> None:
        self.objects = objects
        self.engine = Scheduler(objects, profiles)
        self._on_pod_deleted = on_pod_deleted
        self._assumed: dict[str, _AssumedPod] = {}

    def pod(self, key: str) -> Pod | None:
        return self.objects.get_by_key(Pod, key)

    def latest(self, pod: Pod) -> Pod | None:
        """Return the pod as it is now, or None if it is gone. A new pod of the same name is another pod."""
        current = self.pod(pod.key)
        return current if current and current.uid == pod.uid else None

    def apply(self, update: Listed | Changed) -> None:
        """Take in what a Reflector saw."""
        if isinstance(update, Listed):
            present = {obj.uid for obj in update.objects}
            for obj in list(self.objects.list_kind(update.kind)):
                if obj.uid not in present:
                    self._delete(obj)
            for obj in update.objects:
                self._put(obj)
        elif update.deleted:
            self._delete(update.obj)
        else:
            self._put(update.obj)

    def assume(self, pod: Pod, **changes: Any) -> None:
        """Set or clear a pod's assumed `node`, `pending_status` or `preempted_at`. Do nothing if the pod is gone."""
        if current := self.latest(pod):
            assumed = replace(self._assumed.get(pod.key) or _AssumedPod(current), **changes)
            self._assumed[pod.key] = assumed
            self._put(assumed.watched)

    def _put(self, obj: Object) -> None:
        if isinstance(obj, Pod):
            old = self.pod(obj.key)
            if old and old.uid != obj.uid:
                self._delete(old)
            assumed = self._assumed.pop(obj.key, None)
            # The assumption ends when the watch shows the pod bound. A victim's lasts until the pod is gone.
            if assumed and (not obj.node or assumed.preempted_at):
                assumed = self._assumed[obj.key] = replace(assumed, watched=obj)
                obj = assumed.with_writes()
        replaced, _ = self.objects.put(obj)
        self.engine.observe(replaced, obj)

    def _delete(self, obj: Object) -> None:
        if isinstance(obj, Pod):
            self._assumed.pop(obj.key, None)
            self._on_pod_deleted(obj)
        if old := self.objects.find(obj.group_kind, obj.namespace, obj.name):
            self.objects.drop(old)
            self.engine.observe(old, None)
