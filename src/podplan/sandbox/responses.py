"""JSON responses, and errors as the Status objects that clients expect."""

import msgspec
from starlette.responses import Response

from podplan.model.documents import Json
from podplan.model.errors import ApiError


def json_response(content: object, code: int = 200) -> Response:
    return Response(msgspec.json.encode(content) + b"\n", code, media_type="application/json")


def success_status(**fields: object) -> Json:
    return {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", **fields}


def without_empty(fields: Json) -> Json:
    """Return the fields that have a value, as Go's `omitempty` does."""
    return {key: value for key, value in fields.items() if value}


def _details(error: ApiError) -> Json:
    details: Json = {}
    if error.about:
        kind, _, group = error.about.resource.partition(".")
        details = {"kind": kind, "group": group, "name": error.about.name}
    # kubectl prints an Invalid from its causes alone, which makes no sense of one that names no field.
    if error.causes and (error.code in (429, 504) or (error.code == 422 and error.causes[0].field)):
        details["causes"] = [without_empty(cause._asdict()) for cause in error.causes]
    return without_empty(details)


def failure_status(error: ApiError) -> Json:
    fields = {"message": error.message, "reason": error.reason, "details": _details(error)}
    return success_status(status="Failure", **without_empty(fields), code=error.code)


def error_response(error: ApiError) -> Response:
    return json_response(failure_status(error), error.code)


def no_such_path() -> ApiError:
    return ApiError(404, "NotFound", "the server could not find the requested resource")


def not_allowed() -> ApiError:
    return ApiError(405, "MethodNotAllowed", "the server does not allow this method on the requested resource")
