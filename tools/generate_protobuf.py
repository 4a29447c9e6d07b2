"""Write src/podplan/sandbox/rest/protobuf.json from the real kube-apiserver: `python -m tools.generate_protobuf`.

The program holds a gzipped descriptor of each .proto file. These give each field's number and type, and the schema
table gives its name in JSON.
"""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from podplan.model import schema
from podplan.sandbox.rest.protobuf import CUSTOM_JSON, META, wire_fields
from tests.reference.control_plane import program

TARGET = Path(__file__).parent.parent / "src/podplan/sandbox/rest/protobuf.json"
CREDIT = "Facts about the API of Kubernetes, by the Kubernetes Authors (Apache-2.0). See tools/generate_protobuf.py."
SCALARS = {1: "double", 3: "int", 5: "int", 8: "bool", 9: "string", 12: "bytes"}
REPEATED = 3
Message = dict[int, list[Any]]


def parsed(data: bytes) -> Message:
    fields = defaultdict(list)
    for number, value in wire_fields(memoryview(data)):
        fields[number].append(value if isinstance(value, int) else bytes(value))
    return fields


def descriptors(binary: bytes) -> Iterator[Message]:
    for start in re.finditer(rb"\x1f\x8b\x08\x00\x00\x00\x00\x00", binary):
        try:
            data = zlib.decompressobj(31).decompress(binary[start.start() : start.start() + 2**20])
        except zlib.error:
            continue
        if re.match(rb"\n.k8s\.io/\S+/generated\.proto", data, re.DOTALL):
            yield parsed(data)


def openapi_name(proto_name: bytes) -> str:
    return proto_name.decode().lstrip(".").replace("k8s.io.", "io.k8s.", 1).replace("_", "-")


def messages_of(binary: bytes) -> dict[str, Message]:
    found = {}
    for file in descriptors(binary):
        for message in map(parsed, file[4]):
            name = file[2][0] + b"." + message[1][0]
            found[openapi_name(name)] = message
            found |= {openapi_name(name + b"." + nested[1][0]): nested for nested in map(parsed, message[3])}
    return found


def letters(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())


def generate(messages: dict[str, Message]) -> str:
    table: dict[str, dict[int, list[str]]] = {}

    def type_of(field: Message) -> str:
        return openapi_name(field[6][0]) if field[6] else SCALARS[field[5][0]]

    def add(name: str, shown_as: str) -> None:
        """`shown_as` is the type that has its fields in JSON: another, if Go embeds this one."""
        if name in table or name not in messages:
            return
        known = schema.definition(shown_as).fields if shown_as in schema.definition_names() else {}
        json_names = {letters(field): field for field in known}
        fields = table[name] = {}
        for field in map(parsed, messages[name][2]):
            proto_name, kind, shape = field[1][0].decode(), type_of(field), "list" * (field[4][0] == REPEATED)
            if shape and kind.startswith(f"{name}."):
                kind, shape = type_of(parsed(messages[kind][2][1])), "map"
            json_name = json_names.get(letters(proto_name), "") if known else proto_name
            if not json_name and kind not in messages:
                raise SystemExit(f"{name}.{proto_name} has no name in JSON")
            fields[field[3][0]] = [json_name, kind, shape]
            if json_name or kind not in schema.definition_names():
                add(kind, kind if json_name else shown_as)
            else:
                add(kind, kind)

    bodies = [r.type for r in schema.resources()] + [f"{META}.DeleteOptions", *CUSTOM_JSON]
    subresources = {sub.kind for resource in schema.resources() for sub in resource.subresources}
    bodies += [name for name in schema.definition_names() if name.rpartition(".")[2] in subresources]
    for name in bodies:
        add(name, name)
    lines = ",\n".join(f"{json.dumps(name)}:{json.dumps(table[name], separators=(',', ':'))}" for name in sorted(table))
    return f'{{"credit":{json.dumps(CREDIT)},\n"messages":{{\n{lines}\n}}}}\n'


if __name__ == "__main__":
    TARGET.write_text(generate(messages_of(Path(program("kube-apiserver")).read_bytes())))
