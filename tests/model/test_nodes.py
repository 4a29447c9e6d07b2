"""A node's amounts."""

import pytest

from podplan.model.nodes import Node, NodeStatus


@pytest.mark.parametrize(("capacity", "millicores"), [({"cpu": "4"}, 4000), ({}, 3000), ({"cpu": "many"}, 3000)])
def test_capacity_falls_back_to_allocatable(capacity, millicores):
    node = Node(status=NodeStatus(capacity=capacity, allocatable={"cpu": "3"}))
    assert node.capacity == {"cpu": millicores}
