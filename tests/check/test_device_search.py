"""The search and the proofs with device claims, held to brute force over every tie."""

import random
from collections import Counter

from tests.check.scenarios import checked, with_image
from tests.check.test_search import SEEDS, compare_with_brute_force, verdicts
from tests.devices import (
    DRIVER,
    claim_template,
    device_claim,
    device_class,
    first_available,
    gpus,
    model_is,
    own,
    request,
    resource_slice,
    shared,
)
from tests.manifests import HOSTNAME, node, nodes, rolling, workload

CLAIMS = [
    claim_template("one"),
    claim_template("two", request(2)),
    claim_template("fast", request(where=model_is("h100"))),
    claim_template("either", first_available(request(2, model_is("h100")), request())),
    claim_template("alike", request(2), constraints=[{"matchAttribute": f"{DRIVER}/model"}]),
    claim_template("all", request(allocationMode="All")),
    device_claim("team", request(where=model_is("h100"))),
]
USES = [*map(own, ("one", "one", "one", "two", "fast", "fast", "either", "alike", "all")), shared("team")]


def random_claims(seed):
    """Two or three nodes with devices, some of them alike, and workloads that are added, updated or scaled down."""
    draw, cluster = random.Random(f"devices {seed}"), [device_class(), *CLAIMS]
    for number in range(draw.randint(2, 3)):
        models = draw.choice(["h100 l4", "h100 l4", "l4 h100", "l4 l4", "h100 h100 l4", "l4", "h100 l4 l4 h100"])
        cluster += [node(f"n{number}"), resource_slice(f"n{number}", gpus(models))]
    if draw.random() < 0.15:
        cluster.append(resource_slice("fabric", gpus("h100"), allNodes=True))
    manifests = []
    for name in "xyw"[: draw.choice([1, 2, 2, 3])]:
        surge, unavailable = draw.choice([(1, 0), (0, 1), (1, 1)])
        settings = {"strategy": rolling(maxSurge=surge, maxUnavailable=unavailable)}
        where = draw.choice([{}, {}, {}, {"nodeSelector": {HOSTNAME: "n1"}}])
        manifests.append(
            workload(name, draw.randint(1, 2), settings=settings, resourceClaims=draw.choice(USES), **where)
        )
    if draw.random() < 0.5:
        old = with_image(manifests[0], draw.choice(["app:0", "app:1"]))
        old["spec"]["replicas"] = draw.choice([old["spec"]["replicas"], 3])
        cluster.append(old)
    return cluster, manifests


def test_the_search_agrees_with_brute_force_on_claims():
    kinds = Counter()
    for seed in SEEDS:
        try:
            kinds[compare_with_brute_force(seed, generate=random_claims)] += 1
        except AssertionError as error:
            raise AssertionError(f"seed {seed}") from error
    print(kinds)
    assert min(kinds["bounded"], kinds["luck"], kinds["searched"]) >= 2, kinds


def test_it_matters_which_of_two_replicas_on_a_node_is_deleted():
    cluster = [node("n0"), resource_slice("n0", gpus("h100 l4")), device_class(), *CLAIMS]
    manifests = [workload("x", 1, resourceClaims=own("one")), workload("y", resourceClaims=own("fast"))]
    change = [*cluster, workload("x", 2, resourceClaims=own("one"))], manifests
    assert compare_with_brute_force(0, generate=lambda _: change) == "luck"


def test_ample_devices_are_proved_safe_without_a_search():
    slices = [resource_slice(f"n{number}", gpus("h100 " * 8)) for number in range(12)]
    manifests = [workload("x", 30, resourceClaims=own("one")), workload("y", 10, resourceClaims=own("two"))]
    result = checked([*nodes(12, cpu="64"), *slices, device_class(), *CLAIMS], manifests, "tie-break")
    assert set(verdicts(result).values()) == {"proved absent"}
    assert result.verdicts[0].states <= 1
