"""A control plane that runs for long keeps nothing for objects that are gone."""

from podplan.model.index import Index
from tests.controllers.story import Story
from tests.manifests import budget, daemon_set, deployment, job, named_nodes, pod, quota


def entries(value):
    """Counts the entries of a container, and those of the containers in it."""
    if isinstance(value, Index):
        return sum(1 + len(value[group]) for group in value)
    if isinstance(value, dict):
        return len(value) + sum(map(entries, value.values()))
    return len(value) if isinstance(value, list | set) else 0


def retained(plane):
    """By name, the size of each container of the plane but the log and the Events, which their readers clear."""
    parts = plane.controller_state | plane.controller_indexes
    parts |= {"derived": plane._cache, "assumptions": plane.assumptions_used}
    for holder in filter(None, (plane.store, plane.store._by_labels, plane.workqueue, plane.warnings)):
        parts |= {f"{type(holder).__name__}.{name}": value for name, value in vars(holder).items()}
    return {name: entries(value) for name, value in parts.items()}


def churn(story, number):
    indexed = {"completionMode": "Indexed", "completions": 2, "parallelism": 2}
    story.apply(
        deployment(f"work/web-{number}", 2),
        daemon_set(f"work/agent-{number}"),
        job(f"work/job-{number}", activeDeadlineSeconds=10**6, **indexed),
        pod(f"work/bare-{number}", {"run": str(number)}, activeDeadlineSeconds=10**6),
        pod(f"work/warned-{number}", schedulerName="unknown"),
        deployment(f"space-{number}/other", 1),
    )
    story.do(
        f"set image -n work deployment/web-{number} app=app:2",
        f"delete pods -n work -l app=job-{number},batch.kubernetes.io/job-completion-index=0",
        f'patch job -n work job-{number} -p \'{{"spec":{{"suspend":true}}}}\'',
        "delete deployments,daemonsets,jobs,pods -n work --all",
        f"delete namespace space-{number}",
    ).wait(700)


def test_nothing_is_kept_for_what_is_gone():
    # The resident's deadline is the first timer for ever, so no cancelled timer comes to the top of the heap.
    resident = pod("resident", nodeName="a1", activeDeadlineSeconds=10**5)
    story = Story(
        [*named_nodes("a1 b1"), resident], budget("work/any", minAvailable=1), quota("work/q", {"pods": "99"})
    )
    sizes = []
    for number in range(20):
        churn(story, number)
        sizes.append(retained(story.plane))
    assert max(size.pop("WorkQueue._heap") for size in sizes) < 20
    assert sizes[-1] == sizes[4]
    [warning] = [each for each in story.plane.warnings.grouped() if "scheduler unknown" in each.message]
    assert (warning.subjects, warning.examples[0]) == (20, "work/warned-0")


def test_a_pod_that_a_quota_has_written_off_is_forgotten_with_the_pod():
    story = Story(named_nodes("a1 b1"), quota("q", {"pods": "9"}), pod("p", on="a1")).do("fail node a1").wait()
    name = "pods that have been terminating too long to count"
    assert retained(story.plane)[name] == 1
    assert retained(story.do("recover node a1").wait().plane)[name] == 0
