"""Cases of single scheduling decisions: their files, podplan's answers, and whether those agree.

tests/cases/README.md gives the format.
"""

import gzip
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tests.reference.control_plane import Obj
from tests.reference.in_process import run_podplan

RECORDED = Path(__file__).parents[1] / "cases/decisions"
RECORDED_ON = "1.34.3"
_ERROR = 'running "DynamicResources" filter plugin: '


class Disagreement(NamedTuple):
    case: str
    pod: str
    expected: Obj
    found: Obj

    def __str__(self) -> str:
        expected, found = (json.dumps(verdict, sort_keys=True) for verdict in (self.expected, self.found))
        return f"{self.case} {self.pod}\n  kube-scheduler {expected}\n  podplan        {found}"


def read_cases(path: Path) -> list[Obj]:
    with gzip.open(path, "rt") as lines:
        return [json.loads(line) for line in lines]


def write_cases(path: Path, cases: Iterable[Obj]) -> None:
    text = "".join(json.dumps(case, separators=(",", ":")) + "\n" for case in cases)
    draft = path.with_name(path.name + ".draft")
    draft.write_bytes(gzip.compress(text.encode(), mtime=0))
    draft.replace(path)


def key(obj: Obj) -> str:
    return f"{obj['metadata'].get('namespace', 'default')}/{obj['metadata']['name']}"


def nominated_node(pod: Obj) -> str | None:
    return pod.get("status", {}).get("nominatedNodeName")


def disagreements(case: Obj) -> Iterator[Disagreement]:
    """podplan reads the objects as they were written and, if the case has them, as the API server gave them back."""
    version = case.get("kubernetes", RECORDED_ON)
    found = {}
    for form in filter(None, (case, case.get("served"))):
        gates = case.get("gates", "")
        if form is case and version.startswith(("1.32.", "1.33.")):
            # The API server dropped pod-level resources. Left in a dump, they would show that their gate is on.
            gates = gates or "PodLevelResources=false"
        for dump, pods in _dumps(form["objects"], form["probes"], case["expect"]):
            verdicts = _ask_podplan(dump, version, gates)
            for pod in pods:
                verdict = verdicts if "error" in verdicts else verdicts.get(pod, {"error": "not listed"})
                if not _agrees(case["expect"][pod], verdict):
                    found.setdefault(pod, verdict)
    for pod, verdict in found.items():
        yield Disagreement(f"{case['name']} on {version}", pod, case["expect"][pod], verdict)


def _dumps(objects: list[Obj], probes: list[Obj], expect: Obj) -> Iterator[tuple[list[Obj], list[str]]]:
    """Dumps, and the pods to read from each. Most probes share one, as `why` judges each unbound pod by itself."""
    shared, alone = [], set()
    for probe in probes:
        examined = expect[key(probe)].get("preemption", {}).get("among")
        if examined:  # the nodes that kube-scheduler drew are the only ones left open
            yield [*(_cordoned_unless(examined, obj) for obj in objects), probe], [key(probe)]
        elif nominated_node(probe):  # it would hold room against the others
            yield [*objects, probe], [key(probe)]
        else:
            shared.append(probe)
            continue
        alone.add(key(probe))
    if pods := [pod for pod in expect if pod not in alone]:
        yield objects + shared, pods


def _cordoned_unless(names: list[str], obj: Obj) -> Obj:
    if obj["kind"] != "Node" or obj["metadata"]["name"] in names:
        return obj
    return obj | {"spec": obj.get("spec", {}) | {"unschedulable": True}}


def _ask_podplan(objects: list[Obj], version: str, gates: str) -> Obj:
    dump = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    flags = ["--kube-version", version, *(["--feature-gates", gates] if gates else [])]
    run = run_podplan("why", "-c", "-", "--no-fixes", *flags, "-o", "json", stdin=dump)
    if not run.stdout:
        return {"error": run.stderr.strip()}
    nominations = {key(obj): nominated_node(obj) for obj in objects if obj["kind"] == "Pod"}
    pods = {f"{pod['namespace']}/{pod['name']}": pod for pod in run.json()["pods"]}
    return {name: _verdict(pod, nominations[name]) for name, pod in pods.items()}


def _verdict(pod: Obj, nominated: str | None) -> Obj:
    """One pod of `why -o json` in the shape of a record, but with every equally good preemption."""
    if pod["best"] == [nominated]:  # kube-scheduler then looks at no other node
        return {"feasible": [nominated]}
    feasible = {node["name"]: node for node in pod["nodes"] if node["feasible"]}
    verdict: Obj = {"feasible": sorted(feasible)}
    if len(feasible) > 1:
        verdict["scores"] = {name: {p: s for p, s in node["scores"].items() if s} for name, node in feasible.items()}
    elif preemption := pod["preemption"]:
        ties = [preemption, *(tie for tie in preemption["ties"] if tie["node"] != preemption["node"])]
        verdict["ties"] = {tie["node"]: sorted(tie["victims"]) for tie in ties}
    elif not feasible:
        verdict["message"] = pod["message"]
        if pod["message"].startswith(_ERROR):
            verdict["first reasons"] = [node["reasons"][0]["detail"] for node in pod["nodes"] if node["reasons"]]
    return verdict


def _agrees(expected: Obj, found: Obj) -> bool:
    if preemption := expected.get("preemption"):
        return found.get("ties", {}).get(preemption["node"]) == preemption["victims"]
    if expected.get("message", "").startswith(_ERROR):  # of several nodes' errors, a race decides which is reported
        return any(each.endswith(expected["message"].removeprefix(_ERROR)) for each in found.get("first reasons", ()))
    return found == expected
