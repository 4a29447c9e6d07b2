"""Coverage-guided fuzzing of podplan's own parsers. Each must answer, or refuse with podplan's own error.

After `pip install atheris`: python -m tests.hardening.fuzz TARGET SECONDS
"""

import json
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["podplan"]):
    from podplan import Cluster, PodplanError
    from podplan.model import quantities
    from podplan.readers.selectors import label_selector
    from podplan.readers.yaml import parse_value
    from podplan.sandbox.rest import protobuf
    from podplan.steps import runner
    from podplan.steps.parsing import flags
    from podplan.steps.parsing.field_selectors import field_selector
    from tests.admission.writes import PATCHES, read_cases

from tests.sandbox.test_bad_requests import POD_IN_PROTOBUF

ROOT = Path(__file__).parents[2]
WEB = ROOT / "examples/web.yaml"
PATCHED = [(kind, case) for case in read_cases() for kind in PATCHES if kind in case]


def text(data):
    return data.decode(errors="replace")


def quantity(data):
    try:
        size = quantities.nanos(text(data))
    except ValueError:
        return
    assert quantities.nanos(quantities.canonical(text(data))) == size
    quantities.readable("memory", quantities.amount("memory", text(data)))


def selector(data):
    with suppress(PodplanError):
        field_selector(text(data))
    label_selector(text(data))


@cache
def cluster():
    return Cluster().apply(WEB)


def script(data):
    """Steps are run too, with no file to read, unless a long number could make them slow."""
    parsed = runner.parse_script(text(data), "script")
    if b"000" not in data.translate(bytes.maketrans(b"123456789", b"0" * 9)):
        plane = cluster()._plane.fork()
        for step in parsed[:3]:
            runner.run(plane, step, files={})


def patch(data):
    kind, case = PATCHED[int.from_bytes(data[:1]) % len(PATCHED)]
    PATCHES[kind][1](case["object"], parse_value(text(data[1:])))


def recorded_steps():
    scripts = (ROOT / "tests/cases/scenarios").glob("*/steps.txt")
    return {line for path in scripts for line in path.read_bytes().splitlines()}


TARGETS = {
    "quantities": (quantity, [b"100m", b"1.5Gi", b"129e6", b"-.5E-3"]),
    "selectors": (selector, [b"app=web,tier!=db", b"zone in (a,b),!spot,cores>4", b"spec.nodeName==a"]),
    "durations": (lambda data: flags.duration(text(data)), [b"1h30m", b"0.5s", b"0"]),
    "steps": (script, [*recorded_steps(), (ROOT / "examples/maintenance.txt").read_bytes()]),
    "yaml": (lambda data: parse_value(text(data)), [WEB.read_bytes(), b"a: &x {b: 0x1F}\nc: {<<: *x, d: !!str 1}"]),
    "patches": (patch, [bytes([n]) + json.dumps(case[kind]).encode() for n, (kind, case) in enumerate(PATCHED[:256])]),
    "protobuf": (lambda data: protobuf.decode(data, "io.k8s.api.core.v1.Pod"), [POD_IN_PROTOBUF]),
}


def main(name, seconds):
    target, seeds = TARGETS[name]

    def attempt(data):
        with suppress(PodplanError):
            target(data)

    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds):
            Path(corpus, str(number)).write_bytes(seed)
        options = [f"-max_total_time={seconds}", "-timeout=30", f"-artifact_prefix={tempfile.gettempdir()}/"]
        atheris.Setup([name, corpus, *options], attempt)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
