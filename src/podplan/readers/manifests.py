"""Reads manifests, as `kubectl apply -f` takes them."""

from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from podplan.model.documents import Json, Origin, group_kind
from podplan.model.errors import InputError
from podplan.model.limits import MAX_MANIFEST_BYTES
from podplan.model.warnings import Warnings
from podplan.readers import helm_templates, node_groups, objects, units
from podplan.readers.format_hints import UNRENDERED_TEMPLATE, with_format_hint
from podplan.readers.pagination import PageTracker
from podplan.readers.removed_apis import REMOVAL_MESSAGES
from podplan.readers.source_map import Location
from podplan.readers.sources import Source, open_sources
from podplan.readers.stray_files import without_stray_files
from podplan.readers.terminal_output import strip_terminal_output

_TEST_HOOKS = {"test", "test-success", "test-failure"}


class Manifest(Struct, frozen=True):
    """One object to apply, and where it was read from."""

    document: Json
    """It has an apiVersion, a kind and a metadata map, and shares no value with another manifest."""
    location: Location
    template: str | None = None
    """The Helm template that it was rendered from, as Helm names it."""

    @property
    def origin(self) -> Origin:
        """Where to edit the object: its template, or else its line in the file."""
        return self.locate("")

    @property
    def kind(self) -> str:
        """The kind with its API group, such as `Job.batch`."""
        return group_kind(self.document["apiVersion"], self.document["kind"])

    @property
    def hook_events(self) -> list[str]:
        """The events, such as pre-install, at which Helm runs this hook. Empty if it is no hook."""
        return self.annotation_values("helm.sh/hook")

    def annotation_values(self, key: str) -> list[str]:
        """Return the comma-separated values of an annotation, in lower case, as Helm reads them."""
        annotations = self.document["metadata"].get("annotations")
        text = annotations.get(key) if isinstance(annotations, dict) else None
        return [value.strip().lower() for value in text.split(",")] if isinstance(text, str) and text else []

    def locate(self, field: str) -> Origin:
        """Return the line of a field path such as `spec.tolerations[0].operator`, or of its nearest ancestor.

        For a rendered object, return its template, in which the line is not known.
        """
        return Origin(helm_templates.path_of(self.template)) if self.template else self.location.locate(field)


def read_manifests(sources: Iterable[Source], warnings: Warnings, *, recursive: bool = False) -> list[Manifest]:
    """Return the manifests in the sources, in order, with each node group replaced by its nodes. Raises InputError."""
    manifests: list[Manifest] = []
    groups = node_groups.NodeGroupExpander(warnings)
    pages = PageTracker()
    empty = []
    files = without_stray_files(open_sources(sources, MAX_MANIFEST_BYTES, warnings, lambda _: recursive), warnings)
    with objects.gc_paused():
        for file in files:
            try:
                values = list(objects.top_level_values(strip_terminal_output(file, warnings), warnings))
                templates = helm_templates.templates_by_line(file)
                for value, value_location in values:
                    template = templates.get(value_location.origin.line or 0) if templates else None
                    for document, location, _ in objects.flatten(value, value_location, pages):
                        found = _to_manifests(document, location, groups, warnings)
                        manifests += (replace(manifest, template=template) for manifest in found)
            except InputError as error:
                raise with_format_hint(error, file) from None
            if not values:
                empty.append(file.name)
    objects.report_empty_files(empty, len(files), warnings)
    pages.check_complete()
    return manifests


def _to_manifests(
    document: Json, location: Location, groups: node_groups.NodeGroupExpander, warnings: Warnings
) -> Iterator[Manifest]:
    """Yield what one document stands for: itself, the nodes of a node group, or nothing for a Helm test."""
    type_meta = document["apiVersion"], document["kind"]
    if node_groups.is_node_group(*type_meta):
        yield from (Manifest(node, location) for node in groups.nodes_of(document, location))
        return
    _check_metadata(document, location)
    manifest = Manifest(document, location)
    if manifest.hook_events and _TEST_HOOKS.issuperset(manifest.hook_events):  # only `helm test` runs these
        return
    if type_meta in REMOVAL_MESSAGES:
        raise InputError(REMOVAL_MESSAGES[type_meta], location.locate("apiVersion"))
    for warning, field in units.unit_warnings(document):
        warnings.add(warning, f"{objects.title_of(document)} at {location.locate(field)}")
    yield manifest


def _check_metadata(document: Json, location: Location) -> None:
    metadata = document.get("metadata")
    if document["kind"] in ("KubeSchedulerConfiguration", "DeschedulerPolicy"):
        raise InputError(f"a {document['kind']} describes the cluster; give it with -c", location.origin)
    if metadata is None:
        raise InputError(f"this {objects.title_of(document)} has no metadata", location.origin)
    if not isinstance(metadata, dict):
        raise InputError("metadata must be a map, with a name in it", location.locate("metadata"))
    if isinstance(name := metadata.get("name"), str) and "{{" in name:
        raise InputError(UNRENDERED_TEMPLATE, location.locate("metadata.name"))
