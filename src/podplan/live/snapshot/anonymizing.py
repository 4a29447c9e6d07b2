"""`--anonymize`: replaces the words and addresses that a cluster's users chose.

A word gets the same replacement wherever it is. Names that were equal therefore stay equal, and names that were built
from others (`data-db-0`, `web-5d9c`, `app:latest`) still are. That keeps every scheduling decision, without knowing
which field refers to which.
"""

import ipaddress
import json
import random
import re
import string
import textwrap
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from podplan.model import aws, kinds, schema
from podplan.model.base import LAST_APPLIED
from podplan.model.documents import DIGEST, Json
from podplan.model.pods import DELETION_COST
from podplan.readers.autoscaler_flags import Flags
from podplan.readers.redaction import rewrite_last_applied

_PUBLIC_DOMAINS = (
    "kubernetes.io", "k8s.io", "podplan.dev", "helm.sh", "karpenter.sh", "karpenter.k8s.aws", "eks.amazonaws.com",
    "eksctl.io", "csi.aws.com", "cloud.google.com", "gke.io", "kubernetes.azure.com", "csi.azure.com",
    "karpenter.azure.com", "karpenter.kwok.sh", "topology.k8s.aws", "vpc.amazonaws.com",
    "csi.openstack.org", "nvidia.com", "amd.com", "argoproj.io", "istio.io", "linkerd.io",
    "kueue.x-k8s.io", "scheduling.x-k8s.io", "volcano.sh", "k8s.amazonaws.com", "aws.amazon.com", "cilium.io",
    "cnpg.io", "strimzi.io", "ray.io", "k8s.elastic.co", "prometheus.io", "coreos.com", "jobset.x-k8s.io",
    "leaderworkerset.x-k8s.io",
)  # fmt: skip
_WORD = re.compile(
    # Users choose the rest of a node's role or a container's annotation, and a storage or device class's name.
    r"(?P<public>(?<![\w.-])(?!node-role\.|node-restriction\.|container\.|[\w.-]*(?:storageclass\.storage|deviceclass)\.)"
    rf"(?:[a-z0-9-]+\.)*(?:{'|'.join(map(re.escape, _PUBLIC_DOMAINS))})/[\w.-]+"
    rf"|\d{{4}}-\d\d-\d\dT[\d:.]+Z|{DIGEST.pattern})"
    r"|[^\W_]+"
)
_UNREVEALING_WORD = re.compile(r".{1,2}|\d{1,6}(?:[a-zA-Z]|[KMGTPE]i)?|(?:\d{1,4}[hms]){2,3}|v\d(?:(?:alpha|beta)\d)?")

_OCTET = r"(?:25[0-5]|2[0-4]\d|[01]?\d?\d)"
_GROUP = r"[0-9a-fA-F]{1,4}"
_ADDRESS = re.compile(
    # IPv6 has colons or, in a DNS name, dashes. With dashes it is told from other names by its routable prefix.
    rf"(?P<ipv6>(?<![^\W_])(?:{_GROUP}(?=:)|[23fF][0-9a-fA-F]{{3}})"
    rf"(?:(?:[:_-]{_GROUP}){{7}}|(?:[:_-]{_GROUP}){{0,6}}[:_-]{{2}}(?:{_GROUP}(?:[:_-]{_GROUP}){{0,5}})?)(?![^\W_]))"
    # The 2 of AWS's `ec2-203-0-113-77` is not an octet.
    rf"|(?<!\d)(?!(?<=ec)2-){_OCTET}(?P<separator>[._-]){_OCTET}(?P=separator){_OCTET}(?P=separator){_OCTET}(?!\d)"
)
_THREE_FINAL_NUMBERS = re.compile(r"\d+-\d+-\d+$")

_LABEL_MAPS = frozenset(
    {"labels", "annotations", "matchLabels", "nodeSelector", "selector", "disruptedPods", "parameters", "options",
     "volumeAttributes", "attachmentMetadata", "nodeLabels", "minTaskMember"}
)  # fmt: skip
_QUANTITY_MAPS = frozenset(
    {"requests", "limits", "capacity", "allocatable", "allocatedResources", "hard", "used", "overhead", "podFixed",
     "min", "max", "default", "defaultRequest", "maxLimitRequestRatio", "minResources", "resources",
     "thresholds", "targetThresholds"}
)  # fmt: skip
_VERBATIM = frozenset(
    {"capacity", "maximumVolumeSize", "sizeLimit", "divisor", "averageValue", "kubeletVersion", "schedule", "timeZone",
     "resourceVersion", "version", "nominalQuota", "total",
     "declaredFeatures", "$patch"}
)  # fmt: skip
_ENUMERATED = re.compile(
    r"type|status|reason|phase|operator|effect|action|protocol|scheme|medium|scopes|scopeName|qosClass|scaleDown"
    r"|queueingStrategy|withinClusterQueue"
    r"|sessionAffinity|ipFamilies|mountPropagation|procMount|when[A-Z]\w+|\w+(?:Policy|Modes?)"
)

# In a device selector: a quantity or a version, an attribute's domain, or any other string.
_LITERAL = re.compile(
    r"""(?P<before>(?P<typed>(?:quantity|semver)\(\s*)|(?:attributes|capacity)\[\??\s*)?(?P<quote>["'])(?P<text>.*?)(?P=quote)"""
)
_LOOKS_INSIDE_STRINGS = re.compile(
    r"\.(?:startsWith|endsWith|contains|matches|split|substring|\w+Ascii|\w*[iI]ndexOf)\("
)


def _common_words() -> set[str]:
    own = Path(__file__).with_name("common_words.txt").read_text(encoding="utf-8").splitlines()
    built_in = (f"{resource.kind} {resource.qualified}" for resource in schema.resources())
    optional = (kind.group_kind for kind in kinds.OPTIONAL)
    instance_types = (name for family in aws.COMMON_FAMILIES for name in aws.names_in(family))
    return {
        word
        for line in (*own, *built_in, *optional, *instance_types, *Flags.__struct_fields__)
        if line[:1] != "#"
        for word in re.findall(r"[^\W_]+", line)
    }


def _comparisons(value: object) -> Iterator[Json]:
    """Yield each `Gt` or `Lt` requirement within a value."""
    if isinstance(value, dict) and value.get("operator") in ("Gt", "Lt", "Gte", "Lte"):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _comparisons(item)


def _ordered_numbers(document: Json) -> Iterator[str]:
    """Yield the numbers in an object whose size decides something, however long they are."""
    yield (document["metadata"].get("annotations") or {}).get(DELETION_COST, "")
    for comparison in _comparisons(document.get("spec")):
        yield from comparison.get("values") or [comparison.get("value", "")]


def _values_under(value: object, field: str) -> Iterator[Any]:
    """Yield the value of each field of this name, at any depth."""
    if isinstance(value, dict) and field in value:
        yield value[field]
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values_under(item, field)


def _words_read_in_part(documents: list[Json]) -> Iterator[str]:
    """Yield the words of each device selector that looks inside strings, and of the attributes that it names."""
    expressions = set(filter(_LOOKS_INSIDE_STRINGS.search, _values_under(documents, "expression")))
    names = {name for expression in expressions for name in re.findall(r"\w+", expression)}
    texts = [found["text"] for each in expressions for found in _LITERAL.finditer(each) if not found["before"]]
    for attributes in _values_under(documents, "attributes"):
        texts += [each.get("string", "") for name, each in attributes.items() if name.rpartition("/")[2] in names]
    return (word for text in texts for word in re.findall(r"[^\W_]+", text))


class Anonymizer:
    """Renames one cluster. Replacements are random and never saved, so no guess at a name can be checked."""

    def __init__(self, kept_words: Iterable[str] = (), ordinal_prefixes: Iterable[str] = ()) -> None:
        """`ordinal_prefixes` are the ends of names, such as `3-6-1`, that only look like addresses with an ordinal."""
        self._words = {word: word for word in (*_common_words(), *kept_words)}
        self._taken = set(self._words)
        self._ordinal_prefixes = set(ordinal_prefixes)
        self._addresses: dict[str, int] = {}
        self._random = random.Random()
        self.text = lru_cache(maxsize=2**16)(self._text)

    @classmethod
    def for_cluster(cls, documents: Iterable[Json]) -> "Anonymizer":
        """Make one that keeps the numbers and words on which these objects' placement depends."""
        numbers: set[str] = set()
        compared_labels: set[str | None] = set()
        ordinal_prefixes: set[str] = set()
        node_labels: set[tuple[str, str]] = set()
        about_devices = []
        for document in documents:
            if document["apiVersion"].startswith("resource.k8s.io/"):
                about_devices.append(document)
            numbers.update(map(str, _ordered_numbers(document)))
            compared_labels.update(comparison.get("key") for comparison in _comparisons(document.get("spec")))
            metadata = document["metadata"]
            if document["kind"] == "Node":
                node_labels.update((metadata.get("labels") or {}).items())
                taints = (document.get("spec") or {}).get("taints") or ()
                node_labels.update((taint.get("key", ""), taint.get("value", "")) for taint in taints)
            for owner in metadata.get("ownerReferences") or ():
                if owner.get("kind") == "StatefulSet":
                    ordinal_prefixes.update(_THREE_FINAL_NUMBERS.findall(owner.get("name", "")))
        numbers.update(value for key, value in node_labels if key in compared_labels)
        unsigned = (number.lstrip("+-") for number in numbers)
        return cls([*filter(str.isdecimal, unsigned), *_words_read_in_part(about_devices)], ordinal_prefixes)

    def document(self, document: Json) -> Json:
        """Return a renamed copy of an object that has been redacted."""
        renamed: Json = self._walk(document, "")
        if document.get("kind") == "ConfigMap":
            for key, text in document["data"].items():
                if '"kind":"DeschedulerPolicy"' in text:  # its own keys and its numbers stay
                    del renamed["data"][key]
                    renamed["data"][self.text(key)] = json.dumps(self._walk(json.loads(text), ""))
        return renamed

    def _walk(self, value: Any, field: str) -> Any:
        if isinstance(value, str):
            if field == "expression":
                return _LITERAL.sub(self._literal, value)
            if field in ("matchAttribute", "distinctAttribute"):
                return self._attribute_name(value)
            verbatim = field in _VERBATIM or (value.isalpha() and _ENUMERATED.fullmatch(field))
            return value if verbatim or DIGEST.fullmatch(value) else self.text(value)
        if isinstance(value, list):
            # A list under the name of a map of quantities, such as a queue's `resources`, holds structs.
            return [self._walk(item, "" if field in _QUANTITY_MAPS else field) for item in value]
        if not isinstance(value, dict):
            return value
        if not any(isinstance(item, dict | list) for item in value.values()):
            if field in _QUANTITY_MAPS:
                return {self.text(key): size for key, size in value.items()}
            if field in _LABEL_MAPS:
                return {self.text(key): self._label_value(key, item) for key, item in value.items()}
        elif field == "attributes":
            return {self._attribute_name(key): self._walk(item, "") for key, item in value.items()}
        elif field in ("capacity", "counters") and "requests" not in value:  # a device's, which hold only quantities
            return {self._attribute_name(key): item for key, item in value.items()}
        return {key: self._walk(item, key) for key, item in value.items()}

    def _attribute_name(self, name: str) -> str:
        """Rename the domain of a device's attribute. The rest is the driver's word, which selectors use as a field."""
        domain, slash, identifier = name.rpartition("/")
        return self.text(domain) + slash + identifier

    def _literal(self, found: re.Match[str]) -> str:
        if found["typed"] or found.string[: found.start()].endswith("]["):
            return found[0]
        return f"{found['before'] or ''}{found['quote']}{self.text(found['text'])}{found['quote']}"

    def _label_value(self, key: str, value: Any) -> Any:
        return rewrite_last_applied(value, self.document) if key == LAST_APPLIED else self._walk(value, "")

    def _text(self, text: str) -> str:
        return _WORD.sub(self._word, _ADDRESS.sub(self._address, text))

    def _address(self, found: re.Match[str]) -> str:
        """Renumber an address into a private range, spelt with the separator that it had."""
        address = found[0]
        if address == "0.0.0.0" or address.rpartition("-")[0] in self._ordinal_prefixes:
            return address
        number = self._addresses.setdefault(re.sub("[:._-]", ".", address), len(self._addresses) + 1)
        if found["ipv6"]:
            separator = ":" if ":" in address else "-"
            return separator.join(["fd00", "", *textwrap.wrap(str(number), 4)])
        return str(ipaddress.IPv4Address("10.0.0.0") + number).replace(".", found["separator"])

    def _word(self, found: re.Match[str]) -> str:
        word = found[0]
        if found["public"] or _UNREVEALING_WORD.fullmatch(word):
            return word
        if word not in self._words:
            self._words[word] = self._new_replacement(word)
        return self._words[word]

    def _new_replacement(self, word: str) -> str:
        """Draw an unused word of the same length, since names have limits, or a longer one if those run short."""
        alphabet = "123456789" if word.isdecimal() else string.ascii_lowercase
        tries = 0
        while True:
            drawn = "".join(self._random.choices(alphabet, k=len(word) + tries // 50))
            if drawn not in self._taken:
                self._taken.add(drawn)
                return drawn
            tries += 1
