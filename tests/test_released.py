"""What a release offered still works, and the files that it wrote still open.

`cases/released/VERSION/surface.txt` lists facts, one a line, under a `[subject]`. Each must still be true; new names,
flags and fields need no entry. Remove a fact only with an upgrade step in the changelog, and never one about a stored
file. To list a new release's facts, run `python -m tests.test_released FOLDER` with that release installed.
"""

import contextlib
import inspect
import re
import shlex
import sys
from pathlib import Path

import pytest

import podplan
from tests.reference.in_process import run_podplan

RELEASES = Path(__file__).parent / "cases/released"
COMMANDS = ("place", "why", "check", "what-if", "serve", "step", "capacity", "audit", "snapshot", "scheduler")
STORED_CLUSTERS = ("groups.yaml", "saved.json", "snapshot.json.gz", "anonymized.json.gz")
SCRIPTS = ("maintenance.txt", "steps.txt")
RUNS = (
    "place -f payments.yaml",
    "place -c groups.yaml -f web.yaml --grow gpu=2",
    "why -f payments.yaml",
    "why deploy/web -f web.yaml",
    "why -c snapshot.json.gz",
    "check -f cache.yaml",
    "check -c saved.json -f cache.yaml",
    "capacity -c groups.yaml -f web.yaml",
    "what-if -f web.yaml --script maintenance.txt --runs 2",
    "what-if -f cache.yaml 'drain worker --ignore-daemonsets' 'add node extra --like worker2'",
    "audit -c snapshot.json.gz",
)
MAPS_WITH_FREE_KEYS = ("labels", "allocatable", "requested", "scores")
RULES = (
    "unschedulable", "tie-break", "rollout-stuck", "rollout-skew", "drain-blocked", "node-loss", "zone-loss", "outage",
    "dedicated-node", "scale-out", "needs-nodes",
)  # fmt: skip
ASSUMPTIONS = (
    "growth", "additions", "custom-owners", "hpa-minimum", "extended-resource-toleration", "gke-scheduler", "timing",
)  # fmt: skip


def parameters(function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is parameter.VAR_POSITIONAL:
            yield f"any number of arguments from {position}"
        elif parameter.kind is parameter.VAR_KEYWORD:
            yield "any keyword"
        elif parameter.name != "self":
            yield f"{parameter.name} by name"
            if parameter.kind is not parameter.KEYWORD_ONLY:
                yield f"{parameter.name} at {position}"
            if parameter.default is not parameter.empty:
                yield f"no {parameter.name}"


def python_facts(name):
    assert name in podplan.__all__
    public = getattr(podplan, name)
    yield from (f"is a {base.__name__}" for base in public.__mro__ if base.__name__ in (*podplan.__all__, "Exception"))
    for member in set(dir(public)) - set(dir(Exception)):
        if not member.startswith("_"):
            yield member
            if inspect.isroutine(method := getattr(public, member)):
                yield from (f"{member} takes {parameter}" for parameter in parameters(method))
    if public is podplan.Cluster:
        yield from (f"takes {parameter}" for parameter in parameters(public))


def flag_facts(command):
    for short, long in re.findall(r"(?m)^ +(?:(-\w), )?(--[\w-]+)", run_podplan(command, "--help").stdout):
        yield long
        if short:
            yield f"{short} is {long}"


def key_paths(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith(MAPS_WITH_FREE_KEYS):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from key_paths(item, f"{path}.{key}")


def json_facts(line):
    run = run_podplan(*shlex.split(line), "-o", "json")
    yield f"exit {int(run.exit_code)}"
    yield from key_paths(run.json())


def cluster_facts(file):
    """Describe the nodes and pods that the file holds. Pods that podplan creates are left out: a seed places them."""
    placed = run_podplan("place", "-c", file, "-o", "json").json()
    for node in placed["nodes"]:
        yield f"node {node['name']} has cpu {node['allocatable']['cpu']} and taints {sorted(node['taints'])}"
        yield from (f"node {node['name']} has {key}={value}" for key, value in node["labels"].items())
    for pod in placed["pods"]:
        if not pod["new"]:
            yield f"pod {pod['name']} of {pod['workload']} is on {pod['node']}"


def script_facts(file):
    for step in run_podplan("what-if", "--script", file, "-o", "json").json()["steps"]:
        if step["ok"]:
            yield " ".join(step["command"].split())


FACTS = {
    "python": (python_facts, podplan.__all__),
    "flags": (flag_facts, COMMANDS),
    "json": (json_facts, RUNS),
    "cluster": (cluster_facts, STORED_CLUSTERS),
    "script": (script_facts, SCRIPTS),
}


def facts_today(release, subject):
    category, _, argument = subject.partition(" ")
    describe, _ = FACTS[category]
    with contextlib.chdir(release):
        return set(describe(argument))


def released_facts():
    for surface in sorted(RELEASES.glob("*/surface.txt")):
        release = surface.parent
        for section in surface.read_text(encoding="utf-8").split("\n\n"):
            heading, *facts = section.splitlines()
            subject = heading.strip("[]")
            yield pytest.param(release, subject, set(facts), id=f"{release.name} {subject}")


@pytest.mark.parametrize(("release", "subject", "facts"), list(released_facts()))
def test_what_was_released_is_still_true(release, subject, facts):
    assert sorted(facts - facts_today(release, subject)) == []


def test_released_rule_names_are_accepted():
    result = podplan.Cluster().check(RELEASES / "0.1.0/web.yaml", rules=RULES)
    assert {entry.rule for entry in result.checked} >= {"unschedulable", "tie-break", "node-loss"}


@pytest.mark.parametrize("assumption", ASSUMPTIONS)
def test_released_assumption_names_are_accepted(assumption):
    assert run_podplan("place", "-f", RELEASES / "0.1.0/web.yaml", "--without", assumption).exit_code == 0


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    subjects = [f"{category} {argument}" for category, (_, arguments) in FACTS.items() for argument in arguments]
    sections = ["\n".join([f"[{subject}]", *sorted(facts_today(folder, subject))]) for subject in subjects]
    (folder / "surface.txt").write_text("\n\n".join(sections) + "\n", encoding="utf-8")
