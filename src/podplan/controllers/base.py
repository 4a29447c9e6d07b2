"""The record by which a controller is connected to a control plane."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from podplan.cluster.plane import ControllerState, ControlPlane, DeletionHold, Watcher


class Controller(NamedTuple):
    """A controller's entry points. It runs once it is listed in `wiring.CONTROLLERS`.

    The work itself is done by module-level sync functions, which `watches` and `start` put on the plane's work queue.
    """

    watches: Mapping[str, Watcher]
    """The handler for the writes to each kind, or to a topic such as `EVERY_KIND` or `POD_STATUS`.

    A pod's binding and its changes of status go only to the handlers of those two topics.
    """
    start: Callable[[ControlPlane], None] | None = None
    """Runs once on a loaded cluster, to queue the work and the timers that were under way in the dump."""
    holds_deletion: DeletionHold | None = None
    """Returns True while the controller's finalizer keeps a deleted object in the store."""
    state: Sequence[ControllerState[Any, Any]] = ()
    """What the controller remembers that affects its later writes, and that neither objects nor timers show.

    `check` treats two states as equal only if these are equal, so their values must be hashable.
    """
