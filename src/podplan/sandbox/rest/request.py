"""A request for a resource: what its path names, its options and its body."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from podplan.admission.refusals import bad_request, shown, unsupported_media
from podplan.apiserver.writes import not_found
from podplan.cluster.plane import ControlPlane
from podplan.model.base import Object
from podplan.model.documents import Json, Origin
from podplan.model.errors import ApiError, Cause, InputError
from podplan.model.schema import Resource
from podplan.printers.conversion import stored_kind
from podplan.printers.presentation import presented
from podplan.readers import json
from podplan.readers.yaml import parse_value
from podplan.sandbox.rest import protobuf

_JSON_TYPES = ("", "application/json", "*/*")


def mistyped(path: str, wanted: str) -> ApiError:
    """Return the 400 for a field of the wrong type."""
    why = f"{path} must be {wanted}"
    return bad_request(why, [Cause("FieldValueTypeInvalid", why, path)])


@dataclass(frozen=True)
class ResourceRequest:
    """One request for a resource. Its methods raise ApiError for an option or a body that is malformed."""

    plane: ControlPlane
    resource: Resource
    namespace: str
    """Empty for all namespaces, and for kinds that have none."""
    name: str
    subresource: str
    query: Mapping[str, str]
    headers: Mapping[str, str]
    body: bytes
    warnings: list[str] = field(default_factory=list)
    """For the reply's Warning headers."""

    @property
    def kind(self) -> str:
        """The kind under which the store keeps this resource."""
        return stored_kind(self.resource)

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    def flag(self, name: str) -> bool:
        """Return a boolean query parameter."""
        return self.query.get(name, "0").lower() not in ("0", "false")

    def number(self, name: str) -> int | None:
        """Return an integer query parameter, or None if it is absent."""
        given = self.query.get(name, "")
        if given and not (given.isascii() and given.removeprefix("-").isdigit() and len(given) < 20):
            raise bad_request(f"strconv.ParseInt: parsing {shown(given)}: invalid syntax")
        return int(given) if given else None

    def choice(self, name: str, *supported: str) -> str:
        """Return a query parameter that must be absent or one of `supported`."""
        given = self.query.get(name, "")
        if given and given not in supported:
            choices = ", ".join(map(shown, supported))
            raise bad_request(f"{name}: Unsupported value: {shown(given)}: supported values: {choices}")
        return given

    @property
    def dry_run(self) -> bool:
        return bool(self.choice("dryRun", "All"))

    def find(self) -> Object | None:
        """Return the object that the path names, or None."""
        return self.plane.store.find(self.kind, self.namespace, self.name)

    def get(self) -> Object:
        """Return the object that the path names, or raise a 404."""
        if found := self.find():
            return found
        raise not_found(self.resource.qualified, self.name)

    def present(self, obj: Object) -> Json:
        """Return the object as a client sees it, in the API version that was asked for."""
        return presented(self.plane, obj, self.resource.api_version)

    def parsed_body(self) -> Any:
        """Parse a JSON or YAML body."""
        try:
            if self.media_type.endswith("yaml"):
                return parse_value(self.body.decode())
            return json.decode(self.body, Origin("the body"))
        except (InputError, ValueError, msgspec.DecodeError) as error:
            raise bad_request(f"the body of the request cannot be read: {error}") from None

    def document(self, type_name: str) -> Json:
        """Parse a body that holds one object, in JSON, YAML or protobuf. `type_name` is its OpenAPI name."""
        if self.media_type == protobuf.MEDIA_TYPE:
            return well_formed(protobuf.decode(self.body, type_name))
        if self.media_type not in (*_JSON_TYPES, "application/yaml"):
            raise unsupported_media("application/json", "application/yaml", protobuf.MEDIA_TYPE)
        return well_formed(self.parsed_body())


def well_formed(document: object) -> Json:
    """Return the document with its metadata as a map. Raise a 400 unless it is an object whose names are strings."""
    if not isinstance(document, dict):
        raise bad_request("the body of the request must be an object")
    metadata = {} if document.get("metadata") is None else document["metadata"]
    if not isinstance(metadata, dict):
        raise mistyped("metadata", "an object")
    for name in ("name", "generateName", "namespace", "uid", "resourceVersion"):
        if not isinstance(metadata.get(name), str | None):
            raise mistyped(f"metadata.{name}", "a string")
    return document | {"metadata": metadata}
