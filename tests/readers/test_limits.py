"""Past a limit the refusal is clear, and costs little."""

import gzip
import subprocess
import sys

import pytest

from podplan.model.limits import GIB, MAX_DEPTH, MIB
from podplan.readers import dumps, manifests
from podplan.readers.sources import Text
from tests.readers.samples import POD, as_json, manifest_documents, refusal

HEAD = "apiVersion: example.com/v1\nkind: Example\nmetadata:\n  name: x\n"
PADDING = f"# {'.' * MIB}\n"

UNDER_CAPS = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (512 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from podplan.readers import dumps, manifests
from podplan.model.errors import LimitError
from podplan.model.warnings import Warnings
for read in (manifests.read_manifests, dumps.read_dump):
    try:
        read([sys.argv[1]], Warnings())
    except LimitError as error:
        print(error.cause)
"""


def laughs(first, level):
    return f"{HEAD}a0: &a0 {first}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {level.replace('@', f'*a{n}')}\n" for n in range(40)
    )


BOMBS = {
    "aliases": (lambda: laughs("[x]", "[@, @, @]"), "aliases expand"),
    "aliases in a large file": (lambda: PADDING + laughs("[x]", "[@, @, @]"), "aliases expand"),
    "merges": (lambda: laughs("{x: 1}", "{a: {<<: @}, b: {<<: @}}"), "aliases expand"),
    "one long alias": (lambda: f"{HEAD}a: &a {'x' * 200_000}\nb: [{'*a, ' * 50_000}]", "aliases expand"),
    "aliases in depth": (lambda: laughs("[x]", "[[[[@]]]]"), "nested"),
    "deep JSON": (lambda: '{"a":' * MIB, "nested"),
    "deep flow": (lambda: f"{HEAD}a:\n  {'[' * MIB}\n", "nested"),
    "deep block": (lambda: f"{HEAD}a:\n{'- ' * MIB}x\n", "nested"),
    "deep keys": (lambda: f"{'? ' * MIB}x\n", "nested"),
    "gzip": (lambda: gzip.compress(b" " * 16 * MIB) * 400, "grows more than"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
class TestUnderCapsOnMemoryAndTime:
    def causes(self, path):
        return subprocess.check_output([sys.executable, "-c", UNDER_CAPS, path], text=True).splitlines()

    @pytest.mark.parametrize("bomb", BOMBS)
    def test_a_bomb(self, saved, bomb):
        content, words = BOMBS[bomb]
        assert [words in cause for cause in self.causes(saved(content()))] == [True, True]

    def test_a_huge_file(self, tmp_path):
        with (tmp_path / "sparse").open("wb") as file:
            file.truncate(5 * GIB)
        manifest, dump = self.causes(tmp_path / "sparse")
        assert "more than 256 MiB" in manifest
        assert "more than 4 GiB" in dump


def test_size_is_counted_after_gunzip(read, saved, monkeypatch):
    monkeypatch.setattr(manifests, "MAX_MANIFEST_BYTES", MIB)
    monkeypatch.setattr(dumps, "MAX_DUMP_BYTES", MIB)
    assert read(saved(gzip.compress(as_json(POD).encode().ljust(MIB)))) == [POD]
    assert "more than 1 MiB" in refusal(read, saved(gzip.compress(as_json(POD).encode().ljust(MIB + 1)))).cause


@pytest.mark.parametrize("start", [f"{HEAD}a: @", '{"apiVersion": "a/v1", "kind": "A", "metadata": {}, "a": @}'])
def test_the_depth_limit_is_exact(start):
    def nested(depth):
        return Text(start.replace("@", "[" * (depth - 1) + "1" + "]" * (depth - 1)))

    assert len(manifest_documents(nested(MAX_DEPTH))) == 1
    assert "nested" in refusal(manifest_documents, nested(MAX_DEPTH + 1)).cause
