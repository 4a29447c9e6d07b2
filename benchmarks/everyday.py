"""Time everyday questions on the cluster of `benchmarks.realistic`, beside `place`. Prints a line of JSON for each.

    python -m benchmarks.everyday [--nodes N ...] [--seeds N ...] [--only NAME ...]

Each is timed as a whole process, by the CPU time of it and its children. It exits 1 if a ratio is over its ceiling.
"""

import argparse
import json
import math
import os
import resource
import shlex
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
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
_SLICE_IN_PLACES = 2
"""A command runs this many times as long as `place` between two pauses."""


def _start(folder: Path, arguments: str) -> subprocess.Popen[bytes]:
    command, quiet = [PODPLAN, *shlex.split(arguments), "-c", "cluster.json"], subprocess.DEVNULL
    return subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet, process_group=0)


def _usage_at_exit(process: subprocess.Popen[bytes], seconds: float = math.inf) -> resource.struct_rusage | None:
    """Return what a process and its children have used, or None if it still runs after so many seconds."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        pid, status, usage = os.wait4(process.pid, os.WNOHANG)
        if pid:
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode not in (0, 1):
                raise SystemExit(f"{process.args!r} ended with {process.returncode}")
            return usage
        time.sleep(0.02)
    return None


def _place_seconds(folder: Path) -> float:
    usage = _usage_at_exit(_start(folder, PLACE))
    assert usage is not None
    return usage.ru_utime + usage.ru_stime


def measure(folder: Path, arguments: str) -> dict[str, float]:
    """Return a command's CPU seconds and peak memory, and its ratio to `place`.

    A shared machine can halve its speed from one minute to the next. So the command is paused every few seconds for a
    run of `place`, and is compared with the mean of those runs.
    """
    places = [_place_seconds(folder)]
    process = _start(folder, arguments)
    while (usage := _usage_at_exit(process, _SLICE_IN_PLACES * places[0])) is None:
        os.killpg(process.pid, signal.SIGSTOP)
        try:
            places.append(_place_seconds(folder))
        finally:
            os.killpg(process.pid, signal.SIGCONT)
    seconds, base = usage.ru_utime + usage.ru_stime, statistics.mean([*places, _place_seconds(folder)])
    figures = {"cpu_seconds": round(seconds, 2), "place_seconds": round(base, 2), "ratio": round(seconds / base, 1)}
    return figures | {"peak_mib": usage.ru_maxrss // MAXRSS_PER_MIB}


def run(nodes: int, seed: int, names: list[str]) -> bool:
    """Print the figures of one cluster, and return True if all are within their ceilings."""
    within = True
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak memory starts at its parent's size, so the cluster is drawn in another process.
        subprocess.run([sys.executable, "-m", realistic.__name__, str(nodes), folder, str(seed)], check=True)
        shutil.copy(POLICY, Path(folder, "policy.yaml"))
        for name in names:
            arguments, ceiling = QUESTIONS[name]
            figures = measure(Path(folder), arguments)
            load = {"nodes": nodes, "seed": seed, "question": name}
            print(json.dumps(load | figures | {"ceiling": ceiling}), flush=True)
            within &= figures["ratio"] <= ceiling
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
