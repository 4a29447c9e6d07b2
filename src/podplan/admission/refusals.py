"""Refusals in kube-apiserver's words."""

import json
from collections.abc import Iterable, Sequence

from podplan.model.documents import Json, group_kind
from podplan.model.errors import ApiError, Cause, ObjectName


def shown(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def go_struct(value: Json, /, **blanks: object) -> Json:
    """`value` as messages show one of Go's internal types: every field of `blanks`, under its capitalised name."""
    return {name[0].upper() + name[1:]: value.get(name, blank) for name, blank in blanks.items()}


class Faults(list[Cause]):
    """What is wrong with one object, field by field."""

    __slots__ = ()

    def _add(self, reason: str, field: str, *parts: str) -> None:
        self.append(Cause(f"FieldValue{reason}", ": ".join(filter(None, parts)), field))

    def invalid(self, field: str, value: object, *details: str) -> None:
        """One fault for each detail, so none if there are none."""
        for detail in details:
            self._add("Invalid", field, "Invalid value", shown(value), detail)

    def required(self, field: str, detail: str = "") -> None:
        self._add("Required", field, "Required value", detail)

    def forbidden(self, field: str, detail: str) -> None:
        self._add("Forbidden", field, "Forbidden", detail)

    def duplicate(self, field: str, value: object, detail: str = "") -> None:
        self._add("Duplicate", field, "Duplicate value", shown(value), detail)

    def not_found(self, field: str, value: object) -> None:
        self._add("NotFound", field, "Not found", shown(value))

    def too_long(self, field: str, most: int) -> None:
        self._add("TooLong", field, "Too long", f"may not be more than {most} bytes")

    def unsupported(self, field: str, value: object, supported: Iterable[str]) -> None:
        choices = ", ".join(map(shown, supported))
        self._add("NotSupported", field, "Unsupported value", shown(value), f"supported values: {choices}")

    def check_choice(self, field: str, value: object, supported: Sequence[str]) -> None:
        """None, an absent field, passes."""
        if value is not None and value not in supported:
            self.unsupported(field, value, supported)

    def check_stated_choice(self, field: str, value: str, supported: Sequence[str]) -> None:
        if value:
            self.check_choice(field, value, supported)
        else:
            self.required(field)

    def check_not_negative(self, holder: Json, path: str, *names: str) -> None:
        for name in names:
            if holder.get(name, 0) < 0:
                self.invalid(f"{path}.{name}", holder[name], "must be greater than or equal to 0")

    def check_unchanged(self, holder: Json, old: Json, path: str, *names: str) -> None:
        for name in names:
            if holder.get(name) != old.get(name):
                self.invalid(f"{path}.{name}".lstrip("."), holder.get(name), "field is immutable")


def listed(messages: Iterable[str]) -> str:
    """One message bare, several in brackets."""
    distinct = list(dict.fromkeys(messages))
    return distinct[0] if len(distinct) == 1 else f"[{', '.join(distinct)}]"


def invalid(document: Json, causes: Sequence[Cause]) -> ApiError:
    kind = group_kind(document["apiVersion"], document["kind"])
    details = listed(f"{cause.field}: {cause.message}" for cause in causes)
    name = document["metadata"].get("name", "")
    return ApiError(422, "Invalid", f"{kind} {shown(name)} is invalid: {details}", causes, about=ObjectName(kind, name))


def forbidden(resource: str, name: str, why: str, field: str = "") -> ApiError:
    """The real Status has no causes. Ours names `field`, so that a manifest's line can be shown."""
    causes = [Cause("FieldValueForbidden", why, field)] if field else []
    message = f"{resource} {shown(name)} is forbidden: {why}"
    return ApiError(403, "Forbidden", message, causes, about=ObjectName(resource, name))


def bad_request(message: str, causes: Sequence[Cause] = ()) -> ApiError:
    return ApiError(400, "BadRequest", message, causes)
