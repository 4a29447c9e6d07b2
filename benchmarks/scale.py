"""Time and memory on a full dump, beside Python's json.load of the same file; and the cost of a fork.

python -m benchmarks.scale [--nodes N] [--pods N] [--runs N] [--yaml] [--keep FOLDER]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from benchmarks import loads
from benchmarks.speed import MAXRSS_PER_MIB, PODPLAN
from podplan import Cluster


def measure(*command: str | Path, cwd: Path) -> dict[str, float]:
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        raise SystemExit(f"{command} gave exit {process.returncode}")
    return {"seconds": round(time.perf_counter() - start, 2), "peak_mib": usage.ru_maxrss // MAXRSS_PER_MIB}


def write_yaml(folder: Path, nodes: int, pods: int) -> None:
    """The dump as kubectl's YAML: one List, its keys sorted."""
    items = [
        map(loads.node, range(nodes)),
        (loads.running(i, nodes) for i in range(pods)),
        map(loads.waiting, range(20)),
    ]
    with (folder / "cluster.yaml").open("w") as out:
        out.write("apiVersion: v1\nitems:\n")
        for item in (item for group in items for item in group):
            # Through JSON, so that no part is shared and written as an alias.
            out.write(yaml.dump([json.loads(json.dumps(item))], Dumper=yaml.CSafeDumper, width=2**30))
        out.write('kind: List\nmetadata:\n  resourceVersion: ""\n')


def fork_milliseconds(dump: Path) -> float:
    cluster, times = Cluster(dump), []
    for _ in range(9):
        start = time.perf_counter()
        cluster.fork()
        times.append((time.perf_counter() - start) * 1000)
    return round(statistics.median(times), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=150_000)
    parser.add_argument("--runs", type=int, default=5, help="each figure is the median of so many")
    parser.add_argument("--yaml", action="store_true", help="also time the dump as YAML, which is slow to write")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the dumps here, and use them again")
    args = parser.parse_args()
    commands = {
        "json.load": [sys.executable, "-c", "import json; json.load(open('cluster.json'))"],
        "place": [PODPLAN, "place", "-c", "cluster.json", "-f", "new.json"],
        "why": [PODPLAN, "why", "-c", "cluster.json"],
        "drain": [PODPLAN, "what-if", "-c", "cluster.json", "drain node-1 --ignore-daemonsets"],
    }
    with tempfile.TemporaryDirectory() as name:
        folder = args.keep or Path(name)
        if not (folder / "cluster.json").exists():
            loads.write("dump", args.nodes, args.pods, folder)
        if args.yaml:
            if not (folder / "cluster.yaml").exists():
                write_yaml(folder, args.nodes, args.pods)
            commands["place, from YAML"] = [PODPLAN, "place", "-c", "cluster.yaml", "-f", "new.json"]
        # They take turns, so that a busy moment slows each.
        rounds = [[measure(*command, cwd=folder) for command in commands.values()] for _ in range(args.runs)]
        for title, runs in zip(commands, zip(*rounds, strict=True), strict=True):
            seconds, peak = sorted(run["seconds"] for run in runs), max(run["peak_mib"] for run in runs)
            print(json.dumps({"run": title, "seconds": statistics.median(seconds), "all": seconds, "peak_mib": peak}))
        print(json.dumps({"run": "fork", "milliseconds": fork_milliseconds(folder / "cluster.json")}))


if __name__ == "__main__":
    main()
