"""Time `podplan check` as a multiple of `podplan place` on the built-in cluster.

python -m benchmarks.check [--nodes N] [--pods N] [--runs N]

small    every rule on a three-replica Deployment, on the built-in cluster
sweep    node-loss over a dump
search   a search of the ties that the default budget cannot finish
"""

import json
import statistics
import tempfile
from pathlib import Path

from benchmarks import loads
from benchmarks.speed import PODPLAN
from benchmarks.startup import milliseconds


def deployment(replicas: int, spread_over: tuple[str, ...] = ()) -> str:
    owner = loads.replica_set("plain", 1) | {"kind": "Deployment"}
    spec = owner["spec"]
    spec["replicas"] = replicas
    spec["template"]["spec"]["topologySpreadConstraints"] = [
        {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": spec["selector"]}
        for key in spread_over
    ]
    return json.dumps(owner)


def unlike_node(number: int) -> loads.Obj:
    """No two have quite the same memory, as in a real cloud, so none is interchangeable with another."""
    node = loads.node(number) | {"spec": {}}
    node["status"]["allocatable"] |= {"cpu": "16", "memory": f"{64_000_000 + number}Ki"}
    return node


def main() -> None:
    parser = loads.sized_parser(__doc__)
    parser.set_defaults(nodes=1000, pods=30_000)
    parser.add_argument("--runs", type=int, default=7)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        small, hard, unlike, dump = (Path(name, f"{stem}.json") for stem in ("small", "hard", "unlike", "cluster"))
        small.write_text(deployment(3))
        hard.write_text(deployment(12, (loads.ZONE, loads.HOST)))
        loads.write_list(unlike, map(unlike_node, range(60)))
        loads.write("dump", args.nodes, args.pods, Path(name))
        # The two take turns, so that a busy moment slows both. The first round only warms the caches.
        _, *rounds = (
            [milliseconds([PODPLAN, verb, "-f", small]) for verb in ("place", "check")] for _ in range(args.runs + 1)
        )
        place, check = map(statistics.median, zip(*rounds, strict=True))
        sweep = milliseconds([PODPLAN, "check", "-c", dump, "--rules", "node-loss"])
        search = milliseconds([PODPLAN, "check", "-c", unlike, "-f", hard, "--no-fixes"])
    figures = {"place_ms": round(place)}
    for label, taken in (("small", check), ("sweep", sweep), ("search", search)):
        figures |= {f"{label}_ms": round(taken), f"{label}_ratio": round(taken / place, 1)}
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
