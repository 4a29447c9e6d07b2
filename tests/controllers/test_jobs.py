import json

import pytest

from podplan.steps import runner
from tests import manifests as o
from tests.controllers.story import Story

NODES = o.named_nodes("a1 a2")


def finish(story, pod, phase="Succeeded"):
    return story.do(f"""patch pod {pod.name} --subresource=status -p '{{"status":{{"phase":"{phase}"}}}}'""")


def running(story):
    return [pod for pod in story.pods() if pod.active]


def test_the_delay_after_a_failure_doubles_until_the_job_fails():
    story = Story(NODES, o.job("task", {"tolerations": [o.tolerate("x", 1)]}, backoffLimit=8))
    story.mark().do("taint nodes --all x:NoExecute").wait()
    delays = [made - lost for lost, made in zip(story.times("-"), story.times("+"), strict=False)]
    assert (delays, story.pods(), story.loops()) == ([10, 20, 40, 80, 160, 320, 600, 600], [], [])
    assert story.conditions("job", "task")["Failed"] == ("True", "BackoffLimitExceeded")


def test_a_pod_lost_with_its_node_has_served_its_delay():
    story = Story(NODES, o.job("task"))
    assert story.mark().do(f"fail node {story.nodes()}").wait().times("+") == [50 + 300]


def test_a_failed_job_takes_its_other_pods_with_it():
    story = Story(NODES, o.job("task", parallelism=3, backoffLimit=0))
    assert finish(story, running(story)[0], "Failed").states() == {"Failed": 1}
    assert story.get("job", "task")["status"]["failed"] == 3  # as the real controller counts


def test_it_runs_until_its_completions_are_reached():
    story = Story(NODES, o.job("task", parallelism=2, completions=3))
    assert [len(running(finish(story, running(story)[0]))) for _ in range(3)] == [2, 1, 0]
    assert story.conditions("job", "task")["Complete"] == ("True", "CompletionsReached")
    assert story.do("delete pods --all").wait().pods() == []


def test_without_completions_one_success_stops_new_pods():
    story = Story(NODES, o.job("task", parallelism=2))
    assert finish(story, running(story)[0]).wait().states() == {"Ready": 1, "Succeeded": 1}
    assert "Complete" in finish(story, running(story)[0]).conditions("job", "task")


def test_an_indexed_job_runs_the_lowest_indexes_that_are_left():
    story = Story(NODES, o.job("task", parallelism=2, completions=4, completionMode="Indexed"))
    finish(story, running(story)[1]).do(f"delete pod {running(story)[0].name}").wait()
    assert [pod.name.split("-")[1] for pod in running(story)] == ["0", "2"]
    assert (
        finish(finish(story, running(story)[0]), running(story)[0]).get("job", "task")["status"]["completedIndexes"]
        == "0-2"
    )


@pytest.mark.parametrize(("policy", "made"), [("TerminatingOrFailed", 10), ("Failed", 40)])
def test_a_terminating_pod_is_replaced_unless_the_job_waits_for_it(policy, made):
    story = Story(NODES, o.job("task", podReplacementPolicy=policy), use_grace_periods=True)
    assert story.mark().do("delete pods --all --wait=false").wait().times("+") == [made]


@pytest.mark.parametrize(("action", "limit", "pods"), [("Ignore", 0, 1), ("Count", 0, 0), ("FailJob", 6, 0)])
def test_a_failure_policy_judges_a_disruption(action, limit, pods):
    policy = {"rules": [{"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]}]}
    story = Story(NODES, o.job("task", backoffLimit=limit, podFailurePolicy=policy))
    assert len(story.do(f"drain {story.nodes()}").wait().pods()) == pods


def test_suspension_is_no_failure_and_restarts_the_deadline():
    story = Story(NODES, o.job("task", backoffLimit=0, activeDeadlineSeconds=100))
    story.do("""patch job task -p '{"spec":{"suspend":true}}'""", "wait 1h")
    assert (story.pods(), story.conditions("job", "task")) == ([], {"Suspended": ("True", "JobSuspended")})
    story.mark().do("""patch job task -p '{"spec":{"suspend":false}}'""").wait()
    assert (story.times("+"), story.times("-")) == ([0], [100])
    assert story.conditions("job", "task")["Failed"] == ("True", "DeadlineExceeded")


def test_a_cron_job_of_the_manifests_runs_once():
    story = Story(NODES, o.cron_job("nightly"), o.cron_job("resting", suspend=True))
    story.do("wait 48h").apply(o.cron_job("nightly"))
    assert (len(story.pods("nightly")), len(story.pods()), story.warned("schedule")) == (1, 1, False)


def test_a_cron_job_that_a_step_creates_waits_for_a_schedule_that_podplan_lacks():
    story = Story(NODES)
    runner.run(story.plane, runner.parse("apply -f cron.json"), files={"cron.json": json.dumps(o.cron_job("nightly"))})
    assert (story.names("cronjob"), story.pods(), story.warned("keeps no schedule")) == (["nightly"], [], True)


def test_a_job_has_failed_only_once_its_pods_have_stopped():
    """As 1.34.3 does."""
    story = Story(NODES, o.job("task", {"on": "a1"}, parallelism=2, activeDeadlineSeconds=10))
    assert list(story.do("fail node a1").wait(20).conditions("job", "task")) == ["FailureTarget"]
    assert story.do("recover node a1").conditions("job", "task")["Failed"] == ("True", "DeadlineExceeded")
    assert (story.get("job", "task")["status"]["failed"], len(story.events("DeadlineExceeded"))) == (2, 1)


@pytest.mark.parametrize(
    ("way_out", "after"),
    [
        ("recover node a1", {"Ready": 1}),
        ("taint node a1 node.kubernetes.io/out-of-service:NoExecute", {"Pending": 1}),
        ("delete node a1", {"Pending": 1}),
        ("delete job task", {}),
        ("""patch job task -p '{"spec":{"activeDeadlineSeconds":1}}'""", {}),
    ],
)
def test_force_does_not_free_a_job_that_waits_for_a_pod_on_a_dead_node(way_out, after):
    story = Story(NODES, o.job("task", {"on": "a1"}, podReplacementPolicy="Failed"))
    story.do("fail node a1", "delete pods --all --force --wait=false").wait()
    assert story.states() == {"Terminating": 1}  # as in 1.34.3
    assert story.do(way_out).wait().states() == after


def test_an_indexed_job_that_shrinks_loses_its_highest_indexes():
    story = Story(NODES, o.job("task", parallelism=5, completions=5, completionMode="Indexed"))
    finish(story, running(story)[4]).do(f"delete pod {running(story)[0].name}").wait()
    story.do("""patch job task -p '{"spec":{"completions":3,"parallelism":3}}'""")
    assert [pod.name.split("-")[1] for pod in running(story)] == ["0", "1", "2"]


def test_a_job_that_another_controller_manages_gets_no_pods():
    story = Story(NODES, o.job("task", managedBy="example.com/queue"))
    assert (story.pods(), story.warned("managed by example.com/queue")) == ([], True)


def indexed(completions, **fields):
    return o.job("task", completionMode="Indexed", completions=completions, parallelism=completions, **fields)


def test_an_index_backs_off_alone_and_fails_alone():
    story = Story(NODES, indexed(2, backoffLimitPerIndex=2))
    for delay in (10, 20):
        finish(story.mark(), running(story)[0], "Failed").wait()
        assert story.times("+") == [delay]
    finish(story, running(story)[0], "Failed").wait()
    assert (story.get("job", "task")["status"]["failedIndexes"], len(running(story))) == ("0", 1)
    assert finish(story, running(story)[0]).conditions("job", "task")["Failed"] == ("True", "FailedIndexes")


@pytest.mark.parametrize(
    ("rule", "enough"),
    [({"succeededIndexes": "0"}, 1), ({"succeededCount": 2}, 2), ({"succeededIndexes": "2-4", "succeededCount": 1}, 3)],
)
def test_a_success_policy_ends_the_remaining_pods(rule, enough):
    story = Story(NODES, indexed(5, successPolicy={"rules": [rule]}))
    for left in range(5, 5 - enough, -1):
        assert len(running(story)) == left
        finish(story, running(story)[0])
    assert (running(story), story.conditions("job", "task")["Complete"]) == ([], ("True", "SuccessPolicy"))


def test_a_ttl_deletes_a_finished_job_but_does_not_keep_the_clock_running():
    story = Story(NODES, o.job("task", ttlSecondsAfterFinished=3600))
    finish(story.mark(), running(story)[0]).wait()
    assert story.names("job") == ["task"]
    assert (story.wait(7200).names("job"), story.times("-")) == ([], [3600])
