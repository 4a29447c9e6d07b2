"""The cases in tests/cases/pending, brought to the state in which they leave pods Pending."""

from pathlib import Path

from podplan.analysis import change
from podplan.cluster.rendering import render
from podplan.readers.manifests import read_manifests
from podplan.simulator import clock
from podplan.simulator.load.loader import Settings, open_cluster
from podplan.simulator.phases import start_cluster
from podplan.steps import runner
from tests.manifests import listing
from tests.reference.control_plane import read_objects

CASES = {path.stem: path for path in sorted((Path(__file__).parents[1] / "cases" / "pending").glob("*.yaml"))}


def commands(case, word):
    return [line.removeprefix(f"# {word} ") for line in case.read_text().splitlines() if line.startswith(f"# {word} ")]


def run(plane, lines):
    for line in lines:
        result = runner.run(plane, runner.parse(line))
        assert result.ok, result.output


def cluster_of(*objects, seed=0):
    """The nodes are the cluster, and the rest arrive one at a time."""
    plane = open_cluster([listing(*(obj for obj in objects if obj["kind"] == "Node"))], Settings(seed))
    start_cluster(plane)
    for obj in objects:
        if obj["kind"] != "Node":
            change.apply(plane, read_manifests([obj], plane.warnings), None)
            clock.settle(plane)
    return plane


def stuck(name, seed=0):
    plane = cluster_of(*read_objects(CASES[name]), seed=seed)
    run(plane, commands(CASES[name], "then"))
    return plane


def dump_of(plane, *kinds):
    return listing(*(render(plane, obj) for obj in plane.store.all_objects() if not kinds or obj.kind in kinds))
