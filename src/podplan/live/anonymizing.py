"""Renames what is a cluster's own, word by word.

A word gets the same stand-in wherever it is, so whatever was equal still is, and whatever was built from other names
(`data-db-0`, `web-5d9c`, `app:latest`) still is. That keeps every verdict without knowing what refers to what.
"""

import ipaddress
import random
import re
import string
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from podplan.intake.redaction import rewritten_note
from podplan.model import schema
from podplan.model.base import LAST_APPLIED
from podplan.model.documents import Json

_PUBLIC_DOMAINS = (
    "kubernetes.io", "k8s.io", "podplan.dev", "helm.sh", "karpenter.sh", "karpenter.k8s.aws", "eks.amazonaws.com",
    "eksctl.io", "csi.aws.com", "cloud.google.com", "gke.io", "kubernetes.azure.com", "csi.azure.com",
    "karpenter.azure.com", "csi.openstack.org", "nvidia.com", "amd.com", "argoproj.io", "istio.io", "linkerd.io",
)  # fmt: skip
_PIECE = re.compile(
    # Users choose the rest of a node's role, and the start of a storage class's quota.
    r"(?P<public>(?<![\w.-])(?!node-role\.|node-restriction\.|[\w.-]*\.storageclass\.storage\.)"
    rf"(?:[a-z0-9-]+\.)*(?:{'|'.join(map(re.escape, _PUBLIC_DOMAINS))})/[\w.-]+"
    r"|\d{4}-\d\d-\d\dT[\d:.]+Z)"
    r"|(?P<address>(?<=ip-)\d{1,3}(?:-\d{1,3}){3}\b|\b\d{1,3}(?:\.\d{1,3}){3}\b)"
    r"|[^\W_]+"
)
_TELLS_NOTHING = re.compile(r".{1,2}|\d{1,6}(?:[a-zA-Z]|[KMGTPE]i)?|v\d(?:(?:alpha|beta)\d)?")

_LABEL_MAPS = frozenset(
    {"labels", "annotations", "matchLabels", "nodeSelector", "selector", "disruptedPods", "parameters", "options",
     "volumeAttributes", "attachmentMetadata"}
)  # fmt: skip
_QUANTITY_MAPS = frozenset(
    {"requests", "limits", "capacity", "allocatable", "allocatedResources", "hard", "used", "overhead", "podFixed",
     "min", "max", "default", "defaultRequest", "maxLimitRequestRatio", "resources"}
)  # fmt: skip
_VERBATIM = frozenset(
    {"capacity", "maximumVolumeSize", "sizeLimit", "divisor", "averageValue", "kubeletVersion", "schedule", "timeZone",
     "resourceVersion", "$patch"}
)  # fmt: skip
_ENUMERATED = re.compile(
    r"type|status|reason|phase|operator|effect|action|protocol|scheme|medium|scopes|scopeName|qosClass|scaleDown"
    r"|sessionAffinity|ipFamilies|mountPropagation|procMount|when[A-Z]\w+|\w+(?:Policy|Modes?)"
)
_ORDERED_ANNOTATION = "controller.kubernetes.io/pod-deletion-cost"


def _common_words() -> set[str]:
    own = Path(__file__).with_name("common_words.txt").read_text(encoding="utf-8").splitlines()
    built_in = (f"{resource.kind} {resource.qualified}" for resource in schema.resources())
    return {word for line in (*own, *built_in) if line[:1] != "#" for word in re.findall(r"[^\W_]+", line)}


def _comparisons(value: object) -> Iterator[Json]:
    if isinstance(value, dict) and value.get("operator") in ("Gt", "Lt"):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _comparisons(item)


def ordered_numbers(documents: Iterable[Json]) -> set[str]:
    """The numbers whose size decides something, however long they are."""
    keys = set()
    numbers: set[str] = set()
    labelled: set[tuple[str, str]] = set()
    for document in documents:
        for comparison in _comparisons(document.get("spec")):
            keys.add(comparison.get("key"))
            numbers.update(comparison.get("values") or [comparison.get("value", "")])
        metadata = document["metadata"]
        numbers.add((metadata.get("annotations") or {}).get(_ORDERED_ANNOTATION, ""))
        if document["kind"] == "Node":
            labelled.update((metadata.get("labels") or {}).items())
    numbers |= {value for key, value in labelled if key in keys}
    return {digits for number in numbers if (digits := str(number).lstrip("+-")).isdecimal()}


class Anonymizer:
    """Stand-ins are drawn at random and never written down, so no guess at a name can be checked."""

    def __init__(self, kept: Iterable[str] = ()) -> None:
        self._words = {word: word for word in (*_common_words(), *kept)}
        self._taken = set(self._words)
        self._addresses: dict[str, int] = {}
        self._random = random.Random()
        self.text = lru_cache(maxsize=2**16)(self._text)

    def document(self, document: Json) -> Json:
        renamed: Json = self._walk(document, "")
        return renamed

    def _walk(self, value: Any, field: str) -> Any:
        if isinstance(value, str):
            verbatim = field in _VERBATIM or (value.isalpha() and _ENUMERATED.fullmatch(field))
            return value if verbatim else self.text(value)
        if isinstance(value, list):
            return [self._walk(item, field) for item in value]
        if not isinstance(value, dict):
            return value
        if not any(isinstance(item, dict | list) for item in value.values()):
            if field in _QUANTITY_MAPS:
                return {self.text(key): size for key, size in value.items()}
            if field in _LABEL_MAPS:
                return {self.text(key): self._label(key, item) for key, item in value.items()}
        return {key: self._walk(item, key) for key, item in value.items()}

    def _label(self, key: str, value: Any) -> Any:
        return rewritten_note(value, self.document) if key == LAST_APPLIED else self._walk(value, "")

    def _text(self, text: str) -> str:
        if text.count(":") > 1 and text != "::" and _is_ipv6(text.partition("/")[0]):
            return str(ipaddress.IPv6Address("fd00::") + self._number_of(text))
        return _PIECE.sub(self._piece, text)

    def _number_of(self, address: str) -> int:
        return self._addresses.setdefault(address, len(self._addresses) + 1)

    def _piece(self, found: re.Match[str]) -> str:
        piece = found[0]
        if found["public"] or piece == "0.0.0.0" or _TELLS_NOTHING.fullmatch(piece):
            return piece
        if found["address"]:
            address = str(ipaddress.IPv4Address("10.0.0.0") + self._number_of(piece.replace("-", ".")))
            return address.replace(".", "-") if "-" in piece else address
        if piece not in self._words:
            self._words[piece] = self._stand_in(piece)
        return self._words[piece]

    def _stand_in(self, word: str) -> str:
        """As long as the word, since names have limits, unless words of that length run short."""
        alphabet, tries = "123456789" if word.isdecimal() else string.ascii_lowercase, 0
        while (drawn := "".join(self._random.choices(alphabet, k=len(word) + tries // 50))) in self._taken:
            tries += 1
        self._taken.add(drawn)
        return drawn


def _is_ipv6(text: str) -> bool:
    try:
        ipaddress.IPv6Address(text)
    except ValueError:
        return False
    return True
