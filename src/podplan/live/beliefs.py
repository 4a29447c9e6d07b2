"""The cluster as the scheduler must see it: what the watches have shown, under the writes that they have not yet."""

from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from podplan.live.feeds import Changed, Listed
from podplan.live.mirror import Mirror
from podplan.model.base import Object
from podplan.model.configuration import ProfileSpec
from podplan.model.pods import PREEMPTED, Pod
from podplan.scheduler.engine import Scheduler
from podplan.scheduler.profiles import profile_of


class _Assumption(Struct, frozen=True):
    seen: Pod
    node: str = ""
    waiting: tuple[str, str, str] | None = None
    """Reason, message and nominated node."""
    evicted_at: datetime | None = None

    def pod(self) -> Pod:
        pod = self.seen
        if self.waiting:
            reason, message, nominated = self.waiting
            status = replace(pod.status, waiting_reason=reason, waiting_message=message, nominated_node=nominated)
            pod = replace(pod, status=status)
        if self.evicted_at:
            metadata = replace(pod.metadata, deletion_timestamp=self.evicted_at)
            pod = replace(pod, metadata=metadata, status=replace(pod.status, disruption=PREEMPTED))
        return replace(pod, node=pod.node or self.node)


class Beliefs:
    def __init__(self, mirror: Mirror, name: str) -> None:
        self.mirror = mirror
        self.engine = Scheduler(mirror, {name: profile_of(ProfileSpec())})
        self._assumed: dict[str, _Assumption] = {}

    def pod(self, key: str) -> Pod | None:
        namespace, _, name = key.partition("/")
        return self.mirror.get(Pod, namespace, name)

    def learn(self, news: Listed | Changed) -> None:
        if isinstance(news, Changed):
            (self._drop if news.gone else self._see)(news.obj)
            return
        present = {obj.uid for obj in news.objects}
        for obj in self.mirror.each(news.kind):
            if obj.uid not in present:
                self._drop(obj)
        for obj in news.objects:
            self._see(obj)

    def assume(self, pod: Pod, **changes: Any) -> None:
        """Sets or clears fields of an _Assumption. Does nothing if the pod has gone since."""
        current = self.pod(pod.key)
        if current and current.uid == pod.uid:
            assumption = replace(self._assumed.get(pod.key) or _Assumption(current), **changes)
            self._assumed[pod.key] = assumption
            self._see(assumption.seen)

    def _see(self, obj: Object) -> None:
        if isinstance(obj, Pod):
            old = self.pod(obj.key)
            if old and old.uid != obj.uid:
                self._drop(old)
            elif old and old.metadata == obj.metadata:  # the engine tells a mere change of status by identity
                obj = replace(obj, metadata=old.metadata)
            if assumption := self._assumed.pop(obj.key, None):
                assumption = replace(assumption, seen=obj)
                if not obj.node or assumption.evicted_at:
                    self._assumed[obj.key] = assumption
                    obj = assumption.pod()
        self.engine.observe(self.mirror.put(obj), obj)

    def _drop(self, obj: Object) -> None:
        if isinstance(obj, Pod):
            self._assumed.pop(obj.key, None)
        if old := self.mirror.drop(obj):
            self.engine.observe(old, None)
