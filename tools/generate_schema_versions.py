"""Write src/podplan/model/schema_versions.json: `python -m tools.generate_schema_versions CLONE`.

CLONE is a git clone of kubernetes/api. Its Go types say in which versions each resource and field exists, and behind
which feature gates. schema.json has one version's stable API; this adds how the other versions differ from it.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from podplan.model import feature_gates

MODEL = Path(__file__).parent.parent / "src/podplan/model"
CREDIT = "Facts from kubernetes/api, by the Kubernetes Authors (Apache-2.0). See tools/generate_schema_versions.py."
REVISIONS = {
    31: "v0.31.14", 32: "v0.32.13", 33: "v0.33.13", 34: "v0.34.3", 35: "v0.35.7", 36: "v0.36.3",
    37: "10b39a39bcee995dfe7cd5e8e7b922be5e46f1e2",  # master on 2026-07-24, between 1.37's beta and its release
}  # fmt: skip
# kube-apiserver registers these only behind a gate. Its storage providers say so, and the types do not.
GATE_BY_KIND = {
    "ClusterTrustBundle": "ClusterTrustBundle",
    "CompositePodGroup": "CompositePodGroup",
    "DeviceClass": "DynamicResourceAllocation",
    "DeviceTaintRule": "DRADeviceTaints",
    "Eviction": "EvictionRequestAPI",
    "EvictionRequest": "EvictionRequestAPI",
    "IPAddress": "MultiCIDRServiceAllocator",
    "LeaseCandidate": "CoordinatedLeaderElection",
    "MutatingAdmissionPolicy": "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding": "MutatingAdmissionPolicy",
    "PodCertificateRequest": "PodCertificateRequest",
    "PodGroup": "GenericWorkload",
    "PodSchedulingContext": "DRAControlPlaneController",
    "ResourceClaim": "DynamicResourceAllocation",
    "ResourceClaimTemplate": "DynamicResourceAllocation",
    "ResourcePoolStatusRequest": "DRAResourcePoolStatus",
    "ResourceSlice": "DynamicResourceAllocation",
    "ServiceCIDR": "MultiCIDRServiceAllocator",
    "StorageVersion": "StorageVersionAPI",
    "StorageVersionMigration": "StorageVersionMigrator",
    "VolumeAttributesClass": "VolumeAttributesClass",
    "Workload": "GenericWorkload",
}
PRIMITIVES = {
    "string": "string", "bool": "boolean", "int32": "int32", "int64": "int64", "int": "int64", "float64": "double",
    "[]byte": "byte", "k8s.io/apimachinery/pkg/types.UID": "string", "k8s.io/apimachinery/pkg/types.NodeName": "string",
    "k8s.io/apimachinery/pkg/apis/meta/v1.StatusReason": "string",
    "k8s.io/apimachinery/pkg/apis/meta/v1.GroupResource": "map[string]string",
}  # fmt: skip
ZEROS = {"string": "", "boolean": False, "int32": 0, "int64": 0, "double": 0}
VERBS = ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"]
COMMENT = r"((?:^[ \t]*//.*\n)*)"
Json = dict[str, Any]


class Package(NamedTuple):
    """The source of one API group's version."""

    path: str
    source: str

    def go_name(self, written: str) -> str:
        """Return a type's name with the full path of its package."""
        alias, dot, name = written.rpartition(".")
        if not dot:
            return written if written in PRIMITIVES else f"k8s.io/api/{self.path}.{written}"
        imported = re.search(rf'^\t(?:{alias} "(.*)"|"(.*/{alias})")$', self.source, re.MULTILINE)
        return f"{imported[1] or imported[2]}.{name}"


def openapi_name(go_name: str) -> str:
    return go_name.replace("k8s.io/", "io.k8s.").replace("/", ".")


def marker(comment: str, name: str) -> list[str]:
    return [value for values in re.findall(rf"\+{name}=(\S+)", comment) for value in values.split(",")]


class Release:
    """The types and resources of one revision."""

    def __init__(self, clone: str, minor: int) -> None:
        def git(*words: str) -> str:
            return subprocess.run(["git", "-C", clone, *words], capture_output=True, text=True, check=True).stdout

        self.minor, self.packages = minor, {}
        wanted = re.compile(r"(\w+/v\w+)/(types(?!_swagger|_test)\w*|register|zz_generated\.prerelease-lifecycle)\.go")
        for file in git("ls-tree", "-r", "--name-only", REVISIONS[minor]).split():
            if found := wanted.fullmatch(file):
                earlier = self.packages[found[1]].source if found[1] in self.packages else ""
                self.packages[found[1]] = Package(found[1], earlier + git("show", f"{REVISIONS[minor]}:{file}"))
        self.structs, self.aliases = {}, {}
        for package in self.packages.values():
            for name, body in re.findall(
                r"^type (\w+) struct ?\{(\}|.*?^\})", package.source, re.MULTILINE | re.DOTALL
            ):
                self.structs[package.go_name(name)] = package, body
            for name, target in re.findall(
                r"^type (\w+) (?:= )?(?!struct|interface)(\S+)", package.source, re.MULTILINE
            ):
                self.aliases[package.go_name(name)] = package, target

    def type_of(self, package: Package, written: str) -> str:
        written = written.removeprefix("*")
        if written in PRIMITIVES:
            return PRIMITIVES[written]
        if container := re.fullmatch(r"(\[\]|map\[.*?\])(.*)", written):
            return ("[]" if container[1] == "[]" else "map[string]") + self.type_of(package, container[2])
        name = package.go_name(written)
        if name in self.aliases:
            return self.type_of(*self.aliases[name])
        return PRIMITIVES.get(name) or openapi_name(name)

    def enum_of(self, package: Package, written: str) -> list[str]:
        name = package.go_name(written.removeprefix("*")) if re.fullmatch(r"\*?[\w.]+", written) else ""
        if name not in self.aliases:
            return []
        source, short = self.aliases[name][0].source, name.rpartition(".")[2]
        if not re.search(rf"\+(k8s:)?enum\n(//.*\n)*type {short} ", source):
            return []
        return sorted(set(re.findall(rf'^\t\w+ +{short} += "(.*?)"', source, re.MULTILINE)))

    def fields_of(self, go_name: str) -> Json:
        if go_name in self.aliases:
            package, target = self.aliases[go_name]
            return self.fields_of(package.go_name(target))
        package, body = self.structs[go_name]
        fields: Json = {}
        for comment, written, tags in re.findall(COMMENT + r"^\t(?:\w+ +)?([^/\s]+) +`(.*)`", body, re.MULTILINE):
            name, *options = re.search(r'json:"(.*?)"', tags)[1].split(",")
            if written.endswith(".TypeMeta"):
                fields |= {key: {"type": "string", "omitZero": True} for key in ("apiVersion", "kind")}
            elif not name:
                fields |= self.fields_of(package.go_name(written))
            else:
                fields[name] = self.field_of(package, written, comment, tags, omitted="omitempty" in options)
        return fields

    def field_of(self, package: Package, written: str, comment: str, tags: str, *, omitted: bool) -> Json:
        field: Json = {"type": self.type_of(package, written)}
        is_value = not written.startswith("*")
        if is_value and field["type"] in ZEROS:
            field |= {"omitZero": True} if omitted else {"default": ZEROS[field["type"]]}
        elif is_value and field["type"].startswith(("io.k8s.api.", "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta")):
            field["default"] = {}
        optional = {
            "required": "+required" in comment or not (omitted or "+optional" in comment),
            "enum": self.enum_of(package, written),
            "listType": "".join(marker(comment, "listType")),
            "listMapKeys": marker(comment, "listMapKey"),
            "mergeKey": "".join(re.findall(r'patchMergeKey:"(.*?)"', tags)),
            "patchStrategy": "".join(re.findall(r'patchStrategy:"(.*?)"', tags)),
            "gates": marker(comment, "featureGate"),
        }
        return field | {key: value for key, value in optional.items() if value}

    def resources(self) -> Iterator[Json]:
        """Yield the resources that this release can serve."""
        for package in self.packages.values():
            group, version = re.search(r'GroupName = "(.*)"', package.source)[1], package.path.partition("/")[2]
            declarations = r"(\+genclient\n(?:(?://.*)?\n)*)type (\w+) struct"
            for comment, kind in re.findall(declarations, package.source):
                removed = re.search(rf"\*{kind}\) APILifecycleRemoved.*\n\treturn 1, (\d+)", package.source)
                is_served = int(removed[1]) > self.minor if removed else version == "v1" or kind in GATE_BY_KIND
                if not is_served:
                    continue
                plural = re.sub(r"y$", "ie", kind.lower()) + ("es" if kind.endswith("s") else "s")
                has_status = "status" in self.fields_of(package.go_name(kind))
                status = {"name": "status", "kind": kind, "verbs": ["get", "patch", "update"]}
                yield {
                    "group": group, "version": version, "kind": kind, "plural": plural, "singular": kind.lower(),
                    "namespaced": "nonNamespaced" not in comment, "verbs": VERBS,
                    "subresources": [status] if has_status else [], "type": openapi_name(package.go_name(kind)),
                }  # fmt: skip


def span(minors: list[int], within: list[int]) -> Json:
    """Return `since` and `until`, for something that is in `minors` and whose parent is in `within`."""
    since = {"since": minors[0]} if minors[0] > within[0] else {}
    return since | ({"until": minors[-1] + 1} if minors[-1] < within[-1] else {})


def can_be_off(gate: str) -> bool:
    specs = [feature_gates.spec_of(gate, (minor, 0)) for minor in REVISIONS]
    return any(spec and not (spec.default and spec.locked) for spec in specs)


def resource_changes(releases: list[Release], base: Json) -> list[Json]:
    """Return the resources that schema.json lacks, and those that it has and that not every version serves."""
    stable = {resource["type"]: resource for resource in base["resources"]}
    found: dict[str, dict[int, Json]] = {}
    for release in releases:
        for resource in release.resources():
            found.setdefault(resource["type"], {})[release.minor] = resource
    changes = []
    for name, by_minor in found.items():
        resource = stable.get(name) or by_minor[max(by_minor)]
        extra = span(list(by_minor), list(REVISIONS))
        if resource["group"] != "policy" and (gate := GATE_BY_KIND.get(resource["kind"])):  # it has an Eviction too
            extra["gate"] = gate
        if extra or (name not in stable and resource["version"] != "v1"):
            changes.append(resource | extra)
    return changes


def type_changes(releases: list[Release], base: Json, resources: list[Json]) -> Json:
    """Return the types that schema.json lacks, and for the others the fields that depend on the version or a gate."""
    history: dict[str, dict[int, Json]] = {}
    for release in releases:
        for go_name in release.structs:
            history.setdefault(openapi_name(go_name), {})[release.minor] = release.fields_of(go_name)
    changes: Json = {}
    names = list(dict.fromkeys([*(name for name in base["types"] if name in history), *(r["type"] for r in resources)]))
    for name in names:
        known, fields = base["types"].get(name, {}).get("fields", {}), {}
        for key in sorted({key for of_minor in history[name].values() for key in of_minor}):
            by_minor = {minor: of_minor[key] for minor, of_minor in history[name].items() if key in of_minor}
            newest = dict(by_minor[max(by_minor)])
            newest.pop("gates", None)
            extra = span(list(by_minor), list(history[name]))
            gates = next((each["gates"] for each in reversed(by_minor.values()) if "gates" in each), [])
            if gates := list(filter(can_be_off, gates)):
                extra["gates"] = gates
            if extra or key not in known:
                fields[key] = known.get(key, newest) | extra
            inner = fields.get(key, {"type": ""})["type"].replace("map[string]", "").replace("[]", "")
            if inner in history and inner not in names:
                names.append(inner)
        if fields or name not in base["types"]:
            changes[name] = {"fields": fields}
    for resource in resources:
        if resource["type"] not in base["types"]:
            changes[resource["type"]]["kinds"] = [[resource["group"], resource["version"], resource["kind"]]]
    return changes


def generate(clone: str) -> str:
    base = json.loads((MODEL / "schema.json").read_text())
    releases = [Release(clone, minor) for minor in REVISIONS]
    resources = resource_changes(releases, base)
    types = type_changes(releases, base, resources)

    def compact(value: Any) -> str:
        return json.dumps(value, separators=(",", ":"))

    resource_lines = ",\n".join(map(compact, resources))
    type_lines = ",\n".join(f"{compact(name)}:{compact(types[name])}" for name in sorted(types))
    return f'{{"credit":{compact(CREDIT)},\n"resources":[\n{resource_lines}\n],\n"types":{{\n{type_lines}\n}}}}\n'


if __name__ == "__main__":
    (MODEL / "schema_versions.json").write_text(generate(sys.argv[1]))
