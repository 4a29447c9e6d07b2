"""Karpenter's disruption loop: it tries empty nodes, drift, several nodes and one node, until one of them acts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache, partial
from itertools import chain, zip_longest
from operator import attrgetter

from msgspec.structs import replace

from podplan.autoscaling import node_pools
from podplan.autoscaling.base import DRAINS, Decision, Kept, NewEvent, Obstacle
from podplan.autoscaling.karpenter import budgets, consolidation, forced, launching, provisioning
from podplan.autoscaling.karpenter.candidates import DO_NOT_DISRUPT, DisruptionCandidate, protected_until
from podplan.autoscaling.karpenter.cluster import ClusterState, cluster_of
from podplan.autoscaling.karpenter.consolidation import UNCONSOLIDATABLE, DisruptionCommand
from podplan.autoscaling.karpenter.memory import DisruptionMethod, Proposal, memory_of
from podplan.autoscaling.karpenter.obstacles import Obstacles
from podplan.autoscaling.node_pools import DisruptionReason
from podplan.model.base import Object

_VALIDATION_SECONDS = 15
_POLLING_SECONDS = 10
_SYNC_SECONDS = 1
"""After a command the next pass begins at once, which is as soon as Karpenter has seen its own writes."""
_NOMINATION_SECONDS = 20
_UNCONSOLIDATABLE_EVENT_SECONDS = 15 * 60


def decide(cluster: ClusterState) -> Decision:
    """Return what Karpenter does now, and when it must look again."""
    proposal = memory_of(cluster.plane).proposal
    if proposal and proposal.valid_at > cluster.plane.now:
        return Decision(remove=forced.deletions(cluster), recheck_at=proposal.valid_at)
    return _DisruptionPass(cluster).decide()


def _explainer(cluster: ClusterState) -> Callable[[str], str]:
    """Return a function that says why a node cannot be consolidated as the cluster is now.

    That takes a whole simulation, and few Events are ever read. So it runs when asked, on a fork.
    """
    fork, autoscaled = cluster.plane.fork(), list(cluster.autoscaled.values())
    obstacles = cache(lambda: Obstacles(cluster_of(fork, autoscaled)))

    @cache
    def explain(name: str) -> str:
        result = obstacles().consolidator.explain([one for one in obstacles().candidates if one.name == name])
        return result.message if isinstance(result, Kept) else "Can't consolidate the node"

    return explain


class _DisruptionPass:
    """One pass of the loop."""

    def __init__(self, cluster: ClusterState) -> None:
        self._cluster = cluster
        self._plane = cluster.plane
        self._memory = memory_of(cluster.plane)
        self._obstacles = Obstacles(cluster)
        self._candidates = sorted(self._obstacles.candidates, key=attrgetter("savings_ratio"), reverse=True)
        self._kept: dict[str, Kept] = {}
        """By node, the obstacles that this pass has met."""
        self._simulated: list[DisruptionCandidate] = []
        """The nodes whose removal this pass has simulated in vain."""

    def decide(self) -> Decision:
        proposal, self._memory = self._memory.proposal, replace(self._memory, proposal=None)
        decision = forced.decide(self._cluster) or self._act(proposal)
        expiries = (one.expires_at for one in self._candidates if one.expires_at)
        return decision._replace(
            memory=replace(self._memory, pod_events=self._obstacles.pod_events),
            recheck_at=min(self._timers(decision), default=None),
            wake_at=min(chain(expiries, budgets.next_changes(self._cluster)), default=None),
        )

    def _timers(self, decision: Decision) -> Iterator[datetime]:
        if decision.recheck_at:
            yield decision.recheck_at
        yield from self._obstacles.nominated_until.values()
        yield from self._obstacles.recently_changed.values()
        for one in self._candidates:
            for pod in one.annotated:
                if pod.metadata.annotations[DO_NOT_DISRUPT] != "true" and (when := protected_until(self._plane, pod)):
                    yield when

    def _act(self, proposal: Proposal | None) -> Decision:
        """Carry out the last pass's proposal if it is still valid, or else go on to the next method."""
        if proposal and (command := self._validate(proposal)):
            return self._carry_out(command)
        methods = {
            DisruptionMethod.EMPTINESS: lambda: self._empty(self._candidates),
            DisruptionMethod.DRIFT: self._drift,
            DisruptionMethod.MULTI_NODE: self._multi_node,
            DisruptionMethod.SINGLE_NODE: self._single_node,
        }
        for method, find_command in methods.items():
            if (proposal is None or method > proposal.method) and (command := find_command()):
                return self._carry_out(command) if method is DisruptionMethod.DRIFT else self._propose(method, command)
        if proposal:
            return Decision(recheck_at=self._plane.after(_POLLING_SECONDS))
        return Decision(events=[*self._report_obstacles(), *self._report_simulations()])

    def _propose(self, method: DisruptionMethod, command: DisruptionCommand) -> Decision:
        names, valid_at = tuple(one.name for one in command.candidates), self._plane.after(_VALIDATION_SECONDS)
        self._memory = replace(self._memory, proposal=Proposal(method, names, len(command.replacements), valid_at))
        return Decision(recheck_at=valid_at)

    # The methods

    def _may_consolidate(self, one: DisruptionCandidate) -> bool:
        """Return True if the node may be consolidated now. If an obstacle keeps it, note that for its Event."""
        if kept := self._obstacles.why_not_consolidated(one):
            self._kept.setdefault(one.name, kept)
        return not kept and one.name not in self._obstacles.recently_changed

    def _within_budgets(
        self, candidates: Iterable[DisruptionCandidate], reason: DisruptionReason
    ) -> list[DisruptionCandidate]:
        """Return the first nodes of each pool that may be consolidated, as many as its budgets allow."""
        left, allowed = self._obstacles.allowances(reason).copy(), []
        for one in candidates:
            if left[one.pool.name] and one.is_empty == (reason == "Empty") and self._may_consolidate(one):
                left[one.pool.name] -= 1
                allowed.append(one)
        return allowed

    def _empty(self, candidates: Sequence[DisruptionCandidate]) -> DisruptionCommand | None:
        empty = self._within_budgets(candidates, "Empty")
        return DisruptionCommand("Empty", empty) if empty else None

    def _drift(self) -> DisruptionCommand | None:
        """Return the command for the first drifted node that can be replaced. Empty ones come first."""
        drifted = (one for one in self._obstacles.candidates if one.drift)
        for one in sorted(drifted, key=lambda one: bool(one.reschedulable)):
            result = self._obstacles.replace_drifted(one)
            if isinstance(result, DisruptionCommand):
                return result
            self._kept[one.name] = result
        return None

    def _multi_node(self) -> DisruptionCommand | None:
        """Return a command for two or more nodes, within the budgets."""
        allowed = self._within_budgets(self._candidates, "Underutilized")
        return self._obstacles.consolidator.multi_node_command(allowed) if len(allowed) > 1 else None

    def _single_node(self) -> DisruptionCommand | None:
        """Return the first command for one node. The pools take turns."""
        by_pool: dict[str, list[DisruptionCandidate]] = {}
        for one in self._candidates:
            if not one.is_empty and self._obstacles.allowances("Underutilized")[one.pool.name]:
                by_pool.setdefault(one.pool.name, []).append(one)
        in_turns = filter(None, chain.from_iterable(zip_longest(*by_pool.values())))
        for one in filter(self._may_consolidate, in_turns):
            if command := self._obstacles.consolidator.command([one]):
                return command
            self._simulated.append(one)
        return None

    def _validate(self, proposal: Proposal) -> DisruptionCommand | None:
        """Return the command for a proposal's nodes, if there still is one with as many replacements."""
        proposed = [one for one in self._candidates if one.name in proposal.nodes]
        if proposal.method is DisruptionMethod.EMPTINESS:
            return self._empty(proposed)
        if len(self._within_budgets(proposed, "Underutilized")) < len(proposal.nodes):
            return None
        command = self._obstacles.consolidator.command(proposed)
        return command if command and len(command.replacements) == proposal.replacements else None

    # The outcome

    def _carry_out(self, command: DisruptionCommand) -> Decision:
        """Return the decision that launches the replacements and removes the nodes. Remember where the pods go."""
        nodes, cause = [one.node for one in command.candidates], consolidation.describe(command)
        if command.reason != "Drifted":
            moved = {uid: self._plane.now for one in command.candidates for uid in one.owners}
            self._memory = replace(self._memory, moved_at={**self._memory.moved_at, **moved})
        for claim in command.replacements:
            provisioning.note_assumptions(self._cluster, claim.pool)
        replacements = launching.launch(self._cluster, command.replacements)
        leaving = {pod.key for name in DRAINS(self._plane) for pod in self._plane.store.pods_on(name)}
        destinations = {key: node for key, node in self._memory.destinations.items() if key in leaving}
        destinations |= {key: node.name for key, node in command.on_existing.items()}
        for claim, node in zip(command.replacements, replacements, strict=True):
            destinations |= {pod.key: node for pod in claim.pods}
        until = self._plane.after(_NOMINATION_SECONDS)
        nominated = self._obstacles.nominated_until | {node.name: until for node in command.on_existing.values()}
        self._memory = replace(self._memory, destinations=destinations, nominated_until=nominated)
        return Decision(
            add=replacements,
            remove=[forced.removal(self._cluster, node, cause) for node in nodes],
            events=[NewEvent(node, "DisruptionTerminating", f"Disrupting Node: {command.reason}") for node in nodes],
            recheck_at=self._plane.after(_SYNC_SECONDS),
        )

    def _report_simulations(self) -> list[NewEvent]:
        """Return an Event for each node that was simulated in vain, unless it has had one in the last 15 minutes."""
        since = self._plane.after(-_UNCONSOLIDATABLE_EVENT_SECONDS)
        reported = {name: time for name, time in self._memory.unconsolidatable_at.items() if time > since}
        nodes = [one.node for one in self._simulated if one.name not in reported]
        reported |= {node.name: self._plane.now for node in nodes}
        self._memory = replace(self._memory, unconsolidatable_at=reported)
        if not nodes:
            return []
        explain = _explainer(self._cluster)
        return [NewEvent(node, UNCONSOLIDATABLE, partial(explain, node.name)) for node in nodes]

    def _report_obstacles(self) -> list[NewEvent]:
        """Return an Event for each obstacle that is new."""
        events: dict[str, tuple[Object, Kept]] = {
            one.name: (one.node, kept)
            for one in self._candidates
            if (kept := self._kept.get(one.name)) and kept.obstacle is not Obstacle.TIMER
        }
        for pool_name in dict.fromkeys(one.pool.name for one in self._candidates):
            about = self._plane.store.find(node_pools.KIND, "", pool_name)
            for reason in ("Empty", "Drifted", "Underutilized"):
                if about and not budgets.limit(self._cluster, pool_name, reason):
                    events[f"{pool_name}/{reason}"] = about, self._obstacles.over_budget(pool_name, reason)
        said = self._memory.last_messages
        self._memory = replace(self._memory, last_messages={key: kept.message for key, (_, kept) in events.items()})
        new = ((about, kept) for key, (about, kept) in events.items() if said.get(key) != kept.message)
        return [NewEvent(about, kept.reason, kept.message) for about, kept in new]
