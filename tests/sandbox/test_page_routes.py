"""The routes behind the sandbox's page."""

import gc
import json
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import FunctionType, ModuleType
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from podplan.analysis import why
from podplan.analysis.change import NO_CHANGE
from podplan.model.base import Object
from podplan.model.workloads import Template
from podplan.readers.manifests import read_manifests
from podplan.sandbox import server, watch_cache
from podplan.sandbox.ui import explanations
from podplan.simulator.load.loader import Settings, open_cluster
from tests.manifests import listing, node, workload
from tests.sandbox.wire import DEPLOYMENTS, PODS

PAYMENTS = Path(__file__).parents[2] / "examples/payments.yaml"


def ask(sandbox, path, query=(), body=None, kind="application/json"):
    request = Request(f"{sandbox.page_url}{path}?{urlencode(query)}", body, {"Content-Type": kind})
    try:
        with build_opener(ProxyHandler({})).open(request) as response:
            return json.load(response)
    except HTTPError as error:
        with error:
            return error.code


def pods_in(update):
    return [row for batch in update["frame"]["batches"] for row in batch["pods"]]


@pytest.mark.podplan_cluster(listing(node("a"), node("b"), workload("web", 50, cpu="1m")))
def test_only_what_has_changed_is_sent_again(podplan_sandbox, monkeypatch):
    first = ask(podplan_sandbox, "update")
    assert (first["whole"], len(pods_in(first))) == (True, 50)
    podplan_sandbox.step("scale deploy web --replicas=51")
    second = ask(podplan_sandbox, "update", first["cursor"])
    assert (second["whole"], len(pods_in(second)), second["frame"]["nodes"], len(second["lines"])) == (False, 1, [], 1)

    monkeypatch.setattr(watch_cache, "MAX_CHANGES", 1)
    for replicas in (53, 55):
        podplan_sandbox.step(f"scale deploy web --replicas={replicas}")
    late = ask(podplan_sandbox, "update", second["cursor"])
    assert (late["whole"], len(pods_in(late))) == (True, 55)


def test_bad_requests_change_nothing(podplan_sandbox):
    def step(line, **options):
        return ask(podplan_sandbox, "step", body=json.dumps({"line": line}).encode(), **options)

    before = ask(podplan_sandbox, "update")["cursor"]["version"]
    assert step("cordon worker", kind="text/plain") == 415
    assert step(7) == 400
    assert not step("cordn worker")["ok"]
    assert not step(f"apply -f {PAYMENTS}")["ok"]  # the page has no right to the owner's files
    assert ask(podplan_sandbox, "update", {"version": "new"}) == 400
    assert ask(podplan_sandbox, "why", {"pod": "default/none"}) is None
    assert ask(podplan_sandbox, "update")["cursor"]["version"] == before


def test_the_timeline_gives_whole_seconds_as_the_clock_does(podplan_sandbox):
    podplan_sandbox.step("wait 2500ms")
    assert ask(podplan_sandbox, "step", body=b'{"line": "cordon worker"}')["ok"]
    assert {when for _, when, *_ in ask(podplan_sandbox, "update")["lines"]} == {"+2s"}


def test_the_timeline_does_not_repeat_a_password_to_other_pages(podplan_sandbox):
    podplan_sandbox.step("create deployment web --image=web")
    assert ask(podplan_sandbox, "step", body=b'{"line": "set env deploy/web PASSWORD=hunter2"}')["ok"]
    update = json.dumps(ask(podplan_sandbox, "update"))
    assert "set env" in update
    assert "hunter2" not in update


def test_the_api_answers_while_fixes_are_tried(podplan_sandbox, wire, monkeypatch):
    started, may_end, real_why = threading.Event(), threading.Event(), why.why

    def held_why(*args, **options):
        started.set()
        assert may_end.wait(120)
        return real_why(*args, **options)

    podplan_sandbox.step(["apply", "-f", str(PAYMENTS)])
    query = {"pod": "default/" + wire.names(f"{PODS}?fieldSelector=status.phase=Pending")[0]}
    undisturbed = ask(podplan_sandbox, "fixes", query)
    assert undisturbed["found"]
    monkeypatch.setattr(explanations, "why", held_why)
    with ThreadPoolExecutor(1) as pool:
        search = pool.submit(ask, podplan_sandbox, "fixes", query)
        try:
            assert started.wait(60)
            wire.must("DELETE", f"{DEPLOYMENTS}/payments")
            assert wire.names(PODS) == []
        finally:
            may_end.set()
        assert search.result() == undisturbed


def sizes_of_containers(root):
    """Each dict, list and set that `root` leads to, with its size.

    Code is not followed, nor frozen API objects and their pod templates, whose lazy fields any thread may fill alike.
    """
    seen, found = {id(root)}, [root]
    for value in found:
        for inner in gc.get_referents(value):
            if id(inner) not in seen and not isinstance(inner, type | ModuleType | FunctionType | Object | Template):
                seen.add(id(inner))
                found.append(inner)
    return [(value, len(value)) for value in found if isinstance(value, dict | list | set | deque)]


@pytest.mark.parametrize("searched", ["fork", "live"])
def test_an_isolated_fork_shares_no_cache_with_the_live_cluster(searched):
    """A cache that both used would be written from two threads."""
    plane = open_cluster([PAYMENTS.parent / "production/cluster"], Settings())
    server.start_session(plane, 0, read_manifests([PAYMENTS], plane.warnings))
    fork = plane.isolated_fork()
    busy, idle = (fork, plane) if searched == "fork" else (plane, fork)
    before = sizes_of_containers(idle)
    answer = why.why(busy, NO_CHANGE, None, None, every_node=False)
    assert any(case.explanation.fixes for case in answer.cases)
    assert [value for value, size in before if len(value) != size] == []
