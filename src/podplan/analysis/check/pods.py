"""Small questions about pods that the search, the proofs and the rules all ask."""

from collections.abc import Iterable

from podplan.cluster.plane import ControlPlane, WatchEvent
from podplan.cluster.store import Store
from podplan.model.pods import Pod
from podplan.model.podspec import PodSpec, Volume


def owner_key(pod: Pod) -> str:
    """Return a key that the pods of one controller share, on every fork. A pod with no controller has its own."""
    owner = pod.metadata.controller
    if owner is None or owner.kind == "Node":
        return pod.key
    return f"{pod.metadata.namespace}/{owner.kind}/{owner.name}"


def with_same_owner_key(store: Store, pod: Pod) -> list[Pod]:
    """Return the stored pods that have this one's `owner_key`. The pod may be from another fork."""
    reference = pod.metadata.controller
    if reference is None or reference.kind == "Node":
        stored = store.get_by_key(Pod, pod.key)
        return [stored] if stored else []
    owner = store.find(reference.group_kind, pod.namespace, reference.name)  # on another fork its UID may differ
    uids = dict.fromkeys([reference.uid, owner.uid] if owner else [reference.uid])
    return [sibling for uid in uids for sibling in store.pods_controlled_by(uid).values()]


def is_storage(volume: Volume) -> bool:
    """Return True for a claim or an inline disk, which can tie a pod to some nodes."""
    return volume != Volume(name=volume.name, empty_dir=volume.empty_dir, image=volume.image)


def uses_storage(spec: PodSpec) -> bool:
    return any(map(is_storage, spec.volumes))


def pods_in(log: Iterable[WatchEvent]) -> list[Pod]:
    """Return the pod of each write to a pod, as the write left it."""
    objects = (event.new or event.old for event in log)
    return [obj for obj in objects if type(obj) is Pod]


def waiting_pods(plane: ControlPlane) -> list[Pod]:
    """Return the pods in the scheduling queue."""
    pods = (plane.store.get_by_key(Pod, key) for key in plane.scheduler.queue)
    return [pod for pod in pods if pod]
