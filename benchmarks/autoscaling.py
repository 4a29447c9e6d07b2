"""Time questions on the cluster of `benchmarks.realistic`, made autoscaled, beside `place`. Prints lines of JSON.

    python -m benchmarks.autoscaling [--nodes N] [--seed N] [--autoscalers NAME ...] [--only NAME ...] [--keep FOLDER]

Each is timed as a whole process, by CPU time. It exits 1 if a ratio is over its ceiling.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks import realistic
from benchmarks.everyday import measure
from benchmarks.realistic import GPU, POOLS, TAINTED, ZONE, ZONES, Json, Workload, obj

QUESTIONS = {
    "hour": ("what-if -f change.yaml --for 1h", 10),
    "hour-after-halving": ("what-if -f halved.json --for 1h", None),
    "check-change": ("check -f change.yaml", 10),
    "cost": ("cost", 40),
}
"""Each question's arguments, and its ceiling as a multiple of `place`."""

INSTANCE_TYPES = {
    "general": "m6i.2xlarge",
    "large": "m6i.4xlarge",
    "memory": "r6i.2xlarge",
    "batch": "c6i.4xlarge",
    "gpu": "g5.12xlarge",
    "system": "m6i.xlarge",
}


def cluster_autoscaler(nodes: list[Json]) -> list[Json]:
    """Put each pool in a node group that may shrink to one node or double, and return the autoscaler's objects."""
    labels = [node["metadata"]["labels"] for node in nodes]
    for each in labels:
        each["eks.amazonaws.com/nodegroup"] = each["pool"]
    flags = [f"--nodes=1:{2 * size}:eks-{pool}-1a2b" for pool, size in Counter(each["pool"] for each in labels).items()]
    container = {"image": "registry.k8s.io/autoscaling/cluster-autoscaler:v1.34.5", "args": flags}
    workload = Workload("cluster-autoscaler", "kube-system", 1, 10, "system", priority="platform", container=container)
    return list(realistic.objects(workload, labels[-1:]))


def _node_pool(pool: str) -> Json:
    requirements = [
        {"key": ZONE, "operator": "In", "values": ZONES},
        {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["on-demand"]},
        {"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]},
        {"key": "karpenter.k8s.aws/instance-family", "operator": "In", "values": [INSTANCE_TYPES[pool].split(".")[0]]},
    ]
    node_class = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}
    taints = [{"key": "dedicated", "value": pool, "effect": "NoSchedule"}] if pool in TAINTED else []
    spec = {"requirements": requirements, "nodeClassRef": node_class, "taints": taints, "expireAfter": "Never"}
    template = {"metadata": {"labels": {"pool": pool}}, "spec": spec}
    return obj("karpenter.sh/v1", "NodePool", pool, spec={"template": template})


def karpenter(nodes: list[Json]) -> list[Json]:
    """Label the nodes as Karpenter's, but for those with GPUs, and return a NodePool for each pool."""
    for node in nodes:
        labels = node["metadata"]["labels"]
        if GPU not in node["status"]["allocatable"]:
            labels |= {
                "karpenter.sh/nodepool": labels["pool"],
                "karpenter.sh/initialized": "true",
                "karpenter.sh/registered": "true",
                "karpenter.sh/capacity-type": "on-demand",
                "kubernetes.io/arch": "amd64",
                "node.kubernetes.io/instance-type": INSTANCE_TYPES[labels["pool"]],
                "karpenter.k8s.aws/instance-family": INSTANCE_TYPES[labels["pool"]].split(".")[0],
            }
    return [_node_pool(pool) for pool in POOLS if pool != "gpu"]


AUTOSCALERS = {"cluster-autoscaler": cluster_autoscaler, "karpenter": karpenter}


def write(nodes: int, autoscaler: str, folder: Path, seed: int = 1) -> None:
    """Write the autoscaled cluster.json and change.yaml, and halved.json, which halves every Deployment."""
    realistic.write(nodes, folder, seed)
    dump = json.loads((folder / "cluster.json").read_text())
    deployments = [item for item in dump["items"] if item["kind"] == "Deployment"]
    dump["items"] += AUTOSCALERS[autoscaler]([item for item in dump["items"] if item["kind"] == "Node"])
    (folder / "cluster.json").write_text(json.dumps(dump))
    halved = [
        {key: each[key] for key in ("apiVersion", "kind")}
        | {"metadata": {key: each["metadata"][key] for key in ("name", "namespace")}}
        | {"spec": each["spec"] | {"replicas": each["spec"]["replicas"] // 2}}
        for each in deployments
    ]
    (folder / "halved.json").write_text(json.dumps({"apiVersion": "v1", "items": halved, "kind": "List"}))


def run(nodes: int, seed: int, autoscaler: str, names: list[str], folder: Path) -> bool:
    """Print the figures of one autoscaler, and return True if all are within their ceilings."""
    write(nodes, autoscaler, folder, seed)
    load, within = {"nodes": nodes, "seed": seed, "autoscaler": autoscaler}, True
    for name in names:
        arguments, ceiling = QUESTIONS[name]
        figures = measure(folder, arguments)
        print(json.dumps(load | {"question": name} | figures | {"ceiling": ceiling}), flush=True)
        within &= ceiling is None or figures["ratio"] <= ceiling
    return within


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--autoscalers", nargs="+", choices=AUTOSCALERS, default=list(AUTOSCALERS))
    parser.add_argument("--only", nargs="*", choices=QUESTIONS, default=list(QUESTIONS))
    parser.add_argument("--keep", type=Path, help="write the clusters under this folder, and leave them there")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.keep or Path(temporary)
        results = [run(args.nodes, args.seed, name, args.only, folder / name) for name in args.autoscalers]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
