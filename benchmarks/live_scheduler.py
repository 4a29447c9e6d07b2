"""Time `podplan scheduler` beside kube-scheduler on a real API server, and print a line of JSON for each load.

    python -m benchmarks.live_scheduler [LOAD...] [--nodes N] [--pods N]

All pods wait before a scheduler starts, and its time runs from its first binding to its last. kube-scheduler's limit
on requests is lifted, from 50 a second to 5,000. Both write an Event for each pod.
"""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.loads import REPLICAS, node, replica, replica_set, sized_parser
from benchmarks.speed import pod_changes, time_real
from tests.live.running import scheduler
from tests.reference.control_plane import Obj, RefCluster

LOADS = ("plain", "spread", "affinity")


def time_podplan(load: str, nodes: int, pods: int) -> Obj:
    total = pods // REPLICAS * REPLICAS
    owners = [replica_set(load, app) for app in range(pods // REPLICAS)]
    with RefCluster(controllers=False) as cluster, ThreadPoolExecutor(8) as pool:
        list(pool.map(cluster.create, [*map(node, range(nodes)), *owners]))
        list(pool.map(cluster.create, (replica(load, i) for i in range(total))))
        version = cluster.call("GET", "/api/v1/pods?limit=1")["metadata"]["resourceVersion"]
        bound, start = set(), None
        with scheduler(cluster.kubeconfig, cluster.log("podplan"), "--name", "default-scheduler"):
            for event in pod_changes(cluster, version):
                if event["object"]["spec"].get("nodeName"):
                    bound.add(event["object"]["metadata"]["name"])
                    start = start or time.perf_counter()
                    if len(bound) == total:
                        wall = time.perf_counter() - start
                        return {"seconds": round(wall, 2), "pods_per_s": round(total / wall)}
    raise SystemExit(f"podplan bound {len(bound)} of {total} pods")


def main() -> None:
    parser = sized_parser(__doc__)
    parser.set_defaults(nodes=1000, pods=3000)
    parser.add_argument("loads", nargs="*", metavar="LOAD", default=LOADS, help=f"of {', '.join(LOADS)}; default: all")
    args = parser.parse_args()
    if unknown := set(args.loads) - set(LOADS):
        parser.error(f"not a load: {', '.join(sorted(unknown))}")
    for load in args.loads:
        ours, real = (measure(load, args.nodes, args.pods) for measure in (time_podplan, time_real))
        ratio = round(ours["pods_per_s"] / real["pods_per_s"], 2)
        size = {"load": load, "nodes": args.nodes, "pods": args.pods}
        print(json.dumps(size | {"podplan": ours, "real": real, "ratio": ratio}), flush=True)


if __name__ == "__main__":
    main()
