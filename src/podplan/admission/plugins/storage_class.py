"""The DefaultStorageClass plugin: gives the default StorageClass to a claim that names none."""

from podplan.model.documents import Json
from podplan.model.storage import BETA_CLASS, StorageClass
from podplan.model.view import ClusterView

_ANNOTATIONS = ("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")


def _is_default(storage_class: StorageClass) -> bool:
    return any(storage_class.metadata.annotations.get(key) == "true" for key in _ANNOTATIONS)


def default_class(view: ClusterView) -> StorageClass | None:
    """Return the default StorageClass. Of several, return the newest, and then the first by name."""

    def age_and_name(storage_class: StorageClass) -> tuple[float, str]:
        created = storage_class.metadata.creation_timestamp
        return (-created.timestamp() if created else 0), storage_class.name

    return min(filter(_is_default, view.all(StorageClass)), key=age_and_name, default=None)


def fill_default(claim: Json, view: ClusterView) -> None:
    named = "storageClassName" in claim["spec"] or BETA_CLASS in claim["metadata"].get("annotations", ())
    if not named and (default := default_class(view)):
        claim["spec"]["storageClassName"] = default.name
