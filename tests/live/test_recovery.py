"""The scheduler against a stand-in server that drops, refuses and forgets."""

from podplan.live.scheduler import scheduling
from tests.live.running import scheduler, scheduler_in_thread
from tests.live.stand_in import DROP, status
from tests.manifests import node, pod, stored
from tests.reference.control_plane import wait_for


def ours(name, **options):
    return stored(pod(name, schedulerName="podplan", **{"cpu": "1"} | options))


def bindings(server):
    return [(r.body["metadata"]["name"], r.body["target"]["name"]) for r in server.asked("/binding", "POST")]


def conditions(server, name):
    return [r.body["status"]["conditions"][0] for r in server.asked(f"/pods/{name}/status", "PATCH")]


def watches(server):
    return [request.query["resourceVersion"] for request in server.asked("/pods") if "watch" in request.query]


def test_a_dropped_watch_resumes_and_an_expired_one_relists(server, tmp_path):
    server.items.update(nodes=[stored(node("n", cpu="2"))], pods=[stored(pod("resident", cpu="1", nodeName="n"))])
    notices = server.notices["pods"]
    with scheduler(server.kubeconfig, tmp_path / "log"):
        notices.put({"type": "ADDED", "object": ours("first")})
        notices.put({"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "12"}}})
        notices.put(DROP)
        wait_for(lambda: bindings(server) and watches(server) == ["7", "12"], "the watch to resume")

        # The list does not yet show the binding of `first`, whose room must stay taken.
        server.items["pods"] += [ours("first"), ours("second")]
        notices.put({"type": "ERROR", "object": status(410)[1]})
        assert "1 Insufficient cpu" in wait_for(lambda: conditions(server, "second"), "a verdict")[0]["message"]
        assert bindings(server) == [("first", "n")]

        del server.items["pods"][0]  # no watch ever tells of this
        notices.put({"type": "ERROR", "object": status(410)[1]})
        wait_for(lambda: bindings(server) == [("first", "n"), ("second", "n")], "the freed room to be used")


def test_a_refused_binding_gives_its_room_back_and_is_tried_again(server, tmp_path):
    server.items.update(nodes=[stored(node("n", cpu="1"))], pods=[ours("refused"), ours("next")])
    server.interfere = lambda r: status(403, "a webhook says no") if r.path.endswith("refused/binding") else None
    with scheduler(server.kubeconfig, tmp_path / "log"):
        wait_for(lambda: len(conditions(server, "refused")) == 2, "the second try")
    assert bindings(server) == [("refused", "n"), ("next", "n")]
    rejected, full = conditions(server, "refused")
    assert (rejected["reason"], rejected["message"]) == ("SchedulerError", "Binding rejected: a webhook says no")
    assert "1 Insufficient cpu" in full["message"]


def test_a_binding_whose_answer_was_lost_keeps_its_room(server, tmp_path):
    def lose_the_answer(request):
        if request.path.endswith("lucky/binding"):
            spec = server.items["pods"][0]["spec"]
            answer, spec["nodeName"] = status(409) if "nodeName" in spec else DROP, "n"
            return answer
        return status(403) if request.path.endswith("/lucky") and len(server.asked("/lucky")) == 1 else None

    server.items.update(nodes=[stored(node("n", cpu="1"))], pods=[ours("lucky"), ours("next")])
    server.interfere = lose_the_answer
    with scheduler(server.kubeconfig, tmp_path / "log") as process:
        wait_for(lambda: "Scheduled default/lucky" in (tmp_path / "log").read_text(), "the binding to be confirmed")
        process.terminate()
        assert process.wait(30) == 0
    assert bindings(server) == [("lucky", "n")] * 2


def test_a_victim_that_cannot_be_deleted_costs_the_nomination(server, tmp_path):
    victim = stored(pod("victim", cpu="1", nodeName="n", priority=0))
    server.items.update(nodes=[stored(node("n", cpu="1"))], pods=[victim, ours("urgent", priority=9)])
    server.interfere = lambda request: status(403, "no") if request.method == "DELETE" else None
    with scheduler(server.kubeconfig, tmp_path / "log"):
        wait_for(lambda: len(server.asked("/victim", "DELETE")) == 2, "the second try")
    patches = [request.body["status"] for request in server.asked("/urgent/status", "PATCH")]
    assert list(dict.fromkeys(patch["nominatedNodeName"] for patch in patches)) == ["n", None]
    assert not bindings(server)


def test_a_dry_run_decides_and_writes_nothing(server, tmp_path):
    pods = [
        ours("fits"),
        ours("waits"),
        stored(pod("theirs", cpu="1", schedulerName="other")),
        stored(pod("default", cpu="1")),
    ]
    for made in pods[:2]:
        made["spec"]["schedulerName"] = "batch"
    server.items.update(nodes=[stored(node("n", cpu="1"))], pods=pods)
    log = tmp_path / "log"
    with scheduler(server.kubeconfig, log, "--dry-run", "--name", "batch") as process:
        wait_for(lambda: "FailedScheduling default/waits" in log.read_text(), "the decisions")
        process.terminate()
        assert process.wait(30) == 0
    assert [line.split()[2:4] for line in log.read_text().splitlines()[1:]] == [
        ["Scheduled", "default/fits:"],
        ["FailedScheduling", "default/waits:"],
    ]
    assert {request.method for request in server.requests} == {"GET"}


def test_a_missing_right_ends_it_at_the_start(podplan_cli, server):
    server.interfere = lambda r: status(403, "csinodes is forbidden") if r.path.endswith("csinodes") else None
    run = podplan_cli("scheduler", "--live")
    assert run.exit_code == 2
    assert "csinodes is forbidden" in run.stderr


def test_nothing_is_kept_of_a_deleted_pod_whose_binding_failed(server, monkeypatch):
    monkeypatch.setattr(scheduling, "_INITIAL_BACKOFF_SECONDS", 0.01)
    schedulers, run = [], scheduling.LiveScheduler.run
    monkeypatch.setattr(scheduling.LiveScheduler, "run", lambda self, stop: (schedulers.append(self), run(self, stop)))
    too_big = stored(pod("p", cpu="9", schedulerName="podplan"))
    server.items.update(nodes=[stored(node("n"))], pods=[ours("p")])
    server.interfere = lambda request: status(403) if request.path.endswith("/binding") else None
    with scheduler_in_thread(monkeypatch) as lines:
        wait_for(lambda: server.asked("/binding", "POST"), "a binding")
        server.notices["pods"].put({"type": "MODIFIED", "object": too_big})
        wait_for(lambda: "Insufficient cpu" in lines[-1], "the backoff to end")
        [live] = schedulers
        assert live._last_backoff
        server.notices["pods"].put({"type": "DELETED", "object": too_big})
        wait_for(lambda: not live._cache.pod("default/p"), "the deletion")
    assert not any(
        [live._last_backoff, live._backing_off, live._cache._assumed, live._cache.objects.bare_pods("default")]
    )
    assert "Pod" not in live._cache.objects.kinds()
