import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from podplan import Cluster, InputError
from podplan.model.limits import MAX_STEPS
from podplan.steps import runner
from podplan.steps.parsing import shell
from podplan.steps.parsing.flags import duration

RUNBOOK = """\ufeff# Drain it.\r
$ kubectl get pods -o wide | grep "$NODE" > pods.txt 2>&1

  $ kubectl -n shop drain worker \\\r
      --ignore-daemonsets   # it's safe
cat <<'EOF' | kubectl apply -f -
kind: Pod # it's kept
EOF
annotate node worker note='a # b'
"""


def test_a_pasted_runbook():
    reads, drain, apply, annotate = runner.parse_script(RUNBOOK, "runbook")
    assert reads.action is None
    assert (drain.command, drain.namespace_flag) == ("kubectl -n shop drain worker --ignore-daemonsets", "shop")
    assert apply.stdin == "kind: Pod # it's kept\n"
    assert annotate.command == "annotate node worker note='a # b'"


@given(st.lists(st.text(st.characters(exclude_characters="\r")), max_size=4))
def test_quoted_words_come_back(words):
    [line] = shell.lines_of(shlex.join(["x", *words]))
    assert (line.commands, line.expands) == ([["x", *words]], False)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("drian worker", "did you mean drain?"),
        ("rollout restrat deploy/web", "did you mean restart?"),
        ("create deploymnt web", "did you mean deployment?"),
        ("drain worker --ignore-daemonset", "did you mean --ignore-daemonsets?"),
        ("drain worker --delete-local-data", "use --delete-emptydir-data"),
        ("run web --image=x --generator=run-pod/v1", "unknown flag '--generator'"),
        ("taint nodes worker a=b:NoExecut", "did you mean NoExecute?"),
        ("drain worker --timeout=20", "not a length of time"),
        ("drain worker --timeout=-5s", "from 0 to ten years"),
        ("wait 4000d", "from 0 to ten years"),
        ("scale deploy/web --replicas=many", "whole number"),
        ("delete pod -l 'a in b'", "not a selector"),
        ("drain $NODE", "never given to a shell"),
        ("cordon worker && touch x", "never given to a shell"),
        ("kubectl get pods -o name | xargs kubectl delete", "never given to a shell"),
        ("label node worker 'a=b", "never closed"),
    ],
)
def test_what_cannot_be_parsed_names_its_line(line, cause):
    with pytest.raises(InputError, match=r"^s\.txt:4: ") as refusal:
        runner.parse_script(f"# first\ncordon \\\n  worker\n{line}\n", "s.txt")
    assert cause in str(refusal.value)


def test_old_line_ends_and_colours_from_a_terminal():
    script = "# two\r\x1b[32m$\x1b[0m cordon worker\rwait 1m"
    assert [step.command for step in runner.parse_script(script, "s.txt")] == ["cordon worker", "wait 1m"]


def test_too_many_steps():
    with pytest.raises(InputError, match="at most 10,000 steps"):
        runner.parse_script("wait 1s\n" * (MAX_STEPS + 1), "s.txt")


def test_durations():
    assert [duration(text) for text in ("0", "90s", "1h30m", "1.5m", "500ms")] == [0, 90, 5400, 90, 0.5]


_SOUND = [
    "drain worker --force", "taint nodes worker a=b:NoExecute", "label pod/solo a=b", "annotate deploy web a=b",
    "scale deploy/web --replicas=2", "set image deploy/web *=y", "set resources deploy/web --limits=cpu=1",
    "patch deploy/web -p {}", "patch node/worker --subresource=status -p {}", "patch pod/solo --type=json -p []",
    "run x --image=y", "expose deploy/web --port=80", "create pdb p --selector=a --min-available=1",
    "create deploy d --image=y", "create quota q --hard=pods=1", "rollout undo deploy/web", "rollout status deploy",
    "delete all --all", "wait pod/solo --for=delete", "wait 1m", "fail node worker", "add node --like worker",
]  # fmt: skip
_VALUES = [
    "", "-", "--", "0", "-1", "3", "9" * 30, "5s", "x", "a=b", "a-", "=", "/", "a/b/c", "é\x00", "²", "all", "node",
    "deploy/web", "pod/solo", "node/worker", "ns/default", "true", "null", "[]", "[1]", "{", "{spec: null}",
    "{metadata: null}", "{spec: 1}", "{status: 1}", "{spec: {template: null}}", "{metadata: {labels: []}}",
    "{kind: 1}", '[{"op":"replace","path":"","value":1}]', "cpu=x", "status.phase=Running",
]  # fmt: skip


@pytest.fixture(scope="module")
def cluster():
    cluster = Cluster()
    cluster.run("create deployment web --image=x --replicas=2")
    cluster.run("run solo --image=x")
    return cluster


@st.composite
def step_words(draw):
    words, values = draw(st.sampled_from(_SOUND)).split(), st.sampled_from(_VALUES) | st.text(max_size=4)
    verb = runner.VERBS.get(" ".join(words[:2])) or runner.VERBS[words[0]]
    if draw(st.booleans()):
        words[draw(st.integers(1, len(words) - 1))] = draw(values)
    names = [flag.name for flag in verb.flags if flag.name not in ("filename", "patch-file")]
    flags = draw(st.dictionaries(st.sampled_from([*names, "namespace"]), values, max_size=2))
    return words + [f"--{name}={value}" for name, value in flags.items()]


def ends_with_words(cluster, step):
    try:
        result = cluster.fork().run(step)
    except InputError as error:
        return bool(error.cause)
    return result.ok or bool(result.output)


@settings(max_examples=400)
@given(step=step_words() | st.text(max_size=30))
def test_no_step_gives_a_traceback(cluster, step):
    assert ends_with_words(cluster, step)


@pytest.mark.parametrize(
    "start",
    [
        "patch deploy/web -p",
        "patch pod/solo --type=json -p",
        "patch node/worker --subresource=status --type=merge -p",
        "run x --image=x --overrides",
    ],
)
def test_no_patch_gives_a_traceback(cluster, start):
    assert all(ends_with_words(cluster, [*start.split(), value]) for value in _VALUES)
