"""A Utilization gives kube-scheduler's arithmetic, by whichever path it comes to a value."""

import random

import pytest

from podplan.model.configuration import Weighted
from podplan.model.pods import Pod
from podplan.scheduler.arrays import LARGEST_AMOUNT
from podplan.scheduler.cache.resource_scores import Measure, Utilization
from podplan.scheduler.plugins.noderesourcesfit import weights_of
from podplan.simulator.load.loader import Settings, open_cluster
from tests.manifests import listing, node, pod

FORMULAS = {
    Measure.FRACTION_USED: lambda taken, offered: taken / offered,
    Measure.PERCENT_USED: lambda taken, offered: taken * 100 // offered,
    Measure.PERCENT_FREE: lambda taken, offered: (offered - taken) * 100 // offered,
}


def asking(name, memory):
    return pod(name, containers=[{"name": "app", "image": "app:1", "resources": {"requests": {"memory": str(memory)}}}])


@pytest.mark.parametrize("largest", [300, 2**36, 2**53 // 100, LARGEST_AMOUNT])
@pytest.mark.parametrize("measure", Measure)
def test_values_follow_pods_and_requests(measure, largest):
    dice = random.Random(largest)
    offers = [largest, 0, *(dice.randrange(1, largest) for _ in range(4))]
    sizes = [0, 1, largest // 100, largest // 4, largest, LARGEST_AMOUNT]
    nodes = [node(f"n{row}", memory=str(offer)) for row, offer in enumerate(offers)]
    plane = open_cluster([listing(*nodes, *(asking(f"p{n}", size) for n, size in enumerate(sizes)))], Settings())
    table = plane.scheduler.scope.table
    shapes = [plane.scheduler.shape(waiting) for waiting in plane.all(Pod)]
    utilization, placed, asked = Utilization(table, "memory", "memory", measure), [], 0
    for step in range(200):
        seen = table.generation
        if len(placed) > dice.randrange(8):
            key, row, _ = placed.pop(dice.randrange(len(placed)))
            table.remove_pod(key, f"n{row}")
        else:
            row, which = dice.randrange(len(offers)), dice.randrange(len(sizes))
            placed.append((str(step), row, sizes[which]))
            table.add_pod(str(step), shapes[which], f"n{row}")
        asked = dice.choice([asked, asked, *sizes])
        utilization.update(asked, table.journal_since(seen, limit=1))
        taken = [asked + sum(size for _, there, size in placed if there == row) for row in range(len(offers))]
        wanted = [
            FORMULAS[measure](min(t, offer), offer) if offer else 0 for t, offer in zip(taken, offers, strict=True)
        ]
        assert utilization.values.tolist() == wanted


def test_only_what_a_container_can_ask_for_is_scored():
    listed = tuple(Weighted(name=name) for name in ("pods", "memory", "example.com/gpu", "example.com/tpu"))
    assert weights_of(listed, {"pods": 1, "example.com/gpu": 2}) == (("memory", 1), ("example.com/gpu", 1))
