"""Write src/podplan/model/schema.json from the real kube-apiserver: `python -m tools.generate_schema`.

Names, types and merge keys come from discovery and OpenAPI v3. OpenAPI does not say which zero values Go leaves out,
so kubectl-convert is shown an object of each kind with every field at zero, and we see which come back.
"""

import json
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tests.reference.control_plane import Obj, RefCluster, program

TARGET = Path(__file__).parent.parent / "src/podplan/model/schema.json"
CREDIT = "Facts about the API of Kubernetes {}, by the Kubernetes Authors (Apache-2.0). See tools/generate_schema.py."
ZEROS = {"string": "", "boolean": False, "int32": 0, "int64": 0, "double": 0}
EXTENSIONS = {
    "x-kubernetes-list-type": "listType",
    "x-kubernetes-list-map-keys": "listMapKeys",
    "x-kubernetes-map-type": "mapType",
    "x-kubernetes-patch-merge-key": "mergeKey",
    "x-kubernetes-patch-strategy": "patchStrategy",
}
Get = Callable[[str], Obj]


def type_of(schema: Obj) -> str:
    if reference := schema.get("allOf", [schema])[0].get("$ref"):
        return reference.rpartition("/")[2]
    if "items" in schema:
        return "[]" + type_of(schema["items"])
    if "additionalProperties" in schema:
        return "map[string]" + type_of(schema["additionalProperties"])
    return schema.get("format", schema["type"])


def field_of(schema: Obj, required: bool) -> Obj:
    field = {"type": type_of(schema)} | {key: schema[key] for key in ("default", "enum") if key in schema}
    field |= {ours: schema[theirs] for theirs, ours in EXTENSIONS.items() if theirs in schema}
    return field | ({"required": True} if required else {})


def definition_of(schema: Obj) -> Obj:
    definition: Obj = {}
    if "properties" in schema:
        required = schema.get("required", [])
        definition["fields"] = {name: field_of(item, name in required) for name, item in schema["properties"].items()}
    else:
        definition["openapi"] = {key: schema[key] for key in ("type", "format", "oneOf") if key in schema}
    if kinds := schema.get("x-kubernetes-group-version-kind"):
        definition["kinds"] = [[kind["group"], kind["version"], kind["kind"]] for kind in kinds]
    if map_type := schema.get("x-kubernetes-map-type"):
        definition["mapType"] = map_type
    return definition


def resources_of(group: str, version: str, listed: list[Obj], types: Obj) -> Iterator[Obj]:
    for item in listed:
        if "/" in item["name"]:
            continue
        subresources = [
            {"name": sub["name"].partition("/")[2]}
            | {key: sub[key] for key in ("kind", "verbs", "group", "version") if key in sub}
            for sub in listed
            if sub["name"].startswith(item["name"] + "/")
        ]
        yield {
            "group": group,
            "version": version,
            "kind": item["kind"],
            "plural": item["name"],
            "singular": item["singularName"],
            "namespaced": item["namespaced"],
            "shortNames": item.get("shortNames", []),
            "categories": item.get("categories", []),
            "verbs": item["verbs"],
            "subresources": subresources,
            "type": next(name for name, t in types.items() if [group, version, item["kind"]] in t.get("kinds", [])),
        }


def all_zero(type_name: str, types: Obj, within: tuple[str, ...] = ()) -> Any:
    if type_name.startswith("[]"):
        item = all_zero(type_name[2:], types, within)
        return None if item is None else [item]
    if type_name in within or "fields" not in types.get(type_name, {}):
        return ZEROS.get(type_name)
    fields = types[type_name]["fields"]
    zeros = {name: all_zero(field["type"], types, (*within, type_name)) for name, field in fields.items()}
    return {name: zero for name, zero in zeros.items() if zero is not None}


def survivors(value: Any, type_name: str, types: Obj) -> Iterator[tuple[str, str, bool]]:
    """For each scalar field of each struct in `value`: is it still there, at zero?"""
    if isinstance(value, list):
        for item in value:
            yield from survivors(item, type_name[2:], types)
    elif isinstance(value, dict):
        for name, field in types.get(type_name, {}).get("fields", {}).items():
            if field["type"] in ZEROS:
                yield type_name, name, value.get(name) == ZEROS[field["type"]]
            else:
                yield from survivors(value.get(name), field["type"], types)


def mark_omitted_zeros(resources: list[Obj], types: Obj) -> None:
    kept: dict[tuple[str, str], bool] = {}
    for resource in resources:
        api_version = f"{resource['group']}/{resource['version']}".lstrip("/")
        probe = all_zero(resource["type"], types) | {"apiVersion": api_version, "kind": resource["kind"]}
        command = [program("kubectl-convert"), "--local", "--validate=false", "-f", "-", "-o", "json"]
        command += [f"--output-version={api_version}", "--kubeconfig=/dev/null"]
        done = subprocess.run(command, input=json.dumps(probe), capture_output=True, text=True, check=False)
        if done.returncode:
            print(f"{resource['kind']} keeps all its zeros: {done.stderr.strip()[:120]}")
            continue
        printed = json.loads(done.stdout)
        [converted] = printed.get("items", [printed])
        for type_name, name, survived in survivors(converted, resource["type"], types):
            kept[type_name, name] = survived or kept.get((type_name, name), False)
    for (type_name, name), survived in kept.items():
        if not survived:
            types[type_name]["fields"][name]["omitZero"] = True


def generate(get: Get) -> str:
    versions = [("", "v1")] + [(g["name"], v["version"]) for g in get("/apis")["groups"] for v in g["versions"]]
    types: Obj = {}
    resources: list[Obj] = []
    for group, version in versions:
        root = f"/apis/{group}/{version}" if group else "/api/v1"
        schemas = get(f"/openapi/v3{root}")["components"]["schemas"]
        types |= {name: definition_of(schema) for name, schema in schemas.items()}
        resources += resources_of(group, version, get(root)["resources"], types)
    mark_omitted_zeros(resources, types)

    def compact(value: Any) -> str:
        return json.dumps(value, separators=(",", ":"))

    # One line for each resource and type keeps the diff of an upgrade readable.
    credit = CREDIT.format(get("/version")["gitVersion"].lstrip("v").partition("-")[0])
    resource_lines = ",\n".join(map(compact, resources))
    type_lines = ",\n".join(f"{compact(name)}:{compact(types[name])}" for name in sorted(types))
    return f'{{"credit":{compact(credit)},\n"resources":[\n{resource_lines}\n],\n"types":{{\n{type_lines}\n}}}}\n'


if __name__ == "__main__":
    with RefCluster(controllers=False) as cluster:
        TARGET.write_text(generate(lambda path: cluster.call("GET", path)))
