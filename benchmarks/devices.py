"""Time podplan beside kube-scheduler on pods that claim devices, and print a line of JSON.

    python -m benchmarks.devices [--nodes N] [--pods N] [--only podplan|real]

Each node has 8 GPUs of one of three models, each with its own UUID. The pods ask for any GPU, for one with enough
memory, for a model or else any, or for two on one NUMA node. They are timed as in `benchmarks.speed`.

kube-scheduler gets pods whose claims exist already. podplan is timed twice: on those same objects (`claims`), and on
ReplicaSets and templates (`templates`), from which it creates the pods and the claims too.
"""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.loads import REPLICAS, sized_parser, write_list
from benchmarks.speed import time_bindings, time_place
from tests.devices import (
    DRIVER,
    claim_template,
    device_claim,
    device_class,
    first_available,
    model_is,
    own,
    request,
    resource_slice,
    shared,
)
from tests.manifests import node, pod, workload
from tests.reference.control_plane import Obj, programs_folder

MODELS = (("h100", "80Gi"), ("a100", "40Gi"), ("l4", "24Gi"))
LARGE = f'device.capacity["{DRIVER}"].memory.compareTo(quantity("40Gi")) >= 0'
NEEDS = (
    ([request(where=LARGE)], []),
    ([first_available(request(where=model_is("h100")), request())], []),
    ([request(2)], [{"matchAttribute": f"{DRIVER}/numa"}]),
    ([request()], []),
)


def cluster(nodes: int) -> Iterator[Obj]:
    yield device_class("gpu", f'device.driver == "{DRIVER}"')
    for i in range(nodes):
        model, memory = MODELS[i % len(MODELS)]
        devices = [
            {
                "name": f"gpu-{n}",
                "attributes": {"model": {"string": model}, "numa": {"int": n // 4}, "uuid": {"string": f"GPU-{i}-{n}"}},
                "capacity": {"memory": {"value": memory}},
            }
            for n in range(8)
        ]
        yield node(f"node-{i}", cpu="64", memory="512Gi")
        yield resource_slice(f"node-{i}", devices)


def with_templates(apps: int) -> Iterator[Obj]:
    for app in range(apps):
        requests, constraints = NEEDS[app % len(NEEDS)]
        yield claim_template(f"app-{app}", *requests, constraints=constraints)
        yield workload(f"app-{app}", REPLICAS, "ReplicaSet", cpu="2", resourceClaims=own(f"app-{app}"))


def with_claims(apps: int) -> tuple[list[Obj], list[Obj]]:
    """The claims, and their pods."""
    claims, pods = [], []
    for app in range(apps):
        requests, constraints = NEEDS[app % len(NEEDS)]
        for name in (f"app-{app}-{n}" for n in range(REPLICAS)):
            claims.append(device_claim(name, *requests, constraints=constraints))
            pods.append(pod(name, {"app": f"app-{app}"}, cpu="2", resourceClaims=shared(name)))
    return claims, pods


def time_podplan(present: list[Obj], new: list[Obj], wanted: int) -> Obj:
    with tempfile.TemporaryDirectory() as name:
        write_list(Path(name, "cluster.json"), iter(present))
        write_list(Path(name, "new.json"), iter(new))
        return time_place(Path(name), wanted)


def main() -> None:
    parser = sized_parser(__doc__)
    parser.set_defaults(nodes=500, pods=2000)
    parser.add_argument("--only", choices=["podplan", "real"])
    args = parser.parse_args()
    apps, present = args.pods // REPLICAS, list(cluster(args.nodes))
    claims, pods = with_claims(apps)
    result: Obj = {"nodes": args.nodes, "pods": len(pods)}
    if args.only != "real":
        result["templates"] = time_podplan(present, list(with_templates(apps)), len(pods))
        result["claims"] = time_podplan(present + claims, pods, len(pods))
    if args.only != "podplan" and (programs_folder() / "kube-scheduler").exists():
        real = result["real"] = time_bindings(present + claims, pods)
        for timed in filter(None, map(result.get, ("templates", "claims"))):
            timed["ratio"] = round(real["seconds"] / timed["seconds"], 1)
            timed["cpu_ratio"] = round(real["cpu_seconds"] / timed["cpu_seconds"], 1)
    print(json.dumps(result))


if __name__ == "__main__":
    main()
