"""The Kubernetes API: from a path and a method to the one handler that serves every kind."""

from collections.abc import Sequence
from contextlib import nullcontext

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from podplan.admission.refusals import bad_request, shown
from podplan.cluster.plane import Change, Event
from podplan.model.errors import ApiError
from podplan.model.nodes import Node
from podplan.model.versions import Version
from podplan.sandbox import (
    deleting,
    discovery,
    openapi,
    reading,
    registration,
    reviews,
    services,
    subresources,
    writing,
)
from podplan.sandbox.calls import Call
from podplan.sandbox.catalog import Catalog
from podplan.sandbox.replies import no_such_path, not_allowed, refusal, reply
from podplan.sandbox.session import Session
from podplan.sandbox.watching import Watch
from podplan.verbs.patching import blaming_the_patch

_VERBS_OF_ONE = {"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_VERBS_OF_MANY = {"GET": "list", "POST": "create", "DELETE": "deletecollection"}
_NEEDING_CONTAINERS = ("log", "exec", "attach", "portforward", "proxy", "ephemeralcontainers")
_MOST_WARNINGS = 20
_DEPRECATED = {
    "ComponentStatus": (Version(19, 0), "v1 ComponentStatus is deprecated in v1.19+"),
    "Endpoints": (Version(33, 0), "v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice"),
}


class Api:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._catalog = Catalog(session.plane)
        self._lists = reading.Lists()
        self._managers = writing.Managers()
        services.start(session.plane)
        registration.register(session.plane, list(session.plane.store.all(Node)))
        session.subscribe(self._follow)

    def _follow(self, changes: Sequence[Change], _: Sequence[Event]) -> None:
        self._catalog.follow(changes)
        self._managers.follow(changes)
        services.provide_for(self._session.plane, (change.new for change in changes))
        registration.register(self._session.plane, (change.new for change in changes if not change.old))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        body = await request.body()
        try:
            self._session.catch_up()
            response = self._route(request, body)
            self._session.catch_up()
        except ApiError as error:
            response = refusal(error)
        await response(scope, receive, send)

    def _route(self, request: Request, body: bytes) -> Response:
        if "impersonate-user" in request.headers:
            raise reviews.no_other_users()
        parts = request.scope["path"].strip("/").split("/")
        match parts:
            case ["api", "v1", *rest] if rest:
                return self._serve(request, body, "v1", rest)
            case ["apis", group, version, *rest] if rest:
                return self._serve(request, body, f"{group}/{version}", rest)
        response = self._describe(parts, request.headers["host"])
        if request.method not in ("GET", "HEAD"):
            raise not_allowed()
        return response

    def _describe(self, parts: list[str], host: str) -> Response:
        catalog, version = self._catalog, self._session.plane.behaviours.version
        match parts:
            case [""]:
                return reply({"paths": ["/api", "/apis", "/livez", "/openapi/v3", "/readyz", "/version"]})
            case ["healthz" | "livez" | "readyz"]:
                return PlainTextResponse("ok")
            case ["version"]:
                return reply(discovery.version_info(version))
            case ["api"]:
                return reply(discovery.core_versions(host))
            case ["apis"]:
                groups = list(discovery.groups(catalog).values())
                return reply({"kind": "APIGroupList", "apiVersion": "v1", "groups": groups})
            case ["apis", name] if group := discovery.groups(catalog).get(name):
                return reply({"kind": "APIGroup", "apiVersion": "v1"} | group)
            case ["api", _] | ["apis", _, _] if resources := catalog.resources("/".join(parts[1:])):
                return reply(discovery.resource_list("/".join(parts[1:]), resources))
            case ["openapi", "v2"]:  # kubectl fetches it for a List, and an empty message will do
                return Response(media_type="application/com.github.proto-openapi.spec.v2.v1.0+protobuf")
            case ["openapi", "v3"]:
                return reply(openapi.index(catalog))
            case ["openapi", "v3", "api" | "apis", *rest] if resources := catalog.resources("/".join(rest)):
                return reply(openapi.document(resources, discovery.git_version(version)))
        raise no_such_path()

    def _serve(self, request: Request, body: bytes, api_version: str, parts: list[str]) -> Response:
        query, namespace = dict(request.query_params), ""
        if parts[0] == "watch":
            query["watch"], parts = "true", parts[1:]
        if len(parts) > 2 and parts[0] == "namespaces" and parts[2] not in ("status", "finalize"):
            namespace, parts = parts[1], parts[2:]
        plural, name, subresource, *beyond = [*parts, "", "", ""]
        resource = self._catalog.find(api_version, plural)
        if resource is None or (namespace and not resource.namespaced) or (any(beyond) and subresource != "proxy"):
            raise no_such_path()
        verbs = next((sub.verbs for sub in resource.subresources if sub.name == subresource), None)
        if (subresource and verbs is None) or (name and resource.namespaced and not namespace):
            raise no_such_path()
        verb = (_VERBS_OF_ONE if name else _VERBS_OF_MANY).get(request.method, "")
        call = Call(self._session.plane, resource, namespace, name, subresource, query, request.headers, body)
        if call.flag("watch") and verb in ("get", "list") and not subresource:
            verb = "watch"
        across_namespaces = resource.namespaced and not namespace and verb not in ("list", "watch")
        if (
            verb not in (verbs or resource.verbs)
            or across_namespaces
            or (verb == "create" and name and not subresource)
        ):
            raise not_allowed()
        with blaming_the_patch() if verb == "patch" and call.media_type != writing.APPLY else nullcontext():
            response = self._handle(call, verb)
        if call.kind in _DEPRECATED and self._session.plane.behaviours.version >= _DEPRECATED[call.kind][0]:
            call.warnings.append(_DEPRECATED[call.kind][1])
        for warning in call.warnings[:_MOST_WARNINGS]:
            response.headers.append("Warning", f"299 - {shown(warning.encode('ascii', 'replace').decode()[:256])}")
        return response

    def _handle(self, call: Call, verb: str) -> Response:
        match verb, call.subresource:
            case _, subresource if subresource in _NEEDING_CONTAINERS:
                call.stored()
                raise bad_request("no container runs here: the podplan sandbox only places pods")
            case _, "token":
                raise reviews.no_other_users()
            case "update" | "patch", "resize":
                raise bad_request("podplan does not model resizing a pod in place")
            case "get", "scale":
                return reply(subresources.get_scale(call))
            case _, "scale":
                return reply(subresources.set_scale(call, patch=verb == "patch"))
            case _, "eviction":
                return reply(deleting.evict(call), 201)
            case "create", subresource if subresource == "binding" or call.kind == "Binding":
                return reply(subresources.bind(call), 201)
            case "create", _ if "get" not in call.resource.verbs:
                return reply(reviews.answer(call), 201)
            case "create", _:
                return reply(writing.create(call, call.document(call.resource.type)), 201)
            case "get", _:
                return reply(reading.one(call, call.stored()))
            case "list", _:
                return reply(self._lists.page(call))
            case "watch", _:
                return Watch(self._session, call)
            case "delete", _:
                return reply(deleting.delete(call))
            case "deletecollection", _:
                return reply(deleting.delete_collection(call))
            case "patch", _ if call.media_type == writing.APPLY:
                result, created = self._managers.apply(call)
                return reply(result, 201 if created else 200)
        old = call.stored()
        document = writing.patched(call, call.show(old)) if verb == "patch" else call.document(call.resource.type)
        return reply(call.show(writing.update(call, old, document)))
