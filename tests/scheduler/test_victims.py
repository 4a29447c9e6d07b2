"""The cache of each node's potential victims."""

import random

import pytest

from podplan import Cluster
from podplan.scheduler.victims import VictimCache
from tests import manifests as m

PRIORITIES = {"low": -10, "normal": 10, "high": 100}


@pytest.mark.parametrize("seed", range(12))
def test_cached_victims_equal_recomputed_ones(seed, monkeypatch):
    dice, below, compared = random.Random(seed), VictimCache.below, []

    def checked(cache, priority, node):
        order, fresh = below(cache, priority, node), below(VictimCache(cache._scope), priority, node)
        assert (order.victims, order.violating) == (fresh.victims, fresh.violating)
        compared.append(order.violating)
        return order

    cluster = Cluster(*m.zoned("ab", 3, cpu="4"), *(m.priority_class(*each) for each in PRIORITIES.items()))
    for name in "uvw":
        replicas = dice.randint(8, 15)
        cluster.apply(m.workload(name, replicas, cpu="500m", priorityClassName=dice.choice(["low", "normal"])))
        cluster.apply(m.budget(name, maxUnavailable=dice.randint(1, 4)))
    monkeypatch.setattr(VictimCache, "below", checked)
    cluster.apply(m.workload("urgent", 12, cpu="1500m", priorityClassName="high"))
    assert any(compared)
