"""`podplan cost` on small clusters, whose bills and best fleets can be worked out by hand."""

import json
from collections import Counter

import pytest
import yaml

from podplan import Cluster, Plugin
from podplan.analysis.cost.results import (
    BlockedNode,
    Cheapest,
    CostResult,
    FleetNode,
    FleetTotal,
    NamespaceShare,
    PoolTotal,
    Rejected,
    Saving,
)
from tests.manifests import HOSTNAME, ZONE, listing, manifest, node, workload
from tests.production.dumps import pool_node, running
from tests.test_docs import ROOT

PRICES = "name,cpu,memory,price\nsmall,2,8,0.10\nlarge,8,32,0.32\nroomy,2,32,0.15\n"
EXAMPLE = ("-c", "examples/cost/cluster.yaml")
PRICED = (*EXAMPLE, "--instance-types", "examples/cost/prices.csv")
TYPE = "node.kubernetes.io/instance-type"


def group(name, cpu, price, count=0, **spec):
    fields = {"count": count, "min": 0, "max": 20, "cpu": cpu, "memory": "32Gi", "price": price} | spec
    return manifest("podplan.dev/v1", "NodeGroup", name, spec={k: v for k, v in fields.items() if v is not None})


def node_pool(*requirements, **disruption):
    listed = [{"key": key, "operator": "In", "values": values} for key, values in [(ZONE, ["a", "b"]), *requirements]]
    node_class = {"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"}
    spec = {"template": {"spec": {"nodeClassRef": node_class, "requirements": listed}}, "disruption": disruption}
    return manifest("karpenter.sh/v1", "NodePool", "default", spec=spec)


def selecting(name):
    return {"labelSelector": {"matchLabels": {"app": name}}}


def apart(name, key=HOSTNAME):
    terms = [{"topologyKey": key} | selecting(name)]
    return {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}}


def spread(name, key=ZONE):
    constraint = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologySpreadConstraints": [constraint | selecting(name)]}


def cluster_of(*objects, **options):
    return Cluster(listing(*objects), **options)


def test_the_bill_is_shared_between_namespaces_and_what_is_idle():
    sizes = {"cpu": "4", "memory": "0", "max": None, "min": None}
    cluster = cluster_of(
        group("pool", price=1, count=2, **sizes), workload("shop/web", 2, cpu="2"), workload("ops/agent", 1, cpu="1")
    )
    result = cluster.cost()
    assert (result.now, result.hourly, result.idle) == (2, 2, 0.375)
    assert (result.monthly, result.idle_hourly, result.cpu_change) == (1460, 0.75, None)
    assert [(each.namespace, each.hourly) for each in result.namespaces] == [("shop", 1), ("ops", 0.25)]
    assert [(each.pool, each.nodes, each.hourly) for each in result.pools] == [("pool", 2, 2)]


def test_a_pool_with_no_price_has_no_idle_share_of_a_priced_bill():
    pools = group("priced", 4, 1, count=1, min=1), group("other", 4, None, count=1, min=1)
    assert {each.pool: each.idle for each in cluster_of(*pools).cost().pools} == {"priced": 1, "other": None}


def test_with_no_prices_the_change_is_in_cpu_and_memory():
    result = cluster_of(group("pool", 4, None, count=1), workload("web", 1, cpu="3")).cost(workload("api", 2, cpu="3"))
    assert (result.change, result.cpu_change, result.memory_change) == (None, 8000, 64 * 2**30)


def test_the_docs_name_every_field_of_the_json():
    table = (ROOT / "docs/cost.md").read_text().partition("## JSON")[2]
    rows = {
        name: line for line in table.splitlines() if line.startswith("| `") for name in line.split("|")[1].split("`")
    }
    parts = {"pools": PoolTotal, "namespaces": NamespaceShare, "fleets": FleetTotal, "blocked": BlockedNode}
    parts |= {"cheapest": Cheapest, "savings": Saving, "rejected": Rejected}
    assert set(CostResult.__struct_fields__) <= set(rows)
    for name, part in (*parts.items(), ("cheapest", FleetNode)):
        assert [field for field in part.__struct_fields__ if f"`{field}`" not in rows[name]] == []


def test_manifests_change_the_bill_and_the_cluster_stays_as_it_was():
    cluster = cluster_of(group("pool", 4, 1, count=1), workload("web", 1, cpu="3"))
    result = cluster.cost(workload("api", 2, cpu="3"))
    assert (result.now, result.hourly, result.change, result.pools[0].change) == (1, 3, 2, 2)
    assert (len(cluster.nodes()), len(cluster.pods())) == (1, 1)


TWO_SIZES = [group("small", 2, 1, zones=["a", "b"]), group("large", 8, 3, zones=["a", "b"])]


@pytest.mark.parametrize(
    ("objects", "least"),
    [
        ([workload("web", 8, cpu="1")], 3),
        ([workload("web", 8, cpu="1", **spread("web"))], 4),  # two small nodes in each zone
        ([workload("web", 5, cpu="1", **apart("web"))], 5),
        ([workload("web", 5, cpu="1", port=80)], 5),
        ([workload("web", 2, cpu="500m", **apart("web", ZONE))], 2),
        ([workload("web", 1, cpu="1", **apart("db")), workload("db", 1, cpu="1")], 2),
        ([workload("web", 2, cpu="1", nodeSelector={"podplan.dev/node-group": "large"})], 3),
        ([workload("web", 2, cpu="1"), workload("agent", None, "DaemonSet", cpu="500m")], 2),
    ],
)
def test_the_cheapest_fleet_keeps_the_hard_rules(objects, least):
    cheapest = cluster_of(*TWO_SIZES, *objects).cost(trials=0).cheapest
    assert cheapest.hourly == sum(each.price for each in cheapest.nodes) == least
    assert least / 2 <= cheapest.lower_bound <= least
    held = sum((Counter(each.pods) for each in cheapest.nodes), Counter())
    wanted = (each for each in objects if each["kind"] == "Deployment")
    assert held == {f"default/Deployment/{each['metadata']['name']}": each["spec"]["replicas"] for each in wanted}


def test_the_cheapest_fleet_keeps_within_a_pools_maximum():
    groups = [group("cheap", 2, 1, max=1), group("dear", 2, 2)]
    cheapest = cluster_of(*groups, workload("web", 3, cpu="2")).cost(trials=0).cheapest
    assert (cheapest.hourly, cheapest.lower_bound) == (5, pytest.approx(5, rel=1e-4))


def test_a_filter_that_the_solver_does_not_know_still_holds():
    class TwoPods(Plugin):
        def filter(self, pod, node):
            return "full" if len(node.pods) >= 2 else None

    groups = [group("small", 2, 1), group("large", 8, 3, count=2, min=2)]
    cheapest = cluster_of(*groups, workload("web", 4, cpu="100m"), plugins=[TwoPods]).cost(trials=0).cheapest
    assert [each.pods for each in cheapest.nodes] == [{"default/Deployment/web": 2}] * 2
    assert cheapest.hourly == 2


def test_a_node_outside_the_pools_stays_and_lends_its_room():
    dump = [group("pool", 4, 1, count=2, min=2), node("own", cpu="3"), *running("web", ["pool-1", "pool-2"], cpu="3")]
    result = cluster_of(*dump).cost(trials=0)
    assert (result.unpriced, result.cheapest.unchanged, result.cheapest.hourly) == (["own"], ["own"], 1)


def annotated(objects, annotations):
    for each in objects:
        metadata = each["metadata"] if each["kind"] == "Pod" else each["spec"]["template"]["metadata"]
        metadata["annotations"] = annotations
    return objects


KEEP = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}


def test_a_blocked_node_is_named_and_its_saving_gives_up_safety():
    budget = manifest(
        "policy/v1", "PodDisruptionBudget", "db", spec={"minAvailable": 1, "selector": {"matchLabels": {"app": "db"}}}
    )
    pods = [
        *running("web", ["pool-1"], cpu="3"),
        *annotated(running("job", ["pool-2"]), KEEP),
        *running("db", ["pool-3"]),
    ]
    result = cluster_of(group("pool", 4, 1, count=3), *pods, budget).cost()
    assert [(each.node, each.reason) for each in result.blocked] == [
        ("pool-2", "BlockedByPod/NotSafeToEvictAnnotation"),
        ("pool-3", "BlockedByPod/NotEnoughPdb"),
    ]
    assert {saving.steps[0].split()[2] for saving in result.savings} == {"deployment", "poddisruptionbudget"}
    assert all(saving.risk and saving.hourly == 2 and saving.moved >= 1 for saving in result.savings)


def test_local_storage_is_freed_by_naming_its_volumes_and_no_more():
    cache = running("cache", ["pool-2"], volumes=[{"name": "scratch", "emptyDir": {}}])
    (saving,) = cluster_of(group("pool", 4, 1, count=2), *running("web", ["pool-1"], cpu="3"), *cache).cost().savings
    assert '{"cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes":"scratch"}' in saving.steps[0]


def test_a_node_that_its_pods_need_is_not_called_blocked():
    pods = [*running("web", ["pool-1"], cpu="3500m"), *annotated(running("job", ["pool-2"], cpu="1"), KEEP)]
    result = cluster_of(group("pool", 4, 1, count=2), *pods).cost()
    assert (result.blocked, result.savings) == ([], [])


def karpenter_node(name, size, cpu):
    marks = dict.fromkeys(("karpenter.sh/initialized", "karpenter.sh/registered"), "true")
    labels = {"karpenter.sh/nodepool": "default", "karpenter.sh/capacity-type": "on-demand", TYPE: size, ZONE: "a"}
    return node(name, cpu, "32Gi", labels | marks)


def test_a_node_that_would_be_replaced_with_a_cheaper_one_is_blocked_too():
    pods = annotated(running("job", ["big"]), {"karpenter.sh/do-not-disrupt": "true"})
    result = cluster_of(node_pool(), karpenter_node("big", "large", "8"), *pods, instance_types=PRICES).cost()
    assert [(each.node, "do-not-disrupt" in each.message) for each in result.blocked] == [("big", True)]
    assert [(saving.hourly, bool(saving.risk)) for saving in result.savings] == [(0.1, True)]


@pytest.mark.parametrize("disruption", [{"consolidationPolicy": "WhenEmpty"}, {"budgets": [{"nodes": "0"}]}])
def test_a_node_pool_that_forbids_consolidation_is_told_what_that_costs(disruption):
    dump = [karpenter_node("big", "large", "8"), *running("job", ["big"])]
    result = cluster_of(node_pool(**disruption), *dump, instance_types=PRICES).cost()
    assert (0.1, True) in [(saving.hourly, bool(saving.risk)) for saving in result.savings]


@pytest.mark.parametrize(("others", "warning"), [([node_pool()], "has no pods"), (running("job", ["a"]), "NodePools")])
def test_no_node_is_called_blocked_for_what_the_dump_lacks(others, warning):
    result = cluster_of(karpenter_node("a", "large", "8"), karpenter_node("b", "large", "8"), *others).cost(trials=0)
    assert result.blocked == []
    assert any(warning in each.message for each in result.warnings)


def test_a_higher_threshold_frees_a_node_that_is_half_used():
    nodes = [pool_node("pool", name) for name in "abc"]
    scaler = workload("kube-system/autoscaler", 1, cpu="0", image="autoscaling/cluster-autoscaler:v1.34.0")
    scaler["spec"]["template"]["spec"]["containers"][0]["args"] = ["--nodes=1:5:pool"]
    pods = running("web", list("aabbcc"), cpu="1200m")
    (saving,) = cluster_of(*nodes, scaler, *pods).cost().savings
    assert ("--scale-down-utilization-threshold=0.7" in saving.steps[0], saving.cpu) == (True, 8000)


def test_a_change_that_strands_a_pod_is_not_advised():
    prices = "name,cpu,memory,price\nfour,4,16,0.2\nsixteen,16,64,0.8\n"
    result = cluster_of(node_pool(), workload("web", 1, cpu="6"), instance_types=prices).cost()
    assert result.savings == []
    assert [each.because for each in result.rejected] == ["some pods of Deployment/web in default no longer run"]


def test_a_change_that_adds_a_finding_is_not_advised():
    """One large node would be cheaper than the two small ones, and would hold both replicas."""
    prices = "name,cpu,memory,price\nsmall,2,8,0.3\nlarge,8,32,0.4\n"
    pool = node_pool((TYPE, ["small"]))
    pool["spec"]["template"]["spec"]["requirements"][0]["values"] = ["a"]
    result = cluster_of(pool, workload("web", 2, cpu="1500m"), instance_types=prices).cost()
    assert result.savings == []
    assert "check then finds outage for Deployment/web in default" in [each.because for each in result.rejected]


def test_a_node_group_gets_a_cheaper_instance_type():
    pool = group("pool", 8, None, count=2, labels={TYPE: "large"}, min=2)
    cluster = cluster_of(pool, *running("web", ["pool-1", "pool-2"], cpu="1", **apart("web")), instance_types=PRICES)
    saving = cluster.cost().savings[0]
    assert (saving.hourly, saving.moved, bool(saving.manual)) == (0.2, 2, True)
    assert cluster.run(saving.steps[0]).ok
    cluster.scale("deployment/web", 3)
    cluster.wait("5m")
    assert [(each.labels[TYPE], each.price) for each in cluster.nodes()] == [("small", 0.1)] * 3


def test_replace_nodes_moves_pods_to_another_group():
    cluster = cluster_of(
        group("old", 4, 1, count=2, zones=["a", "b"]), group("new", 8, 2, zones=["a", "b"], max=2), workload("web", 2)
    )
    assert not cluster.run("replace nodes --all --pool absent").ok
    assert not cluster.run("replace nodes --all --instance-type absent").ok
    assert cluster.run("replace nodes --all --pool new").ok
    assert [(each.pool, each.labels[ZONE]) for each in cluster.nodes()] == [("new", "a"), ("new", "b")]
    assert len(cluster.pods(state="Running")) == 2


def test_each_saving_replays_in_what_if_and_the_risky_one_ranks_last(podplan_cli):
    run = podplan_cli("cost", *PRICED, "-o", "json")
    assert run.stdout == podplan_cli("cost", *PRICED, "-o", "json").stdout
    savings = json.loads(run.stdout)["savings"]
    assert [saving["risk"] is not None for saving in savings] == [False, True]
    assert savings[1]["hourly"] < savings[0]["hourly"]
    for saving in savings:
        assert all(step.startswith("kubectl ") for step in saving["steps"])
        after = json.loads(podplan_cli("what-if", *PRICED, *saving["steps"], "-o", "json").stdout)
        assert sum(each["price"] for each in after["nodes"]) == pytest.approx(saving["hourly"])


def test_with_no_prices_it_counts_cpu_and_memory(podplan_cli):
    text = podplan_cli("cost", *EXAMPLE, "--trials", "1").stdout
    assert "counts in cpu and memory" in text
    assert not any(word in text.lower() for word in ("an hour", "hourly", "$", "a month"))


def test_a_large_total_is_written_in_full(podplan_cli):
    dump = json.dumps(listing(node("a", "4", "1000Ti"), node("b", "4", "1Gi")))
    assert "8 cpus and 1,024,001Gi" in podplan_cli("cost", "-c", "-", stdin=dump).stdout


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_every_form_has_the_saving_and_the_cheapest_fleet(podplan_cli, form):
    run = podplan_cli("cost", *PRICED, "--trials", "1", "-o", form)
    assert run.exit_code == 0
    assert all(words in run.stdout for words in ("kubectl patch nodepools.karpenter.sh default", "The cheapest fleet"))


def test_a_bad_catalog_is_bad_input(podplan_cli, tmp_path):
    (tmp_path / "prices.csv").write_text("name,cpu,memory,price\nbox,4,lots,1\n")
    run = podplan_cli("cost", *EXAMPLE, "--instance-types", str(tmp_path / "prices.csv"))
    assert (run.exit_code, "prices.csv:2: 'box': its memory is 'lots'" in run.stderr) == (2, True)


def test_a_node_that_a_cheaper_one_would_replace_is_blocked_even_with_no_trial():
    result = Cluster("examples/karpenter.yaml").cost(trials=0)
    assert [(each.node, each.reason) for each in result.blocked] == [("apps-1", "DisruptionBlocked")]


def test_nodes_that_the_given_prices_do_not_cover_are_named(tmp_path):
    (prices := tmp_path / "prices.csv").write_text(PRICES)
    cluster = cluster_of(node("a", labels={TYPE: "huge"}), node("b"), instance_types=[prices])
    warnings = str(cluster.cost(trials=0).warnings)
    assert "has no price for the type" in warnings
    assert f"no label {TYPE}" in warnings


def test_advice_to_free_a_node_says_what_is_lost(podplan_cli):
    cluster = "-c", ROOT / "examples/karpenter.yaml"
    priced = *cluster, "--instance-types", ROOT / "examples/cost/prices.csv"
    risk = "a drain of apps-1 now loses default/export for good (no controller)"
    assert [each["risk"] for each in podplan_cli("cost", *priced, "-o", "json").json()["blocked"]] == [risk]
    assert f"But {risk}." in podplan_cli("cost", *priced).stdout
    assert podplan_cli("why", "node/apps-1", *cluster, "-o", "json").json()["risk"] == risk


def test_a_change_that_loses_a_bare_pod_is_no_saving(podplan_cli):
    objects = list(yaml.safe_load_all((ROOT / "examples/karpenter.yaml").read_text()))
    [export], [only_node] = ([each for each in objects if each["kind"] == kind] for kind in ("Pod", "Node"))
    only_node["metadata"]["annotations"] = export["metadata"].pop("annotations")
    prices = "--instance-types", ROOT / "examples/cost/prices.csv"
    result = podplan_cli("cost", "-c", "-", *prices, "-o", "json", stdin=json.dumps(listing(*objects))).json()
    assert result["savings"] == []
    assert "pod default/export is lost for good, having no controller" in [r["because"] for r in result["rejected"]]
