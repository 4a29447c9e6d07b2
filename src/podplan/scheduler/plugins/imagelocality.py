"""ImageLocality: prefers nodes that already have the pod's images, the more so if those are common."""

import numpy as np

from podplan.scheduler.arrays import LARGEST_AMOUNT, Scores
from podplan.scheduler.facts import Aspect, NodeFacts, derived
from podplan.scheduler.rules import Scorer, Subject

_LEAST, _MOST_PER_CONTAINER = 23 * 2**20, 1000 * 2**20


@derived(Aspect.IMAGES)
def _holders(facts: NodeFacts) -> dict[str, tuple[int, set[int]]]:
    """By name, an image's size on the first node that reports it, and the rows that have it."""
    holders: dict[str, tuple[int, set[int]]] = {}
    for row, node in enumerate(facts.nodes):
        for image in node.status.images:
            for name in image.names:
                if name not in holders:
                    holders[name] = (max(0, min(image.size_bytes, LARGEST_AMOUNT)), set())
                holders[name][1].add(row)
    return holders


@derived(Aspect.IMAGES)
def _scores(facts: NodeFacts, images: tuple[str, ...], containers: int) -> Scores:
    total = np.zeros(facts.size, np.int64)
    for image in images:
        tagged = image if image.rfind(":") > image.rfind("/") else f"{image}:latest"
        size, rows = _holders(facts).get(tagged, (0, set()))
        total[list(rows)] += int(size * (len(rows) / facts.size))
    most = _MOST_PER_CONTAINER * max(containers, 1)
    scores: Scores = (100 * (total.clip(_LEAST, most) - _LEAST) // (most - _LEAST)).astype(np.int32)
    return scores


def scorer(subject: Subject) -> Scorer | None:
    if not _holders(subject.facts):
        return None
    spec = subject.shape.spec
    images = [container.image for container in spec.init_containers + spec.containers]
    containers = len(images)
    if subject.behaviours.image_volumes_scored:
        images += [volume.image.reference for volume in spec.volumes if volume.image]
    scores = _scores(subject.facts, tuple(images), containers)
    return lambda feasible: scores.take(feasible.rows)
