import json

import pytest

from tests.manifests import listing, node, tolerate, workload
from tests.production.dumps import running


@pytest.fixture
def count(podplan_cli, saved):
    def run(objects, *arguments):
        inputs = "-c", saved(node("a"), node("b"), node("c")), "-f", "-", "-o", "json"
        return podplan_cli("capacity", *arguments, *inputs, stdin=json.dumps(listing(*objects)))

    return run


@pytest.mark.parametrize("step", ["fail node a", "drain a"])
@pytest.mark.parametrize("tolerations", [[], [tolerate("node.kubernetes.io/unreachable")]])
def test_only_the_nodes_that_a_step_leaves_are_counted(count, step, tolerations):
    (found,) = count([workload("web", 3, cpu="1", tolerations=tolerations)], "--after", step).json()["workloads"]
    assert found["nodes"] == {"b": 4, "c": 4}


def test_nothing_is_counted_after_a_step_that_fails(count):
    run = count([workload("web")], "--after", "drain nowhere")
    assert (run.exit_code, "step 1" in run.stderr) == (2, True)


def test_several_workloads_grow_in_proportion(count):
    objects = [workload("web", 2, cpu="500m"), workload("api", 1, cpu="500m")]
    web, api = count(objects, "web", "api").json()["workloads"]
    assert (web["fits"], api["fits"]) == (16, 8)  # 12 cpu in all
    assert "500m cpu" in web["limit"]
    assert "scaled with Deployment/web" in api["limit"]


@pytest.mark.parametrize("after", [[], ["--after", "drain a"]])
def test_missing_disruption_budgets_matter_only_with_steps(podplan_cli, saved, after):
    run = podplan_cli("capacity", "web", "-c", saved(node("a"), node("b"), *running("web", "a")), *after, "-o", "json")
    assert (run.exit_code, "no disruption budgets" in run.stderr) == (0, bool(after))
    assert ("no disruption budgets" in run.stdout) == bool(after)
