"""Validates ConfigMaps and Secrets. No message shows a value."""

from podplan.admission.refusals import FieldErrors
from podplan.model import names
from podplan.model.documents import Json

_DATA_FIELDS = ("data", "binaryData")


def check_config_data(document: Json, old: Json | None, errors: FieldErrors) -> None:
    if old:
        errors.check_unchanged(document, old, "", "type")
    if old and old.get("immutable"):
        for field in ("immutable", *_DATA_FIELDS):
            if document.get(field) != old.get(field):
                errors.forbidden(field, "field is immutable when `immutable` is set")
    for field in _DATA_FIELDS:
        for key in document.get(field, ()):
            errors.invalid(f"{field}[{key}]", key, *names.config_key(key))
