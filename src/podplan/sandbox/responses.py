"""JSON responses, and errors as the Status objects that clients expect."""

import re

import msgspec
from starlette.responses import Response

from podplan.model.documents import Json
from podplan.model.errors import ApiError

_SUBJECT = re.compile(r'(?:Operation cannot be fulfilled on )?([A-Za-z0-9]+)(?:\.([-a-z0-9.]+))? "([^"]*)"')
_HINT = re.compile(r' \(did you mean "\w+"\?\)')  # podplan adds it, and kube-apiserver does not


def json_response(content: object, code: int = 200) -> Response:
    return Response(msgspec.json.encode(content) + b"\n", code, media_type="application/json")


def success_status(**fields: object) -> Json:
    return {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", **fields}


def failure_status(error: ApiError) -> Json:
    details: Json = {}
    # A message about an object starts by naming it, and kubectl words its own from the same names in `details`.
    if error.code != 400 and (subject := _SUBJECT.match(error.message)):
        details = {key: value for key, value in zip(("kind", "group", "name"), subject.groups(), strict=True) if value}
    # kubectl prints an Invalid from its causes alone, which makes no sense of one that names no field.
    if error.causes and (error.code in (429, 504) or (error.code == 422 and error.causes[0].field)):
        causes = (cause._replace(message=_HINT.sub("", cause.message))._asdict() for cause in error.causes)
        details["causes"] = [{key: value for key, value in cause.items() if value} for cause in causes]
    told = {"message": _HINT.sub("", error.message), "reason": error.reason, "details": details, "code": error.code}
    return success_status(status="Failure", **{key: value for key, value in told.items() if value})


def error_response(error: ApiError) -> Response:
    return json_response(failure_status(error), error.code)


def no_such_path() -> ApiError:
    return ApiError(404, "NotFound", "the server could not find the requested resource")


def not_allowed() -> ApiError:
    return ApiError(405, "MethodNotAllowed", "the server does not allow this method on the requested resource")
