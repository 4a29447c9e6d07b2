"""Validates ConfigMaps and Secrets. No message shows a value."""

import re

from podplan.admission.refusals import FieldErrors
from podplan.model import names
from podplan.model.documents import Json

_KEY = "[-._a-zA-Z0-9]+"
_KEY_RULE = "a valid config key must consist of alphanumeric characters, '-', '_' or '.'"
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
            if not re.fullmatch(_KEY, key):
                message = names.regex_error(_KEY_RULE, _KEY, "key.name", "KEY_NAME", "key-name")
                errors.invalid(f"{field}[{key}]", key, message)
