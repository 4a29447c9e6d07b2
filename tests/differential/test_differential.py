import pytest

from tests.differential import coverage
from tests.differential.generate import RARE_THEMES, THEMES, UNUSED, generate
from tests.differential.shrink import shrink
from tests.reference.control_plane import RefCluster
from tests.reference.decisions import RECORDED, disagreements, read_cases
from tests.reference.kube_scheduler import Examiner


@pytest.fixture(scope="module")
def examiner(real_programs):
    with RefCluster(controllers=False, programs=real_programs) as cluster:
        yield Examiner(cluster)


@pytest.mark.parametrize("seed", range(1020, 1020 + len(THEMES)), ids=lambda seed: generate(seed)["name"])
def test_podplan_agrees_with_a_live_scheduler(examiner, seed):
    case = generate(seed)
    answered = examiner.answer(case | {"probes": case["probes"][:15]})
    assert len(answered["expect"]) >= len(answered["probes"]) > 0
    assert not "\n".join(map(str, disagreements(answered)))


def test_a_scheduler_that_may_only_read_decides_as_one_that_binds_and_evicts(examiner):
    """These cases were recorded from the pods' own status, with a scheduler that could write."""
    for name in ("core", "preemption", "volumes"):
        case = read_cases(RECORDED / f"{name}.jsonl.gz")[0]
        assert examiner.answer(case)["expect"] == case["expect"]


def test_the_recorded_cases_exercise_every_reason_score_and_rule():
    counts = coverage.tally(case for path in RECORDED.glob("*.jsonl.gz") for case in read_cases(path))
    assert [name for section in counts.values() for name, count in section.items() if not count] == []


@pytest.mark.parametrize("seed", [0, 3, *RARE_THEMES])
def test_a_seed_gives_one_case(seed):
    assert generate(seed) == generate(seed) != generate(seed + 300)


@pytest.mark.parametrize(
    "fault",
    [{"feasible": []}, {"scores": {}}, {"message": "0/0 nodes"}, {"preemption": {"node": "node-0", "victims": []}}],
    ids=lambda fault: next(iter(fault)),
)
def test_a_planted_difference_is_found(fault):
    case = read_cases(RECORDED / "core.jsonl.gz")[0]
    pod = next(pod for pod, verdict in case["expect"].items() if "scores" in verdict)
    case["expect"][pod] |= fault
    assert [found.pod for found in disagreements(case)] == [pod]


def test_shrinking_keeps_only_what_the_trial_needs():
    case = generate(6)
    needed = next(obj for obj in reversed(case["objects"]) if obj["kind"] == "Pod")["metadata"]["name"]
    probe = next(pod for pod in case["probes"] if "affinity" in pod["spec"])["metadata"]["name"]

    def trial(smaller):
        names = {obj["metadata"]["name"] for obj in smaller["objects"] + smaller["probes"]}
        return smaller if {needed, probe} <= names else None

    least = shrink(case | {"objects": [obj for obj in case["objects"] if "metadata" in obj]}, trial)
    kinds = ("Pod", "Node", "PodDisruptionBudget", "Service")
    left = {obj["metadata"]["name"] for obj in least["objects"] if obj["kind"] in kinds}
    assert left == {needed, needed.partition("-pod-")[0], UNUSED}
    assert [(pod["metadata"]["name"], "affinity" in pod["spec"]) for pod in least["probes"]] == [(probe, False)]
