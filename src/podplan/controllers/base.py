"""The record by which a controller is connected to a control plane."""

from collections.abc import Callable, Iterable, Sequence
from types import UnionType
from typing import Any, NamedTuple

from podplan.cluster.fields import ALL_FIELDS, ObjectField
from podplan.cluster.plane import ControllerState, ControlPlane, DeletionHold, Handler
from podplan.model.base import Object


class Watch(NamedTuple):
    """A handler for the writes to some kinds that change any of some fields, as a predicate in controller-runtime.

    Every creation and deletion is handled. `Object` stands for all kinds, custom resources included.
    """

    kinds: type[Object] | UnionType
    handler: Handler
    fields: Iterable[ObjectField] = ALL_FIELDS


class Controller(NamedTuple):
    """A controller's entry points. It runs once it is listed in `wiring.CONTROLLERS`.

    The work itself is done by module-level sync functions, which `watches` and `start` put on the plane's work queue.
    """

    watches: Sequence[Watch]
    start: Callable[[ControlPlane], None] | None = None
    """Runs once on a loaded cluster, to queue the work and the timers that were under way in the dump."""
    holds_deletion: DeletionHold | None = None
    """Returns True while the controller's finalizer keeps a deleted object in the store."""
    state: Sequence[ControllerState[Any, Any]] = ()
    """What the controller remembers that affects its later writes, and that neither objects nor timers show.

    `check` treats two states as equal only if these are equal, so their values must be hashable.
    """
