"""Time everyday questions on the cluster of `benchmarks.realistic`, beside `place`. Prints a line of JSON for each.

    python -m benchmarks.everyday [--nodes N ...] [--seeds N ...] [--only NAME ...]

Each is timed as a whole process, by the CPU time of it and its children. It exits 1 if a ratio is over its ceiling.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import realistic
from benchmarks.speed import MAXRSS_PER_MIB, PODPLAN

PLACE = "place -f change.yaml"
QUESTIONS = {
    "why": ("why", 2.5),
    "check-change": ("check -f change.yaml", 10),
    "check-cluster": ("check", 20),
    "capacity": ("capacity -f change.yaml", 3),
    "zone-failure": (f"what-if 'fail node -l {realistic.ZONE}={realistic.ZONES[0]}'", 5),
    "pool-upgrade": ("what-if 'replace nodes -l pool=memory --surge 3'", 3),
    "deschedule": ("what-if 'deschedule --policy policy.yaml'", 3),
}
"""Each question's arguments, and its ceiling as a multiple of `place`."""
POLICY = Path(__file__).with_name("descheduler-policy.yaml")


def measure(folder: Path, arguments: str) -> tuple[float, int]:
    """Return the CPU seconds and the peak memory in MiB."""
    command = [PODPLAN, *shlex.split(arguments), "-c", "cluster.json"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        raise SystemExit(f"podplan {arguments} ended with {os.waitstatus_to_exitcode(status)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss // MAXRSS_PER_MIB


def run(nodes: int, seed: int, names: list[str]) -> bool:
    """Print the figures of one cluster, and return True if all are within their ceilings."""
    within = True
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak memory starts at its parent's size, so the cluster is drawn in another process.
        subprocess.run([sys.executable, "-m", realistic.__name__, str(nodes), folder, str(seed)], check=True)
        shutil.copy(POLICY, Path(folder, "policy.yaml"))
        base, peak = sorted(measure(Path(folder), PLACE) for _ in range(3))[1]
        load = {"nodes": nodes, "seed": seed}
        print(json.dumps(load | {"question": "place", "cpu_seconds": round(base, 2), "peak_mib": peak}), flush=True)
        for name in names:
            arguments, ceiling = QUESTIONS[name]
            seconds, peak = measure(Path(folder), arguments)
            figures = {"cpu_seconds": round(seconds, 2), "peak_mib": peak, "ratio": round(seconds / base, 1)}
            print(json.dumps(load | {"question": name} | figures | {"ceiling": ceiling}), flush=True)
            within &= seconds <= ceiling * base
    return within


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, nargs="+", default=[50, 500])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--only", nargs="+", choices=QUESTIONS, default=list(QUESTIONS))
    args = parser.parse_args()
    results = [run(nodes, seed, args.only) for nodes in args.nodes for seed in args.seeds]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
