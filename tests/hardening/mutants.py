"""Spoils one field of a dump or of manifests, and puts the result to the commands.

A longer run than the tests': python -m tests.hardening.mutants FIRST_SEED COUNT
"""

import json
import random
import re
import sys
import traceback
from functools import cache
from pathlib import Path

import yaml

from tests.reference.in_process import run_podplan

SOUND = Path(__file__).with_name("cluster.yaml")
SECRETS = re.compile("hunter2|aHVudGVyMg")
CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")

NUMBERS = [0, -1, 2**31 - 1, -(2**31), 2**63 - 1, -(2**63), 2**70, 10**400]
TIMES = ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "0001-01-01T00:00:00+14:00", "1969-01-01T00:00:00Z"]
QUANTITIES = ["0", "-1", "8Ei", "1e99", "1x", "-5%", "9" * 30 + "%", "9" * 5000, "²"]
NAMES = ["", "a/b", "--all", "a; b", "a\x1b[2J\x9b\u202e\n\x00", "é☃", "n2", "web", "db-" + "9" * 20, "queue-199999999"]
SHAPES = [None, None, [], {}, [None], [{}], [[]], "x", 1, 0.5, True, json.loads("[" * 90 + "]" * 90)]

COMMANDS = [
    ["place"],
    ["why"],
    ["what-if", "drain n1 --ignore-daemonsets --force --timeout=1m"],
    ["what-if", "fail node n1", "--use-grace-periods"],
    ["what-if", "rollout restart deploy/web", "rollout restart sts/db", "-o", "html"],
    ["capacity", "deploy/web"],
    ["check", "--budget", "3", "--no-fixes", "--jobs", "1"],
]


@cache
def _text():
    return json.dumps(yaml.safe_load(SOUND.read_text(encoding="utf-8"))["items"])


def objects():
    return json.loads(_text())


def manifests():
    """What a user might apply over the dump."""
    unwritten = ("Node", "NodeGroup", "KubeSchedulerConfiguration", "Event", "Pod", "ReplicaSet")
    found = [obj for obj in objects() if obj["kind"] not in unwritten]
    for obj in found:
        obj.pop("status", None)
        obj["metadata"] = {"name": obj["metadata"]["name"]}
    return found


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


def spoil(items, chance):
    """Says what it did. Most values are of the right type, since the others are seldom let in."""
    obj, holder, key = chance.choice([(obj, *place) for obj in items for place in _places(obj)])
    old, kind = holder[key], obj["kind"]
    if chance.random() < 0.03 and "metadata" in obj:
        items.append(json.loads(json.dumps(obj)))
        return f"{kind} twice"
    if chance.random() < 0.03 and "metadata" in obj:
        owner = chance.choice([obj, *(other for other in items if "ownerReferences" in other.get("metadata", {}))])
        reference = {field: owner[field] for field in ("apiVersion", "kind")} | {"controller": True}
        names = {field: owner["metadata"].get(field, "") for field in ("name", "uid")}
        obj["metadata"]["ownerReferences"] = [reference | names]
        return f"{kind} owned by {owner['kind']}"
    if isinstance(old, dict | list) or chance.random() < 0.15:
        values = SHAPES
    elif isinstance(old, int):
        values = NUMBERS
    elif str(old).endswith("Z"):
        values = TIMES
    else:
        values = QUANTITIES if str(old)[:1].isdigit() else NAMES
    holder[key] = chance.choice(values)
    return f"{kind} {key}: {old!r:.30} to {holder[key]!r:.40}"


def mutant(seed):
    """What was done, the options that read it, and the text. Every fourth is of manifests."""
    chance = random.Random(seed)
    items, options = (manifests(), ["-c", SOUND, "-f", "-"]) if seed % 4 == 3 else (objects(), ["-c", "-"])
    return spoil(items, chance), options, json.dumps(items, indent=1)


def answer(command, options, text):
    run = run_podplan(*command, *options, stdin=text)
    assert run.exit_code in (0, 1, 2)
    assert run.stderr if run.exit_code == 2 else run.stdout
    assert not CONTROLS.search(run.stdout + run.stderr), "a control character"
    assert not SECRETS.search(run.stdout + run.stderr), "a secret"
    return run


def examine(seed):
    _, options, text = mutant(seed)
    for command in COMMANDS:
        if answer(command, options, text).stderr.startswith("error: <stdin>"):
            return  # every command reads alike


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    for seed in range(first, first + count):
        try:
            examine(seed)
        except Exception:
            print(seed, mutant(seed)[0], traceback.format_exc(-2), flush=True)
