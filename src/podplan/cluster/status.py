"""Status conditions, and the write of a status."""

from msgspec.structs import replace

from podplan.cluster.plane import ControlPlane
from podplan.model.base import Condition, Object, find_condition


def status_condition(
    plane: ControlPlane, present: tuple[Condition, ...], kind: str, status: str, reason: str, message: str = ""
) -> Condition:
    """Return the present condition if it says the same, else a new one with the time of the last transition."""
    old = find_condition(present, kind)
    if old and (old.status, old.reason) == (status, reason):
        return replace(old, message=message) if message and not old.message else old
    since = old.last_transition_time if old and old.status == status else plane.now
    return Condition(type=kind, status=status, reason=reason, message=message, last_transition_time=since)


def update_status(plane: ControlPlane, obj: Object, status: object) -> None:
    """Write a controller's typed status, unless the object has it already."""
    if getattr(obj, "status", None) != status:
        plane.write(replace(obj, status=status))
