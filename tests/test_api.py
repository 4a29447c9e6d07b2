import subprocess
import sys

import pytest

import podplan
from podplan import Cluster, InputError
from tests.manifests import node, pod, workload


def test_every_public_name_resolves():
    assert all(getattr(podplan, name).__name__ == name for name in podplan.__all__)


def test_importing_the_package_imports_nothing_heavy():
    code = "import podplan, sys; sys.exit(bool({'numpy', 'msgspec', 'click'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_files_text_and_objects_are_all_input():
    text = "apiVersion: v1\nkind: Pod\nmetadata: {name: text}\nspec: {containers: [{name: a, image: a}]}\n"
    cluster = Cluster.load(node("n")).apply("examples/payments.yaml", text, pod("object"))
    assert {found.workload for found in cluster.pods()} == {"Deployment/payments", "Pod/text", "Pod/object"}


def test_a_fork_and_its_parent_go_their_own_ways():
    parent = Cluster().apply(workload("web", 2))
    before, fork = parent.pods(), parent.fork()
    fork.apply(workload("web", 5))
    assert parent.pods() == before
    parent.apply(workload("web", 1))
    assert (len(parent.pods("web")), len(fork.pods("web"))) == (1, 5)


def test_a_bad_manifest_applies_nothing():
    cluster = Cluster()
    with pytest.raises(InputError, match="must be greater than or equal to 0"):
        cluster.apply(pod("good"), pod("bad", cpu="-1"))
    assert cluster.pods() == []


def test_new_objects_take_no_uid_from_a_dump_that_podplan_wrote():
    cluster = Cluster("examples/production/cluster").apply(workload("new", 200, cpu="0"))
    uids = [obj.uid for obj in cluster._plane.store.all_objects()]
    assert len(set(uids)) == len(uids)
