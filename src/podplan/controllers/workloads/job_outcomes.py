"""The Job controller's record of how each Job's pods have ended, and of when a failed pod may be replaced."""

from collections.abc import Collection
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.model.base import number_in
from podplan.model.documents import without_nulls
from podplan.model.names import is_number
from podplan.model.pods import Pod
from podplan.model.workloads import Job

INDEX = "batch.kubernetes.io/job-completion-index"
INDEX_FAILURES = "batch.kubernetes.io/job-index-failure-count"
INDEX_IGNORED_FAILURES = "batch.kubernetes.io/job-index-ignored-failure-count"

_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS = 10, 600
_MAX_INDEX = 10**5


class IndexFailures(NamedTuple):
    """The failures of one index of a Job that has a backoffLimitPerIndex."""

    completion_index: int
    counted: int
    ignored: int
    last: datetime


class Outcomes(NamedTuple):
    """The counts of a Job's succeeded and failed pods, including those that are gone."""

    succeeded: int
    failed: int
    done_indexes: frozenset[int]
    failed_indexes: frozenset[int]
    index_failures: tuple[IndexFailures, ...] = ()
    failures_in_a_row: int = 0
    last_failure: datetime | None = None
    must_fail: bool = False
    """Whether a failed pod has matched a FailJob rule of the podFailurePolicy."""


OUTCOMES = ControllerState[str, Outcomes]("job outcomes")


def index_of(pod: Pod) -> int:
    """Return a pod's completion index, or -1."""
    text = pod.metadata.annotations.get(INDEX) or pod.labels.get(INDEX, "")
    return int(text) if is_number(text) else -1


def parse_indexes(text: str) -> frozenset[int]:
    """Return the indexes that a text such as `0-2,5` lists."""
    intervals = [interval.split("-") for interval in text.split(",")]
    intervals = [ends for ends in intervals if all(map(is_number, ends))]
    return frozenset(i for ends in intervals for i in range(int(ends[0]), min(int(ends[-1]), _MAX_INDEX) + 1))


def format_indexes(indexes: Collection[int]) -> str:
    """Return indexes as in status.completedIndexes: `0-2,5`."""
    ordered = enumerate(sorted(index for index in indexes if index >= 0))
    # Consecutive indexes are all the same distance from their positions.
    runs = ([index for _, index in run] for _, run in groupby(ordered, key=lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(map(str, run)) for run in runs)


def outcomes_of(plane: ControlPlane, job: Job) -> Outcomes:
    """Return a Job's outcomes: as counted so far, or else as the dump shows them."""
    if known := OUTCOMES(plane).get(job.uid):
        return known
    # A hand-written Job has no status, but may have pods that show some of it.
    seen = [pod for pod in plane.loaded.pods_of(job).values() if pod.status.phase == "Succeeded"]
    done = parse_indexes(job.status.completed_indexes) | {index_of(pod) for pod in seen}
    succeeded = max(job.status.succeeded, len(seen))
    return Outcomes(succeeded, job.status.failed, done, parse_indexes(job.status.failed_indexes))


def retry_time(plane: ControlPlane, failures: int, last_failure: datetime) -> datetime:
    """Return when the back-off after so many failures ends."""
    return plane.after(min(_BACKOFF_SECONDS * 2 ** min(failures - 1, 10), _MAX_BACKOFF_SECONDS), last_failure)


def _failure_action(job: Job, pod: Pod) -> str:
    """Return podFailurePolicy's action for a failed pod. No container runs, so no rule on exit codes applies."""
    if not pod.status.disruption:
        return "Count"
    for rule in without_nulls(job.spec.pod_failure_policy or {}).get("rules", ()):
        if any(pattern.get("type") == "DisruptionTarget" for pattern in rule.get("onPodConditions") or ()):
            return str(rule.get("action"))
    return "Count"


def _failed_at(plane: ControlPlane, pod: Pod) -> datetime:
    """Return the time from which the back-off counts: when the pod stopped being ready."""
    if pod.status.ready:
        return plane.now
    return pod.status.ready_changed_at or plane.now


def _with_index_failure(outcomes: Outcomes, pod: Pod, action: str, limit: int, when: datetime) -> Outcomes:
    """Count a failure against the pod's index, which fails for good once it is past the limit."""
    index = index_of(pod)
    counted, ignored = number_in(pod, INDEX_FAILURES), number_in(pod, INDEX_IGNORED_FAILURES)
    if action == "Ignore":
        ignored += 1
    else:
        counted += 1
    others = tuple(each for each in outcomes.index_failures if each.completion_index != index)
    if action == "FailIndex" or counted > limit:
        return outcomes._replace(failed_indexes=outcomes.failed_indexes | {index}, index_failures=others)
    return outcomes._replace(index_failures=(*others, IndexFailures(index, counted, ignored, when)))


def count_pod(plane: ControlPlane, job: Job, pod: Pod) -> None:
    """Count a pod that has ended. One that did not succeed has failed."""
    outcomes = outcomes_of(plane, job)
    if pod.status.phase == "Succeeded":
        done = outcomes.done_indexes | {index_of(pod)}
        OUTCOMES(plane)[job.uid] = outcomes._replace(
            succeeded=outcomes.succeeded + 1, done_indexes=done, failures_in_a_row=0, last_failure=None
        )
        return
    action, when = _failure_action(job, pod), _failed_at(plane, pod)
    outcomes = outcomes._replace(
        failed=outcomes.failed if action == "Ignore" else outcomes.failed + 1,
        must_fail=outcomes.must_fail or action == "FailJob",
    )
    if job.spec.backoff_limit_per_index is None:
        last = max(outcomes.last_failure or when, when)
        outcomes = outcomes._replace(failures_in_a_row=outcomes.failures_in_a_row + 1, last_failure=last)
    else:
        outcomes = _with_index_failure(outcomes, pod, action, job.spec.backoff_limit_per_index, when)
    OUTCOMES(plane)[job.uid] = outcomes


def met_success_rule(job: Job, outcomes: Outcomes) -> int | None:
    """Return the position of the first rule of the Job's successPolicy that is met, if any."""
    for position, rule in enumerate(job.spec.success_policy.rules):
        done, needed = outcomes.done_indexes - {-1}, rule.succeeded_count
        if rule.succeeded_indexes:
            listed = parse_indexes(rule.succeeded_indexes)
            done, needed = done & listed, needed or len(listed)
        if needed and len(done) >= needed:
            return position
    return None
