"""Drift: whether a node differs from what its NodePool would launch now."""

from zlib import crc32

import msgspec
from msgspec.structs import replace

from podplan.autoscaling import catalog, node_pools
from podplan.autoscaling.karpenter.offerings import may_have
from podplan.autoscaling.karpenter.pools import NodePool
from podplan.autoscaling.karpenter.requirements import ALIASES, values_of
from podplan.autoscaling.node_pools import NodeClaimSpec, NodePoolSpec, node_class_hash, seconds_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Store
from podplan.model.base import Condition, Part, Time, find_condition
from podplan.model.nodes import Node

HASH = "podplan.dev/nodepool-hash"
"""The annotation of a node that podplan has launched, with the `template_hash` of its pool at the time."""

_REAL_HASH, _REAL_HASH_VERSION = "karpenter.sh/nodepool-hash", "karpenter.sh/nodepool-hash-version"


class NodeClaimStatus(Part, frozen=True):
    node_name: str = ""
    last_pod_event_time: Time | None = None
    conditions: tuple[Condition, ...] = ()


class DumpedNodeClaim(Part, frozen=True):
    """The NodeClaim of one of the dump's nodes."""

    spec: NodeClaimSpec = NodeClaimSpec()
    status: NodeClaimStatus = NodeClaimStatus()
    name: str = msgspec.field(default="", name="$name")


def dumped_claims(plane: ControlPlane) -> dict[str, DumpedNodeClaim]:
    """Return the dump's NodeClaims, by the names of their nodes."""

    def read() -> dict[str, DumpedNodeClaim]:
        found = {}
        for obj in plane.loaded.list_kind(node_pools.CLAIM_KIND):
            try:
                claim = msgspec.json.decode(obj.document, type=DumpedNodeClaim)
            except msgspec.ValidationError as error:
                plane.warnings.add(f"a NodeClaim cannot be read, and is left out: {error}", obj.name)
            else:
                found[claim.status.node_name] = replace(claim, name=obj.name)
        return found

    return plane.cached("NodeClaims", read)


def loaded_specs(plane: ControlPlane) -> dict[str, NodePoolSpec]:
    """Return the NodePools as the dump had them."""
    return plane.cached("loaded NodePools", lambda: node_pools.read_node_pools(plane, plane.loaded))


def template_hash(store: Store, spec: NodePoolSpec) -> str:
    """Return a digest of the fields whose change makes every node drift: all of the template but its requirements."""
    claim = spec.template.spec
    durations = seconds_of(claim.expire_after), seconds_of(claim.termination_grace_period)
    taints = sorted(map(str, claim.taints)), sorted(map(str, claim.startup_taints))
    fields = spec.template.metadata, claim.node_class_ref, durations, taints
    return f"{crc32(msgspec.json.encode(fields, order='sorted')):08x}-{node_class_hash(store, spec)}"


def _same_hash(old: str, new: str) -> bool:
    """Compare two results of `template_hash`. A node class that was not known before is taken to be unchanged."""
    return new.startswith(old) or old.startswith(new)


class DriftCheck:
    """Tells which of one pool's nodes have drifted."""

    def __init__(self, plane: ControlPlane, pool: NodePool) -> None:
        self._plane = plane
        self._pool = pool
        self._hash = template_hash(plane.store, pool.spec)
        as_loaded = loaded_specs(plane).get(pool.name, pool.spec)
        if not as_loaded.is_complete:  # what the dump leaves out is taken to be as it is now
            shown = as_loaded.template.spec
            spec = replace(pool.spec.template.spec, taints=shown.taints, requirements=shown.requirements)
            as_loaded = replace(as_loaded, template=replace(as_loaded.template, spec=spec))
        if plane.dump_info.inventory.key_id or plane.dump_info.inventory.salt:  # a snapshot leaves out annotations
            metadata = replace(as_loaded.template.metadata, annotations=pool.spec.template.metadata.annotations)
            as_loaded = replace(as_loaded, template=replace(as_loaded.template, metadata=metadata))
        self._loaded_hash = template_hash(plane.loaded, as_loaded)
        self._loaded_requirements = as_loaded.template.spec.requirements
        dumped = plane.loaded.find(node_pools.KIND, "", pool.name)
        self._real = dumped.metadata.annotations if dumped else {}
        self._requirements = [(one, values_of(one)) for one in pool.spec.template.spec.requirements]

    def cause(self, node: Node) -> str | None:
        """Say how a node has drifted, or return None if it has not."""
        own_hash = node.metadata.annotations.get(HASH)
        if not _same_hash(own_hash or self._loaded_hash, self._hash):
            return "its NodePool's template or node class has changed"
        for requirement, values in self._requirements:
            key = ALIASES.get(requirement.key, requirement.key)
            value = node.labels.get(key)
            if value is None and not values.allows_absence:
                if requirement in self._loaded_requirements and not own_hash:
                    continue  # the dump was cut down or written by hand
                if self._pool.is_well_known(key):
                    value = catalog.type_of(node).labels.get(key.replace(catalog.AUTO_MODE_PREFIX, catalog.AWS_PREFIX))
                    if may_have(key, values, value):
                        continue
            if not values.allows(value):
                is_bound = values.at_least is not None or values.at_most is not None
                wanted = f"{key} {requirement.operator} {requirement.values[0]}" if is_bound else values.describe(key)
                return f"it does not meet its NodePool's requirement {wanted}"
        return None if own_hash else self._cause_in_dump(node)

    def _cause_in_dump(self, node: Node) -> str | None:
        """Say how the node had already drifted, by its NodeClaim or else by the hash that Karpenter gave it."""
        claim = dumped_claims(self._plane).get(node.name)
        drifted = find_condition(claim.status.conditions, "Drifted") if claim else None
        if drifted and drifted.status == "True" and drifted.reason != "RequirementsDrifted":
            return f"the dump shows it as drifted ({drifted.reason})"
        own, version = node.metadata.annotations, self._real.get(_REAL_HASH_VERSION)
        comparable = claim is None and version is not None and own.get(_REAL_HASH_VERSION) == version
        if comparable and own.get(_REAL_HASH) != self._real.get(_REAL_HASH):
            return "it was made from an earlier template of its NodePool"
        return None
