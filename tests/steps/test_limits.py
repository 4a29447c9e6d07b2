"""A step that goes past one of podplan's limits is bad input, with exit code 2, and changes nothing."""

import json

import pytest

from podplan import Cluster, InputError
from podplan.model.limits import MAX_DEPTH, MAX_GROUP_NODES, MAX_REPLICAS
from tests.manifests import listing, workload

TOO_MANY = MAX_REPLICAS + 1
THREE = [workload(name, 0) for name in "abc"]


def here_document(verb, *objects):
    return f"{verb} -f - <<EOF\n{json.dumps(listing(*objects))}\nEOF"


PAST_A_LIMIT = {
    "scale": (f"scale deploy/a --replicas={TOO_MANY}", "200,000"),
    "scale, dry run": (f"scale deploy/a --replicas={TOO_MANY} --dry-run=server", "200,000"),
    "scale all": (f"scale deploy --all --replicas={MAX_REPLICAS}", "500,000"),
    "patch": (f"patch deploy/a -p '{{spec: {{replicas: {TOO_MANY}}}}}'", "200,000"),
    "patch all": (f"patch deploy a b c -p '{{spec: {{replicas: {MAX_REPLICAS}}}}}'", "500,000"),
    "create deployment": (f"create deployment d --image=x --replicas={TOO_MANY}", "200,000"),
    "create": (here_document("create", workload("d", 1), workload("e", TOO_MANY)), "200,000"),
    "apply": (here_document("apply", *(workload(name, MAX_REPLICAS) for name in "abc")), "500,000"),
    "add node": (f"add node --like worker --count {MAX_GROUP_NODES - 1}", "20,000"),
    "nesting in a manifest": (f"apply -f - <<EOF\na: {'[' * 2 * MAX_DEPTH}{']' * 2 * MAX_DEPTH}\nEOF", "100 levels"),
    "nesting in a patch": (f"patch deploy/a --patch-file - <<EOF\n{'[' * 200}{']' * 200}\nEOF", "100 levels"),
}


@pytest.mark.parametrize(("step", "limit"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_what_if_exits_2_and_names_the_line_and_the_limit(podplan_cli, step, limit):
    script = f"{here_document('apply', *THREE)}\n{step}"
    run = podplan_cli("what-if", "--script", "-", stdin=script)
    assert (run.exit_code, run.stdout) == (2, "")
    assert run.stderr.startswith("error: <stdin>:4: ")
    assert limit in run.stderr


@pytest.mark.parametrize(("step", "limit"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_the_cluster_is_unchanged(step, limit):
    cluster = Cluster().apply(*THREE)
    with pytest.raises(InputError, match=limit):
        cluster.run(step)
    cluster.wait("1s")
    assert (cluster.pods(), len(cluster.nodes())) == ([], 4)


def test_what_kubectl_would_refuse_is_still_a_failed_step(podplan_cli):
    assert podplan_cli("what-if", "apply -f absent.yaml").exit_code == 1
    assert podplan_cli("what-if", "create deployment d --image=x --replicas=-1").exit_code == 1
