"""Time `podplan place` on a small example beside a Python that only imports podplan's dependencies.

python -m benchmarks.startup [--runs N]
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.speed import PODPLAN

COMMANDS = {
    "imports": [sys.executable, "-c", "import numpy, msgspec, yaml, click"],
    "place": [PODPLAN, "place", "-f", Path(__file__).parents[1] / "examples/payments.yaml"],
}


def milliseconds(command: list[str | Path]) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    elapsed = time.perf_counter() - start
    if done.returncode and not (done.returncode == 1 and done.stdout):  # the example has Pending pods
        raise SystemExit(done.stderr)
    return elapsed * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=21)
    # The two take turns, so that a busy moment slows both. The first round only warms the caches.
    _, *rounds = (list(map(milliseconds, COMMANDS.values())) for _ in range(parser.parse_args().runs + 1))
    imports, place = map(statistics.median, zip(*rounds, strict=True))
    print(json.dumps({"imports_ms": round(imports), "place_ms": round(place), "ratio": round(place / imports, 2)}))


if __name__ == "__main__":
    main()
