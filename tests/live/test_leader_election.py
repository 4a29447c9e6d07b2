"""The Lease, against a stand-in server and on a clock that the tests move."""

import time
from types import SimpleNamespace

import pytest

from podplan.live.client.address import Address
from podplan.live.client.connection import Connection
from podplan.live.scheduler import leader_election, scheduling
from podplan.live.scheduler.leader_election import LeaderElector, LeaseLostError, lease_name
from podplan.live.scheduler.writes import Writer
from podplan.model import names
from podplan.model.decoding import Decoder
from tests.live.running import scheduler_in_thread
from tests.live.stand_in import DROP, status
from tests.manifests import node, pod, stored
from tests.reference.control_plane import wait_for


@pytest.fixture
def clock(monkeypatch):
    """The electors' clock, which is `ahead` of the real one."""
    clock = SimpleNamespace(ahead=0, monotonic=lambda: time.monotonic() + clock.ahead)
    monkeypatch.setattr(leader_election, "time", clock)
    return clock


@pytest.fixture
def candidate(server, monkeypatch):
    """Makes electors that do not renew."""
    monkeypatch.setattr(LeaderElector, "_keep_renewing", lambda self: None)
    return lambda: LeaderElector(Connection(Address()), "podplan", print)


def ours(name):
    return stored(pod(name, cpu="1", schedulerName="podplan"))


def test_the_leader_stops_before_a_standby_can_start(candidate, clock):
    leader, standby = candidate(), candidate()
    assert leader.try_acquire()
    assert not standby.try_acquire()
    clock.ahead = 10
    assert not leader.is_leader
    assert not standby.try_acquire()
    clock.ahead = 15
    assert standby.try_acquire()


@pytest.mark.parametrize("renewed", ["2001-01-01T00:00:00.000000Z", "2999-01-01T00:00:00.000000Z"])
def test_the_holders_clock_plays_no_part(server, candidate, clock, renewed):
    spec = {"holderIdentity": "other", "leaseDurationSeconds": 60, "renewTime": renewed}
    server.lease = {"metadata": {"resourceVersion": "1"}, "spec": spec}
    standby = candidate()
    assert not standby.try_acquire()
    clock.ahead = 59
    spec["renewTime"] = renewed.replace("00Z", "01Z")
    assert not standby.try_acquire()
    clock.ahead = 100
    assert not standby.try_acquire()
    clock.ahead = 119
    assert standby.try_acquire()
    assert server.lease["spec"]["leaseTransitions"] == 1


def test_a_released_lease_is_free_at_once_and_a_deleted_one_is_not(server, candidate):
    first, second, third = candidate(), candidate(), candidate()
    assert first.try_acquire()
    first.stop(release=True)
    assert second.try_acquire()
    assert not third.try_acquire()
    server.lease = None
    assert not third.try_acquire()


def test_the_loser_of_a_race_stands_by(server, candidate):
    server.interfere = lambda request: status(409) if request.method == "POST" else None
    assert not candidate().try_acquire()


def test_a_binding_is_not_retried_after_the_lease_is_lost(server, candidate, clock):
    def drop_slowly(request):
        clock.ahead = 10
        return DROP

    leader = candidate()
    assert leader.try_acquire()
    server.interfere = drop_slowly
    with pytest.raises(LeaseLostError):
        Writer(Connection(Address()), "podplan", leader).bind(Decoder().from_document(ours("p")), "n")
    [binding] = server.asked("/binding", "POST")
    assert float(binding.query["timeout"].removesuffix("s")) <= 15


def test_after_a_lost_lease_it_stands_by_and_then_lists_afresh(server, clock, monkeypatch):
    server.items["nodes"] = [stored(node("n", cpu="1"))]
    with scheduler_in_thread(monkeypatch) as lines:
        wait_for(lambda: lines, "the scheduler to lead")
        server.interfere = lambda request: status(500) if "/leases" in request.path else None
        wait_for(lambda: "cannot be renewed" in lines[-1], "a failed renewal")
        clock.ahead = 10
        wait_for(lambda: any("Waiting for the Lease" in line for line in lines), "the scheduler to stand by")

        # No watch tells of the pod that another leader bound meanwhile.
        server.items["pods"] = [stored(pod("theirs", cpu="1", nodeName="n")), ours("late")]
        server.lease["spec"]["holderIdentity"] = ""
        server.interfere = lambda request: None
        wait_for(lambda: "Insufficient cpu" in lines[-1], "a verdict")
    assert not server.asked("/binding", "POST")
    assert server.lease["spec"]["holderIdentity"] == ""


def test_the_lease_is_not_released_while_a_binding_may_still_land(server, monkeypatch):
    monkeypatch.setattr(scheduling, "_SHUTDOWN_SECONDS", 0)
    server.items.update(nodes=[stored(node("n"))], pods=[ours("p")])
    server.interfere = lambda request: DROP if request.path.endswith("/binding") else None
    with scheduler_in_thread(monkeypatch):
        wait_for(lambda: server.asked("/binding", "POST"), "a binding")
    assert server.lease["spec"]["holderIdentity"]


def test_every_scheduler_name_has_a_lease_of_its_own():
    leases = {lease_name(name) for name in ("batch", "Batch", "example.com/batch", "x" * 253)}
    assert len(leases) == 4
    assert not any(map(names.subdomain, leases))
