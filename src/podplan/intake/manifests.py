"""Manifests, as `kubectl apply -f` takes them."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from podplan.intake import node_groups, objects, units
from podplan.intake.diagnosis import TEMPLATE, diagnosed
from podplan.intake.noise import without_noise
from podplan.intake.places import Place
from podplan.intake.removed_apis import REMOVED
from podplan.intake.sources import Source, open_sources
from podplan.model.documents import Json, Origin
from podplan.model.errors import InputError
from podplan.model.limits import MAX_MANIFEST_BYTES
from podplan.model.warnings import Warnings

_TEST_HOOKS = {"test", "test-success", "test-failure"}


class Manifest(Struct, frozen=True):
    document: Json
    """It has an apiVersion, a kind and a metadata map, and shares nothing with another."""
    place: Place

    @property
    def origin(self) -> Origin:
        return self.place.origin

    @property
    def is_passing_hook(self) -> bool:
        """Whether this is a hook that Helm deletes once it has succeeded."""
        annotations = self.document["metadata"].get("annotations") or {}
        return "helm.sh/hook" in annotations and "hook-succeeded" in str(annotations.get("helm.sh/hook-delete-policy"))

    def locate(self, field: str) -> Origin:
        """The line of a field path such as `spec.tolerations[0].operator`, or of its nearest ancestor."""
        return self.place.locate(field)


def read_manifests(sources: Iterable[Source], warnings: Warnings, *, recursive: bool = False) -> list[Manifest]:
    manifests: list[Manifest] = []
    groups = node_groups.Expansion(warnings)
    empty = []
    contents = list(open_sources(sources, MAX_MANIFEST_BYTES, recursive=recursive))
    with objects.collector_paused():
        for content in contents:
            try:
                values = list(objects.values_in(without_noise(content, warnings), warnings))
                for value, value_place in values:
                    for document, place in objects.objects_in(value, value_place):
                        manifests += _manifests(document, place, groups, warnings)
            except InputError as error:
                raise diagnosed(error, content) from None
            if not values:
                empty.append(content.name)
    objects.report_empty(empty, len(contents), warnings)
    return manifests


def _manifests(document: Json, place: Place, groups: node_groups.Expansion, warnings: Warnings) -> Iterator[Manifest]:
    head = document["apiVersion"], document["kind"]
    if node_groups.claims(*head):
        yield from (Manifest(node, place) for node in groups.nodes_of(document, place))
        return
    metadata = _metadata(document, place)
    if "annotations" in metadata and _is_helm_test(metadata["annotations"]):
        return
    if head in REMOVED:
        raise InputError(REMOVED[head], place.locate("apiVersion"))
    for doubt, field in units.doubts_in(document):
        warnings.add(doubt, f"{objects.title_of(document)} at {place.locate(field)}")
    yield Manifest(document, place)


def _metadata(document: Json, place: Place) -> Json:
    metadata = document.get("metadata")
    if document["kind"] == "KubeSchedulerConfiguration":
        raise InputError("a KubeSchedulerConfiguration describes the cluster; give it with -c", place.origin)
    if metadata is None:
        raise InputError(f"this {objects.title_of(document)} has no metadata", place.origin)
    if not isinstance(metadata, dict):
        raise InputError("metadata must be a map, with a name in it", place.locate("metadata"))
    if isinstance(name := metadata.get("name"), str) and "{{" in name:
        raise InputError(TEMPLATE, place.locate("metadata.name"))
    return metadata


def _is_helm_test(annotations: object) -> bool:
    """`helm template` prints tests, but only `helm test` runs them."""
    hooks = annotations.get("helm.sh/hook") if isinstance(annotations, dict) else None
    return isinstance(hooks, str) and {hook.strip().lower() for hook in hooks.split(",")} <= _TEST_HOOKS
