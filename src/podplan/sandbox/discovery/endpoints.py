"""The paths that describe the server and name no resource."""

from starlette.responses import PlainTextResponse, Response

from podplan.model.versions import Version
from podplan.sandbox.discovery import api_groups, openapi
from podplan.sandbox.discovery.catalog import ResourceCatalog
from podplan.sandbox.responses import json_response, no_such_path


def describe(catalog: ResourceCatalog, version: Version, parts: list[str], host: str) -> Response:
    """Answer a GET of the path that is made of `parts`. Raise a 404 for any other path."""
    match parts:
        case [""]:
            return json_response({"paths": ["/api", "/apis", "/livez", "/openapi/v3", "/readyz", "/version"]})
        case ["healthz" | "livez" | "readyz"]:
            return PlainTextResponse("ok")
        case ["version"]:
            return json_response(api_groups.version_info(version))
        case ["api"]:
            return json_response(api_groups.core_versions(host))
        case ["apis"]:
            groups = list(api_groups.groups(catalog).values())
            return json_response({"kind": "APIGroupList", "apiVersion": "v1", "groups": groups})
        case ["apis", name] if group := api_groups.groups(catalog).get(name):
            return json_response({"kind": "APIGroup", "apiVersion": "v1"} | group)
        case ["api", _] | ["apis", _, _] if resources := catalog.resources("/".join(parts[1:])):
            return json_response(api_groups.resource_list("/".join(parts[1:]), resources))
        case ["openapi", "v2"]:  # kubectl fetches it for a List, and an empty message will do
            return Response(media_type="application/com.github.proto-openapi.spec.v2.v1.0+protobuf")
        case ["openapi", "v3"]:
            return json_response(openapi.index(catalog))
        case ["openapi", "v3", "api" | "apis", *rest] if resources := catalog.resources("/".join(rest)):
            return json_response(openapi.document(resources, catalog.behaviours))
    raise no_such_path()
