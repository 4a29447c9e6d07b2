"""Which fields of an object a write changed."""

from enum import StrEnum, auto
from functools import cache
from itertools import compress

from podplan.model.base import Object
from podplan.model.pods import Pod


class ObjectField(StrEnum):
    """The parts of an object that change separately."""

    METADATA = auto()
    DOCUMENT = auto()
    """The stored JSON, which every update or patch changes. A write of typed fields alone leaves it as it is."""
    SPEC = auto()
    STATUS = auto()
    NODE = auto()
    """A pod's node, which does not count as part of its spec."""
    READINESS = auto()
    """A pod's phase or its Ready condition. They are part of its status too."""
    EXISTENCE = auto()
    """Changed only by a creation or a deletion, which count as changing all other fields too."""


Fields = frozenset[ObjectField]

ALL_FIELDS = frozenset(ObjectField)
EDITS = frozenset({ObjectField.METADATA, ObjectField.DOCUMENT, ObjectField.SPEC})
"""Any write but a binding or a controller's report of status changes one of these."""


@cache
def _fields(*differs: bool) -> Fields:
    return frozenset(compress(ObjectField, differs))


def changed_fields(old: Object | None, new: Object) -> Fields:
    """Compare two versions of an object by value."""
    if old is None:
        return ALL_FIELDS
    # The arguments of `_fields` are in the order of ObjectField.
    metadata, document = old.metadata != new.metadata, old.document != new.document
    if type(old) is Pod and type(new) is Pod:
        readiness = old.status.ready != new.status.ready or old.status.phase != new.status.phase
        return _fields(
            metadata, document, old.spec != new.spec, old.status != new.status, old.node != new.node, readiness
        )
    spec = getattr(old, "spec", None) != getattr(new, "spec", None)
    return _fields(metadata, document, spec, getattr(old, "status", None) != getattr(new, "status", None))
