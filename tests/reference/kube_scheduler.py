"""Asks the real kube-scheduler about one pod at a time.

The scheduler runs as a user who may only read. It decides as ever, but its bindings and evictions are refused, so
nothing needs putting back between questions. Its verdicts are read from its log.

It restarts for each cluster, and scores every node, on one thread, with `SchedulerAsyncPreemption` off. The other
feature gates have their defaults, unless the case has `gates`. A test checks this method against a scheduler that
could write.
"""

import contextlib
import json
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from tests.reference.control_plane import ApiError, Obj, RefCluster, address, plain_message
from tests.reference.decisions import key, nominated_node

CONFIG = "KubeSchedulerConfiguration"
CANDIDATE_CAP = 100

_MERGE = "application/merge-patch+json"
_LOG_LEVELS = "--vmodule=schedule_one=10,default_preemption=5,default_binder=3,binder=4"
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_EVENT = re.compile(rf"\] ({_QUOTED})(.*)")
_FIELD = re.compile(rf" (\w+)=({_QUOTED}|\S+)")
_REFUSED_EVICTION = re.compile(r'pods "([^"]+)" is forbidden: .*? in the namespace "([^"]+)"')
_ENDINGS = {
    "Unable to schedule pod; no fit; waiting",
    "Unable to schedule pod; no nodes are registered to the cluster; waiting",
    "Error scheduling pod; retrying",
}


class UnstableCaseError(Exception):
    """A nominee among the objects would not stay as it is, so the probes would not all see one cluster."""


class Examiner:
    """Loads each case in turn into one API server."""

    def __init__(self, cluster: RefCluster) -> None:
        self.cluster = cluster
        self.version = cluster.version()
        self._reader = _admit_reader(cluster)

    def answer(self, case: Obj) -> Obj:
        """The case with kube-scheduler's verdicts, and with its objects as the API server gave them back."""
        configs = [obj for obj in case["objects"] if obj["kind"] == CONFIG]
        objects = [obj for obj in case["objects"] if obj["kind"] != CONFIG]
        served: dict[str, Obj] = {}
        try:
            for obj in objects:
                served[address(obj)] = self._create(obj)
            with self._scheduler(configs, case.get("gates", "")) as log:
                expect = self._read_nominees(objects, log)
                probes = []
                for probe in case["probes"]:
                    probes.append(self._submit(probe, objects, served))
                    try:
                        expect[key(probe)] = next(verdict for pod, verdict in _verdicts(log) if pod == key(probe))
                    finally:
                        self._remove(probe)
        finally:
            for obj in reversed(served.values()):
                self._remove(obj)
        dump = {"objects": [*map(_less_bookkeeping, served.values()), *configs]}
        dump["probes"] = list(map(_less_bookkeeping, probes))
        return case | {"kubernetes": self.version, "expect": expect, "served": dump}

    @contextlib.contextmanager
    def _scheduler(self, configs: list[Obj], case_gates: str) -> Iterator[TextIO]:
        # Evicting in the background, it would try a refused preemption again at once, and for ever.
        gates = [] if self.version.startswith("1.31.") else ["--feature-gates=SchedulerAsyncPreemption=false"]
        if not case_gates:  # the API server may have them on for other cases
            gates += [flag.replace("=true", "=false") for flag in self.cluster.gate_flags]
        self.cluster.start_scheduler(
            _LOG_LEVELS,
            *gates,
            clientConnection={"kubeconfig": str(self._reader), "qps": 5000, "burst": 5000},
            percentageOfNodesToScore=100,
            parallelism=1,  # so that every candidate for preemption in the log was really weighed
            **({"profiles": configs[0]["profiles"]} if configs else {}),
        )
        try:
            with self.cluster.log("kube-scheduler").open() as log:
                yield log
        finally:
            self.cluster.stop("kube-scheduler")

    def _read_nominees(self, objects: list[Obj], log: TextIO) -> Obj:
        nominees = {key(obj) for obj in objects if obj["kind"] == "Pod" and nominated_node(obj)}
        expect: Obj = {}
        while expect.keys() < nominees:
            pod, expect[pod] = next(_verdicts(log))
            if "not eligible" not in expect[pod].get("message", ""):
                raise UnstableCaseError(f"{pod}: {expect[pod]}")
        return expect

    def _create(self, obj: Obj) -> Obj:
        if obj["kind"] == "Namespace":  # never removed, as no controller runs to finish that
            return self.cluster.call("PATCH", address(obj) + "?fieldManager=case", obj, "application/apply-patch+yaml")
        for _ in range(100):
            try:
                made = self.cluster.create(obj)
            except ApiError as error:
                if error.status.get("code") != 403:
                    raise
                time.sleep(0.01)  # admission has not yet seen a class that was just made
            else:
                return self.cluster.call("GET", address(obj)) if "deletionTimestamp" in obj["metadata"] else made
        return self.cluster.create(obj)

    def _submit(self, probe: Obj, objects: list[Obj], served: dict[str, Obj]) -> Obj:
        """A pod that needs a status, or claims that name its UID, waits behind a gate until it has them."""
        uid = probe["metadata"].get("uid")
        claims = [
            obj for obj in objects if uid in (owner["uid"] for owner in obj["metadata"].get("ownerReferences", ()))
        ]
        if not claims and "status" not in probe:
            return self._create(probe)
        made = self._create(probe | {"spec": probe["spec"] | {"schedulingGates": [{"name": "example.com/wait"}]}})
        for claim in claims:
            owners = [claim["metadata"]["ownerReferences"][0] | {"uid": made["metadata"]["uid"]}]
            patch = {"metadata": {"ownerReferences": owners}}
            served[address(claim)] = self.cluster.call("PATCH", address(claim), patch, _MERGE)
            time.sleep(0.03)  # claims reach the scheduler by another watch than pods do
        opened = self.cluster.call("PATCH", address(probe), {"spec": {"schedulingGates": None}}, _MERGE)
        opened["status"].pop("conditions", None)  # they still speak of the gate
        return opened

    def _remove(self, obj: Obj) -> None:
        if obj["metadata"].get("finalizers"):
            self.cluster.call("PATCH", address(obj), {"metadata": {"finalizers": None}}, _MERGE)
        elif obj["kind"] != "Namespace":
            self.cluster.call("DELETE", address(obj), {"gracePeriodSeconds": 0, "propagationPolicy": "Background"})


def _admit_reader(cluster: RefCluster) -> Path:
    """The kubeconfig of a user who may read everything and write nothing."""
    group = "rbac.authorization.k8s.io"
    head = {"apiVersion": f"{group}/v1", "metadata": {"name": "reader"}}
    rule = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}
    role, user = ({"apiGroup": group, "kind": kind, "name": "reader"} for kind in ("ClusterRole", "User"))
    cluster.create(head | {"kind": "ClusterRole", "rules": [rule]})
    cluster.create(head | {"kind": "ClusterRoleBinding", "roleRef": role, "subjects": [user]})
    config = json.loads(cluster.kubeconfig.read_text())
    config["users"][0]["user"]["as"] = "reader"
    path = cluster.dir / "reader.kubeconfig"
    path.write_text(json.dumps(config))
    return path


def _less_bookkeeping(obj: Obj) -> Obj:
    return obj | {"metadata": {name: value for name, value in obj["metadata"].items() if name != "managedFields"}}


def _events(log: TextIO) -> Iterator[tuple[str, dict[str, str]]]:
    """Each structured line of the log, as it is written."""
    line, deadline = "", time.monotonic() + 60
    while time.monotonic() < deadline:
        line += log.readline()
        if not line.endswith("\n"):
            time.sleep(0.002)
            continue
        if event := _EVENT.search(line):
            fields = {name: json.loads(text) if text[0] == '"' else text for name, text in _FIELD.findall(event[2])}
            yield json.loads(event[1]), fields
        line = ""
    raise TimeoutError(f"kube-scheduler gave no verdict; its log ends:\n{Path(log.name).read_text()[-2000:]}")


def _verdicts(log: TextIO) -> Iterator[tuple[str, Obj]]:
    """Each pod that the scheduler is done with. By then it has forgotten a placement that it could not bind."""
    scores: dict[str, Obj] = defaultdict(dict)
    chosen: dict[str, str] = {}
    candidates: dict[str, list[str]] = defaultdict(list)
    for event, fields in _events(log):
        pod = fields.get("pod", "")
        if event == "Attempting to schedule pod":
            candidates.clear()
        elif event == "Plugin scored node for pod":
            score = int(fields["score"])
            scores[pod].setdefault(fields["node"], {}).update({fields["plugin"]: score} if score else {})
        elif event == "Calculated node's final score for pod":  # the only line, if every plugin skips the pod
            scores[pod].setdefault(fields["node"], {})
        elif event in ("AssumePodVolumes", "Attempting to bind pod to node") or _is_refused_claim(event, fields):
            chosen[pod] = fields["node"]
        elif event == "Pod is a potential preemption victim on node":
            candidates[fields["node"]].append(pod)
        elif event not in _ENDINGS:
            continue
        elif pod in scores:
            yield pod, {"feasible": sorted(scores[pod]), "scores": dict(sorted(scores.pop(pod).items()))}
        elif pod in chosen:  # a sole feasible node is not scored
            yield pod, {"feasible": [chosen.pop(pod)]}
        elif refused := _REFUSED_EVICTION.search(fields.get("err", "")):
            yield pod, {"feasible": [], "preemption": _preemption(f"{refused[2]}/{refused[1]}", candidates)}
        else:
            yield (
                pod,
                {"feasible": [], "message": plain_message(fields.get("err", "no nodes available to schedule pods"))},
            )


def _is_refused_claim(event: str, fields: dict[str, str]) -> bool:
    """A claim is written before its pod is bound, so only this line names the node of a pod that has one."""
    return event == "Plugin failed" and "is forbidden" in fields["err"] and "node" in fields


def _preemption(victim: str, candidates: dict[str, list[str]]) -> Obj:
    (node,) = (name for name, victims in candidates.items() if victim in victims)
    preemption: Obj = {"node": node, "victims": sorted(candidates[node])}
    if len(candidates) >= CANDIDATE_CAP:
        preemption["among"] = sorted(candidates)
    return preemption
