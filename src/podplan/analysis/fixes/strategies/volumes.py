"""Proposes a new claim for a StatefulSet's pod whose volume no node can reach."""

from collections.abc import Iterator

from podplan.analysis.fixes.blockers import VOLUMES, Blockers
from podplan.analysis.fixes.candidate import Cost, FixCandidate
from podplan.analysis.fixes.commands import is_safe_name
from podplan.model.storage import PersistentVolume, PersistentVolumeClaim
from podplan.model.workloads import StatefulSet
from podplan.scheduler.cache.matching import RequiredNodeAffinity, not_matching_affinity
from podplan.steps.parsing.shell import kubectl


def unreachable_volumes(blockers: Blockers) -> Iterator[tuple[str, RequiredNodeAffinity]]:
    """Yield each of the pod's claims whose volume's node affinity matches no node, with that affinity."""
    plane, pod = blockers.plane, blockers.pod
    for name in pod.claim_names():
        claim = plane.get(PersistentVolumeClaim, pod.namespace, name)
        volume = plane.get(PersistentVolume, "", claim.spec.volume_name) if claim else None
        if volume and volume.spec.node_affinity.required:
            affinity = RequiredNodeAffinity((), volume.spec.node_affinity.required)
            if not_matching_affinity(blockers.nodes, affinity).all():
                yield name, affinity


def candidates(blockers: Blockers) -> Iterator[FixCandidate]:
    pod, claims = blockers.pod, [name for name, _ in unreachable_volumes(blockers)]
    if claims and isinstance(blockers.workload, StatefulSet) and all(map(is_safe_name, (*claims, pod.name))):
        yield FixCandidate(
            group="new claim",
            summary=f"if that node will not return, give {pod.name} a new, empty volume",
            cost=Cost.DISCARD_DATA,
            obstacle=VOLUMES,
            steps_before=(
                kubectl("delete", "pvc", *claims, "-n", pod.namespace, "--wait=false"),
                kubectl("delete", "pod", pod.name, "-n", pod.namespace),
            ),
        )
