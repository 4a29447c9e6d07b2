"""Builds kube-apiserver's errors, with its exact messages: apimachinery's `field.ErrorList` and `StatusError`."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from podplan.model.documents import DIGEST, Json, group_kind
from podplan.model.errors import ApiError, Cause, ObjectName
from podplan.model.versions import Behaviours


def shown(value: object) -> str:
    """Return a value as kube-apiserver's messages show it, which is as compact JSON."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def go_struct(value: Json, /, **blanks: object) -> Json:
    """Return `value` as messages show one of Go's internal structs: with every field, under its capitalised name.

    `blanks` gives the fields and their zero values.
    """
    return {name[0].upper() + name[1:]: value.get(name, blank) for name, blank in blanks.items()}


class FieldErrors(list[Cause]):
    """The validation errors of one object, like apimachinery's `field.ErrorList`."""

    __slots__ = ("behaviours",)

    def __init__(self, behaviours: Behaviours | None = None) -> None:
        self.behaviours = behaviours
        """For the rules that depend on the version or on a feature gate, like upstream's validation options."""

    def _add(self, reason: str, field: str, *parts: str) -> None:
        self.append(Cause(f"FieldValue{reason}", ": ".join(filter(None, parts)), field))

    def _add_about_value(self, reason: str, field: str, summary: str, value: object, *details: str) -> None:
        """Add an error, unless the value is a snapshot's digest: the text that it stands for may be valid."""
        if not (isinstance(value, str) and DIGEST.fullmatch(value)):
            self._add(reason, field, summary, shown(value), *details)

    def invalid(self, field: str, value: object, *details: str) -> None:
        """Add an `Invalid value` error for each detail. With no details, add nothing."""
        for detail in details:
            self._add_about_value("Invalid", field, "Invalid value", value, detail)

    def required(self, field: str, detail: str = "") -> None:
        self._add("Required", field, "Required value", detail)

    def forbidden(self, field: str, detail: str) -> None:
        self._add("Forbidden", field, "Forbidden", detail)

    def duplicate(self, field: str, value: object, detail: str = "") -> None:
        self._add("Duplicate", field, "Duplicate value", shown(value), detail)

    def not_found(self, field: str, value: object) -> None:
        self._add_about_value("NotFound", field, "Not found", value)

    def too_long(self, field: str, most: int) -> None:
        self._add("TooLong", field, "Too long", f"may not be more than {most} bytes")

    def unsupported(self, field: str, value: object, supported: Iterable[str], *, gate: str | None = None) -> None:
        """Add an error that lists the supported values, and names the feature gate that would allow this one."""
        choices = ", ".join(map(shown, supported))
        if gate and self.behaviours and self.behaviours.first_gate_off([gate]):
            choices += f" (it needs --feature-gates {gate}=true)"
        self._add_about_value("NotSupported", field, "Unsupported value", value, f"supported values: {choices}")

    def check_choice(self, field: str, value: object, supported: Sequence[str]) -> None:
        """Add an error if the value is not one of `supported`. None, an absent field, passes."""
        if value is not None and value not in supported:
            self.unsupported(field, value, supported)

    def check_stated_choice(self, field: str, value: str, supported: Sequence[str]) -> None:
        """Like `check_choice`, for a field that must not be empty."""
        if value:
            self.check_choice(field, value, supported)
        else:
            self.required(field)

    def check_stated(self, field: str, value: Any, rule: Callable[[Any], Iterable[str]]) -> None:
        """Add an error if the value is empty, or else one for each message that `rule` returns for it."""
        if value:
            self.invalid(field, value, *rule(value))
        else:
            self.required(field)

    def check_required(self, parent: Json, path: str, *names: str) -> None:
        """Add an error for each named field of `parent` that is absent or empty. `path` is the path of `parent`."""
        for name in names:
            if not parent.get(name):
                self.required(f"{path}.{name}")

    def check_unique(self, field: str, value: str, seen: set[str]) -> None:
        """Add an error if the value is in `seen`, and put it there."""
        if value in seen:
            self.duplicate(field, value)
        seen.add(value)

    def check_not_negative(self, parent: Json, path: str, *names: str) -> None:
        """Add an error for each named field of `parent` that is negative. `path` is the path of `parent`."""
        for name in names:
            if parent.get(name, 0) < 0:
                self.invalid(f"{path}.{name}", parent[name], "must be greater than or equal to 0")

    def check_unchanged(self, parent: Json, old: Json, path: str, *names: str) -> None:
        """Add an error for each named field that differs between `parent` and `old`."""
        for name in names:
            if parent.get(name) != old.get(name):
                self.invalid(f"{path}.{name}".lstrip("."), parent.get(name), "field is immutable")


def listed(messages: Iterable[str]) -> str:
    """Join messages as Go's aggregate errors do: one bare, several in brackets."""
    distinct = list(dict.fromkeys(messages))
    return distinct[0] if len(distinct) == 1 else f"[{', '.join(distinct)}]"


def invalid(document: Json, causes: Sequence[Cause]) -> ApiError:
    """Return the 422 error for a document that failed validation."""
    kind = group_kind(document["apiVersion"], document["kind"])
    details = listed(f"{cause.field}: {cause.message}" for cause in causes)
    name = document["metadata"].get("name", "")
    return ApiError(422, "Invalid", f"{kind} {shown(name)} is invalid: {details}", causes, about=ObjectName(kind, name))


def forbidden(resource: str, name: str, why: str, field: str = "") -> ApiError:
    """Return a 403 error. Unlike the real Status, it has `field` as a cause, so that the line can be shown."""
    causes = [Cause("FieldValueForbidden", why, field)] if field else []
    message = f"{resource} {shown(name)} is forbidden: {why}"
    return ApiError(403, "Forbidden", message, causes, about=ObjectName(resource, name))


def bad_request(message: str, causes: Sequence[Cause] = ()) -> ApiError:
    return ApiError(400, "BadRequest", message, causes)


def unsupported_media(*accepted: str) -> ApiError:
    why = f"the body of the request was in an unknown format - accepted media types include: {', '.join(accepted)}"
    return ApiError(415, "UnsupportedMediaType", why)
