"""Put random clusters and pods to kube-scheduler and to podplan; shrink and save what they disagree on.

    python -m tests.differential [--seed N] [--count N] [--programs DIR] [--devices]
    python -m tests.differential --record FILE ...    only ask kube-scheduler, and keep its answers
    python -m tests.differential --replay FILE        hold podplan to kept answers; needs no control plane

Each seed gives one cluster and some 40 decisions, the same on every version. With `--devices`, every pod claims
devices, which needs 1.34.

podplan reads each cluster both as written and as the API server returns it. A disagreement is retried, to rule out a
race, then minimized and saved: by default the first 3 (`--shrink`), to tests/cases/decisions/found.jsonl.gz (`--save`).
The run prints how often each reason and score occurred, and exits with 1 if any decision differs.

Where kube-scheduler chooses at random:

- Nodes with equal totals: the scores are compared, not the winner.
- Equally good candidates for preemption: its node and victims must be among podplan's `ties`.
- Over 100 candidates, of which it evaluates a sample: the same, with the other nodes cordoned for podplan.
- An error in allocating devices on several nodes: its message must be podplan's for one of them.

Not generated:

- Ties that kube-scheduler breaks by the order of a cache: pods of one node that started in the same second, claims or
  volumes of equal size, and an image whose size differs between nodes.
- Two pods on one node with the same host port, which no kubelet admits. kube-scheduler frees the port when preemption
  removes either; podplan keeps it held until both are gone.
- Input on which kube-scheduler gives an error and no decision: a preferred node affinity term that it cannot parse, or
  a regional GCE disk whose zone names no region.
- On a node with several pools of one driver, which kube-scheduler takes in a random order: a selector that fails,
  shared counters, and `All` in a subrequest or under a constraint.
- Extenders, which podplan does not model.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from tests.differential import coverage, devices
from tests.differential.generate import generate
from tests.differential.shrink import minimal_case, repeats
from tests.reference.control_plane import Obj, RefCluster
from tests.reference.decisions import RECORDED, disagreements, read_cases, write_cases
from tests.reference.kube_scheduler import Examiner


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=0, help="the first seed (default: 0)")
    parser.add_argument("--count", type=int, default=1000, help="the least number of decisions (default: 1000)")
    parser.add_argument("--programs", type=Path, metavar="DIR", help="the real programs (default: K8S_BIN)")
    parser.add_argument("--shrink", type=int, default=3, metavar="N", help="how many disagreements to shrink and save")
    parser.add_argument("--save", type=Path, default=RECORDED / "found.jsonl.gz", metavar="FILE", help="where they go")
    parser.add_argument("--devices", action="store_true", help="give the nodes devices, and the pods claims")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--record", type=Path, metavar="FILE")
    mode.add_argument("--replay", type=Path, metavar="FILE")
    return parser.parse_args()


def answered_cases(examiner: Examiner, args: argparse.Namespace) -> Iterator[Obj]:
    asked, seed, count = 0, args.seed, args.count
    while asked < count:
        case = examiner.answer(devices.generate_with_devices(seed) if args.devices else generate(seed))
        asked, seed = asked + len(case["expect"]), seed + 1
        print(f"{case['name']}: {asked} of {count}", file=sys.stderr)
        yield case


def run_live(examiner: Examiner, args: argparse.Namespace) -> tuple[list[Obj], int]:
    """The cases, and how many of their decisions differ."""
    cases, differing, shrunk = [], 0, 0
    for case in answered_cases(examiner, args):
        cases.append(case)
        found = [] if args.record else list(disagreements(case))
        lasting = [disagreement for disagreement in found if repeats(examiner, case, disagreement.pod)]
        for disagreement in found:
            print(disagreement, *["  kube-scheduler agreed when asked again"] * (disagreement not in lasting), sep="\n")
        differing += len(lasting)
        if lasting and shrunk < args.shrink:
            shrunk += 1
            earlier = read_cases(args.save) if args.save.exists() else []
            write_cases(args.save, [*earlier, minimal_case(examiner, case, lasting[0].pod)])
            print(f"Shrunk, and saved in {args.save}")
    return cases, differing


def main() -> int:
    args = parse_arguments()
    if args.replay:
        cases = read_cases(args.replay)
        found = [disagreement for case in cases for disagreement in disagreements(case)]
        print(*found, sep="\n")
        differing = len(found)
    else:
        gates = devices.GATES if args.devices else ""
        with RefCluster(controllers=False, programs=args.programs, gates=gates) as cluster:
            cases, differing = run_live(Examiner(cluster), args)
    print(coverage.table(coverage.tally(cases)))
    total = sum(len(case["expect"]) for case in cases)
    if args.record:
        write_cases(args.record, cases)
        print(f"{total} decisions are in {args.record}")
    else:
        print(f"{total - differing} of {total} decisions agree, in {len(cases)} clusters")
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
