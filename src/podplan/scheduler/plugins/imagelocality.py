"""ImageLocality: prefers nodes that already have the pod's images, and more so for images that many nodes have."""

from typing import NamedTuple

import numpy as np

from podplan.scheduler.arrays import LARGEST_AMOUNT
from podplan.scheduler.cache.node_arrays import NodeArrays, NodeField, cached
from podplan.scheduler.framework import PluginContext, PodField, Reads, SchedulerPlugin
from podplan.scheduler.scorers import MAX_NODE_SCORE, Scorer, StaticScorer

_MIN_BYTES = 23 * 2**20
_MAX_BYTES_PER_CONTAINER = 1000 * 2**20


class _ImageState(NamedTuple):
    size: int
    """As the first node that has the image reports it."""
    rows: set[int]


@cached(NodeField.IMAGES)
def _image_states(nodes: NodeArrays) -> dict[str, _ImageState]:
    states: dict[str, _ImageState] = {}
    for row, node in enumerate(nodes):
        for image in node.status.images:
            for name in image.names:
                if name not in states:
                    states[name] = _ImageState(max(0, min(image.size_bytes, LARGEST_AMOUNT)), set())
                states[name].rows.add(row)
    return states


@cached(NodeField.IMAGES)
def _scorer(nodes: NodeArrays, images: tuple[str, ...], container_count: int) -> Scorer:
    total = np.zeros(len(nodes), np.int64)
    for image in images:
        has_tag = image.rfind(":") > image.rfind("/")
        if state := _image_states(nodes).get(image if has_tag else f"{image}:latest"):
            total[list(state.rows)] += int(state.size * (len(state.rows) / len(nodes)))
    max_bytes = _MAX_BYTES_PER_CONTAINER * max(container_count, 1)
    return StaticScorer(MAX_NODE_SCORE * (total.clip(_MIN_BYTES, max_bytes) - _MIN_BYTES) // (max_bytes - _MIN_BYTES))


class ImageLocality(SchedulerPlugin):
    name = "ImageLocality"
    reads = Reads(PodField.TEMPLATE, NodeField.IMAGES, kinds=())

    def scorer(self, context: PluginContext) -> Scorer | None:
        if not _image_states(context.nodes):
            return None
        spec = context.pod.spec
        containers = spec.init_containers + spec.containers
        images = [container.image for container in containers]
        if context.view.behaviours.image_volumes_scored:
            images += [volume.image.reference for volume in spec.volumes if volume.image]
        counted = images if context.view.behaviours.image_volumes_raise_threshold else containers
        return _scorer(context.nodes, tuple(images), len(counted))
