"""DefaultStorageClass: a claim that names no class gets the default one."""

from podplan.model.documents import Json
from podplan.model.storage import BETA_CLASS, StorageClass
from podplan.model.view import ClusterView

_MARKS = ("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")


def default_class(view: ClusterView) -> StorageClass | None:
    """Of several, the newest, and then the first by name."""

    def age_and_name(storage_class: StorageClass) -> tuple[float, str]:
        created = storage_class.metadata.creation_timestamp
        return -created.timestamp() if created else 0, storage_class.name

    marked = (c for c in view.all(StorageClass) if any(c.metadata.annotations.get(mark) == "true" for mark in _MARKS))
    return min(marked, key=age_and_name, default=None)


def fill_default(claim: Json, view: ClusterView) -> None:
    named = "storageClassName" in claim["spec"] or BETA_CLASS in claim["metadata"].get("annotations", ())
    if not named and (default := default_class(view)):
        claim["spec"]["storageClassName"] = default.name
