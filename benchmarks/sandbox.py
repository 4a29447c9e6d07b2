"""Time to first answer and resident memory of `podplan serve`, beside the real control plane's.

python -m benchmarks.sandbox [--runs N] [--no-real] [--nodes N --pods N]

The first answer is `kubectl get nodes` listing four nodes. Memory is that of the servers' processes at that moment.
With --pods it also times `kubectl get pods -A` on a dump of that size.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks import loads
from benchmarks.speed import PODPLAN
from tests.reference.control_plane import RefCluster, program, read_objects, wait_for

CLUSTER = Path(__file__).parents[1] / "tests/cases/kubectl/cluster.yaml"


def rows(kubeconfig: Path, *what: str) -> int:
    options = [f"--kubeconfig={kubeconfig}", f"--cache-dir={kubeconfig.parent}/cache", "--no-headers"]
    return subprocess.run([program("kubectl"), "get", *what, *options], capture_output=True, check=True).stdout.count(
        b"\n"
    )


def resident_mib(pids: Iterable[int]) -> float:
    listed = subprocess.check_output(["ps", "-o", "rss=", "-p", ",".join(map(str, pids))], text=True)
    return sum(map(int, listed.split())) / 1024


@contextmanager
def serving(dump: Path) -> Iterator[tuple[Path, int]]:
    with tempfile.TemporaryDirectory() as folder:
        kubeconfig = Path(folder, "kubeconfig")
        command = [PODPLAN, "serve", "-c", dump, "--port", "0", "--write-kubeconfig", kubeconfig]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            try:
                wait_for(lambda: kubeconfig.exists() or process.poll() is not None, "podplan serve", 600)
                yield kubeconfig, process.pid
            finally:
                process.terminate()


def sandbox() -> tuple[float, float]:
    start = time.perf_counter()
    with serving(CLUSTER) as (kubeconfig, pid):
        assert rows(kubeconfig, "nodes") == 4
        return time.perf_counter() - start, resident_mib([pid])


def real() -> tuple[float, float]:
    start = time.perf_counter()
    with RefCluster() as cluster:
        for node in read_objects(CLUSTER):
            cluster.create(node)
        assert rows(cluster.kubeconfig, "nodes") == 4
        return time.perf_counter() - start, resident_mib(process.pid for process in cluster._processes.values())


def large(nodes: int, pods: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        loads.write("dump", nodes, pods, Path(folder))
        start = time.perf_counter()
        with serving(Path(folder, "cluster.json")) as (kubeconfig, pid):
            ready = time.perf_counter()
            listed = rows(kubeconfig, "pods", "-A")
            times = {"start_s": round(ready - start, 1), "get_pods_s": round(time.perf_counter() - ready, 1)}
            return {"pods": listed, **times, "resident_mib": round(resident_mib([pid]))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--no-real", action="store_true")
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int)
    args = parser.parse_args()
    contenders = [sandbox] if args.no_real else [sandbox, real]
    # They take turns, so that a busy moment slows both.
    rounds = [[measure() for measure in contenders] for _ in range(args.runs)]
    medians = [tuple(map(statistics.median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]
    result = {
        measure.__name__: {"first_answer_s": round(seconds, 2), "resident_mib": round(mib)}
        for measure, (seconds, mib) in zip(contenders, medians, strict=True)
    }
    if not args.no_real:
        ours, theirs = medians
        result["ratio"] = {"first_answer": round(theirs[0] / ours[0], 1), "resident": round(theirs[1] / ours[1], 1)}
    print(json.dumps(result | ({"large": large(args.nodes, args.pods)} if args.pods else {})))


if __name__ == "__main__":
    main()
