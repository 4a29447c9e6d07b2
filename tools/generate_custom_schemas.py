"""Write src/podplan/admission/custom/schemas.json: `python -m tools.generate_custom_schemas CLONES`.

CLONES says where each project's git clone is, such as `~/src/{owner}/{name}`. A kind's schema allows whatever its
CustomResourceDefinition allows in any minor release since 2023, or at the revision below. That of an operator's kind
has only the places that its adapter reads, with their rules, and the names of the other fields there.
"""

import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from podplan.admission.scalars import QUANTITY
from podplan.controllers.workloads.operators.registry import snapshot_fields
from podplan.model import schema
from podplan.model.custom_kinds import ROLLOUT
from podplan.model.kinds import OPTIONAL
from podplan.model.schema import LIST_OF, MAP_OF
from podplan.readers.snapshot_fields import PARTIAL_TYPES

OUTPUT = Path(__file__).parent.parent / "src/podplan/admission/custom/schemas.json"
CREDIT = "Facts about the APIs of the projects that tools/generate_custom_schemas.py lists, each by its own authors."
# By project: its main branch in August 2026, and a pattern for the paths of its definitions.
PROJECTS = {
    "argoproj/argo-rollouts": ("9f8d111d8f8e", "manifests/crds/rollout-crd"),
    "cloudnative-pg/cloudnative-pg": ("a95a534dbe08", "config/crd/bases/.*_clusters"),
    "elastic/cloud-on-k8s": ("7b93383d8ec1", "config/crds/v1/all-crds"),
    "kubeflow/spark-operator": ("38082f3318e9", "config/crd/bases/.*_sparkapplications"),
    "kubernetes-sigs/jobset": ("08dfbdfd6827", "config/components/crd/bases/.*_jobsets"),
    "kubernetes-sigs/karpenter": ("2266468104f3", "pkg/apis/crds/.*_nodepools"),
    "kubernetes-sigs/kueue": ("ff69552e79ad", "config/components/crd/bases/.*(queues|flavors|priorityclasses)"),
    "kubernetes-sigs/lws": ("060ab4da17ee", "config/crd/bases/.*_leaderworkersets"),
    "kubernetes-sigs/scheduler-plugins": ("903da7df82cb", "config/crd/bases/.*_podgroups"),
    "prometheus-operator/prometheus-operator": ("6adcebc5076c", "example/.*-crd/.*_(prometheuses|alertmanagers)"),
    "ray-project/kuberay": ("feeaf72facab", "ray-operator/config/crd/bases/.*_rayclusters"),
    "strimzi/strimzi-kafka-operator": ("8541da1e336b", "install/cluster-operator/.*-(kafka|kafkanodepool|.*podset)"),
    "volcano-sh/volcano": ("ed72c7c815a9", "config/crd/(volcano/)?bases/.*_podgroups"),
}
INT_OR_STRING, PRESERVES = "x-kubernetes-int-or-string", "x-kubernetes-preserve-unknown-fields"
SCALARS = {"string": "string", "boolean": "boolean", "integer": "int64", "number": "double"}
EMPTIED = {name for fields in PARTIAL_TYPES.values() for name, kept in fields.items() if kept.endswith("Unread")}
"""The fields whose contents a snapshot drops, so that none of those can be required."""
Json = dict[str, Any]


class Loader(yaml.CSafeLoader):
    """Reads a bare `=`, which one of Prometheus's enums has, as text."""


Loader.add_constructor("tag:yaml.org,2002:value", Loader.construct_yaml_str)


def definitions(clone: Path, newest: str, paths: str) -> Iterator[Json]:
    """Yield each revision of a project's definitions, the oldest first."""

    def git(*words: str) -> str:
        return subprocess.run(["git", "-C", clone, *words], capture_output=True, text=True, check=True).stdout

    tags = git("tag", "--sort=creatordate", "--format=%(refname:short) %(creatordate:short)")
    releases = [tag for tag, date in re.findall(r"^(v?\d+\.\d+\.0) (.*)", tags, re.MULTILINE) if date >= "2023"]
    trees = "".join(git("ls-tree", "-r", revision) for revision in (*releases, newest))
    for blob in dict.fromkeys(re.findall(rf"(\w+)\t{paths.replace('(', '(?:')}\.yaml$", trees, re.MULTILINE)):
        yield from filter(None, yaml.load_all(git("show", blob), Loader))


def merged(revisions: list[Json], *, has_required: bool = True) -> Json:
    """Return a schema that allows whatever any revision of it allows."""
    result: Json = {}
    for keyword in ("type", "minimum", "maximum", INT_OR_STRING):
        if keyword in revisions[0] and all(each.get(keyword) == revisions[0][keyword] for each in revisions):
            result[keyword] = revisions[0][keyword]
    if all("pattern" in each for each in revisions):
        result["pattern"] = revisions[-1]["pattern"]  # the earlier ones differ only by mistakes
    if all("enum" in each for each in revisions):
        result["enum"] = list(dict.fromkeys(value for each in revisions for value in each["enum"]))
    if any(each.get(PRESERVES) for each in revisions):
        result[PRESERVES] = True
    for keyword in ("items", "additionalProperties"):
        if inner := [each[keyword] for each in revisions if isinstance(each.get(keyword), dict)]:
            result[keyword] = merged(inner, has_required=has_required)
    for name in sorted({name for each in revisions for name in each.get("properties", ())}):
        fields = [each["properties"][name] for each in revisions if name in each.get("properties", ())]
        result.setdefault("properties", {})[name] = merged(fields, has_required=name not in EMPTIED)
        is_required = all(name in each.get("required", ()) for each in revisions)
        if has_required and is_required and not any("default" in field for field in fields):
            result.setdefault("required", []).append(name)
    return result


def additions(node: Json, type_name: str) -> Iterator[str]:
    """Yield the names of the fields that a project has added to a type of Kubernetes', at any depth."""
    type_name = type_name.replace(LIST_OF, "").replace(MAP_OF, "")
    fields = schema.definition(type_name).fields if type_name.startswith("io.k8s.") else {}
    for name, inner in node.get("items", node).get("properties", {}).items():
        yield from additions(inner, fields[name].type) if name in fields else [name]


def plain_type(node: Json) -> str | None:
    """Return the type of a scalar, or of a list or map of scalars."""
    if node.get(INT_OR_STRING):
        return "io.k8s.apimachinery.pkg.util.intstr.IntOrString"
    for keyword, prefix in (("items", LIST_OF), ("additionalProperties", MAP_OF)):
        if keyword in node and (inner := plain_type(node[keyword])):
            return prefix + inner
    return SCALARS.get(node.get("type", ""))


def value_rules(node: Json) -> Json:
    """Return the range or the choices of a scalar, or of the items of a list."""
    rules = {keyword: node[keyword] for keyword in ("enum", "minimum", "maximum") if keyword in node}
    if "items" in node and (of_items := value_rules(node["items"])):
        rules["items"] = of_items
    return rules


def narrowed(node: Json, read: Json | str) -> Json:
    """Return the part of a schema that an adapter reads. The other fields there get an empty schema."""
    if read and isinstance(read, str):
        result = {"format": LIST_OF + read if "items" in node else read}
        if read != QUANTITY and (added := sorted(set(additions(node, read)))):
            result["properties"] = {name: {} for name in added}
        return result | ({PRESERVES: True} if node.get("items", node).get(PRESERVES) else {})
    if not read:
        plain = plain_type(node)
        return {"format": plain, **value_rules(node)} if plain else {"type": node.get("type", "object")}
    if "items" in node:
        return {"items": narrowed(node["items"], read)}
    if "properties" not in node:  # a map of settings
        typed = {name: {"format": kept} for name, kept in read.items() if kept and isinstance(kept, str)}
        return {"properties": typed, PRESERVES: True}
    fields = node["properties"].items()
    result = {"properties": {name: narrowed(inner, read[name]) if name in read else {} for name, inner in fields}}
    if required := [name for name in node.get("required", ()) if name in read]:
        result["required"] = required
    return result


def schema_of(kind: str, revisions: list[Json]) -> Json:
    root = merged(revisions)
    if read := snapshot_fields(kind):
        if kind == ROLLOUT:
            of_any_owner = PARTIAL_TYPES["CustomSpec"].items()
            read = {"spec": read["spec"] | {name: kept if "." in kept else "" for name, kept in of_any_owner}}
        root = narrowed(root, read)
    if kind == "SparkApplication.sparkoperator.k8s.io":
        del root["properties"]["spec"]["required"]  # its webhook fills these in before they are checked
    root["properties"] |= {name: {} for name in ("apiVersion", "kind", "metadata", "status")}
    return root


def generate(clones: str) -> str:
    names = {kind.group_kind: f"{kind.plural}.{kind.group}" for kind in OPTIONAL}
    found: dict[str, dict[str, list[Json]]] = defaultdict(lambda: defaultdict(list))
    for project, (newest, paths) in PROJECTS.items():
        owner, name = project.split("/")
        for definition in definitions(Path(clones.format(owner=owner, name=name)).expanduser(), newest, paths):
            spec = definition["spec"]
            for version in spec["versions"]:
                if (kind := f"{spec['names']['kind']}.{spec['group']}") in names and version["served"]:
                    found[kind][version["name"]].append(version["schema"]["openAPIV3Schema"])
    lines = []
    for kind, versions in sorted(found.items()):
        schemas = {version: schema_of(kind, revisions) for version, revisions in versions.items()}
        entry = {"definition": names[kind], "isWhole": not snapshot_fields(kind), "versions": schemas}
        lines.append(f'"{kind}":{json.dumps(entry, separators=(",", ":"))}')
    return f'{{"credit":"{CREDIT}",\n' + ",\n".join(lines) + "}\n"


if __name__ == "__main__":
    OUTPUT.write_text(generate(sys.argv[1]))
