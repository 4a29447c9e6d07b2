"""Injected sidecars and ExtendedResourceToleration, against the real control plane."""

from collections import Counter

import msgspec
import pytest

from podplan.model.taints import Toleration
from tests.manifests import node, pod, workload
from tests.production.dumps import play, pods_of
from tests.reference.control_plane import RefCluster, address, wait_for

POLICIES = "/apis/admissionregistration.k8s.io/v1beta1"
INJECTION = """Object{spec: Object.spec{containers: [Object.spec.containers{
  name: "proxy", image: "proxy:1", resources: Object.spec.containers.resources{requests: {"cpu": "500m"}}}]}}"""


@pytest.fixture(scope="module")
def real(real_programs):
    flags = [
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    ]
    with RefCluster(api_flags=flags, admission_plugins=["ExtendedResourceToleration"]) as cluster:
        yield cluster


def inject_sidecars(real):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule], "objectSelector": {"matchLabels": {"app": "web"}}},
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": INJECTION}}],
    }
    real.call("POST", f"{POLICIES}/mutatingadmissionpolicies", {"metadata": {"name": "proxy"}, "spec": policy})
    binding = {"metadata": {"name": "proxy"}, "spec": {"policyName": "proxy"}}
    real.call("POST", f"{POLICIES}/mutatingadmissionpolicybindings", binding)

    def injected():
        tried = real.call("POST", "/api/v1/namespaces/default/pods?dryRun=All", pod("probe", {"app": "web"}))
        return len(tried["spec"]["containers"]) == 2

    wait_for(injected, "the policy to take effect")


def test_a_drain_predicted_from_the_dump_ends_with_the_real_counts(real, podplan_cli):
    def states():
        return Counter(each["status"]["phase"] for each in real.items("/api/v1/pods"))

    inject_sidecars(real)
    real.load([node("a", cpu="2600m"), node("b", cpu="2600m")])
    real.create(workload("web", 4, cpu="500m"))
    wait_for(lambda: states() == {"Running": 4}, "the pods to run")
    dump = real.kubectl("get", "nodes,pods,deploy,rs", "-A", "-o", "json").stdout
    assert real.kubectl("drain", "a", "--timeout=60s").returncode == 0
    real.settle()

    def predicted(*options):
        run = podplan_cli("what-if", "-c", "-", "drain a", "-o", "json", *options, stdin=dump)
        return Counter(each["state"] for each in run.json()["pods"])

    assert predicted() == states() == {"Running": 2, "Pending": 2}
    assert predicted("--without", "additions") == {"Running": 3, "Pending": 1}


@pytest.mark.parametrize(
    "tolerations",
    [[], [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}], [{"operator": "Exists"}]],
)
def test_gpu_pods_get_the_real_plugins_tolerations(real, tolerations):
    trainer = pod("train", tolerations=tolerations)
    trainer["spec"]["containers"][0]["resources"]["limits"] = {"nvidia.com/gpu": 1, "hugepages-2Mi": "2Mi"}
    trainer["spec"]["initContainers"] = [{"name": "i", "image": "i", "resources": {"limits": {"example.com/fpga": 1}}}]
    admitted = real.call("POST", address(trainer).removesuffix("/train") + "?dryRun=All", trainer)
    [ours] = pods_of(play([node("n")], trainer, extended_resource_toleration=True), "train")
    assert ours.spec.tolerations == msgspec.convert(admitted["spec"]["tolerations"], tuple[Toleration, ...])
