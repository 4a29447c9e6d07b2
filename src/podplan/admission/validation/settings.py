"""ConfigMaps and Secrets. No message shows a value."""

import re

from podplan.admission.refusals import Faults
from podplan.model import names
from podplan.model.documents import Json

_KEY = "[-._a-zA-Z0-9]+"
_KEY_RULE = "a valid config key must consist of alphanumeric characters, '-', '_' or '.'"
_MAPS = ("data", "binaryData")


def check_settings(document: Json, old: Json | None, faults: Faults) -> None:
    if old:
        faults.check_unchanged(document, old, "", "type")
    for field in ("immutable", *_MAPS) if old and old.get("immutable") else ():
        if old and document.get(field) != old.get(field):
            faults.forbidden(field, "field is immutable when `immutable` is set")
    for field in _MAPS:
        for key in document.get(field, ()):
            if not re.fullmatch(_KEY, key):
                complaint = names.pattern_complaint(_KEY_RULE, _KEY, "key.name", "KEY_NAME", "key-name")
                faults.invalid(f"{field}[{key}]", key, complaint)
