"""Karpenter's disruption loop: it tries empty nodes, drift, several nodes and one node, and stops at the first to act.

Expiry, deletion and a static pool's size come before all of these, and heed no budget.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property
from itertools import chain, zip_longest

from msgspec.structs import replace

from podplan.autoscaling import node_pools
from podplan.autoscaling.base import DRAINS, Decision, Kept, Notice, Obstacle, Removal, is_daemon
from podplan.autoscaling.karpenter import budgets, consolidation, drift, launching, provisioning
from podplan.autoscaling.karpenter.candidates import BLOCKED, DISRUPTED, DO_NOT_DISRUPT, Candidate, protected_until
from podplan.autoscaling.karpenter.cluster import Cluster
from podplan.autoscaling.karpenter.consolidation import UNCONSOLIDATABLE, Command, Consolidator, within_budgets
from podplan.autoscaling.karpenter.memory import Proposal, recall
from podplan.autoscaling.karpenter.node_claims import NodeClaim
from podplan.autoscaling.karpenter.offerings import INITIALIZED, REGISTERED, Offerings
from podplan.autoscaling.karpenter.plans import Plan
from podplan.autoscaling.node_pools import POOL_LABEL, DisruptionReason, NodeClaimSpec, seconds_of
from podplan.model.base import Object
from podplan.model.nodes import Node
from podplan.model.pods import Pod

_VALIDATION_SECONDS = 15
_MOST_RELAUNCHES = 3
_FINALIZER = "karpenter.sh/termination"
_SHOW_POOLS = "dump the NodePools too, or take a new snapshot"


def _pod_uids(pods: Sequence[Pod]) -> frozenset[str]:
    return frozenset(pod.metadata.uid for pod in pods if pod.active and not is_daemon(pod))


class Disruption:
    """One pass of the loop."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._plane = plane = cluster.plane
        self._memory = recall(plane)
        self._kept: dict[str, Kept] = {}
        """By node, the obstacles that this pass has met."""
        self._candidates = [
            Candidate(cluster, pool, node)
            for pool in cluster.offerings.values()
            if pool.name in cluster.specs and pool.spec.is_complete
            for node in cluster.nodes.where(cluster.members(pool.name) & cluster.staying)
        ]

    # What the pass knows of each node

    @cached_property
    def _base(self) -> Plan:
        """The plan for the pods that already need a node."""
        waiting = (self._plane.store.get_by_key(Pod, key) for key in self._plane.scheduler.queue)
        pods = (pod for pod in waiting if pod and not is_daemon(pod) and not pod.status.nominated_node)
        return provisioning.plan_for(self._cluster, pods)

    @cached_property
    def _nominated(self) -> set[str]:
        return {node.name for node in self._base.on_existing.values()}

    @cached_property
    def _pod_events(self) -> dict[str, tuple[frozenset[str], datetime]]:
        """The pods of each node whose pool has a `consolidateAfter`, and when they last changed."""
        events = {}
        for one in self._candidates:
            if one.pool.spec.consolidate_after_seconds:
                uids = _pod_uids(one.contents.pods)
                known = self._memory.pod_events.get(one.name) or self._pod_event_in_dump(one.node)
                events[one.name] = known if known and known[0] == uids else (uids, self._plane.now)
        return events

    def _pod_event_in_dump(self, node: Node) -> tuple[frozenset[str], datetime] | None:
        if self._plane.loaded.lacks(node):
            return None
        pods, claim = self._plane.loaded.pods_on(node.name), drift.dumped_claims(self._plane).get(node.name)
        # With no NodeClaim, a pod may have left just before the dump was taken.
        last = claim.status.last_pod_event_time if claim else None
        return _pod_uids(pods), last or self._plane.began

    def _settles_at(self, one: Candidate) -> datetime | None:
        """Return when the node's `consolidateAfter` ends, if it has not yet."""
        if one.name not in self._pod_events:
            return None
        when = self._plane.after(one.pool.spec.consolidate_after_seconds or 0, self._pod_events[one.name][1])
        return when if when > self._plane.now else None

    @cached_property
    def _consolidator(self) -> Consolidator:
        unsettled = self._cluster.nodes.named(one.name for one in self._candidates if self._settles_at(one))
        return Consolidator(self._base, self._candidates, unsettled)

    def _claim_spec(self, node: Node) -> NodeClaimSpec | None:
        """Return the spec that a node was launched with, as far as it is known."""
        name = node.labels.get(POOL_LABEL, "")
        pool = self._cluster.specs.get(name)
        if not self._plane.loaded.lacks(node):
            if claim := drift.dumped_claims(self._plane).get(node.name):
                return claim.spec
            pool = drift.loaded_pools(self._plane).get(name, pool)
        return pool.template.spec if pool else None

    def _grace_seconds(self, node: Node) -> float | None:
        spec = self._claim_spec(node)
        return seconds_of(spec.termination_grace_period) if spec else None

    @cached_property
    def _expiries(self) -> dict[str, datetime]:
        """When each node expires. One that was overdue in the dump, and was not going, evidently does not."""
        expiries = {}
        for one in self._candidates:
            spec, created = self._claim_spec(one.node), one.node.metadata.creation_timestamp
            if spec and created and (seconds := seconds_of(spec.expire_after)) is not None:
                when = self._plane.after(seconds, created)
                if when > self._plane.began:
                    expiries[one.name] = when
        return expiries

    @cached_property
    def drifted(self) -> dict[str, str]:
        """How each node that has drifted has."""
        checks = {pool: drift.DriftCheck(self._plane, pool) for pool in self._cluster.offerings.values()}
        causes = {one.name: checks[one.pool].cause(one.node) for one in self._candidates}
        return {name: cause for name, cause in causes.items() if cause}

    # Obstacles

    def _blocked(self, one: Candidate, *, passes_pods: bool = False) -> Kept | None:
        """Return what keeps a node from being a candidate."""
        if kept := one.blocked_by_node():
            return kept
        if one.name in self._nominated:
            return Kept(Obstacle.NEEDED, BLOCKED, "Node is nominated for a pending pod")
        return None if passes_pods else one.blocked_by_pods()

    def _unconsolidatable(self, one: Candidate) -> Kept | None:
        """Return what keeps a node from being consolidated, before any simulation."""
        pool, spec = one.pool.name, one.pool.spec
        if INITIALIZED not in one.node.labels and REGISTERED not in one.node.labels:
            return Kept(Obstacle.POOL, BLOCKED, "Node isn't initialized", f"give the node the label {INITIALIZED}=true")
        if not self._plane.dump_info.has_pods and not self._plane.loaded.lacks(one.node):
            return Kept(Obstacle.NEEDED, BLOCKED, "The dump has no pods, so those of this node are not known")
        if kept := self._blocked(one):
            return kept
        if spec.replicas is not None:
            return Kept(Obstacle.POOL, UNCONSOLIDATABLE, f'NodePool "{pool}" is static', "lower its replicas")
        if spec.consolidate_after_seconds is None:
            message = f'NodePool "{pool}" has consolidation disabled'
            return Kept(Obstacle.POOL, UNCONSOLIDATABLE, message, f"give NodePool {pool} a consolidateAfter")
        if not one.is_empty and spec.disruption.consolidation_policy == "WhenEmpty":
            message = f'NodePool "{pool}" has consolidation policy WhenEmpty, but node is not empty'
            remedy = f"set the consolidationPolicy of NodePool {pool} to WhenEmptyOrUnderutilized"
            return Kept(Obstacle.POOL, UNCONSOLIDATABLE, message, remedy)
        if self._settles_at(one):
            message = f"Its pods changed less than {spec.disruption.consolidate_after} ago"
            return Kept(Obstacle.TIMER, UNCONSOLIDATABLE, message, f"wait, or shorten the consolidateAfter of {pool}")
        return self._goes_in_circles(one)

    def _goes_in_circles(self, one: Candidate) -> Kept | None:
        """Return an obstacle if moving one of the node's pods has again and again ended with a new node for it."""
        if not self._memory.relaunches:
            return None
        for pod in one.contents.reschedulable:
            owner = pod.metadata.controller
            if owner and self._memory.relaunches.get(owner.uid, 0) >= _MOST_RELAUNCHES:
                warning = (
                    "Karpenter keeps moving pods and then launching nodes for them, so podplan stopped moving them"
                )
                self._plane.warnings.add(warning, f"{pod.namespace}/{owner.name}")
                message = f"Karpenter would move {pod.key} without end, since the scheduler does not follow its plan"
                return Kept(Obstacle.NEEDED, UNCONSOLIDATABLE, message, pod=pod)
        return None

    def _over_budget(self, pool: str, reason: DisruptionReason) -> Kept:
        message = f"No allowed disruptions for disruption reason {reason} due to blocking budget"
        if budgets.limit(self._cluster, pool, reason):
            return Kept(Obstacle.TIMER, BLOCKED, f"{message}, which nodes that are going or not Ready have used up")
        return Kept(Obstacle.POOL, BLOCKED, message, f"raise the budget of NodePool {pool} for {reason}")

    def _replace_drifted(self, one: Candidate) -> Command | Kept:
        """Return the command that replaces a drifted node, at any price, or why there is none."""
        if kept := self._blocked(one, passes_pods=self._grace_seconds(one.node) is not None):
            return kept
        if not self._allowances("Drifted")[one.pool.name]:
            return self._over_budget(one.pool.name, "Drifted")
        plan = self._base.without([one.node], self._cluster.nodes.full(False))
        if one.pool.spec.replicas is not None:
            if claim := _static_node(plan, one.pool):
                return Command("Drifted", [one], [claim])
            return Kept(Obstacle.POOL, BLOCKED, f"NodePool {one.pool.name} can launch no node in its place")
        plan.solve(one.movable_pods())
        if plan.errors:
            stuck = self._plane.store.get_by_key(Pod, next(iter(plan.errors)))
            return Kept(Obstacle.NEEDED, BLOCKED, consolidation.unplaced_pods(plan), "let a new node take them", stuck)
        return Command("Drifted", [one], plan.new_nodes)

    def _allowances(self, reason: DisruptionReason) -> dict[str, int]:
        return self._cluster.memo((budgets.allowances, reason), lambda: budgets.allowances(self._cluster, reason))

    def kept(self, nodes: Sequence[Node]) -> dict[str, Kept]:
        """Return why each of these nodes stays."""
        by_name = {one.name: one for one in self._candidates}
        found = {}
        for node in nodes:
            one = by_name.get(node.name)
            if kept := self._why_kept(one) if one else self._why_no_candidate(node):
                found[node.name] = kept
        return found

    def _why_no_candidate(self, node: Node) -> Kept | None:
        pool = node.labels.get(POOL_LABEL, "")
        if node.terminating:
            return None
        if pool in self._cluster.offerings:
            return Kept(Obstacle.POOL, BLOCKED, f"The dump does not show the policy of NodePool {pool}", _SHOW_POOLS)
        return Kept(Obstacle.POOL, BLOCKED, f"NodePool not found (NodePool={pool})")

    def _why_kept(self, one: Candidate) -> Kept:
        result: Command | Kept
        if cause := self.drifted.get(one.name):
            result = self._replace_drifted(one)
            if isinstance(result, Kept):
                return result._replace(message=f"{result.message}; it has drifted, since {cause}")
            return Kept(Obstacle.TIMER, "Drifted", f"It is to be replaced, since {cause}", "wait")
        if kept := self._unconsolidatable(one):
            return kept
        result = Command("Empty", [one]) if one.is_empty else self._consolidator.remove([one], explain=True)
        if isinstance(result, Kept):
            return result
        if not self._allowances(result.reason)[one.pool.name]:
            return self._over_budget(one.pool.name, result.reason)
        return Kept(
            Obstacle.TIMER, result.reason, f"It is to be removed, since {consolidation.describe(result)}", "wait"
        )

    # The methods

    @cached_property
    def _consolidatable(self) -> list[Candidate]:
        """The candidates for consolidation, those that save most for the least disruption first."""
        found = []
        for one in self._candidates:
            if kept := self._unconsolidatable(one):
                self._kept[one.name] = kept
            else:
                found.append(one)
        return sorted(found, key=lambda one: -one.savings_ratio)

    def _empty(self, candidates: Sequence[Candidate]) -> Command | None:
        empty = within_budgets([one for one in candidates if one.is_empty], self._allowances("Empty"))
        return Command("Empty", empty) if empty else None

    def _drift(self) -> Command | None:
        drifted = [one for one in self._candidates if one.name in self.drifted]
        for one in sorted(drifted, key=lambda one: bool(one.contents.reschedulable)):
            result = self._replace_drifted(one)
            if isinstance(result, Command):
                return result
            self._kept[one.name] = result
        return None

    def _underutilized(self) -> Command | None:
        allowances = self._allowances("Underutilized")
        candidates = [one for one in self._consolidatable if not one.is_empty and allowances[one.pool.name]]
        if command := self._consolidator.several(within_budgets(candidates, allowances)):
            return command
        by_pool = ([one for one in candidates if one.pool is pool] for pool in self._cluster.offerings.values())
        for one in filter(None, chain.from_iterable(zip_longest(*by_pool))):
            result = self._consolidator.remove([one], explain=True)
            if isinstance(result, Command):
                return result
            self._kept.setdefault(one.name, result)
        return None

    def _validate(self, proposal: Proposal) -> Command | None:
        """Return the command for a proposal's nodes, if there still is one."""
        proposed = (one for one in self._candidates if one.name in proposal.nodes)
        valid = [one for one in proposed if not self._unconsolidatable(one)]
        if proposal.reason == "Empty":
            return self._empty(valid)
        if len(within_budgets(valid, self._allowances(proposal.reason))) < len(proposal.nodes):
            return None
        result = self._consolidator.remove(valid)
        return result if isinstance(result, Command) else None

    # Removals that heed no budget

    def _forced(self) -> Iterator[tuple[Node, str]]:
        """Yield each node that has expired or that a user has deleted, with the cause."""
        plane, claims = self._plane, drift.dumped_claims(self._plane)
        deleted_pools = {name for name in drift.loaded_pools(plane) if not plane.store.find(node_pools.KIND, "", name)}
        for node in self._cluster.nodes:
            pool = node.labels.get(POOL_LABEL)
            if pool not in self._cluster.pools or node.name in DRAINS(plane):
                continue
            if node.terminating and _FINALIZER in node.metadata.finalizers:
                yield node, "it was deleted"
            elif pool in deleted_pools:
                yield node, "its NodePool was deleted"
            elif node.name in claims and not _is_live(plane.store.find(drift.NODE_CLAIM, "", claims[node.name].name)):
                yield node, "its NodeClaim was deleted"
            elif node.name in self._expiries and self._expiries[node.name] <= plane.now:
                yield node, "it has expired"

    def _resize_static_pools(self) -> Decision | None:
        for pool in self._cluster.offerings.values():
            if pool.spec.replicas is None:
                continue
            plan = Plan(self._cluster)
            members = [one for one in self._candidates if one.pool is pool]
            missing = pool.spec.replicas - len(members) - sum(claim.pool is pool for claim in plan.launched)
            if len(members) > pool.spec.replicas:
                members.sort(key=lambda one: (one.blocked_by_pods() is not None, one.disruption_cost))
                surplus = members[: len(members) - pool.spec.replicas]
                return Decision(remove=[self._removal(one.node, "its NodePool has too many nodes") for one in surplus])
            while len(plan.new_nodes) < missing and (claim := _static_node(plan, pool)):
                plan.add_new_node(claim)
            if plan.new_nodes:
                return Decision(add=launching.launch(self._cluster, plan.new_nodes))
        return None

    def _removal(self, node: Node, cause: str) -> Removal:
        return Removal(node.name, cause, DISRUPTED, force_seconds=self._grace_seconds(node))

    # The decision

    def decide(self) -> Decision:
        """Return what Karpenter does now, and when it must look again."""
        decision = self._act()
        return decision._replace(
            memory=replace(self._memory, pod_events=self._pod_events),
            recheck_at=min(self._timers(), default=None),
            wake_at=min(chain(self._expiries.values(), budgets.next_changes(self._cluster)), default=None),
        )

    def _timers(self) -> Iterator[datetime]:
        if self._memory.proposal:
            yield self._memory.proposal.valid_at
        for one in self._candidates:
            if when := self._settles_at(one):
                yield when
            for pod in one.contents.annotated:
                if pod.metadata.annotations[DO_NOT_DISRUPT] != "true" and (when := protected_until(self._plane, pod)):
                    yield when

    def _act(self) -> Decision:
        if forced := [self._removal(node, cause) for node, cause in self._forced()]:
            return Decision(remove=forced)
        if decision := self._resize_static_pools():
            return decision
        if proposal := self._memory.proposal:
            if proposal.valid_at > self._plane.now:
                return Decision()
            self._memory = replace(self._memory, proposal=None)
            if command := self._validate(proposal):
                return self._carry_out(command)
        command = self._empty(self._consolidatable) or self._drift() or self._underutilized()
        if command is None:
            return Decision(events=self._report())
        if command.reason == "Drifted":
            return self._carry_out(command)
        names = tuple(one.name for one in command.candidates)
        proposal = Proposal(command.reason, names, self._plane.after(_VALIDATION_SECONDS))
        self._memory = replace(self._memory, proposal=proposal)
        return Decision()

    def _carry_out(self, command: Command) -> Decision:
        removals, events = [], []
        for one in command.candidates:
            cause = consolidation.describe(command)
            if command.reason == "Drifted":
                cause = f"it has drifted, since {self.drifted[one.name]}"
            removals.append(self._removal(one.node, cause))
            events.append(Notice(one.node, "DisruptionTerminating", f"Disrupting Node: {command.reason}"))
        if command.reason != "Drifted":
            owners = (pod.metadata.controller for one in command.candidates for pod in one.contents.reschedulable)
            moved = {owner.uid: self._plane.now for owner in owners if owner}
            self._memory = replace(self._memory, moved_at={**self._memory.moved_at, **moved})
        for claim in command.replacements:
            provisioning.note_assumptions(self._cluster, claim.pool)
        return Decision(add=launching.launch(self._cluster, command.replacements), remove=removals, events=events)

    def _report(self) -> list[Notice]:
        """Return an Event for each obstacle that is new."""
        notices = {
            one.name: Notice(one.node, kept.reason, kept.message)
            for one in self._candidates
            if (kept := self._kept.get(one.name)) and kept.obstacle is not Obstacle.TIMER
        }
        for pool in dict.fromkeys(one.pool.name for one in self._candidates):
            about = self._plane.store.find(node_pools.KIND, "", pool)
            for reason in ("Empty", "Drifted", "Underutilized"):
                if about and not budgets.limit(self._cluster, pool, reason):
                    notices[f"{pool}/{reason}"] = Notice(about, BLOCKED, self._over_budget(pool, reason).message)
        said = self._memory.said_of_nodes
        self._memory = replace(self._memory, said_of_nodes={key: one.message for key, one in notices.items()})
        return [notice for key, notice in notices.items() if said.get(key) != notice.message]


def _is_live(obj: Object | None) -> bool:
    return obj is not None and not obj.terminating


def _static_node(plan: Plan, pool: Offerings) -> NodeClaim | None:
    """Return a new node of a static pool, if it can have one."""
    claim = plan.new_claim(pool)
    return claim if isinstance(claim, NodeClaim) and pool.spec.ready and claim.offerings.any() else None
