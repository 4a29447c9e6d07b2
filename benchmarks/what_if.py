"""Time the loss of a zone, and the hour after it, beside `place` on the same dump. Prints a line of JSON.

    python -m benchmarks.what_if [--nodes N] [--pods N]

Both are timed as whole processes, by CPU time. The target is a ratio of at most 10.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks.loads import node, sized_parser, write
from benchmarks.speed import MAXRSS_PER_MIB, PODPLAN

ZONE = "topology.kubernetes.io/zone"


def measure(folder: Path, *arguments: str) -> tuple[dict, dict]:
    """The figures, and podplan's result."""
    with tempfile.TemporaryFile() as output:
        command = [PODPLAN, *arguments, "-c", "cluster.json", "-o", "json"]
        with subprocess.Popen(command, cwd=folder, stdout=output, stderr=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(status) not in (0, 1):
            raise SystemExit(f"podplan {arguments[0]} ended with {os.waitstatus_to_exitcode(status)}")
        output.seek(0)
        seconds = round(usage.ru_utime + usage.ru_stime, 2)
        return {"cpu_seconds": seconds, "peak_mib": usage.ru_maxrss // MAXRSS_PER_MIB}, json.load(output)


def main() -> None:
    parser = sized_parser(__doc__)
    parser.set_defaults(nodes=1000, pods=30_000)
    args = parser.parse_args()
    zone = node(0)["metadata"]["labels"][ZONE]
    with tempfile.TemporaryDirectory() as name:
        write("dump", args.nodes, args.pods, Path(name))
        place, _ = measure(Path(name), "place")
        what_if, result = measure(Path(name), "what-if", f"fail node -l {ZONE}={zone}", "--for", "1h")
    if not result["moved"]:
        raise SystemExit("the loss of a zone moved no pod")
    ratio = round(what_if["cpu_seconds"] / place["cpu_seconds"], 1)
    sizes = {"nodes": args.nodes, "pods": args.pods, "moved": len(result["moved"]), "lost": len(result["lost"])}
    print(json.dumps(sizes | {"place": place, "what_if": what_if, "ratio": ratio}))


if __name__ == "__main__":
    main()
