"""Finds the YAML and JSON files of a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from podplan.model.documents import Origin
from podplan.model.errors import InputError
from podplan.model.warnings import Warnings
from podplan.readers.quoting import printable, shell_path

_SUFFIXES = (".yaml", ".yml", ".json", ".yaml.gz", ".yml.gz", ".json.gz")
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_BUNDLE_FOLDERS = (
    "cluster-resources",  # troubleshoot.sh
    "cluster-scoped-resources",  # must-gather
    "*/cluster-scoped-resources",  # must-gather, in its folder for each image
)


def files_in(folder: Path, recursive: bool, warnings: Warnings) -> list[str]:
    """Return a folder's files in name order, as kubectl reads them. Warn of subfolders that are left out."""
    files = list(_walk(folder, recursive))
    left_out = [] if recursive else [entry for entry in sorted(folder.iterdir()) if _has_files(entry)]
    if not files:
        hint = "; -R reads its subfolders too" if left_out else ""
        raise InputError(f"this folder has no .yaml, .yml or .json file{hint}", Origin(printable(str(folder))))
    for entry in left_out:
        warnings.add("subfolders are left out; -R reads them too", printable(str(entry)))
    return files


def is_nested_dump(folder: Path) -> bool:
    """Return True if a folder is one dump with subfolders: a support bundle, or `kubectl cluster-info dump`'s."""

    def has_list(kind: str) -> bool:
        return any(path.name.endswith(_SUFFIXES) for path in folder.glob(f"{kind}.*"))

    if has_list("nodes"):
        # A subfolder with nodes of its own is another dump.
        return (has_list("*/pods") or (folder / "pods").is_dir()) and not has_list("*/nodes")
    return any(any(folder.glob(pattern)) for pattern in _BUNDLE_FOLDERS)


def _has_files(entry: Path) -> bool:
    """Return True for a subfolder, neither hidden nor a link, with a YAML or JSON file at any depth."""
    if entry.name.startswith(".") or entry.is_symlink():
        return False
    return any(name.lower().endswith(_SUFFIXES) for _, _, names in os.walk(entry) for name in names)


def _walk(folder: Path, recursive: bool) -> Iterator[str]:
    """Yield a folder's YAML and JSON files in name order, as kubectl reads them."""
    entries = sorted(folder.iterdir(), key=lambda entry: entry.name)
    _refuse_unrendered(str(folder), {entry.name for entry in entries})
    for entry in entries:
        if entry.name.startswith("._"):  # macOS writes one beside each file of an archive
            continue
        if not entry.is_dir():
            if entry.name.lower().endswith(_SUFFIXES):
                yield str(entry)
        elif recursive and not entry.is_symlink():
            yield from _walk(entry, recursive)


def _refuse_unrendered(folder: str, names: set[str]) -> None:
    """Raise InputError if the names in a folder show that it is a Helm chart or a kustomization."""
    if "Chart.yaml" in names:
        what, command = "a Helm chart", "helm template"
    elif not names.isdisjoint(_KUSTOMIZATIONS):
        what, command = "a kustomization", "kubectl kustomize"
    else:
        return
    cause = f"this folder is {what}; render it first: {command} {shell_path(printable(folder))} | podplan place -f -"
    raise InputError(cause, Origin(printable(folder)))
