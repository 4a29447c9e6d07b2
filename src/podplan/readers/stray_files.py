"""Passes over the files of a folder that hold no Kubernetes objects, such as a linter's settings.

A file that may be a broken manifest is kept, so that reading it fails: no workload is dropped unseen.
"""

import re
from collections.abc import Iterable
from typing import Any

from podplan.model import schema
from podplan.model.documents import Origin
from podplan.model.errors import InputError
from podplan.model.limits import MIB
from podplan.model.warnings import Warnings
from podplan.readers import objects
from podplan.readers.sources import InputFile
from podplan.readers.terminal_output import strip_terminal_output

_MOST_NAMED = 10
_BODY_FIELDS = {"metadata", "spec", "items"}
_KINDS_WITHOUT_METADATA = ("KubeSchedulerConfiguration", "List", "Status", "Table")

_YAML_KIND = re.compile(rb"(?m)^(?:apiVersion|kind):")
_YAML_BODY = re.compile(rb"(?m)^(?:metadata|items):")
_SOPS = re.compile(rb"(?m)^sops:")
_SIGN_OF_A_MANIFEST = re.compile(rb"""(?im)\b(?:apiVersion|kind|metadata|containers)["']?\s*:|^\s*\{\{|\x00""")
_SETTING = re.compile(rb"""(?m)^[\s{]*["']?[\w$.-]+["']?:\s""")


def without_stray_files(files: Iterable[InputFile], warnings: Warnings) -> list[InputFile]:
    """Return the files to read, and warn of the others. Raises InputError if none is left."""
    kept, stray = [], []
    for file in files:
        if not (file.is_from_folder and _is_stray(file)):
            kept.append(file)
        elif file.name.endswith("-errors.json"):
            warnings.add("the support bundle lacks objects that it could not collect", file.name)
        else:
            stray.append(file.name)
    if stray and not kept:
        raise InputError("neither this file nor any beside it holds a Kubernetes object", Origin(stray[0]))
    if stray:
        names = ", ".join(stray[:_MOST_NAMED])
        if len(stray) > _MOST_NAMED:
            names += f" and {len(stray) - _MOST_NAMED} more"
        warnings.add("skipped files that hold no Kubernetes object, or only encrypted data", names)
    return kept


def _is_stray(file: InputFile) -> bool:
    """Return True only if the file is clearly not a manifest, not even a broken one."""
    head = file.data[:MIB]
    if _YAML_KIND.search(head) and _YAML_BODY.search(head) and not _SOPS.search(head):
        return False  # the usual manifest, which need not be parsed twice
    if len(file.data) > MIB and b'"metadata"' in head:
        return False
    stripped = strip_terminal_output(file, Warnings())
    try:
        values = [value for value, _ in objects.top_level_values(stripped, Warnings())]
    except InputError:  # such as JSON with comments
        return bool(_SETTING.search(head)) and not _SIGN_OF_A_MANIFEST.search(head)
    # Bare text may be what a failed command left in the place of its output.
    return bool(values) and not any(isinstance(value, str) or _may_be_object(value) for value in values)


def _may_be_object(value: Any) -> bool:
    """Return True for an object, and for what is left of one that has a field missing or misspelt."""
    if isinstance(value, list):
        return any(map(_may_be_object, value))
    if not isinstance(value, dict):
        return False
    if "sops" in value and not value.keys().isdisjoint({"data", "stringData"}) and "spec" not in value:
        return False  # a Secret or a ConfigMap that SOPS encrypted
    fields = {str(key).lower().replace("_", "").strip() for key in value}
    if "spec" in fields or "containers" in fields or _may_be_object(value.get("items")):
        return True
    if fields & {"apiversion", "kind"} and fields & _BODY_FIELDS:
        return True
    kind = str(value.get("kind"))
    return kind in _KINDS_WITHOUT_METADATA or schema.resource_for(str(value.get("apiVersion")), kind) is not None
