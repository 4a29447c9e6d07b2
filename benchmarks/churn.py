"""Resident memory of `podplan serve` and `podplan scheduler` as distinct pods come and go. It must level off.

    python -m benchmarks.churn [serve] [scheduler] [--rounds N]

Each round creates 300 pods, each with its own image, request and label, waits until all are bound, and deletes them.
It prints a line of JSON for each command, and exits with 1 if the second half of the rounds adds more than 8 MiB.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.sandbox import CLUSTER, resident_mib, serving
from tests.live.running import scheduler
from tests.live.stand_in import serve, write_kubeconfig
from tests.manifests import stored
from tests.reference.control_plane import Obj, now, program, read_objects, wait_for

BATCH = 300
MAX_GROWTH_MIB = 8
PODS = "/api/v1/namespaces/default/pods"


def batch(round_number: int) -> Iterator[Obj]:
    for number in range(round_number * BATCH, (round_number + 1) * BATCH):
        requests = {"memory": f"{1000 + number}Ki"}
        container = {"name": "app", "image": f"app:{number}", "resources": {"requests": requests}}
        metadata = {"name": f"p{number}", "labels": {"run": str(number)}}
        yield {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}


def churn_serve(rounds: int) -> Iterator[float]:
    with serving(CLUSTER) as (kubeconfig, pid):
        kubectl = [program("kubectl"), f"--kubeconfig={kubeconfig}", f"--cache-dir={kubeconfig.parent}/cache"]
        for number in range(rounds):
            pods = json.dumps({"apiVersion": "v1", "kind": "List", "items": list(batch(number))}).encode()
            subprocess.run([*kubectl, "create", "--validate=false", "-f-"], input=pods, capture_output=True, check=True)
            subprocess.run([*kubectl, "delete", "--raw", PODS], capture_output=True, check=True)
            yield resident_mib([pid])


def churn_scheduler(rounds: int) -> Iterator[float]:
    """Use the tests' stand-in API server, which sends a real one's watch events in a fraction of the time."""
    server = serve()
    server.items["nodes"] = [stored(node) for node in read_objects(CLUSTER)]
    notify = server.notices["pods"].put
    with tempfile.TemporaryDirectory() as folder:
        kubeconfig = write_kubeconfig(Path(folder, "kubeconfig"), server.url)
        with scheduler(kubeconfig, Path(folder, "log"), "--name", "default-scheduler") as process:
            for number in range(rounds):
                pods = {pod["metadata"]["name"]: stored(pod) for pod in batch(number)}
                for pod in pods.values():
                    notify({"type": "ADDED", "object": pod})
                wait_for(lambda: len(server.asked("/binding", "POST")) == BATCH, "the pods to be bound")
                for binding in server.asked("/binding", "POST"):
                    pod = pods[binding.body["metadata"]["name"]]
                    bound = pod | {"spec": pod["spec"] | {"nodeName": binding.body["target"]["name"]}}
                    deleted = bound | {"metadata": pod["metadata"] | {"deletionTimestamp": now()}}
                    for change, state in (("MODIFIED", bound), ("MODIFIED", deleted), ("DELETED", deleted)):
                        notify({"type": change, "object": state})
                server.requests.clear()
                yield resident_mib([process.pid])


def main() -> None:
    commands = {"serve": churn_serve, "scheduler": churn_scheduler}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("commands", nargs="*", metavar="COMMAND", default=list(commands), help="default: both")
    parser.add_argument("--rounds", type=int, default=60)
    args = parser.parse_args()
    if unknown := set(args.commands) - set(commands):
        parser.error(f"not serve or scheduler: {', '.join(sorted(unknown))}")
    growths = []
    for command in args.commands:
        resident = [round(mib, 1) for mib in commands[command](args.rounds)]
        first, half, last = resident[0], resident[args.rounds // 2], resident[-1]
        growths.append(last - half)
        sizes = {"first_mib": first, "half_way_mib": half, "last_mib": last}
        print(json.dumps({"command": command, "pods": BATCH * args.rounds} | sizes), flush=True)
    sys.exit(max(growths) > MAX_GROWTH_MIB)


if __name__ == "__main__":
    main()
