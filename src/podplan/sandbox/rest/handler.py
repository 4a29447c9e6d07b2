"""The Kubernetes API: routes a request by its path and method to a handler that serves every kind."""

from collections.abc import Sequence
from contextlib import nullcontext

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from podplan.admission.refusals import bad_request, shown
from podplan.cluster.plane import Event, WatchEvent
from podplan.model.errors import ApiError
from podplan.model.nodes import Node
from podplan.model.policies import Namespace
from podplan.model.versions import Version
from podplan.sandbox.discovery.catalog import ResourceCatalog
from podplan.sandbox.discovery.endpoints import describe
from podplan.sandbox.responses import error_response, json_response, no_such_path, not_allowed
from podplan.sandbox.rest import (
    apply,
    delete,
    field_managers,
    nodes,
    read,
    reviews,
    service_accounts,
    services,
    subresources,
    write,
)
from podplan.sandbox.rest.request import ResourceRequest
from podplan.sandbox.rest.watch import WatchResponse
from podplan.sandbox.session import Session
from podplan.steps.patch import decoding_errors_as_invalid

_VERBS_OF_ONE = {"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_VERBS_OF_MANY = {"GET": "list", "POST": "create", "DELETE": "deletecollection"}
_NEEDING_CONTAINERS = ("log", "exec", "attach", "portforward", "proxy", "ephemeralcontainers")
_MAX_WARNINGS = 20
_MAX_WARNING_LENGTH = 4096
_DEPRECATED = {
    "ComponentStatus": (Version(19, 0), "v1 ComponentStatus is deprecated in v1.19+"),
    "Endpoints": (Version(33, 0), "v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice"),
}


def _verb_of(request: ResourceRequest, method: str) -> str:
    """Return the request's Kubernetes verb. Raise a 405 if the resource or subresource does not support it."""
    resource = request.resource
    verb = (_VERBS_OF_ONE if request.name else _VERBS_OF_MANY).get(method, "")
    if request.flag("watch") and verb in ("get", "list") and not request.subresource:
        verb = "watch"
    supported = next((sub.verbs for sub in resource.subresources if sub.name == request.subresource), resource.verbs)
    writes_across_namespaces = resource.namespaced and not request.namespace and verb not in ("list", "watch")
    posts_to_an_object = verb == "create" and request.name and not request.subresource
    if verb not in supported or writes_across_namespaces or posts_to_an_object:
        raise not_allowed()
    return verb


def _add_warnings(request: ResourceRequest, response: Response) -> None:
    if request.kind in _DEPRECATED:
        since, message = _DEPRECATED[request.kind]
        if request.plane.behaviours.version >= since:
            request.warnings.append(message)
    for warning in request.warnings[:_MAX_WARNINGS]:
        text = warning.encode("ascii", "replace").decode()[:_MAX_WARNING_LENGTH]
        response.headers.append("Warning", f"299 - {shown(text)}")


class ApiHandler:
    """The ASGI application that stands in for kube-apiserver."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._catalog = ResourceCatalog(session.plane)
        self._paginator = read.Paginator()
        services.start(session.plane)
        nodes.register(session.plane, list(session.plane.store.all(Node)))
        service_accounts.create_defaults(session.plane, (each.name for each in session.plane.store.all(Namespace)))
        session.subscribe(self._on_changes)

    def _on_changes(self, changes: Sequence[WatchEvent], _: Sequence[Event]) -> None:
        plane = self._session.plane
        self._catalog.on_changes(changes)
        field_managers.on_changes(plane, changes, self._catalog)
        service_accounts.on_changes(plane, changes)
        services.allocate_missing(plane, (change.new for change in changes))
        nodes.register(plane, (change.new for change in changes if not change.old))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        http = Request(scope, receive)
        body = await http.body()
        try:
            self._session.catch_up()
            response = self._route(http, body)
            self._session.catch_up()
        except ApiError as error:
            response = error_response(error)
        await response(scope, receive, send)

    def _route(self, http: Request, body: bytes) -> Response:
        if "impersonate-user" in http.headers:
            raise reviews.no_other_users()
        parts = http.scope["path"].strip("/").split("/")
        match parts:
            case ["api", "v1", *rest] if rest:
                request = self._parse(http, body, "v1", rest)
            case ["apis", group, version, *rest] if rest:
                request = self._parse(http, body, f"{group}/{version}", rest)
            case _:
                response = describe(self._catalog, self._session.plane.behaviours.version, parts, http.headers["host"])
                if http.method not in ("GET", "HEAD"):
                    raise not_allowed()
                return response
        verb = _verb_of(request, http.method)
        with decoding_errors_as_invalid() if verb == "patch" and request.media_type != write.APPLY else nullcontext():
            response = self._handle(request, verb)
        _add_warnings(request, response)
        return response

    def _parse(self, http: Request, body: bytes, api_version: str, parts: list[str]) -> ResourceRequest:
        """Parse `[watch/][namespaces/NAME/]RESOURCE[/NAME[/SUBRESOURCE]]`. Raise a 404 if it names nothing."""
        query, namespace = dict(http.query_params), ""
        if parts[0] == "watch":
            query["watch"], parts = "true", parts[1:]
        if len(parts) > 2 and parts[0] == "namespaces" and parts[2] not in ("status", "finalize"):
            namespace, parts = parts[1], parts[2:]
        plural, name, subresource, *beyond = [*parts, "", "", ""]
        resource = self._catalog.find(api_version, plural)
        if resource is None or (any(beyond) and subresource != "proxy"):
            raise no_such_path()
        if (namespace or name) and bool(namespace) != resource.namespaced:
            raise no_such_path()
        if subresource and all(sub.name != subresource for sub in resource.subresources):
            raise no_such_path()
        return ResourceRequest(self._session.plane, resource, namespace, name, subresource, query, http.headers, body)

    def _handle(self, request: ResourceRequest, verb: str) -> Response:
        match verb, request.subresource:
            case _, subresource if subresource in _NEEDING_CONTAINERS:
                request.get()
                raise bad_request("no container runs here: the podplan sandbox only places pods")
            case _, "token":
                raise reviews.no_other_users()
            case "get", "scale":
                return json_response(subresources.get_scale(request))
            case _, "scale":
                return json_response(subresources.set_scale(request, patch=verb == "patch"))
            case _, "eviction":
                return json_response(delete.evict(request), 201)
            case "create", subresource if subresource == "binding" or request.kind == "Binding":
                return json_response(subresources.bind(request), 201)
            case "create", _ if "get" not in request.resource.verbs:
                return json_response(reviews.answer(request), 201)
            case "create", _:
                return json_response(write.create(request, request.document(request.resource.type)), 201)
            case "get", _:
                return json_response(read.encode_object(request, request.get()))
            case "list", _:
                return json_response(self._paginator.page(request))
            case "watch", _:
                return WatchResponse(self._session, request)
            case "delete", _:
                return json_response(delete.delete(request))
            case "deletecollection", _:
                return json_response(delete.delete_collection(request))
            case "patch", _ if request.media_type == write.APPLY:
                result, created = apply.apply(request)
                return json_response(result, 201 if created else 200)
        old = request.get()
        if verb == "patch":
            document = write.patched(request, request.present(old))
        else:
            document = request.document(request.resource.type)
        return json_response(request.present(write.update(request, old, document)))
