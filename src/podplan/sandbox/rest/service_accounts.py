"""The ServiceAccount controller, which gives every namespace a `default` account. Only API clients would miss it."""

from collections.abc import Iterable

from podplan.apiserver import writes
from podplan.cluster.owners import INFERRED
from podplan.cluster.plane import ControlPlane, WatchEvent
from podplan.model.policies import Namespace

_KIND, _NAME = "ServiceAccount", "default"


def create_defaults(plane: ControlPlane, namespaces: Iterable[str]) -> None:
    """Create the account in each of these namespaces that lacks it and is not being deleted."""
    for name in list(namespaces):
        namespace = plane.store.get(Namespace, "", name)
        if namespace and not namespace.terminating and not plane.store.find(_KIND, name, _NAME):
            # Without the annotation, a saved sandbox would seem to list all of the namespace's accounts.
            metadata = {"name": _NAME, "namespace": name, "annotations": {INFERRED: "true"}}
            writes.create(plane, {"apiVersion": "v1", "kind": _KIND, "metadata": metadata}, verbatim=True)


def on_changes(plane: ControlPlane, changes: Iterable[WatchEvent]) -> None:
    """Create the account in new namespaces, and where it was deleted."""
    for change in changes:
        if change.old is None and isinstance(change.new, Namespace):
            create_defaults(plane, [change.new.name])
        elif change.new is None and change.old and change.old.group_kind == _KIND:
            create_defaults(plane, [change.old.namespace])
